"""The whole network: L layers forward, then the same L layers backward."""

from collections.abc import Sequence

from jaxtyping import Float
from numpy import ndarray

from dnn_reference.activations import ACTIVATIONS
from dnn_reference.costs import LOSSES, Labels, Outputs, cost_backward
from dnn_reference.layers import (
    LayerCache,
    linear_activation_forward,
    linear_backward,
    parameter_gradients,
)
from dnn_reference.options import choose, require
from dnn_reference.regularization import dropout, dropout_backward, l2_backward
from shapecheck.shapes import Caches, Gradients, Parameters, checked


class ForwardPass(list[LayerCache]):
    """The list of caches. It remembers the choices that the backward pass must repeat."""

    def __init__(self, activations: Sequence[str] = (), masks: Sequence[ndarray] = ()) -> None:
        self.activations, self.masks = activations, masks


def layer_activations(L: int, activations: Sequence[str] | None, owner: object = None) -> list[str]:
    """One name for each layer: those given, those that `owner` remembers, or the course's."""
    activations = activations or getattr(owner, "activations", None)
    default = ["relu"] * (L - 1) + ["sigmoid"]
    require(
        activations is None or (not isinstance(activations, str) and len(activations) == L),
        f"activations needs one name for each of the {L} layers, such as {default}",
    )
    return list(activations or default)


@checked
def L_model_forward(
    X: Float[ndarray, "n_x m"],
    parameters: Parameters,
    *,
    activations: Sequence[str] | None = None,
    masks: Sequence[ndarray] = (),
) -> tuple[Outputs, Caches]:
    """A_0 = X, and A_l = g_l(W_l A_(l-1) + b_l). `masks` come from `dropout_masks`."""
    L = len(parameters) // 2
    g = layer_activations(L, activations, parameters)
    require(len(masks) in (0, L - 1), "masks needs one array for each hidden layer")
    A, caches = X, ForwardPass(g, masks)
    for l in range(1, L + 1):
        A, cache = linear_activation_forward(A, parameters[f"W{l}"], parameters[f"b{l}"], g[l - 1])
        caches.append(cache)
        if masks and l < L:
            A = dropout(A, masks[l - 1])
    return A, caches


@checked
def L_model_backward(
    AL: Outputs,
    Y: Labels,
    caches: Caches,
    *,
    activations: Sequence[str] | None = None,
    lambd: float = 0.0,
    input_gradient: bool = True,
) -> Gradients:
    """dW_l, db_l and dA_(l-1) for l from L down to 1. `lambd` is the strength of L2.

    Learning has no use for dA0, which is costly: `input_gradient=False` leaves it out.
    """
    L, m = len(caches), AL.shape[1]
    g = layer_activations(L, activations, caches)
    choose("the last activation", g[-1], LOSSES)
    masks = getattr(caches, "masks", ())
    grads: dict[str, ndarray] = {}
    for l in range(L, 0, -1):
        linear_cache, Z = caches[l - 1]
        if l == L:
            dZ = cost_backward(AL, Y)
        else:
            dA = dropout_backward(grads[f"dA{l}"], masks[l - 1]) if masks else grads[f"dA{l}"]
            dZ = choose("activation", g[l - 1], ACTIVATIONS).backward(dA, Z)
        if l > 1 or input_gradient:
            grads[f"dA{l - 1}"], dW, db = linear_backward(dZ, linear_cache)
        else:
            dW, db = parameter_gradients(dZ, linear_cache)
        grads[f"dW{l}"] = dW + l2_backward(linear_cache[1], lambd, m) if lambd else dW
        grads[f"db{l}"] = db
    return grads
