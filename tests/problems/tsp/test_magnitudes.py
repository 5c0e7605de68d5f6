"""Routes whose distances or coordinates are poorly scaled, against exact brute force."""

import itertools
import math
import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import lehr
from lehr import TSP

SENTINELS = [1e4, 1e9, 1e15, sys.maxsize, 1e100, 1e308, math.inf]
ENDPOINT_OPTIONS = [{}, {"closed": False}, {"closed": False, "start": 2, "end": 1}]
seeds, endpoint_options = st.integers(0, 10**6), st.sampled_from(ENDPOINT_OPTIONS)


def score_exactly(distances, order, closed):
    """The count of infinite legs, and the sum of the others."""
    legs = distances[order, np.roll(order, -1)][: len(order) - (not closed)].tolist()
    return legs.count(math.inf), sum(Fraction(leg) for leg in legs if leg < math.inf)


def score_optimum(distances, closed=True, start=None, end=None):
    orders = itertools.permutations(range(len(distances)))
    start = 0 if closed else start
    valid = (order for order in orders if start in (None, order[0]) and end in (None, order[-1]))
    return min(score_exactly(distances, order, closed) for order in valid)


def build_nine_stops(sentinel):
    i, j = np.indices((9, 9))
    return np.where((i + 2 * j) % 3 == 0, sentinel, (7 * i + 13 * j + i * j) % 23 + 1)


def build_hundred_stops(sentinel):
    i, j = np.indices((100, 100))
    distances = np.where((i * i + 3 * j) % 4, sentinel, (37 * i + 91 * j + i * j * j) % 97 + 1)
    return np.where(j == (i + 1) % 100, 50, distances)


@pytest.mark.parametrize("moves", ["kicks", "2-opt"])
def test_result_is_independent_of_missing_edge_sentinel(moves, method):
    problems = [TSP.from_matrix(build_nine_stops(value), moves=moves) for value in SENTINELS]
    results = [lehr.solve(problem, method=method, seed=0) for problem in problems]
    assert len({(tuple(result.x), result.fun) for result in results}) == 1
    assert moves == "2-opt" or results[0].fun == 51


def test_mixed_sentinels_give_equal_length():
    mixed = np.random.default_rng(0).choice(SENTINELS, (100, 100))
    problems = [TSP.from_matrix(build_hundred_stops(value)) for value in (1e4, math.inf, mixed)]
    assert {lehr.solve(problem, seed=0).fun for problem in problems} == {2848}


@pytest.mark.parametrize("shift", [1e12, -1e12])
def test_constant_shift_preserves_optimum(shift):
    problem = TSP.from_matrix(build_hundred_stops(1e9) + shift)
    assert lehr.solve(problem, seed=0).fun == 2848 + 100 * shift


@given(
    seeds,
    endpoint_options,
    st.lists(st.sampled_from([*SENTINELS, -1e9, -1e15, -1e100]), max_size=3),
    st.sampled_from([0, 0, 1e12, -1e12, 1e15]),
    st.sampled_from([1, 1, 2.0**-500, 2.0**-30, 2.0**30]),
    st.booleans(),
)
def test_shifted_and_rescaled_matrices_with_outliers_match_brute_force(
    seed, endpoints, outliers, shift, scale, is_symmetric
):
    rng = np.random.default_rng(seed)
    distances = (rng.integers(1, 30, (6, 6)) + float(shift)) * scale
    for outlier in outliers:
        distances[rng.random((6, 6)) < rng.uniform(0.1, 0.6)] = outlier
    if is_symmetric:
        distances = np.triu(distances) + np.triu(distances, 1).T
    problem = TSP.from_matrix(distances, **endpoints)
    result = lehr.solve(problem, seed=seed, max_evals=100)
    missing_count, length = score_optimum(distances, **endpoints)
    expected = float(length) if length < sys.float_info.max else math.inf
    assert (result.violation, result.fun) == (missing_count, pytest.approx(expected, 1e-15, 0))
    if len(set(outliers)) == 1:
        assert score_exactly(distances, result.x, problem.closed) == (missing_count, length)


@given(
    seeds,
    endpoint_options,
    st.sampled_from([1e-290, 1e-150, 1e-9, 1, 1e40]),
    st.sampled_from([0, 1e9]),
    st.sampled_from([1, 1e6, 1e12, 1e50]),
    st.integers(1, 3),
)
def test_rescaled_shifted_and_outlying_points_match_brute_force(
    seed, endpoints, scale, shift, distance, outlier_count
):
    points = np.random.default_rng(seed).random((6, 2))
    points[:outlier_count] *= distance
    points = (points + shift) * scale
    distances = np.hypot(*(points[:, None] - points).T)
    result = lehr.solve(TSP(points, **endpoints), seed=seed, max_evals=100)
    assert result.fun == pytest.approx(float(score_optimum(distances, **endpoints)[1]), 1e-12, 0)


