"""Place n queens so that none attacks another: a state of several arrays, and an `undo`."""

from dataclasses import dataclass

import numpy as np

import lehr


@dataclass
class Queens(lehr.Problem):
    """The state holds each row's column, the queens on each diagonal, and the attacking pairs."""

    size: int

    def start(self, rng):
        state = rng.permutation(self.size), np.zeros((2, 2 * self.size), int), np.zeros(1, int)
        for row in range(self.size):
            self.count(state, row, 1)
        return state

    def cost(self, state):
        return state[2][0]

    def propose(self, state, rng):
        first = rng.integers(self.size)
        return first, (first + rng.integers(1, self.size)) % self.size

    def apply(self, state, move):
        columns, (first, second) = state[0], move
        self.count(state, first, -1)
        self.count(state, second, -1)
        columns[first], columns[second] = columns[second], columns[first]
        self.count(state, first, 1)
        self.count(state, second, 1)

    undo = apply

    def count(self, state, row, change):
        """Put a row's queen on its diagonals (+1) or take it off (-1)."""
        columns, diagonals, pairs = state
        for direction, diagonal in enumerate((row + columns[row], row - columns[row] + self.size)):
            pairs[0] += change * (diagonals[direction, diagonal] - (change < 0))
            diagonals[direction, diagonal] += change


if __name__ == "__main__":
    result = lehr.solve(Queens(200), jit=True, target=0)
    print(f"{result.fun:.0f} attacks with queens in columns {result.x[0][:8]} ...")
