"""`TSP` against brute force, known optima and invalid input."""

import itertools
import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import lehr
from lehr import TSP

ENDPOINT_OPTIONS = [
    {},
    {"start": 2},
    {"closed": False},
    {"closed": False, "start": 1},
    {"closed": False, "end": 0},
    {"closed": False, "start": 2, "end": 1},
]


def compute_length(distances, order, closed=True):
    order = np.asarray(order)
    legs = distances[order, np.roll(order, -1, axis=-1)]
    return (legs if closed else legs[..., :-1]).sum(axis=-1)


def compute_optimum(distances, closed=True, start=None, end=None):
    orders = np.array(list(itertools.permutations(range(len(distances)))))
    for stop, position in ((start, 0), (end, -1)):
        orders = orders if stop is None else orders[orders[:, position] == stop]
    return compute_length(distances, orders, closed).min()


def create_random_problem(kind, size, seed, **options):
    rng = np.random.default_rng(seed)
    if kind in ("euclidean", "manhattan"):
        points = rng.integers(0, 6, (size, 1 + seed % 4)) if seed % 2 else rng.random((size, 2))
        distances = cdist(points, points, kind.replace("manhattan", "cityblock"))
        return TSP(points, metric=kind, **options), distances
    distances = rng.integers(-3, 20, (size, size)) * (1 - np.eye(size))
    distances = distances + distances.T if kind == "symmetric" else distances
    return TSP.from_matrix(distances, **options), distances


@pytest.mark.parametrize("endpoints", ENDPOINT_OPTIONS, ids=str)
@pytest.mark.parametrize("kind", ["euclidean", "manhattan", "symmetric", "asymmetric"])
@pytest.mark.parametrize("moves", ["kicks", "2-opt"])
def test_tiny_instances_match_brute_force(moves, kind, endpoints):
    for seed, size in enumerate([3, 4, 4, 5, 5, 6, 7, 8, 8] if moves == "kicks" else [3, 4, 5]):
        problem, distances = create_random_problem(kind, size, seed, moves=moves, **endpoints)
        result = lehr.solve(problem, seed=seed)
        assert sorted(result.x) == list(range(size))
        assert result.x[0] == endpoints.get("start", result.x[0])
        assert result.x[-1] == endpoints.get("end", result.x[-1])
        assert result.fun == pytest.approx(compute_length(distances, result.x, problem.closed))
        assert result.fun == pytest.approx(compute_optimum(distances, **endpoints))


@pytest.mark.parametrize("endpoints", ENDPOINT_OPTIONS, ids=str)
@pytest.mark.parametrize("kind", ["euclidean", "symmetric", "asymmetric"])
@pytest.mark.parametrize("moves", ["kicks", "2-opt"])
def test_incremental_cost_matches_recomputed_length(moves, kind, endpoints, method):
    problem, distances = create_random_problem(kind, 120, 0, moves=moves, **endpoints)

    def check_status(status):
        assert status.best == pytest.approx(compute_length(distances, status.x, problem.closed))

    options = {"method": method, "max_evals": 3000, "chains": 2, "seed": 0}
    result = lehr.solve(problem, callback=check_status, workers=2, **options)
    assert np.array_equal(result.x, lehr.solve(problem, workers=1, **options).x)
    assert result.nfev <= 3000


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ([[0]], 0),
        ([[0, 4], [9, 0]], 13),
        ([[0, 1, 5], [5, 0, 1], [1, 5, 0]], 3),
        ([[0, 1, 9, 9, 4], [7, 0, 1, 9, 9], [9, 7, 0, 1, 9], [9, 9, 7, 0, 1], [2, 9, 9, 7, 0]], 6),
        ([[0, 0, 5, 5], [5, 0, 0, 5], [5, 5, 0, 0], [3, 5, 5, 0]], 3),
        ([[math.inf, 4], [9, math.nan]], 13),
    ],
)
def test_small_matrices_reach_known_optimum(matrix, expected, method):
    assert lehr.solve(TSP.from_matrix(matrix), method=method).fun == expected


