"""Find each array's gradient among what the backward pass gave, by value."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shapecheck.gradients.fitting import fit
from shapecheck.gradients.nested import Array
from shapecheck.gradients.pairs.calls import Claim
from shapecheck.gradients.pairs.derivatives import Derivatives, Differences

_LEVEL = 1e-6  # the spread of entries that are one number, after rounding
_TOLERANCE = 3e-3  # an epsilon, or a constant with three digits, is off by less
_BARS = 5
_KINDS = ("returned", "stored", "applied", "inner")  # by how plainly each is offered as a gradient
_GRADIENT_WORDS = re.compile(r"gradients?|grads?|delta|nabla|deriv\w*?|_|^d(l_?d|e_?d|j_?d|_)?")


@dataclass(frozen=True)
class Gradient:
    """One array's gradient beside the true one."""

    source: str
    shape: tuple[int, ...]
    claim: Claim
    factor: float | None = None  # set where the claim is a multiple of the true gradient
    error: float = 1.0  # what no multiple explains, as a share of the claim
    rule: str | None = None  # set where it is wrong


def last_name(path: str) -> str:
    return str(["", *re.findall(r"[A-Za-z_]\w*", path)][-1])


def _layouts(claim: Claim, shape: tuple[int, ...]) -> Iterator[Array]:
    """Yield a claim as an update may use it: as it is, transposed, or summed over the examples."""
    value, size = np.asarray(claim.value), int(np.prod(shape))
    if value.size == size:
        yield value
        if value.ndim == 2 and value.shape[::-1] == shape != value.shape:
            yield value.T
    elif claim.kind == "stored":
        yield from (value.sum(x) for x, n in enumerate(value.shape) if value.size == n * size)


def compared(source: str, shape: tuple[int, ...], claim: Claim, true: Derivatives) -> Gradient:
    """Return a claim beside the true gradient, in the layout that fits best."""
    # In a large array, a few wrong elements are a small share of the whole.
    tolerance = min(_TOLERANCE, max(_TOLERANCE / 30, 0.1 / np.sqrt(true.directions.shape[1])))
    fits = (fit(true.directions @ value.ravel(), true.values) for value in _layouts(claim, shape))
    factor, error = min(fits, key=lambda each: each.error, default=(0.0, np.inf))
    is_close = factor and error <= tolerance + _BARS * true.bar / np.linalg.norm(true.values)
    return Gradient(source, shape, claim, factor if is_close else None, error)


def is_named_after(claim: Claim, source: str) -> bool:
    """Return whether it is called dW, W_grad or grads["W"] where the array is called W."""
    own = last_name(source).lower().replace("_", "")
    names = [claim.name or "", last_name(claim.path)]
    if claim.path == source or not own:
        return claim.path == source
    plain = [_GRADIENT_WORDS.sub("", name.lower()) for name in names]
    is_marked = [p != name.lower().replace("_", "") for p, name in zip(plain, names, strict=True)]
    is_marked[1] |= claim.kind == "returned" or "grad" in claim.path.lower()
    return any(p == own and marked for p, marked in zip(plain, is_marked, strict=True))


