"""Each bug gives one finding, on the line that is marked with #!"""

import pytest
from support.watching import HINTS, errors, watched

LAYER = "W1 = R((4, 3)); b1 = R((4, 1)); X = R((3, 7)); dZ = R((4, 7))\n"
LINEAR = """
def linear(A: Float[ndarray, "k m"], W: Float[ndarray, "n k"]) -> Float[ndarray, "n m"]:"""

BUGS = {
    "outer-broadcast": [
        "a = R((3, 1)); y = [1.0, 0.0, 1.0]\nc = a - y #!",
        "a = R((5, 1)); b = R((5, 1))\nc = a - b.T #!",
        "w = R((3, 1)); X = R((8, 3)); y = R(8)\ne = X @ w - y #!\ndw = X.T @ e\nw = w - 0.1 * dw",
        "a = R((5, 1)); b = R(5)\nc = a - b #!",
        "p = R((5, 1)); y = R(5)\nc = y * np.log(p) #!\nd = p - y",
        "a = R((5, 1)); b = R((1, 5))\nc = np.subtract(a, b) #!",
        "a = np.arange(5.0).reshape(5, 1); b = np.arange(5.0)\nc = a + b #!",
        "AL = R((1, 6)); Y = R((6, 1))\ncost = -np.sum(Y * np.log(AL)) #!",
        "AL = R((1, 6)); Y = R((1, 6))\ncost = -np.sum(Y.T * np.log(AL)) #!",
        "AL = R((1, 6)); Y = R((1, 6))\ndZ = AL - Y.T #!",
        "pred = R((6, 1)) > 0.5; y = R(6) > 0.5\nacc = np.mean(pred == y) #!",
        "pred = R(6); y = R(6)[:, None]\nmse = ((pred - y) ** 2).mean() #!",
        "pred = R(6); y = R(6)\nmse = ((pred - y.reshape(-1, 1)) ** 2).mean() #!",
        "W = R((4, 3)); x = R(3); b = R((4, 1))\nz = W @ x + b #!",
        "def f(p, q):\n    return np.sum(\n        np.abs(p) - np.abs(q) #!\n    )\n"
        "f(R((3, 1)), R(3))",
        "a = R((5, 1)); b = R(5)\nc = np.where(a > 0.5, b, 0) #!",
        "a = R((5, 1)); b = R(5)\nc = [a / b for _ in range(3)] #!",
    ],
    "missing-keepdims": [
        "e = R((4, 4))\np = e / e.sum(axis=1) #!",
        "z = R((4, 4))\np = np.exp(z) / np.sum(np.exp(z), axis=-1) #!",
        "z = R((4, 4)); top = np.max(z, 1)\nz -= top #!",
        "X = R((3, 3)); var = X.var(axis=1)\nout = np.divide(X, np.sqrt(var + 1e-8)) #!",
        "X = R((3, 3))\nunit = X / np.linalg.norm(X, axis=1) #!",
        "X = R((2, 3, 3))\nout = X - X.mean(axis=(0, 2)) #!",
        "def total(x):\n    return x.sum(axis=1)\ne = R((4, 4))\np = e / total(e) #!",
        "def centre(x, mu):\n    return x - mu #!\nX = R((4, 4))\ncentre(X, X.mean(axis=1))",
        "class S:\n    def fit(self, X):\n        self.mu = X.mean(axis=1)\n"
        "    def use(self, X):\n        return X - self.mu #!\n"
        "s = S(); s.fit(R((3, 3))); s.use(R((3, 3)))",
    ],
    "bias-along-examples": [
        "W = R((4, 3)); X = R((3, 4)); b = R(4)\nZ = W @ X + b #!",
        "W = R((4, 3)); X = R((3, 4)); b = R(4)\nZ = np.dot(W, X)\nZ += b #!",
        "W = R((3, 4)); X = R((4, 3)); b = R((4, 1))\nZ = np.add(X.dot(W), b) #!",
        "p = {'W1': R((4, 3)), 'b1': R(4)}; l = 1\nZ = p['W' + str(l)] @ R((3, 4)) + p[f'b{l}'] #!",
    ],
    "elementwise-product": [
        "W = R((4, 4)); A = R((4, 4))\nZ = W * A #!\ntotal = Z.sum()",
        "W = R((4, 4)); A_prev = R((4, 4)); b = R((4, 1))\nZ = W * A_prev + b #!",
        "W1 = R((4, 4)); X = R((4, 4))\nZ1 = np.multiply(W1, X) #!",
        "W2 = R((1, 4)); A1 = R((4, 4)); b2 = R((1, 1))\nout = np.tanh(W2 * A1 + b2) #!",
    ],
    "update-changes-shape": [
        "b = R((4, 1)); db = R(4)\nb = b - 0.1 * db #!",
        "b = R((4, 1)); dZ = R((4, 7)); lr = 0.1\nb = b - lr * dZ #!",
        "p = {'b': R((4, 1))}; grads = {'b': R(4)}\nfor k in p:\n"
        "    p[k] = p[k] - 0.1 * grads[k] #!",
        "bs = [R((4, 1))]; gs = [R((4, 5))]; eta = 1\n"
        "bs = [b - eta * g for b, g in zip(bs, gs)] #!",
    ],
    "notation": [
        "W1 = R((4, 3))\nb1 = R((5, 1)) #!\ntotal = b1.sum() + b1[0, 0]",
        "W1 = R((4, 3))\nb1 = R((5, 1)) #!",
        "W1 = R((4, 3)); b1 = R((4, 1))\nW2 = R((1, 5)) #!",
        "W1 = R((3, 4)) #!\nb1 = R((4, 1))",
        "W1 = R((3, 4)); b1 = R((1, 4))\nW2 = R((5, 2)) #!",
        "p = {\n    'W1': R((4, 3)),\n    'b1': R((5, 1)), #!\n}",
        "p = {}; n = [3, 4, 2]\nfor l in (1, 2):\n    p['W' + str(l)] = R((n[l], n[l - 1]))\n"
        "    p['b' + str(l)] = R((n[l] + 2, 1)) #!",
        "class N:\n    def __init__(self):\n        self.W1 = R((4, 3))\n"
        "        self.b1 = R((1, 5)) #!\nN()",
        LAYER + "dW1 = X @ dZ.T #!",
        LAYER + "db1 = dZ.sum(axis=0, keepdims=True) #!",
        LAYER + "db1 = dZ.sum(axis=1) #!\nb1 = b1 - 0.1 * db1",
        LAYER + "db1 = np.sum(dZ) #!",
        LAYER + "Z1 = W1 @ X + b1\nA1 = np.tanh(Z1).reshape(7, 4) #!",
        LAYER + "Z1 = np.zeros((5, 7)) #!",
        LAYER + "Z1 = W1 @ X + b1\ndZ1 = dZ[:, :3] #!",
        "def back(p):\n    g = {}\n    g['dW1'] = R((3, 4)) #!\nback({'W1': R((4, 3))})",
        "def back(dZ, A, W, b):\n    dW = dZ @ A.T\n    db = dZ.sum(axis=1) #!\n"
        "back(R((4, 7)), R((3, 7)), R((4, 3)), R((4, 1)))",
    ],
    "hints": [
        HINTS + LINEAR + " #!\n    return A\nlinear(R((3, 7)), R((4, 5)))",
        HINTS + LINEAR + "\n    return (W @ A).T #!\nlinear(R((3, 7)), R((4, 3)))",
        HINTS + LINEAR + '\n    Z: Float[ndarray, "n m"] = (W @ A).T #!\n    return Z\n'
        "linear(R((3, 7)), R((4, 3)))",
        HINTS + 'b: Float[ndarray, "n 1"] = R(4) #!',
        HINTS + 'Column = Float[ndarray, "n 1"]\ndef f(b: Column): #!\n    pass\nf(R(4))',
    ],
}
OWN_RULES = set(BUGS) - {"notation", "hints"}


