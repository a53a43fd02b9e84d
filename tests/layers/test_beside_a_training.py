"""A layer that a training uses is asked only what the training hides."""

import pytest
from support.layer_library import MISTAKES, only
from support.learners import COURSE, LAYERS, LAYERS_SCRIPT, audit, changed

NETWORK = (
    "\n\n".join([only("Conv"), only("Tanh"), only("Dense")])
    + """

X, Y = np.random.randn(2, 1, 5, 5), np.random.randn(2, 3)
conv, tanh, dense = Conv(1, 2, 3), Tanh(), Dense(18, 3)
for step in range(10):
    out = dense.forward(tanh.forward(conv.forward(X)).reshape(2, -1))
    cost = np.sum((out - Y) ** 2) / 2
    conv.backward(tanh.backward(dense.backward(out - Y).reshape(2, 2, 3, 3)))
    for layer in (conv, dense):
        layer.W -= 0.1 * layer.dW
        layer.b -= 0.1 * layer.db
"""
)


def test_layers_that_a_training_has_cleared_add_nothing(tmp_path):
    for source in (NETWORK, LAYERS + LAYERS_SCRIPT):
        report = audit(tmp_path, source)
        assert report.verdict == "pass"
        assert [subject.kind for subject in report.subjects] == ["training"]


@pytest.mark.parametrize("course", [COURSE, "from course import *\n"], ids=["own", "imported"])
def test_the_courses_functions_do_not_pass_a_layer_beside_them(tmp_path, course):
    (tmp_path / "course.py").write_text(COURSE, encoding="utf-8")
    source = f"{course}\n{only('Tanh')}"
    assert audit(tmp_path, source).verdict == "pass"
    (error,) = audit(tmp_path, changed(source, "self.out**2", "self.out")).errors
    assert error.function == "Tanh.backward"


def test_a_first_layers_dx_is_checked_though_the_training_hides_it(tmp_path):
    (error,) = audit(tmp_path, changed(NETWORK, *MISTAKES["dx overwritten"][1:3])).errors
    assert "dpadded[n" in error.source


def test_a_wrong_layer_and_the_training_that_it_spoils_give_one_error(tmp_path):
    (error,) = audit(tmp_path, changed(NETWORK, "self.dW[f] +=", "self.dW[f] =")).errors
    assert error.function == "Conv.backward"
