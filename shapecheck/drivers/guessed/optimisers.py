"""Drivers for optimisers that nothing calls: five steps, on gradients of our own.

A driver draws the weights on the line `weights = ...` and each gradient on `gradient = ...`, which
is how its recording is read.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Set
from itertools import product
from typing import NamedTuple

from shapecheck.drivers.execution import Execution
from shapecheck.drivers.functions import Function, Location
from shapecheck.drivers.names import role_in, words
from shapecheck.drivers.outline import Outline
from shapecheck.source.syntax import called_name, walk

STEPS = 5
WEIGHTS, GRADIENT = "weights", "gradient"

_NAMED = re.compile(r"(?i)optimi[sz]|sgd|moment|nesterov|ada(m|grad|delta)|rms_?prop|descent|^nag$")
_ADAPTIVE = re.compile(r"ada(m|grad|delta)|rms_?prop", re.IGNORECASE)
# Each is searched for in "_words_like_this_". The first that is found decides.
_ROLES = {
    "flag": r"^_(requires?_grad|trainable|learnable|has_\w+|is_\w+)_$",
    "pairs": r"_(param|var|weight)\w*_(and_grad|grad\w*s_)|_grad\w*_(and_)?(param|var)",
    "number": r"_(lr|eta|alpha|rate|beta|gamma|rho|mu|eps\w*|decay|lam\w*)_|^_momentum_$|_size_",
    "shape": r"_(shape|dims?)_$",
    "iterations": r"^_(n|num|max|nb)_(iter\w*|steps|epochs?)_$|^_(iterations|iters|steps|epochs)_$",
    "key": r"_(key|name|id|idx|index|i|j)_$",
    "counter": r"^_(t|steps?|time_?step|epochs?|it|iter\w*)_(num_|count_)?$",
    "options": r"_(config|options|state)_",
    "average": r"^_[vsm]d?[wb]?_|veloc|cache|moment|square|_sq_",
    "gradient": r"grad|nabla|^_(g|d_?(w\w*|b\w*|x|theta|param\w*))_",
    "holder": r"_(layers?|model|net\w*)_",
    "weights": r"^_(get_|trainable_)?"
    r"([wbxp]|theta|weights?|bias(es)?|param\w*|values?|data|vars?|start|init\w*)_",
}
_NUMBERS = {"eps": "1e-8", "2": "0.999", "beta": "0.9", "gamma": "0.9", "rho": "0.9", "m": "0.9"}
_PLAIN = {"counter": "t", "key": "key", "shape": "(3, 4)", "iterations": str(STEPS)}
_OWN = {*dir(dict), *dir(list), "shape", "T"}  # attributes of containers, and of no layer
_ZEROS = "np.zeros((3, 4))"


class _Layout(NamedTuple):
    """How the arrays of several parameters are passed. `{}` is one array."""

    weights: str
    others: str


_SINGLE = _Layout("{}", "{}")
_LAYOUTS = (
    _SINGLE,
    _Layout("[{}]", "[{}]"),
    _Layout("{{'W': {}}}", "{{'W': {}}}"),
    _Layout("{{'W1': {0}, 'b1': {0}.copy()}}", "{{'dW1': {0}, 'db1': {0}.copy()}}"),
    _Layout("[[{}]]", "[[{}]]"),
    _Layout("[{{'W': {}}}]", "[{{'W': {}}}]"),
)
# These serve only where the optimiser is given objects, such as layers or tensors.
_OF_OBJECTS = (
    _Layout("[holder]", "{}"),
    _Layout(f"[({WEIGHTS}, {GRADIENT})]", "{}"),
    _Layout("({0}, {0}.copy())", "{{holder: {}}}"),
)
_HOLDERS = ("holder", "[holder]", "{0: holder}")
_SETTING_UP = {"init", "initialize", "initialise", "build", "setup", "config"}


class OptimiserCall(NamedTuple):
    text: str
    hands_on: bool  # each average that it may return goes into the next step
    must_remember: bool  # by its name it keeps averages, and it takes none as an argument


class Candidate(NamedTuple):
    name: str
    calls: tuple[OptimiserCall, ...]  # the likeliest first


def mentions_optimiser(execution: Execution) -> bool:
    """Return whether the named file defines or calls something by an optimiser's name."""
    return any(map(_NAMED.search, _own_names(execution)))


