"""SciPy's `dual_annealing`, on lehr's search for functions."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from math import inf, isfinite
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, OptimizeResult

from lehr.core.budget import Budget
from lehr.core.options import validate_integer_option, validate_real_option
from lehr.interop.scipy_objective import Callback, StoppedByCallback, TrackedObjective
from lehr.interop.scipy_stages import Stages
from lehr.problems.function.problem import Function

_RandomSource: TypeAlias = int | np.random.Generator | np.random.RandomState | None

_DEFAULT_TUNING = {
    "initial_temp": 5230.0,
    "restart_temp_ratio": 2e-5,
    "visit": 2.62,
    "accept": -5.0,
}

# Programs match on the messages, so they are SciPy's.
_MAXITER_MESSAGE = "Maximum number of iteration reached"
_MAXFUN_MESSAGE = "Maximum number of function call reached during annealing"
_CALLBACK_MESSAGE = "Callback function requested to stop early by returning True"
_NOT_FINITE_MESSAGE = "Stopping algorithm because function create NaN or (+/-) infinity values"
_ERROR_PREFIXES = {  # by a phrase of lehr's message for the same error
    "] is reversed": "Bounds are not consistent min < max",
    "] must be finite": "Some bounds values are inf values or nan values",
    "x0 must have": "Bounds size does not match x0",
    "number, but returned None": "Objective function is returning None",
    "NaN or infinite at all": _NOT_FINITE_MESSAGE,
}


def dual_annealing(
    func: Callable[..., float],
    bounds: Iterable[ArrayLike] | Bounds,
    args: object = (),
    maxiter: int = 1000,
    minimizer_kwargs: Mapping[str, Any] | None = None,
    initial_temp: float = _DEFAULT_TUNING["initial_temp"],
    restart_temp_ratio: float = _DEFAULT_TUNING["restart_temp_ratio"],
    visit: float = _DEFAULT_TUNING["visit"],
    accept: float = _DEFAULT_TUNING["accept"],
    maxfun: float = 1e7,
    rng: _RandomSource = None,
    no_local_search: bool = False,
    callback: Callback | None = None,
    x0: ArrayLike | None = None,
    *,
    seed: _RandomSource = None,
) -> OptimizeResult:
    """Find the global minimum of `func` within bounds, with SciPy's arguments and result.

    Parameters
    ----------
    func : callable
        The objective, called as ``func(x, *args)``. A point where it is NaN or infinite is never
        the result.
    bounds : sequence of (min, max) pairs, or scipy.optimize.Bounds
        Finite bounds of each variable. `min` may equal `max`.
    args : tuple, default ()
        Extra arguments of `func` and of its derivatives.
    maxiter : int, default 1000
        The length of the search, at two evaluations per variable and iteration.
    minimizer_kwargs : dict, optional
        Arguments of `scipy.optimize.minimize` for the local search. Its "constraints" also
        apply to the result.
    initial_temp, restart_temp_ratio, visit, accept : float
        Parameters of SciPy's algorithm, with its defaults. Changing one of them runs that
        algorithm instead of lehr's.
    maxfun : float, default 1e7
        A hard limit on the calls of `func`.
    rng, seed : int, Generator or RandomState, optional
        The source of randomness; pass at most one. The default is NumPy's global generator.
    no_local_search : bool, default False
        Whether to omit the local search.
    callback : callable, optional
        Called as ``callback(x, value, context)`` for each new feasible minimum. A true return
        value stops the search.
    x0 : array_like, optional
        The starting point, within `bounds`.

    Returns
    -------
    scipy.optimize.OptimizeResult
        With `x`, `fun`, `success`, `status`, `message`, `nit`, `nfev`, `njev` and `nhev`.

    Raises
    ------
    ValueError
        If `bounds`, `x0` or a limit is invalid, or no value of `func` is finite.
    TypeError
        If both `rng` and `seed` are given.
    """
    if rng is not None and seed is not None:
        raise TypeError("dual_annealing() got multiple values for rng: pass rng or seed, not both")
    maxiter = validate_integer_option("maxiter", maxiter)
    maxfun = validate_real_option("maxfun", maxfun, "1 or more", lambda count: count >= 1)
    maxfun = maxfun if maxfun == inf else int(maxfun)
    args = tuple(args) if np.iterable(args) else (args,)
    minimizer_kwargs = minimizer_kwargs or {}
    tuning = {
        "initial_temp": initial_temp,
        "restart_temp_ratio": restart_temp_ratio,
        "visit": visit,
        "accept": accept,
    }
    with _translate_errors():
        problem = Function(func, bounds, args=args, constraints=minimizer_kwargs.get("constraints"))
        start = (
            None
            if x0 is None
            else problem._create_space(False, Budget(None, None)).encode_solution(x0)
        )
        objective = TrackedObjective(problem, callback, minimizer_kwargs)
        stages = Stages(objective, maxiter, maxfun, no_local_search)
        if tuning != _DEFAULT_TUNING:
            seeding = {"seed": seed} if rng is None else {"rng": rng}
            result = stages.run_scipy(start, {**tuning, **seeding})
            message = _MAXFUN_MESSAGE if result is None else result.message[0]
            if not problem.constraints or message == _CALLBACK_MESSAGE:
                return _build_result(objective, stages, maxiter, message, result)
        try:
            stages.run_lehr(start, _draw_seed(seed if rng is None else rng))
            message = _MAXFUN_MESSAGE if stages.reached_maxfun else _MAXITER_MESSAGE
        except StoppedByCallback:
            message = _CALLBACK_MESSAGE
    return _build_result(objective, stages, maxiter, message)


def _draw_seed(source: Any) -> int:
    """As in SciPy, None means NumPy's global generator, which `np.random.seed` sets."""
    if source is None or source is np.random:
        source = np.random
    elif not isinstance(source, np.random.RandomState):
        source = np.random.default_rng(source)
    return int.from_bytes(source.bytes(4))


def _build_result(
    objective: TrackedObjective,
    stages: Stages,
    maxiter: int,
    message: str,
    scipy_result: OptimizeResult | None = None,
) -> OptimizeResult:
    best, is_complete = objective.best, message == _MAXITER_MESSAGE
    if best.state is None:
        raise ValueError(f"{_NOT_FINITE_MESSAGE} at all {objective.nfev:,} points")
    estimated_nit = min(maxiter - 1, maxiter * objective.nfev // stages.planned_evals)
    x, fun, nit = best.state, best.cost, maxiter if is_complete else estimated_nit
    if scipy_result is not None and isfinite(scipy_result.fun):
        x, fun, nit = objective.clip_point(scipy_result.x), scipy_result.fun, scipy_result.nit
    infeasibility = f"No feasible point was found: the minimum violation is {best.violation:.6g}"
    return OptimizeResult(
        x=x,
        fun=fun,
        success=is_complete and not best.violation,
        status=0,
        message=[infeasibility, message] if best.violation else [message],
        nit=nit,
        nfev=objective.nfev,
        **objective.derivative_counts,
    )


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Give lehr's errors SciPy's type and wording, and keep their detail."""
    try:
        yield
    except (TypeError, ValueError) as error:
        for phrase, prefix in _ERROR_PREFIXES.items():
            if phrase in str(error):
                raise ValueError(f"{prefix}: {error}") from None
        raise
