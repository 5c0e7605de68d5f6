"""Closed-loop control of temperatures and penalties, on models and on custom problems."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import Bounds, LinearConstraint, linear_sum_assignment, milp

import lehr

SCALES = st.sampled_from([1e-6, 1e-3, 0.7, 1, 1e3, 1e6])


@dataclass
class Quota(lehr.Problem):
    """At least 15 of 20 flags, each of which costs 300."""

    cost_scale: float = 1
    violation_scale: float = 1

    def start(self, rng):
        return rng.integers(2, size=20)

    def cost(self, flags):
        return self.cost_scale * 300 * flags.sum()

    def violation(self, flags):
        return self.violation_scale * max(15 - flags.sum(), 0)

    def propose(self, flags, rng):
        return rng.integers(20)

    def apply(self, flags, index):
        flags[index] ^= 1

    undo = apply


def build_quota_model(cost_scale=1, violation_scale=1):
    model = lehr.Model()
    flags = model.booleans("flags", 20)
    model.require(violation_scale * flags.sum() >= violation_scale * 15)
    model.minimize(cost_scale * 300 * flags.sum())
    return model


@pytest.mark.parametrize("build", [build_quota_model, Quota])
@pytest.mark.parametrize("method", ["auto", "anneal", "tempering"])
@settings(max_examples=10)
@given(cost_scale=SCALES, violation_scale=SCALES, seed=st.integers(0, 99))
def test_cost_that_opposes_the_constraint_is_minimal_at_any_scale(
    build, method, cost_scale, violation_scale, seed
):
    problem = build(cost_scale, violation_scale)
    result = lehr.solve(problem, method=method, max_evals=5000, seed=seed)
    assert result.feasible
    assert result.fun == pytest.approx(4500 * cost_scale)


@pytest.mark.parametrize("seed", range(3))
def test_default_budget_meets_the_quota(seed):
    results = [lehr.solve(problem, seed=seed) for problem in (build_quota_model(), Quota())]
    assert [(result.fun, result.feasible) for result in results] == [(4500, True)] * 2


@pytest.mark.parametrize("seed", range(10))
def test_knapsack_with_proportional_values_is_full(seed):
    model, weights = lehr.Model(), np.random.default_rng(seed).integers(5, 100, 40)
    packed, capacity = model.booleans("packed", 40), weights.sum() // 2
    model.require(weights @ packed <= capacity)
    model.maximize(4 * weights @ packed)
    result = lehr.solve(model, max_evals=50_000, seed=seed)
    assert (result.fun, result.feasible) == (4 * capacity, True)


@pytest.mark.parametrize("seed", range(5))
def test_transportation_problem_reaches_its_optimum(seed):
    model, (i, j) = lehr.Model(), np.indices((5, 8))
    flow = model.integers("flow", (5, 8), high=100)
    model.require(flow.sum(axis=0) == 20 + 13 * np.arange(8) % 37)
    model.require(flow.sum(axis=1) == 53)
    model.minimize((flow * ((3 * i + 5 * j + i * j) % 19 + 1)).sum())
    result = lehr.solve(model, seed=seed)
    assert (result.fun, result.feasible) == (851, True)


def create_knapsack(seed):
    """Values, the weights in three dimensions, capacities and the optimum."""
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 100, (3, 40))
    values, capacities = weights.sum(axis=0) + rng.integers(100, size=40), weights.sum(axis=1) // 3
    limits = LinearConstraint(weights, ub=capacities)
    optimum = -milp(-values, constraints=limits, integrality=1, bounds=Bounds(0, 1)).fun
    return values, weights, capacities, optimum


@settings(max_examples=12)
@given(scale=st.sampled_from([1e-6, 1e6]), index=st.integers(0, 3), seed=st.integers(0, 3))
def test_units_change_the_gap_no_more_than_seeds_do(scale, index, seed):
    values, weights, capacities, optimum = create_knapsack(seed)

    def compute_gaps(scales):
        model = lehr.Model()
        packed = model.booleans("packed", len(values))
        model.maximize(scales[0] * values @ packed)
        for factor, row, capacity in zip(scales[1:], weights, capacities, strict=True):
            model.require(factor * row @ packed <= factor * capacity)
        results = [lehr.solve(model, max_evals=30_000, seed=k) for k in range(9)]
        assert all((weights @ result.x["packed"] <= capacities).all() for result in results)
        return [1 - values @ result.x["packed"] / optimum for result in results]

    reference_gaps = compute_gaps(np.ones(4))
    assert np.median(compute_gaps(np.where(np.arange(4) == index, scale, 1))) <= (
        max(reference_gaps) + 0.002
    )


def test_infeasible_model_reports_its_least_violation_by_name():
    model, rng = lehr.Model(), np.random.default_rng(0)
    edges = np.argwhere(np.triu(rng.random((14, 14)) < 0.6, 1))
    side = model.booleans("side", 14)
    model.require(side[edges[:, 0]] != side[edges[:, 1]], "apart")
    model.require(side.sum() >= 1, "not empty")
    model.minimize(1000 * side.sum())
    states = np.array(list(itertools.product([0, 1], repeat=14)))
    least = (states[:, edges[:, 0]] == states[:, edges[:, 1]]).sum(axis=1).min()
    result = lehr.solve(model, max_evals=50_000, seed=0)
    assert (result.feasible, result.violations) == (False, {"apart": least})
    assert result.nfev <= 50_000


def build_assignment(seed=0):
    model, rng, jobs = lehr.Model(), np.random.default_rng(seed), np.arange(100)
    weights = rng.integers(1, 101, (10, 100))
    costs = 111 - weights + rng.integers(-10, 11, weights.shape)
    agent = model.integers("agent", 100, high=9)
    load = agent.bincount(weights=model.constant(weights)[agent, jobs])
    model.require(load <= 0.08 * weights.sum(axis=1) // 1)
    model.minimize(model.constant(costs)[agent, jobs].sum())
    return model


def test_run_that_is_stopped_early_has_a_feasible_solution():
    result = lehr.solve(
        build_assignment(), max_evals=10**8, callback=lambda status: status.nfev > 200_000, seed=0
    )
    assert (result.stop, result.feasible) == ("callback", True)


def test_longer_run_is_better_and_accepts_moves_until_its_end():
    runs = [
        [lehr.solve(build_assignment(), max_evals=evals, seed=seed) for seed in range(3)]
        for evals in (20_000, 1_000_000)
    ]
    assert max(result.fun for result in runs[1]) < min(result.fun for result in runs[0])
    for history in (result.history for result in runs[1]):
        assert history.acceptance[(history.nfev > 700_000) & (history.nfev < 900_000)].mean() > 1e-4


def test_result_does_not_depend_on_workers():
    results = [
        lehr.solve(build_assignment(), max_evals=300_000, chains=2, workers=workers, seed=0)
        for workers in (1, 2)
    ]
    assert np.array_equal(*(result.history.current for result in results))


def test_small_term_is_optimised_beside_a_huge_one():
    model, rng = lehr.Model(), np.random.default_rng(0)
    costs = 10**7 * rng.integers(2, size=(40, 40)) + rng.integers(100, size=(40, 40))
    column = model.integers("column", 40, high=39)
    model.require(column.all_different())
    model.minimize(model.constant(costs)[np.arange(40), column].sum())
    optimum = costs[linear_sum_assignment(costs)].sum()
    assert optimum <= lehr.solve(model, seed=0).fun <= optimum + 0.1 * (optimum % 10**7)


def test_wide_constrained_integers_reach_the_exact_optimum():
    model = lehr.Model()
    x = model.integers("x", 3, low=-(10**7), high=10**7)
    model.require(x.sum() >= 3_000_030)
    model.minimize(((x - [2_000_000, 1_000_001, -1]) ** 2).sum())
    result = lehr.solve(model, seed=0)
    assert (result.fun, result.feasible) == (300, True)


def test_given_temperatures_apply_to_a_model_without_an_objective():
    model = lehr.Model()
    model.require(2 * model.booleans("x", 50).sum() == 1)
    result = lehr.solve(model, method=lehr.Anneal(1000, 1000), max_evals=20_000, seed=0)
    assert result.history.acceptance.mean() > 0.9
