"""The temperature range and initial penalty weight, from the deltas of a short descent."""

from math import exp, log

import numpy as np

from lehr.core.budget import UNLIMITED, Round
from lehr.core.chain import DISABLED, Chain
from lehr.core.method import Setup
from lehr.core.types import FloatArray
from lehr.methods.penalty import LEXICOGRAPHIC_WEIGHT, PenaltyScale

# The expected number of accepted uphill moves per sweep at the final temperature.
_COLD_UPHILL_MOVES_PER_SWEEP = 0.02
_BISECTION_STEPS = 14
_BUDGET_FRACTION, _DESCENT_SWEEPS = 0.03, 100
_MIN_SAMPLES, _MAX_SAMPLES = 16, 2**14


class Calibration:
    """Estimates the penalty weight, and whichever of `t_start` and `t_end` is None."""

    def __init__(self, setup: Setup, t_start: float | None, t_end: float | None) -> None:
        self._setup, self._space, self._t_start, self._t_end = setup, setup.space, t_start, t_end
        self.scale = PenaltyScale()
        self.temperature_range = None  # hot, then cold
        if t_start is not None and t_end is not None:
            self.temperature_range = float(t_start), float(t_end)
        self.is_sampling = self.temperature_range is None or setup.space.constrained
        self.descent = _plan_descent(setup)

    def create_chains(self) -> list[Chain]:
        """Create the search's chains, with room for the samples."""
        count = min(max(self.descent.evals // 2, _MIN_SAMPLES), _MAX_SAMPLES) * self.is_sampling
        chains = [self._setup.create_chain(k, count) for k in range(len(self._setup.starts))]
        for chain in chains:
            chain.stats["sample_count"] = 0 if count else DISABLED
            if self.is_sampling:  # no other weight is free of units
                chain.stats["penalty_weight"] = LEXICOGRAPHIC_WEIGHT
        return chains

    def update(self, chains: list[Chain]) -> None:
        """Use the chains' samples. On a plateau, where all are zero, sampling continues."""
        if not self.is_sampling:
            return
        samples = np.concatenate([chain.samples for chain in chains])
        samples = samples[np.isfinite(samples).all(axis=1)]
        self.scale.fit_samples(samples)
        weight = self.scale.weight
        deltas = samples[:, 0] + weight * samples[:, 1]
        deltas = deltas[deltas != 0]
        if not deltas.size:
            if chains[0].stats["evals"]:
                self.descent = self.descent._replace(recorded=True)
            return
        self.is_sampling = False
        for chain in chains:
            chain.stats["sample_count"], chain.stats["penalty_weight"] = DISABLED, weight
        self.temperature_range = self.temperature_range or self._fit_range(deltas)

    def _fit_range(self, deltas: FloatArray) -> tuple[float, float]:
        hot, cold = fit_temperature_range(deltas, self._space.size, self._space.hot_acceptance)
        cold = min(cold, self._space.max_cold_temperature)
        if self._t_start is not None:
            return self._t_start, min(cold, self._t_start)
        return (hot, cold) if self._t_end is None else (max(hot, self._t_end), self._t_end)


def _plan_descent(setup: Setup) -> Round:
    budget, evals = setup.budget, max(_DESCENT_SWEEPS * setup.space.size, 2000)
    if budget.is_timed:
        return Round(evals, _BUDGET_FRACTION * budget.time_limit, recorded=False)
    total = setup.space.get_default_evals() if budget.max_evals == UNLIMITED else budget.remaining
    max_evals_per_chain = max(int(_BUDGET_FRACTION * total / len(setup.starts)), _MIN_SAMPLES)
    return Round(min(evals, max_evals_per_chain), recorded=False)


def fit_temperature_range(
    deltas: FloatArray, size: int, hot_acceptance: float
) -> tuple[float, float]:
    """Return the initial and final temperature for `size` variables, from non-zero `deltas`."""
    uphill_deltas = deltas[deltas > 0] if (deltas > 0).any() else -deltas
    cold_acceptance = min(_COLD_UPHILL_MOVES_PER_SWEEP / size, 0.1 / len(uphill_deltas))
    return _solve_temperature(uphill_deltas, hot_acceptance), _solve_temperature(
        uphill_deltas, cold_acceptance
    )


def _solve_temperature(uphill_deltas: FloatArray, acceptance: float) -> float:
    """Find the temperature at which the mean acceptance probability is `acceptance`."""
    min_delta = float(uphill_deltas.min())
    with np.errstate(over="ignore"):
        relative = np.minimum(uphill_deltas / min_delta, 1e300)
    low, high = 0.0, log(relative.max())
    scale = -1 / log(acceptance)
    for _ in range(_BISECTION_STEPS):
        middle = (low + high) / 2
        if np.exp(relative * (-exp(-middle) / scale)).mean() > acceptance:
            high = middle
        else:
            low = middle
    return min_delta * scale * exp(high)
