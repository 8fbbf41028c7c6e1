"""The built-in stopping conditions and pair suggestions."""
