"""The Python API, for scripts and notebooks: see docs/python.md."""
