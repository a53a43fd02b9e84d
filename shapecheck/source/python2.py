"""Put the expressions and parameters that only Python 2 can read into Python 3. No line moves."""

from __future__ import annotations

import ast
import re

_SKIPPED = r"""(?P<skip> \"\"\"(?:\\.|[^\\])*?\"\"\" | '''(?:\\.|[^\\])*?'''
                       | "(?:\\.|[^\\"\n])*"? | '(?:\\.|[^\\'\n])*'? | \#[^\n]* )"""
_TUPLE = r"\( (?: [\w ,] | \( [\w ,]+ \) )+ \)"
_OLD = re.compile(
    rf"""{_SKIPPED} | ^[ \t]*`[^\n]*  # prose or a fence, which is no code at all
    | `(?P<shown>[^`\n]+)` | (?P<unequal><>) | \b(?P<long>\d+)L\b
    | (?P<head>\bdef[ ]+\w+[ ]*\(|\blambda\b) (?P<parameters>[^:\#"']*) (?=:)""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_PARAMETER = re.compile(rf"((?:^|,)\s*) ({_TUPLE}) | \([^()]*\)", re.VERBOSE)
_MODERN = re.compile(r"""(?<![\w%."'\\])f["']|\S @ \S""")


class Python2Converter(ast.NodeTransformer):
    """`text` has a name in the place of each tuple parameter, which `visit` unpacks in its tree."""

    def __init__(self, text: str) -> None:
        self._tuples: dict[str, str] = {}
        self._free = (name for n in range(len(text)) if (name := f"_{n}") not in text)
        self.text = text if _MODERN.search(text) else _OLD.sub(self._converted, text)

    def _converted(self, old: re.Match[str]) -> str:
        if old["head"]:
            return old["head"] + _PARAMETER.sub(self._named, old["parameters"])
        if old["shown"]:
            return f"repr({old['shown']})"
        if old["long"]:
            return old["long"] + " "
        return "!=" if old["unequal"] else old[0]

    def _named(self, parameter: re.Match[str]) -> str:
        if not parameter[2] or not _is_target(parameter[2]):
            return parameter[0]
        name = next(self._free)
        self._tuples[name] = parameter[2]
        return parameter[1] + f" {name}".ljust(len(parameter[2]))

    def _filled(self, template: str, parameter: ast.arg) -> ast.stmt:
        statement = ast.parse(template.format(self._tuples[parameter.arg], parameter.arg)).body[0]
        for node in ast.walk(statement):
            ast.copy_location(node, parameter)
        return statement

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        self.generic_visit(node)
        node.body[:0] = [
            self._filled("{} = {}", p) for p in node.args.args if p.arg in self._tuples
        ]
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        self.generic_visit(node)
        for parameter in (p for p in node.args.args if p.arg in self._tuples):
            match self._filled("[0 for {} in [{}]][0]", parameter):
                case ast.Expr(ast.Subscript(ast.ListComp() as loop) as unpacking):
                    loop.elt, node.body = node.body, unpacking
        return node


def _is_target(text: str) -> bool:
    try:
        ast.parse(f"{text} = 0")
    except SyntaxError:
        return False
    return True
