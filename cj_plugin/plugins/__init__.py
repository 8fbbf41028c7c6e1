"""Plugin discovery, and hook calls that isolate and validate each implementation."""
