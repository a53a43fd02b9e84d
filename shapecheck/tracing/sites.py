"""What instrumented code calls. Each site hands its values straight back.

The operation itself stays in the user's frame. So tracebacks and warnings are unchanged, and a
temporary still has one owner, which NumPy needs in order to reuse its memory. The methods that
run every time only look a shape up; a judgement is made once for each new shape.
"""

import ast
import sys
import threading
from itertools import combinations
from types import FrameType
from typing import Any

from numpy import generic, ndarray

from shapecheck.shapes.frames import FrameView, shape_in
from shapecheck.shapes.matching import broadcast
from shapecheck.tracing import assignments, broadcasts, crashes, notation
from shapecheck.tracing.operand_pairs import OperandPair, Side
from shapecheck.tracing.operations import Operation, callee, transposed
from shapecheck.tracing.watched import WatchedSource
from shapecheck.tracing.watcher import SeenAssignment

__tracebackhide__ = True
_MOST_REMEMBERED = 256
_LOOKS = 3  # a name's neighbours may change while its own shape does not


class _Held(threading.local):
    def __init__(self) -> None:
        self.stack: list[Any] = []


_held = _Held()


class InertSite:
    """A site that watches nothing. It is what a pickled function takes to another process."""

    def keep(self, value: Any) -> Any:
        return value

    def left(self, left: Any, right: Any) -> Any:
        return left

    def right(self, left: Any, right: Any) -> Any:
        return right

    def all(self, *operands: Any) -> tuple[Any, ...]:
        return operands

    def hold(self, left: Any, right: Any) -> Any:
        _held.stack.append(right)
        return left

    def take(self) -> Any:
        return _held.stack.pop()

    def tell(self) -> None:
        return None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return InertSite, ()


class WatchSite(InertSite):
    def __init__(self, source: WatchedSource, node: Any) -> None:
        self.source = source
        self.node = node
        self.seen: set[Any] = set()

    def remember(self, key: object) -> None:
        if len(self.seen) >= _MOST_REMEMBERED:
            self.seen.clear()
        self.seen.add(key)


class Tap(WatchSite):
    """Remembers an operand's shape, in case the operation raises."""

    def __init__(self, source: WatchedSource, node: ast.AST) -> None:
        super().__init__(source, node)
        self.shapes = source.shapes

    def keep(self, value: Any) -> Any:
        self.shapes[self.node] = value.shape if type(value) is ndarray else crashes.shapes_in(value)
        return value


class Transpose(WatchSite):
    def keep(self, value: Any) -> Any:
        if type(value) is ndarray and value.ndim == 1 and not self.seen:
            self.seen.add(True)
            text = self.source.text(transposed(self.node) or self.node)
            self.source.report(broadcasts.idle_transpose(text, value.shape), self.node)
        return value


