"""Every rule that a finding can name. `shapecheck explain` and docs/rules.md are made from it."""

from shapecheck.rules import gradients, loading, network, running, shapes, tracing
from shapecheck.rules.rule import Rule

FAMILIES: dict[str, list[Rule]] = {
    "Shapes": shapes.RULES,
    "Silent bugs in running code": tracing.RULES,
    "Gradients": gradients.RULES,
    "The network": network.RULES,
    "Loading and running a file": loading.RULES,
    "Code that does not return, and work that is not one's own": running.RULES,
}
RULES = {rule.name: rule for family in FAMILIES.values() for rule in family}
