"""The default method for a constrained problem: annealing under a `Controller`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from lehr.core.budget import Round
from lehr.core.chain import Chain
from lehr.core.method import Method, Setup
from lehr.core.protocols import Moves
from lehr.core.search import Search
from lehr.core.types import Record
from lehr.methods.calibration import Calibration
from lehr.methods.controller import CONTROL, Controller, apply_calibration
from lehr.methods.cooling import CalibrationStage
from lehr.methods.move_kernels import MoveKernels, MoveStage
from lehr.methods.multipliers import Multipliers

# The evaluations that amortise an update of the controller, keyed by `SearchSpace.compiled`.
_MIN_UPDATE_EVALS = {False: 50, True: 2000}


class Feedback(NamedTuple):
    """A chain's extension."""

    control: Record
    multipliers: Multipliers | None = None
    memory: Any = None  # of the guided moves


class Guidance(Protocol):
    """Moves that weight each constraint element by its own multiplier."""

    @property
    def is_cost_ignored(self) -> bool:
        """Whether the energy consists of penalties alone."""

    def create_extension(self, state: Any) -> tuple[Multipliers, Any]:
        """The multipliers and the move memory of a chain that starts at `state`."""

    def guide_moves(self, moves: Any, chain: Chain) -> Moves:
        """Extend `moves` to use `chain.extension`, and to write `energy_delta` to `chain.stats`."""


@dataclass(frozen=True)
class FeedbackAnneal(Method):
    create_guidance: Callable[[Setup], Guidance] | None = None

    def create_search(self, setup: Setup) -> Search:
        space, calibration = setup.space, Calibration(setup, None, None)
        guidance, chains = self.create_guidance(setup) if self.create_guidance else None, []
        for chain, start in zip(calibration.create_chains(), setup.starts, strict=True):
            chain.stats["is_guided"] = guidance is not None
            parts = guidance.create_extension(start.state) if guidance else ()
            chains.append(chain._replace(extension=Feedback(np.zeros(1, CONTROL)[0], *parts)))
        kernels = MoveKernels(space, chains, guidance.guide_moves if guidance else None)
        is_cost_ignored = guidance is not None and guidance.is_cost_ignored
        controller = Controller(space.size, _MIN_UPDATE_EVALS[space.compiled], is_cost_ignored)
        steppers = kernels.bind_metropolis()
        cooling = _FeedbackStage(kernels, steppers, controller, calibration, setup)
        stages = {
            "calibration": CalibrationStage(kernels, steppers, calibration),
            "cooling": cooling,
        }
        return Search(chains, stages, {"calibration": calibration, "feedback": cooling})


@dataclass
class _FeedbackStage(MoveStage):
    """Updates happen in `step`, so that they do not depend on the length of a remote round."""

    controller: Controller
    calibration: Calibration
    setup: Setup
    span: float = 0.0  # the seconds or evaluations that remained at the first round

    def plan_round(self, chains: list[Chain]) -> Round:
        self.span = self.span or max(self.setup.budget.remaining, 1e-9)
        progress = 1 - self.setup.budget.remaining / self.span
        for chain in chains:
            stats, control = chain.stats, chain.extension.control
            if not control["progress_per_eval"]:
                apply_calibration(
                    stats, control, self.calibration, self.setup.space.max_cold_temperature
                )
            move_count = stats["evals"] - control["round_evals"]
            if not self.setup.budget.is_timed:
                control["progress_per_eval"] = len(chains) / self.span
            elif not control["cycle_span"]:
                # A checkpoint does not store the speed.
                speed = stats["evals_per_second"] or stats["evals"] / self.setup.budget.elapsed
                control["progress_per_eval"] = 1 / max(speed * self.span, 1)
            elif move_count and progress > control["round_progress"]:
                control["progress_per_eval"] = (progress - control["round_progress"]) / move_count
            control["round_evals"], control["round_progress"] = stats["evals"], progress
        return self.setup.budget.plan_default_round(len(chains))

    def step(self, index: int, chain: Chain, count: int, deadline: float) -> None:
        stats, (control, multipliers, _) = chain.stats, chain.extension
        if control["progress_per_eval"]:  # it is 0 in a round that an older release planned
            is_due = stats["evals"] >= control["next_update_evals"]
            if is_due and self.controller.update(stats, control, multipliers):
                self.kernels.move_to_best(index, chain)
            count = min(count, control["next_update_evals"] - stats["evals"])
        super().step(index, chain, count, deadline)
