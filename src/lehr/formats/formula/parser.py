"""The formula parser. Input is checked against an allow-list and never executed."""

import ast
import difflib
import keyword
import math
import re
import unicodedata
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import numpy as np

from lehr.formats.formula import interpreter as op
from lehr.formats.formula.interpreter import Formula

MAX_CHARACTERS = 100_000

CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e, "tau": math.tau}
# fmt: off
UNARY_OPCODES = {
    "abs": op.ABS, "sqrt": op.SQRT, "cbrt": op.CBRT, "exp": op.EXP, "expm1": op.EXPM1,
    "log": op.LOG, "ln": op.LOG, "log2": op.LOG2, "log10": op.LOG10, "log1p": op.LOG1P,
    "sin": op.SIN, "cos": op.COS, "tan": op.TAN, "asin": op.ASIN, "acos": op.ACOS, "atan": op.ATAN,
    "sinh": op.SINH, "cosh": op.COSH, "tanh": op.TANH,
    "asinh": op.ASINH, "acosh": op.ACOSH, "atanh": op.ATANH,
    "floor": op.FLOOR, "ceil": op.CEIL, "round": op.ROUND, "sign": op.SIGN,
    "erf": op.ERF, "erfc": op.ERFC, "gamma": op.GAMMA, "lgamma": op.LGAMMA,
}
BINARY_OPCODES = {"atan2": op.ATAN2, "pow": op.POWER, "mod": op.MODULO}
VARIADIC_OPCODES = {"min": op.MIN, "max": op.MAX, "hypot": op.HYPOT}
_OPERATORS = {
    ast.Add: op.ADD, ast.Sub: op.SUBTRACT, ast.Mult: op.MULTIPLY, ast.Div: op.DIVIDE,
    ast.Pow: op.POWER, ast.Mod: op.MODULO, ast.FloorDiv: op.FLOOR_DIVIDE,
}
_RELATIONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "=="}
_SYMBOL_TRANSLATION = str.maketrans({
    "^": "**", "\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{MULTIPLICATION SIGN}": "*",
    "·": "*", "÷": "/", "≤": "<=", "≥": ">=",
})
# fmt: on
_FUNCTIONS = UNARY_OPCODES.keys() | BINARY_OPCODES.keys() | VARIADIC_OPCODES.keys()
_NUMBER_THEN_NAME = re.compile(
    r"(?<![\w.])((?>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)) ?([^\W\d]\w*)"
)


def check_variable_name(name: str) -> None:
    if not name.isidentifier() or keyword.iskeyword(name) or _normalize_text(name) != name:
        raise ValueError(f"{name!r} is not a valid variable name: use a name such as x, rate or x1")


def parse_formula(text: str, variables: Sequence[str]) -> Formula:
    return _Assembler(variables).assemble(_parse_expression(text))


def parse_number(text: str) -> float:
    """Parse a number, or a formula without variables such as `2*pi`."""
    try:
        return float(text)
    except ValueError:
        return _Assembler(None).assemble(_parse_expression(text))(np.empty(0))


def parse_constraints(text: str, variables: Sequence[str]) -> list[tuple[Formula, str]]:
    """Parse each comparison in `text` as (left - right, its relation to zero)."""
    tree = _parse_expression(re.sub(r"(?<![<>=!])=(?![<>=])", "==", text))
    if not isinstance(tree, ast.Compare) or any(
        type(relation) not in _RELATIONS for relation in tree.ops
    ):
        raise ValueError(
            f"{text!r} is not a constraint: compare with <=, >= or =, as in x + y <= 4"
        )
    sides = pairwise([tree.left, *tree.comparators])
    return [
        (
            _Assembler(variables).assemble(ast.BinOp(left, ast.Sub(), right)),
            _RELATIONS[type(relation)],
        )
        for (left, right), relation in zip(sides, tree.ops, strict=True)
    ]


def _normalize_text(text: str) -> str:
    text = re.sub("[⁻⁰¹²³⁴-⁹]+", r"^\g<0>", text)
    return " ".join(unicodedata.normalize("NFKC", text).translate(_SYMBOL_TRANSLATION).split())


def _parse_expression(source: str) -> ast.expr:
    if len(source) > MAX_CHARACTERS:
        raise ValueError(f"a formula may have at most {MAX_CHARACTERS:,} characters")
    text = re.sub(r"\b(?:np|numpy|math)\.", "", _normalize_text(source))
    text = re.sub(r"\barc(?=(?:sin|cos|tan)h?2? ?\()", "a", text)
    if not text:
        raise ValueError("the formula is empty: type one such as x^2 + sin(x)")
    if forbidden := re.search(r"[#'\"\\;]", text):
        raise ValueError(f"a formula cannot contain {forbidden[0]}")
    if (product := _NUMBER_THEN_NAME.search(text)) and not keyword.iskeyword(product[2]):
        raise ValueError(f"{product[0]!r} needs an operator: type {product[1]}*{product[2]}")
    try:
        if product:
            raise SyntaxError
        return ast.parse(text, mode="eval").body
    except (RecursionError, MemoryError):
        raise ValueError("the formula is nested too deeply: group its terms in brackets") from None
    except (SyntaxError, ValueError):
        raise ValueError(
            f"cannot parse the formula {source[:80]!r}: {_get_syntax_hint(text)}"
        ) from None


