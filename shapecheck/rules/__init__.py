"""Every rule that a finding can name. `shapecheck explain` and docs/rules.md are made from it."""

from shapecheck.rules import (
    gradients,
    grading,
    layers,
    learning,
    loading,
    network,
    repairs,
    shapes,
    solution,
    tracing,
)
from shapecheck.rules.rule import Rule

FAMILIES: dict[str, list[Rule]] = {
    "Shapes": shapes.RULES,
    "Silent bugs in running code": tracing.RULES,
    "Gradients": gradients.RULES,
    "The network": network.RULES,
    "Layers and autograd engines": layers.RULES,
    "Learning": learning.RULES,
    "Any other assignment": solution.RULES,
    "Mistakes that a fix names": repairs.RULES,
    "Loading and running a file": loading.RULES,
    "Work that is handed in": grading.RULES,
}
RULES = {rule.name: rule for family in FAMILIES.values() for rule in family}
