"""Pack the most value within a weight limit: a maximum, and a constraint with no penalty."""

from dataclasses import dataclass

import numpy as np

import lehr


@dataclass
class Knapsack(lehr.Problem):
    """The state holds which items are packed, and their total value and weight."""

    values: np.ndarray
    weights: np.ndarray
    capacity: int
    maximize = True

    def start(self, rng):
        return np.zeros(len(self.values), bool), np.zeros(2, int)

    def cost(self, state):
        return state[1][0]

    def violation(self, state):
        return max(0, state[1][1] - self.capacity)

    def propose(self, state, rng):
        """Two items to put in or take out; the same one twice stands for that item alone."""
        first = rng.integers(len(self.values))
        return first, first if rng.random() < 0.5 else rng.integers(len(self.values))

    def apply(self, state, move):
        self.toggle(state, move[0])
        if move[1] != move[0]:
            self.toggle(state, move[1])

    undo = apply

    def toggle(self, state, item):
        packed, totals = state
        sign = -1 if packed[item] else 1
        packed[item] = not packed[item]
        totals[0] += sign * self.values[item]
        totals[1] += sign * self.weights[item]


def create_random_knapsack(items, seed=0):
    rng = np.random.default_rng(seed)
    weights = rng.integers(10, 100, items)
    return Knapsack(weights + rng.integers(0, 30, items), weights, int(weights.sum() // 3))


if __name__ == "__main__":
    result = lehr.solve(create_random_knapsack(100), jit=True)
    print(f"value {result.fun:.0f} from items {np.flatnonzero(result.x[0])}")
