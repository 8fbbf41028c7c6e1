"""Text cleaning, surface features and tokenisation."""
