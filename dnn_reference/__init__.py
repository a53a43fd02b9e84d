"""An L-layer network in NumPy, to be read in one sitting. Examples are columns.

Read in this order: activations, layers, costs, model, initialization, optimizers, training.

>>> import numpy as np
>>> X, Y = np.array([[0, 0, 1, 1], [0, 1, 0, 1]]), np.array([[0, 1, 1, 0]])

PYTEST_DONT_REWRITE: this package may be imported before pytest starts.
>>> parameters, costs = train(X, Y, [2, 8, 1], learning_rate=0.5, num_iterations=200)
>>> predict(X, parameters)
array([[0, 1, 1, 0]])

PYTEST_DONT_REWRITE: this package may be imported before pytest starts.
"""

from dnn_reference.activations import (
    identity,
    identity_backward,
    leaky_relu,
    leaky_relu_backward,
    relu,
    relu_backward,
    sigmoid,
    sigmoid_backward,
    softmax,
    softmax_backward,
    tanh,
    tanh_backward,
)
from dnn_reference.costs import compute_cost, cost_backward
from dnn_reference.initialization import initialize_parameters_deep
from dnn_reference.layers import (
    LayerCache,
    LinearCache,
    linear_activation_backward,
    linear_activation_forward,
    linear_backward,
    linear_forward,
)
from dnn_reference.model import L_model_backward, L_model_forward
from dnn_reference.optimizers import update_parameters
from dnn_reference.options import Hyperparameters
from dnn_reference.regularization import (
    dropout,
    dropout_backward,
    dropout_masks,
    l2_backward,
    l2_cost,
)
from dnn_reference.training import DivergenceError, predict, train

__all__ = [
    "DivergenceError",
    "Hyperparameters",
    "L_model_backward",
    "L_model_forward",
    "LayerCache",
    "LinearCache",
    "compute_cost",
    "cost_backward",
    "dropout",
    "dropout_backward",
    "dropout_masks",
    "identity",
    "identity_backward",
    "initialize_parameters_deep",
    "l2_backward",
    "l2_cost",
    "leaky_relu",
    "leaky_relu_backward",
    "linear_activation_backward",
    "linear_activation_forward",
    "linear_backward",
    "linear_forward",
    "predict",
    "relu",
    "relu_backward",
    "sigmoid",
    "sigmoid_backward",
    "softmax",
    "softmax_backward",
    "tanh",
    "tanh_backward",
    "train",
    "update_parameters",
]
