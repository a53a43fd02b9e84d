"""Is the gradient check right, and is it fast?

    python -m benchmarks.gradients [--full]

By default each setting and each bug gets 100 seeds, a bug's being spread over the settings, and
the peers get 3. With --full each bug gets 100 seeds at every setting, and the peers get 100.
"""

import statistics
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from benchmarks.gradients_peers import PEERS, accepts
from benchmarks.harness import Figure, race, show
from tests.support.gradient_networks import BUGS, SETTINGS, Network, Setting, check, is_named

# A seed also draws the widths, m and the data. The check was developed on seeds below this one.
FIRST_SEED = 100_000
CAT = ([12288, 20, 7, 5, 1], 209)
TIMED = (([4, 5, 3, 1], 7), ([64, 32, 16, 1], 50), CAT)
_FAST_MODE = "torch gradcheck, fast mode"

Cases = Iterator[tuple[Network, int]]


def correct_cases(seeds: int) -> Cases:
    for setting in SETTINGS.values():
        for seed in range(FIRST_SEED, FIRST_SEED + seeds):
            yield Network(setting, seed), seed


def buggy_cases(seeds: int) -> Cases:
    """Each bug's seeds go round the settings."""
    settings = list(SETTINGS.values())
    for offset, bug in enumerate(BUGS):
        for seed in range(FIRST_SEED, FIRST_SEED + seeds):
            yield Network(settings[(seed + offset) % len(settings)], seed, bug), seed


def _accuracy(full: bool) -> Iterator[Figure]:
    correct = Counter(check(*case).verdict for case in correct_cases(100))
    buggy, named = Counter[str](), 0
    for network, seed in buggy_cases(100 * len(SETTINGS) if full else 100):
        report = check(network, seed)
        buggy[report.verdict] += 1
        named += is_named(network, report)
    alarms, misses = _peer_errors(100 if full else 3)
    detail = f"of {correct.total()}, in {len(SETTINGS)} settings; {alarms}"
    yield Figure("false alarms", correct["fail"], "at most", 0, "", detail)
    detail = f"of {buggy.total()}, with {len(BUGS)} bugs; {misses}"
    yield Figure("missed bugs", buggy["pass"], "at most", 0, "", detail)
    for name, counts in (("correct", correct), ("buggy", buggy)):
        share = 100 * counts["unchecked"] / counts.total()
        yield Figure(f"undecided on {name} code", share, "at most", 2, "%")
    yield Figure("bugs named, in one finding", 100 * named / buggy.total(), "at least", 85, "%")


def _peer_errors(seeds: int) -> Iterator[str]:
    for cases, wrong in ((correct_cases, False), (buggy_cases, True)):
        networks = [network for network, _ in cases(seeds)]
        counts = {
            name: sum(accepts(peer, network) == wrong for network in networks)
            for name, peer in PEERS.items()
        }
        listed = "; ".join(f"{name} {count}" for name, count in counts.items())
        yield f"peers, of {len(networks)}: {listed}"


def _timed_network(dims: list[int], m: int, seed: int, bug: str = "") -> Network:
    """As the course starts it: zero biases, and for the cat network pixels from 0 to 1."""
    network = Network(Setting(biases=0), seed, bug, dims, m)
    network.parameters = {name: value / 2**0.5 for name, value in network.parameters.items()}
    if (dims, m) == CAT:
        network.X = np.random.default_rng(seed).random(network.X.shape)
    return network


def _times(network: Network, seed: int, rounds: int, peer: bool = False) -> dict[str, float]:
    contenders = {
        "cost": partial(network.cost, network.parameters),
        "check": partial(check, network, seed),
    }
    return race(contenders | ({"torch": PEERS[_FAST_MODE](network)} if peer else {}), rounds)


def _median(name: str, values: Iterable[float], bound: str, target: float, detail: str) -> Figure:
    values = sorted(values)
    detail = f"median of {len(values)} seeds, from {values[0]:.3g} to {values[-1]:.3g}{detail}"
    return Figure(name, statistics.median(values), bound, target, "x", detail)


def _speed() -> Iterator[Figure]:
    for dims, m in TIMED:
        name = f"speed-up of a passing check over torch's fast mode, {dims}"
        runs = []
        for seed in range(FIRST_SEED, FIRST_SEED + 9):
            network = _timed_network(dims, m, seed)
            # Where torch raises a false alarm, it falls back to its slow mode: no fair race.
            on_kink = any((Z == 0).any() for Z in network.forward(network.parameters)[1])
            peer = _FAST_MODE in PEERS and not on_kink
            runs.append(_times(network, seed, 3 if (dims, m) == CAT else 30, peer))
        if raced := [run for run in runs if "torch" in run]:
            ours, theirs = (statistics.median(r[k] for r in raced) for k in ("check", "torch"))
            detail = f"; {ours * 1e3:.2f} ms and {theirs * 1e3:.2f} ms"
            yield _median(name, (r["torch"] / r["check"] for r in raced), "at least", 2, detail)
        else:
            yield Figure(name, None, "at least", 2, detail="torch is not installed")
    name = "a passing check of the cat network, in cost evaluations"
    yield _median(name, (run["check"] / run["cost"] for run in runs), "at most", 14, "")
    yield _diagnosis_time()


def _diagnosis_time() -> Figure:
    ratios = {}
    for bug in (bug for bug in BUGS if "square" not in bug):
        times = _times(_timed_network(*CAT, FIRST_SEED, bug), FIRST_SEED, rounds=2)
        ratios[bug] = times["check"] / times["cost"]
    worst = max(ratios, key=ratios.__getitem__)
    detail = (
        f"{worst}; the median of {len(ratios)} bugs is {statistics.median(ratios.values()):.0f}"
    )
    name = "the slowest diagnosis of the cat network, in cost evaluations"
    return Figure(name, ratios[worst], "at most", 150, "x", detail)


def measure(full: bool = False) -> list[Figure]:
    return [*_speed(), *_accuracy(full)]


if __name__ == "__main__":
    show(measure("--full" in sys.argv[1:]))
