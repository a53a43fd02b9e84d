"""The course's skeleton, ways to change it, and its check within this process."""

import re

from support.learners import COURSE, TRAINER, changed

from shapecheck.assignments.course.check import check_course
from shapecheck.assignments.course.handouts import handed_out
from shapecheck.assignments.loading import definitions_of
from shapecheck.isolation import InProcessSteps
from shapecheck.source import read_project

DB = "np.sum(dZ, axis=1, keepdims=True) / m"
DW = "np.dot(dZ, A_prev.T) / m"
MASK = "dZ[cache <= 0] = 0"
SLOPE = "s = 1 / (1 + np.exp(-cache))"
INIT, FORWARD, BACKWARD = "initialize_parameters_deep", "L_model_forward", "L_model_backward"

MISTAKES = {
    "db over all axes": (DB, "np.sum(dZ) / m", "summed-over-all-axes", "linear_backward"),
    "db over the units": ("dZ, axis=1", "dZ, axis=0", "wrong-axis", "linear_backward"),
    "db not summed": (DB, "dZ / m", "shape-mismatch", "linear_backward"),
    "no keepdims": (", keepdims=True", "", "lost-keepdims", "linear_backward"),
    "db squeezed": (DB, f"np.squeeze({DB})", "lost-keepdims", "linear_backward"),
    "rank-1 bias": ("((layer_dims[l], 1))", "(layer_dims[l])", "rank-one-array", INIT),
    "W transposed": ("[l], layer_dims[l - 1])", "[l - 1], layer_dims[l])", "transposed", INIT),
    "* for @": ("np.dot(W, A)", "W * A", "shape-crash", "linear_forward"),
    "@ for *": ("dA * s * (1 - s)", "dA @ (s * (1 - s))", "shape-crash", "sigmoid_backward"),
    "no transpose going back": ("W.T, dZ", "W, dZ", "shape-crash", "linear_backward"),
    "cache without A_prev": ("(A, W, b)\n", "(Z, W, b)\n", "incomplete-cache", "linear_forward"),
    "m by m in the cost": ("(Y * np.log(AL)", "(Y.T * np.log(AL)", "wrong-cost", "compute_cost"),
    "reshape for a transpose": (
        "A_prev.T",
        "A_prev.reshape(m, -1)",
        "wrong-gradient",
        "linear_backward",
    ),
    "no 1/m": (" / m\n    d", "\n    d", "missing-average", "linear_backward"),
    "1/m twice": ("1 - AL))\n    dA", "1 - AL)) / Y.size\n    dA", "extra-average", BACKWARD),
    "1/m on dW only": (
        "keepdims=True) / m",
        "keepdims=True)",
        "missing-average",
        "linear_backward",
    ),
    "mean for sum": ("np.sum(dZ", "np.mean(dZ", "extra-average", "linear_backward"),
    "m from the wrong axis": (
        "A_prev.shape[1]",
        "A_prev.shape[0]",
        "wrong-factor",
        "linear_backward",
    ),
    "the cost's m from the wrong axis": (
        "Y.shape[1]",
        "Y.shape[0]",
        "missing-average",
        "compute_cost",
    ),
    "no mask": (MASK, "pass", "relu-mask", "relu_backward"),
    "mask on dZ": (MASK, "dZ[dZ <= 0] = 0", "relu-mask", "relu_backward"),
    "== for =": (MASK, "dZ[cache <= 0] == 0", "relu-mask", "relu_backward"),
    "slope given Z": (SLOPE, "s = cache", "wrong-slope", "sigmoid_backward"),
    "slope given A": ("return A, Z\n", "return A, A\n", "wrong-slope", "sigmoid_backward"),
    "sigmoid without its minus": ("np.exp(-Z)", "np.exp(Z)", "wrong-activation", "sigmoid"),
    "sigmoid backward on ReLU": (
        'caches[l], "relu"',
        'caches[l], "sigmoid"',
        "wrong-gradient",
        BACKWARD,
    ),
    "sigmoid forward for ReLU": ('b, "relu")', 'b, "sigmoid")', "wrong-activation", FORWARD),
    "ReLU at the output": ('b, "sigmoid")', 'b, "relu")', "wrong-activation", FORWARD),
    "dAL for every layer": ("(dA, caches[l]", "(dAL, caches[l]", "shape-mismatch", BACKWARD),
    "cache index": ("caches[l]", "caches[l + 1]", "shape-mismatch", BACKWARD),
    "backward loop too short": ("range(L - 1)", "range(1, L - 1)", "missing-gradient", BACKWARD),
    "stale A": ("A_prev = A\n", "A_prev = X\n", "shape-mismatch", FORWARD),
    "layers not halved": (
        "A = X\n    L = len(parameters) // 2",
        "A = X\n    L = len(parameters)",
        "function-raised",
        FORWARD,
    ),
    "W passed as b": ('(A_prev, W, b, "relu', '(A_prev, W, W, "relu', "shape-mismatch", FORWARD),
    "no bias": ("np.dot(W, A) + b", "np.dot(W, A)", "wrong-forward", "linear_forward"),
    "last layer not made": ("len(layer_dims))", "len(layer_dims) - 1)", "missing-layer", INIT),
    "sign of the cost": ("cost = -np", "cost = np", "wrong-sign", "compute_cost"),
    "sign of dAL": ("dAL = -(", "dAL = (", "wrong-sign", BACKWARD),
    "sign of the update": ("] - learning", "] + learning", "wrong-sign", "update_parameters"),
    "update on a copy": (
        '        parameters[f"',
        '        dict(parameters)[f"',
        "no-update",
        "update_parameters",
    ),
    "update skips a layer": (
        "range(1, L + 1)",
        "range(1, L)",
        "skipped-update",
        "update_parameters",
    ),
    "update ignores the rate": ("learning_rate * ", "", "ignored-rate", "update_parameters"),
    "zero weights": ("* 0.01", "* 0", "symmetric-weights", INIT),
    "a misspelt name": ("np.dot(W.T, dZ)", "np.dot(W.T, dz)", "undefined-name", "linear_backward"),
}


