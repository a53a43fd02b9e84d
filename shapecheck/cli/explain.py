"""`shapecheck explain`: what a rule means."""

from collections.abc import Iterator
from difflib import get_close_matches

import click

from shapecheck.findings import UsageError
from shapecheck.render.terminal import show
from shapecheck.render.text import Line, paragraph
from shapecheck.rules import FAMILIES, RULES
from shapecheck.rules.rule import Rule


@click.command()
@click.argument("rule", required=False)
def command(rule: str | None) -> None:
    """Explain a rule, such as the missing-average of error[missing-average].

    With no RULE, list them all.
    """
    show(_index() if rule is None else _explanation(_find(rule)))


def _find(typed: str) -> Rule:
    name = typed.rpartition("[")[2].strip("]: ").lower().replace("_", "-")
    if name in RULES:
        return RULES[name]
    close = get_close_matches(name, RULES) or [known for known in RULES if name and name in known]
    hint = f"Did you mean {' or '.join(close[:3])}? " if close else ""
    raise UsageError(f"there is no rule {typed!r}. {hint}`shapecheck explain` lists them all.")


def _index() -> Iterator[Line]:
    for family, rules in FAMILIES.items():
        yield [(family, "bold underline")]
        for rule in rules:
            yield from paragraph(f"  {rule.name:<25} ", rule.summary, "bold", 28)
        yield []
    yield [("`shapecheck explain RULE` says more.", "")]


def _explanation(rule: Rule) -> Iterator[Line]:
    yield from paragraph(f"{rule.name}: ", rule.summary, "bold")
    yield []
    yield from paragraph("", rule.explanation, indent=0)
    for title, code, style in (("wrong:", rule.wrong, "red"), ("right:", rule.right, "green")):
        if code:
            yield from ([], [(title, "bold")])
            yield from ([(f"    {line}", style)] for line in code.split("\n"))
