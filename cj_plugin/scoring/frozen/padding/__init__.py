"""Filters that keep filler and off-topic sentences out of the surface features."""
