"""Terminal output and option handling that the commands share."""
