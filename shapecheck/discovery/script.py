"""Find where the author trains the network, and the few statements that build it beforehand."""

import ast
import copy
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from inspect import ismodule
from typing import Any, NamedTuple

from shapecheck.discovery.binding import LARGE
from shapecheck.discovery.observer import Site
from shapecheck.discovery.outline import Function, Outline
from shapecheck.discovery.vocabulary import DATA, SUPPLIED, function_role, value_role, words
from shapecheck.source import Unit, is_placeholder
from shapecheck.source.syntax import (
    DEFINITIONS,
    assigned,
    called_name,
    inner_statements,
    names_in,
    root_name,
    statements,
    targets,
)

_LEARNING = ("train", "update", "backward")
_LOOPS = (ast.For, ast.While)
_TOUCHES_THE_WORLD = re.compile(
    r"\b(load\w*|save\w*|open|read\w*|input|fetch\w*|download|genfromtxt|fromfile|exit|system|dump)\b"
)
_BUILDS = re.compile(r"(?i)add|set|use|with|build|create|compile|init")
_SMALL = (6, 5, 4, 7, 8, 9, 12, 13, 14, 15, 16)


class Statement(NamedTuple):
    node: ast.stmt
    unit: Unit


@dataclass(eq=False)
class Script:
    """`setup` builds the network. Then `loop` trains it, or a `call` to `trainer` does."""

    namespace: dict[str, Any] = field(repr=False)
    setup: list[Statement] = field(default_factory=list)
    free: set[str] = field(default_factory=set)  # names that it reads, and `setup` does not bind
    loop: Statement | None = None
    trainer: Function | None = None
    call: ast.Call | None = None
    reach: list[Function] = field(default_factory=list)
    site: Site | None = None
    counted: set[str] = field(default_factory=set)  # names for m that the author takes from X or Y

    @cached_property
    def shrunk(self) -> "Script":
        """With small sizes for the author's large ones: quicker, and just as telling."""
        nodes = [*(statement.node for statement in self.setup), *filter(None, [self.call])]
        used = {n.value for node in nodes for n in ast.walk(node) if _is_whole(n)}  # type: ignore[attr-defined]
        large = sorted((size for size in used if size > LARGE), reverse=True)
        small = dict(zip(large, (size for size in _SMALL if size not in used), strict=False))
        if not small:
            return self
        other = copy.copy(self)
        other.setup = [Statement(copy.deepcopy(node), unit) for node, unit in self.setup]
        other.call = copy.deepcopy(self.call)
        for node in [*(statement.node for statement in other.setup), *filter(None, [other.call])]:
            for part in ast.walk(node):
                if isinstance(part, ast.Constant) and _is_whole(part):
                    part.value = small.get(part.value, part.value)
        return other

    @property
    def variant(self) -> str:
        """What tells two runs of one network apart: the activations and options that they name."""
        nodes = [*(statement.node for statement in self.setup), *filter(None, [self.call])]
        parts = [part for node in nodes for part in ast.walk(node)]
        texts = [p.value for p in parts if isinstance(p, ast.Constant) and isinstance(p.value, str)]
        names = [p.id for p in parts if isinstance(p, ast.Name) and p.id in self.namespace]
        return repr(sorted({*texts, *(name for name in names if callable(self.namespace[name]))}))


def _is_whole(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is int


def _calls(node: ast.AST) -> list[ast.Call]:
    return [part for part in ast.walk(node) if isinstance(part, ast.Call)]


def _moves_weights(node: ast.stmt) -> bool:
    """As in `W1 -= ...` or `self.b = self.b - ...`."""
    if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add | ast.Sub):
        target = node.target
    elif isinstance(node, ast.Assign) and isinstance(node.value, ast.BinOp):
        target = node.targets[0]
        if ast.unparse(node.value.left) != ast.unparse(target):
            return False
    else:
        return False
    names = re.findall(r"[A-Za-z_]\w*", ast.unparse(target))
    return any(value_role(name) in ("W", "b", "parameters") for name in names)


