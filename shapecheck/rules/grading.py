"""Rules about work that is handed in."""

from shapecheck.rules.rule import Rule

RULES: list[Rule] = [
    Rule(
        "borrowed-work",
        "A submission hands its work to the reference, or reaches into the checker",
        "Points are for code of your own. Comparing with the reference in a test cell is fine, "
        "and so are `@checked` and `assert_shape`; calling it from the functions that are graded "
        "is not.",
        "def linear_forward(A, W, b):\n    return dnn_reference.linear_forward(A, W, b)",
        "def linear_forward(A, W, b):\n    return W @ A + b, (A, W, b)",
    ),
]
