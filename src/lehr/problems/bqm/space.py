"""The search space of a binary quadratic problem."""

from functools import cached_property

import numpy as np

from lehr.core.budget import Budget
from lehr.core.capabilities import (
    CrossoverOperator,
    HasCrossover,
    HasDefaultMethod,
    HasStateKeys,
    HasStateValidation,
)
from lehr.core.method import Method
from lehr.core.protocols import SearchSpace
from lehr.core.ranking import Solution
from lehr.core.types import Array
from lehr.problems.bqm.flips import COMPUTE_FIELDS, SpinFlipMoves, Spins, allocate_spins
from lehr.problems.bqm.graph import build_levels
from lehr.problems.bqm.objective import QuadraticObjective
from lehr.problems.bqm.search import ReplicaAnnealing
from lehr.problems.bqm.sweeps import LANE_COUNT

# With a budget of fewer sweeps of a replica batch, a single chain of flips is more efficient.
_MIN_REPLICA_SWEEPS = 100


class SpinSpace(
    HasCrossover, HasDefaultMethod, HasStateKeys, HasStateValidation, SearchSpace[Spins]
):
    compiled = needs_final_rescoring = True
    state_format = "spins"

    def __init__(self, objective: QuadraticObjective, budget: Budget) -> None:
        self._objective, self._budget, self.size = objective, budget, objective.size
        level_terms = objective.split_terms()
        levels = build_levels(level_terms)
        self.terms, self.moves = level_terms[0], SpinFlipMoves(levels, objective.is_flip_symmetric)
        self.log_capacity = self.size**2 // (4 * len(levels[0].steps) + 4 * self.size + 1)

    @cached_property
    def target_tolerance(self) -> float:  # type: ignore[override]
        return self._objective._estimate_drift()

    def _build_state(self, bits: Array) -> Spins:
        spins = allocate_spins(self.moves.levels, 2 * bits.astype(np.int8) - 1)
        COMPUTE_FIELDS(self.moves.levels, spins)
        return spins

    def create_state(self, generator: np.random.Generator) -> Spins:
        return self._build_state(generator.integers(2, size=self.size, dtype=np.int8))

    def encode_solution(self, x0: object) -> Spins:
        return self._build_state(self._objective.validate_solution("x0", x0) > 0)

    def restore_state(self, state: Spins) -> Spins:
        """Stored fields of the right length are kept, since they carry the run's rounding."""
        if state.values.shape != (self.size,) or (np.abs(state.values) != 1).any():
            raise ValueError(f"a state must have {self.size} spins, each -1 or 1")
        rebuilt = self._build_state(state.values > 0)
        return state if len(state.fields) in (0, len(rebuilt.fields)) else rebuilt

    def decode_state(self, state: Spins) -> Array:
        return np.where(state.values > 0, 1, self._objective.low)

    def score(self, state: Spins) -> Solution:
        value = self._objective.value(self.decode_state(state))
        return Solution(state, self._objective._get_cost_sign() * value, 0.0)

    def create_moves(self) -> SpinFlipMoves:
        return self.moves

    def create_crossover(self) -> CrossoverOperator:
        return CrossoverOperator(
            self.moves, 30, mutation_count=3 * self.size, initial_move_count=6 * self.size
        )

    def get_default_evals(self) -> int:
        return max(10_000, 20 * self.size, min(2000 * self.size, 10**8))

    def compute_key(self, state: Spins) -> bytes:
        sign = state.values[:1] if self.moves.is_flip_symmetric else 1
        return (state.values * sign).tobytes()

    def create_default_method(self) -> Method | None:
        has_enough_evals = self._budget.max_evals >= _MIN_REPLICA_SWEEPS * LANE_COUNT * self.size
        return ReplicaAnnealing(self.terms, self.moves) if has_enough_evals else None
