"""A failure names the array to change, and says how."""

import pickle
import traceback

import numpy as np
import pytest
from jaxtyping import Float
from numpy import ndarray, ones

from shapecheck import ShapeError, checked
from shapecheck.rules import RULES

A, W, b = ones((3, 5)), ones((4, 3)), ones((4, 1))


@checked
def linear(
    A_prev: Float[ndarray, "n_prev m"], W: Float[ndarray, "n_l n_prev"], b: Float[ndarray, "n_l 1"]
) -> Float[ndarray, "n_l m"]:
    return W @ A_prev + b


@checked
def bias_gradient(dZ: Float[ndarray, "n_l m"], **how) -> tuple[int, Float[ndarray, "n_l 1"]]:
    db = dZ.sum(**how)
    return 0, db


def failure(function, *args, **kwargs):
    with pytest.raises(ShapeError) as caught:
        function(*args, **kwargs)
    assert caught.value.findings[0].rule in RULES
    return caught.value


def test_the_whole_message():
    assert str(failure(linear, A, W.T, b)).splitlines() == [
        "W looks transposed in linear()",
        '    A_prev  (3, 5)  "n_prev m"',
        '    W       (3, 4)  "n_l n_prev"  <- expected (4, 3)',
        '    b       (4, 1)  "n_l 1"',
        "  n_prev = 3 comes from A_prev, and n_l = 4 from b",
        "help: W has one row for each unit of this layer and one column for each input",
    ]


@pytest.mark.parametrize(
    ("arguments", "rule", "tensor", "words"),
    [
        ((A.T, W, b), "rows-for-columns", "A_prev", "its examples are rows"),
        ((A, W, b.T), "rows-for-columns", "b", "a row where a column belongs"),
        ((A, W, b[:, 0]), "rank-one-array", "b", "b.reshape(-1, 1)"),
        ((A[:, 0], W, b), "rank-one-array", "A_prev", "expected (3, 1)"),
        ((W, A, b), "swapped-arguments", "A_prev", "A_prev and W look swapped"),
        ((A, b, W), "swapped-arguments", "W", "linear(A_prev, W, b)"),
        ((A, ones((6, 7)), b), "shape-mismatch", "W", "expected (4, 3)"),
        ((A, W, ones((4, 2))), "shape-mismatch", "b", "axis 1 of b has size 2, not 1"),
        ((A[None], W, b), "shape-mismatch", "A_prev", "has 3 axes"),
        ((A.astype("uint8"), W, b), "wrong-dtype", "A_prev", "uint8"),
        ((A.tolist(), W, b), "wrong-type", "A_prev", "np.array(A_prev)"),
        ((A, None, b), "wrong-type", "W", "W is None"),
    ],
)
def test_slips_in_arguments(arguments, rule, tensor, words):
    error = failure(linear, *arguments)
    (finding,) = error.findings
    assert (finding.rule, finding.tensor, finding.function) == (rule, tensor, "linear")
    assert [operand.name for operand in finding.operands] == ["A_prev", "W", "b"]
    assert words in str(error)


@pytest.mark.parametrize(
    ("how", "rule", "words"),
    [
        ({"axis": 1}, "lost-keepdims", "keepdims=True"),
        ({}, "wrong-axis", "over all axes"),
        ({"keepdims": True}, "wrong-axis", "over all axes"),
        ({"axis": 0, "keepdims": True}, "wrong-axis", "over the wrong axis"),
    ],
)
def test_slips_in_a_sum(how, rule, words):
    error = failure(bias_gradient, A, **how)
    assert (error.findings[0].rule, error.findings[0].tensor) == (rule, "db")
    assert words in str(error)
    assert "n_l = 3 comes from dZ" in str(error)


@pytest.mark.parametrize("odd", range(3))
def test_the_odd_one_out_is_blamed_wherever_it_stands(odd):
    @checked
    def add(x: Float[ndarray, "n m"], y: Float[ndarray, "n m"], z: Float[ndarray, "n m"]): ...

    (finding,) = failure(add, *(ones((2, 4 if i == odd else 3)) for i in range(3))).findings
    assert [o.clashing_axes for o in finding.operands] == [(1,) * (i == odd) for i in range(3)]


def test_arithmetic_and_a_repeated_name_are_explained():
    @checked
    def f(edges: Float[ndarray, "n+1"], square: Float[ndarray, "n n"]): ...

    assert "edges   (3,)" in str(failure(f, ones(3), ones((3, 3))))
    assert failure(f, ones(3), ones((2, 5))).findings[0].operands[1].remark == "expected (2, 2)"


def test_a_long_list_shows_its_culprit_and_stays_short():
    @checked
    def stack(items: list[Float[ndarray, "n"]]): ...

    text = str(failure(stack, [ones(2)] * 3000 + [ones(3)] + [ones(2)] * 3000))
    assert text.startswith("axis 0 of items[3000] has size 3, not n = 2")
    assert len(text.splitlines()) < 20


def test_values_are_never_shown():
    @checked
    def f(x: Float[ndarray, "2"], password: int): ...

    assert "31337" not in str(failure(f, np.full(3, 31337.0), 1))
    assert "31337" not in str(failure(f, [31337.0], 1))
    assert "31337" not in str(failure(f, ones(2), "31337"))


def test_the_traceback_ends_at_the_caller():
    @checked
    def first_call(x: Float[ndarray, "2"]): ...

    for error in [
        failure(first_call, A),
        failure(linear, A, W.T, b),
        failure(bias_gradient, A, axis=1),
    ]:
        assert [frame.name for frame in traceback.extract_tb(error.__traceback__)] == ["failure"]
        assert error.__context__ is None


def test_the_functions_own_error_passes_through_with_no_frame_of_ours():
    with pytest.raises(TypeError, match="unexpected keyword") as caught:
        bias_gradient(A, axes=1)
    assert "wrapper" not in [entry.name for entry in caught.traceback]
    assert "<checked>" not in [str(entry.path) for entry in caught.traceback]


def test_the_error_crosses_a_process_boundary():
    error = failure(linear, A, W.T, b)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
