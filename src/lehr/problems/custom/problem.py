"""The base class of user-defined problems."""

from abc import abstractmethod
from typing import Any

import numpy as np

from lehr.core.budget import Budget
from lehr.core.protocols import ProblemSpec, Space
from lehr.problems.custom.space import CustomSpace


class Problem(ProblemSpec):
    """Base class of a user-defined problem: implement `start`, `cost`, `propose` and `apply`.

    Everything that changes during the search belongs in the state, not in `self`.

    Attributes
    ----------
    maximize : bool, default False
        Whether a higher `cost` is better.

    Notes
    -----
    A subclass may also define these methods, which `lehr.check` helps to test:

    ``delta(state, move) -> float``
        The cost after `move` minus the cost before it. It must not modify `state`.
    ``undo(state, move) -> None``
        Revert `apply` in place. Without `delta`, or with `violation`, it saves a copy per move.
    ``violation(state) -> float``
        The total constraint violation: 0 if `state` is feasible, and positive otherwise.
    ``same(a, b) -> bool``
        Whether two states are the same solution, for `keep`. The default compares values.
    ``crossover(a, b, rng) -> state``
        An offspring of two states, for the genetic method. `a` and `b` are copies.
    ``copy(state) -> state``
        An independent copy, if it can be faster than `copy.deepcopy`.
    ``state_to_data(state) -> data`` and ``state_from_data(data) -> state``
        Conversion to and from arrays and JSON-like values, for checkpoints of other states.
    """

    _calls_user_code = True

    @abstractmethod
    def start(self, rng: np.random.Generator) -> Any:
        """Create an initial state. This method is never compiled.

        Parameters
        ----------
        rng : numpy.random.Generator
            The source of randomness.

        Returns
        -------
        object
            Any mutable object; with `jit=True`, a numeric array or a tuple of them.
        """

    @abstractmethod
    def cost(self, state: Any) -> float:
        """Compute the objective value.

        Parameters
        ----------
        state : object
            The state, which must not be modified.

        Returns
        -------
        float
            The value to minimise, or to maximise if `maximize` is True.
        """

    @abstractmethod
    def propose(self, state: Any, rng: Any) -> Any:
        """Draw a random move.

        Parameters
        ----------
        state : object
            The current state, which must not be modified.
        rng : random stream
            Has `random`, `integers`, `uniform` and `normal`, as a NumPy `Generator` does.

        Returns
        -------
        object
            A description of the move, which is passed to `apply`, `delta` and `undo`.
        """

    @abstractmethod
    def apply(self, state: Any, move: Any) -> None:
        """Apply a move in place.

        Parameters
        ----------
        state : object
            The state to modify.
        move : object
            A value that `propose` returned.
        """

    def _get_identity(self) -> dict[str, object]:
        return {**vars(self), "__class__": type(self)}

    def _create_space(self, jit: bool, budget: Budget) -> Space:
        return CustomSpace(self, jit)
