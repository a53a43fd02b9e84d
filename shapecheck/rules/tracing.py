"""Rules about tracing."""

from shapecheck.rules.rule import Rule

RULES: list[Rule] = []
