"""Binary quadratic problems with scaled, offset and wide-range weights, against brute force."""

import itertools
import math

import dimod
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import lehr
from lehr.interop.dimod import Sampler

SIZE = 7
BITS = np.array(list(itertools.product([0, 1], repeat=SIZE)))
METHODS = ["auto", "anneal", "tempering", "genetic", lehr.HillClimb(restarts=True)]

seeds = st.integers(0, 9999)
penalties = st.sampled_from([1e9, 1e15, 2.0**63, 1e30, 1e90])


def draw_weights(seed):
    """Upper triangular, and integers for odd seeds."""
    weights = np.triu(np.random.default_rng(seed).normal(0, 5, (SIZE, SIZE)))
    return np.rint(weights) if seed % 2 else weights


def add_conflicts(q, penalty):
    q[0, 1], q[1, 2], q[3, 6] = penalty, 3 * penalty, penalty
    return q


def sum_exactly(weights, factors):
    return math.fsum((weights * factors).flat)


def enumerate_qubo(q):
    return sorted(sum_exactly(q, np.outer(x, x)) for x in BITS)


def approximate_values(expected):
    return pytest.approx(expected, rel=1e-13, abs=0)


def assert_solved(problem, values, method):
    """`values` are those of all solutions, best first."""
    options = {"method": method, "seed": 0, "max_evals": 50_000, "workers": 1, "keep": 3}
    result = lehr.solve(problem, **options)
    tolerance = 4 * math.ulp(values[0]) + 1e-11 * abs(values[0] - values[9])
    assert result.fun == pytest.approx(values[0], abs=tolerance, rel=0)
    assert result.history.best[-1] == pytest.approx(values[0], abs=tolerance, rel=0)
    assert [fun for _, fun in result.top] == sorted(
        (problem.value(x) for x, _ in result.top), reverse=problem.maximize
    )
    target_result = lehr.solve(problem, target=values[0], **options)
    assert (target_result.stop, target_result.fun) == (
        "target",
        pytest.approx(values[0], abs=tolerance, rel=0),
    )


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=6)
@given(seed=seeds, scale=st.sampled_from([1e-200, 1e-12, 1e12, 2.0**60 + 2**10, 1e80]))
def test_scaled_weights_match_brute_force(method, seed, scale):
    q = scale * draw_weights(seed)
    assert_solved(lehr.QUBO(q), enumerate_qubo(q), method)


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=6)
@given(seed=seeds, penalty=penalties)
def test_huge_penalties_with_small_weights_match_brute_force(method, seed, penalty):
    q = add_conflicts(draw_weights(seed), penalty)
    assert_solved(lehr.QUBO(q), enumerate_qubo(q), method)


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=6)
@given(seed=seeds, offset=st.sampled_from([1e9, -1e12, 1e13]), cancels=st.booleans())
def test_ising_with_offset_matches_brute_force(method, seed, offset, cancels):
    j = draw_weights(seed)
    h = j.diagonal().copy()
    np.fill_diagonal(j, 0)
    j[0, 0], h[0] = offset, abs(offset) if cancels else h[0]
    energies = [sum_exactly(np.vstack([h, j]), np.outer([1, *s], s)) for s in 2 * BITS - 1]
    assert_solved(lehr.Ising(h, j), sorted(energies), method)


@settings(max_examples=6)
@given(seed=seeds, penalty=penalties)
def test_maxcut_with_huge_negative_edge_matches_brute_force(seed, penalty):
    weights = draw_weights(2 * seed)
    weights[2, 5] = -penalty
    cuts = [sum_exactly(weights, x[:, None] != x) for x in BITS[: len(BITS) // 2]]
    assert_solved(lehr.MaxCut(weights), sorted(cuts, reverse=True), "auto")


@pytest.mark.parametrize("offset", [1e15, -1e30])
def test_huge_offset_does_not_change_solutions(method, offset):
    j = {(f"s{a}", f"s{b}"): w for (a, b), w in np.ndenumerate(draw_weights(0) / 99) if a < b}
    options = {"method": method, "seed": 0, "keep": 3, "x0": {f"s{a}": 1 for a in range(SIZE)}}
    expected = lehr.solve(lehr.Ising({"s0": 0.01}, j), **options)
    result = lehr.solve(lehr.Ising({"s0": 0.01}, j | {("s0", "s0"): offset}), **options)
    assert [(x.tolist(), fun) for x, fun in result.top] == [
        (x.tolist(), fun + offset) for x, fun in expected.top
    ]


def test_kept_solutions_are_ranked_by_small_weights(method):
    q = add_conflicts(-np.diag(1 + np.arange(SIZE) / 7), 1e30)
    top = lehr.solve(lehr.QUBO(q), keep=5, method=method, seed=0).top
    assert [fun for _, fun in top] == approximate_values(enumerate_qubo(q)[:5])


def test_target_is_not_met_by_adjacent_large_integer(method):
    problem = lehr.QUBO(np.diag([-(10**14), -3, -5]))
    result = lehr.solve(problem, target=-(10**14) - 9, method=method, seed=0)
    assert (result.stop, result.fun) == ("finished", -(10**14) - 8)


def test_cluster_crossover_is_exact_with_huge_penalties():
    blocks = [add_conflicts(draw_weights(seed), 1e30) for seed in range(150)]
    optimum = math.fsum(enumerate_qubo(block)[0] for block in blocks)
    problem = lehr.QUBO(sparse.block_diag(blocks))
    result = lehr.solve(problem, max_evals=64 * problem.size * 600, seed=0)
    assert (result.fun, result.history.best[-1]) == approximate_values((optimum, optimum))


@pytest.mark.parametrize("options", [{}, {"num_sweeps": 99, "randomize_order": True}])
@settings(max_examples=6)
@given(seed=seeds, penalty=penalties, offset=st.sampled_from([0, 0.1, 1e6]))
def test_sampler_energies_are_exact_with_huge_penalties(options, seed, penalty, offset):
    q = add_conflicts(draw_weights(seed), penalty)
    model = dimod.BQM(q, "BINARY")
    model.offset = offset
    record = Sampler().sample(model, num_reads=64, seed=0, **options).record
    expected = [sum_exactly(q, np.outer(x, x)) + offset for x in record.sample]
    assert record.energy == pytest.approx(expected, rel=1e-13, abs=1e-13)
    assert record.energy.min() == pytest.approx(enumerate_qubo(q)[0] + offset, rel=1e-13)


def test_timed_sampler_finds_optimum_with_huge_offset():
    model = dimod.BQM(draw_weights(0), "BINARY")
    expected = dimod.ExactSolver().sample(model).first.sample
    model.offset = 1e30
    assert Sampler().sample(model, time_limit=0.2, seed=0).first.sample == expected


def test_masked_weights_are_treated_as_zero():
    q = np.ma.array([[-1, np.nan], [-999, 2]], mask=[[0, 1], [1, 0]])
    for form in (q, list(q), {index: q[index] for index in np.ndindex(2, 2)}):
        assert lehr.solve(lehr.QUBO(form)).fun == -1
    assert lehr.solve(lehr.MaxCut(q)).fun == 0
    assert lehr.solve(lehr.Ising(q[1], q)).fun == -1
    with pytest.raises(ValueError, match="each 0 or 1"):
        lehr.QUBO(q).value(np.ma.array([1, 0], mask=[0, 1]))
