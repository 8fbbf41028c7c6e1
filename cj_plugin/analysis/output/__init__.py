"""Writers of analysis results, for the terminal and for files."""
