"""Plans for a driver: call the author's trainer, or chain their forward and backward passes.

The choices "cost" and "update" add those calls to a plan that already runs without them.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from shapecheck.drivers.execution import CLAIM
from shapecheck.drivers.functions import Function
from shapecheck.drivers.guessed.building import build, call, ranked
from shapecheck.drivers.guessed.data import SINGLE, STACKED
from shapecheck.drivers.guessed.draft import UPDATES, DeadEndError, DriverDraft, Value
from shapecheck.drivers.guessed.probe import EndlessError, arrays_in
from shapecheck.drivers.names import DRAWS, value_role
from shapecheck.drivers.outline import Outline
from shapecheck.gradients.nested import Arrays

_PATIENCE = 1200  # lines without a new one, after which a trainer is taken to be in its loop
_ACTIVATIONS = {"exp", "tanh", "maximum"}


def train(subject: Function, draft: DriverDraft) -> None:
    """Write a driver that calls a function which updates the weights."""
    _start(draft, subject)
    if cost := draft.choices.get("cost"):
        _measure(draft, cost, subject)
    draft.stages.append("train")
    draft.repeats = bool(draft.model) or not subject.loops
    try:
        result = call(draft, subject, _PATIENCE)
    except EndlessError:
        _complete(draft)
        _check_shapes(draft)
        return
    _complete(draft)
    draft.rebind(subject, result)
    sizes = {array.size for array in arrays_in(result, "").values()}
    returns_weights = subject.loops and all(w.size in sizes for w in draft.matrices().values())
    if draft.matrices() and not draft.has_stepped() and not returns_weights:
        raise DeadEndError("the weights stay as they are")
    finish(draft)


def chain(backward: Function, draft: DriverDraft) -> None:
    """Write a driver that calls the passes one by one."""
    draft.forbid("layout", STACKED)  # one pass could take these only by broadcasting
    _start(draft, backward)
    forwards = _forward_passes(draft.outline, backward)
    reach = backward.reach
    has_own = any(f in reach for f in forwards) or (
        bool(backward.called & _ACTIVATIONS) and backward.products > 2
    )
    choices: dict[Any, float] = {**forwards}
    choices[None] = 0 if has_own else 2.8
    if forwards and {"cache", "output"} & set(map(value_role, backward.required)):
        del choices[None]  # it asks for what only a forward pass can give
    if forward := draft.choose("forward", choices):
        _run_forward(draft, forward)
    if cost := draft.choices.get("cost"):
        _measure(draft, cost, backward)
    draft.stages.append("backward" if forward else "both passes")
    if forward and draft.output:
        offer_upstream(draft, draft.output)
        if any(f.loops and f.transposes for f in reach) or backward.loops:
            draft.forbid("hidden layers", (1,))  # it is written for any depth
    before = draft.snapshot()
    returned = draft.keep(backward, call(draft, backward), "gradients")
    take_gradients(draft, returned, before)
    _check_model_is_used(draft)
    if not draft.has_used_labels:
        raise DeadEndError("it is given no labels")
    if not draft.gradients and not draft.has_stepped():
        draft.is_complete = True
        raise DeadEndError("it gives no gradients")
    if update := draft.choices.get("update"):
        _update(draft, update)
        clear_gradients(draft, update.owner, [value.text for value in draft.model[:1]])
    finish(draft)


def keep_batches(draft: DriverDraft, subject: Function) -> None:
    """Never give one example to code that is written for a batch, as that hides its faults."""
    summing = (f for f in subject.reach if f.reduces_an_axis and f.transposes)
    # A softmax sums over an axis for one example too, but has no examples to number.
    if any("exp" not in f.called or "arange" in f.called for f in summing):
        draft.forbid("layout", SINGLE)


def _start(draft: DriverDraft, subject: Function) -> None:
    keep_batches(draft, subject)
    build(draft, subject)
    draft.lines = draft.body


def has_outputs(draft: DriverDraft) -> bool:
    """Return whether the model may be as wide as the labels. Others could run by broadcasting."""
    drawn = [array.shape for array in draft.weights.values() if array.any()]
    if len(drawn) < 2:
        return True
    sizes = {array.size for array in draft.weights.values()}
    if draft.data.n_out == 1 and "hidden layers" in draft.taken and draft.data.hidden[0] in sizes:
        return 1 in sizes  # it has biases, and so one for its output
    return any(draft.data.n_out in (*shape, 1)[:2] for shape in drawn)


def _forward_passes(outline: Outline, partner: Function) -> dict[Function, float]:
    found = [
        f
        for f in outline.functions
        if f.owner is partner.owner and f.products and partner not in f.reach
    ]
    named = [f for f in found if f.role == "forward"]
    inner = {f for outer in named if outer.loops for f in outer.reach[1:]}
    outer = {f for f in found if f not in named and set(named) & set(f.reach)}
    found = [f for f in found if f not in inner | outer and f.role != "backward"]
    return ranked(found, "forward", partner)


def _run_forward(draft: DriverDraft, forward: Function) -> None:
    draft.stages.append("forward")
    before = draft.snapshot()
    returned = draft.keep(forward, call(draft, forward), "cache")
    _check_model_is_used(draft)
    stored = draft.changed_since(before)
    draft.results = {p: a for v in returned for p, a in arrays_in(v.live, v.text).items()} | stored
    size = draft.data.n_out * draft.data.examples
    inputs, m = draft.probe.own("X"), draft.data.examples
    made = {
        p: a
        for p, a in draft.results.items()
        if a.size % m == 0 and not np.array_equal(a.ravel(), inputs.ravel())
    }
    # An array that is returned by itself comes before those in a cache.
    outputs = {
        path: array for path, array in made.items() if path.isidentifier() and array.size > 1
    } or made
    fitting = [path for path, array in outputs.items() if array.size == size]
    if not fitting:
        draft.output_widths = [array.size // m for array in reversed(outputs.values())][:2]
        raise DeadEndError("it gives no output of the labels' size")

    def merit(path: str) -> tuple[bool, ...]:
        array = draft.results[path]
        return bool(np.all((array >= 0) & (array <= 1))), path not in stored

    path = max(reversed(fitting), key=merit)
    name = next((value.name for value in draft.values if value.text == path), None)
    draft.output = Value(path, draft.results[path], "output", name)
    draft.values = [value for value in draft.values if value.text != path] + [draft.output]
    draft.values += [
        Value(path, array, None, path.rpartition(".")[2], is_part=True)
        for path, array in stored.items()
        if path.count(".") == 1 and path != draft.output.text
    ]


def offer_upstream(draft: DriverDraft, output: Value) -> None:
    """Offer the gradient of a usual loss, for a backward pass that is handed one."""
    labels = draft.probe.own("Y")
    if np.shape(labels) == output.live.shape:
        draft.values.append(Value(f"{output.text} - Y", output.live - labels, "upstream"))


def _measure(draft: DriverDraft, cost: Function, partner: Function) -> None:
    """Add the author's cost, after a forward pass if it needs one."""
    if not draft.output and not cost.products:
        _run_forward(draft, draft.choose("forward pass", _forward_passes(draft.outline, partner)))
    draft.stages.append("cost")
    value = call(draft, cost)
    expression = draft.lines[-1]
    draft.is_cost_of_inputs = list(draft.passed.values())[1:] == ["X"]
    first = next(iter(draft.keep(cost, value, "cost")), None)
    if not first or not _is_number(first.live):
        raise DeadEndError("it gives no number")
    draft.cost = first.text
    draft.values = [value for value in draft.values if value.role != "cost"]
    if not _responds(draft, expression, float(np.ravel(first.live)[0]), cost):
        raise DeadEndError("it is no cost")


