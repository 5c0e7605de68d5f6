"""Behaviours of `simanneal.Annealer`. Each check takes the class under test."""

import contextlib
import io
import math
import random
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path
from unittest.mock import Mock

import pytest

INITIAL_STATE = [5, 2, 7, 0, 3, 6, 1, 4]


def compute_displacement(state):
    return sum(abs(index - item) for index, item in enumerate(state))


class Sorting:
    """A mixin that counts its moves and records its updates."""

    steps, move_count = 1000, 0

    def __init__(self, *args, **kwargs):
        self.update_calls = []
        super().__init__(*args, **kwargs)

    def move(self):
        self.move_count += 1
        a, b = random.sample(range(len(self.state)), 2)
        self.state[a], self.state[b] = self.state[b], self.state[a]

    def energy(self):
        return compute_displacement(self.state)

    def update(self, step, temperature, energy, acceptance, improvement):
        assert energy == compute_displacement(self.state)
        self.update_calls.append((step, temperature, energy, acceptance, improvement))


def create_annealer(base, **class_attributes):
    random.seed(0)
    return type("Subclass", (Sorting, base), class_attributes)(INITIAL_STATE)


def check_best_state(base):
    """`anneal` returns the best state and energy, and leaves a copy of that state in `state`"""
    annealer = create_annealer(base, Tmax=5.0, Tmin=0.1)
    state, energy = annealer.anneal()
    assert (state, energy) == (annealer.best_state, annealer.best_energy) == (list(range(8)), 0)
    assert annealer.state == state
    assert annealer.state is not state
    assert state != INITIAL_STATE


def check_step_count(base):
    """`move` is called `steps` times, which may be a float or 0, and `energy` once more"""
    for steps in (0, 1, 7, 10.5, 1e3):
        energy = Mock(return_value=1)
        annealer = create_annealer(base, steps=steps, updates=0, energy=energy)
        annealer.anneal()
        assert annealer.move_count == energy.call_count - 1 == math.ceil(steps)


def check_update_steps(base):
    """`update` is called at step 0, then `updates` times at equal intervals"""
    for steps, updates, expected in [
        (1000, 4, [0, 250, 500, 750, 1000]),
        (10, 4, [0, 3, 5, 8, 10]),
        (3, 100, [0, 1, 2, 3]),
        (0, 100, [0]),
        (50, 1, [0]),
        (50, 0, []),
    ]:
        annealer = create_annealer(base, steps=steps, updates=updates)
        annealer.anneal()
        assert [call[0] for call in annealer.update_calls] == expected


def check_update_rates(base):
    """`update` gets the acceptance and improvement rates since its last call; None at step 0"""
    energy = Mock(side_effect=[9, 8, 8, 99, 7, 99, 99, 99, 7])
    update = Mock()
    annealer = create_annealer(base, steps=8, updates=2, Tmax=0.1, Tmin=0.1, energy=energy)
    annealer.update = update
    annealer.anneal()
    expected = [(0, 0.1, 9, None, None), (4, 0.1, 7, 0.75, 0.5), (8, 0.1, 7, 0.25, 0.0)]
    assert [call.args for call in update.call_args_list] == expected


def check_updates_do_not_affect_result(base):
    """`random.seed` repeats a run, whatever `updates` is"""
    results = [create_annealer(base, steps=30, updates=count).anneal() for count in (0, 7, 100)]
    assert results[0] == results[1] == results[2]


def check_temperatures(base):
    """Cooling is exponential, with `Tmax`, `Tmin` or both set on the class or the instance"""
    for given in [{"Tmax": 90}, {"Tmax": 1}, {"Tmin": 0.5}, {"Tmax": 25000.0, "Tmin": 2.5}]:
        on_instance = create_annealer(base, steps=100)
        vars(on_instance).update(given)
        for annealer in (on_instance, create_annealer(base, steps=100, **given)):
            annealer.anneal()
            hot, cold = given.get("Tmax", 25000), given.get("Tmin", 2.5)
            expected = [hot * (cold / hot) ** (step / 100) for step in range(101)]
            assert [call[1] for call in annealer.update_calls] == pytest.approx(expected)


def check_metropolis_rule(base):
    """A move that raises the energy by `dE` is accepted with probability `exp(-dE / T)`"""

    def move(self):
        self.state[0] += 1

    update = Mock()
    options = {"Tmax": 2.0, "Tmin": 2.0, "steps": 8000, "updates": 2, "update": update}
    create_annealer(base, move=move, energy=lambda self: self.state[0], **options).anneal()
    assert update.call_args.args[3] == pytest.approx(math.exp(-1 / 2), abs=0.03)


def check_delta(base):
    """A change in energy that `move` returns saves the calls of `energy`"""

    def move(self):
        before = compute_displacement(self.state)
        Sorting.move(self)
        return compute_displacement(self.state) - before

    annealer = create_annealer(base, move=move, Tmax=5.0, Tmin=0.1)
    annealer.energy = Mock(side_effect=annealer.energy)
    assert annealer.anneal() == (list(range(8)), 0)
    assert annealer.energy.call_count < 30


def check_live_best(base):
    """`best_state` and `best_energy` are current at every step"""
    energies = []

    def update(self, step, temperature, energy, acceptance, improvement):
        energies.append(energy)
        assert self.best_energy == compute_displacement(self.best_state) == min(energies)

    create_annealer(base, steps=300, updates=300, update=update).anneal()
    assert len(energies) == 301


