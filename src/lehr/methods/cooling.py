"""The two stages of annealing: calibration and cooling."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Literal

from lehr.core.budget import Budget, Round
from lehr.core.chain import Chain
from lehr.methods.calibration import Calibration
from lehr.methods.move_kernels import MoveStage
from lehr.methods.penalty import PenaltyControl
from lehr.methods.schedules import Schedule

# Maps a round's index to its length.
RoundPlanner = Callable[[int], Round]


@dataclass
class CalibrationStage(MoveStage):
    """Descends at temperature 0 until the calibration has its temperature range."""

    calibration: Calibration

    def plan_round(self, chains: list[Chain]) -> Round | None:
        self.calibration.update(chains)
        return self.calibration.descent if self.calibration.temperature_range is None else None


@dataclass
class CoolingClock:
    """Measures the progress of cooling in its part of the budget, or in levels."""

    budget: Budget
    count_levels: Callable[[], int] | None  # if the cooling has a fixed length
    budget_fraction: float = 1.0  # of the budget that remains at the first round
    round_count: int = 0
    span: float = 0.0  # seconds or evaluations from the first round to the last
    progress: float = 0.0

    def measure_progress(self, plan: Round, chain_count: int) -> float:
        """0 in the first round, 1 in the last, and more once the cooling is complete."""
        if self.count_levels is not None:
            return (self.round_count + 0.5) / self.count_levels()
        if self.budget.is_timed:
            last_round = plan.seconds if plan.seconds < inf else 0.0
        else:
            last_round = plan.evals * chain_count
        remaining = max(0.0, self.budget.remaining - last_round)
        if self.round_count == 0:
            self.span = remaining
        return (1 - remaining / self.span) / self.budget_fraction if self.span else 1.0


@dataclass(kw_only=True)
class CoolingStage(MoveStage):
    """Metropolis rounds at the temperatures of a schedule."""

    calibration: Calibration
    penalty: PenaltyControl | None
    clock: CoolingClock
    schedule: Schedule
    planner: RoundPlanner
    restart: Literal["round", "level"] | None  # when chains return to their best states

    def plan_round(self, chains: list[Chain]) -> Round | None:
        # If both temperatures were given, the penalty weight is calibrated during cooling.
        self.calibration.update(chains)
        clock = self.clock
        plan = self.planner(clock.round_count)
        progress = clock.measure_progress(plan, len(chains))
        if progress > 1:
            return None
        temperatures = self.schedule.compute_temperatures(chains, progress, clock.round_count)
        if self.penalty and not self.calibration.is_sampling:
            self.penalty.update(chains, progress, progress - clock.progress)
        for index, (chain, temperature) in enumerate(zip(chains, temperatures, strict=True)):
            if self.restart and (
                self.restart == "round" or temperature != chain.stats["temperature"]
            ):
                self.kernels.move_to_best(index, chain)
            chain.stats["temperature"] = temperature
        clock.progress = progress
        clock.round_count += 1
        return plan

    def get_progress(self) -> float:
        return self.clock.progress
