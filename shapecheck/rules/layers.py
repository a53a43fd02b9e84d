"""Rules about single layers, and about autograd engines."""

from shapecheck.clues import Clue
from shapecheck.rules.rule import Rule

RULES: list[Rule] = [
    Rule(
        "stale-state",
        "a layer's gradients are right only in its first call",
        "A list or a total that is made once, in the constructor, still holds the last call's "
        "values in the next. Make it anew at the start of each pass.",
        "def __init__(self): self.states = []",
        "def forward(self, x): self.states = []",
        headline="{gradient} is right in the first call, but not in the second",
        advice=Clue("something is left over from the call before: start each list or total afresh"),
    ),
    Rule(
        "ignored-option",
        "a stride, a pad, a dilation or a number of groups has no effect on the windows",
        "The layer takes the option, but reads the same windows whatever it is. The gradients may "
        "match that forward pass, so the network trains, but it is not the one that was asked for.",
        "window = x[i : i + k, j : j + k]",
        "window = x[i * stride : i * stride + k, j * stride : j * stride + k]",
        headline="the forward pass reads the same windows whatever {name} is",
        advice=Clue("use {name} both for the size of the output and for where each window lies"),
    ),
    Rule(
        "no-memory",
        "a recurrent layer's steps do not depend on the steps before them",
        "Each step must be given the hidden state that the step before it made. If every step "
        "starts from the first state, the layer is a dense layer that is applied to each step.",
        "h[t] = np.tanh(x[t] @ Wx + h0 @ Wh)",
        "h[t] = np.tanh(x[t] @ Wx + h[t - 1] @ Wh)",
        headline="the output at one time step does not depend on the steps before it",
        advice=Clue("hand each step's hidden state on to the next step"),
    ),
    Rule(
        "lost-carry",
        "a recurrent network's error is not carried back through time",
        "A hidden state feeds both its own step's output and the next step. So its error is the "
        "sum of two: the output's, and the one that the next step sends back.",
        "dh = Why.T @ dy",
        "dh = Why.T @ dy + Whh.T @ dz_next",
        headline="no error is carried back through {name} to the time step before",
        advice=Clue("add to each step's error what the next step sends back through these weights"),
    ),
    Rule(
        "mixed-examples",
        "one example's output depends on the other examples of its batch",
        "A reshape keeps the order of the elements, so it cannot move an axis. Used for that, it "
        "deals one example's values out among the others. Batch norm is not meant by this rule.",
        "out = columns.reshape(m, f, h, w)",
        "out = columns.reshape(f, h, w, m).transpose(3, 0, 1, 2)",
        headline="one example's output depends on the other examples of its batch",
        advice=Clue(
            "a reshape does not move axes: reshape in the order that the array has, and then "
            "transpose"
        ),
    ),
    Rule(
        "mixed-tokens",
        "the heads of an attention split the tokens among them, and not the features",
        "A reshape keeps the elements in their order. So a reshape straight to (batch, heads, "
        "tokens, size) gives each head a stretch of the sequence, and distant tokens never meet.",
        "q = q.reshape(m, heads, T, size)",
        "q = q.reshape(m, T, heads, size).transpose(0, 2, 1, 3)",
        headline="the first token has no effect on the last, since each head sees only a part of "
        "the tokens",
        advice=Clue(
            "a reshape does not move axes: reshape to (batch, tokens, heads, size), and then "
            "transpose"
        ),
    ),
    Rule(
        "dropout-scale",
        "dropout changes the output's expected value",
        "The next layer must see values of the same size in training and in testing. Either "
        "divide by the share of units that is kept, or multiply by that share when testing.",
        "mask = (np.random.rand(*A.shape) > keep_prob) / keep_prob",
        "mask = (np.random.rand(*A.shape) < keep_prob) / keep_prob",
        headline="with dropout the output is on average {factor} times what it is without",
        advice=Clue(
            "divide by the share of units that is kept, and check which way round the comparison is"
        ),
    ),
    Rule(
        "forgetful-average",
        "batch norm tests with the last batch's mean and variance, and not with their averages",
        "A running average mixes its own old value with the new batch's. If the old value is lost, "
        "the momentum has no effect, and every test depends on which batch happened to come last.",
        "running_mean = momentum * mean + (1 - momentum) * mean",
        "running_mean = momentum * running_mean + (1 - momentum) * mean",
        headline="testing goes by the last batch of the training alone, whatever {name} is",
        advice="mix each running average's own old value with the batch's, and test with that",
    ),
    Rule(
        "running-average",
        "batch norm gives other outputs in testing than in training",
        "In testing, running averages stand in for the batch's mean and variance. After many calls "
        "on one batch they equal that batch's, so both modes must then agree.",
        "x_hat = (x - running_mean) / running_var",
        "x_hat = (x - running_mean) / np.sqrt(running_var + eps)",
        headline="after a long training on one batch, testing on that batch gives other outputs",
        advice=Clue(
            "keep a running average of the very mean and variance that training uses, and use "
            "those in the same formula"
        ),
    ),
    Rule(
        "wrong-operator-value",
        "an operator of an autograd engine gives another value than NumPy does",
        "Python works out 1 - a by calling a.__rsub__(1), so in that method self is the operand "
        "on the right. Only + and * may swap their operands.",
        "def __rsub__(self, other): return self - other",
        "def __rsub__(self, other): return other + (-self)",
    ),
    Rule(
        "overwritten-gradient",
        "a value that is used twice gets only one use's gradient",
        "By the chain rule, the gradient of a value is the sum over all its uses.",
        "self.grad = other.data * out.grad",
        "self.grad += other.data * out.grad",
        headline="the gradient of {name} comes from only one of its uses",
        advice="add each use's share to the total with +=, rather than replace the total",
    ),
    Rule(
        "backward-order",
        "an autograd engine passes a gradient on before it is complete, or passes it on twice",
        "A node's gradient is complete only when all the nodes that use it have added their "
        "share. Sort the graph first, and visit each node once, the last first.",
        "for child in self.children: child.backward()",
        "for node in reversed(topological_order): node._backward()",
    ),
]
