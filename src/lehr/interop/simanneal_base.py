"""The state, settings and hooks of an `Annealer`, which are all that its runs depend on."""

import copy
import math
import pickle
import sys
import time
from abc import abstractmethod
from collections.abc import Mapping
from os import PathLike
from typing import Any

from lehr.core.ranking import convert_to_float
from lehr.runtime.atomic import replace_atomically

_DEFAULT_TEMPERATURES = {"Tmax": 25000.0, "Tmin": 2.5}
_TABLE_HEADER = " Temperature        Energy    Accept   Improve     Elapsed   Remaining"


def time_string(seconds: float) -> str:
    """Format a duration.

    Parameters
    ----------
    seconds : float
        The duration in seconds.

    Returns
    -------
    str
        H:MM:SS, padded to ten characters.
    """
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60:4}:{minutes % 60:02}:{seconds:02}"


class AnnealerBase:
    """Defines only the names that `simanneal` does, so that all others are free for subclasses."""

    Tmax = _DEFAULT_TEMPERATURES["Tmax"]
    Tmin = _DEFAULT_TEMPERATURES["Tmin"]
    steps: float = 50000
    updates: float = 100
    copy_strategy = "deepcopy"
    user_exit = False
    save_state_on_exit = False

    best_state: Any = None
    best_energy: Any = None
    start: float | None = None

    def __init__(
        self, initial_state: object = None, load_state: str | PathLike[str] | None = None
    ) -> None:
        if initial_state is not None:
            self.state = self.copy_state(initial_state)
        elif load_state:
            self.load_state(load_state)
        else:
            raise ValueError("No valid values supplied for initial_state or load_state")

    @abstractmethod
    def move(self) -> float | None:
        """Change `self.state` at random.

        Returns
        -------
        number or None
            The change in energy; or None to have `energy` called instead.
        """

    @abstractmethod
    def energy(self) -> float:
        """Evaluate `self.state`.

        Returns
        -------
        number
            The value to minimise.
        """

    def update(self, *args: Any, **kwargs: Any) -> None:
        """Report progress, at step 0 and `updates` more times. A subclass may override it.

        Parameters
        ----------
        *args, **kwargs
            The arguments of `default_update`.
        """
        self.default_update(*args, **kwargs)

    def default_update(
        self,
        step: int,
        T: float,  # noqa: N803
        E: float,  # noqa: N803
        acceptance: float | None,
        improvement: float | None,
    ) -> None:
        """Overwrite the row of a progress table on stderr.

        Parameters
        ----------
        step : int
            The number of moves so far.
        T, E : float
            The current temperature and energy.
        acceptance, improvement : float or None
            The fractions of moves since the last update that were accepted, and that lowered the
            energy. Both are None at step 0.
        """
        elapsed = 0.0 if self.start is None else time.time() - self.start
        row = f"\r{float(T):12.5f}  {convert_to_float(E, 'energy()'):12.2f}"
        if step == 0:
            text = f"{_TABLE_HEADER}\n{row}{time_string(elapsed):>32}{'':12}"
        else:
            remaining = (self.steps - step) * elapsed / step if self.steps < math.inf else 0.0
            times = f"{time_string(elapsed)}  {time_string(remaining)}"
            text = f"{row}  {acceptance:8.2%}  {improvement:8.2%}  {times}\r"
        print(text, end="\r", file=sys.stderr, flush=True)

    def copy_state(self, state: Any) -> Any:
        """Copy a state by `copy_strategy`.

        Parameters
        ----------
        state : object
            The state to copy.

        Returns
        -------
        object
            The copy.

        Raises
        ------
        RuntimeError
            If `copy_strategy` is unknown.
        """
        if self.copy_strategy == "deepcopy":
            return copy.deepcopy(state)
        if self.copy_strategy == "method":
            return state.copy()
        if self.copy_strategy == "slice":
            # A slice of an array is a view.
            return state.copy() if hasattr(state, "__array__") else state[:]
        raise RuntimeError(
            f"No implementation found for copy_strategy {self.copy_strategy!r}: "
            "expected 'deepcopy', 'slice' or 'method'"
        )

    def save_state(self, fname: str | PathLike[str] | None = None) -> None:
        """Pickle `self.state`, replacing the file atomically.

        Parameters
        ----------
        fname : str or path-like, optional
            The output path. By default it is formed from the time and the energy.
        """
        fname = fname or f"{time.strftime('%Y-%m-%dT%Hh%Mm%Ss')}_energy_{self.energy()}.state"
        with replace_atomically(fname) as file:
            pickle.dump(self.state, file)

    def load_state(self, fname: str | PathLike[str]) -> None:
        """Set `self.state` from a file that `save_state` wrote.

        Parameters
        ----------
        fname : str or path-like
            The input path. Unpickling can run code, so the file must be trusted.
        """
        with open(fname, "rb") as file:
            self.state = pickle.load(file)

    def set_user_exit(self, signum: object = None, frame: object = None) -> None:
        """Stop `anneal` after the current step.

        Parameters
        ----------
        signum, frame : optional
            Ignored; they make the method usable as a signal handler.
        """
        self.user_exit = True

    def set_schedule(self, schedule: Mapping[str, float]) -> None:
        """Set `Tmax`, `Tmin`, `steps` and `updates`.

        Parameters
        ----------
        schedule : dict
            With the keys "tmax", "tmin", "steps" and "updates", as `auto` returns it.
        """
        self.Tmax, self.Tmin = schedule["tmax"], schedule["tmin"]
        self.steps, self.updates = int(schedule["steps"]), int(schedule["updates"])


def has_default_temperatures(annealer: AnnealerBase) -> bool:
    """Assigning a temperature counts as setting it, even if the value is the default."""
    owners = [annealer, *(cls for cls in type(annealer).__mro__ if cls is not AnnealerBase)]
    return all(
        getattr(annealer, name) is default and not any(name in vars(owner) for owner in owners)
        for name, default in _DEFAULT_TEMPERATURES.items()
    )
