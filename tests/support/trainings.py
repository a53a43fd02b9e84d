"""Small scripts that learn, for tests to break."""

from shapecheck import check

BATCHES = """\
import numpy as np

def softmax(Z):
    E = np.exp(Z - Z.max(axis=1, keepdims=True))
    return E / E.sum(axis=1, keepdims=True)

class Net:
    def __init__(self, n, lr=0.1):
        self.lr = lr
        self.W1 = np.random.randn(n, 16) * 0.4
        self.b1 = np.zeros(16)
        self.W2 = np.random.randn(16, 3) * 0.3
        self.b2 = np.zeros(3)

    def step(self, X, y):
        H = np.tanh(X @ self.W1 + self.b1)
        P = softmax(H @ self.W2 + self.b2)
        cost = -np.mean(np.log(P[np.arange(len(y)), y] + 1e-9))
        P[np.arange(len(y)), y] -= 1
        top = P / len(y)
        low = top @ self.W2.T * (1 - H**2)
        self.W2 -= self.lr * H.T @ top
        self.b2 -= self.lr * top.sum(axis=0)
        self.W1 -= self.lr * X.T @ low
        self.b1 -= self.lr * low.sum(axis=0)
        return cost

    def predict(self, X):
        return np.argmax(np.tanh(X @ self.W1 + self.b1) @ self.W2 + self.b2, axis=1)

np.random.seed(1)
labels = np.random.randint(0, 3, 300)
points = np.random.rand(3, 6)[labels] + 0.1 * np.random.randn(300, 6)
X, y = points[:240], labels[:240]
net = Net(6, 0.2)
for epoch in range(20):
    order = np.random.permutation(len(X))
    for start in range(0, len(X), 24):
        picks = order[start : start + 24]
        net.step(X[picks], y[picks])
print(np.mean(net.predict(points[240:]) == labels[240:]))
"""

XOR = """\
import numpy as np

def sigmoid(z):
    return 1 / (1 + np.exp(-z))

np.random.seed(1)
X = np.array([[0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1]])
Y = np.array([[0], [1], [1], [0]])
W1 = np.random.randn(3, 5)
W2 = np.random.randn(5, 1)
for step in range(800):
    H = sigmoid(X @ W1)
    A = sigmoid(H @ W2)
    top = (Y - A) * A * (1 - A)
    low = top @ W2.T * H * (1 - H)
    W2 += H.T @ top
    W1 += X.T @ low
"""

ONLINE = """\
import numpy as np

np.random.seed(0)
X = np.random.randn(40, 3)
Y = X @ np.array([1.0, -2.0, 0.5]) + 1
w, b = np.random.randn(3) * 0.3, np.zeros(1)
settings = {"rate": 0.02}
for epoch in range(5):
    for k in range(len(X)):
        x = X[k]
        miss = np.dot(x, w) + b - Y[k]
        w = w - settings["rate"] * miss * x
        b = b - settings["rate"] * miss
"""

COLUMNS = """\
import numpy as np

np.random.seed(0)
X = np.random.randn(2, 60)
Y = (X[:1] > 0) * 1.0
W1, b1 = np.random.randn(4, 2) * 0.5, np.zeros((4, 1))
W2, b2 = np.random.randn(1, 4) * 0.5, np.zeros((1, 1))
rate = 0.5
for step in range(200):
    H = np.maximum(0, W1 @ X + b1)
    A = 1 / (1 + np.exp(-(W2 @ H + b2)))
    cost = -np.mean(Y * np.log(A) + (1 - Y) * np.log(1 - A))
    top = (A - Y) / 60
    low = W2.T @ top * (H > 0)
    W2 -= rate * top @ H.T
    b2 -= rate * top.sum(axis=1, keepdims=True)
    W1 -= rate * low @ X.T
    b1 -= rate * low.sum(axis=1, keepdims=True)
"""


def checked(folder, text):
    (folder / "net.py").write_text(text)
    return check(folder / "net.py")


def changed(text, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new)
    return text


RELU = changed(BATCHES, "np.tanh(", "np.maximum(0, ", "(1 - H**2)", "(H > 0)")
PICKED = changed(
    BATCHES,
    "P[np.arange(len(y)), y] -= 1",
    "d = np.zeros(P.shape); d[range(len(y)), y] = -1 / (P[range(len(y)), y] + 1e-9)",
    "top = P / len(y)",
    "top = P * (d - np.sum(d * P, axis=1, keepdims=True)) / len(y)",
)
