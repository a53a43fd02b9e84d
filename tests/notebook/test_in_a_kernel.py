"""The tutorial, and then some cells of our own, run once in a real kernel."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from support.pages import having, read, words

TUTORIAL = Path(__file__).parents[2] / "examples" / "tutorial.ipynb"
EXTRA = {
    "a short training": "trained = L_layer_model(X, Y, [2, 3, 1], num_iterations=5)",
    "before": """
import pickle, random
calls, clean_relu = [], relu
def relu(Z):
    calls.append(1)
    np.random.seed(1)
    parameters["b1"][0, 0] += 1
    return clean_relu(Z)
def state():
    names = {k: id(v) for k, v in globals().items() if not k.startswith("_i") and k != "saved"}
    values = calls, X, parameters, list(Out), np.random.get_state(), random.getstate()
    return names, pickle.dumps(values)
saved = state()
""",
    "meddling": "%shapecheck  # a comment",
    "after": "print(state() == saved)",
    "annotated and noisy": """
import logging, sys
import shapecheck
from IPython.display import clear_output, display
from shapecheck.isolation import forking
logging.getLogger("net").addHandler(logging.StreamHandler(sys.stdout))
Array = np.ndarray | float
def relu(Z: Array) -> Array:
    if not calls:
        calls.append(1)
        clear_output()
        display("from the copy")
        logging.getLogger("net").error("from the copy")
    return clean_relu(Z)
print(forking.others_are_idle() or sys.platform != "linux", shapecheck.check(globals()).verdict)
""",
    "pickled": """
others_are_idle, forking.others_are_idle = forking.others_are_idle, lambda: False
print(shapecheck.check(globals()).verdict)
forking.others_are_idle = others_are_idle
""",
    "named": "%shapecheck dnn_reference",
    "no variable": "%shapecheck nothing",
    "an array": "%shapecheck X",
    "an option": "%shapecheck --help",
    "stale": "class Net: pass\nnet = Net()\nclass Net: pass\n%shapecheck net",
    "reload": "%reload_ext shapecheck",
    "shape error": "assert_network({'W1': np.ones((3, 4)), 'b1': np.ones((4, 1))}, X=X[[0, 1, 1]])",
    "gradient error": """
from shapecheck import assert_gradients
assert_gradients(lambda w: np.sum(w**2), lambda w: -2 * w, np.ones(3))
""",
    "other error": "1 / 0",
    "unload": "%unload_ext shapecheck",
    "error after unload": "assert_network({'W1': np.ones((3, 4))})",
    "magic after unload": "%shapecheck",
}


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    notebook = nbformat.read(TUTORIAL, 4)
    tutorial = [cell for cell in notebook.cells if cell.cell_type == "code"]
    extra = {name: nbformat.v4.new_code_cell(source) for name, source in EXTRA.items()}
    notebook.cells += extra.values()
    folder = str(tmp_path_factory.mktemp("notebook"))
    client = NotebookClient(notebook, allow_errors=True, timeout=120)
    client.execute(cwd=folder)
    return tutorial, extra


def pictures(cell):
    bundles = [output.get("data", {}) for output in cell.outputs]
    return [read(bundle["text/html"]) for bundle in bundles if "text/html" in bundle]


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs)


def raised(cell):
    return [output.ename for output in cell.outputs if output.output_type == "error"]


# One test, so that parallel workers do not each start a kernel.
def test_the_tutorial_and_the_extension(cells):
    tutorial, extra = cells
    check_tutorial(tutorial)
    check_magic(extra)
    check_errors(extra)


def check_tutorial(tutorial):
    assert not any(map(raised, tutorial))
    assert not any(output.get("name") == "stderr" for cell in tutorial for output in cell.outputs)
    shown = [picture for cell in tutorial for picture in pictures(cell)]
    transposed, table, two_bugs, one_bug, no_bugs = shown
    assert "looks transposed" in words(having(transposed, "sc-headline")[0])
    assert having(table, "sc-backward")
    assert not having(table, "sc-fail")
    assert [len(having(report, "sc-card", "sc-fail")) for report in shown[2:]] == [2, 1, 0]
    assert "missing-average" in words(two_bugs)
    assert "in relu_backward" in words(one_bug)
    assert words(having(no_bugs, "sc-verdict")[0]).startswith("✓ pass")
    trained = [text for text in map(printed, tutorial) if "accuracy" in text]
    first, second, last = (int(text.split("accuracy ")[1].split("%")[0]) for text in trained)
    assert max(first, second) < 80
    assert last > 95


def check_magic(extra):
    assert pictures(extra["meddling"])
    assert printed(extra["after"]) == "True\n"
    noisy = extra["annotated and noisy"]
    assert (printed(noisy), {output.output_type for output in noisy.outputs}) == (
        "True pass\n",
        {"stream"},
    )
    assert printed(extra["pickled"]) == "pass\n"
    assert words(having(pictures(extra["named"])[0], "sc-verdict")[0]).endswith(" dnn_reference")
    assert "'nothing' is not a variable" in printed(extra["no variable"])
    assert "not this ndarray" in printed(extra["an array"])
    assert "%shapecheck --fix" in printed(extra["an option"])
    assert "net still runs an older version of Net" in printed(extra["stale"])
    assert "not found" in printed(extra["magic after unload"])


def check_errors(extra):
    (shape,), (gradient,) = pictures(extra["shape error"]), pictures(extra["gradient error"])
    assert raised(extra["shape error"]) == ["ShapeError"]
    assert having(shape, "sc-edge")
    assert raised(extra["gradient error"]) == ["GradientError"]
    assert "wrong-sign" in words(gradient)
    assert not pictures(extra["other error"])
    assert raised(extra["error after unload"]) == ["ShapeError"]
    assert not pictures(extra["error after unload"])
