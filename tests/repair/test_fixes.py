"""Each usual mistake gets its rule, its own line and the edit that undoes it."""

import pytest
from support.learners import COURSE, FUNCTIONS, LAYERS, LAYERS_SCRIPT, ONE_CLASS, SCRIPT, changed
from support.repairs import checked_live, line_of, new_lines, saved

from shapecheck import check
from shapecheck.repair.edits import TABLE
from shapecheck.rules import RULES

DB = "db = np.sum(dZ, axis=1, keepdims=True) / m"
DW = "dW = np.dot(dZ, A_prev.T) / m"
STEP = '- learning_rate * grads[f"db{l}"]'

MISTAKES = {
    "a fixed rate": (COURSE, STEP, STEP.replace("learning_rate", "0.01")),
    "no average": (COURSE, DB, DB[:-4]),
    "wrong axis": (COURSE, "axis=1", "axis=0"),
    "no keepdims": (COURSE, "axis=1, keepdims=True", "axis=1"),
    "no sum": (COURSE, DB, "db = dZ / m"),
    "squeeze": (COURSE, DB, "db = np.squeeze(np.sum(dZ, axis=1, keepdims=True)) / m"),
    "no transpose": (COURSE, "np.dot(W.T, dZ)", "np.dot(W, dZ)"),
    "operand order": (COURSE, "np.dot(W, A) + b", "np.dot(A, W) + b"),
    "star for dot": (COURSE, "np.dot(W.T, dZ)", "W.T * dZ"),
    "reshape": (COURSE, "A_prev.T", "A_prev.reshape(m, -1)"),
    "m from axis 0": (COURSE, "m = Y.shape[1]", "m = Y.shape[0]"),
    "no bias": (COURSE, "np.dot(W, A) + b", "np.dot(W, A)"),
    "double equals": (COURSE, "dZ[cache <= 0] = 0", "dZ[cache <= 0] == 0"),
    "mask reversed": (COURSE, "cache <= 0", "cache > 0"),
    "mask commented": (COURSE, "dZ[cache <= 0] = 0", "# dZ[cache <= 0] = 0"),
    "sigmoid sign": (COURSE, "np.exp(-Z)", "np.exp(Z)"),
    "brackets": (COURSE, "1 / (1 + np.exp(-Z))", "1 / 1 + np.exp(-Z)"),
    "misspelt": (COURSE, "np.dot(dZ, A_prev.T)", "np.dot(dZ, A_perv.T)"),
    "wrong slope": (COURSE, "dZ = relu_backward(", "dZ = sigmoid_backward("),
    "literal": (COURSE, 'caches[l], "relu")', 'caches[l], "sigmoid")'),
    "dAL reused": (COURSE, "(dA, caches[l]", "(dAL, caches[l]"),
    "range": (COURSE, "range(1, L + 1)", "range(1, L)"),
    "no rate": (COURSE, STEP, '- grads[f"db{l}"]'),
    "softmax axis": (FUNCTIONS, "E.sum(axis=0", "E.sum(axis=1"),
    "dropout mask": (FUNCTIONS, "(1 - A1**2)", "(1 + A1**2)"),
    "rows": (ONE_CLASS, "delta2 @ self.w2.T", "delta2 @ self.w2"),
    "uphill": (ONE_CLASS, "self.b1 -= ", "self.b1 += "),
}


def restored(tmp_path, correct, right, wrong):
    """Return the one finding, which has to put the line back as it was."""
    line = line_of(correct, right)
    source = correct.replace(right, wrong, 1)
    [finding] = checked_live(tmp_path, source).errors
    assert (finding.line, finding.source) == (line, source.split("\n")[line - 1])
    assert new_lines(finding) == [correct.split("\n")[line - 1].strip()]
    assert f"{'functions' if correct is COURSE else 'checks'} pass with it" in finding.proof
    return finding


@pytest.mark.parametrize("name", MISTAKES)
def test_the_fix_restores_the_line(tmp_path, name):
    assert restored(tmp_path, *MISTAKES[name]).fix


@pytest.mark.parametrize("spelling", ["{}.dot({})", "np.matmul({}, {})", "{} @ {}"])
def test_every_spelling_of_a_product_is_kept(tmp_path, spelling):
    source = changed(COURSE, "np.dot(W.T, dZ)", spelling.format("dZ", "W.T"))
    [finding] = checked_live(tmp_path, source).errors
    assert new_lines(finding) == ["dA_prev = " + spelling.format("W.T", "dZ")]


