"""Rules about code that does not return, and about work that is handed in."""

from shapecheck.rules.rule import Rule

RULES: list[Rule] = [
    Rule(
        "timeout",
        "A function does not finish",
        "The checks use tiny networks, which take well under a second. Look for a `while` loop "
        "whose condition never changes, or for a counter that moves the wrong way.",
        "while l > 0:\n    dA = backward(dA, caches[l])",
        "while l > 0:\n    dA = backward(dA, caches[l])\n    l -= 1",
    ),
    Rule(
        "exited",
        "A function ends the whole program",
        "`exit()` and `sys.exit()` stop Python itself, so the caller never gets a result. Return "
        "a value, or raise an exception if the input is wrong.",
        "sys.exit(cost)",
        "return cost",
    ),
    Rule(
        "crashed",
        "Python itself dies in a function",
        "The process was ended with no exception to catch. That takes native code that touches "
        "memory it does not own, such as `ctypes` or `as_strided`, or a recursion with its limit "
        "lifted.",
    ),
    Rule(
        "asks-for-input",
        "A function waits for the keyboard",
        "Nobody can type while the code is being checked. Make the value an argument, and ask "
        "for it in the script that calls the function.",
        "def update(parameters, grads):\n    rate = float(input())",
        "def update(parameters, grads, rate):",
    ),
    Rule(
        "out-of-memory",
        "A function asks for far more memory than it needs",
        "The checks use tiny networks, which fit in a few kilobytes. Look for a list that grows "
        "in an endless loop, or for an array that grows with every pass.",
    ),
    Rule(
        "output-flood",
        "A function prints without end",
        "Printing is harmless, but megabytes from one small call mean that a `print` stands in a "
        "loop that does not stop.",
    ),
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
