"""Simulated assessments, run through the engine."""
