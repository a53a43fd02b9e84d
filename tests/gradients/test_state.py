"""Randomness is held still, and nothing of the user's is changed."""

import math
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from shapecheck import check_gradients

START = np.linspace(0.5, 2, 40)


def global_state():
    _, key, *rest = np.random.get_state()
    return key.tolist(), rest, random.getstate()


def with_dropout(draw, power=3):
    def cost(x):
        return ((draw() < 0.7) * x**3).sum()

    def gradient(x):
        return (draw() < 0.7) * power * x**2

    return cost, gradient


def reseeding():
    np.random.seed(1)
    return np.random.rand(40)


GENERATOR, LEGACY = np.random.default_rng(0), np.random.RandomState(0)
PYTHONS = random.Random(0)
DRAWS = {
    "numpy's global": lambda: np.random.rand(40),
    "reseeded": reseeding,
    "python's global": lambda: np.array([random.random() for _ in range(40)]),
    "a Generator": lambda: GENERATOR.random(40),
    "a RandomState": lambda: LEGACY.rand(40),
    "a Random": lambda: np.array([PYTHONS.random() for _ in range(40)]),
}


@pytest.mark.usefixtures("no_line_search")
@pytest.mark.parametrize("source", DRAWS)
def test_dropout_is_held_fixed(source):
    np.random.randn()  # leaves a spare normal number in the state
    before = global_state()
    assert check_gradients(*with_dropout(DRAWS[source]), START).verdict == "pass"
    assert check_gradients(*with_dropout(DRAWS[source], 2), START).verdict == "fail"
    assert global_state() == before


def test_randomness_that_cannot_be_held_is_unchecked_with_the_reason():
    report = check_gradients(*with_dropout(lambda: np.random.default_rng().random(40)), START)
    assert report.verdict == "unchecked"
    assert "differs between two calls" in report.checks[0].reason


def test_results_repeat_from_the_seed_whatever_the_global_state():
    def run(seed):
        np.random.rand(3)
        return check_gradients(*with_dropout(DRAWS["numpy's global"], 2), START, seed=seed)

    assert run(1) == run(1)
    assert run(1).gradients != run(2).gradients


def test_functions_may_overwrite_their_arguments():
    def cost(x):
        x **= 2
        return x.sum()

    def gradient(x):
        x *= 2
        return x

    start = START.copy()
    assert check_gradients(cost, gradient, start)
    assert np.array_equal(start, START)


def guarded_log(slope, before_each_call=lambda: None):
    """A cost whose epsilon matters, so that it has to be taken out of the log."""

    def cost(x):
        before_each_call()
        return np.log(x**2 / 50 + 1e-4).sum()

    return cost, slope, START


def test_no_log_is_ever_replaced_in_this_process():
    logs = set()
    problem = guarded_log(lambda x: 2 / x, lambda: logs.add((np.log, math.log)))
    report = check_gradients(*problem)
    assert (report.verdict, report.findings[0].rule) == ("pass", "log-epsilon")
    assert logs == {(np.log, math.log)}


def test_checks_in_several_threads_keep_their_verdicts_and_the_random_state():
    problems = [(*with_dropout(DRAWS["numpy's global"], power), START) for power in (3, 2) * 3]
    problems += [guarded_log(lambda x: 2 / x), guarded_log(np.cos)]
    before = global_state()
    with ThreadPoolExecutor(4) as pool:
        verdicts = [report.verdict for report in pool.map(lambda p: check_gradients(*p), problems)]
    assert verdicts == ["pass", "fail"] * 4
    assert global_state() == before


def test_the_copy_reads_the_working_folder_and_is_not_failed_for_a_write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = Path("data.txt")
    file.touch()
    assert check_gradients(*guarded_log(lambda x: 2 / x, file.read_text)).verdict == "pass"
    report = check_gradients(*guarded_log(lambda x: 2 / x, lambda: file.write_text("x")))
    assert report.verdict == "unchecked"
    assert "PermissionError" in report.checks[0].reason


@pytest.mark.parametrize(("factor", "verdict"), [(2, "pass"), (3, "fail")])
def test_a_masked_entry_of_the_gradient_is_zero(factor, verdict):
    data = np.ma.array([1.0, 2, 3], mask=[0, 1, 0])
    functions = lambda w: np.sum((w - data) ** 2), lambda w: factor * (w - data)
    assert check_gradients(*functions, np.ones(3)).verdict == verdict


class Stop(BaseException):
    pass


@pytest.mark.parametrize("calls", [1, 3, 6, 9, 12, 15, 18])
def test_an_interrupt_passes_through_with_everything_restored(calls):
    own = {"w": START.copy()}
    original, left = own["w"], iter(range(calls, 0, -1))

    def cost(p):
        original[:] = p["w"]
        own.update(p)
        np.random.rand()
        if next(left) == 1:
            raise Stop
        return np.sin(p["w"] ** 2).sum()

    before = global_state(), np.log, sys.getprofile(), np.geterr()
    with pytest.raises(Stop):
        check_gradients(cost, lambda p: {"w": 3 / p["w"]}, own)
    assert (global_state(), np.log, sys.getprofile(), np.geterr()) == before
    assert own["w"] is original
    assert np.array_equal(original, START)


@pytest.mark.parametrize(("power", "verdict"), [(2, "pass"), (3, "fail")])
def test_a_model_that_keeps_its_argument_ends_with_its_own_weights(power, verdict):
    class Model:
        w = START

        def cost(self, w):
            self.w = w
            return (w**2).sum()

        def gradient(self, _):
            return power * self.w  # as the last forward pass left it

    model = Model()
    assert check_gradients(model.cost, model.gradient, START).verdict == verdict
    assert np.array_equal(model.w, START)


def test_a_gradient_that_accumulates_fails():
    total = np.zeros(40)

    def gradient(x):
        total[:] += 2 * x
        return total

    [finding] = check_gradients(lambda x: (x**2).sum(), gradient, START).errors
    assert "with each call" in finding.message
