"""Simulated annealing, and the builder from which other methods compose it."""

from collections.abc import Mapping
from dataclasses import dataclass

from lehr.core.budget import Round
from lehr.core.method import Method, Setup
from lehr.core.options import (
    validate_integer_option,
    validate_positive_option,
    validate_real_option,
)
from lehr.core.search import Search, Stage
from lehr.methods.calibration import Calibration
from lehr.methods.cooling import CalibrationStage, CoolingClock, CoolingStage, RoundPlanner
from lehr.methods.move_kernels import MoveKernels
from lehr.methods.penalty import PenaltyControl
from lehr.methods.schedules import CoolingCurve, CurveShape, Schedule

_MAX_RECORDED_LEVELS = 2**17


@dataclass(frozen=True)
class Anneal(Method):
    """Simulated annealing with the Metropolis acceptance rule.

    Settings that are None are derived from the problem and the budget.

    Parameters
    ----------
    t_start, t_end : float, optional
        Initial and final temperature, in units of cost. Both are positive, except that `t_end`
        may be 0 with the linear schedule.
    cooling : float, optional
        Factor between 0 and 1 that multiplies the temperature after each level, while the
        temperature exceeds `t_end`.
    steps_per_temperature : int, optional
        Moves per level. Together with `cooling`, it fixes the length of the run.
    restart_from_best : bool, default False
        Whether each level starts from the best state found so far.
    schedule : {"geometric", "linear"} or callable, default "geometric"
        Alternative to `cooling`. A callable maps the spent fraction of the budget, from 0 to 1,
        to a temperature, and excludes `t_start` and `t_end`.

    Raises
    ------
    TypeError
        If a numeric setting is not a number.
    ValueError
        If a setting is out of range or conflicts with another.
    """

    t_start: float | None = None
    t_end: float | None = None
    cooling: float | None = None
    steps_per_temperature: int | None = None
    restart_from_best: bool = False
    schedule: CurveShape = "geometric"

    def __post_init__(self) -> None:
        if self.t_start is not None:
            validate_positive_option("t_start", self.t_start)
        if self.t_end is not None and not (self.t_end == 0 and self.schedule == "linear"):
            validate_positive_option("t_end", self.t_end)
        if self.cooling is not None:
            validate_real_option(
                "cooling", self.cooling, "between 0 and 1", lambda rate: 0 < rate < 1
            )
        if self.steps_per_temperature is not None:
            validate_integer_option("steps_per_temperature", self.steps_per_temperature)
        if callable(self.schedule):
            if (self.t_start, self.t_end) != (None, None):
                raise ValueError("t_start and t_end must be None if schedule is a function")
        elif self.schedule not in ("geometric", "linear"):
            raise ValueError(
                f"schedule must be 'geometric', 'linear' or a function, not {self.schedule!r}"
            )
        if self.cooling is not None and self.schedule != "geometric":
            raise ValueError(f"cooling requires schedule='geometric', not {self.schedule!r}")
        if self.t_start is not None and self.t_end is not None and self.t_end > self.t_start:
            raise ValueError(f"t_end={self.t_end} must not exceed t_start={self.t_start}")

    @property
    def has_fixed_length(self) -> bool:
        """Whether `cooling` and `steps_per_temperature` fix the length of the run."""
        return self.cooling is not None and self.steps_per_temperature is not None

    def create_search(self, setup: Setup) -> Search:
        """Create the search for one run; called by `solve`."""
        builder = AnnealingBuilder(self, setup)
        search = builder.build_search(builder.build_stages())
        if self.steps_per_temperature is not None:
            search.history_rows = _MAX_RECORDED_LEVELS
        return search


class AnnealingBuilder:
    """Builds the chains, stages and checkpoint components of an annealing search.

    Call `build_stages`, optionally with a schedule based on `curve`; add or wrap stages; then pass
    them to `build_search`.
    """

    def __init__(self, settings: Anneal, setup: Setup) -> None:
        self._settings, self._budget = settings, setup.budget
        # A schedule function needs no calibrated temperatures.
        temperatures = (
            (0.0, 0.0) if callable(settings.schedule) else (settings.t_start, settings.t_end)
        )
        self.calibration = Calibration(setup, *temperatures)
        self.chains = self.calibration.create_chains()
        self.kernels = MoveKernels(setup.space, self.chains)
        self.curve = CoolingCurve(self.calibration, settings.schedule, settings.cooling)
        self.penalty = PenaltyControl(
            self.calibration.scale, setup.space.size, [0] * len(self.chains)
        )
        self._is_constrained = setup.space.constrained
        count_levels = self.curve.count_levels if settings.has_fixed_length else None
        self._clock = CoolingClock(setup.budget, count_levels)

    def build_stages(
        self,
        schedule: Schedule | None = None,
        planner: RoundPlanner | None = None,
        budget_fraction: float = 1.0,
    ) -> dict[str, Stage]:
        """Build calibration, then cooling for `budget_fraction` of the budget."""
        settings, steppers = self._settings, self.kernels.bind_metropolis()
        self._clock.budget_fraction = budget_fraction
        has_steps = settings.steps_per_temperature is not None
        cooling = CoolingStage(
            self.kernels,
            steppers,
            calibration=self.calibration,
            penalty=self.penalty if self._is_constrained else None,
            clock=self._clock,
            schedule=schedule or self.curve,
            planner=planner or self._plan_round,
            restart=("round" if has_steps else "level") if settings.restart_from_best else None,
        )
        calibration = CalibrationStage(self.kernels, steppers, self.calibration)
        return {"calibration": calibration, "cooling": cooling}

    def build_search(self, stages: Mapping[str, Stage], **components: object) -> Search:
        """Build the search. `components` holds the caller's additional checkpoint components."""
        own_components = {
            "calibration": self.calibration,
            "cooling": self._clock,
            "penalty": self.penalty,
        }
        return Search(self.chains, stages, own_components | components)

    def _plan_round(self, round_index: int) -> Round:
        steps = self._settings.steps_per_temperature
        return Round(int(steps)) if steps else self._budget.plan_default_round(len(self.chains))
