"""The optional protocols of a `SearchSpace`, and the defaults for a space without them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from lehr.core.budget import Budget
from lehr.core.method import Method
from lehr.core.protocols import SearchSpace, Space
from lehr.core.ranking import Solution
from lehr.core.types import StateT


class CrossoverOperator(NamedTuple):
    """A problem's crossover and its settings for the genetic method.

    `operator` has `same`, and `cross(state_buffer, mate, rng, cost)`, which crosses the CURRENT
    state with `mate` and returns the child's cost and violation. For compiled code it is a
    `register_jitable` named tuple.
    """

    operator: Any
    population_size: int
    mutation_count: int  # moves proposed for each child
    initial_move_count: int = 0  # moves proposed for each initial member
    has_crossover: bool = True
    crowding: bool = False  # whether a child replaces its parent, rather than the worst member


class HasCrossover(ABC):
    """Without it, the genetic method uses mutation alone."""

    @abstractmethod
    def create_crossover(self) -> CrossoverOperator | None:
        """The crossover for one chain, or None. Called before `create_moves`."""


class HasDefaultMethod(ABC):
    """Without it, `method="auto"` is Metropolis annealing."""

    @abstractmethod
    def create_default_method(self) -> Method | None:
        """A specialised method for this instance, or None."""


class HasRandomStates(ABC):
    """For a space whose `create_state` is not uniformly random."""

    @abstractmethod
    def create_random_state(self, generator: np.random.Generator) -> Any:
        """A state for a restart or a population, which differs from call to call."""


class HasStateKeys(ABC):
    """Lets `keep` find equal solutions by hashing. It must precede `SearchSpace` as a base."""

    @abstractmethod
    def compute_key(self, state: Any) -> Hashable:
        """Equal for two states if and only if they represent the same solution."""

    def same(self, first: object, second: object) -> bool:
        return self.compute_key(first) == self.compute_key(second)


class HasNamedViolations(ABC):
    @abstractmethod
    def measure_violations(self, state: Any) -> dict[str, float]:
        """The amount by which a state violates each constraint, in the user's units."""


class HasStateValidation(ABC):
    """Without it, a stored state is valid if its solution is valid as an `x0`."""

    @abstractmethod
    def restore_state(self, state: Any) -> Any:
        """Validate a state from a checkpoint for use in kernels, or raise ValueError."""


class HasSerializer(ABC):
    """For states that a checkpoint cannot store directly."""

    @abstractmethod
    def to_data(self, state: Any) -> object:
        """A state or a solution as arrays and JSON-like values."""

    @abstractmethod
    def from_data(self, data: Any) -> Any:
        """The inverse of `to_data`."""


class HasConsistencyChecks(ABC):
    """For user-defined moves, whose deltas may disagree with the cost."""

    @abstractmethod
    def check_and_configure_moves(
        self, starts: list[Solution], generator: np.random.Generator, budget: Budget
    ) -> None:
        """Test the moves before the search, charging the evaluations to `budget`."""

    @abstractmethod
    def check_final_score(self, claimed: Solution, actual: Solution) -> str | None:
        """An error message, if `claimed` differs from `actual` by more than the tolerance."""


class HasInlinedCode(ABC):
    """For moves that inline user code into kernels, which the disk cache cannot hold."""

    @abstractmethod
    def bind_inlined(self, dispatcher: Any, *arguments: object) -> Callable[..., Any]:
        """The machine code of a Numba dispatcher for the types of `arguments`."""

    @abstractmethod
    def get_inlined_address(self, dispatcher: Any, *arguments: object) -> int:
        """The address of that machine code, for `call_address`."""


def draw_random_state(space: SearchSpace[StateT], generator: np.random.Generator) -> StateT:
    if isinstance(space, HasRandomStates):
        return space.create_random_state(generator)
    return space.create_state(generator)


def list_violations(space: SearchSpace[StateT], state: StateT) -> dict[str, float]:
    return space.measure_violations(state) if isinstance(space, HasNamedViolations) else {}


def convert_to_data(space: Space, state: object) -> object:
    return space.to_data(state) if isinstance(space, HasSerializer) else state


def validate_stored_state(space: SearchSpace[StateT], state: StateT) -> StateT:
    if isinstance(space, HasStateValidation):
        return space.restore_state(state)
    space.encode_solution(space.decode_state(state))
    return state