class Elementwise(WatchSite):
    def __init__(self, source: WatchedSource, node: ast.AST, operation: Operation) -> None:
        super().__init__(source, node)
        self.operation = operation
        self.has_made_tables = False

    def left(self, left: Any, right: Any) -> Any:
        if type(left) is ndarray is type(right):
            if (left.shape, right.shape) not in self.seen:
                self._examine(sys._getframe(1), left, right)
        elif type(left) is list or type(right) is list:
            self._examine_lists(sys._getframe(1), left, right)
        return left

    def right(self, left: Any, right: Any) -> Any:
        if type(left) is ndarray is type(right):
            if (left.shape, right.shape) not in self.seen:
                self._examine(sys._getframe(1), left, right)
        elif type(left) is list or type(right) is list:
            self._examine_lists(sys._getframe(1), left, right)
        return right

    def hold(self, left: Any, right: Any) -> Any:
        if type(left) is ndarray is type(right):
            if (left.shape, right.shape) not in self.seen:
                self._examine(sys._getframe(1), left, right)
        elif type(left) is list or type(right) is list:
            self._examine_lists(sys._getframe(1), left, right)
        _held.stack.append(right)
        return left

    def all(self, *operands: Any) -> tuple[Any, ...]:
        if tuple(map(shape_in, operands)) not in self.seen:
            frame = sys._getframe(1)
            function = FrameView(frame).value(self.node.func)
            if function is getattr(sys.modules["numpy"], callee(self.node)):
                self._examine(frame, *operands)
            else:
                self.remember(tuple(map(shape_in, operands)))
        return operands

    def keep(self, value: Any) -> Any:
        """For `self.W -= value`, whose target cannot be evaluated a second time."""
        if type(value) is ndarray and value.shape not in self.seen:
            frame = sys._getframe(1)
            if self._examine(frame, FrameView(frame).value(self.operation.operands[0]), value):
                self.remember(value.shape)
        return value

    def _examine_lists(self, frame: FrameType, *values: Any) -> None:
        if ndarray in map(type, values):
            arrays = [_blank_like(value) if type(value) is list else value for value in values]
            if tuple(map(shape_in, arrays)) not in self.seen:
                self._examine(frame, *arrays)

    def _examine(self, frame: FrameType, *values: Any) -> bool:
        pairs = zip(self.operation.operands, values, strict=True)
        sides = [Side(self.source, *pair) for pair in pairs if type(pair[1]) is ndarray]
        result = broadcast(*(side.shape for side in sides))
        in_place = isinstance(self.node, ast.AugAssign)
        if result is None or (in_place and result != sides[0].shape):
            self.source.shapes.update((side.node, side.shape) for side in sides)
            return False
        for left, right in combinations(sides, 2):
            self.source.safely(self.node, lambda: self._judge(frame, left, right))  # noqa: B023
        self.remember(tuple(map(shape_in, values)))
        return True

    def _judge(self, frame: FrameType, left: Side, right: Side) -> None:
        source, kind = self.source, self.operation.kind
        result = broadcast(left.shape, right.shape) or ()
        if left.shape == right.shape and kind != "mul":
            return
        pair = OperandPair(
            source, FrameView(frame), self.node, kind, left, right, result, self.has_made_tables
        )
        self.has_made_tables |= pair.crosses_vectors and len(set(result)) > 1
        if finding := broadcasts.judge(pair):
            grew = result not in (left.shape, right.shape)
            if broadcasts.is_consequence(finding, pair, source.watcher):
                source.watcher.known_wrong[result] = ""
            else:
                source.report(finding, self.node, result if grew else None)


def _blank_like(values: list[Any]) -> Any:
    """Return an array of the shape that NumPy will give a list, to judge by its first items."""
    shape: list[int] = []
    item: Any = values
    while type(item) in (list, tuple) and item and len(shape) < 3:
        shape.append(len(item))
        item = item[0]
    shape += shape_in(item) or ()
    is_regular = type(item) in (int, float, bool, ndarray) or issubclass(type(item), generic)
    return ndarray(shape, bool) if is_regular else None


class Stored(WatchSite):
    """Sees the value of an assignment to a name of the notation, just before it is stored."""

    looks = 0

    def keep(self, value: Any) -> Any:
        key = value.shape if type(value) is ndarray else assignments.fingerprint(value)
        if key not in self.seen:
            view = FrameView(sys._getframe(1))
            self.source.safely(
                self.node, lambda: notation.check(self.source, view, self.node, value)
            )
            self.looks += 1
            if self.looks % _LOOKS == 0:
                self.remember(key)
        return value


class Traced(WatchSite):
    def keep(self, value: Any) -> Any:
        view = FrameView(sys._getframe(1))
        self.source.safely(self.node, lambda: self._trace(view, value))
        return value

    def tell(self) -> None:
        """After `x += y`, which has no value of its own."""
        view = FrameView(sys._getframe(1))
        self.source.safely(self.node, lambda: self._trace(view, view.value(self.node.target)))

    def _trace(self, view: FrameView, value: Any) -> None:
        source, hear = self.source, self.source.watcher.on_assignment
        for text, part in assignments.traced(source, view, self.node, value):
            if hear and (shape := assignments.size_of(part)) is not None:
                hear(SeenAssignment(source.name, self.node.lineno, text, shape))


class Exit(WatchSite):
    """Hears of an exception that leaves a function, where no entry point would."""

    def tell(self) -> None:
        error = sys.exception()
        if error and (finding := crashes.explain(error)):
            findings = self.source.watcher.findings
            if finding not in findings:
                findings.append(finding)
            if self.source.watcher.on_finding:
                crashes.attach(error, finding)
