"""Write docs/rules.md from shapecheck/rules. Run `python docs/make_rules.py`."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from shapecheck.rules import FAMILIES
from shapecheck.rules.rule import Rule

PAGE = Path(__file__).with_name("rules.md")
INTRODUCTION = """\
# Rules

Each finding names a rule, as in `error[missing-average]`. `shapecheck explain missing-average`
prints its section of this page, and `shapecheck explain` lists every rule.

<!-- Made from shapecheck/rules by `python docs/make_rules.py`. Do not edit. -->"""


def prose(text: str) -> str:
    """Outside code spans, a formula's * or < must not turn into markup."""
    pieces = re.split(r"(`[^`]*`)", text)
    pieces[::2] = [re.sub(r"[*<\\$]|\b_|_\b", r"\\\g<0>", piece) for piece in pieces[::2]]
    return "".join(pieces)


def section(rule: Rule) -> Iterator[str]:
    yield f"### {rule.name}"
    yield f"**{prose(rule.summary)}**"
    # No line may start with a formula's + or -, which would make it a list.
    glued = re.sub(r" (?=[-+>=#]|\d+[.)])", "\0", prose(rule.explanation))
    lines = textwrap.wrap(glued, 100, break_long_words=False, break_on_hyphens=False)
    yield "\n".join(lines).replace("\0", " ")
    examples = [("wrong", rule.wrong), ("right", rule.right)]
    if code := "\n\n".join(f"# {title}\n{code}" for title, code in examples if code):
        yield f"```text\n{code}\n```"


def page() -> str:
    parts = [INTRODUCTION]
    for family, rules in FAMILIES.items():
        parts += [f"## {family}", *(part for rule in rules for part in section(rule))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
