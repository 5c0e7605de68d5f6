"""The entry points `solve`, `minimize` and `maximize`."""

from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any

from lehr.core.capabilities import HasDefaultMethod
from lehr.core.method import Method
from lehr.core.options import Options, validate_names_option
from lehr.core.protocols import ProblemSpec, Space
from lehr.core.result import Result, Status
from lehr.methods.anneal import Anneal
from lehr.methods.feedback import FeedbackAnneal
from lehr.methods.genetic import Genetic
from lehr.methods.hill_climb import HillClimb
from lehr.methods.tempering import Tempering
from lehr.problems.function.problem import Function
from lehr.runtime.run import Run

_FUNCTION_OPTIONS = ("args", "integrality", "constraints", "log", "step")


def _create_default_method(space: Space) -> Method:
    method = space.create_default_method() if isinstance(space, HasDefaultMethod) else None
    return method or (FeedbackAnneal() if space.constrained else Anneal())


METHODS: dict[str, Callable[[Space], Method]] = {
    "auto": _create_default_method,
    "anneal": lambda space: Anneal(),
    "hill-climb": lambda space: HillClimb(),
    "genetic": lambda space: Genetic(),
    "tempering": lambda space: Tempering(),
}


def solve(
    problem: ProblemSpec,
    *,
    method: str | Method = "auto",
    time_limit: float | None = None,
    max_evals: int | None = None,
    target: float | None = None,
    patience: int | None = None,
    seed: int | None = None,
    x0: object = None,
    chains: int | None = None,
    workers: int | None = None,
    jit: bool = False,
    keep: int | None = None,
    callback: Callable[[Status], object] | None = None,
    progress: bool | None = None,
    record: bool | int = False,
    checkpoint: str | PathLike[str] | None = None,
    checkpoint_ignore: str | Iterable[str] = (),
    executor: object = None,
) -> Result:
    """Search for the best solution of a problem.

    With neither `time_limit` nor `max_evals`, the budget is derived from the problem's size.

    Parameters
    ----------
    problem : Function, TSP, QUBO, Ising, MaxCut, Unmix, Model or Problem
        The problem to solve.
    method : str or method object, default "auto"
        "auto", "anneal", "hill-climb", "genetic" or "tempering"; or an instance of `Anneal`,
        `HillClimb`, `Genetic` or `Tempering`.
    time_limit : float, optional
        Wall-clock seconds, including set-up and excluding compilation.
    max_evals : int, optional
        The maximum number of evaluations over all chains. An evaluation is one call of the
        objective or one proposed move; for a `TSP`, a kick and its repair. If `time_limit` is also
        given, the cooling schedule follows `max_evals`.
    target : float, optional
        Stop at a feasible solution whose objective value is at least this good.
    patience : int, optional
        Stop after this many evaluations without an improvement of the best solution.
    seed : int, optional
        With equal `max_evals` and `chains`, reproduces a run on any number of workers. By default
        a random seed, reported as `Result.seed`.
    x0 : object, optional
        The initial solution, in the form of `Result.x`. The result is never worse.
    chains : int, optional
        The number of independent chains that share the budget. By default one per worker under
        `time_limit` alone, and otherwise 1.
    workers : int, optional
        The number of threads for a compiled problem (default: all cores), or of processes for an
        interpreted one (default: 1).
    jit : bool, default False
        Compile the problem's Python functions with Numba.
    keep : int, optional
        Return up to this many distinct solutions, at most 10,000, as `Result.top`.
    callback : callable, optional
        Called periodically with a `Status`. A true return value stops the run.
    progress : bool, optional
        Show a progress bar on standard error. By default it appears after one second in a
        terminal or a notebook.
    record : bool or int, default False
        The number of frames to record for `animate`, from 2 to 1,000. True means 60.
    checkpoint : str or path-like, optional
        A file to which the run is saved periodically. The same call resumes from it.
    checkpoint_ignore : str or iterable of str, default ()
        Names of variables that the problem's code reads but its cost does not depend on, such as a
        start time. A change in any other variable invalidates the checkpoint.
    executor : concurrent.futures.Executor or distributed.Client, optional
        The pool or the Dask cluster on which the chains run.

    Returns
    -------
    Result
        The best solution `x`, its objective value `fun`, and the statistics of the run.

    Raises
    ------
    TypeError
        If `problem` or an option has the wrong type.
    ValueError
        If an option is out of range, `checkpoint` is corrupt or belongs to another run, or every
        evaluated cost is NaN or infinite.
    InconsistentProblem
        If the methods of a `Problem` disagree.
    Interrupted
        On Ctrl-C. Its `result` is the best result so far.
    """
    if not isinstance(problem, ProblemSpec):
        raise TypeError(
            "problem must be an instance of a problem class such as Function(f, bounds), or of a "
            f"Problem subclass, not {problem!r}"
        )
    options = Options(
        time_limit=time_limit,
        max_evals=max_evals,
        target=target,
        patience=patience,
        seed=seed,
        x0=x0,
        chains=chains,
        workers=workers,
        jit=jit,
        keep=keep,
        callback=callback,
        progress=progress,
        record=record,
        checkpoint=checkpoint,
        checkpoint_ignore=validate_names_option("checkpoint_ignore", checkpoint_ignore),
        executor=executor,
    )
    return Run(problem, options, method).execute(get_method_factory(method))


