"""Graph colouring: as few edges as possible between nodes of one colour."""

import numpy as np

import lehr


def build_colouring(nodes, edges, colours):
    m = lehr.Model()
    colour = m.integers("colour", nodes, low=0, high=colours - 1)
    m.minimize((colour[edges[:, 0]] == colour[edges[:, 1]]).sum())
    return m


def create_random_edges(nodes, count, seed=0):
    rng = np.random.default_rng(seed)
    tails = rng.integers(nodes, size=count)
    return np.column_stack([tails, (tails + rng.integers(1, nodes, count)) % nodes])


if __name__ == "__main__":
    for colours in (4, 5):
        model = build_colouring(1000, create_random_edges(1000, 5000), colours)
        result = lehr.solve(model, time_limit=0.3, target=0)
        print(f"{colours} colours leave {result.fun:.0f} conflicts")
