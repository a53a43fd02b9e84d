"""Compare a hand-written gradient with the slope of its cost, and name the mistake."""

from shapecheck.gradients.api import assert_gradients, check_gradients

__all__ = ["assert_gradients", "check_gradients"]
