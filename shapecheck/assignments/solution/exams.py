"""All that a submission is judged by: the calls, and the solution's results. It can be saved."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from shapecheck.assignments.solution.calls import Performed, SolutionCall
from shapecheck.assignments.values import Foreign, decode, encode
from shapecheck.findings import UsageError
from shapecheck.shapes.matching import Sizes
from shapecheck.shapes.spec import Spec, parse_spec

FORMAT = 1
ANY = Foreign("cache")  # in an expected result, where the cache is


class Graded(NamedTuple):
    """What the judge knows of one function or method."""

    parameters: list[str]
    calls: list[str]  # the graded functions that the solution's version uses
    forwards: list[str]  # those whose cache it takes
    before: list[str]  # the methods that prepare its object, the constructor among them


@dataclass(frozen=True)
class Case:
    call: SolutionCall
    expected: Any
    state: dict[str, Any]  # arguments that must be updated in place, as they must end up
    attributes: dict[str, Any]  # likewise, of a method's object
    performed: Performed
    specs: dict[str, Spec]  # by a path's text, such as "result[0]"
    sizes: Sizes
    options: dict[str, Any]
    setting: str  # "n = 3, m = 5, mode = 'train'"
    is_random: bool
    is_sample: bool  # large enough to show how its random numbers are distributed
    is_extreme: bool  # only NaN and infinity count as wrong


@dataclass(frozen=True)
class Exam:
    tasks: dict[str, Graded]
    cases: dict[str, list[Case]]
    seed: int
    left_out: Mapping[str, str] = field(default_factory=dict)
    most_help: str = "fix"

    def as_self_check(self, most_help: str) -> Exam:
        """Return it without the caches and attributes, which show the solution's way of working."""

        def bare(case: Case) -> Case:
            return replace(case, performed=case.performed._replace(caches={}, attributes_before={}))

        cases = {name: list(map(bare, each)) for name, each in self.cases.items()}
        return replace(self, cases=cases, most_help=most_help)

    def to_json(self) -> str:
        cases = {name: list(map(_saved, each)) for name, each in self.cases.items()}
        saved = {"format": FORMAT, "help": self.most_help, "seed": self.seed}
        return json.dumps(saved | {"tasks": self.tasks, "cases": cases})

    @classmethod
    def from_json(cls, text: str | bytes, name: str) -> Exam:
        try:
            saved = json.loads(text)
            if saved["format"] != FORMAT:
                raise UsageError(f"{name} needs another version of shapecheck")
            tasks = {key: Graded(*task) for key, task in saved["tasks"].items()}
            cases = {key: list(map(_restored, saved["cases"][key])) for key in tasks}
            return cls(tasks, cases, saved["seed"], most_help=saved["help"])
        except UsageError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UsageError(
                f"{name} is not a self-check that `shapecheck handout` wrote"
            ) from None


_ENCODED = ("expected", "state", "attributes", "sizes", "options")


def _saved(case: Case) -> dict[str, Any]:
    specs = {path: spec.text for path, spec in case.specs.items()}
    encoded = {name: encode(getattr(case, name)) for name in _ENCODED}
    return vars(case) | encoded | {"specs": specs}


def _restored(saved: dict[str, Any]) -> Case:
    values = saved | {name: decode(saved[name]) for name in _ENCODED}
    values["specs"] = {path: parse_spec(text) for path, text in saved["specs"].items()}
    values["performed"] = Performed(*saved["performed"])
    return Case(**values)
