"""A function or a top-level statement, as text that edits can be written against."""

import ast
import copy
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any

from shapecheck.drivers import Execution
from shapecheck.repair.draft import Splice, spliced
from shapecheck.repair.scopes import UNSEEN, LineScope, SeenValue, described
from shapecheck.source import Unit
from shapecheck.source.syntax import called_name, is_main_guard, names_in, spans, statements

Node = ast.stmt | ast.expr
SUM, PRODUCT, SIGN, POWER, ATOM = range(1, 6)  # how tightly an expression binds
_BINDING: dict[type, int] = {
    **dict.fromkeys([ast.Add, ast.Sub], SUM),
    **dict.fromkeys([ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.MatMult], PRODUCT),
    ast.Pow: POWER,
}
_LITERALS: dict[type, str] = {
    **dict.fromkeys([ast.Tuple, ast.List, ast.ListComp], "list"),
    **dict.fromkeys([ast.Dict, ast.DictComp], "dict"),
    ast.JoinedStr: "text",
    ast.Lambda: "function",
}
_ONLY_REPORTS = re.compile(r"print|plot|show|write|save\w*|seed")


def binding(node: ast.AST) -> int:
    if isinstance(node, ast.BinOp):
        return _BINDING.get(type(node.op), 0)
    if isinstance(node, ast.UnaryOp):
        return 0 if isinstance(node.op, ast.Not) else SIGN
    return 0 if isinstance(node, ast.Compare | ast.BoolOp | ast.IfExp | ast.Lambda) else ATOM


@lru_cache(maxsize=4096)
def _binding_of(text: str) -> int:
    try:
        tree = ast.parse(f"[{text}]", mode="eval").body
    except SyntaxError:
        return ATOM
    [node, *_] = tree.elts  # type: ignore[attr-defined]
    return ATOM if node.col_offset > 1 else binding(node)  # it starts within brackets of its own


def bound(text: str, level: int) -> str:
    """Return the text in brackets, unless it binds at least this tightly."""
    return text if not level or _binding_of(text) >= level else f"({text})"


