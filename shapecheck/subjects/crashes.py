"""Which of a run's crashes are the network's, by the table of evidence."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

from shapecheck.diagnosis.blanks import blank_behind
from shapecheck.drivers import Crash, Execution
from shapecheck.drivers.crashes import CrashFrame
from shapecheck.drivers.names import DRAWS
from shapecheck.drivers.unavoidable import is_unavoidable, may_be_defined_elsewhere
from shapecheck.recording.nodes import PRODUCTS, Caller, Node, ancestors
from shapecheck.source.syntax import called_name, identifiers_in, spans, walk
from shapecheck.subjects.runs import Observation, Runner

_Definition = ast.FunctionDef | ast.ClassDef


@dataclass
class NetworkCode:
    """The part of a program that multiplies matrices, or calls what does."""

    execution: Execution

    @cached_property
    def _definitions(self) -> list[_Definition]:
        trees = self.execution.trees.values()
        return [n for tree in trees for n in walk(tree) if isinstance(n, _Definition)]

    @cached_property
    def names(self) -> set[str]:
        """Return the functions and classes that do."""
        found = {node.name for node in self._definitions if _multiplies(node)}
        calls = {node: identifiers_in(node) for node in self._definitions}
        while new := {node.name for node in calls if calls[node] & found} - found:
            found |= new
        return found

    @property
    def exists(self) -> bool:
        return any(map(_multiplies, self.execution.trees.values()))

    def uses(self, name: str) -> bool:
        """Return whether the network's code calls something by this name, or is called so."""
        users = (node for node in self._definitions if node.name in self.names)
        loops = (n for t in self.execution.trees.values() for n in t.body if self._is_training(n))
        return any(name in identifiers_in(node) for node in (*users, *loops))

    def _is_training(self, statement: ast.stmt) -> bool:
        return isinstance(statement, ast.For | ast.While) and self.runs(statement)

    def may_train(self, function: ast.FunctionDef) -> bool:
        """Return whether it multiplies, moves an array, or calls two parts of the network."""
        moves = (n for n in walk(function) if isinstance(n, ast.BinOp | ast.AugAssign))
        is_step = any(isinstance(n.op, ast.Add | ast.Sub) and _has_product(n) for n in moves)
        return is_step or _multiplies(function) or len(identifiers_in(function) & self.names) > 1

    def runs(self, statement: ast.AST) -> bool:
        return _multiplies(statement) or bool(identifiers_in(statement) & self.names)

    def has_own_products(self, frame: CrashFrame, lines: set[Caller]) -> bool:
        """Return whether the definition around a frame multiplies, and is none of `lines`."""
        tree = self.execution.trees.get(frame.filename)
        around = [node for node in (tree.body if tree else ()) if spans(node, frame.place.line)]
        ran = {line for filename, line in lines if filename == frame.filename}
        return any(_multiplies(n) and not any(spans(n, line) for line in ran) for n in around)

    def holds(self, crash: Crash) -> bool:
        """Return whether the crash's own line is the network's, or draws arrays for it."""
        frame = crash.frames[-1]
        tree = self.execution.trees.get(frame.filename)
        around = [n for n in walk(tree or ast.Pass()) if spans(n, frame.place.line)]
        simple = [n for n in around if isinstance(n, ast.stmt) and not hasattr(n, "body")]
        loops = [node for node in around if isinstance(node, ast.For | ast.While)]
        if any(map(self.runs, [*simple, *loops])):
            return True
        calls = (n for statement in simple for n in walk(statement) if isinstance(n, ast.Call))
        stopped = (later.statement for later in self.execution.crashes if later.cause is crash)
        is_needed = frame.function != "<module>" or any(map(self.runs, filter(None, stopped)))
        is_outdated = "'float'" in str(crash.error)  # an older NumPy took floats for sizes
        return is_needed and not is_outdated and not DRAWS.isdisjoint(map(called_name, calls))


def _has_product(tree: ast.AST) -> bool:
    return any(isinstance(node, ast.Mult) for node in walk(tree))


def _multiplies(tree: ast.AST) -> bool:
    is_operator = any(isinstance(node, ast.MatMult) for node in walk(tree))
    return is_operator or bool(identifiers_in(tree) & PRODUCTS)


def in_network(seen: Observation, crash: Crash, code: NetworkCode) -> bool:
    """Return whether a crash is of the network's own code, and not of loading or plotting."""
    progress = seen.progress.get(crash.statement)
    if crash.kind != "own" or crash.follows:
        return False
    if isinstance(crash.statement, ast.ClassDef):  # the network itself is then not defined
        return crash.statement.name in code.names and type(crash.error) is NameError
    if progress is None or progress.cuts:
        return False
    return progress.products > 0 or code.holds(crash)


def is_proof(runner: Runner, seen: Observation, crash: Crash) -> bool:
    """Return whether a crash in the network is an error, given where the data came from."""
    if may_be_defined_elsewhere(crash.error, seen.execution):
        return False
    # A cell that is run a second time may meet variables that its first run has changed.
    # A script beside the file may be out of date, or call it wrongly.
    is_entry = seen.driver.entry in runner.program.project.entries
    is_as_written = seen.kind == "author" and is_entry and not runner.program.is_live
    is_as_written = is_as_written and not _meets_half_made_object(seen, crash)
    if is_as_written or blank_behind(crash.error, seen.execution.trees):
        return True
    if is_unavoidable(crash.error, seen.execution, is_our_call=False):
        return True
    return is_among_own_results(seen.progress[crash.statement].refused)


def _meets_half_made_object(seen: Observation, crash: Crash) -> bool:
    """Return whether it calls an object, one of whose methods has crashed earlier in the run."""
    stopped = (c for c in seen.crashes[: seen.crashes.index(crash)] if len(c.frames) > 1)
    shared = _receivers(crash) & {name for earlier in stopped for name in _receivers(earlier)}
    return any(not isinstance(seen.execution.namespace.get(name), ModuleType) for name in shared)


def _receivers(crash: Crash) -> set[str]:
    called = (n.func for n in walk(crash.statement or ast.Pass()) if isinstance(n, ast.Call))
    owners = (function.value for function in called if isinstance(function, ast.Attribute))
    return {owner.id for owner in owners if isinstance(owner, ast.Name)}


def is_at_update(crash: Crash, execution: Execution) -> bool:
    """Return whether the line that raised reads like `W -= rate * dW`."""
    frame = crash.frames[-1]
    nodes = walk(execution.trees.get(frame.filename) or ast.Pass())
    moves = (n for n in nodes if isinstance(n, ast.AugAssign) and isinstance(n.op, ast.Sub))
    return any(spans(move, frame.place.line) and _has_product(move) for move in moves)


def is_among_own_results(operands: list[Node]) -> bool:
    """Return whether shapes clash that the weights have fixed, whatever the data's may be."""
    arrays = [node for node in operands if node.shape]
    behind = ancestors(arrays)
    if len(arrays) < 2 or not any(node.name in PRODUCTS for node in behind):
        return False
    if not all(any(n.name in ("random", "zeros") for n in ancestors([a])) for a in arrays):
        return False
    # A broadcast that made an array larger than each operand may be our data's doing.
    return not any(
        node.name in ("add", "sub", "mul") and node.size > max(p.size for p in node.parents)
        for node in behind
    )
