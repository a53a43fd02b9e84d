"""An optimiser that nothing calls is fixed into the one that it is named after."""

import pytest
from support.learners import changed
from support.repairs import checked_live, line_of, new_lines, saved

from shapecheck import check

ADAM = """import numpy as np

def adam_update(w, dw, m, v, t, lr=0.01, beta1=0.9, beta2=0.999):
    m = beta1 * m + (1 - beta1) * dw
    v = beta2 * v + (1 - beta2) * dw ** 2
    m_hat = m / (1 - beta1**t)
    v_hat = v / (1 - beta2**t)
    w = w - lr * m_hat / (np.sqrt(v_hat) + 1e-8)
    return w, m, v
"""


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("dw ** 2", "dw"), ("np.sqrt(v_hat)", "v_hat"), ("(1 - beta2) *", "(1 - beta1) *")],
)
def test_the_fix_restores_the_line(tmp_path, right, wrong):
    [finding] = checked_live(tmp_path, changed(ADAM, right, wrong)).errors
    assert new_lines(finding) == [ADAM.split("\n")[line_of(ADAM, right) - 1].strip()]


def test_it_is_not_made_into_another_optimiser(tmp_path):
    source = changed(ADAM, "adam_update", "rmsprop_update", "np.sqrt(v_hat)", "v_hat")
    [finding] = checked_live(tmp_path, source).errors
    assert finding.fix is None


COUNTED_LATE = """import numpy as np
class Adam:
    def __init__(self, lr=0.01):
        self.lr, self.t, self.m, self.v = lr, 0, 0, 0
    def update(self, w, dw):
        self.m = 0.9 * self.m + (1 - 0.9) * dw
        self.v = 0.999 * self.v + (1 - 0.999) * dw**2
        m_hat = self.m / (1 - 0.9**self.t)
        v_hat = self.v / (1 - 0.999 ** (self.t + 1))
        self.t += 1
        return w - self.lr * m_hat / (np.sqrt(v_hat) + 1e-8)
"""
COUNTED_FROM_0 = """import numpy as np
X, Y = np.random.randn(12, 4), np.random.randn(12, 3)
W, m, v = np.random.randn(4, 3), np.zeros((4, 3)), np.zeros((4, 3))
for t in range(50):
    g = X.T @ (X @ W - Y)
    m = 0.9 * m + (1 - 0.9) * g
    v = 0.999 * v + (1 - 0.999) * g**2
    m_hat = m / (1 - 0.9**t)
    v_hat = v / (1 - 0.999 ** (t + 1))
    W = W - 0.01 * m_hat / (np.sqrt(v_hat) + 1e-8)
"""


def test_a_correction_that_divides_by_zero_gets_no_other_operator(tmp_path):
    [finding] = checked_live(tmp_path, COUNTED_LATE).errors
    assert (finding.rule, finding.fix) == ("nan-update", None)


def test_in_a_training_its_counter_is_put_right(tmp_path):
    [finding] = check(saved(tmp_path, COUNTED_FROM_0)).errors
    assert new_lines(finding) == ["m_hat = m / (1 - 0.9**(t + 1))"]
