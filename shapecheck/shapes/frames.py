"""Read the value of a simple expression from a frame, without running any of the user's code."""

import ast
import inspect
import sys
from functools import cached_property
from types import FrameType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from shapecheck.findings import Shape

UNKNOWN: Any = object()
_PLAIN = (int, str, type(None))


def variables(frame: FrameType) -> dict[str, Any]:
    """Return a copy of the frame's local variables."""
    snapshot = frame.f_locals
    copy = dict(snapshot)
    code = frame.f_code
    # Before 3.13 the frame keeps this snapshot, and with it arrays that the user has deleted.
    # More than three references mean that the user holds it too, from `locals()`.
    cached = type(snapshot) is dict and code.co_flags & inspect.CO_OPTIMIZED
    if cached and sys.getrefcount(snapshot) <= 3:
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            snapshot.pop(name, None)
    return copy


def shape_in(value: object) -> Shape | None:
    return value.shape if type(value) is np.ndarray else None


def contents(holder: object) -> dict[Any, Any]:
    """Return the items of a dict, or the attributes of an object."""
    if issubclass(type(holder), dict):
        return dict(dict.items(holder))  # type: ignore[arg-type]
    try:
        found = object.__getattribute__(holder, "__dict__")
    except AttributeError:
        return {}
    return found if type(found) is dict else {}


class FrameView:
    """What a frame can see. It holds the user's values, so it must not outlive one judgement."""

    def __init__(self, frame: FrameType) -> None:
        self.frame = frame

    @cached_property
    def locals(self) -> dict[str, Any]:
        return variables(self.frame)

    def shape(self, node: ast.AST) -> Shape | None:
        return shape_in(self.value(node))

    def value(self, node: ast.AST | None) -> Any:
        try:
            return self._read(node)
        except (LookupError, AttributeError, TypeError, ValueError):
            return UNKNOWN

    def _read(self, node: ast.AST | None) -> Any:
        match node:
            case ast.Constant(value=value):
                return value
            case ast.Name(id=name):
                return self.locals[name] if name in self.locals else self.frame.f_globals[name]
            case ast.Attribute(value=owner, attr=name):
                return _attribute(self._read(owner), name)
            case ast.Subscript(value=owner, slice=key):
                return _item(self._read(owner), self._key(key))
        return self._key(node)

    def _key(self, node: ast.AST | None) -> Any:
        """Return a key or an axis: a number, a text, a slice, or a tuple of them."""
        match node:
            case None:
                return None
            case ast.Tuple(elts=parts):
                return tuple(map(self._key, parts))
            case ast.Slice(lower=lower, upper=upper, step=step):
                return slice(self._key(lower), self._key(upper), self._key(step))
            case ast.UnaryOp(op=ast.USub(), operand=inner):
                return -self._key(inner)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return self._key(left) + self._key(right)
            case ast.BinOp(left=left, op=ast.Sub(), right=right):
                return self._key(left) - self._key(right)
            case ast.Constant() | ast.Name() | ast.Attribute() | ast.Subscript():
                return _plain(self._read(node))
        return self._formatted(node)

    def _formatted(self, node: ast.AST) -> str:
        match node:
            case ast.BinOp(left=ast.Constant(value=str(form)), op=ast.Mod(), right=right):
                return str(form % self._key(right))
            case ast.JoinedStr(values=parts):
                return "".join(map(self._key, parts))
            case ast.FormattedValue(value=inner) | ast.Call(func=ast.Name(id="str"), args=[inner]):
                return str(self._key(inner))
            case ast.Call(func=ast.Attribute(value=ast.Constant(value=str(form)), attr="format")):
                return form.format(*map(self._key, node.args))
        raise ValueError


def _plain(value: Any) -> Any:
    if type(value) in _PLAIN or value is ...:
        return value
    if issubclass(type(value), np.integer):
        return int(value)
    raise ValueError


def _attribute(owner: Any, name: str) -> Any:
    if type(owner) is np.ndarray and name in ("T", "shape"):
        return getattr(owner, name)
    if type(owner) is ModuleType:
        return vars(owner)[name]
    value = inspect.getattr_static(owner, name)
    return value.__get__(owner) if type(value) is MemberDescriptorType else value


def _item(owner: Any, key: Any) -> Any:
    if type(owner) in (list, tuple, np.ndarray):
        return owner[key]
    if issubclass(type(owner), dict):
        return dict.get(owner, key, UNKNOWN)
    raise TypeError
