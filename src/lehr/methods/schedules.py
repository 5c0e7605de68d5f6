"""Temperature schedules."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from lehr.core.chain import Chain
from lehr.core.options import validate_real_option
from lehr.methods.calibration import Calibration

CurveShape = Literal["geometric", "linear"] | Callable[[float], float]


class Schedule(Protocol):
    def compute_temperatures(
        self, chains: list[Chain], progress: float, round_index: int
    ) -> list[float]:
        """Return one temperature per chain. `progress` runs from 0 to 1 over the cooling."""


@dataclass(frozen=True)
class CoolingCurve:
    """A monotone schedule over the calibrated range, on which other schedules are based."""

    calibration: Calibration
    shape: CurveShape
    cooling_factor: float | None  # between discrete levels, if there are any

    def count_levels(self) -> int:
        """Count the terms of hot, hot * cooling_factor, ... that exceed the final temperature."""
        assert self.cooling_factor is not None
        assert self.calibration.temperature_range is not None
        hot, cold = self.calibration.temperature_range
        exact = (math.log(cold) - math.log(hot)) / math.log(self.cooling_factor)
        return max(1, math.ceil(exact - 1e-9))

    def compute_temperature(self, progress: float) -> float:
        if callable(self.shape):
            name, expected = f"schedule({progress:.3g})", "a temperature of 0 or more"
            return validate_real_option(
                name, self.shape(progress), expected, lambda value: value >= 0
            )
        assert self.calibration.temperature_range is not None
        hot, cold = self.calibration.temperature_range
        if self.cooling_factor is not None:
            level_count = self.count_levels()
            return hot * self.cooling_factor ** min(int(progress * level_count), level_count - 1)
        if self.shape == "linear":
            return hot * (1 - progress) + cold * progress
        return hot if hot == cold else hot ** (1 - progress) * cold**progress

    def compute_temperatures(
        self, chains: list[Chain], progress: float, round_index: int
    ) -> list[float]:
        return [self.compute_temperature(progress)] * len(chains)
