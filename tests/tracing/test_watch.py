import ast
import functools
import importlib.util
import inspect

import numpy as np
import pytest

from shapecheck import ShapeError, UsageError, watch
from shapecheck.tracing.recompile import observing

COLUMN, VECTOR = np.ones((3, 1)), np.ones(3)


def load(path, text):
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_a_closure_reports_once_and_carries_on(capsys):
    offset = VECTOR

    @watch
    def shift(a):
        return a - offset

    assert shift(COLUMN).shape == shift(COLUMN).shape == (3, 3)
    assert capsys.readouterr().err.count("error[outer-broadcast]") == 1


def test_a_class_keeps_super_and_private_names():
    class Base:
        def gap(self, a):
            return a

    @watch(strict=True)
    class Model(Base):
        __target = VECTOR

        @functools.cache  # noqa: B019
        def size(self):
            return 3

        def gap(self, a):
            return super().gap(a) - self.__target

    assert Model().gap(VECTOR).shape == (Model().size(),)
    for _ in range(2):
        with pytest.raises(ShapeError, match="3 by 3"):
            Model().gap(COLUMN)


def test_a_module_is_watched_but_not_what_it_imports(tmp_path, capsys):
    text = "import numpy as np\nfrom numpy import isclose\ndef f(a, b):\n    return np.abs(a - b)\n"
    module = load(tmp_path / "net.py", text)
    assert watch(module) is module
    module.f(COLUMN, VECTOR)
    printed = capsys.readouterr().err
    assert "net.py, line 4, in f" in printed
    assert "note[" not in printed


def test_a_crash_keeps_its_type_and_gains_an_explanation():
    @watch
    def forward(W, X):
        return W @ X

    with pytest.raises(ValueError, match="mismatch in its core") as caught:
        forward(np.ones((3, 4)), np.ones((3, 7)))
    assert caught.type is ValueError
    assert "W has 4 columns, but X has 3 rows" in caught.value.__notes__[0]
    assert [entry.name for entry in caught.traceback][1:] == ["forward"]


def test_code_without_source_runs_with_a_note(capsys):
    exec("def f(a): return a + a", namespace := {})
    assert watch(namespace["f"])(2) == 4
    assert "note[unwatched]" in capsys.readouterr().err


def test_an_edited_file_does_not_replace_the_running_code(tmp_path, capsys):
    module = load(tmp_path / "net.py", "def f(a, b):\n    return a - b\n")
    (tmp_path / "net.py").write_text("def f(a, b):\n    return a + b\n")
    assert watch(module).f(3, 1) == 2
    assert "has changed" in capsys.readouterr().err


def test_an_array_is_not_something_to_watch():
    with pytest.raises(UsageError, match="ndarray"):
        watch(VECTOR)


def test_observing_records_in_silence_and_restores(capsys):
    def step(a, b):
        gap = a - b
        gap += 1
        return gap @ np.ones(5)

    first, tree = (
        step.__code__.co_firstlineno,
        ast.parse(inspect.getsource(inspect.getmodule(step))),
    )
    code, before = step.__code__, ast.dump(tree)
    with observing(step, tree) as seen, pytest.raises(ValueError, match="matmul"):
        step(COLUMN, VECTOR)
    found = [(finding.rule, finding.line - first) for finding in seen.findings]
    assert found == [("outer-broadcast", 1), ("shape-crash", 3)]
    assert (step.__code__, ast.dump(tree), capsys.readouterr().err) == (code, before, "")


def test_a_package_brings_its_own_modules(tmp_path, monkeypatch, capsys):
    (tmp_path / "watched_net").mkdir()
    (tmp_path / "watched_net/__init__.py").write_text("from . import costs")
    (tmp_path / "watched_net/costs.py").write_text("def gap(a, b):\n    return a - b")
    monkeypatch.syspath_prepend(tmp_path)
    watch(importlib.import_module("watched_net")).costs.gap(COLUMN, VECTOR)
    assert "costs.py, line 2" in capsys.readouterr().err


def test_functions_under_any_decorator_are_watched_and_a_lambda_is_named(tmp_path, capsys):
    text = """import functools
def plain(function):
    return lambda *args: function(*args)
@plain
def hidden(a, b): return a - b
class Model:
    @property
    def gap(self): return self.a - self.b
    @staticmethod
    def static(a, b): return a - b
short = lambda a, b: a - b
"""
    module = watch(load(tmp_path / "net.py", text))
    model = module.Model()
    model.a, model.b = COLUMN, VECTOR
    for gap in (module.hidden(COLUMN, VECTOR), model.gap, model.static(COLUMN, VECTOR)):
        assert gap.shape == (3, 3)
    printed = capsys.readouterr().err
    assert printed.count("error[outer-broadcast]") == 3
    assert "<lambda> runs unwatched" in printed


def test_watching_again_can_make_it_strict_or_trace_it(capsys):
    @watch
    def gaps(a, b, found):
        for l in (1, 2):
            found[f"gap{l}"], first = a - b, a
        return first, 0.5

    watch(gaps, trace=True)(VECTOR, VECTOR, {})
    traced = [line.split(": ")[-1] for line in capsys.readouterr().err.splitlines()]
    assert traced[:3] == ["found['gap1'] (3,)", "first (3,)", "found['gap2'] (3,)"]
    assert traced[3:] == ["return[0] (3,)", "return[1] ()"]
    with pytest.raises(ShapeError):
        watch(gaps, strict=True)(COLUMN, VECTOR, {})
