"""The few lines with which a learner shows us a network that we could not make out."""

import keyword
import shlex
from pathlib import PurePosixPath

from shapecheck.discovery.outline import Function, Outline

PREFIX = "adapter_"
_ARGUMENTS = {
    "dims": "layer_dims",
    "n_x": "layer_dims[0]",
    "n_h": "layer_dims[1]",
    "n_y": "layer_dims[-1]",
    "X": "X",
    "Y": "Y",
    "parameters": "model",
    "epochs": "1",
}


def _call(function: Function | None, rate: str = "learning_rate") -> str:
    """A call with the arguments that we can name, and `...` for the others."""
    if function is None:
        return "..."
    arguments = [
        rate if role in ("rate", "weak_rate") else _ARGUMENTS.get(role or "", "...")
        for parameter, role in zip(function.parameters, function.takes, strict=True)
        if parameter.default is parameter.empty or role in ("rate", "epochs")
    ]
    name = f"model.{function.name}" if function.owner else function.name
    if function.owner and function.name == "__init__":
        name = function.owner.__name__
    return f"{name}({', '.join(arguments)})"


def template(outline: Outline, file: str) -> str:
    """An adapter for this program, filled in as far as its names allow."""

    def merit(owner: type | None) -> int:
        return len(
            {f.role for f in outline.members(owner)} & {"forward", "backward", "train", "predict"}
        )

    members = outline.members(max(reversed([None, *outline.classes]), key=merit))

    def last(*roles: str) -> Function | None:
        return next((f for role in roles for f in reversed(members) if f.role == role), None)

    path = PurePosixPath(file)
    if path.stem.isidentifier() and not keyword.iskeyword(path.stem):
        source = f"from {path.stem} import *"
    else:
        source = f"get_ipython().run_line_magic('run', {shlex.quote(path.name)!r})"
    lines = [
        source,
        "",
        f"def {PREFIX}build(layer_dims):  # a new network, such as [6, 5, 4, 1]",
        f"    return {_call(last('init'), '0.1')}",
        "",
        f"def {PREFIX}forward(model, X):  # its output, for examples as rows or columns",
        f"    return {_call(last('forward', 'predict'))}",
        "",
        f"def {PREFIX}step(model, X, Y, learning_rate):  # one step, which changes model",
        f"    {_call(last('train', 'update', 'backward'))}",
    ]
    return "\n".join(f"    {line}".rstrip() for line in lines)
