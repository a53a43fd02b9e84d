"""Other gradient checkers, each with its default settings, on the same NumPy functions."""

import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np

from tests.support.gradient_networks import Array, Network

Verdict = Callable[[], bool]  # True accepts the gradient


def _pair(network: Network) -> tuple[Callable[..., float], Callable[..., list[Array]]]:
    """Cost and gradient over a list of arrays. Dropout is held fixed for the peers, by hand."""
    names = list(network.parameters)

    def call(function: Callable[..., Any], arrays: Any) -> Any:
        if network.setting.keep < 1:
            np.random.seed(0)
        return function(dict(zip(names, arrays, strict=True)))

    def gradient(*arrays: Array) -> list[Array]:
        grads = call(network.gradient, arrays)
        return [grads[f"d{name}"] for name in names]

    return lambda *arrays: call(network.cost, arrays), gradient


def _start(network: Network) -> list[Array]:
    return [value.astype(np.float64) for value in network.parameters.values()]


def _flat(network: Network) -> tuple[Callable[[Array], float], Callable[[Array], Array], Array]:
    cost, gradient = _pair(network)
    start = _start(network)
    cuts = np.cumsum([array.size for array in start])[:-1]

    def split(x: Array) -> list[Array]:
        return [part.reshape(a.shape) for part, a in zip(np.split(x, cuts), start, strict=True)]

    def join(arrays: list[Array]) -> Array:
        return np.concatenate([np.ravel(array) for array in arrays])

    return lambda x: cost(*split(x)), lambda x: join(gradient(*split(x))), join(start)


def course_loop(network: Network) -> Verdict:
    cost, gradient, x = _flat(network)

    def verdict() -> bool:
        claimed = gradient(x)
        slopes = np.array([(cost(x + e) - cost(x - e)) / 2e-7 for e in 1e-7 * np.eye(x.size)])
        norm = np.linalg.norm
        return not norm(claimed - slopes) / (norm(claimed) + norm(slopes)) > 2e-7

    return verdict


def scipy_check_grad(network: Network) -> Verdict:
    """It returns a number and no verdict. We accept 1e-5 of the gradient's length."""
    from scipy.optimize import check_grad

    cost, gradient, x = _flat(network)
    return lambda: bool(check_grad(cost, gradient, x) <= 1e-5 * np.linalg.norm(gradient(x)))


def torch_gradcheck(network: Network, fast: bool = False) -> Verdict:
    import torch

    cost, gradient = _pair(network)

    class Cost(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *tensors: Any) -> Any:
            ctx.save_for_backward(*tensors)
            return torch.tensor(cost(*(t.detach().numpy() for t in tensors)), dtype=torch.float64)

        @staticmethod
        def backward(ctx: Any, upstream: Any) -> Any:
            grads = gradient(*(tensor.detach().numpy() for tensor in ctx.saved_tensors))
            return tuple(upstream * torch.as_tensor(grad) for grad in grads)

    torch.set_num_threads(1)
    inputs = tuple(torch.tensor(array, requires_grad=True) for array in _start(network))
    return lambda: torch.autograd.gradcheck(
        Cost.apply, inputs, fast_mode=fast, raise_exception=False
    )


def jax_check_grads(network: Network) -> Verdict:
    import jax
    from jax.test_util import check_grads

    jax.config.update("jax_enable_x64", True)
    cost, gradient = _pair(network)

    @jax.custom_vjp
    def function(*arrays: Any) -> Any:
        return np.float64(cost(*map(np.asarray, arrays)))

    function.defvjp(
        lambda *arrays: (function(*arrays), arrays),
        lambda arrays, up: tuple(np.asarray(up) * g for g in gradient(*map(np.asarray, arrays))),
    )
    start = tuple(_start(network))
    return lambda: check_grads(function, start, order=1, modes=["rev"]) is None


_PEERS: dict[str, tuple[str, Callable[[Network], Verdict]]] = {
    "torch gradcheck": ("torch", torch_gradcheck),
    "torch gradcheck, fast mode": ("torch", lambda network: torch_gradcheck(network, fast=True)),
    "jax check_grads": ("jax", jax_check_grads),
    "scipy check_grad": ("scipy", scipy_check_grad),
    "the course's loop": ("numpy", course_loop),
}
PEERS = {
    name: peer for name, (package, peer) in _PEERS.items() if importlib.util.find_spec(package)
}


def accepts(peer: Callable[[Network], Verdict], network: Network) -> bool:
    """Any exception counts as a rejection, as it would in a test."""
    try:
        with np.errstate(all="ignore"):
            return peer(network)()
    except Exception:
        return False
