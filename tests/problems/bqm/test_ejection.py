import numpy as np
import pytest

import lehr

OPTIMUM = -359


def build_knapsack_qubo():
    """`100 * (w @ x + slack - 255) ** 2 - v @ x` with 8 slack bits, as a matrix and an offset."""
    index = np.arange(30)
    weights = np.append(7 * index % 29 + 3, 2 ** np.arange(8))
    values = np.append(11 * index % 29 + 1, np.zeros(8, int))
    return 100 * np.outer(weights, weights) - np.diag(51_000 * weights + values), 100 * 255**2


@pytest.mark.parametrize("seed", range(3))
def test_solve_reaches_the_optimum_of_a_penalty_qubo(seed):
    matrix, offset = build_knapsack_qubo()
    result = lehr.solve(lehr.QUBO(matrix), max_evals=10**9, target=OPTIMUM - offset, seed=seed)
    assert result.x @ matrix @ result.x + offset == OPTIMUM


def test_reads_of_a_penalty_qubo_are_at_least_as_good_as_those_of_dwave_samplers():
    dimod, samplers = pytest.importorskip("dimod"), pytest.importorskip("dwave.samplers")
    from lehr.interop.dimod import Sampler

    matrix, offset = build_knapsack_qubo()
    bqm = dimod.BQM(matrix, "BINARY") + offset
    lehr_samples, peer_samples = (
        [sampler.sample(bqm, num_reads=100, seed=seed) for seed in range(5)]
        for sampler in (Sampler(), samplers.SimulatedAnnealingSampler())
    )
    assert np.array_equal(bqm.energies(lehr_samples[0]), lehr_samples[0].record.energy)
    lehr_best, peer_best = ([s.first.energy for s in sets] for sets in (lehr_samples, peer_samples))
    assert OPTIMUM <= np.median(lehr_best) <= np.median(peer_best)
