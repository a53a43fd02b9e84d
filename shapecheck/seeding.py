"""Seed and restore random generators: Python's and NumPy's global ones, and the user's own."""

import random
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

_LOCK = threading.RLock()  # the global generators belong to all threads, so checks take turns


def is_generator(value: object) -> bool:
    is_numpys = isinstance(value, np.random.Generator | np.random.RandomState)
    return is_numpys or type(value) is random.Random


def reseed(seed: int = 0, own: Iterable[Any] = ()) -> None:
    """Seed the global generators, and the user's `own`."""
    for generator in (random, np.random, *own):
        if isinstance(generator, np.random.Generator):
            bits = generator.bit_generator
            bits.state = type(bits)(seed).state
        else:
            generator.seed(seed % 2**32)


def saved_generators(own: Iterable[Any] = ()) -> Callable[[], None]:
    """Return a function that puts the global generators and the user's `own` back as they are."""
    states = [(generator, _state(generator)) for generator in (random, np.random, *own)]

    def restore() -> None:
        for generator, state in states:
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = state
            elif hasattr(generator, "set_state"):
                generator.set_state(state)
            else:
                generator.setstate(state)

    return restore


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    is_numpys = hasattr(generator, "get_state")
    return generator.get_state(legacy=False) if is_numpys else generator.getstate()


@contextmanager
def preserved_generators(own: Iterable[Any] = ()) -> Iterator[None]:
    """Keep other checks from reseeding meanwhile, and restore the generators afterwards."""
    with _LOCK:
        restore = saved_generators(own)
        try:
            yield
        finally:
            restore()
