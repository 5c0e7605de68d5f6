"""The Metropolis rule, the schedules and the calibration."""

import itertools
import time
from dataclasses import dataclass

import numpy as np
import pytest

import lehr
from examples.colouring import Colouring, create_random_graph
from tests.support.toys import OnesByDelta, RecordingFunction, waves

TEXTBOOK_ANNEAL = lehr.Anneal(100, 0.001, 0.9, 50, restart_from_best=True)


@dataclass
class VisitCounter(lehr.Problem):
    """Counts the states that a chain passes through."""

    energies: np.ndarray
    visits: np.ndarray

    def start(self, rng):
        return np.zeros(1, int)

    def cost(self, state):
        return self.energies[state[0]]

    def propose(self, state, rng):
        self.visits[state[0]] += 1
        return state[0] ^ (1 << rng.integers(3))

    def apply(self, state, move):
        state[0] = move


class VisitCounterByDelta(VisitCounter):
    def delta(self, state, move):
        return self.energies[move] - self.energies[state[0]]


@pytest.mark.parametrize("problem_class", [VisitCounter, VisitCounterByDelta])
def test_fixed_temperature_samples_boltzmann_distribution(problem_class, jit):
    problem = problem_class(np.array([0.0, 1.0, 2.5, 0.5, 3.0, 1.5, 0.2, 4.0]), np.zeros(8))
    lehr.solve(problem, method=lehr.Anneal(1.5, 1.5), max_evals=150_000, jit=jit, seed=0)
    weights = np.exp(-problem.energies / 1.5)
    assert problem.visits / problem.visits.sum() == pytest.approx(weights / weights.sum(), rel=0.06)


def test_textbook_settings_fix_levels_evaluations_and_restarts():
    function = RecordingFunction(waves)
    result = lehr.maximize(function, [(0, 10)], step=0.5, method=TEXTBOOK_ANNEAL, seed=3)
    assert (result.nfev, len(function.points), result.stop) == (5501, 5501, "finished")
    assert result.history.temperature == pytest.approx(100 * 0.9 ** np.arange(110))
    points = np.concatenate(function.points)
    values = waves([points])
    assert 0 <= points.min() <= points.max() <= 10
    for first in range(1, 5501, 50):
        assert abs(points[first] - points[values[:first].argmax()]) <= 0.5
    assert result.history.best.tolist() == [values[:end].max() for end in range(51, 5502, 50)]


def test_textbook_settings_match_reference_success_rate():
    results = [
        lehr.maximize(waves, [(0, 10)], step=0.5, method=TEXTBOOK_ANNEAL, seed=seed, jit=True)
        for seed in range(200)
    ]
    assert 0.42 < np.mean([result.fun > 17 - 1e-6 for result in results]) < 0.62


def record_temperatures(anneal, **options):
    history = lehr.solve(OnesByDelta(40), method=anneal, seed=0, **options).history
    return history.nfev, history.temperature


@pytest.mark.parametrize(
    ("anneal", "expected"),
    [
        (lehr.Anneal(8, 0.5), lambda fraction: 8 / 16**fraction),
        (lehr.Anneal(8, 0, schedule="linear"), lambda fraction: 8 - 8 * fraction),
        (lehr.Anneal(schedule=lambda fraction: 3 - fraction**2), lambda fraction: 3 - fraction**2),
    ],
)
def test_schedule_follows_budget_fraction(anneal, expected):
    nfev, temperature = record_temperatures(anneal, max_evals=20_000)
    assert temperature == pytest.approx(expected(nfev / 20_000), abs=0.2)
    assert temperature[[0, -1]] == pytest.approx([expected(0), expected(1)])


@pytest.mark.parametrize("is_given", list(itertools.product([False, True], repeat=4)))
def test_each_temperature_setting_is_optional(is_given):
    settings = {"t_start": 2.0, "t_end": 0.05, "cooling": 0.8, "steps_per_temperature": 300}
    selected = dict(itertools.compress(settings.items(), is_given))
    result = lehr.solve(OnesByDelta(20), method=lehr.Anneal(**selected), seed=0)
    temperature = result.history.temperature
    assert result.fun == 0
    assert (np.diff(temperature) <= 0).all()
    assert temperature[0] == pytest.approx(selected.get("t_start", temperature[0]), rel=0.2)


@dataclass
class Rescaled(Colouring):
    scale: float = 1.0
    shift: float = 0.0

    def cost(self, state):
        return self.scale * Colouring.cost(self, state) + self.shift

    def delta(self, state, move):
        return self.scale * Colouring.delta(self, state, move)


def test_result_is_invariant_to_cost_scale_and_offset():
    graph = create_random_graph(50)
    expected = lehr.solve(Rescaled(graph, 3), max_evals=5000, seed=0)
    for scale, shift in [(2.0**-30, 0), (2.0**40, 0), (1, 1e6)]:
        actual = lehr.solve(Rescaled(graph, 3, scale, shift), max_evals=5000, seed=0)
        assert np.array_equal(actual.x, expected.x)


def test_calibrated_temperatures_match_best_manual_setting():
    problem = Colouring(create_random_graph(300), 4)

    def compute_mean_cost(method):
        options = {"method": method, "jit": True, "max_evals": 300_000}
        return np.mean([lehr.solve(problem, seed=seed, **options).fun for seed in range(6)])

    best_manual_cost = min(
        compute_mean_cost(lehr.Anneal(hot, hot / 5)) for hot in (0.1, 0.25, 0.5, 1, 2)
    )
    assert compute_mean_cost("anneal") <= 1.15 * best_manual_cost


def test_cooling_follows_elapsed_time_when_evaluations_slow_down(monkeypatch):
    now = [0.0]
    for module in ("core.budget", "core.compilation", "runtime.run", "runtime.parallel.threads"):
        monkeypatch.setattr(f"lehr.{module}.perf_counter", lambda: now[0])
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    def evaluate_with_slowdown(x):
        now[0] += 0.001 if now[0] < 1 else 0.01
        return waves(x)

    statuses = []
    anneal = lehr.Anneal(1, 0, schedule="linear")
    result = lehr.maximize(
        evaluate_with_slowdown, [(0, 10)], method=anneal, time_limit=2, callback=statuses.append
    )
    assert (result.stop, result.elapsed) == ("time_limit", pytest.approx(2, abs=0.011))
    for status in statuses:
        assert status.temperature == pytest.approx(1 - status.elapsed / 2, abs=0.02)


@pytest.mark.parametrize(
    "settings",
    [
        {"t_start": 0},
        {"t_end": -1},
        {"t_start": 1, "t_end": 2},
        {"cooling": 1},
        {"steps_per_temperature": 0.5},
        {"schedule": "cubic"},
        {"cooling": 0.9, "schedule": "linear"},
        {"t_start": 1, "schedule": abs},
    ],
)
def test_invalid_setting_is_named_in_error(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        lehr.Anneal(**settings)
