"""Colour a graph so that few neighbours share a colour: four methods and a `delta`."""

from dataclasses import dataclass

import numpy as np

import lehr


@dataclass
class Colouring(lehr.Problem):
    neighbours: np.ndarray  # a row for each node
    colours: int

    def start(self, rng):
        return rng.integers(0, self.colours, len(self.neighbours))

    def cost(self, state):
        return (state[self.neighbours] == state[:, None]).sum() // 2

    def propose(self, state, rng):
        return rng.integers(0, len(state)), rng.integers(0, self.colours)

    def apply(self, state, move):
        state[move[0]] = move[1]

    def delta(self, state, move):
        node, colour = move
        change = 0
        for other in self.neighbours[node]:
            change += int(state[other] == colour) - int(state[other] == state[node])
        return change


def create_random_graph(nodes, degree=10, seed=0):
    """Each node's neighbours in `degree / 2` random rings."""
    rng = np.random.default_rng(seed)
    neighbours = np.empty((nodes, degree), int)
    for column in range(0, degree, 2):
        ring = rng.permutation(nodes)
        neighbours[ring, column] = np.roll(ring, 1)
        neighbours[ring, column + 1] = np.roll(ring, -1)
    return neighbours


if __name__ == "__main__":
    result = lehr.solve(Colouring(create_random_graph(1000), colours=5), jit=True, target=0)
    print(f"{result.fun:.0f} conflicts after {result.nfev:,} moves in {result.elapsed:.2f} s")