def check_user_exit(base):
    """`user_exit` set in `move`, `energy` or `update` ends the run after that step"""
    for name in ("move", "energy", "update"):

        def call_and_exit(self, *args, name=name):
            value = getattr(Sorting, name)(self, *args)
            self.user_exit = self.move_count >= 123
            return value

        annealer = create_annealer(base, updates=1000, **{name: call_and_exit})
        state, energy = annealer.anneal()
        assert (annealer.move_count, energy) == (123, compute_displacement(state))


def check_user_exit_before_run(base):
    """After `set_user_exit`, `anneal` returns the initial state"""
    annealer = create_annealer(base)
    annealer.set_user_exit(None, None)
    assert annealer.anneal() == (INITIAL_STATE, compute_displacement(INITIAL_STATE))
    assert annealer.move_count == 0


def check_steps_changed_during_run(base):
    """`steps` may be lowered or raised during a run"""
    for steps in (502, 1500):

        def update(self, step, *args, steps=steps):
            self.steps = steps if step >= 500 else self.steps

        annealer = create_annealer(base, update=update)
        annealer.anneal()
        assert annealer.move_count == steps


def check_energy_types(base):
    """The best energy has the type that `energy` returns, and may be infinite"""
    for value in (3, Fraction(1, 3), math.inf, -math.inf):
        annealer = create_annealer(base, steps=5, updates=0, energy=Mock(return_value=value))
        assert annealer.anneal()[1] is value


def check_own_attributes(base):
    """A subclass may use other names, such as `result`, for attributes, properties or methods"""
    for member in ("own", None, property(lambda self: "own"), lambda self: "own"):
        annealer = create_annealer(base, steps=5, result=member)
        expected = annealer.result
        annealer.anneal()
        assert annealer.result == expected
    annealer = create_annealer(base, steps=5)
    assert not hasattr(annealer, "result")
    annealer.result = "own"
    annealer.anneal()
    assert annealer.result == "own"


def check_auto(base):
    """`auto` gives `set_schedule` temperatures from 98% acceptance to no improvement"""
    annealer = create_annealer(base)
    schedule = annealer.auto(minutes=1, steps=500)
    assert set(schedule) == {"tmax", "tmin", "steps", "updates"}
    assert annealer.update_calls[0][:2] == (0, 0.0)
    assert annealer.update_calls[-1][4] == 0
    annealer.set_schedule({**schedule, "steps": 4000.0, "updates": 2})
    assert (annealer.Tmax, annealer.Tmin) == (schedule["tmax"], schedule["tmin"])
    assert 0.05 < annealer.Tmin < 2
    annealer.Tmin = annealer.Tmax
    annealer.anneal()
    assert 0.96 < annealer.update_calls[-1][3] < 0.995


def check_state_after_auto(base):
    """`auto` sets no schedule or best state, and `anneal` continues from the state it reached"""
    annealer = create_annealer(base, steps=1)
    annealer.auto(minutes=1, steps=300)
    assert (annealer.Tmax, annealer.steps, annealer.best_state) == (25000, 1, None)
    assert annealer.anneal() == (list(range(8)), 0)


def check_copy_strategies(base):
    """`copy_strategy` chooses a deep copy, a slice or `copy()`; another raises `RuntimeError`"""
    annealer, state = create_annealer(base), [[1], [2]]
    for strategy, is_deep in [("deepcopy", True), ("slice", False), ("method", False)]:
        annealer.copy_strategy = strategy
        copy = annealer.copy_state(state)
        assert (copy == state, copy is state, copy[0] is not state[0]) == (True, False, is_deep)
    annealer.copy_strategy = "absent"
    with pytest.raises(RuntimeError, match="No implementation found"):
        annealer.anneal()


def check_save_and_load(base):
    """`save_state` and `save_state_on_exit` write files that `load_state` reads"""
    annealer = create_annealer(base, Tmax=5.0, Tmin=0.1, save_state_on_exit=True)
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        annealer.save_state(fname="initial.state")
        annealer.anneal()
        (path,) = Path().glob("*T*h*m*s_energy_0.state")
        assert type(annealer)(load_state=str(path)).state == list(range(8))
        annealer.load_state(fname="initial.state")
    assert annealer.state == INITIAL_STATE


def check_default_update(base):
    """By default, `update` writes a table to stderr and overwrites its row"""
    annealer = create_annealer(base, start=time.time() - 60)
    with contextlib.redirect_stderr(io.StringIO()) as output:
        base.update(annealer, 0, 12.5, 7, None, None)
        base.update(annealer, 500, 0.25, -3.125, 0.5, 0.0625)
    header, first, second = filter(str.strip, output.getvalue().splitlines())
    assert header == " Temperature        Energy    Accept   Improve     Elapsed   Remaining"
    assert first == "    12.50000          7.00                         0:01:00            "
    assert second == "     0.25000         -3.12    50.00%     6.25%     0:01:00     0:01:00"
    assert output.getvalue().count("\n") == 1


def check_module_functions(base):
    """The module has `round_figures` and `time_string`"""
    module = sys.modules[base.__module__]
    assert [module.round_figures(x, 2) for x in (1234, -0.05678)] == [1200, -0.057]
    assert module.time_string(3725.4) == "   1:02:05"


def check_errors(base):
    """A missing initial state and a `Tmin` of zero are refused"""
    with pytest.raises(ValueError, match="No valid values supplied"):
        type(create_annealer(base))()
    with pytest.raises(Exception, match="temperature greater than zero"):
        create_annealer(base, Tmin=0).anneal()


CHECKS = [value for name, value in list(globals().items()) if name.startswith("check_")]
