"""A knapsack: the most value within limits on weight and volume."""

import numpy as np

import lehr

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    weights, litres = rng.integers(100, 3000, 100), rng.uniform(0.2, 4, 100)
    values = weights // 50 + rng.integers(1, 40, 100)

    m = lehr.Model()
    packed = m.booleans("packed", 100)
    m.require(weights @ packed <= 40_000, "weight")
    m.require(litres @ packed <= 55, "volume")
    m.maximize(values @ packed)

    result = lehr.solve(m, time_limit=0.2)
    print(f"Value {result.fun:.0f} from items {np.flatnonzero(result.x['packed'])}")
    print(
        f"{m.evaluate(weights @ packed, result.x)} g, {m.evaluate(litres @ packed, result.x):.1f} l"
    )
