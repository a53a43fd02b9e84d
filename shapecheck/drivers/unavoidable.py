"""Which exceptions the code would raise whatever it was given."""

from __future__ import annotations

import ast
import re
from traceback import walk_tb

from shapecheck.drivers.crashes import TracebackEntry, traceback_in
from shapecheck.drivers.execution import Execution
from shapecheck.drivers.outdated import was_in_numpy
from shapecheck.source.running import is_shells
from shapecheck.source.syntax import (
    assigned,
    attributes_set,
    bound_names,
    called_name,
    identifier,
    statements,
    walk,
)

# Python's own wording, which is all that tells a call that fits no signature from other TypeErrors.
_WRONG_CALL = re.compile(
    r"\(\) (missing \d+ required|takes (no|\d+|from)|got an unexpected keyword|got multiple)"
)
_IN_PLACE = {"shuffle", "sort", "fill", "append", "extend", "reverse"}  # each returns None


def is_unavoidable(
    error: BaseException, execution: Execution, *, is_our_call: bool, is_certain: bool = True
) -> bool:
    """Return whether no data could have kept the code from raising this.

    In a call of ours, a variable may be missing only because the author's script would have set
    it. Unless that call `is_certain`, we may also have passed the wrong function or object.
    """
    if kept_none(error, execution):
        return True
    own = traceback_in(error, execution.units)
    if isinstance(error, AttributeError):
        if getattr(error.obj, "__name__", "").partition(".")[0] == "numpy":
            return not (is_our_call and was_in_numpy(error.name or ""))
        if is_our_call and error.name in _members(execution):
            return False  # we may have built a base class, whose subclasses define it
        if is_our_call and _is_argument(error.obj, own):
            return False
        return is_certain and _is_never_set(error, execution)
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    if is_our_call and not (own and own[-1].frame is frames[-1]):
        return False
    if isinstance(error, NameError):
        if is_our_call and {error.name, "*"} & (_global_names(execution) | _lost(execution)):
            return False
        return not is_shells(error.name or "") and (type(error) is NameError or not is_our_call)
    is_wrong_call = isinstance(error, TypeError) and bool(_WRONG_CALL.search(str(error)))
    # The number of arguments that a line unpacks may be our doing.
    unpacks = is_our_call and any(isinstance(node, ast.Starred) for node in own[-1].nodes)
    return is_certain and is_wrong_call and not unpacks


def may_be_defined_elsewhere(error: BaseException, execution: Execution) -> bool:
    """Return whether a name is undefined only in our order, or without some cells or a module."""
    own = traceback_in(error, execution.units)
    if type(error) is not NameError or not own:
        return False
    is_at_top = own[-1].frame.f_code.co_name == "<module>"
    if own[-1].unit.cell is not None:
        return is_at_top or error.name in _global_names(execution)
    lines = (node for tree in execution.trees.values() for node in tree.body)
    stars = (n for n in lines if isinstance(n, ast.ImportFrom) and n.names[0].name == "*")
    return is_at_top and any(node.module in execution.missing_modules for node in stars)


def _is_argument(value: object, own: list[TracebackEntry]) -> bool:
    """Return whether it came in through a parameter, so that we may have chosen it."""
    for entry in own:
        code = entry.frame.f_code
        if names := code.co_varnames[: code.co_argcount]:  # the function that we called
            return any(entry.value_of(name) is value for name in names[names[0] == "self" :])
    return False


def kept_none(error: BaseException, execution: Execution) -> tuple[str, ast.Call] | None:
    """Return the file and the call, if it crashed on the None of `x = np.random.shuffle(x)`."""
    if "NoneType" not in str(error) or not (own := traceback_in(error, execution.units)):
        return None
    last = own[-1]
    functions = [node for node in last.nodes if isinstance(node, ast.FunctionDef)]
    scope = functions[-1] if functions else last.unit.tree
    empty = {n.id for n in last.nodes if isinstance(n, ast.Name) and last.value_of(n.id) is None}
    before = [n for n in statements(scope.body, into_definitions=False) if n.lineno < last.line]
    for name in sorted(empty):
        values = [assigned(node)[name] for node in before if name in assigned(node)]
        if values and isinstance(call := values[-1], ast.Call) and called_name(call) in _IN_PLACE:
            return last.unit.filename, call
    return None


def _global_names(execution: Execution) -> set[str]:
    """Return every global that some statement of a file or cell may bind, but not a driver."""
    trees = [tree for name, tree in execution.trees.items() if not name.startswith("<<")]
    top = {name for tree in trees for statement in tree.body for name in bound_names(statement)}
    declared = (n.names for tree in trees for n in walk(tree) if isinstance(n, ast.Global))
    names = top.union(*declared)
    return names if execution.missing_modules else names - {"*"}


def _members(execution: Execution) -> set[str]:
    """Return the names that the body of any class binds."""
    classes = (n for t in execution.trees.values() for n in walk(t) if isinstance(n, ast.ClassDef))
    return {name for kind in classes for statement in kind.body for name in bound_names(statement)}


def _lost(execution: Execution) -> set[str]:
    """Return the names that statements which crashed, or do not parse, would have defined."""
    return {name.rpartition(".")[2] for crash in execution.crashes for name in crash.defines}


def _is_never_set(error: AttributeError, execution: Execution) -> bool:
    """Return whether the object is of the learner's own class, which nothing gives that name."""
    nodes = [node for tree in execution.trees.values() for node in walk(tree)]
    classes = {node.name for node in nodes if isinstance(node, ast.ClassDef)}
    kinds = type(error.obj).__mro__[:-1]
    is_own = bool(kinds) and all(kind.__name__ in classes for kind in kinds)
    is_dynamic = any(identifier(node) in ("setattr", "__dict__") for node in nodes)
    spellings = {(error.name or "").removeprefix(f"_{kind}") for kind in classes}  # of self.__w
    is_set = not spellings.isdisjoint(attributes_set(nodes) | _lost(execution))
    return is_own and not is_dynamic and not is_set
