"""Tell settings, such as layer sizes or a rate, from the parameters that they are stored with."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from shapecheck.gradients.layout import WEIGHT_NAME, FlatTensor, Path, VectorLayout
from shapecheck.gradients.problem import CallError, Problem

_SETTING_NAME = re.compile(
    r"(?i)_?(lr|learning_rate|rate|eta|alpha|lambda?|lam|reg|l2|(weight_)?decay|keep_prob|dropout"
    r"|momentum|eps|epsilon)_?$"
)


def _may_be_setting(tensor: FlatTensor) -> bool:
    if np.asarray(tensor.original).dtype.kind != "f":
        return not WEIGHT_NAME.match(tensor.key)
    return not tensor.shape and bool(_SETTING_NAME.match(tensor.key))


def find_settings(problem: Problem, parameters: Any) -> list[Path]:
    """Return the whole numbers and well-known rates that are given no gradient."""
    layout = problem.layout
    suspects = [i for i, tensor in enumerate(layout.tensors) if _may_be_setting(tensor)]
    if len(suspects) in (0, len(layout.tensors)):
        return []
    # They stay as they are for this call, since a layer size or a label cannot be a float.
    trial = VectorLayout(parameters, [layout.tensors[index].path for index in suspects])
    function = problem.functions.gradient
    functions = replace(problem.functions, gradient=lambda _: function(trial.build(trial.given)))
    try:
        gradient = Problem(functions, layout, problem.seed).gradient(layout.given)
    except CallError:
        return []

    def is_setting(index: int, tensor: FlatTensor) -> bool:
        # A gradient in the parameters' own dataclass carries the settings along unchanged.
        carried = gradient.paths[index] == tensor.path and np.array_equal(
            gradient.flat[tensor.span], layout.given[tensor.span]
        )
        return index in gradient.missing or (
            carried and not isinstance(tensor.original, np.ndarray)
        )

    return [layout.tensors[i].path for i in suspects if is_setting(i, layout.tensors[i])]