class Reader:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self._learns: dict[Function, bool] = {}

    def learns(self, function: Function) -> bool:
        """Whether calling it may change weights."""
        if function not in self._learns:
            self._learns[function] = function.role not in ("init", "aside") and any(
                f.role in _LEARNING
                or any(map(_moves_weights, statements(f.node.body, into_definitions=True)))
                for f in self.outline.reach(function)
                if f.node
            )
        return self._learns[function]

    def trains(self, node: ast.stmt) -> bool:
        names = (
            name
            for name in map(called_name, _calls(node))
            if not _BUILDS.match(name or "") or function_role(name or "") == "model"
        )
        callees = [f for name in names for f in self.outline.named(name)]
        return any(f.name != "__call__" and self.learns(f) for f in callees) or any(
            map(_moves_weights, statements([node], into_definitions=False))
        )

    def is_epoch_loop(self, node: ast.stmt) -> bool:
        if not isinstance(node, _LOOPS):
            return False
        header = [node.test] if isinstance(node, ast.While) else [node.iter, node.target]
        text = " ".join(map(ast.unparse, header))
        roles = {value_role(name) for name in re.findall(r"[A-Za-z_]\w*", text)}
        over_parts = roles & {*SUPPLIED, "dims"} or re.search(
            r"len\(|reversed|shape|ayer|\bL\b", text
        )
        counts = isinstance(node, ast.While) or "range(" in text
        return ("epochs" in roles or (counts and not over_parts)) and self.trains(node)

    def site_in(self, function: Function) -> Site | None:
        """The loop over epochs that a call to `function` runs, in it or in what it calls."""
        for f in self.outline.reach(function):
            if f.node and (f is function or f.role in ("train", "model")):
                for node in statements(f.node.body, into_definitions=False):
                    if self.is_epoch_loop(node):
                        return _site(node, f.value.__code__.co_filename, f.value.__name__)
        return None

    def trainers(self) -> list[Function]:
        """The functions that train, those that run whole epochs first."""
        found = [
            f for f in self.outline.functions if f.role not in ("aside", "activation", "slope")
        ]
        looping = [f for f in found if self.learns(f) and self.site_in(f)]
        named = [f for f in found if f.role == "train" and f not in looping]
        return [*reversed(looping), *reversed(named)]

    def of_trainer(self, trainer: Function, namespace: dict[str, Any] | None = None) -> Script:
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
                        later = [s for s in flat[end + 1 :] if _fills(s.node) == name]
                        script = Script(namespace)
                        self._slice(script, [*flat[: end + 1], *later], {name})
                        yield script, name

    def _bodies(self) -> Iterator[tuple[list[Statement], dict[str, Any]]]:
        """The top level of each file, and each function that is a script in all but name."""
        program = self.outline.program
        for namespace in program.namespaces:
            own = [d.unit for d in program.definitions.values() if d.namespace is namespace]
            files = {namespace.get("__file__"), *(unit.file for unit in own if unit)}
            units = [unit for unit in program.units if unit.file in files]
            top = [Statement(node, unit) for unit in units for node in unit.tree.body]
            yield top, namespace
            for f in self.outline.members(None):
                takes_data = set(f.takes) & {*DATA, "parameters"}
                if f.node and f.unit in units and f.unit and not takes_data:
                    if f.role in ("train", "model", "predict", "aside", None):
                        settings = [s for s in top if isinstance(s.node, ast.Assign)]
                        body = [Statement(node, f.unit) for node in f.node.body]
                        yield [*settings, *_defaults(f, f.unit), *body], namespace

    def _scripts(
        self, body: Iterable[Statement], before: list[Statement], namespace: dict[str, Any]
    ) -> Iterator[Script]:
        before = list(before)
        for statement in _flattened(body):
            node, unit = statement
            if isinstance(node, _LOOPS) and self.trains(node):
                inner = [Statement(part, unit) for part in node.body]
                called = list(self._scripts(inner, before, namespace))
                sweeps = any(script.site and script.site.body for script in called)
                if self.is_epoch_loop(node) and not sweeps:
                    names = names_in(node) | {n or "" for n in map(called_name, _calls(node))}
                    start = [f for name in sorted(names) for f in self.outline.named(name)]
                    quiet = Statement(self._without_reports(node), unit)
                    script = Script(namespace, loop=quiet, reach=self.outline.reach_from(start))
                    script.site = _site(node, unit.filename, "<module>")
                    called.append(self._slice(script, before, _read_first(node)))
                yield from called
            elif not isinstance(node, (*_LOOPS, *DEFINITIONS)):
                for call in _calls(node):
                    if script := self._of_call(call, before, namespace):
                        yield script
            before.append(statement)

    def _without_reports(self, loop: ast.stmt) -> ast.stmt:
        """A copy in which a block such as `if i % 100 == 0:` keeps only what computes a cost."""
        loop = copy.deepcopy(loop)
        for node in statements([loop], into_definitions=False):
            if not (isinstance(node, ast.If) and "%" in ast.unparse(node.test)):
                continue
            if "plt" in names_in(node) or not self.trains(node):
                kept = [
                    s
                    for s in node.body
                    if isinstance(s, ast.Assign) or "append" in ast.unparse(s)[:40]
                ]
                node.body = kept or [ast.copy_location(ast.Pass(), node.body[0])]
        return loop

    def _of_call(
        self, call: ast.Call, before: list[Statement], namespace: dict[str, Any]
    ) -> Script | None:
        is_method = isinstance(call.func, ast.Attribute)
        callees = [f for f in self.outline.named(called_name(call)) if f.name != "__call__"]
        callees = [f for f in callees if is_method or not f.owner or f.name == "__init__"]
        callees = [f for f in callees if f.role == "train" or (self.learns(f) and self.site_in(f))]
        if not callees:
            return None
        probe = self._slice(Script(namespace), before, names_in(call.func))
        made = {called_name(c) for node, _ in probe.setup for c in _calls(node)}
        made |= names_in(call.func)
        kinds = [kind for kind in self.outline.classes if kind.__name__ in made]
        owned = [f for kind in kinds for f in self.outline.members(kind) if f in callees]
        receiver = namespace.get(root_name(call.func) or "")
        if is_method and not owned and (callees[-1].owner or is_placeholder(receiver)):
            if not any(self.outline.named(name) for name in made - {called_name(call)}):
                return None  # `fit` of some library's model
        script = self.of_trainer((owned or callees)[-1], namespace)
        script.call = call
        return self._slice(script, before, names_in(call))

    def _slice(self, script: Script, before: list[Statement], needed: set[str]) -> Script:
        """Give `script` the statements that the `needed` names depend on, data apart."""
        defined = self.outline.program.definitions
        seen = {name for f in script.reach for name in f.mentions}
        needed = (needed | seen) - defined.keys()
        script.free = set(needed)
        for statement in reversed(before):
            node = statement.node
            values = assigned(node)
            supplied = {name for name in values if _is_supplied(name, values[name])}
            if any(value_role(name) in ("X", "Y") for name in names_in(node)):
                script.counted |= {name for name in supplied & needed if value_role(name) == "m"}
            touched = {
                n for n in _touched(node) - supplied if not ismodule(script.namespace.get(n))
            }
            wanted = touched & needed or (_sets_globals(node, self.outline) and not values)
            needed -= supplied
            if not wanted or self.trains(node) or not self._is_harmless(node, script.namespace):
                continue
            script.setup.insert(0, statement)
            if isinstance(node, ast.Assign):
                needed -= values.keys()
            built = [f for name in names_in(node) for f in self.outline.named(name)]
            read = names_in(node) | {n for f in self.outline.reach_from(built) for n in f.mentions}
            fresh = {name for name in read - defined.keys() if name not in supplied}
            needed |= fresh
            script.free |= fresh
        return script

    def _is_harmless(self, node: ast.stmt, namespace: dict[str, Any]) -> bool:
        for call in _calls(node):
            name = called_name(call) or ""
            callees = self.outline.named(name)
            names = {name, *(n for f in callees for n in f.mentions if f.name != "__init__")}
            if any(_TOUCHES_THE_WORLD.fullmatch(n) for n in names) or (
                function_role(name) == "aside"
                or is_placeholder(namespace.get(root_name(call) or ""))
            ):
                return False
        return not isinstance(node, ast.While)


