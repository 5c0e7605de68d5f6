"""Sudoku: only constraints, so the search ends as soon as all hold."""

import numpy as np

import lehr


def build_sudoku(clues):
    """A clue of 0 is an empty square."""
    m = lehr.Model()
    grid = m.integers("grid", (9, 9), low=np.maximum(clues, 1), high=np.where(clues, clues, 9))
    m.require(grid.all_different(axis=1), "rows")
    m.require(grid.all_different(axis=0), "columns")
    m.require(grid.reshape(3, 3, 3, 3).all_different(axis=(1, 3)), "boxes")
    return m


def create_random_clues(count, seed=0):
    rng = np.random.default_rng(seed)
    rows, columns = ((3 * rng.permutation(3)[:, None] + rng.permutation(3)).ravel() for _ in "rc")
    solved = rng.permutation(9)[(3 * rows[:, None] + rows[:, None] // 3 + columns) % 9] + 1
    return solved * (rng.permutation(81) < count).reshape(9, 9)


if __name__ == "__main__":
    clues = create_random_clues(28)
    result = lehr.solve(build_sudoku(clues), time_limit=10)
    print(clues, result.x["grid"], f"{result.message} It took {result.elapsed:.2f} s.", sep="\n\n")
