"""Wedding seating: friends at one table, couples together, and rivals apart."""

import numpy as np

import lehr


def build_seating(guests, seats, friends, affinity, couples, rivals):
    """`friends`, `couples` and `rivals` list pairs of guests."""
    m = lehr.Model()
    table = m.integers("table", guests, low=0, high=len(seats) - 1)

    def share_table(pairs):
        return table[pairs[:, 0]] == table[pairs[:, 1]]

    m.require(table.bincount() <= seats, "seats")
    m.require(share_table(couples), "couples together")
    m.require(~share_table(rivals), "rivals apart")
    m.maximize(affinity @ share_table(friends))
    return m


def create_random_wedding(guests, seed=0):
    rng = np.random.default_rng(seed)
    first = rng.integers(guests, size=5 * guests)
    friends = np.column_stack([first, (first + rng.integers(1, 40, len(first))) % guests])
    couples = np.arange(guests // 4 * 2).reshape(-1, 2)
    rivals = np.arange(0, guests - 5, 5)[:, None] + [0, 5]
    seats = np.full(-(-guests // 8), 8)
    return guests, seats, friends, rng.integers(1, 10, len(friends)), couples, rivals


if __name__ == "__main__":
    result = lehr.solve(build_seating(*create_random_wedding(64)), time_limit=0.3)
    print(f"Affinity: {result.fun:.0f}. Violated constraints: {result.violations or 'none'}")
    for table in range(8):
        print(f"Table {table}: guests {np.flatnonzero(result.x['table'] == table)}")