@pytest.mark.parametrize("distance", [1e6, 1e12, 1e18, 1e90])
def test_distant_outlier_does_not_lengthen_other_legs(distance):
    grid = np.random.default_rng(0).permutation(np.indices((14, 14)).reshape(2, -1).T)
    problem = TSP(np.vstack([grid, [distance, 0]]))
    legs = problem.route(lehr.solve(problem, seed=0).x).legs
    assert np.sort(legs)[:-2].sum() == 195


def test_tiny_cluster_is_optimized():
    grid = np.random.default_rng(0).permutation(np.indices((10, 10)).reshape(2, -1).T)
    problem = TSP(np.vstack([grid, (grid + 20) * 1e14]))
    legs = problem.route(lehr.solve(problem, seed=0).x).legs
    assert legs[legs < 100].sum() < 100


def test_unique_longest_edge_is_avoided():
    distances = np.array([[0, 5e18, -3e9], [9e18, 0, 6e18], [8e9, -4e9, 0]])
    assert lehr.solve(TSP.from_matrix(distances), seed=0).x.tolist() == [0, 2, 1]


@pytest.mark.parametrize("sentinel", [1e15, math.inf])
def test_callback_history_target_and_keep_use_unconditioned_values(sentinel):
    distances = build_nine_stops(1e15)[:7, :7]
    distances[:, 4] = sentinel  # so every tour has one
    violation, length = score_optimum(distances)
    problem, statuses = TSP.from_matrix(distances), []
    result = lehr.solve(problem, seed=0, keep=3, record=2, callback=statuses.append)
    assert (result.fun, result.violation, result.feasible) == (length, violation, not violation)
    assert (statuses[-1].best, statuses[-1].feasible) == (length, not violation)
    assert result.history.best[-2] == pytest.approx(length, abs=0.2)
    assert result.frames[-1].row.best == length
    assert [fun for _, fun in result.top] == [
        score_exactly(distances, x, True)[1] for x, _ in result.top
    ]
    stops = [lehr.solve(problem, seed=0, target=float(length - gap)).stop for gap in (0, 1)]
    assert stops == ["finished" if violation else "target", "finished"]


def test_keep_omits_infeasible_tours_if_one_is_feasible():
    cycle = np.where(np.roll(np.eye(5), 1, axis=1), 2, math.inf)
    result = lehr.solve(TSP.from_matrix(cycle), keep=5, seed=0, x0=[4, 3, 2, 1, 0])
    assert [(x.tolist(), fun) for x, fun in result.top] == [([0, 1, 2, 3, 4], 10)]


def test_sparse_directed_graph_gives_feasible_tour():
    rng = np.random.default_rng(0)
    has_edge, planted_tour = rng.random((300, 300)) < 2.2 / 300, rng.permutation(300)
    has_edge[planted_tour, np.roll(planted_tour, 1)] = True
    problem = TSP.from_matrix(np.where(has_edge, rng.integers(1, 100, (300, 300)), math.inf))
    assert lehr.solve(problem, seed=0).feasible


@pytest.mark.parametrize("convert", [lambda rows: rows, list], ids=["array", "list of rows"])
def test_masked_distance_is_missing_edge(convert):
    masked = np.ma.masked_equal(build_nine_stops(0), 0)
    assert lehr.solve(TSP.from_matrix(convert(masked)), seed=0).fun == 51


def test_resumed_run_reports_unconditioned_values(tmp_path):
    distances = build_hundred_stops(1e15)
    distances[:, 4] = math.inf
    problem, options = TSP.from_matrix(distances), {"seed": 0, "max_evals": 500}
    expected = lehr.solve(problem, **options)
    options["checkpoint"] = tmp_path / "run.lehr"
    lehr.solve(problem, callback=lambda status: status.nfev > 200, **options)
    for _ in range(2):
        result = lehr.solve(problem, **options)
        assert (result.fun, result.violation) == (expected.fun, 1)
        assert np.array_equal(result.history.best, expected.history.best)


@pytest.mark.parametrize("sentinel", [1e4, math.inf])
def test_plot_of_sparse_matrix_preserves_distances(sentinel):
    points = np.random.default_rng(0).random((150, 2))
    distances = cdist(points, points)
    problem = TSP.from_matrix(np.where(distances < 0.2, distances, sentinel))
    figure = lehr.plot(lehr.solve(problem, max_evals=50, seed=0))
    (axes,) = (axes for axes in figure.axes if axes.get_xlabel() == "fitted axis 1")
    plotted_points = axes.lines[0].get_xydata()
    assert (
        np.corrcoef(cdist(plotted_points, plotted_points).ravel(), distances.ravel())[0, 1] > 0.95
    )
