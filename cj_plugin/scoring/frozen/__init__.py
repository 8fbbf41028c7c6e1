"""The default recipe: a frozen encoder with a ridge regression head."""
