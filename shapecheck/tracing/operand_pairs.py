"""The two arrays of an elementwise operation, as the rules about broadcasts see them."""

import ast
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shapecheck.findings import Operand, Shape
from shapecheck.shapes.frames import FrameView
from shapecheck.tracing.lineage import LineageStep, flow
from shapecheck.tracing.source import Source


def long_axes(shape: Shape) -> tuple[int, ...]:
    return tuple(axis for axis, size in enumerate(shape) if size != 1)


@dataclass
class Side:
    source: Source
    node: ast.expr
    array: np.ndarray[Any, Any]

    @property
    def shape(self) -> Shape:
        return tuple(self.array.shape)

    @property
    def text(self) -> str:
        return self.source.text(self.node)

    @cached_property
    def flow(self) -> list[LineageStep]:
        return flow(self.source, self.node)

    def operand(self, remark: str | None = None, axes: tuple[int, ...] = ()) -> Operand:
        return Operand(self.text, self.shape, remark=remark, clashing_axes=axes)


@dataclass
class OperandPair:
    source: Source
    view: FrameView
    node: ast.AST
    kind: str
    left: Side
    right: Side
    result: Shape
    has_made_tables: bool  # this place has already crossed vectors of different lengths

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.left, self.right

    @property
    def both_ways(self) -> tuple[tuple[Side, Side], ...]:
        return (self.left, self.right), (self.right, self.left)

    @property
    def crosses_vectors(self) -> bool:
        """Return whether a column meets a row, so that the result has a cell for every pair."""
        vectors = all(len(long_axes(side.shape)) == 1 for side in self.sides)
        return vectors and len(self.result) == 2 and min(self.result) > 1
