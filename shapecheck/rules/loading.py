"""Rules about loading."""

from shapecheck.rules.rule import Rule

RULES: list[Rule] = []
