"""What a program's text promises, so that a file pays only for the searches that it can use."""

import ast
import re

from shapecheck.drivers import Execution
from shapecheck.recording.nodes import PRODUCTS
from shapecheck.source import Project, Unit
from shapecheck.source.syntax import called_name, spans, statements, walk
from shapecheck.subjects.authored import Authored
from shapecheck.subjects.crashes import NetworkCode

DEEP_LAYER = re.compile(
    r"(?:class|def) \w*(?:[Cc]onv(?!er)|[Pp]ool|LSTM|lstm|RNN|rnn|GRU|[Aa]ttention|__matmul__)"
)
_PASS = re.compile("back|bwd|bprop|bptt|grad|deriv|prime|delta|diff|loss|^(bw|bp|df?)$")
_HAS_MORE = re.compile("dropout|batch_?norm|^__add__$")  # than a training shows
_BACKWARD = re.compile(r"def \w*(?:[Bb]ack|bwd|bprop|bptt)")


def has_deep_layers(project: Project, entry: str) -> bool:
    """Return whether the code seems to have layers that make a step too large to record."""
    files = project.reached_from(entry) if entry in project.files else []
    text = "\n".join(unit.text for file in files for unit in project.files[file])
    is_layered = bool(DEEP_LAYER.search(text) and _BACKWARD.search(text))
    return is_layered and not any(map(_trains_inline, project.files[entry]))


def _trains_inline(unit: Unit) -> bool:
    """Return whether a loop calls backward passes and takes products itself, which no layer has."""
    loops = (node for node in walk(unit.tree) if isinstance(node, ast.For | ast.While))
    owners = [n for n in walk(unit.tree) if isinstance(n, ast.FunctionDef) and _PASS.search(n.name)]
    for loop in loops:
        if not any(spans(owner, loop.lineno) for owner in owners):
            inner = list(walk(loop))
            called = {called_name(node) or "" for node in inner if isinstance(node, ast.Call)}
            multiplies = not PRODUCTS.isdisjoint(called) or ast.MatMult in map(type, inner)
            if multiplies and any(_BACKWARD.search(f"def {name}") for name in called):
                return True
    return False


def may_have_pairs(run: Authored, execution: Execution) -> bool:
    """Return whether there may be a layer or an engine that the trainings leave open."""
    for filename, tree in execution.trees.items():
        for node in statements(tree.body, into_definitions=True):
            name = getattr(node, "name", "").lower()
            lines = (line for file, line in run.lines if file == filename)
            is_unrun = _PASS.search(name) and not any(spans(node, n) for n in lines)
            if is_unrun or _HAS_MORE.search(name):
                return True
    return False


def has_own_layers(execution: Execution) -> bool:
    """Return whether the checked file may have a layer of a kind that the course has not."""
    text = "\n".join(unit.text for unit in execution.project.files.get(execution.entry, ()))
    has_class = re.search(r"^class ", text, re.MULTILINE)
    return bool((has_class or DEEP_LAYER.search(text)) and _BACKWARD.search(text))


def has_unrun_mathematics(run: Authored) -> bool:
    """Return whether a function that no training has run could be a network or an optimiser."""
    code = NetworkCode(run.seen.execution)
    return any(
        code.may_train(node)
        for filename, tree in run.seen.execution.trees.items()
        for node in statements(tree.body, into_definitions=True)
        if isinstance(node, ast.FunctionDef)
        and not any(name == filename and spans(node, line) for name, line in run.lines)
    )
