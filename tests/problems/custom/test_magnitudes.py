"""A user's `Problem` whose costs are rescaled, shifted or huge."""

import itertools
from dataclasses import dataclass
from traceback import walk_stack

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lehr

SCALES, OFFSETS = st.sampled_from([1e-12, 1.0, 1e12]), st.sampled_from([0.0, 1e9])
SUBSETS = np.array(list(itertools.product([0, 1], repeat=8)))


@dataclass
class Quadratic(lehr.Problem):
    """A state with over `max_ones` ones costs `penalty` more."""

    matrix: np.ndarray
    offset: float = 0.0
    penalty: float = 0.0
    max_ones: int = 3
    delta_factor: float = 1.0

    def start(self, rng):
        return np.ones(len(self.matrix), int)

    def cost(self, state):
        total = self.offset + self.penalty * (state.sum() > self.max_ones)
        for row in range(len(state)):
            for column in range(len(state)):
                total += self.matrix[row, column] * state[row] * state[column]
        return total

    def propose(self, state, rng):
        return rng.integers(len(state))

    def apply(self, state, move):
        state[move] = 1 - state[move]

    def delta(self, state, move):
        step, ones = 1 - 2 * state[move], state.sum()
        change = self.matrix[move, move]
        for other in range(len(state)):
            change += step * state[other] * (self.matrix[move, other] + self.matrix[other, move])
        penalty_change = int(ones + step > self.max_ones) - int(ones > self.max_ones)
        return self.delta_factor * change + self.penalty * penalty_change


def create_matrix(seed):
    return np.random.default_rng(seed).normal(size=(8, 8))


def find_optimum(matrix, max_ones=8):
    states = SUBSETS[SUBSETS.sum(axis=1) <= max_ones]
    return min(states, key=lambda state: state @ matrix @ state).tolist()


@settings(max_examples=10)
@given(st.integers(0, 9), SCALES, OFFSETS)
def test_rescaled_and_shifted_cost_matches_brute_force(seed, scale, offset):
    problem = Quadratic(create_matrix(seed) * scale, offset * scale)
    lehr.check(problem, moves=200)
    assert lehr.solve(problem, max_evals=3000, seed=0).x.tolist() == find_optimum(
        create_matrix(seed)
    )


@settings(max_examples=10)
@given(st.integers(0, 999), SCALES, OFFSETS)
def test_wrong_delta_is_detected_at_any_scale_and_offset(seed, scale, offset):
    problem = Quadratic(create_matrix(seed) * scale, offset * scale, delta_factor=1.5)
    with pytest.raises(lehr.InconsistentProblem, match="delta"):
        lehr.solve(problem, seed=0)


@pytest.mark.parametrize("temperature", [None, 1e19])
def test_huge_penalty_does_not_corrupt_the_running_cost(temperature, jit):
    problem = Quadratic(create_matrix(0), penalty=1e18)
    lehr.check(problem, moves=200)
    method = lehr.Anneal(temperature, 0.1)
    result = lehr.solve(problem, method=method, max_evals=6000, jit=jit, seed=0)
    assert result.x.tolist() == find_optimum(problem.matrix, max_ones=3)
    assert result.history.best[-1] == pytest.approx(result.fun)


@dataclass
class CardinalityConstrained(Quadratic):
    violation_scale: float = 1.0

    def violation(self, state):
        return self.violation_scale * max(state.sum() - self.max_ones, 0)


@settings(max_examples=8)
@given(st.integers(0, 999), SCALES, SCALES)
def test_rescaled_violation_matches_brute_force(seed, cost_scale, violation_scale):
    problem = CardinalityConstrained(
        create_matrix(seed) * cost_scale, violation_scale=violation_scale
    )
    result = lehr.solve(problem, max_evals=5000, seed=0)
    assert result.x.tolist() == find_optimum(create_matrix(seed), max_ones=3)


@dataclass
class RandomWalk(lehr.Problem):
    scale: float
    offset: float
    undo_factor: float

    def start(self, rng):
        return np.full(3, self.offset * self.scale)

    def cost(self, state):
        return state.sum()

    def propose(self, state, rng):
        return rng.normal(0, self.scale, size=3)

    def apply(self, state, move):
        state += move

    def undo(self, state, move):
        state -= self.undo_factor * move


@settings(max_examples=10)
@given(SCALES, OFFSETS)
def test_undo_is_checked_relative_to_the_move(scale, offset):
    lehr.check(RandomWalk(scale, offset, undo_factor=1), moves=50)
    with pytest.raises(lehr.InconsistentProblem, match="undo"):
        lehr.check(RandomWalk(scale, offset, undo_factor=0.9), moves=50)


class Overflowing(Quadratic):
    delta = None

    def cost(self, state):
        return int(state.sum()) * 2**61


def test_integer_overflow_in_compiled_cost_is_reported():
    with pytest.raises(lehr.InconsistentProblem, match="overflowed"):
        lehr.solve(Overflowing(np.eye(8)), max_evals=2000, jit=True, seed=0)


@pytest.mark.parametrize("error_type", [ZeroDivisionError, KeyboardInterrupt])
def test_exception_in_rescoring_reaches_the_caller(error_type, jit):
    class Failing(Quadratic):
        def cost(self, state):
            if any(frame.f_code.co_name == "advance_chain" for frame, _ in walk_stack(None)):
                raise error_type
            return super().cost(state)

    problem = Failing(create_matrix(0), penalty=1e18)
    with pytest.raises(error_type):
        lehr.solve(problem, method=lehr.Anneal(1e19, 0.1), max_evals=6000, jit=jit, seed=0)
