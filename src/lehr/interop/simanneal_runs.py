"""The two types of run of an `Annealer`: `anneal`, and the temperature search of `auto`."""

import math
import signal
import sys
from dataclasses import replace

import numpy as np

from lehr.core.options import validate_real_option
from lehr.core.result import Interrupted, Result, Status
from lehr.interop.simanneal_base import AnnealerBase, has_default_temperatures
from lehr.interop.simanneal_moves import AnnealerMoves
from lehr.methods.anneal import Anneal
from lehr.methods.calibration import fit_temperature_range

# The temperature is constant within a round, whose overhead equals that of several steps.
_ROUND_COUNT, _MIN_ROUND_STEPS = 200, 4
_MAX_STEPS = 2**53  # `steps` may be infinite, but `solve` needs a budget

_HOT_REJECTION_RATE = 0.02
_COOLING_FACTOR = 1.5
# Bounds the search if moves improve at every temperature, as on an energy with no minimum.
_MAX_TEMPERATURE_LEVELS = 100


class AnnealRun(AnnealerMoves):
    """Reads the annealer's attributes at each step, since the user's methods may change them."""

    def __init__(self, annealer: AnnealerBase) -> None:
        self._fits_temperatures = has_default_temperatures(annealer)
        steps = validate_real_option(
            "steps", annealer.steps, "a number", lambda n: not math.isnan(n)
        )
        expected = "a finite temperature greater than zero"
        max_temperature = validate_real_option(
            "Tmax", annealer.Tmax, expected, lambda t: 0 < t < math.inf
        )
        min_temperature = validate_real_option(
            "Tmin", annealer.Tmin, expected, lambda t: 0 < t < math.inf
        )
        super().__init__(annealer)
        self._fitted_temperature = max_temperature
        self._log_cooling = math.log(min_temperature) - math.log(max_temperature)
        self._update_interval = steps / annealer.updates if annealer.updates > 1 else math.inf
        self._update_index = self._planned_steps = 0.0
        self._record_best()

    def execute(self) -> Result | None:
        """None if no energy was finite."""
        annealer = self.annealer
        if annealer.updates > 0:
            annealer.update(0, annealer.Tmax, self.energy, None, None)
        result = self._run_remaining_steps()
        while not self._is_finished():  # `steps` was raised during the run
            result = self._run_remaining_steps()
        annealer.state = annealer.copy_state(annealer.best_state)
        if self.delta_count:  # their sum has accumulated rounding error
            annealer.best_energy = annealer.energy()
        return result and replace(
            result, x=annealer.best_state, fun=annealer.best_energy, nfev=self.step + 1
        )

    def finish_step(self) -> None:
        annealer = self.annealer
        if self.cost < self._best_cost:
            self._record_best()
        if self.step // self._update_interval > self._update_index and annealer.updates > 1:
            self._update_index = self.step // self._update_interval
            temperature = self._get_temperature(self.step)
            annealer.update(self.step, temperature, self.energy, *self.pop_rates())
        if annealer.user_exit or annealer.steps <= self.step < self._planned_steps:
            raise KeyboardInterrupt  # ends the run within a round, and still yields a result

    def _run_remaining_steps(self) -> Result | None:
        self._planned_steps = self.step if self._is_finished() else self.annealer.steps
        step_count = math.ceil(min(self._planned_steps - self.step, _MAX_STEPS))
        method = Anneal(steps_per_temperature=max(step_count // _ROUND_COUNT, _MIN_ROUND_STEPS))
        try:
            if self._fits_temperatures:
                return self.run_steps(method, step_count, self._record_temperature)
            method = replace(method, schedule=lambda _: self._get_temperature(self.step + 1))
            return self.run_steps(method, step_count)
        except Interrupted as interruption:
            if not self._is_finished():  # Ctrl-C
                self.annealer.set_user_exit(signal.SIGINT, None)
            return interruption.result
        except ValueError:
            # `solve` rejects a run without a finite cost, where `simanneal` returns its start.
            if self._is_finished() and self._best_cost == math.inf:
                return None
            raise

    def _is_finished(self) -> bool:
        return self.annealer.user_exit or self.step >= self.annealer.steps

    def _get_temperature(self, step: int) -> float:
        if self._fits_temperatures:
            return self._fitted_temperature
        return self.annealer.Tmax * math.exp(self._log_cooling * step / self.annealer.steps)

    def _record_temperature(self, status: Status) -> None:
        # The descent that precedes the fit runs at zero, which `update` never gets in `simanneal`.
        self._fitted_temperature = status.temperature or self._fitted_temperature

    def _record_best(self) -> None:
        annealer = self.annealer
        annealer.best_state, annealer.best_energy = annealer.copy_state(annealer.state), self.energy
        self._best_cost = math.inf if math.isnan(self.cost) else self.cost


class TemperatureSearch(AnnealerMoves):
    """Finds where 98% of moves are accepted, and cools from there until no move improves."""

    def __init__(self, annealer: AnnealerBase, steps_per_level: int) -> None:
        super().__init__(annealer)
        self._steps_per_level = steps_per_level
        self._costs = [self.cost]  # of the current level

    def find_range(self) -> tuple[float, float]:
        self.annealer.update(0, 0.0, self.energy, None, None)
        max_temperature = temperature = self._estimate_max_temperature()
        for _ in range(_MAX_TEMPERATURE_LEVELS):
            temperature /= _COOLING_FACTOR
            acceptance, improvement = self._run_level(temperature)
            self.annealer.update(self.step, temperature, self.energy, acceptance, improvement)
            if not improvement:
                break
        return max_temperature, temperature

    def finish_step(self) -> None:
        self._costs.append(self.cost)

    def _estimate_max_temperature(self) -> float:
        self._run_level(sys.float_info.max)  # a random walk over the finite energies
        costs = np.array(self._costs)
        deltas = np.diff(costs[abs(costs) < sys.float_info.max])
        if not deltas.any():
            return 1.0
        uphill_rate = max(float(np.mean(deltas > 0)), 2 * _HOT_REJECTION_RATE)
        uphill_acceptance = 1 - _HOT_REJECTION_RATE / uphill_rate
        return fit_temperature_range(deltas[deltas != 0], 1, uphill_acceptance)[0]

    def _run_level(self, temperature: float) -> tuple[float, float]:
        self._costs = [self.cost]
        method = Anneal(temperature, temperature, steps_per_temperature=self._steps_per_level)
        self.run_steps(method, self._steps_per_level)
        return self.pop_rates()
