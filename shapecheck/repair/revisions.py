"""An edit that has been made in a draft, and the edits that make up a subject's fix."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from shapecheck.findings import Finding
from shapecheck.repair import name_use
from shapecheck.repair.candidates import Edit
from shapecheck.repair.draft import Draft, Line, key_of, spliced

_NAME = re.compile(r"[\w.]+(\[.*\])?")  # a variable, an attribute or an entry


@dataclass(frozen=True, eq=False)
class Revision:
    """One edit, and the errors that it was made against."""

    edit: Edit
    before: Draft
    errors: list[Finding]

    @cached_property
    def after(self) -> Draft:
        return self.before.edited(key_of(self.edit.region.unit), self.edit.splices)

    @property
    def lines(self) -> set[Line]:
        return self.after.differences(self.before)

    @cached_property
    def _trees(self) -> tuple[ast.Module, ast.Module]:
        unit = self.edit.region.unit
        return unit.tree, replace(unit, text=spliced(unit.text, self.edit.splices)).tree

    @cached_property
    def is_misleading(self) -> bool:
        """Return whether some name now holds another value than it says, or a part now vanishes."""
        old, new = self._trees
        if name_use.agreement(old, new) < 0 or name_use.vanishing(new) > name_use.vanishing(old):
            return True
        return self.gain_in_use < 0 and self._drops_array()

    def _drops_array(self) -> bool:
        """Return whether an array that the author works out is no longer read."""
        region, (old, new) = self.edit.region, map(self._unread, self._trees)
        scope = region.scope(self.edit.suspect.statement)
        computed = (s for s in region.statements if isinstance(s, ast.Assign))
        names = {t.id for s in computed for t in s.targets if isinstance(t, ast.Name)}
        return any(scope[name].kind == "array" for name in (new - old) & names & scope.keys())

    @cached_property
    def gain_in_use(self) -> int:
        """Return how many fewer of the variables around it are left unread."""
        old, new = map(self._unread, self._trees)
        return len(old) - len(new)

    def _unread(self, tree: ast.Module) -> set[str]:
        region = self.edit.region
        return name_use.unread(tree, region.node.lineno if region.function else None)

    @cached_property
    def cost(self) -> float:
        """Return its rank, less for a name that it puts right or a value that it puts to use."""
        use = max(-1, min(self.gain_in_use, 1))
        return self.edit.rank - (name_use.agreement(*self._trees) > 0) - use / 2

    def costs_less_than(self, bound: float) -> bool:
        """Return the comparison with `cost`, which most edits lose without a parse of the file."""
        texts, unread = (
            [s.text for s in self.edit.splices],
            self._unread(self.edit.region.unit.tree),
        )
        may_gain = any(_NAME.fullmatch(t) or unread & {*re.findall(r"\w+", t)} for t in texts)
        return (may_gain or self.edit.rank < bound) and self.cost < bound


class Fix(NamedTuple):
    """The edits for one subject."""

    revisions: tuple[Revision, ...]
    errors: list[Finding]  # of the original, which they do away with
    checked: str  # what was seen to hold with them

    @property
    def draft(self) -> Draft:
        return self.revisions[-1].after


def lines_of(revisions: Iterable[Revision]) -> set[Line]:
    return {line for revision in revisions for line in revision.lines}
