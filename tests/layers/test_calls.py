"""A pair is called as its author would call it, and what only we would try is no error."""

import pytest
from support.learners import audit, changed, errors, notes

LOSS = """
import numpy as np
class SoftmaxLoss:
    def forward(self, scores, labels):
        self.cached = np.exp(scores) / np.exp(scores).sum(axis=scores.ndim - 1, keepdims=True)
        return -np.sum(labels * np.log(self.cached)) / len(scores)
    def backward(self, values, labels):
        return (values - labels) / len(values)
"""


@pytest.mark.parametrize(("edit", "verdict"), [("- labels", "pass"), ("+ labels", "fail")])
def test_a_loss_may_be_handed_what_its_forward_pass_kept(tmp_path, edit, verdict):
    assert audit(tmp_path, changed(LOSS, "- labels", edit)).verdict == verdict


UPDATED = """
import numpy as np
class Descent:
    def moved(self, weights, slope):
        return weights - 0.1 * slope
class Gain:
    def __init__(self):
        self.g = np.random.randn(4)
    def forward(self, x):
        self.x = x
        return x * self.g
    def backward(self, dout, rule):
        dx = dout * self.g
        self.g = rule.moved(self.g, (dout * self.x).sum(axis=0))
        return dx
layer = Gain()
layer.forward(np.random.randn(3, 4))
layer.backward(np.ones((3, 4)), Descent())
"""


@pytest.mark.parametrize(("edit", "verdict"), [("dout * self.g", "pass"), ("dout * 1", "fail")])
def test_the_backward_pass_gets_what_its_author_gives_it(tmp_path, edit, verdict):
    assert audit(tmp_path, changed(UPDATED, "dout * self.g", edit)).verdict == verdict


POOL = """
import numpy as np
class MeanPool:
    def __init__(self, size=2, stride=2):
        self.size, self.stride = size, stride
    def forward(self, x):
        k, s = self.size, self.stride
        m, c, h, w = x.shape
        out = np.zeros((m, c, h // s, w // s))
        for i, j in np.ndindex(h // s, w // s):
            out[:, :, i, j] = x[:, :, i * s : i * s + k, j * s : j * s + k].mean(axis=(2, 3))
        return out
    def backward(self, dout):
        return dout.repeat(self.stride, 2).repeat(self.stride, 3) / self.size**2
"""


@pytest.mark.parametrize(
    ("use", "verdict"),
    [
        ("", "pass"),
        ("def make(gap=2):\n    return MeanPool(2, gap)", "pass"),
        ("def make(gap=3):\n    return MeanPool(2, gap)", "fail"),
    ],
)
def test_a_poolings_other_stride_counts_only_if_the_code_gives_it(tmp_path, use, verdict):
    assert audit(tmp_path, POOL + use).verdict == verdict


def test_a_window_of_one_element_excuses_nothing(tmp_path):
    source = """
class MeanPool:
    def __init__(self, kernel_size):
        self.k = kernel_size
    def forward(self, x):
        m, h, w, k = *x.shape[:3], self.k
        return x.reshape(m, h // k, k, w // k, k, x.shape[-1]).mean(axis=(2, 4))
    def backward(self, dout):
        return dout.repeat(self.k, 1).repeat(self.k, 2) * 1
"""
    assert audit(tmp_path, source).verdict == "fail"


