"""Which of the usual optimisers an update's formula is, and the slips in it."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, product

from shapecheck.checks.faults import Fault
from shapecheck.checks.formulas import Average, FormulaReader, Scaling, Term, UnknownFormulaError
from shapecheck.checks.matching import Match
from shapecheck.checks.roles import Parameter, Training
from shapecheck.recording.nodes import CodePlace, Node, ancestors

_EXACT = 1e-6  # constants are read, not measured; this allows for float32
_ARRAYS = range(2, 13)  # that one optimiser may update in a step
_EXPONENTS = (0.0, 1.0, -1.0, 0.5, -0.5)  # of a bias correction within one constant


@dataclass(frozen=True)
class OptimiserForm:
    name: str | None  # None if it has a slip that leaves it like no usual one
    slips: tuple[Fault, ...] = ()
    is_textbook: bool = False  # each average has a beta of its own, and 1 - beta for what is new


def training_forms(training: Training, matches: list[Match]) -> dict[Parameter, OptimiserForm]:
    """Return the form of each update that has one, among those whose gradient is right."""
    found, ends = {}, [step.end for step in training.steps]
    for match in (match for match in matches if match.chain):
        parameter, site = match.parameter, match.chain[0][0].site
        versions = [
            [p for p in step.parameters if p.origin is parameter.origin] for step in training.steps
        ]
        if any(len(same) > 1 for same in versions):  # the rows of one array, updated one by one
            continue
        own = [same[0] for same in versions if same]
        reader = FormulaReader(
            lambda node, site=site: node.site is site,  # type: ignore[misc]
            {p.before for p in own},
            ends,
            parameter.before.size,
        )
        try:
            terms = [reader.term(p.after) for p in own if p.after]
        except UnknownFormulaError:
            terms = []
        if terms and all(term.factors for term in terms):
            found[parameter] = _without_ours(form_of(terms))
        totals = list(filter(None, map(_total_from_zero, own[1:3])))
        if len(totals) == 2 and not (parameter in found and found[parameter].slips):
            found[parameter] = OptimiserForm(None, (_slip("restarted", totals[-1]),))
    return found


def _total_from_zero(parameter: Parameter) -> Node | None:
    """Return the running total under a root in its update, if that has nothing of earlier steps."""
    start, size = parameter.reads[-1].node.index, parameter.before.size
    update = ancestors(parameter.updates, lambda node: node.index > start and node.size == size)
    for root in (node for node in update if node.name == "sqrt"):
        total = _unscaled(root.parents[0])
        if total.name == "add" and total in update and size > 1 and _is_zero(total.args[0]):
            return total
    return None


def _unscaled(node: Node) -> Node:
    """Return a value as it is before plain factors and an epsilon."""
    while node.name in ("mul", "truediv", "add") and len(node.parents) == 1:
        if node.name == "add" and type(node.args[0]) is not Node:
            break
        node = node.parents[0]
    return node


def _is_zero(item: object) -> bool:
    if isinstance(item, Node):
        return _unscaled(item).name.startswith("zeros")
    return isinstance(item, int | float) and item == 0


def _without_ours(form: OptimiserForm) -> OptimiserForm:
    """Return it without a lost average that a driver of ours would have had to hand on."""
    for slip in form.slips:
        callers = slip.node.callers[:1] if slip.node and slip.slip == "lost-state" else ()
        if any(filename.startswith("<<") for filename, _ in callers):
            return replace(form, slips=())
    return form


def slips_of(forms: dict[Parameter, OptimiserForm]) -> list[Fault]:
    """Return each kind of slip once, with all the parameters whose updates have it."""
    found: dict[str | None, Fault] = {}
    for parameter, form in forms.items():
        for slip in form.slips:
            first = found.get(slip.slip, slip)
            found[slip.slip] = replace(first, parameters=(*first.parameters, parameter))
    return list(found.values())


def form_of(steps: Sequence[Term]) -> OptimiserForm:
    """Return the form of an update, given the new weights of each of its steps."""
    if broken := next(_broken(steps), None):
        return OptimiserForm(None, (broken,))
    first, second = _averages(steps[-1])
    slips = [*_in_averages(steps, first, second), *_in_correction(steps, first, second)]
    name = _name(steps[-1], first, second)
    averages = [a for a in (first, second) if a and name in ("Adam", "AdamW", "RMSprop")]
    is_textbook = len({a.decay for a in averages}) == len(averages) and all(map(_is_mean, averages))
    is_textbook = is_textbook and name is not None and _is_accounted_for(steps, first, second)
    return OptimiserForm(name, tuple(slips[:1]), is_textbook)


def _is_accounted_for(steps: Sequence[Term], first: Average | None, second: Average | None) -> bool:
    """Return whether no changing constant can be a spoilt bias correction: it is whole, or none."""
    if not first or not second or not (0 < first.decay < 1 and 0 < second.decay < 1):
        return True
    found = [_correction(line, (first.decay, second.decay)) for line in _changing(steps)]
    return all(found) or _total(filter(None, found)) == _due(second)


def _due(second: Average) -> tuple[float, float]:
    """Return the powers of `1 - beta**t`, for each beta, in a whole bias correction."""
    return -1.0, 0.5 if second.power == 2 else 0.0


def _total(powers: Iterable[tuple[float, float]]) -> tuple[float, ...]:
    return tuple(map(sum, zip((0.0, 0.0), *powers, strict=True)))


def _is_mean(average: Average) -> bool:
    scalings = average.new.scalings if average.new else ()
    return any(math.isclose(each.value, 1 - average.decay, rel_tol=_EXACT) for each in scalings)


def _averages(term: Term) -> tuple[Average | None, Average | None]:
    """Return the running average that the step is made of, and the one that it is divided by."""
    running = [(average, power) for average, power in term.factors if average.old]
    return (
        next((a for a, power in running if power > 0 and a.decay), None),
        next((a for a, power in running if power < 0), None),
    )


def _name(term: Term, first: Average | None, second: Average | None) -> str | None:
    if second is None:
        if term.degree != 1:
            return None
        if first is None:
            return "gradient descent"
        return "Nesterov momentum" if first.is_mixed else "momentum"
    if first is None:
        return "Adagrad" if math.isclose(second.decay, 1) else "RMSprop"
    if second.power == 1:
        return "Adamax"
    if first.is_mixed or second.is_mixed:
        return "Nadam" if first.is_mixed else "AMSGrad"
    return "AdamW" if 0 < term.weights < 1 else "Adam"


def _slip(kind: str, node: Node, rule: str = "wrong-optimiser") -> Fault:
    severity = "note" if rule == "no-bias-correction" else "error"
    return Fault(rule, "update", node, severity=severity, slip=kind)  # type: ignore[arg-type]


def _broken(steps: Sequence[Term]) -> Iterator[Fault]:
    """Yield the slips after which it is no usual optimiser at all."""
    for scaling in steps[0].scalings:
        if not math.isfinite(scaling.value) or (scaling.value == 0 and scaling.exponent < 0):
            yield _slip("division-by-zero", scaling.node, "nan-update")
    last = steps[-1]
    for average, power in last.factors:
        if average.old and average.is_signed and power % 1:
            yield _slip("no-square", average.node, "nan-update")
        elif average.old and average.is_signed and power < 0:
            yield _slip("no-square", average.node)
    if last.degree < 0:
        yield _slip("no-root", last.nodes[-1])
    if last.degree > 1:
        is_root = any(0 < power < 1 for _, power in last.factors)
        squared = (a.node for a, _ in last.factors if a.old and a.power > 1 and not is_root)
        yield _slip("times-root" if is_root else "squared", next(squared, None) or last.nodes[-1])
    if last.decayed_divisor:
        yield _slip("decay-in-divisor", last.decayed_divisor)


def _in_averages(
    steps: Sequence[Term], first: Average | None, second: Average | None
) -> Iterator[Fault]:
    for average, other in ((first, second), (second, first)):
        if average is None or average.old is None or len(steps) < 3:
            continue
        if _is_lost(average, _averages(steps[-2])):
            yield _slip("lost-state", average.node)
        is_running = any(earlier.old for earlier, _ in average.old.factors)
        if is_running and not 0 <= average.decay <= 1 + _EXACT:
            yield _slip("growing" if average.decay > 0 else "negated", average.node)
        if other and _has_weight_of(average, other):
            yield _slip("wrong-beta", average.node)


def _is_lost(average: Average, earlier: tuple[Average | None, ...]) -> bool:
    """Return whether a running average starts from the same zeros in every step."""
    zero = average.old.zero if average.old else None
    if zero is None or (average.decay == 1 and average.power == 1) or not average.decay:
        return False
    is_same = any(each and each.old and each.old.zero is zero for each in earlier)
    is_made_there = zero.name != "leaf" and zero.site.function == average.node.site.function
    return is_same or (is_made_there and zero.site.function is not None and _is_call(zero, average))


def _is_call(zero: Node, average: Average) -> bool:
    """Return whether the zeros were made after this step's gradient, and so not once an epoch."""
    return average.new is not None and zero.index > average.new.factors[0][0].node.index


