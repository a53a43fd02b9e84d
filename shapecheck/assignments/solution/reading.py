"""Read the annotations of each public function and method in the instructor's solution."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, is_dataclass
from types import ModuleType
from typing import Annotated, Any

from shapecheck.assignments.functions import DeclaredFunction, LoadedCode
from shapecheck.assignments.solution import methods, running
from shapecheck.assignments.solution.calls import CONSTRUCTOR
from shapecheck.assignments.solution.domains import Domain, read_domain
from shapecheck.assignments.solution.locating import SolutionSource
from shapecheck.findings import UsageError
from shapecheck.isolation import Steps
from shapecheck.shapes.hints import Reader
from shapecheck.shapes.network_hints import NetworkHint, NetworkPart
from shapecheck.shapes.nodes import Array, HintNode, Tuple
from shapecheck.shapes.scope import Scope

_CACHE = re.compile(r"cache", re.IGNORECASE)
CASES, CONSTRAINTS = "CASES", "CONSTRAINTS"  # the solution's own tables, by function


@dataclass(eq=False)
class Task:
    """One function or method that may be graded."""

    name: str
    function: DeclaredFunction | None  # None for a constructor that Python wrote
    parameters: dict[str, inspect.Parameter]
    hints: dict[str, HintNode]
    result: HintNode
    domains: dict[HintNode, Domain]
    calls: set[str]  # the names that it uses, directly or not
    caches: dict[str, tuple[str, int]] = field(default_factory=dict)  # whose result, which item
    results: dict[str, tuple[str, int]] = field(default_factory=dict)  # likewise, but not opaque
    opaque: set[int] = field(default_factory=set)  # items of its own result that are caches
    before: list[str] = field(default_factory=list)  # the methods that store what it reads

    @property
    def owner(self) -> str:
        """Its class, if it has one."""
        return self.name.rpartition(".")[0]

    @property
    def is_constructor(self) -> bool:
        return self.name.endswith(CONSTRUCTOR)

    @property
    def result_names(self) -> list[str | None]:
        return self.function.returns if self.function else []

    @property
    def takes_arrays(self) -> bool:
        return any(hint.has_arrays for hint in self.hints.values())

    @property
    def has_arrays(self) -> bool:
        return self.takes_arrays or self.result.has_arrays


@dataclass(frozen=True)
class Solution:
    source: SolutionSource
    steps: Steps  # that limit its calls
    module: ModuleType
    code: LoadedCode
    tasks: dict[str, Task]
    left_out: dict[str, str]  # public functions and methods that are not graded, and why
    cases: Mapping[str, list[dict[str, Any]]]
    constraints: Mapping[str, Callable[..., Any]]

    @property
    def functions(self) -> dict[str, Callable[..., Any]]:
        plain = {name: function.body for name, function in self.code.functions.items()}
        return {**plain, **self.code.classes}


class _DomainReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self.domains: dict[HintNode, Domain] = {}

    def _generic(self, hint: Any, origin: Any, args: tuple[Any, ...], scope: Scope) -> HintNode:
        node = super()._generic(hint, origin, args, scope)
        for text in args[1:] if origin is Annotated else ():
            if isinstance(text, str):
                self.domains[node] = read_domain(text)
        return node

    def _class(self, kind: type, scope: Scope) -> HintNode:
        """Settings are filled field by field too, though they hold no array."""
        if is_dataclass(kind) or hasattr(kind, "_fields"):
            return self._once(kind, lambda: self.record(kind, scope))
        return super()._class(kind, scope)


def read_solution(source: SolutionSource, steps: Steps) -> Solution:
    module = running.load(source, steps)
    code = running.code_of(module)
    tasks, left_out = dict[str, Task](), dict[str, str]()
    for name in vars(module):
        if name.startswith("_") or name not in code.functions.keys() | code.classes.keys():
            continue
        if name not in getattr(module, "__all__", [name]):
            if vars(module)[name].__module__ == module.__name__:
                left_out[name] = "it is not in __all__"
            continue
        with running.blamed_on(source, name):
            found = list(_tasks(name, code))
        if any(task.has_arrays for task in found):
            tasks |= {task.name: task for task in found}
        else:
            left_out[name] = "it has no shape in its hints"
    if not tasks:
        raise UsageError(
            f"the solution {source.path.name} has no public function with jaxtyping shapes, "
            'such as def relu(Z: Float[ndarray, "n m"])'
        )
    for task in tasks.values():
        with running.blamed_on(source, task.name):
            _link(task, tasks)
    cases, constraints = (_table(source, module, name, tasks) for name in (CASES, CONSTRAINTS))
    return Solution(source, steps, module, code, tasks, left_out, cases, constraints)


def _table(
    source: SolutionSource, module: ModuleType, name: str, tasks: dict[str, Task]
) -> dict[str, Any]:
    table = getattr(module, name, {})
    with running.blamed_on(source, name):
        if not isinstance(table, dict):
            raise UsageError("it must be a dict, with the name of a function for each key")
        if unknown := [key for key in table if key not in tasks]:
            raise UsageError(f"{unknown[0]} is no graded function; choose from {', '.join(tasks)}")
    return table


def _tasks(name: str, code: LoadedCode) -> Iterator[Task]:
    """Yield a function's task, or a class's: its constructor, then its public methods."""
    if name not in code.classes:
        function = code.functions[name]
        yield _task(name, function, inspect.signature(function.body), code, function)
        return
    own = [function for key, function in code.functions.items() if key.startswith(f"{name}.")]
    constructor = f"{name}.{CONSTRUCTOR}"
    signature = inspect.signature(code.classes[name]).replace(return_annotation=None)
    yield _task(constructor, code.functions.get(constructor), signature, code, own[0])
    earlier: list[Task] = []
    for function in sorted(own, key=lambda function: not methods.is_forward(function.name)):
        if not function.name.partition(".")[2].startswith("_") or "__call__" in function.name:
            signature = inspect.signature(function.body)
            if not isinstance(function.value, staticmethod):
                signature = signature.replace(parameters=list(signature.parameters.values())[1:])
            task = _task(function.name, function, signature, code, function)
            task.before = _methods_before(function, earlier, code)
            earlier.append(task)
            yield task


def _methods_before(method: DeclaredFunction, earlier: list[Task], code: LoadedCode) -> list[str]:
    """The earlier methods that take arrays and store what this one reads, and theirs in turn."""
    reached = code.reach([method])
    read = {name for function in reached for name in methods.attributes_read(function)}
    needed: set[str] = set()
    for task in earlier:
        if task.function and task.takes_arrays and task.function not in reached:
            writers = code.reach([task.function])
            if any(read & methods.attributes_written(function) for function in writers):
                needed |= {task.name, *task.before}
    return [task.name for task in earlier if task.name in needed]


def _task(
    name: str,
    function: DeclaredFunction | None,
    signature: inspect.Signature,
    code: LoadedCode,
    neighbour: DeclaredFunction,
) -> Task:
    """Return its task. The hints are resolved in the module of `neighbour`."""
    reader, scope = _DomainReader(), Scope(neighbour.body.__globals__)
    parameters = {
        key: p
        for key, p in signature.parameters.items()
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }
    hints = {key: reader.read(_hint(p), scope) for key, p in parameters.items()}
    result = reader.read(signature.return_annotation, scope)
    if reader.unresolved:
        raise UsageError(reader.unresolved[0])
    reached = code.reach([function] if function else [])
    calls = {used for each in reached for used in (each.name, *each.mentions)} - {name}
    task = Task(name, function, parameters, hints, result, reader.domains, calls)
    if len(task.result_names) > 1:
        task.opaque = {i for i, item in enumerate(task.result_names) if _CACHE.search(item or "")}
    for index, item in enumerate(result.items if isinstance(result, Tuple) else ()):
        if _is_cache("", item, task):
            task.opaque.add(index)
    return task


def _hint(parameter: inspect.Parameter) -> Any:
    """Return its hint, or the type of a bare `rate=0.1`, which has to be varied too."""
    is_bare = parameter.annotation is parameter.empty
    kind = type(parameter.default)
    return kind if is_bare and kind in (bool, int, float, str) else parameter.annotation


def _is_cache(name: str, hint: HintNode, task: Task) -> bool:
    stated = task.domains.get(hint, Domain("")).kind == "cache"
    is_caches = isinstance(hint, NetworkHint) and hint.part is NetworkPart.Caches
    return stated or is_caches or bool(_CACHE.search(name))


def _link(task: Task, tasks: dict[str, Task]) -> None:
    """Find the arguments that another function's result fills."""
    for name, hint in task.hints.items():
        domain, is_cache = task.domains.get(hint), _is_cache(name, hint, task)
        if domain and domain.kind == "from":
            if domain.name not in tasks or domain.name == task.name:
                raise UsageError(f"{name} is from {domain.name}, which is no other graded function")
            is_cache = is_cache or not isinstance(hint, Array)
            index = -is_cache if domain.item is None else domain.item
            (task.caches if is_cache else task.results)[name] = domain.name, index
        elif is_cache:
            task.caches[name] = _forward_of(task.name, name, tasks), -1
    for forward, index in task.caches.values():
        tasks[forward].opaque.add(index)
        for place, item in enumerate(tasks[forward].result_names):  # AL, beside its caches
            if item in task.hints.keys() - task.caches.keys() - tasks[forward].hints.keys():
                task.results.setdefault(str(item), (forward, place))


def _forward_of(backward: str, argument: str, tasks: dict[str, Task]) -> str:
    for name in (backward.replace("backward", "forward"), re.sub("_?backward_?", "", backward)):
        if name != backward and name in tasks:
            return name
    raise UsageError(
        f'say which function returns {argument}: Annotated[Any, "from its_forward_function"]'
    )