SQUARE = """
import numpy as np
class Square:
    def forward(self, x):
        self.x = x
        return x * x
    def backward(self, dout):
        return 2 * self.x * dout
"""
SCALE = """
import numpy as np
class Scale:
    def __init__(self, size):
        self.w, self.b = np.random.randn(size), np.zeros(size)
    def forward(self, x):
        self.x = x
        return x * self.w + self.b
    def backward(self, dout):
        self.dw, self.db = (dout * self.x).mean(axis=0), dout.mean(axis=0)
        return dout * self.w
"""
CONSTRUCTOR = "def __init__(self, size):\n"
STYLES = {
    "a global with the input's name": SQUARE + "x = np.ones((2, 9))\n",
    "the input kept by __call__": changed(
        SQUARE,
        "def forward(self, x):\n        self.x = x\n",
        "def __call__(self, x):\n        self.x = x\n        return self.forward(x)\n"
        "    def forward(self, x):\n",
    ),
    "a backward that only updates": changed(SCALE, "def backward", "def gradient")
    + "    def backward(self, alpha=0.1):\n        self.w -= alpha * self.dw\n",
    "the error kept beside means": changed(SCALE, "self.dw,", "self.error = dout; self.dw,"),
    "built on the layer below": changed(
        SCALE,
        CONSTRUCTOR,
        "def __call__(self, pre_layer):\n        size = pre_layer.output_shape()[0]\n",
    ),
    "set up later, and exits on a wrong shape": changed(
        SCALE,
        CONSTRUCTOR,
        "def initial(self, size):\n        self.__size = size\n",
        "self.x = x",
        "self.x = x if x.shape[1:] == (self.__size,) and x.ndim == 2 else exit(1)",
    ),
    "told its input's shape by the network": changed(
        SCALE,
        CONSTRUCTOR,
        "def __init__(self):\n        self.input_shape = None\n"
        "    def initialize(self):\n        (size,) = self.input_shape\n",
    ),
    "two sizes that fail on one line": changed(
        SCALE,
        CONSTRUCTOR,
        "def __init__(self, x_shape, y_shape):\n        size = len(np.ones((x_shape, y_shape)))\n",
    ),
    "an activation with a switch for its derivative": changed(
        SQUARE,
        "    def forward(self, x):",
        "    def __init__(self, f):\n        self.f = f\n    def forward(self, x):",
        "x * x",
        "self.f(x * x)",
        "* dout",
        "* dout * self.f(self.x**2, derivative=True)",
    ),
    "weights that it draws unless it is given some": changed(
        SCALE,
        "size):\n        self.w, self.b = np.random.randn(size), np.zeros(size)",
        "w, b):\n        self.w, self.b = w, b",
        "self.x = x",
        "if self.w is None and self.b is None:\n"
        "            self.w, self.b = np.random.randn(2, x.shape[1])\n"
        "        self.x, _ = x, self.w[x.shape[1] - 1] + self.b[x.shape[1] - 1]",
    ),
    "a short name, and a shape going back": """
import numpy as np
def flatten(x):
    return (x * x).reshape(len(x), -1)
def grad_flat(dout, x, original_shape):
    return 2 * x * dout.reshape(original_shape)
""",
    "an initialiser": changed(
        SCALE, "size):", "size, initializer):", "np.random.randn(size)", "initializer.draw((size,))"
    ),
}


@pytest.mark.parametrize("style", STYLES)
def test_a_style_of_layer_is_called_and_judged(tmp_path, style):
    assert audit(tmp_path, STYLES[style]).verdict == "pass"
    wrong = STYLES[style].replace("x * self.w", "np.tanh(x) * self.w").replace("x * x", "x**3")
    assert audit(tmp_path, wrong).verdict == "fail"


@pytest.mark.parametrize(
    ("right", "wrong", "function"),
    [
        ("x * x", "np.squared(x)", "Square.forward"),
        ("x * x", "x * x + np.zeros(1, 1, 1, 1, 1)", "Square.forward"),
        ("2 * self.x", "2 * x", "Square.backward"),
    ],
)
def test_a_crash_that_no_call_avoids_is_an_error(tmp_path, right, wrong, function):
    other = "def double(v):\n    x = 2 * v\n    return x\n"
    (error,) = audit(tmp_path, changed(SQUARE, right, wrong) + other).errors
    assert error.function == function


def test_a_bias_with_a_gradient_and_no_effect_is_an_error(tmp_path):
    report = audit(tmp_path, changed(SCALE, " + self.b", ""))
    assert errors(report) == [("unused-parameter", "Scale.forward")]


HEADS = """
import numpy as np
class HeadAttention:
    def split(self, x, heads=2):
        m, T, n = x.shape
        return x.reshape(m, T, heads, -1).swapaxes(1, 2)
    def join(self, x):
        return x.swapaxes(1, 2).reshape(self.shape)
    def forward(self, x):
        self.shape, self.q = x.shape, self.split(x)
        return self.join(self.q @ self.q.swapaxes(2, 3) @ self.q)
    def backward(self, dout):
        q, d, T = self.q, self.split(dout), lambda a: a.swapaxes(2, 3)
        return self.join(d @ T(q) @ q + q @ T(d) @ q + q @ T(q) @ d)
"""


def test_heads_must_share_out_the_features_and_not_the_tokens(tmp_path):
    assert audit(tmp_path, HEADS).verdict == "pass"
    edits = "T, heads, -1).swapaxes(1, 2)", "heads, T, -1)", "x.swapaxes(1, 2).resh", "x.resh"
    assert errors(audit(tmp_path, changed(HEADS, *edits))) == [
        ("mixed-tokens", "HeadAttention.forward")
    ]


@pytest.mark.parametrize(("choice", "verdict"), [("plain", "pass"), ("squared", "fail")])
def test_an_imported_layer_behind_an_option_counts_once_it_is_chosen(tmp_path, choice, verdict):
    (tmp_path / "extra.py").write_text(changed(SQUARE, "2 * self.x", "self.x**2"))
    maker = 'def make(kind):\n    if kind == "squared":\n        return Square()\n'
    report = audit(tmp_path, f"from extra import Square\n{SCALE}{maker}make({choice!r})\n")
    assert report.verdict == verdict
    assert ("wrong-gradient", "Square.backward") in errors(report) + notes(report)