class ClaimMatcher:
    def __init__(
        self, at: Differences, true: dict[str, Derivatives], claims: list[Claim], output_size: int
    ) -> None:
        self._passes, self._true, self._output_size = at.passes, true, output_size
        self._value = at.value
        # A change to an array that has no effect is a gradient that adds up.
        self._claims = [
            claim._replace(kind="stored")
            if claim.kind == "applied" and claim.path not in true
            else claim
            for claim in claims
            if not (claim.kind == "stored" and claim.path in true)
        ]

    def _compared(self, source: str, claim: Claim) -> Gradient:
        return compared(source, self._passes.sources[source].shape, claim, self._true[source])

    def gradients(self, blameless: set[str]) -> list[Gradient]:
        """Return the gradient of each array that has one. The `blameless` get only a right one."""
        found, spare = {}, [claim for claim in self._claims if claim.kind != "inner"]
        for source in self._true:
            if right := self._right(source):
                found[source] = right[0]
                spare = [c for c in spare if all(c.path != each.claim.path for each in right)]
        # A copy of another's gradient is still meant for the array that it is named after.
        lacking = [source for source in self._true if source not in found]
        spare += [
            claim
            for claim in self._claims
            if claim.kind != "inner" and all(claim is not each for each in spare)
            if any(is_named_after(claim, source) for source in lacking)
        ]
        main = self._passes.main
        if main in found and main and self._is_displaced(found[main], spare):
            del found[main]
        for owns in (
            self._is_its_decay,
            is_named_after,
            self._has_its_size,
            self._is_its_only_result,
        ):
            for source in self._true:
                owned = [c for c in spare if owns(c, source) and self._may_be_of(c, source)]
                if owned and source not in found and source not in blameless:
                    found[source] = min((self._compared(source, c) for c in owned), key=_rank)
                    spare = [claim for claim in spare if claim.path != found[source].claim.path]
        return [found[source] for source in self._true if source in found]

    def _may_be_of(self, claim: Claim, source: str) -> bool:
        return claim.kind != "applied" or claim.path == source

    def _is_its_decay(self, claim: Claim, source: str) -> bool:
        return claim.is_decay_of(self._value(source))

    def _right(self, source: str) -> list[Gradient]:
        claims = [claim for claim in self._claims if self._may_be_of(claim, source)]
        steps = (c for c in claims if c.kind == "applied" and not self._is_its_decay(c, source))
        # A right gradient excuses a step that an optimiser has shaped, but not one of one number.
        is_applied = any(
            step.value.size < 3 or np.ptp(step.value) > _LEVEL * abs(step.value).max()
            for step in steps
        )
        found = [self._compared(source, c) for c in claims if c.kind != "inner" or is_applied]
        found = [each for each in found if each.factor is not None]
        if any(c.kind == "stored" and is_named_after(c, source) for c in claims):
            # The update will read its own, so one that is stored under another's name is no use.
            found = [each for each in found if not self._is_anothers(each.claim, source)]
        if self._passes.sources[source].size == 1:  # one number is a multiple of any other
            named = [each for each in found if is_named_after(each.claim, source)]
            found = named or sorted(found, key=lambda each: abs((each.factor or 0) - 1))[:1]
        # Whatever is stored beside an update may be the optimiser's, with a factor of its own.
        first = "applied" if is_applied else "returned"
        return sorted(found, key=lambda each: (each.claim.kind != first, *_rank(each)))

    def _is_anothers(self, claim: Claim, source: str) -> bool:
        owners = {each for each in self._true if is_named_after(claim, each)}
        return claim.kind == "stored" and bool(owners) and source not in owners

    def _is_displaced(self, right: Gradient, spare: list[Claim]) -> bool:
        """Return whether the input's gradient was worked out, and something else was returned."""
        returned = [claim for claim in self._claims if claim.kind == "returned"]
        is_only = len(returned) == 1 and any(claim is returned[0] for claim in spare)
        return is_only and returned[0].value.shape == right.shape

    def _has_its_size(self, claim: Claim, source: str) -> bool:
        if not claim.value.any() and claim.kind != "returned":
            return False
        array = self._passes.sources[source]
        if claim.kind == "stored" and self._passes.is_argument(source):
            return source == self._passes.main and claim.value.shape == array.shape
        return claim.value.size == array.size

    def _is_its_only_result(self, claim: Claim, source: str) -> bool:
        """Return whether it is the first result, unless that is an error of the output's size."""
        is_first = claim.kind == "returned" and claim.path in ("result", "result[0]")
        is_array = claim.value.size not in (1, self._output_size)
        return is_first and is_array and source == self._passes.main


def _rank(gradient: Gradient) -> tuple[float, ...]:
    distance = abs(gradient.factor - 1) if gradient.factor is not None else gradient.error
    is_misshapen = gradient.claim.value.shape != gradient.shape
    # The error that a layer keeps also sums to its bias's gradient, so that is the last resort.
    is_summed = gradient.claim.value.size != np.prod(gradient.shape)
    return _KINDS.index(gradient.claim.kind), is_summed, round(distance, 3), is_misshapen
