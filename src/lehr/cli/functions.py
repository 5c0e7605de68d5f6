"""`lehr minimize` and `lehr maximize`."""

import math
import re
from collections.abc import Callable
from math import inf
from typing import Annotated, NamedTuple

import numpy as np
from typer import Argument, Option

from lehr.cli.solving import Job, add_solver_options
from lehr.core.result import Result
from lehr.formats.formula.parser import (
    check_variable_name,
    parse_constraints,
    parse_formula,
    parse_number,
)
from lehr.problems.function.box import WIDE_SPAN
from lehr.problems.function.constraints import STRICT_MARGIN, Constraint
from lehr.problems.function.problem import Function

_RANGE = "NAME=LOW:HIGH"
_OPTIMUM_NAMES = {False: "minimum", True: "maximum"}
# The bounds that each relation sets on its left side minus its right side.
_BOUNDS = {
    "<": (-inf, -STRICT_MARGIN),
    "<=": (-inf, 0.0),
    "==": (0.0, 0.0),
    ">=": (0.0, inf),
    ">": (STRICT_MARGIN, inf),
}


class _Variable(NamedTuple):
    name: str
    low: float
    high: float
    is_integer: bool


def _parse_variable(text: str, is_integer: bool) -> _Variable:
    flag = "--int" if is_integer else "--var"
    parts = re.fullmatch(r"\s*([^=]*?)\s*=([^:]+):([^:]+)", text)
    if parts is None:
        raise ValueError(f"{flag} {text}: expected {_RANGE}, as in {flag} x=0:10")
    try:
        check_variable_name(parts[1])
        low, high = parse_number(parts[2]), parse_number(parts[3])
        if not (math.isfinite(low) and math.isfinite(high)):
            raise ValueError("the range must be finite")
        if low > high:
            raise ValueError("the range is reversed: LOW must not exceed HIGH")
        if is_integer and math.ceil(low) > high:
            raise ValueError("the range contains no integer")
    except ValueError as error:
        raise ValueError(f"{flag} {text}: {error}") from None
    return _Variable(parts[1], low, high, is_integer)


def create_command(maximize: bool) -> Callable[..., int]:
    def build_job(
        formula: Annotated[list[str], Argument(metavar="FORMULA", help='Such as "x^2 - sin(y)".')],
        var: Annotated[
            list[str] | None,
            Option(metavar=_RANGE, help="A real variable and its range. Repeatable."),
        ] = None,
        integer_var: Annotated[
            list[str] | None,
            Option("--int", metavar=_RANGE, help="An integer variable and its range. Repeatable."),
        ] = None,
        subject_to: Annotated[
            list[str] | None, Option(metavar="CONDITION", help='Such as "x + y <= 4". Repeatable.')
        ] = None,
    ) -> Job:
        variables = [_parse_variable(text, False) for text in var or ()]
        variables += [_parse_variable(text, True) for text in integer_var or ()]
        return _build_job(_extract_formula(formula), variables, subject_to or [], maximize)

    build_job.__doc__ = f"Find the {_OPTIMUM_NAMES[maximize]} of a formula."
    return add_solver_options(build_job)


def _extract_formula(arguments: list[str]) -> str:
    """Unknown options arrive here too, because a formula may start with a minus."""
    for argument in arguments:
        if re.match(r"--[a-z][a-z-]+(=|$)", argument):
            raise ValueError(f"there is no option {argument.partition('=')[0]}: --help lists them")
    if len(arguments) > 1:
        raise ValueError(
            f"unexpected {arguments[1]!r}: put the formula in quotes, "
            "and --var before each variable"
        )
    return arguments[0]


def _build_job(text: str, variables: list[_Variable], conditions: list[str], maximize: bool) -> Job:
    names = [variable.name for variable in variables]
    if len(set(names)) < len(names):
        raise ValueError(f"{max(names, key=names.count)} is given more than one range")
    formula = parse_formula(text, names)
    if not names:
        raise ValueError(f"the formula has no variables: add --var {_RANGE}")
    problem = Function(
        formula,
        [(variable.low, variable.high) for variable in variables],
        maximize=maximize,
        integrality=[variable.is_integer for variable in variables],
        constraints=[
            Constraint(difference, *_BOUNDS[relation])
            for condition in conditions
            for difference, relation in parse_constraints(condition, names)
        ],
    )

    def format_lines(result: Result) -> list[tuple[str, str]]:
        values = [(v.name, _format_value(v, x)) for v, x in zip(variables, result.x, strict=True)]
        return [
            (_OPTIMUM_NAMES[maximize] if result.feasible else "infeasible", f"{result.fun:.10g}"),
            *values,
        ]

    return Job(
        problem, format_lines, lambda r: {"variables": dict(zip(names, r.x.tolist(), strict=True))}
    )


def _format_value(variable: _Variable, value: float) -> str:
    """Seven significant digits, or more if the range is wide, or narrow relative to `value`."""
    if variable.is_integer:
        return str(int(value))
    span = variable.high - variable.low or inf
    ratio = abs(value) / (1.0 if span > WIDE_SPAN else span)
    return f"{value:.{min(17, 7 + int(np.log10(max(1, ratio))))}g}"
