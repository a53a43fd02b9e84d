"""Annotations that are kept as text are resolved, or the skip is visible."""

from __future__ import annotations

import subprocess
import sys
from dataclasses import dataclass
from typing import NamedTuple, NotRequired, TypedDict

import pytest
from jaxtyping import Float
from numpy import ndarray, ones

from shapecheck import ShapeError, SpecError, checked
from shapecheck.shapes import UncheckedWarning

pytestmark = pytest.mark.filterwarnings("error::shapecheck.shapes.UncheckedWarning")
good, bad = ones(3), ones(4)
CELL = """
from __future__ import annotations
from dataclasses import dataclass
from jaxtyping import Float
from numpy import ndarray, ones
from shapecheck import checked

@checked
def use(batch: Batch, x: Float[ndarray, "n"]): ...

@dataclass
class Batch:
    x: Float[ndarray, "n"]

    @checked
    def join(self, other: Batch) -> Batch:
        return other

use(Batch(ones(3)).join(Batch(ones(3))), ones(3))
"""


def test_local_aliases_and_classes():
    def define():
        Three = Float[ndarray, "3"]

        class Pair(NamedTuple):
            x: Three

        class Keys(TypedDict):
            x: NotRequired[Three]

        @checked
        @dataclass
        class Box:
            x: Three

            def list(self, others: list[Box]) -> Box:
                return self

        @checked
        def f(
            x: Three = good, pair: Pair | None = None, keys: Keys | None = None, late: Late = None
        ): ...

        Late = Three
        return f, Pair, Box

    f, Pair, Box = define()
    f(keys={})
    assert isinstance(Box(good).list([Box(good)]), Box)
    for call in (
        f,
        lambda v: f(pair=Pair(v)),
        lambda v: f(keys={"x": v}),
        lambda v: f(late=v),
        Box,
    ):
        call(good)
        with pytest.raises(ShapeError):
            call(bad)


def test_a_notebook_cell_may_run_twice():
    namespace = {"__name__": "__main__"}
    for _ in range(2):
        exec(CELL, namespace)
        with pytest.raises(ShapeError):
            namespace["use"](namespace["Batch"](good), bad)


def test_an_unknown_name_warns_and_the_rest_is_still_checked():
    @checked
    def f(x: Float[ndarray, "3"], y: OnlyForMypy): ...

    with pytest.warns(UncheckedWarning, match="OnlyForMypy") as caught:
        f(good, 1)
    assert caught[0].filename == __file__
    with pytest.raises(ShapeError):
        f(bad, 1)


@pytest.mark.parametrize(
    ("hint", "advice"),
    [
        ('Float[ndarray, "n, m"]', 'Write "n m"'),
        ('Float[ndarray, "*a *b"]', '"*a _"'),
        ("n m", 'Float[ndarray, "n m"]'),
    ],
)
def test_a_malformed_hint_is_refused_at_decoration(hint, advice):
    def f(x): ...

    f.__annotations__["x"] = hint
    with pytest.raises(SpecError) as caught:
        checked(f)
    assert advice in str(caught.value)


def test_a_call_that_passes_imports_no_report():
    script = CELL + "import sys\nuse(Batch(ones(3)), ones(3))\nprint(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-"], input=script, text=True).split()
    assert "shapecheck.shapes.guard" in modules
    assert not {"shapecheck.findings", "shapecheck.render"} & {*modules}


def test_under_python_dash_o_with_no_source_file_and_no_heavy_import():
    script = CELL + "import sys\nprint({'typeguard', 'rich', 'torch', 'jax'} & {*sys.modules})\n"
    script += "use(Batch(ones(3)), ones(4))"
    done = subprocess.run([sys.executable, "-O", "-"], input=script, capture_output=True, text=True)
    assert done.stdout == "set()\n"
    assert "shapecheck.ShapeError: axis 0 of x has size 4" in done.stderr
    assert done.stderr.count("File ") == 1
