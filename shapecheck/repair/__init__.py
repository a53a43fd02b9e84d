"""The search for a small edit that makes the audit pass."""
