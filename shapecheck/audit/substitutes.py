"""The reference's mathematics in the learner's call forms, to stand in for a broken function.

With these in place a caller is judged on its own work, and one mistake is reported once.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from shapecheck.audit.blocks import (
    N_L,
    Blocks,
    block_roles,
    cache_in,
    call_block,
    first,
    gradient_order,
)
from shapecheck.audit.reference import close, is_unpacked
from shapecheck.discovery import Board, LearnerError, activation_in, arrays
from shapecheck.findings import Stage


def for_block(blocks: Blocks, name: str, may_call: bool) -> Callable[..., Any]:
    """`may_call` says that the broken function runs, and that its cache will do."""
    function, reference = blocks.functions[name], blocks.bench.reference
    signature, roles = inspect.signature(function.value), block_roles(function)
    returns_cache = len(function.returns) != 1

    def given(*args: Any, **kwargs: Any) -> dict[str, Any]:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return {roles.get(key) or key: value for key, value in bound.arguments.items()}

    def activation(values: dict[str, Any]) -> Any:
        A = reference.activate(name, values["X"])
        return (A, A if caches_output else values["X"]) if returns_cache else A

    def slope(values: dict[str, Any]) -> Any:
        kind = name.removesuffix("_backward")
        cached = next(array for _, array in arrays(values["cache"]))
        dA = values.get("slope", np.ones_like(cached))
        return reference.backward(
            kind, dA, _undone(kind, cached) if _caches_output(blocks, kind) else cached
        )

    def layer_forward(values: dict[str, Any]) -> Any:
        Z = values["W"] @ values["X"] + values["b"]
        linear = values["X"], values["W"], values["b"]
        has_own_layout = name == "linear_forward" or "linear_forward" not in blocks.functions
        if may_call and has_own_layout and returns_cache:
            kind = activation_in(values.get("activation", "")) or "linear"
            return reference.activate(kind, Z), *call_block(blocks.bench, function, values)[1:]
        if name == "linear_forward":
            return (Z, linear) if returns_cache else Z
        kind = activation_in(values["activation"]) or "linear"
        if "linear_forward" in blocks.functions:
            linear = cache_in(blocks.call("linear_forward", values)) or linear
        own = cache_in(blocks.call(kind, {"X": Z})) if kind in blocks.functions else None
        return reference.activate(kind, Z), (linear, Z if own is None else own)

    def layer_backward(values: dict[str, Any]) -> Any:
        dZ, held = values["slope"], [array for _, array in arrays(values["cache"])]
        W = next(
            a
            for a in held
            if a.ndim == 2 and len(a) == len(dZ) and a.shape[1] not in (1, dZ.shape[1])
        )
        A_prev = next(a for a in held if a.shape == (W.shape[1], dZ.shape[1]))
        if name == "linear_activation_backward":
            kind = activation_in(values["activation"]) or "linear"
            b = next(a for a in held if a.shape == (len(W), 1))
            dZ = reference.backward(kind, dZ, W @ A_prev + b) if kind != "softmax" else dZ
        cache = reference.module.LinearCache(A_prev, W, np.zeros((len(W), 1)))
        found = dict(
            zip(("dA_prev", "dW", "db"), reference.module.linear_backward(dZ, cache), strict=True)
        )
        found["dW"] = found["dW"] + values.get("lambd", 0) / dZ.shape[1] * W
        return tuple(found[key] for key in gradient_order(function))

    caches_output = False
    if not name.startswith("linear") and not name.endswith("backward"):
        caches_output = may_call and _caches_output(blocks, name)
        text = "\n".join(unit.text for unit in blocks.bench.outline.program.units)
        # Its callers show whether a cache is wanted with the activation.
        returns_cache = is_unpacked(function.name, text) or (
            returns_cache and bool(function.returns)
        )
        compute = activation
    elif not name.startswith("linear"):
        compute = slope
    else:
        compute = layer_forward if name.endswith("forward") else layer_backward
    return lambda *args, **kwargs: compute(given(*args, **kwargs))


def _caches_output(blocks: Blocks, kind: str) -> bool:
    if kind not in blocks.functions or kind in ("relu", "leaky_relu"):
        return False
    try:
        result = blocks.call(kind, {"X": blocks.Z.copy()})
    except LearnerError:
        return False
    return (
        isinstance(first(result), np.ndarray)
        and len(first(result)) == N_L
        and close(cache_in(result), first(result))
    )


def _undone(kind: str, A: np.ndarray) -> np.ndarray:
    return np.arctanh(A) if kind == "tanh" else np.log(A) - np.log1p(-A) * (kind == "sigmoid")  # type: ignore[no-any-return]


def for_stage(blocks: Blocks, stage: Stage) -> Callable[[Board], Any]:
    module = blocks.bench.reference.module
    spelt = {activation_in(spelling): spelling for spelling in blocks.spellings["forward"]}
    last = spelt.get("softmax") or spelt.get("sigmoid", "sigmoid")

    def spellings(parameters: dict[str, Any]) -> list[str]:
        return [spelt.get("relu", "relu")] * (len(parameters) // 2 - 1) + [last]

    def initialise(board: Board) -> Any:
        return dict(module.initialize_parameters_deep(board.roles["dims"]))

    def forward(board: Board) -> Any:
        """Through the learner's own layer, so that the caches suit the learner's backward pass."""
        A, parameters, caches = board.roles["X"], board.roles["parameters"], []
        for l, spelling in enumerate(spellings(parameters), start=1):
            known = {
                "X": A,
                "W": parameters[f"W{l}"],
                "b": parameters[f"b{l}"],
                "activation": spelling,
            }
            A, cache = blocks.call("linear_activation_forward", known)
            caches.append(cache)
        return A, caches

    def backward(board: Board) -> Any:
        parameters = {n: v for n, v in board.roles["parameters"].items() if n[0] in "Wb"}
        kinds = [activation_in(spelling) for spelling in spellings(parameters)]
        AL, caches = module.L_model_forward(board.roles["X"], parameters, activations=kinds)
        return dict(module.L_model_backward(AL, board.roles["Y"], caches))

    stand_ins: dict[Stage, Callable[[Board], Any]] = {
        "initialisation": initialise,
        "forward": forward,
        "backward": backward,
    }
    return stand_ins[stage]
