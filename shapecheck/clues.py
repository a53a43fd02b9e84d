"""The mark on words that a student may read where the fix itself is held back."""


class Clue(str):
    """A finding's help, label or note that gives evidence or a reason, and spells out no code.

    `--level why` holds back every text that lacks this mark. Whatever is joined to a clue lacks it.

    >>> type(Clue("{} is never updated").format("b1")), type(Clue("subtract it") + ": W -= dW")
    (<class 'shapecheck.clues.Clue'>, <class 'str'>)
    """

    __slots__ = ()

    def format(self, *args: object, **kwargs: object) -> "Clue":
        return Clue(super().format(*args, **kwargs))

    def __deepcopy__(self, memo: object) -> str:
        """Return plain text, so that `Report.to_dict` holds only the types of JSON."""
        return str(self)
