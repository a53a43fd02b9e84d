"""Write docs/rules.md from shapecheck/rules. Run `python docs/make_rules.py`."""

from pathlib import Path

from shapecheck.rules import FAMILIES

PAGE = Path(__file__).with_name("rules.md")
INTRODUCTION = """\
# Rules

Each finding names a rule, as in `error[missing-average]`. `shapecheck explain missing-average`
says why it matters, with a wrong and a right example.

<!-- Made from shapecheck/rules by `python docs/make_rules.py`. Do not edit. -->"""


def page() -> str:
    parts = [INTRODUCTION]
    for family, rules in FAMILIES.items():
        parts += [f"## {family}", "\n".join(f"- `{rule.name}`: {rule.summary}" for rule in rules)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
