"""The function that stands in for a checked one."""

from __future__ import annotations

import builtins
import functools
import inspect
import sys
from collections.abc import AsyncIterator, Callable, Generator, Mapping
from types import FrameType, FunctionType
from typing import TYPE_CHECKING, Any

from shapecheck.shapes import switches
from shapecheck.shapes.contract import PREPARING, FieldContract, FunctionContract
from shapecheck.shapes.guard import Guard, bound, has_choice
from shapecheck.shapes.tracebacks import trim

if TYPE_CHECKING:
    from shapecheck.shapes.call import Call

__tracebackhide__ = True

Function = Callable[..., Any]

# A guard keeps its sizes in local variables, and makes no Call. One is made only when the body
# asks for those sizes, and waits here, under the wrapper's frame, for the result.
OPEN_CALLS: dict[FrameType, Call] = {}

# `_sc_call` is None where the guard has vouched for the arguments, and a Call where it has not.
_TEMPLATE = """
def wrapper{signature}:
    try:
        if _sc_switches.OFF.get(): return _sc_function({passed})
        {binding}
        try:
            {argument_guard}
            _sc_call = None
        except _sc_Exception:
            _sc_call = False
        if _sc_call is False: _sc_call = _sc_wrappers.enter(_sc_contract)
        try:
            _sc_result = _sc_function({passed})
        except _sc_Exception as _sc_raised:
            _sc_wrappers.explain(_sc_raised)
            raise
        finally:
            if _sc_wrappers.OPEN_CALLS: _sc_call = _sc_wrappers.close(_sc_call)
        if _sc_call is None:
            try:
                {result_guard}
                return _sc_result
            except _sc_Exception:
                pass
        (_sc_call or _sc_wrappers.resume(_sc_sizes)).leave(_sc_result)
        return _sc_result
    except _sc_Exception as _sc_error:
        _sc_wrappers.trim(_sc_error)
        raise
"""
# Another decorator must get the call as it was written, so its arguments are bound on the side.
_BINDING = """
        try: _sc_values = _sc_bind(*_sc_args, **_sc_kwargs)
        except _sc_Exception: _sc_values = _sc_wrappers.bind(_sc_contract, _sc_args, _sc_kwargs)
        if _sc_values is None: return _sc_function(*_sc_args, **_sc_kwargs)
        [{names}] = _sc_values
"""
# Compiling costs more than all the rest of decorating, so it waits for the first call.
_FIRST_CALL = compile(
    """
def wrapper(*args, **kwargs):
    try:
        return _sc_wrappers.install(_sc_wrapper, _sc_contract)(*args, **kwargs)
    except _sc_Exception as error:
        _sc_wrappers.trim(error)
        raise
""",
    "<checked>",
    "exec",
)


def wrap(contract: FunctionContract) -> Function:
    function = contract.function
    if inspect.iscoroutinefunction(function):
        wrapper = _coroutine(contract)
    elif inspect.isasyncgenfunction(function):
        wrapper = _async_generator(contract)
    elif inspect.isgeneratorfunction(function):
        wrapper = _generator(contract)
    else:
        wrapper = _guarded(contract)
    return functools.wraps(function)(wrapper)


def _has_own_signature(function: Function) -> bool:
    """Return whether its code takes the arguments that its signature shows."""
    borrowed = {"__wrapped__", "__signature__"}
    return isinstance(function, FunctionType) and borrowed.isdisjoint(vars(function))


def _guarded(contract: FunctionContract) -> Function:
    namespace: dict[str, Any] = {
        "__name__": __name__,
        "__tracebackhide__": True,
        "_sc_Exception": Exception,
        "_sc_contract": contract,
        "_sc_wrappers": sys.modules[__name__],
    }
    exec(_FIRST_CALL, namespace)
    wrapper: Function = namespace.pop("wrapper")
    if _has_own_signature(contract.function):
        wrapper.__defaults__ = contract.function.__defaults__
        wrapper.__kwdefaults__ = contract.function.__kwdefaults__
    namespace["_sc_wrapper"] = wrapper
    return wrapper


