"""Text scoring: encoders, heads, training and augmentation."""
