"""Run a snippet as a watched module, and see what was found."""

import textwrap
import types

from shapecheck.tracing.crashes import explain
from shapecheck.tracing.importing import compile_watched
from shapecheck.tracing.watcher import Watcher

PRELUDE = "import numpy as np; R = np.random.default_rng(0).random\n"
HINTS = "from jaxtyping import Float; from numpy import ndarray\n"


def watched(snippet, module_name="__main__", **options):
    """The findings, with the explanation of any crash, and the module's namespace."""
    text = PRELUDE + textwrap.dedent(snippet)
    watcher, module = Watcher(**options), types.ModuleType(module_name)
    module.__file__ = "snippet.py"
    try:
        exec(compile_watched(text.encode(), "snippet.py", watcher), vars(module))
    except (ValueError, IndexError) as error:
        if not (finding := explain(error)):
            raise
        watcher.findings.append(finding)
    assert "internal-error" not in [f.rule for f in watcher.findings], watcher.findings
    return watcher.findings, vars(module)


def errors(snippet):
    return [finding for finding in watched(snippet)[0] if finding.severity == "error"]
