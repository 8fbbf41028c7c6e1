"""Process-level facilities: logging, settings from the environment and worker processes."""
