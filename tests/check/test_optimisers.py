"""Optimisers are named, and a slip is reported on the optimiser's own line."""

import textwrap
from itertools import chain

import pytest
from support.learners import audit, changed

TRAINING = """
import numpy as np

def step(p, k, g, v, s, t, lr=0.01, b1=0.9, b2=0.999, eps=1e-8):
{body}

X, Y = np.random.randn(5, 7), np.random.rand(2, 7)
p = {{"W1": np.random.randn(4, 5), "b1": np.zeros((4, 1)), "W2": np.random.randn(2, 4)}}
v = {{k: np.zeros_like(w) for k, w in p.items()}}
s = {{k: np.zeros_like(w) for k, w in p.items()}}
t = 0
for epoch in range(100):
    A = np.tanh(p["W1"] @ X + p["b1"])
    E = p["W2"] @ A - Y
    dZ = p["W2"].T @ E * (1 - A**2)
    grads = {{"W1": dZ @ X.T, "b1": dZ.sum(axis=1, keepdims=True), "W2": E @ A.T}}
    t += 1
    for k in p:
        step(p, k, grads[k], v, s, t)
"""
ADAM = """\
v[k] = b1 * v[k] + (1 - b1) * g
s[k] = b2 * s[k] + (1 - b2) * g**2
v_hat = v[k] / (1 - b1**t)
s_hat = s[k] / (1 - b2**t)
p[k] -= lr * v_hat / (np.sqrt(s_hat) + eps)"""
AVERAGES = ADAM[: ADAM.index("v_hat")]
MOMENTUM = "v[k] = b1 * v[k] - lr * g\np[k] += v[k]"
RMSPROP = "s[k] = b1 * s[k] + (1 - b1) * g * g\np[k] = p[k] - lr / np.sqrt(s[k] + eps) * g"


def training(body):
    return TRAINING.format(body=textwrap.indent(body, "    "))


@pytest.fixture
def checked(tmp_path):
    return lambda source: audit(tmp_path, source)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("gradient descent", "p[k] -= lr * np.clip(g, -5, 5)"),
        ("momentum", MOMENTUM),
        ("momentum", "v[k] *= b1\nv[k] += (1 - b1) * g\np[k] -= lr * v[k]"),
        ("momentum", "v[k] = g if t == 1 else b1 * v[k] + g\np[k] -= lr * v[k]"),
        ("Nesterov momentum", "v[k] = b1 * v[k] + g\np[k] -= lr * (g + b1 * v[k])"),
        (
            "Nesterov momentum",
            "old = v[k]\nv[k] = b1 * v[k] - lr * g\np[k] += -b1 * old + (1 + b1) * v[k]",
        ),
        ("Adagrad", "s[k] += g * g\np[k] += -lr * g / np.sqrt(s[k] + eps)"),
        ("RMSprop", RMSPROP),
        ("Adam", ADAM),
        ("Adam", f"g = g + 0.0 * p[k]\n{ADAM}"),
        ("Adam", f"g = np.zeros_like(g) + g\n{ADAM}"),
        ("Adam", ADAM.replace("**t", "**(t + 1)")),
        ("Adam", ADAM.replace("lr *", "lr / (1 + 0.025 * t) *")),
        ("Adam", f"g = g * min(1, 0.1 / np.linalg.norm(g))\n{ADAM}"),
        (
            "Adam",
            f"{AVERAGES}a = lr * np.sqrt(1 - b2**t) / (1 - b1**t)\n"
            "p[k] -= a * v[k] / (s[k]**0.5 + eps)",
        ),
        ("AdamW", f"{ADAM}\np[k] -= lr * 0.01 * p[k]"),
        ("AdamW", ADAM.replace("lr * v_hat", "lr * 0.01 * p[k] + lr * v_hat")),
    ],
)
def test_a_usual_optimiser_passes_under_its_name(checked, name, body):
    report = checked(training(body))
    assert (report.verdict, report.findings) == ("pass", ())
    assert f"the update is {name}" in report.found


