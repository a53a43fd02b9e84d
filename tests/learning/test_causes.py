"""A network with right gradients that does not learn gets its cause, and a healthy one nothing."""

import pytest
from support.trainings import BATCHES, COLUMNS, ONLINE, PICKED, RELU, XOR, changed, checked

SLICES = changed(BATCHES, "order = np.random.permutation(len(X))", "order = np.arange(len(X))")
FIT = """\
    def train(self, X, y, epochs=100):
        for epoch in range(epochs):
            picks = np.random.choice(len(X), 4)
            self.step(X[picks], y[picks])
"""
DROPOUT = changed(
    BATCHES,
    "np.tanh(X @ self.W1 + self.b1) @ self.W2",
    "(np.tanh(X @ self.W1 + self.b1) * (np.random.rand(len(X), 16) < 0.5)) @ self.W2",
)
TWICE = changed(
    ONLINE, "w, b =", "for rate in (5.0, 0.02):\n  w, b =", '{"rate": 0.02}', "{'rate': rate}"
)
TWICE = TWICE.replace("\nsettings", "\n  settings").replace("\nfor epoch", "\n  for epoch")
WORDS = """\
import numpy as np
np.random.seed(0)
E, W, rate = np.random.randn(5, 4) * 0.5, np.random.randn(4, 5) * 0.5, 2e-6
for step in range(400):
    word = step % 5
    h = E[word]
    scores = np.exp(h @ W)
    d = scores / scores.sum()
    d[(word + 2) % 5] -= 1
    dW, dh = np.outer(h, d), W @ d
    W = W - rate * dW
    E[word] = E[word] - rate * dh
"""
_HEAD, _LOOP = changed(COLUMNS, "rate = 0.5", "rate = 2e-6").split("W1, b1 =")
IN_MAIN = _HEAD + f"def main():\nW1, b1 ={_LOOP.rstrip()}".replace("\n", "\n    ") + "\n"

HEALTHY = {
    "labels that are an index": PICKED,
    "a training that a crash cuts short": IN_MAIN
    + "        if step == 150: raise MemoryError\nmain()\n",
    "batches": BATCHES,
    "a prediction for no examples": changed(RELU, "[240:]) == labels[240:]", "[:0]) == labels[:0]"),
    "a report in the loop": changed(BATCHES, "print(np.mean(net", "        print(np.mean(net"),
    "no rate and no cost": XOR,
    "one example at a time": ONLINE,
    "columns": COLUMNS,
    "both shuffled from one seed": changed(
        SLICES,
        "net = Net",
        "for part in (X, y):\n    np.random.seed(5)\n    np.random.shuffle(part)\nnet = Net",
    ),
    "labels reordered where the recorder cannot see": changed(
        BATCHES, "y[picks])", "np.array([y.tolist()[k] for k in picks]))"
    ),
    "a forecast": changed(ONLINE, "range(len(X))", "range(len(X) - 1)", "Y[k]", "X[k + 1, 0]"),
    "a short demonstration": changed(
        COLUMNS, "range(200)", "range(30)", "rate = 0.5", "rate = 1e-5"
    ),
    "a bias that is a plain number": changed(ONLINE, "np.zeros(1)", "0.0")
    + "print(np.mean((X @ w + b > 0) == (Y > 0)), X @ w)\n",
    "dropout that keeps every unit": changed(DROPOUT, "< 0.5", "< 1.0"),
    "slow": changed(COLUMNS, "rate = 0.5", "rate = 0.001"),
    "random labels": changed(COLUMNS, "(X[:1] > 0)", "(np.random.rand(1, 60) > 0.5)"),
    "a test on labels that are any numbers": changed(
        COLUMNS, "(X[:1] > 0) * 1.0", "np.random.randn(1, 60) * 3", "range(200)", "range(900)"
    ),
    "one rate of several diverges": TWICE,
    "data that is not there": changed(
        COLUMNS, "np.random.randn(2, 60)", "np.loadtxt('x.txt')[:60, :2].T", "= 0.5", "= 500"
    ),
}

