"""Small networks for trying gradient checkers: hard but correct settings, and planted bugs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from shapecheck import Report, check_gradients

Array = np.ndarray
Parameters = dict[str, Array]


def sigmoid(Z: Array) -> Array:
    return 1 / (1 + np.exp(-Z))


# Each activation, and its slope at Z.
ACTIVATIONS: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "relu": (lambda Z: np.maximum(Z, 0), lambda Z: Z > 0),
    "tanh": (np.tanh, lambda Z: 1 - np.tanh(Z) ** 2),
    "sigmoid": (sigmoid, lambda Z: sigmoid(Z) * (1 - sigmoid(Z))),
}


@dataclass(frozen=True)
class Setting:
    """A network, and the point at which a learner happens to check it."""

    hidden_layers: int = 3
    activation: str = "relu"
    outputs: int = 1  # more than one makes it a softmax
    weights: float | None = None  # their spread; He's by default
    biases: float = 0.1  # their spread
    lift: float = 0.0  # added to the last layer's bias
    dead_layer: bool = False
    all_on: bool = False
    pixels: bool = False
    dtype: type = np.float64
    log: str = "exact"  # or "logits", "epsilon", "clip"
    epsilon: float = 0.0
    keep: float = 1.0
    l2: float = 0.0


SETTINGS = {
    "well scaled": Setting(),
    "a dead ReLU layer": Setting(dead_layer=True, biases=0),
    "all-zero weights, on every kink": Setting(weights=0, biases=0),
    "every unit on": Setting(all_on=True),
    "six layers of 0.01 weights": Setting(hidden_layers=5, weights=0.01, biases=0),
    "eight sigmoid layers": Setting(hidden_layers=7, activation="sigmoid"),
    "saturated tanh layers": Setting(activation="tanh", weights=8, log="logits"),
    "a saturated output": Setting(activation="tanh", lift=27),
    "unscaled images": Setting(pixels=True, outputs=3, log="logits"),
    "unscaled images, a clipped log": Setting(pixels=True, log="clip", epsilon=1e-12),
    "float32 parameters": Setting(dtype=np.float32, outputs=3),
    "integer parameters": Setting(dtype=np.int64, weights=1.5, biases=1, log="logits"),
    "1e-5 inside the log": Setting(log="epsilon", epsilon=1e-5, outputs=4),
    "1e-8 inside a saturated log": Setting(log="epsilon", epsilon=1e-8, lift=20),
    "dropout from the global generator": Setting(keep=0.8),
    "L2 with λ = 1e-4": Setting(l2=1e-4, activation="tanh"),
}


@dataclass(frozen=True)
class Bug:
    rules: tuple[str, ...]  # that name it
    needs: Callable[[Setting], Setting] = lambda setting: setting


BUGS = {
    "no 1/m": Bug(("missing-average",)),
    "no 1/m on db": Bug(("missing-average",)),
    "1/m twice": Bug(("extra-average",)),
    "1/m on dA_prev too": Bug(("extra-average",)),
    "m from the wrong axis": Bug(("wrong-factor",)),
    "m - 1 for m": Bug(("wrong-factor",)),
    "one dW doubled": Bug(("wrong-factor",)),
    "one dW 0.1% too large": Bug(("wrong-factor",)),
    "Y - A": Bug(("wrong-sign",)),
    "a square dW transposed": Bug(("transposed-gradient",)),
    "dW1 transposed": Bug(("transposed-gradient",)),
    "reshape for a transpose": Bug(("transposed-gradient",)),
    "db summed over everything": Bug(("wrong-axis",)),
    "db summed over the units": Bug(("wrong-axis",)),
    "db filled with the total": Bug(("wrong-axis",)),
    "no keepdims": Bug(("gradient-shape",)),
    "L2 only in the cost": Bug(("missing-l2",), lambda s: replace(s, l2=s.l2 or 0.1)),
    "L2 skips a layer, λ = 1e-4": Bug(("missing-l2",), lambda s: replace(s, l2=1e-4)),
    "L2 only in the gradient": Bug(("extra-l2",)),
    "one element of dW doubled": Bug(("wrong-elements",)),
    "two elements of dW off": Bug(("wrong-elements",)),
    "the first layer skipped": Bug(("zero-gradient",)),
    "a NaN": Bug(("nan-gradient",)),
    "a key missing": Bug(("missing-gradient",)),
    # These have no kind. They count as named when the layer at which they enter is right.
    "no slope in one layer": Bug(("wrong-gradient",)),
    "the slope taken of dA": Bug(("wrong-gradient",)),
    "a square W not transposed": Bug(("wrong-gradient",)),
    "no dropout mask going back": Bug(("wrong-gradient",), lambda s: replace(s, keep=0.8)),
}


class Network:
    """Examples are columns. Layers 1 and 2 are equally wide, so that W2 is square."""

    def __init__(
        self, setting: Setting, seed: int, bug: str = "", dims: Sequence[int] = (), m: int = 0
    ) -> None:
        self.setting = setting = BUGS[bug].needs(setting) if bug else setting
        self.bug = bug
        rng = np.random.default_rng([seed, 7])
        if not dims:
            widths = rng.integers(3, 8, setting.hidden_layers).tolist()
            widths[1] = widths[0]
            dims = [widths[0] + int(rng.integers(1, 12)), *widths, setting.outputs]
        self.L = len(dims) - 1
        self.m = m or int(rng.choice([n for n in range(9, 40) if n not in dims]))
        self.X = rng.normal(size=(dims[0], self.m))
        if setting.pixels:
            self.X = rng.integers(0, 256, self.X.shape).astype(np.uint8)
        labels = rng.integers(0, max(dims[-1], 2), self.m)
        self.Y = np.eye(dims[-1])[labels].T if dims[-1] > 1 else labels[None] * 1.0
        self.parameters = self._start(dims, rng)

    def _start(self, dims: Sequence[int], rng: np.random.Generator) -> Parameters:
        s, p = self.setting, {}
        for l, (n_prev, n) in enumerate(pairwise(dims), 1):
            spread = np.sqrt(2 / n_prev) if s.weights is None else s.weights
            p[f"W{l}"] = rng.normal(size=(n, n_prev)) * (0.05 if s.all_on else spread)
            p[f"b{l}"] = rng.normal(size=(n, 1)) * s.biases + 2 * s.all_on
        p[f"b{self.L}"] += s.lift
        p["b2"] -= 100 * s.dead_layer
        return {name: value.astype(s.dtype) for name, value in p.items()}

    @property
    def entry_layer(self) -> int:
        """Where a bug of no particular kind enters the backward pass."""
        layers = {"a square W not transposed": 1, "no dropout mask going back": self.L - 1}
        return layers.get(self.bug, 2)

    def forward(self, p: Parameters) -> tuple[list[Array], list[Array], list[Any]]:
        s = self.setting
        As, Zs, masks = [self.X], [], []
        for l in range(1, self.L + 1):
            Zs.append(Z := p[f"W{l}"] @ As[-1] + p[f"b{l}"])
            if l < self.L:
                A = ACTIVATIONS[s.activation][0](Z)
                if s.keep < 1:
                    masks.append((np.random.rand(*Z.shape) < s.keep) / s.keep)
                    A = A * masks[-1]
            elif len(Z) == 1:
                A = sigmoid(Z)
            else:
                A = np.exp(Z - Z.max(axis=0))
                A /= A.sum(axis=0)
            As.append(A)
        return As, Zs, masks

    def _losses(self, Z: Array, A: Array) -> Array:
        s, Y = self.setting, self.Y
        if s.log == "logits":
            total = np.logaddexp(0, Z) if len(Z) == 1 else np.logaddexp.reduce(Z, axis=0)
            return total - (Y * Z).sum(axis=0)
        if s.log == "clip":
            A = np.clip(A, s.epsilon, 1 - s.epsilon)
        shift = s.epsilon if s.log == "epsilon" else 0
        if len(Z) > 1:
            return -Y * np.log(A + shift)
        return -Y * np.log(A + shift) - (1 - Y) * np.log(1 - A + shift)

    def cost(self, p: Parameters) -> float:
        As, Zs, _ = self.forward(p)
        total = self._losses(Zs[-1], As[-1]).sum()
        if self.setting.l2:
            total += self.setting.l2 / 2 * sum((p[f"W{l + 1}"] ** 2).sum() for l in range(self.L))
        return float(total / self.m)

    def gradient(self, p: Parameters) -> Parameters:
        bug, s = self.bug, self.setting
        As, Zs, masks = self.forward(p)
        dZ = self.Y - As[-1] if bug == "Y - A" else As[-1] - self.Y
        grads = {}
        for l in range(self.L, 0, -1):
            W = p[f"W{l}"]
            grads[f"dW{l}"], grads[f"db{l}"] = self._layer(l, dZ, As[l - 1], W)
            if l == 1:
                break
            dA = (W if (bug, l) == ("a square W not transposed", 2) else W.T) @ dZ
            if bug == "1/m on dA_prev too":
                dA = dA / self.m
            if masks and bug != "no dropout mask going back":
                dA = dA * masks[l - 2]
            at = dA if (bug, l) == ("the slope taken of dA", 3) else Zs[l - 2]
            skip = (bug, l) == ("no slope in one layer", 3)
            dZ = dA if skip else dA * ACTIVATIONS[s.activation][1](at)
        return self._spoil(grads) if bug else grads

    def _layer(self, l: int, dZ: Array, A_prev: Array, W: Array) -> tuple[Array, Array]:
        bug, m, l2 = self.bug, self.m, self.setting.l2
        dW, db = dZ @ A_prev.T, dZ.sum(axis=1, keepdims=True)
        divisor: float = m
        if bug:
            divisors = {"no 1/m": 1, "1/m twice": m * m, "m - 1 for m": m - 1}
            divisor = len(A_prev) if bug == "m from the wrong axis" else divisors.get(bug, m)
            biases = {
                "no 1/m on db": db * m,
                "db summed over everything": dZ.sum(),
                "db summed over the units": dZ.sum(axis=0, keepdims=True),
                "db filled with the total": np.full_like(db, dZ.sum()),
                "no keepdims": db[:, 0],
            }
            db = biases.get(bug, db)
            if bug == "L2 only in the cost" or (bug.startswith("L2 skips") and l == 2):
                l2 = 0
            l2 += 0.1 * (bug == "L2 only in the gradient")
        dW /= divisor
        return dW + l2 / m * W if l2 else dW, db / divisor

    def _spoil(self, grads: Parameters) -> Parameters:
        dW1, dW2 = grads["dW1"], grads["dW2"]
        match self.bug:
            case "one dW doubled":
                dW2 *= 2
            case "one dW 0.1% too large":
                dW1 *= 1.001
            case "a square dW transposed":
                grads["dW2"] = dW2.T
            case "dW1 transposed":
                grads["dW1"] = dW1.T
            case "reshape for a transpose":
                grads["dW1"] = dW1.T.reshape(dW1.shape)
            case "one element of dW doubled":
                dW1[1, 2] *= 2
            case "two elements of dW off":
                dW1[0, 1] += 0.01
                dW1[-1, -1] -= 0.02
            case "the first layer skipped":
                grads["dW1"], grads["db1"] = np.zeros_like(dW1), np.zeros_like(grads["db1"])
            case "a NaN":
                dW2[0, 0] = np.nan
            case "a key missing":
                del grads["db2"]
        return grads


def check(network: Network, seed: int = 0) -> Report:
    return check_gradients(network.cost, network.gradient, network.parameters, seed=seed)


def is_named(network: Network, report: Report) -> bool:
    """Exactly one finding, of the right kind; or, for a bug of no kind, at the right layer."""
    rules = tuple(finding.rule for finding in report.errors)
    if rules != BUGS[network.bug].rules:
        return False
    return (
        rules != ("wrong-gradient",) or f"layer {network.entry_layer}" in report.errors[0].message
    )
