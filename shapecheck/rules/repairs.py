"""Rules that name a mistake by the edit that fixes it."""

from shapecheck.clues import Clue
from shapecheck.rules.rule import Rule

RULES: list[Rule] = [
    Rule(
        "operand-order",
        "the two sides of a matrix product have changed places",
        "A matrix product takes its rows from the left side and its columns from the right, so "
        "swapping them gives another result, or none. Write down both shapes: the two inner "
        "sizes must agree.",
        "Z = A_prev @ W + b",
        "Z = W @ A_prev + b",
    ),
    Rule(
        "wrong-product",
        "this is the wrong kind of product",
        "`*` multiplies entry by entry, and `@` or np.dot sums over a shared axis. Weights meet "
        "their inputs in a matrix product. A derivative meets the error entry by entry.",
        "dZ = dA @ (A * (1 - A))",
        "dZ = dA * A * (1 - A)",
    ),
    Rule(
        "reshape-for-transpose",
        "a reshape stands where a transpose belongs",
        "A reshape can give the right shape, but it keeps the entries in their order, so they "
        "land in the wrong rows. Nothing crashes, and the result is scrambled.",
        "dW = dZ @ A_prev.reshape(m, -1) / m",
        "dW = dZ @ A_prev.T / m",
    ),
    Rule(
        "lost-axis",
        "an array loses an axis that it needs",
        "A squeeze, a flatten or an index turns a column into a plain vector or one number. NumPy "
        "then lines it up with the wrong axis of the next array.",
        "db = np.squeeze(np.sum(dZ, axis=1, keepdims=True)) / m",
        "db = np.sum(dZ, axis=1, keepdims=True) / m",
    ),
    Rule(
        "sum-or-mean",
        "a sum and a mean have been mixed up",
        "A mean already divides by the number of its terms. Use a mean, or a sum divided by m, "
        "and do the same for the cost and for every gradient.",
        "db = np.mean(dZ, axis=1, keepdims=True) / m",
        "db = np.sum(dZ, axis=1, keepdims=True) / m",
    ),
    Rule(
        "stray-sum",
        "values that must stay apart are summed",
        "Each example has its own error at each unit. The examples are added up only at the very "
        "end, in the gradients of the parameters.",
        "dZ = np.sum(A - Y)",
        "dZ = A - Y",
    ),
    Rule(
        "missing-sum",
        "a sum over the examples is missing",
        "All the examples share one bias, so its gradient adds up their shares. Without the sum "
        "it has a column for each example.",
        "db = dZ / m",
        "db = np.sum(dZ, axis=1, keepdims=True) / m",
    ),
    Rule(
        "wrong-count",
        "a size is counted wrongly",
        "With examples as columns, m is the length of axis 1; len() gives axis 0, and .size "
        "counts every entry. A dict of parameters has two entries for each layer.",
        "m = Y.shape[0]",
        "m = Y.shape[1]",
    ),
    Rule(
        "shared-array",
        "two names share one array",
        "An assignment copies nothing. Writing into the array under its new name also changes "
        "what the old name holds, such as a cached value that is needed later.",
        "dZ = dA\ndZ[Z <= 0] = 0",
        "dZ = dA.copy()\ndZ[Z <= 0] = 0",
    ),
    Rule(
        "integer-division",
        "a division is rounded down",
        "`//` throws the fraction away, so 1 // m is 0 and -1 // m is -1.",
        "dW = 1 // m * dZ @ A_prev.T",
        "dW = 1 / m * dZ @ A_prev.T",
    ),
    Rule(
        "wrong-operator",
        "an operator is not the formula's",
        "One character changes the whole formula. In Python a power is `**`, and never `^`.",
        "dW = dZ @ A_prev.T * m",
        "dW = dZ @ A_prev.T / m",
    ),
    Rule(
        "wrong-constant",
        "a number is not the formula's",
        "A factor, a power or a threshold is missing or wrong. Compare each with the formula.",
        "dZ = dA * (1 - A)  # after tanh",
        "dZ = dA * (1 - A**2)",
    ),
    Rule(
        "missing-brackets",
        "a pair of brackets is missing",
        "On paper, a fraction bar groups all that stands below it. In code only brackets do.",
        "A = 1 / 1 + np.exp(-Z)",
        "A = 1 / (1 + np.exp(-Z))",
    ),
    Rule(
        "wrong-comparison",
        "a comparison picks the wrong cases",
        "The derivative of ReLU is 1 where Z is above zero, and 0 elsewhere. If you test A in the "
        "place of Z, zero itself must count as off, since A is never below it.",
        "dZ[Z > 0] = 0",
        "dZ[Z <= 0] = 0",
    ),
    Rule(
        "off-by-one",
        "an index or a range is off by one",
        "Layers are numbered from 1, lists from 0, and a range stops before its end. Write out "
        "the first and the last iteration of the loop by hand.",
        "for l in range(1, L):",
        "for l in range(1, L + 1):",
    ),
    Rule(
        "wrong-variable",
        "a line uses the wrong variable",
        "Names such as A and Z, or W and dW, look alike and often have one shape, so mixing them "
        "up raises no error. Compare the line with its formula, name by name.",
        "Z2 = W2 @ Z1 + b2",
        "Z2 = W2 @ A1 + b2",
    ),
    Rule(
        "wrong-function",
        "a line calls the wrong NumPy function",
        "np.max finds the largest entry, while np.maximum compares two arrays entry by entry. "
        "The log of the formulas is the natural one, np.log.",
        "A = np.max(Z, 0)",
        "A = np.maximum(Z, 0)",
    ),
    Rule(
        "lost-result",
        "a result is computed and then lost",
        "The line runs without an error, but nothing keeps its value: it compares where it "
        "should assign, or stores under a name that nobody reads.",
        "dZ[Z <= 0] == 0",
        "dZ[Z <= 0] = 0",
    ),
    Rule(
        "overwritten-value",
        "a value is replaced where it should be changed",
        "`W =- step` reads as `W = -step`, which throws away all that has been learnt.",
        "W =- learning_rate * dW",
        "W -= learning_rate * dW",
        headline="{name} is replaced by its step, and not moved by it",
        advice="subtract the step from it: -=, where =- would only store the step's negative",
    ),
    Rule(
        "loop-direction",
        "a loop runs through the layers in the wrong direction",
        "Going back, each layer needs the error from the layer after it, so the last comes first.",
        "for l in range(L - 1):",
        "for l in reversed(range(L - 1)):",
    ),
    Rule(
        "statement-order",
        "two lines are in the wrong order",
        "The first line changes a value whose old state the second one still needs.",
        "W -= learning_rate * dW\ndA_prev = W.T @ dZ",
        "dA_prev = W.T @ dZ\nW -= learning_rate * dW",
    ),
    Rule(
        "wrong-indent",
        "a line is on the wrong side of a loop",
        "A line inside a loop runs in every iteration, and a return there ends the loop at once.",
        "for layer in layers:\n    A = layer(A)\n    return A",
        "for layer in layers:\n    A = layer(A)\nreturn A",
    ),
    Rule(
        "missing-step",
        "a line that is needed is commented out",
        "Python skips all that follows a #, so this step of the formula never happens.",
        "# dZ[Z <= 0] = 0",
        "dZ[Z <= 0] = 0",
    ),
    Rule(
        "missing-term",
        "a part of the formula is missing",
        "The code runs, but computes less than the formula does. A variable that is set and "
        "never used often shows what was left out.",
        "Z = W @ A_prev",
        "Z = W @ A_prev + b",
    ),
    Rule(
        "extra-term",
        "the formula has a factor too many",
        "After a sigmoid or softmax with cross-entropy, the activation's derivative has already "
        "cancelled. Multiplying by it again makes the gradient that of another cost.",
        "dZ = (A - Y) * A * (1 - A)",
        "dZ = A - Y",
    ),
    Rule(
        "missing-slope",
        "the error skips an activation on its way back",
        "By the chain rule, going back through an activation multiplies the error by its "
        "derivative. Only cross-entropy after a sigmoid or softmax cancels it, in the last layer.",
        "dZ1 = W2.T @ dZ2",
        "dZ1 = W2.T @ dZ2 * A1 * (1 - A1)",
        headline="the error skips the derivative of {activation} on its way back to {name}",
        advice=Clue("multiply it, element by element, by the activation's derivative"),
    ),
    Rule(
        "wrong-assert",
        "an assert expects the wrong shape",
        "The value passes every check, so it is the assert that needs correcting.",
        "assert isinstance(db, float)",
        "assert db.shape == b.shape",
    ),
    Rule(
        "look-here",
        "something on this line needs another look",
        "At the level of help `where`, a report shows only the place. Print the shapes on that "
        "line, and compare it with its formula. The level `why` adds the reason.",
    ),
]
