"""Name the mistake in a course function's wrong results, in the words of the course."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from shapecheck.assignments.comparing import agree, factor
from shapecheck.assignments.course import definitions, matching, names
from shapecheck.assignments.course.cases import CourseCase, kind_in, true_results
from shapecheck.assignments.course.definitions import Variant
from shapecheck.assignments.course.matching import Result
from shapecheck.assignments.course.results import RETURNED
from shapecheck.assignments.differences import (
    SCALED,
    UNEXPLAINED,
    Difference,
    describe,
    differences,
    one_for_each_rule,
    tried_with,
)
from shapecheck.clues import Clue
from shapecheck.findings import Finding
from shapecheck.shapes.spec import parse_spec

_UPDATE = "each parameter needs W = W - learning_rate * dW"
_MEANINGS = {
    "dA_prev": Clue(
        "the error goes back through the same weights that the input came forward through"
    ),
    "dW": Clue(
        "each weight's gradient is its unit's dZ times its input, averaged over the examples"
    ),
    "db": Clue("each bias's gradient is its unit's dZ, averaged over the examples"),
}
_GRADIENT_ADVICE = {
    "missing-average": Clue("the cost is a mean over examples, so its gradient is one too"),
    "extra-average": Clue("1/m enters once, in dW and db"),
    "wrong-sign": Clue("the minus belongs in the update, not in the gradient"),
    "wrong-factor": Clue("m must count the examples, which are the columns"),
}
_RETURNS = {
    "initialisation": "a dict with W1, b1, W2 and so on",
    "backward": "a dict with dW1, db1, dW2 and so on",
    "update": "the dict of parameters",
}


@dataclass
class Mistakes:
    name: str  # the course's name for the function
    function: str  # the author's
    tried: Sequence[tuple[CourseCase, Result]]  # only those with a wrong result
    variant: Variant

    def __post_init__(self) -> None:
        self.case, self.got = self.tried[0]
        self.given = self.case.inputs

    def findings(self) -> list[Finding]:
        """Return one for each kind of mistake. `tensor` names the array that is to blame."""
        if RETURNED in self.got:
            found = [self._in_kind()]
        elif self.name in (names.LINEAR_BACK, names.LAYER_BACK):
            found = self._in_layer_gradients()
        else:
            words = {
                "initialisation": self._in_initial_weights,
                "forward": self._in_network if self.name == names.FORWARD else self._in_layer,
                "cost": self._in_cost,
                "backward": self._in_gradients
                if self.name == names.BACKWARD
                else self._in_activation_backward,
                "update": self._in_update,
            }
            found = [words[names.STAGES[self.name]]()]
        return [tried_with(finding, self.case) for finding in found]

    def _true(self, **changes: Any) -> definitions.Arrays:
        return true_results(self.name, self.case, self.variant._replace(**changes))

    def _wrong(self) -> list[str]:
        return [each.path[0] for each in differences(self.case, self.got, self._true())]

    def _described(self, key: str) -> Finding:
        """The general words for one array, with the course's rules for its shape."""
        group = [
            Difference(case, (key,), result.get(key), true[key])
            for case, result in self.tried
            if key in (true := true_results(self.name, case, self.variant))
        ]
        finding = describe(key, group, parse_spec("n_l 1") if key.startswith("db") else None)
        if finding.rule == "wrong-axis" and np.size(self.got[key]) == 1:
            return replace(finding, rule="summed-over-all-axes")
        # A factor may change with the sizes, as when m is a width.
        factors = [factor(each.got, each.true) for each in group]
        if finding.rule == UNEXPLAINED and all(factors) and np.size(group[0].true) > 2:
            message = f"{key} is {factors[0]:.4g} times what it should be"
            return Finding("wrong-factor", message, tensor=key)
        return finding

    def _in_kind(self) -> Finding:
        is_layer = self.name in (names.LINEAR_BACK, names.LAYER_BACK)
        wanted = "dA_prev, dW and db" if is_layer else _RETURNS[names.STAGES[self.name]]
        if self.got[RETURNED] is None:
            return _fault(
                "function-raised", f"{self.function} returns nothing", Clue(f"return {wanted}")
            )
        rule = "missing-gradient" if self.name == names.BACKWARD else "wrong-type"
        return _fault(
            rule, f"{self.function} does not return {wanted}", Clue("check what it returns")
        )

    def _in_initial_weights(self) -> Finding:
        from shapecheck.shapes.network import network_report

        dims = self.given["dims"]
        shapes = {key: np.shape(v) for key, v in self.got.items() if isinstance(v, np.ndarray)}
        count = sum(f"W{l}" in shapes for l in range(len(dims) + 1))
        if key := matching.not_finite(self.got):
            advice: str = Clue(
                "look for a division by zero, or the root of a negative number, in its scale"
            )
            return _fault("nan-weights", f"{key} starts as NaN or infinity", advice, key)
        if count != len(dims) - 1:
            message = f"{len(dims)} layer sizes need {len(dims) - 1} weight matrices, not {count}"
            advice = Clue(
                "each size after the input's needs a W and a b: check the range of the loop"
            )
            return _fault("missing-layer", message, advice)
        if matching.has_true_shapes(self.case, self.got) and (key := matching.symmetric(self.got)):
            start = self.got[key].flat[0]
            message = f"all the weights of {key} start as {start:g}, so its units stay alike"
            advice = (
                "start from small random weights, such as np.random.randn(n_l, n_prev) * 0.01; "
                "only the biases may start at zero"
            )
            return _fault("symmetric-weights", message, advice, key)
        errors = network_report(shapes, layout="columns", layer_dims=dims).errors
        message = f"{self.function} does not return {_RETURNS['initialisation']}"
        return replace(errors[0], notes=()) if errors else Finding("missing-array", message)

    def _in_layer(self) -> Finding:
        [key], kind, Z = self._true(), kind_in(self.name, self.case), self.given["Z"]
        finding, got, leak = self._described(key), self.got[key], self.variant.leak
        if finding.rule not in (UNEXPLAINED, "nan-result", *SCALED):
            return finding
        if self.name in names.ACTIVATIONS:
            return self._in_activation(got)
        for used in ("linear", *names.ACTIVATIONS):
            if agree(got, definitions.activate(used, Z, leak)):
                what = "no activation" if used == "linear" else used
                asked = (
                    "where it is only linear" if key == "Z" else f'when it is asked for "{kind}"'
                )
                advice = Clue("each branch must call its own activation, and return that A")
                return _fault("wrong-activation", f"{self.function} applies {what} {asked}", advice)
        formula = "W A_prev + b" if key == "Z" else f"{kind}(W A_prev + b)"
        advice = Clue(
            "each unit adds its bias to a weighted sum of its inputs; the activation comes last"
        )
        biases = {"the bias is left out": 1, "the bias is subtracted": 2}
        notes = [note for note, k in biases.items() if agree(got, Z - k * self.given["b"])]
        finding = _fault("wrong-forward", f"{key} is not {formula}", advice, key)
        return replace(finding, notes=tuple(map(Clue, notes)))

    def _in_activation(self, A: Any) -> Finding:
        kind, advice = self.name, Clue(f"compare it with the definition of {self.name}")
        if kind == "softmax" and (np.allclose(A.sum(axis=1), 1) or np.isclose(A.sum(), 1)):
            message = "softmax sums over the examples, not over each example's classes"
            return _fault("softmax-axis", message, advice, "A")
        message = f"{self.function} does not compute {kind}"
        if agree(A, definitions.activate(kind, -self.given["Z"], self.variant.leak)):
            message = f"{self.function} computes {kind} of -Z: a minus sign is missing or extra"
        return _fault("wrong-activation", message, advice, "A")

    def _in_network(self) -> Finding:
        kinds = ("linear", *names.ACTIVATIONS)
        for hidden, output in product(kinds, kinds):
            if agree(self.got["AL"], self._true(hidden=hidden, output=output)["AL"]):
                used = definitions.layer_kinds(self.given["parameters"], Variant(hidden, output))
                advice = Clue(
                    f"the hidden layers need {self.variant.hidden} and the last one "
                    f"{self.variant.output}, in the forward pass as in the backward pass"
                )
                return _fault("wrong-activation", f"the layers use {', '.join(used)}", advice)
        finding = self._described("AL")
        advice = Clue("layer l needs the A of layer l - 1, with its own W and its own b")
        if finding.rule == "nan-result":
            return replace(finding, rule="nan-output")
        if finding.rule in (UNEXPLAINED, *SCALED):
            message = "the output is not that of these layers, applied one after another"
            return _fault("wrong-forward", message, advice)
        return finding if finding.rule == "wrong-type" else replace(finding, help=advice)

    def _in_cost(self) -> Finding:
        cost, finding = self.got["cost"], self._described("cost")
        if finding.operands or finding.rule == "wrong-type":
            has = f"has shape {np.shape(cost)}" if finding.operands else "is no number"
            advice = "multiply with *, add all the losses up with np.sum, and divide by m"
            return _fault(
                "cost-not-scalar", f"the cost {has}, but must be one number", advice, "cost"
            )
        if finding.rule == "nan-result":
            advice = Clue("look for the log of a negative number, or for AL and Y changing places")
            return _fault(
                "nan-cost", "the cost is NaN or infinite for ordinary outputs", advice, "cost"
            )
        if finding.rule in SCALED:
            advice = Clue("the cost is the mean over the m examples, which are the columns")
            if finding.rule == "wrong-sign":
                advice = Clue(
                    "a cost must fall as the output nears the labels: look for a missing minus"
                )
            return replace(finding, message=f"the {finding.message}", help=advice)
        rule, message = "wrong-cost", f"the cost is not {self.variant.loss}"
        for loss in definitions.losses(names.ANY_DESIGN, self.variant.output):
            if agree(cost, self._true(loss=loss)["cost"]):
                rule, message = "cost-mismatch", f"the cost is {loss}, not {self.variant.loss}"
        advice = Clue("take each label with its own output, add the losses up, and divide by m")
        return _fault(rule, message, advice, "cost")

    def _in_activation_backward(self) -> Finding:
        kind, finding = kind_in(self.name, self.case), self._described("dZ")
        dZ, dA, Z, leak = self.got["dZ"], self.given["dA"], self.given["Z"], self.variant.leak
        if finding.rule not in (UNEXPLAINED, "nan-result", "wrong-factor"):
            return finding
        A = definitions.activate(kind, Z, leak)
        if kind == "softmax" and agree(dZ, dA * A * (1 - A)):
            advice = "each output depends on every Z of its example; with cross-entropy, dZ = A - Y"
            message = "softmax is given the elementwise derivative of a sigmoid"
            return _fault("softmax-slope", message, advice, "dZ")
        if kind == "relu" and (agree(dZ, dA) or agree(dZ, np.maximum(dA, 0))):
            how = "is never applied" if agree(dZ, dA) else "tests dA, not Z"
            advice = (
                "a unit that was off in the forward pass, where Z <= 0, must pass no error back"
            )
            return _fault("relu-mask", f"the ReLU mask {how}", advice, "dZ")
        message = f"dZ is not dA times the derivative of {kind}"
        twice = definitions.activate(kind, A, leak)
        if agree(dZ, definitions.activation_backward(kind, dA, twice, leak)):
            message = f"the derivative of {kind} is taken at A, where it needs Z"
        elif agree(dZ, definitions.activation_backward(kind, dA, Z, leak)):
            message = f"the derivative of {kind} is given Z, where its formula needs A"
        advice = Clue(
            "multiply dA, element by element, by the activation's derivative at the cached Z"
        )
        return _fault("wrong-slope", message, advice, "dZ")

    def _in_layer_gradients(self) -> list[Finding]:
        wrong = self._wrong()
        found = [self._in_gradient(key) for key in wrong]
        if self.name == names.LAYER_BACK and [f.rule for f in found] == ["wrong-gradient"] * 3:
            kind = self.given["activation"]
            message = f'the gradients for "{kind}" do not start from dZ = dA * g\'(Z) of {kind}'
            advice = Clue(
                "each branch must call its own activation's backward step, and hand that dZ on"
            )
            return [_fault("wrong-slope", message, advice, "dZ")]
        if len(found) == 1:
            return [replace(found[0], notes=(Clue("the other gradients of the layer are right"),))]
        return one_for_each_rule(found)

    def _in_gradient(self, key: str) -> Finding:
        finding = self._described(key)
        if finding.rule in (UNEXPLAINED, "nan-result", "shape-mismatch"):
            rule = finding.rule if finding.operands else "wrong-gradient"
            return replace(finding, rule=rule, help=_MEANINGS[key.rstrip("0123456789")])
        return replace(finding, help=_GRADIENT_ADVICE.get(finding.rule, finding.help))

    def _in_gradients(self) -> Finding:
        """Return the finding for the last wrong layer, which is where the mistake enters."""
        wrong = self._wrong()
        if missing := [key for key in wrong if self.got.get(key) is None]:
            advice = Clue(
                "each layer needs its dW and its db: check the range of the loop, and the keys"
            )
            return _fault("missing-gradient", f"{missing[0]} is missing", advice)
        finding = self._in_gradient(wrong[0])
        is_everywhere = len(wrong) == len(self.given["parameters"])
        if finding.operands:
            return replace(
                finding, help=Clue("dW and db of layer l belong under the keys of layer l")
            )
        if is_everywhere and finding.rule in SCALED:
            return replace(finding, tensor="dAL", notes=(Clue("so is every other gradient"),))
        if is_everywhere:
            advice = Clue(
                "start from the derivative of the cost, and undo the last layer's activation"
            )
            message = f"{wrong[0]} is wrong, so the mistake enters at the last layer"
            return _fault("wrong-gradient", message, advice)
        advice = Clue(
            "layer l needs the dA of layer l, its own cache, and its forward pass's activation"
        )
        return _fault("wrong-gradient", f"{wrong[0]} is wrong; the later layers are right", advice)

    def _in_update(self) -> Finding:
        wrong, true = self._wrong(), self._true()
        key, step = wrong[0], self.got.get(wrong[0])
        if not isinstance(step, np.ndarray) or step.shape != true[key].shape:
            how = (
                "is lost" if step is None else f"changes from {true[key].shape} to {np.shape(step)}"
            )
            return _fault("update-changes-shape", f"{key} {how} in the update", _UPDATE, key)
        if not np.isfinite(step).all():
            return _fault("nan-update", f"a step turns {key} into NaN", _UPDATE, key)
        if not any(np.any(value) for value in self.got.values()):
            advice = "store the new values where the forward pass reads them, or return them"
            return _fault(
                "no-update", "a step changes no parameter", Clue(f"{advice}; a copy is lost")
            )
        if not step.any():
            advice = f"{_UPDATE}: check the range of the loop, and the keys"
            return _fault("skipped-update", f"{key} is never updated", advice)
        if agree(step * self.given["rate"], true[key]):
            message = f"the step of {key} is the same whatever the learning rate"
            return _fault("ignored-rate", message, _UPDATE, key)
        if (factor(step, true[key]) or 0) < 0:
            advice = Clue("the gradient points uphill, so subtract it")
            return _fault("wrong-sign", f"the update moves {key} uphill", advice, key)
        message = f"the step of {key} is not the learning rate times d{key}"
        return _fault("wrong-update", message, _UPDATE, key)


def _fault(rule: str, message: str, advice: str, tensor: str | None = None) -> Finding:
    return Finding(rule, message, help=advice, tensor=tensor)
