"""A small assignment of model-written essays, each with a model-labelled quality from 1 to 10."""
