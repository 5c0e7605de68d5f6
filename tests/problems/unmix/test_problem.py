import itertools

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import seed as set_seed
from hypothesis import strategies as st
from scipy import sparse, stats

import lehr


def enumerate_mixtures(part_count, size):
    for selection in itertools.combinations_with_replacement(range(part_count), size):
        yield np.bincount(selection, minlength=part_count)


def evaluate_loss(problem, counts):
    return lehr.solve(problem, x0=counts, max_evals=1).fun


def create_thinned_instance(seed, part_count=30, bin_count=150, size=8, survival=0.7):
    rng = np.random.default_rng(seed)
    parts = rng.poisson(rng.exponential(3, (part_count, bin_count)))
    counts = np.bincount(rng.integers(part_count, size=size), minlength=part_count)
    return parts, rng.binomial(counts @ parts, survival), counts


RESIDUAL_LOSSES = {
    "squared": lambda residual: np.sum(residual**2),
    "asymmetric": lambda residual: np.sum(
        50 * np.maximum(residual, 0) ** 2 + np.maximum(-residual, 0)
    ),
}


@set_seed(0)  # by default the examples change with the source of the test
@example(207, "asymmetric", 2).xfail(reason="the default budget misses this optimum")
@given(st.integers(0, 999), st.sampled_from(list(RESIDUAL_LOSSES)), st.sampled_from([None, 1, 2]))
def test_top_three_match_brute_force(seed, loss, replace):
    rng = np.random.default_rng(seed)
    parts, observed = rng.random((6, 5)) * 9, rng.random(5) * 25
    problem = lehr.Unmix(parts, observed, 3, loss=loss, weight=50, replace=replace)
    losses = sorted(
        RESIDUAL_LOSSES[loss](observed - counts @ parts) for counts in enumerate_mixtures(6, 3)
    )
    top = lehr.solve(problem, keep=3, seed=seed).top
    assert [fun for _, fun in top] == pytest.approx(losses[:3])
    assert [RESIDUAL_LOSSES[loss](observed - x @ parts) for x, _ in top] == pytest.approx(
        losses[:3]
    )


@settings(max_examples=30)
@given(
    st.integers(0, 999),
    st.sampled_from(["squared", "thinning"]),
    st.sampled_from([1e-9, 1.1, 1e9, 1e30]),
    st.sampled_from([1, 1e18]),
)
def test_rescaled_parts_with_outlier_recover_total(seed, loss, scale, part_factor):
    rng = np.random.default_rng(seed)
    parts, counts = rng.poisson(20, (6, 5)) * scale, np.bincount(rng.integers(1, 6, 4), minlength=6)
    parts[0] *= part_factor
    result = lehr.solve(lehr.Unmix(parts, counts @ parts, 4, loss=loss), seed=0)
    assert result.x @ parts == pytest.approx(counts @ parts, rel=1e-12, abs=0)


@given(st.integers(0, 999), st.sampled_from(list(RESIDUAL_LOSSES)), st.sampled_from([1e6, 1e12]))
def test_shifted_parts_match_brute_force(seed, loss, offset):
    rng = np.random.default_rng(seed)
    parts, observed = rng.integers(0, 9, (6, 5)), rng.integers(0, 25, 5)
    problem = lehr.Unmix(parts + offset, observed + 3 * offset, 3, loss=loss, weight=50)
    expected = min(
        RESIDUAL_LOSSES[loss](observed - counts @ parts) for counts in enumerate_mixtures(6, 3)
    )
    assert lehr.solve(problem, seed=0).fun == expected


def test_thinning_loss_equals_binomial_likelihood_at_fitted_rate():
    # Above 32 parts, per-part rates are not fitted.
    parts, observed, counts = create_thinned_instance(0, part_count=40, size=40)
    total, bin_weights = counts @ parts, 1 / (1 + observed / 300)
    rate = (bin_weights @ observed) / (bin_weights @ total)
    expected = -bin_weights @ stats.binom.logpmf(observed, total, rate)
    assert evaluate_loss(lehr.Unmix(parts, observed, 40), counts) == pytest.approx(expected)


@pytest.mark.parametrize("survival", [1.0, 0.7, 0.4])
def test_thinning_recovers_counts_and_survival(survival):
    for seed in range(10):
        parts, observed, counts = create_thinned_instance(seed, survival=survival)
        problem = lehr.Unmix(parts, observed, 8)
        assert np.array_equal(lehr.solve(problem, seed=0).x, counts)
        assert problem.fit(counts).survival == pytest.approx(survival, abs=0.03)


