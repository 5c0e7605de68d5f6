"""The one table in which a problem type registers with `plot`, `animate` and `compare`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from lehr.problems.bqm.problem import BinaryQuadraticProblem, MaxCut
from lehr.problems.function.problem import Function
from lehr.problems.tsp.problem import TSP
from lehr.problems.unmix.problem import Unmix


class ProblemTraits(NamedTuple):
    """The defaults apply to an unregistered problem type."""

    # "module:name" of a callable `(problem, axes, solution) -> Scene`; a string, so that Matplotlib
    # is imported lazily. By default numeric solutions get a `ValuesScene`, and others no scene.
    scene: str | None = None
    # The default `max_evals` of `compare` for a problem. By default it uses a `time_limit`.
    count_comparison_evals: Callable[[Any], int] | None = None


PROBLEM_TRAITS: dict[type, ProblemTraits] = {
    Function: ProblemTraits(
        "lehr.plots.scenes.function:create_function_scene",
        count_comparison_evals=lambda function: min(2000 * len(function.low), 100_000),
    ),
    TSP: ProblemTraits("lehr.plots.scenes.tsp:RouteScene"),
    BinaryQuadraticProblem: ProblemTraits("lehr.plots.scenes.bqm:BitGridScene"),
    MaxCut: ProblemTraits("lehr.plots.scenes.bqm:create_cut_scene"),
    Unmix: ProblemTraits("lehr.plots.scenes.unmix:HistogramScene"),
}


def get_traits(problem: object) -> ProblemTraits:
    """The traits of the most derived registered class of `problem`."""
    registered = (PROBLEM_TRAITS[cls] for cls in type(problem).__mro__ if cls in PROBLEM_TRAITS)
    return next(registered, ProblemTraits())
