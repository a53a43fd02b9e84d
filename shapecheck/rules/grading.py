"""Rules about work that is handed in."""

from shapecheck.rules.rule import Rule

RULES: list[Rule] = [
    Rule(
        "forbidden-import",
        "a submission imports a module that the assignment does not allow",
        "The rubric lists modules that would do the assignment's work. A submission that imports "
        "one, even in a cell that only compares results, is flagged for the instructor.",
        "from scipy.special import expit",
        "def sigmoid(Z):\n    return 1 / (1 + np.exp(-Z))",
    ),
    Rule(
        "borrowed-work",
        "a submission hands its work to the reference, or reaches into the checker",
        "Points are for code of your own. Comparing with the reference in a test cell is fine, "
        "and so are `@checked` and `assert_shape`; calling it from the functions that are graded "
        "is not.",
        "def linear_forward(A, W, b):\n    return dnn_reference.linear_forward(A, W, b)",
        "def linear_forward(A, W, b):\n    return W @ A + b, (A, W, b)",
    ),
]
