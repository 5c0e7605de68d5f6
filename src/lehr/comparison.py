"""`compare`: several methods on one problem, with equal budgets and many seeds."""

import html
import math
import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from statistics import median, median_low
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from lehr.api import METHODS, get_method_factory, solve
from lehr.core.method import Method
from lehr.core.options import generate_seed, validate_integer_option
from lehr.core.protocols import ProblemSpec
from lehr.core.result import Interrupted, Result
from lehr.plots import plot
from lehr.plots.registry import get_traits
from lehr.runtime.progress import ProgressBar

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Methods: TypeAlias = str | Method | Iterable[str | Method] | Mapping[str, str | Method]

_DEFAULT_SECONDS = 0.25
_Z = 1.96  # the normal quantile of a two-sided 95% interval


class Summary(NamedTuple):
    """The statistics of one method's runs: a row of `Comparison.rows`.

    Attributes
    ----------
    method : str
        The label of the method.
    best, median, worst : float
        Objective values over the runs; NaN where the run was infeasible.
    reached : float
        The fraction of runs that reached `Comparison.goal`.
    interval : (float, float)
        The 95% Wilson score interval of `reached`.
    nfev, elapsed : float
        The median number of evaluations, and the median seconds.
    """

    method: str
    best: float
    median: float
    worst: float
    reached: float
    interval: tuple[float, float]
    nfev: float
    elapsed: float


def _compute_wilson_interval(fraction: float, count: int) -> tuple[float, float]:
    centre, denominator = fraction + _Z**2 / (2 * count), 1 + _Z**2 / count
    radius = _Z * math.sqrt((fraction * (1 - fraction) + _Z**2 / (4 * count)) / count)
    return max(0.0, (centre - radius) / denominator), min(1.0, (centre + radius) / denominator)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The outcome of `compare`. It prints as a table in a terminal or a notebook.

    Attributes
    ----------
    results : dict of str to list of Result
        The runs of each method by label, in seed order.
    maximize : bool
        Whether higher objective values are better.
    is_timed : bool
        Whether the budget was in seconds rather than evaluations.
    target : float or None
        The `target` option of the runs.
    """

    results: dict[str, list[Result]]
    maximize: bool
    is_timed: bool
    target: float | None

    def _get_rank(self, result: Result) -> tuple[float, float]:
        return result.violation, -result.fun if self.maximize else result.fun

    @property
    def best(self) -> Result:
        """The best run of any method."""
        return min((run for runs in self.results.values() for run in runs), key=self._get_rank)

    @property
    def goal(self) -> float:
        """The value that counts as reached: `target` if given, otherwise `best.fun`."""
        return self.best.fun if self.target is None else self.target

    @property
    def rows(self) -> list[Summary]:
        """One `Summary` for each method."""
        goal = self.goal
        initial_values = [run.history.best[0] for runs in self.results.values() for run in runs]
        gap = median_low([abs(v - goal) for v in initial_values if math.isfinite(v)] or [0.0])
        # Rounding must not decide which runs equal the best, even if the goal is zero.
        tolerance = 0.0 if self.target is not None else 5e-8 * max(abs(goal), min(gap, 1.0))
        return [self._summarize_runs(label, goal, tolerance) for label in self.results]

    def _summarize_runs(self, label: str, goal: float, tolerance: float) -> Summary:
        runs = sorted(self.results[label], key=self._get_rank)
        values = [run.fun if run.feasible else math.nan for run in runs]
        sign, count = -1 if self.maximize else 1, len(runs)
        reached = sum(sign * (value - goal) <= tolerance for value in values) / count
        return Summary(
            method=label,
            best=values[0],
            median=(values[(count - 1) // 2] + values[count // 2]) / 2,
            worst=values[-1],
            reached=reached,
            interval=_compute_wilson_interval(reached, count),
            nfev=median(run.nfev for run in runs),
            elapsed=median(run.elapsed for run in runs),
        )

    def _format_cells(self) -> list[list[str]]:
        header = ["method", "best", "median", "worst", f"reach {self.goal:.8g} (95% interval)"]
        return [[*header, "evaluations", "seconds"]] + [
            [
                row.method,
                *("infeasible" if math.isnan(value) else f"{value:.8g}" for value in row[1:4]),
                f"{row.reached:.0%} ({row.interval[0]:.0%} to {row.interval[1]:.0%})",
                f"{row.nfev:,.0f}",
                f"{row.elapsed:.3f}",
            ]
            for row in self.rows
        ]

    def __repr__(self) -> str:
        cells = self._format_cells()
        label_width, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        return "\n".join(
            "  ".join([name.ljust(label_width), *map(str.rjust, values, widths)])
            for name, *values in cells
        )

    def _repr_html_(self) -> str:
        def format_row(cells: list[str], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        header, *body = self._format_cells()
        rows = "".join(format_row(cells, "td") for cells in body)
        return f'<table class="tex2jax_ignore">{format_row(header, "th")}{rows}</table>'

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Draw each method's median best value over the budget, with its interquartile range.

        Parameters
        ----------
        path : str or path-like, optional
            A .png, .svg or .pdf file to save the figure to.

        Returns
        -------
        matplotlib.figure.Figure
            The convergence curves.
        """
        return plot(self, path)


