"""Correct code gives no error, even where its sizes happen to be equal."""

import pytest
from support.watching import HINTS, errors, watched

CORRECT = [
    "a = R(4); d = a[:, None] - a[None, :]",
    "a = R(4); b = R(4); d = a[:, np.newaxis] - b",
    "a = R(4); b = R(4); d = a.reshape(-1, 1) * b.reshape(1, -1)",
    "a = R(4); b = R(4); d = np.expand_dims(a, 1) - b",
    "x = R((4, 1)); d = x - x.T",
    "y = R((4, 1)); pairs = y == y.T",
    "a = R(4); col = a.reshape(-1, 1); row = a.reshape(1, -1); d = col - row",
    "def k(x, y):\n    return x - y\nk(R(4)[:, None], R(4)[None])",
    "y = np.array([[0], [2], [1]]); hot = y == np.arange(3)",
    "y = np.array([[0], [2], [1]]); classes = np.unique(y); hot = np.equal(y, classes)",
    "i, j = np.ogrid[:4, :4]; disc = i**2 + j**2",
    "A = R((4, 2)); B = R((4, 2))\nd = (A**2).sum(1, keepdims=True) + (B**2).sum(1) - 2 * A @ B.T",
    "delta = R((4, 1)); a = R((4, 1)); dW = delta * a.T",
    "X = R((4, 4)); S = (X - X.mean(axis=0)) / X.std(axis=0)",
    "X = R((4, 4)); S = X - X.mean(axis=1, keepdims=True)",
    "X = R((4, 4)); mu = X.mean(axis=1); S = X - mu[:, None]",
    "e = R((4, 4)); p = (e.T / e.sum(axis=1)).T",
    "X = R((4, 4)); mu = X.mean(axis=1); X = X.T; S = X - mu",
    "A = R((4, 4)); d = A.sum(axis=1) ** -0.5; N = d[:, None] * A * d",
    "X = R((4, 4)); C = R((4, 4)); d = -2 * X @ C.T + (C**2).sum(axis=1)",
    "X = R((4, 3)); W = R((3, 4)); b = R(4); Z = X @ W + b",
    "X = R((4, 3)); W = R((4, 3)); b = R(4); Z = X @ W.T + b",
    "X = R((3, 4)); W = R((4, 3)); b = R(4); Z = (W @ X).T + b",
    "W = R((4, 4)); x = R(4); b = R(4); z = np.sum(W * x, axis=1) + b",
    "W = R((3, 3)); a_slice = R((3, 3)); s = np.multiply(a_slice, W); Z = np.sum(s)",
    "W1 = R((4, 1)); X = R((1, 4)); b1 = R((4, 1)); Z1 = W1 * X + b1",
    "W = R((4, 4)); mask = R((4, 4)) > 0.5; Z = (W * mask) @ R((4, 4))",
    "weight = R((1, 4)); bias = R((1, 4)); x = R((4, 4)); out = x * weight + bias",
    "H, W = R((5, 6)).shape; b1, b2 = 0.9, 0.999",
    "A1 = R((3, 3)); b1 = R(3); A2 = R((5, 5)); b2 = R(5)",
    "W1 = R((4, 3)); W2 = R((7, 9))",
    "def add(a, b):\n    return len(a)\nadd(R((3, 1)), R(3))",
    # Mini-batches, a test set and a second model.
    """
    for n in (4, 6):
        W1 = R((n, 3)); b1 = R((n, 1)); W2 = R((2, n)); b2 = R((2, 1))
        for m in (8, 8, 3):
            Z1 = W1 @ R((3, m)) + b1; A1 = np.tanh(Z1); Z2 = W2 @ A1 + b2
            dZ2 = Z2 - 1; dW2 = dZ2 @ A1.T; db2 = dZ2.sum(axis=1, keepdims=True)
    b1 = R((9, 1)); W1 = R((9, 2))
    """,
    """
    p = {}
    for n in ([3, 4, 5, 1], [2, 6, 1]):
        for l in range(1, len(n)):
            p[f"b{l}"] = R((n[l], 1)); p[f"W{l}"] = R((n[l], n[l - 1]))
    """,
    # Conventions: W stored turned, a folded bias, inputs as layer 1, two heads, one example.
    "W1 = R((3, 4)); b1 = R((4, 1)); W2 = R((4, 2)); Z1 = W1.T @ R((3, 7)) + b1; Z2 = W2.T @ Z1",
    "W1 = R((4, 3)); W2 = R((1, 5)); Z1 = W1 @ R((3, 7)); "
    "A1 = np.vstack([Z1, R((1, 7))]); Z2 = W2 @ A1",
    "W1 = R((3, 4)); W2 = R((4, 2)); A1 = R((7, 3)); Z2 = A1 @ W1; A2 = np.tanh(Z2); Z3 = A2 @ W2",
    "W1 = R((4, 3)); W2 = R((2, 4)); W3 = R((2, 4)); Z1 = W1 @ R((3, 7)); "
    "Z2 = W2 @ Z1; Z3 = W3 @ Z1",
    "W1 = R((4, 3)); b1 = R(4); Z1 = W1 @ R(3) + b1; A1 = np.tanh(Z1); db1 = A1 - 1",
    "W1 = R((4, 3)); b1 = R((4, 1)); db1 = R((4, 7)).sum(1); "
    "b1 = b1 - 0.1 * np.reshape(db1, (4, 1))",
    "W1 = R((3, 4)); b1 = R((1, 4)); db1 = R((7, 4)).sum(0); b1 = b1 - 0.1 * db1",
    HINTS
    + 'def f(x: Float[ndarray, "n"], rate: int) -> str:\n    return 1\nf(R(3), 0.5); f(R(4), 1)',
]


@pytest.mark.parametrize("snippet", CORRECT)
def test_correct_code_gives_no_error(snippet):
    assert errors(snippet) == []


@pytest.mark.parametrize(
    "parameters",
    [
        "W1 = R((3, 4)); b1 = R((4, 1)); W2 = R((4, 2)); b2 = R((2, 1))",
        "W1 = R((4, 3)); b1 = R((4, 1)); W2 = R((2, 4)); b2 = R((2, 1)); W3 = R((2, 4))",
    ],
)
def test_what_a_forward_pass_elsewhere_could_explain_is_only_a_note(parameters):
    findings, _ = watched(parameters, module_name="initialisation")
    assert {finding.severity for finding in findings} == {"note"}
