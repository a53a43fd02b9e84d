"""Which functions and loops change weights, as far as their text shows it."""

import ast
import re

from shapecheck.discovery.observer import Site
from shapecheck.discovery.outline import Function, Outline
from shapecheck.discovery.vocabulary import DATA, SUPPLIED, function_role, value_role
from shapecheck.source.syntax import called_name, statements

BUILDS = re.compile(r"(?i)add|set|use|with|build|create|compile|init")
TOUCHES_THE_WORLD = re.compile(
    r"load\w*|save\w*|open|read\w*|input|fetch\w*|download|genfromtxt|fromfile|exit|system|dump"
)
_OVER_PARTS = re.compile(r"len\(|reversed|shape|ayer|\bL\b")


def calls_in(node: ast.AST) -> list[ast.Call]:
    return [part for part in ast.walk(node) if isinstance(part, ast.Call)]


def site_of(loop: ast.For | ast.While, filename: str, function: str) -> Site:
    first, last = loop.body[0], loop.body[-1]
    return Site(filename, function, range(first.lineno, (last.end_lineno or last.lineno) + 1))


def _roles_in(*nodes: ast.AST) -> set[str | None]:
    return set(map(value_role, re.findall(r"[A-Za-z_]\w*", " ".join(map(ast.unparse, nodes)))))


def _moves_weights(node: ast.stmt) -> bool:
    """As in `W1 -= ...` or `self.b = self.b - ...`."""
    target: ast.expr
    match node:
        case ast.AugAssign(target, ast.Add() | ast.Sub()):
            pass
        case ast.Assign([target], ast.BinOp(left)) if ast.unparse(left) == ast.unparse(target):
            pass
        case _:
            return False
    return bool(_roles_in(target) & {"W", "b", "parameters"})


class Learning:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self._learns: dict[Function, bool] = {}
        self._sites: dict[Function, Site | None] = {}

    def learns(self, function: Function) -> bool:
        """Whether calling it may change weights."""
        if function not in self._learns:
            reach = self.outline.reach(function)
            nodes = (
                s for f in reach if f.node for s in statements(f.node.body, into_definitions=True)
            )
            self._learns[function] = function.role not in ("init", "aside") and (
                any(f.role in ("train", "update", "backward") for f in reach)
                or any(map(_moves_weights, nodes))
            )
        return self._learns[function]

    def trains(self, node: ast.stmt) -> bool:
        names = [called_name(call) or "" for call in calls_in(node)]
        names = [name for name in names if not BUILDS.match(name) or function_role(name) == "model"]
        callees = [f for name in names for f in self.outline.named(name) if f.name != "__call__"]
        return any(map(self.learns, callees)) or any(
            map(_moves_weights, statements([node], into_definitions=False))
        )

    def is_epoch_loop(self, node: ast.For | ast.While) -> bool:
        """It counts turns, and does not run over the examples or the layers."""
        header = [node.test] if isinstance(node, ast.While) else [node.iter, node.target]
        text, roles = " ".join(map(ast.unparse, header)), _roles_in(*header)
        over_parts = roles & {*SUPPLIED, "dims"} or _OVER_PARTS.search(text)
        counts = isinstance(node, ast.While) or "range(" in text
        return ("epochs" in roles or (counts and not over_parts)) and self.trains(node)

    def site_in(self, function: Function) -> Site | None:
        """The loop over epochs that a call to `function` runs, in it or in what it calls."""
        if function not in self._sites:
            holders = [
                f
                for f in self.outline.reach(function)
                if f is function or f.role in ("train", "model")
            ]
            sites = (
                site_of(node, f.value.__code__.co_filename, f.value.__name__)
                for f in holders
                for node in statements(f.node.body if f.node else [], into_definitions=False)
                if isinstance(node, ast.For | ast.While) and self.is_epoch_loop(node)
            )
            self._sites[function] = next(sites, None)
        return self._sites[function]

    def trainers(self) -> list[Function]:
        """The functions that train on data that they are given, those that run epochs first."""
        found = [
            f
            for f in reversed(self.outline.functions)
            if f.role not in ("aside", "activation", "slope") and not _fetches_its_data(f)
        ]
        looping = [f for f in found if self.learns(f) and self.site_in(f)]
        return [*looping, *(f for f in found if f.role == "train" and f not in looping)]


def _fetches_its_data(function: Function) -> bool:
    is_given_data = bool(set(function.takes).intersection(DATA))
    return not is_given_data and any(map(TOUCHES_THE_WORLD.fullmatch, function.mentions))