def _has_weight_of(average: Average, other: Average) -> bool:
    """Return whether the new gradient's share is written `1 - beta`, with the other's beta."""
    if average.new is None or math.isclose(average.decay, other.decay) or average.decay == 1:
        return False
    return any(
        math.isclose(scaling.value, 1 - other.decay, rel_tol=_EXACT)
        and scaling.node.site.statement is average.node.site.statement
        and any(map(is_complement, ast.walk(scaling.node.site.node)))
        for scaling in average.new.scalings
    )


def is_complement(node: ast.AST) -> bool:
    """Return whether it reads `1 - something`."""
    match node:
        case ast.BinOp(ast.Constant(1), ast.Sub()):
            return True
    return False


def _in_correction(
    steps: Sequence[Term], first: Average | None, second: Average | None
) -> Iterator[Fault]:
    """Yield the slips in Adam's bias correction, `sqrt(1 - beta2**t) / (1 - beta1**t)`."""
    if first is None or second is None or first.is_mixed or len(steps) < 3:
        return
    betas = first.decay, second.decay
    if not all(0 < beta < 1 for beta in betas) or math.isclose(*betas):
        return
    found = [(line[-1], _correction(line, betas)) for line in _changing(steps)]
    corrections = [(scaling, powers) for scaling, powers in found if powers]
    odd_lines = [line for line in _changing(steps) if not _correction(line, betas)]
    if odd_lines and any(all(_correction(x, betas, n) for x in odd_lines) for n in _ARRAYS):
        yield _slip("shared-counter", odd_lines[0][-1].node)
    if odd_lines:
        return  # a schedule, or a counter that counts something else, may hold the rest
    due, total = _due(second), _total(powers for _, powers in corrections)
    if any(total[i] not in (0, due[i]) for i in (0, 1)):
        odd = (s for s, powers in corrections if any(powers[i] not in (0, due[i]) for i in (0, 1)))
        yield _slip("wrong-correction", next(odd, corrections[-1][0]).node)
    elif not corrections and all(fixed := [_powerless(steps[-1], a) for a in (first, second)]):
        yield _slip("no-power", fixed[0][0])
    elif total != due:
        kind = "half-correction" if corrections else "no-correction"
        yield _slip(kind, steps[-1].nodes[-1], "no-bias-correction")


