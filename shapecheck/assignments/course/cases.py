"""The inputs that each of the course's functions is tried on, and its true results."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from shapecheck.assignments.course import definitions, names
from shapecheck.assignments.course.definitions import Array, Arrays, Variant

# No two sizes of one case are equal, so that no wrong axis fits by chance.
_LAYERS = ({"m": 11, "n_l": 3, "n_prev": 5}, {"m": 13, "n_l": 7, "n_prev": 4})
_NETWORKS = ((11, (6, 5, 4)), (13, (7, 4)), (11, (4, 7, 5, 8, 6)))  # m, and all sizes but the last
_RATES = (0.5, 0.05, 0.2)
MOST_OUTPUTS = 200


class Form(NamedTuple):
    """What an author's code settles about the inputs that suit it."""

    outputs: int  # the width of the last layer
    kinds: tuple[str, ...]  # the activations that its layers are asked for
    usual: Variant  # the variant that it appears to aim at
    seed: int


class CourseCase(NamedTuple):
    inputs: dict[str, Any]  # by role; never to be changed
    sizes: dict[str, Any]
    setting: str
    known: dict[tuple[str, Variant], Arrays]  # true results, kept for the next submission


@lru_cache(maxsize=128)
def cases(name: str, form: Form) -> Sequence[CourseCase]:
    if name in (names.LAYER, names.LAYER_BACK):
        return [
            case._replace(inputs=case.inputs | {"activation": kind}, known={})
            for kind in form.kinds
            for case in _layers(form.seed)
        ]
    if name in (*names.ACTIVATIONS, *names.ACTIVATIONS_BACK, names.LINEAR, names.LINEAR_BACK):
        return _layers(form.seed)
    networks = _networks(form.seed, form.outputs, form.usual)
    return networks[1:2] if name == names.TWO_LAYERS else networks


def true_results(name: str, case: CourseCase, variant: Variant) -> Arrays:
    """Return them by the names that findings use. The update's are each parameter's step."""
    if (name, variant) not in case.known:
        case.known[name, variant] = _true_results(name, case, variant)
    return case.known[name, variant]


def _true_results(name: str, case: CourseCase, variant: Variant) -> Arrays:
    given = case.inputs
    if name == names.FORWARD:
        return {"AL": definitions.forward(given["X"], given["parameters"], variant)[-1]}
    if name == names.COST:
        return {"cost": definitions.cost(given["AL"], given["Y"], variant)}
    if name == names.BACKWARD:
        return definitions.backward(given["X"], given["Y"], given["parameters"], variant)
    if name == names.UPDATE:
        rate = given["rate"] / (given["m"] if variant.divides else 1)
        return {key: -rate * given["grads"][f"d{key}"] for key in given["parameters"]}
    kind = kind_in(name, case)
    A = definitions.activate(kind, given["Z"], variant.leak)
    if names.STAGES[name] == "forward":
        return {"Z" if name == names.LINEAR else "A": A}
    is_skipped = variant.skips_derivative and kind == variant.output
    dZ = definitions.activation_backward(
        "linear" if is_skipped else kind, given["dA"], A, variant.leak
    )
    if name in names.ACTIVATIONS_BACK:
        return {"dZ": dZ}
    return definitions.linear_backward(dZ, given["A_prev"], given["W"], variant.summed)


def kind_in(name: str, case: CourseCase) -> str:
    """The activation that a function of one layer applies, or undoes, in this case."""
    kind = name.removesuffix("_backward")
    return kind if kind in names.ACTIVATIONS else str(case.inputs.get("activation", "linear"))


@lru_cache(maxsize=8)
def _layers(seed: int) -> list[CourseCase]:
    rng, found = np.random.default_rng([seed, 0]), []
    for sizes in _LAYERS:
        m, n_l, n_prev = sizes.values()
        A_prev = rng.standard_normal((n_prev, m))
        W, b = _weights(rng, A_prev, n_l)
        dA = rng.standard_normal((n_l, m))
        inputs = {"A_prev": A_prev, "W": W, "b": b, "Z": W @ A_prev + b, "dA": dA, "m": m}
        setting = f"a layer of {n_l} units with {n_prev} inputs, and m = {m} examples"
        found.append(CourseCase(inputs, dict(sizes), setting, {}))
    return found


@lru_cache(maxsize=8)
def _networks(seed: int, outputs: int, variant: Variant) -> list[CourseCase]:
    rng, found = np.random.default_rng([seed, 1]), []
    for (m, hidden), rate in zip(_NETWORKS, _RATES, strict=True):
        dims = [*hidden, outputs]
        X = rng.standard_normal((dims[0], m))
        parameters = dict(_parameters(rng, X, dims, variant))
        grads = {f"d{key}": rng.standard_normal(v.shape) for key, v in parameters.items()}
        classes = max(outputs, 2)
        Y = np.eye(classes)[:outputs, rng.permutation(m) % classes]
        weights = rng.uniform(0.3, 2, (classes, m))
        AL = (weights / weights.sum(axis=0))[:outputs]
        inputs = {"dims": dims, "X": X, "Y": Y, "AL": AL, "m": m, "rate": rate}
        inputs |= {"parameters": parameters, "grads": grads, "L": len(hidden)}
        inputs |= {"n_x": dims[0], "n_h": dims[1], "n_y": outputs}
        found.append(
            CourseCase(inputs, {"m": m}, f"the layer sizes {dims}, and m = {m} examples", {})
        )
    return found


def _parameters(
    rng: np.random.Generator, A: Array, dims: list[int], variant: Variant
) -> Iterator[tuple[str, Array]]:
    for l, (_, n_l) in enumerate(pairwise(dims), start=1):
        W, b = _weights(rng, A, n_l)
        yield from ((f"W{l}", W), (f"b{l}", b))
        A = definitions.activate(variant.hidden, W @ A + b, variant.leak)


def _weights(rng: np.random.Generator, A_prev: Array, n_l: int) -> tuple[Array, Array]:
    """W and b that spread each unit's Z around 0, so that none is dead and none saturates."""
    W = rng.standard_normal((n_l, len(A_prev)))
    W /= (W @ A_prev).std(axis=1, keepdims=True)
    return W, rng.uniform(0.1, 0.3, (n_l, 1)) - (W @ A_prev).mean(axis=1, keepdims=True)
