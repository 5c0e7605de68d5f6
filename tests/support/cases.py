"""One instance of each problem type with its optimum, and every method."""

import itertools
from typing import NamedTuple

import numpy as np

import lehr
from examples.knapsack import create_random_knapsack
from examples.queens import Queens
from tests.support.toys import OnesByDelta, Order, OrderByDelta, waves

METHODS = {
    "auto": "auto",
    "anneal": "anneal",
    "climb": lehr.HillClimb(restarts=True),
    "sampled climb": lehr.HillClimb(best_of=5, restarts=True),
    "genetic": "genetic",
    "tempering": "tempering",
}


class CrossedOnes(OnesByDelta):
    def crossover(self, a, b, rng):
        return np.where(rng.random(len(a)) < 0.5, a, b)


class Case(NamedTuple):
    problem: object
    optimum: float
    score: object
    jit: bool = False


def create_custom_case(problem, optimum, jit=False):
    return Case(problem, optimum, problem.cost, jit)


def create_function_case(f, bounds, optimum, jit=False, **options):
    return Case(lehr.Function(f, bounds, **options), optimum, f, jit)


def create_tsp_case(problem, optimum):
    return Case(problem, optimum, lambda x: problem.route(x).legs.sum())


def compute_knapsack_optimum(problem):
    choices = np.array(list(itertools.product([0, 1], repeat=len(problem.values))))
    return (choices @ problem.values)[choices @ problem.weights <= problem.capacity].max()


def create_model_case():
    """`Order` as a model, with the constraint that item 3 is not first."""
    m = lehr.Model()
    order = m.permutation("order", 5)
    m.require(order[0] != 3)
    m.minimize(np.arange(5) @ m.constant(Order().weights)[order])
    return Case(m, 30, lambda x: Order().cost(x["order"]))


GRID = np.random.default_rng(0).permutation(np.indices((6, 6)).reshape(2, -1).T)
DIRECTED_MATRIX = (np.arange(15) - np.arange(15)[:, None]) % 15
PARTS = np.random.default_rng(0).integers(0, 20, (9, 6))
Q = np.random.default_rng(0).normal(size=(9, 9))
BIT_VECTORS = np.array(list(itertools.product([0, 1], repeat=9)))
UPPER_LIMIT = {"type": "ineq", "fun": lambda x: 3.5 - x[0]}
CASES = {
    "waves": create_function_case(waves, [(0, 10)], 17, maximize=True),
    "waves, jit": create_function_case(waves, [(0, 10)], 17, jit=True, maximize=True),
    "constrained": create_function_case(lambda x: -x[0], [(0, 10)], -3.5, constraints=UPPER_LIMIT),
    "integer": create_function_case(
        lambda x: np.sum((x - 2.2) ** 2), [(-9, 9)] * 3, 0.12, integrality=True
    ),
    "copied": create_custom_case(Order(), 28),
    "delta, jit": create_custom_case(OrderByDelta(), 28, jit=True),
    "undo": create_custom_case(Queens(8), 0),
    "violation": create_custom_case(
        create_random_knapsack(5), compute_knapsack_optimum(create_random_knapsack(5))
    ),
    "crossover": create_custom_case(CrossedOnes(40), 0),
    "crossover, jit": create_custom_case(CrossedOnes(40), 0, jit=True),
    "unmix": Case(
        lehr.Unmix(PARTS, PARTS[[1, 1, 4, 7]].sum(axis=0), 4, loss="squared"),
        0,
        lambda x: np.sum((x @ PARTS - PARTS[[1, 1, 4, 7]].sum(axis=0)) ** 2),
    ),
    "qubo": Case(lehr.QUBO(Q), min(x @ Q @ x for x in BIT_VECTORS), lambda x: x @ Q @ x),
    "maxcut": Case(lehr.MaxCut(np.eye(9, k=1)), 8, lambda x: np.abs(np.diff(x)).sum()),
    "model": create_model_case(),
    "tour": create_tsp_case(lehr.TSP(GRID), 36),
    "open path": create_tsp_case(lehr.TSP(np.arange(20) * 7 % 20, closed=False, start=1), 26),
    "directed": create_tsp_case(lehr.TSP.from_matrix(DIRECTED_MATRIX), 15),
    "2-opt": create_tsp_case(lehr.TSP(np.indices((2, 4)).reshape(2, -1).T, moves="2-opt"), 8),
}