@pytest.mark.parametrize(
    ("endpoints", "expected"),
    [
        ({}, 20),
        ({"closed": False}, 10),
        ({"closed": False, "start": 2}, 13),
        ({"closed": False, "start": "C", "end": "d"}, 16),
    ],
)
def test_collinear_points_reach_optimum_under_endpoint_options(endpoints, expected):
    problem = TSP([0, 10, 3, 7, 5], names="ABCDE", **endpoints)
    result = lehr.solve(problem)
    names, legs = problem.route(result.x)
    assert result.fun == legs.sum() == expected
    assert (names, len(legs)) == (["ABCDE"[stop] for stop in result.x], 4 + problem.closed)


@pytest.mark.parametrize("stop_count", [1, 2])
@pytest.mark.parametrize("endpoints", [{}, {"start": 0}, {"end": 0}])
def test_open_paths_of_one_and_two_stops_respect_endpoints(stop_count, endpoints):
    result = lehr.solve(TSP([(0, 0), (3, 4)][:stop_count], closed=False, **endpoints))
    assert (result.fun, result.x[-1 if "end" in endpoints else 0]) == (5 * (stop_count - 1), 0)


@pytest.mark.parametrize("budget", [{"time_limit": 1}, {"time_limit": 0.001}, {"max_evals": 1}])
def test_minimal_budget_gives_bounded_length_on_large_instance(budget):
    points = np.arange(20_000)[:, None] * [7919, 104729] % [10007, 10009]
    result = lehr.solve(TSP(points), **budget)
    assert np.array_equal(np.sort(result.x), np.arange(20_000))
    assert result.fun < 1.5 * math.sqrt(20_000) * 10_000


@pytest.mark.parametrize(
    ("points", "optimum"),
    [
        (np.indices((20, 20)).reshape(2, -1).T, 400),
        (np.tile(np.indices((4, 4)).reshape(2, -1).T, (40, 1)), 16),
        (np.zeros((300, 2)), 0),
        (np.arange(300)[:, None] * [3, 4], 2990),
        (np.exp(2j * np.pi * np.arange(300) / 300)[:, None].view(float), 600 * np.sin(np.pi / 300)),
        (1e9 + 1e-3 * np.indices((10, 10)).reshape(2, -1).T, 0.1),
        (np.indices((2,) * 7).reshape(7, -1).T, 128),
    ],
    ids=["grid", "duplicates", "coincident", "line", "circle", "large offset", "hypercube"],
)
def test_degenerate_point_sets_reach_known_optimum(points, optimum):
    shuffled = np.random.default_rng(0).permutation(points)
    assert lehr.solve(TSP(shuffled), seed=0).fun == pytest.approx(optimum, rel=1e-4)


def test_great_circle_tour_crosses_antimeridian():
    equator = [(0, longitude) for longitude in np.random.default_rng(0).permutation(72) * 5 - 180]
    assert lehr.solve(TSP(equator, metric="great-circle")).fun == pytest.approx(40_030.2, abs=0.1)
    paris_to_new_york = TSP([(48.8566, 2.3522), (40.7128, -74.006)], metric="great-circle")
    assert paris_to_new_york.route([0, 1]).legs == pytest.approx([5837, 5837], abs=1)


def test_keep_deduplicates_rotated_and_reversed_tours():
    problem, distances = create_random_problem("euclidean", 6, 0, moves="2-opt")
    orders = [(0, *rest) for rest in itertools.permutations(range(1, 6)) if rest[0] < rest[-1]]
    top = lehr.solve(problem, keep=4, seed=0).top
    assert [fun for _, fun in top] == pytest.approx(sorted(compute_length(distances, orders))[:4])


