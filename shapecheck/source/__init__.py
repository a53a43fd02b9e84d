"""Files and notebooks to definitions."""
