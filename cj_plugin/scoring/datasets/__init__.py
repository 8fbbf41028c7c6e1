"""Scored essays for training and evaluation, and their augmentation."""
