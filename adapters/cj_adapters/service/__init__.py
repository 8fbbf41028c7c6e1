"""The transport-neutral parts of a long-running service."""
