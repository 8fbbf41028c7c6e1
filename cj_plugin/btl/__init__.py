"""The Bradley-Terry-Luce model and its sampler: arrays in, draws out."""
