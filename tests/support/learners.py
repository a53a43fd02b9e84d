"""Small networks in the styles that learners write, and a way to plant a change in one."""

from shapecheck.engine import check_project
from shapecheck.isolation import Limits
from shapecheck.source import read_project

COURSE = """
import numpy as np

def sigmoid(Z):
    A = 1 / (1 + np.exp(-Z))
    return A, Z

def relu(Z):
    return np.maximum(0, Z), Z

def sigmoid_backward(dA, cache):
    s = 1 / (1 + np.exp(-cache))
    return dA * s * (1 - s)

def relu_backward(dA, cache):
    dZ = np.array(dA, copy=True)
    dZ[cache <= 0] = 0
    return dZ

def initialize_parameters_deep(layer_dims):
    np.random.seed(3)
    parameters = {}
    for l in range(1, len(layer_dims)):
        parameters["W" + str(l)] = np.random.randn(layer_dims[l], layer_dims[l - 1]) * 0.01
        parameters["b" + str(l)] = np.zeros((layer_dims[l], 1))
    return parameters

def linear_forward(A, W, b):
    Z = np.dot(W, A) + b
    cache = (A, W, b)
    return Z, cache

def linear_activation_forward(A_prev, W, b, activation):
    Z, linear_cache = linear_forward(A_prev, W, b)
    if activation == "sigmoid":
        A, activation_cache = sigmoid(Z)
    elif activation == "relu":
        A, activation_cache = relu(Z)
    return A, (linear_cache, activation_cache)

def L_model_forward(X, parameters):
    caches = []
    A = X
    L = len(parameters) // 2
    for l in range(1, L):
        A_prev = A
        W, b = parameters["W" + str(l)], parameters["b" + str(l)]
        A, cache = linear_activation_forward(A_prev, W, b, "relu")
        caches.append(cache)
    W, b = parameters["W" + str(L)], parameters["b" + str(L)]
    AL, cache = linear_activation_forward(A, W, b, "sigmoid")
    caches.append(cache)
    return AL, caches

def compute_cost(AL, Y):
    m = Y.shape[1]
    cost = -np.sum(Y * np.log(AL) + (1 - Y) * np.log(1 - AL)) / m
    return np.squeeze(cost)

def linear_backward(dZ, cache):
    A_prev, W, b = cache
    m = A_prev.shape[1]
    dW = np.dot(dZ, A_prev.T) / m
    db = np.sum(dZ, axis=1, keepdims=True) / m
    dA_prev = np.dot(W.T, dZ)
    return dA_prev, dW, db

def linear_activation_backward(dA, cache, activation):
    linear_cache, activation_cache = cache
    if activation == "relu":
        dZ = relu_backward(dA, activation_cache)
    elif activation == "sigmoid":
        dZ = sigmoid_backward(dA, activation_cache)
    dA_prev, dW, db = linear_backward(dZ, linear_cache)
    return dA_prev, dW, db

def L_model_backward(AL, Y, caches):
    grads = {}
    L = len(caches)
    dAL = -(np.divide(Y, AL) - np.divide(1 - Y, 1 - AL))
    dA, dW, db = linear_activation_backward(dAL, caches[L - 1], "sigmoid")
    grads["dA" + str(L - 1)], grads["dW" + str(L)], grads["db" + str(L)] = dA, dW, db
    for l in reversed(range(L - 1)):
        dA, dW, db = linear_activation_backward(dA, caches[l], "relu")
        grads["dA" + str(l)], grads["dW" + str(l + 1)], grads["db" + str(l + 1)] = dA, dW, db
    return grads

def update_parameters(parameters, grads, learning_rate):
    L = len(parameters) // 2
    for l in range(1, L + 1):
        parameters[f"W{l}"] = parameters[f"W{l}"] - learning_rate * grads[f"dW{l}"]
        parameters[f"b{l}"] = parameters[f"b{l}"] - learning_rate * grads[f"db{l}"]
    return parameters
"""

TRAINER = """
def L_layer_model(X, Y, layers_dims, learning_rate=0.0075, num_iterations=3000):
    parameters = initialize_parameters_deep(layers_dims)
    for i in range(num_iterations):
        AL, caches = L_model_forward(X, parameters)
        cost = compute_cost(AL, Y)
        grads = L_model_backward(AL, Y, caches)
        parameters = update_parameters(parameters, grads, learning_rate)
    return parameters
"""

