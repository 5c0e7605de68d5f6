"""Closed-loop control of one chain's temperature and penalties, in cycles.

Each cycle ends by repairing violations. The first is short, so that a feasible solution is known
early.
"""

from dataclasses import dataclass
from math import exp

import numpy as np

from lehr.core.chain import get_best_rank
from lehr.core.types import Record
from lehr.methods.calibration import Calibration
from lehr.methods.heat import compute_cooling_step, compute_heat_setpoint
from lehr.methods.multipliers import (
    Multipliers,
    balance_groups,
    estimate_violation_scale,
    extract_common_factor,
    set_rates,
)
from lehr.methods.penalty import (
    QUENCH_START,
    REPAIR_START,
    STARTUP_END,
    PenaltyScale,
    compute_repair_fraction,
    update_weight,
)

# A position is a fraction of a cycle, and a gain a maximum change of a logarithm per cycle.
_QUENCH_GAIN = 60
_MAX_HEATING = 1e6  # relative to the calibrated temperature
_RESOLUTION_IN_TEMPERATURES = 3  # at the start of the quench
_POLISH_WEIGHT_RATIO = 10
_SMOOTHING_END = 0.7
# Without a cost, a hotter start and constant multipliers complement the repair best.
_FEASIBILITY_HEAT_RATIO, _FEASIBILITY_GROWTH_RATIO = 2, 0.01

_FIRST_CYCLE_SWEEPS, _FIRST_CYCLE_FRACTION, _MIN_CYCLE_EVALS = 300, 0.02, 1000
_MAX_FIRST_CYCLE_FRACTION = 0.1  # a smaller budget is one cycle
_MAX_CYCLE_SWEEPS, _MAX_CYCLES = 20_000, 8
_CYCLE_GROWTH, _MAX_GROWING_FRACTION = 1.5, 0.5
_MAX_ROUND_PROGRESS = 0.05  # which bounds the effect of a wrong estimate of the speed
_MIN_SPAN_RATIO = 0.1  # of a cycle to the one before it
_UPDATES_PER_CYCLE, _MIN_UPDATES_PER_CYCLE = 500, 40

# Progress and spans are fractions of the budget.
CONTROL = np.dtype(
    [
        ("round_evals", np.int64),  # `evals` and progress at the start of the round
        ("round_progress", np.float64),
        ("progress_per_eval", np.float64),
        ("update_evals", np.int64),  # `evals` and progress at the last update
        ("update_progress", np.float64),
        ("next_update_evals", np.int64),
        ("cycle_start", np.float64),
        ("cycle_span", np.float64),  # 0 before the first cycle
        ("max_temperature", np.float64),  # this and the next three are from the calibration
        ("final_temperature", np.float64),  # an upper bound at the start of the quench
        ("base_weight", np.float64),
        ("violation_step", np.float64),
        ("hot_temperature", np.float64),
        ("hot_weight", np.float64),
        ("improved_at", np.float64),  # the progress at which the best score became the next two
        ("best_violation", np.float64),
        ("best_cost", np.float64),
    ]
)


def apply_calibration(
    stats: Record, control: Record, calibration: Calibration, max_cold_temperature: float
) -> None:
    """Copy its results to a chain, since a remote worker has only the chain."""
    assert calibration.temperature_range is not None
    scale, hot = calibration.scale, calibration.temperature_range[0]
    stats["temperature"], control["max_temperature"] = hot, _MAX_HEATING * hot
    stats["penalty_weight"] = control["base_weight"] = scale.weight
    control["violation_step"] = scale.violation_step
    cold = scale.cost_resolution / _RESOLUTION_IN_TEMPERATURES
    control["final_temperature"] = min(cold, max_cold_temperature)


