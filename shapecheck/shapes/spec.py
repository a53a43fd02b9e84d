"""jaxtyping's shape strings, such as "*batch n_l 1", parsed into axes."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from shapecheck.errors import SpecError
from shapecheck.shapes.arithmetic import names_in, value_of


@dataclass(frozen=True)
class Fixed:
    """`3`, or `#3` where 1 will also do."""

    size: int
    broadcast: bool = False


@dataclass(frozen=True)
class Named:
    """`n` or `#n`. For `_`, which takes any size, the name is None."""

    name: str | None
    broadcast: bool = False


@dataclass(frozen=True)
class Variadic:
    """Any number of axes: `*batch` or `*#batch`. For `...` the name is None."""

    name: str | None
    broadcast: bool = False


@dataclass(frozen=True)
class Computed:
    """`n+1` or `{argument}`. Its name is its text."""

    name: str
    broadcast: bool
    size_names: frozenset[str]
    argument_names: frozenset[str]
    tree: ast.expr = field(compare=False, repr=False)

    def value(self, sizes: Mapping[str, Any], arguments: Mapping[str, Any]) -> Any:
        try:
            size = value_of(self.tree, sizes, arguments)
            return int(size) if size == int(size) else size
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise SpecError(f'the size "{self.name}" cannot be worked out: {error!r}') from None


Axis = Fixed | Named | Variadic | Computed


@dataclass(frozen=True)
class Spec:
    text: str
    axes: tuple[Axis, ...] = field(compare=False)
    variadic: int | None = field(compare=False)  # the position of the one variadic axis

    def __str__(self) -> str:
        return f'"{self.text}"'


_LONGEST_AXIS = 200  # keeps arithmetic far from the limits of Python's parser
_OPERATOR = r"(?:\*\*|//|[-+*/%])"
_COURSE_INDEX = re.compile(r"\^?\[([\w+-]+)\]")
_TOKEN = re.compile(r"(?P<before>[#*_?]*)(?:\w*=(?!=))?(?P<after>[#*_?]*)(?P<body>.*)")


@lru_cache(maxsize=4096)
def parse_spec(text: str) -> Spec:
    """Return the axes of a shape string. One that is surely a mistake raises SpecError.

    >>> parse_spec("n 1").axes
    (Named(name='n', broadcast=False), Fixed(size=1, broadcast=False))
    """
    try:
        return _parse(text)
    except SyntaxError as error:
        reason, spelling = _respell(text)
        try:
            advice = f"{reason}. Write {_parse(spelling)}"
        except SyntaxError:
            advice = error.msg
        raise SpecError(f'the shape "{text}" cannot be read: {advice}') from None


def _parse(text: str) -> Spec:
    axes = tuple(map(_axis, text.split()))
    variadics = [place for place, axis in enumerate(axes) if isinstance(axis, Variadic)]
    if len(variadics) > 1:
        words = ["_" if i in variadics[1:] else word for i, word in enumerate(text.split())]
        raise SyntaxError(
            "only one part may stand for many axes (*name or ...), or nobody can tell where it "
            f'ends. Write each other axis out, as in "{" ".join(words)}"'
        )
    return Spec(" ".join(text.split()), axes, variadics[0] if variadics else None)


def _axis(word: str) -> Axis:
    if word == "...":
        return Variadic(None)
    if len(word) > _LONGEST_AXIS:
        raise SyntaxError(f"one axis may have at most {_LONGEST_AXIS} characters")
    parts = _TOKEN.fullmatch(word)
    assert parts is not None  # every group may be empty
    marks, body = parts["before"] + parts["after"], parts["body"]
    broadcast = "#" in marks
    if "?" in marks:
        raise SyntaxError(f"? belongs to JAX's PyTree. Write {body} for one size, or _ for any")
    if len(set(marks)) < len(marks) or {"#", "_"} <= set(marks):
        raise SyntaxError(f"the marks before {word} do not go together")
    if body.isidentifier() or (not body and "_" in marks):
        name = None if "_" in marks else body
        return Variadic(name, broadcast) if "*" in marks else Named(name, broadcast)
    if "*" in marks or "_" in marks:
        raise SyntaxError(f"in {word}, only a name may follow * or _. Write ... for any axes")
    if body.isdecimal():
        return Fixed(int(body), broadcast)
    return _computed(body, broadcast)


def _computed(text: str, broadcast: bool) -> Computed:
    try:
        tree = ast.parse(text, mode="eval").body
        names = set(names_in(tree))
    except (SyntaxError, ValueError):
        raise SyntaxError(
            f"{text} is not a name, a number, arithmetic such as n+1, or an argument such as {{n}}"
        ) from None
    if isinstance(tree, ast.UnaryOp) and (not names or isinstance(tree.operand, ast.Name)):
        raise SyntaxError(f"{text} cannot be a size. Write _ for an axis of any size")
    if isinstance(tree, ast.Name | ast.Constant):
        raise SyntaxError(f"{text} must be a bare name or a whole number")
    sizes = frozenset(name for name, braced in names if not braced)
    arguments = frozenset(name for name, braced in names if braced)
    return Computed(text, broadcast, sizes, arguments, tree)


def _index_as_name(match: re.Match[str]) -> str:
    index = {"l-1": "prev", "l+1": "next"}.get(match[1], match[1])
    return "_" + index.replace("-", "_minus_").replace("+", "_plus_")


def _respell(text: str) -> tuple[str, str]:
    """Return why a malformed spec is spelt otherwise, and what its writer likely meant."""
    reasons = []
    for reason, pattern, replacement in (
        ("axes need no brackets around them", r"^\s*[(\[](.*)[)\]]\s*$", r"\1"),
        ("a space starts a new axis, so arithmetic has none", rf"\s*({_OPERATOR})\s+", r"\1"),
        ("a name holds only letters, digits and _", _COURSE_INDEX, _index_as_name),
        ("spaces separate the axes, not commas", r"[,;](?![^(]*\))", " "),
        ("a product needs its *", r"\b(\d+)([A-Za-z])", r"\1*\2"),
        ("an axis of any size is _", r"(?<!\S)(-1|:|\?)(?!\S)", "_"),
    ):
        text, count = re.subn(pattern, replacement, text)
        if count:
            reasons.append(reason)
    return "; ".join(reasons), text
