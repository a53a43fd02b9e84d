"""Rules about shapes."""

from shapecheck.rules.rule import Rule

RULES: list[Rule] = []
