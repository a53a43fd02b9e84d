"""The sizes within one call of a checked function, and the report on what does not fit them."""

import ast
import inspect
import re
import textwrap
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from shapecheck.findings import Operand, Report, SpecError
from shapecheck.shapes.contract import Contract
from shapecheck.shapes.explain import explain, likeliest, report_of
from shapecheck.shapes.matching import Sizes
from shapecheck.shapes.nodes import Headline, HintNode, Item, Seen, TypeFault
from shapecheck.shapes.solving import solve
from shapecheck.shapes.switches import violated

__tracebackhide__ = True

_FAMILIAR = ("transposed", "rows-for-columns", "rank-one-array")
_RESULT = "return value"


class Call:
    def __init__(self, contract: Contract, arguments: Mapping[str, Any], sizes: Sizes) -> None:
        self.contract, self.arguments = contract, arguments
        self.readings = self.at_entry = [sizes]  # several only where a union leaves a choice
        self.broken = False  # after a handled violation, whatever follows is its consequence
        self._asserted: list[Seen] = []
        self._sites: dict[Hashable, tuple[list[Sizes], int]] = {}

    @classmethod
    def enter(cls, contract: Contract, arguments: Mapping[str, Any]) -> "Call":
        call = cls(contract, arguments, {})
        items = call._items(arguments)
        if readings := solve(items, [{}], arguments):
            call.readings = call.at_entry = readings
        else:
            call.broken = True
            fault = explain(items, arguments)
            violated(report_of(call._swap(fault) or fault, contract.name))
        return call

    def leave(self, result: Any) -> None:
        if result is not NotImplemented:
            self._hand_out(self.contract.result, result, _RESULT)

    def check(self, node: HintNode, value: Any, name: str) -> Report | None:
        """Return why a value within the body does not fit. If it fits, its sizes are kept."""
        items = node.look(value, name)
        return None if self.admit(items) else self.report(items)

    def step(self, item: Any) -> None:
        """Each yielded item stands alone: the last mini-batch may be smaller."""
        self._hand_out(self.contract.yielded, item, "yielded value")

    def revisit(self, site: Hashable) -> None:
        """A loop starts its next turn, and its next layer, with that turn's sizes forgotten."""
        if site in self._sites:
            self.readings, count = self._sites[site]
            del self._asserted[count:]
            while self._sites.popitem()[0] != site:
                pass
        self._sites[site] = (self.readings, len(self._asserted))

    def admit(self, items: Sequence[Item], given: Mapping[str, Any] = {}) -> bool:
        """Return whether the items fit the call's sizes and the `given` ones, and add theirs."""
        start = [{**sizes, **given} for sizes in self.readings] if given else self.readings
        if readings := solve(items, start, self._with(given)):
            self.readings = readings
            self._asserted += [item for item in items if isinstance(item, Seen)]
        return bool(readings)

    def report(self, items: Sequence[Item], given: Mapping[str, Any] = {}) -> Report:
        """Return the report on computed values that do not fit."""
        sizes, arguments = {**self.readings[0], **given}, self._with(given)
        sources = dict.fromkeys(given, "the keyword")
        fault = explain(items, arguments, sizes, self.witnesses(sizes), sources, computed=True)
        return report_of(fault, self.contract.name)

    def witnesses(self, sizes: Sizes) -> list[Seen]:
        """Return the arrays behind these sizes, less any that the function has changed since."""
        items = likeliest([*self._items(self.arguments), *self._asserted], sizes, self.arguments)
        return [
            item
            for item in items
            if isinstance(item, Seen) and solve([item], [sizes], self.arguments) == [sizes]
        ]

    def _with(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return the arguments with the keywords of an `assert_shape`, for a spec's braces."""
        keywords = {name.lstrip("*"): size for name, size in given.items()} if given else {}
        return {**self.arguments, **keywords}

    def _items(self, arguments: Mapping[str, Any]) -> list[Item]:
        return [
            item
            for name, node in self.contract.parameters.items()
            if name in arguments
            for item in node.look(arguments[name], name)
        ]

    def _hand_out(self, node: HintNode, value: Any, name: str) -> None:
        items = [] if self.broken else node.look(value, name)
        if not solve(items, self.readings, self.arguments):
            violated(self._explain_result(items))

    def _explain_result(self, items: Sequence[Item]) -> Report:
        names = _returned_names(self.contract.body)
        report = self.report(
            [
                replace(item, name=f"returned {names[item.name]}")
                if isinstance(item, Seen) and item.name in names
                else item
                for item in items
            ]
        )
        (finding,) = report.findings
        tensor = finding.tensor and finding.tensor.removeprefix("returned ")
        return replace(report, findings=(replace(finding, tensor=tensor),))

    def _swap(self, fault: TypeFault) -> TypeFault | None:
        """Return two swapped arguments, unless one familiar mismatch explains it all."""
        marked = [row.name for row in fault.operands if row.remark]
        if len(marked) == 1 and fault.rule in _FAMILIAR:
            return None
        names = [name for name in self.contract.parameters if name in self.arguments]
        for a, b in combinations(names[:10], 2):
            swapped = {**self.arguments, a: self.arguments[b], b: self.arguments[a]}
            if _fits(self._items(swapped), swapped):
                return TypeFault(
                    "swapped-arguments",
                    Headline(f"{a} and {b} look swapped"),
                    help=f"the order is {self.contract.name}({', '.join(self.arguments)})",
                    tensor=a,
                    operands=tuple(_mark_swap(fault.operands, {a: b, b: a})),
                    notes=("every hint holds with the two exchanged",),
                )
        return None


def _mark_swap(rows: Sequence[Operand], partners: Mapping[str, str]) -> Iterator[Operand]:
    """Yield the operands with one mark on each swapped argument, whatever it holds."""
    unmarked = dict(partners)
    for row in rows:
        partner = unmarked.pop(re.split(r"\W", row.name)[0], None)
        yield Operand(row.name, row.shape, row.spec, partner and f"fits {partner}")
    for name, partner in unmarked.items():
        yield Operand(name, None, remark=f"fits {partner}")


def _fits(items: Sequence[Item], arguments: Mapping[str, Any]) -> bool:
    try:
        return bool(solve(items, [{}], arguments))
    except SpecError:  # `{n}` met the value that was meant for another argument
        return False


def _returned_names(function: Any) -> dict[str, str]:
    """Return the variable behind each item of the result, such as db in `return dW, db`."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    except (OSError, TypeError, SyntaxError):
        return {}
    returns = {ast.unparse(n): n.value for n in ast.walk(tree) if isinstance(n, ast.Return)}
    match list(returns.values()):
        case [ast.Name(name)]:
            return {_RESULT: name}
        case [ast.Tuple(parts)] if not any(isinstance(part, ast.Starred) for part in parts):
            return {f"{_RESULT}[{i}]": p.id for i, p in enumerate(parts) if isinstance(p, ast.Name)}
    return {}
