"""Hill climbing, with optional restarts."""

from dataclasses import dataclass
from math import inf

from lehr.backends.numba.kernel import Kernel
from lehr.core.budget import Round
from lehr.core.capabilities import draw_random_state
from lehr.core.chain import CURRENT, Chain, has_reached_target
from lehr.core.compilation import borrow_arrays, iterate_steps
from lehr.core.method import Method, Setup
from lehr.core.options import validate_integer_option
from lehr.core.ranking import is_better
from lehr.core.search import Search
from lehr.core.states import get_state, store_state
from lehr.methods.metropolis import MetropolisCaller, run_metropolis
from lehr.methods.move_kernels import MoveKernels, MoveStage
from lehr.methods.penalty import LEXICOGRAPHIC_WEIGHT

_BASE, _CANDIDATE = 2, 3  # state buffer slots; the same rows of `samples` hold their scores


@dataclass(frozen=True)
class HillClimb(Method):
    """Hill climbing: accepts only improving moves, and ends at a local optimum.

    Parameters
    ----------
    best_of : int, default 1
        Moves sampled per step. The best of them is applied if it improves the state.
    restarts : int or bool, default 0
        Number of additional climbs from random states, or True to restart until the budget ends.

    Raises
    ------
    TypeError
        If a setting is not a number.
    ValueError
        If `best_of` is not a positive integer, or `restarts` is negative or fractional.
    """

    best_of: int = 1
    restarts: int | bool = 0

    def __post_init__(self) -> None:
        validate_integer_option("best_of", self.best_of)
        if not isinstance(self.restarts, bool):
            validate_integer_option("restarts", self.restarts, 0)

    def create_search(self, setup: Setup) -> Search:
        """Create the search for one run; called by `solve`."""
        slots, samples = (2, 0) if self.best_of == 1 else (_CANDIDATE + 1, _CANDIDATE + 1)
        chains = [
            setup.create_chain(k, samples=samples, slots=slots) for k in range(len(setup.starts))
        ]
        for chain in chains:
            chain.stats["rejects_zero_delta"], chain.stats["penalty_weight"] = (
                1,
                LEXICOGRAPHIC_WEIGHT,
            )
        stage = _ClimbStage(self, setup, MoveKernels(setup.space, chains))
        return Search(chains, {"climb": stage}, {"climb": stage})


def _climb_best_of(
    best_of: int, metropolis: MetropolisCaller, owned_chain: Chain, count: int, deadline: float
) -> None:
    """Try `best_of` moves from _BASE, keeping the best in _CANDIDATE. scores[0, 0] counts them."""
    chain = borrow_arrays(owned_chain)
    stats, state_buffer, scores = chain.stats, chain.state_buffer, chain.samples
    for _ in iterate_steps(count, deadline):
        if scores[0, 0] == 0:
            store_state(state_buffer, _BASE, get_state(state_buffer, CURRENT))
            scores[_BASE, 0], scores[_BASE, 1] = stats["cost"], stats["violation"]
            scores[_CANDIDATE, 0] = scores[_CANDIDATE, 1] = inf
        scores[0, 0] = (scores[0, 0] + 1) % best_of
        accepted = stats["accepted"]
        # Inlined, because a call by address costs more than one move.
        run_metropolis(borrow_arrays(metropolis.moves), chain, 1, deadline)
        has_moved = stats["accepted"] > accepted
        if has_moved and is_better(
            stats["cost"], stats["violation"], scores[_CANDIDATE, 0], scores[_CANDIDATE, 1]
        ):
            store_state(state_buffer, _CANDIDATE, get_state(state_buffer, CURRENT))
            scores[_CANDIDATE, 0], scores[_CANDIDATE, 1] = stats["cost"], stats["violation"]
        takes_candidate = scores[0, 0] == 0 and scores[_CANDIDATE, 0] < inf
        if takes_candidate or (has_moved and scores[_BASE, 0] < inf):
            slot = _CANDIDATE if takes_candidate else _BASE
            metropolis.flush_log(chain)
            store_state(state_buffer, CURRENT, get_state(state_buffer, slot))
            stats["cost"], stats["violation"] = scores[slot, 0], scores[slot, 1]
        if has_reached_target(stats):
            break


_CLIMB_BEST_OF = Kernel(_climb_best_of)


@dataclass
class _ClimbStats:
    """The chain's counters at the start of a climb and at its last improvement."""

    started_at: int = 0
    improved_at: int = 0
    accepted: int = 0


class _ClimbStage(MoveStage):
    def __init__(self, settings: HillClimb, setup: Setup, kernels: MoveKernels) -> None:
        count, self._best_of = len(setup.starts), int(settings.best_of)
        if self._best_of == 1:
            steppers = kernels.bind_metropolis()
        else:
            steppers = kernels.bind_kernel(_CLIMB_BEST_OF, [self._best_of] * count)
        super().__init__(kernels, steppers)
        self._space, self._budget = setup.space, setup.budget
        self._generators, self.climbs = setup.generators, [_ClimbStats() for _ in range(count)]
        self.restarts_left = inf if settings.restarts is True else int(settings.restarts)

    def plan_round(self, chains: list[Chain]) -> Round | None:
        remaining = [
            self._count_remaining_evals(index, chain) for index, chain in enumerate(chains)
        ]
        for index, chain in enumerate(chains):
            if remaining[index] <= 0 and self.restarts_left and self._budget.remaining_evals > 0:
                self._restart_chain(index, chain)
                remaining[index] = self._count_remaining_evals(index, chain)
        if max(remaining) <= 0:
            return None
        default = self._budget.plan_default_round(len(chains))
        min_climb_evals = min(
            chains[k].stats["evals"] - c.started_at for k, c in enumerate(self.climbs)
        )
        return default._replace(evals=min(default.evals, 2 + int(min_climb_evals) // 4))

    def _count_remaining_evals(self, index: int, chain: Chain) -> int:
        """Return how many more moves must be rejected to assume a local optimum.

        The evaluations up to the last improvement estimate the unknown neighbourhood size.
        """
        stats, climb = chain.stats, self.climbs[index]
        if stats["accepted"] > climb.accepted:
            climb.accepted, climb.improved_at = int(stats["accepted"]), int(stats["evals"])
        min_limit, max_limit = 800 + 20 * self._space.size + self._best_of, 50 * self._space.size**2
        stall_limit = max(min_limit, min(4 * (climb.improved_at - climb.started_at), max_limit))
        return stall_limit - (int(stats["evals"]) - climb.improved_at)

    def _restart_chain(self, index: int, chain: Chain) -> None:
        space = self._space
        chain.stats["evals"] += 1
        self._budget.spent_evals += 1
        start = space.score(draw_random_state(space, self._generators[index]))
        self.kernels.move_to(index, chain, start)
        chain.samples[:] = 0
        evals = int(chain.stats["evals"])
        self.climbs[index] = _ClimbStats(evals, evals, int(chain.stats["accepted"]))
        self.restarts_left -= 1
