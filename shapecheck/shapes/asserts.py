"""Checks of one value, which share the sizes of the checked call that they stand in."""

import ast
import sys
from collections.abc import Sequence
from numbers import Integral
from types import FrameType
from typing import Any

import numpy as np

from shapecheck.findings import ShapeError, SpecError, UsageError
from shapecheck.shapes.arrays import array_hint, shape_of
from shapecheck.shapes.call import Call
from shapecheck.shapes.contract import Contract
from shapecheck.shapes.explain import report_of
from shapecheck.shapes.frames import FrameView
from shapecheck.shapes.hints import Reader
from shapecheck.shapes.matching import Sizes, demands
from shapecheck.shapes.network_values import array_shape
from shapecheck.shapes.nodes import Array, Headline, HintNode, Item, Seen, TypeFault
from shapecheck.shapes.numpy_errors import statement_at
from shapecheck.shapes.scope import Scope
from shapecheck.shapes.spec import Computed, Spec, parse_spec
from shapecheck.shapes.switches import Handler, is_off, violated
from shapecheck.shapes.tracebacks import trim
from shapecheck.shapes.wrappers import call_around

__tracebackhide__ = True

_NO_HINTS = Contract()
_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")


def assert_shape(array: Any, spec: Any, /, **sizes: int | Sequence[int]) -> dict[str, Any]:
    """Raise ShapeError unless `array` fits `spec`, a shape string or a jaxtyping hint.

    Keywords fix sizes. Inside a checked function, so do that call's arguments.

    >>> import numpy as np
    >>> assert_shape(np.ones((4, 7)), "n_l m", n_l=4)
    {'n_l': 4, 'm': 7}
    """
    if type(spec) is tuple and not sizes and type(array) is np.ndarray and array.shape == spec:
        return {}
    try:
        frame = sys._getframe(1)
        call, given = _call_at(frame) or Call(_NO_HINTS, {}, {}), _given(sizes)
        parsed, items = _look(array, spec, "an earlier assert_shape")
        _require_sizes(parsed, call, given)
        _require_agreement(given, call)
        if not call.admit(items, given):
            raise ShapeError(call.report(_look(array, spec, _name_of(array, frame))[1], given))
        known = call.readings[0]
        keys = [*(key for _, key, _ in demands(parsed) if isinstance(key, str)), *given]
        found = {key.lstrip("*#"): known[key] for key in keys if key in known}
        return {name: size for name, size in found.items() if name.isidentifier()}
    except ShapeError as error:
        trim(error)
        raise


def check_value(
    value: Any,
    hint: Any,
    name: str = "the value",
    *,
    frame: FrameType | None = None,
    handler: Handler | None = None,
) -> bool:
    """Check `value` as if `name: hint = value` stood in `frame`, by default the caller's.

    A violation goes to `handler`, or to the one set by `on_violation`, or is raised. Returns
    False after a handled violation. A hint that cannot be enforced raises SpecError.
    """
    if is_off():
        return True
    frame = frame or sys._getframe(1)
    reader = Reader()
    node = reader.read(hint, Scope(frame.f_globals, (frame,)))
    for problem in reader.unresolved + reader.unsupported:
        raise SpecError(f"{name} cannot be checked: {problem}")
    call = _call_at(frame) or Call(_NO_HINTS, dict(frame.f_locals), {})
    if (report := call.check(node, value, name)) is not None:
        violated(report, handler)
    return report is None


def _call_at(frame: FrameType) -> Call | None:
    site = (frame.f_code, frame.f_lasti)
    while frame.f_code.co_name in _COMPREHENSIONS and frame.f_back:
        frame = frame.f_back
    call = call_around(frame)
    if call:
        call.revisit(site)
    return call


def _given(sizes: dict[str, Any]) -> Sizes:
    given: Sizes = {}
    for name, size in sizes.items():
        many = isinstance(size, tuple | list)
        if not all(isinstance(n, Integral) and int(n) >= 0 for n in (size if many else [size])):
            raise UsageError(f"assert_shape needs a whole number for {name}, not {size!r}")
        given["*" * many + name] = tuple(map(int, size)) if many else int(size)
    return given


def _look(array: Any, spec: Any, name: str) -> tuple[Spec, list[Item]]:
    if hint := array_hint(spec):
        return hint.spec, Array(spec.__name__, hint=hint).look(array, name)
    if isinstance(spec, tuple | list):
        spec = " ".join("_" if size is None else str(size) for size in spec)
    if not isinstance(spec, str):
        order = ": the array comes first" if shape_of(spec) is not None else ""
        raise UsageError(
            f'assert_shape needs a shape such as "n m", not {type(spec).__name__}{order}'
        )
    parsed, shape = parse_spec(spec), array_shape(array)
    if shape is None:
        return parsed, HintNode("an array").wrong_type(array, name)
    return parsed, [Seen(name, parsed, shape)]


def _require_sizes(spec: Spec, call: Call, given: Sizes) -> None:
    for axis in spec.axes:
        if isinstance(axis, Computed):
            sizes = {*call.readings[0], *given, *(key for _, key, _ in demands(spec))}
            arguments = {*call.arguments, *(name.lstrip("*") for name in given)}
            for name in sorted((axis.size_names - sizes) | (axis.argument_names - arguments)):
                raise SpecError(f'"{axis.name}" uses {name}, which has no size. Pass {name}=...')


def _require_agreement(given: Sizes, call: Call) -> None:
    for name, size in given.items():
        if all(reading.get(name, size) != size for reading in call.at_entry):
            made = f"but the arguments make it {call.at_entry[0][name]}"
            fault = TypeFault("shape-mismatch", Headline(f"{name} = {size} is asserted", made))
            raise ShapeError(report_of(fault, call.contract.name))


def _name_of(array: Any, frame: FrameType) -> str:
    """Return the caller's own name for the array: a variable, an attribute or an entry."""
    for node in ast.walk(statement_at(frame, frame.f_lineno) or ast.Pass()):
        if (
            isinstance(node, ast.Call)
            and node.args
            and FrameView(frame).value(node.args[0]) is array
        ):
            return ast.unparse(node.args[0])
    names = {n: v for n, v in frame.f_locals.items() if n.isidentifier() and n[0] != "_"}
    for name, value in names.items():
        if value is array and array is not None:
            return name
    for name, value in names.items():
        for key, entry in value.items() if type(value) is dict else ():
            if entry is array and isinstance(key, str):
                return f"{name}[{key!r}]"
    return "the array"
