"""Lines of a network that crash whenever they are reached, for code that no call got through."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator

import numpy as np

from shapecheck.clues import Clue
from shapecheck.diagnosis import places
from shapecheck.drivers import Execution
from shapecheck.drivers.functions import Function
from shapecheck.drivers.outline import Outline
from shapecheck.drivers.pairs.finding import is_mathematics
from shapecheck.findings import Finding
from shapecheck.source.syntax import attributes_set, names_in, walk
from shapecheck.subjects.results import Result

_SOMETIMES = (ast.IfExp, ast.BoolOp, ast.Lambda, ast.comprehension)


def with_sure_crash(execution: Execution, results: list[Result]) -> list[Result]:
    """Return the results, and an error if one is undecided and such a line may be the reason."""
    if any(result.errors or result.judgement for result in results):
        return results
    outline = Outline(execution)
    stored = attributes_set(outline.nodes)
    for function in (f for f in outline.everything if (f.owner or f) in outline.used):
        for node, finding in _crashes(outline, function, stored):
            unit = execution.units[function.location[0]]
            found = [places.placed(finding, unit, node, function.title)]
            others = [result for result in results if not result.is_absent]
            return [Result(function.title, "layer", "guessed", findings=found), *others]
    return results


def _computes(function: Function) -> bool:
    if "backward" in function.called or function.own_products:
        return True
    return function.role == "backward" and any(map(is_mathematics, function.nodes))


def _always_run(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield the simple statements up to the first that may leave, with those inside `for` loops."""
    for statement in body:
        if isinstance(statement, ast.For):
            yield from _always_run(statement.body)
        elif isinstance(statement, ast.Assign | ast.AugAssign | ast.Expr | ast.Return):
            yield statement
        if any(isinstance(n, ast.Return | ast.Raise | ast.Continue) for n in walk(statement)):
            return


def _crashes(
    outline: Outline, function: Function, stored: set[str]
) -> Iterator[tuple[ast.expr | ast.stmt, Finding]]:
    if function.owner and "backward" in outline.methods[function.owner]:
        lacking = {"__add__", "__mul__"} - stored - names_in(function.node) - {*dir(function.owner)}
        for inner in function.node.body:
            if (
                isinstance(inner, ast.FunctionDef)
                and inner.name in lacking
                and not inner.decorator_list
            ):
                message = f"{inner.name} is defined inside {function.title}, so its class lacks it"
                hint = Clue(f"indent this def as far as def {function.name}")
                yield inner, Finding("function-raised", message, help=hint, check="forward")
    for statement in _always_run(function.node.body) if _computes(function) else ():
        nodes = walk(statement)
        for node in () if any(isinstance(n, _SOMETIMES) for n in nodes) else nodes:
            match node:
                case ast.Call(ast.Attribute(ast.Name("self"), name)) if name not in stored:
                    finding = _of_own_call(outline, function, node, name)
                    yield from [(node, finding)] if finding else []
                case ast.Call(ast.Attribute(held, "shape")) if _is_array(held, function, outline):
                    message = f"{function.title} calls .shape, which is no function"
                    advice = "write .shape for all the sizes, or .shape[0] for the first"
                    yield node, Finding("function-raised", message, help=advice, check="forward")
                case ast.Name(name, ast.Load()) if _is_unset(name, statement, function):
                    message = f"{function.title} uses {name} before it is given a value"
                    advice = Clue(f"move this line below the one that works out {name}")
                    yield node, Finding("undefined-name", message, help=advice, check="forward")


def _of_own_call(outline: Outline, function: Function, call: ast.Call, name: str) -> Finding | None:
    callee = outline.methods[function.owner].get(name) if function.owner else None
    is_starred = any(isinstance(a, ast.Starred) for a in call.args)
    if not callee or callee.node.decorator_list or len(outline.named[name]) > 1 or is_starred:
        return None
    try:
        named = {keyword.arg: None for keyword in call.keywords if keyword.arg}
        if len(named) == len(call.keywords):
            inspect.signature(callee.live).bind(None, *call.args, **named)
    except TypeError as error:
        has_self = [a.arg for a in callee.node.args.args[:1]] == ["self"]
        advice = (
            Clue("compare the call with the def")
            if has_self
            else Clue(f"give {name} self as its first parameter")
        )
        message = f"this call does not fit the parameters of {callee.title}: {error}"
        return Finding("function-raised", message, help=advice, check="forward")
    return None


def _is_array(held: ast.expr, function: Function, outline: Outline) -> bool:
    """Return whether it is neither a module, as in `np.shape(x)`, nor has a method `shape`."""
    is_own = names_in(held) <= {*function.live.__code__.co_varnames}
    hints = (p.annotation for p in function.parameters if p.name in names_in(held))
    is_own &= all(hint in (inspect.Parameter.empty, np.ndarray) for hint in hints)
    return is_own and not outline.named.get("shape") and not _imports(function)


def _imports(function: Function) -> bool:
    return any(isinstance(node, ast.Import | ast.ImportFrom) for node in function.nodes)


def _is_unset(name: str, statement: ast.stmt, function: Function) -> bool:
    """Return whether it is a local variable that only later statements assign."""
    code, body = function.live.__code__, function.node.body
    is_local = name in code.co_varnames and name not in inspect.signature(function.live).parameters
    if not is_local or statement not in body:
        return False
    before, after = body[: body.index(statement)], body[body.index(statement) + 1 :]
    is_later = any(name in names_in(each, ast.Store) for each in after)
    is_named = any(name in ast.unparse(each) for each in before)
    return is_later and not is_named and name not in names_in(statement, ast.Store)
