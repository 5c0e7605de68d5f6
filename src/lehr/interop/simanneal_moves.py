"""An `Annealer`'s `move`, `energy` and `copy_state`, adapted to lehr's Metropolis loop.

The state stays in `annealer.state`, where the user's methods expect it, so the chain's state
is None and it holds only costs. Energies keep the type that `energy` returns.
"""

import math
import random
import sys
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from lehr.api import solve
from lehr.core.budget import Budget
from lehr.core.protocols import ProblemSpec, SearchSpace, Space
from lehr.core.ranking import Solution, convert_to_float, sanitize_score
from lehr.core.result import InconsistentProblem, Result, Status
from lehr.core.states import are_equal, estimate_size
from lehr.interop.simanneal_base import AnnealerBase
from lehr.methods.anneal import Anneal

_CHECKED_DELTA_COUNT, _DELTA_TOLERANCE = 20, 1e-5


class AnnealerMoves:
    """Implements `Moves`, with one copy of the state per step."""

    def __init__(self, annealer: AnnealerBase) -> None:
        self.annealer = annealer
        self.energy = annealer.energy()  # of the last accepted state
        self.cost = _convert_to_cost(self.energy)
        self.step = self.delta_count = 0
        self._accepted_state = annealer.copy_state(annealer.state)
        self._accepted_count = self._improved_count = self._step_at_reset = 0

    def run_steps(
        self, method: Anneal, step_count: int, callback: Callable[[Status], None] | None = None
    ) -> Result:
        return solve(
            _AnnealerSpace(self),
            method=method,
            max_evals=1 + step_count,  # the start counts as one
            seed=random.getrandbits(32),  # so that `random.seed` repeats a run
            callback=callback,
            progress=False,
        )

    def pop_rates(self) -> tuple[float, float]:
        """The acceptance and improvement rates since the previous call."""
        step_count = self.step - self._step_at_reset
        rates = self._accepted_count / step_count, self._improved_count / step_count
        self._accepted_count, self._improved_count, self._step_at_reset = 0, 0, self.step
        return rates

    def try_move(
        self, state: None, rng: object, cost: float
    ) -> tuple[tuple[float, float], float, float]:
        delta = self.annealer.move()
        if delta is None or not math.isfinite(cost):
            energy = self.annealer.energy()
        else:
            energy = self.energy + delta
            self.delta_count += 1
            if self.delta_count <= _CHECKED_DELTA_COUNT:
                self._check_delta(delta)
        new_cost = _convert_to_cost(energy)
        return (energy, new_cost), new_cost, 0.0

    def accept_move(self, state: None, move: tuple[float, float]) -> None:
        self._accepted_count += 1
        self._improved_count += move[1] < self.cost
        self.energy, self.cost = move
        self._accepted_state = self.annealer.copy_state(self.annealer.state)
        self.step += 1
        self.finish_step()

    def revert_move(self, state: None, move: object) -> None:
        self.annealer.state = self.annealer.copy_state(self._accepted_state)
        self.step += 1
        self.finish_step()

    def finish_step(self) -> None:
        """A hook, called once `annealer.state` is the outcome of a step."""

    def replay_move(self, state: None, move: object) -> None:
        """The chain's state never changes."""

    def same(self, first: None, second: None) -> bool:
        return True

    def _check_delta(self, delta: float) -> None:
        actual = self.annealer.energy()
        claimed = self.energy + delta
        if not are_equal(_convert_to_cost(claimed), _convert_to_cost(actual), _DELTA_TOLERANCE):
            raise InconsistentProblem(
                f"move() claimed a change of {delta}, but energy() changed by "
                f"{actual - self.energy}"
            )


def _convert_to_cost(energy: object) -> float:
    """A cost of -inf ranks last in lehr, but an energy of -inf first in `simanneal`."""
    cost = (
        float(energy) if isinstance(energy, (float, int)) else convert_to_float(energy, "energy()")
    )
    return -sys.float_info.max if cost == -math.inf else cost


class _AnnealerSpace(ProblemSpec, SearchSpace[None]):
    compiled = False

    def __init__(self, moves: AnnealerMoves) -> None:
        self._moves = moves
        self.size = max(1, estimate_size(moves.annealer.state))
        self.copier = lambda state: state

    def _create_space(self, jit: bool, budget: Budget) -> Space:
        return self

    def create_state(self, generator: np.random.Generator) -> None:
        return None

    def score(self, state: None) -> Solution:
        return Solution(state, *sanitize_score(self._moves.cost, 0.0))

    def create_moves(self) -> AnnealerMoves:
        return self._moves

    def _reject_call(self, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError("an Annealer runs only under Anneal, with max_evals and no x0")

    encode_solution = get_default_evals = _reject_call