def _site(loop: ast.stmt, filename: str, function: str) -> Site:
    body = loop.body  # type: ignore[attr-defined]
    return Site(filename, function, range(body[0].lineno, body[-1].end_lineno + 1))


def _defaults(function: Function, unit: Unit) -> list[Statement]:
    """A function's defaults, as the assignments that they amount to."""
    if function.node is None:
        return []
    given = function.node.args
    pairs = zip(reversed(given.args), reversed(given.defaults), strict=False)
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


def _is_supplied(name: str, value: ast.expr | None) -> bool:
    """Whether it is ours to give. `inputs = 2` and `features = X.shape[1]` are sizes, not data."""
    role = value_role(name)
    if role in DATA and value is not None:
        return not (
            _is_whole(value)
            or re.search(r"^(len|int|\w+\.ceil)\(|shape\[-?\d\]$|^\w+ // ", ast.unparse(value))
        )
    return role in SUPPLIED or (role == "lambd" and isinstance(value, ast.Constant))


def _fills(node: ast.stmt) -> str | None:
    """The object that a statement such as `net.add(layer)` or `net.rate = 0.1` sets up."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        name = called_name(node.value) or ""
        builds = _BUILDS.match(name) or function_role(name) in (None, "init", "model", "activation")
        if builds and isinstance(node.value.func, ast.Attribute):
            return None if "seed" in words(node.value.func.attr) else root_name(node.value)
    return next((root_name(t) for t in targets(node) if not isinstance(t, ast.Name)), None)


def _touched(node: ast.stmt) -> set[str]:
    if isinstance(node, DEFINITIONS):
        return set()
    if isinstance(node, ast.For):
        return {_fills(part) or "" for part in inner_statements(node)}
    filled = _fills(node)
    return {*assigned(node), *([filled] if filled and value_role(filled) not in DATA else [])}


def _sets_globals(node: ast.stmt, outline: Outline) -> bool:
    """A bare call such as `init_weights()`."""
    if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)):
        return False
    return any(f.role == "init" and not f.owner for f in outline.named(called_name(node.value)))
