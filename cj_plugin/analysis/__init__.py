"""Analysis of a finished or partial export, with no broker: commands, summaries and the report."""
