"""How a call of each kind of function is recorded."""

from __future__ import annotations

import copy
import functools
import inspect
import random
import sys
from types import BuiltinMethodType, FunctionType, GeneratorType, MethodType, MethodWrapperType
from typing import Any

import numpy as np

from shapecheck.recording.minimisers import is_minimiser, minimise
from shapecheck.recording.nodes import CodePlace, Function, Method
from shapecheck.recording.recorder import Recorder
from shapecheck.recording.rewriter import owner_of
from shapecheck.recording.tape import is_table, is_value

_MUTATORS = {"at", "copyto", "fill", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}
_MUTATING_METHODS = {"fill", "itemset", "partition", "put", "sort"}
_SHAPE_ONLY = {"zeros_like", "ones_like", "empty_like", "full_like"}
_UNRECORDED = {"shape", "ndim", "size", "nditer", "resize", "save", "savez"}
_ITERATING = (zip, enumerate, list, tuple, map, sorted)
_NUMERIC_BUILTINS = (sum, max, min, abs, pow, round, float)
_NUMERIC_MODULES = {"math", "operator", "_operator", "copy", "statistics"}
_BOUND = (BuiltinMethodType, MethodType, MethodWrapperType)
_NO_CODE = compile("", "", "exec")
_GENERATORS = (np.random.RandomState, np.random.Generator, random.Random)


def recorded(recorder: Recorder, site: CodePlace, function: Any) -> Any:
    """Return what to call in the place of `function`."""
    if type(function) is FunctionType:
        inner = inspect.unwrap(function) if hasattr(function, "__wrapped__") else function
        if owner_of(getattr(inner, "__code__", _NO_CODE)) is recorder:  # also under `@checked`
            return function
        if is_minimiser(function):
            return functools.partial(minimise, recorder, site, function)
    owner = getattr(function, "__self__", None) if isinstance(function, _BOUND) else None
    if isinstance(owner, _GENERATORS):
        return functools.partial(_draw, recorder, site, function)
    if is_value(owner):
        return _method(recorder, site, function, owner)
    if isinstance(owner, np.ufunc):
        return functools.partial(_call, recorder, site, function)
    if isinstance(function, type):
        return _class(recorder, site, function)
    if function is copy.deepcopy:
        return lambda value, *memo: (
            function(value, *memo) if memo else recorder.deep_copy(site, value)
        )
    return functools.partial(_call, recorder, site, function) if _computes(function) else function


def _computes(function: Any) -> bool:
    """Return whether it is a library's function that may turn arrays into arrays."""
    if isinstance(function, np.ufunc | np.vectorize):
        return True
    if type(function) is functools.partial:
        is_own = isinstance(owner_of(getattr(function.func, "__code__", _NO_CODE)), Recorder)
        return not is_own and _computes(function.func)
    if type(function) is BuiltinMethodType and function.__module__ in (None, "builtins"):
        return function in _NUMERIC_BUILTINS
    if type(function) not in (FunctionType, BuiltinMethodType):
        return type(function).__module__.startswith("numpy")
    if function.__name__ in _UNRECORDED:
        return False
    package = (function.__module__ or "").partition(".")[0]
    return package in _NUMERIC_MODULES or package not in sys.stdlib_module_names


def _class(recorder: Recorder, site: CodePlace, kind: type) -> Any:
    if kind in _ITERATING:
        return lambda *args, **kwargs: kind(*[recorder.scalars(site, a) for a in args], **kwargs)
    if kind is np.ndenumerate:
        return lambda array: (
            (at, recorder.item(site, array, at) if type(array) is np.ndarray else item)
            for at, item in kind(array)
        )
    if kind is float or issubclass(kind, np.number | np.bool_ | np.ndarray):
        return functools.partial(_call, recorder, site, kind)
    return kind


def _method(recorder: Recorder, site: CodePlace, function: Any, owner: Any) -> Any:
    name = function.__name__
    is_followed = isinstance(owner, np.ndarray) or recorder.tape.knows(owner)
    if name in _UNRECORDED or not (is_followed or (name == "dot" and is_table(owner))):
        return function
    if name == "tolist" and isinstance(owner, np.ndarray):
        return lambda: recorder.as_list(site, owner)
    if name in _MUTATING_METHODS:
        return lambda *args, **kwargs: recorder.mutate(site, Method(name), (owner, *args), kwargs)
    return functools.partial(_call, recorder, site, Method(name), owner)


def _draw(recorder: Recorder, site: CodePlace, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if recorder.is_on and function.__name__ == "shuffle" and len(args) == 1:
        return recorder.shuffle(site, function, args[0], kwargs)
    result = function(*args, **kwargs)
    return recorder.fresh(site, "random", result) if recorder.is_on else result


def _call(
    recorder: Recorder, site: CodePlace, function: Function, /, *args: Any, **kwargs: Any
) -> Any:
    if args and type(args[0]) is GeneratorType and function in (sum, max, min):
        args = list(args[0]), *args[1:]
    if not recorder.is_on:
        return function(*args, **kwargs)
    name = getattr(function, "__name__", "")
    if name in _SHAPE_ONLY:
        return recorder.fresh(site, name, function(*args, **kwargs))
    if name in _MUTATORS:
        return recorder.mutate(site, function, args, kwargs)
    inputs, options = args, dict(kwargs)
    out = options.pop("out", None)
    if isinstance(function, np.ufunc) and len(args) == function.nin + 1:
        inputs, out = args[:-1], args[-1]
    if isinstance(out, np.ndarray) and is_value(out):
        pure = _masked(function) if "where" in options else function
        inputs = (out, *inputs) if "where" in options else inputs
        change = functools.partial(function, *args, **kwargs)
        return recorder.overwrite(site, out, change, pure, inputs, options)
    return recorder.apply(site, function, args, kwargs)


def _masked(function: Function) -> Function:
    return lambda out, *args, **kwargs: function(*args, out=out.astype(float), **kwargs)
