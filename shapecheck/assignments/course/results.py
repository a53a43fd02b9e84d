"""Call one of the author's functions on a case, and name its results as the definitions do."""

from typing import Any

import numpy as np

from shapecheck.assignments.comparing import agree, shaped_like
from shapecheck.assignments.course import definitions, names
from shapecheck.assignments.course.cases import CourseCase, kind_in, true_results
from shapecheck.assignments.course.matching import Result
from shapecheck.assignments.course.network import CourseNetwork, arrays_in, cache_in, copied
from shapecheck.assignments.course.skeleton import role_named
from shapecheck.assignments.values import is_numeric

RETURNED = "the result"  # the key of a result that is not even of the right kind
CACHE = "cache"


def result_of(network: CourseNetwork, name: str, case: CourseCase) -> Result:
    """Return one call's arrays by name, or nothing if the case does not apply to it."""
    values = copied(case.inputs)
    if name not in (names.LAYER, names.LAYER_BACK):
        values["activation"] = network.usual.hidden
    elif not _applies(network, name, values["activation"]):
        return {}
    if name in names.ACTIVATIONS_BACK:
        return _activation_backward(network, name, case)
    match names.STAGES[name]:
        case "initialisation":
            made = _first(network.call_own(name, values))
            return made if isinstance(made, dict) and made else {RETURNED: made}
        case "forward":
            result = network.call_own(name, values)
            key = {names.LINEAR: "Z", names.FORWARD: "AL"}.get(name, "A")
            return {key: _first(result), CACHE: cache_in(result)}
        case "cost":
            if network.takes(name, CACHE):
                values[CACHE] = cache_in(network.call(names.FORWARD, copied(values)))
            return {"cost": _first(network.call_own(name, values))}
        case "update":
            return _steps(network, values, case)
    return (_whole_backward if name == names.BACKWARD else _layer_backward)(network, name, values)


def lacking_from_cache(
    network: CourseNetwork, name: str, case: CourseCase, result: Result
) -> str | None:
    """What the backward function will need from this result's cache, and will not find."""
    if not result or names.STAGES[name] != "forward":
        return None
    if result[CACHE] is None:
        return CACHE if network.layout.returns_cache(name) else None
    reader = name.replace("forward", "backward")
    if (
        name in names.ACTIVATIONS
        or network.takes(reader, "W")
        or network.takes(reader, "parameters")
    ):
        return None
    if name == names.FORWARD:
        wanted = {key: W for key, W in case.inputs["parameters"].items() if key[0] == "W"}
    else:
        wanted = {role: case.inputs[role] for role in ("A_prev", "W")}
    held = arrays_in(result[CACHE])
    held += [array.T for array in held]
    lacking = (key for key, true in wanted.items() if not any(agree(a, true) for a in held))
    return next(lacking, None) if held else None


def _applies(network: CourseNetwork, name: str, kind: str) -> bool:
    if not network.takes(name, "activation"):  # it serves only the hidden layers
        return kind == network.usual.hidden
    # A softmax's derivative may be left to the cost, so it is judged within the whole pass.
    return kind != "softmax" or name == names.LAYER


def _first(result: Any) -> Any:
    return result[0] if isinstance(result, tuple | list) and result else result


def _activation_backward(network: CourseNetwork, name: str, case: CourseCase) -> Result:
    """Return dZ from the author's own cache, or else from Z or from A."""
    kind, (Z, dA) = kind_in(name, case), (case.inputs["Z"], case.inputs["dA"])
    takes_dA = network.takes(name, "dA")
    is_paired = takes_dA and kind in network.layout.functions
    own = cache_in(network.call(kind, {"Z": Z.copy()})) if is_paired else None
    caches = [Z.copy(), definitions.activate(kind, Z.copy(), network.usual.leak)]
    found = []
    for cache in caches if own is None else [own]:
        dZ = network.call_own(name, {"dA": dA.copy(), CACHE: cache})
        found.append(dA * dZ if not takes_dA and shaped_like(dZ, dA) is not None else dZ)
    true = true_results(name, case, network.usual)["dZ"]
    return {"dZ": next((dZ for dZ in found if agree(dZ, true)), found[0])}


def _layer_backward(network: CourseNetwork, name: str, values: dict[str, Any]) -> Result:
    cache = cache_in(network.call(name.replace("backward", "forward"), copied(values)))
    if cache is None:  # its caller makes the cache
        cache = tuple(values[role] for role in network.layout.cache_order)
    result = network.call_own(name, {**values, CACHE: cache})
    if isinstance(result, tuple | list) and len(result) == 3:
        return dict(zip(network.layout.gradient_order(name), result, strict=True))
    return {RETURNED: result}


def _whole_backward(network: CourseNetwork, name: str, values: dict[str, Any]) -> Result:
    AL, *rest = network.call(names.FORWARD, copied(values))
    forward = network.layout.functions.get(names.FORWARD)
    kinds = [role_named(item or "") for item in (forward.returns[1:] if forward else ())]
    cache = rest[kinds.index(CACHE) if CACHE in kinds[: len(rest)] else 0]
    grads = _first(network.call_own(name, {**values, "AL": AL, CACHE: cache}))
    if not isinstance(grads, dict):
        return {RETURNED: grads}
    found = {f"d{key}": grads.get(f"d{key}", grads.get(key)) for key in values["parameters"]}
    return found if any(value is not None for value in found.values()) else {RETURNED: grads}


def _steps(network: CourseNetwork, values: dict[str, Any], case: CourseCase) -> Result:
    """How far each parameter moved, or what it became where it changed its shape."""
    updated = _first(network.call_own(names.UPDATE, values))
    updated = values["parameters"] if updated is None else updated
    if not isinstance(updated, dict):
        return {RETURNED: updated}
    steps = {}
    for key, old in case.inputs["parameters"].items():
        new: Any = updated.get(key)
        steps[key] = new - old if is_numeric(new) and np.shape(new) == old.shape else new
    return steps
