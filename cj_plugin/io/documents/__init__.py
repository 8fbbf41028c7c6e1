"""Extracting the text that a judge sees from .txt, .docx and .pdf files."""
