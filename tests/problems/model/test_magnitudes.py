"""Models that are rescaled, shifted or widened, against brute force and exact arithmetic."""

import itertools
import operator
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import lehr
from lehr.problems.model.lowering import VIOLATION

SEEDS = st.integers(0, 999)
SUBSETS = np.array(list(itertools.product([0, 1], repeat=8)))
RELATIONS = [operator.le, operator.lt, operator.eq, operator.ne, operator.ge, operator.gt]
# Each is a way to write `amounts @ x`, times a factor.
TOTAL_BUILDERS = {
    "matmul": (lambda m, x, amounts: amounts @ x, 1),
    "loop": (lambda m, x, amounts: sum(amounts * x), 1),
    "bincount": (lambda m, x, amounts: x.bincount(amounts)[1], 1),
    "mean": (lambda m, x, amounts: (amounts * x).mean() * len(x), 1),
    "product": (lambda m, x, amounts: amounts @ x * 1.19, Fraction("1.19")),
    "maximum": (lambda m, x, amounts: np.stack([amounts @ x, amounts @ x / 2]).max(), 1),
    "cancellation": (lambda m, x, amounts: abs(2 * amounts @ x - amounts @ x) / 4, Fraction(1, 4)),
    "root": (lambda m, x, amounts: np.sqrt((2 * amounts @ x - amounts @ x) ** 2), 1),
    "table": (
        lambda m, x, amounts: m.constant(np.c_[0 * amounts, amounts, amounts + 1e18])[
            np.arange(len(x)), x * 1
        ].sum(),
        1,
    ),
}


def check_feasibility(model, condition, solution, expected):
    space = model._create_space(False, None)
    state = space.encode_solution(solution)
    assert (state.values[VIOLATION] == 0) == expected
    assert (space.score(state).violation == 0) == expected
    assert (space.measure_violations(state) == {}) == expected
    assert model.evaluate(condition, solution) == expected


@pytest.mark.parametrize("budget", [1e8, 1e10, 1e12])
def test_budget_exceeded_by_one_cent_is_infeasible(budget):
    model = lehr.Model()
    x = model.booleans("x", 2)
    model.require((x * [0.6 * budget + 0.01, 0.4 * budget]).sum() <= budget)
    model.maximize(x.sum())
    result = lehr.solve(model, max_evals=2000, seed=0)
    assert (result.fun, result.feasible) == (1, True)


@settings(max_examples=40)
@given(
    SEEDS,
    st.sampled_from(list(TOTAL_BUILDERS)),
    st.sampled_from(RELATIONS),
    st.sampled_from([1, 10**8, 10**12]),
    st.sampled_from([-1, 0, 1]),
)
def test_comparison_matches_exact_arithmetic(seed, form, relation, budget, missing_cents):
    rng, model, (build_total, factor) = (
        np.random.default_rng(seed),
        lehr.Model(),
        TOTAL_BUILDERS[form],
    )
    cents, selection = rng.integers(1, 10 * budget, 20), rng.random(20) < 0.5
    limit = Fraction(int(cents @ selection) + missing_cents, 100) * factor
    condition = relation(build_total(model, model.booleans("x", 20), cents / 100), float(limit))
    model.require(condition)
    check_feasibility(model, condition, {"x": selection}, relation(0, missing_cents))


@pytest.mark.parametrize("missing_cents", [0, 1])
@pytest.mark.parametrize("max_cents", [10**4, 10**10])
def test_long_sum_of_cents_is_compared_exactly(max_cents, missing_cents):
    cents, model = np.random.default_rng(0).integers(1, max_cents, 5000), lehr.Model()
    condition = cents / 100 @ model.booleans("x", 5000) == (cents.sum() + missing_cents) / 100
    model.require(condition)
    check_feasibility(model, condition, {"x": np.ones(5000)}, not missing_cents)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e15])
def test_condition_in_objective_tolerates_rounding_error(scale):
    model = lehr.Model()
    x = model.booleans("x", 2)
    model.maximize(x.sum() * (np.array([0.1, 0.2]) * scale @ x <= 0.3 * scale))
    assert lehr.solve(model, max_evals=500, seed=0).fun == 2


def test_small_violation_is_not_rounded_away_by_other_constraints():
    model = lehr.Model()
    x, y = model.booleans("x", 2), model.integers("y", 100, high=10**5)
    condition = x @ [60_000_000.01, 40_000_000] <= 1e8
    model.require(condition)
    model.require(y <= 5)
    check_feasibility(model, condition, {"x": [1, 1], "y": np.zeros(100)}, False)


