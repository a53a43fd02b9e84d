"""What the trainings of a file have shown of its pairs, and what they leave open."""

from __future__ import annotations

import ast
import re

from shapecheck.checks.running_averages import keeps_averages
from shapecheck.drivers.names import MASK_DRAWS
from shapecheck.drivers.pairs.finding import FunctionPair, is_mathematics
from shapecheck.recording.nodes import PRODUCTS, Caller
from shapecheck.subjects.authored import Authored, lines_of, step_nodes
from shapecheck.subjects.prefilters import DEEP_LAYER
from shapecheck.subjects.results import Result

_OPTIONS = re.compile("stride|pad|group|dilat")


def is_deep(pair: FunctionPair) -> bool:
    return bool(DEEP_LAYER.search(f"class {pair.name}"))


def _is_product(node: ast.AST) -> bool:
    return (
        isinstance(getattr(node, "op", None), ast.MatMult) or getattr(node, "attr", 0) in PRODUCTS
    )


class Coverage:
    def __init__(self, run: Authored, results: list[Result]) -> None:
        self.has_trained = bool(run.lines)  # in the author's own run
        self.findings = [finding for result in results for finding in result.findings]
        self.errors = [finding for result in results for finding in result.errors]
        self.judged = set(run.lines)  # the lines whose gradients a training has compared
        self._authors: set[Caller] = set()  # those that the author's trainings ran
        self._names = {result.name.partition(".")[0] for result in results}
        for result in results:
            judgement = result.judgement
            if judgement and judgement.training.steps[0].parameters:
                lines = lines_of(step_nodes(judgement.training))
                if judgement.comparison and not judgement.doubt and result.status != "unchecked":
                    self.judged |= lines
                if result.is_used:
                    self._authors |= lines

    def is_used(self, pair: FunctionPair) -> bool:
        return pair.last_pass.holds_any(self._authors)

    def is_exercised(self, pair: FunctionPair) -> bool:
        return pair.last_pass.holds_any(self.judged)

    def is_unlisted(self, pair: FunctionPair) -> bool:
        """Return whether it is a layer that only a network of our making has used."""
        return bool(pair.owner) and not self.has_trained and pair.name not in self._names

    def is_open(self, pair: FunctionPair) -> bool:
        """Return whether it may hold a mistake that no training has shown."""
        functions = {function.title for function in pair.functions}
        if self.is_exercised(pair) and any(error.function in functions for error in self.errors):
            return False
        if not self.is_exercised(pair) or self.is_unlisted(pair):
            is_chain = pair.is_network and not self.is_exercised(pair)
            return pair.computes or is_chain or any(map(is_mathematics, pair.forward.nodes))
        names = {name for f in pair.functions for name in f.names | f.attributes}
        if names & MASK_DRAWS or any(map(_OPTIONS.search, names)) or keeps_averages(pair):
            return pair.computes
        # A first layer's dx leads to no update.
        is_telling = is_mathematics if is_deep(pair) else _is_product
        return any(
            (function.location[0], node.lineno) not in self.judged
            for function in pair.last_pass.own_reach
            for node in function.nodes
            if isinstance(node, ast.expr | ast.stmt) and is_telling(node)
        )
