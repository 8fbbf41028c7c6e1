"""`cj-plugin serve-http`: the service in one process, behind an HTTP API."""
