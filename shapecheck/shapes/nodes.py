"""A hint as a tree, and the walk that takes a value apart along it."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from threading import get_ident
from typing import TYPE_CHECKING, Any, NamedTuple

from shapecheck.shapes.arrays import ArrayHint, dtype_names, shape_of
from shapecheck.shapes.spec import Spec

if TYPE_CHECKING:
    from shapecheck.findings import DimensionRow, Operand, Shape


class UncheckedWarning(UserWarning):
    """A hint could not be enforced, so that part of a call went unchecked."""


@dataclass(eq=False, slots=True)
class Seen:
    """An array's shape beside its spec."""

    name: str
    spec: Spec
    shape: Shape
    derived: bool = False  # no real array, but a summary such as a network's layer sizes


class UnionHint(NamedTuple):
    """A union, of which more than one option has the right types."""

    options: list[list["Item"]]


class Headline(NamedTuple):
    """What is wrong, before it is known where."""

    statement: str
    aside: str = ""  # which commas set off: "W has 3 axes, not 2, in layer 1"
    is_long: bool = False  # a comma sets the place off, even without an aside

    def at(self, place: str | None) -> str:
        text = f"{self.statement}, {self.aside}" if self.aside else self.statement
        return f"{text}{',' if self.aside or self.is_long else ''} in {place}" if place else text


class TypeFault(NamedTuple):
    """Wrong whatever the sizes are: a finding, but for the function's name."""

    rule: str
    headline: Headline
    help: str | None = None
    tensor: str | None = None
    operands: tuple[Operand, ...] = ()
    notes: tuple[str, ...] = ()
    dimensions: tuple[DimensionRow, ...] = ()  # for a network, which has a table of its own


Item = Seen | UnionHint | TypeFault


@dataclass(eq=False)
class HintNode:
    """Takes any value. Each subclass takes fewer."""

    text: str = "Any"

    def look(self, value: Any, name: str) -> list[Item]:
        return []

    def children(self) -> Collection["HintNode"]:
        return ()

    def fits_outside(self, value: Any) -> bool:
        """Return whether a union's value was surely meant for this option."""
        return False

    def descendants(self) -> Iterator["HintNode"]:
        seen, stack = {self}, [self]
        while stack:
            yield (node := stack.pop())
            stack += [child for child in node.children() if child not in seen]
            seen.update(node.children())

    @property
    def has_arrays(self) -> bool:
        return any(isinstance(node, Shaped) for node in self.descendants())

    def wrong_type(self, value: Any, name: str, advice: str | None = None) -> list[Item]:
        got = "None" if value is None else f"of type {type(value).__name__}"
        headline = Headline(f"{name} is {got}", f"not {self.text}")
        return [fault(name, value, headline, self.text, advice)]


class Shaped(HintNode):
    """A node that binds sizes."""


def fault(
    name: str,
    value: Any,
    headline: Headline,
    wanted: str,
    advice: str | None = None,
    rule: str = "wrong-type",
    spec: str | None = None,
) -> TypeFault:
    from shapecheck.findings import Operand  # a call that passes pays nothing

    operand = Operand(name, shape_of(value), spec, f"expected {wanted}")
    return TypeFault(rule, headline, advice, name, (operand,))


def is_a(value: Any, kind: Any) -> bool:
    """Return `isinstance`, by class name: a cell's second run makes its classes anew."""
    name = (kind.__module__, kind.__qualname__)
    return any((base.__module__, base.__qualname__) == name for base in type(value).__mro__)


@dataclass(eq=False, kw_only=True)
class Plain(HintNode):
    """A hint that says nothing about shapes. It is typeguard's to judge."""

    hint: Any
    classes: tuple[type, ...] = ()  # whose instances surely fit, which saves asking
    strings: frozenset[str] = frozenset()  # likewise, the strings of a Literal

    def accepts(self, value: Any) -> bool:
        if isinstance(value, self.classes) or (type(value) is str and value in self.strings):
            return True
        if self.hint is type(None):
            return False
        if self.classes and is_a(value, self.hint):
            return True
        from typeguard import CollectionCheckStrategy, TypeCheckError, check_type

        try:
            every_item = CollectionCheckStrategy.ALL_ITEMS
            check_type(value, self.hint, collection_check_strategy=every_item)
        except TypeCheckError:
            return False
        return True

    def look(self, value: Any, name: str) -> list[Item]:
        if self.accepts(value):
            return []
        if self.strings and isinstance(value, str):
            return [fault(name, value, Headline(f"{name} is none of {self.text}"), self.text)]
        return self.wrong_type(value, name)


@dataclass(eq=False, kw_only=True)
class Array(Shaped):
    hint: ArrayHint

    def fits_outside(self, value: Any) -> bool:
        return self.hint.is_array(value)

    def look(self, value: Any, name: str) -> list[Item]:
        hint = self.hint
        if not hint.is_array(value) or (shape := shape_of(value)) is None:
            convertible = isinstance(value, list | tuple | int | float) and "ndarray" in self.text
            return self.wrong_type(value, name, f"use np.array({name})" if convertible else None)
        if hint.allows_dtype(value.dtype):
            return [Seen(name, hint.spec, shape)]
        dtype = dtype_names(value.dtype)[0]
        headline = Headline(f"{name} has the dtype {dtype}", f"not {hint.dtype_name}")
        usual = [dtype for dtype in hint.dtypes or () if isinstance(dtype, str)]
        advice = "widen the hint (Shaped takes any dtype)"
        if usual and "ndarray" in self.text:
            dtype = next((d for d in ("float64", "int64", "bool") if d in usual), usual[-1])
            advice = f'convert it with {name}.astype("{dtype}"), or {advice}'
        wanted = f"a dtype of {hint.dtype_name}"
        return [fault(name, value, headline, wanted, advice, "wrong-dtype", str(hint.spec))]


