"""The dimension rule, through assert_network, the hints and the pure function."""

import random

import numpy as np
import pytest
from jaxtyping import Float
from numpy import ndarray, ones

from shapecheck import (
    Caches,
    Gradients,
    Parameters,
    ShapeError,
    UsageError,
    assert_network,
    checked,
)
from shapecheck.rules import RULES
from shapecheck.shapes.network import expected_dimensions, network_report


def network(dims=(3, 4, 2, 5), m=7, turn=lambda array: array):
    """Keyword arguments for assert_network. The shapes are written out here independently."""
    layers = range(1, len(dims))
    A = [turn(ones((n, m))) for n in dims]
    W = {l: turn(ones((dims[l], dims[l - 1]))) for l in layers}
    b = {l: turn(ones((dims[l], 1))) for l in layers}
    parameters = {f"W{l}": W[l] for l in layers} | {f"b{l}": b[l] for l in layers}
    grads = {f"d{name}": array for name, array in parameters.items()}
    grads |= {f"dA{l - 1}": A[l - 1] for l in layers} | {f"dZ{l}": A[l] for l in layers}
    caches = [((A[l - 1], W[l], b[l]), A[l]) for l in layers]
    return {"parameters": parameters, "X": A[0], "Y": A[-1], "caches": caches, "grads": grads}


def failure(**arguments):
    with pytest.raises(ShapeError) as caught:
        assert_network(**arguments)
    assert all(finding.rule in RULES for finding in caught.value.findings)
    return caught.value


@pytest.mark.parametrize("dims", [(3, 1), (1, 1), (4, 4, 4), (3, 4, 2, 5), (2,) * 12 + (1,)])
@pytest.mark.parametrize("m", [1, 4, 7])
@pytest.mark.parametrize("layout", ["columns", "rows"])
def test_a_sound_network_passes(dims, m, layout):
    net = network(dims, m, np.transpose if layout == "rows" else np.asarray)
    for options in ({}, {"layout": layout, "layer_dims": np.array(dims)}):
        assert all(
            row.ok and row.expected == row.actual for row in assert_network(**net, **options).rows
        )


@pytest.mark.parametrize(
    "recast",
    [
        lambda caches: [(*linear, Z) for linear, Z in caches],
        lambda caches: [(Z, *linear) for linear, Z in caches],
        lambda caches: [((W, A, b), Z) for (A, W, b), Z in caches],
        lambda caches: [({"A": A, "W": W, "b": b}, {"Z": Z}) for (A, W, b), Z in caches],
        lambda caches: [(linear, {"Z": Z}, "mask") for linear, Z in caches],
        lambda caches: [{"A_prev": linear[0], "Z": Z} for linear, Z in caches],
        lambda caches: {f"{k}{l}": Z for l, (_, Z) in enumerate(caches, 1) for k in "ZaD"},
    ],
)
def test_other_forms_of_cache(recast):
    net = network()
    assert "Z3" in str(assert_network(**net | {"caches": recast(net["caches"])}))
    assert "Z1" in str(failure(**net | {"caches": recast(network(m=6)["caches"])}))


def test_other_sound_conventions():
    net = network()
    older = {k.replace(k[-1], str(int(k[-1]) + ("A" in k))): v for k, v in net["grads"].items()}
    assert "dA3" in str(assert_network(**net | {"grads": older}))
    assert "Y (labels)" in str(assert_network(**net | {"Y": np.arange(7) % 5}))
    flat = {k: v[:, 0] if k[0] == "b" else v for k, v in net["parameters"].items()}
    assert assert_network({k: v.T for k, v in flat.items()}, X=ones((7, 3))).layout == "rows"
    assert assert_network(flat, X=ones((7, 3)), layout="rows").layout == "rows"
    assert failure(parameters=flat).findings[0].rule == "rank-one-array"


def test_any_one_wrong_array_is_the_only_one_blamed():
    rng = random.Random(0)
    for _ in range(100):
        *dims, m = rng.sample(range(2, 12), rng.randint(3, 6))
        layout = rng.choice(["columns", "rows"])
        shapes = {row.name: row.expected for row in expected_dimensions(dims, m, layout)}
        shapes["X"], shapes["Y"] = shapes["A0"], shapes[f"A{len(dims) - 1}"]
        assert network_report(shapes).verdict == "pass"
        name = rng.choice(list(shapes))
        a, b = right = shapes[name]
        shapes[name] = rng.choice([(b, a), (a, 13), (13, b), (), (a, b, 1)])
        report = network_report(shapes)
        assert [(r.name, r.expected) for r in report.dimensions if not r.ok] == [(name, right)]
        assert [finding.tensor for finding in report.errors] == [name]


