"""Readers and writers of users' files, and the input loader of the file commands."""
