"""What is wrong with the shapes that NumPy or Python has refused."""

import re
from enum import Enum


class Refusal(Enum):
    """Each value finds NumPy's or Python's own wording, which is all that tells them apart."""

    PAST_AN_AXIS = "out of bounds for axis"
    # These two are about shapes only where the tuple is one.
    SHORT_TUPLE = "tuple index out of range|not enough values to unpack"
    LONG_TUPLE = "too many values to unpack"
    RESHAPE = "reshape"
    STORE = "could not broadcast|shape.mismatch"
    MASK = "boolean index"
    JOIN = "input array"
    MISSING_AXIS = "out of bounds for array|too many indices"
    OTHER = (
        "broadcast|not aligned|dimension|same shape|axes don't match|to squeeze out|repeated axis"
    )

    @property
    def is_clash(self) -> bool:
        """Return whether the shapes are surely at fault, whatever the line does."""
        return self not in (Refusal.PAST_AN_AXIS, Refusal.SHORT_TUPLE, Refusal.LONG_TUPLE)


def refusal_in(error: BaseException) -> Refusal | None:
    """Return the first kind that fits, or None for an error that is not about shapes."""
    text = str(error) if isinstance(error, ValueError | IndexError) else ""
    return next((kind for kind in Refusal if re.search(kind.value, text)), None)
