"""What a function's annotations promise."""

import inspect
import threading
import typing
import warnings
from collections import abc
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from shapecheck.errors import SpecError
from shapecheck.shapes.hints import Reader, or_none
from shapecheck.shapes.network_hints import EXAMPLES, LAYER_SIZES, NetworkHint
from shapecheck.shapes.nodes import Array, Each, HintNode, RecordHint, Tuple, UncheckedWarning
from shapecheck.shapes.scope import Scope, UnresolvedError
from shapecheck.shapes.spec import Axis, Computed, Named

PREPARING = threading.RLock()
_STREAMS = (
    *(abc.Iterable, abc.Iterator, abc.Generator),
    *(abc.AsyncIterable, abc.AsyncIterator, abc.AsyncGenerator),
)


class Contract:
    """The hints that one call is held to. Outside any checked function there are none."""

    def __init__(self, qualified_name: str = "", body: Any = None) -> None:
        self.name = qualified_name.rpartition("<locals>.")[2]
        self.body = body  # the function under any decorators
        self.parameters: dict[str, HintNode] = {}
        self.result = self.yielded = HintNode()


class FunctionContract(Contract):
    """The hints of a function, read at once, and again at the first call if a name was missing."""

    def __init__(self, function: Any, scope: Scope) -> None:
        name = getattr(function, "__qualname__", type(function).__name__)
        super().__init__(name, inspect.unwrap(function))
        self.function = function
        self._scope: Scope | None = scope  # it holds frames, so it goes as soon as it can
        self._read(last_try=False)

    def prepare(self) -> None:
        if self._scope is not None:
            with PREPARING:
                self._read(last_try=True)

    def _read(self, last_try: bool) -> None:
        if self._scope is None:
            return
        reader = Reader()
        try:
            names = self._read_hints(reader, self._scope.finished() if last_try else self._scope)
            if reader.unresolved and not last_try:
                return
            self._require_known_names(names, complete=not reader.unresolved)
        except SpecError as error:
            raise SpecError(f"in {self.name}(): {error}") from None
        for problem in dict.fromkeys(reader.unresolved + reader.unsupported):
            self.warn(problem)
        self._scope = None

    def warn(self, problem: str) -> None:
        code = getattr(self.body, "__code__", None)
        place = (code.co_filename, code.co_firstlineno) if code else (self.body.__module__, 1)
        message = f"part of {self.name}() is not checked: {problem}"
        warnings.warn_explicit(message, UncheckedWarning, *place)

    def _read_hints(self, reader: Reader, scope: Scope) -> list[str]:
        self.signature = inspect.signature(self.function)
        self.parameters = {
            name: _parameter_node(parameter, reader, scope)
            for name, parameter in self.signature.parameters.items()
            if parameter.annotation is not parameter.empty
        }
        hint = self.signature.return_annotation
        streams = inspect.isgeneratorfunction(self.body) or inspect.isasyncgenfunction(self.body)
        if _flavour(self.function) != _flavour(self.body):
            # Another decorator, such as contextmanager, has changed what a call gives back.
            if reader.read(hint, scope).has_arrays:
                reader.unsupported.append("its result; put @checked directly above the def")
        elif streams:
            args = _arguments_of(hint, _STREAMS, reader, scope)
            self.yielded = reader.read(args[0], scope) if args else HintNode()
            self.result = reader.read(args[2], scope) if len(args) == 3 else HintNode()
            if not args and reader.read(hint, scope).has_arrays:
                reader.unsupported.append("what it yields; write the hint as Iterator[...]")
        else:
            self.result = reader.read(hint, scope)
        return list(self.signature.parameters)

    def _require_known_names(self, arguments: list[str], complete: bool) -> None:
        axes = [a for n in (*self.parameters.values(), self.result, self.yielded) for a in _axes(n)]
        sizes = {axis.name for axis in axes if isinstance(axis, Named)}
        for axis in axes:
            if not isinstance(axis, Computed):
                continue
            for name in sorted(axis.argument_names - set(arguments)):
                raise SpecError(f'"{axis.name}" uses {name}, but no argument has that name')
            for name in sorted(axis.size_names - sizes if complete else ()):
                advice = f". For the argument, write {{{name}}}" if name in arguments else ""
                raise SpecError(f'"{axis.name}" uses {name}, but no axis has that name{advice}')


class FieldContract(FunctionContract):
    """The annotated fields of a class, as if they were the arguments that made it."""

    def _read_hints(self, reader: Reader, scope: Scope) -> list[str]:
        record = reader.record(self.function, scope)
        if isinstance(record, Tuple):
            self.parameters = dict(zip(self.function._fields, record.items, strict=True))
        else:
            self.parameters = record.fields
        return [*self.parameters, "self"]

    def arguments(self, instance: Any) -> Mapping[str, Any]:
        fields = {n: getattr(instance, n) for n in self.parameters if hasattr(instance, n)}
        return {**fields, "self": instance}


def _flavour(function: Callable[..., Any]) -> tuple[bool, ...]:
    tests = (inspect.isgeneratorfunction, inspect.isasyncgenfunction, inspect.iscoroutinefunction)
    return tuple(test(function) for test in tests)


def _arguments_of(
    hint: Any, origins: tuple[Any, ...], reader: Reader, scope: Scope
) -> tuple[Any, ...]:
    """Return what stands in the brackets, where the hint is one of `origins`."""
    try:
        while isinstance(hint, str) or hasattr(hint, "__value__"):
            hint = scope.resolve(hint) if isinstance(hint, str) else hint.__value__
    except UnresolvedError as error:
        reader.unresolved.append(str(error))
    return typing.get_args(hint) if typing.get_origin(hint) in origins else ()


def _parameter_node(parameter: inspect.Parameter, reader: Reader, scope: Scope) -> HintNode:
    hint = parameter.annotation
    if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        node = reader.read(hint, scope)
        return or_none(node) if parameter.default is None else node
    if unpacked := _arguments_of(hint, (typing.Unpack,), reader, scope):
        node = reader.read(unpacked[0], scope)
        return node if isinstance(node, RecordHint | Tuple | Each) else HintNode()
    if getattr(hint, "__unpacked__", False):  # `*args: *tuple[A, B]`
        return reader.read(hint, scope)
    if isinstance(hint, typing.ParamSpecArgs | typing.ParamSpecKwargs):
        return HintNode()
    node = reader.read(hint, scope)
    if parameter.kind is parameter.VAR_POSITIONAL:
        return Each(node.text, container=tuple, item=node)
    return Each(node.text, container=dict, key=HintNode(), item=node)


def _axes(tree: HintNode) -> Iterator[Axis]:
    for node in tree.descendants():
        if isinstance(node, Array):
            yield from node.hint.axes
        elif isinstance(node, NetworkHint):
            yield from LAYER_SIZES.axes + EXAMPLES.axes