def _powerless(step: Term, average: Average) -> list[Node]:
    """Return the divisions by `1 - beta`, spelt just as in the average itself.

    The value cannot tell, since a counter of epochs gives the same in the first of them.
    """
    own = {ast.unparse(n) for n in ast.walk(average.node.site.node) if is_complement(n)}
    return [
        scaling.node
        for scaling in step.scalings
        if math.isclose(scaling.value, 1 - average.decay, rel_tol=_EXACT)
        if isinstance(written := scaling.node.site.node, ast.BinOp)
        if isinstance(written.op, ast.Div) and ast.unparse(written.right) in own
    ]


def _changing(steps: Sequence[Term]) -> Iterator[list[Scaling]]:
    """Yield each constant that changes from step to step, with its value in every step."""
    by_site: dict[tuple[CodePlace, float], list[Scaling]] = {}
    for term in steps:
        for scaling in term.scalings:
            by_site.setdefault((scaling.node.site, scaling.exponent), []).append(scaling)
    for line in by_site.values():
        if len(line) == len(steps) and any(each.value != line[0].value for each in line):
            yield line


def _correction(
    line: list[Scaling], betas: tuple[float, float], rise: int = 1
) -> tuple[float, float] | None:
    """Return the powers of `1 - beta**t`, for each beta, that a constant multiplies the step by.

    From one step to the next, `t` grows by `rise`.
    """
    if not all(scaling.value for scaling in line):
        return None
    for start, p, q in product(range(1, rise + 2), _EXPONENTS, _EXPONENTS):
        ratios = [
            scaling.value / ((1 - betas[0] ** t) ** p * (1 - betas[1] ** t) ** q)
            for t, scaling in zip(count(start, rise), line, strict=False)
        ]
        if all(math.isclose(ratio, ratios[0], rel_tol=_EXACT) for ratio in ratios):
            return p * line[0].exponent, q * line[0].exponent
    return None
