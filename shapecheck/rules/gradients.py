"""Rules about gradients."""

from shapecheck.rules.rule import Rule

RULES: list[Rule] = []