# Own functions: three layers, softmax, L2 and dropout.
FUNCTIONS = """
import numpy as np

def init(sizes):
    p = {}
    for l in (1, 2, 3):
        p[f"W{l}"] = np.random.randn(sizes[l], sizes[l - 1]) * np.sqrt(2 / sizes[l - 1])
        p[f"b{l}"] = np.zeros((sizes[l], 1))
    return p

def softmax(Z):
    E = np.exp(Z - Z.max(axis=0, keepdims=True))
    return E / E.sum(axis=0, keepdims=True)

def forward(X, params, keep_prob=1.0):
    A1 = np.tanh(params["W1"] @ X + params["b1"])
    D1 = (np.random.rand(*A1.shape) < keep_prob) / keep_prob
    H1 = A1 * D1
    Z2 = params["W2"] @ H1 + params["b2"]
    A2 = np.maximum(Z2, 0)
    A3 = softmax(params["W3"] @ A2 + params["b3"])
    cache = (X, A1, D1, H1, Z2, A2)
    return A3, cache

def loss(A3, Y, params, lambd=0.0):
    m = Y.shape[1]
    penalty = sum(np.sum(params[f"W{l}"] ** 2) for l in (1, 2, 3))
    return -np.sum(Y * np.log(A3)) / m + lambd * penalty / (2 * m)

def backward(A3, Y, cache, params, lambd=0.0):
    X, A1, D1, H1, Z2, A2 = cache
    m = X.shape[1]
    dZ3 = A3 - Y
    dZ2 = (params["W3"].T @ dZ3) * (Z2 > 0)
    dZ1 = (params["W2"].T @ dZ2) * D1 * (1 - A1**2)
    grads = {}
    grads["dW3"] = dZ3 @ A2.T / m + lambd / m * params["W3"]
    grads["dW2"] = dZ2 @ H1.T / m + lambd / m * params["W2"]
    grads["dW1"] = dZ1 @ X.T / m + lambd / m * params["W1"]
    for l, dZ in ((1, dZ1), (2, dZ2), (3, dZ3)):
        grads[f"db{l}"] = dZ.mean(axis=1, keepdims=True)
    return grads

def update(params, grads, lr):
    for key in params:
        params[key] -= lr * grads["d" + key]
"""

# One class, examples as rows, gradients visible only as a change of the weights.
ONE_CLASS = """
import numpy as np

class Net:
    def __init__(self, n_in, n_hidden, n_out, lr=0.1):
        self.lr = lr
        self.w1 = np.random.randn(n_in, n_hidden)
        self.b1 = np.zeros(n_hidden)
        self.w2 = np.random.randn(n_hidden, n_out)
        self.b2 = np.zeros(n_out)

    def forward(self, X):
        self.h = np.tanh(X @ self.w1 + self.b1)
        return 1 / (1 + np.exp(-(self.h @ self.w2 + self.b2)))

    def train(self, X, y, epochs=5000):
        for epoch in range(epochs):
            out = self.forward(X)
            delta2 = (out - y) * out * (1 - out)
            delta1 = delta2 @ self.w2.T * (1 - self.h**2)
            self.w2 -= self.lr * self.h.T @ delta2
            self.b2 -= self.lr * delta2.sum(axis=0)
            self.w1 -= self.lr * X.T @ delta1
            self.b1 -= self.lr * delta1.sum(axis=0)
"""

LAYERS = """
import numpy as np

class Dense:
    def __init__(self, n_in, n_out):
        self.W = np.random.randn(n_in, n_out) / np.sqrt(n_in)
        self.b = np.zeros((1, n_out))
        self.dW, self.db = np.zeros_like(self.W), np.zeros_like(self.b)

    def forward(self, x):
        self.x = x
        return x @ self.W + self.b

    def backward(self, grad):
        self.dW += self.x.T @ grad
        self.db += grad.sum(axis=0, keepdims=True)
        return grad @ self.W.T

    def step(self, lr):
        self.W -= lr * self.dW
        self.b -= lr * self.db
        self.dW, self.db = 0 * self.dW, 0 * self.db

class Tanh:
    def forward(self, x):
        self.y = np.tanh(x)
        return self.y

    def backward(self, grad):
        return grad * (1 - self.y**2)

    def step(self, lr):
        pass
"""

LAYERS_SCRIPT = """
import pandas as pd
table = pd.read_csv("houses.csv")
X_train, y_train = table.values[:, :-1], table.values[:, -1:]
model = [Dense(13, 64), Tanh(), Dense(64, 32), Tanh(), Dense(32, 1)]
rate = 0.01
for epoch in range(100_000):
    out = X_train
    for layer in model:
        out = layer.forward(out)
    loss = np.mean((out - y_train) ** 2)
    grad = 2 * (out - y_train) / len(out)
    for layer in reversed(model):
        grad = layer.backward(grad)
        layer.step(rate)
"""

