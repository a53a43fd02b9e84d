"""Small correct networks in five styles. Each script ends by setting `result`, its predictions."""

from pathlib import Path

_COURSE = (Path(__file__).parents[1] / "examples" / "network.py").read_text(encoding="utf-8")

COURSE = (
    _COURSE.partition('if __name__ == "__main__":')[0]
    + """if __name__ == "__main__":
    X = np.random.randn(4, 9)
    Y = (X[:1] > 0) * 1.0
    parameters, costs = L_layer_model(X, Y, [4, 6, 3, 1], num_iterations=3)
    result = np.append(L_model_forward(X, parameters)[0], costs)
"""
)

FUNCTIONS = """import numpy as np


def init_params(n_x, n_h, n_y):
    W1 = np.random.randn(n_h, n_x) * 0.5
    b1 = np.zeros((n_h, 1))
    W2 = np.random.randn(n_y, n_h) * 0.5
    b2 = np.zeros((n_y, 1))
    return W1, b1, W2, b2


def softmax(Z):
    E = np.exp(Z)
    return E / np.sum(E, axis=0, keepdims=True)


def forward_prop(W1, b1, W2, b2, X):
    Z1 = W1.dot(X) + b1
    A1 = np.maximum(Z1, 0)
    Z2 = W2.dot(A1) + b2
    A2 = softmax(Z2)
    return Z1, A1, A2


def back_prop(Z1, A1, A2, W2, X, Y):
    m = Y.shape[1]
    dZ2 = A2 - Y
    dW2 = dZ2.dot(A1.T) / m
    db2 = np.sum(dZ2, axis=1, keepdims=True) / m
    dZ1 = W2.T.dot(dZ2) * (Z1 > 0)
    dW1 = dZ1.dot(X.T) / m
    db1 = np.sum(dZ1, axis=1, keepdims=True) / m
    return dW1, db1, dW2, db2


def update_params(W1, b1, W2, b2, dW1, db1, dW2, db2, lr):
    W1 = W1 - lr * dW1
    b1 = b1 - lr * db1
    W2 = W2 - lr * dW2
    b2 = b2 - lr * db2
    return W1, b1, W2, b2


def gradient_descent(X, Y, lr, iterations):
    W1, b1, W2, b2 = init_params(4, 6, 3)
    for i in range(iterations):
        Z1, A1, A2 = forward_prop(W1, b1, W2, b2, X)
        dW1, db1, dW2, db2 = back_prop(Z1, A1, A2, W2, X, Y)
        W1, b1, W2, b2 = update_params(W1, b1, W2, b2, dW1, db1, dW2, db2, lr)
    return W1, b1, W2, b2


if __name__ == "__main__":
    X = np.random.randn(4, 9)
    Y = np.eye(3)[:, np.arange(9) % 3]
    W1, b1, W2, b2 = gradient_descent(X, Y, 0.3, 3)
    result = forward_prop(W1, b1, W2, b2, X)[2]
"""

ONE_CLASS = """import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


class Network:
    def __init__(self, n_inputs, n_hidden, n_outputs):
        self.W1 = np.random.randn(n_inputs, n_hidden)
        self.b1 = np.zeros((1, n_hidden))
        self.W2 = np.random.randn(n_hidden, n_outputs)
        self.b2 = np.zeros((1, n_outputs))

    def forward(self, X):
        self.A1 = np.tanh(X @ self.W1 + self.b1)
        self.A2 = sigmoid(self.A1 @ self.W2 + self.b2)
        return self.A2

    def backward(self, X, Y, lr):
        m = X.shape[0]
        dZ2 = (self.A2 - Y) * self.A2 * (1 - self.A2)
        dZ1 = (dZ2 @ self.W2.T) * (1 - self.A1**2)
        self.W2 -= lr * (self.A1.T @ dZ2) / m
        self.b2 -= lr * np.sum(dZ2, axis=0, keepdims=True) / m
        self.W1 -= lr * (X.T @ dZ1) / m
        self.b1 -= lr * np.sum(dZ1, axis=0, keepdims=True) / m

    def train(self, X, Y, epochs, lr):
        for epoch in range(epochs):
            self.forward(X)
            self.backward(X, Y, lr)


if __name__ == "__main__":
    X = np.random.randn(9, 4)
    Y = (X[:, :2] > 0) * 1.0
    net = Network(4, 6, 2)
    net.train(X, Y, 3, 0.3)
    result = net.forward(X)
"""

LAYERS = """import numpy as np


class Dense:
    def __init__(self, n_in, n_out):
        self.W = np.random.randn(n_out, n_in)
        self.b = np.zeros((n_out, 1))

    def forward(self, A_prev):
        self.A_prev = A_prev
        return np.matmul(self.W, A_prev) + self.b

    def backward(self, dZ, lr):
        m = dZ.shape[1]
        dA_prev = np.matmul(self.W.T, dZ)
        self.W -= lr * np.matmul(dZ, self.A_prev.T) / m
        self.b -= lr * np.sum(dZ, axis=1, keepdims=True) / m
        return dA_prev


class Tanh:
    def forward(self, Z):
        self.A = np.tanh(Z)
        return self.A

    def backward(self, dA, lr):
        return dA * (1 - self.A**2)


def train(layers, X, Y, epochs, lr):
    for epoch in range(epochs):
        A = X
        for layer in layers:
            A = layer.forward(A)
        grad = A - Y
        for layer in reversed(layers):
            grad = layer.backward(grad, lr)


if __name__ == "__main__":
    X = np.random.randn(4, 9)
    Y = (X[:2] > 0) * 1.0
    layers = [Dense(4, 6), Tanh(), Dense(6, 3), Tanh(), Dense(3, 2)]
    train(layers, X, Y, 3, 0.1)
    result = X
    for layer in layers:
        result = layer.forward(result)
"""

SCRIPT = """import numpy as np

X = np.random.randn(9, 4)
Y = (X[:, :1] > 0) * 1.0
W1 = np.random.randn(4, 6)
W2 = np.random.randn(6, 1)
lr = 0.3

for epoch in range(3):
    A1 = np.tanh(np.dot(X, W1))
    A2 = 1 / (1 + np.exp(-np.dot(A1, W2)))
    dZ2 = (A2 - Y) * A2 * (1 - A2)
    dZ1 = np.dot(dZ2, W2.T) * (1 - A1**2)
    W2 -= lr * np.dot(A1.T, dZ2)
    W1 -= lr * np.dot(X.T, dZ1)

if __name__ == "__main__":
    result = A2
"""

NETWORKS = {
    "course": COURSE,
    "functions": FUNCTIONS,
    "class": ONE_CLASS,
    "layers": LAYERS,
    "script": SCRIPT,
}
