import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

import lehr
from lehr.problems.model.plateaus import find_plateau


def create_planted_graph(vertex_count=90, colour_count=6):
    """Its first `colour_count` vertices form a clique, so that is its chromatic number."""
    classes = np.arange(vertex_count) % colour_count
    is_edge = np.random.default_rng(0).random((vertex_count, vertex_count)) < 0.5
    is_edge[:colour_count, :colour_count] = True
    return np.argwhere(np.triu(is_edge & (classes[:, None] != classes)))


@pytest.mark.parametrize(
    ("set_objective", "optimum"),
    [
        (lambda m, colour: m.minimize((colour.bincount() > 0).sum()), 6),
        (lambda m, colour: m.minimize(np.count_nonzero(colour.bincount()) * 1e-6), 6e-6),
        (lambda m, colour: m.maximize((colour.bincount() == 0).sum()), 34),
        (lambda m, colour: m.minimize((colour[:, None] == np.arange(40)).any(axis=0).sum()), 6),
        (lambda m, colour: m.minimize(colour.max() + 1), 6),
        (lambda m, colour: m.maximize(colour.min() / 2), 17),
    ],
)
def test_colouring_reaches_the_chromatic_number(m, set_objective, optimum):
    edges, colour = create_planted_graph(), m.integers("colour", 90, high=39)
    m.require(colour[edges[:, 0]] != colour[edges[:, 1]])
    set_objective(m, colour)
    result = lehr.solve(m, max_evals=400_000, seed=0)
    assert result.feasible
    assert result.fun == pytest.approx(optimum)


@pytest.mark.parametrize("unit", [1, 1e-6, 0.1])
def test_bin_packing_reaches_the_lower_bound(m, unit):
    sizes = np.random.default_rng(3).integers(20, 101, 120)
    load = m.integers("bin", 120, high=119).bincount(weights=unit * sizes)
    m.require(load <= unit * 150)
    m.minimize((load > 0).sum())
    result = lehr.solve(m, max_evals=600_000, seed=0)
    assert (result.fun, result.feasible) == (-(-sizes.sum() // 150), True)


def test_grid_is_numbered_with_its_known_bandwidth(m):
    grid = m.permutation("label", 36).reshape(6, 6)
    m.minimize(abs(np.concatenate([np.diff(grid), np.diff(grid.T)])).max())
    assert lehr.solve(m, max_evals=500_000, seed=0).fun == 6


def test_facility_location_is_within_two_percent_of_the_optimum(m):
    rng = np.random.default_rng(0)
    distance = 100 * np.linalg.norm(rng.random((80, 1, 2)) - rng.random((20, 2)), axis=2)
    opening_cost, site = rng.integers(100, 200, 20), m.integers("site", 80, high=19)
    service_cost = m.constant(distance)[np.arange(80), site].sum()
    m.minimize(service_cost + opening_cost @ (site.bincount() > 0))
    is_served = np.hstack([np.kron(np.eye(80), np.ones(20)), np.zeros((80, 20))])
    is_open = np.hstack([np.eye(1600), -np.tile(np.eye(20), (80, 1))])
    optimum = milp(
        np.append(distance, opening_cost),
        constraints=[LinearConstraint(is_served, 1, 1), LinearConstraint(is_open, ub=0)],
        integrality=1,
        bounds=Bounds(0, 1),
    ).fun
    assert optimum - 1e-6 <= lehr.solve(m, max_evals=500_000, seed=0).fun <= 1.02 * optimum


@pytest.mark.parametrize(
    "build_cost",
    [
        lambda x: x.sum(),
        lambda x: (x[1:] != x[:-1]).sum(),
        lambda x: -x.max(),
        lambda x: -(x.bincount() > 0).sum(),
        lambda x: (x.bincount() > 3).sum(),
    ],
)
def test_other_objectives_are_no_plateau(m, build_cost):
    assert find_plateau(build_cost(m.integers("x", 20, high=9)).node, 1.0) is None


def test_keep_returns_several_optimal_solutions(m):
    colour = m.integers("colour", 9, high=5)
    m.require(colour != np.roll(colour, 1))
    m.minimize((colour.bincount() > 0).sum())
    assert [cost for _, cost in lehr.solve(m, keep=20, max_evals=20_000, seed=0).top] == [3] * 20
