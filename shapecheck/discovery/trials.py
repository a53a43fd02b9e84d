"""Try a training step with each form of data, and keep the forms that it accepts."""

import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np

from shapecheck.discovery import slots
from shapecheck.discovery.binding import INPUTS
from shapecheck.discovery.data import EXAMPLES, Batch, Form, forms, make_batch
from shapecheck.discovery.outline import Function, Outline
from shapecheck.discovery.rehearsal import Rehearsal, Run
from shapecheck.discovery.sightings import Activations
from shapecheck.discovery.slots import Values, path_role
from shapecheck.discovery.training import NotFollowedError, Training, candidates, moved
from shapecheck.discovery.vocabulary import DATA, value_role
from shapecheck.findings import Shape

_BATCHES = ["rows", "columns", "stacked columns", "stacked rows"]
_SINGLES = ["flat", "column", "row"]
_MOST_FORMS = 3
_MOST_RETRIED = 6


class Stall(NamedTuple):
    """Training raises with every form of data. This is where it got furthest."""

    rehearsal: Rehearsal
    forms: list[Form]  # the furthest first
    error: Exception
    certain: bool  # that the code is at fault, and not our data

    def attempts(self) -> Iterator[Exception | None]:
        """Once more with each form, since the error may have hidden which is the right one."""
        return (self.rehearsal.run(form, _batch(form)).error for form in self.forms)


def output_widths(outline: Outline, functions: list[Function]) -> list[int]:
    """Where the width is ours to choose: several classes if the author has any, else one."""
    names = {name for f in functions for name in (f.name, *f.mentions, *map(str, f.literals))}
    if any("softmax" in name.lower() and len(name) < 40 for name in names):
        return [3, 10, *[1] * ("sigmoid" in names)]
    one_hot = re.compile(r"one_?hot|get_dummies|to_categorical|np\.eye\(", re.IGNORECASE)
    several = any(one_hot.search(unit.text) for unit in outline.program.units)
    return [3, 10, 1] if several else [1, 3, 10]


def likely_sizes(made: Callable[[int, int], Values], widths: list[int]) -> list[tuple[int, int]]:
    """Guesses at (n_x, n_y), from the weights that the code makes when we ask for such sizes.

    A size that follows our wish stays ours, since with one that is a hidden layer's too, a
    mistake could fit by chance.
    """
    shapes, others = (_matrices(made(INPUTS + more, widths[0] + more)) for more in (0, 1))
    if not shapes:
        return [*((INPUTS, n_y) for n_y in widths), (2, 1), (784, 10)]

    def end(index: int, neighbours: list[Shape], ours: list[int]) -> list[int]:
        if EXAMPLES in shapes[index] or (others and shapes[index] != others[index]):
            return ours
        return sorted(set(shapes[index]), key=lambda n: any(n in shape for shape in neighbours))

    inputs, outputs = end(0, shapes[1:2], [INPUTS]), end(-1, shapes[-2:-1], widths)
    with_bias = [n - 1 for n in inputs if n > 1 and inputs != [INPUTS]]  # b is a column of W
    return list(dict.fromkeys(product([*inputs, *with_bias], outputs)))


def _matrices(values: Values) -> list[Shape]:
    named = [v for p, v in values.items() if path_role(p) == "W" and v.ndim in (1, 2)]
    others = (*DATA, "b", "slope", "moment")
    found = named or [
        v
        for p, v in values.items()
        if v.ndim == 2 and v.dtype.kind == "f" and path_role(p) not in others
    ]
    return list(dict.fromkeys((*value.shape, 1)[:2] for value in found))


def expects_batches(functions: list[Function]) -> bool:
    """Code for one example at a time has no reason to sum along an axis or to count examples."""
    passes = [f for f in functions if f.role in ("backward", "update", "train", "model")]
    return any(
        {"axis", "keepdims"} & {x for x in f.literals if isinstance(x, str)}
        or any(value_role(name) == "m" for name in f.value.__code__.co_varnames)
        for f in passes
    )


def _batch(form: Form) -> Batch:
    m = 1 if form.single else EXAMPLES
    return make_batch(form.n_x, form.n_y, m, np.random.default_rng(0))


def _fitness(run: Run) -> int:
    """2 for a step, though a report after it may raise; 1 if it runs but harms or skips weights."""
    values = candidates(run)
    changed = moved(run, values)
    after = run.after[0] if run.after else {}
    kept = all(after[path].size == values[path].size for path in changed)
    if run.error is None:
        return 2 if changed and kept else int(bool(run.after and values))
    if changed and not kept:
        return 1
    plain = [path for path in values if path_role(path) in ("W", "b") and values[path].ndim]
    return 2 if changed and len(set(changed) & set(plain)) >= len(plain) else 0