def _own_names(execution: Execution) -> set[str]:
    trees = [unit.tree for unit in execution.project.files[execution.entry]]
    defined = (n for t in trees for n in t.body if isinstance(n, ast.FunctionDef | ast.ClassDef))
    called = (called_name(n) for tree in trees for n in walk(tree) if isinstance(n, ast.Call))
    return {node.name for node in defined} | set(filter(None, called))


def candidates(outline: Outline, already_run: Set[Location]) -> Iterator[Candidate]:
    """Yield what the named file defines or calls, if it may be an optimiser and has not run."""
    own = _own_names(outline.execution)
    found: dict[str, list[OptimiserCall]] = {}
    for function in outline.functions:
        name = outline.classes[function.owner] if function.owner else function.name
        reach = _own(function) if function.owner else function.reach
        if name.rpartition(".")[2] not in own or function.name == "__init__":
            continue
        if any(f.holds_any(already_run) for f in reach if f.updates or f is function):
            continue
        # Given just weights and their gradient, np.dot can only scale them.
        multiplies = not _is_given_both(function) and any(f.own_products for f in reach)
        if (
            _NAMED.search(function.title)
            and not multiplies
            and not _only_averages(function)
            and any(map(_takes_gradients, _own(function)))
        ):
            found.setdefault(name, []).extend(_calls(outline, function))
    for name, calls in found.items():
        yield Candidate(name, tuple(dict.fromkeys(calls)))


def _own(function: Function) -> list[Function]:
    """Return the function, and the methods of its own class that it calls."""
    return [f for f in function.reach if f is function or (f.owner and f.owner is function.owner)]


def _role(name: str) -> str | None:
    return role_in(_ROLES, name)


def _only_averages(function: Function) -> bool:
    """Return whether it is one part of an optimiser: a running average, with no step to make."""
    names = [parameter.name for parameter in function.parameters]
    has_rate = any({"lr", "eta", "alpha", "rate", "step"}.intersection(words(n)) for n in names)
    return not has_rate and set(map(_role, names)) == {"average", "gradient", "number"}


def _is_given_both(function: Function) -> bool:
    return sorted(map(str, map(_role, function.required))) == ["gradient", "weights"]


def _takes_gradients(function: Function) -> bool:
    keys = (_key(node.slice) for node in function.nodes if isinstance(node, ast.Subscript))
    names = [*(p.name for p in function.parameters), *function.attributes, *function.names, *keys]
    computes = any(isinstance(node, ast.Mult | ast.Div) for node in function.nodes)
    return computes and any(_role(name) in ("gradient", "pairs") for name in names)


def _calls(outline: Outline, function: Function) -> Iterator[OptimiserCall]:
    methods = list(outline.methods[function.owner].values()) if function.owner else []
    setups = [f for f in methods if f.name != "__init__" and _SETTING_UP & set(words(f.name))]
    setups = [f for f in setups if f not in function.reach and not f.is_stub]
    hooks = [f for f in methods if words(f.name)[:1] in (("pre",), ("post",)) and not f.required]
    constructor = outline.constructor(function.owner) if function.owner else None
    if looping := _with_own_loop(function):
        yield looping
    readers = [*_own(function), *setups, *filter(None, [constructor])]
    fields = {} if _is_given_both(function) else _fields(readers)
    layouts = [*_LAYOUTS, *_keyed_layouts(function), *(_OF_OBJECTS if fields else ())]
    for layout, holders in product(layouts, _HOLDERS if fields else _HOLDERS[:1]):
        writer, callee = _Writer(function, layout, fields, holders), function.name
        if function.owner:
            given = ", ".join(map(writer.argument, constructor.required if constructor else []))
            writer.before.append(f"optimiser = {outline.classes[function.owner]}({given})")
            for setup in setups:
                given = ", ".join(map(writer.argument, setup.required))
                writer.before.append(f"optimiser.{setup.name}({given})")
            callee = f"optimiser.{function.name}"
        yield writer.call(callee, [f for f in hooks if f not in function.reach])


