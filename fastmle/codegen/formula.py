"""Reads a formula such as "exp(-rate * 2)" into a graph. The text is parsed, never run."""

import ast
import difflib
import inspect
import math
from collections.abc import Iterable, Mapping

from fastmle.codegen.graph import Node, const
from fastmle.codegen.trace import FUNCTIONS

MAX_LENGTH, MAX_DEPTH = 2000, 100

_OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "power"}
_ALIASES = {"abs": "absolute", "lgamma": "gammaln", "min": "minimum", "max": "maximum", "atan": "arctan"}
_ALIASES |= {"asin": "arcsin", "acos": "arccos"}
_CONSTANTS = {"pi": math.pi, "e": math.e, "euler_gamma": 0.5772156649015329}
_COMPARISONS = ("less", "less_equal", "equal", "greater", "greater_equal", "not_equal")
_TYPED = str.maketrans({"^": "**", "−": "-", "×": "*", "·": "*", "\n": " ", "\r": " ", "\xa0": " "})


def suggestion(name: str, choices: Iterable[str]) -> str:
    """The end of an error message: the nearest choice, if one is near, and the choices."""
    by_folded = {each.lower(): each for each in choices}
    near = difflib.get_close_matches(str(name).lower(), by_folded, 1)
    listed = ", ".join(list(by_folded.values())[:40]) + (", ..." if len(by_folded) > 40 else "")
    return (f"did you mean {by_folded[near[0]]!r}? " if near else "") + f"Choose from: {listed}"


def parse(text: str, names: Mapping[str, Node]) -> Node:
    """`names` holds the nodes of parameters and of elements, such as "beta[0]"."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a formula may have {MAX_LENGTH} characters, not {len(text)}; pass a function instead")
    try:
        tree = ast.parse(text.translate(_TYPED).strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ValueError(f"cannot read the formula {text[:80]!r}: {getattr(error, 'msg', 'it is too deep')}") from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH + 2):
        level = [child for each in level for child in ast.iter_child_nodes(each)]
    if level:
        raise ValueError(f"a formula may be nested {MAX_DEPTH} deep; pass a function instead")

    def build(node: ast.expr) -> Node:
        match node:
            case ast.Constant(value=int() | float() as value) if abs(value) < 1e308:
                return const(value)
            case ast.Name() | ast.Subscript():
                name = ast.unparse(node).replace(" ", "")
                if name not in names and name not in _CONSTANTS:
                    raise ValueError(f"unknown parameter {name!r} in the target {text!r}; {suggestion(name, names)}")
                return names[name] if name in names else const(_CONSTANTS[name])
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign):
                return build(node.operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return FUNCTIONS[_OPERATORS[type(node.op)]](build(node.left), build(node.right))
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(value=ast.Name(id="np"), attr=name), keywords=[]):
                return _call(name, [build(each) for each in node.args])
        raise ValueError(
            f"cannot use {ast.unparse(node)!r} in a formula, which takes parameters, numbers, + - * / ** and "
            "functions such as exp and log"
        )

    return build(tree.body)


def _call(name: str, arguments: list[Node]) -> Node:
    known = [each for each in (*_ALIASES, *FUNCTIONS) if each not in _COMPARISONS]
    if name not in known:
        raise ValueError(f"unknown function {name!r} in a formula; {suggestion(name, known)}")
    function = FUNCTIONS[_ALIASES.get(name, name)]
    wanted = len(inspect.signature(function).parameters)
    if len(arguments) != wanted:
        raise ValueError(f"{name} takes {wanted} argument{'s' * (wanted > 1)}, not {len(arguments)}")
    return function(*arguments)