def test_a_slip_in_every_layer_is_one_finding():
    net = network()
    net["grads"] |= {f"db{l}": 0.5 for l in (3, 2, 1)}
    error = failure(**net)
    (finding,) = error.findings
    assert (finding.rule, finding.tensor) == ("wrong-axis", "db1")
    assert [row.name for row in error.report.dimensions if not row.ok] == ["db1", "db2", "db3"]
    assert "layer 1" in finding.message
    assert "axis=1" in finding.help


def test_a_transposed_W_names_its_layer_and_axes():
    parameters = network()["parameters"]
    (finding,) = failure(parameters=parameters | {"W2": ones((4, 2))}).findings
    assert finding.message == "W2 looks transposed in layer 2"
    assert finding.operands[-1].clashing_axes == (0, 1)


@pytest.mark.parametrize(
    "recast", [lambda A, W, b, Z: ((W, b), Z), lambda A, W, b, Z: (W, b, Z)], ids=["nested", "flat"]
)
def test_a_cache_without_A_prev(recast):
    net = network()
    net["caches"] = [recast(*linear, Z) for linear, Z in net["caches"]]
    (finding,) = failure(**net).findings
    assert finding.message.startswith("no A_prev is cached for layer 1")


@pytest.mark.parametrize(
    ("part", "drop", "add", "rule", "words"),
    [
        ("parameters", "b2", "", "missing-array", "b2 is missing"),
        ("parameters", "W2 b2", "", "missing-array", "W2 and b2 are missing"),
        ("parameters", "W3", "w3", "missing-array", "'w3'"),
        ("parameters", "", "W0", "stray-array", "W0"),
        ("parameters", "", "W9", "stray-array", "W9"),
        ("parameters", "", "dW1", "stray-array", "dW1"),
        ("grads", "dW1 db1", "", "missing-array", "dW1 and db1"),
        ("grads", "", "dW4", "stray-array", "dW4"),
        ("grads", "", "W1", "stray-array", "W1"),
    ],
)
def test_missing_and_stray_keys(part, drop, add, rule, words):
    net = network()
    net[part] = {k: v for k, v in net[part].items() if k not in drop.split()}
    net[part] |= dict.fromkeys(add.split(), ones((4, 3)))
    error = failure(**net)
    assert [finding.rule for finding in error.findings] == [rule]
    assert words in str(error)


@pytest.mark.parametrize(
    "change",
    [
        {"parameters": {}},
        {"grads": {}},
        {"caches": []},
        {"caches": {}},
        {"caches": network()["caches"][:-1]},
        {"caches": network()["caches"][::-1]},
        {"X": [[1.0] * 7] * 3},
        {"Y": ones((5, 6))},
        {"Y": ones((1, 7), int)},
        {"layer_dims": [3, 4, 2]},
        {"layer_dims": [3, 4, 6, 5]},
        {"layout": "rows"},
    ],
)
def test_nothing_passes_unchecked(change):
    assert failure(**network() | change).report.verdict == "fail"


@pytest.mark.parametrize(
    "change",
    [{"parameters": [X := ones((3, 7))]}, {"caches": [X]}, {"layout": "row"}, {"layer_dims": [3]}],
)
def test_a_wrong_call_is_not_the_networks_mistake(change):
    with pytest.raises(UsageError):
        assert_network(**network() | change)


def test_a_partial_network():
    assert network_report({"W2": (2, 4), "A1": (4, 7), "Y": (9, 7)}, partial=True).verdict == "pass"
    assert network_report({"W2": (2, 4), "A1": (5, 7)}, partial=True).verdict == "fail"
    assert network_report({"A1": (4, 7)}, m=6, partial=True).verdict == "fail"
    assert network_report({}, partial=True).verdict == "unchecked"


@checked
def step(
    X: Float[ndarray, "n_x m"], parameters: Parameters, caches: Caches, grads: Gradients, Y
) -> Float[ndarray, "n_y m"]:
    return Y


@pytest.mark.parametrize("part", ["X", "parameters", "caches", "grads", "Y"])
def test_the_hints_agree_with_each_other_and_with_the_arrays_beside_them(part):
    net = network()
    assert step(**net) is net["Y"]
    others = [network((6, 4, 2, 6))]
    if part != "parameters":
        others.append(network(m=6))
    if part not in ("X", "Y"):
        others += [network((3, 4, 6, 5)), network((3, 4, 5))]
    for other in others:
        with pytest.raises(ShapeError) as caught:
            step(**net | {part: other[part]})
        assert caught.value.findings[0].tensor.startswith(part)


def test_a_hint_sees_a_dict_that_was_changed_in_place():
    net = network()
    step(**net)
    net["parameters"]["b2"] = ones(2)
    with pytest.raises(ShapeError, match="b2 is a rank-1 array") as caught:
        step(**net)
    assert [row.name for row in caught.value.report.dimensions if not row.ok] == ["b2"]
