"""A chain of 64 replicas, which are swept together and exchange clusters."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lehr.backends.numba.kernel import Kernel
from lehr.core.archive import Archive, offer_solution
from lehr.core.chain import BEST, CURRENT, Chain, has_reached_target
from lehr.core.compilation import borrow_arrays, register_jitable
from lehr.core.states import get_state, store_state
from lehr.core.types import FloatArray, Record
from lehr.problems.bqm.clusters import ClusterCrossover
from lehr.problems.bqm.flips import SpinFlipMoves, Spins
from lehr.problems.bqm.graph import Levels
from lehr.problems.bqm.sweeps import (
    BLOCK_SIZE,
    LANE_COUNT,
    Sweeper,
    Words,
    compute_costs,
    sweep_block,
)

# `stats["phase"]`: clusters are not copied, copied between replicas, or merged into the best state.
# In the last phase the replicas are not swept, and ejection chains anneal the CURRENT slot.
INDEPENDENT, CROSSOVER, MERGE, EJECTION = range(4)
_SWEEPS_PER_CROSSOVER, _SWEEPS_PER_MERGE = 16, 4

CURSOR = np.dtype([(name, np.int64) for name in ("flips", "row", "sweeps", "measure_interval")])


class ReplicaBatch(NamedTuple):
    """The extension of a chain whose CURRENT slot is the best replica as of `_update_best`."""

    words: NDArray[np.uint64]
    cursor: Record  # `flips` lags `stats["evals"]` by less than a block


class BestTracker(NamedTuple):
    """The operators and the scratch memory with which one thread advances and scores a batch."""

    sweeper: Sweeper
    cost_levels: Levels  # in a dtype that gives exact costs
    crossover: ClusterCrossover
    moves: SpinFlipMoves
    costs: FloatArray  # for `compute_costs`
    scratch_states: Any  # a state buffer of `Spins` with two slots


def _advance_replicas(owned_tracker: BestTracker, owned_chain: Chain, count: int) -> None:
    tracker, chain = borrow_arrays(owned_tracker), borrow_arrays(owned_chain)
    stats, cursor, words = chain.stats, chain.extension.cursor, chain.extension.words
    stats["evals"] += count
    while (
        cursor["flips"] + LANE_COUNT * min(BLOCK_SIZE, len(words) - cursor["row"]) <= stats["evals"]
    ):
        row = cursor["row"]
        stats["accepted"] += sweep_block(
            tracker.sweeper, words, chain.rng, row, stats["temperature"]
        )
        cursor["flips"] += LANE_COUNT * min(BLOCK_SIZE, len(words) - row)
        cursor["row"] = row + BLOCK_SIZE if row + BLOCK_SIZE < len(words) else 0
        if cursor["row"] == 0:
            cursor["sweeps"] += 1
            _finish_sweep(tracker, chain)
            if has_reached_target(stats):
                stats["evals"] = cursor["flips"]


@register_jitable
def _finish_sweep(tracker: BestTracker, chain: Chain) -> None:
    words, cursor = chain.extension
    phase, sweep_count, scratch = chain.stats["phase"], cursor["sweeps"], tracker.scratch_states
    if sweep_count % cursor["measure_interval"] == 0:
        _update_best(tracker, chain)
    if phase == CROSSOVER and sweep_count % _SWEEPS_PER_CROSSOVER == 0:
        lane = sweep_count // _SWEEPS_PER_CROSSOVER % LANE_COUNT
        donor_lane = (lane + 1 + int(chain.rng.next() * (LANE_COUNT - 1))) % LANE_COUNT
        child = _extract_lane(words, lane, get_state(scratch, 0)).values
        donor = _extract_lane(words, donor_lane, get_state(scratch, 1)).values
        tracker.crossover.merge_clusters(child, donor)
        other_lanes = ~(np.uint64(1) << np.uint64(lane))
        for spin, value in enumerate(child):
            words[spin] = words[spin] & other_lanes | np.uint64(value > 0) << np.uint64(lane)
    elif phase == MERGE and sweep_count % _SWEEPS_PER_MERGE == 0:
        lane = sweep_count // _SWEEPS_PER_MERGE % LANE_COUNT
        _merge_into_best(tracker, chain, _extract_lane(words, lane, get_state(scratch, 0)))


@register_jitable
def _extract_lane(words: Words, lane: int, spins: Spins) -> Spins:
    for spin in range(len(words)):
        spins.values[spin] = 2 * np.int64(words[spin] >> np.uint64(lane) & np.uint64(1)) - 1
    return spins


@register_jitable
def _update_best(owned_tracker: BestTracker, owned_chain: Chain) -> None:
    """Score every replica, and update the CURRENT and BEST slots and the archive."""
    tracker, chain = borrow_arrays(owned_tracker), borrow_arrays(owned_chain)
    stats, words, costs = chain.stats, chain.extension.words, tracker.costs[0]
    compute_costs(tracker.cost_levels, words, tracker.costs)
    _archive_replicas(chain.archive, tracker, words)
    best_lane = 0
    for lane in range(LANE_COUNT):
        best_lane = lane if costs[lane] < costs[best_lane] else best_lane
    current = _extract_lane(words, best_lane, get_state(chain.state_buffer, CURRENT))
    stats["cost"] = costs[best_lane]
    if costs[best_lane] < stats["best_cost"]:
        if stats["phase"] == MERGE:
            _merge_into_best(tracker, chain, current)
        else:
            store_state(chain.state_buffer, BEST, current)
            stats["best_cost"], stats["evals_at_best"] = (
                costs[best_lane],
                chain.extension.cursor["flips"],
            )


@register_jitable
def _archive_replicas(archive: Archive | None, tracker: BestTracker, words: Words) -> None:
    if archive is not None:
        for lane, cost in enumerate(tracker.costs[0]):
            if cost < archive.costs[archive.worst_index[0]]:
                spins = _extract_lane(words, lane, get_state(tracker.scratch_states, 0))
                offer_solution(archive, tracker.moves, spins, cost, 0.0)


@register_jitable
def _merge_into_best(tracker: BestTracker, chain: Chain, donor: Spins) -> None:
    """Copy clusters of `donor` to the best state, which is then no worse than either."""
    stats, best = chain.stats, get_state(chain.state_buffer, BEST)
    delta = tracker.crossover.merge_clusters(best.values, donor.values)
    stats["best_cost"] += delta
    if len(tracker.crossover.levels) > 1:  # adding a huge delta would round away the small weights
        stats["best_cost"] = 0.0
        for graph in tracker.crossover.levels:
            stats["best_cost"] += graph.compute_cost(best.values)
    if delta < 0:
        stats["evals_at_best"] = chain.extension.cursor["flips"]
        offer_solution(chain.archive, tracker.moves, best, stats["best_cost"], 0.0)


ADVANCE_REPLICAS = Kernel(_advance_replicas)
UPDATE_BEST, MERGE_INTO_BEST = Kernel(_update_best), Kernel(_merge_into_best)
