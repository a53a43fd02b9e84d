"""Find the places where the author builds and trains the network."""

import ast
import copy
import re
from collections.abc import Iterable, Iterator
from typing import Any

from shapecheck.discovery.learning import Learning, calls_in, site_of
from shapecheck.discovery.observer import Site
from shapecheck.discovery.outline import Function
from shapecheck.discovery.script import Script, Statement
from shapecheck.discovery.slicing import add_setup, filled_by
from shapecheck.discovery.vocabulary import DATA
from shapecheck.source import Unit, is_placeholder
from shapecheck.source.syntax import (
    DEFINITIONS,
    assigned,
    called_name,
    names_in,
    root_name,
    statements,
)

Namespace = dict[str, Any]


class Reader(Learning):
    def of_trainer(self, trainer: Function, namespace: Namespace | None = None) -> Script:
        code = trainer.value.__code__
        site = self.site_in(trainer) or Site(code.co_filename, code.co_name)
        namespace = trainer.value.__globals__ if namespace is None else namespace
        return Script(namespace, trainer=trainer, reach=self.outline.reach(trainer), site=site)

    def scripts(self) -> list[Script]:
        """The author's own runs, the fullest and then the latest first."""
        found = [s for body, space in self._bodies() for s in self._scripts(body, [], space)]
        return sorted(found, key=lambda script: len(script.reach))[::-1]

    def building(self, kind: type) -> Iterator[tuple[Script, str]]:
        """The author's own ways to make an object of this class, each with its variable."""
        for body, namespace in self._bodies():
            flat = list(_flattened(body))
            for end, (node, _) in reversed(list(enumerate(flat))):
                for name, value in assigned(node).items():
                    if isinstance(value, ast.Call) and called_name(value) == kind.__name__:
                        later = [s for s in flat[end + 1 :] if filled_by(s.node) == name]
                        before = [*flat[: end + 1], *later]
                        yield add_setup(self, Script(namespace), before, {name}), name

    def _bodies(self) -> Iterator[tuple[list[Statement], Namespace]]:
        """The top level of each file, and each function that is a script in all but name."""
        program = self.outline.program
        for namespace in program.namespaces:
            own = [d.unit for d in program.definitions.values() if d.namespace is namespace]
            files = {namespace.get("__file__"), *(unit.file for unit in own if unit)}
            units = [unit for unit in program.units if unit.file in files]
            top = [Statement(node, unit) for unit in units for node in unit.tree.body]
            yield top, namespace
            settings = [statement for statement in top if isinstance(statement.node, ast.Assign)]
            for f in self.outline.members(None):
                if f.node and f.unit and f.unit.file in files and _is_script(f):
                    body = [Statement(node, f.unit) for node in f.node.body]
                    yield [*settings, *_defaults(f.node, f.unit), *body], namespace

    def _scripts(
        self, body: Iterable[Statement], before: list[Statement], namespace: Namespace
    ) -> Iterator[Script]:
        before = list(before)
        for statement in _flattened(body):
            node, unit = statement
            if isinstance(node, ast.For | ast.While):
                if self.trains(node):
                    inner = [Statement(part, unit) for part in node.body]
                    called = list(self._scripts(inner, before, namespace))
                    yield from called
                    is_sweep = any(script.site and script.site.body for script in called)
                    if self.is_epoch_loop(node) and not is_sweep:
                        yield self._of_loop(node, unit, before, namespace)
            elif not isinstance(node, DEFINITIONS):
                found = (self._of_call(call, before, namespace) for call in calls_in(node))
                yield from filter(None, found)
            before.append(statement)

    def _of_loop(
        self, node: ast.For | ast.While, unit: Unit, before: list[Statement], namespace: Namespace
    ) -> Script:
        names = names_in(node) | {called_name(call) or "" for call in calls_in(node)}
        reach = self.outline.reach_from(
            f for name in sorted(names) for f in self.outline.named(name)
        )
        loop = Statement(self._without_reports(node), unit)
        script = Script(
            namespace, loop=loop, reach=reach, site=site_of(node, unit.filename, "<module>")
        )
        return add_setup(self, script, before, _read_first(node))

    def _without_reports(self, loop: ast.stmt) -> ast.stmt:
        """A copy in which a block such as `if i % 100 == 0:` keeps only what may note a cost."""
        loop = copy.deepcopy(loop)
        for node in statements([loop], into_definitions=False):
            is_now_and_then = isinstance(node, ast.If) and "%" in ast.unparse(node.test)
            if (
                isinstance(node, ast.If)
                and is_now_and_then
                and ("plt" in names_in(node) or not self.trains(node))
            ):
                notes = [s for s in node.body if isinstance(s, ast.Assign) or filled_by(s)]
                kept = [s for s in notes if re.search("(?i)cost|loss|err", ast.unparse(s))]
                node.body = kept or [ast.copy_location(ast.Pass(), node.body[0])]
        return loop

    def _of_call(
        self, call: ast.Call, before: list[Statement], namespace: Namespace
    ) -> Script | None:
        is_method = isinstance(call.func, ast.Attribute)
        callees = [f for f in self.outline.named(called_name(call)) if f.name != "__call__"]
        callees = [f for f in callees if is_method or not f.owner or f.name == "__init__"]
        callees = [f for f in callees if f.role == "train" or (self.learns(f) and self.site_in(f))]
        if not callees:
            return None
        receiver = add_setup(self, Script(namespace), before, names_in(call.func))
        made = {called_name(c) for node, _ in receiver.setup for c in calls_in(node)}
        made |= names_in(call.func)
        kinds = [kind for kind in self.outline.classes if kind.__name__ in made]
        owned = [f for kind in kinds for f in self.outline.members(kind) if f in callees]
        is_foreign = callees[-1].owner or is_placeholder(namespace.get(root_name(call.func) or ""))
        if (
            is_method
            and is_foreign
            and not any(map(self.outline.named, made - {called_name(call)}))
            and not owned
        ):
            return None  # `fit` of some library's model
        script = self.of_trainer((owned or callees)[-1], namespace)
        script.call = call
        return add_setup(self, script, before, names_in(call))


def _is_script(function: Function) -> bool:
    takes_data = set(function.takes) & {*DATA, "parameters", "W"}
    return not takes_data and function.role in ("train", "model", "predict", "aside", None)


def _defaults(function: ast.FunctionDef, unit: Unit) -> list[Statement]:
    """A function's defaults, as the assignments that they amount to."""
    pairs = zip(reversed(function.args.args), reversed(function.args.defaults), strict=False)
    nodes = [(ast.Assign([ast.Name(a.arg, ast.Store())], value), value) for a, value in pairs]
    return [Statement(ast.fix_missing_locations(ast.copy_location(*pair)), unit) for pair in nodes]


def _flattened(body: Iterable[Statement]) -> Iterator[Statement]:
    for node, unit in body:
        if isinstance(node, ast.If | ast.With | ast.Try):
            yield from _flattened(Statement(part, unit) for part in node.body)
        else:
            yield Statement(node, unit)


def _read_first(loop: ast.stmt) -> set[str]:
    """The names that a loop reads before it has assigned them."""
    read: set[str] = set()
    written: set[str] = set()
    for node in statements([loop], into_definitions=False):
        own = [p for p in ast.iter_child_nodes(node) if not isinstance(p, ast.stmt)]
        read |= {name for part in own for name in names_in(part)} - written
        if isinstance(node, ast.AugAssign):
            read |= {root_name(node.target) or ""} - written
        written |= assigned(node).keys()
    return read
