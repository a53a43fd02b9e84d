"""Rules about gradients."""

from shapecheck.clues import Clue
from shapecheck.rules.rule import Rule

RULES: list[Rule] = [
    Rule(
        "missing-average",
        "a gradient is m times too large",
        "The cost is a mean over the m examples, so its gradient is a mean too. Without the 1/m, "
        "the step grows with the size of the batch, and a learning rate that works for one "
        "data set overshoots on the next.",
        "db = np.sum(dZ, axis=1, keepdims=True)",
        "db = np.sum(dZ, axis=1, keepdims=True) / m",
        headline="{gradient} is m times too large",
        advice=Clue("it is a sum over the examples where the others are means: divide it by m"),
    ),
    Rule(
        "extra-average",
        "a gradient is m times too small",
        "The 1/m belongs in the backward pass once: at dW and db, or at the very start, but not "
        "in both. It does not belong at all if the cost is a sum. The network still learns, but "
        "m times more slowly.",
        "dZ = (A - Y) / m\ndW = dZ @ A_prev.T / m",
        "dZ = A - Y\ndW = dZ @ A_prev.T / m",
        headline="{gradient} is m times too small",
        advice=Clue("it is divided by the number of examples once more than it should be"),
    ),
    Rule(
        "wrong-sign",
        "a gradient has the wrong sign",
        "The gradient points to where the cost rises, and the update subtracts it. With the sign "
        "flipped, each step raises the cost.",
        "dZ = Y - A",
        "dZ = A - Y",
        headline="{name} moves uphill, so the cost grows",
        advice="look for labels minus output where output minus labels belongs, or + where - "
        "belongs",
    ),
    Rule(
        "wrong-factor",
        "a gradient is a constant multiple of the true one",
        "A constant in the cost is missing from the gradient, or the reverse. A factor of 2 comes "
        "from a square with or without its 1/2. A factor equal to a layer's width means that m "
        "was read from the wrong axis, or that np.mean ran over the units too.",
        "m = A_prev.shape[0]",
        "m = A_prev.shape[1]",
        headline="{gradient} is {factor} times what it should be",
        advice=Clue(
            "look for a constant, a size or a learning rate that this parameter gets and the "
            "others do not, or the other way round"
        ),
    ),
    Rule(
        "transposed-gradient",
        "a gradient is the transpose of the true one",
        "dW[i, j] tells how the cost changes with W[i, j], so dW has W's shape. If W is square, a "
        "transposed dW raises no error, and updates each weight with another's gradient. A "
        "reshape gives the right shape, but does not transpose.",
        "dW = A_prev @ dZ.T / m",
        "dW = dZ @ A_prev.T / m",
        headline="{gradient} is transposed",
        advice="element [i, j] of the gradient belongs to element [i, j] of {name}: swap the two "
        "sides of the product, and use .T, not reshape",
    ),
    Rule(
        "wrong-axis",
        "a bias's gradient is summed over the wrong axis",
        "Each unit has its own bias, and so its own gradient: the sum of its dZ over the "
        "examples. With no axis, np.sum adds up the units too, and broadcasting then gives "
        "every bias the same update.",
        "db = np.sum(dZ) / m",
        "db = np.sum(dZ, axis=1, keepdims=True) / m",
        headline="{gradient} is summed over the wrong axis",
        advice="sum over the examples only: np.sum(dZ, axis=1, keepdims=True) where examples are "
        "columns, and axis=0 where they are rows",
    ),
    Rule(
        "missing-l2",
        "the cost has an L2 term that the gradient lacks",
        "The update follows the gradient, not the cost. An L2 term that is only in the cost "
        "changes the number that is printed, and does not regularise.",
        "dW = dZ @ A_prev.T / m",
        "dW = dZ @ A_prev.T / m + lambd / m * W",
        headline="{gradient} lacks some of the cost's L2 term",
        advice="c * sum(W**2) in the cost adds 2 * c * W to the gradient",
    ),
    Rule(
        "extra-l2",
        "the gradient has an L2 term that the cost lacks",
        "The weights are pulled towards zero harder than the cost says. Either the cost leaves "
        "out the L2 term of this layer, or the gradient's term lacks its 1/m.",
        "dW = dZ @ A_prev.T / m + lambd * W",
        "dW = dZ @ A_prev.T / m + lambd / m * W",
        headline="{gradient} has an L2 term that the cost lacks",
        advice=Clue(
            "penalise the same arrays, with the same constant, in the cost and in the gradient"
        ),
    ),
    Rule(
        "wrong-elements",
        "a few elements of a gradient are wrong",
        "The formula is right, since the other elements are. Look for an index, a slice or a "
        "loop range that skips or overwrites the elements named.",
        "for i in range(1, len(b)):",
        "for i in range(len(b)):",
        headline="{gradient} is wrong in {count}",
        advice=Clue("look for an index, a slice or a loop range that is off by one"),
    ),
    Rule(
        "zero-gradient",
        "a gradient is all zeros, though the cost depends on its parameter",
        "This parameter never learns. Usually the backward loop stops one layer early, or the "
        "gradient starts as zeros and its result is stored somewhere else.",
        "for l in range(L, 1, -1):",
        "for l in range(L, 0, -1):",
        headline="{gradient} is all zeros, so {name} never learns",
        advice=Clue(
            "check that the backward pass reaches this layer, and that its result is stored"
        ),
    ),
    Rule(
        "only-decay",
        "a gradient holds its L2 term, and nothing from the examples",
        "These weights only shrink, and never learn. Usually the L2 term is assigned to the "
        "gradient, where it should be added to it.",
        "dW = reg * W",
        "dW = X.T @ dZ + reg * W",
        headline="{name} gets only its weight decay, and no gradient from the examples",
        advice="add the decay to the gradient that the examples give, and keep both",
    ),
    Rule(
        "nan-gradient",
        "a gradient holds NaN or infinity",
        "One update spreads it to every weight. It starts from 0/0, the log of 0 or an "
        "overflow, most often when an output rounds to exactly 0 or 1.",
        "dZ = (-Y / A + (1 - Y) / (1 - A)) * A * (1 - A)",
        "dZ = A - Y",
        headline="{gradient} holds NaN or infinity",
        advice=Clue("look for 0/0, the log of 0, or an exp that overflows"),
    ),
    Rule(
        "gradient-shape",
        "a gradient does not have its parameter's shape",
        "NumPy broadcasts the update without complaint: b of shape (n, 1) minus db of shape (n,) "
        "makes a bias of shape (n, n).",
        "db = np.sum(dZ, axis=1) / m",
        "db = np.sum(dZ, axis=1, keepdims=True) / m",
        headline="{gradient} does not have its shape, {shape}",
        advice="in a sum over the examples, use axis={axis} and check keepdims",
    ),
    Rule(
        "missing-gradient",
        "a parameter has no gradient",
        "Each parameter needs a gradient, under its own key or with a d in front. Look for a "
        "misspelt key, a layer number that is off by one, or a missing return.",
        'grads["dW" + str(l)] = dW  # l counts from 0',
        'grads["dW" + str(l + 1)] = dW',
        headline="{name} has no gradient",
        advice=Clue("the backward pass must reach every layer"),
    ),
    Rule(
        "wrong-gradient",
        "a gradient does not match the derivative of the cost",
        "Nudging the parameter changes the cost by another amount than the gradient predicts. "
        "An error flows from the last layer to the first, so start at the latest layer that is "
        "wrong: check its activation's derivative, and the cache that it reads.",
        "dZ = dA",
        "dZ = dA * (Z > 0)",
        headline="{gradient} is not the derivative of {cost}",
        advice=Clue("compare this step of the backward pass with the forward step that it undoes"),
    ),
    Rule(
        "log-epsilon",
        "a small constant in a log or a division makes cost and gradient differ a little",
        "This is no mistake. An epsilon or a clip, as in np.log(A + 1e-8), keeps the cost finite, "
        "and the gradient usually leaves it out. The two then differ slightly, and by more where "
        "an output is very near 0 or 1.",
        headline="the cost adds a small number inside a log, which the gradient leaves out",
        advice=Clue("this is usual, and was allowed for"),
    ),
    Rule(
        "nan-cost",
        "the cost is NaN or infinite",
        "Such a cost has no derivative, so no gradient can be checked against it. Look for the log "
        "of 0 or of a negative number, 0/0 or an overflow. Unscaled inputs or large weights can "
        "round an output to exactly 0 or 1, even in correct code.",
        "X = pixels",
        "X = pixels / 255",
    ),
    Rule(
        "cost-not-scalar",
        "the cost is not one number",
        "A gradient is the derivative of a single number. Add up the losses of all examples and "
        "all outputs, and return the result.",
        "cost = -Y * np.log(A) / m",
        "cost = -np.sum(Y * np.log(A)) / m",
    ),
    Rule(
        "function-raised",
        "the cost or the gradient function raised an exception",
        "The function was called with a float64 copy of the parameters that you gave, and "
        "raised. Call it in the same way to see the whole traceback.",
    ),
]
