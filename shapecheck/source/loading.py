"""A project to a program: the entry file, and the learner's modules that it imports."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from types import MappingProxyType, ModuleType

from shapecheck.findings import Finding, UsageError
from shapecheck.source.choosing import choose
from shapecheck.source.importing import Importer, LostHelper
from shapecheck.source.placeholders import DEFERRING
from shapecheck.source.program import Program
from shapecheck.source.project import Project
from shapecheck.source.records import Definition
from shapecheck.source.slicing import Guard, Slice


def load(
    project: Project,
    entry: str | None = None,
    stand_ins: Mapping[str, object] = MappingProxyType({}),
    guard: Guard = nullcontext,
) -> Program:
    """Define the functions and classes of `entry` (by default, the project's first).

    `stand_ins` replace names from a helper module that is missing. `guard(name)` is entered around
    each top-level statement that runs; a statement that raises an `Exception` is left out.
    """
    entry = entry or project.entries[0]
    if entry not in project.files:
        raise UsageError(f"{entry} is not one of the files of {project.name}")
    loader = _Loader(project, entry, stand_ins, guard)
    token = DEFERRING.set(True)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            loader.module(entry)
    finally:
        DEFERRING.reset(token)
    return loader.program()


class _Loader:
    def __init__(
        self, project: Project, entry: str, stand_ins: Mapping[str, object], guard: Guard
    ) -> None:
        self.project, self.entry, self.stand_ins, self.guard = project, entry, stand_ins, guard
        self.slices: dict[str, Slice] = {}
        self.chosen: dict[str, dict[str, Definition]] = {}  # by file, helpers before their users

    def module(self, file: str) -> ModuleType:
        if file not in self.slices:
            importer = Importer(self.project, file, self.module, self.stand_ins)
            piece = Slice(self.project.files[file], importer, self.guard, file == self.entry)
            self.slices[file] = piece
            piece.run(set() if file == self.entry else self._exported(piece))
            chosen = choose(piece.versions)
            for sibling in self.project.imported_by(file):  # those imported inside a function
                self.module(sibling)
            self.chosen[file] = chosen
        return self.slices[file].module

    def _exported(self, piece: Slice) -> set[str]:
        """Any name of a helper module may be read from outside."""
        return {word for unit in piece.units for word in re.findall(r"\w+", unit.text)}

    def program(self) -> Program:
        main = self.slices[self.entry]
        slices = [self.slices[file] for file in self.chosen]
        broken = [piece for part in slices for piece in part.broken]
        return Program(
            namespace=main.namespace,
            definitions=self._definitions(),
            units=tuple(unit for part in slices for unit in part.units),
            findings=[
                *(Finding("broken-cell", reason, "note") for reason in self.project.skipped),
                *(piece.note for piece in broken),
                *(note for part in slices for note in (*part.notes, *_stand_in_notes(part))),
            ],
            broken=broken,
            script_variables={n: v for part in slices for n, v in part.variables.items()},
            namespaces=[part.namespace for part in slices],
        )

    def _definitions(self) -> dict[str, Definition]:
        """A name that two modules define goes to the one that the entry sees, or is nearest to."""
        everything = [(file, d) for file, found in self.chosen.items() for d in found.values()]
        seen = self.slices[self.entry].namespace
        owners = {d.name: d for _, d in everything}
        owners |= {d.name: d for _, d in everything if seen.get(d.name) is d.value}
        return {
            d.name if owners[d.name] is d else f"{file.rpartition('.')[0]}.{d.name}": d
            for file, d in everything
        }


def _stand_in_notes(piece: Slice) -> Iterator[Finding]:
    importer = piece.importer
    for alias, helper in piece.namespace.items():
        if isinstance(helper, LostHelper):  # `helpers.relu` would ask only once it runs
            for unit in piece.units:
                for name in re.findall(rf"\b{re.escape(alias)}\.(\w+)", unit.text):
                    getattr(helper, name, None)
    for module, asked in importer.stood_in.items():
        stood_in = set(asked) - piece.versions.keys()
        if not stood_in:
            continue
        unit = next((u for u in piece.units if module in u.text), piece.units[0])
        line = next((n for n, text in enumerate(unit.lines, 1) if module in text), 1)
        yield Finding(
            "missing-module",
            f"{module} was not found, so the reference's {', '.join(sorted(stood_in))} "
            "stood in for it",
            "note",
            help=f"put {module}.py beside this file to have your own versions checked",
            **unit.place(line)._asdict(),
        )
