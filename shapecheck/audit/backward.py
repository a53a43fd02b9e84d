"""The gradients, given or read off a step, against the learner's own cost or the implied one."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from shapecheck.audit.bench import Outcome
from shapecheck.audit.calibration import Fit, best_fit, near
from shapecheck.audit.examination import Examination
from shapecheck.audit.losses import Loss, is_distribution
from shapecheck.discovery import Batch, Parts, Point, value_role
from shapecheck.findings import Finding, GradientRow, Report
from shapecheck.gradients import check_gradients

Gradient = Callable[[Point, Batch], Point]
_SINGLE_EXAMPLES = 3  # a mistake can hide behind one example's dead units


class Judgement(NamedTuple):
    outcome: Outcome
    rows: tuple[GradientRow, ...]
    loss: Loss | None
    factor: float


def check_backward(exam: Examination, step: Gradient | None) -> Outcome:
    """`step` gives what one step subtracts, over the rate."""
    network = exam.network
    if "gradients" in network.traits:
        given = network.gradients(exam.point, exam.batch)
        exam.gradient_shapes = {f"d{name}": value.shape for name, value in given.items()}
        judge = _Judge(exam, lambda p, b: _broadcast(network.gradients(p, b), p), is_step=False)
        result = judge.verdict(any_factor="adaptive" in network.traits)
        if result.outcome.errors and step and "adaptive" not in network.traits:
            result = _with_the_update(exam, step) or result
    else:
        assert step
        result = _Judge(exam, step, is_step=True).verdict(any_factor=True)
    exam.rows, exam.implied, exam.factor = result[1:]
    return result.outcome


def _with_the_update(exam: Examination, step: Gradient) -> Judgement | None:
    """The update may finish the job: divide by m, turn the sign, reshape, or add weight decay."""
    judge = _Judge(exam, step, is_step=True)
    if (
        not judge.could_pass()
        or (result := judge.verdict(any_factor=False)).outcome.status != "pass"
    ):
        return None
    exam.update_completes, exam.gradient_shapes = True, {}
    message = "the gradients are not yet those of the cost, and the update makes up the difference"
    return result._replace(outcome=exam.bench.note("convention", message, exam.function("update")))


def _broadcast(gradients: Point, point: Point) -> Point:
    """An (n,) gradient serves a (1, n) bias, but turns an (n, 1) one into a matrix."""
    return {
        name: g[None]
        if (1, *g.shape) == point[name].shape
        else g[0]
        if g.shape == (1, *point[name].shape)
        else g
        for name, g in gradients.items()
    }


class _Judge:
    def __init__(self, exam: Examination, gradient: Gradient, *, is_step: bool) -> None:
        self.exam, self.gradient, self.is_step = exam, gradient, is_step
        self.claimed = gradient(exam.point, exam.batch)
        only_reports = exam.recognised and exam.recognised.loss.only_reports
        self.has_cost = exam.has_cost and not only_reports
        self.descended: list[Loss | None] = [
            loss
            for loss in exam.losses
            if not loss.only_reports or loss.name.endswith("absolute error")
        ]

    def could_pass(self) -> bool:
        fit = best_fit(self.exam, self.claimed, [None] if self.has_cost else self.descended)
        return fit.is_uniform and fit.factor > 0 and (not self.has_cost or near(fit.factor, 1))

    def verdict(self, *, any_factor: bool) -> Judgement:
        exam = self.exam
        if not self.has_cost:
            return self._against_any_loss()
        fit = best_fit(exam, self.claimed, [None]) if any_factor else Fit(None, 1.0, 0, False)
        own = self._against(fit._replace(factor=1.0) if near(abs(fit.factor), 1) else fit)
        if own.outcome.status == "pass" and self._misplaces_m(own.factor):
            return self._against(fit._replace(factor=1.0))
        if own.outcome.status == "pass" and not near(own.factor, 1):
            message = (
                "each step follows the cost's gradient times a constant, which only scales the rate"
            )
            return own._replace(
                outcome=own.outcome
                + exam.bench.note("convention", message, exam.function("backward"))
            )
        if own.outcome.status == "pass":
            return own
        fit = self._implied()
        is_usual = fit.is_uniform and fit.factor > 0
        if not is_usual and not (exam.is_skeleton and exam.recognised is None):
            return own
        implied = self._against(fit)
        blame = self._blame_cost(own, implied, any_factor)
        if blame is None:
            return own
        return implied._replace(outcome=blame + implied.outcome)

    def _misplaces_m(self, factor: float) -> bool:
        """Stored gradients of a mean cost answer for their 1/m, as returned ones do."""
        exam, known = self.exam, self.exam.recognised
        m, n_y = exam.batch.m, len(exam.output)
        if not known or m == 1 or not exam.network.traits >= {"stores", "rate"}:
            return False
        usual = [1, 2, 0.5, n_y, n_y / 2, 1 / n_y, 2 / n_y]
        is_mean = any(near(known.factor, k) for k in usual)
        return is_mean and any(near(factor, k * m) or near(factor, k / m) for k in usual)

    def _against_any_loss(self) -> Judgement:
        """Deep sigmoid layers give every example one output, and then every loss seems to fit."""
        fit = self._implied()
        first = self._against(fit)
        if first.outcome.status == "fail" and fit.is_uniform and not self.exam.is_skeleton:
            for loss in self.descended:
                rival = best_fit(self.exam, self.claimed, [loss])
                is_open = loss is not fit.loss and rival.is_uniform and rival.factor > 0
                if is_open and (other := self._against(rival)).outcome.status != "fail":
                    return other
        return first

    def _implied(self) -> Fit:
        exam = self.exam
        fit = best_fit(exam, self.claimed, self.descended)
        if exam.is_skeleton and not (fit.is_uniform and exam.has_cost):
            # The course's own cost, as a mean or a sum, unless another fits as it stands.
            usual = next((loss for loss in exam.losses if "entropy" in loss.name), exam.losses[0])
            fit = (
                fit
                if fit.agreeing > 1 and not exam.function("cost")
                else best_fit(exam, self.claimed, [usual])
            )
            if fit.loss is usual and not near(fit.factor, exam.batch.m):
                return fit._replace(factor=1.0, is_uniform=fit.is_uniform and near(fit.factor, 1))
        return fit

    def _blame_cost(self, own: Judgement, implied: Judgement, any_factor: bool) -> Outcome | None:
        """None where it is the gradient that departs from what is usual."""
        exam, known, loss = self.exam, self.exam.recognised, implied.loss
        bench, cost = exam.bench, exam.function("cost") or exam.function("backward")
        assert loss
        fits = implied.outcome.status == "pass"
        if any(row.kind == "missing-l2" for row in own.rows) or not (fits or known is None):
            return None
        if known is None:
            if fits and "dropout" in exam.network.traits:
                return Outcome()  # the cost that it prints is taken without dropout
            return bench.fault(
                "wrong-cost",
                f"the cost is not {loss.name}"
                + ", whose gradient the backward pass computes" * fits,
                cost,
                "compare the formula term by term, and check that the output and the labels have "
                "one shape, or their product spreads into a matrix",
                own.outcome.distance,
            )
        if known.loss.name != loss.name:
            is_unusual = (
                exam.is_skeleton
                or is_distribution(exam.output)
                or known.loss.name == "cross-entropy"
            )
            return bench.fault(
                "cost-mismatch",
                f"the cost is {known.loss.name}, but the gradients are those of {loss.name}",
                cost if is_unusual and "entropy" in loss.name else exam.function("backward"),
                "dZ = A - Y is right for cross-entropy after a sigmoid or softmax; with the "
                "squared error, multiply it by the slope of the last activation",
                own.outcome.distance,
            )
        if known.penalty:
            return None
        if near(known.factor, implied.factor, 5e-3) or any_factor:
            message = "a small constant or a clip moves the cost's slope a little, which is usual"
            return bench.note("log-epsilon", message, cost)
        if (
            not near(implied.factor, 1)
            or ("squared" in loss.name and near(known.factor * len(exam.output), 2))
            or near(known.factor, 2)
        ):
            return None
        m, axis = exam.batch.m, int(exam.network.form.by_column)
        is_sum = near(known.factor, m)
        times = "m" if is_sum else f"{known.factor:.4g}"
        return bench.fault(
            "missing-average" if is_sum else "wrong-factor",
            f"the cost is {times} times the mean whose gradient the backward pass computes",
            cost,
            f"divide the sum of the losses by m, the number of examples: Y.shape[{axis}]",
            own.outcome.distance,
            notes=[f"m = {m} examples and {len(exam.output)} outputs were used"],
        )

    def _against(self, fit: Fit) -> Judgement:
        exam, factor = self.exam, abs(fit.factor)
        batches = [exam.batch]
        batches += [exam.new_batch() for _ in range(_SINGLE_EXAMPLES - 1) if exam.batch.m == 1]
        reports = []
        for nth, batch in enumerate(batches):
            reports.append(self._compare(fit.loss, factor, batch, exam.bench.seed + nth))
            if reports[-1].verdict == "fail":
                break
        rank = {"fail": 0, "pass": 1, "unchecked": 2}
        report = min(reports, key=lambda report: rank[report.verdict])
        if self._only_decays(report, fit.loss):
            message = "the step also shrinks the weights (L2), which the cost does not show"
            rows = tuple(
                replace(row, status="pass", kind=None, error=None) for row in report.gradients
            )
            return Judgement(
                exam.bench.note("convention", message, exam.function("update")),
                rows,
                fit.loss,
                factor,
            )
        outcome = self._outcome(report)
        if (
            fit.agreeing == 1
            and len(exam.point) > 2
            and outcome.errors[:1]
            and outcome.errors[0].rule == "wrong-factor"
        ):
            # The factor that we divided by fits one tensor only, so the others' mean nothing.
            message = "the step does not follow the slope of the cost"
            advice = "compare each step of the backward pass with the forward step that it undoes"
            outcome.findings = [
                exam.bench.finding("wrong-gradient", message, exam.function("backward"), advice)
            ]
        return Judgement(outcome, report.gradients, fit.loss, factor)

    def _compare(self, loss: Loss | None, factor: float, batch: Batch, seed: int) -> Report:
        exam = self.exam
        return check_gradients(
            exam.cost_of(loss, batch),
            lambda point: {name: g / factor for name, g in self.gradient(point, batch).items()},
            exam.point,
            seed=seed,
            m=batch.m,
            fresh_points="clipped" not in exam.network.traits,
            diagnose=exam.bench.explains or exam.is_regularised,
        )

    def _only_decays(self, report: Report, loss: Loss | None) -> bool:
        known = self.exam.recognised
        network, cost = self.exam.network, self.exam.function("cost")
        is_told = isinstance(network, Parts) and "lambd" in network.used
        cannot_know = is_told and cost and "lambd" not in cost.takes and not cost.owner
        if loss is None and not ((self.is_step or cannot_know) and known and not known.penalty):
            return False
        decayed = {row.tensor for row in report.gradients if row.kind == "extra-l2"}
        weights = {f"d{name}" for name in self.exam.point if value_role(name) == "W"}
        rest = [row for row in report.gradients if row.tensor not in decayed]
        return bool(decayed) and decayed >= weights and all(row.status == "pass" for row in rest)

    def _reworded(self, finding: Finding) -> Finding:
        """A step does not show whether the gradient or the update is at fault."""
        name = (finding.tensor or "").removeprefix("d")
        if self.is_step and finding.rule == "zero-gradient":
            advice = (
                "check that the backward pass reaches it, and that the update has a line for it"
            )
            return replace(
                finding,
                rule="skipped-update",
                message=f"a step leaves {name} as it is",
                help=advice,
            )
        if self.is_step and finding.rule == "wrong-sign":
            advice = (
                "either the gradient has Y - A for A - Y, or the update has += for -=, but not both"
            )
            return replace(finding, message=f"a step moves {name} uphill", help=advice)
        if name in self.claimed and self.claimed[name].size == 1 < self.exam.point[name].size:
            message = f"{finding.tensor} is one number for the whole layer"
            return replace(finding, rule="summed-over-all-axes", message=message)
        return finding

    def _outcome(self, report: Report) -> Outcome:
        exam, function = self.exam, self.exam.function("backward")
        failed = [row for row in report.gradients if row.status == "fail"]
        distance = sum(min(row.error or 2.0, 2.0) for row in failed) / len(exam.point)
        errors: dict[str, Finding] = {}
        for finding in report.errors:
            if not errors or finding.rule != "wrong-gradient":
                finding = self._reworded(finding)
                errors.setdefault(finding.rule, exam.bench.at(finding, function))
        if failed and not errors:
            errors[""] = exam.bench.finding("wrong-gradient", "the gradient is wrong", function)
        notes = [
            exam.bench.at(f, exam.function("cost"))
            for f in report.findings
            if f.rule == "log-epsilon"
        ]
        reason = next((check.reason for check in report.checks if check.reason), None)
        if any(f.rule in ("function-raised", "nan-cost") for f in report.errors):
            return Outcome(
                reason="the code raises or gives NaN at some ordinary weights, though not at all"
            )
        return Outcome([*errors.values(), *notes], reason, distance)
