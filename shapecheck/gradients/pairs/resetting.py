"""Whether whoever uses a layer may be meant to clear it between two calls."""

import dis
from types import CodeType, FunctionType

from shapecheck.gradients.pairs.calls import PairCall
from shapecheck.gradients.signatures import names_in

_EMPTYING = {"clear", "fill", "pop"}


def can_be_reset(call: PairCall) -> bool:
    """Return whether other code assigns or empties an attribute that is not a weight."""
    kind = type(getattr(call.forward, "__self__", call.forward))
    methods = {
        name: member.__code__
        for base in reversed(kind.__mro__)
        for name, member in vars(base).items()
        if isinstance(member, FunctionType) and name != "__init__"
    }
    own = [getattr(f, "__name__", "__call__") for f in (call.forward, call.backward)]
    for name in own:
        own += [n for n in names_in(methods[name]) if n not in own] if name in methods else []
    written = {x for name in own if name in methods for x in names_in(methods[name])}
    others = [code for name, code in methods.items() if name not in own]
    return bool(written & call.set_elsewhere) or any(written & _cleared(code) for code in others)


def _cleared(code: CodeType) -> set[str]:
    """Return the attributes that it sets, unless it works them out from others, as updates do."""
    steps = list(dis.get_instructions(code))
    stored = {str(step.argval) for step in steps if step.opname == "STORE_ATTR"}
    if _EMPTYING & set(code.co_names) or any(step.opname == "STORE_SUBSCR" for step in steps):
        return set(code.co_names)
    is_update = any(step.opname == "BINARY_OP" and step.argrepr in ("-", "-=") for step in steps)
    has_fresh = any(name.startswith("zeros") for name in code.co_names) or any(
        step.opname in ("BUILD_LIST", "BUILD_MAP") for step in steps
    )
    return stored if has_fresh or not is_update else set()
