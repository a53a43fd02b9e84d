"""When shapes disagree, which arrays are the ones to change."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from shapecheck.findings import Operand
from shapecheck.shapes.matching import Sizes, bind, match
from shapecheck.shapes.mismatches import Mismatch, recognise
from shapecheck.shapes.nodes import Seen

# Weighing each array against all others is quadratic. Past this many, the first ones are trusted.
_MOST_WEIGHED = 40


def operand_of(array: Seen) -> Operand:
    return Operand(array.name, array.shape, str(array.spec))


@dataclass(frozen=True)
class Blame:
    mismatches: dict[Seen, Mismatch]  # the culprits, in the order given
    sizes: Sizes  # what all the other arrays agree on
    sources: dict[str, str]  # the array that each of those sizes comes from


def blame(arrays: Sequence[Seen], given: Sizes, arguments: Mapping[str, Any]) -> Blame:
    """Return few arrays whose change would reconcile the rest. `given` sizes are certain."""
    innocent = list(arrays)
    if _match(innocent, given, arguments) is None:
        innocent = _outvote(arrays, given, arguments)
    if _match(innocent, given, arguments) is None:
        innocent = _leave_out(innocent, given, arguments)
    sizes = dict(given)
    for array in innocent:
        bind(array.spec, array.shape, sizes)
    sources = {name: array for name, array in sources_of(innocent).items() if name not in given}
    cleared = set(innocent)
    mismatches = {a: _mismatch(a, sizes, arguments) for a in arrays if a not in cleared}
    return Blame(mismatches, sizes, sources)


def sources_of(arrays: Sequence[Seen]) -> dict[str, str]:
    """Return the name of the first array that has each size."""
    sources: dict[str, str] = {}
    for array in arrays:
        for name in _own_sizes(array) or ():
            sources.setdefault(name, array.name)
    return sources


def _match(arrays: Sequence[Seen], given: Sizes, arguments: Mapping[str, Any]) -> Sizes | None:
    return match(((array.spec, array.shape) for array in arrays), given, arguments)


def _own_sizes(array: Seen) -> Sizes | None:
    sizes: Sizes = {}
    return sizes if bind(array.spec, array.shape, sizes) else None


def _mismatch(array: Seen, sizes: Sizes, arguments: Mapping[str, Any]) -> Mismatch:
    return recognise(array.spec, array.shape, sizes, arguments, real=not array.derived)


def _outvote(arrays: Sequence[Seen], given: Sizes, arguments: Mapping[str, Any]) -> list[Seen]:
    """Return the arrays that agree, once those that most others contradict are dropped."""
    claims = {
        array: {name: size for name, size in own.items() if name[0] != "#"}
        for array in arrays
        if (own := _own_sizes(array)) is not None
        and all(given.get(name, size) == size for name, size in own.items() if name[0] != "#")
    }
    votes: dict[str, Counter[Any]] = defaultdict(Counter)
    for own in claims.values():
        for name, size in own.items():
            votes[name][size] += 1

    def suspicion(array: Seen) -> tuple[int, bool, bool]:
        margin, others = 0, dict(given)
        for name, size in claims[array].items():
            rival = next((v for v in votes[name].most_common(2) if v[0] != size), None)
            allies = votes[name][size] - 1
            if rival:
                margin += rival[1] - allies
            if rival or allies:
                others[name] = rival[0] if rival and rival[1] > allies else size
        return margin, _mismatch(array, others, arguments).familiar, not array.derived

    for _ in range(_MOST_WEIGHED):
        disputed = next((name for name, sizes in votes.items() if len(sizes) > 1), None)
        if disputed is None:
            break
        # Arrays with one spec and one shape are equally suspect, so the last stands for all.
        suspects = {(a.spec, a.shape): a for a in claims if disputed in claims[a]}
        culprit = max(list(reversed(suspects.values()))[:_MOST_WEIGHED], key=suspicion)
        for name, size in claims.pop(culprit).items():
            votes[name] -= Counter([size])
    return list(claims)


def _leave_out(arrays: list[Seen], given: Sizes, arguments: Mapping[str, Any]) -> list[Seen]:
    """Return the arrays that agree where votes cannot tell, as for `n+1` against `n`."""
    options = []
    for place, array in enumerate(arrays if len(arrays) <= _MOST_WEIGHED else ()):
        rest = arrays[:place] + arrays[place + 1 :]
        if (sizes := _match(rest, given, arguments)) is not None:
            mismatch = _mismatch(array, sizes, arguments)
            options.append((mismatch.familiar, bool(mismatch.clashing_axes), place, rest))
    if options:
        return max(options)[-1]
    kept, agreed = [], given
    for array in arrays:
        if (sizes := _match([array], agreed, arguments)) is not None:
            kept.append(array)
            agreed = sizes
    return kept
