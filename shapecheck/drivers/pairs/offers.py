"""What a parameter of a layer may be given, ordered by its name and by what is done with it."""

from __future__ import annotations

import ast
import re
from inspect import Parameter
from typing import Any, Literal, NamedTuple

from shapecheck.drivers.functions import Function
from shapecheck.drivers.names import role_in, spelling
from shapecheck.drivers.pairs import collaborators
from shapecheck.drivers.pairs.finding import FunctionPair
from shapecheck.drivers.pairs.layouts import InputLayout
from shapecheck.drivers.usage import Usage
from shapecheck.gradients.pairs.binding import LABELS_NAME

Kind = Literal[
    "default",
    "value",
    "size",
    "sizes",
    "array",
    "made",
    "object",
    "below",
    "keys",
    "fields",
    "tokens",
]


class Offer(NamedTuple):
    kind: Kind
    what: Any = None  # a value; axes such as "n o"; what is made; a class; or a dict's keys

    @property
    def is_tuple(self) -> bool:
        return self.kind == "sizes" or isinstance(self.what, tuple)


DEFAULT, NONE = Offer("default"), Offer("value")
INPUT, LABELS = Offer("made", "input"), Offer("made", "labels")
TESTING = re.compile(r"test|eval|infer|predict|valid")
_SIZE = r"(size|dim\w*|shape|n|num|number|count|len|length|channels?|ch|c|depth|features?|units?)"

# Each pattern is searched for in "_words_like_this_". The first that is found decides.
_ROLES = {
    "stride": r"_(strides?|s|step)_",
    "pad": r"_(pad|padding|p)_(size_|[hw]_)?$",
    "dilation": r"_dilat",
    "groups": r"_groups?_",
    "heads": r"_heads_|_(n|num)_head_|nhead|^_h_$",
    "training": r"_(is_)?train(ing)?_(flg_|flag_|mode_)?$",
    "mask": r"_mask_",
    "epsilon": r"_eps",
    "truncation": r"trunc|bptt",
    "drop": r"_(drop\w*|keep|prob\w*|ratio|p|rate)_(?<!learning_rate_)(?<!learn_rate_)",
    "rate": r"_(lr|eta|alpha|learn\w*|slope|scale|std)_",
    "momentum": r"momentum|_decay_|^_beta_\d",
    "penalty": r"_(reg\w*|lam\w*|l_[12])_",
    "examples": r"_batch_?(size)?_|^_m_$",
    "steps": r"_(seq\w*|time\w*|max_len\w*|block_size|context)_",
    "filters": r"_(n|num|nb|no|number|of)_(filters?|kernels?|f)_|_(filters|kernels)_$"
    r"|_(filter|kern(el)?)s?(_n|_?num|_?count)",
    "window": r"_(kern|kernel|filter|pool|window|field|ksize|fsize|kh|kw|fh|fw)_|^_[kf]_",
    "shape": r"_shape_|^_(x|in|input|img|image)_dims?_$",
    "side": r"_(height|width|rows|cols)_|_(img|image)_size_",
    "in": rf"_(in|ins|inputs?|inplanes|prev|x|vocab\w*|word|model|embeddings|features?)_"
    rf"|^_{_SIZE}_$|^_d_$",
    "out": r"_(out\w*|hid\w*|units?|neurons?|nodes|class\w*|emb\w*|y|h|a|ff|k|v|depth)_",
}
_TOKENS = re.compile(r"_(idx\w*|ids?|ind\w*|tokens?|words?|contexts?|cent\w+|neg\w*|pos\w*)_")
_SETTINGS = re.compile(r"conf|cfg|args|opt(ion)?s?$|param|setting|hp")
_OUTPUT = re.compile(r"pred|hat|out|prob|logit|score")
_BIAS = re.compile(r"^_(b\w?|bias\w*|gamma|beta|g|gain|scale|shift)_|_bias")
_DERIVATIVE = re.compile("prime|deriv|grad|back|^d|_d$")
_GAIN = re.compile("gamma|beta|gain|scale|shift")
_WEIGHT = re.compile(r"^_(w\w{0,3}|u\w?|v|r\w|theta|table)_|_(weights?|kernels?|filters?|filt)_$")
_STATE = re.compile(
    r"^_(prev_)?(h|c|a|s|hidden|state|cell)_?(0|prev|t|state|init|old)?_(1_)?$|hprev"
)
_RECURRENT = re.compile(r"^_(wh|whh|waa|v|wa|wya?|why|w_hh?|w_rec\w*|u\w|u_\w)_$")

