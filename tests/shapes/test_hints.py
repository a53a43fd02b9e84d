"""Every place where a hint can stand is checked, and shares the call's sizes."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from queue import Queue
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    NewType,
    NotRequired,
    TypedDict,
    TypeVar,
    Unpack,
)

import numpy as np
import pytest
from jaxtyping import AbstractDtype, Float, Int, Shaped
from numpy import ndarray, ones
from typing_extensions import TypeAliasType

from shapecheck import ShapeError, checked
from shapecheck.shapes import UncheckedWarning

Vector = Float[ndarray, "n"]
T = TypeVar("T")
Tree = Vector | list["Tree"]
good, bad = ones(3), ones(4)


class Pair(NamedTuple):
    first: Vector
    second: Vector


class Options(TypedDict):
    weights: Vector
    mask: NotRequired[Vector]


@dataclass
class Link:
    value: Vector
    rest: "Link | None" = None
    tags: list[str] = field(default_factory=list)


def hinted(hint):
    """One function that takes the hinted value, and one that returns it."""

    @checked
    def takes(x: Vector, y: Vector, value: hint): ...

    @checked
    def gives(x: Vector, y: Vector, value) -> hint:
        return value

    return [lambda value, f=f: f(good, good, value) for f in (takes, gives)]


@pytest.mark.parametrize(
    ("hint", "make", "path"),
    [
        (tuple[int, Vector], lambda v: (1, v), "[1]"),
        (tuple[Vector, ...], lambda v: (good, good, v), "[2]"),
        (list[Vector], lambda v: [good, v, good], "[1]"),
        (Sequence[list[Vector]], lambda v: ([], [good, v]), "[1][1]"),
        (Iterable[Vector], lambda v: {1: v}.values(), "[0]"),
        (Mapping[str, Vector], lambda v: {"a": good, "b": v}, "['b']"),
        (Pair, lambda v: Pair(good, v), ".second"),
        (Pair, lambda v: (good, v), ".second"),
        (Options, lambda v: {"weights": v}, "['weights']"),
        (Options, lambda v: {"weights": good, "mask": v}, "['mask']"),
        (Link, lambda v: Link(good, Link(good, Link(v))), ".rest.rest.value"),
        (Tree, lambda v: [good, [[v]]], "[1][0][0]"),
        (Vector | None, lambda v: v, ""),
        (float | Vector, lambda v: v, ""),
        (Float[ndarray, "n n"] | Vector, lambda v: v, ""),
        (Annotated[Vector, "metres"], lambda v: v, ""),
        (NewType("Weights", Vector), lambda v: v, ""),
        (TypeVar("V", bound=Vector), lambda v: v, ""),
        (TypeAliasType("Vectors", list[Vector]), lambda v: [v], "[0]"),
        (TypeAliasType("Two", tuple[T, T], type_params=(T,))[Vector], lambda v: (good, v), "[1]"),
        (Shaped[Vector, "2"], lambda v: np.stack([v, v]), ""),
    ],
)
def test_an_array_is_found_wherever_it_is(hint, make, path):
    for function in hinted(hint):
        function(make(good))
        with pytest.raises(ShapeError) as caught:
            function(make(bad))
        assert caught.value.findings[0].tensor.endswith("value" + path)


@pytest.mark.parametrize(
    ("hint", "fits", "misfits"),
    [
        (float, [0.5, 1, np.float32(1), np.int64(1)], ["1", None, good]),
        (list[int], [[], [1, np.int32(2)]], [[1, 2, "3"], (1,), [1.5]]),
        (Literal["relu", 0], ["relu", 0], ["tanh", 1]),
        (Sequence[str] | None, [None, ["a"], "abc"], [["a", 1], 1]),
        (Callable[[int], int], [abs], [1]),
        (type[Exception], [KeyError], [int, KeyError()]),
        (dict[str, Any], [{"a": 1}], [{1: 1}]),
        (Options, [{"weights": good}], [{}, [good]]),
        (Pair, [Pair(good, good)], [(good,), [good, good]]),
        (Float[ndarray, ""], [good.sum(), np.array(1.0)], [1.0, np.int64(1), good]),
        (Int[ndarray, "_"], [ones(2, np.longlong), ones(2, np.intc)], [ones(2, bool)]),
    ],
)
def test_types_are_enforced(hint, fits, misfits):
    for function in hinted(hint):
        for value in fits:
            function(value)
        for value in misfits:
            with pytest.raises(ShapeError):
                function(value)


def test_a_union_is_undone_when_a_later_array_needs_its_other_option():
    @checked
    def f(x: Float[ndarray, "a b"] | Float[ndarray, "b a"], size: int) -> Float[ndarray, "a"]:
        return ones(size)

    assert [len(f(ones((2, 3)), size)) for size in (2, 3)] == [2, 3]
    with pytest.raises(ShapeError):
        f(ones((2, 3)), 4)


def test_a_list_of_unions_does_not_explode():
    takes, _ = hinted(list[Float[ndarray, "n"] | Float[ndarray, "k"]])
    takes([good, bad] * 200)
    with pytest.raises(ShapeError):
        takes([good, bad] * 200 + [ones(5)])


def test_a_value_may_contain_itself():
    ring = Link(good)
    ring.rest = ring
    assert hinted(Link)[1](ring) is ring


def test_defaults_and_every_kind_of_parameter():
    @checked
    def f(a: Vector, /, b: Vector = good, *rest: Vector, c: Vector = None, **more: Vector):
        return len(rest), sorted(more)

    assert f(good, good, good, c=good, a=good) == (1, ["a"])
    for call in [
        lambda: f(bad),
        lambda: f(good, good, good, bad),
        lambda: f(good, c=bad),
        lambda: f(good, d=good, e=bad),
    ]:
        with pytest.raises(ShapeError):
            call()


def test_unpacked_keywords():
    @checked
    def f(x: Vector, **options: Unpack[Options]): ...

    f(good, weights=good)
    with pytest.raises(ShapeError, match="mask"):
        f(good, weights=good, mask=bad)


def test_sizes_from_arguments_are_read_before_the_function_changes_them():
    @checked
    def grow(items: list[int], x: Float[ndarray, "{len(items)}"]) -> Float[ndarray, "{len(items)}"]:
        items.append(0)
        return np.append(x, 0.0)

    assert grow([1, 2, 3], good).shape == (4,)
    with pytest.raises(ShapeError, match=r"expected \(1,\)"):
        grow([1], good)


def test_arguments_may_hide_builtins():
    @checked
    def f(len: Float[ndarray, "... n"], isinstance: Pair, type: int, tuple=0, Exception=0): ...

    f(good, (good, good), 1)
    with pytest.raises(ShapeError):
        f(bad, (good, good), 1)


def test_a_duck_array_with_a_dtype_class_of_its_own():
    @dataclass
    class Duck:
        shape: list
        dtype: str

    class Quantised(AbstractDtype):
        dtypes = re.compile(r"q\d")

    for array_type in (Duck, Any):
        takes, _ = hinted(Quantised[array_type, "*batch n"])
        takes(Duck([2, 3], "q4"))
        for value in (Duck([2, 4], "q4"), Duck([3], "float32"), "text"):
            with pytest.raises(ShapeError):
                takes(value)


def test_an_iterator_is_not_used_up_and_not_skipped_in_silence():
    with pytest.warns(UncheckedWarning, match="use them up"):
        assert len(list(hinted(Iterable[Vector])[1](iter([good, good])))) == 2


@pytest.mark.parametrize("hint", [Queue[Vector], np.array])
def test_a_hint_that_cannot_be_enforced_warns(hint):
    with pytest.warns(UncheckedWarning, match="is not checked"):
        hinted(hint)
