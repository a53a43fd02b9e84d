"""Among all that one step of training computes, pick the output, the cost and the gradients."""

import re
from collections.abc import Callable, Collection, Mapping

import numpy as np

from shapecheck.discovery.data import Form
from shapecheck.discovery.rehearsal import Sighting
from shapecheck.discovery.slots import Path, Values, last_name, path_role
from shapecheck.discovery.vocabulary import function_role, is_held_out

_MOST_COSTS = 3  # a function that is called more often in one step gives only parts of the cost
Seen = Mapping[Sighting, np.ndarray]
Activations = Mapping[str, Callable[[np.ndarray], np.ndarray]]


def differs(first: np.ndarray, second: np.ndarray | None) -> bool:
    return second is None or first.shape != second.shape or first.tobytes() != second.tobytes()


def distinct(seen: Seen) -> dict[Sighting, np.ndarray]:
    """Each value where it first appears."""
    first = {(value.shape, value.tobytes()): key for key, value in reversed(list(seen.items()))}
    keys = set(first.values())
    return {key: value for key, value in seen.items() if key in keys}


def _function(key: Sighting) -> str:
    return key[0][2].rpartition(".")[2]


def pick_output(
    seen: Seen,
    influences: Mapping[Sighting, int],
    labelled: Collection[Sighting],
    form: Form,
    m: int,
    activations: Activations,
) -> Sighting | None:
    """It depends on every parameter, not on the labels, and is the last thing that does so."""
    shaped = {key: form.columns(value, m) for key, value in seen.items() if value.dtype.kind == "f"}
    fitting = {key: value for key, value in shaped.items() if value is not None}
    clean = [key for key in fitting if key not in labelled and influences.get(key)]
    if not clean:
        return None
    most = max(influences[key] for key in clean)
    deepest = [key for key in clean if influences[key] == most]
    forward = [
        key
        for key in deepest
        if function_role(_function(key)) != "slope" and path_role(key[1]) != "slope"
    ] or deepest
    for g in ("softmax", "sigmoid", "tanh"):
        for key in forward:
            others = (fitting[other] for other in deepest if other != key)
            if any(np.allclose(activations[g](Z), fitting[key], 1e-9, 0) for Z in others):
                return key
    # Once the labels have been compared with it, what follows belongs to the backward pass.
    order = list(seen)
    compared = min((order.index(k) for k in labelled if influences.get(k)), default=len(order))
    early = [
        k for k in forward if order.index(k) < compared and function_role(_function(k)) != "cost"
    ]
    return early[-1] if early else forward[0]


def pick_cost(seen: Seen) -> Sighting | None:
    """Of values that depend on weights and labels, the last so named: a penalty is added last."""
    found = []
    for key, value in seen.items():
        name = key[0][2] if key[1] == (0,) else last_name(key[1])
        is_cost = (
            any(function_role(part) == "cost" for part in name.split(".")) and "back" not in name
        )
        is_cost = is_cost and not is_held_out(name)
        if is_cost and value.size == 1 and key[0][3] <= _MOST_COSTS:
            found.append(key)
    # What a function returns comes after its own parts.
    if not found:
        return None
    call = found[-1][0]
    returned = {value.tobytes() for key, value in seen.items() if key[0] == call and key[1][0] == 0}
    return [found[-1], *(k for k in found if k[0] == call and seen[k].tobytes() in returned)][-1]


def pick_gradients(seen: Seen, moves: Values) -> dict[Path, Sighting]:
    """For each parameter, an array named as a gradient is, whose signs follow its step's."""
    found = {}
    named = [key for key in seen if path_role(key[1]) in ("slope", "grads")]
    for path, move in moves.items():
        products = {k: seen[k].ravel() * move for k in named if seen[k].size == move.size}
        fitting = [key for key, both in products.items() if both.max() <= 0 or both.min() >= 0]
        if fitting:
            found[path] = max(fitting, key=lambda key: _likeness(key[1], path))
    return found


def _likeness(gradient: Path, parameter: Path) -> tuple[bool, bool, bool]:
    ours, theirs = last_name(parameter).lower(), last_name(gradient).lower()
    numbers = [re.findall(r"\d+", str(path[1:])) for path in (gradient, parameter)]
    return ours in theirs, numbers[0] == numbers[1], gradient[1:-1] == parameter[1:-1]
