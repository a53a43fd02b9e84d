"""The one instrumenter."""
