"""The words for what is wrong with a network's arrays."""

from collections.abc import Iterator, Mapping, Sequence

from shapecheck.clues import Clue
from shapecheck.findings import Finding, Operand
from shapecheck.render.text import listed
from shapecheck.shapes.blame import Blame, operand_of
from shapecheck.shapes.mismatches import source_note, words
from shapecheck.shapes.network_names import Convention, Role, Shapes, role_of
from shapecheck.shapes.nodes import Seen

_MISSING_HELP = {
    "W": Clue("every layer needs a W and a b, numbered from 1 with no gap"),
    "dW": Clue("every W needs its dW, and every b its db: check the range of the backward loop"),
    "A": "each layer's cache must hold its input A_prev, which dW = dZ @ A_prev.T / m needs",
    "Z": "each layer's cache must hold its Z, which dZ = dA * g'(Z) needs",
}


def key_findings(
    shapes: Shapes, roles: Mapping[str, Role], missing: Mapping[str, Role], depth: int
) -> Iterator[Finding]:
    strays = [name for name in shapes if name not in roles]
    groups: dict[str, list[str]] = {}
    for name, role in missing.items():
        groups.setdefault(role.kind.replace("b", "W"), []).append(name)
    for kind, names in groups.items():
        yield _missing(kind, names, missing[names[0]].layer, strays)
    if strays and not missing:  # otherwise they are most likely the missing ones, misspelt
        yield Finding(
            "stray-array",
            f"{listed(strays)} {'has' if len(strays) == 1 else 'have'} no place in a network of "
            f"{depth} layer{'s' * (depth > 1)}",
            help=Clue(
                f"layers are numbered from 1 to {depth}: parameters are W1, b1, ... and "
                "gradients dW1, db1, ... Check the spelling, and the range of the loop"
            ),
            tensor=strays[0].strip("'"),
            operands=tuple(Operand(name, shapes[name], remark="stray") for name in strays[:7]),
        )
    if others := [name for name in roles if shapes[name] is None]:
        yield Finding(
            "wrong-type",
            f"{listed(others)} {'is not an array' if len(others) == 1 else 'are not arrays'}",
            help="np.array(...) makes an array from a list; None means that nothing was stored",
            tensor=others[0],
            operands=(Operand(others[0], None, remark="expected an array"),),
        )


def _missing(kind: str, names: Sequence[str], layer: int, strays: Sequence[str]) -> Finding:
    what = f"{listed(names)} {'is' if len(names) == 1 else 'are'} missing"
    message = {
        "A": f"no A_prev is cached for layer {layer + 1}: {what}",
        "Z": f"no Z is cached for layer {layer}: {what}",
    }.get(kind, f"layer {layer} is incomplete: {what}")
    return Finding(
        "missing-array",
        message,
        help=_MISSING_HELP[kind],
        tensor=names[0],
        operands=(Operand(names[0], None, remark="missing"),),
        notes=(Clue(f"given, but not part of the network: {listed(strays)}"),) if strays else (),
    )


def shape_findings(
    arrays: Sequence[Seen], roles: Mapping[str, Role], verdict: Blame, convention: Convention
) -> Iterator[Finding]:
    """Yield one finding for each mistake, though loops repeat it and gradients copy it."""
    groups: dict[tuple[str, str], list[Seen]] = {}
    wrong = {array.name: array.shape for array in verdict.mismatches}
    for array in sorted(verdict.mismatches, key=lambda a: (a.name[0] == "d", roles[a.name].layer)):
        kind, mismatch = roles[array.name].kind, verdict.mismatches[array]
        if wrong.get(array.name.removeprefix("d")) == array.shape:
            kind = kind.removeprefix("d")
        if kind in ("Z", "Y") and mismatch.kind in ("size", "examples"):
            kind = "A"
        groups.setdefault((kind, mismatch.kind), []).append(array)
    for first, *others in groups.values():
        kind, layer = roles[first.name]
        mismatch = verdict.mismatches[first]
        rule, headline, advice = words(mismatch, first.name, computed=kind[0] == "d")
        if kind[-1] == "W" and mismatch.kind in ("transposed", "size"):
            advice = Clue(f"{first.name} has one {convention.about_W} for each input")
        elif kind == "Y" and mismatch.kind in ("size", "rank"):
            advice = Clue(
                "Y has the shape of the network's output: one-hot, if there are several units"
            )
        sources = {verdict.sources.get(name) for name in first.spec.text.split()}
        witnesses = [operand_of(array) for array in arrays if array.name in sources]
        notes = source_note([first.spec], verdict.sizes, verdict.sources)
        if others:
            notes += (f"the same goes for {listed([array.name for array in others])}",)
        is_numbered = layer and kind != "Y" and role_of(first.name, layer)
        yield Finding(
            rule,
            headline.at(f"layer {layer}" if is_numbered else None),
            help=advice,
            tensor=first.name.partition(" ")[0],
            operands=(*witnesses, mismatch.operand(first.name)),
            notes=notes,
        )
