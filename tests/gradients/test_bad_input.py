"""The user's mistakes are findings; a wrong call of the check is a UsageError."""

import numpy as np
import pytest
from support.gradient_networks import Network, Setting

from shapecheck import UsageError, check_gradients

START = {"W1": np.ones((2, 3)), "b1": np.ones((2, 1))}


def cost(p):
    return sum((value**2).sum() for value in p.values())


def gradient(p):
    return {f"d{name}": 2 * value for name, value in p.items()}


def broken(p):
    return p["W2"]


@pytest.mark.parametrize(
    ("functions", "rule", "words"),
    [
        ((cost, lambda p: {"dW1": 2 * p["W1"], "dB2": 0}), "missing-gradient", "keys dW1, dB2"),
        ((cost, lambda p: None), "missing-gradient", "returned None"),
        ((lambda p: p["W1"], gradient), "cost-not-scalar", "shape (2, 3)"),
        ((lambda p: None, gradient), "cost-not-scalar", "is None"),
        ((lambda p: np.nan, gradient), "nan-cost", "NaN"),
        ((lambda p: np.inf, gradient), "nan-cost", "infinite"),
        ((cost, lambda p: {k: v * np.nan for k, v in p.items()}), "nan-gradient", "NaN"),
        ((broken, gradient), "function-raised", "cost function raised KeyError: 'W2'"),
        ((cost, broken), "function-raised", 'return p["W2"]'),
    ],
)
def test_a_broken_function_gives_one_finding_that_names_it(functions, rule, words):
    report = check_gradients(*functions, START)
    assert report.verdict == "fail"
    [finding] = report.findings
    assert finding.rule == rule
    assert words in str(finding)


def test_nan_parameters_are_named():
    report = check_gradients(cost, gradient, START | {"b1": np.full((2, 1), np.nan)})
    assert report.verdict == "fail"
    assert "b1 itself holds NaN" in str(report)


def test_a_cost_that_only_saturation_makes_nan_neither_passes_nor_fails():
    net = Network(Setting(lift=100), 0)
    report = check_gradients(net.cost, net.gradient, net.parameters)
    assert report.verdict == "unchecked"
    assert [finding.rule for finding in report.findings] == ["nan-cost"]


def test_a_cost_that_ignores_its_argument_is_unchecked():
    report = check_gradients(lambda _: cost(START), lambda _: gradient(START), START)
    assert report.verdict == "unchecked"
    assert "does not change" in report.checks[0].reason


def circular():
    parameters = {"W": np.ones(2)}
    parameters["again"] = parameters
    return parameters


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        ((cost(START), gradient, START), {}, "cost must be a function"),
        ((cost, gradient(START), START), {}, "gradient must be a function, but is a dict"),
        ((cost, gradient), {}, "parameters are missing"),
        ((cost, START), {}, r"must return \(cost, gradient\)"),
        ((cost, gradient, {}), {}, "holds no numbers"),
        ((cost, gradient, {"W": np.ones(2) * 1j}), {}, "W is complex"),
        ((cost, gradient, circular()), {}, "hold themselves"),
        ((cost, gradient, START), {"seed": -1}, "seed must be"),
        ((cost, gradient, START), {"m": 2.5}, "m must be"),
        ((), {"forward": np.tanh, "inputs": np.ones(2)}, "backward must be a function"),
    ],
)
def test_a_wrong_call_says_what_was_wanted(arguments, options, words):
    with pytest.raises(UsageError, match=words):
        check_gradients(*arguments, **options)
