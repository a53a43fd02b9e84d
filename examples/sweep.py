"""Idea, code, experiment: change one hyperparameter at a time, and keep what works best.

python examples/sweep.py [--iterations N] [--plot FILE]
"""

import argparse
from importlib.util import find_spec
from typing import Any

import numpy as np

import dnn_reference as dnn

FIRST_GUESS = {"learning_rate": 0.003, "hidden_layers": 1, "activation": "sigmoid"}
IDEAS = {
    "activation": ["sigmoid", "tanh", "relu"],
    "learning_rate": [0.0003, 0.003, 0.03],
    "hidden_layers": [0, 1, 3],
}

Data = tuple[np.ndarray, np.ndarray]
Curves = dict[Any, list[float]]


def spirals(m: int, seed: int) -> Data:
    """Two arms that wind around each other, which no straight line can part."""
    rng = np.random.default_rng(seed)
    Y, radius = rng.integers(0, 2, (1, m)), rng.uniform(0.2, 2, (1, m))
    angle = 5 * radius + np.pi * Y
    return radius * np.vstack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.05, (2, m)), Y


def experiment(settings: dict[str, Any], iterations: int) -> tuple[Any, list[float]]:
    depth = settings["hidden_layers"]
    return dnn.train(
        *spirals(300, seed=0),
        [2, *[12] * depth, 1],
        activations=[settings["activation"]] * depth + ["sigmoid"],
        learning_rate=settings["learning_rate"],
        optimizer="adam",
        num_iterations=iterations,
    )


def accuracy(parameters: Any, data: Data) -> float:
    X, Y = data
    return float(np.mean(dnn.predict(X, parameters) == Y))


def sweep(iterations: int) -> dict[str, Curves]:
    # Choices are made on one set of unseen points, and the winner is scored on another.
    validation, test = spirals(500, seed=1), spirals(500, seed=2)
    best, curves = dict(FIRST_GUESS), {}
    for name, values in IDEAS.items():
        runs = {value: experiment(best | {name: value}, iterations) for value in values}
        scores = {value: accuracy(runs[value][0], validation) for value in values}
        best[name] = max(values, key=scores.__getitem__)
        curves[name] = {value: costs for value, (_, costs) in runs.items()}
        print(f"{name:<15} {'cost, from first to last':<29} validation accuracy")
        for value, costs in curves[name].items():
            curve = " ".join(
                f"{costs[i]:.3f}" for i in np.linspace(0, -1 + len(costs), 5, dtype=int)
            )
            print(
                f"  {value!s:<13} {curve} {scores[value]:.0%}{'  <- kept' * (value == best[name])}"
            )
    winner, _ = experiment(best, iterations)
    print(f"\nBest: {best}\nTest accuracy: {accuracy(winner, test):.0%}")
    return curves


def plot_curves(curves: dict[str, Curves], file: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.2), layout="constrained")
    panels = figure.subplots(1, len(curves), sharey=True)
    for axes, (name, runs) in zip(panels, curves.items(), strict=True):
        for (value, costs), style in zip(runs.items(), [":", "--", "-"], strict=True):
            axes.plot(costs, style, label=str(value))
        axes.set(title=name, xlabel="iteration", ylim=(0, 1))
        axes.legend()
    panels[0].set_ylabel("training cost")
    figure.savefig(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--iterations", type=int, default=400, metavar="N")
    parser.add_argument("--plot", metavar="FILE", help="also save the cost curves as a picture")
    args = parser.parse_args()
    if args.iterations < 1:
        parser.error("--iterations must be at least 1")
    if args.plot and not find_spec("matplotlib"):
        parser.error('--plot needs matplotlib: pip install ".[plot]"')
    curves = sweep(args.iterations)
    if args.plot:
        plot_curves(curves, args.plot)


if __name__ == "__main__":
    main()
