"""Data, reference models, plugins and harnesses that tests and benchmarks share."""
