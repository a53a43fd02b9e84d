"""Code that only resembles a layer, a course's function or an optimiser is judged as what it is."""

from support.learners import audit, changed

NORM = """import numpy as np

class Scale:
    def __init__(self, n):
        self.gain, self.shift = np.ones(n), np.zeros(n)

    def forward(self, x):
        self.x = x
        return x * self.gain + self.shift

    def backward(self, dout):
        self.dgain, self.dshift = np.sum(dout * self.x, axis=0), np.sum(dout, axis=0)
        return dout * self.gain
"""


def test_two_gradients_that_are_stored_under_each_others_names_fail(tmp_path):
    assert audit(tmp_path, NORM).verdict == "pass"
    swapped = changed(NORM, "self.dgain, self.dshift =", "self.dshift, self.dgain =")
    assert audit(tmp_path, swapped).verdict == "fail"


def test_an_error_that_is_handed_back_as_it_came_is_not_taken_for_a_biass_gradient(tmp_path):
    source = NORM[: NORM.index("        self.dgain")] + "        return dout\n"
    source = changed(source, "x * self.gain", "np.tanh(x) * self.gain")
    assert audit(tmp_path, source).verdict == "fail"


def test_a_linear_forward_with_no_bias_is_not_the_courses(tmp_path):
    source = """import numpy as np

def linear_forward(x, w):
    return x @ w, (x, w)

def linear_backward(dy, cache):
    x, w = cache
    return dy @ w.T, x.T @ dy
"""
    assert audit(tmp_path, source).verdict == "pass"


def test_one_running_average_is_no_optimiser(tmp_path):
    source = """
def adam_second_moment(v, grad, beta2):
    return beta2 * v + (1 - beta2) * grad**2
"""
    assert audit(tmp_path, NORM + source).verdict == "pass"


def test_single_numbers_that_move_by_a_sign_neither_fail_nor_pass(tmp_path):
    source = """import numpy as np
x, y = np.random.randn(9), np.random.randn(9)
W, sizes = [0.5, -0.3], [0.01, 0.02]
for _ in range(9):
    miss = W[0] * x + W[1] - y
    signs = np.sign((np.sum(miss * x), np.sum(miss)))
    for i in range(2):
        W[i] -= signs[i] * sizes[i]
"""
    assert audit(tmp_path, source).verdict == "unchecked"


def test_an_engine_need_not_differentiate_an_argmax(tmp_path):
    source = """import numpy as np

class Tensor:
    def __init__(self, data, parents=()):
        self.data, self.grad, self.parents = np.array(data, float), 0, parents

    def __add__(self, other):
        return Tensor(self.data + other.data, [(self, lambda g: g), (other, lambda g: g)])

    def __mul__(self, other):
        back = [(self, lambda g: g * other.data), (other, lambda g: g * self.data)]
        return Tensor(self.data * other.data, back)

    def argmax(self):
        return Tensor(self.data.argmax(), [(self, lambda g: None)])

    def backward(self, grad):
        self.grad = self.grad + grad
        for parent, back in self.parents:
            parent.backward(back(grad))
"""
    assert audit(tmp_path, source).verdict == "pass"
