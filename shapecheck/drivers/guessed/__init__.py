"""Drivers for code that nothing calls: short scripts in the learner's own names."""

from shapecheck.drivers.guessed.failures import Evidence, Failure
from shapecheck.drivers.guessed.networks import Attempt, guess
from shapecheck.drivers.guessed.variants import Guess

__all__ = ["Attempt", "Evidence", "Failure", "Guess", "guess"]
