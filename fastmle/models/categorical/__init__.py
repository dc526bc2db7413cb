"""The categorical law."""
