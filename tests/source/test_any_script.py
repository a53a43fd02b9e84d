"""Whatever stands around a function, it is loaded, and the script is not run."""

from textwrap import indent

from hypothesis import example, given
from hypothesis import strategies as st
from support.fuzzing import fuzzed

from shapecheck.source import Project, Unit, load

SETUP = "import numpy as np\nSCALE = 2\ndef train(*_):\n    train.ran = True\n    return [1]"
WANTED = "def double(x):\n    return SCALE * x + 0 * len([a, b] if x < 0 else [])"

VALUES = st.recursive(
    st.sampled_from(["a", "b", "1", "'é'", "train", "train()", "np.ones(2)", "[]", "{}", "lost"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                *("({} + {})", "[{}, {}]", "({})[{}]", "({})({})", "({} if {} else 0)"),
                *("[{} for a in [{}]]", "(lambda a={}: {})", "(b := {} or {})", "{{'k': {}}}"),
                *("list(map({}, [{}]))", "sorted([{}], key={})", "np.vectorize({})({})"),
                *("np.apply_along_axis({}, 0, [{}])", "({}).__call__({})", "[*{}, {}]"),
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=4,
)
LINES = st.builds(
    str.format,
    st.sampled_from(
        [
            *("a = {}", "b = {}", "a, *b = {}", "a += {}", "a[0] = {}", "a.x = {}", "b: {} = 1"),
            *("{}", "a.append({})", "assert {}", "del a", "raise {}", "break"),
            *("import lost as a", "from lost import *", "from . import b", "global a"),
            *("def a(x={}): pass", "class b(lost): pass", "class a: x = {}", "@lost\ndef b(): 1"),
        ]
    ),
    VALUES,
)
HEADS = ["if {}:", "while {}:", "for a in {}:", "with {} as b:", "if __name__ == '__main__':"]
STATEMENTS = st.recursive(
    LINES,
    lambda inner: (
        st.builds(
            lambda head, value, body: f"{head.format(value)}\n{indent(body, '    ')}",
            st.sampled_from(HEADS),
            VALUES,
            inner,
        )
        | inner.map(lambda body: f"try:\n{indent(body, '    ')}\nexcept Exception:\n    pass")
    ),
    max_leaves=3,
)
SCRAPS = [*"()[]:='\"\\\n\t #%!?\f\0é", "def ", "a", "print ", '"""', "%%time\n", "lambda", "    "]
DAMAGE = st.lists(st.sampled_from(SCRAPS), max_size=8).map("".join)


def loaded(file, texts):
    cells = range(1, len(texts) + 1) if file.endswith(".ipynb") else [None]
    units = tuple(Unit(file, cell, text) for cell, text in zip(cells, texts, strict=True))
    return load(Project(file, units, (file,)))


def assert_sliced(program):
    assert program.definitions["double"].value(4) == 8
    assert not hasattr(program.definitions["train"].value, "ran")


@fuzzed
@given(st.lists(STATEMENTS, max_size=4), st.lists(STATEMENTS, max_size=2))
@example([], ["a = lambda x=train(): x"])
def test_a_script(before, after):
    assert_sliced(loaded("net.py", ["\n".join([SETUP, *before, WANTED, *after])]))


@fuzzed
@given(st.lists(st.tuples(STATEMENTS | st.just(""), DAMAGE, st.integers(0, 30)), max_size=3))
def test_a_notebook_with_damaged_cells(cells):
    texts = [text[:at] + damage + text[at:] for text, damage, at in cells]
    assert_sliced(loaded("net.ipynb", [SETUP, *texts, WANTED]))
