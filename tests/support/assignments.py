"""An instructor's solution and a submission, as files, and the report that they give."""

import textwrap

from support.classes import edited
from support.projects import EXAMPLES

from shapecheck import check

BATCHNORM = EXAMPLES / "batchnorm"
SOLUTION = BATCHNORM / "solution.py"
RIGHT = (BATCHNORM / "right.py").read_text(encoding="utf-8")
HEADER = """\
from typing import *
import numpy as np
from jaxtyping import Bool, Float, Int
from shapecheck import Caches, Gradients, Parameters
Batch = Float[np.ndarray, "n m"]
"""


def write(path, code, header=""):
    path.write_text(header + textwrap.dedent(code), encoding="utf-8")
    return path


def batchnorm(folder, *changes, **options):
    """The report on the right submission, with each `old, new` pair applied."""
    path = write(folder / "work.py", edited(*changes, code=RIGHT))
    return check(path, reference=SOLUTION, **options)


def compared(folder, solution, submission, **options):
    reference = write(folder / "solution.py", solution, HEADER)
    path = write(folder / "work.py", submission, "import numpy as np\n")
    return check(path, reference=reference, **options)


def not_passed(report):
    """Each check that did not pass, with the rules of its errors, or else its status."""
    return {
        check.name: " ".join(f.rule for f in report.errors if f.check == check.name) or check.status
        for check in report.checks
        if check.status != "pass"
    }
