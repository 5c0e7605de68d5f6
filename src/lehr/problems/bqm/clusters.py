"""Cluster crossover: the spins on which two states differ form connected components.

No edge joins two such clusters, so the cost of flipping each is independent of the others.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lehr.core.compilation import register_jitable
from lehr.core.types import IndexArray
from lehr.problems.bqm.graph import Levels

_EQUAL, _UNVISITED, _VISITED = 0, 1, 2


@register_jitable
class ClusterCrossover(NamedTuple):
    levels: Levels
    marks: NDArray[np.int8]
    cluster: IndexArray

    def merge_clusters(self, spins: NDArray[np.int8], donor: NDArray[np.int8]) -> float:
        """Copy each cluster of `donor` that does not raise the cost. Returns the change in cost.

        Without linear terms, the negation of `donor` has the same cost and is merged too.
        """
        total_delta = 0.0
        for sign in range(1, 0 if self.levels[0].has_linear_terms else -2, -2):
            for spin in range(len(spins)):
                self.marks[spin] = spins[spin] != sign * donor[spin]
            for seed in range(len(spins)):
                if self.marks[seed] == _UNVISITED:
                    size, delta = self.find_cluster(spins, seed)
                    for level in range(1, len(self.levels)):
                        delta += self.compute_delta(spins, size, level)
                    if delta <= 0:
                        total_delta += delta
                        for spin in self.cluster[:size]:
                            spins[spin] = -spins[spin]
        return total_delta

    def find_cluster(self, spins: NDArray[np.int8], seed: int) -> tuple[int, float]:
        """Breadth-first search from `seed`. Returns the size, and the flip's delta in level 0."""
        graph, marks, cluster = self.levels[0], self.marks, self.cluster
        cluster[0], marks[seed] = seed, _VISITED
        queue_head, size, delta = 0, 1, 0.0
        while queue_head < size:
            spin = cluster[queue_head]
            boundary_field = 2 * graph.linear[spin]
            for edge in graph.get_edge_range(spin):
                neighbour = graph.neighbours[edge]
                mark = marks[neighbour]
                # Branchless, since the marks are unpredictable.
                boundary_field += graph.steps[edge] * (spins[neighbour] * (mark == _EQUAL))
                cluster[size] = neighbour
                size += mark == _UNVISITED
                marks[neighbour] = mark + (mark == _UNVISITED)
            delta -= spins[spin] * boundary_field
            queue_head += 1
        return size, delta

    def compute_delta(self, spins: NDArray[np.int8], size: int, level: int) -> float:
        """The change in the cost of `level` from flipping the last cluster found."""
        graph, delta = self.levels[level], 0.0
        for spin in self.cluster[:size]:
            boundary_field = 2 * graph.linear[spin]
            for edge in graph.get_edge_range(spin):
                neighbour = graph.neighbours[edge]
                boundary_field += graph.steps[edge] * (
                    spins[neighbour] * (self.marks[neighbour] == _EQUAL)
                )
            delta -= spins[spin] * boundary_field
        return delta


def create_cluster_crossover(levels: Levels) -> ClusterCrossover:
    size = len(levels[0].linear)
    return ClusterCrossover(levels, np.zeros(size, np.int8), np.zeros(size + 1, np.uint32))
