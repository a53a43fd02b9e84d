"""A draft whose hidden layers have other widths, since an edit may pass only by a coincidence."""

import ast
from collections.abc import Iterator, Mapping

from shapecheck.checks.judgement import Judgement
from shapecheck.repair.draft import Draft, Splice, key_of, spliced
from shapecheck.source import Unit
from shapecheck.source.syntax import called_name, walk

_HOLDERS = (ast.Call, ast.List, ast.Tuple, ast.Assign, ast.keyword, ast.arguments, ast.Dict)
_NO_SIZES = {"power", "pow", "round", "seed", "default_rng"}


def other_widths(judgement: Judgement) -> dict[int, int]:
    """Return a new width for each hidden one. A 1 or a 2 in the source is seldom a width."""
    widths = sorted({layer.units for layer in judgement.layers[:-1] if layer.units > 2})
    return {width: width + 2 * place + 1 for place, width in enumerate(widths)}


def _splices(unit: Unit, widths: Mapping[int, int]) -> Iterator[Splice]:
    for holder in walk(unit.tree):
        is_other = isinstance(holder, ast.Call) and called_name(holder) in _NO_SIZES
        for node in ast.iter_child_nodes(holder) if isinstance(holder, _HOLDERS) else ():
            match node:
                case ast.Constant(int(width)) if width in widths and not is_other:
                    yield Splice(*unit.span(node), str(widths[width]))


def resized(draft: Draft, units: tuple[Unit, ...], widths: Mapping[int, int]) -> Draft:
    """Return the draft with every number changed that may be a width. `units` are its own."""
    for unit in units:
        if splices := list(_splices(unit, widths)):
            draft = draft.edited(key_of(unit), splices)
    return draft


def resized_text(text: str, widths: Mapping[int, int]) -> str:
    return spliced(text, _splices(Unit("<driver>", None, text), widths))