@settings(max_examples=15)
@given(SEEDS, *[st.sampled_from([1e-9, 1, 1e9])] * 2, *[st.sampled_from([0, 1e11])] * 2)
def test_rescaled_and_shifted_knapsack_matches_brute_force(
    seed, value_scale, weight_scale, value_offset, weight_offset
):
    values, weights = np.random.default_rng(seed).integers(1, 1000, (2, 8))
    capacity, model = weights[:4].sum(), lehr.Model()
    x = model.booleans("x", 8)
    load = weights / 100 * weight_scale @ x + weight_offset * weight_scale
    model.require(load <= (capacity / 100 + weight_offset) * weight_scale)
    model.maximize(values / 100 * value_scale @ x + value_offset * value_scale)
    selection = lehr.solve(model, max_evals=20_000, seed=0).x["x"]
    assert weights @ selection <= capacity
    assert values @ selection == (SUBSETS @ values)[SUBSETS @ weights <= capacity].max()


@settings(max_examples=15)
@given(SEEDS, st.sampled_from([1e12, 1e18, 1e100, sys.maxsize]), st.sampled_from([0.1, 0.7]))
def test_huge_table_entries_leave_the_optimum_unchanged(seed, huge, forbidden_fraction):
    rng, model, rows = np.random.default_rng(seed), lehr.Model(), np.arange(6)
    costs = rng.integers(1, 1000, (6, 6)) if huge is sys.maxsize else rng.random((6, 6))
    is_forbidden = (rng.random((6, 6)) < forbidden_fraction) & ~np.eye(6, dtype=bool)
    table = np.where(is_forbidden, huge, costs)
    model.minimize(model.constant(table)[rows, model.permutation("p", 6)].sum())
    expected = min(sum(table[rows, p].tolist()) for p in itertools.permutations(rows))
    result = lehr.solve(model, max_evals=20_000, seed=0)
    assert result.fun == pytest.approx(expected, rel=1e-12)
    assert result.history.best[-1] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("factor", [1, 0.1])
@pytest.mark.parametrize(("center", "radius"), [(0, 10**15), (10**15, 50)])
def test_wide_or_distant_bounds_leave_the_optimum_unchanged(center, radius, factor):
    model, expected = lehr.Model(), center + np.array([3, -2, 17])
    x = model.integers("x", 3, center - radius, center + radius)
    model.minimize(((factor * (x - expected)) ** 2).sum() + factor * abs(x[0] - expected[0]))
    assert lehr.solve(model, max_evals=100_000, seed=0).x["x"].tolist() == expected.tolist()


def test_wide_bounds_leave_a_real_constraint_exact():
    model = lehr.Model()
    x = model.integers("x", 2, high=10**15)
    model.require(x @ [0.01, 0.03] <= 100)
    model.maximize(x @ [1, 2])
    assert lehr.solve(model, seed=0).x["x"].tolist() == [10_000, 0]


def test_constants_are_compared_within_their_rounding_error():
    model = lehr.Model()
    assert model.evaluate(model.constant(0.1) + 0.2 <= 0.3, {})


@pytest.mark.parametrize("offset", [10**14, 1e12 + 0.5])
def test_target_tolerance_does_not_grow_with_an_offset(offset):
    model = lehr.Model()
    model.minimize(model.booleans("x", 50).sum() + offset)
    assert lehr.solve(model, target=offset, max_evals=50_000, seed=0).fun == offset


MASKED = np.ma.array([1, 0, 1], mask=[False, True, False])


@pytest.mark.parametrize(
    "use_masked",
    [
        lambda m, x: x * MASKED,
        lambda m, x: np.multiply(MASKED, x),
        lambda m, x: MASKED @ x,
        lambda m, x: x <= MASKED,
        lambda m, x: x + np.ma.masked,
        lambda m, x: m.constant([[MASKED], [MASKED]]),
        lambda m, x: x.bincount(weights=MASKED),
        lambda m, x: x[MASKED],
        lambda m, x: x[MASKED > 0],
        lambda m, x: np.where(MASKED, x, 0),
        lambda m, x: np.isin(x, [MASKED]),
        lambda m, x: m.integers("y", 3, high=MASKED),
        lambda m, x: m.evaluate(x, {"x": MASKED}),
        lambda m, x: (m.minimize(x.sum()), lehr.solve(m, x0={"x": MASKED})),
    ],
)
def test_masked_elements_are_rejected(use_masked):
    model = lehr.Model()
    with pytest.raises(ValueError, match="has masked elements"):
        use_masked(model, model.booleans("x", 3))


@pytest.mark.parametrize(
    "constant",
    [
        np.ma.array([1, 2], mask=[True, False]),
        np.eye(2).view(np.matrix),
        sparse.csr_array(np.eye(2)),
        pd.Series([1, None], dtype="Int64"),
        pd.Series([True, None], dtype="boolean"),
    ],
)
def test_arrays_with_other_semantics_are_rejected(constant):
    x = lehr.Model().booleans("x", (2, 2))
    for left, right in ((x, constant), (constant, x)):
        with pytest.raises((TypeError, ValueError)):
            left * right


def test_masked_array_without_masked_elements_is_accepted():
    model = lehr.Model()
    total = (model.booleans("x", 3) * np.ma.array([1, 5, 2], mask=False)).sum()
    assert model.evaluate(total, {"x": [1, 1, 1]}) == 8
