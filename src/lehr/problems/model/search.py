"""`method="auto"` on a model that has no constraints."""

from dataclasses import dataclass, field

import numpy as np

from lehr.core.chain import Chain
from lehr.core.method import Method, Setup
from lehr.core.search import Search
from lehr.methods.anneal import Anneal, AnnealingBuilder
from lehr.methods.schedules import CoolingCurve

_PILOT_FRACTION, _QUENCH_FRACTION, _FOCUS_ROUNDS = 0.1, 0.04, 400
_HOT_REMAINDER, _COLD_REMAINDER = 0.6, 0.003  # of the pilot run's cost decrease
_SWEEPS_PER_CYCLE, _MAX_CYCLES = 50_000, 5


@dataclass(frozen=True)
class FocusedAnneal(Method):
    def create_search(self, setup: Setup) -> Search:
        builder = AnnealingBuilder(Anneal(), setup)
        focus = _FocusSchedule(builder.curve, setup.space.size)
        stages = builder.build_stages(
            focus, lambda _: setup.budget.plan_default_round(len(setup.starts), _FOCUS_ROUNDS)
        )
        return builder.build_search(stages, focus=focus)


@dataclass
class _FocusSchedule:
    """A pilot run finds the temperatures at which the cost decreases, and the rest uses those."""

    curve: CoolingCurve
    size: int
    pilot: list[tuple[float, float]] = field(default_factory=list)  # depth, and the cost after it
    focus: tuple[float, float, int] | None = None  # hot depth, cold depth, cycle count
    depth: float = 0.0  # on the curve, in the last round of the pilot

    def compute_temperatures(
        self, chains: list[Chain], progress: float, round_index: int
    ) -> list[float]:
        if self.focus is None and round_index:
            cost = np.mean([chain.stats["cost"] for chain in chains])
            self.pilot.append((self.depth, float(cost)))
        if progress < _PILOT_FRACTION or not self.pilot:
            self.depth = min(progress / _PILOT_FRACTION, 1.0)
            return self.curve.compute_temperatures(chains, self.depth, round_index)
        hot, cold, cycles = self.focus = self.focus or self._fit_focus(chains)
        cycle_progress = (
            min((progress - _PILOT_FRACTION) / (1 - _PILOT_FRACTION) * cycles, cycles - 1e-9) % 1
        )
        depth = np.interp(cycle_progress, [0, 1 - _QUENCH_FRACTION, 1], [hot, cold, 1])
        return self.curve.compute_temperatures(chains, float(depth), round_index)

    def _fit_focus(self, chains: list[Chain]) -> tuple[float, float, int]:
        depths, costs = np.transpose(self.pilot)
        excess = np.maximum.accumulate(costs[::-1])[::-1] - costs.min()
        sweeps = chains[0].stats["evals"] / _PILOT_FRACTION / self.size
        cycles = int(np.clip(sweeps / _SWEEPS_PER_CYCLE, 1, _MAX_CYCLES))
        if len(depths) < 10 or excess[0] == 0:
            return 0.0, 1.0, cycles
        hot, cold = (
            depths[excess >= fraction * excess[0]][-1]
            for fraction in (_HOT_REMAINDER, _COLD_REMAINDER)
        )
        return float(hot), min(float(cold) + 0.05, 1.0), cycles
