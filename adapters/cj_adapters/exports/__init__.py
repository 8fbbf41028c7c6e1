"""Readers of comparative judgment platforms' exports."""
