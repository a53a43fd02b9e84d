"""`shapecheck annotate`, from the command line to the program that it leaves."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from support.annotating import FLAT, annotate, shapes, written
from support.learners import COURSE, LAYERS, TRAINER, changed

from shapecheck import ShapeError, check
from shapecheck.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
SQUARE_RUN = """
X, Y = np.random.randn(4, 4), np.eye(4)
L_layer_model(X, Y, [4, 4, 4, 4], num_iterations=50)
"""


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course")
    written(folder, COURSE + TRAINER + SQUARE_RUN)
    return folder / "net.py"


def test_axes_stay_apart_when_every_size_is_four(course):
    found = shapes(course.read_text())
    assert found["linear_forward"] == ["n_prev m", "n_l n_prev", "n_l 1", "n_l m"]
    assert found["linear_backward"] == ["n_l m", "n_prev m", "n_l n_prev", "n_l 1"]
    assert found["L_model_forward"] == ["n_x m", "n_y m"]


def test_the_network_gets_our_hints_and_its_original_is_kept(course):
    text = course.read_text()
    assert '-> tuple[Float[ndarray, "n_y m"], Caches]' in text
    assert "parameters: Parameters, grads: Gradients, learning_rate: float" in text
    assert course.with_name("net.py.orig").read_text() == COURSE + TRAINER + SQUARE_RUN


def test_the_hints_hold_at_other_sizes_and_refuse_a_transpose(course):
    net = runpy.run_path(str(course))
    net["L_layer_model"](np.ones((5, 9)), np.ones((2, 9)), [5, 7, 3, 6, 2], num_iterations=2)
    with pytest.raises(ShapeError, match="W looks transposed"):
        net["linear_forward"](np.ones((3, 9)), np.ones((3, 5)), np.ones((5, 1)))


def test_annotated_code_still_passes_and_is_not_annotated_twice(course):
    assert check(course).verdict == "pass"
    again = annotate(course)
    assert (again.exit_code, again.stdout) == (0, "")


def test_the_default_is_a_diff_that_changes_nothing(tmp_path):
    (tmp_path / "net.py").write_text(LAYERS)
    result = annotate(tmp_path / "net.py")
    assert "+        assert_shape(self.y, x.shape)" in result.stdout
    assert "runs at other sizes" in " ".join(result.stderr.split())
    assert (tmp_path / "net.py").read_text() == LAYERS


def test_code_that_fails_its_check_is_not_annotated(tmp_path):
    source = (EXAMPLES / "buggy_network.py").read_text()
    (tmp_path / "net.py").write_text(source)
    result = annotate(tmp_path / "net.py", "--write")
    assert result.exit_code == 1
    assert "freeze the mistake" in result.output
    assert (tmp_path / "net.py").read_text() == source


OPERATIONS = """
import numpy as np

def flatten(x):
    N, C, H, W = x.shape
    return x.reshape(N, -1)

def with_bias(X):
    m, n = X.shape
    return np.hstack([np.ones((m, 1)), X])

def channels_last(x):
    N, C, H, W = x.shape
    return x.transpose(0, 2, 3, 1)

def scores(Q, K):
    B, T, d = Q.shape
    S = K.shape[1]
    return np.einsum("btd,bsd->bts", Q, K)

def picked(P, y):
    m, k = P.shape
    return P[range(m), y]

def shorter(x, step=1):
    (n,) = x.shape
    return x[1:], np.zeros(n - step)

def doubled(z):
    return 2 * z

def contracted(x, W):
    return np.tensordot(x, W, (0, 1))

def stacked(a, b):
    return np.stack([a, b], axis=1), np.pad(a, ((0, 0), (1, 1))), np.delete(a, 0, axis=0)

def each(Ws, b):
    return Ws[0] if b is None else Ws[0] + b

def fit(X, held):
    return X.sum(0)

def mean(X):
    return X.sum(0) / X.shape[0]

def square(*sizes):
    return np.random.rand(*sizes)