@pytest.mark.parametrize(
    ("body", "old", "new", "words"),
    [
        (ADAM, "g**2", "g", "its square"),
        (ADAM, "np.sqrt(s_hat)", "s_hat", "not by its root"),
        (ADAM, "(1 - b2) * g", "(1 - b1) * g", "two betas"),
        (ADAM, "(1 - b2**t)", "(1 - b1**t)", "bias correction"),
        (ADAM, "v_hat = v[k]", "v[k] = v_hat = v[k]", "more than all"),
        (ADAM, "+ eps", "+ 0.01 * p[k]", "weight decay"),
        (RMSPROP, "lr / np", "lr * np", "multiplied by the root"),
        (MOMENTUM, "b1 * v[k] - lr * g", "-b1 * v[k] - lr * g", "subtracts"),
        (MOMENTUM, MOMENTUM, "p[k] += b1 * v[k] - lr * g", "starts from zero"),
    ],
)
def test_a_slip_is_one_error_in_the_optimiser(checked, body, old, new, words):
    (error,) = checked(training(changed(body, old, new))).errors
    assert words in error.message
    assert (error.check, error.function) == ("update", "step")
    assert new in error.source or words == "more than all"


@pytest.mark.parametrize(
    ("edits", "line", "words"),
    [
        ([("    t += 1\n", "")], "t = 0", "stays 0"),
        ([("    t += 1\n", ""), ("t = 0", "t = 1")], "t = 1", "never advances"),
        ([("    t += 1\n", ""), ("    v[k] = b1", "    t += 1\n    v[k] = b1")], "t = 0", "never"),
        ([("v, s, t)", "v, s, epoch)")], "for epoch in range(100):", "is 0 in the first"),
    ],
)
def test_a_wrong_counter_is_pointed_at(checked, edits, line, words):
    (error,) = checked(changed(training(ADAM), *chain(*edits))).errors
    assert (error.source, error.check) == (line, "update")
    assert words in error.message


@pytest.mark.parametrize(
    "source",
    [
        training(f"{AVERAGES}p[k] -= lr * v[k] / (np.sqrt(s[k]) + eps)"),
        training(ADAM).replace("v, s, t)", "v, s, epoch // 10 + 1)"),
    ],
)
def test_adam_without_a_fading_correction_is_a_note(checked, source):
    report = checked(source)
    assert report.verdict == "pass"
    assert [finding.rule for finding in report.findings] == ["no-bias-correction"]


LIBRARY = """
import numpy as np

class Momentum:
    def __init__(self, lr, mu=0.9):
        self.lr, self.mu, self.v = lr, mu, {}

    def update(self, params, grads):
        for key in params.keys():
            self.v[key] = self.mu * self.v.get(key, 0) - self.lr * grads[key]
            params[key] += self.v[key]

class Optimizer_Adagrad:
    def update_params(self, layer):
        if not hasattr(layer, "weight_cache"):
            layer.weight_cache = np.zeros_like(layer.weights)
        layer.weight_cache += layer.dweights**2
        layer.weights += -0.1 * layer.dweights / (np.sqrt(layer.weight_cache) + 1e-7)

def rmsprop(w, dw, config=None):
    config.setdefault("cache", np.zeros_like(w))
    config["cache"] = 0.99 * config["cache"] + 0.01 * dw**2
    next_w = w - 0.01 * dw / (np.sqrt(config["cache"]) + 1e-8)
    return next_w, config

def adam(w, g, m, v, t, lr=0.01):
    m_new = 0.9 * m + 0.1 * g
    v_new = 0.999 * v + 0.001 * g**2
    return w - lr * m_new / (1 - 0.9**t) / (np.sqrt(v_new / (1 - 0.999**t)) + 1e-8), m_new, v_new

def adadelta(w, g, config, rho=0.95):
    config["a"] = rho * config.get("a", 0) + (1 - rho) * g**2
    step = g * np.sqrt(config.get("d", 0) + 1e-6) / np.sqrt(config["a"] + 1e-6)
    config["d"] = rho * config.get("d", 0) + (1 - rho) * step**2
    w -= step

def descent(gradient_at, x, iterations=1000):
    for _ in range(iterations):
        x = x - 0.1 * gradient_at(x)
    return x

def momentum_by_layer(parameters, grads, v):
    for l in range(len(parameters) // 2):
        for key in (f"W{l + 1}", f"b{l + 1}"):
            v["d" + key] = 0.9 * v["d" + key] + 0.1 * grads["d" + key]
            parameters[key] -= 0.1 * v["d" + key]
"""