@pytest.mark.parametrize(("kind", "bug"), [(kind, b) for kind, bugs in BUGS.items() for b in bugs])
def test_a_bug_is_found_once_at_its_line(kind, bug):
    found = errors(bug)
    assert [finding.source.endswith("#!") for finding in found] == [True], found
    assert found[0].rule == kind if kind in OWN_RULES else found[0].rule != "shape-crash"


def test_the_expression_is_underlined_after_text_that_is_not_ascii():
    (found,) = errors("α = R((5, 1)); β = R(5)\nγ = 2 * (α - β)")
    assert found.source[slice(*found.span)] == "α - β"
    assert [(o.name, o.shape) for o in found.operands] == [("α", (5, 1)), ("β", (5,))]


def test_a_bug_is_found_when_only_a_later_call_has_it():
    snippet = (
        "def f(p, q):\n    return p - q\nfor _ in range(9):\n    f(R(3), R(3))\nf(R((3, 1)), R(3))"
    )
    assert [finding.function for finding in errors(snippet)] == ["f"]


@pytest.mark.parametrize("transpose", ["x.T", "np.transpose(x)", "x.transpose()"])
def test_transposing_a_vector_is_a_note(transpose):
    (found,), _ = watched(f"x = R(3)\ny = {transpose}")
    assert (found.rule, found.severity) == ("rank-1-transpose", "note")


@pytest.mark.parametrize(
    ("comment", "count"),
    [
        ("ignore[outer-broadcast]", 0),
        ("ignore[x, outer-broadcast]", 0),
        ("ignore", 0),
        ("ignore[x]", 1),
    ],
)
def test_a_comment_silences_its_own_rule(comment, count):
    assert len(errors(f"c = (R((3, 1)) - R(3)\n)  # shapecheck: {comment}")) == count


def test_a_layer_without_a_number_is_given_none():
    code = "def back(dZ, A, W, b):\n    dW = dZ @ A.T\n    db = dZ.sum(axis=1)\n"
    (found,), _ = watched(code + "back(R((4, 7)), R((3, 7)), R((4, 3)), R((4, 1)))")
    assert found.message == "db has lost an axis, as from a sum without keepdims"
    assert [operand.name for operand in found.operands] == ["b", "db"]


def test_a_hint_that_cannot_be_read_is_not_passed_in_silence():
    (found,), _ = watched("def f(b: \"Missing[ndarray, 'n']\", c: int): pass\nf(R(3), 1)")
    assert (found.rule, found.severity) == ("unwatched", "note")


def test_a_transposed_initialiser_in_a_loop_is_reported_once_on_its_own_line():
    (found,) = errors("""dims, p = [2, 8, 4, 1], {}
for l in range(1, 4):
    p["W" + str(l)] = R((dims[l - 1], dims[l]))
    p["b" + str(l)] = np.zeros((dims[l], 1))
def forward(A): return p["W1"] @ A + p["b1"]""")
    assert (found.rule, found.line) == ("transposed", 4)
