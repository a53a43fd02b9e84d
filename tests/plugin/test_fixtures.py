"""The fixtures and the marker, in a project that has no conftest."""

import re

import numpy as np
import pytest
from pytest_shapecheck.cases import draw_case
from pytest_shapecheck.fixtures import CASES
from support.projects import run_pytest

import dnn_reference as dnn

TESTS = """
import numpy as np
import pytest

def test_shape(assert_shape):
    assert_shape(np.ones((3, 4)), "n_l m", n_l=4)

def test_network(assert_network):
    assert_network({"W1": np.ones((4, 3)), "b1": np.ones(4)})

def test_reference(reference):
    reference.linear_activation_forward(np.ones((3, 5)), np.ones((3, 4)), np.ones((4, 1)), "relu")

def test_gradient(gradient_check):
    gradient_check(lambda p: np.sum(p["W1"] ** 2), lambda p: {"dW1": p["W1"]}, {"W1": np.eye(2)})

def test_plain_assert(network_case):
    assert network_case.m == 1

def test_crash(network_case):
    np.ones((2, 3)) @ np.ones((2, 3))

@pytest.fixture
def broadcast(reference):
    return lambda: reference.relu_backward(np.ones((4, 1)), np.ones((4, 5)))

@pytest.mark.shapecheck_off
def test_off(broadcast):
    broadcast()

def test_on_again(broadcast):
    broadcast()
"""
OUR_FRAME = re.compile(r"(shapecheck|dnn_reference|pytest_plugin)[/\\]\S*\.py:\d+:|<shapecheck")


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_failure_shows_the_learners_line_our_message_and_the_seed(pytester, workers):
    pytester.makepyfile(test_mine=TESTS)
    _, outcomes = run_pytest(pytester, "--strict-markers", "--shapecheck-seed=7", "-n", workers)

    passed = [name for name, outcome in outcomes.items() if outcome.status == "passed"]
    assert passed == ["test_plain_assert[one-example]", "test_off"]
    for name, line, message in [
        ("test_shape", ">       assert_shape(", "ShapeError"),
        ("test_network", ">       assert_network(", "b1"),
        ("test_reference", ">       reference.linear_activation_forward(", "transposed"),
        ("test_gradient", ">       gradient_check(", "seed=7 repeats"),
        ("test_plain_assert[deep]", "NetworkCase(layer_dims=[", "--shapecheck-seed=7 repeats"),
        ("test_crash[deep]", ">       np.ones(", "--shapecheck-watch names the arrays"),
        ("test_on_again", ">       broadcast()", "ShapeError"),
    ]:
        assert line in outcomes[name].text
        assert message in outcomes[name].text
        assert not OUR_FRAME.search(outcomes[name].text)


def test_a_run_that_uses_nothing_imports_nothing_heavy(pytester):
    pytester.makepyfile("""
        import sys

        def test_light():
            assert "pytest_shapecheck.plugin" in sys.modules
            assert not {"numpy", "shapecheck", "dnn_reference"} & sys.modules.keys()

        def test_failing():
            assert False

        def test_still_light():
            test_light()
    """)
    _, outcomes = run_pytest(pytester, "-p", "no:jaxtyping")  # its plugin imports NumPy
    assert [outcome.status for outcome in outcomes.values()] == ["passed", "failure", "passed"]


def test_the_cases_are_sound_networks(network_case, assert_network):
    case = network_case
    assert_network(case.parameters, X=case.X, Y=case.Y, layer_dims=case.layer_dims)
    assert set(case.Y.flat) == ({0, 1} if case.m > 1 else {1})


def test_the_seed_decides_a_case():
    first, again, other = (draw_case([3, 2, 1], 4, seed).X for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("name", [name for name in CASES if name != "one-layer"])
def test_no_seed_hides_a_dropped_relu_mask(name):
    for seed in range(20):
        case = draw_case(*CASES[name], seed)
        AL, caches = dnn.L_model_forward(case.X, case.parameters)
        unmasked = ["linear"] * (len(caches) - 1) + ["sigmoid"]
        wrong = dnn.L_model_backward(AL, case.Y, caches, activations=unmasked)
        assert not np.allclose(wrong["dW1"], dnn.L_model_backward(AL, case.Y, caches)["dW1"])
