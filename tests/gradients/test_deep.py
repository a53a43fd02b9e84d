"""A deep network's tensors are probed in groups, and a mistake is still pinned on its own."""

import numpy as np
import pytest

import dnn_reference as dnn
from shapecheck import check_gradients

pytestmark = pytest.mark.usefixtures("no_line_search", "no_copy")
X = np.random.default_rng(0).normal(size=(8, 50))
Y = (X[:1] > 0) * 1.0


def checked(layers, tensor="dW1", factor=1):
    costs = []

    def cost(parameters):
        costs.append(dnn.compute_cost(dnn.L_model_forward(X, parameters)[0], Y))
        return costs[-1]

    def gradient(parameters):
        AL, caches = dnn.L_model_forward(X, parameters)
        grads = dnn.L_model_backward(AL, Y, caches)
        return grads | {tensor: grads[tensor] * factor}

    parameters = dnn.initialize_parameters_deep([8, *[16] * (layers - 1), 1])
    return check_gradients(cost, gradient, parameters), len(costs)


def test_a_hundred_layers_take_fewer_evaluations_than_they_have_tensors():
    report, evaluations = checked(100)
    assert report.verdict == "pass"
    assert evaluations < len(report.gradients) == 200


@pytest.mark.parametrize(("tensor", "factor"), [("dW3", -1), ("db17", 1.001), ("dW30", 0)])
def test_one_wrong_tensor_fails_alone(tensor, factor):
    report, _ = checked(30, tensor, factor)
    assert [(row.tensor, row.status) for row in report.gradients if row.status != "pass"] == [
        (tensor, "fail")
    ]