def test_thinning_recovers_counts_under_per_part_rates():
    rng = np.random.default_rng(0)
    for seed in range(10):
        parts, _, counts = create_thinned_instance(seed, bin_count=400)
        observed = rng.binomial(counts[:, None] * parts, rng.uniform(0.5, 0.9, (30, 1))).sum(axis=0)
        assert np.array_equal(lehr.solve(lehr.Unmix(parts, observed, 8), seed=0).x, counts)


def test_thinning_top_solutions_match_brute_force():
    parts, observed, _ = create_thinned_instance(0, part_count=7, size=4, survival=0.95)
    problem = lehr.Unmix(parts, observed, 4)
    losses = sorted(evaluate_loss(problem, counts) for counts in enumerate_mixtures(7, 4))
    assert [fun for _, fun in lehr.solve(problem, keep=4, seed=0).top] == pytest.approx(losses[:4])


@pytest.mark.parametrize("unit", [1e-9, 0.37, 1e7])
def test_non_integer_parts_are_scale_invariant(unit):
    rng = np.random.default_rng(0)
    parts, counts = rng.random((25, 18)) * unit, rng.multinomial(5, np.ones(25) / 25)
    assert np.array_equal(lehr.solve(lehr.Unmix(parts, 0.6 * counts @ parts, 5), seed=0).x, counts)


def test_large_counts_are_recovered():
    parts, counts = (
        create_thinned_instance(0, part_count=5)[0],
        np.array([40_000, 0, 123, 9_877, 50_000]),
    )
    problem = lehr.Unmix(sparse.csr_array(parts), counts @ parts, 100_000, loss="squared")
    assert np.array_equal(lehr.solve(problem, seed=0).x, counts)


@pytest.mark.parametrize("replace", [1, 2])
def test_replace_sets_parts_replaced_per_move(replace):
    parts, observed, _ = create_thinned_instance(0)
    problem, x0 = (
        lehr.Unmix(parts, observed, 8, replace=replace),
        np.bincount([0] * 8, minlength=30),
    )
    results = [lehr.solve(problem, x0=x0, max_evals=3, seed=seed) for seed in range(20)]
    assert {8 - result.x[0] for result in results} - {0} == {replace}


@pytest.mark.parametrize("method", ["auto", "anneal", "hill-climb", "genetic", "tempering"])
def test_degenerate_instances_give_valid_counts(method):
    def solve_counts(*arguments):
        return lehr.solve(lehr.Unmix(*arguments), method=method, seed=0).x.tolist()

    assert solve_counts([[1, 2]], [3, 5], 3) == [3]
    assert solve_counts([[1, 2], [2, 1]], [0, 0], 0) == [0, 0]
    assert solve_counts([[0, 0], [20, 10]], [20, 10], 3) == [2, 1]
    assert sum(solve_counts([[0, 0], [0, 0]], [1, 0], 2)) == 2
    assert sum(solve_counts([[1, 2], [1, 2]], [0, 0], 2)) == 2


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([[1, 2]], [1, 2, 3], 1), {}, "2 bins, but observed has 3"),
        (([[1], [2]], [1, 2], 1), {}, "transpose"),
        (([[1, 2], [3]], [1, 2], 1), {}, "equal length"),
        (([[1, -2]], [1, 2], 1), {}, r"parts\[0, 1\] is -2"),
        (([[1, 2]], [np.nan, 2], 1), {}, r"observed\[0\] is nan"),
        (([[1, 2]], np.ma.array([1, 2], mask=[0, 1]), 1), {}, "observed has masked"),
        (([np.ma.array([1, 2], mask=[0, 1])], [1, 2], 1), {}, "parts has masked"),
        (([[1e-200]], [1e-200], 1), {"loss": "squared"}, "rescale"),
        (([[1, 2]], [1, 2], 1.5), {}, "size must be"),
        (([[1, 2]], [1, 2], 1), {"loss": "l1"}, "loss must be"),
        (([[1, 2]], [1, 2], 1), {"replace": 3}, "replace must be"),
        ((np.ones((5001, 1)), [1], 1), {}, "limit of 5,000"),
        ((sparse.csr_array((5000, 10**6)), [1], 1), {}, "limit of 20,000,000"),
    ],
)
def test_invalid_arguments_raise_value_error(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        lehr.Unmix(*arguments, **options)


@pytest.mark.parametrize("x0", [[1, 0], [1.5, 0.5], [2], [3, -1]])
def test_invalid_x0_raises_value_error(x0):
    with pytest.raises(ValueError, match="x0"):
        lehr.solve(lehr.Unmix([[1], [2]], [3], 2), x0=x0)
