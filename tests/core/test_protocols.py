"""A problem type that implements only the required protocols works with every feature."""

from dataclasses import dataclass

import numpy as np
import pytest

import lehr
from lehr.api import METHODS
from lehr.core.protocols import ProblemSpec, SearchSpace
from lehr.core.ranking import Solution
from lehr.plots.registry import PROBLEM_TRAITS, ProblemTraits

NUMBERS = (31, 17, 29, 8, 12, 23, 5, 19)
# Without restarts, hill climbing stops at the first local optimum.
GLOBAL_METHODS = [lehr.HillClimb(restarts=True) if m == "hill-climb" else m for m in METHODS]


@dataclass
class Partition(ProblemSpec):
    """Number partitioning: choose signs that minimise the absolute sum. The optimum is 0."""

    numbers: tuple[int, ...] = NUMBERS

    def _create_space(self, jit, budget):
        return PartitionSpace(np.array(self.numbers))


@dataclass
class SignFlips:
    numbers: np.ndarray

    def try_move(self, state, rng, cost):
        index = int(rng.next() * len(state))
        state[index] *= -1
        return index, float(abs(state @ self.numbers)), 0.0

    def accept_move(self, state, move):
        pass

    def revert_move(self, state, move):
        state[move] *= -1
        return state

    def replay_move(self, state, move):
        state[move] *= -1

    def same(self, first, second):
        return np.array_equal(first, second)


class PartitionSpace(SearchSpace[np.ndarray]):
    compiled = False

    def __init__(self, numbers):
        self.numbers, self.size = numbers, len(numbers)

    def create_state(self, generator):
        return generator.choice([-1, 1], self.size)

    def encode_solution(self, x0):
        return np.array(x0)

    def score(self, state):
        return Solution(state, float(abs(state @ self.numbers)), 0.0)

    def create_moves(self):
        return SignFlips(self.numbers)

    def get_default_evals(self):
        return 20_000


@pytest.mark.parametrize("method", GLOBAL_METHODS, ids=str)
def test_method_reaches_optimum_within_default_budget(method):
    result = lehr.solve(Partition(), method=method, seed=0)
    assert result.fun == result.x @ NUMBERS == 0
    assert result.stop == "finished"


@pytest.mark.parametrize("method", METHODS)
def test_keep_returns_distinct_solutions_in_rank_order(method):
    top = lehr.solve(Partition(), method=method, seed=0, keep=4, x0=[1] * 8).top
    assert len({tuple(x) for x, _ in top}) == 4
    assert [fun for _, fun in top] == sorted(abs(x @ NUMBERS) for x, _ in top)


@pytest.mark.parametrize("method", GLOBAL_METHODS, ids=str)
def test_resumed_run_equals_uninterrupted_run(method, tmp_path):
    options = {"method": method, "seed": 0, "max_evals": 2000, "keep": 3}
    expected = lehr.solve(Partition(), **options)
    options["checkpoint"] = tmp_path / "run.lehr"
    stopped = lehr.solve(Partition(), callback=lambda status: status.nfev > 500, **options)
    statuses = []
    resumed = lehr.solve(Partition(), callback=statuses.append, **options)
    assert 500 < stopped.nfev <= statuses[0].nfev < resumed.nfev == expected.nfev
    np.testing.assert_equal(resumed.top, expected.top)
    np.testing.assert_equal(resumed.history.current, expected.history.current)


def test_checkpoint_of_different_instance_is_rejected(tmp_path):
    options = {"max_evals": 100, "checkpoint": tmp_path / "run.lehr"}
    lehr.solve(Partition(), **options)
    with pytest.raises(ValueError, match="numbers"):
        lehr.solve(Partition(NUMBERS[::-1]), **options)


def test_compare_runs_every_method_with_time_limit():
    comparison = lehr.compare(Partition(), runs=1, seed=0, target=0)
    assert [row.method for row in comparison.rows] == list(METHODS)
    assert comparison.plot().axes[0].get_xlabel() == "seconds"


def test_registered_traits_set_default_budget_of_compare(monkeypatch):
    traits = ProblemTraits(count_comparison_evals=lambda problem: 10 * len(problem.numbers))
    monkeypatch.setitem(PROBLEM_TRAITS, Partition, traits)
    assert lehr.compare(Partition(), "anneal", runs=1).best.nfev == 80


def test_result_is_drawn_without_registered_scene(tmp_path):
    result = lehr.solve(Partition(), seed=0, record=3)
    scene, values, _, _ = lehr.plot(result).axes
    assert np.array_equal(scene.lines[-1].get_ydata(), result.x)
    assert np.array_equal(values.lines[-1].get_ydata(), result.history.best)
    lehr.animate(result, tmp_path / "run.gif")
    assert (tmp_path / "run.gif").read_bytes().startswith(b"GIF")
    with pytest.raises(TypeError, match="Partition has no scene"):
        lehr.plot(Partition())
