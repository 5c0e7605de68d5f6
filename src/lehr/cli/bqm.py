"""`lehr maxcut` and `lehr qubo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lehr.cli.solving import Job, add_solver_options, check_output_path
from lehr.core.result import Result
from lehr.problems.bqm.problem import QUBO, BinaryQuadraticProblem, MaxCut

_MAX_PRINTED_BITS = 1000

_Encoding = Annotated[str | None, Option(metavar="NAME", help="Such as cp1252. Default: UTF-8.")]
_Out = Annotated[
    Path | None, Option(metavar="FILE", help="Write the solution, one 0 or 1 per line.")
]


@add_solver_options
def solve_maxcut(
    file: Annotated[Path, Argument(help="An edge list, DIMACS or Matrix Market file.")],
    encoding: _Encoding = None,
    out: _Out = None,
) -> Job:
    """Find the maximum-weight cut of a graph."""
    return _build_job(MaxCut, "cut", file, encoding, out)


@add_solver_options
def solve_qubo(
    file: Annotated[Path, Argument(help="An edge list, qbsolv or Matrix Market file.")],
    encoding: _Encoding = None,
    out: _Out = None,
) -> Job:
    """Find the 0/1 vector that minimises x'Qx."""
    return _build_job(QUBO, "energy", file, encoding, out)


def _build_job(
    problem_class: type[MaxCut | QUBO],
    label: str,
    file: Path,
    encoding: str | None,
    out: Path | None,
) -> Job:
    if out is not None:
        check_output_path(out, None, file)
    problem: BinaryQuadraticProblem = problem_class.read(file, encoding=encoding)

    def format_lines(result: Result) -> list[tuple[str, str]]:
        bits = "".join(map(str, result.x[:_MAX_PRINTED_BITS]))
        suffix = "... (--out or --json lists all values)" * (problem.size > _MAX_PRINTED_BITS)
        ones = f"{result.x.sum():,} of {problem.size:,}"
        digit_count = 16 if result.fun.is_integer() else 15  # integers are exact up to 2**53
        return [(label, f"{result.fun:.{digit_count}g}"), ("x", bits + suffix), ("ones", ones)]

    def format_output(result: Result) -> str:
        return "".join(f"{value}\n" for value in result.x.tolist())

    return Job(problem, format_lines, format_output=format_output, output_path=out, input_path=file)