def test_optimisers_that_nothing_calls_are_subjects(checked):
    report = checked(LIBRARY)
    assert report.verdict == "pass"
    assert {(s.kind, s.status) for s in report.subjects} == {("optimiser", "pass")}
    names = [fact.rpartition(": ")[2] for fact in report.found]
    assert names[:4] == ["momentum", "Adagrad", "RMSprop", "Adam"]
    assert names[4:] == ["Adadelta", "gradient descent", "momentum"]


def test_an_uncalled_optimiser_fails_beside_a_right_training(checked):
    source = training(MOMENTUM) + changed(LIBRARY, "0.01 * dw**2", "0.01 * dw")
    (error,) = checked(source).errors
    assert error.function == "rmsprop"


def test_an_optimiser_that_we_cannot_call_does_not_pass(checked):
    report = checked("def adam(grads, table):\n    return table.rows * grads\n")
    assert report.verdict == "unchecked"


OF_A_MODEL = """
import numpy as np

class RMSprop:
    def setup(self, model):
        self.squares = {}

    def step(self, model):
        for layer in model.layers:
            for weights, grad in layer.parameters():
                square = grad**2
                if layer in self.squares:
                    square = 0.9 * self.squares[layer] + 0.1 * square
                self.squares[layer] = square
                weights -= 0.01 * grad / (np.sqrt(square) + 1e-8)
                assert np.isfinite(weights).all()
"""
OF_A_LAYER = """
import numpy as np

class RMSprop:
    def update(self, layer):
        if not hasattr(layer, "square"):
            layer.square = 0
        layer.square = 0.9 * layer.square + 0.1 * layer.weights_gradient**2
        layer.weights -= 0.01 * layer.weights_gradient / (np.sqrt(layer.square) + 1e-8)
"""
BY_NAME = """
import numpy as np

class Adam:
    def __init__(self):
        self.m, self.v, self.t = {}, {}, {}

    def update(self, param_name, w, grad):
        t = self.t[param_name] = self.t.get(param_name, 0) + 1
        m = self.m[param_name] = 0.9 * self.m.get(param_name, 0 * w) + 0.1 * grad
        v = self.v[param_name] = 0.99 * self.v.get(param_name, 0 * w) + 0.01 * grad**2
        return w - 0.01 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.99**t)) + 1e-8)
""".replace("0 * w", "np.zeros((3, 4))")


@pytest.mark.parametrize(
    ("source", "right", "wrong", "words"),
    [
        (OF_A_MODEL, "self.squares[layer] = square", "pass", "starts from zero"),
        (OF_A_LAYER, '"square"', '"sqaure"', "starts from zero"),
        (BY_NAME, "t[param_name] = self.t.get(param_name", "t[0] = self.t.get(0", "every array"),
    ],
    ids=["of a model", "of a layer", "by name"],
)
def test_an_uncalled_optimiser_gets_its_arrays_in_its_own_way(checked, source, right, wrong, words):
    assert checked(source).verdict == "pass"
    (error,) = checked(changed(source, right, wrong)).errors
    assert words in error.message


def test_an_imported_optimiser_is_judged_where_the_script_cannot_train(tmp_path):
    (tmp_path / "steps.py").write_text(changed(LIBRARY, "0.01 * dw**2", "0.01 * dw"))
    script = "from steps import rmsprop\ndef step(net):\n    return rmsprop(*net.state())\n"
    assert [error.function for error in audit(tmp_path, script).errors] == ["rmsprop"]


BY_POSITION = """
import numpy as np

class Adam:
    def __init__(self, model, b1=0.9, b2=0.99):
        self.b1, self.b2, self.t = b1, b2, 0
        self.m = [[np.zeros(p.shape) for p in layer.params] for layer in model.layers]
        self.v = [[np.zeros(p.shape) for p in layer.params] for layer in model.layers]

    def update(self, w, grad, i, j):
        self.t += 1
        self.m[i][j] = self.b1 * self.m[i][j] + (1 - self.b1) * grad
        self.v[i][j] = self.b2 * self.v[i][j] + (1 - self.b2) * grad**2
        mean = self.m[i][j] / (1 - self.b1**self.t)
        square = self.v[i][j] / (1 - self.b2**self.t)
        w -= 0.01 * mean / (np.sqrt(square) + 1e-8)
"""


