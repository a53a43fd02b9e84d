"""Where a line or a fix reaches the user: `check_gradients`, a notebook, a terminal, the page."""

import os
import subprocess
import sys

import numpy as np
import pytest
from support.learners import COURSE, changed
from support.repairs import imported, line_of, saved

from shapecheck import check, check_gradients
from shapecheck.render.html import report_page

DB = "db = np.sum(dZ, axis=1, keepdims=True) / m"
PAIR = """import numpy as np
X = np.random.default_rng(0).normal(size=(7, 3))

def cost(p):
    return np.sum((np.tanh(X @ p["W1"]) @ p["W2"]) ** 2) / 2

def gradient(p):
    hidden = np.tanh(X @ p["W1"])
    top = hidden @ p["W2"]
    back = top @ p["W2"].T
    low = back * (1 - hidden)
    return {"W1": X.T @ low, "W2": hidden.T @ top}

def forward(x, w):
    out = np.tanh(x @ w)
    return out, (x, w, out)

def backward(d, cache):
    x, w, out = cache
    inner = d * (1 - out)
    return inner @ w.T, x.T @ inner
"""


def test_check_gradients_names_the_line(tmp_path):
    net, rng = imported(tmp_path, PAIR), np.random.default_rng(1)
    parameters = {"W1": rng.normal(size=(3, 4)), "W2": rng.normal(size=(4, 2))}
    [finding] = check_gradients(net.cost, net.gradient, parameters).errors
    assert (finding.function, finding.line) == ("gradient", line_of(PAIR, "low ="))
    assert "back on line 10 is still right" in finding.notes[0]


def test_a_block_gets_its_line_too(tmp_path):
    net, rng = imported(tmp_path, PAIR), np.random.default_rng(1)
    inputs = rng.normal(size=(5, 3)), rng.normal(size=(3, 4))
    report = check_gradients(forward=net.forward, backward=net.backward, inputs=inputs)
    assert report.errors[0].line == line_of(PAIR, "inner =")


def test_the_magic_puts_the_fixed_cell_into_the_next_input(tmp_path):
    script = f"""
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
shell.set_next_input = lambda text: open("next.txt", "w").write(text)
for cell in ("%load_ext shapecheck", {changed(COURSE, DB, DB[:-4])!r}, "%shapecheck --fix"):
    shell.run_cell(cell, store_history=True).raise_error()
"""
    settings = os.environ | {"IPYTHONDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=settings, check=True)
    assert (tmp_path / "next.txt").read_text().strip() == COURSE.strip()


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_hears_of_the_error_during_the_search(tmp_path):
    # An edit of this loop runs into its time limit, so the search lasts long enough to be seen.
    loop = "n = 0\n    while n < 3:\n        n += 1\n    return dA * s * (1 + s)"
    path = saved(tmp_path, changed(COURSE, "return dA * s * (1 - s)", loop))
    reader, terminal = os.openpty()
    command = [sys.executable, "-m", "shapecheck", "check", str(path)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, check=False)
    early = os.read(reader, 4096).decode()
    os.close(reader), os.close(terminal)
    assert "found:" in early
    assert "looking for a fix ." in early
    assert b"looking for" not in done.stdout


def test_the_page_holds_the_new_line_where_a_keyboard_can_select_it(tmp_path):
    page = report_page(check(saved(tmp_path, changed(COURSE, DB, DB[:-4]))))
    assert f">    {DB}</textarea>" in page
