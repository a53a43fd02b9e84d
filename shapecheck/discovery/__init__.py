"""Someone's code behind one `Network` protocol.

There are two routes. `Parts` calls the forward pass, the cost and the rest in turn, with arguments
chosen by their names. `Training` runs the author's own training step, and watches it.
"""

from shapecheck.discovery.adapter import PREFIX as ADAPTER_PREFIX
from shapecheck.discovery.adapter import template as adapter_template
from shapecheck.discovery.binding import UnboundError, call_with
from shapecheck.discovery.board import Board
from shapecheck.discovery.chance import held_still, shuffling
from shapecheck.discovery.data import EXAMPLES, Batch, make_batch
from shapecheck.discovery.network import Layer, LearnerError, Network, Point
from shapecheck.discovery.outline import Function, Outline
from shapecheck.discovery.parts import Parts, Plan
from shapecheck.discovery.plans import (
    WHOLE,
    adapter_plan,
    class_plans,
    function_plans,
    is_one_layer,
    rehearsals,
    wire,
)
from shapecheck.discovery.reader import Reader
from shapecheck.discovery.rehearsal import Rehearsal, restored
from shapecheck.discovery.script import Script
from shapecheck.discovery.skeleton import BLOCKS, find_blocks
from shapecheck.discovery.slots import arrays
from shapecheck.discovery.training import NotFollowedError, Training
from shapecheck.discovery.trials import Stall, is_own_fault, try_forms
from shapecheck.discovery.vocabulary import (
    DATA,
    STAGE_OF_ROLE,
    activation_in,
    function_role,
    is_held_out,
    value_role,
)

__all__ = [
    "ADAPTER_PREFIX",
    "BLOCKS",
    "DATA",
    "EXAMPLES",
    "STAGE_OF_ROLE",
    "WHOLE",
    "Batch",
    "Board",
    "Function",
    "Layer",
    "LearnerError",
    "Network",
    "NotFollowedError",
    "Outline",
    "Parts",
    "Plan",
    "Point",
    "Reader",
    "Rehearsal",
    "Script",
    "Stall",
    "Training",
    "UnboundError",
    "activation_in",
    "adapter_plan",
    "adapter_template",
    "arrays",
    "call_with",
    "class_plans",
    "find_blocks",
    "function_plans",
    "function_role",
    "held_still",
    "is_held_out",
    "is_one_layer",
    "is_own_fault",
    "make_batch",
    "rehearsals",
    "restored",
    "shuffling",
    "try_forms",
    "value_role",
    "wire",
]
