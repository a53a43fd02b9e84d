"""More of the styles that learners write. Nothing in them calls the network."""

MNIST = """
import numpy as np

def init_params():
    W1, b1 = np.random.rand(16, 784) - 0.5, np.random.rand(16, 1) - 0.5
    W2, b2 = np.random.rand(10, 16) - 0.5, np.random.rand(10, 1) - 0.5
    return W1, b1, W2, b2

def forward_prop(W1, b1, W2, b2, X):
    Z1 = W1.dot(X) + b1
    A1 = np.maximum(Z1, 0)
    E = np.exp(W2.dot(A1) + b2)
    A2 = E / E.sum(axis=0)
    return Z1, A1, A2

def backward_prop(A1, Z1, A2, W2, X, Y):
    dZ2 = (A2 - np.eye(Y.max() + 1)[Y].T) / Y.size
    dZ1 = W2.T.dot(dZ2) * (Z1 > 0)
    dW1, db1 = dZ1.dot(X.T), dZ1.sum(axis=1, keepdims=True)
    dW2, db2 = dZ2.dot(A1.T), dZ2.sum(axis=1, keepdims=True)
    return dW1, db1, dW2, db2

def update_params(W1, b1, W2, b2, dW1, db1, dW2, db2, alpha):
    return W1 - alpha * dW1, b1 - alpha * db1, W2 - alpha * dW2, b2 - alpha * db2
"""

ONE_EXAMPLE = """
import numpy as np

class Brain:
    def __init__(self, hidden, inputs, outputs, speed):
        self.low = np.random.normal(0.0, inputs**-0.5, (hidden, inputs))
        self.high = np.random.normal(0.0, hidden**-0.5, (outputs, hidden))
        self.speed = speed

    def train(self, seen, wanted):
        middle = np.tanh(self.low @ seen)
        miss = self.high @ middle - wanted
        blame = self.high.T @ miss * (1 - middle**2)
        self.high -= self.speed * np.outer(miss, middle)
        self.low -= self.speed * np.outer(blame, seen)
"""

STORING_LAYERS = """
import numpy as np

class Layer_Dense:
    def __init__(self, n_inputs, n_neurons):
        self.weights = np.random.randn(n_inputs, n_neurons)
        self.biases = np.zeros((1, n_neurons))

    def forward(self, inputs):
        self.inputs = inputs
        self.output = np.dot(inputs, self.weights) + self.biases

    def backward(self, dvalues):
        self.dweights = np.dot(self.inputs.T, dvalues)
        self.dbiases = np.sum(dvalues, axis=0, keepdims=True)
        self.dinputs = np.dot(dvalues, self.weights.T)

class Activation_ReLU:
    def forward(self, inputs):
        self.inputs = inputs
        self.output = np.maximum(0, inputs)

    def backward(self, dvalues):
        self.dinputs = dvalues * (self.inputs > 0)
"""

CONTAINER = """
class Chain:
    def __init__(self):
        self.parts = []

    def add(self, part):
        self.parts.append(part)

    def fit(self, X, Y, rate):
        for part in self.parts:
            X = part.forward(X)
        grad = (X - Y) / len(Y)
        for part in reversed(self.parts):
            grad = part.backward(grad)
            part.step(rate)
"""

LOSS_FUNCTION = """
import numpy as np

def hinge(W, X, y, reg):
    rows = np.arange(len(y))
    scores = X @ W
    gap = np.maximum(0, scores - scores[rows, y][:, None] + 1)
    gap[rows, y] = 0
    pull = (gap > 0) * 1.0
    pull[rows, y] = -pull.sum(axis=1)
    loss = gap.sum() / len(y) + reg * np.sum(W**2)
    dW = X.T @ pull / len(y) + 2 * reg * W
    return loss, dW
"""

LOGISTIC = """
import numpy as np

def initialize_with_zeros(dim):
    return np.zeros((dim, 1)), 0.0

def propagate(w, b, X, Y):
    m = X.shape[1]
    A = 1 / (1 + np.exp(-(w.T @ X + b)))
    cost = -np.sum(Y * np.log(A) + (1 - Y) * np.log(1 - A)) / m
    grads = {"dw": (X @ (A - Y).T).reshape(w.shape) / m, "db": np.sum(A - Y) / m}
    return grads, cost
"""

TABLE_OF_LAYERS = """
import numpy as np

PLAN = [{"fan_in": 2, "units": 4}, {"fan_in": 4, "units": 1}]

def init(architecture):
    return [np.random.randn(layer["units"], layer["fan_in"]) for layer in architecture]

def forward(X, params):
    A, memory = X, {}
    for i, W in enumerate(params):
        memory[f"A{i}"] = A
        A = np.tanh(W @ A)
    return A, memory

def backward(Y_hat, Y, memory, params):
    grads, dZ = [], (Y_hat - Y) * (1 - Y_hat**2)
    for i in reversed(range(len(params))):
        grads.insert(0, dZ @ memory[f"A{i}"].T)
        dZ = params[i].T @ dZ * (1 - memory[f"A{i}"] ** 2)
    return grads

def describe():
    print(PLAN)
"""

# A layer for one example, which updates itself.
STEPPING = """import numpy as np

class Dense:
    def __init__(self, input_size, output_size):
        self.W = np.random.randn(input_size, output_size)
        self.b = np.random.randn(1, output_size)

    def forward(self, x):
        self.x = x
        return np.dot(x, self.W) + self.b

    def backward(self, dout, learning_rate):
        dx = np.dot(dout, self.W.T)
        dW = np.dot(self.x.T, dout)
        self.W -= learning_rate * dW
        self.b -= learning_rate * dout
        return dx
"""
