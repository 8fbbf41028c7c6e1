"""One update: snapshot, estimation and the payloads to publish."""
