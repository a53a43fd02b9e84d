"""In the course's skeleton, a wrong gradient whose cause is not the backward loop."""

import re
from dataclasses import replace

from shapecheck.audit.bench import Outcome
from shapecheck.audit.blocks import COURSE_ACTIVATIONS, Blocks
from shapecheck.audit.examination import Examination
from shapecheck.audit.result import Result
from shapecheck.discovery import WHOLE, Parts, activation_in


def move_to_cause(result: Result, blocks: Blocks) -> None:
    backward, exam = result.entries.get(WHOLE["backward"]), result.exam
    if not backward or not exam or not backward.outcome.errors or backward.outcome.crashed:
        return
    finding = backward.outcome.errors[0]
    if blocks.summed and finding.rule == "missing-average":
        name = next(name for name, f in blocks.functions.items() if f is blocks.summed)
        outcome = replace(backward.outcome, findings=[exam.bench.at(finding, blocks.summed)])
    elif finding.rule == "wrong-gradient" and (outcome := _in_forward(exam, blocks)).errors:
        name = WHOLE["forward"]
    else:
        return
    cause = result.entries[name]
    suspects = [*cause.suspects[:1], *backward.suspects]
    result.entries[name] = replace(backward, stage=cause.stage, outcome=outcome, suspects=suspects)
    backward.outcome = Outcome()


def _in_forward(exam: Examination, blocks: Blocks) -> Outcome:
    bench, network, function = exam.bench, exam.network, exam.function("forward")
    assert isinstance(network, Parts)
    reach = bench.outline.reach(function) if function else []
    names = " ".join(n for f in reach for n in (f.name, *f.mentions, *f.value.__code__.co_varnames))
    if "forward" in network.plan.stand_ins or re.search("(?i)drop|keep_?p|norm|std", names):
        return Outcome()
    used = exam.activations
    if used is None and network.weights.layers and bench.verified.issuperset(reach[1:]):
        message = "the output is not that of these layers, applied one after another"
        advice = "layer l needs the A of layer l - 1, with its own W and its own b"
        return bench.fault("wrong-forward", message, function, advice)
    undone = {activation_in(text) for text in blocks.spellings["backward"]}
    if (
        used
        and undone == {*COURSE_ACTIVATIONS}
        and used != ("relu",) * len(used[1:]) + ("sigmoid",)
    ):
        message = f"the layers use {', '.join(used)}, but the backward pass undoes relu and sigmoid"
        advice = "use the same activation in both directions"
        return bench.fault("wrong-activation", message, function, advice)
    return Outcome()
