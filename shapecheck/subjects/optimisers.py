"""The optimisers that nothing calls, each as a subject of its own."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from shapecheck.checks.adadelta import is_adadelta
from shapecheck.checks.faults import Fault
from shapecheck.checks.formulas import FormulaReader, Term, UnknownFormulaError
from shapecheck.checks.optimiser_forms import OptimiserForm, form_of
from shapecheck.diagnosis.optimisers import slip_finding
from shapecheck.drivers.guessed import optimisers
from shapecheck.drivers.outline import Outline
from shapecheck.recording.nodes import Node, ancestors
from shapecheck.subjects.programs import Driver
from shapecheck.subjects.results import Result
from shapecheck.subjects.runs import Observation, Runner

_NO_CALL = "no call of it gave the steps of a usual optimiser; check a script that trains with it"


def with_optimisers(runner: Runner, base: Driver, results: list[Result]) -> list[Result]:
    """Return the results, and one for each optimiser that none of them has run."""
    execution = runner.loaded(base)
    if not optimisers.mentions_optimiser(execution):
        return results
    outline = Outline(execution)
    nodes = (node for result in results if result.judgement for node in result.judgement.flow.used)
    lines = {(node.site.filename, node.site.node.lineno) for node in nodes}
    found = [_judged(runner, base, each) for each in optimisers.candidates(outline, lines)]
    decided = {result.name for result in found if result.status != "unchecked"}
    results = [r for r in results if r.status != "unchecked" or r.name not in decided]
    if found and not any(f.own_products for f in outline.everything):  # there is no network
        return [*(result for result in results if result.status != "unchecked"), *found]
    # A function may only sound like one, but a class that nothing has checked must be named.
    classes = {name for kind, name in outline.classes.items() if not kind.__subclasses__()}
    return [*results, *(r for r in found if r.status != "unchecked" or r.name in classes)]


def _judged(runner: Runner, base: Driver, candidate: optimisers.Candidate) -> Result:
    result = Result(candidate.name, "optimiser", "guessed")
    for call in candidate.calls:
        seen, forms = forms_under(runner, base._replace(text=call.text), call.must_remember)
        slips = [slip for form in forms for slip in form.slips]
        if forms and (call.hands_on or all(slip.slip != "lost-state" for slip in slips)):
            findings = [slip_finding(slip, seen.execution.units) for slip in slips]
            findings.sort(key=lambda finding: finding.severity != "error")
            found = [form.name for form in forms if form.name]
            return replace(result, driver=seen.driver, findings=findings[:1], found=found[:1])
    return replace(result, open_stages={"update": _NO_CALL})


def forms_under(
    runner: Runner, driver: Driver, must_remember: bool = False
) -> tuple[Observation, list[OptimiserForm]]:
    """Return a driver's run, and the form of each update that it makes."""
    seen = runner.observe(driver)
    # Weight decay looks like a training, after which the recorder starts a new tape.
    tapes = [*(each.steps[0].nodes for each in seen.run.trainings), runner.recorder.tape.nodes]
    return seen, [] if seen.crashes else list(_forms(tapes[0], must_remember))


def _drawn_as(nodes: list[Node], variable: str) -> list[Node]:
    return [
        node
        for node in nodes
        if node.name == "random" and isinstance(statement := node.site.statement, ast.Assign)
        if ast.unparse(statement.targets[0]) == variable
    ]


def _forms(nodes: list[Node], must_remember: bool) -> Iterator[OptimiserForm]:
    """Yield the form of each parameter's update, as far as it is a usual one or has a slip."""
    weights, gradients = (_drawn_as(nodes, v) for v in (optimisers.WEIGHTS, optimisers.GRADIENT))
    if not weights or len(gradients) < 3:
        return
    ends = [*(gradient.index for gradient in gradients[1:]), len(nodes)]
    moved = [
        _results(nodes[g.index : end], g, weights[0])
        for g, end in zip(gradients, ends, strict=True)
    ]
    versions = {weights[0], *(node for step in moved for node in step)}
    for updates in zip(*moved, strict=False):
        if must_remember and (root := _root_of_one_gradient(updates[-1], gradients, versions)):
            yield OptimiserForm(
                None, (Fault("wrong-optimiser", "update", root, slip="lost-state"),)
            )
            continue
        reader = FormulaReader(set(gradients).__contains__, versions, ends, weights[0].size)
        try:
            terms: list[Term] = [reader.term(node) for node in updates]
        except UnknownFormulaError:
            if is_adadelta(nodes, weights[0], gradients, updates):
                yield OptimiserForm("Adadelta")
            continue
        if all(t.factors for t in terms) and ((form := form_of(terms)).name or form.slips):
            yield form


def _root_of_one_gradient(update: Node, gradients: list[Node], weights: set[Node]) -> Node | None:
    """Return the root that a step is divided by, if it knows nothing of earlier gradients."""
    step = ancestors([update], lambda node: node is update or node not in weights)
    roots = [n for n in step if n.name == "sqrt" and gradients[-1] in ancestors([n])]
    return min(roots, key=lambda n: n.index) if roots and step.isdisjoint(gradients[:-1]) else None


def _results(step: list[Node], gradient: Node, weights: Node) -> list[Node]:
    """Return a step's new weights, or its last value where it only returns the change."""
    reached = {gradient}
    for node in step:
        if not reached.isdisjoint(node.parents):
            reached.add(node)
    # A norm, or a test for NaN, only looks at the result.
    used = {p for node in step if node.is_float and node.size == weights.size for p in node.parents}
    last = [n for n in step if n in reached and n not in used and n.size == weights.size]
    last = [node for node in last if not node.site.filename.startswith("<<")]  # a driver's copy
    sums = [node for node in last if node.name in ("add", "sub", "assign")]
    return [node for node in sums if weights in ancestors([node])] or last[-1:]
