"""Names for one function's sizes: the author's own, or else those of the notation."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, count

from shapecheck.annotate.axes import Axis, Formula

Column = tuple[Axis | None, ...]  # one size of a signature: its axis in each call that has it
_SPARE = ("n", "k", "p", "q", "r", "s")
_PRECEDENCE = {"+": 0, "-": 0, "*": 1, "//": 1}


class SizeVariable:
    """The sizes that were one and the same axis in every call."""

    def __init__(self, column: Column) -> None:
        self.column = tuple(axis and axis.root for axis in column)
        self.axes = [axis for axis in self.column if axis]
        self.text = ""

    @property
    def is_one(self) -> bool:
        return all(axis.size == 1 for axis in self.axes)

    @property
    def layers(self) -> list[int]:
        return [axis.layer for axis in self.axes if axis.layer is not None]


class Sizes:
    """The variables of one signature. `followed` says of each call whether its axes tell."""

    def __init__(self, function: str | None, followed: Sequence[bool]) -> None:
        self._function, self._followed = function, followed
        self.variables: list[SizeVariable] = []
        self._taken: set[str] = set()

    def known(self, column: Column) -> SizeVariable | None:
        new = SizeVariable(column)
        return next((known for known in self.variables if self._is_same(known, new)), None)

    def variable(self, column: Column) -> SizeVariable:
        if (found := self.known(column)) is None:
            self.variables.append(found := SizeVariable(column))
        return found

    def _is_same(self, known: SizeVariable, new: SizeVariable) -> bool:
        pairs = zip(known.column, new.column, self._followed, strict=False)
        shared = [(a, b, is_followed) for a, b, is_followed in pairs if a and b]
        if any(a.size != b.size for a, b, _ in shared):
            return False
        # Where a size is 1, it broadcasts, and so shows no tie. Some other call must show one.
        telling = [(a, b) for a, b, is_followed in shared if is_followed and a.size != 1]
        if telling:
            return all(a is b for a, b in telling)
        return known.is_one == new.is_one and any(a is b for a, b, _ in shared)

    def name(
        self,
        fixed: Mapping[SizeVariable, str] = {},
        reserved: Iterable[str] = (),
        *,
        spare: bool = True,
        formulas: bool = True,
    ) -> None:
        """Give each variable its `text`. The `fixed` ones have theirs from a hint.

        Without `spare` letters, a size that nothing names keeps an empty text.
        """
        self._taken |= {*fixed.values(), *reserved}
        taken = self._taken
        for variable in self.variables:
            is_unit = variable.is_one and any(axis.is_unit for axis in variable.axes)
            variable.text = "1" if is_unit else fixed.get(variable, "")
        open_ones = [variable for variable in self.variables if not variable.text]
        computed = self._formulas(open_ones) if formulas else {}
        open_ones = [variable for variable in open_ones if variable not in computed]
        sources = [self._own_names, _authors_names, self._notation]
        for source in [*sources, _spare_names] if spare else sources:
            for variable in (each for each in open_ones if not each.text):
                variable.text = next((n for n in source(variable) if n not in taken), "")
                taken.add(variable.text)
        for variable, formula in computed.items():
            is_named = all(leaf.text for leaf in _leaves(formula))
            variable.text = _written(formula) if is_named else ""

    def _own_names(self, variable: SizeVariable) -> Iterator[str]:
        own = [
            [n.text for n in axis.names if n.function == self._function] for axis in variable.axes
        ]
        return _in_all([names for names in own if names])

    def _notation(self, variable: SizeVariable) -> Iterator[str]:
        layers = variable.layers
        if not layers:
            yield from ["m"] if any(axis.is_examples for axis in variable.axes) else []
        elif len(set(layers)) > 1:
            varying = sorted({v.layers[0] for v in self.variables if len(set(v.layers)) > 1})
            yield "n_prev" if layers[0] == varying[0] and len(varying) > 1 else "n_l"
            yield "n_next"
        elif layers[0] == 0:
            yield "n_x"
        elif not any(axis.feeds for axis in variable.axes):
            yield "n_y"
        else:
            yield from ["n_h"] if layers[0] == 1 else []
            yield f"n_h{layers[0]}"

    def _formulas(self, variables: list[SizeVariable]) -> dict[SizeVariable, _Tree]:
        """Return the variables that are one sum or product of the others in every call."""
        found: dict[SizeVariable, _Tree] = {}
        used: set[SizeVariable] = set()
        for variable in reversed(variables):
            others = [v for v in self.variables if v is not variable and v not in found]
            options = [
                {tree for formula in axis.formulas if (tree := _tree(formula, call, others))}
                for call, axis in enumerate(variable.column)
                if axis and self._followed[call]
            ]
            common = sorted(set.intersection(*options), key=_size) if options else []
            if common and variable not in used and any(_leaves(common[0])):
                found[variable] = common[0]
                used.update(_leaves(common[0]))
        return found


_Tree = tuple[str, Hashable, Hashable]  # an operator, between variables, numbers or trees


def _tree(
    formula: Formula, call: int, variables: list[SizeVariable], depth: int = 0
) -> _Tree | None:
    operands: list[Hashable] = []
    for operand in formula[1:]:
        found: Hashable = operand
        if isinstance(operand, Axis):
            root = operand.root
            inner = (_tree(f, call, variables, depth + 1) for f in root.formulas if depth < 3)
            named = (v for v in variables if v.column[call : call + 1] == (root,))
            found = next(chain(named, filter(None, inner)), None)
        if found is None:
            return None
        operands.append(found)
    if formula.operator == "+" and isinstance(operands[0], int):
        operands.reverse()
    return formula.operator, operands[0], operands[1]


def _leaves(tree: Hashable) -> list[SizeVariable]:
    if isinstance(tree, tuple):
        return _leaves(tree[1]) + _leaves(tree[2])
    return [tree] if isinstance(tree, SizeVariable) else []


def _size(tree: _Tree) -> int:
    return len(_leaves(tree))


def _written(tree: Hashable, least: int = 0) -> str:
    if not isinstance(tree, tuple):
        return tree.text if isinstance(tree, SizeVariable) else str(tree)
    operator, left, right = tree
    level = _PRECEDENCE[operator]
    text = f"{_written(left, level)}{operator}{_written(right, level + 1)}"
    return text if level >= least else f"({text})"


def _authors_names(variable: SizeVariable) -> Iterator[str]:
    """Yield the names that other functions have for it, in every layer that it serves."""
    telling = (a for a in variable.axes if a.names or a.layer is not None)
    return _in_all([[name.text for name in axis.names] for axis in telling])


def _in_all(lists: list[list[str]]) -> Iterator[str]:
    for name in lists[0] if lists else ():
        if all(name in names for names in lists) and name.isascii() and name[0] != "_":
            yield name


def _spare_names(variable: SizeVariable) -> Iterator[str]:
    return chain(_SPARE, (f"k{number}" for number in count(2)))
