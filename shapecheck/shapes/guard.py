"""Straight-line Python that vouches for a sound call in a fraction of a microsecond.

A guard only ever says yes. Whatever it doubts goes to `Call`, which has the last word. Its source
holds only our own names and integers: nothing that a user wrote in a spec.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import numpy as np

from shapecheck.shapes.arrays import ArrayHint
from shapecheck.shapes.matching import Sizes, broadcast, computed_axis, demands, settled
from shapecheck.shapes.network_hints import EXAMPLES, LAYER_SIZES, NetworkHint
from shapecheck.shapes.nodes import Array, Each, Either, HintNode, Plain, RecordHint, Tuple
from shapecheck.shapes.spec import Computed, Spec, Variadic

_REMEMBERED = 512
_DEEPEST = 12  # Python allows 20 nested loops and `try` blocks
_OPEN_SIZES = "<sizes>"  # stands for a tuple of variables, until a union's options are written


class _Dtypes:
    """The dtypes that a hint has allowed so far."""

    def __init__(self, hint: ArrayHint) -> None:
        self.hint = hint
        self.known: set[Any] = set()

    def __call__(self, dtype: Any) -> bool:
        allowed = self.hint.allows_dtype(dtype)
        if allowed and len(self.known) < _REMEMBERED:
            self.known.add(dtype)
        return allowed


def _settled(keys: list[str], /, *values: Any, **arguments: Any) -> bool:
    return settled(bound(keys, values), arguments)


def bound(keys: Iterable[str], values: Iterable[Any]) -> Sizes:
    return {key: value for key, value in zip(keys, values, strict=True) if value is not None}


def has_choice(node: HintNode) -> bool:
    """Return whether the hint holds a union in which several options bind sizes."""
    unions = (part for part in node.descendants() if isinstance(part, Either))
    return any(sum(option.has_arrays for option in union.options) > 1 for union in unions)


class Guard:
    """Writes the lines for some values. Any exception that they raise means doubt."""

    def __init__(self, namespace: dict[str, Any], earlier: "Guard | None" = None) -> None:
        self.namespace = namespace
        self.variables: dict[str, str] = dict(earlier.variables) if earlier else {}  # by size name
        self._sure: set[str] = set(earlier._sure) if earlier else set()
        self._arguments: set[str] = set()  # those that a spec names in braces
        self._waiting: bool = earlier._waiting if earlier else False  # for `settled`
        self._inherited = set(self.variables) - self._sure
        self._is_result = earlier is not None
        self._prefix = "_sc_r" if earlier else "_sc_a"
        self._head: list[str] = []
        self._body: list[str] = []
        self._depth = self._count = 0

    def finish(self) -> list[str]:
        if self._waiting:
            holds = partial(_settled, list(self.variables))
            test = self._constant(holds if self._arguments else lru_cache(_REMEMBERED)(holds))
            keywords = (f"{name}={name}" for name in sorted(self._arguments))
            self._require(f"{test}({', '.join([*self.variables.values(), *keywords])})")
        for key in [key for key in self.variables if "{" in key]:  # as `matching.lasting` does
            if not computed_axis(key).size_names <= self._sure:
                self._require("False")
            del self.variables[key]
            self._sure.discard(key)
        return self._head + self._body or ["pass"]

    def check(self, node: HintNode, value: str) -> None:
        match node:
            case _ if self._depth > _DEEPEST:
                self._require("False")
            case Array(hint=hint):
                self._array(hint, value)
            case Plain():
                self._require(
                    f"{self._surely(node, value)} or {self._constant(node)}.accepts({value})"
                )
            case Tuple():
                self._tuple(node, value)
            case Each():
                self._each(node, value)
            case RecordHint():
                self._record(node, value)
            case Either():
                self._either(node, value)
            case NetworkHint():
                self._network(node, value)
            case _ if type(node) is not HintNode:
                self._require("False")

    def _write(self, line: str) -> None:
        self._body.append("    " * self._depth + line)

    def _require(self, condition: str) -> None:
        self._write(f"if not ({condition}): raise _sc_Exception")

    def _fresh(self) -> str:
        self._count += 1
        return f"{self._prefix}{self._count}"

    def _constant(self, value: Any) -> str:
        self.namespace[name := self._fresh()] = value
        return name

    def _is(self, value: str, *classes: type) -> str:
        return f"_sc_isinstance({value}, {self._constant(classes)})"

    @contextmanager
    def _block(self, header: str) -> Iterator[None]:
        """A block may not run, so what it binds is not sure after it."""
        self._write(header)
        sure, self._depth, start = set(self._sure), self._depth + 1, len(self._body)
        yield
        if len(self._body) == start:
            self._write("pass")
        self._sure, self._depth = sure, self._depth - 1

    def _surely(self, node: Plain, value: str) -> str:
        if node.hint is type(None):
            return f"{value} is None"
        if node.strings:
            return f"{self._is(value, str)} and {value} in {self._constant(node.strings)}"
        return self._is(value, *node.classes)

    def _array(self, hint: ArrayHint, value: str) -> None:
        self._require(self._is(value, *hint.classes))
        if hint.dtypes is not None or hint.array_type is not np.ndarray:
            dtypes = _Dtypes(hint)
            known, learn = self._constant(dtypes.known), self._constant(dtypes)
            self._require(f"{value}.dtype in {known} or {learn}({value}.dtype)")
        self._shape(hint.spec, f"{value}.shape")

    def _shape(self, spec: Spec, shape: str) -> None:
        """The lines that do what `matching.bind` does with the same demands."""
        whole, parts = self._fresh(), [self._fresh() for _ in spec.axes]
        if spec.variadic is None:
            self._write(f"[{', '.join(parts)}] = {shape}")
        else:
            self._write(f"{whole} = _sc_tuple({shape})")
            self._require(f"_sc_len({whole}) >= {len(spec.axes) - 1}")
        for place, wanted, axis in demands(spec):
            if isinstance(place, slice):
                actual = f"{whole}[{place.start}:{place.stop}]"
            else:
                actual = parts[place] if spec.variadic is None else f"{whole}[{place}]"
            if isinstance(axis, Computed):
                self._waiting = True
                self._arguments |= axis.argument_names
            if isinstance(axis, Variadic) and axis.broadcast:
                self._waiting = True
                variable = self._variable(str(wanted))
                self._write(f"{variable} = {self._constant(broadcast)}({variable} or (), {actual})")
                self._require(f"{variable} is not None")
            elif axis.broadcast:
                with self._block(f"if {actual} != 1:"):
                    self._equal(actual, wanted)
            else:
                self._equal(actual, wanted)

    def _variable(self, key: str) -> str:
        """Return the variable of a size that may still be None."""
        if key not in self.variables or key in self._inherited:
            # The result gets a copy, so that a doubted one leaves the arguments' sizes intact.
            start, self.variables[key] = self.variables.get(key), self._fresh()
            self._head.append(f"{self.variables[key]} = {start}")
            self._inherited.discard(key)
        return self.variables[key]

    def _equal(self, actual: str, wanted: int | str) -> None:
        if isinstance(wanted, int):
            self._require(f"{actual} == {wanted}")
            return
        if wanted in self._sure:
            self._require(f"{actual} == {self.variables[wanted]}")
        elif wanted not in self.variables and not self._depth:
            self.variables[wanted] = actual if actual.isidentifier() else self._fresh()
            if not actual.isidentifier():
                self._write(f"{self.variables[wanted]} = {actual}")
        else:
            variable = self._variable(wanted)
            self._write(f"if {variable} is None: {variable} = {actual}")
            self._write(f"elif {variable} != {actual}: raise _sc_Exception")
        self._sure.add(wanted)

    def _tuple(self, node: Tuple, value: str) -> None:
        plain = f" or _sc_type({value}) is _sc_tuple" if node.named else ""
        self._require(self._is(value, node.named or tuple) + plain)
        parts = [self._fresh() for _ in node.items]
        self._write(f"[{', '.join(parts)}] = {value}")
        for item, part in zip(node.items, parts, strict=True):
            self.check(item, part)

    def _each(self, node: Each, value: str) -> None:
        # Only what is surely safe to read twice.
        kinds = (list, tuple, set, frozenset) if node.key is None else (dict,)
        self._require(self._is(value, *(k for k in kinds if issubclass(k, node.container))))
        key, item = self._fresh(), self._fresh()
        source = f"{item} in {value}" if node.key is None else f"{key}, {item} in {value}.items()"
        with self._block(f"for {source}:"):
            self.check(node.key or HintNode(), key)
            self.check(node.item, item)

    def _record(self, node: RecordHint, value: str) -> None:
        self._require(self._is(value, node.kind))
        for name, field in node.fields.items():
            key, part = self._constant(name), self._fresh()
            if not node.keyed:
                self._write(f"{part} = _sc_getattr({value}, {key})")
                self.check(field, part)
                continue
            if name not in node.optional:
                self._require(f"{key} in {value}")
            with self._block(f"if {key} in {value}:"):
                self._write(f"{part} = {value}[{key}]")
                self.check(field, part)

    def _either(self, node: Either, value: str) -> None:
        if any(type(option) is HintNode for option in node.options):
            return
        plain = [option for option in node.options if isinstance(option, Plain)]
        others = [option for option in node.options if option not in plain]
        tests = [self._surely(option, value) for option in plain]
        if node.has_arrays:  # a value that a plain option takes must bind no size
            tests += [f"{self._constant(p)}.accepts({value})" for p in plain if not _is_exact(p)]
        with self._block(f"if not ({' or '.join(tests) or False}):"):
            if len(others) == 1:
                self.check(others[0], value)
            elif node.has_arrays:
                self._choice(others, value)
            else:
                self._require(f"not {self._constant(node)}.look({value}, '')")

    def _choice(self, options: list[HintNode], value: str) -> None:
        """Try each option from the same sizes, and keep the sizes of those that fit.

        Options that fit an argument with different sizes are a doubt, as the result may decide.
        """
        before, found, fits = self._fresh(), self._fresh(), self._fresh()
        start = len(self._body)
        self._write(f"{before} = {_OPEN_SIZES}; {found} = None")
        for option in options:
            unsettled = f"{found} is None and " if self._is_result else ""
            with self._block(f"if {unsettled}{self._may_fit(option, value)}:"):
                self._write(f"{fits} = True")
                if self._is_decisive(option):
                    with self._block("try:"):
                        self.check(option, value)
                    self._write(f"except _sc_Exception: {fits} = False")
                else:
                    self.check(option, value)
                with self._block(f"if {fits}:"):
                    self._require(f"{found} is None or {found} == {_OPEN_SIZES}")
                    self._write(f"{found} = {_OPEN_SIZES}")
                self._write(f"{_OPEN_SIZES} = {before}")
        self._write(f"{_OPEN_SIZES} = {found}")  # None, where nothing fits, cannot be unpacked
        # Only now is it known which sizes the options can bind.
        sizes = "".join(f"{v}, " for key, v in self.variables.items() if key not in self._sure)
        self._body[start:] = [
            line.replace(_OPEN_SIZES, f"({sizes})") for line in self._body[start:]
        ]

    def _may_fit(self, option: HintNode, value: str) -> str:
        """Return a quick test that fails only where the option does, and so saves raising."""
        match option:
            case Array(hint=hint) if hint.spec.variadic is None and hint.array_type is not Any:
                rank = f"_sc_len({value}.shape) == {len(hint.axes)}"
                return f"{self._is(value, *hint.classes)} and {rank}"
            case Tuple(named=None):
                return f"{self._is(value, tuple)} and _sc_len({value}) == {len(option.items)}"
            case Each():
                return self._is(value, option.container)
            case Tuple() | RecordHint():
                return f"{self._constant(option)}.fits_outside({value})"
        return "True"

    def _is_decisive(self, option: HintNode) -> bool:
        """Return whether the option's lines raise only for a value that surely does not fit."""
        nodes = list(option.descendants())
        containers = sum(isinstance(node, Tuple | Each) for node in nodes)
        return self._depth + containers < _DEEPEST and all(
            type(node) in (HintNode, Plain, Array)
            or (isinstance(node, Tuple) and not node.named)
            or (isinstance(node, Each) and node.container in (list, tuple, dict))
            for node in nodes
        )

    def _network(self, node: NetworkHint, value: str) -> None:
        layer_sizes, examples = self._fresh(), self._fresh()
        self._write(f"{layer_sizes}, {examples} = {self._constant(node.sizes)}({value})")
        self._shape(LAYER_SIZES, layer_sizes)
        with self._block(f"if {examples}:"):
            self._shape(EXAMPLES, examples)


def _is_exact(node: Plain) -> bool:
    """Return whether `_surely` is the whole test for this hint."""
    return bool(node.strings) or node.classes == (node.hint,) or node.hint in (bool, int, float)
