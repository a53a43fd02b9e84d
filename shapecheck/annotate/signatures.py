"""One general signature for all the calls of a function."""

from __future__ import annotations

import ast
import keyword
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from shapecheck.annotate import usage
from shapecheck.annotate.assertions import assertions
from shapecheck.annotate.log import LoggedCall
from shapecheck.annotate.naming import Sizes, SizeVariable
from shapecheck.annotate.stores import exits
from shapecheck.annotate.structures import Structure
from shapecheck.drivers.names import value_role
from shapecheck.shapes import ArrayHint
from shapecheck.shapes.spec import Named
from shapecheck.source.syntax import defaults

RESULT = "return"
_NETWORK_SIZES = ("n_x", "n_y", "m")  # which `Parameters` and its kin bind
_DTYPES = {"f": "Float", "i": "Int", "u": "UInt", "b": "Bool"}

_IMPORTED = ("Caches", "Gradients", "Parameters")
_PASSES = re.compile(r"forward|backward|propagation|prop|pass|^_+", re.IGNORECASE)

TypeBody = str | tuple[tuple[str, str], ...]  # an alias's hint, or a TypedDict's fields
Values = Sequence[Structure | None]  # in one place of a signature, for each call


@dataclass
class Vocabulary:
    """The names that one file's hints use, and the types that it has to define."""

    bound: Collection[str]  # names that the file already uses for something else
    used: dict[str, str] = field(default_factory=dict)  # each imported name, as it is spelt
    types: dict[TypeBody, str] = field(default_factory=dict)  # the name of each

    def __call__(self, name: str) -> str:
        spelt = name
        while spelt in self.bound:
            spelt += "_"
        self.used[name] = spelt
        return spelt

    def array(self, dtype: str, shape: str) -> str:
        return f'{self(dtype)}[{self("ndarray")}, "{shape}"]'

    def define(self, title: str, body: TypeBody) -> str:
        """Return the name of a type. Functions that need the same one share it."""
        if body not in self.types:
            names = (title + str(number) * (number > 1) for number in count(1))
            taken = {*self.bound, *self.types.values(), *_IMPORTED}
            self.types[body] = next(name for name in names if name not in taken)
        return self.types[body]


