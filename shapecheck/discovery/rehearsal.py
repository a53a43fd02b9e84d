"""Run the author's own training for a step or two, on our data and from our weights."""

import ast
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

import numpy as np

from shapecheck.discovery import slots
from shapecheck.discovery.binding import (
    SWITCHED_ON,
    UnboundError,
    arguments_of,
    call_with,
    fill,
    sizes,
)
from shapecheck.discovery.chance import reseed
from shapecheck.discovery.data import Batch, Form
from shapecheck.discovery.observer import Enough, Observer, Scope
from shapecheck.discovery.outline import Outline
from shapecheck.discovery.script import Script, Statement
from shapecheck.discovery.slots import Path, Values
from shapecheck.discovery.vocabulary import SUPPLIED, function_role, value_role
from shapecheck.source import UNKNOWN, is_placeholder

_EPOCHS = 100  # we stop after two, but `epochs // 10` must not be zero
Call = tuple[str, int, str, int]  # a function's file, first line and name, and which of its calls
Sighting = tuple[Call, Path]  # the path starts with 0 in the result, and with 1 in the locals


@dataclass
class Run:
    start: Values = field(default_factory=dict)
    identities: dict[Path, int] = field(default_factory=dict)  # equal for one array's names
    after: list[Values] = field(default_factory=list)
    seen: dict[Sighting, np.ndarray] = field(default_factory=dict)
    error: Exception | None = None
    lines: list[tuple[str, int]] = field(default_factory=list)
    ran: dict[CodeType, None] = field(default_factory=dict)  # in the order in which they returned


@contextmanager
def restored(namespaces: Collection[dict[str, Any]]) -> Iterator[None]:
    """Whatever a run binds in these modules is gone afterwards."""
    before = [dict(namespace) for namespace in namespaces]
    try:
        yield
    finally:
        for namespace, old in zip(namespaces, before, strict=True):
            for name in namespace.keys() - old.keys():
                del namespace[name]
            namespace.update(old)


@lru_cache(maxsize=256)
def compiled(statement: Statement) -> CodeType:
    return compile(ast.Module([statement.node], []), statement.unit.filename, "exec")


def _is_reporting(frame: FrameType) -> bool:
    """What is computed for an accuracy or a plot is no part of the step."""
    while frame.f_back and not str(frame.f_globals.get("__name__")).startswith("shapecheck."):
        if function_role(frame.f_code.co_name) == "aside":
            return True
        frame = frame.f_back
    return False


class Builder:
    """Runs the statements that make the network, with our data under the author's names."""

    def __init__(self, outline: Outline, script: Script) -> None:
        self.outline, self.script = outline, script
        self._setup = []
        for statement in script.setup:
            with suppress(SyntaxError):
                self._setup.append(compiled(statement))
        variables = outline.program.script_variables
        self._free = {
            name: role
            for name in sorted(script.free | {n for f in script.reach for n in f.mentions})
            if (role := value_role(name)) and (name in variables or script.setup or script.loop)
            if not callable(script.namespace.get(name)) or is_placeholder(script.namespace[name])
        }
        self.failure: Exception | None = None  # the first from the learner's own functions

    def build(self, known: dict[str, Any]) -> None:
        namespace = self.script.namespace
        roles = set(self._free.values())
        for name, role in self._free.items():
            role = "Y" if role == "output" and "Y" not in roles else role
            role = "X" if role == "pairs" and "X" not in roles and "Y" in roles else role
            is_size = role in ("X", "Y") and isinstance(namespace.get(name), int)
            is_ours = role in SUPPLIED or (role == "lambd" and np.isscalar(namespace.get(name)))
            if role in known and (is_ours or name not in namespace) and not is_size:
                namespace[name] = known[role]
        self.failure = None
        for code in self._setup:
            try:
                exec(code, namespace)
            except Exception as error:  # most often a statement that wants the author's data
                trace = error.__traceback__
                inner = trace and trace.tb_next and trace.tb_next.tb_next
                if inner and self.outline.is_learners(inner.tb_frame.f_code):
                    self.failure = self.failure or error


