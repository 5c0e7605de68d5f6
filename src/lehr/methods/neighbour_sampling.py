"""Annealing that, if `keep` exceeds 1, ends by sampling neighbours of the best solutions.

A cold chain never accepts a second-best solution that is much worse, so it never archives it.
"""

from dataclasses import dataclass
from functools import partial
from math import inf

from lehr.backends.numba.kernel import Kernel
from lehr.core.budget import Round
from lehr.core.chain import BEST, CURRENT, Chain, has_reached_target
from lehr.core.compilation import borrow_arrays, iterate_steps
from lehr.core.method import Method, Setup
from lehr.core.protocols import Space
from lehr.core.search import Search
from lehr.core.states import get_state, store_state
from lehr.methods.anneal import Anneal, AnnealingBuilder
from lehr.methods.metropolis import MetropolisCaller
from lehr.methods.move_kernels import UnboundedStage

_SAMPLING_FRACTION = 0.3
_SAMPLING_EVALS_PER_VARIABLE = 20  # for each solution kept, in a run with no budget
_MIN_ROUND_EVALS, _MIN_ROUND_COUNT = 100, 4


@dataclass(frozen=True)
class AnnealAndSampleNeighbours(Method):
    settings: Anneal
    evals: int  # of a run with no budget, excluding the sampling

    def get_default_evals(self, space: Space, keep: int) -> int:
        sampling_evals = _SAMPLING_EVALS_PER_VARIABLE * keep * space.size
        total_evals = round(
            max(self.evals / (1 - _SAMPLING_FRACTION), sampling_evals / _SAMPLING_FRACTION)
        )
        return total_evals if keep > 1 else self.evals

    def create_search(self, setup: Setup) -> Search:
        builder, planner = AnnealingBuilder(self.settings, setup), partial(_plan_round, setup)
        if setup.keep <= 1:
            return builder.build_search(builder.build_stages(planner=planner))
        stages = builder.build_stages(planner=planner, budget_fraction=1 - _SAMPLING_FRACTION)
        steppers = builder.kernels.bind_kernel(_SAMPLE_NEIGHBOURS)
        stages["neighbour_sampling"] = UnboundedStage(
            builder.kernels, steppers, partial(planner, 0)
        )
        return builder.build_search(stages)


def _plan_round(setup: Setup, round_index: int) -> Round:
    """Set a minimum round length, because Python overhead dominates shorter rounds."""
    default = setup.budget.plan_default_round(len(setup.starts))
    min_evals = min(
        _MIN_ROUND_EVALS, setup.budget.plan_default_round(len(setup.starts), _MIN_ROUND_COUNT).evals
    )
    return default._replace(evals=max(default.evals, min_evals))


def _sample_neighbours(
    metropolis: MetropolisCaller, owned_chain: Chain, count: int, deadline: float
) -> None:
    """Each step makes one move from the best state or from an archived state."""
    chain = borrow_arrays(owned_chain)
    stats, archive = chain.stats, chain.archive
    assert archive is not None
    stats["temperature"] = inf
    for _ in iterate_steps(count, deadline):
        metropolis.flush_log(chain)
        slot = int(chain.rng.next() * 2 * len(archive.costs))
        if slot < len(archive.costs) and archive.costs[slot] < inf:
            store_state(chain.state_buffer, CURRENT, get_state(archive.state_buffer, slot))
            stats["cost"], stats["violation"] = archive.costs[slot], archive.violations[slot]
        else:
            store_state(chain.state_buffer, CURRENT, get_state(chain.state_buffer, BEST))
            stats["cost"], stats["violation"] = stats["best_cost"], stats["best_violation"]
        metropolis.run_moves(chain, 1, deadline)
        if has_reached_target(stats):
            break
    stats["temperature"] = 0.0


_SAMPLE_NEIGHBOURS = Kernel(_sample_neighbours)
