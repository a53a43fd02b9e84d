import pytest
from support.learners import audit
from support.running import executed, place_of
from support.scripts import base
from support.sources import write

from shapecheck import check

GOOD = "def f(a):\n    return (a\n        % 4)\n"


@pytest.mark.parametrize(
    "before",
    [
        "\n\n%matplotlib inline\n",
        "!pip install a \\\n  b\n",
        "!echo don't (\n",
        "files = !ls\n",
        "np.dot?\n",
        "pip install numpy\n",
        "%%time\n",
        "for i in range(3):\n    %time str(i)\n    !ls\n",
        "get_ipython().run_line_magic('matplotlib', 'inline')\n",
        '%ls\n"""\n%not magic\ndef no(\n"""\n',
    ],
)
def test_magics_move_no_line(tmp_path, before):
    program = executed(tmp_path, ["%%bash\nfor x in *; do", before + GOOD])
    assert program.crashes == []
    assert program.namespace["f"](7) == 3
    assert place_of(program, "f") == ("net.ipynb", 3, before.count("\n") + 1, "def f(a):")


def test_an_indented_cell(tmp_path):
    assert executed(tmp_path, ["  def f():\n    return 1"]).namespace["f"]() == 1


@pytest.mark.parametrize(
    ("bad", "names", "line"),
    [
        ("def g(x):\n    y = (x + 1\n    return y\n", ("g",), 2),
        ("def g(x)\n    return x\n", ("g",), 1),
        ("@staticmethod\ndef g(x):\n    y = \n", ("g",), 3),
        ("def g(x):\n    y = 'a\n    return y\n", ("g",), 2),
        ("def g(x):\n    y = 1\n  return y\n", ("g",), 3),
        ("def g(x):\n    y = 1\nreturn y\n", ("g",), 3),
        ("def g(x):\n    # your code here\n", ("g",), 2),
        ("def g(x):\n    break\n", ("g",), 2),
        ("Def g(x):\n    pass\n", ("g",), 1),
        ("a, b = load(1,\n", ("a", "b"), 1),
    ],
)
def test_one_broken_piece_loses_nothing_else(tmp_path, bad, names, line):
    program = executed(tmp_path, GOOD + bad + "rate = 2\ndef h(): return rate\n")
    assert program.namespace["f"](7) == 3
    assert program.namespace["h"]() == 2
    (broken,) = program.crashes
    assert (broken.defines, broken.kind, broken.place.line) == (names, "unparsable", line + 3)


def test_a_broken_method_leaves_its_class(tmp_path):
    program = executed(tmp_path, "class N:\n  def a(s): return (\n  def b(s):\n    return 2\n")
    assert program.namespace["N"]().b() == 2
    assert program.crashes[0].defines == ("N.a",)


def test_python_2_keeps_its_meaning(tmp_path):
    code = (
        "def f(p):\n        L = len(p) / 2\n\tif L: print 'a %d' % (\n  L)\n\tprint L,\n"
        "\treturn zip(xrange(L), p)[-1]\n"
    )
    program = executed(tmp_path, code.encode())
    assert program.namespace["f"]("abcd") == (1, "b")
    assert [(note.rule, note.line) for note in program.notes] == [("outdated-code", 3)]


def test_removed_numpy_names_work_with_a_note(tmp_path):
    code = "import numpy as np\ndef f(): return np.random.rand(2).astype(np.float).dtype"
    program = executed(tmp_path, code)
    assert program.namespace["f"]() == "float64"
    assert [(note.rule, note.line) for note in program.notes] == [("outdated-code", 2)]


@pytest.mark.parametrize(
    ("typed", "advice"), [("-\u00a0X", "invisible"), ("\u2212X", "look-alikes")]
)
def test_a_character_from_a_web_page_is_named_as_such(tmp_path, typed, advice):
    source = f"def forward(X, W):\n    return {typed} @ W\nforward(1, 2)\n"
    (tmp_path / "net.py").write_text(source, encoding="utf-8")
    helps = [finding.help for finding in check(tmp_path / "net.py").findings if finding.line == 2]
    assert advice in helps[0]


UNUSED = "def unused(x):\n    return (x\n"


@pytest.mark.parametrize("source", [UNUSED + base(), base() + UNUSED], ids=["before", "after"])
def test_a_script_that_cannot_start_fails_though_its_training_is_right(tmp_path, source):
    report = audit(tmp_path, source)
    assert [(error.rule, error.function) for error in report.errors] == [("syntax-error", "unused")]
    assert "pass" in [subject.status for subject in report.subjects]


def test_a_cell_that_the_training_does_without_is_a_note(tmp_path):
    report = check(write(tmp_path, {"net.ipynb": [UNUSED, base()]}))
    assert report.verdict == "pass"
    assert "broken-cell" in [finding.rule for finding in report.findings]