# Lists of weights, one column at a time, trained on (x, y) pairs.
PAIRS = """
import random
import numpy as np

def sigmoid(z):
    return 1 / (1 + np.exp(-z))

class Network:
    def __init__(self, sizes):
        self.weights = [np.random.randn(n, p) for p, n in zip(sizes, sizes[1:])]
        self.biases = [np.random.randn(n, 1) for n in sizes[1:]]

    def feedforward(self, a):
        for w, b in zip(self.weights, self.biases):
            a = sigmoid(w @ a + b)
        return a

    def backprop(self, x, y):
        outs = [x]
        for w, b in zip(self.weights, self.biases):
            outs.append(sigmoid(w @ outs[-1] + b))
        error = outs[-1] - y
        nabla_b, nabla_w = [], []
        for w, below, above in zip(self.weights[::-1], outs[-2::-1], outs[::-1]):
            delta = error * above * (1 - above)
            nabla_b.insert(0, delta)
            nabla_w.insert(0, delta @ below.T)
            error = w.T @ delta
        return nabla_b, nabla_w

    def SGD(self, training_data, epochs, mini_batch_size, eta):
        for epoch in range(epochs):
            random.shuffle(training_data)
            for k in range(0, len(training_data), mini_batch_size):
                batch = training_data[k : k + mini_batch_size]
                total_b = [0 * b for b in self.biases]
                total_w = [0 * w for w in self.weights]
                for x, y in batch:
                    db, dw = self.backprop(x, y)
                    total_b = [t + d for t, d in zip(total_b, db)]
                    total_w = [t + d for t, d in zip(total_w, dw)]
                self.biases = [b - eta / len(batch) * t for b, t in zip(self.biases, total_b)]
                self.weights = [w - eta / len(batch) * t for w, t in zip(self.weights, total_w)]
"""

# One method gives the scores or, with integer labels, the loss and the gradients.
LOSS_METHOD = """
import numpy as np

class TwoLayerNet:
    def __init__(self, input_size, hidden_size, output_size, std=1e-4):
        self.params = {
            "W1": std * np.random.randn(input_size, hidden_size),
            "b1": np.zeros(hidden_size),
            "W2": std * np.random.randn(hidden_size, output_size),
            "b2": np.zeros(output_size),
        }

    def loss(self, X, y=None, reg=0.0):
        W1, b1, W2, b2 = (self.params[key] for key in ("W1", "b1", "W2", "b2"))
        N = len(X)
        hidden = np.maximum(0, X.dot(W1) + b1)
        scores = hidden.dot(W2) + b2
        if y is None:
            return scores
        probs = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
        loss = -np.log(probs[np.arange(N), y]).mean() + reg * (np.sum(W1 * W1) + np.sum(W2 * W2))
        probs[np.arange(N), y] -= 1
        dscores = probs / N
        dhidden = dscores.dot(W2.T) * (hidden > 0)
        grads = {"b2": dscores.sum(axis=0), "b1": dhidden.sum(axis=0)}
        grads["W2"] = hidden.T.dot(dscores) + 2 * reg * W2
        grads["W1"] = X.T.dot(dhidden) + 2 * reg * W1
        return loss, grads
"""

# No functions but one, no cost, and no rate.
SCRIPT = """
import numpy as np

def squash(x):
    return 1 / (1 + np.exp(-x))

X = np.array([[0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1]])
y = np.array([[0], [1], [1], [0]])
syn0 = 2 * np.random.random((3, 4)) - 1
syn1 = 2 * np.random.random((4, 1)) - 1
for j in range(60000):
    l1 = squash(X @ syn0)
    l2 = squash(l1 @ syn1)
    l2_delta = (y - l2) * l2 * (1 - l2)
    l1_delta = l2_delta @ syn1.T * l1 * (1 - l1)
    syn1 += l1.T @ l2_delta
    syn0 += X.T @ l1_delta
"""


def changed(source, *edits):
    """`edits` alternate between a piece of the source and what it becomes."""
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in source, old
        source = source.replace(old, new)
    return source


def audit(folder, source, name="net.py", seconds=5.0):
    """The audit's own report, as a class's feedback has it: without the search for a fix."""
    path = folder / name
    path.write_text(source, encoding="utf-8")
    limits = Limits(seconds)
    return check_project(read_project(path), reference="dnn_reference", repair=False, limits=limits)


def errors(report):
    return [(finding.rule, finding.function) for finding in report.errors]


def notes(report):
    return [(f.rule, f.function) for f in report.findings if f.severity == "note"]
