"""The HTTP service's storage: state, outbox and unscored texts in one SQLite file."""