class ObservedSignature:
    def __init__(
        self,
        function: ast.FunctionDef,
        title: str,
        calls: Sequence[LoggedCall],
        existing: Mapping[str, ArrayHint | None],
        strings: Collection[str],
    ) -> None:
        """`existing` has the places that are hinted already, each with its shape if it has one."""
        self._function, self._calls, self._strings = function, calls, strings
        self.sizes = Sizes(title, [call.is_followed for call in calls])
        self._fixed: dict[SizeVariable, str] = {}
        self._reserved: set[str] = set()
        self._arrays = 0
        self._is_elementwise = _is_elementwise(calls)
        self._words = Vocabulary(())
        converted = usage.converted(function)
        names = [name for name in calls[0].arguments if name not in converted]
        places: dict[str, Values] = {n: [call.arguments[n] for call in calls] for n in names}
        places[RESULT] = [call.result for call in calls]
        self._hinted: dict[str, Values] = {}
        for name, values in places.items():  # a first draft of the hints, to find their sizes
            if name == RESULT:
                self._given = list(self.sizes.variables)
            if name in existing:
                self._adopt(existing[name], values)
            elif self._argument(name, values):
                self._hinted[name] = values
        self.sizes.name(self._fixed, self._reserved)

    @property
    def has_arrays(self) -> bool:
        """Return whether there is a new shape to hint."""
        return bool(self._arrays)

    @property
    def computes(self) -> bool:
        """Return whether its own lines make arrays, whose clashes `@checked` can explain."""
        return any(any(runs) for call in self._calls for runs in call.stores.values())

    def hints(self, vocabulary: Vocabulary) -> dict[str, str]:
        """Return the new hints by parameter, or none if there is no shape among them."""
        self._words = vocabulary
        places = self._hinted.items() if self._arrays else ()
        return {name: hint for name, values in places if (hint := self._argument(name, values))}

    def assertions(self, lines: Sequence[str]) -> dict[ast.Assign, str]:
        """Return the shape of each array that leaves the function where no hint reaches it."""
        found = exits(self._function, lines)
        return assertions(found, self._calls, self.sizes, self._given, self._promised())

    def _promised(self) -> set[str]:
        """Return the variables that the result's hint holds to more than a rank."""
        results = [call.result for call in self._calls]
        if RESULT not in self._hinted or not results[0]:
            return set()
        count = len(results[0].items) if results[0].kind == "tuple" else 0
        parts = [[r.items[i] if r and r.items else None for r in results] for i in range(count)]
        names = usage.result_names(self._function, count or 1)
        return {n for n, part in zip(names, parts or [results], strict=True) if self._is_held(part)}

    def _is_held(self, values: Values) -> bool:
        seen = [value for value in values if value]
        if not seen or len({(value.kind, len(value.axes), value.keys) for value in seen}) > 1:
            return False
        if seen[0].kind != "array":
            is_record = seen[0].kind == "dict" and all(k in self._strings for k in seen[0].keys)
            return is_record or seen[0].kind == "network"
        columns = [
            tuple(v.axes[i] if v else None for v in values) for i in range(len(seen[0].axes))
        ]
        found = list(filter(None, map(self.sizes.known, columns)))
        return len(columns) < 2 or any(v in self._given or not v.text.isidentifier() for v in found)

    def _adopt(self, hint: ArrayHint | None, values: Values) -> None:
        """Go on with the names of a hint that is there."""
        for place, axis in enumerate(hint.axes if hint else ()):
            if isinstance(axis, Named) and axis.name:
                self._reserved.add(axis.name)
                if all(v and v.kind == "array" and len(v.axes) == len(hint.axes) for v in values):  # type: ignore[union-attr]
                    self._fixed.setdefault(self._variable(values, place), axis.name)

    def _variable(self, values: Values, place: int) -> SizeVariable:
        return self.sizes.variable(tuple(value.axes[place] if value else None for value in values))

    def _argument(self, name: str, values: Values) -> str | None:
        kinds = {value.name if value.kind == "plain" else "" for value in values if value}
        if "" in kinds:
            return self._hint(values, name, is_argument=name != RESULT)
        if name == RESULT:
            return self._hint(values, name) if kinds != {"int"} else None
        if name in defaults(self._function.args) or len(kinds) > 1 or kinds == {"None"}:
            return None
        if value_role(name) in ("inputs", "labels"):  # one number here may be an array elsewhere
            return None
        # A rate that happens to be 1 may be 0.5 in the next call.
        is_free = kinds == {"int"} and name not in usage.counted(self._function)
        return None if is_free else self._hint(values, name)

    def _hint(self, values: Values, stem: str, *, is_argument: bool = False) -> str | None:
        present = [None if v is None or v.name == "None" else v for v in values]
        seen = [value for value in present if value]
        if len({(value.kind, value.kind == "network" and value.name) for value in seen}) != 1:
            return None
        hint = self._of_kind(present, seen, stem, is_argument)
        is_optional = any(value and value.name == "None" for value in values)
        return f"{hint} | None" if hint and is_optional else hint

    def _of_kind(
        self, values: Values, seen: list[Structure], stem: str, is_argument: bool
    ) -> str | None:
        match seen[0].kind:
            case "array":
                return self._array(values, seen, is_argument)
            case "network":
                return self._network(values, seen)
            case "tuple":
                return self._tuple(values, seen, stem)
            case "list":
                return self._list(seen)
            case "dict":
                return self._record(values, seen, stem)
            case "plain":
                names = {value.name for value in seen}
                names -= {"int"} if "float" in names else set()
                return names.pop() if len(names) == 1 else None
        return None

    def _array(self, values: Values, seen: list[Structure], is_argument: bool) -> str:
        shape = "*shape" if self._is_elementwise else "..."
        if len({len(value.axes) for value in seen}) == 1:
            shape = " ".join(self._variable(values, i).text for i in range(len(seen[0].axes)))
        text = self._shaped(_dtype(values, self._calls), shape)
        domains = {value.domain for value in seen}
        domain = domains.pop() if is_argument and len(domains) == 1 else None
        return f'{self._words("Annotated")}[{text}, "{domain}"]' if domain else text

    def _shaped(self, dtype: str, shape: str) -> str:
        self._arrays += 1
        return self._words.array(dtype, shape)

    def _network(self, values: Values, seen: list[Structure]) -> str:
        self._arrays += 1
        for place, name in enumerate(_NETWORK_SIZES[: max(len(value.axes) for value in seen)]):
            having = [value if value and len(value.axes) > place else None for value in values]
            self._reserved.add(name)
            self._fixed.setdefault(self._variable(having, place), name)
        return self._words(seen[0].name)

    def _tuple(self, values: Values, seen: list[Structure], stem: str) -> str | None:
        length = len(seen[0].items)
        if any(len(value.items) != length for value in seen):
            return None
        stems = usage.result_names(self._function, length) if stem == RESULT else [stem] * length
        items = self._items([[v and v.items[i] for v in values] for i in range(length)], stems)
        if not items:
            return None
        text = f"tuple[{', '.join(items)}]"
        return text if stem == RESULT else self._words.define(self._title(stem), text)

    def _items(self, items: list[Values], stems: Sequence[str]) -> list[str]:
        """Return a hint for each item of a tuple or a dict, or none if it holds no array."""
        before = self._arrays
        hints = list(map(self._hint, items, stems))
        return [hint or self._words("Any") for hint in hints if self._arrays > before]

    def _title(self, stem: str) -> str:
        """Return a name for a type, such as `LinearCache` for the `cache` of `linear_forward`."""
        stem = usage.result_names(self._function, 1)[0] if stem == RESULT else stem
        own = _PASSES.sub("", self._function.name).split("_") if stem == "cache" else []
        title = "".join(word[:1].upper() + word[1:] for word in [*own, *stem.split("_")])
        return title if title.isidentifier() and title not in _IMPORTED else f"Net{title}"

    def _list(self, seen: list[Structure]) -> str | None:
        """Return a list's hint. Its items are of different layers, so only rank and 1s are said."""
        items = [item for value in seen for item in value.items]
        if {(item.kind, item.name) for item in items} != {("array", "f")}:
            return None
        if len({len(item.axes) for item in items}) > 1 or any(item.is_data for item in items):
            return None
        columns = zip(*(item.axes for item in items), strict=True)
        shape = " ".join("1" if all(a.root.is_unit for a in each) else "_" for each in columns)
        return f"list[{self._shaped('Float', shape)}]"

    def _record(self, values: Values, seen: list[Structure], stem: str) -> str | None:
        """Return a dict's hint, unless its keys are computed, which would tie it to one depth."""
        keys = seen[0].keys
        if any(set(value.keys) != set(keys) for value in seen):
            return None
        if not all(key in self._strings and _is_field(key) for key in keys):
            return None
        items = self._items([[v and v.items[v.keys.index(k)] for v in values] for k in keys], keys)
        if not items:
            return None
        self._words("TypedDict")
        return self._words.define(self._title(stem), tuple(zip(keys, items, strict=True)))


def _is_field(key: str) -> bool:
    return key.isidentifier() and key.isascii() and not keyword.iskeyword(key)


def _dtype(values: Values, calls: Sequence[LoggedCall]) -> str:
    seen = [(value, call) for value, call in zip(values, calls, strict=True) if value]
    kinds = {value.name for value, _ in seen}
    if "g" in kinds:
        return "Shaped"
    if any(value.is_data and call.is_made_up for value, call in seen):
        return "Real" if kinds == {"f"} else "Shaped"
    if len(kinds) == 1:
        is_loose = kinds != {"f"} and any(value.is_data for value, _ in seen)
        return "Shaped" if is_loose else _DTYPES[kinds.pop()]
    return "Shaped" if "b" in kinds else "Real"


def _is_elementwise(calls: Sequence[LoggedCall]) -> bool:
    """Return whether all the arrays of each call have the same axes."""
    for call in calls:
        values = [*call.arguments.values(), *filter(None, [call.result])]
        arrays = [v for value in values for v in (value, *value.items) if v.kind == "array"]
        shapes = {
            tuple(a.root if call.is_followed and a.size > 1 else a.size for a in array.axes)
            for array in arrays
        }
        if len(shapes) > 1:
            return False
    return True