class Rehearsal:
    def __init__(self, outline: Outline, script: Script, make: Callable[..., Any] | None = None):
        """`make(known)` gives the object to train, where the script does not."""
        self.outline, self.script, self._make = outline, script, make
        self._builder = Builder(outline, script)
        self._expressions: dict[str, CodeType] = {}
        if script.call and script.trainer:
            given = {"": script.call.func, **arguments_of(script.call, script.trainer)}
            self._expressions = {
                name: compile(ast.Expression(node), "<call>", "eval")
                for name, node in given.items()
            }

    def run(
        self,
        form: Form,
        batch: Batch,
        values: Values | None = None,
        *,
        rate: float = 0.1,
        steps: int = 1,
        sight: Collection[Sighting] | Callable[[np.ndarray, Path], bool] = (),
    ) -> Run:
        """With no `values`, every number in reach is noted; with `steps=0`, only `sight` is."""
        run = Run()
        known = {**sizes(form.n_x, form.n_y), **form.data(batch)}
        if not (self.script.trainer and "lambd" in self.script.trainer.takes):
            known |= SWITCHED_ON  # a trainer may allow one regulariser at a time
        known["epochs"] = _EPOCHS if self.script.site and self.script.site.body else 1
        known["rate"] = rate
        calls = () if callable(sight) else {call for call, _ in sight}
        functions = {call[:3] for call in calls}

        def between(done: int, scope: Scope) -> None:
            if done == 0:
                slots.write(scope, values or {})
            reseed()
            if done == 0 and values is None:
                found = slots.walk(scope, aliases=True)
                run.start = slots.read(scope, found)
                run.identities = {
                    p: id(s.value) for p, s in found.items() if isinstance(s.value, np.ndarray)
                }
            if done:
                run.after.append(slots.read(scope, run.start if values is None else values))
            if done >= max(steps, 1):
                raise Enough

        def follows(code: CodeType) -> bool:
            if callable(sight) or values is None:
                return self.outline.is_learners(code)
            return (code.co_filename, code.co_firstlineno, code.co_qualname) in functions

        def returned(code: CodeType, nth: int, result: Any, frame: FrameType) -> None:
            call = (code.co_filename, code.co_firstlineno, code.co_qualname, nth)
            run.ran[code] = None
            if callable(sight) and not _is_reporting(frame):
                root = [result, dict(frame.f_locals)]
                found = slots.read(root, slots.walk(root, aliases=True))
                found = dict(sorted(found.items(), key=lambda item: item[0][0] == 0))  # result last
                run.seen |= {(call, p): v for p, v in found.items() if sight(v, p)}
            elif not callable(sight) and call in calls:
                found = slots.read(
                    [result, dict(frame.f_locals)], {p: 0 for c, p in sight if c == call}
                )
                run.seen |= {(call, path): value for path, value in found.items()}
                if not steps and len(run.seen) == len(sight):
                    raise Enough

        assert self.script.site
        observer = Observer(self.script.site, between, follows, returned)
        with restored(self.outline.program.namespaces), self.outline.limited("training"):
            try:
                reseed()
                self._builder.build(known)
                train, objects = self._training(known)
                if values is None:
                    run.start = slots.read(objects, slots.walk(objects))
                observer.run(train, 1 if self.script.site.body else max(steps, 1))
            except UnboundError:
                if not self._builder.failure:
                    raise
                run.error = self._builder.failure
            except Exception as error:
                run.error = (not observer.pauses and self._builder.failure) or error
        run.lines = observer.lines
        return run

    def _training(self, known: dict[str, Any]) -> tuple[Callable[[], object], list[Any]]:
        """What starts the training, and the objects that exist by then."""
        script, trainer = self.script, self.script.trainer
        if trainer is None:
            assert script.loop
            loop = compiled(script.loop)
            return lambda: exec(loop, script.namespace), [script.namespace]
        if script.call:
            target = eval(self._expressions[""], script.namespace)
        elif trainer.owner and self._make:
            target = (
                getattr(self._make(known), trainer.name)
                if trainer.name != "__init__"
                else trainer.owner
            )
        else:
            target = trainer.exposed
        owner = getattr(target, "__self__", None)
        for path, slot in slots.walk(owner).items():
            if slots.path_role(path) == "batch_size":
                slot.put(np.array(known["m"]))
        passed = {name: self._value(code) for name, code in self._expressions.items() if name}
        arguments = fill(self.outline, trainer, known, passed if script.call else None)
        return lambda: call_with(target, trainer, arguments), [owner, arguments, script.namespace]

    def _value(self, code: CodeType) -> Any:
        try:
            return eval(code, self.script.namespace)
        except Exception:  # it needs the author's data
            return UNKNOWN