SOFTMAX = changed(
    COURSE,
    "A = 1 / (1 + np.exp(-Z))",
    "A = np.exp(Z) / np.exp(Z).sum(axis=0)",
    SLOPE,
    "s = softmax(cache)[0]",
    " + (1 - Y) * np.log(1 - AL)",
    "",
    " - np.divide(1 - Y, 1 - AL)",
    "",
    "sigmoid",
    "softmax",
)


def with_body(source, function, body):
    """The source with another body for one function, or without that function for None."""
    pattern = rf"(def {function}\(.*\n)(?:    .*\n)+"
    assert re.search(pattern, source), function
    return re.sub(pattern, lambda found: f"{found[1]}    {body}\n" if body else "", source)


def loaded(folder, source):
    (path := folder / "net.py").write_text(source, encoding="utf-8")
    project = read_project(path)
    return definitions_of(project, "net.py", InProcessSteps(), **handed_out(project))


def checked(folder, source, seed=0):
    return check_course(loaded(folder, source), InProcessSteps(), seed)


def errors(result):
    return [(f.rule, f.function) for f in result.findings if f.severity == "error"]


def not_passed(result):
    return [check.name for check in result.checks if check.status != "pass"]


# Ways to write the course's functions that are all right.
CONVENTIONS = {
    "course": COURSE + TRAINER,
    "the older dA numbering": changed(
        COURSE, '"dA" + str(L - 1)', '"dA" + str(L)', '"dA" + str(l)', '"dA" + str(l + 1)'
    ),
    "a summed cost": changed(COURSE, " / m\n", "\n"),
    "1/m at the very start": changed(
        COURSE, " / m\n    d", "\n    d", "1 - AL))\n    dA", "1 - AL)) / Y.size\n    dA"
    ),
    "1/m in the update": changed(
        COURSE,
        " / m\n    d",
        "\n    d",
        "grads, learning_rate):",
        "grads, learning_rate, m):",
        "learning_rate * ",
        "learning_rate / m * ",
    ),
    "an epsilon in the log": changed(
        COURSE, "log(AL)", "log(AL + 1e-5)", "log(1 - AL)", "log(1 - AL + 1e-5)"
    ),
    "an epsilon in dAL": changed(
        COURSE, "(Y, AL)", "(Y, AL + 1e-8)", "Y, 1 - AL)", "Y, 1 - AL + 1e-8)"
    ),
    "a cost by dot products": changed(
        COURSE,
        "np.sum(Y * np.log(AL) + (1 - Y) * np.log(1 - AL))",
        "(Y @ np.log(AL).T + (1 - Y) @ np.log(1 - AL).T)",
    ),
    "an update in place": changed(
        COURSE, '] = parameters[f"W{l}"] - ', "] -= ", '] = parameters[f"b{l}"] - ', "] -= "
    ),
    "the cache holds A": changed(
        COURSE, "return A, Z\n", "return A, A\n", "s = 1 / (1 + np.exp(-cache))", "s = cache"
    ),
    "W before A": changed(
        COURSE,
        "linear_forward(A, W, b)",
        "linear_forward(W, A, b)",
        "linear_forward(A_prev, W, b)",
        "linear_forward(W, A_prev, b)",
    ),
    "dW returned first": changed(
        COURSE, "dA_prev, dW, db", "dW, db, dA_prev", "dA, dW, db = lin", "dW, db, dA = lin"
    ),
    "dZ = AL - Y": changed(
        COURSE, "-(np.divide(Y, AL) - np.divide(1 - Y, 1 - AL))", "AL - Y", "dA * s * (1 - s)", "dA"
    ),
    "float32 weights": changed(COURSE, "* 0.01", ".astype(np.float32) * 0.01"),
    "ten outputs by assert": changed(
        COURSE, "    return AL, caches", "    assert AL.shape[0] == 10\n    return AL, caches"
    ),
    "a broken predict": COURSE
    + "def predict(X, parameters):\n    return L_model_forward(parameters, X)[7]\n",
}