flatten(square(4, 4, 4, 4)), with_bias(square(4, 4)), channels_last(square(4, 4, 4, 4))
scores(square(4, 4, 4), square(4, 4, 4)), picked(square(4, 4), np.zeros(4, int))
shorter(square(4)), doubled(square(4)), doubled(square(4, 4))
contracted(square(4, 4), square(4, 4)), stacked(square(4, 4), square(4, 4))
each([square(4, 4)], None), each([square(4, 4)], square(4))
fit(X := np.ones((5, 2)), X), mean(np.ones((5, 2), np.float32))
"""


@pytest.fixture(scope="module")
def operations(tmp_path_factory):
    return written(tmp_path_factory.mktemp("operations"), OPERATIONS)


def test_sizes_follow_the_operations_under_the_authors_names(operations):
    found = shapes(operations)
    assert found["flatten"] == ["N C H W", "N C*H*W"]
    assert found["with_bias"] == ["m n", "m n+1"]
    assert found["channels_last"] == ["N C H W", "N H W C"]
    assert found["scores"] == ["B T d", "B S d", "B T S"]
    assert found["picked"] == ["m k", "m", "m"]
    assert found["shorter"] == ["n", "n-1", "k"]
    assert found["doubled"] == ["*shape", "*shape"]
    assert found["contracted"] == ["n k", "p n", "k p"]
    assert found["stacked"] == ["n k", "n k", "n p k", "n q", "n-1 k"]


def test_a_list_gets_its_rank_and_an_argument_may_be_none(operations):
    assert 'Ws: list[Float[ndarray, "_ _"]]' in operations
    assert 'b: Float[ndarray, "n"] | None' in operations


def test_an_array_that_is_passed_twice_does_not_tie_two_arguments(operations):
    X, held, _ = shapes(operations)["fit"]
    assert X.split()[0] != held.split()[0]


def test_float32_that_is_divided_by_a_size_can_be_proved(operations):
    assert shapes(operations)["mean"] == ["n k", "k"]


def test_imports_go_above_the_first_function_where_there_are_none(tmp_path):
    source = "def twice(X):\n    return 2 * X\nimport numpy as np\ntwice(np.ones(3))\n"
    assert "import checked\n\n\n@checked\ndef twice(X: " in written(tmp_path, source)


ODD_HEADERS = '''"""A docstring."""
import numpy as np
from jaxtyping import Float

checked = "mine"

def partly(W: Float[np.ndarray, "out into"], x, scale=1e-8): return W @ x * scale

def commented(
    x,  # one, (two
    pick=lambda a, b: a,
):
    return {"twice": 2 * x, "total": x.sum(axis=0, keepdims=True)}

def wrongly(x: list):
    return np.ones((2, 2)) @ x

def unused(x):
    return x

partly(np.ones((2, 3)), np.ones((3, 5))), commented(np.ones((2, 3))), wrongly(np.ones(2))
'''


def test_hints_comments_defaults_and_names_that_are_there_are_kept(tmp_path):
    text = written(tmp_path, ODD_HEADERS)
    assert shapes(text)["partly"][:3] == ["out into", "into m", "out m"]
    for kept in ("scale=1e-8", "# one, (two", "lambda a, b: a", "\n\ndef wrongly(x: list):"):
        assert kept in text
    assert 'total: Float[ndarray, "1 k"]' in text
    assert runpy.run_path(str(tmp_path / "net.py"))["checked"] == "mine"


def test_a_notebook_keeps_everything_but_its_changed_lines(tmp_path):
    def cell(source):
        return {"cell_type": "code", "metadata": {}, "outputs": [], "source": source}

    first, _, rest = COURSE.partition("def ")
    cells = [cell(f"%matplotlib inline{first}"), cell(f"def {rest}"), cell(TRAINER + SQUARE_RUN)]
    notebook = {"cells": cells, "metadata": {"kept": 1}, "nbformat": 4, "nbformat_minor": 4}
    after = json.loads(written(tmp_path, json.dumps(notebook), "net.ipynb"))
    assert after["metadata"] == {"kept": 1}
    assert "from shapecheck import" in after["cells"][0]["source"]
    assert shapes(after["cells"][1]["source"])["relu_backward"] == ["n_l m"] * 3


def test_a_script_with_no_function_gets_hints_on_its_variables(tmp_path):
    text = written(tmp_path, FLAT)
    assert 'W2: Shaped[ndarray, "n_y n_h"] = np.random.randn(2, 4)' in text
    assert '    A: Shaped[ndarray, "n_h m"] = np.tanh(W1 @ X)' in text


def test_so_does_one_whose_only_function_is_its_activation(tmp_path):
    source = changed(FLAT, "np.tanh(W1 @ X)", "squash(W1 @ X)")
    text = written(
        tmp_path, changed(source, "as np\n", "as np\ndef squash(Z): return np.tanh(Z)\n")
    )
    assert '    A: Shaped[ndarray, "n_h m"] = squash(W1 @ X)' in text
    assert shapes(text)["squash"] == ["n_h m"] * 2
    assert written(tmp_path, text) == text
    assert CliRunner().invoke(main, ["run", str(tmp_path / "net.py")]).exit_code == 0


def test_a_vector_of_weights_counts_the_inputs(tmp_path):
    source = "import numpy as np\nX, y = np.random.randn(9, 3), np.ones(9)\nw = np.zeros(3)\n"
    source += "for _ in range(9):\n    e = X @ w - y\n    w = w - 0.01 * X.T @ e\n"
    text = written(tmp_path, source)
    assert 'w: Shaped[ndarray, "n_x"]' in text
    assert 'e: Shaped[ndarray, "m"]' in text


SOLUTION = """import numpy as np

