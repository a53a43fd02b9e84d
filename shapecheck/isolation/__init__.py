"""A limited child process."""
