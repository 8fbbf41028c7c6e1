"""The Kafka service, the scoring worker and their topics."""
