"""A small network made of the learner's layer classes, for a file that never makes one."""

from __future__ import annotations

from dataclasses import dataclass

from shapecheck.drivers.functions import Function
from shapecheck.drivers.guessed import plans
from shapecheck.drivers.guessed.arguments import call_text, construction
from shapecheck.drivers.guessed.draft import DeadEndError, DriverDraft, Value
from shapecheck.drivers.guessed.offers import size_parameters
from shapecheck.drivers.guessed.probe import arrays_in
from shapecheck.drivers.names import MASK_DRAWS, value_role
from shapecheck.drivers.outline import Outline

_LENGTH = 2  # dense layers, which is enough to use the gradient that one hands to the other


@dataclass(frozen=True)
class LayerClass:
    kind: type
    forward: Function
    backward: Function


def dense_layers(outline: Outline) -> list[LayerClass]:
    """Return the classes that multiply once on the way forward, and twice on the way back."""
    found = []
    for kind in outline.classes:
        methods = [f for f in outline.methods[kind].values() if f.required and not f.loops]
        forward = next((f for f in methods if f.own_products == 1), None)
        backward = next((f for f in methods if f.own_products in (2, 3)), None)
        names = (name for f in outline.methods[kind].values() for name in f.required)
        is_network = "labels" in map(value_role, names)
        if forward and backward and forward not in backward.reach and not is_network:
            found.append(LayerClass(kind, forward, backward))
    return found


def _activation(outline: Outline, dense: LayerClass) -> LayerClass | None:
    """Return a layer that works element by element, and is called as the dense layer is."""
    for kind in outline.classes:
        methods = outline.methods[kind]
        forward, backward = methods.get(dense.forward.name), methods.get(dense.backward.name)
        constructor = outline.constructor(kind)
        if not forward or not backward or (constructor and constructor.required):
            continue
        own = [f for f in forward.reach if f.owner in (kind, None)]
        mixes = any(f.called & {*MASK_DRAWS, "sum", "mean", "reshape"} for f in own)
        takes_gradient = forward.stores & backward.attributes or len(backward.required) > 1
        is_alike = len(forward.required) == len(dense.forward.required)
        if is_alike and takes_gradient and not mixes and not forward.products:
            return LayerClass(kind, forward, backward)
    return None


def _stack(draft: DriverDraft, dense: LayerClass) -> list[tuple[LayerClass, str]]:
    """Return the layers of a small network, each with the expression that makes it."""
    constructor = draft.outline.constructor(dense.kind)
    names = size_parameters(constructor) if constructor else []
    if len(names) < 2:
        raise DeadEndError("the layer's sizes cannot be set")
    step = draft.choose("order of sizes", {1: 0.5 * (value_role(names[1]) == "n_in"), -1: 0.4})
    sizes = [draft.data.n_in, *draft.data.hidden[: _LENGTH - 1], draft.data.n_out]
    draft.sizes_given += sizes
    activation = _activation(draft.outline, dense)
    stack = []
    for position in range(_LENGTH):
        if position and activation:
            stack.append((activation, construction(draft, activation.kind)))
        given = dict(zip(names[:2][::step], map(str, sizes[position:]), strict=False))
        stack.append((dense, construction(draft, dense.kind, given)))
    return stack


def expressions(draft: DriverDraft) -> list[str]:
    """Return the expressions that make layers for a container."""
    layers = {layer: place / 2 for place, layer in enumerate(dense_layers(draft.outline))}
    texts = [text for _, text in _stack(draft, draft.choose("dense layer", layers))]
    draft.has_our_layers = True
    return texts


def assemble(dense: LayerClass, draft: DriverDraft) -> None:
    """Write a driver that runs each layer forward and then backward."""
    draft.stages.append("build")
    draft.is_certain &= not draft.outline.leaves_a_part(dense.forward, dense.backward)
    stack = _stack(draft, dense)
    for position, (layer, text) in enumerate(stack, 1):
        name = draft.variable(f"{layer.kind.__name__.split('_')[-1].lower()}{position}", "layer")
        draft.model.append(draft.define(name, text, "layer"))
    draft.weights, draft.lines = draft.snapshot(), draft.body
    layers = [(layer, value.text) for (layer, _), value in zip(stack, draft.model, strict=True)]
    draft.stages.append("forward")
    flow = [Value("X", draft.probe.own("X"), "inputs")]
    for position, (layer, name) in enumerate(layers, 1):
        shape = _pass(draft, layer.forward, name, [flow[-1]], f"A{position}", None)
        flow.append(Value(shape.text, shape.live, "inputs"))
    draft.values = []
    plans.offer_upstream(draft, flow[-1])
    if not draft.values:
        raise DeadEndError("it gives no output of the labels' shape")
    draft.stages.append("backward")
    gradient, before = draft.values[0], draft.snapshot()
    for position in reversed(range(len(layers))):
        layer, name = layers[position]
        wanted = flow[position].live.shape
        offered = [Value(gradient.text, gradient.live, "upstream"), flow[position]]
        gradient = _pass(draft, layer.backward, name, offered, f"dA{position}", wanted)
    plans.take_gradients(draft, [], before)
    _step(draft, dense, [name for layer, name in layers if layer is dense])
    plans.finish(draft)


def _pass(
    draft: DriverDraft,
    method: Function,
    layer: str,
    offered: list[Value],
    name: str,
    shape: tuple[int, ...] | None,
) -> Value:
    """Call one pass of one layer, and return the array that it hands on."""
    draft.values = offered
    before = draft.snapshot()  # which leaves out the offered inputs
    given = {method.required[0]: offered[0].text} if len(method.required) == 1 else {}
    expression = f"{layer}.{method.name}{call_text(draft, method, given)}"
    draft.lines.append(expression)
    result = draft.probe.run(expression)
    found = draft.changed_since(before)
    if result is not None:
        draft.probe.namespace[name] = result
        draft.lines[-1] = f"{name} = {expression}"
        returned = arrays_in(result, name)
        found |= dict(reversed(returned.items()))
        draft.gradients += [path for path in returned if shape and returned[path].shape != shape]
    fitting = [path for path, array in found.items() if shape in (None, array.shape)]
    if not fitting:
        raise DeadEndError("the layer hands nothing on")
    return Value(fitting[-1], found[fitting[-1]], None)


def _step(draft: DriverDraft, dense: LayerClass, names: list[str]) -> None:
    """Call the layers' own update, unless the backward pass has made it."""
    methods = draft.outline.methods[dense.kind].values()
    update = next((f for f in methods if f.updates and not f.products), None)
    if update and not draft.has_stepped():
        draft.stages.append("update")
        draft.values = []
        for name in names:
            draft.do(f"{name}.{update.name}{call_text(draft, update)}")
        plans.clear_gradients(draft, dense.kind, names)
    if not draft.gradients and not draft.has_stepped():
        raise DeadEndError("it gives no gradients")