def test_a_script_that_leaves_a_modules_layer_out_does_not_pass_it(tmp_path):
    script = """
import numpy as np
import net
X, Y, W = np.random.randn(6, 3), np.random.randn(6, 2), np.random.randn(3, 2)
for step in range(9):
    W -= 0.01 * X.T @ (X @ W - Y)
"""
    (tmp_path / "main.py").write_text(script)
    source = changed(SQUARE, "self.x = x", "assert x.shape == (11, 13, 17); self.x = x")
    assert audit(tmp_path, source).verdict == "unchecked"


CONFIGURED = """
import numpy as np
class Lookup:
    def __init__(self, config):
        self.table = np.random.randn(config.vocab_size, config.vocab_size)
    def forward(self, h, ids):
        self.h, self.ids = h, ids
        return (self.table[ids] * h).sum(axis=1)
    def backward(self, dout):
        self.dtable = np.zeros(self.table.shape)
        np.add.at(self.dtable, self.ids, dout[:, None] * self.h)
        return dout[:, None] * self.table[self.ids]
"""
KEYWORDS = ("config):", "**options):", "config.vocab_size", "options['vocab_size']")


@pytest.mark.parametrize("style", [(), KEYWORDS], ids=["object", "keywords"])
@pytest.mark.parametrize(("edit", "verdict"), [("* self.h)", "pass"), ("+ 0 * self.h)", "fail")])
def test_settings_and_tokens_are_made_up_as_they_are_read(tmp_path, style, edit, verdict):
    assert audit(tmp_path, changed(CONFIGURED, *style, "* self.h)", edit)).verdict == verdict


BY_ITS_STEM = """
import numpy as np
def scale1d(x, w):
    return x * w
def scale1d_grad(dout, x, w):
    return dout * w, dout * x
def query(x):
    return np.tanh(x)
def back_query(targets):
    return np.arctanh(2 * targets)
"""


@pytest.mark.parametrize(("edit", "blamed"), [("dout * x", []), ("dout * w", ["scale1d_grad"])])
def test_a_function_that_takes_a_gradient_is_the_backward_pass_of_its_stem(tmp_path, edit, blamed):
    report = audit(tmp_path, changed(BY_ITS_STEM, "dout * x", edit))
    assert [subject.name for subject in report.subjects] == ["scale1d"]
    assert [error.function for error in report.errors] == blamed


def test_a_loss_may_be_handed_the_softmax_of_its_input(tmp_path):
    unkept = changed(LOSS, "self.cached", "cached")
    assert audit(tmp_path, unkept).verdict == "pass"
    assert audit(tmp_path, changed(unkept, "values", "scores")).verdict == "fail"


COMPUTED_KEYS = """
import numpy as np
def gate_forward(x, params):
    a, b = (x @ params["W" + letter] for letter in "ab")
    return a * b, (x, a, b)
def gate_backward(dout, cache):
    x, a, b = cache
    return {"Wa": x.T @ (dout * b), "Wb": x.T @ (dout * a)}
"""
OWN_INPUTS = """
import numpy as np
class Padded:
    def __init__(self, n_in, n_out):
        self.W = np.random.randn(n_in + 1, n_out)
    def forward(self, inputs):
        self.rows = [np.append(row, 1) for row in inputs]
        return np.array(self.rows) @ self.W
    def backward(self, dout, inputs):
        self.dW = np.zeros(self.W.shape) + np.array(inputs).T @ (dout * 1)
"""


@pytest.mark.parametrize("source", [COMPUTED_KEYS, OWN_INPUTS], ids=["keys", "kept list"])
def test_a_pass_gets_what_it_turns_out_to_need(tmp_path, source):
    assert audit(tmp_path, source).verdict == "pass"
    assert audit(tmp_path, changed(source, "(dout * ", "(dout**2 * ")).verdict == "fail"


ROW_BACK = """
import numpy as np
class Cell:
    def __init__(self, n_in, n_out):
        self.W = np.random.randn(n_out, n_in)
    def forward(self, x):
        self.x = x.reshape(x.shape[0], 1)
        return np.ravel(self.W @ self.x)
    def backward(self, delta):
        self.dW = delta.T @ self.x.T
        return delta @ self.W
"""
FLAGGED = """
import numpy as np
class Thinning:
    def forward(self, x, final):
        if final:
            return x * 0.5
        self.mask = np.random.rand(*x.shape) < 0.5
        return x * self.mask
    def backward(self, dout):
        return dout * getattr(self, "mask", 0)
"""


@pytest.mark.parametrize("source", [ROW_BACK, FLAGGED], ids=["a row comes back", "a flag"])
def test_a_layers_own_way_to_be_called_is_no_mistake(tmp_path, source):
    assert audit(tmp_path, source).verdict == "pass"
