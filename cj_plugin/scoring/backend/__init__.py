"""Model loading, batching, quantisation and the disk cache."""
