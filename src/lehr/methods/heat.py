"""Closed-loop control of the temperature.

It holds the heat, the uphill energy accepted per move in units of the temperature, at a falling
setpoint. So no chain freezes early, whatever the scale of the costs.
"""

from math import log

from lehr.core.types import Record
from lehr.methods.penalty import QUENCH_START, STARTUP_END, STARTUP_GAIN

# A position is a fraction of a cycle, and a gain a maximum change of a logarithm per cycle.
_HOT_HEAT, _COLD_HEAT = 0.03, 0.0002
_MIN_HOT_SWEEP_HEAT, _MIN_COLD_SWEEP_HEAT, _MAX_HEAT = 2, 0.03, 0.2
_OPEN_LOOP_GAIN, _FEEDBACK_GAIN = 3.3, 3
_MAX_STEP, _MAX_STEP_PER_HEAT = 0.3, 0.05  # of the logarithm, in one update
_MAX_HEAT_ERROR = 3  # in setpoints
_MIN_MEAN_HEAT = 0.04  # of an accepted uphill move
_DESCENT_START = 0.6


def compute_heat_setpoint(variable_count: int, position: float) -> float:
    """Few variables need more heat per move, or a sweep would have no uphill move."""
    hot = max(_HOT_HEAT, min(_MIN_HOT_SWEEP_HEAT / variable_count, _MAX_HEAT))
    cold = max(_COLD_HEAT, _MIN_COLD_SWEEP_HEAT / variable_count)
    return hot * (cold / hot) ** position


def compute_cooling_step(
    stats: Record,
    expected_heat: float,
    final_temperature: float,
    position: float,
    position_delta: float,
) -> float:
    """The change of the temperature's logarithm, from the heat since the last update."""
    if stats["heat"] < _MIN_MEAN_HEAT * stats["uphill_count"]:
        # The heat is low only because the temperature is far above every accepted delta.
        log_step = -min(STARTUP_GAIN * position_delta, _MAX_STEP)
    else:
        gain = STARTUP_GAIN if position < STARTUP_END else _FEEDBACK_GAIN
        # Where few uphill moves are expected, their heat is too noisy for a large step.
        step = min(gain * position_delta, _MAX_STEP_PER_HEAT * expected_heat, _MAX_STEP)
        error = min(stats["heat"] / expected_heat - 1, _MAX_HEAT_ERROR)
        log_step = -step * error - _OPEN_LOOP_GAIN * position_delta
    if position > _DESCENT_START and stats["temperature"] > final_temperature > 0:
        # The heat of a large term must not keep a much smaller one from cooling.
        distance = log(final_temperature) - log(stats["temperature"])
        remaining = QUENCH_START - position + position_delta
        return min(log_step, distance * position_delta / remaining)
    return log_step
