"""Closed-loop control of the penalty weight, the cost per unit of violation.

In the first part of a cooling cycle, the weight holds the mean violation at a falling setpoint.
That keeps it near the Lagrange multiplier, so constraints are no higher a barrier than they must
be. In the second part, the repair, it rises while the chain is infeasible and falls while it is
feasible, so the chain keeps crossing the boundary on which the optimum lies.
"""

from dataclasses import dataclass
from math import exp, inf

import numpy as np

from lehr.core.chain import Chain
from lehr.core.types import FloatArray, Record

# With this weight, states are ranked by violation first and by cost second.
LEXICOGRAPHIC_WEIGHT = 1e150

# A position is a fraction of a cycle, and a gain a maximum change of a logarithm per cycle.
STARTUP_END, REPAIR_START, _REPAIR_RAMP, QUENCH_START = 0.05, 0.6, 0.17, 0.95
STARTUP_GAIN, _COOLING_GAIN, _QUENCH_GAIN = 100, 12, 300
_MIN_REPAIR_GAIN, _RAMPED_GAIN, _RELAXATION_GAIN = 6, 20, 50
_MAX_COOLING_STEP, _MAX_REPAIR_STEP = 0.5, 5  # of the logarithm, in one update
# The mean violation per variable, in violation steps, at the start and at REPAIR_START.
_HOT_SETPOINT, _COLD_SETPOINT = 0.027, 0.003
_RESOLUTION_QUANTILE = 0.01
_MAX_STEP_RESOLUTIONS = 100  # in a wide domain, most sampled moves are far too long
# Limits on the weight, as multiples of the larger of its calibrated and its thermal value.
_MAX_COOLING_RATIO, _MAX_REPAIR_RATIO = 30.0, 1e12


def compute_repair_fraction(position: float) -> float:
    """0 during the cooling part of a cycle, then rising to 1."""
    return min(max((position - REPAIR_START) / _REPAIR_RAMP, 0.0), 1.0)


@dataclass
class PenaltyScale:
    """What the calibration measures, so that the control does not depend on units."""

    weight: float = 1.0  # equalises the mean deltas of cost and violation
    violation_step: float = 1.0  # the typical change of the violation in one move
    cost_resolution: float = inf  # a small change of the cost in one move

    def fit_samples(self, samples: FloatArray) -> None:
        """Estimate them from rows of (cost delta, violation delta)."""
        costs, violations = (column[column != 0] for column in np.abs(samples).T)
        if violations.size:
            resolution, median = np.quantile(violations, [_RESOLUTION_QUANTILE, 0.5])
            self.violation_step = float(min(median, _MAX_STEP_RESOLUTIONS * resolution))
        if costs.size:
            self.cost_resolution = float(np.quantile(costs, _RESOLUTION_QUANTILE))
            self.weight = float(costs.mean() / (violations.mean() if violations.size else 1.0))


def update_weight(
    stats: Record, scale: PenaltyScale, violation: float, position: float, position_delta: float
) -> None:
    """Update a chain's weight, after its cycle advanced by `position_delta` to `position`.

    `violation` is the mean violation per variable during that time.
    """
    gain: float
    thermal_weight = stats["temperature"] / scale.violation_step
    if position < REPAIR_START:
        setpoint = _HOT_SETPOINT * (_COLD_SETPOINT / _HOT_SETPOINT) ** (position / REPAIR_START)
        error = min(violation / scale.violation_step / setpoint - 1, 1.0)
        gain = STARTUP_GAIN if position < STARTUP_END else _COOLING_GAIN
        log_step = min(gain * position_delta, _MAX_COOLING_STEP) * error
        max_ratio = _MAX_COOLING_RATIO
    else:
        gain = _compute_repair_gain(position, is_feasible=stats["violation"] == 0)
        log_step, max_ratio = min(gain * position_delta, _MAX_REPAIR_STEP), _MAX_REPAIR_RATIO
        log_step = max(log_step, -_MAX_COOLING_STEP)
    weight = max(stats["penalty_weight"] * exp(log_step), thermal_weight)
    stats["penalty_weight"] = min(weight, max_ratio * max(scale.weight, thermal_weight))


def _compute_repair_gain(position: float, is_feasible: bool) -> float:
    if position > QUENCH_START:
        return 0 if is_feasible else _QUENCH_GAIN
    if is_feasible:
        return -_RELAXATION_GAIN
    return _MIN_REPAIR_GAIN + _RAMPED_GAIN * compute_repair_fraction(position) ** 2


@dataclass
class PenaltyControl:
    """Updates the weights between the rounds of a run that is one cycle."""

    scale: PenaltyScale
    variable_count: int
    evals_before: list[int]  # of each chain, at the last update

    def update(self, chains: list[Chain], progress: float, position_delta: float) -> None:
        for index, chain in enumerate(chains):
            stats = chain.stats
            if evals := stats["evals"] - self.evals_before[index]:
                violation = stats["violation_sum"] / evals / self.variable_count
                update_weight(stats, self.scale, violation, progress, position_delta)
            stats["violation_sum"], self.evals_before[index] = 0, stats["evals"]
