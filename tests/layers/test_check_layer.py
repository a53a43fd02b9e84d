"""`check_layer`, its fixture, and the layer form of `check_gradients`."""

import pickle
import runpy

import numpy as np
import pytest
from support.projects import EXAMPLES, run_pytest

from shapecheck import GradientError, UsageError, check_gradients, check_layer

LIBRARY = runpy.run_path(str(EXAMPLES / "layers.py"))
Conv, Dense, RNN = (LIBRARY[name] for name in ("Conv", "Dense", "RNN"))


def draw(*shape):
    return np.random.default_rng(0).normal(size=shape)


class Tripled(Dense):
    def backward(self, dout):
        self.dW = -3 * self.x.T @ dout
        self.db = dout.sum(axis=0)
        return dout @ self.W.T


class Forgetful(Dense):
    def backward(self, dout):
        self.dW = self.x.T @ dout
        return dout @ self.W.T


def test_an_objects_input_and_weights_are_all_compared():
    report = check_layer(Conv(2, 3, 3, stride=2, pad=1), draw(2, 2, 5, 7))
    assert report.verdict == "pass"
    assert [row.tensor for row in report.gradients] == ["dx", "dW", "db"]


def test_two_functions_are_a_layer():
    forward, backward = LIBRARY["layernorm_forward"], LIBRARY["layernorm_backward"]
    assert check_layer(forward, draw(5, 4), np.ones(4), np.zeros(4), backward=backward)


def test_a_stored_gradient_is_found_at_its_line():
    (error,) = check_layer(Tripled(4, 3), draw(7, 4)).errors
    assert (error.rule, error.tensor) == ("wrong-sign", "dW")
    assert "-3 *" in error.source


def test_a_weight_without_a_gradient_is_named():
    assert "it gives no gradient for b" in check_layer(Forgetful(4, 3), draw(7, 4)).found


def test_check_gradients_does_not_pass_over_a_layers_own():
    for kind, verdict in ((Dense, "pass"), (Tripled, "fail")):
        layer = kind(4, 3)
        report = check_gradients(forward=layer.forward, backward=layer.backward, inputs=draw(7, 4))
        assert report.verdict == verdict


@pytest.mark.parametrize("kind", [RNN, Dense, Tripled])
def test_the_layer_its_input_and_the_random_state_are_left_as_they_were(kind):
    layer, x = kind(4, 3), draw(5, 6, 4) if kind is RNN else draw(5, 4)
    arrays, before = dict(vars(layer)), pickle.dumps((vars(layer), x, np.random.get_state()))
    check_layer(layer, x)
    assert pickle.dumps((vars(layer), x, np.random.get_state())) == before
    assert all(getattr(layer, name) is array for name, array in arrays.items())


def test_weights_in_a_closure_are_checked_and_left_as_they_were():
    W = draw(4, 3)

    def backward(dout, x):
        nonlocal W
        dx = dout @ W.T
        W -= 0.1 * x.T @ dout
        return dx

    report = check_layer(lambda x: x @ W, draw(5, 4), backward=backward)
    assert [(row.tensor, row.status) for row in report.gradients] == [
        ("dx", "pass"),
        ("dW", "pass"),
    ]
    assert np.array_equal(W, draw(4, 3))


def test_a_layers_own_generator_and_ragged_weights_are_left_as_they_were():
    class Noisy:
        def __init__(self):
            self.rng, self.weights = np.random.default_rng(1), np.empty(2, object)
            self.weights[:] = draw(4, 3), draw(3)

        def forward(self, x):
            self.x = x * (mask := self.rng.random(x.shape))
            self.mask = mask
            return self.x @ self.weights[0] + self.weights[1]

        def backward(self, dout):
            dx = dout @ self.weights[0].T * self.mask
            self.weights[0] -= 0.1 * self.x.T @ dout
            self.weights[1] -= 0.1 * dout.sum(axis=0)
            return dx

    layer = Noisy()
    assert [row.status for row in check_layer(layer, draw(5, 4)).gradients] == ["pass"] * 3
    assert np.array_equal(layer.weights[0], draw(4, 3))
    assert layer.rng.random() == np.random.default_rng(1).random()


def test_a_large_input_with_kinks_passes():
    def backward(dout, x):
        return dout * (x > 0)

    assert check_layer(lambda x: np.maximum(x, 0), draw(300, 1000), backward=backward)


def test_a_forward_pass_that_raises_is_shown():
    (error,) = check_layer(Dense(4, 3), draw(5, 6)).errors
    assert error.rule == "function-raised"
    assert "x @ self.W" in error.source


def test_a_constant_output_does_not_pass():
    report = check_layer(np.sign, draw(3, 4), backward=lambda dout, x: 0 * dout)
    assert report.verdict == "unchecked"


@pytest.mark.parametrize(
    "arguments", [(Dense, draw(2, 2)), (Dense(2, 2),), (np.tanh, draw(2, 2)), (None, draw(2, 2))]
)
def test_a_wrong_call_is_refused(arguments):
    with pytest.raises(UsageError, match="check_layer"):
        check_layer(*arguments)


def test_the_fixture_raises_unless_the_verdict_is_pass(layer_check):
    assert layer_check(Dense(4, 3), draw(7, 4)).verdict == "pass"
    with pytest.raises(GradientError, match="wrong sign"):
        layer_check(Tripled(4, 3), draw(7, 4))


def test_each_layer_of_a_file_is_one_pytest_item(pytester):
    source = (EXAMPLES / "layers.py").read_text(encoding="utf-8")
    source = source[source.index("class Tanh") : source.index("class Conv")]
    pytester.makepyfile(net="import numpy as np\n" + source.replace("1 - self.out**2", "self.out"))
    result, _ = run_pytest(pytester, "--shapecheck=net.py", in_process=True)
    result.assert_outcomes(passed=2, failed=1)


@pytest.mark.parametrize(("sign", "verdict"), [(1, "pass"), (-1, "fail")])
def test_a_gradient_may_be_stored_as_a_list_of_numbers(sign, verdict):
    class Shift:
        def __init__(self):
            self.b, self.db = draw(3), np.zeros((1, 3))

        def forward(self, x):
            return x + self.b

        def backward(self, dout):
            self.db = [sign * each for each in dout.sum(axis=0)]
            return dout

    assert check_layer(Shift(), draw(5, 3)).verdict == verdict


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (-1, "fail")])
def test_weights_and_gradients_may_be_lists_of_numbers(factor, verdict):
    class Scale:
        def __init__(self):
            self.w = list(draw(4))

        def forward(self, x):
            self.x = x
            return x * self.w

        def backward(self, dout):
            self.dw = list(factor * (self.x * dout).sum(0))
            return dout * self.w

    layer = Scale()
    assert check_layer(layer, draw(5, 4)).verdict == verdict
    assert layer.w == list(draw(4))