_WEIGHTS = ["n g*o", "g*o n", "o g*o", "g*o o", "o o+n", "o+n g*o", "g*o o+n", "n o", "o o", "n n"]
_FILTERS = ["o n k k", "k k n o", "o k k n", "o k k", "n o k k", "o n k", "k k n", "k k", "k"]
_BIASES = [
    "g*o",
    "g*o 1",
    "1 g*o",
    "n",
    "n 1",
    "1 n",
    "o",
    "o 1",
    "1 1 1 o",
    "1 n 1 1",
    "1 o 1 1",
    "1",
]
_STATES = ["m o", "o m", "o 1", "o", "1 o"]


def role_of(name: str, pair: FunctionPair) -> str | None:
    spelt = spelling(name)
    if spelt == "_p_" and "drop" in pair.words:
        return "drop"
    if name == "G":
        return "groups"
    beside = [spelling(p.name) for p in pair.constructor.parameters] if pair.constructor else []
    has_window = any(role_in(_ROLES, each) == "window" for each in beside)
    if spelt in ("_size_", "_shape_") and "pool" in pair.words:
        return "shape" if has_window and spelt == "_shape_" else "window"
    if (
        spelt == "_size_"
        and not has_window
        and any(re.search(_ROLES["filters"], x) for x in beside)
    ):
        return "window"
    if re.fullmatch("_(in|out)(put)?_shape_", spelt) and {"_out_shape_", "_output_shape_"} & {
        *beside
    }:
        return "in" if "_in" in spelt else "out"
    if spelt in ("_units_", "_unit_") and any(
        each != spelt and re.search(_ROLES["in"], each) for each in beside
    ):
        return "out"  # another parameter has the size of the input
    return role_in(_ROLES, name)


def is_labels(name: str) -> bool:
    return bool(LABELS_NAME.search(name.lower().strip("_"))) and not _OUTPUT.search(name.lower())


def _values(*values: Any) -> list[Offer]:
    return [Offer("value", value) for value in values]


def _sizes(*texts: str) -> list[Offer]:
    """Return an offer of a size for each text, or of a tuple where it has a comma."""
    return [Offer("sizes", t.replace(",", " ")) if "," in t else Offer("size", t) for t in texts]


def _by_role(role: str | None, pair: FunctionPair, layout: InputLayout) -> list[Offer]:
    example = ",".join(axis for axis in layout.axes.split() if axis != "m") + ","
    shapes = _sizes(example, layout.axes.replace(" ", ",") + ",", "n,o", "n", "o", "o,")
    steps = _sizes("k", "k,k") if "pool" in pair.words else []
    by_role = {
        "stride": steps + _values(1, (1, 1)),
        "pad": _values(*[0] * ("pool" in pair.words), 1, (1, 1), 0, "same", "valid"),
        "dilation": _values(1, (1, 1)),
        "groups": _values(1),
        "heads": _values(2, 1),
        "training": _values(True),
        "mask": [
            *_values(None),
            *(Offer("made", axes) for axes in ("T T", "m T T", "m 1 T T", "m T")),
        ],
        "epsilon": _values(1e-5),
        "truncation": _values(100),
        "drop": _values(0.25),  # a whole number of units, for a mask that counts them
        "rate": _values(0.1),
        "momentum": _values(0.9),
        "penalty": _values(0.0),
        "examples": _sizes("m"),
        "steps": _sizes("T", "m"),
        "filters": _sizes("o"),
        "window": _sizes("k", "k,k", "o", "o,n,k,k", "k,k,n,o", "o,k,k", "k,k,n"),
        "shape": shapes,
        "side": _sizes("H", "k", "n", "o"),
        "in": _sizes("n", "o", "H") + shapes[:2],
        "out": _sizes("o", "n"),
    }
    return by_role.get(role or "", [])


