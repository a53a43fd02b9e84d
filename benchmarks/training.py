"""`train`, with its checks on, beside scikit-learn, torch and the bare matrix products.

    python -m benchmarks.training [--cats catvnoncat.npz] [--full]

--cats (or SHAPECHECK_CATS) names the course's cat images, as train_x, train_y, test_x and test_y.
With it the published run is repeated too; without it the cat network is timed on random pixels.
"""

import argparse
import os
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import pairwise

import numpy as np

import dnn_reference as dnn
from benchmarks.harness import Figure, race, show

DIMS, EXAMPLES, EPOCHS = [784, 128, 64, 10], 6400, 2
CAT_DIMS, CAT_STEPS = [12288, 20, 7, 5, 1], 50
CAT_OPTIONS = {"learning_rate": 0.0075, "initialization": "xavier", "seed": 1}
PUBLISHED_COSTS = {
    0: 0.771749,
    100: 0.672053,
    200: 0.648263,
    1000: 0.315187,
    2400: 0.092878,
    2499: 0.088440,
}
PUBLISHED_RIGHT = {"train": 206, "test": 40}


def ours(rows: np.ndarray, labels: np.ndarray, batch_size: int) -> object:
    options = {"optimizer": "adam", "learning_rate": 1e-3, "batch_size": batch_size}
    g = ["relu", "relu", "softmax"]
    return dnn.train(rows.T, labels, DIMS, activations=g, epochs=EPOCHS, **options)


def with_sklearn(rows: np.ndarray, labels: np.ndarray, batch_size: int) -> object:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    model = MLPClassifier(DIMS[1:-1], alpha=0, batch_size=batch_size, max_iter=EPOCHS)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(rows, labels)


def with_torch(rows: np.ndarray, labels: np.ndarray, batch_size: int) -> object:
    import torch

    X, Y = torch.from_numpy(rows), torch.from_numpy(labels)
    layers = [(torch.nn.Linear(*sizes, dtype=X.dtype), torch.nn.ReLU()) for sizes in pairwise(DIMS)]
    model = torch.nn.Sequential(*[module for layer in layers for module in layer][:-1])
    adam = torch.optim.Adam(model.parameters(), lr=1e-3, fused=True)  # its fastest form
    costs = []
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(X)).split(batch_size):
            adam.zero_grad()
            cost = torch.nn.functional.cross_entropy(model(X[batch]), Y[batch])
            cost.backward()
            adam.step()
            costs.append(cost.item())
    return costs


def bare_products(X: np.ndarray, dims: list[int], count: int) -> Callable[[], None]:
    """The matrix products that `count` steps cannot do without, and nothing else."""
    _, caches = dnn.L_model_forward(X, dnn.initialize_parameters_deep(dims, dtype=X.dtype))

    def steps() -> None:
        for _ in range(count):
            for (A_prev, W, _), _ in caches:
                W @ A_prev
            for (A_prev, W, _), dZ in reversed(caches):
                dZ @ A_prev.T
                if A_prev is not X:
                    W.T @ dZ

    return steps


def beside_peers(dtype: str, batch_size: int) -> list[Figure]:
    rng = np.random.default_rng(0)
    rows = rng.random((EXAMPLES, DIMS[0])).astype(dtype)
    labels = ((rows - 0.5) @ rng.normal(size=(DIMS[0], DIMS[-1]))).argmax(axis=1)
    peers = {"sklearn": with_sklearn, "torch": with_torch}
    runners = {"ours": ours} | {name: run for name, run in peers.items() if find_spec(name)}
    contenders = {name: partial(run, rows, labels, batch_size) for name, run in runners.items()}
    bare = bare_products(rows[:batch_size].T, DIMS, EPOCHS * EXAMPLES // batch_size)
    best = race({**contenders, "bare": bare})
    figures = []
    for peer in peers:
        name = f"speed beside {peer}, {DIMS} with Adam, {dtype}, batches of {batch_size}"
        if peer in best:
            detail = f"{best['ours']:.3f} s against {best[peer]:.3f} s"
            detail += f"; the bare products take {best['bare']:.3f} s"
            figures.append(Figure(name, best[peer] / best["ours"], "at least", 1.3, detail=detail))
        else:
            figures.append(Figure(name, None, "at least", 1.3, detail=f"{peer} is not installed"))
    return figures


def beside_bare_products(X: np.ndarray, Y: np.ndarray) -> Figure:
    train = partial(dnn.train, X, Y, CAT_DIMS, num_iterations=CAT_STEPS, **CAT_OPTIONS)
    best = race({"ours": train, "bare": bare_products(X, CAT_DIMS, CAT_STEPS)})
    detail = " against ".join(f"{seconds / CAT_STEPS * 1e3:.2f} ms" for seconds in best.values())
    name = "time of a step of the cat network, over its bare products"
    return Figure(name, best["ours"] / best["bare"], "at most", 1.15, detail=detail)


def load_cats(file: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    with np.load(file) as data:
        return {
            part: (data[f"{part}_x"].reshape(-1, CAT_DIMS[0]).T / 255, data[f"{part}_y"])
            for part in PUBLISHED_RIGHT
        }


def published_run(cats: dict[str, tuple[np.ndarray, np.ndarray]] | None) -> Figure:
    name = "figures that differ from the published cat run"
    if cats is None:
        return Figure(name, None, "at most", 0, unit="", detail="needs --cats or SHAPECHECK_CATS")
    parameters, costs = dnn.train(*cats["train"], CAT_DIMS, num_iterations=2500, **CAT_OPTIONS)
    right = {part: int(np.sum(dnn.predict(X, parameters) == Y)) for part, (X, Y) in cats.items()}
    differ = sum(round(costs[i], 6) != cost for i, cost in PUBLISHED_COSTS.items())
    differ += sum(right[part] != count for part, count in PUBLISHED_RIGHT.items())
    detail = f"last cost {costs[-1]:.6f}, images right: {right}"
    return Figure(name, differ, "at most", 0, unit="", detail=detail)


def measure(cats_file: str | None = None, full: bool = False) -> list[Figure]:
    cats_file = cats_file or os.environ.get("SHAPECHECK_CATS")
    cats = load_cats(cats_file) if cats_file else None
    rng = np.random.default_rng(0)
    X, Y = cats["train"] if cats else (rng.random((209, CAT_DIMS[0])).T, rng.integers(0, 2, 209))
    figures = []
    for dtype in ("float64", "float32"):
        for batch_size in (32, 128, 640) if full else (128,):
            figures += beside_peers(dtype, batch_size)
    return [*figures, beside_bare_products(X, Y), published_run(cats)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cats", metavar="FILE", help="the cat images, as an .npz file")
    parser.add_argument("--full", action="store_true", help="also try other batch sizes")
    args = parser.parse_args()
    show(measure(args.cats, args.full))
