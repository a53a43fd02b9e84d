"""Objects that stand where a package would, so that loading imports nothing heavy."""

from __future__ import annotations

import dis
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
_COMPARISONS = ("lt", "le", "gt", "ge")


class MissingPackage(ImportError):  # noqa: N818
    """The code really uses something that is not here. That is no mistake of the learner's."""


class Placeholder:
    """Something that the learner imported, and we did not."""

    def __init__(self, name: str) -> None:
        self._label = name

    def __repr__(self) -> str:
        return f"<{self._label}, not imported>"

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        return ()  # a class may derive from it, and gets nothing

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Python and NumPy ask for protocols this way
            raise AttributeError(name)
        return self._attribute(name)

    def _attribute(self, name: str) -> Any:
        raise NotImplementedError

    def __deepcopy__(self, memo: object) -> Placeholder:
        return self


def is_placeholder(value: object) -> bool:
    """Return whether a value stands for a package, or for a part of one."""
    return isinstance(value, Placeholder)


class Lazy(Placeholder):
    """Fetches the real thing when it is first used."""

    def __init__(self, name: str, fetch: Callable[[], Any]) -> None:
        super().__init__(name)
        self._fetch = cache(fetch)

    def _attribute(self, name: str) -> Any:
        return getattr(self._fetch(), name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._fetch()(*args, **kwargs)

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        try:
            return (self._fetch(),)
        except MissingPackage:
            return ()

    def __array__(self, dtype: Any = None, copy: object = None) -> Any:
        return sys.modules["numpy"].array(self._fetch(), dtype)

    def __instancecheck__(self, instance: object) -> bool:
        try:
            return isinstance(instance, self._fetch())
        except MissingPackage:
            return False


class Absent(Lazy):
    """A part of a package that is not installed. It can be named, and raises when it is used."""

    def __init__(self, name: str, package: str) -> None:
        def refuse() -> None:
            raise MissingPackage(f"the code needs {package}, which is not installed", name=package)

        super().__init__(name, refuse)
        self._package = package

    def _attribute(self, name: str) -> Any:
        return Absent(f"{self._label}.{name}", self._package)


class Inert(Placeholder):
    """A plotting package, and all that comes from it: takes any use and does nothing."""

    def _attribute(self, name: str) -> Any:
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self

    __getitem__ = __setitem__ = __enter__ = __call__

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        return () if isinstance(bases, tuple) and len(bases) > 1 else (_InertBase,)

    def __float__(self) -> float:
        return 0.0

    def __int__(self) -> int:
        return 0

    __len__ = __int__

    def __bool__(self) -> bool:
        return True

    def __lt__(self, other: object) -> bool:
        return False

    __le__ = __gt__ = __ge__ = __lt__
    __neg__ = __call__

    def __format__(self, spec: str) -> str:
        return ""

    def __exit__(self, *error: object) -> None:
        return None

    def __iter__(self) -> Iterator[Any]:
        """As many items as `fig, (left, right) = plt.subplots(1, 2)` asks for."""
        caller = sys._getframe(1)
        opcode, count = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]
        return iter([self] * (count if dis.opname[opcode] == "UNPACK_SEQUENCE" else 0))


class _InertBase:
    """What a class gets from a window or a widget that it derives from."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Any arguments will do."""

    def __getattr__(self, name: str) -> Any:
        return getattr(Inert(name), name)


class Wrapper(Inert):
    """tqdm, numba, or a part of one: gives back the function or the items that it is given."""

    def _attribute(self, name: str) -> Any:
        return Wrapper(name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._label in ("trange", "tnrange", "prange"):
            return ProgressBar(range(*args))
        first = args[0] if args else kwargs.get("iterable")
        if callable(first) and not is_placeholder(first):
            return sys.modules["numpy"].vectorize(first) if self._label == "vectorize" else first
        is_items = isinstance(first, Iterable) and not isinstance(first, str | Placeholder)
        return ProgressBar(first) if is_items else self


class ProgressBar(Wrapper):
    """A progress bar, which only hands on its items."""

    def __init__(self, items: Any) -> None:
        super().__init__("progress bar")
        self._items = items

    def __iter__(self) -> Iterator[Any]:
        items: Iterator[Any] = iter(self._items)
        return items

    def __len__(self) -> int:
        return len(self._items)


def _forward(function: Callable[..., Any], *, reflected: bool = False) -> Callable[..., Any]:
    if reflected:
        return lambda self, other: function(other, self._fetch())
    return lambda self, *others: function(self._fetch(), *others)


for _name in (*_ARITHMETIC, *_COMPARISONS, "neg", "getitem", "index"):
    setattr(Lazy, f"__{_name}__", _forward(getattr(operator, _name)))
for _name in _ARITHMETIC:
    setattr(Lazy, f"__r{_name}__", _forward(getattr(operator, _name), reflected=True))
    setattr(Inert, f"__{_name}__", Inert.__call__)
    setattr(Inert, f"__r{_name}__", Inert.__call__)
for _function in (float, int, len, iter, bool):
    setattr(Lazy, f"__{_function.__name__}__", _forward(_function))
