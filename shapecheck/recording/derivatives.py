"""The chain rule for the commonest operations, exactly. `probing` serves all the others.

A rule takes the adjoint of the result, the result and the operation's own arguments. It returns
one thunk for each leading argument, which gives that argument's adjoint before any broadcast is
undone. A rule that does not cover a form of call raises `NotImplementedError` or `TypeError`.
"""

from collections.abc import Callable, Sequence
from string import ascii_letters
from typing import Any

import numpy as np

from shapecheck.recording.nodes import Array

Thunks = Sequence[Callable[[], Any] | None]
Rule = Callable[..., Thunks]


def _spread(g: Array, a: Array, axis: Any) -> Array:
    """Return a reduction's result with its lost axes back, at length 1."""
    axes = range(a.ndim) if axis is None else np.atleast_1d(axis) % max(a.ndim, 1)
    return g.reshape([1 if index in axes else size for index, size in enumerate(a.shape)])


def _sum(
    g: Array, out: Array, a: Array, axis: Any = None, dtype: Any = None, keepdims: Any = 0
) -> Thunks:
    return [lambda: np.broadcast_to(_spread(g, a, axis), a.shape)]


def _mean(g: Array, out: Array, a: Array, *args: Any, **kwargs: Any) -> Thunks:
    return _sum(g * (out.size / max(a.size, 1)), out, a, *args, **kwargs)


def _average(g: Array, out: Array, a: Array, axis: Any = None, *, keepdims: Any = 0) -> Thunks:
    return _mean(g, out, a, axis)


def _extreme(g: Array, out: Array, a: Array, axis: Any = None, *, keepdims: Any = 0) -> Thunks:
    chosen = a == _spread(out, a, axis)
    return [lambda: chosen * (_spread(g, a, axis) / chosen.sum(axis, keepdims=True))]


def _variance(
    g: Array, out: Array, a: Array, axis: Any = None, *, ddof: int = 0, keepdims: Any = 0
) -> Thunks:
    count = a.size / out.size - ddof
    return [lambda: _spread(g, a, axis) * 2 * (a - a.mean(axis, keepdims=True)) / count]


def _norm(g: Array, out: Array, a: Array, *, axis: Any = None, keepdims: Any = 0) -> Thunks:
    return [lambda: _spread(g / out, a, axis) * a]


def _matmul(g: Array, out: Array, a: Array, b: Array) -> Thunks:
    left, right = (a[None] if a.ndim == 1 else a), (b[:, None] if b.ndim == 1 else b)
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    g = g.reshape(*batch, left.shape[-2], right.shape[-1])
    return [
        lambda: (g @ right.swapaxes(-1, -2))[..., 0 if a.ndim == 1 else slice(None), :],
        lambda: (left.swapaxes(-1, -2) @ g)[..., 0 if b.ndim == 1 else slice(None)],
    ]


def _dot(g: Array, out: Array, a: Array, b: Array) -> Thunks:
    if a.ndim == 0 or b.ndim == 0:
        return [lambda: g * b, lambda: g * a]
    return _matmul(g, out, a, b) if b.ndim <= 2 else _tensordot(g, out, a, b, (-1, -2))


def _tensordot(g: Array, out: Array, a: Array, b: Array, axes: Any = 2) -> Thunks:
    if isinstance(axes, int):
        axes = range(-axes, 0), range(axes)
    left, right = ascii_letters[: a.ndim], list(ascii_letters[a.ndim : a.ndim + b.ndim])
    for i, j in zip(*(np.atleast_1d(side) for side in axes), strict=True):
        right[j] = left[i]
    kept = [x for x in (*left, *right) if (x in left) != (x in right)]
    return _einsum(g, out, f"{left},{''.join(right)}->{''.join(kept)}", a, b)[1:]


def _einsum(g: Array, out: Array, formula: str, *operands: Array, optimize: Any = 0) -> Thunks:
    inputs, arrow, result = str(formula).replace(" ", "").partition("->")
    terms = inputs.split(",")
    if "." in inputs or any(len(set(term)) < len(term) for term in terms):
        raise NotImplementedError
    result = result if arrow else "".join(sorted(x for x in "".join(terms) if inputs.count(x) == 1))

    def adjoint(index: int) -> Array:
        # The operand's ones keep an axis that no other term has.
        arrays = [np.ones_like(a) if i == index else a for i, a in enumerate(operands)]
        return np.asarray(
            np.einsum(f"{result},{inputs}->{terms[index]}", g, *arrays, optimize=True)
        )

    return [None, *(lambda index=index: adjoint(index) for index in range(len(terms)))]