def _responds(draft: DriverDraft, expression: str, before: float, cost: Function) -> bool:
    """Return whether a number moves with the output, as a cost does and an accuracy does not."""
    uses_output = draft.output and not cost.products
    array = draft.output.live if draft.output and uses_output else draft.probe.own("X")
    labels, saved = draft.probe.own("Y"), array.copy()
    is_comparable = bool(uses_output) and np.shape(labels) == array.shape
    if not array.flags.writeable:
        return True
    array += 1e-4 * (labels - array if is_comparable else -array)
    try:
        result = draft.probe.run(expression)
    finally:
        array[...] = saved
    after = float(np.ravel(result[0] if isinstance(result, tuple) else result)[0])
    # A cost that is named so may be wrong in any way, which is for the checks to find.
    return cost.role == "cost" or (after < before if is_comparable else after != before)


def _is_number(value: Any) -> bool:
    is_numeric = isinstance(value, float | np.floating | np.ndarray)
    return is_numeric and np.size(value) == 1 and bool(np.isfinite(value).all())


def take_gradients(draft: DriverDraft, returned: list[Value], before: Arrays) -> None:
    """Note what a backward pass returned or else stored, if some of it is as large as a weight."""
    numbers = [value for value in returned if _is_number(value.live)]
    costs = [value.text for value in numbers if value_role(value.name or "") != "gradients"]
    given = {v.text: list(arrays_in(v.live, "").values()) for v in returned if v.text not in costs}
    sizes = {array.size for array in draft.weights.values()}
    named = {"{}.d{}".format(*path.rpartition(".")[::2]) for path in draft.weights}  # as db is
    stored = {
        path: [array]
        for path, array in draft.changed_since(before).items()
        if array.size in sizes or draft.data.examples not in array.shape or path in named
    }
    ordered = sorted(draft.matrices().values(), key=np.size)
    largest = [w.size for w in ordered[-2:] if w is ordered[-1] or w.size not in w.shape]
    for found in (given, stored):
        arrays = [array for some in found.values() for array in some]
        if any(array.size in largest for array in arrays):
            draft.cost = draft.cost or next(iter(costs), None)
            draft.gradients += [text for text in found if found[text]]
            # Code for one example runs on a batch too, and then gives no gradient for a bias.
            biases = {array.size for array in draft.weights.values() if 1 in (*array.shape, 1)[:2]}
            draft.is_reshaped = bool(biases - {array.size for array in arrays})
            return


