"""Bin packing: fit items in as few bins as possible."""

import numpy as np

import lehr


def build_packing(sizes, capacity, bins):
    """Overflow guides the search better than the bin count, which few moves change."""
    m = lehr.Model()
    bin_index = m.integers("bin", len(sizes), low=0, high=bins - 1)
    m.require(bin_index.bincount(weights=sizes) <= capacity, "capacity")
    return m


if __name__ == "__main__":
    sizes, capacity = np.random.default_rng(0).integers(20, 100, 120), 150
    bins = -(-sizes.sum() // capacity)  # the lower bound
    while not (result := lehr.solve(build_packing(sizes, capacity, bins), time_limit=0.5)).feasible:
        print(f"{bins} bins were over by {result.violations['capacity']:.0f}")
        bins += 1
    print(f"{bins} bins hold {np.bincount(result.x['bin'], sizes).astype(int)}")
