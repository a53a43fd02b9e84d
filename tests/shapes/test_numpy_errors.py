"""Shapes that NumPy, or the code's own assert, refuses inside a checked function."""

import pickle
import traceback
from types import SimpleNamespace

import numpy as np
import pytest
from jaxtyping import Float
from numpy import ndarray

from shapecheck import ShapeError, assert_shape, checked, checks_off

dZ, W = np.ones((4, 11)), np.ones((4, 3))


@checked
def backward(dZ: Float[ndarray, "n_l m"], W: Float[ndarray, "n_l n_prev"], step=None):
    return step(dZ, W) if step else W @ dZ


def asserted(dZ, W):
    assert dZ.shape == W.shape


def masked(dZ, W):
    return dZ[W > 0]


def past_the_end(dZ, W):
    return W[0, 10]


def unpacked(dZ, W):
    (n,) = W.shape
    return n


def own_error(dZ, W):
    raise ValueError("cannot broadcast this")


def about_values(dZ, W):
    assert W.sum() < 0


def two_of_three(dZ, W):
    first, second = W[0]
    return first + second


def test_numpys_error_shows_the_line_and_the_named_sizes():
    with pytest.raises(ShapeError, match="the shapes do not fit in backward") as raised:
        backward(dZ, W)
    for part in ("W @ dZ", "(n_l=4, n_prev=3)", "(n_l=4, m=11)", "matmul"):
        assert part in str(raised.value)
    frames = traceback.extract_tb(raised.value.__traceback__)
    assert [frame.name for frame in frames[1:]] == ["backward"]
    assert pickle.loads(pickle.dumps(raised.value)).report == raised.value.report


@pytest.mark.parametrize(
    ("step", "kind"),
    [
        (asserted, AssertionError),
        (masked, IndexError),
        (past_the_end, IndexError),
        (unpacked, ValueError),
    ],
)
def test_it_keeps_its_type_and_names_the_function_that_raised_it(step, kind):
    with pytest.raises(kind) as raised:
        backward(dZ, W, step)
    assert isinstance(raised.value, ShapeError)
    assert raised.value.findings[0].function == step.__name__


@pytest.mark.parametrize("step", [own_error, about_values, two_of_three])
def test_other_errors_are_left_alone(step):
    with pytest.raises((ValueError, AssertionError)) as raised:
        backward(dZ, W, step)
    assert not isinstance(raised.value, ShapeError)


def test_with_checks_off_the_error_is_numpys():
    with checks_off(), pytest.raises(ValueError, match="matmul") as raised:
        backward(dZ, W)
    assert type(raised.value) is ValueError


def test_assert_shape_names_an_attribute_as_it_is_written():
    layer = SimpleNamespace(grads=[W])
    with pytest.raises(ShapeError, match=r"layer.grads\[-1\] looks transposed"):
        assert_shape(layer.grads[-1], (3, 4))