def _update(draft: DriverDraft, update: Function) -> None:
    draft.stages.append("update")
    unwanted = ("inputs", "labels", "output", "upstream")
    draft.values = [v for v in draft.values if v.role not in unwanted or update.owner]
    for helper in draft.outline.functions:
        missing = set(update.required) - {value.name for value in draft.values}
        returned = {name for count in (1, 2) for name in helper.returned_names(count)}
        if not helper.owner and missing & returned and helper.draws:
            draft.lines = draft.setup  # the optimiser's state
            draft.keep(helper, call(draft, helper), "state")
            draft.lines = draft.body
    draft.rebind(update, call(draft, update))
    if not draft.has_stepped():
        draft.is_complete = True
        raise DeadEndError("the weights stay as they are")


def clear_gradients(draft: DriverDraft, kind: type | None, names: list[str]) -> None:
    """Call the method that sets summed gradients back to zero, as the author's loop would."""
    outline = draft.outline
    summed = set().union(*(function.accumulates for function in outline.everything))
    for method in outline.methods[kind].values() if kind and draft.has_stepped() else ():
        reach = method.reach
        is_plain = not any(f.own_products or f.called & DRAWS or f.updates for f in reach)
        is_set_up = (
            method.required or method.name.startswith("_") or method.role not in (None, "clear")
        )
        if (
            is_plain
            and not is_set_up
            and any(f.attributes & summed and not f.returns for f in reach)
        ):
            for name in names:
                draft.do(f"{name}.{method.name}()")
            return


def _check_model_is_used(draft: DriverDraft) -> None:
    """Refuse a call that runs without some of the weights: the data took their place."""
    used = set(re.findall(r"\w+", " ".join(draft.body)))
    weights = [v for v in draft.model if isinstance(v.live, float) or arrays_in(v.live, "")]
    if any(v.text not in used for v in weights):
        raise DeadEndError("it is not given the weights")


def _complete(draft: DriverDraft) -> None:
    if draft.uses_data and not has_outputs(draft):
        raise DeadEndError("the labels fit no layer")
    draft.is_complete = True


def finish(draft: DriverDraft) -> None:
    """Repeat a step that has changed the weights, or else claim its gradients."""
    _complete(draft)
    if draft.gradients and not draft.has_stepped():
        model = _listed(_parameters(draft))
        cost = None if draft.is_seeded_by_us else draft.cost
        claim = f"{CLAIM} = {model}, {_listed(draft.gradients)}, {cost}"
        draft.body.append(f"{claim}  # parameters, gradients, cost")
        if draft.is_reshaped:
            raise DeadEndError("a gradient has another shape than its parameter")
        return
    draft.is_reshaped = False
    draft.repeats = draft.repeats or "train" not in draft.stages
    draft.stages.append("next step")
    try:
        if draft.repeats:
            draft.probe.run("\n".join(draft.body * (UPDATES - 2)), _PATIENCE, mode="exec")
    except EndlessError:
        pass
    _check_shapes(draft)


def _parameters(draft: DriverDraft) -> list[str]:
    """Return expressions for the weights, without the inputs and results that objects now hold."""
    held, changed = draft.held(), draft.changed_since(draft.weights)
    paths = {id(held[path]): path for path in reversed(held) if path not in changed}

    def largest_part(path: str) -> str:
        parts = (path[: end.start()] for end in re.finditer(r"[.\[]|$", path))
        return next(
            part
            for part in parts
            if not any(other.startswith((f"{part}.", f"{part}[")) for other in changed)
        )

    numbers = [value.text for value in draft.model if isinstance(value.live, float)]
    return [*dict.fromkeys(map(largest_part, reversed(paths.values()))), *numbers]


def _listed(texts: list[str]) -> str:
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"


def _check_shapes(draft: DriverDraft) -> None:
    """Refuse a call that only runs because broadcasting made a parameter larger."""
    held, last = draft.held(), list(draft.matrices())[-1:]
    draft.skips_last_layer = not set(last) <= set(draft.changed_since(draft.weights))
    grown = [(old, held[p]) for p, old in draft.weights.items() if p in held]
    for old, new in grown:
        is_buffer = not old.any() and new.shape[-1:] != () and not _may_be_bias(draft, old)
        if new.size > old.size and not is_buffer:
            draft.is_reshaped = True
            raise DeadEndError("a parameter changes its shape")


def _may_be_bias(draft: DriverDraft, array: np.ndarray) -> bool:
    return any(array.size in matrix.shape for matrix in draft.matrices().values())
