"""Files and notebooks to definitions, without running the script around them.

`read_project` reads and runs nothing. `load` defines the functions and classes, which runs a
little of the learner's code, so it belongs in the child process.
"""

from shapecheck.source.constants import UNKNOWN
from shapecheck.source.loading import load
from shapecheck.source.placeholders import MissingPackage, is_placeholder
from shapecheck.source.program import Program
from shapecheck.source.project import Project
from shapecheck.source.reading import read_project
from shapecheck.source.records import Broken, Call, Definition, Place, ScriptVariable
from shapecheck.source.units import Unit

__all__ = [
    "UNKNOWN",
    "Broken",
    "Call",
    "Definition",
    "MissingPackage",
    "Place",
    "Program",
    "Project",
    "ScriptVariable",
    "Unit",
    "is_placeholder",
    "load",
    "read_project",
]