@dataclass(eq=False, kw_only=True)
class Tuple(HintNode):
    """`tuple[A, B]`, or a NamedTuple, for which a plain tuple of the same items will do."""

    items: list[HintNode]
    named: Any = None

    def children(self) -> Collection[HintNode]:
        return self.items

    def fits_outside(self, value: Any) -> bool:
        return is_a(value, self.named or tuple) or type(value) is tuple

    def look(self, value: Any, name: str) -> list[Item]:
        if not self.fits_outside(value):
            return self.wrong_type(value, name)
        fields = self.named._fields if self.named else ()
        if len(value) != len(self.items):
            count = f"{len(value)} item{'s' * (len(value) != 1)}"
            advice = f"it must hold ({', '.join(fields)})" if fields else None
            headline = Headline(f"{name} has {count}", f"not {len(self.items)}")
            return [fault(name, value, headline, self.text, advice)]
        names = [f"{name}.{field}" for field in fields] or [
            f"{name}[{place}]" for place in range(len(value))
        ]
        parts = zip(self.items, value, names, strict=True)
        return [item for node, part, path in parts for item in node.look(part, path)]


@dataclass(eq=False, kw_only=True)
class Each(HintNode):
    """A collection whose every item, or every value of a mapping, has one hint."""

    container: type
    item: HintNode
    key: HintNode | None = None

    def children(self) -> Collection[HintNode]:
        return (self.item,) if self.key is None else (self.key, self.item)

    def fits_outside(self, value: Any) -> bool:
        return isinstance(value, self.container)

    def look(self, value: Any, name: str) -> list[Item]:
        if not self.fits_outside(value):
            return self.wrong_type(value, name)
        items: list[Item] = []
        if self.key is not None:
            for place, (key, part) in enumerate(value.items()):
                label = repr(key) if isinstance(key, str | int) else f"<key {place}>"
                items += self.key.look(key, f"a key of {name}")
                items += self.item.look(part, f"{name}[{label}]")
        elif isinstance(value, Collection):
            for place, part in enumerate(value[:1] if isinstance(value, range) else value):
                items += self.item.look(part, f"{name}[{place}]")
        elif self.has_arrays:
            warnings.warn(
                f"the arrays in {name} ({self.text}) are not checked, because reading them could "
                "use them up. Put @checked on the generator that yields them",
                UncheckedWarning,
                stacklevel=1,
            )
        return items


@dataclass(eq=False, kw_only=True)
class RecordHint(HintNode):
    """A TypedDict's keys, or the attributes of a dataclass or other class."""

    kind: type
    fields: dict[str, HintNode]
    optional: set[str] = field(default_factory=set)
    keyed: bool = False

    def children(self) -> Collection[HintNode]:
        return self.fields.values()

    def fits_outside(self, value: Any) -> bool:
        return isinstance(value, self.kind) or is_a(value, self.kind)

    def present(self, value: Any) -> Mapping[str, Any]:
        if self.keyed:
            return {key: value[key] for key in self.fields if key in value}
        return {key: getattr(value, key) for key in self.fields if hasattr(value, key)}

    def look(self, value: Any, name: str) -> list[Item]:
        if not self.fits_outside(value):
            return self.wrong_type(value, name)
        present = self.present(value)
        items: list[Item] = []
        for key, node in self.fields.items():
            path = f"{name}[{key!r}]" if self.keyed else f"{name}.{key}"
            if key in present:
                items += node.look(present[key], path)
            elif key not in self.optional:
                headline = Headline(f"{path} is missing")
                items += [fault(path, None, headline, node.text, rule="missing-array")]
        return items


@dataclass(eq=False, kw_only=True)
class Either(HintNode):
    options: list[HintNode]

    def children(self) -> Collection[HintNode]:
        return self.options

    def fits_outside(self, value: Any) -> bool:
        return any(option.fits_outside(value) for option in self.options)

    def look(self, value: Any, name: str) -> list[Item]:
        looks = []
        for option in self.options:
            if not (items := option.look(value, name)):
                return []  # it binds no size, so no other option could let more through
            looks.append(items)
        viable = [items for items in looks if not any(isinstance(i, TypeFault) for i in items)]
        if viable:
            return viable[0] if len(viable) == 1 else [UnionHint(viable)]
        for option, items in zip(self.options, looks, strict=True):
            if option.fits_outside(value):
                return items
        return self.wrong_type(value, name)


@dataclass(eq=False)
class Again(HintNode):
    """Where a hint refers to itself. A value may refer to itself too."""

    target: HintNode = field(default_factory=HintNode)
    open_values: set[tuple[int, int]] = field(default_factory=set)

    def children(self) -> Collection[HintNode]:
        return (self.target,)

    def fits_outside(self, value: Any) -> bool:
        return self.target.fits_outside(value)

    def look(self, value: Any, name: str) -> list[Item]:
        visit = (get_ident(), id(value))
        if visit in self.open_values:
            return []
        self.open_values.add(visit)
        try:
            return self.target.look(value, name)
        finally:
            self.open_values.remove(visit)