# The script, the rule, and some of the text on the line that is named.
FAULTS = {
    "high rate, passed as an argument": (
        changed(RELU, "Net(6, 0.2)", "Net(6, 200)"),
        "rate-too-high",
        "Net(6, 200)",
    ),
    "high rate in a dict": (changed(ONLINE, "0.02", "2.0"), "rate-too-high", "settings = "),
    "high rate before a log of 0": (
        changed(COLUMNS, "rate = 0.5", "rate = 500"),
        "rate-too-high",
        "rate = 500",
    ),
    "low rate, where the inputs are rows of an embedding": (WORDS, "rate-too-low", "2e-6"),
    "low rate": (changed(COLUMNS, "rate = 0.5", "rate = 2e-6"), "rate-too-low", "2e-6"),
    "large inputs": (
        changed(RELU, "X, y = ", "points = points * 900\nX, y = "),
        "unscaled-inputs",
        "points",
    ),
    "large weights": (
        changed(XOR, "seed(1)", "seed(2)", "n(3, 5)", "n(3, 5) * 300", "n(5, 1)", "n(5, 1) * 300"),
        "initial-scale",
        "* 300",
    ),
    "large inputs, of which the first is 0": (
        changed(ONLINE, "w, b =", "X[0] = 0\nX = X * 255\nw, b ="),
        "unscaled-inputs",
        "X = X * 255",
    ),
    "large inputs in a list of pairs": (
        changed(
            ONLINE,
            *("w, b =", "X = X * 255\npairs = list(zip(X, Y))\nw, b ="),
            *("for k in range(len(X))", "for x, y in pairs", "x = X[k]", "pass", "Y[k]", "y"),
        ),
        "unscaled-inputs",
        "X = X * 255",
    ),
    "high rate, with the error kept in an attribute": (
        changed(
            RELU,
            *("P[np.arange(len(y)), y] -= 1", "self.d = P.copy(); self.d[range(len(y)), y] -= 1"),
            *("top = P", "top = self.d", "Net(6, 0.2)", "Net(6, 200)"),
        ),
        "rate-too-high",
        "Net(6, 200)",
    ),
    "high rate, where the labels are an index": (
        changed(PICKED, "Net(6, 0.2)", "Net(6, 2000)"),
        "rate-too-high",
        "Net(6, 2000)",
    ),
    "labels of other examples, as an index": (
        changed(PICKED, "y[picks])", "y[start : start + 24])"),
        "labels-shuffled",
        "net.step",
    ),
    "low rate, in a function that crashes after its loop": (
        IN_MAIN + "    raise MemoryError\nmain()\n",
        "rate-too-low",
        "2e-6",
    ),
    "labels from 1 in two columns, with no cost": (
        changed(
            BATCHES,
            *("cost = -np.mean(np.log(P[np.arange(len(y)), y] + 1e-9))", "cost = None"),
            *("P[np.arange(len(y)), y] -= 1", "P = P - np.stack((1 - y, y, 0 * y), -1)"),
        ),
        "labels-out-of-range",
        "P = P - ",
    ),
    "labels that a softmax cannot reach": (
        changed(BATCHES, "P[np.arange(len(y)), y] -= 1", "P = P - (np.eye(3)[y] + 1)"),
        "labels-out-of-range",
        "P = P - ",
    ),
    "a shuffle between selections that agree": (
        changed(
            BATCHES,
            *("points[:240], labels[:240]", "points[60:], labels[60:]"),
            *("net = Net", "X = X[np.random.permutation(240)]\nnet = Net"),
        ),
        "labels-shuffled",
        "permutation(240)",
    ),
    "a softmax that overflows, late": (
        changed(
            BATCHES,
            *("Z - Z.max(axis=1, keepdims=True)", "Z", "self.b2 = np.zeros(3)"),
            *("self.b2 = np.zeros(3)\n        self.offset = 0", "H @ self.W2 + self.b2)"),
            *("H @ self.W2 + (self.b2 + self.offset))\n        self.offset += 5", "print(", "# "),
        ),
        "unshifted-softmax",
        "np.exp(Z)",
    ),
    "log of 0, late": (changed(COLUMNS, "range(200)", "range(2000)"), "saturated-log", "np.log"),
    "NaN in the data": (
        changed(ONLINE, "w, b =", "Y[7] = np.nan\nw, b ="),
        "cost-not-finite",
        "for ",
    ),
    "labels of other examples": (
        changed(BATCHES, "y[picks])", "y[start : start + 24])"),
        "labels-shuffled",
        "net.step",
    ),
    "inputs shuffled alone": (
        changed(
            SLICES,
            "points[:240]",
            "points[:240].copy()",
            "net = Net",
            "np.random.shuffle(X)\nnet = Net",
        ),
        "labels-shuffled",
        "shuffle(X)",
    ),
    "labels of other examples, in a class that nothing calls": (
        changed(BATCHES[: BATCHES.index("np.random.seed")] + FIT, "y[picks]", "y[:4]"),
        "labels-shuffled",
        "y[:4]",
    ),
    "always the first example": (changed(ONLINE, "X[k]", "X[0]"), "same-example", "X[0]"),
    "empty batches": (
        changed(BATCHES, "start : start + 24", "start : 24"),
        "empty-batch",
        "picks",
    ),
    "labels that a sigmoid cannot reach": (
        changed(XOR, "[[0], [1], [1], [0]]", "[[10], [30], [30], [10]]"),
        "labels-out-of-range",
        "Y - A",
    ),
    "labels from 1, divided by the outputs": (
        changed(
            COLUMNS,
            *("* 1.0", "+ 1.0", "(A - Y) / 60", "-(Y / A - (1 - Y) / (1 - A)) * A * (1 - A) / 60"),
        ),
        "labels-out-of-range",
        "Y / A",
    ),
    "no activation in the prediction": (
        changed(BATCHES, "argmax(np.tanh(", "argmax(("),
        "prediction-differs",
        "argmax",
    ),
    "no bias in the prediction": (
        changed(BATCHES, " + self.b2, axis", ", axis"),
        "prediction-differs",
        "argmax",
    ),
    "a bias on the weights, in a report of the loop, on data that is not there": (
        changed(
            BATCHES,
            *("argmax(np.tanh(X @ self.W1 + self.b1)", "argmax(np.tanh(X @ (self.W1 + self.b1))"),
            *("print(np.mean(net", "        print(np.mean(net"),
            *("points = ", "points = np.loadtxt('x.txt')[0, 0] * 0 + "),
        ),
        "prediction-differs",
        "argmax",
    ),
    "a flat example beside a column of biases": (
        COLUMNS + "print(W2 @ np.maximum(0, W1 @ X[:, 0] + b1) + b2 > 0)\n",
        "prediction-differs",
        "X[:, 0]",
    ),
    "unsigned labels with a minus, in both the cost and the gradient": (
        changed(
            COLUMNS,
            *(" * 1.0", ".astype('uint8')", "-np.mean(Y * np.log(A) +", "np.mean(-Y * np.log(A) -"),
            *("(A - Y) / 60", "(-Y / A + (1 - Y) / (1 - A)) * A * (1 - A) / 60"),
        ),
        "wrap-around",
        "-Y",
    ),
    "dropout in the prediction": (DROPOUT, "prediction-differs", "np.random.rand"),
    "argmax with no axis": (changed(BATCHES, "b2, axis=1)", "b2)"), "argmax-axis", "argmax"),
}

