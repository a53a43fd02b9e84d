"""What each parameter of a backward pass may be given. Names only order the guesses."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from shapecheck.gradients.nested import floats_in
from shapecheck.gradients.pairs.calls import Binding, Given, PairCall, PassResults, Plan
from shapecheck.gradients.pairs.results import of_parts
from shapecheck.gradients.signatures import parameters_of

UPSTREAM = re.compile(
    r"grad|delta|err|upstream|diff|deriv|^d(?!ata|im|rop|ecay|ilat)|^(g|top)(_|$)"
)
_INPUT_SHAPE = re.compile(r"((x|in|orig|prev|old|im|a_prev)\w*)?shape$")
_CACHE = re.compile(r"cach|ctx|context|memo|saved|state")
LABELS_NAME = re.compile(r"^(y|t|ys|gt)$|target|label|true|truth|expected|actual")
_OUTPUT = re.compile(r"out|pred|prob|^[ayp]$")
_RATE = re.compile(r"^(lr|alpha|eta|l_?r\w*)$|rate|step_?size")
_PENALTY = re.compile(r"reg|lam|decay|^l[12]|momentum")
_NAMED, _LIKELY, _BLIND = 0.0, 1.0, 2.0  # the cost of a guess, by the evidence for it
_WIDTH = 12


class BindingGuess(NamedTuple):
    binding: Binding  # a name that starts with "=" is passed as a keyword
    doubt: float  # the cost of its least likely part

    @property
    def is_likely(self) -> bool:
        return self.doubt < _BLIND

    @property
    def is_named(self) -> bool:
        return self.doubt < _LIKELY

    def rules_out(self, other: BindingGuess) -> bool:
        """Return whether, once this one has run, the other could be right only by chance."""
        if other.is_likely or not self.parts("upstream"):
            return False
        takers = (name for name, given in self.binding.items() if given.kind == "upstream")
        takes_gradient = any(UPSTREAM.search(name.lower().lstrip("=")) for name in takers)
        return self.is_named or (takes_gradient and _lacks_upstream(other.binding))

    def parts(self, kind: str) -> list[Any]:
        return [given.key for given in self.binding.values() if given.kind == kind]

    def plan(self, sent: dict[str, Any], scale: float = 1.0) -> Plan:
        """Return this call of the backward pass, with any upstream gradient scaled."""
        if self.parts("upstream"):
            sent = {path: upstream * scale for path, upstream in sent.items()}
        return lambda _: (self.binding, sent)


def guesses(call: PairCall, outcome: PassResults) -> list[BindingGuess]:
    """Return the likeliest ways to call the backward pass, the best first."""
    if call.backward is None:
        return [BindingGuess({}, _NAMED)]
    listed = parameters_of(call.backward)
    beam: list[tuple[float, float, Binding]] = [(0.0, 0.0, {})]
    for position, parameter in enumerate(listed):
        has_default = parameter.default is not parameter.empty
        is_optional = has_default or parameter.kind is parameter.VAR_POSITIONAL
        offers = list(_offers(call, outcome, parameter.name, position))
        if is_optional:
            offers = [offer for offer in offers if offer[0] <= (_LIKELY if not position else 0.4)]
        is_keyword = has_default or parameter.kind is parameter.KEYWORD_ONLY
        key = f"={parameter.name}" if is_keyword else parameter.name
        grown = [
            (total + cost, max(worst, cost), binding | {key: given})
            for total, worst, binding in beam
            for cost, given in offers
            if _fits_beside(given, binding)
        ]
        if has_default or not grown:
            grown += [(total + 0.45, worst, binding) for total, worst, binding in beam]
        beam = sorted(grown, key=lambda each: each[0])[: 2 * _WIDTH]
    found = [(total + 0.6 * _lacks_upstream(b), BindingGuess(b, worst)) for total, worst, b in beam]
    return [guess for _, guess in sorted(found, key=lambda each: each[0])][:_WIDTH]


def _fits_beside(given: Given, binding: Binding) -> bool:
    kinds = [each.kind for each in (given, *binding.values())]
    if "labels" in kinds and kinds.count("labels") + kinds.count("upstream") > 1:
        return False
    return given.kind == "value" or given not in binding.values()


def _lacks_upstream(binding: Binding) -> bool:
    return all(given.kind not in ("upstream", "labels") for given in binding.values())


def _offers(
    call: PairCall, outcome: PassResults, name: str, position: int
) -> Iterator[tuple[float, Given]]:
    word = name.lower()
    is_loss = len(call.arguments) > 1 and any(LABELS_NAME.search(x.lower()) for x in call.arguments)
    is_loss = is_loss and len(parameters_of(call.backward or call.forward)) >= len(call.arguments)
    if _RATE.search(word):
        yield _NAMED + 0.1, Given("value", 0.1)
    elif _PENALTY.search(word):
        yield _NAMED + 0.5, Given("value", 0.0)
    else:
        yield _BLIND + 1.5, Given("value", 1)
    for place, argument in enumerate(call.arguments):
        is_same = argument.lower() == word
        is_alike = bool(LABELS_NAME.search(word)) == bool(LABELS_NAME.search(argument.lower()))
        cost = _NAMED if is_same else _BLIND + (not is_alike) / 2 + abs(place - position) / 10
        if is_loss and place == position and is_alike and not is_same:
            cost = _NAMED + 0.05  # a loss's passes take the same, whatever they call it
        yield cost, Given("argument", argument)
        if (
            _INPUT_SHAPE.match(word)
            and not is_same
            and isinstance(call.arguments[argument], np.ndarray)
        ):
            yield _LIKELY + place / 10, Given("shape", argument)
        if is_loss and place == position and not is_same and name not in call.shown:
            yield _BLIND + 0.2, Given("softmax", argument)
    if position and not UPSTREAM.search(word):  # a gradient that is never read is a fault
        yield from ((_LIKELY, Given("value", value)) for value in call.settings.get(name, ()))
    if name in call.shown:
        yield _NAMED - 0.05, call.shown[name]
    for attribute, value in outcome.kept.items():
        is_new = all(value is not each for each in (*outcome.parts, *call.arguments.values()))
        if is_new and not isinstance(value, float) and floats_in(value):
            is_same = attribute.lower().strip("_") == word and not UPSTREAM.search(word)
            is_output = bool(_OUTPUT.search(attribute.lower()))
            cost = _NAMED + 0.3 if is_same else _BLIND + 0.3 * (not is_output)
            yield cost, Given("kept", attribute)
    yield from _of_result(call, outcome, name, position)


def _of_result(
    call: PairCall, outcome: PassResults, name: str, position: int
) -> Iterator[tuple[float, Given]]:
    word, last = name.lower(), len(outcome.parts) - 1
    is_upstream, is_cache = bool(UPSTREAM.search(word)), bool(_CACHE.search(word))
    for index in range(last + 1):
        own = (call.returned[index] or "") if len(call.returned) > last else ""
        if own.lower() == word or (is_cache and index == last):
            yield _NAMED + 0.2 * (index == 0), Given("part", index)
        else:
            yield _BLIND - 0.5 * (index == last > 0 < position) + index / 20, Given("part", index)
        if not (size := sum(array.size for array in of_parts(outcome.outputs, [index]).values())):
            continue
        if own and word in (f"d{own.lower()}", f"d_{own.lower()}", f"grad_{own.lower()}"):
            cost = _NAMED
        elif is_upstream:
            cost = _NAMED + 0.1 + 0.3 * min(index, 1) + 0.02 * abs(index - position)
        else:
            cost = _LIKELY + is_cache + index + (position > 0) / 2
        # A loss starts the backward pass, so its own gradient is 1.
        yield cost, Given("value", 1.0) if size == 1 else Given("upstream", index)
        if LABELS_NAME.search(word) and size > 1:
            yield _NAMED + 0.5 + index / 10, Given("labels", index)
    if last and is_cache:
        yield _LIKELY, Given("result")
