"""Measures computed from posterior draws: reliability, intervals, judge fit, marks and pairs."""