NOTES = {
    "no bias": (
        changed(
            XOR,
            "[0, 0, 1], [0",
            "[0, 0, 0], [0",
            "sigmoid(X",
            "np.tanh(X",
            "H * (1 - H)",
            "(1 - H**2)",
        ),
        "no-bias",
    ),
    "a plateau": (changed(XOR, "range(800)", "range(150)"), "too-few-steps"),
    "always the first batch": (
        changed(SLICES, "X[picks], y[picks]", "X[:24], y[:24]"),
        "same-example",
    ),
}


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_script_gets_no_error(tmp_path, name):
    report = checked(tmp_path, HEALTHY[name])
    assert report.verdict == "pass", report


@pytest.mark.parametrize("name", FAULTS)
def test_the_cause_is_named_on_its_line(tmp_path, name):
    text, rule, source = FAULTS[name]
    report = checked(tmp_path, text)
    assert [error.rule for error in report.errors] == [rule], report
    assert source in report.errors[0].source, report


@pytest.mark.parametrize("name", NOTES)
def test_what_is_no_proof_is_a_note(tmp_path, name):
    text, rule = NOTES[name]
    report = checked(tmp_path, text)
    assert report.verdict == "pass", report
    assert rule in [finding.rule for finding in report.findings], report


@pytest.mark.parametrize("name", ["labels of other examples", "always the first example"])
def test_a_wrong_index_gets_a_fix_that_learns(tmp_path, name):
    (error,) = checked(tmp_path, FAULTS[name][0]).errors
    added = [line for line in error.fix.split("\n")[2:] if line.startswith("+")]
    assert [line[1:] in BATCHES + ONLINE for line in added] == [True]


