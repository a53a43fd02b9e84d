"""What a run has shown of the axes in its calls and on its lines."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from shapecheck.annotate.axes import Axes
from shapecheck.annotate.stores import Store
from shapecheck.annotate.structures import Structure
from shapecheck.drivers import Crash, Execution
from shapecheck.recording.nodes import Caller, CodePlace


@dataclass(eq=False)
class LoggedCall:
    arguments: dict[str, Structure]
    is_followed: bool  # else the recorder was pausing, and only the sizes tell anything
    is_made_up: bool = True  # the data, which the user's own may not resemble
    result: Structure | None = None
    # What each line assigns in its first turns. None is anything but a whole array.
    stores: dict[int, list[Store | None]] = field(default_factory=dict)


class StoredVariable(NamedTuple):
    """A line, and a variable in which it stores an array."""

    filename: str
    line: int
    target: str
    function: str | None


@dataclass
class Log:
    calls: dict[Caller, list[LoggedCall]] = field(default_factory=dict)  # by the line of each `def`
    stored: dict[StoredVariable, list[Axes]] = field(default_factory=dict)
    # For each driver, the sums of what a function returned, by its name and the call's number.
    results: list[dict[tuple[str | None, int], float]] = field(default_factory=list)
    crashes: list[Crash] = field(default_factory=list)
    executions: list[Execution] = field(default_factory=list)
    refuted: set[tuple[str | None, str]] = field(default_factory=set)  # asserts: function, target
    clash: tuple[CodePlace, list[Axes]] | None = None
