"""The arguments of a call: for each parameter, one of the offers.

`call_text` serves any function: put what it may be given into `draft.values` first.
"""

from __future__ import annotations

import re
from functools import partial
from inspect import Parameter

import numpy as np

from shapecheck.drivers.functions import Function
from shapecheck.drivers.guessed import offers
from shapecheck.drivers.guessed.draft import DeadEndError, DriverDraft, Switch, Value
from shapecheck.drivers.guessed.offers import BLIND, NAMED, SIZES, USED, ArgumentRequest, Offers
from shapecheck.drivers.guessed.probe import arrays_in
from shapecheck.drivers.names import value_role, words

_DEFAULT, _AUTHORS = "its default", "the author's"
_DATA = ("inputs", "labels", "pairs")
_GIVEN_THOUGH_OPTIONAL = (*SIZES, *_DATA, "sizes", "count", "batch")
_SWITCHED_ON = {"penalty": "0.7", "keep": "0.8", "drop": "0.2"}
_MOST_OBJECTS = 8  # in one driver, since constructors may ask for one another


def call_text(draft: DriverDraft, function: Function, given: dict[str, str] | None = None) -> str:
    """Return the arguments of a call, in brackets. `given` has texts for some parameters."""
    call, given = _Call(draft, function), given or {}
    texts, passed, by_keyword = [], {}, False
    for parameter in function.parameters:
        text = given.get(parameter.name) or call.argument(parameter)
        by_keyword |= parameter.default is not parameter.empty
        by_keyword |= parameter.kind is parameter.KEYWORD_ONLY
        if text is not None:
            passed[parameter.name] = text
            star = "*" if parameter.kind is parameter.VAR_POSITIONAL else ""
            texts.append(f"{parameter.name}={text}" if by_keyword else star + text)
    draft.last_called, draft.passed = function, passed
    draft.has_used_labels |= any("Y" in re.findall(r"\w+", text) for text in passed.values())
    return f"({', '.join(texts)})"


def construction(draft: DriverDraft, kind: type, given: dict[str, str] | None = None) -> str:
    """Return an expression that makes an object of one of the learner's classes."""
    constructor = draft.outline.constructor(kind)
    arguments = call_text(draft, constructor, given) if constructor else "()"
    return draft.outline.classes[kind] + arguments


def instance(draft: DriverDraft, kind: type, name: str | None = None) -> str:
    """Return the driver's variable for an object of this class, which is made if need be."""
    if kind not in draft.objects:
        if len(draft.objects) > _MOST_OBJECTS:
            raise DeadEndError("too many objects")
        draft.objects[kind] = name = draft.variable(name, "_".join(words(kind.__name__)))
        made = draft.define(name, construction(draft, kind), "object")
        draft.is_certain &= not _is_second_model(draft, made)
    return draft.objects[kind]


def _is_second_model(draft: DriverDraft, made: Value) -> bool:
    """Return whether an object has drawn weights of its own, beside those from a builder."""
    built = [value.live for value in draft.model if value.text not in draft.objects.values()]
    first, second = (
        {id(array) for array in arrays_in(live, "").values() if array.ndim > 1 and array.any()}
        for live in (built, made.live)
    )
    return bool(first and second) and first.isdisjoint(second)


