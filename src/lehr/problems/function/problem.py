"""`Function`, the public problem type for a function of a vector."""

from collections.abc import Callable, Iterable
from functools import partial
from math import inf
from types import FunctionType

import numpy as np
from numpy.typing import ArrayLike

from lehr.core.budget import Budget
from lehr.core.options import Options
from lehr.core.protocols import ProblemSpec, Space
from lehr.core.types import FloatArray
from lehr.formats.arrays import convert_to_array
from lehr.formats.formula.interpreter import Formula
from lehr.problems.function.auto.search import Auto
from lehr.problems.function.box import BoundsLike, create_box, parse_bounds, parse_flags
from lehr.problems.function.constraints import normalize_args, parse_constraints
from lehr.problems.function.space import FunctionSpace
from lehr.runtime.run import Run

# The search for a start that satisfies the keep_feasible constraints gets at least this long.
_MIN_FEASIBILITY_SECONDS = 1.0


class Function(ProblemSpec):
    """A function of a float vector, to minimise or maximise within bounds.

    Parameters
    ----------
    f : callable
        The objective, ``f(x, *args) -> float``. A point at which it is NaN or infinite is never
        returned.
    bounds : iterable of (float, float), or scipy.optimize.Bounds
        A finite ``(low, high)`` pair for each variable. Equal bounds fix the variable.
    maximize : bool, default False
        Whether to maximise `f`.
    args : tuple, default ()
        Extra arguments of `f`. A single argument need not be in a tuple.
    integrality : bool or array_like of bool, optional
        True for each integer variable. By default all are real.
    constraints : constraint or list of constraints, default ()
        SciPy's `LinearConstraint`, `NonlinearConstraint` or `Bounds`, or a dict with the keys
        ``"type"``, ``"fun"`` and optionally ``"args"``. `f` is never called at a point that
        violates an inequality with ``keep_feasible=True``.
    log : bool or array_like of bool, optional
        True for each variable to search on a logarithmic scale. Its bounds must be positive.
    step : float or array_like of float, optional
        The maximum step of `Anneal`, for all variables or for each. By default a move changes
        one variable, by a length of any order of magnitude.

    Raises
    ------
    TypeError
        If `f` is not callable or requires more arguments than `x` and `args`, or if a
        constraint has an unsupported type.
    ValueError
        If `bounds`, `integrality`, `constraints`, `log` or `step` is invalid.
    """

    _calls_user_code = True

    def __init__(
        self,
        f: Callable[..., object],
        bounds: BoundsLike | Iterable[ArrayLike],
        *,
        maximize: bool = False,
        args: object = (),
        integrality: ArrayLike | None = None,
        constraints: object = (),
        log: ArrayLike | None = None,
        step: ArrayLike | None = None,
    ) -> None:
        if not callable(f):
            raise TypeError(f"f must be a callable that takes a vector, not {f!r}")
        self.f, self.args, self.maximize = f, normalize_args(args), bool(maximize)
        low, high = parse_bounds(bounds)
        _check_signature(f, len(self.args))
        self.integrality = parse_flags("integrality", integrality, len(low))
        self.low = np.where(self.integrality, np.ceil(low) + 0.0, low)
        self.high = np.where(self.integrality, np.floor(high), high)
        is_log = parse_flags("log", log, len(low))
        self.box = create_box(self.low, self.high, self.integrality, is_log)
        self.constraints, self.keep_feasible = parse_constraints(constraints, len(low))
        self.step = None if step is None else _parse_step(step, len(low))

    def _get_identity(self) -> dict[str, object]:
        return {
            "bounds": (self.low, self.high, self.integrality, self.box.axes["log"], self.step),
            "constraints": self.constraints,
            "keep_feasible": self.keep_feasible,
            "args": self.args,
            "f": None if isinstance(self.f, Formula) else self.f,
            "formula": self.f.program if isinstance(self.f, Formula) else None,
        }

    def _list_parts_changed_since_format_1(self) -> tuple[str, ...]:
        # In format 1, the bounds of a formula's strict inequality included a tolerance.
        has_formula = any(isinstance(constraint.fun, Formula) for constraint in self.constraints)
        return ("constraints",) if has_formula else ()

    def _create_space(self, jit: bool, budget: Budget) -> Space:
        find_point = partial(_find_feasible_point, self, budget)
        return FunctionSpace(self, self._get_cost_sign(), jit, find_point)


def _find_feasible_point(
    problem: Function,
    budget: Budget,
    measure_violation: Callable[[FloatArray], float],
    x0: FloatArray,
    max_evals: int,
) -> FloatArray:
    """Minimise the violation to 0 in a nested run, which never calls `problem.f`."""
    axes = problem.box.axes
    is_log = np.isin(np.arange(len(x0)), axes["index"][axes["log"]])
    bounds = np.column_stack([problem.low, problem.high])
    subproblem = Function(measure_violation, bounds, integrality=problem.integrality, log=is_log)
    time_limit = max(budget.time_limit, _MIN_FEASIBILITY_SECONDS)
    options = Options(
        time_limit=time_limit if time_limit < inf else None,
        max_evals=max_evals,
        target=0.0,
        seed=0,
        x0=x0,
        progress=False,
    )
    result = Run(subproblem, options, "auto").execute(lambda _: Auto())
    budget.compile_time += result.compile_time
    if result.fun > 0:
        raise ValueError(
            "found no point that satisfies the constraints with keep_feasible=True, so f cannot be "
            f"called: the minimum violation is {result.fun:g}, after {result.nfev:,} evaluations"
        )
    return result.x


def _check_signature(f: Callable[..., object], arg_count: int) -> None:
    """Python's own TypeError would not say that the variables are passed as one vector."""
    if type(f) is not FunctionType:
        return
    if f.__code__.co_argcount - len(f.__defaults__ or ()) > 1 + arg_count:
        raise TypeError(
            f"{f.__name__} requires more arguments than the vector x and {arg_count} from args=: "
            "for f(a, b) write lambda x: f(*x), and pass any data as args="
        )


def _parse_step(step: ArrayLike, variable_count: int) -> FloatArray:
    lengths = convert_to_array(step, "step")
    is_well_formed = lengths.dtype.kind in "iuf" and lengths.shape in ((), (variable_count,))
    if not is_well_formed or not ((lengths > 0) & np.isfinite(lengths)).all():
        raise ValueError(f"step must be a positive number, or one for each variable, not {step!r}")
    return np.full(variable_count, lengths, float)
