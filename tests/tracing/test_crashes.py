import pytest
from support.watching import errors, watched

CRASHES = [
    ("R((2, 3)) + [1, 2]", "R((2, 3)) + [1, 2]", [(2, 3), (2,)], "acts as a row"),
    ("W = R((3, 4)); X = R((3, 7)); Z = 1 + W @ X", "W @ X", [(3, 4), (3, 7)], "W were transposed"),
    (
        "p = {'W': R((4, 3))}; np.dot(p['W'].T, R((3, 7)))",
        "np.dot(p['W'].T, R((3, 7)))",
        [(3, 4), (3, 7)],
        "not transposed",
    ),
    ("e = R((4, 7)); p = e / e.sum(axis=1)", "e / e.sum(axis=1)", [(4, 7), (4,)], "keepdims"),
    ("b = R(4); Z = np.add(R((4, 7)), b)", "np.add(R((4, 7)), b)", [(4, 7), (4,)], "(4, 1)"),
    ("W = R((4, 3)); X = R((3, 7)); Z = W * X", "W * X", [(4, 3), (3, 7)], "matrix product"),
    ("p = [R((4, 1))]; p[0] -= R(4)", "p[0] -= R(4)", [(4, 1), (4,)], "(4, 1)"),
    ("x = np.reshape(R(10), (3, 4))", "np.reshape(R(10), (3, 4))", [(10,)], "number of values"),
    (
        "np.hstack([R((2, 3)), R((3, 3))])",
        "np.hstack([R((2, 3)), R((3, 3))])",
        [(2, 3), (3, 3)],
        "same size",
    ),
    ("a = R((4, 3)); a[:, 0] = R(5)", "a[:, 0]", [(4,), (5,), (4, 3)], "same shape"),
    ("Y = R(5); m = Y.shape[1]", "Y.shape[1]", [(5,)], "reshape"),
    ("Y = R(5); n, m = Y.shape", "n, m", [(5,)], "reshape"),
    ("[w @ w for w in [R((2, 3))]]", "w @ w", [(2, 3), (2, 3)], "elementwise"),
]


@pytest.mark.parametrize(("snippet", "expression", "shapes", "advice"), CRASHES)
def test_a_crash_shows_its_expression_operands_and_cause(snippet, expression, shapes, advice):
    (found,) = errors(snippet)
    assert found.rule == "shape-crash"
    assert found.source[slice(*found.span)] == expression
    assert [operand.shape for operand in found.operands] == shapes
    assert advice in found.help


def test_nothing_is_evaluated_twice_in_a_statement_of_several_lines():
    (found,), namespace = watched("""
        calls = []
        def make(*shape):
            calls.append(shape)
            return R(shape)
        Z = (make(4, 1)
             + make(4, 3)
                 .dot(make(4, 7)))
    """)
    assert namespace["calls"] == [(4, 1), (4, 3), (4, 7)]
    assert [operand.name for operand in found.operands] == ["make(4, 3)", "make(4, 7)"]


def test_an_error_that_the_program_handles_is_no_finding():
    assert errors("try:\n    R(3) + R(4)\nexcept ValueError:\n    pass") == []


@pytest.mark.parametrize("snippet", ["int('shape')", "a = R(3); a[7]"])
def test_other_errors_are_not_called_shape_errors(snippet):
    with pytest.raises((ValueError, IndexError)):
        watched(snippet)
