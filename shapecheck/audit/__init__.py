"""The checks of one network, against itself and against a reference."""
