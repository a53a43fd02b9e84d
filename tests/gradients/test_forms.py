"""The structures that parameters come in, and the three ways to hand over a gradient."""

from collections import OrderedDict, namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from shapecheck import check_gradients

RNG = np.random.default_rng(0)
X, W, B = RNG.normal(size=(3, 7)), RNG.normal(size=(4, 3)), RNG.normal(size=(4, 1))
Pair = namedtuple("Pair", "W b")


@dataclass(frozen=True)
class Layer:
    W: np.ndarray
    b: np.ndarray
    activation: str = "tanh"
    units: int = 4
    lr: float = 0.1


def cost_of(W, b):
    return np.tanh(W @ X + b).sum() / 7


def gradient_of(W, b):
    dZ = (1 - np.tanh(W @ X + b) ** 2) / 7
    return dZ @ X.T, dZ.sum(axis=1, keepdims=True)


def by_name(dW, db):
    return {"dW": dW, "db": db, "dA": X}


def by_field(p):
    return p.W, p.b


# How to pack the parameters, unpack them and pack the gradients; and the bias gradient's name.
STRUCTURES = {
    "list": (lambda *a: list(a), tuple, lambda *a: a, "gradient[1]"),
    "same keys": (lambda W, b: {"W": W, "b": b}, dict.values, lambda W, b: {"b": b, "W": W}, "db"),
    "d keys": (lambda W, b: OrderedDict(W=W, b=b), OrderedDict.values, by_name, "db"),
    "a tuple for a dict": (lambda W, b: {"W": W, "b": b}, dict.values, lambda *a: a, "db"),
    "named tuple": (Pair, tuple, Pair, "db"),
    "dataclass": (Layer, by_field, Layer, "db"),
    "a dict for a dataclass": (Layer, by_field, by_name, "db"),
    "namespace": (lambda W, b: SimpleNamespace(W=W, b=b), by_field, by_name, "db"),
    "nested": (
        lambda W, b: {"layers": [None, {"W": W, "b": b}], "sizes": [3, 4]},
        lambda p: (p["layers"][1]["W"][: p["sizes"][1]], p["layers"][1]["b"]),
        lambda *a: {"layers": [None, by_name(*a)]},
        "layers[1].db",
    ),
}


@pytest.mark.usefixtures("no_line_search")
@pytest.mark.parametrize("structure", STRUCTURES)
def test_any_structure_passes_when_right_and_names_the_wrong_tensor(structure):
    pack, unpack, pack_gradient, name = STRUCTURES[structure]

    def check(sign):
        def gradient(p):
            dW, db = gradient_of(*unpack(p))
            return pack_gradient(dW, sign * db)

        return check_gradients(lambda p: cost_of(*unpack(p)), gradient, pack(W, B))

    assert check(1).verdict == "pass"
    assert [(f.rule, f.tensor) for f in check(-1).findings] == [("wrong-sign", name)]


@pytest.mark.parametrize("wrap", [float, np.array, np.float64, lambda c: np.array([[c]])])
def test_a_cost_is_any_one_number(wrap):
    assert check_gradients(lambda x: wrap((x**2).sum()), lambda x: 2 * x, W)


@pytest.mark.parametrize("start", [3, 2.5, [1, 2], [[1, 2], [3, 4]], np.arange(3), np.array(2.0)])
def test_numbers_and_lists_of_them_are_parameters(start):
    assert check_gradients(lambda x: np.sum(np.power(x, 3)), lambda x: 3 * np.square(x), start)


@pytest.mark.parametrize("order", [1, -1])
def test_one_function_may_return_both_in_either_order(order):
    def both(p, sign=1):
        return (cost_of(*p), [sign * g for g in gradient_of(*p)])[::order]

    assert check_gradients(both, [W, B])
    assert check_gradients(both, parameters=[W, B])
    assert check_gradients(lambda p: both(p, -1), None, [W, B]).verdict == "fail"


def linear_forward(A_prev, W, b):
    return W @ A_prev + b, (A_prev, W, b)


def linear_backward(over_W, over_b):
    def backward(dZ, cache):
        A_prev, W, _ = cache
        return W.T @ dZ, dZ @ A_prev.T / over_W, dZ.sum(axis=1, keepdims=True) / over_b

    return backward


@pytest.mark.parametrize("inputs", [(X, W, B), {"A_prev": X, "W": W, "b": B}])
@pytest.mark.parametrize("over", [1, 7])
def test_a_block_may_sum_or_average_over_examples(inputs, over):
    backward = linear_backward(over, over)
    report = check_gradients(forward=linear_forward, backward=backward, inputs=inputs)
    assert report.verdict == "pass"
    assert [row.tensor for row in report.gradients] == ["dA_prev", "dW", "db"]


def test_a_block_must_average_all_its_weights_or_none():
    backward = linear_backward(7, 1)
    report = check_gradients(forward=linear_forward, backward=backward, inputs=(X, W, B))
    assert [(f.rule, f.tensor) for f in report.errors] == [("missing-average", "db")]


def test_a_block_must_not_average_the_gradient_of_its_examples():
    def backward(dZ, cache):
        return [gradient / 7 for gradient in linear_backward(1, 1)(dZ, cache)]

    report = check_gradients(forward=linear_forward, backward=backward, inputs=(X, W, B))
    assert [(f.rule, f.tensor) for f in report.errors] == [("extra-average", "dA_prev")]


def test_a_block_with_no_cache_gets_its_inputs_back():
    def check(backward):
        return check_gradients(forward=np.tanh, backward=backward, inputs=X).verdict

    assert check(lambda dA, Z: dA / np.cosh(Z) ** 2) == "pass"
    assert check(lambda dA, Z: dA * (1 - Z**2)) == "fail"


def test_a_block_may_be_an_object_that_keeps_its_own_cache():
    class Relu:
        def forward(self, Z):
            self.on = Z > 0
            return Z * self.on

        def backward(self, dA):
            return dA * self.on

    layer = Relu()
    assert check_gradients(forward=layer.forward, backward=layer.backward, inputs=X)


def test_a_block_may_take_options_among_its_inputs():
    def forward(A_prev, W, b, activation):
        Z, cache = linear_forward(A_prev, W, b)
        return getattr(np, activation)(Z), (cache, Z)

    def backward(dA, cache, activation):
        assert activation == "tanh"
        return linear_backward(7, 7)(dA / np.cosh(cache[1]) ** 2, cache[0])

    assert check_gradients(forward=forward, backward=backward, inputs=(X, W, B, "tanh"))


def test_a_block_may_return_its_gradients_in_another_order():
    def backward(dZ, cache):
        return linear_backward(7, 7)(dZ, cache)[::-1]

    assert check_gradients(forward=linear_forward, backward=backward, inputs=(X, W, B))
