"""`simanneal`'s `Annealer`, on lehr's runtime."""

import inspect
import math
import time
from typing import Any

from lehr.core.options import validate_integer_option, validate_positive_option
from lehr.core.result import Result
from lehr.interop.simanneal_base import AnnealerBase, time_string
from lehr.interop.simanneal_runs import AnnealRun, TemperatureSearch

__all__ = ["Annealer", "round_figures", "time_string"]


def round_figures(x: float, n: int) -> float:
    """Round to significant digits.

    Parameters
    ----------
    x : float
        A nonzero number.
    n : int
        The number of significant digits.

    Returns
    -------
    float
        The rounded number.
    """
    return round(x, n - math.ceil(math.log10(abs(x))))


class Annealer(AnnealerBase):
    """A replacement for `simanneal.Annealer`. A subclass defines `move` and `energy`.

    Parameters
    ----------
    initial_state : object, optional
        The starting state, which is copied to `state`.
    load_state : str or path-like, optional
        A file from `save_state`, which is read if `initial_state` is None.

    Attributes
    ----------
    Tmax, Tmin : float
        The first and last temperature. Until one is assigned, both are fitted to the problem.
    steps : int, default 50000
        The number of moves.
    updates : int, default 100
        The number of calls of `update` after step 0.
    copy_strategy : {"deepcopy", "slice", "method"}
        How `copy_state` copies a state; "deepcopy" by default.
    user_exit : bool
        Set it to True to stop `anneal` after the current step.
    save_state_on_exit : bool, default False
        Whether `anneal` ends by calling `save_state`.
    best_state, best_energy
        The best state so far, and its energy.
    result : Result
        lehr's result of the last `anneal`, unless the subclass uses that name.

    Raises
    ------
    ValueError
        If neither argument is given.
    """

    def anneal(self) -> tuple[Any, float]:
        """Minimise the energy, starting from `self.state`. Ctrl-C returns the best so far.

        Returns
        -------
        state, energy
            The best state and its energy.

        Raises
        ------
        TypeError
            If `move` or `energy` is not defined.
        ValueError
            If `Tmax` or `Tmin` is not positive and finite.
        InconsistentProblem
            If the change that `move` returns disagrees with `energy`.
        """
        _check_abstract_methods(self)
        self.start = time.time()
        result = AnnealRun(self).execute()
        if isinstance(inspect.getattr_static(self, "result", result), Result):
            self.result = result
        if self.save_state_on_exit:
            self.save_state()
        return self.best_state, self.best_energy

    def auto(self, minutes: float, steps: int = 2000) -> dict[str, float]:
        """Estimate a schedule by trial runs, which leave `self.state` at their last state.

        Parameters
        ----------
        minutes : float
            The duration that `anneal` should have with the schedule.
        steps : int, default 2000
            The number of moves at each trial temperature.

        Returns
        -------
        dict
            The argument for `set_schedule`.

        Raises
        ------
        ValueError
            If `minutes` or `steps` is not positive.
        """
        _check_abstract_methods(self)
        validate_positive_option("minutes", minutes)
        self.start, start_time = time.time(), time.perf_counter()
        search = TemperatureSearch(self, validate_integer_option("steps", steps))
        max_temperature, min_temperature = search.find_range()
        step_count = math.ceil(60 * minutes * search.step / (time.perf_counter() - start_time))
        return {
            "tmax": round_figures(max_temperature, 2),
            "tmin": round_figures(min_temperature, 2),
            "steps": round_figures(step_count, 2),
            "updates": self.updates,
        }


def _check_abstract_methods(annealer: Annealer) -> None:
    """Not by `ABC`: `simanneal` allows any metaclass, and methods assigned to an instance."""
    for name in ("move", "energy"):
        if getattr(getattr(annealer, name), "__isabstractmethod__", False):
            raise TypeError(f"{type(annealer).__name__} must define {name}()")
