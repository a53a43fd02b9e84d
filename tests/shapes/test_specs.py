"""A mistaken spec is refused at decoration, with the right spelling."""

import pytest
from jaxtyping import Float, Float32
from numpy import ndarray, ones

from shapecheck import SpecError, assert_shape, checked
from shapecheck.shapes import array_hint
from shapecheck.shapes.spec import Fixed, Named, Variadic


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ("(n, m)", 'Write "n m"'),
        ("(n,)", 'Write "n"'),
        ("a + b", 'Write "a+b"'),
        ("a * b", 'Write "a*b"'),
        ("n[l]", 'Write "n_l"'),
        ("(n[l], n[l-1])", 'Write "n_l n_prev"'),
        ("n 2n", 'Write "n 2*n"'),
        ("-1 n", 'Write "_ n"'),
        ("1.5", "whole number"),
        ("?n", "PyTree"),
        ("n k+1", "no axis has that name"),
        ("size+1", "write {size}"),
        ("{width}", "no argument has that name"),
    ],
)
def test_a_mistaken_spec(spec, advice):
    def f(x: Float[ndarray, spec], size): ...

    with pytest.raises(SpecError, match=r"in f\(\)") as caught:
        checked(f)
    assert advice in str(caught.value)


def test_a_dtype_class_alone_is_no_hint():
    def f(x: Float): ...

    with pytest.raises(SpecError, match=r'Float\[ndarray, "..."\]'):
        checked(f)


@pytest.mark.parametrize("spec", ["print(1)", "{print(1)}", "{n.__class__}", "{n.bit_length()}"])
def test_a_spec_is_never_run(spec, capsys):
    with pytest.raises(SpecError):
        assert_shape(ones(1), spec, n=1)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("spec", ["n//0", "9**9**9**n"])
def test_arithmetic_that_has_no_answer(spec):
    with pytest.raises(SpecError, match="cannot be worked out"):
        assert_shape(ones(1), spec, n=9)


def test_an_annotation_comes_apart_for_other_tools():
    hint = array_hint(Float32[ndarray, "*batch #n _ rows=2"])
    assert hint.axes == (Variadic("batch"), Named("n", broadcast=True), Named(None), Fixed(2))
    assert (hint.array_type, hint.dtypes) == (ndarray, ("float32",))
    assert array_hint(ndarray) is None
