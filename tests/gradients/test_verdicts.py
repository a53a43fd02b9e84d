"""A seeded slice of the benchmark: hard settings pass, and every planted bug is found and named."""

import numpy as np
import pytest
from support.gradient_networks import BUGS, SETTINGS, Network, Setting, check, is_named

from shapecheck import check_gradients

pytestmark = pytest.mark.usefixtures("no_line_search", "no_copy")


@pytest.mark.parametrize("setting", SETTINGS)
def test_correct_code_passes(setting):
    for seed in range(10):
        report = check(Network(SETTINGS[setting], seed), seed)
        assert report.verdict == "pass", report


@pytest.mark.parametrize("setting", SETTINGS)
def test_correct_code_never_fails_at_the_given_point_alone(setting):
    for seed in (0, 1, 2, 27, 42):  # the last two put kinks within a step of tiny activations
        net = Network(SETTINGS[setting], seed)
        report = check_gradients(
            net.cost, net.gradient, net.parameters, seed=seed, fresh_points=False
        )
        assert report.verdict != "fail", report


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_is_found_at_every_setting_and_named(bug):
    named = 0
    for seed, setting in enumerate(SETTINGS.values()):
        net = Network(setting, seed, bug)
        report = check(net, seed)
        assert report.verdict == "fail", (setting, report)
        named += is_named(net, report)
    assert named >= 0.85 * len(SETTINGS)


def test_a_small_term_is_not_lost_between_a_steep_point_and_a_noisy_one():
    net = Network(SETTINGS["unscaled images, a clipped log"], 100120, "L2 skips a layer, λ = 1e-4")
    assert is_named(net, check(net, 100120))


def test_a_bug_that_the_given_point_hides_is_found_at_a_fresh_one():
    net = Network(SETTINGS["every unit on"], 0, "no slope in one layer")
    arguments = net.cost, net.gradient, net.parameters
    assert check_gradients(*arguments, fresh_points=False).verdict == "pass"
    assert check_gradients(*arguments).verdict == "fail"


@pytest.mark.parametrize("start", [[5.0, -7.0, 9.0], [5.0, 0.0, 9.0]])
def test_a_bug_that_only_the_given_point_shows_is_found(start):
    report = check_gradients(
        lambda x: (x**2).sum(), lambda x: np.clip(2 * x, -5, 5), np.array(start)
    )
    assert report.verdict == "fail"


def test_a_bug_in_a_zero_tensor_that_only_the_given_point_shows_is_found():
    def gradient(p):
        return {"w": 2 * (p["w"] + p["b"]), "b": np.clip(2 * (p["w"] + p["b"]), -8, 8)}

    start = {"w": np.array([9.0, 7.0]), "b": np.zeros(2)}
    report = check_gradients(lambda p: ((p["w"] + p["b"]) ** 2).sum(), gradient, start)
    assert [finding.tensor for finding in report.errors] == ["db"]


def test_a_dead_layer_is_unchecked_where_no_other_point_is_allowed():
    net = Network(SETTINGS["a dead ReLU layer"], 0, "the first layer skipped")
    report = check_gradients(net.cost, net.gradient, net.parameters, fresh_points=False)
    assert report.verdict == "unchecked"


@pytest.mark.parametrize("bug", ["", "no 1/m"])
def test_evaluations_do_not_grow_with_the_number_of_parameters(bug):
    def evaluations(width):
        net, calls = Network(Setting(), 0, bug, [width, 6, 4, 1], 11), []
        check_gradients(lambda p: calls.append(1) or net.cost(p), net.gradient, net.parameters)
        return len(calls)

    assert evaluations(3000) <= evaluations(5) + 10 <= (100 if bug else 20)


X = np.array([0.3, 1.7, 2.2, 0.9])
COVARIANCE = np.array([[2.0, 0.3, 0.1], [0.3, 1.0, -0.2], [0.1, -0.2, 1.5]])
FUNCTIONS = {
    "log": (lambda x: np.log(x).sum(), lambda x: 1 / x, np.array([1e-7, 1.0, 1e5])),
    "arcsin": (lambda x: np.arcsin(x).sum(), lambda x: (1 - x * x) ** -0.5, X / 2.21),
    "arccosh": (lambda x: np.arccosh(x).sum(), lambda x: (x * x - 1) ** -0.5, X + 1),
    "a clipped entropy": (
        lambda p: (p * np.log(np.clip(p, 1e-12, 1))).sum(),
        lambda p: np.log(np.clip(p, 1e-12, 1)) + 1,
        X / X.sum(),
    ),
    "std": (np.std, lambda x: (x - x.mean()) / (x.size * x.std()), X),
    "a covariance": (lambda S: np.linalg.slogdet(S)[1], np.linalg.inv, COVARIANCE),
    "a kink": (lambda x: np.abs(x).sum(), np.sign, np.zeros(4)),
    "a minimum": (lambda x: (x**2).sum(), lambda x: 2 * x, np.zeros(4)),
    "cancellation": (lambda x: (1e6 + (x**2).sum()) - 1e6, lambda x: 2 * x, X),
    "a tiny cost": (lambda x: 1e-30 * (x**4).sum(), lambda x: 4e-30 * x**3, X),
    "fast waves": (lambda x: np.sin(1e4 * x).sum(), lambda x: 1e4 * np.cos(1e4 * x), X),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_plain_functions_pass_when_right_and_fail_when_doubled(name):
    cost, gradient, x = FUNCTIONS[name]
    for seed in range(5):
        assert check_gradients(cost, gradient, x, seed=seed).verdict == "pass"
        assert check_gradients(cost, lambda x: 2 * gradient(x), x, seed=seed).verdict == "fail"


def test_a_tensor_that_the_cost_ignores_passes_with_a_zero_gradient_only():
    def cost(p):
        return np.var(p["x"] + p["b"])

    start = {"x": X, "b": 0.5}
    for db, verdict in ((0.0, "pass"), (0.1, "fail")):
        report = check_gradients(
            cost, lambda p, db=db: {"x": (p["x"] - p["x"].mean()) / 2, "b": db}, start
        )
        assert report.verdict == verdict


def test_the_report_says_when_the_given_point_told_nothing():
    report = check(Network(SETTINGS["all-zero weights, on every kink"], 0, "one dW doubled"))
    assert "could only be checked at other parameter values" in report.found[0]


def test_a_unit_that_is_off_at_two_points_gets_a_third():
    net = Network(SETTINGS["a dead ReLU layer"], 20174, "one element of dW doubled")
    assert is_named(net, check(net, 20174))
