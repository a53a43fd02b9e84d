"""Why depth helps: parity as a deep circuit and a shallow one, then a first layer's features.

python examples/why_depth.py [--bits N] [--plot FILE]
"""

import argparse
import itertools
from importlib.util import find_spec

import numpy as np

import dnn_reference as dnn

Layer = tuple[np.ndarray, np.ndarray]  # W and b. On bits, a ReLU unit can be an AND or an OR gate.

CAVEAT = """\
The exponential bound holds for circuits of AND and OR gates with one hidden
layer, not for every shallow network. Units with other weights can count the
ones, and then n of them are enough: that is the last column."""


def xor_tree(n: int) -> list[Layer]:
    """Halve the wires until one is left: a XOR b = (a AND NOT b) OR (b AND NOT a)."""
    layers = []
    while n > 1:
        pairs, odd = divmod(n, 2)
        ands, ors = np.zeros((n, n)), np.zeros((pairs + odd, n))
        ands[: 2 * pairs, : 2 * pairs] = np.kron(np.eye(pairs), [[1, -1], [-1, 1]])
        ors[:pairs, : 2 * pairs] = np.kron(np.eye(pairs), [[1, 1]])
        if odd:  # the wire with no partner passes straight through
            ands[-1, -1] = ors[-1, -1] = 1
        layers += [(W, np.zeros((len(W), 1))) for W in (ands, ors)]
        n = pairs + odd
    return layers


def and_layer(n: int) -> list[Layer]:
    """One AND unit for each input that has an odd number of ones, and an OR over them all."""
    odd = np.array([bits for bits in all_inputs(n).T if bits.sum() % 2])
    ands = (2 * odd - 1, 1 - odd.sum(axis=1, keepdims=True))
    return [ands, (np.ones((1, len(odd))), np.zeros((1, 1)))]


def counting_layer(n: int) -> list[Layer]:
    """Unit k is max(0, ones - k). The output zigzags between 0 and 1 as the count grows."""
    k = np.arange(n, dtype=float).reshape(n, 1)
    turns = np.where(k == 0, 1, 2 * (-1) ** k)
    return [(np.ones((n, n)), -k), (turns.T, np.zeros((1, 1)))]


def all_inputs(n: int) -> np.ndarray:
    return np.array(list(itertools.product([0.0, 1.0], repeat=n))).T


def computes_parity(layers: list[Layer], n: int) -> bool:
    A = X = all_inputs(n)
    for W, b in layers:
        A, _ = dnn.linear_activation_forward(A, W, b, "relu")
    return np.array_equal(A, X.sum(axis=0, keepdims=True) % 2)


def compare_circuits(most_bits: int) -> None:
    print("Hidden units that compute the parity of n bits")
    print(f"{'n':>3} {'XOR tree (layers)':>19} {'one AND layer':>15} {'counting':>10}")
    for n in range(2, most_bits + 1):
        circuits = [xor_tree(n), and_layer(n), counting_layer(n)]
        if not all(computes_parity(layers, n) for layers in circuits):
            raise SystemExit(f"a circuit for {n} bits is wrong")
        tree, ands, counting = (sum(len(W) for W, _ in layers[:-1]) for layers in circuits)
        print(f"{n:>3} {f'{tree} ({len(circuits[0])})':>19} {ands:>15} {counting:>10}")
    print(f"Each circuit is right on all of its 2^n inputs.\n\n{CAVEAT}\n")


def first_layer_features() -> np.ndarray:
    """Train on 8 by 8 digits. A row of W1, folded into an image, is what that unit responds to."""
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    X, labels = images[order].T / 16, labels[order]
    parameters, _ = dnn.train(
        X[:, :1400],
        labels[:1400],
        [64, 16, 16, 10],
        activations=["tanh", "relu", "softmax"],
        optimizer="adam",
        learning_rate=0.01,
        epochs=40,
        batch_size=128,
        lambd=0.2,  # shrinks the random starting weights away, which leaves what was learned
    )
    accuracy = np.mean(dnn.predict(X[:, 1400:], parameters) == labels[1400:])
    print(f"A [64, 16, 16, 10] network reads {accuracy:.0%} of held-out digits.")
    W1 = parameters["W1"]
    return W1[np.argsort(-np.linalg.norm(W1, axis=1))].reshape(-1, 8, 8)


def print_features(features: np.ndarray) -> None:
    print("Its strongest first-layer units: ink on # excites one, and ink on - quiets it.")
    marks = [np.select([f > f.std(), f < -f.std()], ["# ", "- "], ". ") for f in features[:4]]
    for row in range(8):
        print("   ".join("".join(unit[row]) for unit in marks).rstrip())


def plot_features(features: np.ndarray, file: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 2.6), layout="constrained")
    figure.suptitle(
        "Each first-layer unit: ink on a red pixel excites it, and ink on a blue one quiets it"
    )
    limit = np.abs(features).max()
    for axes, feature in zip(figure.subplots(2, 8).flat, features, strict=True):
        axes.imshow(feature, cmap="RdBu_r", vmin=-limit, vmax=limit)
        axes.set(xticks=[], yticks=[])
    figure.savefig(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bits", type=int, default=10, choices=range(2, 13), metavar="2..12")
    parser.add_argument("--plot", metavar="FILE", help="also save the features as a picture")
    args = parser.parse_args()
    if args.plot and not find_spec("matplotlib"):
        parser.error('--plot needs matplotlib: pip install ".[plot]"')
    compare_circuits(args.bits)
    if not find_spec("sklearn"):
        raise SystemExit('The digit images come with scikit-learn: pip install ".[plot]"')
    features = first_layer_features()
    print_features(features)
    if args.plot:
        plot_features(features, args.plot)


if __name__ == "__main__":
    main()
