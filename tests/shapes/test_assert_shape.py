"""Checks inside a function's body, and the switches."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from jaxtyping import Float, Int
from numpy import ndarray, ones

from shapecheck import ShapeError, SpecError, UsageError, assert_shape, checked, checks_off
from shapecheck.shapes import check_value, on_violation

Data = Float[ndarray, "n_x m"]
X = ones((3, 7))


@checked
def identity(x: Float[ndarray, "2"]) -> Float[ndarray, "2"]:
    return x


def test_it_returns_the_sizes():
    assert assert_shape(ones((4, 7)), "n_l m", n_l=4) == {"n_l": 4, "m": 7}
    assert assert_shape(ones((2, 3, 4)), "*batch n") == {"batch": (2, 3), "n": 4}
    assert assert_shape(ones((2, 3)), "n n+1") == {"n": 2}
    assert assert_shape(X, (3, None)) == assert_shape(X.sum(), "") == {}
    assert assert_shape(X.T, "m n_x", **assert_shape(X, Data)) == {"m": 7, "n_x": 3}


def test_it_names_the_variable():
    grads = {"db1": ones(4)}
    with pytest.raises(ShapeError, match=r"grads\['db1'\] has lost an axis"):
        assert_shape(grads["db1"], "n 1")
    Z = ones((7, 4))
    with pytest.raises(ShapeError, match="Z looks transposed"):
        assert_shape(Z, "n_l m", n_l=4)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: assert_shape([1, 2], "n"), ShapeError),
        (lambda: assert_shape(X, Int[ndarray, "_ _"]), ShapeError),
        (lambda: assert_shape("n m", X), UsageError),
        (lambda: assert_shape(X, "n m", n="3"), UsageError),
        (lambda: assert_shape(X, "n k+1"), SpecError),
    ],
)
def test_bad_input(call, error):
    with pytest.raises(error):
        call()


def test_it_shares_sizes_with_the_arguments_the_next_assert_and_the_result():
    @checked
    def forward(X: Data, Z, b, out) -> Float[ndarray, "n_l"]:
        assert assert_shape(Z, "n_l m") == {"n_l": 4, "m": 7}
        assert_shape(b, "n_l 1")
        return out

    Z, b, out = ones((4, 7)), ones((4, 1)), ones(4)
    forward(X, Z, b, out)
    with pytest.raises(ShapeError, match="m = 7 comes from X"):
        forward(X, ones((4, 6)), b, out)
    for wrong in [(Z, ones((5, 1)), out), (Z, b, ones(5))]:
        with pytest.raises(ShapeError, match="n_l = 4 comes from an earlier assert_shape"):
            forward(X, *wrong)


def test_each_turn_of_a_loop_is_a_new_layer():
    @checked
    def forward(X: Data, layers):
        for Z, b in layers:
            assert_shape(Z, "n_l m")
            assert_shape(b, "n_l 1")
        return [assert_shape(Z, "units m")["units"] for Z, _ in layers]

    assert forward(X, [(ones((n, 7)), ones((n, 1))) for n in (4, 2, 1)]) == [4, 2, 1]
    with pytest.raises(ShapeError):
        forward(X, [(ones((4, 7)), ones((4, 1))), (ones((2, 7)), ones((4, 1)))])


def test_a_keyword_cannot_overrule_the_arguments():
    @checked
    def f(X: Data):
        assert_shape(ones(5), "m", m=5)

    with pytest.raises(ShapeError, match="the arguments make it 7"):
        f(X)


def test_a_helper_has_sizes_of_its_own():
    def helper():
        return assert_shape(ones(5), "m")

    @checked
    def f(X: Data):
        return helper()

    assert f(X) == {"m": 5}


def test_a_call_that_fails_keeps_no_array_alive():
    @checked
    def f(X: Data):
        assert_shape(X, "m m")

    array = X.copy()
    alive = weakref.ref(array)
    with pytest.raises(ShapeError):
        f(array)
    del array
    gc.collect()
    assert alive() is None


def test_one_value_against_one_hint_within_the_call():
    errors = []

    @checked
    def f(X: Data, A):
        return check_value(A, 'list[Float[ndarray, "n m"]]', "A", handler=errors.append)

    assert f(X, [ones((2, 7))])
    assert not f(X, [ones((7, 2))])
    assert [error.findings[0].tensor for error in errors] == ["A[0]"]


def test_a_handler_hears_of_each_mistake_once_and_the_program_carries_on():
    errors = []
    with on_violation(errors.append):
        assert identity(X) is X
    assert [error.findings[0].tensor for error in errors] == ["x"]
    with pytest.raises(ShapeError):
        identity(X)


def test_checks_off_holds_for_its_block_and_its_thread():
    with checks_off():
        assert identity(X) is X
        with ThreadPoolExecutor() as pool:
            assert isinstance(pool.submit(identity, X).exception(), ShapeError)
        with pytest.raises(ShapeError):
            assert_shape(X, "2")
    with pytest.raises(ShapeError):
        identity(X)


@pytest.mark.parametrize(("setting", "off"), [("1", True), ("0", False), ("", False)])
def test_the_environment_variable(monkeypatch, setting, off):
    monkeypatch.setenv("SHAPECHECK_OFF", setting)
    assert (checked(identity.__wrapped__) is identity.__wrapped__) == off
