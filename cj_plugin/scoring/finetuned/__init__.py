"""The recipes that fine-tune a whole network."""
