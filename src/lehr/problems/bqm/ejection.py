"""Ejection chains: a flip, then the best flips of its neighbours, accepted or undone as one move.

A penalty such as `100 * (w @ x - b) ** 2` makes every single flip cost far more than local
minima differ by. Flips then freeze before those differences matter, but chains do not.
"""

from math import log
from typing import NamedTuple

import numpy as np

from lehr.backends.numba.kernel import Kernel
from lehr.core.chain import CURRENT, Chain, has_reached_target, record_current
from lehr.core.compilation import borrow_arrays, register_jitable
from lehr.core.states import get_state
from lehr.core.types import FloatArray, IntArray
from lehr.problems.bqm.flips import SpinFlipMoves, Spins, allocate_spins, compute_fields
from lehr.problems.bqm.sweeps import LANE_COUNT, Words

_MAX_CHAIN_LENGTH, _PAIR_FRACTION = 6, 0.7  # of the chains that start with two given flips
_MIN_BARRIER_RATIO, _MIN_DISTINCT_FRACTION = 3, 0.25
_EVALS_PER_CHAIN = 16 * LANE_COUNT  # single flips of a replica that take as long
_POLISH_SWEEPS = 3


def has_barriers(final_costs: FloatArray, hot_temperature: float) -> bool:
    """Whether annealed replicas ended in many minima, which differ by much less than a flip."""
    return bool(
        _MIN_BARRIER_RATIO * np.ptp(final_costs) < hot_temperature
        and len(np.unique(final_costs)) > _MIN_DISTINCT_FRACTION * len(final_costs)
    )


@register_jitable
class Ejector(NamedTuple):
    """The moves, with scratch memory for one thread."""

    moves: SpinFlipMoves
    spins: Spins
    flipped: IntArray

    def try_chain(self, first: int, second: int, cost: float, max_delta: float) -> float:
        """Keep the chain if its delta is at most `max_delta`. Returns the resulting cost.

        It flips `first`, then `second` unless that is the same, and then descends.
        """
        moves, spins, graph = self.moves, self.spins, self.moves.levels[0]
        spin, new_cost, length = first, cost, 0
        while spin >= 0 and length < len(self.flipped):
            new_cost = moves.predict_cost(spins, spin, new_cost)
            moves.accept_move(spins, spin)
            self.flipped[length], length = spin, length + 1
            edges, spin, lowest_cost = graph.get_edge_range(spin), -1, new_cost
            if length == 1 and second != first:
                spin = second
                continue
            for edge in edges:
                neighbour = int(np.int64(graph.neighbours[edge]))
                candidate_cost = moves.predict_cost(spins, neighbour, new_cost)
                if candidate_cost < lowest_cost and neighbour not in (first, second):
                    spin, lowest_cost = neighbour, candidate_cost
        if new_cost - cost <= max_delta:
            return new_cost
        for index in range(length):
            moves.accept_move(spins, self.flipped[index])
        return cost

    def load_spins(self) -> float:
        """Compute the fields of `spins.values`, and return their cost."""
        compute_fields(self.moves.levels, self.spins)
        cost = 0.0
        for graph in self.moves.levels:
            cost += graph.compute_cost(self.spins.values)
        return cost


def create_ejector(moves: SpinFlipMoves) -> Ejector:
    spins = allocate_spins(moves.levels, np.ones(len(moves.levels[0].base), np.int8))
    return Ejector(moves, spins, np.zeros(_MAX_CHAIN_LENGTH, np.int64))


def _polish_lane(owned_ejector: Ejector, words: Words, lane: int) -> None:
    """Descend by chains from one replica."""
    ejector, bit = borrow_arrays(owned_ejector), np.uint64(1) << np.uint64(lane)
    values = ejector.spins.values
    for spin in range(len(words)):
        values[spin] = 1 if words[spin] & bit else -1
    cost = ejector.load_spins()
    for step in range(_POLISH_SWEEPS * len(words)):
        cost = ejector.try_chain(step % len(words), step % len(words), cost, 0.0)
    for spin in range(len(words)):
        words[spin] = words[spin] | bit if values[spin] > 0 else words[spin] & ~bit


def _advance_by_chains(owned_ejector: Ejector, owned_chain: Chain, count: int) -> None:
    """Anneal the CURRENT slot of a replica chain, in whole sweeps."""
    ejector, chain = borrow_arrays(owned_ejector), borrow_arrays(owned_chain)
    stats, cursor, values = chain.stats, chain.extension.cursor, ejector.spins.values
    current = get_state(chain.state_buffer, CURRENT).values
    stats["evals"] += count
    while cursor["flips"] + _EVALS_PER_CHAIN * len(values) <= stats["evals"]:
        cursor["flips"] += _EVALS_PER_CHAIN * len(values)
        for spin in range(len(values)):
            values[spin] = current[spin]
        cost = ejector.load_spins()
        for spin in range(len(values)):
            max_delta = -stats["temperature"] * log(1 - chain.rng.next())
            second = (
                int(chain.rng.next() * len(values)) if chain.rng.next() < _PAIR_FRACTION else spin
            )
            cost = ejector.try_chain(spin, second, cost, max_delta)
        for spin in range(len(values)):
            current[spin] = values[spin]
        evals, stats["evals"] = stats["evals"], cursor["flips"]
        record_current(chain, ejector.moves, ejector.load_spins(), 0.0)
        if not has_reached_target(stats):
            stats["evals"] = evals


POLISH_LANE, ADVANCE_BY_CHAINS = Kernel(_polish_lane), Kernel(_advance_by_chains)
