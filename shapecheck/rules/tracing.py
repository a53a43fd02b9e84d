"""Rules about what running code does with shapes."""

from shapecheck.clues import Clue
from shapecheck.rules.rule import Rule

RULES: list[Rule] = [
    Rule(
        "outer-broadcast",
        "a column and a row of the same length broadcast to a square matrix",
        "NumPy stretches (m, 1) and (m,) or (1, m) to m by m, so each value meets every other "
        "instead of its partner. A cost still prints, but it is the wrong number. Give both "
        "arrays one shape. If you want every pair, write a[:, None] and b[None, :].",
        "error = predictions - y  # (m, 1) - (m,)",
        "error = predictions - y.reshape(-1, 1)",
        headline="every output is compared with every label, not with its own",
        advice=Clue("give the labels the shape of the output, with reshape"),
    ),
    Rule(
        "missing-keepdims",
        "a reduction lost its axis, and is broadcast along the wrong one",
        "Summing each row of (n, n) gives (n,), which NumPy then treats as a row. Each row's "
        "total is applied to a column. With other sizes this raises; with equal ones it is silent.",
        "P = E / E.sum(axis=1)",
        "P = E / E.sum(axis=1, keepdims=True)",
    ),
    Rule(
        "bias-along-examples",
        "a bias is added along the examples, not along the units",
        "With examples as columns, a bias of shape (n,) acts as a row. When there are as many "
        "examples as units nothing raises, and each example gets one unit's bias.",
        "b = np.zeros(n)",
        "b = np.zeros((n, 1))",
    ),
    Rule(
        "elementwise-product",
        "weights and activations are multiplied element by element",
        "A unit adds up its weighted inputs, which is the matrix product. * and np.multiply add "
        "nothing up, and raise nothing when the shapes happen to broadcast.",
        "Z = W * A_prev + b",
        "Z = W @ A_prev + b",
    ),
    Rule(
        "update-changes-shape",
        "an update changes the shape of a parameter",
        "When a gradient does not have its parameter's shape, broadcasting makes the parameter "
        "grow. It is only a note when the number of values stays the same.",
        "db = dZ.sum(axis=1) / m\nb = b - rate * db",
        "db = dZ.sum(axis=1, keepdims=True) / m\nb = b - rate * db",
        headline="the update changes the shape of {name} from {shape} to {after}",
        advice=Clue("its gradient must have its shape: sum over the examples, and check keepdims"),
    ),
    Rule(
        "rank-1-transpose",
        "transposing an array with one axis does nothing",
        "An array of shape (n,) is neither a row nor a column, and .T gives it back unchanged. "
        "This is a note, since the code around it may be right all the same.",
        "column = x.T",
        "column = x.reshape(-1, 1)",
    ),
    Rule(
        "shape-crash",
        "NumPy refused the shapes of an operation",
        "The finding shows the part of the line that failed, the shape of each operand and the "
        "likely cause. The mistake is often earlier, where one of the operands was made.",
        "dA_prev = W @ dZ",
        "dA_prev = W.T @ dZ",
    ),
    Rule(
        "unwatched",
        "some code runs without being watched",
        "Watching needs the source of the code. Compiled code, text given to exec, and a "
        "function whose file has changed since it was imported all run as they are.",
    ),
]
