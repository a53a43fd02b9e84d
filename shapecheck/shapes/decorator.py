"""`@checked`, for functions, methods, properties and classes."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from shapecheck.errors import UsageError
from shapecheck.shapes.contract import FieldContract, FunctionContract
from shapecheck.shapes.scope import Scope
from shapecheck.shapes.switches import off_by_environment
from shapecheck.shapes.wrappers import constructor, wrap

_Target = TypeVar("_Target")
_MARK = "__shapecheck_checked__"
_DESCRIPTORS = (staticmethod, classmethod, property, functools.cached_property)


def checked(target: _Target) -> _Target:
    """Enforce the hints of a function, a method or a whole class on every call.

    A call that breaks them raises ShapeError. A malformed shape raises SpecError here.

    >>> import numpy as np
    >>> from jaxtyping import Float
    >>> @checked
    ... def column_sums(A: Float[np.ndarray, "n m"]) -> Float[np.ndarray, "m"]:
    ...     return A.sum(axis=0)
    >>> column_sums(np.ones((2, 3))).shape
    (3,)
    """
    if off_by_environment():
        return target
    frame = sys._getframe(1)
    if isinstance(target, type):
        return cast(_Target, _check_class(target, Scope.around(target, frame)))
    return cast(_Target, _check_member(target, lambda body: Scope.around(body, frame)))


def is_checked(target: object) -> bool:
    """Return whether `@checked` is on a function, method or class, under any decorators."""
    if isinstance(target, type):
        return _MARK in vars(target)
    if isinstance(target, property):
        target = target.fget
    return getattr(getattr(target, "__func__", target), _MARK, False) is True


def _check_member(member: Any, scope_of: Callable[[Any], Scope]) -> Any:
    if isinstance(member, staticmethod | classmethod):
        return type(member)(_check_member(member.__func__, scope_of))
    if isinstance(member, property):
        for verb, part in (("getter", "fget"), ("setter", "fset"), ("deleter", "fdel")):
            if function := getattr(member, part):
                member = getattr(member, verb)(_check_member(function, scope_of))
        return member
    if isinstance(member, functools.cached_property):
        member.func = _check_member(member.func, scope_of)
        return member
    if not callable(member):
        raise UsageError(
            f"@checked goes above a function or a class, not a {type(member).__name__}. "
            "To check one array, use assert_shape"
        )
    if is_checked(member):
        return member
    return _marked(wrap(FunctionContract(member, scope_of(inspect.unwrap(member)))))


def _marked(target: Any) -> Any:
    setattr(target, _MARK, True)
    return target


def _check_class(kind: Any, scope: Scope) -> Any:
    if is_checked(kind):
        return kind
    maker = "__new__" if "_fields" in vars(kind) and issubclass(kind, tuple) else "__init__"
    generated = maker == "__new__" or _is_generated(vars(kind).get(maker))

    def scope_of(body: Any) -> Scope:
        foreign = getattr(body, "__globals__", scope.module) is not scope.module
        return Scope.around(body, None) if foreign else scope.within(body)

    for name, member in list(vars(kind).items()):
        if not _has_hints(member) or (generated and name == maker):
            continue
        if inspect.isfunction(member) or isinstance(member, _DESCRIPTORS):
            setattr(kind, name, _check_member(member, scope_of))
        elif not is_checked(member):  # such as an lru_cache, whose own methods must stay
            FunctionContract(member, scope).warn("any of it. Put @checked directly above its def")
    if generated or inspect.get_annotations(kind):
        _check_fields(kind, maker, FieldContract(kind, scope))
    return _marked(kind)


def _check_fields(kind: type, maker: str, fields: FieldContract) -> None:
    if maker in vars(kind):
        made = _marked(constructor(getattr(kind, maker), fields))
        setattr(kind, maker, staticmethod(made) if maker == "__new__" else made)
    elif any(node.has_arrays for node in fields.parameters.values()):
        fields.warn("its fields, as it has no __init__. If it is a dataclass, put @checked on top")


def _is_generated(init: Any) -> bool:
    return inspect.isfunction(init) and init.__code__.co_qualname.startswith("__create_fn__")


def _has_hints(member: Any) -> bool:
    if isinstance(member, property | functools.cached_property):
        return True
    function = member.__func__ if isinstance(member, staticmethod | classmethod) else member
    wraps_one = callable(function) and inspect.isfunction(inspect.unwrap(function))
    return wraps_one and bool(getattr(function, "__annotations__", None))