def minimize(f: Callable[..., object], bounds: object, **options: Any) -> Result:
    """Find the global minimum of a function within bounds.

    Parameters
    ----------
    f : callable
        The objective ``f(x, *args)``, which maps a float vector to one real number.
    bounds : sequence of (float, float), or scipy.optimize.Bounds
        A finite (low, high) pair for each variable.
    **options
        `args`, `integrality`, `constraints`, `log` and `step` are passed to `Function`, and all
        others to `solve`.

    Returns
    -------
    Result
        The best point `x` and its value `fun`.

    Raises
    ------
    TypeError, ValueError
        If an argument is invalid, or `f` is NaN or infinite at every evaluated point.
    Interrupted
        On Ctrl-C. Its `result` is the best result so far.
    """
    return _solve_function(f, bounds, options, maximize=False)


def maximize(f: Callable[..., object], bounds: object, **options: Any) -> Result:
    """Find the global maximum of a function within bounds.

    Parameters
    ----------
    f : callable
        The objective ``f(x, *args)``, which maps a float vector to one real number.
    bounds : sequence of (float, float), or scipy.optimize.Bounds
        A finite (low, high) pair for each variable.
    **options
        `args`, `integrality`, `constraints`, `log` and `step` are passed to `Function`, and all
        others to `solve`.

    Returns
    -------
    Result
        The best point `x` and its value `fun`, which is not negated.

    Raises
    ------
    TypeError, ValueError
        If an argument is invalid, or `f` is NaN or infinite at every evaluated point.
    Interrupted
        On Ctrl-C. Its `result` is the best result so far.
    """
    return _solve_function(f, bounds, options, maximize=True)


def _solve_function(
    f: Callable[..., Any], bounds: Any, options: dict[str, Any], *, maximize: bool
) -> Result:
    arguments = {name: options.pop(name) for name in _FUNCTION_OPTIONS if name in options}
    return solve(Function(f, bounds, maximize=maximize, **arguments), **options)


def get_method_factory(method: str | Method) -> Callable[[Space], Method]:
    """Validate `method`. The factory takes the search space, on which "auto" depends."""
    if isinstance(method, Method):
        return lambda space: method
    if isinstance(method, str) and method in METHODS:
        return METHODS[method]
    names = ", ".join(map(repr, METHODS))
    raise ValueError(f"method must be {names} or an object such as Anneal(), not {method!r}")
