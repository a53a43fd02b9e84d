"""Rules about network."""

from shapecheck.rules.rule import Rule

RULES: list[Rule] = []