def install(wrapper: Function, contract: FunctionContract) -> Function:
    """Give the wrapper its real code: the function's own signature, and a guard."""
    with PREPARING:
        namespace = wrapper.__globals__
        if "_sc_sizes" not in namespace:
            contract.prepare()
            made: dict[str, Any] = {}
            exec(compile(_source(contract, namespace), "<checked>", "exec"), namespace, made)
            name = wrapper.__name__
            wrapper.__code__ = made["wrapper"].__code__.replace(co_name=name)
    return wrapper


def _source(contract: FunctionContract, namespace: dict[str, Any]) -> str:
    arguments = Guard(namespace)
    # Unions go last, when the other arguments' sizes can decide between their options.
    for name, node in sorted(contract.parameters.items(), key=lambda item: has_choice(item[1])):
        arguments.check(node, name)
    argument_lines = arguments.finish()
    result = Guard(namespace, arguments)
    result.check(contract.result, "_sc_result")
    for name in ("getattr", "isinstance", "len", "tuple", "type"):  # an argument may hide them
        namespace[f"_sc_{name}"] = getattr(builtins, name)
    namespace |= {
        "_sc_function": contract.function,
        "_sc_switches": switches,
        "_sc_sizes": arguments.variables,
    }
    bare = [inspect.Parameter(p.name, p.kind) for p in contract.signature.parameters.values()]
    if _has_own_signature(contract.function):
        signature, binding = str(inspect.Signature(bare)), ""
        passed = ", ".join(f"{p}={p}" if p.kind is p.KEYWORD_ONLY else str(p) for p in bare)
    else:
        passed, names = "*_sc_args, **_sc_kwargs", ", ".join(p.name for p in bare)
        signature, binding = f"({passed})", _BINDING.format(names=names)
        namespace["_sc_bind"] = _binder(contract.signature, bare)
    return _TEMPLATE.format(
        signature=signature,
        passed=passed,
        binding=binding,
        argument_guard=("\n" + " " * 12).join(argument_lines),
        result_guard=("\n" + " " * 16).join(result.finish()),
    )


def _binder(signature: inspect.Signature, bare: list[inspect.Parameter]) -> Function:
    """Return a function that lists a call's arguments, far quicker than `Signature.bind`."""
    made: dict[str, Any] = {}
    names = ", ".join(signature.parameters)
    exec(f"def bind{inspect.Signature(bare)}: return [{names}]", made)
    binder: Function = made["bind"]
    optional = [p for p in signature.parameters.values() if p.default is not p.empty]
    binder.__defaults__ = tuple(p.default for p in optional if p.kind is not p.KEYWORD_ONLY)
    binder.__kwdefaults__ = {p.name: p.default for p in optional if p.kind is p.KEYWORD_ONLY}
    return binder


def _arguments(contract: FunctionContract, variables: Mapping[str, Any]) -> dict[str, Any]:
    return {name: variables[name] for name in contract.signature.parameters}


@functools.cache
def _call_type() -> type[Call]:
    """Return `Call`, imported on first use: what a guard lets through needs no report."""
    from shapecheck.shapes.call import Call

    return Call


def enter(contract: FunctionContract) -> Call:
    return _call_type().enter(contract, _arguments(contract, sys._getframe(1).f_locals))


def resume(sizes: Mapping[str, str], frame: FrameType | None = None) -> Call:
    """Return the call that a guard let through, with the sizes that it found."""
    frame = frame or sys._getframe(1)
    contract, variables = frame.f_globals["_sc_contract"], frame.f_locals
    values = [variables[variable] for variable in sizes.values()]
    return _call_type()(contract, _arguments(contract, variables), bound(sizes, values))


def explain(error: Exception) -> None:
    """Raise a ShapeError in the place of an error about shapes, unless a tool handles those."""
    if type(error) not in (ValueError, IndexError, AssertionError) or switches.is_handled():
        return
    from shapecheck.shapes import numpy_errors

    if numpy_errors.may_be_about_shapes(error):
        call = _call_of(sys._getframe(1))
        if refused := call and numpy_errors.explained(error, call):
            raise refused from None


