"""Shape contracts."""
