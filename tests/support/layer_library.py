"""The example's layers, and mistakes to plant in them."""

import ast

from support.projects import EXAMPLES

LIBRARY = (EXAMPLES / "layers.py").read_text(encoding="utf-8")


def only(prefix):
    """The library's definitions whose names start so."""
    nodes = [n for n in ast.parse(LIBRARY).body if getattr(n, "name", "").startswith(prefix)]
    return "\n\n".join(["import numpy as np", *(ast.get_source_segment(LIBRARY, n) for n in nodes)])


MISTAKES = {
    "no Jacobian": (
        "Softmax",
        "self.p * (dout - (dout * self.p).sum(axis=1, keepdims=True))",
        "dout * self.p * (1 - self.p)",
        "wrong-gradient",
        "return dout",
    ),
    "slope of the output": (
        "Tanh",
        "self.out**2",
        "np.tanh(self.out) ** 2",
        "wrong-gradient",
        "return dout",
    ),
    "mask forgotten": (
        "Dropout",
        "dout * self.mask",
        "dout * (self.mask > 0)",
        "wrong-factor",
        "return dout",
    ),
    "wrong share kept": (
        "Dropout",
        "/ (1 - self.rate)",
        "/ self.rate",
        "dropout-scale",
        "self.mask =",
    ),
    "dx overwritten": (
        "Conv",
        "columns] += self.W",
        "columns] = self.W",
        "wrong-gradient",
        "dpadded[n",
    ),
    "mean for a sum": (
        "Conv",
        "dout.sum(axis=(0, 2, 3))",
        "dout.mean(axis=(0, 2, 3))",
        "extra-average",
        "self.db",
    ),
    "padding kept": (
        "Conv",
        "dpadded[:, :, p : dpadded.shape[2] - p, p : dpadded.shape[3] - p]",
        "dpadded",
        "gradient-shape",
        "dpadded",
    ),
    "stride left out going back": (
        "Conv",
        "slice(i * s, i * s + k), slice(j * s, j * s + k)",
        "slice(i, i + k), slice(j, j + k)",
        "wrong-gradient",
        "+=",
    ),
    "mean and variance held still": (
        "BatchNorm",
        "(d - d.mean(axis=0) - self.x_hat * (d * self.x_hat).mean(axis=0))",
        "d",
        "wrong-gradient",
        "return d",
    ),
    "gain forgotten, hidden by ones": (
        "BatchNorm",
        "d = dout * self.gamma",
        "d = dout",
        "wrong-gradient",
        "return (d",
    ),
    "repeated token": (
        "Embedding",
        "np.add.at(self.dtable, self.tokens, dout)",
        "self.dtable[self.tokens] += dout",
        "wrong-gradient",
        "+= dout",
    ),
    "nothing carried": ("RNN", "dout[:, t] + carry", "dout[:, t]", "wrong-gradient", "dz"),
    "updated first": (
        "RNN",
        "        return dx",
        "        return np.concatenate([dx[:, :1] * 0 + (dz @ self.Wx.T)[:, None], dx[:, 1:]], 1)",
        "early-update",
        "return",
    ),
    "forget gate": ("lstm", "dc * prev_c * f", "dc * f", "wrong-gradient", "gates"),
    "scale forgotten, hidden by tiny weights": (
        "SelfAttention",
        "dscores = dscores / np.sqrt(dout.shape[2])",
        "pass",
        "wrong-factor",
        "dscores",
    ),
    "loss without its mean": (
        "softmax_loss",
        "dscores /= len(y)",
        "pass",
        "missing-average",
        "dscores",
    ),
    "loss of another kind": (
        "SquaredError",
        "2 * self.miss /",
        "np.sign(self.miss) /",
        "wrong-gradient",
        "np.sign",
    ),
}
