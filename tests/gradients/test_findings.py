"""What a failed check tells its reader."""

import json

import numpy as np
import pytest
from support.gradient_networks import BUGS, Network, Setting

from shapecheck import GradientError, Report, assert_gradients, check_gradients
from shapecheck.rules import RULES


def survives_json(report):
    return Report.from_dict(json.loads(json.dumps(report.to_dict(), allow_nan=False))) == report


def report_on(bug, dims=(4, 6, 6, 3, 1), **options):
    net = Network(Setting(), 0, bug, dims, m=11)
    return check_gradients(net.cost, net.gradient, net.parameters, **options)


def test_one_cause_is_one_finding_with_a_row_for_each_tensor():
    report = report_on("no 1/m on db")
    [finding] = report.findings
    assert (finding.rule, finding.message) == ("missing-average", "db4 is m times too large")
    assert "m = 11" in str(finding)
    assert [row.status for row in report.gradients] == ["pass", "fail"] * 4
    assert [row.layer for row in report.gradients] == [1, 1, 2, 2, 3, 3, 4, 4]
    assert [row.factor for row in report.gradients] == [None, pytest.approx(11)] * 4


@pytest.mark.usefixtures("no_copy")
@pytest.mark.parametrize(
    ("bug", "words"),
    [
        ("m from the wrong axis", "as if divided by 3, the width of layer 3"),
        ("m - 1 for m", "m - 1"),
        ("one dW doubled", "dW2 is 2 times too large"),
        ("L2 only in the cost", "λ = 0.1 in λ / m * W"),
        ("one element of dW doubled", "dW1[1, 2] is"),
        ("two elements of dW off", "[0, 1] and [5, 3]"),
        ("no keepdims", "not (3, 1)"),
        ("no slope in one layer", "enters at layer 2"),
        ("a key missing", "db2 is missing"),
    ],
)
def test_the_finding_gives_the_particulars(bug, words):
    report = report_on(bug)
    [finding] = report.errors
    assert survives_json(report)
    assert words in " ".join(str(finding).split())


@pytest.mark.usefixtures("no_line_search")
@pytest.mark.parametrize(
    ("spoil", "remark"),
    [
        (lambda g, w: g + 0.1 * np.sign(w), "it is off by 0.1 * sign(w), an L1 term"),
        (lambda g, w: np.roll(g, 1), "its total is right, but not its elements"),
    ],
)
def test_the_row_names_an_l1_term_or_a_right_total(spoil, remark):
    report = check_gradients(
        lambda p: np.sin(p["w"]).sum(),
        lambda p: {"dw": spoil(np.cos(p["w"]), p["w"])},
        {"w": np.linspace(-1, 2, 12)},
    )
    assert report.gradients[0].remark == remark


@pytest.mark.parametrize(
    ("pack", "layers"),
    [
        (lambda W, b: [W, b, W, b], [1, 1, 2, 2]),
        (lambda W, b: [W, W, b, b], [1, 2, 1, 2]),
        (lambda W, b: ([W, W], [b, b]), [1, 2, 1, 2]),
    ],
)
def test_tensors_without_names_get_their_layers_from_their_order(pack, layers):
    def cost(p):
        return sum(map(cost, p)) if isinstance(p, list | tuple) else (p**2).sum() / 2

    report = check_gradients(cost, lambda p: p, pack(np.ones((3, 3)), np.ones((3, 1))))
    assert [row.layer for row in report.gradients] == layers


def test_one_wrong_element_is_found_among_many():
    report = report_on("one element of dW doubled", dims=(5000, 6, 6, 1))
    assert report.gradients[0].remark == "wrong at [1, 2]"


def test_two_mistakes_are_two_findings():
    net = Network(Setting(), 0, "a square dW transposed")

    def gradient(p):
        grads = net.gradient(p)
        return grads | {"db3": -grads["db3"]}

    report = check_gradients(net.cost, gradient, net.parameters)
    assert [(f.rule, f.tensor) for f in report.errors] == [
        ("wrong-sign", "db3"),
        ("transposed-gradient", "dW2"),
    ]


def test_a_whole_factor_is_not_called_m_in_a_plain_function():
    arguments = lambda x: (x**3).sum(), lambda x: x**2, np.ones(4)
    assert check_gradients(*arguments).errors[0].rule == "wrong-factor"
    assert check_gradients(*arguments, m=3).errors[0].rule == "extra-average"


def test_the_finding_points_at_the_line_that_computes_the_tensor():
    X = np.arange(10.0).reshape(2, 5) / 10

    def backward(dZ):
        dW = dZ @ X.T / 5
        db = dZ.sum(axis=1, keepdims=True)
        return {"dW": dW, "db": db}

    [finding] = check_gradients(
        lambda p: ((p["W"] @ X + p["b"]) ** 2).sum() / 10,
        lambda p: backward(p["W"] @ X + p["b"]),
        {"W": np.ones((3, 2)), "b": np.ones((3, 1))},
    ).findings
    assert (finding.file, finding.function) == (__file__, "backward")
    assert finding.source[slice(*finding.span)] == "dZ.sum(axis=1, keepdims=True)"


@pytest.mark.usefixtures("no_line_search", "no_copy")
@pytest.mark.parametrize("bug", ["", *BUGS])
def test_a_report_has_known_rules_survives_json_and_keeps_its_statuses_undiagnosed(bug):
    bare, full = report_on(bug, diagnose=False), report_on(bug)
    assert {finding.rule for finding in full.findings} <= set(RULES)
    assert survives_json(full)
    assert [row.status for row in bare.gradients] == [row.status for row in full.gradients]
    assert not bare.findings


def test_the_error_shrinks_as_the_gradient_gets_closer():
    errors = [
        check_gradients(
            lambda x: (x**2).sum(), lambda x, k=k: 2 * x + k * x**2, np.ones(9), diagnose=False
        )
        .gradients[0]
        .error
        for k in (0.3, 0.1, 0.01, 0)
    ]
    assert errors == sorted(errors, reverse=True)


def test_the_exhaustive_mode_tries_every_element_and_lists_all_wrong_ones():
    moved = set()

    def cost(x):
        if len(changed := np.flatnonzero(x != 1)) == 1:
            moved.update(changed)
        return (x**2).sum()

    def gradient(x):
        return 2 * x + (np.arange(60) % 8 == 0)

    report = check_gradients(cost, gradient, np.ones(60), exhaustive=True)
    assert moved == set(range(60))
    assert report.errors[0].message == "gradient is wrong in 8 elements"
    assert report_on("", exhaustive=True).verdict == "pass"


def test_the_exhaustive_mode_shows_progress_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    report_on("", exhaustive=True)
    assert "Checking each element" in capsys.readouterr().err


def test_assert_gradients_raises_unless_the_verdict_is_pass():
    assert assert_gradients(lambda x: x**2, lambda x: 2 * x, 3.0).verdict == "pass"
    with pytest.raises(GradientError, match="wrong sign"):
        assert_gradients(lambda x: x**2, lambda x: -2 * x, 3.0)
    with pytest.raises(GradientError, match="could not be checked"):
        assert_gradients(lambda x: 1.0, lambda x: 0.0, 3.0)