@dataclass
class Controller:
    """It has no state of its own: that is in a chain's `stats`, `control` and `multipliers`."""

    variable_count: int
    min_update_evals: int
    is_cost_ignored: bool  # whether the energy consists of penalties alone

    def update(self, stats: Record, control: Record, multipliers: Multipliers | None) -> bool:
        """React to the moves since the last update. Returns whether to restart from the best."""
        evals, rate = int(stats["evals"]), control["progress_per_eval"]
        progress = min(rate * (evals - control["round_evals"]), _MAX_ROUND_PROGRESS)
        progress = max(control["round_progress"] + progress, control["update_progress"])
        if not control["cycle_span"]:
            self._start_first_cycle(stats, control, progress)
        if get_best_rank(stats) != (control["best_violation"], control["best_cost"]):
            control["best_violation"], control["best_cost"] = get_best_rank(stats)
            control["improved_at"] = progress
        position = (progress - control["cycle_start"]) / control["cycle_span"]
        if position >= 1 and not self._should_extend_cycle(stats, control, progress):
            position = 0.0
            self._start_next_cycle(stats, control, multipliers, progress)
        elif move_count := evals - control["update_evals"]:
            position_delta = (progress - control["update_progress"]) / control["cycle_span"]
            self._update_temperature(stats, control, move_count, position, position_delta)
            self._update_penalties(
                stats, control, multipliers, move_count, position, position_delta
            )
        if position < STARTUP_END:
            control["hot_temperature"] = stats["temperature"]
            control["hot_weight"] = stats["penalty_weight"]
        cycle_evals = control["cycle_span"] / rate
        if multipliers is not None:
            self._guide_moves(stats, multipliers, position, cycle_evals)
        interval = max(cycle_evals / _UPDATES_PER_CYCLE, self.min_update_evals)
        interval = min(interval, cycle_evals / _MIN_UPDATES_PER_CYCLE)
        restarts = self._starts_polish(stats, control, position)
        if restarts:
            stats["penalty_weight"] *= _POLISH_WEIGHT_RATIO
        control["update_evals"], control["update_progress"] = evals, progress
        control["next_update_evals"] = evals + 1 + int(interval)
        stats["violation_sum"] = stats["heat"] = stats["uphill_count"] = 0
        return restarts

    def _starts_polish(self, stats: Record, control: Record, position: float) -> bool:
        """Whether the quench begins, in a cycle that has improved on the best feasible state."""
        previous = (control["update_progress"] - control["cycle_start"]) / control["cycle_span"]
        is_improved = (
            control["improved_at"] > control["cycle_start"] and not stats["best_violation"]
        )
        return bool(
            previous < QUENCH_START <= position and is_improved and not self.is_cost_ignored
        )

    def _start_first_cycle(self, stats: Record, control: Record, progress: float) -> None:
        rate = control["progress_per_eval"]
        span = min(_FIRST_CYCLE_SWEEPS * self.variable_count * rate, _FIRST_CYCLE_FRACTION)
        span = max(span, _MIN_CYCLE_EVALS * rate)
        control["cycle_start"] = progress
        control["cycle_span"] = span if span < _MAX_FIRST_CYCLE_FRACTION else 1.0
        control["update_evals"] = stats["evals"]

    def _should_extend_cycle(self, stats: Record, control: Record, progress: float) -> bool:
        """Whether the cycle outlasts its span: it is the last, or its repair still improves."""
        span = control["cycle_span"]
        if 1 - progress < _MIN_SPAN_RATIO * span:
            return True
        needs_repair = self.is_cost_ignored or stats["best_violation"] > 0
        elapsed = progress - control["cycle_start"]
        return needs_repair and progress - control["improved_at"] < elapsed / 2

    def _start_next_cycle(
        self, stats: Record, control: Record, multipliers: Multipliers | None, progress: float
    ) -> None:
        """While any cycle may end the search for feasibility, cycles grow; later they are equal."""
        remaining = 1 - progress
        if self.is_cost_ignored or stats["best_violation"] > 0:
            span = _CYCLE_GROWTH * (progress - control["cycle_start"])
            span = span if span < _MAX_GROWING_FRACTION * remaining else remaining
        else:
            sweeps = 1 / control["progress_per_eval"] / self.variable_count
            cycle_sweeps = min(
                max(self.variable_count**2 / 2, _FIRST_CYCLE_SWEEPS), _MAX_CYCLE_SWEEPS
            )
            cycle_count = min(sweeps / cycle_sweeps, _MAX_CYCLES) * remaining
            span = remaining / max(round(cycle_count), 1)
        control["cycle_start"], control["cycle_span"] = progress, span
        stats["temperature"] = control["hot_temperature"]
        stats["penalty_weight"] = control["hot_weight"]
        if multipliers is not None:
            multipliers.weights[:] = multipliers.floors

    def _update_temperature(
        self,
        stats: Record,
        control: Record,
        move_count: int,
        position: float,
        position_delta: float,
    ) -> None:
        if position < (REPAIR_START if self.is_cost_ignored else QUENCH_START):
            heat = move_count * compute_heat_setpoint(self.variable_count, position)
            heat *= _FEASIBILITY_HEAT_RATIO if self.is_cost_ignored else 1
            final = control["final_temperature"]
            log_step = compute_cooling_step(stats, heat, final, position, position_delta)
        else:
            log_step = -_QUENCH_GAIN * position_delta * (position < 1)
        stats["temperature"] = min(stats["temperature"] * exp(log_step), control["max_temperature"])

    def _update_penalties(
        self,
        stats: Record,
        control: Record,
        multipliers: Multipliers | None,
        move_count: int,
        position: float,
        position_delta: float,
    ) -> None:
        if self.is_cost_ignored:
            return
        violation = stats["violation_sum"] / move_count / self.variable_count
        if multipliers is not None:
            violation /= estimate_violation_scale(multipliers, self.variable_count)
            balance_groups(multipliers, position_delta)
            stats["penalty_weight"] *= extract_common_factor(multipliers)
        scale = PenaltyScale(control["base_weight"], control["violation_step"])
        update_weight(stats, scale, violation, position, position_delta)

    def _guide_moves(
        self, stats: Record, multipliers: Multipliers, position: float, cycle_evals: float
    ) -> None:
        needs_repair = self.is_cost_ignored or stats["violation"] > 0
        speed = (_FEASIBILITY_GROWTH_RATIO if self.is_cost_ignored else 1) / cycle_evals
        set_rates(
            multipliers,
            self.variable_count,
            speed,
            compute_repair_fraction(position) * needs_repair,
        )
        multipliers.status["smoothing"] = max(1 - position / _SMOOTHING_END, 0.0)
