"""Make someone's code repeat itself: the same draws in every run, and examples left in order."""

import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import numpy as np

from shapecheck.discovery.data import EXAMPLES
from shapecheck.source.purity import MODULE_PREFIX

_LONGEST_PAUSE = 1.0  # seconds: up to this, a sleep only lets the reader see a plot
_SHUFFLING = ContextVar("shuffling", default=False)


def reseed() -> None:
    np.random.seed(0)
    random.seed(0)


@contextmanager
def shuffling() -> Iterator[None]:
    """Within this, the examples really are reordered, though each is still used once."""
    token = _SHUFFLING.set(True)
    try:
        yield
    finally:
        _SHUFFLING.reset(token)


def _leave(shuffle: Callable[..., None]) -> Callable[..., None]:
    return lambda *args, **kwargs: shuffle(*args, **kwargs) if _SHUFFLING.get() else None


def _is_choice_of_examples(population: Any, size: Any) -> bool:
    count = population if np.ndim(population) == 0 else len(population)
    return bool(count == EXAMPLES and isinstance(size, int | np.integer))


def _orderly(source: Any, whole_numbers: str) -> dict[str, Any]:
    """Replacements for the ways in which a NumPy generator reorders or picks examples."""
    choice, integers, permute = source.choice, getattr(source, whole_numbers), source.permutation

    def in_order(items: Any, *args: Any, **kwargs: Any) -> Any:
        if _SHUFFLING.get():
            return permute(items, *args, **kwargs)
        if isinstance(items, int | np.integer):
            return np.arange(items)
        with suppress(ValueError):  # (x, y) pairs made an array only before NumPy 1.24
            return np.array(items)
        return list(items)

    def choose(a: Any, size: Any = None, *args: Any, **kwargs: Any) -> Any:
        if _is_choice_of_examples(a, size):
            return np.asarray(in_order(a))[np.arange(size) % EXAMPLES]
        return choice(a, size, *args, **kwargs)

    def count(low: Any, high: Any = None, size: Any = None, *args: Any, **kwargs: Any) -> Any:
        if _is_choice_of_examples(low if high is None else high, size):
            return np.arange(size) % EXAMPLES
        return integers(low, high, size, *args, **kwargs)

    return {
        "shuffle": _leave(source.shuffle),
        "permutation": in_order,
        "choice": choose,
        whole_numbers: count,
    }


def _generator(kind: type, whole_numbers: str, *args: Any) -> Any:
    generator = type(kind.__name__, (kind,), {})(*args)
    vars(generator).update(_orderly(generator, whole_numbers))
    return generator


@contextmanager
def held_still() -> Iterator[None]:
    """Within this, `reseed` fixes every draw. Afterwards the generators are as they were."""
    states = np.random.get_state(), random.getstate()
    default_rng, sample, sleep = np.random.default_rng, random.sample, time.sleep

    def make_generator(seed: Any = None) -> Any:
        # Without a seed of its own it follows the global generator, which `reseed` sets.
        bits = default_rng(np.random.bytes(4)[0] if seed is None else seed).bit_generator
        return _generator(np.random.Generator, "integers", bits)

    def first(population: Any, k: int, **kwargs: Any) -> list[Any]:
        if len(population) == EXAMPLES:
            return list(population)[:k]
        return sample(population, k, **kwargs)

    def pause(seconds: float) -> None:
        caller = str(sys._getframe(1).f_globals.get("__name__"))
        if seconds > _LONGEST_PAUSE or not caller.startswith(MODULE_PREFIX):
            sleep(seconds)

    changes = [
        (time, {"sleep": pause}),
        (np.random, {**_orderly(np.random, "randint"), "default_rng": make_generator}),
        (random, {"shuffle": _leave(random.shuffle), "sample": first}),
    ]
    originals = [(module, {name: getattr(module, name) for name in new}) for module, new in changes]
    try:
        for module, new in changes:
            vars(module).update(new)
        yield
    finally:
        for module, old in originals:
            vars(module).update(old)
        np.random.set_state(states[0])
        random.setstate(states[1])