class Region:
    def __init__(self, unit: Unit, node: ast.stmt, function: str | None) -> None:
        self.unit, self.node = unit, node
        self.function = function  # "train", "Net.fit", or None outside any function
        self.scopes: dict[int, LineScope] = {}  # by line, once it has been traced
        self.examples: Collection[int] = ()  # the numbers that may count a batch's examples

    @property
    def starts(self) -> list[int]:
        return self.unit.starts

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {kid: up for up in ast.walk(self.node) for kid in ast.iter_child_nodes(up)}

    @cached_property
    def statements(self) -> list[ast.stmt]:
        body = self.node.body if isinstance(self.node, ast.FunctionDef) else [self.node]
        return list(statements(body, into_definitions=False))

    @cached_property
    def namespace(self) -> dict[str, Any]:
        return next((scope.globals for scope in self.scopes.values()), {})

    def statement_at(self, line: int) -> ast.stmt | None:
        return next((s for s in reversed(self.statements) if spans(s, line)), None)

    def scope_of(self, statement: ast.stmt) -> LineScope | None:
        """Return the variables before a statement, or None if it never ran."""
        last = statement.lineno if hasattr(statement, "body") else statement.end_lineno or 0
        lines = range(statement.lineno, last + 1)
        return next((self.scopes[line] for line in lines if line in self.scopes), None)

    def nodes(self, statement: ast.stmt) -> Iterator[Node]:
        """Yield a statement that ran, and its expressions. Guards and prints are left alone."""
        if statement is self.node and self.function:  # only its name may be edited
            yield statement
        elif self.scope_of(statement) and not _only_guards_or_reports(statement):
            yield statement
            yield from filter(self._is_placed, self.expressions(statement))

    def expressions(self, statement: ast.stmt) -> Iterator[ast.expr]:
        for child in ast.iter_child_nodes(statement):
            if isinstance(child, ast.expr):
                yield from (node for node in ast.walk(child) if isinstance(node, ast.expr))

    def _is_placed(self, node: ast.expr) -> bool:
        """Return False for a part of an f-string that Python 3.11 places as the whole."""
        if not any(isinstance(up, ast.JoinedStr) for up in self.above(node)):
            return True
        is_code = not isinstance(node, ast.FormattedValue)
        return is_code and self.text(node).replace(" ", "") == ast.unparse(node).replace(" ", "")

    def above(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def loop(self, node: Node) -> ast.For | None:
        """Return the innermost `for` around a node."""
        return next((up for up in self.above(node) if isinstance(up, ast.For)), None)

    def statement(self, node: Node) -> ast.stmt:
        up: ast.AST = node
        while not isinstance(up, ast.stmt):
            up = self.parents[up]
        return up

    def span(self, node: Node | ast.keyword) -> tuple[int, int]:
        return self.unit.span(node)

    def text(self, node: Node | ast.keyword, level: int = 0) -> str:
        start, end = self.span(node)
        text = self.unit.text[start:end]
        return text if binding(node) >= level else f"({text})"

    def put(self, node: Node, text: str) -> Splice:
        """Replace a node, with the brackets that its surroundings call for."""
        start, end = self.span(node)
        before, after = self.unit.text[max(start - 20, 0) : start], self.unit.text[end : end + 20]
        is_enclosed = before.rstrip().endswith("(") and after.lstrip().startswith(")")
        return Splice(start, end, text if is_enclosed else bound(text, self._level(node)))

    def swapped(self, first: Node, second: Node) -> tuple[Splice, Splice]:
        return self.put(first, self.text(second)), self.put(second, self.text(first))

    def _level(self, node: Node) -> int:
        match up := self.parents.get(node):
            case ast.BinOp(op=ast.Pow()):
                return ATOM
            case ast.BinOp():
                return max(binding(up) + (node is up.right), SUM)
            case ast.UnaryOp():
                return SIGN
            case ast.Compare():
                return SUM
            case ast.Attribute() | ast.Subscript() if up.value is node:
                return ATOM
        return 0

    def between(self, left: Node, right: Node, new: str) -> Splice:
        """Replace the operator between two nodes."""
        start, end = self.span(left)[1], self.span(right)[0]
        found = re.search(r"[-+*/@^<>=!%,]+", self.unit.text[start:end])
        assert found
        return Splice(start + found.start(), start + found.end(), new)

    def parsed(self, statement: ast.stmt, splices: Iterable[Splice]) -> list[ast.stmt]:
        """Return what an edit makes of a statement, at its own lines. Raises `SyntaxError`."""
        splices = sorted(splices)
        inner = self._only_statement(splices)
        if inner is None or statement not in self.above(inner):
            return self._parsed(statement, splices)
        old: ast.AST = inner
        new: list[Any] = self._parsed(inner, splices)
        while old is not statement:  # the rest of the tree is shared, which saves parsing it
            up = copy.copy(self.parents[old])
            for name, part in ast.iter_fields(up):
                if isinstance(part, list) and old in part:
                    at = part.index(old)
                    setattr(up, name, [*part[:at], *new, *part[at + 1 :]])
            old, new = self.parents[old], [up]
        return new

    def _only_statement(self, splices: list[Splice]) -> ast.stmt | None:
        """Return the simple statement that holds all the splices, if it has its lines to itself."""
        for each in self.statements if splices else ():
            start, end = self.span(each)
            if start <= splices[0].start and splices[-1].end <= end and not hasattr(each, "body"):
                is_alone = len(self.indent(each)) == each.col_offset
                return (
                    each
                    if is_alone and ";" not in self.unit.lines[(each.end_lineno or 1) - 1]
                    else None
                )
        return None

    def _parsed(self, statement: ast.stmt, splices: list[Splice]) -> list[ast.stmt]:
        first = statement.lineno
        start, end = self.starts[first - 1], self.starts[statement.end_lineno or 0] - 1
        text = spliced(self.unit.text[start:end] + "\n", splices, start)
        if not text[0].isspace():
            return ast.parse("\n" * (first - 1) + text).body
        outer, *rest = ast.parse("\n" * (first - 2) + "if 1:\n" + text).body
        return [*getattr(outer, "body", []), *rest]

    def after(self, statement: ast.stmt, code: str) -> Splice:
        """A new line below a statement, and at its depth."""
        end = self.starts[statement.end_lineno or 0] - 1
        return Splice(end, end, f"\n{self.indent(statement)}{code}")

    def indent(self, statement: ast.stmt) -> str:
        line = self.unit.lines[statement.lineno - 1]
        return line[: len(line) - len(line.lstrip())]

    def value(self, node: ast.expr) -> SeenValue:
        if isinstance(node, ast.Constant):
            return described(node.value)
        if type(node) in _LITERALS:
            return SeenValue(_LITERALS[type(node)])
        return self.value_at(node, self.text(node))

    def value_at(self, node: Node, text: str) -> SeenValue:
        """Return what `text` would give where a node stands."""
        scope = self.scope_of(self.statement(node))
        return scope.value(text) if scope else UNSEEN

    def scope(self, node: Node) -> dict[str, SeenValue]:
        """Return the variables and attributes that exist where a node stands."""
        inner: dict[str, SeenValue] = {}
        for up in self.above(node):
            if isinstance(up, ast.ListComp | ast.GeneratorExp):
                inner |= dict.fromkeys(sorted(names_in(up, ast.Store)), UNSEEN)
            elif isinstance(up, ast.Lambda):
                inner |= {each.arg: UNSEEN for each in up.args.args}
        own = _variables(self, self.statement(node))
        return inner | own if not self.function else own | inner

    @cached_property
    def parts(self) -> list[ast.AST]:
        return list(ast.walk(self.node))

    @cached_property
    def reads(self) -> set[str]:
        return names_in(self.node)

    @cached_property
    def unread(self) -> set[str]:
        """Return the variables and parameters that it sets, and that nothing reads."""
        given = {part.arg for part in self.parts if isinstance(part, ast.arg)} - {"self"}
        reads = self.reads if self.function else _reads(self.unit.tree)
        return {n for n in (given | names_in(self.node, ast.Store)) - reads if n[0] != "_"}

    @cached_property
    def names(self) -> list[str]:
        return sorted(self.reads | names_in(self.node, ast.Store))

    def numbers(self, node: Node) -> dict[str, SeenValue]:
        """Return the plain numbers that a node could read, its module's constants among them."""
        scope = self.scope_of(self.statement(node))
        shared = {n: described(v) for n, v in self.namespace.items() if type(v) in (int, float)}
        found = self.scope(node) | (scope.variables if scope else {})
        found |= {name: value for name, value in shared.items() if name not in found}
        return {name: value for name, value in found.items() if value.number is not None}

    @cached_property
    def np(self) -> str:
        """How this module reaches NumPy's functions: "np.", or "" after a star import."""
        names = (n for n, v in self.namespace.items() if getattr(v, "__name__", None) == "numpy")
        return next((f"{name}." for name in names), "")


_reads = lru_cache(maxsize=8)(names_in)


@lru_cache(maxsize=256)
def _variables(region: Region, statement: ast.stmt) -> dict[str, SeenValue]:
    scope = region.scope_of(statement)
    if scope is None:
        return {}
    shared = {n: described(scope.globals[n]) for n in region.names if n in scope.globals}
    return {
        name: value
        for name, value in (shared | scope.variables).items()
        if value.kind != "module" and (region.function or name.partition(".")[0] in region.names)
    }


def own_units(execution: Execution) -> dict[str, Unit]:
    """Return the learner's files and cells that have run, by the filename of their code."""
    return {name: u for name, u in execution.units.items() if u in execution.project.units}


def regions_of(unit: Unit) -> list[Region]:
    """Return a unit's functions and top-level statements, the inner before the outer."""
    return list(_regions(unit, unit.tree.body, None))


def _regions(unit: Unit, body: list[ast.stmt], owner: str | None) -> Iterator[Region]:
    for node in body:
        if isinstance(node, ast.If) and is_main_guard(node):
            yield from _regions(unit, node.body, owner)
            continue
        for inner in statements([node], into_definitions=False):
            if isinstance(inner, ast.FunctionDef | ast.ClassDef):
                name = f"{owner}.{inner.name}" if owner else inner.name
                yield from _regions(unit, inner.body, name)
                if isinstance(inner, ast.FunctionDef):
                    yield Region(unit, inner, name)
        if owner is None and not isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield Region(unit, node, None)


def _only_guards_or_reports(statement: ast.stmt) -> bool:
    match statement:
        case ast.Raise() | ast.If(body=[*_, ast.Raise()]) | ast.Expr(ast.Constant()):
            return True
        case ast.Expr(ast.Call() as call):
            # What is printed may be the only cost that the program computes.
            computes = any(isinstance(argument, ast.Call) for argument in call.args)
            return bool(_ONLY_REPORTS.fullmatch(called_name(call) or "")) and not computes
    return isinstance(statement, ast.FunctionDef | ast.ClassDef)
