"""From an examined program to proved hints."""

from __future__ import annotations

from shapecheck.annotate.annotation import Annotation
from shapecheck.annotate.hinting import definitions, drafted, is_flat, script_variables, signatures
from shapecheck.annotate.log import Log
from shapecheck.annotate.observing import Runs, observe
from shapecheck.annotate.proof import Baseline, prove
from shapecheck.drivers.outdated import is_python2
from shapecheck.isolation import Steps
from shapecheck.repair.diffs import as_diff
from shapecheck.shapes import checks_off
from shapecheck.source import Project
from shapecheck.subjects.programs import Program


def annotated(
    program: Program, entry: str, runs: Runs, steps: Steps, seed: int, *, is_folder: bool
) -> Annotation:
    project = program.project
    with checks_off():
        log = observe(program, runs, steps, seed)
    files = _files(project, entry, log, is_folder)
    if old := [file for file in files if is_python2(project.files[file])]:
        return Annotation(reason=f"{old[0]} is Python 2, which has no hints")
    by_file = {file: signatures(project, file, log) for file in files}
    units = project.files[entry]
    has_functions = any(
        each.is_checked or signature.has_arrays or signature.computes
        for found in by_file.values()
        for each, signature in found.items()
    )
    variables = script_variables(units, log) if is_flat(units) or not has_functions else []
    draft, titles = drafted(project, by_file, variables)
    idle = [
        each.title
        for file in files
        for each in definitions(project.files[file])
        if (each.unit.filename, each.node.lineno) not in log.calls
    ]
    if not draft.changes:
        return Annotation(not_run=tuple(idle))
    before = Baseline.of(log)
    del log
    proof = prove(program.with_texts(draft.texts()), runs, before, steps, seed)
    if proof.difference:
        return Annotation(reason=proof.difference)
    if proof.differing:  # code that reads unset memory gives other results without them too
        with checks_off():
            if not before.differing(observe(program, runs, steps, seed, follows=False)):
                return Annotation(reason=f"with them {proof.differing} gives other results")
    broken = {title: why for name, why in proof.broken.items() for title in _meant(name, titles)}
    if titles and (broken or proof.refuted):  # what is left asks less, so the proof holds for it
        draft, titles = drafted(project, by_file, variables, broken, proof.refuted)
    diff = as_diff(draft) if draft.changes else ""
    left_out = tuple(broken.items())
    return Annotation(diff, tuple(titles), tuple(idle), left_out, proof.is_resized, proof.differing)


def _files(project: Project, entry: str, log: Log, is_folder: bool) -> list[str]:
    """Return the named file, or all that ran for a folder or for a script that only calls them."""
    ran = {file for execution in log.executions for file in execution.modules}
    own = [f for f in project.files if f in ran and not f.startswith(("../", "handouts/"))]
    is_caller = not any(definitions(project.files[entry]))
    return list(dict.fromkeys([*own, entry])) if is_folder or is_caller else [entry]


def _meant(name: str, titles: list[str]) -> list[str]:
    """Return the functions that a traceback may mean: it names a method without its class."""
    return [name] if name in titles else [t for t in titles if t.rpartition(".")[2] == name]