def _arrays(name: str, layout: InputLayout, pair_words: str) -> list[Offer]:
    """Return the shapes of its own kind only: a broadcast lets many a wrong one run."""
    spelt, is_by_column = spelling(name), layout.is_by_column
    weights = [*_FILTERS * ("H" in layout.axes), *_WEIGHTS]
    weights.sort(key=lambda axes: is_by_column and axes.startswith(("n ", "o+n")))
    weights.sort(key=lambda axes: bool(_RECURRENT.search(spelt)) and "n" in axes)
    biases = [axes for axes in _BIASES if len(axes.split()) <= max(layout.rank, 2)]
    biases.sort(key=lambda axes: is_by_column != (axes[1:] in ("*o 1", " 1")))
    biases.sort(key=lambda axes: bool(_GAIN.search(spelt)) and axes not in ("n", "n 1"))
    state = " ".join(axis for axis in layout.axes.replace("n", "o").split() if axis != "T")
    states = [state or "o", *_STATES, layout.axes]
    if spelt in ("_v_", "_k_") and "atten" in pair_words:
        order = [layout.axes]
    elif _STATE.search(spelt):
        order = states
    elif _BIAS.search(spelt):
        order = biases
    else:
        order = weights if _WEIGHT.search(spelt) else [layout.axes, *weights, *biases, *states]
    return [Offer("array", axes) for axes in dict.fromkeys(order)]


def of_attribute(name: str, pair: FunctionPair, layout: InputLayout) -> list[Offer]:
    """Return the arrays for a weight that the constructor leaves to whoever uses the layer."""
    is_weight = _WEIGHT.search(spelling(name)) or _BIAS.search(spelling(name))
    is_read = name in pair.forward.attributes - pair.forward.stores
    return _arrays(name, layout, pair.words)[:10] if is_weight and is_read else []


def of_input_shape(name: str, pair: FunctionPair, layout: InputLayout) -> list[Offer]:
    """Return the sizes for an attribute that the layer reads, and that only its network sets."""
    assert pair.owner is not None
    methods = pair.outline.methods[pair.owner].values()
    is_own = any(name in method.stores for method in methods if method.name != "__init__")
    is_input = re.fullmatch(rf"_(in|inputs?)_{_SIZE}_", spelling(name))
    return _by_role(role_of(name, pair), pair, layout) if is_input and not is_own else []


def _is_array(name: str, usage: Usage | None, is_input: bool) -> bool:
    spelt = spelling(name)
    if usage and (usage.has("operand") or usage.has("array")):
        return True
    if usage and (usage.has("size") or usage.has("count") or usage.has("flag")):
        return False
    is_weight = bool(_WEIGHT.search(spelt) or _BIAS.search(spelt))
    return (is_weight and not spelt.endswith(("_size_", "_dim_"))) or (
        is_input and bool(_STATE.search(spelt))
    )


def strings_in(functions: list[Function]) -> list[str]:
    """Return the strings that the functions compare with, those for training first."""
    tests = (n for f in functions for n in f.nodes if isinstance(n, ast.Compare | ast.MatchValue))
    found = [n.value for test in tests for n in ast.walk(test) if isinstance(n, ast.Constant)]
    return _ordered([value for value in found if isinstance(value, str)])


def _ordered(strings: list[str]) -> list[str]:
    """Return them with modes for testing last, and a softmax, which may count on its loss."""
    return sorted(
        dict.fromkeys(strings), key=lambda s: bool(TESTING.search(s)) or "softmax" in s.lower()
    )