class _Call:
    def __init__(self, draft: DriverDraft, function: Function) -> None:
        self.draft, self.function = draft, function
        self.given: list[str] = []
        self.roles = {p.name: self._role(p.name) for p in function.parameters}
        # A value that the function asks for by name is kept for that parameter.
        self.promised = {v.text: v.name for v in draft.values if v.name in self.roles}

    def _role(self, name: str) -> str | None:
        role = value_role(name)
        if role == "pairs" and "labels" in map(value_role, self.function.required):
            return "inputs"
        if role in (*_DATA, "output") and self.function.usage(name).has("size"):
            return "n_in" if role == "inputs" else "n_out"
        return role

    def argument(self, parameter: Parameter) -> str | None:
        """Return the text for one parameter, or None to leave it at its default."""
        draft, name, role = self.draft, parameter.name, self.roles[parameter.name]
        setting = role if role in _SWITCHED_ON else name
        default = repr(parameter.default) if offers.is_setting(parameter.default) else None
        shared = draft.switches[setting].value if setting in draft.switches else None
        if shared := draft.choices.get(f"switch {setting}", shared):
            return None if shared == default else str(shared)
        request = ArgumentRequest(draft, self.function, parameter, role, self.given)
        found = self._offers(request) or {"a gap": (BLIND, "...")}
        key = f"{self.function.title}({name})"
        costs = {label: cost for label, (cost, _) in found.items()}
        # A size may be wrong though the call that took it ran.
        label = draft.choose(key, costs, stage=0 if request.is_size else None)
        made = found[label][1]
        text = None if label == _DEFAULT else made if isinstance(made, str) else made()
        self._take(label, found)
        if text and (request.is_size or label.startswith("global")) and not self.function.owner:
            draft.constants[name] = text
        if label in SIZES and text:
            draft.sizes_given.append(int(text))
            draft.size_choices[int(text)] = key
        if (value := text or default) and (others := _other_values(request, value)):
            is_ours = label not in (_DEFAULT, _AUTHORS) and value.startswith("'")
            used = tuple(offers.authors_arguments(self.function, name))
            draft.switches[setting] = Switch(name, value, others, is_ours, used)
        return text

    def _take(self, label: str, found: Offers) -> None:
        draft, cost = self.draft, found[label][0]
        self.given.append(label)
        draft.has_blind_guess |= cost >= BLIND
        if any(v.text == label for v in draft.values if v.role == "upstream"):
            draft.is_seeded_by_us = True
            if draft.data.n_out == 1 in draft.sizes_given:
                raise DeadEndError("one unit would hide a wrong shape")
        # Two arrays of one shape, such as Z1 and A1, cannot be told apart by running the code.
        shapes = {v.text: v.live.shape for v in draft.values if isinstance(v.live, np.ndarray)}
        rivals = [k for k in found if k != label and shapes.get(k, 0) == shapes.get(label)]
        draft.is_certain &= all(found[rival][0] >= cost + 0.9 for rival in rivals)

    def _offers(self, request: ArgumentRequest) -> Offers:
        name, role, parameter = request.parameter.name, request.role, request.parameter
        values = [value for value in self.draft.values if offers.fits(value.live, request.usage)]
        # A result that is called y is the output only if another parameter takes the labels.
        is_data = role in _DATA and list(self.roles.values()).count(role) == 1
        if (exact := [value.text for value in values if value.name == name]) and not is_data:
            return {exact[-1]: (NAMED, exact[-1])}
        if name in self.draft.constants:
            return {"as before": (NAMED, self.draft.constants[name])}
        if role == "held out" and (reused := _held_out(name)) and name in self.function.required:
            return {f"{reused} again": (NAMED, reused)}
        authors = None if role in (*_DATA, "quiet") else self._authors(name)
        if request.is_size and (theirs := self._their_sizes(parameter, authors)):
            return theirs
        found = offers.results(request, [v for v in values if self._is_free(v, name)])
        for source in (offers.numbers, offers.strings, offers.functions, offers.containers):
            found |= source(request)
        found |= offers.variables(request) | _objects(request)
        if parameter.default is not parameter.empty:
            extra = 0 if role in _GIVEN_THOUGH_OPTIONAL else 2
            found = {k: (cost + extra, text) for k, (cost, text) in found.items()}
            found[_DEFAULT] = (0.5, "")
        if authors and not request.is_size:
            is_ours = role in ("count", "batch", "rate", "examples") or request.usage.has("count")
            found[_AUTHORS] = (2.5 if is_ours else -0.5, authors)
        # With evidence for one offer, a blind one could only make wrong code run.
        best = min((cost for cost, _ in found.values()), default=BLIND)
        limit = BLIND + 1.5 if _DEFAULT in found else BLIND - 0.4
        return {k: offer for k, offer in found.items() if best > USED + 0.5 or offer[0] < limit}

    def _authors(self, name: str) -> str | None:
        return next(iter(offers.authors_arguments(self.function, name)), None)

    def _is_free(self, value: Value, name: str) -> bool:
        if value.text in self.given or self.promised.get(value.text, name) != name:
            return False
        if self.function.owner and value.text == self.draft.objects.get(self.function.owner):
            return False  # it is `self` already
        if value.role != "upstream":
            return True
        # A backward pass starts from the labels, or from a gradient, and never from both.
        usages = (self.function.usage(other) for other in self.roles)
        takes_labels = any(usage.is_compared and not usage.is_multiplied for usage in usages)
        return self.roles[name] == "gradients" or not ("Y" in self.given or takes_labels)

    def _their_sizes(self, parameter: Parameter, authors: str | None) -> Offers:
        """Return the author's own size, if this trial is to use those."""
        if not authors and parameter.default is parameter.empty:
            return {}
        # Another list, such as an activation for each layer, may be tied to the depth.
        others = [p for p in self.function.parameters if p is not parameter]
        texts = [self._authors(p.name) or repr(p.default) for p in others]
        is_tied = any(re.match(r"[\[(]\s*['A-Za-z]", text) for text in texts)
        if self.draft.choose("sizes", {"ours": 2 * is_tied, "theirs": 1}, stage=0) == "ours":
            self.draft.is_certain &= not is_tied
            return {}
        return {_AUTHORS: (NAMED, authors)} if authors else {_DEFAULT: (NAMED, "")}


def _held_out(name: str) -> str | None:
    """Return the training data that can stand for validation data of this name."""
    role = value_role("_".join(word for word in words(name) if value_role(word) != "held out"))
    return {"inputs": "X", "labels": "Y"}.get(role or "")


def _objects(request: ArgumentRequest) -> Offers:
    """Offer an object of each class that has the attributes which the function reads."""
    outline, wanted = request.draft.outline, set(request.usage.details("attribute"))
    found: Offers = {}
    for kind, lacking in outline.providers(wanted, request.function.owner).items():
        if spelt := outline.classes.get(kind):
            methods = outline.methods[kind].values()
            cost = USED + lacking + any(method.is_stub for method in methods)
            # A container of layers is a better network than one of its layers.
            cost += 0.3 * any(method.own_products for method in methods)
            found[spelt] = (cost, partial(instance, request.draft, kind, request.parameter.name))
    return found


def _other_values(request: ArgumentRequest, current: str) -> list[str]:
    """Return the values that would switch on code which the current one leaves unused."""
    role, usage = request.role, request.usage
    others: list[str] = []
    if current.startswith("'"):
        others = [repr(choice) for choice in usage.details("choice")]
        others = ["'any other'"] if others == [current] else others  # the branch under `else`
    elif current == "False":
        others = ["True"] if role != "quiet" and usage.has("flag") else []
    elif role in _SWITCHED_ON and current != "True":
        others = [_SWITCHED_ON[role]]
    elif role is None and current in ("0", "0.0", "1.0") and usage.has("arithmetic"):
        others = ["0.8"]
    return others
