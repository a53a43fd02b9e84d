"""The numerical gradient check."""
