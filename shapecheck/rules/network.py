"""Rules about a network's initialisation, forward pass, cost, backward pass and update."""

from shapecheck.clues import Clue
from shapecheck.rules.rule import Rule

RULES: list[Rule] = [
    Rule(
        "symmetric-weights",
        "the weights of a layer all start alike",
        "Units with equal weights compute the same value and get the same gradient, so they stay "
        "equal for ever, and the layer acts as one unit. Biases may start at zero.",
        "W = np.zeros((n_l, n_prev))",
        "W = np.random.randn(n_l, n_prev) * 0.01",
        headline="all of {name} starts as one number, so the layer's units stay alike",
        advice=Clue("draw the weights at random; only biases may start at zero"),
    ),
    Rule(
        "nan-weights",
        "a parameter starts as NaN or infinity",
        "One NaN spreads to the whole network in a step. It usually comes from the scale of the "
        "weights: a division by zero, or the root of a negative number.",
        headline="{name} starts as NaN or infinity",
        advice=Clue("check the scale of the first weights"),
    ),
    Rule(
        "missing-layer",
        "the initialisation makes too few layers",
        "The first size in the list is the input's. Each later one is a layer, with a W and a b.",
        "for l in range(1, len(layer_dims) - 1):",
        "for l in range(1, len(layer_dims)):",
    ),
    Rule(
        "no-parameters",
        "the initialisation gives no weights",
        "It ran, but its result holds no arrays. Check that it stores each W and b, and returns "
        "them.",
    ),
    Rule(
        "wrong-forward",
        "a layer does not compute W A_prev + b and then its activation",
        "The result differs from the reference's for the same weights and inputs. Look at what "
        "each layer is fed: the A of the layer before, its own W and its own b.",
        "A, cache = linear_activation_forward(X, W, b, 'relu')",
        "A, cache = linear_activation_forward(A_prev, W, b, 'relu')",
    ),
    Rule(
        "wrong-activation",
        "an activation is not the one that its name, or the backward pass, says",
        "Either the function differs from its definition, or a layer asks for the wrong one. The "
        "backward pass then undoes something that the forward pass never did.",
        "A = 1 / (1 + np.exp(Z))",
        "A = 1 / (1 + np.exp(-Z))",
    ),
    Rule(
        "missing-activation",
        "two layers follow each other with no activation between them (a note)",
        "A product of two matrices is one matrix, so the pair can learn nothing that a single "
        "layer cannot. A few models, such as word2vec, are meant to be like that.",
        "Z2 = W2 @ Z1 + b2",
        "Z2 = W2 @ np.maximum(Z1, 0) + b2",
        headline="no activation stands between {name} and the next layer",
        advice=Clue(
            "two layers in a row can learn no more than one, so put ReLU or tanh between them"
        ),
    ),
    Rule(
        "softmax-axis",
        "softmax sums over the wrong axis",
        "Each example's probabilities must add up to 1. Summed over the examples, one example's "
        "prediction depends on which others are in the batch.",
        "A = E / np.sum(E, axis=1, keepdims=True)",
        "A = E / np.sum(E, axis=0, keepdims=True)",
        headline="softmax does not make each example's outputs add up to 1",
        advice="sum over the classes only: axis={class_axis}, with keepdims=True",
    ),
    Rule(
        "unshifted-softmax",
        "softmax overflows for large inputs",
        "exp(710) is too large for a float, and infinity over infinity is NaN. Subtracting each "
        "example's largest Z changes no result, and keeps every exp at or below 1.",
        "E = np.exp(Z)",
        "E = np.exp(Z - Z.max(axis=0, keepdims=True))",
        headline="softmax overflows for inputs above 709",
        advice=Clue("subtract each example's largest input before exp; the result stays the same"),
    ),
    Rule(
        "unused-parameter",
        "the output does not depend on a parameter",
        "A parameter that is updated but never read cannot be learned. Look for a layer that is "
        "skipped or fed a stale A, or a bias that is not added.",
        "Z = W @ A_prev",
        "Z = W @ A_prev + b",
        headline="this bias has a gradient, but the forward pass never adds it",
        advice=Clue("add the bias in the forward pass"),
    ),
    Rule(
        "output-shape",
        "the forward pass gives no output of the right shape",
        "The output has one value for each output unit and example, as the labels do. If it has "
        "a hidden layer's shape, the loop stops a layer early.",
    ),
    Rule(
        "nan-output",
        "the output holds NaN or infinity for ordinary inputs",
        "Look for a division by zero, the log or root of a negative number, or an exp that "
        "overflows.",
    ),
    Rule(
        "wrong-cost",
        "the cost is not the one that the gradients belong to",
        "The backward pass computes the gradient of a usual cost, and this function computes "
        "something else. Often the labels and the output differ in shape, so that their product "
        "is an m by m matrix, which is then summed.",
        "cost = -np.sum(Y.T * np.log(AL)) / m",
        "cost = -np.sum(Y * np.log(AL)) / m",
        headline="this is not the cost that the gradients belong to, which is {followed} of the "
        "output",
        advice=Clue("check its formula, and that it is given the last layer's output"),
    ),
    Rule(
        "cost-mismatch",
        "the cost and the gradients are of two different losses",
        "dZ = A - Y is the gradient of cross-entropy after a sigmoid or softmax, and of half the "
        "squared error only after a linear layer. With the wrong pair, the number that you watch "
        "is not the one that training lowers.",
        "cost = np.sum((A - Y) ** 2) / (2 * m)\ndZ = A - Y",
        "cost = np.sum((A - Y) ** 2) / (2 * m)\ndZ = (A - Y) * A * (1 - A)",
        headline="the cost is {own}, but the gradients are those of {followed}",
        advice=Clue(
            "use one loss for both: change the cost, or the line where the backward pass starts"
        ),
    ),
    Rule(
        "saturated-log",
        "the cost takes the log of 0 once an output saturates",
        "A sigmoid rounds to exactly 1 for Z above 37, and log(1 - 1) is minus infinity. It "
        "happens late in training, or with a large learning rate.",
        "np.log(1 - AL)",
        "np.log(1 - np.clip(AL, 1e-12, 1 - 1e-12))",
    ),
    Rule(
        "incomplete-cache",
        "a layer's cache lacks what its backward step needs",
        "dW needs the layer's input A_prev, and dA_prev needs its W.",
        "cache = (Z, W, b)",
        "cache = (A_prev, W, b)",
    ),
    Rule(
        "summed-over-all-axes",
        "db is one number for the whole layer",
        "With no axis, np.sum adds up the units too. Every bias then gets the same step, and "
        "NumPy raises nothing.",
        "db = np.sum(dZ) / m",
        "db = np.sum(dZ, axis=1, keepdims=True) / m",
        headline="the gradient of {name} is one number for the whole layer",
        advice="each unit needs its own: sum over the examples only, with axis={axis}",
    ),
    Rule(
        "relu-mask",
        "ReLU's backward step does not stop the error at units that were off",
        "Where Z <= 0 the derivative is 0, so dZ is 0. The test is on the cached Z, not on dA, and "
        "it needs = to take effect: == only compares.",
        "dZ[Z <= 0] == 0",
        "dZ[Z <= 0] = 0",
    ),
    Rule(
        "wrong-slope",
        "dZ is not dA times the derivative of the layer's activation",
        "A derivative can be written in terms of Z or of A, and each form needs its own argument. "
        "Each layer also needs the derivative of its own activation.",
        "dZ = dA * Z * (1 - Z)",
        "dZ = dA * A * (1 - A)",
        headline="the error on its way back to {name} meets a wrong derivative of {activation}",
        advice=Clue(
            "check the derivative's formula, and whether it is given the activation's input "
            "or its output"
        ),
    ),
    Rule(
        "softmax-slope",
        "softmax is given an elementwise derivative",
        "Each output of softmax depends on every Z of its example, so A (1 - A) is only a part of "
        "its derivative. Together with cross-entropy, the whole of it is simple.",
        "dZ = dA * A * (1 - A)",
        "dZ = A - Y",
        headline="softmax is given an elementwise derivative",
        advice=Clue(
            "each output of softmax depends on every input; with cross-entropy, the error of "
            "its input is simply the output minus the labels"
        ),
    ),
    Rule(
        "early-update",
        "weights are updated before the error has passed back through them",
        "The layer before needs the W that the forward pass used. With a small learning rate the "
        "difference is slight, so the network learns, but not by gradient descent.",
        "W -= rate * dW\ndA_prev = W.T @ dZ",
        "dA_prev = W.T @ dZ\nW -= rate * dW",
        headline="{name} is updated before the error has passed back through it",
        advice=Clue(
            "work out the error of the layer below first, and change the weights afterwards"
        ),
    ),
    Rule(
        "stale-gradient",
        "a gradient is added to the last step's",
        "A total that is built with += must go back to zero after each update. Otherwise each "
        "step repeats all the earlier ones.",
        "self.dW += dZ @ A_prev.T",
        "self.dW = dZ @ A_prev.T",
        headline="the gradient of {name} is added to the last step's",
        advice=Clue("set it back to zero before each step"),
    ),
    Rule(
        "repeated-update",
        "one gradient is applied more than once",
        "A gradient holds only for the weights that it was computed at. Look for an update that "
        "is written twice, or that is indented into a loop which computes no new gradient.",
        "W -= rate * dW\nW -= rate * dW",
        "W -= rate * dW",
        headline="{name} is updated again with the same gradient",
        advice=Clue("update each array once after each backward pass: check the loops here"),
    ),
    Rule(
        "wrap-around",
        "an array of unsigned integers goes below 0",
        "An array of dtype uint8, as labels from a file often are, holds only 0 to 255. In it, "
        "-1 becomes 255 with no warning.",
        "dA = -Y / A  # Y is uint8",
        "dA = -Y.astype(float) / A",
        headline="these integers are unsigned, so they wrap around below 0: -1 turns into a "
        "large number, such as 255",
        advice=Clue("convert the array to floats where you load it"),
    ),
    Rule(
        "lost-examples",
        "only the last example of a batch moves the weights",
        "In a loop over the examples, each gradient must be added to the total.",
        "total = gradient",
        "total += gradient",
        headline="only some examples of a batch move {name}",
        advice=Clue("add each example's gradient to the total, rather than replace the total"),
    ),
    Rule(
        "no-update",
        "a step changes no parameter",
        "The new values go to a copy or to a local name, and are lost when the function returns.",
        "W = parameters['W1'] - rate * dW",
        "parameters['W1'] = parameters['W1'] - rate * dW",
        headline="training leaves {name} as it is",
        advice=Clue(
            "subtract the learning rate times the gradient, and store the result where the "
            "next forward pass reads it"
        ),
    ),
    Rule(
        "restarted-training",
        "the weights are made anew in every step",
        "The line that makes the first weights is inside the training loop, or in a function that "
        "the loop calls. Each step then starts from new random numbers.",
        "for i in range(steps):\n    parameters = initialize(sizes)",
        "parameters = initialize(sizes)\nfor i in range(steps):",
        headline="{name} is drawn anew in every step, so nothing that is learned is kept",
        advice=Clue("make the weights once, before the training loop"),
    ),
    Rule(
        "update-after-loop",
        "the weights are updated once, after the training loop",
        "The update is not indented into the loop. Every iteration computes the same gradient, "
        "and the network takes a single step.",
        "for i in range(steps):\n    dW = gradient(W)\nW -= rate * dW",
        "for i in range(steps):\n    dW = gradient(W)\n    W -= rate * dW",
        headline="{name} is updated only once, after the loop has ended",
        advice=Clue("indent the update, so that it is part of every iteration of the loop"),
    ),
    Rule(
        "skipped-update",
        "one parameter is never updated",
        "Layers are numbered from 1 to L, and range stops one short of its end.",
        "for l in range(1, L):",
        "for l in range(1, L + 1):",
        headline="{name} is never updated",
        advice=Clue("update every layer's weights and bias, and store each result"),
    ),
    Rule(
        "ignored-rate",
        "the step does not depend on the learning rate",
        "The rate is taken as an argument and never used, so changing it changes nothing.",
        "W = W - dW",
        "W = W - learning_rate * dW",
    ),
    Rule(
        "wrong-update",
        "a step is not the learning rate times its own gradient",
        "Each parameter moves by its own gradient. Look for a key or an index that was copied "
        "from the line above, and for a second 1/m.",
        "b = W - learning_rate * db",
        "b = b - learning_rate * db",
        headline="the update makes {name} grow, even with no gradient",
        advice=Clue("weight decay must shrink the weights: check the sign of that term"),
    ),
    Rule(
        "wrong-optimiser",
        "an optimiser's step is not that of any usual one",
        "The gradients are right, but the formula that turns them into a step is wrong: a square "
        "or a root is missing, the betas are mixed up, the step counter never advances, or a "
        "running average is never stored.",
        "W -= rate * dW / (s + 1e-8)",
        "W -= rate * dW / (np.sqrt(s) + 1e-8)",
    ),
    Rule(
        "no-bias-correction",
        "Adam's averages are not corrected for starting at zero",
        "Both averages start at zero, and so are too small at first. Without the correction the "
        "first steps are several times as long as the learning rate says. Adam learns all the "
        "same, so this is only a note.",
        "W -= rate * v / (np.sqrt(s) + 1e-8)",
        "W -= rate * (v / (1 - beta1**t)) / (np.sqrt(s / (1 - beta2**t)) + 1e-8)",
    ),
    Rule(
        "nan-update",
        "a step turns the weights into NaN",
        "The gradients are finite, so it is the update's own arithmetic. Adam takes the root of a "
        "mean of squares, and counts its steps from 1.",
        "s = beta2 * s + (1 - beta2) * dW",
        "s = beta2 * s + (1 - beta2) * dW**2",
        headline="the update turns {name} into NaN or infinity",
        advice=Clue(
            "look for a division by 0; Adam's step counter must be 1, not 0, in the first step"
        ),
    ),
    Rule(
        "labels-shuffled",
        "the examples and their labels are put in different orders",
        "Each example is then trained towards another's label, and the network learns nothing.",
        "np.random.shuffle(X)",
        "order = np.random.permutation(m)\nX, Y = X[:, order], Y[:, order]",
    ),
    Rule(
        "cost-rises",
        "a few small steps raise the cost",
        "With a small enough learning rate, every step of gradient descent lowers the cost.",
    ),
    Rule(
        "unfinished",
        "a function is still to be written",
        "It has only `pass`, or a placeholder from the assignment's template. The finished "
        "functions are checked all the same.",
    ),
    Rule(
        "leaked-global",
        "a function reads a variable of the script in place of an argument",
        "In a notebook, names from other cells are visible inside functions. The code then works "
        "for the data that happened to be there, and is silently wrong for a mini-batch or the "
        "test set. It is a note where the script takes m from the very data that it trains on.",
        "def compute_cost(AL, Y):\n    return -np.sum(Y * np.log(AL)) / m",
        "def compute_cost(AL, Y):\n    m = Y.shape[1]\n    return -np.sum(Y * np.log(AL)) / m",
    ),
    Rule(
        "undefined-name",
        "a function uses a name that nothing defines",
        "It is most often a misspelling, or a function that was never imported.",
    ),
    Rule(
        "failed-assert",
        "one of the code's own asserts fails",
        "Either the value is wrong, or the assert is. Older copies of the course assert that db "
        "is a float, which contradicts its true shape, (n_l, 1).",
    ),
    Rule(
        "convention",
        "the code differs from the reference, and is right (a note)",
        "There is more than one right way to write a network: a summed cost, 1/m in the update, "
        "weight decay that the printed cost leaves out. The note says what was allowed for.",
    ),
    Rule(
        "needs-adapter",
        "no working call of the network was found (a note)",
        "Nothing passes that was not checked. The note prints the best attempt at a call, as a "
        "short script. Save it beside your code, correct it, and check that file.",
    ),
]
