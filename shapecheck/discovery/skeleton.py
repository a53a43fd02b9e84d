"""The building blocks of the course's L-layer network, under whatever names they go by."""

from shapecheck.discovery.outline import Function, Outline
from shapecheck.discovery.parts import Plan
from shapecheck.discovery.plans import is_one_layer
from shapecheck.findings import Stage

# Helpers come before the functions that call them.
BLOCKS: dict[str, Stage] = {
    **dict.fromkeys(["sigmoid", "relu", "leaky_relu", "tanh", "softmax"], "forward"),
    "linear_forward": "forward",
    "linear_activation_forward": "forward",
    **{f"{g}_backward": "backward" for g in ["sigmoid", "relu", "leaky_relu", "tanh", "softmax"]},
    "linear_backward": "backward",
    "linear_activation_backward": "backward",
}


def _block_name(function: Function) -> str | None:
    if function.activation and function.role in ("activation", "forward"):
        return function.activation
    if function.activation and function.role == "slope":
        return f"{function.activation}_backward"
    if function.name in BLOCKS:
        return function.name
    takes_activation = "activation" in function.takes or "act" in function.name.lower()
    if not is_one_layer(function) or function.role not in ("forward", "backward", None):
        return None
    direction = "backward" if function.takes[0] == "slope" else "forward"
    return f"linear_activation_{direction}" if takes_activation else f"linear_{direction}"


def find_blocks(outline: Outline, plan: Plan | None) -> dict[str, Function]:
    """Nothing, unless the file builds its network from a function for one layer."""
    used = set(outline.reach_from(plan.functions.values())) if plan else set()
    found: dict[str, Function] = {}
    for function in outline.members(None):
        name = _block_name(function)
        rival = found.get(name or "")
        # `relu_backward` is the block, and `relu_slope` only its helper.
        is_lesser = rival and (
            function in outline.reach(rival) or (rival in used and function not in used)
        )
        if name and not is_lesser:
            found[name] = function
    if not any(name.startswith("linear") for name in found):
        return {}
    return {name: found[name] for name in BLOCKS if name in found}
