"""The shape to assert after each assignment that a function's hints do not reach."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from shapecheck.annotate.axes import Axis
from shapecheck.annotate.log import LoggedCall
from shapecheck.annotate.naming import Sizes, SizeVariable
from shapecheck.annotate.stores import Store, UncheckedStore


class _Stored(NamedTuple):
    exit: UncheckedStore
    runs: list[Store]
    # None for an axis that may differ between the turns of a loop. Empty if the rank differs.
    variables: list[SizeVariable | None]


def assertions(
    exits: Iterable[UncheckedStore],
    calls: Sequence[LoggedCall],
    sizes: Sizes,
    given: Collection[SizeVariable],
    promised: Collection[str],
) -> dict[ast.Assign, str]:
    """Return the second argument of each `assert_shape`.

    The arguments bind the `given` sizes. The result's hint covers the `promised` variables.
    """
    named = {variable: variable.text for variable in sizes.variables}
    found = [each for exit in exits if (each := _stored(exit, calls, sizes, given))]
    sizes.name(named, formulas=False)
    shapes, bound = {}, set(given)
    for each in found:
        if each.exit.variable not in promised and (shape := _shape(each, bound)):
            shapes[each.exit.statement] = shape
            bound.update(filter(None, each.variables) if shape.startswith('"') else ())
    return shapes


def _stored(
    exit: UncheckedStore, calls: Sequence[LoggedCall], sizes: Sizes, given: Collection[SizeVariable]
) -> _Stored | None:
    by_call = [call.stores.get(exit.statement.lineno, []) for call in calls]
    runs = [store for stores in by_call for store in stores if store]
    if not runs or any(None in stores for stores in by_call):
        return None
    if exit.needs_unit and not any(axis.root.is_unit for axis in runs[0].axes):
        return None
    if len({len(run.axes) for run in runs}) > 1:
        return _Stored(exit, runs, [])
    variables: list[SizeVariable | None] = []
    for place in range(len(runs[0].axes)):
        axes = [[store.axes[place].root for store in stores if store] for stores in by_call]
        column = tuple(each[0] if each else None for each in axes)
        if not exit.is_in_loop:
            variables.append(sizes.variable(column))
            continue
        # A loop over layers may take one turn here and more elsewhere, so no layer's size is named.
        is_steady = all(len(set(each)) == 1 and each[0].is_examples for each in axes if each)
        known = sizes.known(column) if is_steady else None
        variables.append(known if known in given else None)
    return _Stored(exit, runs, variables)


def _shape(stored: _Stored, bound: Collection[SizeVariable]) -> str | None:
    """Return the shape to assert: by name if one has a size already, else by the operands."""
    runs = stored.runs
    names = [
        _name(variable, [run.axes[i] for run in runs])
        for i, variable in enumerate(stored.variables)
    ]
    measures = [
        None if name == "1" else _common([run.sizes[i] for run in runs])
        for i, name in enumerate(names)
    ]
    is_bound = any(variable.text in names for variable in bound if variable.text != "1")
    alike = _common([run.alike for run in runs])
    if is_bound or not (alike or any(measures)):
        is_telling = is_bound or (len(names) > 1 and set(names) != {"_"})
        return f'"{" ".join(names)}"' if is_telling else None
    if alike:
        return f"{alike}.shape"
    parts = ["1" if name == "1" else str(text) for name, text in zip(names, measures, strict=True)]
    return f"({', '.join(parts)}{',' * (len(parts) == 1)})"


def _name(variable: SizeVariable | None, axes: list[Axis]) -> str:
    """Return an axis's name, but no formula: its parts may have no size here."""
    if variable and (variable.text.isidentifier() or variable.text == "1"):
        return variable.text
    return "1" if all(axis.root.is_unit and axis.size == 1 for axis in axes) else "_"


def _common(options: list[tuple[str, ...]]) -> str | None:
    shared = [text for text in options[0] if all(text in each for each in options)]
    return min(shared, key=len, default=None)
