"""Find the course's functions in someone's code, and what each of their arguments takes.

A name only proposes. The function is then held to that definition, and a file that does not
follow the skeleton is judged as a whole instead.
"""

import inspect
import re
from collections.abc import Sequence
from functools import lru_cache

from shapecheck.assignments.calling import Binding, pair_up
from shapecheck.assignments.course import names
from shapecheck.assignments.functions import DeclaredFunction, LoadedCode

# Each function's arguments in the course's order, and then others that an author may add.
_LAYER_EXTRAS = ("A_prev", "W", "b", "Z", "m")
_NETWORK_EXTRAS = ("X", "parameters", "cache", "dims", "L", "m", "activation")
SIGNATURES: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    names.TWO_LAYERS: (("n_x", "n_h", "n_y"), ()),
    names.INITIALISE: (("dims",), ("L", "activation")),
    **dict.fromkeys(names.ACTIVATIONS, (("Z",), ())),
    names.LINEAR: (("A_prev", "W", "b"), ()),
    names.LAYER: (("A_prev", "W", "b", "activation"), ()),
    names.FORWARD: (("X", "parameters"), ("dims", "L", "activation")),
    names.COST: (("AL", "Y"), _NETWORK_EXTRAS),
    **dict.fromkeys(names.ACTIVATIONS_BACK, (("dA", "cache"), ())),
    names.LINEAR_BACK: (("dA", "cache"), _LAYER_EXTRAS),
    names.LAYER_BACK: (("dA", "cache", "activation"), _LAYER_EXTRAS),
    names.BACKWARD: (("AL", "Y", "cache"), _NETWORK_EXTRAS),
    names.UPDATE: (("parameters", "grads", "rate"), ("dims", "L", "m")),
}
# The values that switch regularisation and printing off.
SWITCHED_OFF = {"lambd": 0.0, "keep_prob": 1.0, "drop_prob": 0.0, "flag": False}

_ROLE_NAMES = {
    "flag": r"(print|plot|is|if|use|verbose|debug).*",
    "keep_prob": r"keep.*",
    "drop_prob": r"drop.*(rate|prob.*)",
    "lambd": r"_?l[ae]mb?d.*|lam|reg.*|l2.*|weight_decay",
    "cache": r".*(cache|memory).*",
    "parameters": r".*param.*",
    "grads": r"grad(ient)?s(_values)?",
    "rate": r".*rates?|lr|alpha|eta",
    "dims": r".*(dim|size|layers).*",
    "activation": r".*activation.*|act(_.*)?",
    "dA": r"d_?[az].*",
    "W": r"w\d?(_.*)?|weights?",
    "b": r"b\d?(_.*)?|bias(es)?",
    "AL": r"a_?l|.*(hat|pred).*|probs?",
    "Y": r"y(_.*)?|labels?|targets?",
    "X": r"x(_.*)?",
    "A_prev": r"a(_?prev.*)?",
    "Z": r"z(_.*)?",
    "L": r"l",
    "m": r"m",
}
_KIND_NAMES = {
    "leaky_relu": r"leaky|l_?relu",
    "relu": r"(?<![a-z])d?relu",
    "sigmoid": r"sigm",
    "tanh": r"tanh",
    "softmax": r"soft_?max",
}
# Compiled here, since each child would otherwise do it again.
_ROLES = {role: re.compile(words, re.IGNORECASE) for role, words in _ROLE_NAMES.items()}
_KINDS = {kind: re.compile(words, re.IGNORECASE) for kind, words in _KIND_NAMES.items()}
_DERIVATIVE = re.compile(r"back|deriv|prime|grad|^d_?(relu|sig|tanh|soft|leaky)", re.IGNORECASE)
# A function of the whole network: words for its name, and the arguments that it cannot do without.
_NEAR_NAMES = {
    names.INITIALISE: ("init", {"dims"}),
    names.FORWARD: ("forw", {"parameters"}),
    names.COST: ("cost loss", {"Y"}),
    names.BACKWARD: ("back", {"Y", "cache"}),
    names.UPDATE: ("upd", {"parameters", "grads"}),
}


def kind_named(text: str) -> str | None:
    """The activation that a name or a string speaks of."""
    return next((kind for kind, word in _KINDS.items() if word.search(text)), None)


@lru_cache(maxsize=1024)
def role_named(name: str) -> str | None:
    """What an argument of this name usually holds."""
    return next((role for role, word in _ROLES.items() if word.fullmatch(name)), None)


def bound(name: str, parameters: Sequence[inspect.Parameter]) -> Binding:
    """Return what each parameter takes, in a function that plays the part of `name`."""
    ordered, extras = SIGNATURES[name]
    named = {}
    for parameter in parameters:
        role = parameter.name if parameter.name in ordered else role_named(parameter.name)
        is_needed = parameter.default is parameter.empty
        if role and (role in ordered or role in SWITCHED_OFF or (role in extras and is_needed)):
            named[parameter.name] = role
    needed = [p for p in parameters if p.default is p.empty]
    if name in names.ACTIVATIONS_BACK and len(needed) == 1:  # a plain derivative, of Z or of A
        return Binding(parameters, {needed[0].name: "cache"})
    return Binding(parameters, pair_up(needed, named, ordered))


def find_skeleton(code: LoadedCode) -> dict[str, DeclaredFunction]:
    """The author's function for each of the course's that they have, in the course's order."""
    plain = [function for name, function in code.functions.items() if "." not in name]
    found: dict[str, DeclaredFunction] = {}
    rivals: dict[str, list[DeclaredFunction]] = {}
    for function in plain:
        if part := _part(function):
            rivals.setdefault(part, []).append(function)
    for name in reversed(names.STAGES):  # callers first, since they show which helper is meant
        if name in rivals and (name in code.functions or not code.syntax_error(name)):
            found[name] = _likeliest(name, rivals[name], code.reach(found.values()))
    return dict(reversed(found.items()))


def _likeliest(
    name: str, rivals: list[DeclaredFunction], used: list[DeclaredFunction]
) -> DeclaredFunction:
    def rank(function: DeclaredFunction) -> tuple[bool, int, int]:
        nearness = used.index(function) if function in used else len(used)
        return function.name != name, nearness, len(function.parameters)

    return min(rivals, key=rank) if len(rivals) > 1 else rivals[0]


def _part(function: DeclaredFunction) -> str | None:
    """The course's function that this one seems to be."""
    name = function.name
    if name in names.STAGES and name != names.TWO_LAYERS:
        return name
    arguments = [parameter.name for parameter in function.parameters]
    every = list(map(role_named, arguments))
    takes = set(every) - ({"W"} if every.count("W") > 1 else set())  # one layer has one W
    if arguments[:3] == ["n_x", "n_h", "n_y"]:
        return names.TWO_LAYERS if name.lower().startswith("init") else None
    if "dA" in takes and takes & {"cache", "W"} and not kind_named(name) and "Y" not in takes:
        return names.LAYER_BACK if "activation" in takes else names.LINEAR_BACK
    if takes >= {"W", "b"} and "forw" in name.lower() and len(takes & {"X", "A_prev"}) == 1:
        return names.LAYER if "activation" in takes else names.LINEAR
    for part, (words, needs) in _NEAR_NAMES.items():
        if any(word in name.lower() for word in words.split()) and takes >= needs:
            return part
    if (kind := kind_named(name)) and arguments:
        return f"{kind}_backward" if _DERIVATIVE.search(name) else kind
    return None