def _with_own_loop(function: Function) -> OptimiserCall | None:
    """Return a call of one that is given the function for the gradient, and takes all its steps."""
    called = [p.name for p in function.parameters if function.usage(p.name).has("called")]
    drawing = [name for name in called if _role(name) == "gradient" or name[0] == "d"] or called
    if function.owner or not drawing or not function.loops:
        return None
    writer = _Writer(function, _SINGLE, {}, "holder")
    own = dict.fromkeys(called, "lambda *given: 1.0") | {drawing[0]: "draw"}
    given = [
        f"{p.name}={own.get(p.name) or writer.argument(p.name)}"
        for p in function.parameters
        if p.default is p.empty or p.name in own or _role(p.name) == "iterations"
    ]
    draw = [
        "def draw(*given):",
        f"    {GRADIENT} = np.random.randn(3, 4)",
        f"    return {GRADIENT}",
    ]
    lines = [*writer.before, *draw, f"{function.name}({', '.join(given)})", ""]
    return OptimiserCall("\n".join(lines), hands_on=True, must_remember=False)


def _keyed_layouts(function: Function) -> Iterator[_Layout]:
    """Yield dicts with the keys that it spells out, such as "w" and "dw"."""
    found = (_key(node.slice) for node in function.nodes if isinstance(node, ast.Subscript))
    keys = [key for key in dict.fromkeys(found) if key.isidentifier()]
    if weights := [key for key in keys if _role(key) == "weights"]:
        others = [key for key in keys if _role(key) in ("weights", "gradient")]
        texts = (", ".join(f"{key!r}: {{0}}.copy()" for key in each) for each in (weights, others))
        yield _Layout(*("{{" + text + "}}" for text in texts))
        drawn = (f"{key!r}: {WEIGHTS if key in weights else GRADIENT}" for key in others)
        yield _Layout("[{{" + ", ".join(drawn) + "}}]", "{}")


def _key(node: ast.expr) -> str:
    match node:
        case ast.Constant(str(key)):
            return key
        case ast.JoinedStr([ast.Constant(str(start)), ast.FormattedValue()]):
            return f"{start}0"
    return ""


def _fields(functions: list[Function]) -> dict[str, bool]:
    """Return the attributes that they read of other objects, and whether each is called."""
    found = {
        node.attr: any(call.func is node for call in function.calls)
        for function in functions
        for node in function.nodes
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") not in ("self", "np")
    }
    names = sorted(found.keys() - _OWN)
    has_arrays = any(_role(x) in ("gradient", "weights", "pairs") or "param" in x for x in names)
    return {name: found[name] for name in names if has_arrays}


def _pairs(name: str) -> str:
    return f"[({', '.join([WEIGHTS, GRADIENT][:: -1 if name.lower().startswith('gr') else 1])})]"