@pytest.mark.parametrize("endpoints", [{}, {"closed": False, "start": 2, "end": 1}], ids=str)
def test_evolution_stage_is_reproducible_across_worker_counts(endpoints):
    problem, distances = create_random_problem("euclidean", 300, 0, **endpoints)

    def check_status(status):
        assert status.best == pytest.approx(compute_length(distances, status.x, problem.closed))

    options = {"max_evals": 5000, "chains": 2, "seed": 0, "keep": 2}
    result = lehr.solve(problem, workers=2, callback=check_status, **options)
    assert np.array_equal(result.x, lehr.solve(problem, workers=1, **options).x)
    assert (result.nfev, result.history.temperature[-1]) == (5000, 0)
    assert (np.diff(result.history.best) <= 0).all()


def test_target_equal_to_optimum_stops_run():
    grid = lehr.TSP(np.random.default_rng(0).permutation(np.indices((30, 30)).reshape(2, -1).T))
    assert {lehr.solve(grid, target=900, seed=seed).stop for seed in range(5)} == {"target"}


def test_result_is_no_worse_than_x0_and_target_stops_run():
    problem, _ = create_random_problem("euclidean", 300, 0)
    baseline = lehr.solve(problem, seed=0)
    assert lehr.solve(problem, x0=baseline.x[::-1], max_evals=40).fun <= baseline.fun
    assert lehr.solve(problem, target=1.02 * baseline.fun, time_limit=60).stop == "target"


@pytest.mark.parametrize(
    ("create_problem", "message"),
    [
        (lambda: TSP([]), "at least one stop"),
        (lambda: TSP([(0, 0), (1,)]), "equal length"),
        (lambda: TSP([(0, 0), (1, math.nan)]), r"points\[1\]"),
        (lambda: TSP([(116, 39)], metric="great-circle"), "latitude"),
        (lambda: TSP([0, 1], metric="unknown"), "metric"),
        (lambda: TSP([0, 1], names=["A"]), "1 entries for 2 stops"),
        (lambda: TSP([0, 1], names=["Paris", "Lyon"], start="Pariss"), "did you mean 'Paris'"),
        (lambda: TSP([0, 1], names="AA", start="A"), "stop 0 or 1"),
        (lambda: TSP([0, 1], start=2), "index below 2"),
        (lambda: TSP([0, 1], end=1), "closed=False"),
        (lambda: TSP([0, 1], closed=False, start=1, end=1), "same stop"),
        (lambda: TSP(np.broadcast_to(0.0, (10**9, 2))), "limit"),
        (lambda: TSP.from_matrix([[0, 1, 2], [1, 0, 3]]), "square"),
        (lambda: TSP.from_matrix([[0, -math.inf], [1, 0]]), "stop 0 to stop 1"),
        (lambda: TSP.from_matrix([[0, 1], [math.nan, 0]]), "stop 1 to stop 0"),
        (lambda: TSP(np.ma.masked_equal([(0, 0), (1, 9)], 9)), r"points\[1\].*unmasked"),
        (
            lambda: lehr.solve(TSP([0, 1, 2]), x0=[0, 1, 1]),
            "permutation of the stop indices 0 to 2",
        ),
        (
            lambda: lehr.solve(TSP([0, 1, 2], closed=False, start=1), x0=[0, 1, 2]),
            "x0 must start at stop 1",
        ),
    ],
)
def test_invalid_input_raises_value_error(create_problem, message):
    with pytest.raises(ValueError, match=message):
        create_problem()


def test_minimal_time_limit_gives_bounded_length_on_large_matrix():
    distances = np.random.default_rng(0).random((1600, 1600))
    result = lehr.solve(lehr.TSP.from_matrix(distances), time_limit=1e-4, seed=0)
    assert result.fun == pytest.approx(distances[result.x, np.roll(result.x, -1)].sum())
    assert result.fun < 15  # nearest neighbours give about log(n), and any order n / 2