def _transpose(g: Array, out: Array, a: Array, *axes: Any, **named: Any) -> Thunks:
    order = named.get("axes", axes[0] if len(axes) == 1 else axes or None)
    return [lambda: g.T if order is None else g.transpose(np.argsort(np.ravel(order) % a.ndim))]


def _reshape(g: Array, out: Array, a: Array, *args: Any, order: str = "C", **kwargs: Any) -> Thunks:
    if order != "C" or out.size != a.size or any(isinstance(x, str) and x == "F" for x in args):
        raise NotImplementedError
    return [lambda: g.reshape(a.shape)]


def _power(g: Array, out: Array, a: Array, b: Array) -> Thunks:
    return [lambda: g * b * a ** (b - 1), lambda: g * out * np.log(a)]


def _larger(g: Array, out: Array, a: Array, b: Array) -> Thunks:
    """Return the thunks of a maximum or a minimum. At a tie, a constant gets the adjoint."""
    first = out != b if a.size >= b.size else out == a
    return [lambda: g * first, lambda: g * ~first]


def _softmax(g: Array, out: Array, a: Array, axis: Any = None) -> Thunks:
    return [lambda: out * (g - (g * out).sum(axis, keepdims=True))]


_SAME_ELEMENTS = (
    "reshape ravel flatten squeeze expand_dims atleast_1d atleast_2d copy array asarray asanyarray "
    "ascontiguousarray asfarray asmatrix matrix astype float float32 float64 longdouble item "
    "values to_numpy nan_to_num"
)
RULES: dict[str, Rule] = dict.fromkeys(_SAME_ELEMENTS.split(), _reshape) | {
    "add": lambda g, out, a, b: [lambda: g, lambda: g],
    "sub": lambda g, out, a, b: [lambda: g, lambda: -g],
    "mul": lambda g, out, a, b: [lambda: g * b, lambda: g * a],
    "truediv": lambda g, out, a, b: [lambda: g / b, lambda: -g * out / b],
    "neg": lambda g, out, a: [lambda: -g],
    "pow": _power,
    "square": lambda g, out, a: [lambda: 2 * g * a],
    "sqrt": lambda g, out, a: [lambda: g / (2 * out)],
    "abs": lambda g, out, a: [lambda: g * np.sign(a)],
    "exp": lambda g, out, a: [lambda: g * out],
    "log": lambda g, out, a: [lambda: g / a],
    "tanh": lambda g, out, a: [lambda: g * (1 - out**2)],
    "expit": lambda g, out, a: [lambda: g * out * (1 - out)],
    "softmax": _softmax,
    "maximum": _larger,
    "minimum": _larger,
    "clip": lambda g, out, a, *bounds, **named: [lambda: g * (out == a)],
    "where": lambda g, out, c, a, b: [None, lambda: g * (c != 0), lambda: g * (c == 0)],
    # Rounding a cost to print it is not meant to make it flat.
    "round": lambda g, out, a, digits=0, decimals=0: [lambda: g * bool(digits or decimals)],
    "sum": _sum,
    "builtin_sum": lambda g, out, a, start=0: [lambda: np.broadcast_to(g, a.shape), lambda: g],
    "mean": _mean,
    "average": _average,
    "max": _extreme,
    "min": _extreme,
    "var": _variance,
    "std": lambda g, out, *args, **kwargs: _variance(g / (2 * out), out, *args, **kwargs),
    "norm": _norm,
    "matmul": _matmul,
    "dot": _dot,
    "inner": lambda g, out, a, b: _tensordot(g, out, a, b, (-1, -1)),
    "outer": lambda g, out, a, b: [
        lambda: (g @ b.ravel()).reshape(a.shape),
        lambda: (a.ravel() @ g).reshape(b.shape),
    ],
    "tensordot": _tensordot,
    "einsum": _einsum,
    "transpose": _transpose,
}
SAME_ELEMENTS = frozenset([*_SAME_ELEMENTS.split(), "transpose"])


def unbroadcast(g: Any, shape: tuple[int, ...]) -> Array:
    """Return the adjoint of an operand, from that of what it was broadcast to."""
    g = np.asarray(g)
    if g.shape == shape:
        return g  # type: ignore[no-any-return]
    if g.ndim < len(shape):
        g = g.reshape((1,) * (len(shape) - g.ndim) + g.shape)
    extra = g.ndim - len(shape)
    axes = [*range(extra), *(extra + axis for axis, size in enumerate(shape) if size == 1)]
    return np.asarray(g.sum(axis=tuple(axes))).reshape(shape)
