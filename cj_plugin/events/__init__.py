"""The incoming and outgoing events of the contract with the platform, as pydantic models."""
