"""The required protocols of a problem type. The optional ones are in `capabilities`."""

from abc import ABC, abstractmethod
from functools import cached_property
from math import inf
from typing import Any, Generic, Protocol, TypeAlias

import numpy as np

from lehr.core.budget import Budget
from lehr.core.ranking import Solution
from lehr.core.states import Copier, are_equal, copy_arrays
from lehr.core.transform import CostTransform
from lehr.core.types import StateT


class Moves(Protocol):
    """The move operator of one chain. For compiled code, a `register_jitable` named tuple."""

    def try_move(self, state: Any, rng: Any, cost: float) -> tuple[Any, float, float]:
        """Propose a move. Returns the move, and the resulting cost and violation.

        It may modify `state`: exactly one of `accept_move` and `revert_move` follows.
        """

    def accept_move(self, state: Any, move: Any) -> None:
        """Commit the last proposed move."""

    def revert_move(self, state: Any, move: Any) -> Any:
        """Undo the last proposed move, and return the state."""

    def replay_move(self, state: Any, move: Any) -> None:
        """Apply a logged move to a copy of the state on which it was accepted."""

    def same(self, first: Any, second: Any) -> bool:
        """Whether two states represent the same solution."""


class SearchSpace(ABC, Generic[StateT]):
    """A problem prepared for one run. Its costs are minimised."""

    compiled: bool
    size: int  # the number of variables; known once there is a starting state
    copier: Copier = staticmethod(copy_arrays)
    constrained = False
    needs_final_rescoring = False  # whether final scores are recomputed by `score`
    hot_acceptance = 0.15  # of uphill moves at the start temperature, near a local optimum
    max_cold_temperature = inf  # if the calibrating descent cannot reach the smallest deltas
    target_tolerance = 0.0  # relative rounding error allowed when comparing with the target
    drift_tolerance = 1e-6  # relative difference allowed between a checkpoint's cost and `score`
    lower_bound = -inf  # on the cost; reaching it ends the run
    records_path = False  # whether states are small enough to store in `Result.path`
    state_format = ""  # the name of its states in the checkpoint schema, if they have fields
    log_capacity = 0  # the number of moves whose replay is cheaper than one state copy
    transform: CostTransform | None = None  # set if its costs are not the user's values

    def __getstate__(self) -> dict[str, object]:
        """Omit cached properties: they hold machine code, which is rebuilt after unpickling."""
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }

    @abstractmethod
    def create_state(self, generator: np.random.Generator) -> StateT:
        """A possibly random initial state."""

    @abstractmethod
    def encode_solution(self, x0: object) -> StateT:
        """Validate `x0` and convert it to a state, without modifying it."""

    @abstractmethod
    def score(self, state: StateT) -> Solution:
        """Compute the exact cost and violation, which counts as one evaluation."""

    @abstractmethod
    def create_moves(self) -> Moves:
        """Create the move operator for one chain."""

    @abstractmethod
    def get_default_evals(self) -> int:
        """The evaluation budget if neither `max_evals` nor `time_limit` is given."""

    def decode_state(self, state: StateT) -> Any:
        """Convert a state to the form of `Result.x`."""
        return state

    def same(self, first: StateT, second: StateT) -> bool:
        """Whether two states represent the same solution."""
        return are_equal(first, second)


# A space as the runtime and the methods see it: its states are opaque to them.
Space: TypeAlias = SearchSpace[Any]


class ProblemSpec(ABC):
    """The base class of every problem that `solve` accepts."""

    maximize: bool = False
    _calls_user_code = False

    def _get_cost_sign(self) -> float:
        """The factor that converts objective values to costs."""
        return -1.0 if self.maximize else 1.0

    def _get_identity(self) -> dict[str, object]:
        """The named data from which a checkpoint computes this problem's fingerprint."""
        return vars(self)

    def _list_parts_changed_since_format_1(self) -> tuple[str, ...]:
        """The keys of `_get_identity` whose values differ from those of checkpoint format 1."""
        return ()

    def _build_fallback(self, x0: Any) -> Solution | None:
        """The result of an interrupted set-up, decoded and no worse than `x0`.

        It must be fast, and must neither compile nor call the user's code.
        """
        return None

    @abstractmethod
    def _create_space(self, jit: bool, budget: Budget) -> Space: ...
