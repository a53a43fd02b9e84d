"""Training scripts with one fault each, and a piece of the line that holds it."""

from support.learners import changed
from support.scripts import (
    BIAS_COLUMN,
    EMBEDDING,
    FLAT,
    LOOPS,
    LOSS,
    ONE_OUTPUT,
    REGRESSION,
    UPDATE,
    base,
    optimiser,
)

_PLUS_LABEL = "cost = (out - t) ** 2\n        top = (out + t)"
WRONG = {
    "no derivative": (base(" * (1 - H**2)", ""), "D1 ="),
    "the derivative of another activation": (base("(1 - H**2)", "H * (1 - H)"), "D1 ="),
    "a bias summed over all": (base("D1.sum(axis=0)", "D1.sum()"), "D1.sum()"),
    "a mean beside sums": (base("D1.sum(axis=0)", "D1.mean(axis=0)"), "D1.mean"),
    "one array uphill": (base("b1 -= ", "b1 += "), "b1 +="),
    "all uphill": (base("(P - Y)", "(Y - P)"), "D2 ="),
    "a bias that is never updated": (base("    b1 -= lr * db1\n", ""), None),
    "a layer that is never updated": (base("    W2 -= lr * dW2\n", ""), None),
    "a bias that is never added": (base("W1 + b1", "W1"), "b1 -="),
    "a bias that moves by the rate alone": (base("lr * db1", "lr"), "b1 -="),
    "first weights replaced, on an example of zeros": (
        changed(ONE_OUTPUT, "(3), 0", "(3), np.zeros(1)", "W1 -= 0.5", "W1 = 0.5"),
        "W1 = 0.5",
    ),
    "one unit's bias that is never added": (
        changed(ONE_OUTPUT, "(3), 0", "(3), np.zeros(1)", "h + b2", "h"),
        "b2 -=",
    ),
    "a label of 0 hides a plus": (
        changed(ONE_OUTPUT, "(3), 0", "(3), np.zeros(1)", "top = (out - t)", _PLUS_LABEL),
        None,
    ),
    "an update that is lost": (base("W2 -= ", "W2_new = W2 - "), "W2_new"),
    "no update at all": (base(UPDATE, ""), None),
    "=- for -=": (base("-= ", "=- "), None),
    "=- for one of them": (base("W2 -= ", "W2 =- "), None),
    "equal first weights": (
        base(
            "rng.normal(size=(5, 7))",
            "np.ones((5, 7))",
            "rng.normal(size=(7, 3))",
            "np.ones((7, 3))",
        ),
        "W1, b1",
    ),
    "the cost's sign": (base("loss = -", "loss = "), "loss ="),
    "a penalty that the cost has for one layer only, under Adagrad": (
        changed(
            optimiser("v[i] += g * g", "p -= lr * g / np.sqrt(v[i] + 1e-8)"),
            LOSS,
            LOSS + "    loss += 0.05 * np.sum(W1**2)\n",
            "X.T @ D1,",
            "X.T @ D1 + 0.1 * W1,",
            "H.T @ D2,",
            "H.T @ D2 + 0.1 * W2,",
        ),
        "0.1 * W2",
    ),
    "a sum that is never reset": (optimiser("m[i] += g", "p -= lr * m[i]"), "m[i] +="),
    "Adagrad without its square": (
        optimiser("v[i] += g", "p -= lr * g / np.sqrt(v[i] + 1e-8)"),
        None,
    ),
    "one output, a wrong derivative": (
        changed(ONE_OUTPUT, "out * (1 - out)", "out * (1 + out)"),
        "top =",
    ),
    "the gradient of a bias that starts as a plain 0": (
        changed(
            ONE_OUTPUT, "0.5 * top\n", "0.5 * top * out\n", "top =", "print((out - t) ** 2); top ="
        ),
        None,
    ),
    "a wrong number": (changed(REGRESSION, "miss * x", "miss"), "w -="),
    "plain Python, no derivative": (changed(LOOPS, " * (1 - h[j] ** 2)", ""), None),
    "one part of a long vector": (changed(FLAT, "1 - H**2", "1 - H"), None),
    "an embedding's error": (changed(EMBEDDING, "W @ miss", "W @ miss * h"), None),
    "a penalty on the biases too": (
        changed(BIAS_COLUMN, "G1[:, 1:] += 0.3 / 10 * T1[:, 1:]", "G1 += 0.3 / 10 * T1"),
        None,
    ),
}
