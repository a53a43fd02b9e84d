"""Epsilons, clips and coarse arithmetic: never a false alarm, and no cover for a real mistake."""

import math

import numpy as np
import pytest
from numpy import log
from support.gradient_networks import SETTINGS, Network, Setting, check, is_named

from shapecheck import check_gradients

pytestmark = pytest.mark.usefixtures("no_line_search", "no_copy")
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(3, 40)), RNG.integers(0, 2, (1, 40))


def logistic(in_log=0.0, in_denominator=0.0, factor=1.0):
    def both(p):
        A = 1 / (1 + np.exp(-(p["w"] @ X + p["b"])))
        cost = -np.mean(Y * log(A + in_log) + (1 - Y) * log(1 - A + in_log))
        dZ = factor * (A - Y) / 40
        if in_denominator:
            dZ = dZ * A * (1 - A) / (A * (1 - A) + in_denominator)
        return cost, {"dw": dZ @ X.T, "db": dZ.sum()}

    return both


def start(seed=0):
    return {"w": np.random.default_rng(seed).normal(size=(1, 3)), "b": 0.1}


def single(arrays):
    return {name: value.astype(np.float32) for name, value in arrays.items()}


@pytest.mark.parametrize("fresh_points", [True, False])
def test_an_epsilon_in_the_log_is_a_note_that_gives_its_size(fresh_points):
    report = check_gradients(logistic(in_log=1e-5), start(), fresh_points=fresh_points)
    assert report.verdict == "pass"
    [note] = report.findings
    assert (note.rule, note.severity) == ("log-epsilon", "note")
    assert "1e-05" in note.message


def test_a_clip_at_a_saturated_output_is_a_note():
    net = Network(Setting(log="clip", epsilon=1e-7, lift=25), 0)
    report = check_gradients(net.cost, net.gradient, net.parameters)
    assert report.verdict == "pass"
    assert [finding.rule for finding in report.findings] == ["log-epsilon"]


@pytest.mark.parametrize("epsilon", [1e-5, 1e-8, 1e-15])
@pytest.mark.parametrize("places", [(1, 0), (0, 1), (1, 1)])
def test_epsilons_pass_at_the_start_and_at_the_minimum(epsilon, places):
    both = logistic(*(epsilon * place for place in places))
    trained = start()
    for _ in range(100):
        grads = both(trained)[1]
        trained = {name: value - 2 * grads[f"d{name}"] for name, value in trained.items()}
    for seed in range(5):
        assert check_gradients(both, start(seed), seed=seed).verdict == "pass"
        assert check_gradients(both, trained, seed=seed).verdict == "pass"


@pytest.mark.parametrize(("factor", "rule"), [(40, "missing-average"), (-1, "wrong-sign")])
def test_an_epsilon_does_not_blur_a_factor(factor, rule):
    steep = {"w": np.array([[3.0, -2.0, 1.0]]), "b": 0.1}
    report = check_gradients(logistic(1e-5, factor=factor), steep, fresh_points=False)
    assert [finding.rule for finding in report.errors] == [rule]


@pytest.mark.parametrize(
    ("setting", "seed", "bug"),
    [
        ("1e-5 inside the log", 5099, "L2 skips a layer, λ = 1e-4"),  # the nearest tensor is wrong
        ("1e-5 inside the log", 20085, "one dW 0.1% too large"),  # it is looked at again, alone
        ("six layers of 0.01 weights", 20259, "L2 skips a layer, λ = 1e-4"),  # λ mimics an epsilon
    ],
)
def test_a_small_constant_does_not_cover_a_small_mistake(setting, seed, bug):
    net = Network(SETTINGS[setting], seed, bug)
    assert is_named(net, check(net, seed))


def test_a_small_error_fails_where_the_code_has_no_epsilon():
    assert check_gradients(logistic(factor=1.0002), start()).verdict == "fail"


def test_the_logs_are_put_back():
    before = np.log, math.log, log
    check_gradients(logistic(in_log=1e-5), start())
    assert (np.log, math.log, globals()["log"]) == before


@pytest.mark.parametrize("digits", [2, 4, 8])
def test_a_rounded_cost_never_fails(digits):
    for seed in range(8):
        net = Network(Setting(), seed)
        report = check_gradients(
            lambda p, net=net: round(net.cost(p), digits), net.gradient, net.parameters, seed=seed
        )
        assert report.verdict == "unchecked" if digits == 2 else report.verdict != "fail"


@pytest.mark.parametrize("l2", [0, 0.01])
def test_float32_inside_the_code_tells_right_from_wrong(l2):
    for seed in range(8):
        net = Network(Setting(outputs=3), seed)
        net.X, net.Y = net.X.astype(np.float32), net.Y.astype(np.float32)

        def both(p, sign=1, net=net):
            grads = {name: sign * value for name, value in net.gradient(single(p)).items()}
            grads["dW1"] = grads["dW1"] + l2 * p["W1"]
            return net.cost(single(p)) + l2 / 2 * (p["W1"] ** 2).sum(), grads

        assert check_gradients(both, net.parameters, seed=seed).verdict != "fail"
        assert check_gradients(lambda p: both(p, -1), net.parameters, seed=seed).verdict == "fail"


def test_a_gradient_read_from_a_weight_change_passes():
    net = Network(Setting(), 0)

    def gradient(p):
        grads = net.gradient(p)
        return [(p[name] - (p[name] - 1e-3 * grads[f"d{name}"])) / 1e-3 for name in p]

    assert check_gradients(net.cost, gradient, net.parameters, fresh_points=False)


def test_the_log_of_a_zero_label_is_no_saturation():
    def both(p):
        cost, grads = logistic(factor=2)(p)
        return cost + np.mean(Y * np.log(Y + 1e-12)), grads

    assert check_gradients(both, start()).verdict == "fail"


@pytest.mark.parametrize("seed", [40099, 40117, 40147, 100036])
def test_an_epsilon_at_the_edge_of_precision_is_not_taken_for_a_mistake(seed):
    assert check(Network(SETTINGS["1e-8 inside a saturated log"], seed), seed)