@pytest.mark.parametrize(
    ("text", "added"),
    [
        (FAULTS["inputs shuffled alone"][0], "+pass"),
        (changed(XOR, "[[0], [1], [1], [0]]", "[[1], [2], [2], [1]]"), "+Y = (Y > 1.5) * 1"),
    ],
    ids=["a shuffle", "labels from 1"],
)
def test_a_fault_of_the_data_gets_a_fix_that_learns(tmp_path, text, added):
    (error,) = checked(tmp_path, text).errors
    assert added in error.fix.split("\n")


def test_a_training_that_learns_in_part_hears_of_an_abnormal_value(tmp_path):
    text = changed(XOR, "seed(1)", "seed(0)", "W1 = ", "X = X * 255\nW1 = ")
    report = checked(tmp_path, text)
    assert "learns in part" in report.found[-1], report
    assert [(f.severity, f.rule) for f in report.findings] == [("note", "unscaled-inputs")]


def test_a_fix_changes_the_same_wrong_index_in_the_cost(tmp_path):
    twice = "y[start : start + 24])\n        print(y[start : start + 24])"
    (error,) = checked(tmp_path, changed(BATCHES, "y[picks])", twice)).errors
    assert "+        print(y[picks])" in error.fix.split("\n")


def test_pairs_that_are_looked_up_in_tables_are_no_mismatch(tmp_path):
    pairs = "pairs = np.array([(k, k * 7 % 240) for k in range(240)])\nnet = Net"
    lookup = "X[pairs[picks, 0]], y[pairs[picks, 1]]"
    text = changed(
        BATCHES, "net = Net", pairs, "X[picks], y[picks]", lookup, "range(20)", "range(1)"
    )
    assert checked(tmp_path, text).verdict == "pass"


def test_a_failure_that_depends_on_the_seed_is_no_error(tmp_path):
    luck = "rate = 500 if np.random.rand() > 0.54 else 0.5"  # only the first seed draws more
    text = changed(COLUMNS, "np.random.seed(0)", luck, "rate = 0.5\n", "")
    report = checked(tmp_path, text)
    assert report.verdict == "pass", report
    assert "depends on the seed" in " ".join(report.findings[-1].notes)


def test_a_cause_is_found_though_the_first_seed_is_unlucky(tmp_path):
    luck = "alive = np.random.rand() < 0.54 or np.random.rand() < 0.5"  # not from the first seed
    text = changed(COLUMNS, "np.random.seed(0)", luck, "rate = 0.5", "rate = 2e-6")
    text = changed(text, "np.zeros((4, 1))", "np.zeros((4, 1))\nX = X * alive")
    assert [finding.rule for finding in checked(tmp_path, text).findings] == ["rate-too-low"]


def test_large_inputs_are_mentioned_where_only_another_change_works(tmp_path):
    text = changed(COLUMNS, "W1, b1 =", "X = (X + 5) * 255\nW1, b1 =", ") * 0.5", ") * 0.01")
    text = changed(text, "rate = 0.5", "rate = 0.05", "range(200)", "range(120)")
    (finding,) = checked(tmp_path, text).findings
    assert finding.rule == "rate-too-high"
    assert "the inputs are as large as" in " ".join(finding.notes)


def test_where_nothing_helps_it_says_what_was_tried(tmp_path):
    text = changed(
        COLUMNS, "(X[:1] > 0)", "(np.sin(900 * X[:1]) > 0)", "60", "900", "range(200)", "range(100)"
    )
    (note,) = checked(tmp_path, text).findings
    assert (note.rule, note.severity) == ("does-not-learn", "note")
    assert "other learning rates" in " ".join(note.notes)
    assert "fit 10 of its examples" in " ".join(note.notes)


def test_a_library_s_inputs_shuffled_alone_are_an_error_though_some_pairs_are_memorised(tmp_path):
    text = """import numpy as np
from sklearn.datasets import make_moons
X, y = make_moons(30, random_state=0)
X = X[np.random.permutation(30)]
W1, W2 = np.random.randn(2, 6), np.random.randn(6)
for step in range(1500):
    H = np.tanh(X @ W1)
    d = (1 / (1 + np.exp(-H @ W2)) - y) / 30
    W1 -= X.T @ (np.outer(d, W2) * (1 - H**2))
    W2 -= H.T @ d
"""
    assert [error.rule for error in checked(tmp_path, text).errors] == ["labels-shuffled"]
