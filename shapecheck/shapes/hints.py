"""Annotations read into trees of nodes."""

import collections
import dataclasses
import inspect
import re
import types
import typing
from collections import abc
from collections.abc import Callable, Hashable
from typing import Annotated, Any, ForwardRef, Literal, TypeVar, get_args, get_origin

import numpy as np

from shapecheck.errors import SpecError
from shapecheck.shapes.arrays import array_hint
from shapecheck.shapes.network_hints import NetworkHint, NetworkPart
from shapecheck.shapes.nodes import Again, Array, Each, Either, HintNode, Plain, RecordHint, Tuple
from shapecheck.shapes.scope import Scope, UnresolvedError

_QUALIFIERS = (Annotated, typing.Final, typing.Required, typing.NotRequired)
_MAPPINGS = (
    *(dict, abc.Mapping, abc.MutableMapping),
    *(collections.OrderedDict, collections.defaultdict, collections.ChainMap),
)
_COLLECTIONS = (
    *(list, set, frozenset, collections.deque, abc.Sequence, abc.MutableSequence, abc.Set),
    *(abc.MutableSet, abc.Collection, abc.ValuesView, abc.Iterable, abc.Iterator, abc.Generator),
)
# Arithmetic on arrays gives NumPy's scalars, where the author thinks of Python's.
_INTEGERS = (int, np.integer)
_REALS = (float, np.floating, *_INTEGERS)
_NUMBERS: dict[Any, tuple[type, ...]] = {
    bool: (bool, np.bool_),
    int: _INTEGERS,
    float: _REALS,
    complex: (complex, np.number, *_REALS),
    typing.SupportsFloat: _REALS,
    typing.SupportsInt: _REALS,
    typing.SupportsIndex: _INTEGERS,
}


def hint_text(hint: Any) -> str:
    text = hint.__name__ if isinstance(hint, type) else repr(hint)
    return re.sub(r"\b(?:\w+\.)+(?:<locals>\.)?(?=[A-Za-z_])", "", text).replace("NoneType", "None")


