"""What all tests share."""

import compileall
import gc
import pkgutil
from importlib import import_module

import pytest

import dnn_reference
import shapecheck
from shapecheck.engine import JOB
from shapecheck.isolation import runner

collect_ignore = ["support"]  # they are no tests, and one changes the process that imports it

_ON_DEMAND = ("annotate", "diagnosis", "drivers", "learning", "repair", "subjects", "tracing")


def pytest_configure(config):
    """Compile as an install does. Under PYTHONDONTWRITEBYTECODE, each command would do it again."""
    if not hasattr(config, "workerinput"):
        for folder in (*shapecheck.__path__, *dnn_reference.__path__):
            compileall.compile_dir(folder, quiet=2, workers=0)


@pytest.fixture(scope="session", autouse=True)
def _import_once():
    """Import before any fork what each of a thousand children would import on demand.

    The tests that start `shapecheck` as a program still cover those imports.
    """
    names = [module.name for module in pkgutil.walk_packages(shapecheck.__path__, "shapecheck.")]
    for name in [*names, "threadpoolctl"]:
        import_module(name)
    engine = [name for name in names if name.split(".")[1] in _ON_DEMAND]
    modules = runner._modules
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            runner,
            "_modules",
            lambda job, own: modules(job, [*own, *engine] if job == JOB else own),
        )
        yield


@pytest.fixture(scope="module", autouse=True)
def _quick_collections():
    """Else every full collection, here and in a fork, searches all that earlier tests loaded."""
    gc.collect()
    gc.freeze()
