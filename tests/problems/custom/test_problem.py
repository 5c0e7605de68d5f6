"""Subclasses of `Problem`, interpreted and compiled."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp

import lehr
from examples.colouring import Colouring, create_random_graph
from examples.knapsack import create_random_knapsack
from examples.queens import Queens
from tests.support.toys import Ones, OnesByDelta, Order, OrderByDelta, OrderByUndo


@pytest.mark.parametrize("problem_class", [Order, OrderByUndo, OrderByDelta])
def test_copy_undo_and_delta_moves_find_optimum(problem_class, jit):
    result = lehr.solve(problem_class(), jit=jit, seed=0)
    assert (result.fun, result.x.tolist()) == (28, [3, 1, 0, 4, 2])


class DeltaReturnsCost(OrderByDelta):
    def delta(self, state, move):
        return self.cost(state) + OrderByDelta.delta(self, state, move)


def test_wrong_delta_error_reports_claimed_and_actual_change(jit):
    with pytest.raises(lehr.InconsistentProblem, match=r"claimed a change of \d+ .* by -?\d+"):
        lehr.solve(DeltaReturnsCost(), jit=jit)


class DeltaWrongNearOptimum(OnesByDelta):
    def delta(self, state, move):
        return (1 - 2 * state[move]) * (3 if state.sum() < 5 and state[move] else 1)


def test_error_for_late_wrong_delta_carries_result():
    with pytest.raises(lehr.InconsistentProblem, match="delta is wrong") as caught:
        lehr.solve(DeltaWrongNearOptimum(100), seed=0)
    assert caught.value.result.fun == caught.value.result.x.sum() < 5


def test_compiling_does_not_change_the_result():
    problem = Colouring(create_random_graph(100), 3)
    interpreted, compiled = (
        lehr.solve(problem, max_evals=20_000, seed=4, jit=j) for j in (False, True)
    )
    assert np.array_equal(interpreted.x, compiled.x)
    assert np.array_equal(interpreted.history.current, compiled.history.current)


@pytest.mark.parametrize("temperature", [0.05, 0.4, 5])
def test_replayed_best_state_has_best_cost(temperature, jit):
    problem = Colouring(create_random_graph(200), 3)

    def check_status(status):
        assert problem.cost(status.x) == status.best

    anneal = lehr.Anneal(temperature, temperature)
    options = {"method": anneal, "max_evals": 10_000, "jit": jit, "seed": 0}
    with_callback = lehr.solve(problem, callback=check_status, **options)
    assert lehr.solve(problem, **options).fun == with_callback.fun == with_callback.history.best[-1]


def test_delta_avoids_cost_and_copy_calls():
    class CallCounter(OnesByDelta):
        calls = 0

        def copy(self, state):
            self.calls += 1
            return state.copy()

        def cost(self, state):
            self.calls += 1
            return state.sum()

    problem = CallCounter(20_000)
    lehr.solve(problem, max_evals=60_000, seed=0)
    assert problem.calls < 30


def test_target_stops_run_before_time_limit(jit):
    result = lehr.solve(Ones(), target=0, time_limit=60, jit=jit)
    assert (result.fun, result.stop) == (0, "target")
    assert result.nfev < 10_000


class NoOpMoves(Ones):
    def apply(self, state, move):
        pass


def test_run_with_no_op_moves_finishes(jit):
    result = lehr.solve(NoOpMoves(), x0=[1] * 12, jit=jit)
    assert (result.fun, result.stop) == (12, "finished")


def test_undo_preserves_auxiliary_counts(jit):
    result = lehr.solve(Queens(12), target=0, jit=jit, seed=0)
    pairs = itertools.combinations(enumerate(result.x[0]), 2)
    assert all(0 != abs(a - b) != j - i for (i, a), (j, b) in pairs)


@pytest.mark.parametrize("scale", [1, 10**9])
def test_penalty_weight_adapts_to_cost_scale(scale):
    problem = create_random_knapsack(40)
    limit = LinearConstraint(problem.weights, ub=problem.capacity)
    optimum = -milp(-problem.values, integrality=1, bounds=(0, 1), constraints=limit).fun
    problem.values *= scale
    result = lehr.solve(problem, jit=True, seed=0)
    assert problem.weights[result.x[0]].sum() <= problem.capacity
    assert result.fun / scale == pytest.approx(optimum, abs=2)


class Infeasible(OnesByDelta):
    def violation(self, state):
        return 20 - state.sum()


def test_infeasible_problem_returns_minimum_violation(jit):
    result = lehr.solve(Infeasible(), jit=jit, seed=0)
    assert (result.fun, result.violation, result.feasible, result.success) == (12, 8, False, False)
    assert "No feasible solution" in result.message


@pytest.mark.parametrize("problem_class", [Order, OrderByDelta])
def test_keep_matches_brute_force(problem_class, jit):
    problem = problem_class()
    costs = sorted(problem.cost(np.array(order)) for order in itertools.permutations(range(5)))
    top = lehr.solve(problem, keep=6, jit=jit, seed=0).top
    assert [fun for _, fun in top] == [problem.cost(x) for x, _ in top] == costs[:6]
    assert len({tuple(x) for x, _ in top}) == 6


class OnesEqualByCount(Ones):
    def same(self, first, second):
        return first.sum() == second.sum()


def test_same_method_deduplicates_kept_solutions(jit):
    top = lehr.solve(OnesEqualByCount(), keep=3, jit=jit, seed=0).top
    assert [fun for _, fun in top] == [0, 1, 2]


def test_x0_is_validated_unmodified_and_bounds_the_result(jit):
    x0 = np.array([3, 1, 0, 4, 2])
    assert lehr.solve(OrderByDelta(), x0=x0, max_evals=30, jit=jit).fun == 28
    assert x0.tolist() == [3, 1, 0, 4, 2]
    with pytest.raises(ValueError, match="x0 has shape"):
        lehr.solve(OrderByDelta(), x0=[0, 1], jit=jit)


class Teams(lehr.Problem):
    """Nested Python objects, with moves that point into the state."""

    def start(self, rng):
        return {"red": list(range(1, 9)), "blue": []}

    def cost(self, state):
        return abs(sum(state["red"]) - sum(state["blue"]))

    def propose(self, state, rng):
        player = rng.integers(1, 9)
        names = ("red", "blue") if player in state["red"] else ("blue", "red")
        return player, *(state[name] for name in names)

    def apply(self, state, move):
        move[1].remove(move[0])
        move[2].append(move[0])

    def undo(self, state, move):
        self.apply(state, (move[0], move[2], move[1]))
        move[1].sort()


class TeamsByCopy(Teams):
    undo = None


class TeamsByDelta(TeamsByCopy):
    def delta(self, state, move):
        return abs(sum(move[1]) - sum(move[2]) - 2 * move[0]) - self.cost(state)


@pytest.mark.parametrize("problem_class", [TeamsByCopy, TeamsByDelta])
def test_interpreted_state_may_be_any_mutable_object(problem_class):
    result = lehr.solve(problem_class(), max_evals=2000, seed=0)
    assert sum(result.x["red"]) == sum(result.x["blue"]) == 18


class VectorAndFlags(NamedTuple):
    position: np.ndarray
    flags: np.ndarray


def compute_squared_norm(vector):
    return (vector * vector).sum()


@dataclass
class NearestPoint(lehr.Problem):
    """A named state, moves that allocate, a list field, and every kind of helper."""

    target: list

    def start(self, rng):
        return VectorAndFlags(np.zeros(3), np.zeros(2, np.int8))

    def cost(self, state):
        return compute_squared_norm(state.position - self.target) + self._double_value(
            self.count_unset_flags(state)
        )

    def count_unset_flags(self, state):
        return 2 - state.flags.sum()

    @staticmethod
    def _double_value(value):
        return 2 * value

    def propose(self, state, rng):
        return rng.normal(0.0, 10 ** rng.uniform(-3, 0), size=3), rng.integers(0, 2, size=2)

    def apply(self, state, move):
        state.position[:] += move[0]
        state.flags[:] = move[1]


def test_compiled_code_may_allocate_and_call_helpers(jit):
    result = lehr.solve(NearestPoint([1.0, -2.0, 0.5]), max_evals=20_000, jit=jit, seed=0)
    assert result.x.position == pytest.approx([1, -2, 0.5], abs=0.01)
    assert result.x.flags.tolist() == [1, 1]


class InfiniteCost(OnesByDelta):
    def cost(self, state):
        return math.inf if state[0] == 0 else state.sum()

    def delta(self, state, move):
        return math.inf if move == 0 else 1 - 2 * state[move]


@pytest.mark.parametrize("first_bit", [0, 1])
def test_state_with_infinite_cost_is_excluded(first_bit, jit):
    assert lehr.solve(InfiniteCost(), x0=[first_bit] + [1] * 11, jit=jit, seed=0).fun == 1


class IndexOutOfBounds(OnesByDelta):
    def propose(self, state, rng):
        return rng.integers(len(state) + (state.sum() < 3))


def test_compiled_methods_are_bounds_checked():
    with pytest.raises(IndexError):
        lehr.solve(IndexOutOfBounds(100), jit=True, seed=0)


class UsesStrings(Ones):
    def apply(self, state, move):
        state[move] = int(format(1 - state[move], "b"))


class UsesDict(Ones):
    def __init__(self):
        self.flipped = {0: 1, 1: 0}

    def apply(self, state, move):
        state[move] = self.flipped[state[move]]


@pytest.mark.parametrize(
    ("problem_class", "message"),
    [(UsesStrings, r"state\[move\] = int\(format"), (UsesDict, "self.flipped"), (Teams, "a dict")],
)
def test_compile_error_names_cause_and_workaround(problem_class, message):
    with pytest.raises(TypeError, match=rf"(?s){message}.*leave out jit=True") as caught:
        lehr.solve(problem_class(), jit=True)
    assert len(str(caught.value).splitlines()) <= 4


class MutatesInPropose(Ones):
    def propose(self, state, rng):
        state[0] = 1 - state[0]
        return 1


class MutatesInCost(Ones):
    def cost(self, state):
        state[:] = 1
        return 0


class WrongUndo(Ones):
    def undo(self, state, move):
        state[move] = 0


class ReturnsNewState(Ones):
    def apply(self, state, move):
        return 1 - state


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (DeltaReturnsCost(), "delta"),
        (DeltaWrongNearOptimum(), "delta"),
        (MutatesInPropose(), "propose"),
        (MutatesInCost(), "cost"),
        (WrongUndo(), "undo"),
        (ReturnsNewState(), "in place"),
    ],
)
def test_check_names_inconsistent_method(problem, message):
    with pytest.raises(lehr.InconsistentProblem, match=message):
        lehr.check(problem)


@pytest.mark.parametrize(
    "problem", [OrderByDelta(), Queens(8), create_random_knapsack(9), TeamsByDelta()]
)
def test_check_accepts_consistent_problems(problem):
    assert lehr.check(problem, moves=300) is None


def test_uncompilable_attribute_named_like_a_generator_method_is_ignored():
    problem = create_random_knapsack(5)
    expected = lehr.solve(problem, jit=True, max_evals=500, seed=0).fun
    problem.random = object()  # `propose` calls `rng.random()`
    assert lehr.solve(problem, jit=True, max_evals=500, seed=0).fun == expected