class Reader:
    """Reads the hints of one function, and keeps a list of what it could not."""

    def __init__(self) -> None:
        self.unresolved: list[str] = []  # worth another try once the module has loaded
        self.unsupported: list[str] = []
        self._open: dict[Hashable, Again] = {}
        self._done: dict[Hashable, HintNode] = {}

    def read(self, hint: Any, scope: Scope) -> HintNode:
        if isinstance(hint, str | ForwardRef):
            return self._text(hint if isinstance(hint, str) else hint.__forward_arg__, scope)
        if array := array_hint(hint):
            return Array(hint.__name__, hint=array)
        if hint in (Any, object, inspect.Parameter.empty, typing.Final, typing.NoReturn):
            return HintNode()
        if hint is typing.Self:
            return self._self(scope)
        if hint is None:
            hint = type(None)
        if (origin := get_origin(hint)) is not None:
            return self._generic(hint, origin, get_args(hint), scope)
        if isinstance(hint, type):
            return self._class(hint, scope)
        return self._other(hint, scope)

    def _once(self, key: Hashable, build: Callable[[], HintNode]) -> HintNode:
        """Return a node that may contain itself, built only once."""
        if key in self._open:
            return self._open[key]
        if key not in self._done:
            again = self._open[key] = Again()
            again.target = self._done[key] = build()
            again.text = again.target.text
            del self._open[key]
        return self._done[key]

    def _text(self, text: str, scope: Scope) -> HintNode:
        def build() -> HintNode:
            try:
                return self.read(scope.resolve(text), scope)
            except UnresolvedError as error:
                self.unresolved.append(str(error))
                return HintNode()

        return self._once((text, id(scope.module), scope.owner), build)

    def _self(self, scope: Scope) -> HintNode:
        if (owner := scope.owner) is not None:
            return self._once((typing.Self, owner), lambda: self.record(owner, scope))
        self.unresolved.append("Self stands outside a class")
        return HintNode()

    def _other(self, hint: Any, scope: Scope) -> HintNode:
        if _is_alias(hint):
            return self._once(hint, lambda: self._alias(hint, (), scope))
        if isinstance(hint, TypeVar):
            options = hint.__constraints__ or (hint.__bound__ or Any,)
            return Either(hint_text(hint), options=[self.read(o, scope) for o in options])
        if isinstance(hint, dataclasses.InitVar):
            if self.read(hint.type, scope).has_arrays:
                self.unsupported.append("an InitVar; put its hint on __post_init__")
            return HintNode()
        if isinstance(hint, typing.NewType):
            return self.read(hint.__supertype__, scope)
        if type(hint).__module__ in ("typing", "typing_extensions"):
            return Plain(hint_text(hint), hint=hint)
        name = getattr(hint, "__name__", None) or repr(hint)
        self.unsupported.append(f"{name} is not a type")
        return HintNode()

    def _alias(self, alias: Any, args: tuple[Any, ...], scope: Scope) -> HintNode:
        try:
            value = alias.__value__
        except NameError as error:
            self.unresolved.append(f"{alias} cannot be resolved ({error})")
            return HintNode()
        given = dict(zip(alias.__type_params__, args, strict=False))
        if given and (parameters := getattr(value, "__parameters__", ())):
            value = value[tuple(given.get(parameter, Any) for parameter in parameters)]
        return self.read(value, scope)

    def _generic(self, hint: Any, origin: Any, args: tuple[Any, ...], scope: Scope) -> HintNode:
        text = hint_text(hint)
        if part := next(
            (a for a in args if isinstance(a, NetworkPart) and origin is Annotated), None
        ):
            return NetworkHint(part.name, part=part)
        if origin in _QUALIFIERS or getattr(origin, "_name", None) == "ReadOnly":
            return self.read(args[0], scope)
        if _is_alias(origin):
            return self._once((origin, text), lambda: self._alias(origin, args, scope))
        if origin is Literal:
            return Plain(text, hint=hint, strings=frozenset(a for a in args if type(a) is str))
        if origin in (typing.Union, types.UnionType):
            options = [self.read(arg, scope) for arg in args]
            return Either(" | ".join(option.text for option in options), options=options)
        if origin in _MAPPINGS and len(args) == 2:
            key, item = (self.read(arg, scope) for arg in args)
            return Each(text, container=origin, key=key, item=item)
        if args and (origin in _COLLECTIONS or (origin is tuple and args[-1] is ...)):
            return Each(text, container=origin, item=self.read(args[0], scope))
        if origin is tuple and args and not any(map(_is_unpacked, args)):
            return Tuple(text, items=[self.read(arg, scope) for arg in args])
        return self._opaque(hint, origin, args, scope)

    def _opaque(self, hint: Any, origin: Any, args: tuple[Any, ...], scope: Scope) -> HintNode:
        """Return the node of a generic whose insides cannot be reached, such as `Queue[...]`."""
        inner = Reader()
        kinds = [arg for arg in args if isinstance(arg, type) or get_origin(arg)]
        if origin is not abc.Callable and any(inner.read(k, scope).has_arrays for k in kinds):
            self.unsupported.append(f"the arrays inside {hint_text(hint)} are out of reach")
        if not isinstance(origin, type) or origin is type:
            return Plain(hint_text(hint), hint=hint)
        return self._class(origin, scope)

    def _class(self, kind: type, scope: Scope) -> HintNode:
        if kind.__module__ == "jaxtyping" and hasattr(kind, "dtypes"):
            name = kind.__name__
            raise SpecError(f'{name} needs an array type and a shape: {name}[ndarray, "..."]')
        if getattr(kind, "leaftype", None) is not None:
            self.unsupported.append("sizes in a PyTree are not matched with other arguments")
        if _is_typed_dict(kind) or _is_named_tuple(kind) or dataclasses.is_dataclass(kind):
            node = self._once(kind, lambda: self.record(kind, scope))
            if isinstance(node, Again) or _is_typed_dict(kind) or node.has_arrays:
                return node
        classes = _NUMBERS.get(kind, () if getattr(kind, "_is_protocol", False) else (kind,))
        return Plain(hint_text(kind), hint=kind, classes=classes)

    def record(self, kind: Any, scope: Scope) -> RecordHint | Tuple:
        """Return the annotated fields of a class and of its bases."""
        fields: dict[str, HintNode] = {}
        optional = set(getattr(kind, "__optional_keys__", ()))
        for base in reversed(kind.__mro__):
            # A library's base class keeps its own attributes in order.
            ours = base.__module__ == kind.__module__ or dataclasses.is_dataclass(base)
            annotations = inspect.get_annotations(base) if ours or _is_named_tuple(base) else {}
            inside = scope.within(base) if annotations else scope
            for name, hint in annotations.items():
                if re.search(r"\b(ClassVar|KW_ONLY|_KW_ONLY_TYPE)\b", str(hint)):
                    continue
                fields[name] = self.read(hint, inside)
                if getattr(kind, name, ...) is None:
                    fields[name] = or_none(fields[name])
                # Python cannot see these two in an annotation that is kept as text.
                if marker := re.search(r"\b(Not)?Required\[", str(hint)):
                    (optional.add if marker[1] else optional.discard)(name)
        if _is_named_tuple(kind):
            for name, default in kind._field_defaults.items():
                if default is None and name in fields:
                    fields[name] = or_none(fields[name])
            return Tuple(
                kind.__name__, items=[fields.get(n, HintNode()) for n in kind._fields], named=kind
            )
        if _is_typed_dict(kind):
            return RecordHint(
                kind.__name__, kind=dict, fields=fields, optional=optional, keyed=True
            )
        return RecordHint(kind.__name__, kind=kind, fields=fields, optional=set(fields))


def or_none(node: HintNode) -> HintNode:
    """Return a hint that also takes None, as `x: Float[...] = None` surely means."""
    nothing = Plain("None", hint=type(None), classes=(type(None),))
    options = node.options if isinstance(node, Either) else [node]
    return Either(node.text, options=[nothing, *options])


def _is_alias(hint: Any) -> bool:
    return type(hint).__name__ == "TypeAliasType"  # typing's, or typing_extensions'


def _is_unpacked(hint: Any) -> bool:
    return get_origin(hint) is typing.Unpack or getattr(hint, "__unpacked__", False)


def _is_typed_dict(kind: type) -> bool:
    return issubclass(kind, dict) and hasattr(kind, "__total__")


def _is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")