class _Writer:
    """One object of ours, the holder, stands for any model, layer or tensor."""

    def __init__(
        self, function: Function, layout: _Layout, fields: dict[str, bool], holders: str
    ) -> None:
        self._function, self._layout, self._fields = function, layout, fields
        self._holders = holders
        self.before = [
            "import numpy as np",
            f"{WEIGHTS} = np.random.randn(3, 4)",
            "holder, key = type('Holder', (), {})(), 0",
        ]
        self._each = [f"{GRADIENT} = np.random.randn(3, 4)"]
        self._kept: dict[str, str] = {}  # our variable for each argument that outlives a step
        for name, is_called in fields.items():
            self._add_field(name, is_called)

    def _add_field(self, name: str, is_called: bool) -> None:
        role, value = _role(name), None
        is_several = "param" in name or (name.endswith("s") and self._layout not in _OF_OBJECTS)
        layout = self._layout if is_several else _SINGLE
        if role == "gradient":
            value = layout.others.format(f"{GRADIENT}.copy()")
        elif role == "weights" and GRADIENT not in layout.weights:
            value = f"held_{name}"
            self.before.append(f"{value} = {layout.weights.format(f'{WEIGHTS}.copy()')}")
        elif role in ("weights", "pairs"):
            value = _pairs(name)
        elif role in ("holder", "flag"):
            value = "[holder]" if role == "holder" else "True"
        if is_called:
            self.before.append(f"holder.{name} = lambda *given, **named: {value}")
        elif value:
            (self._each if GRADIENT in value else self.before).append(f"holder.{name} = {value}")
            if role == "gradient":  # a constructor may ask for its shape
                self.before.append(f"holder.{name} = {layout.others.format(_ZEROS)}")

    def argument(self, name: str) -> str:
        role, layout = _role(name), self._layout
        has_gradients = any(_role(field) == "gradient" for field in self._fields)
        if role == "holder" or (has_gradients and role in ("weights", None)):
            return self._holders
        if role == "gradient":
            return layout.others.format(f"{GRADIENT}.copy()")
        if role == "pairs":
            return _pairs(name)
        kept = {
            "weights": layout.weights.format(f"{WEIGHTS}.copy()"),
            "average": layout.others.format(_ZEROS),
            "options": "{}",
        }
        if role == "weights" and GRADIENT in layout.weights:
            return kept[role]
        if role in kept:
            variable = self._kept.setdefault(name, f"given_{name}")
            self.before.append(f"{variable} = {kept[role]}")
            return variable
        if role in _PLAIN:
            return _PLAIN[role]
        return next((number for word, number in _NUMBERS.items() if word in name), "0.01")

    def call(self, callee: str, hooks: list[Function]) -> OptimiserCall:
        """Return the driver. The `hooks` run before or after each step, and may count the steps."""
        function = self._function
        wanted = [
            p
            for p in function.parameters
            if p.default is p.empty or _role(p.name) in ("options", "counter", "average")
            if not (_role(p.name) == "average" and isinstance(p.default, float))
        ]
        given = [
            f"{p.name}={self.argument(p.name)}"
            if p.default is not p.empty
            else self.argument(p.name)
            for p in wanted
        ]
        averages = [v for name, v in self._kept.items() if _role(name) != "weights"]
        targets = self._targets(averages)
        update = f"{', '.join(targets)} = {callee}({', '.join(given)})"
        # One that tells arrays apart by a key is meant for several.
        is_shared = "key" in given and not averages and not self._fields
        lines = [*self._each, *(["for key in (0, 1):", f"    {update}"] if is_shared else [update])]
        for hook in hooks:
            place = len(self._each) if words(hook.name)[0] == "pre" else len(lines)
            lines.insert(place, f"optimiser.{hook.name}()")
        loop = [f"for t in range(1, {STEPS + 1}):", *(f"    {line}" for line in lines)]
        hands_on = len(targets) == 1 or set(averages) <= set(targets)
        is_adaptive = function.owner and _ADAPTIVE.search(function.owner.__name__)
        must_remember = bool(is_adaptive) and not averages and len(targets) == 1
        return OptimiserCall("\n".join([*self.before, *loop, ""]), hands_on, must_remember)

    def _targets(self, averages: list[str]) -> list[str]:
        """Return our variable for each result: by its name, as with `v` or `v_new`, or else `_`."""
        returned = (n.value for n in self._function.nodes if isinstance(n, ast.Return))
        count = max((len(v.elts) for v in returned if isinstance(v, ast.Tuple)), default=1)
        names = [name or "" for name in self._function.returned_names(count)]
        bare = (re.sub(r"_?(new|next|updated)_?", "", name) for name in names)
        return [found if (found := self._kept.get(name, "")) in averages else "_" for name in bare]