def test_a_bias_correction_without_its_power_is_an_error(checked):
    assert checked(BY_POSITION).verdict == "pass"
    (error,) = checked(BY_POSITION.replace("**self.t", "")).errors
    assert "lacks the power t" in error.message


def test_powers_that_another_method_advances_are_no_error(checked):
    source = BY_POSITION.replace("**self.t", "_t").replace(
        "b1, b2, 0", "b1, b2, 0\n        self.b1_t, self.b2_t = b1, b2"
    )
    source += "\n    def tick(self):\n        self.b1_t *= self.b1\n        self.b2_t *= self.b2\n"
    assert not checked(source).errors


def test_an_optimiser_may_scale_with_np_dot(checked):
    source = """import numpy as np
class RMSprop:
    def __init__(self, rate):
        self.rate, self.square, self.penalty = rate, 0, None
    def update(self, weights, gradient):
        if self.penalty:
            gradient = gradient + self.penalty.gradient_of(weights)
        self.square = 0.9 * self.square + np.dot(0.1, gradient**2)
        return weights - np.dot(self.rate, gradient) / (np.sqrt(self.square) + 1e-8)
"""
    assert checked(source).verdict == "pass"
    assert checked(source.replace("gradient**2", "gradient")).verdict == "fail"


def test_a_variance_around_the_average_may_stand_for_the_mean_square(checked):
    body = ADAM.replace("g**2", "(g - v[k]) ** 2")
    assert body != ADAM
    report = checked(training(body))
    assert report.verdict == "pass", report


def test_adam_s_momentum_on_two_numbers_is_no_growth_of_the_weights(checked):
    source = """import numpy as np
def adam(w, g, t, m, v):
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
    w = w - 0.1 * (m / (1 - 0.9**t)) / (np.sqrt(v / (1 - 0.999**t)) + 1e-7)
    return w, m, v
x, y = np.array([0, 1, 3, 5, 2]), np.array([100, 200, 300, 400, 200])
w = np.array([0.2, 1.3])
m, v = np.zeros_like(w), np.zeros_like(w)
for t in range(1, 200):
    guess = x * w[0] + w[1]
    cost = np.mean((guess - y) ** 2)
    miss = guess - y
    slopes = np.array([0.4 * np.sum(miss * x), 0.4 * np.sum(miss)])
    w, m, v = adam(w, slopes, t, m, v)
"""
    report = checked(source)
    assert report.verdict == "pass", report


def test_averages_that_are_set_up_inside_the_loop_are_an_error_on_own_data(checked):
    source = changed(
        training(ADAM), "    t += 1", "    t += 1\n    v, s = [dict.fromkeys(p, 0) for _ in 'vs']"
    )
    (error,) = checked(source).errors
    assert (error.rule, error.source.strip()[:6]) == ("wrong-optimiser", "s[k] =")
    made_up = changed(source, "np.random.randn(5, 7)", "np.loadtxt('x.txt')[:5, :1] * np.arange(7)")
    assert checked(made_up).verdict == "pass"


HOOKED = """
import numpy as np
class Adam:
    def __init__(self):
        self.t, self.m, self.v = 1, 0, 0
    def update(self, w, dw):
        self.m = 0.9 * self.m + (1 - 0.9) * dw
        self.v = 0.999 * self.v + (1 - 0.999) * dw**2
        m, v = self.m / (1 - 0.9**self.t), self.v / (1 - 0.999**self.t)
        w -= 0.01 * m / (np.sqrt(v) + 1e-8)
    def post_update(self):
        self.t += 1
"""


def test_a_counter_that_a_hook_advances_is_checked_with_that_hook(checked):
    report = checked(HOOKED)
    assert (report.verdict, report.findings) == ("pass", ())
    (error,) = checked(changed(HOOKED, "0.999**self.t", "0.9**self.t")).errors
    assert "bias correction" in error.message