def compare(
    problem: ProblemSpec,
    methods: _Methods = tuple(METHODS),
    runs: int = 20,
    **options: Any,
) -> Comparison:
    """Solve a problem repeatedly with several methods, on equal budgets and seeds.

    Parameters
    ----------
    problem : problem
        Any problem that `solve` accepts.
    methods : list or dict, optional
        Values for the `method` option of `solve`. The keys of a dict label them. By default all
        five named methods.
    runs : int, default 20
        The number of runs of each method. Run ``k`` uses the seed ``seed + k``.
    **options
        The options of `solve`, except `method` and `checkpoint`. The default budget of a run is
        2,000 evaluations per variable, up to 100,000, for a `Function`, and otherwise 0.25 s.

    Returns
    -------
    Comparison
        Every result, and the statistics of each method.

    Raises
    ------
    TypeError, ValueError
        If `methods` is empty or has an unknown name, or an option is invalid.
    Interrupted
        On Ctrl-C. Its `result` is the best run so far.
    """
    methods_by_label, runs = _label_methods(methods), validate_integer_option("runs", runs)
    if "method" in options:
        raise TypeError("compare has no option method: pass methods")
    if options.get("checkpoint") is not None:
        raise ValueError("compare does not support checkpoint, which stores only one run")
    if options.get("max_evals") is None and options.get("time_limit") is None:
        if count_evals := get_traits(problem).count_comparison_evals:
            options["max_evals"] = count_evals(problem)
        else:
            options["time_limit"] = _DEFAULT_SECONDS
    seed = options.pop("seed", None)
    seed = generate_seed() if seed is None else validate_integer_option("seed", seed, minimum=0)
    results: dict[str, list[Result]] = {label: [] for label in methods_by_label}
    is_timed = options.get("max_evals") is None
    maximize = isinstance(problem, ProblemSpec) and problem._get_cost_sign() < 0
    comparison = Comparison(results, maximize, is_timed, options.get("target"))
    # Methods are interleaved, so that varying machine load affects all of them equally.
    jobs, start_time = (
        [(run, label) for run in range(runs) for label in methods_by_label],
        perf_counter(),
    )
    progress, options["progress"] = options.get("progress"), False
    with closing(ProgressBar(progress)) as bar:
        for completed_count, (run, label) in enumerate(jobs, 1):
            try:
                results[label].append(
                    solve(problem, method=methods_by_label[label], seed=seed + run, **options)
                )
            except Interrupted as interruption:
                results[label] += filter(None, [interruption.result])
                raise Interrupted(comparison.best if any(results.values()) else None) from None
            if perf_counter() - start_time >= bar.next_draw_time:
                bar.show(
                    perf_counter() - start_time, completed_count / len(jobs), comparison.best.fun
                )
    return comparison


def _label_methods(methods: _Methods) -> dict[str, str | Method]:
    methods = [methods] if isinstance(methods, str | Method) else methods
    if not isinstance(methods, Mapping):
        methods = {str(getattr(method, "label", method)): method for method in methods}
    if not methods:
        raise ValueError("methods must not be empty")
    for method in methods.values():
        get_method_factory(method)
    return {str(label): method for label, method in methods.items()}