def scale_forward(Z, gamma):
    mean = Z.mean(axis=1, keepdims=True)
    cache = (Z - mean, gamma)
    return gamma * (Z - mean), cache

def scale_backward(dout, cache):
    centred, gamma = cache
    dZ = gamma * (dout - dout.mean(axis=1, keepdims=True))
    return dZ, np.sum(dout * centred, axis=1, keepdims=True)

def surprise(P, Y):
    return -np.sum(Y * np.log(P)) / Y.shape[1]

if __name__ == "__main__":
    out, cache = scale_forward(np.random.randn(3, 5), np.random.randn(3, 1))
    scale_backward(np.random.randn(3, 5), cache)
    surprise(np.random.rand(3, 5), np.random.rand(3, 5))
"""


def test_an_annotated_solution_grades(tmp_path):
    written(tmp_path, SOLUTION, "solution.py")
    other_cache = changed(SOLUTION, "(Z - mean, gamma)", "[gamma, Z - mean]")
    other_cache = changed(other_cache, "centred, gamma = cache", "gamma, centred = cache")
    (tmp_path / "right.py").write_text(other_cache)
    (tmp_path / "wrong.py").write_text(changed(SOLUTION, "dout * centred", "dout"))
    right, wrong = (
        check(tmp_path / name, reference=str(tmp_path / "solution.py"))
        for name in ("right.py", "wrong.py")
    )
    assert [c.status for c in right.checks] == ["pass"] * 3
    assert [c.name for c in wrong.checks if c.status == "fail"] == ["scale_backward"]


def test_a_script_that_only_calls_its_modules_has_those_annotated(tmp_path):
    (tmp_path / "course.py").write_text(COURSE + TRAINER)
    script = f"from course import *{SQUARE_RUN}"
    assert written(tmp_path, script) == script
    assert shapes((tmp_path / "course.py").read_text())["relu_backward"] == ["n_l m"] * 3


def test_code_that_never_repeats_its_results_is_annotated_and_told_so(tmp_path):
    source = "import numpy as np\nfrom tempfile import mktemp\n"
    source += "def noisy(X):\n    return X + hash(mktemp())\n"
    (tmp_path / "net.py").write_text(f"{source}noisy(np.ones((5, 2)))\n")
    result = annotate(tmp_path / "net.py")
    assert (result.exit_code, "+@checked" in result.output) == (0, True)
    assert "noisy gives new results in each run" in " ".join(result.output.split())


def test_code_whose_results_the_hints_would_change_is_not_annotated(tmp_path):
    source = "import numpy as np\ndef f(X):\n    return X + len(f.__annotations__)\n"
    (tmp_path / "net.py").write_text(f"{source}f(np.ones((5, 2)))\n")
    result = annotate(tmp_path / "net.py")
    assert (result.exit_code, "with them f gives other results" in result.output) == (3, True)


UNCALLED = """import numpy as np

def relu_forward(x):
    return np.maximum(x, 0), x

def relu_backward(dout, cache):
    return dout * (cache > 0)

class ChannelMean:
    def forward(self, x):
        N, C, H, W = self.shape = x.shape
        return x.mean(axis=(2, 3))

    def backward(self, dout):
        N, C, H, W = self.shape
        return np.ones((N, C, H, W)) * dout[:, :, None, None] / (H * W)
"""


def test_layers_that_nothing_calls_get_hints_for_each_rank_that_they_take(tmp_path):
    found = shapes(written(tmp_path, UNCALLED))
    assert found["forward"] == ["N C H W", "N C"]
    assert found["relu_backward"] == ["*shape"] * 3
    assert check(tmp_path / "net.py").verdict == "pass"
