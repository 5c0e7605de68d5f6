"""The arguments of dwave-samplers' `sample`, validated with the error types that it raises."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lehr.core.types import FloatArray
from lehr.problems.bqm.schedule import TemperatureCurve

SCHEDULE_TYPES = ("linear", "geometric", "custom")

_DEFAULT_SWEEPS = 1000
_QUENCH_FRACTION = 0.01
_MIN_BETA = 1e-300  # so that every temperature is finite


def validate_integer(name: str, value: object, minimum: int, maximum: float = np.inf) -> int:
    if isinstance(value, (int, Integral)) and minimum <= int(value) <= maximum:
        return int(value)
    bounds = f"of at least {minimum}" if maximum == np.inf else f"from {minimum} to {maximum}"
    error_type = ValueError if isinstance(value, Integral) else TypeError
    raise error_type(f"'{name}' must be an integer {bounds}, not {value!r}")


def is_gibbs(criteria: object) -> bool:
    if not isinstance(criteria, str) or criteria.lower() not in ("gibbs", "metropolis"):
        raise ValueError(
            f"Unknown proposal_acceptance_criteria: {criteria}. It must be 'Metropolis' or 'Gibbs'"
        )
    return criteria.lower() == "gibbs"


class BetaSchedule(NamedTuple):
    schedule_type: str
    beta_count: int
    sweeps_per_beta: int
    beta_range: Sequence[float] | None
    custom_betas: FloatArray | None

    @property
    def is_fitted(self) -> bool:
        """Whether both the range and the shape are fitted to the model."""
        return self.schedule_type == "geometric" and self.beta_range is None

    def build_temperatures(
        self, fit_schedule: Callable[[], TemperatureCurve]
    ) -> tuple[FloatArray, Sequence[float] | None]:
        """One temperature for each sweep, and the range of beta to report."""
        beta_range, count = self.beta_range, self.beta_count
        if self.custom_betas is not None:
            return self._expand_betas(self.custom_betas), beta_range
        if beta_range is None:
            interval_count = max(count, 1) if self.is_fitted else 1
            fitted = fit_schedule()(np.arange(interval_count + 1) / interval_count)
            beta_range = [1 / float(fitted[0]), 1 / float(fitted[-1])]
            if self.is_fitted:
                temperatures = fitted[:count]
                temperatures[-1 - int(_QUENCH_FRACTION * count) :] = 0.0
                return temperatures.repeat(self.sweeps_per_beta), beta_range
        first, last = np.array(beta_range, float)
        if count == 1:
            betas = np.array([last])
        elif self.schedule_type == "linear":
            betas = np.linspace(first, last, count)
        else:
            betas = np.geomspace(first, last, count)
        return self._expand_betas(betas), beta_range

    def _expand_betas(self, betas: FloatArray) -> FloatArray:
        return (1 / np.maximum(betas, _MIN_BETA)).repeat(self.sweeps_per_beta)


def parse_schedule(
    beta_range: Sequence[float] | None,
    num_sweeps: int | None,
    num_sweeps_per_beta: int,
    schedule_type: str,
    beta_schedule: ArrayLike | None,
) -> BetaSchedule:
    sweeps_per_beta = validate_integer("num_sweeps_per_beta", num_sweeps_per_beta, 1)
    sweep_count = validate_integer(
        "num_sweeps", _DEFAULT_SWEEPS if num_sweeps is None else num_sweeps, 0
    )
    if schedule_type not in SCHEDULE_TYPES:
        raise ValueError(
            f"Beta schedule type {schedule_type} not implemented: "
            f"'beta_schedule_type' must be one of {SCHEDULE_TYPES}"
        )
    if (schedule_type == "custom") == (beta_schedule is None):
        raise ValueError(
            "'beta_schedule' must be provided if 'beta_schedule_type' is 'custom', and only then"
        )
    endpoints = None if beta_range is None else _parse_betas("beta_range", beta_range)
    if beta_schedule is not None:
        betas = _parse_betas("beta_schedule", beta_schedule)
        if num_sweeps not in (None, expected := sweeps_per_beta * len(betas)):
            raise ValueError(
                f"'num_sweeps' must be None or {expected}, which is 'num_sweeps_per_beta' times "
                f"the length of 'beta_schedule', not {num_sweeps}"
            )
        if endpoints is not None and (endpoints[0], endpoints[-1]) != (betas[0], betas[-1]):
            raise ValueError("'beta_range' must be None, or the endpoints of 'beta_schedule'")
        return BetaSchedule(schedule_type, len(betas), sweeps_per_beta, beta_range, betas)
    beta_count, remainder = divmod(sweep_count, sweeps_per_beta)
    if remainder:
        raise ValueError(
            f"'num_sweeps' must be divisible by 'num_sweeps_per_beta', but {sweep_count} is not "
            f"divisible by {sweeps_per_beta}"
        )
    if endpoints is not None:
        if len(endpoints) != 2 or (beta_count != 1 and np.isinf(endpoints).any()):
            raise ValueError(f"'beta_range' must be two finite numbers, not {beta_range!r}")
        if beta_count != 1 and schedule_type == "geometric" and not endpoints.all():
            raise ValueError("'beta_range' must contain non-zero values for a geometric schedule")
    return BetaSchedule(schedule_type, beta_count, sweeps_per_beta, beta_range, None)


def _parse_betas(name: str, values: ArrayLike) -> FloatArray:
    with suppress(TypeError, ValueError):
        betas = np.array(values, float)
        if betas.ndim == 1 and len(betas) and (betas >= 0).all():
            return betas
    raise ValueError(f"'{name}' must be a non-empty sequence of non-negative numbers")
