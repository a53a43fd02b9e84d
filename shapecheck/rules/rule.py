"""One row of the table of rules."""

from typing import NamedTuple


class Rule(NamedTuple):
    name: str  # as in `error[missing-average]`
    summary: str  # one line: what is wrong
    explanation: str  # a paragraph for a beginner: why it matters, and what to look for
    wrong: str = ""  # a line or two that break the rule
    right: str = ""  # the same lines, fixed
    # The words for a `Fault` of a training. `diagnosis/wording.py` fills in `{name}` and the rest.
    headline: str = ""
    advice: str = ""  # `--level why` shows it only if it is a `Clue`
