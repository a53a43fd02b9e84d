"""Check a planted network with the search for fixes switched on."""

import importlib.util

from shapecheck import check
from shapecheck.render.diffs import diff_lines


def saved(folder, source, name="net.py"):
    path = folder / name
    path.write_text(source, encoding="utf-8")
    return path


def imported(folder, source):
    spec = importlib.util.spec_from_file_location("net", saved(folder, source))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def checked_live(folder, source, **options):
    """In this process, which is quicker than starting a child for each case."""
    return check(imported(folder, source), **options)


def new_lines(finding):
    return [line.text.strip() for line in diff_lines(finding.fix or "") if line.sign == "+"]


def line_of(source, piece):
    return source[: source.index(piece)].count("\n") + 1
