"""The result of a run, the callback status, and the public exceptions."""

from dataclasses import dataclass, field
from typing import Any, Literal

from lehr.core.history import Frame, History

Stop = Literal[
    "finished", "time_limit", "max_evals", "target", "patience", "callback", "interrupted"
]

_STOP_MESSAGES: dict[Stop, str] = {
    "finished": "Search completed after {evaluations}.",
    "time_limit": "Reached time_limit after {elapsed:.3g} s and {evaluations}.",
    "max_evals": "Reached max_evals after {evaluations}.",
    "target": "Reached target with fun={fun:.10g} after {evaluations}.",
    "patience": "No improvement within patience; stopped after {evaluations}.",
    "callback": "The callback requested a stop after {evaluations}.",
    "interrupted": "Interrupted after {evaluations}; x is the best solution so far.",
}
_MAX_LISTED_VIOLATIONS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The outcome of `solve`. Objective values keep their sign: a maximum is not negated.

    Attributes
    ----------
    x : object
        The best solution. Any feasible solution ranks above every infeasible one.
    fun : float
        The objective value of `x`.
    violation : float
        The total constraint violation of `x`; 0 if it is feasible.
    violations : dict of str to float
        For a `Model`, the amount by which `x` violates each constraint, by name.
    nfev : int
        The number of evaluations over all chains.
    stop : str
        The termination reason: "finished", "time_limit", "max_evals", "target", "patience",
        "callback" or "interrupted".
    seed : int
        The seed of the run, given or generated.
    elapsed : float
        Wall-clock seconds, excluding compilation.
    compile_time : float
        Seconds spent compiling kernels or loading them from the cache.
    history : History
        The arrays `nfev`, `temperature`, `current`, `best`, `acceptance` and `elapsed`.
    top : list of (object, float)
        Up to `keep` distinct pairs `(x, fun)`, best first. Empty without `keep`.
    """

    x: Any
    fun: float
    violation: float
    violations: dict[str, float]
    nfev: int
    stop: Stop
    seed: int
    elapsed: float
    compile_time: float
    history: History
    top: list[tuple[Any, float]]
    note: str  # appended to `message`
    path: list[object]  # the visited states, if `SearchSpace.records_path` is set
    frames: list[Frame]  # for `animate`
    problem: object  # for `plot`; None after unpickling

    def __repr__(self) -> str:
        names = ("x", "fun", "feasible", "nfev", "seed", "elapsed", "stop", "message")
        return f"Result({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def __getstate__(self) -> dict[str, object]:
        """Omit the problem, which may hold lambdas that cannot be pickled."""
        return {**vars(self), "problem": None}

    @property
    def feasible(self) -> bool:
        """Whether `x` satisfies every constraint."""
        return self.violation == 0

    @property
    def success(self) -> bool:
        """Whether `x` is feasible. `fun` is always finite: `solve` raises otherwise."""
        return self.feasible

    @property
    def message(self) -> str:
        """The termination reason and any constraint violations, as text."""
        evaluations = f"{self.nfev:,} evaluation{'' if self.nfev == 1 else 's'}"
        sentences = [_STOP_MESSAGES[self.stop].format(evaluations=evaluations, **vars(self))]
        if not self.feasible:
            sentences.append(
                f"No feasible solution was found: the minimum violation is {self.violation:.6g}."
            )
        if self.violations:
            amounts = [f"{name} by {amount:.6g}" for name, amount in self.violations.items()]
            if omitted := amounts[_MAX_LISTED_VIOLATIONS:]:
                amounts[_MAX_LISTED_VIOLATIONS:] = [f"and {len(omitted):,} more"]
            sentences.append(f"Violated constraints: {', '.join(amounts)}.")
        return " ".join([*sentences, self.note]).rstrip()


@dataclass(frozen=True, eq=False)
class Status:
    """The progress of a run, as passed to the `callback` of `solve`.

    Attributes
    ----------
    nfev : int
        The number of evaluations so far, over all chains.
    temperature : float
        The temperature of the best chain, in units of cost.
    acceptance : float
        The fraction of moves accepted in the current round.
    current : float
        The objective value of the best chain's current solution.
    best : float
        The objective value of `x`.
    feasible : bool
        Whether `x` satisfies every constraint.
    elapsed : float
        Wall-clock seconds so far, excluding compilation.
    x : object
        A copy of the best solution so far.
    """

    nfev: int
    temperature: float
    acceptance: float
    current: float
    best: float
    feasible: bool
    elapsed: float
    x: Any = field(repr=False)


class Interrupted(KeyboardInterrupt):
    """Raised in place of `KeyboardInterrupt` on Ctrl-C during a run.

    Parameters
    ----------
    result : Result, optional
        The best result so far, or None if no solution was evaluated yet. Stored as `result`.
    """

    def __init__(self, result: Result | None = None) -> None:
        super().__init__()
        self.result = result


class InconsistentProblem(ValueError):
    """Raised when the methods of a `Problem` disagree, for example `delta` with `cost`.

    Parameters
    ----------
    message : str
        The methods and the values that disagree.
    result : Result, optional
        The result, if the inconsistency was detected after the search. Stored as `result`.
    """

    def __init__(self, message: str, result: Result | None = None) -> None:
        super().__init__(message)
        self.result = result
