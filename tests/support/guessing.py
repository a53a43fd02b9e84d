"""Guess drivers for a learner's file, and run them as the learner would."""

import runpy
import sys

from support.running import executed

from shapecheck.drivers.adapters import declared, printed
from shapecheck.drivers.guessed import guess
from shapecheck.isolation import InProcessSteps


def _attempt(execution):
    def attempt(text):
        return not execution.run(text, namespace=dict(execution.namespace))

    return attempt


def guesses(folder, source, already_run=lambda namespace: set()):
    execution = executed(folder, source, definitions_only=True)
    covered = already_run(execution.namespace)
    return guess(execution, _attempt(execution), covered, InProcessSteps())


def declared_in(folder, source):
    execution = executed(folder, source)
    return declared(execution, _attempt(execution), InProcessSteps())


def run_as_printed(folder, text):
    """The variables of an adapter, saved beside net.py and run by plain Python."""
    path = folder / "adapter.py"
    path.write_text(printed(text, "net.py"))
    sys.path.insert(0, str(folder))
    try:
        return runpy.run_path(str(path))
    finally:
        sys.path.remove(str(folder))
        sys.modules.pop("net", None)
