"""kafka-python with lossless defaults, timeouts and patches for its known defects."""