def test_a_vague_finding_takes_the_edits_rule_and_line(tmp_path):
    finding = restored(tmp_path, COURSE, "reversed(range(L - 1))", "range(L - 1)")
    assert finding.function == "L_model_backward"
    assert any(note.startswith("it shows at") for note in finding.notes)


def test_a_specific_finding_keeps_its_rule(tmp_path):
    assert restored(tmp_path, COURSE, "db = np.sum", "db = np.mean").rule == "extra-average"


def test_a_missing_square_is_not_called_a_factor(tmp_path):
    [finding] = checked_live(tmp_path, changed(FUNCTIONS, "A1**2", "A1")).errors
    assert finding.rule == "wrong-slope"
    assert "A1 ** 2" in new_lines(finding)[0]


def test_three_faults_in_three_functions(tmp_path):
    edits = ["np.exp(-Z)", "np.exp(Z)", DB, DB[:-4], "range(1, L + 1)", "range(1, L)"]
    report = check(saved(tmp_path, changed(COURSE, *edits)))
    functions = [finding.function for finding in report.errors if finding.fix]
    assert sorted(functions) == ["linear_backward", "sigmoid", "update_parameters"]
    assert all("with the 3 fixes" in finding.proof for finding in report.errors)


def test_a_fault_behind_a_crash_is_reported_too(tmp_path):
    source = changed(COURSE, "np.dot(dZ, A_prev.T)", "np.dot(dZ, A_prev)", DB, DB[:-4])
    report = checked_live(tmp_path, source)
    assert sorted(new_lines(finding) for finding in report.errors) == [[DW], [DB]]


def test_an_update_is_moved_behind_its_last_reader(tmp_path):
    step = "            self.w2 -= self.lr * self.h.T @ delta2\n"
    source = changed(ONE_CLASS, step, "", "            delta1 =", step + "            delta1 =")
    [finding] = checked_live(tmp_path, source).errors
    assert (finding.rule, finding.source) == ("early-update", step.rstrip())
    assert new_lines(finding) == [step.strip()]


@pytest.mark.parametrize(
    ("correct", "right", "wrong"),
    [
        (SCRIPT, "l1 * (1 - l1)", "l1 * (1 + l1)"),
        (LAYERS + LAYERS_SCRIPT, "grad = layer.backward(grad)", "layer.backward(grad)"),
    ],
    ids=["script", "layers"],
)
def test_a_loop_outside_any_function(tmp_path, correct, right, wrong):
    [finding] = check(saved(tmp_path, changed(correct, right, wrong))).errors
    assert (finding.function, finding.line) == (None, line_of(correct, right))
    assert right in new_lines(finding)[0]


def test_every_edit_has_a_rule():
    assert {kind.rule for kind in TABLE} <= RULES.keys()


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("__init__", "_init_"), ("randn(n_in, n_hidden)", "randn((n_in, n_hidden))")],
)
def test_a_constructor_is_fixed(tmp_path, right, wrong):
    script = "Net(4, 5, 2).train(np.random.randn(9, 4), np.eye(2)[np.arange(9) % 2])\n"
    [finding] = check(saved(tmp_path, changed(ONE_CLASS, right, wrong) + script)).errors
    assert right in new_lines(finding)[0]


LAYER_COUNT = "A = X\n    L = len(parameters)"
W_STEP = ' - learning_rate * grads[f"dW{l}"]'


@pytest.mark.parametrize(
    "edits",
    [
        (LAYER_COUNT + " // 2", LAYER_COUNT, "    L = len(caches)\n", "", W_STEP, ""),
        (LAYER_COUNT + " // 2", LAYER_COUNT + " / 2", '"dA" + str(l)', '"dA" - str(l)'),
        ("zeros((layer_dims[l], 1))", "zeros(layer_dims[l], 1)"),
    ],
    ids=["counts and a step", "operators", "a shape"],
)
def test_what_is_left_out_or_mistyped_comes_back(tmp_path, edits):
    errors = checked_live(tmp_path, changed(COURSE, *edits)).errors
    lines = [line for error in errors for line in new_lines(error)]
    assert [bool(error.fix) for error in errors] == [True] * (len(edits) // 2)
    assert set(lines) <= {line.strip() for line in COURSE.split("\n")}
