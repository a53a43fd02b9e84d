"""What people call things: the role that a name gives an array."""

import ast
import re

# In these patterns "#" stands for the computed part of a key such as "W" + str(l).
_TAIL = r"(_?[\d#]+|_\w+)?"
_PLACE = r"((hidden|output|input|out|layer)\d*_)?"
WEIGHT = re.compile(rf"_?([Ww]{_TAIL}|W[a-zL]{{1,2}}|{_PLACE}[Ww]eights?{_TAIL}|[Tt]heta{_TAIL})")
BIAS = re.compile(rf"_?([Bb]{_TAIL}|b[hoyL]|{_PLACE}[Bb]ias(es)?{_TAIL})")
PARAMETER = re.compile(rf"{WEIGHT.pattern}|{BIAS.pattern}|(new_|updated_)?param(eter)?s?")
ACTIVATION = re.compile(rf"[AaXx]{_TAIL}|AL|[Hh]_?\d*|(inputs?|activations?){_TAIL}")
LINEAR = re.compile(rf"[Zz]{_TAIL}|ZL|logits|scores")
LAYER_OUTPUT = re.compile(rf"{LINEAR.pattern}|A(_?[\d#]+|L)?|a\d+")
GRADIENT = re.compile(r"d_?[WwBb](_?[\d#]+|_\w+|[a-z]{1,2})?|dtheta|(?i:\w*(grad|nabla|delta)\w*)")
RATE = re.compile(r"(?i)_?(lr|eta|alpha|rate|step(_size)?|l(earn(ing)?)?_?rate)")
LABEL = re.compile(r"(?i)(\w+_)?(y|t|labels?|targets?|truth)(_(true|train|test|val|batch|onehot))?")
PREDICTION = re.compile(r"A(_?[\d#]+|_?L)?|a\d+|(?i:\w*(pred|hat|prob|logit|output)\w*|out|h)")
COST = re.compile(r"(?i)\w*(cost|loss|error|mse|entropy|accuracy|residual)\w*|acc|err|J|dZ\w*|dAL")
NOTATION = re.compile(r"(d?[WbZA])_?(\d{1,3}|#)?")

_FORMAT_FIELD = re.compile(r"%[dsi]|\{\w*\}")


def label(node: ast.AST) -> str:
    """Return the word that names an array: W1 in `self.W1.T`, weights in `weights[l]`."""
    match node:
        case ast.Name(id=name):
            return name
        case ast.Attribute(attr="T", value=inner):
            return label(inner)
        case ast.Attribute(attr=name):
            return name
        case ast.Subscript(value=inner, slice=key):
            return key_text(key) or label(inner)
    return ""


def key_text(key: ast.AST | None) -> str:
    """Return a string key as far as the source tells it, such as "W#", or else ""."""
    match key:
        case ast.Constant(value=str(text)):
            return text
        case ast.JoinedStr(values=parts):
            return "".join(key_text(part) or "#" for part in parts)
        case ast.BinOp(left=left, op=ast.Add(), right=right) if key_text(left):
            return key_text(left) + (key_text(right) or "#")
        case (
            ast.BinOp(left=form, op=ast.Mod())
            | ast.Call(func=ast.Attribute(value=form, attr="format"))
        ):
            return _FORMAT_FIELD.sub("#", key_text(form))
    return ""


def is_a(role: re.Pattern[str], node: ast.AST) -> bool:
    return role.fullmatch(label(node)) is not None


def mentions(role: re.Pattern[str], node: ast.AST) -> bool:
    return any(is_a(role, part) for part in ast.walk(node))


def is_notation(target: ast.AST) -> bool:
    """Return whether it is like W1, self.dZ2, grads["db" + str(l)], or a bare dW or db."""
    if isinstance(target, ast.Subscript) and not key_text(target.slice):
        return False
    parts = NOTATION.fullmatch(label(target))
    return parts is not None and (parts[2] is not None or parts[1] in ("dW", "db"))
