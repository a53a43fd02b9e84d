"""A recipe for one training run: the few statements that build a network, and what trains it."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from shapecheck.discovery.binding import LARGE
from shapecheck.discovery.observer import Site
from shapecheck.discovery.outline import Function
from shapecheck.source import Unit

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
        used = {node.value for node in self._whole_numbers() if isinstance(node.value, int)}
        large = sorted((size for size in used if size > LARGE), reverse=True)
        small: dict[object, int] = dict(
            zip(large, (n for n in _SMALL if n not in used), strict=False)
        )
        if not small:
            return self
        other = copy.copy(self)
        other.setup = [Statement(copy.deepcopy(node), unit) for node, unit in self.setup]
        other.call = copy.deepcopy(self.call)
        for node in other._whole_numbers():
            node.value = small.get(node.value, node.value)
        return other

    @property
    def variant(self) -> str:
        """What tells two runs of one network apart: the activations and options that they name."""
        parts = list(self._parts())
        texts = [p.value for p in parts if isinstance(p, ast.Constant) and isinstance(p.value, str)]
        names = [p.id for p in parts if isinstance(p, ast.Name) and p.id in self.namespace]
        return repr(sorted({*texts, *(name for name in names if callable(self.namespace[name]))}))

    def _parts(self) -> Iterator[ast.AST]:
        for node in [*(statement.node for statement in self.setup), *filter(None, [self.call])]:
            yield from ast.walk(node)

    def _whole_numbers(self) -> list[ast.Constant]:
        return [p for p in self._parts() if isinstance(p, ast.Constant) and type(p.value) is int]