def offers(
    pair: FunctionPair,
    layout: InputLayout,
    function: Function,
    parameter: Parameter,
    usage: Usage | None,
) -> list[Offer]:
    """Return all that a parameter may be given. One with no `usage` is a key of a dict."""
    name, role = parameter.name, role_of(parameter.name, pair)
    is_input = function is pair.forward
    named, choices = (
        _by_role(role, pair, layout),
        _values(*_ordered(usage.details("choice") if usage else [])),
    )
    if usage and (usage.has("size", 1) or usage.has("unpacked")):
        named.sort(key=lambda offer: not offer.is_tuple)
    numbers = _sizes("n", "o", "k", "n,o", "H") + _values(1, 0.1, None, True)
    arrays = _arrays(name, layout, pair.words)
    if parameter.kind is parameter.VAR_KEYWORD:
        return [Offer("keys", _keys(pair, name, usage)), Offer("keys", ())]
    if keys := _keys(pair, name, usage):
        found = [Offer("keys", keys)]
    elif is_input and is_labels(name):
        found = [LABELS, Offer("made", "classes"), *arrays]
    elif is_input and usage and usage.has("index") and _TOKENS.search(spelling(name)):
        found = [Offer("tokens", axes) for axes in ("m", "m T", "T", "")]
    elif _is_array(name, usage, is_input) and role not in ("mask", "drop", "rate", "groups"):
        found = arrays + named
        if usage and usage.has("optional") and not is_input:
            found.insert(1, NONE)  # the layer may then draw its own
    else:
        objects = _objects(pair, layout, name, usage)
        strings = _values(*strings_in(pair.functions)[:6])
        is_choice = not usage and re.search("mode|type|method|activ", name)
        found = (
            choices
            + (strings if is_choice else [])
            + (objects + named if usage and usage.has("attribute") else named + objects)
        )
        # A window of one element would hide whatever the layer gets wrong.
        others = [] if role == "window" else numbers + strings
        found += (arrays[:12] if is_input and not found else []) + others
        found += [Offer("keys", ())] if re.search("config|options|cache", name) else []
        found = [Offer("keys", ()), *found] if "param" in name else found
    if parameter.default is not parameter.empty:
        found.insert(_place_of_default(parameter.default, role, found), DEFAULT)
    return list(dict.fromkeys(found))


def _place_of_default(default: Any, role: str | None, found: list[Offer]) -> int:
    """Return 0 to keep a default, unless it is a large size or hides what the layer does."""
    is_number = isinstance(default, int | float) and not isinstance(default, bool)
    if role == "training" or isinstance(default, dict) or (role == "drop" and default == 0.5):
        return 1
    if role in ("pad", "truncation", "heads", "stride") or (
        role and found[0].kind in ("size", "sizes")
    ):
        if isinstance(default, tuple | list) and not found[0].is_tuple:
            found.sort(key=lambda offer: not offer.is_tuple)
        return int(is_number or isinstance(default, tuple | list))
    return int(isinstance(default, str) and bool(TESTING.search(default)) and role != "pad")


def _keys(pair: FunctionPair, name: str, usage: Usage | None) -> tuple[str, ...]:
    """Return the keys that are read from a dict, also by a backward pass that finds it cached."""
    if usage is None:
        return ()
    keys = usage.details("key")
    for node in (node for function in pair.functions for node in function.nodes):
        match node:
            case ast.Call(ast.Attribute(ast.Name(held), "get"), [ast.Constant(str(key)), *_]):
                keys += [key] if held == name and role_of(key, pair) in ("stride", "pad") else []
            case ast.Subscript(ast.Name(held), ast.Constant(str(key)), ast.Load()) if held == name:
                keys.append(key)
    guarded = {"seed", "running_mean", "running_var"}  # read only if they are there
    return tuple(key for key in dict.fromkeys(keys) if key not in guarded)


def _objects(
    pair: FunctionPair, layout: InputLayout, name: str, usage: Usage | None
) -> list[Offer]:
    """Return the learner's own activations, initialisers and optimisers, and then ours."""
    if usage is None:
        return []
    wanted = set(usage.details("attribute")) or ({"__call__"} if usage.has("called") else set())
    wanted = wanted or ({"update", "step"} if "optim" in name.lower() else set())
    lacking, methods = pair.outline.providers(wanted, pair.owner), pair.outline.methods
    kinds = [
        k for k in lacking if {not methods[k][x].is_stub for x in wanted & {*methods[k]}} == {True}
    ]
    kinds.sort(key=lambda kind: (lacking[kind], "softmax" in kind.__name__.lower()))
    own = [Offer("object", kind) for kind in kinds[:4]]
    if usage.has("attribute") and _SETTINGS.search(name.lower()):
        return [Offer("fields", tuple(usage.details("attribute"))), *own]
    if wanted and "init" in name.lower():
        return own + _values(collaborators.Initialiser())
    if re.search("pre|layer|below|input", name) and any(map(collaborators.SHAPE.search, wanted)):
        example = " ".join(axis for axis in layout.axes.split() if axis != "m")
        return [Offer("below", example), Offer("below", layout.axes), *own]
    function = collaborators.derivative if _DERIVATIVE.search(name) else collaborators.doubled
    return own + (_values(function) if usage.has("called") else [])