def close(call: Call | None) -> Call | None:
    return OPEN_CALLS.pop(sys._getframe(1), call)


def call_around(body: FrameType) -> Call | None:
    """Return the checked call whose own body runs in this frame. A helper's sizes are its own."""
    frame = body.f_back
    for _ in range(8):  # other decorators may stand between
        if frame is None or frame.f_code is body.f_code:
            return None
        if frame.f_globals.get("__name__") == __name__ and "_sc_call" in frame.f_locals:
            contract = frame.f_globals.get("_sc_contract") or frame.f_locals["contract"]
            code = getattr(contract.body, "__code__", None)
            return _call_of(frame) if frame is body.f_back or code is body.f_code else None
        frame = frame.f_back
    return None


def _call_of(wrapper: FrameType) -> Call | None:
    call: Call | None = wrapper.f_locals["_sc_call"] or OPEN_CALLS.get(wrapper)
    if call is None and "_sc_sizes" in wrapper.f_globals:
        call = OPEN_CALLS[wrapper] = resume(wrapper.f_globals["_sc_sizes"], wrapper)
    return call


def bind(
    contract: FunctionContract, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> list[Any] | None:
    """Return each parameter's value, or None for a call that does not fit the signature."""
    try:
        arguments = contract.signature.bind(*args, **kwargs)
    except TypeError as error:
        if contract.function is not contract.body:  # else the function itself will now say why
            contract.warn(f"the call does not fit its signature ({error})")
        return None
    arguments.apply_defaults()
    return list(arguments.arguments.values())


def _begin(
    contract: FunctionContract, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Call | None:
    if switches.OFF.get():
        return None
    contract.prepare()
    if (values := bind(contract, args, kwargs)) is None:
        return None
    return _call_type().enter(
        contract, dict(zip(contract.signature.parameters, values, strict=True))
    )


def _hand_out(call: Call | None, value: Any, *, is_last: bool = False) -> Any:
    if call is not None and not switches.OFF.get():
        (call.leave if is_last else call.step)(value)
    return value


def _coroutine(contract: FunctionContract) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            _sc_call = _begin(contract, args, kwargs)
            return _hand_out(_sc_call, await contract.function(*args, **kwargs), is_last=True)
        except Exception as error:
            trim(error)
            raise

    return wrapper


def _generator(contract: FunctionContract) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        try:
            _sc_call = _begin(contract, args, kwargs)
            inner = contract.function(*args, **kwargs)
            advance, message = inner.send, None
            try:
                while True:
                    item = _hand_out(_sc_call, advance(message))
                    try:
                        advance, message = inner.send, (yield item)
                    except GeneratorExit:
                        raise
                    except BaseException as thrown:
                        advance, message = inner.throw, thrown
            except StopIteration as stop:
                result = stop.value
            finally:
                inner.close()
            return _hand_out(_sc_call, result, is_last=True)
        except Exception as error:
            trim(error)
            raise

    return wrapper


def _async_generator(contract: FunctionContract) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        try:
            _sc_call = _begin(contract, args, kwargs)
            inner = contract.function(*args, **kwargs)
            advance, message = inner.asend, None
            try:
                while True:
                    item = _hand_out(_sc_call, await advance(message))
                    try:
                        advance, message = inner.asend, (yield item)
                    except GeneratorExit:
                        raise
                    except BaseException as thrown:
                        advance, message = inner.athrow, thrown
            except StopAsyncIteration:
                return
            finally:
                await inner.aclose()
        except Exception as error:
            trim(error)
            raise

    return wrapper


def constructor(make: Function, contract: FieldContract) -> Function:
    """Wrap `__init__`, or a named tuple's `__new__`, to check the fields of what it made."""

    @functools.wraps(make)
    def wrapper(first: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            made = make(first, *args, **kwargs)
            if not switches.OFF.get():
                contract.prepare()
                _call_type().enter(contract, contract.arguments(first if made is None else made))
            return made
        except Exception as error:
            trim(error)
            raise

    return wrapper