def _get_syntax_hint(text: str) -> str:
    if text.count("(") != text.count(")"):
        return "its brackets are unbalanced"
    if "=" in text:
        return "type only the expression, such as x^2 for y = x^2"
    if adjacent := re.search(r"(\w+|\)) ?\b(?<!\w)([\w.]+)", text):
        left, right = adjacent.groups()
        return f"type {left}({right})" if left in _FUNCTIONS else f"type {left}*{right}"
    return "an operator or a value is missing"


class _Assembler:
    """Translates a syntax tree to a program. `variables` is None for a constant expression."""

    def __init__(self, variables: Sequence[str] | None) -> None:
        self._allows_variables = variables is not None
        self._variables = {name: index for index, name in enumerate(variables or ())}
        self._program: list[float] = []

    def assemble(self, tree: ast.expr) -> Formula:
        # Iterative, since a sum of 1,000 terms is a tree of depth 1,000.
        nodes = [tree]
        for node in nodes:
            nodes += self._get_operands(node)
        results: dict[ast.expr, int] = {}
        for node in reversed(nodes):
            results[node] = self._emit_node(
                node, [results[part] for part in self._get_operands(node)]
            )
        return Formula(np.array([*self._program, op.END], dtype=float), tuple(self._variables))

    def _get_operands(self, node: ast.expr) -> list[ast.expr]:
        match node:
            case ast.Name() | ast.Constant(value=int() | float()):
                return []
            case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
                return [operand]
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return [left, right]
            case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
                return arguments
        raise ValueError(self._describe_invalid_node(node))

    def _describe_invalid_node(self, node: ast.expr) -> str:
        match node:
            case ast.Call(ast.Name(name)) if name not in {
                *self._variables,
                *CONSTANTS,
                *_FUNCTIONS,
            }:
                matches = difflib.get_close_matches(name.lower(), _FUNCTIONS, 1)
                hint = f"type {matches[0]}" if matches else f"use {', '.join(sorted(_FUNCTIONS))}"
                return f"unknown function {name!r}: {hint}"
            case ast.Call(ast.Name() | ast.Constant() | ast.BinOp() | ast.Call(), [_], []):
                return "a bracket needs an operator before it: type 2*(x + 1), not 2(x + 1)"
            case ast.Subscript():
                return "variables have no index: type x1 and x2, not x[1] and x[2]"
            case ast.Tuple():
                return "a comma separates arguments only: type decimals as 1.5"
        return "a formula allows only numbers, variables, + - * / ^ % // and calls such as sin(x)"

    def _emit_node(self, node: ast.expr, operands: list[int]) -> int:
        match node:
            case ast.Constant(int() | float() as value):
                return self._add_instruction(op.NUMBER, float(str(value + 0)))  # overflows to inf
            case ast.Name(name):
                return self._emit_name(name)
            case ast.UnaryOp(ast.USub()):
                return self._add_instruction(op.NEGATE, *operands)
            case ast.BinOp(op=operator):
                return self._add_instruction(_OPERATORS[type(operator)], *operands)
            case ast.Call(ast.Name(name)):
                return self._emit_call(name, operands)
        return operands[0]  # unary plus

    def _emit_name(self, name: str) -> int:
        if name in self._variables:
            return self._add_instruction(op.VARIABLE, self._variables[name])
        if name in CONSTANTS:
            return self._add_instruction(op.NUMBER, CONSTANTS[name])
        if not self._allows_variables:
            raise ValueError(f"{name!r} is not a number")
        if name in _FUNCTIONS:
            raise ValueError(f"{name} is a function: type {name}(x)")
        if len(name) > 1 and set(name) <= self._variables.keys():
            raise ValueError(f"unknown name {name!r}: for a product, type {'*'.join(name)}")
        raise ValueError(f"{name!r} has no range: add --var {name}=LOW:HIGH")

    def _emit_call(self, name: str, operands: list[int]) -> int:
        if name in UNARY_OPCODES and len(operands) == 1:
            return self._add_instruction(UNARY_OPCODES[name], *operands)
        if name == "log" and len(operands) == 2:
            return self._add_instruction(
                op.DIVIDE, *(self._add_instruction(op.LOG, operand) for operand in operands)
            )
        if name in BINARY_OPCODES and len(operands) == 2:
            return self._add_instruction(BINARY_OPCODES[name], *operands)
        if name in VARIADIC_OPCODES and len(operands) >= 2:
            return reduce(
                lambda a, b: self._add_instruction(VARIADIC_OPCODES[name], a, b), operands
            )
        example = "x" if name in UNARY_OPCODES else "x, y"
        raise ValueError(f"{name} cannot take {len(operands)} argument(s): type {name}({example})")

    def _add_instruction(self, opcode: int, first: float, second: float = 0) -> int:
        """Append an instruction, and return the index of its result."""
        self._program += [opcode, first, second, 0]
        return len(self._program) - 1
