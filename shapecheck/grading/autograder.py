"""The zip of a Gradescope autograder."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from shapecheck.findings import UsageError
from shapecheck.grading.assignment import Assignment
from shapecheck.grading.wheel import build_wheel, own_packages, zipped

# From github.com/googlecolab/backend-info, in August 2026.
COLAB_PYTHON = "3.13"
COLAB_PACKAGES = {"numpy": "2.1.3", "scipy": "1.16.3", "matplotlib": "3.10.0"}

_SETUP = """\
#!/usr/bin/env bash
set -euo pipefail
source="$(cd "$(dirname "$0")" && pwd)"
[ -f "$source/{wheel}" ] || source="$source/source"
cd "$source"

# The image's own Python serves only to install uv, which fetches the one that students use.
if ! python3 -c 'import ensurepip' 2>/dev/null; then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y python3 python3-venv
fi
python3 -m venv installer
installer/bin/python -m pip install uv
export UV_PYTHON_INSTALL_DIR="$source/python" # root's home is closed to the students' user
installer/bin/uv venv --no-project --python {python} venv
installer/bin/uv pip install --python venv/bin/python --compile-bytecode --no-cache \\
    "./{wheel}" -r requirements.txt
chmod -R a+rX .
"""

_RUN = """\
#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"
[ ! -d source ] || cd source
python=(python3 -P -m shapecheck gradescope)
[ ! -x venv/bin/python ] || python=(venv/bin/python -P -m shapecheck gradescope --user nobody)
exec "${{python[@]}}" --run .. {options}
"""


def autograder_zip(
    assignment: Assignment, rubric: Path | None, python: str, requirements: str
) -> bytes:
    """It repeats this command's options, with the instructor's files at their places in it."""
    wheel, content = build_wheel()
    files = {wheel: content}
    reference = assignment.reference
    if assignment.solution:
        reference = f"reference/{next(iter(assignment.solution))}"
        files |= {f"reference/{name}": text for name, text in assignment.solution.items()}
    elif reference.partition(".")[0] not in own_packages():
        raise UsageError(f"the zip cannot carry the package {reference}; give one .py file instead")
    options = ["--reference", reference, "--seed", str(assignment.seed)]
    options += ["--timeout", f"{assignment.limits.seconds:g}"]
    options += ["--memory", str(assignment.limits.memory_mb)]
    options += ["--repair"] * assignment.repair
    if rubric:
        files["rubric.toml"] = rubric.read_bytes()
        options += ["--rubric", "rubric.toml"]
    files |= {f"helpers/{name}": text for name, text in assignment.helpers.items()}
    for top in dict.fromkeys(name.partition("/")[0] for name in assignment.helpers):
        options += ["--helper", f"helpers/{top}"]
    files |= {f"data/{name}": content for name, content in assignment.data_files()}
    for top in sorted({"/".join(n.split("/")[:3]) for n in files if n.startswith("data/")}):
        options += ["--data", top]
    files["requirements.txt"] = _with_defaults(requirements).encode()
    files["setup.sh"] = _SETUP.format(wheel=wheel, python=shlex.quote(python)).encode()
    files["run_autograder"] = _RUN.format(options=shlex.join(options)).encode()
    return zipped(files)


def _with_defaults(requirements: str) -> str:
    """The instructor's requirements, after Colab's version of each package that they leave out."""
    named = set(re.findall(r"^\s*([\w.-]+)", requirements.lower(), re.MULTILINE))
    pins = [f"{name}=={pin}\n" for name, pin in COLAB_PACKAGES.items() if name not in named]
    return "".join(pins) + requirements