def try_forms(rehearsal: Rehearsal, activations: Activations) -> Iterator[Training | Stall]:
    reach = rehearsal.script.reach
    widths = output_widths(rehearsal.outline, reach)

    def made(n_x: int, n_y: int) -> Values:
        form = Form("rows", "rows", n_x, n_y)
        return (first if form == plain else rehearsal.run(form, _batch(form))).start

    plain = Form("rows", "rows", INPUTS, widths[0])
    first = rehearsal.run(plain, _batch(plain))
    if isinstance(first.error, OSError) and not first.lines:  # it wants a file, whatever we pass
        yield Stall(rehearsal, [plain], first.error, certain=False)
        return
    layouts = _BATCHES + _SINGLES * (not expects_batches(reach))
    tried: list[tuple[int, Form, Run]] = []
    failures = _Failures()
    for n_x, n_y in likely_sizes(made, widths):
        for layout in layouts:
            previous = None
            for nth, form in enumerate(forms(n_x, n_y, [layout])):
                run = rehearsal.run(form, _batch(form))
                failures.add(form, run)
                if fitness := _fitness(run):
                    tried.append((fitness, form, run))
                if nth == 1 and run.error and repr(run.error) == previous:
                    break  # it stops before it looks at the labels
                previous = repr(run.error)
            if sum(fitness == 2 for fitness, _, _ in tried) >= _MOST_FORMS:
                break
        if any(fitness >= 2 for fitness, _, _ in tried):
            break
    ranked = sorted(tried, key=lambda trial: -trial[0])
    found = 0
    for fitness, form, run in ranked:
        if (found and fitness < ranked[found - 1][0]) or found == _MOST_FORMS:
            break
        with suppress(NotFollowedError):
            yield Training(rehearsal, form, run, activations)
            found += 1
    if not found and (stall := failures.stall(rehearsal)):
        yield stall


class _Failures:
    """Only the furthest run is kept, since each holds a whole network."""

    def __init__(self) -> None:
        self._progress: dict[Form, tuple[bool, int]] = {}
        self._furthest: tuple[Form, Values, Exception] | None = None

    def add(self, form: Form, run: Run) -> None:
        if run.error:
            self._progress[form] = _got_going(run.error, form, run.start), len(run.lines)
            if not self._furthest or self._progress[form] > self._progress[self._furthest[0]]:
                self._furthest = form, run.start, run.error

    def stall(self, rehearsal: Rehearsal) -> Stall | None:
        if self._furthest is None:
            return None
        form, start, error = self._furthest
        is_longest = self._progress[form][1] == max(lines for _, lines in self._progress.values())
        certain = is_longest and is_own_fault(rehearsal.outline, error, form, start)
        ranked = sorted(self._progress, key=self._progress.__getitem__, reverse=True)
        return Stall(rehearsal, ranked[:_MOST_RETRIED], error, certain)


def is_own_fault(outline: Outline, error: BaseException, form: Form, start: Values) -> bool:
    """Whether an error must be the code's, and cannot come from the form of our data."""
    clashes = isinstance(error, ValueError | IndexError) and not re.search(
        r"\(\d+,\d+,\d|\(0,", str(error)
    )
    weights = {path: value for path, value in start.items() if path_role(path) == "W"}
    first = [*_matrices(weights), ()][0]
    accepted = _got_going(error, form, start) or (
        form.n_x == INPUTS and _is_first_product(error, first)
    )
    return clashes and accepted and not _trips_on_data(outline, error)


def _is_first_product(error: BaseException, W: Shape) -> bool:
    """The weights were made for our inputs, and yet their product with them fails."""
    sizes = re.findall(r"\((\d+),(\d+)\)", str(error))
    sizes = sizes or re.findall(r"size (\d+) is different from (\d+)", str(error))
    allowed = ({*W}, {INPUTS, EXAMPLES}, *({n, EXAMPLES} for n in W if "size" in str(error)))
    is_product = "core dimension" in str(error) or ("not aligned" in str(error) and len(sizes) == 2)
    return INPUTS in W and is_product and all({*map(int, pair)} in allowed for pair in sizes)


def _got_going(error: BaseException, form: Form, start: Values) -> bool:
    """Whether the first layer had accepted our inputs by the time of the error."""
    weights = [v for p, v in start.items() if path_role(p) == "W" and v.ndim == 2]
    widths = {size for W in weights for size in W.shape}
    sizes = {width * m for width in widths - {form.n_x} for m in (1, EXAMPLES)}
    old = {value.tobytes() for value in start.values()}
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in ("shapecheck", "numpy"):
            for path, value in slots.arrays(dict(frame.f_locals)):
                computed = value.dtype.kind == "f" and not np.isin(value, (0, 1)).all()
                is_new = path_role(path) not in ("Y", "W", "b") and value.tobytes() not in old
                if computed and is_new and value.size in sizes:
                    return True
    return False


def _trips_on_data(outline: Outline, error: BaseException) -> bool:
    """An error on a line that reads the labels, or in a report of progress, may be our doing."""
    lines = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        if place := outline.program.place(frame.f_code.co_filename, line):
            function = outline.holding(frame.f_code.co_filename, line)
            if function and function.role == "aside":
                return True
            lines.append(place.source or "")
    names = re.findall(r"\b(?!T\b)[A-Za-z_]\w*", lines[-1].partition("#")[0]) if lines else ["y"]
    suspects = ("Y", "pairs") if isinstance(error, ValueError) else (*DATA, "epochs")
    return "print" in names or any(value_role(name) in suspects for name in names)
