"""Whatever is typed as a shape, the answer is a match, a ShapeError or a SpecError."""

import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support.fuzzing import fuzzed

from shapecheck import ShapeError, SpecError, assert_shape
from shapecheck.shapes.spec import parse_spec

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning")  # Python's own, for 1if

WORDS = ["n", "m", "n_l", "...", "**", "//", "{n}", "[l]", "min(", "1e999", "if", "None", "'n'"]
PIECES = st.sampled_from([*WORDS, *"0123    #*_?=+-/%()[]{},;:.^<\\\n\0²٣é"])
SPECS = st.lists(PIECES, max_size=9).map("".join) | st.text(max_size=6)


@fuzzed
@given(SPECS, st.lists(st.integers(0, 3), max_size=3))
@example("9" * 5000, [1])
@example("n" + "+1" * 1000, [1])
@example("-" * 10_000 + "n", [1])
def test_no_other_error_escapes(spec, shape):
    with suppress(ShapeError, SpecError):
        assert assert_shape(np.ones(shape), spec, n=2)["n"] == 2


@fuzzed
@given(SPECS)
def test_a_spec_reads_the_same_when_printed_and_our_advice_can_be_read(spec):
    try:
        parsed = parse_spec(spec)
    except SpecError as error:
        if advice := re.search(r'\. Write "(.*)"$', str(error)):
            parse_spec(advice[1])
    else:
        assert parse_spec(parsed.text).axes == parsed.axes
