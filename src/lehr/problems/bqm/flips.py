"""Single-spin flips of one state, for the methods that use `Moves`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lehr.backends.numba.kernel import Kernel
from lehr.core.chain import CURRENT
from lehr.core.compilation import register_jitable
from lehr.core.states import get_state
from lehr.core.types import FloatArray, RandomStream
from lehr.problems.bqm.graph import Levels


class Spins(NamedTuple):
    """`fields` holds the local field of each spin, level by level.

    With several levels, the cost of each follows. It is empty in a state that receives no moves.
    """

    values: NDArray[np.int8]
    fields: FloatArray


@register_jitable
class SpinFlipMoves(NamedTuple):
    levels: Levels  # their count is a compile-time constant
    is_flip_symmetric: bool  # whether a state and its negation are the same solution

    def try_move(self, spins: Spins, rng: RandomStream, cost: float) -> tuple[int, float, float]:
        spin = int(rng.next() * len(spins.values))
        return spin, self.predict_cost(spins, spin, cost), 0.0

    def predict_cost(self, spins: Spins, spin: int, cost: float) -> float:
        """The cost after flipping `spin`, in a state whose cost is `cost`."""
        size, count, factor = len(spins.values), len(self.levels), 2 * spins.values[spin]
        if count == 1:
            return cost - factor * spins.fields[spin]
        total = 0.0
        for level in range(count):
            total += spins.fields[count * size + level] - factor * spins.fields[level * size + spin]
        return total

    def accept_move(self, spins: Spins, spin: int) -> None:
        size, count, value = len(spins.values), len(self.levels), -spins.values[spin]
        spins.values[spin] = value
        for level in range(count):
            graph, offset = self.levels[level], np.uint64(level * size)
            if count > 1:
                spins.fields[count * size + level] += 2 * value * spins.fields[level * size + spin]
            for edge in graph.get_edge_range(spin):
                spins.fields[offset + graph.neighbours[edge]] += value * graph.steps[edge]

    def replay_move(self, spins: Spins, spin: int) -> None:
        self.accept_move(spins, spin)

    def revert_move(self, spins: Spins, spin: int) -> Spins:
        return spins

    def same(self, first: Spins, second: Spins) -> bool:
        sign = first.values[0] * second.values[0] if self.is_flip_symmetric else 1
        for spin, value in enumerate(first.values):
            if value != sign * second.values[spin]:
                return False
        return True

    def cross(
        self, state_buffer: Spins, mate: Spins, rng: RandomStream, cost: float
    ) -> tuple[float, float]:
        """Uniform crossover. Without linear terms, `mate` is negated if that is closer."""
        child, overlap = get_state(state_buffer, CURRENT), 0
        for spin, value in enumerate(child.values):
            overlap += value * mate.values[spin]
        sign = -1 if overlap < 0 and not self.levels[0].has_linear_terms else 1
        for spin, value in enumerate(child.values):
            if value != sign * mate.values[spin] and rng.next() < 0.5:
                cost = self.predict_cost(child, spin, cost)
                self.accept_move(child, spin)
        return cost, 0.0


def allocate_spins(levels: Levels, values: NDArray[np.int8]) -> Spins:
    """A state whose fields `compute_fields` must initialise."""
    cost_count = len(levels) if len(levels) > 1 else 0
    return Spins(values, np.empty(len(levels) * len(values) + cost_count))


@register_jitable
def compute_fields(levels: Levels, spins: Spins) -> None:
    size, count = len(spins.values), len(levels)
    for level in range(count):
        graph = levels[level]
        for spin in range(size):
            spins.fields[level * size + spin] = graph.compute_field(spins.values, spin)
        if count > 1:
            spins.fields[count * size + level] = graph.compute_cost(spins.values)


COMPUTE_FIELDS = Kernel(compute_fields)
