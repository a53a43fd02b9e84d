"""What the text of an author's functions says about the way in which they hand things on."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from shapecheck.assignments.course import names
from shapecheck.assignments.course.cases import MOST_OUTPUTS
from shapecheck.assignments.course.names import Design
from shapecheck.assignments.course.skeleton import kind_named, role_named
from shapecheck.assignments.functions import DeclaredFunction, LoadedCode
from shapecheck.assignments.unfinished import unfinished
from shapecheck.source.syntax import called_name, walk

_GRADIENTS = ["dA_prev", "dW", "db"]
_LINEAR_CACHE = ["A_prev", "W", "b"]
_WEIGHTS_KEY = re.compile(r"W(\d|\{.*\}|%.)?")
_LONGEST_SPELLING = 12  # "leaky_relu"; a longer string is a message


@dataclass
class CourseCode:
    code: LoadedCode
    functions: Mapping[str, DeclaredFunction]  # by the course's names

    def own_name(self, name: str) -> str:
        return self.functions[name].name if name in self.functions else name

    def spellings(self, *parts: str) -> dict[str, str]:
        """The activations that these functions name in strings, each as it is spelt there."""
        strings = [
            s for part in parts if part in self.functions for s in self.functions[part].strings
        ]
        short = [text for text in reversed(strings) if len(text) < _LONGEST_SPELLING]
        return {kind: text for text in short if (kind := kind_named(text))}

    @cached_property
    def spelt(self) -> dict[str, dict[str, str]]:
        """For each of the two layer functions, the strings that its caller passes."""
        pairs = ((names.LAYER, names.FORWARD), (names.LAYER_BACK, names.BACKWARD))
        return {layer: self.spellings(layer) | self.spellings(whole) for layer, whole in pairs}

    def kinds(self, design: Design) -> tuple[str, str, tuple[str, ...]]:
        """The hidden and the output activation that the author aims at, and all to be tried."""
        asked = self.spellings(names.FORWARD, names.BACKWARD) or {
            kind: text
            for kind, text in self.spellings(names.LAYER, names.LAYER_BACK).items()
            if kind in ("relu", "sigmoid")
        }
        forward = self.functions.get(names.FORWARD)
        named = {*asked, *map(kind_named, forward.mentions if forward else ())}
        hidden = next((kind for kind in design.hidden if kind in named), design.hidden[0])
        is_softmax = "softmax" in named and "softmax" in design.outputs
        output = "softmax" if is_softmax else design.outputs[0]
        if len(design.hidden) == 1:
            # The last layer may be written out in the whole pass, with no branch of its own.
            is_inline = output not in asked and (output in named or output == "linear")
            return hidden, output, (hidden,) if is_inline else (hidden, output)
        return hidden, output, tuple(sorted(asked)) or (hidden, output)

    def outputs(self, output: str) -> int:
        """The width of the last layer: the one that an assert insists on, if any does."""
        forward = self.functions.get(names.FORWARD)
        asserts = [n for n in (forward.statements if forward else ()) if isinstance(n, ast.Assert)]
        constants = [n.value for a in asserts for n in walk(a) if isinstance(n, ast.Constant)]
        widths = [value for value in constants if type(value) is int and 2 < value <= MOST_OUTPUTS]
        return widths[0] if widths else 3 if output == "softmax" else 1

    def has_course_keys(self) -> bool:
        """Whether the parameters are a dict with W1, b1 and so on, as far as anything shows."""
        whole = [self.functions.get(n) for n in (names.FORWARD, names.INITIALISE, names.UPDATE)]
        strings = (text for function in whole if function for text in function.strings)
        if any(_WEIGHTS_KEY.fullmatch(text) for text in strings):
            return True
        return not any(function and not unfinished(function) for function in whole[:2])

    def gradient_order(self, name: str) -> list[str]:
        """The order in which a layer's backward function returns dA_prev, dW and db."""
        other = names.LINEAR_BACK if name == names.LAYER_BACK else names.LAYER_BACK
        for source in (self._returned(name), self._unpacked(name), self._returned(other)):
            kinds = [role_named((item or "").removeprefix("d").lstrip("_")) for item in source]
            order = [f"d{kind}" if kind in ("W", "b") else "dA_prev" for kind in kinds]
            if sorted(order) == sorted(_GRADIENTS):
                return order
        return _GRADIENTS

    def has_own_results(self, name: str) -> bool:
        """Whether a layer's backward function and its caller agree on other than three results."""
        count = len(self._returned(name))
        return count not in (0, len(_GRADIENTS)) and count == len(self._unpacked(name))

    @cached_property
    def cache_order(self) -> list[str]:
        """The order in which linear_backward takes A_prev, W and b out of its cache."""
        reader = self.functions.get(names.LINEAR_BACK)
        for node in reader.statements if reader else ():
            match node:
                case ast.Assign([ast.Tuple(items)], ast.Name()):
                    order = [role_named(getattr(item, "id", "")) or "" for item in items]
                    if sorted(order) == sorted(_LINEAR_CACHE):
                        return order
        return _LINEAR_CACHE

    def returns_cache(self, name: str) -> bool:
        """Whether a forward function's callers expect a cache beside its result."""
        if returned := self._returned(name):
            return len(returned) > 1 or bool(self._unpacked(name))
        is_called = name in names.ACTIVATIONS and self.first_call(name)
        return bool(self._unpacked(name)) or not is_called

    def first_call(self, name: str) -> tuple[DeclaredFunction, ast.Call] | None:
        for function in self.callers(name):
            for node in walk(function.node) if function.node else ():
                if isinstance(node, ast.Call) and called_name(node) == self.own_name(name):
                    return function, node
        return None

    def callers(self, name: str) -> Iterator[DeclaredFunction]:
        return (f for f in self.functions.values() if self.own_name(name) in f.mentions)

    def _returned(self, name: str) -> list[str | None]:
        return self.functions[name].returns if name in self.functions else []

    def _unpacked(self, name: str) -> list[str | None]:
        """The names that some caller gives to the items of this function's result."""
        for function in self.callers(name):
            for node in function.statements:
                match node:
                    case ast.Assign([ast.Tuple(items)], ast.Call() as call):
                        if called_name(call) == self.own_name(name):
                            return [getattr(item, "id", None) for item in items]
        return []
