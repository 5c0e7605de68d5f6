"""The runs whose checkpoints, as each release wrote them, are kept in tests/checkpoints."""

from typing import NamedTuple

import numpy as np

import lehr
from examples.knapsack import create_random_knapsack
from tests.support.cases import CASES, DIRECTED_MATRIX
from tests.support.toys import Order, OrderByDelta


class StoredRun(NamedTuple):
    problem: object
    optimum: float
    options: dict


def define_run(problem, optimum, max_evals=800, **options):
    return StoredRun(problem, optimum, {"max_evals": max_evals, **options})


def build_ring_model(*, has_objective, is_constrained):
    """Three colours on a cycle of nine vertices: the minimum sum of a proper colouring is 6."""
    model = lehr.Model()
    colour = model.integers("colour", 9, high=2)
    conflicts = colour == np.roll(colour, 1)
    if is_constrained:
        model.require(~conflicts, "edge")
    if has_objective:
        model.minimize(colour.sum() if is_constrained else conflicts.sum())
    return model


def build_infeasible_model():
    model = lehr.Model()
    x = model.booleans("x", 4)
    model.require(x.sum() * 2 == 5, "odd")
    model.require(x.sum() <= 2, "at most two")
    model.minimize(x.sum())
    return model


def build_budget_model(budget=1.0):
    """Within a budget of 1, the best value is 7."""
    model = lehr.Model()
    x = model.booleans("x", 4)
    model.require(x @ [0.25, 0.45, 0.3, 0.9] <= budget, "budget")
    model.require(x.sum() >= 1, "at least one")
    model.maximize(x @ [1, 2, 4, 6])
    return model


def compute_distance(x):
    return abs(x - 0.3).sum()


BOUNDS = [(-5.12, 5.12)] * 2
DIAGONAL_CONSTRAINTS = [
    {"type": "eq", "fun": lambda x: x[0] - x[1]},
    {"type": "ineq", "fun": lambda x: x[0] + x[1] - 2},
]
CONSTRAINED = lehr.Function(lambda x: x @ x, BOUNDS, constraints=DIAGONAL_CONSTRAINTS)
GRID = np.random.default_rng(0).permutation(np.indices((12, 10)).reshape(2, -1).T)
UNMIX = lehr.Unmix(np.eye(4) * 9 + 1, [21, 3, 12, 3], 3, loss="squared")
LEVEL_SCHEDULE = lehr.Anneal(9, 0.1, cooling=0.8, steps_per_temperature=50, restart_from_best=True)

# The keys are part of the file names.
STORED_RUNS = {
    "function": define_run(lehr.Function(compute_distance, BOUNDS), 0),
    "function_constrained": define_run(CONSTRAINED, 2, keep=2, record=4, x0=[3, 1]),
    "function_annealed": define_run(CASES["integer"].problem, 0.12, 2000, method="anneal"),
    "own": define_run(Order(), 28, method="genetic"),
    "own_levels": define_run(Order(), 28, method=LEVEL_SCHEDULE, keep=3),
    "own_compiled": define_run(OrderByDelta(), 28, jit=True, method=lehr.HillClimb(3, True)),
    "own_constrained": define_run(create_random_knapsack(5), CASES["violation"].optimum),
    "own_timed": define_run(Order(), 28, None, time_limit=0.3),
    "tour": define_run(CASES["tour"].problem, 36),
    "tour_breeding": define_run(lehr.TSP(GRID), 120, 3000, chains=2),
    "tour_open": define_run(CASES["open path"].problem, 26, keep=2),
    "spins": define_run(lehr.MaxCut(np.eye(9, k=1)), 8, 10**5),
    "spins_patching": define_run(lehr.MaxCut(np.eye(16, k=1)), 15, 10**6, chains=2, keep=2),
    "spins_annealed": define_run(CASES["qubo"].problem, CASES["qubo"].optimum, method="anneal"),
    "unmix": define_run(UNMIX, 0, method="hill-climb"),
    "unmix_survey": define_run(UNMIX, 0, keep=3),
    "model": define_run(CASES["model"].problem, 30, method="tempering"),
    "model_constrained": define_run(
        build_ring_model(has_objective=True, is_constrained=True), 6, 10**4
    ),
    "model_reals": define_run(build_budget_model(), 7),
    "tour_huge": define_run(
        lehr.TSP.from_matrix(np.where(DIRECTED_MATRIX % 2, DIRECTED_MATRIX, 1e15)), 15
    ),
    "spins_huge": define_run(lehr.QUBO([[-3, 1e15, 0], [0, -2, 0], [0, 0, -0.1]]), -3.1),
    "model_rescue": define_run(build_infeasible_model(), 2, 10**4),
    "model_objective": define_run(
        build_ring_model(has_objective=True, is_constrained=False), 0, keep=2
    ),
    "model_requirements": define_run(
        build_ring_model(has_objective=False, is_constrained=True), 0, keep=2
    ),
}
