"""Subclasses written for `simanneal`."""

import itertools
import pickle
import random

import numpy as np
import pytest

import lehr
from benchmarks.compatibility_simanneal import CHECKS
from lehr.interop.simanneal import Annealer

WEIGHTS = [4, 7, 1, 9, 3, 8, 2]


def compute_energy(order):
    return sum(position * WEIGHTS[item] for position, item in enumerate(order))


OPTIMUM = min(map(compute_energy, itertools.permutations(range(7))))


class Order(Annealer):
    steps = 3000

    def move(self):
        a, b = random.randrange(7), random.randrange(7)
        self.state[a], self.state[b] = self.state[b], self.state[a]

    def energy(self):
        return compute_energy(self.state)


class OrderByDelta(Order):
    def move(self):
        previous_energy = self.energy()
        super().move()
        return self.energy() - previous_energy


class OrderRebound(Order):
    def move(self):
        self.state = random.sample(list(self.state[:3]), 3) + list(self.state[3:])
        super().move()


@pytest.fixture(autouse=True)
def seed_random():
    random.seed(0)


@pytest.mark.parametrize("check", CHECKS)
def test_documented_behaviour(check):
    check(Annealer)


@pytest.mark.parametrize("annealer_class", [Order, OrderByDelta, OrderRebound])
@pytest.mark.parametrize("strategy", ["deepcopy", "slice", "method"])
@pytest.mark.parametrize("container", [list, np.array])
def test_subclass_finds_the_optimum_with_every_copy_strategy(annealer_class, strategy, container):
    initial = container(range(7))
    annealer = annealer_class(initial)
    annealer.copy_strategy = strategy
    state, energy = annealer.anneal()
    assert (
        energy
        == compute_energy(state)
        == compute_energy(annealer.state)
        == annealer.best_energy
        == OPTIMUM
    )
    assert list(initial) == list(range(7))


def test_auto_schedule_finds_the_optimum():
    annealer = Order(list(range(7)))
    schedule = annealer.auto(minutes=0.002, steps=200)
    assert schedule["tmax"] > schedule["tmin"] > 0
    annealer.set_schedule({**schedule, "steps": 3000})
    assert annealer.anneal()[1] == OPTIMUM


def test_wrong_delta_raises_inconsistent_problem():
    class WrongDelta(Order):
        def move(self):
            super().move()
            return self.energy()

    with pytest.raises(lehr.InconsistentProblem, match="claimed a change"):
        WrongDelta(list(range(7))).anneal()


def test_ctrl_c_returns_the_best_so_far():
    energies = []

    class Stopped(Order):
        def move(self):
            super().move()
            if len(energies) == 500:
                raise KeyboardInterrupt
            energies.append(self.energy())

    annealer = Stopped(list(range(7)))
    state, energy = annealer.anneal()
    assert (annealer.user_exit, annealer.result.stop) == (True, "interrupted")
    assert energy == compute_energy(state) == min(energies)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_default_temperatures_are_fitted_to_the_problem(scale):
    temperatures = []

    class Scaled(Order):
        def energy(self):
            return scale * compute_energy(self.state)

        def update(self, step, temperature, *rest):
            temperatures.append(temperature)

    assert Scaled(list(range(7))).anneal()[1] == scale * OPTIMUM
    assert min(temperatures) > 0
    assert 0.01 < temperatures[-1] / scale < 1


def test_temperature_assigned_on_the_base_class_is_used(monkeypatch):
    monkeypatch.setattr(Annealer, "Tmax", 7.0)
    annealer = Order(list(range(7)))
    annealer.anneal()
    assert annealer.result.history.temperature[0] == pytest.approx(7, rel=0.01)


def test_result_describes_the_latest_run():
    annealer = Order(list(range(7)))
    for annealer.steps in (0, 40):
        state, energy = annealer.anneal()
        result = pickle.loads(pickle.dumps(annealer)).result
        assert (result.x, result.fun, result.nfev) == (state, energy, annealer.steps + 1)


@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_search_escapes_a_non_finite_initial_energy(value):
    class Forbidding(Order):
        def energy(self):
            return value if self.state[0] < 3 else compute_energy(self.state)

    assert Forbidding(list(range(7))).anneal()[1] == OPTIMUM
    assert 1 < Forbidding(list(range(7))).auto(1, steps=200)["tmax"] < 1e4


def test_infinite_steps_run_until_user_exit():
    class InfiniteSteps(Order):
        steps = np.inf

        def move(self):
            super().move()
            self.user_exit = self.best_energy == OPTIMUM

    assert InfiniteSteps(list(range(7))).anneal()[1] == OPTIMUM


def test_auto_terminates_on_a_constant_energy():
    annealer = Order(list(range(7)))
    annealer.energy = lambda: 1.0
    schedule = annealer.auto(1, steps=10)
    assert schedule["tmax"] > schedule["tmin"] > 0


def test_missing_method_is_rejected_by_name():
    with pytest.raises(TypeError, match=r"must define move\(\)"):
        Annealer([0]).anneal()


def test_failed_save_keeps_the_old_file(tmp_path):
    path = tmp_path / "order.state"
    Order([2, 1, 0]).save_state(path)
    annealer = Order([0])
    annealer.state = (item for item in "not picklable")
    with pytest.raises(TypeError, match="pickle"):
        annealer.save_state(path)
    assert Order(load_state=path).state == [2, 1, 0]
