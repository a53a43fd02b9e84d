"""Random specs and arrays: jaxtyping, the guard and the explaining path give one verdict."""

import contextlib
import functools
import itertools
import random
from typing import NamedTuple, TypedDict

import jaxtyping
import numpy as np
import pytest
from jaxtyping import Float, jaxtyped
from numpy import ndarray

from shapecheck import ShapeError, assert_shape, checked
from shapecheck.shapes import call

SINGLE = ["a", "b", "a", "b", "1", "2", "_", "_any", "#a", "#b", "#2", "rows=2", "cols=a"]
COMPUTED = ["n+1", "2*n", "#n+1", "max(n,2)", "{k}", "n+{k}-1"]
VARIADIC = ["...", "*v", "*v", "*#v", "#*v", "*_"]
DTYPES = "? u1 u2 u4 u8 i1 i2 i4 i8 f2 f4 f8 c8 c16 U1 O M8[s]"


def random_array(rng):
    """A spec, and an array that has a fair chance of fitting it."""
    words = rng.choices(SINGLE + COMPUTED, k=rng.randint(0, 2))
    rank = len(words) + (rng.random() < 0.05)
    if rng.random() < 0.4:
        words.insert(rng.randint(0, len(words)), rng.choice(VARIADIC))
        rank = max(0, rank + rng.choice([-1, 0, 1, 1, 2, 2]))
    shape = rng.choices([0, 1, 2, 3], weights=[1, 6, 20, 2], k=rank)
    return Float[ndarray, " ".join(words)], np.zeros(shape, "f8" if rng.random() < 0.97 else "i8")


def function_of(hints, result):
    def function(x0=None, x1=None, x2=None, x3=None, *, k=2, out=None):
        return out

    function.__annotations__ = {**{f"x{i}": h for i, h in enumerate(hints)}, "return": result}
    return function


def without_guard(function):
    """The checked function as a coroutine, which always takes the explaining path."""

    async def later(x0=None, x1=None, x2=None, x3=None, *, k=2, out=None):
        return out

    later.__annotations__ = function.__annotations__

    def run(*args, **kwargs):
        with contextlib.suppress(StopIteration):
            checked(later)(*args, **kwargs).send(None)

    return run


def decorated(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


def passes(function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except ShapeError as error:
        (finding,) = error.findings
        marked = [operand for operand in finding.operands if operand.remark]
        assert marked, str(error)  # noqa: PT017
        return False
    return True


@jaxtyped(typechecker=None)
def jaxtyping_passes(pairs, k):
    return all(isinstance(array, hint) for hint, array in pairs)


def test_the_verdict_is_jaxtypings_in_any_order_of_arguments():
    rng, verdicts = random.Random(0), []
    for _ in range(300):
        pairs = [(Float[ndarray, "n"], np.zeros(1)), *(random_array(rng) for _ in range(3))]
        expected = jaxtyping_passes(pairs, k=2)  # it needs n before n+1, and we do not
        *pairs, (result, out) = rng.sample(pairs[:-1], 3) + pairs[-1:]
        hints, arrays = zip(*pairs, strict=True)
        assert passes(checked(function_of(hints, result)), *arrays, out=out) == expected, pairs
        verdicts.append(expected)
    assert 50 < sum(verdicts) < 250


def test_every_dtype_class_allows_what_jaxtyping_allows():
    classes = [
        c
        for c in vars(jaxtyping).values()
        if isinstance(c, type) and jaxtyping.AbstractDtype in c.__bases__
    ]
    assert len(classes) > 30
    for kind, dtype in itertools.product(classes, DTYPES.split()):
        array, hint = np.zeros(2, dtype), kind[ndarray, "n"]
        assert passes(assert_shape, array, hint) == isinstance(array, hint), (kind, dtype)


def random_tree(rng, depth=2):
    """A hint with arrays somewhere inside, and a value that may fit it."""
    kind = rng.choice(["array"] * 3 + ["tuple", "named", "list", "dict", "keys", "none", "union"])
    if kind == "array" or not depth:
        return random_array(rng)
    (A, a), (B, b) = random_tree(rng, depth - 1), random_tree(rng, depth - 1)
    items = rng.choice([[], [a], [a, a], [a, a], [a, b]])
    return {
        "tuple": lambda: (tuple[A, B], rng.choice([(a, b)] * 5 + [(a,), [a, b]])),
        "named": lambda: (Pair := NamedTuple("Pair", [("a", A), ("b", B)]), Pair(a, b)),
        "list": lambda: (list[A], items),
        "dict": lambda: (dict[int, A], dict(enumerate(items))),
        "keys": lambda: (TypedDict("Keys", {"a": A, "b": B}, total=False), {"b": b}),
        "none": lambda: (A | None, rng.choice([a, None])),
        "union": lambda: (A | B, rng.choice([a, b])),
    }[kind]()


def test_the_guard_and_the_explaining_path_agree():
    rng, verdicts = random.Random(1), []
    for _ in range(350):
        pairs = [random_tree(rng), (Float[ndarray, "n"] | None, rng.choice([np.zeros(1), None]))]
        rng.shuffle(pairs)
        hints, values = zip(*pairs, random_tree(rng), strict=True)
        result, out = random_tree(rng)
        quick = checked(rng.choice([decorated, lambda f: f])(function_of(hints, result)))
        slow = without_guard(function_of(hints, result))
        verdicts.append(passes(slow, *values, out=out))
        assert passes(quick, *values, out=out) == verdicts[-1], (hints, result)
    assert 50 < sum(verdicts) < 300


def random_union(rng):
    """Options that often overlap, so that the sizes of other arrays must decide between them."""
    (A, a), (B, b), (C, c) = (random_tree(rng, rng.choice([0, 0, 0, 1])) for _ in range(3))
    hint, value = rng.choice([A | B, A | B | C, A | B | None]), rng.choice([a, b, c])
    return rng.choice([(hint, value)] * 3 + [(list[hint], [value, b])])


def test_the_guard_and_the_explaining_path_agree_on_unions():
    rng, verdicts = random.Random(2), []
    for _ in range(200):
        pairs = [random_union(rng), random_union(rng), (Float[ndarray, "n"], np.zeros(1))]
        hints, values = zip(*pairs, strict=True)
        result, out = rng.choice([random_union, random_array])(rng)
        function = function_of(hints, result)
        verdicts.append(passes(without_guard(function), *values, out=out))
        assert passes(checked(function), *values, out=out) == verdicts[-1], (hints, result)
    assert 20 < sum(verdicts) < 180


@pytest.mark.parametrize("decorate", [decorated, lambda f: f])
def test_a_sound_call_never_needs_the_explaining_path(monkeypatch, decorate):
    hints = [
        Float[ndarray, "*v n"],
        dict[str, tuple[Float[ndarray, "n+1 #a"], float]],
        Float[ndarray, "*#v {k}"] | None,
        Float[ndarray, "n b"] | Float[ndarray, "b n"] | list[Float[ndarray, "b"]],
    ]
    function = checked(decorate(function_of(hints, Float[ndarray, "b"] | Float[ndarray, "a"])))
    monkeypatch.setattr(call.Call, "__init__", lambda *_: pytest.fail("the guard doubted it"))
    out = np.zeros(5)
    arguments = np.zeros((4, 2)), {"x": (np.zeros((3, 5)), 0.5)}, np.zeros((1, 2)), np.zeros((7, 2))
    assert function(*arguments, out=out) is out
