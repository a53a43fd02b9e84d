"""Where edits are tried: swapped into a live function for speed, or reloaded and audited in full."""

import ast
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from types import CodeType

from shapecheck.audit import Audit, Entry
from shapecheck.isolation import Steps, Stopped
from shapecheck.repair.draft import Draft, spliced
from shapecheck.repair.ranking import Edit
from shapecheck.repair.region import Region
from shapecheck.repair.watching import swapped, watching
from shapecheck.source import Program, Unit
from shapecheck.tracing.recompile import compiled_like

# The budget counts trials, so that a seed repeats its result. The clock is for huge networks.
_BUDGET, _AUDIT_PRICE = 9000, 15
_MOST_SECONDS = 20.0
_LEAST_PATIENCE = 0.2  # seconds for one check of a candidate, before it counts as endless
_MOST_FUNCTIONS = 24


@dataclass
class Workshop:
    load: Callable[[Mapping[Unit, str]], AbstractContextManager[Program]]
    audit: Callable[[Program, int], Audit]
    steps: Steps
    seed: int
    seconds: float  # that the first audit took
    spent: int = 0
    started: float = field(default_factory=time.process_time)

    @property
    def is_spent(self) -> bool:
        return self.spent > _BUDGET or time.process_time() - self.started > _MOST_SECONDS

    @contextmanager
    def impatient(self) -> Iterator[None]:
        limits = self.steps.limits
        seconds = min(limits.seconds, max(_LEAST_PATIENCE, 3 * self.seconds))
        self.steps.limits = limits._replace(seconds=seconds)
        try:
            yield
        finally:
            self.steps.limits = limits

    @contextmanager
    def opened(self, draft: Draft, seed: int | None = None) -> Iterator[Audit | None]:
        """The audit of a draft, whose functions stay alive within the block."""
        self.spent += _AUDIT_PRICE
        with self.load(draft.texts()) as program:
            found = None
            with suppress(Exception, Stopped):  # an edit may give values that no check expects
                found = self.audit(program, self.seed if seed is None else seed)
            yield found

    def regions(self, found: Audit, entry: Entry) -> list[Region]:
        """The suspects that run in the failing check, each with what we saw in it."""
        outline = found.outline
        functions = [f for f in entry.suspects if f.node and f.unit and f.role != "aside"]
        with watching(functions) as seen, suppress(Exception, Stopped):
            if entry.retry:
                self._retry(entry)
            if not any(sight.scopes for f, sight in seen.items() if f in functions[:1]):
                self.audit(outline.program, self.seed)
        regions = [
            Region(outline, f.unit, f.node, f, seen[f])
            for f in functions
            if f.unit and f.node and f in seen and seen[f].scopes
        ][:_MOST_FUNCTIONS]
        if entry.script and (loop := entry.script.loop):
            regions.append(Region(outline, loop.unit, loop.node))
        return regions

    def can_swap(self, edit: Edit, entry: Entry) -> bool:
        """What builds the network has run already, and so has to be reloaded."""
        function = edit.region.function
        is_built = function and function.role == "init" and entry.script
        return bool(entry.retry and function and not is_built)

    def distances(self, edit: Edit, entries: list[Entry]) -> list[float] | None:
        """Each check's distance with the edit, up to the first that fails. None drops the edit."""
        self.spent += 1
        function, code = edit.region.function, _compiled(edit)
        if function is None or code is None:
            return None
        found = []
        with swapped(function, code), suppress(Exception, Stopped):
            for entry in entries:
                found.append(self._retry(entry))
                if found[-1]:
                    break
            return found
        return None

    def _retry(self, entry: Entry) -> float:
        with self.steps.step("repair"):
            return entry.retry() if entry.retry else 0.0


def _compiled(edit: Edit) -> CodeType | None:
    """Only the function is parsed again, at its true lines."""
    region = edit.region
    assert region.function
    code = region.function.value.__code__
    first = min(code.co_firstlineno, region.node.lineno)
    start = region.starts[first - 1]
    end = max(region.starts[region.node.end_lineno or 0], edit.splices[-1].end)
    text = spliced(region.unit.text[start:end], edit.splices, start)
    is_indented = text[0].isspace()
    try:
        [tree] = ast.parse("\n" * (first - 1 - is_indented) + "if 1:\n" * is_indented + text).body
        tree = tree.body[0] if isinstance(tree, ast.If) else tree
        return compiled_like(code, tree) if isinstance(tree, ast.FunctionDef) else None
    except (SyntaxError, ValueError):
        return None
