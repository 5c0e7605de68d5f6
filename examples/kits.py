"""Which kits went into a second-hand box of building bricks, if some bricks have been lost?"""

import numpy as np

import lehr

KIT_COUNT, BRICK_TYPE_COUNT, BOUGHT_COUNT = 40, 120, 9

if __name__ == "__main__":
    rng = np.random.default_rng(1)
    inventories = rng.poisson(rng.exponential(3, (KIT_COUNT, BRICK_TYPE_COUNT)))
    bought = np.sort(rng.integers(KIT_COUNT, size=BOUGHT_COUNT))
    box = rng.binomial(inventories[bought].sum(axis=0), 0.7)

    problem = lehr.Unmix(inventories, box, BOUGHT_COUNT)
    result = lehr.solve(problem, keep=3, seed=0)
    print(f"Bought: kits {bought}")
    for counts, loss in result.top:
        lost = 1 - problem.fit(counts).survival
        print(
            f"Found:  kits {np.repeat(range(KIT_COUNT), counts)}, {lost:.0%} lost, loss {loss:.1f}"
        )
