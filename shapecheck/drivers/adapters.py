"""Adapters: the few lines with which a learner says how their network is called."""

from __future__ import annotations

import keyword
import shlex
from functools import partial
from pathlib import PurePosixPath

from shapecheck.drivers.execution import Execution
from shapecheck.drivers.functions import Function
from shapecheck.drivers.guessed import Attempt, Guess, plans
from shapecheck.drivers.guessed.draft import DeadEndError, DriverDraft, Value
from shapecheck.drivers.guessed.failures import failure_of
from shapecheck.drivers.guessed.networks import workspace
from shapecheck.drivers.guessed.probe import arrays_in
from shapecheck.drivers.guessed.search import search
from shapecheck.drivers.guessed.variants import complete
from shapecheck.isolation import Steps

_PREFIX = "adapter_"
# Each with the stage of a driver that it stands for.
_FUNCTIONS = {"build": "build", "forward": "forward", "cost": "cost"}
_FUNCTIONS |= {"gradients": "both passes", "step": "both passes"}


def printed(driver: str, file: str) -> str:
    """Return a driver as a file of its own, to be saved beside `file`."""
    path = PurePosixPath(file)
    if path.suffix == ".py" and path.stem.isidentifier() and not keyword.iskeyword(path.stem):
        return f"from {path.stem} import *\n{driver}"
    return f"get_ipython().run_line_magic('run', {shlex.quote(path.name)!r})\n{driver}"


def declared(execution: Execution, attempt: Attempt, steps: Steps) -> Guess | None:
    """Return the drivers that a program's `adapter_*` functions give, if it has enough of them.

    Only the layout of the data is searched for.
    """
    given = {name: execution.namespace.get(_PREFIX + name) for name in _FUNCTIONS}
    names = {name for name, value in given.items() if callable(value)}
    if "build" not in names or not names & {"gradients", "step"}:
        return None
    with workspace(execution, attempt, steps) as space:
        # An adapter may be a lambda, which has no definition to point at.
        functions = space.outline.everything
        found = {name: f for name in names for f in functions if f.live is given[name]}
        subject = found.get("gradients") or found.get("step") or next(iter(functions), None)
        if not subject:
            return None
        plan = partial(_write, names, found, subject)
        outcome = search(space, plan, {})
        if outcome.can_be_judged:
            return complete(space, plan, outcome, subject, "the adapter")
        return Guess("the adapter", failure=failure_of(outcome, subject))


def _write(
    names: set[str], found: dict[str, Function], subject: Function, draft: DriverDraft
) -> None:
    def call(name: str, arguments: str, result: str = "") -> object:
        draft.stages.append(_FUNCTIONS[name])
        draft.last_called = found.get(name)
        draft.do(f"{result} = {_PREFIX}{name}({arguments})".removeprefix(" = "))
        return draft.probe.namespace.get(result)

    plans.keep_batches(draft, subject)
    data, draft.has_used_labels = draft.data, True
    hidden = data.hidden[: draft.choose("hidden layers", {2: 0, 1: 1.6})]
    sizes = [data.n_in, *hidden, data.n_out]
    draft.sizes_given += hidden
    draft.model.append(Value("model", call("build", str(sizes), "model"), "model"))
    draft.weights, draft.lines = draft.snapshot(), draft.body
    if "forward" in names:
        outputs = arrays_in(call("forward", "model, X", "output"), "").values()
        if outputs and all(array.size != data.n_out * data.examples for array in outputs):
            raise DeadEndError("it gives no output of the labels' size")
    if "cost" in names:
        call("cost", "model, X, Y", "cost")
        draft.cost = "cost"
    if "gradients" in names:
        call("gradients", "model, X, Y", "gradients")
        draft.gradients.append("gradients")
    else:
        call("step", "model, X, Y, 0.1")
        if draft.weights and not draft.has_stepped():
            raise DeadEndError("the weights stay as they are")
    plans.finish(draft)
