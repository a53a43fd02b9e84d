"""Compare two factors, write one, and name the mistake that it shows."""

import math
from collections.abc import Iterable
from functools import partial

_LEEWAY = 3e-3  # an epsilon in the cost blurs a factor by up to this share


def same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=_LEEWAY) and math.isclose(a - 1, b - 1, rel_tol=0.05)


def whole_ratio(factor: float) -> int | None:
    """Return n, where the factor is n or 1/n, of either sign."""
    size = max(abs(factor), 1 / abs(factor))
    leeway = 0.0 if round(factor) == 1 else min(_LEEWAY * size, 0.1)
    return round(size) if abs(size - round(size)) <= max(leeway, 1e-6) else None


def factor_text(factor: float) -> str:
    whole = whole_ratio(factor)
    if whole and whole > 1 and abs(factor) < 1:
        return f"{'-' * (factor < 0)}1/{whole}"
    return f"{factor:.4g}" if abs(factor - 1) > 0.01 else f"{factor:.6g}"


def factor_rule(factor: float, counts: Iterable[int], tolerance: float = 2e-3) -> str:
    """Return the rule for a gradient that is this multiple of the true one, given what m may be."""
    is_near = partial(math.isclose, factor, rel_tol=tolerance)
    averaged = {m for m in counts if m > 1}
    if any(map(is_near, averaged)):
        return "missing-average"
    if any(is_near(1 / m) for m in averaged):
        return "extra-average"
    return "wrong-sign" if is_near(-1) else "wrong-factor"
