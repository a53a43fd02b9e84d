"""The tests that a learner would write. Run them with `pytest examples`."""

import network  # to see them fail: import buggy_network as network
import numpy as np


def test_initial_shapes(network_case, assert_network):
    parameters = network.initialize_parameters_deep(network_case.layer_dims)
    assert_network(parameters, layer_dims=network_case.layer_dims)


def test_forward_shapes(network_case, assert_shape, assert_network):
    X, parameters = network_case.X, network_case.parameters
    AL, caches = network.L_model_forward(X, parameters)
    assert_shape(AL, "1 m", m=X.shape[1])
    assert_network(parameters, X=X, caches=caches)


def test_forward_values(network_case, reference):
    X, Y, parameters = network_case.X, network_case.Y, network_case.parameters
    AL, _ = network.L_model_forward(X, parameters)
    expected, _ = reference.L_model_forward(X, parameters)
    np.testing.assert_allclose(AL, expected)
    np.testing.assert_allclose(network.compute_cost(AL, Y), reference.compute_cost(AL, Y))


def test_backward_shapes(network_case, assert_network):
    X, Y, parameters = network_case.X, network_case.Y, network_case.parameters
    AL, caches = network.L_model_forward(X, parameters)
    assert_network(parameters, X=X, Y=Y, grads=network.L_model_backward(AL, Y, caches))


def test_gradients(network_case, gradient_check):
    X, Y = network_case.X, network_case.Y

    def cost(parameters):
        AL, _ = network.L_model_forward(X, parameters)
        return network.compute_cost(AL, Y)

    def gradient(parameters):
        AL, caches = network.L_model_forward(X, parameters)
        return network.L_model_backward(AL, Y, caches)

    gradient_check(cost, gradient, network_case.parameters)
