"""Loss functions between a sum of parts and the observed histogram.

Each has `compute_loss(total, counts)`, and `estimate_fitness(observed_product, squared_norm)`, a
least-squares surrogate that ranks sums by their inner products with `observed` and themselves.
"""

from math import inf, lgamma, log
from typing import NamedTuple

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import FloatArray, IntArray
from lehr.numerics.linalg import add_scaled, compute_dot, factor_cholesky, solve_factored

# The loss, in natural log-odds, per observed count in excess of the total.
_UNEXPLAINED_PENALTY = 8.0
# The standard deviation of a part's loss rate, relative to the common loss rate.
_RATE_DEVIATION = 0.4
# Losses within a bin are correlated, so a bin's weight saturates at this count.
_SATURATION_COUNT = 300.0
# Fitting per-part rates is cubic in the number of parts, so it is skipped beyond these limits.
_MAX_FITTED_RATES, _MAX_UNEXPLAINED_COUNT = 32, 2

_LOG_FACTORIALS = np.array([lgamma(count + 1) for count in range(2048)])
_MIN_RATE = 1e-4  # the minimum distance of a fitted rate from 0 and 1
_MAX_PART_RATIO = 1e4  # to the observed total; a larger part does not affect the count unit


class MixtureData(NamedTuple):
    parts: FloatArray
    observed: FloatArray
    gram: FloatArray  # the weighted inner products of the parts with each other
    observed_products: FloatArray  # and with `observed`


def build_mixture_data(parts: FloatArray, observed: FloatArray, weights: FloatArray) -> MixtureData:
    scaled_parts = parts * np.sqrt(weights)
    return MixtureData(parts, observed, scaled_parts @ scaled_parts.T, parts @ (weights * observed))


@register_jitable
class ResidualLoss(NamedTuple):
    """Per bin, `deficit_weight` times the squared deficit, plus the excess or its square."""

    data: MixtureData
    deficit_weight: float
    squares_excess: bool

    def compute_loss(self, total: FloatArray, counts: IntArray) -> float:
        loss = 0.0
        for column, observed in enumerate(self.data.observed):
            deficit, excess = max(observed - total[column], 0.0), max(total[column] - observed, 0.0)
            loss += self.deficit_weight * deficit * deficit + excess * (
                excess if self.squares_excess else 1.0
            )
        return loss

    def estimate_fitness(self, observed_product: float, squared_norm: float) -> float:
        return 2 * observed_product - squared_norm


@register_jitable
class ThinningLoss(NamedTuple):
    """The negative log-likelihood of `observed` as a binomial thinning of the total.

    It is the lower of two models: one common survival rate, or per-part rates around it.
    """

    data: MixtureData
    bin_weights: FloatArray
    log_factorials: FloatArray
    active_parts: IntArray  # this and the following are scratch space
    hessian: FloatArray
    deviations: FloatArray
    bin_values: FloatArray

    def compute_loss(self, total: FloatArray, counts: IntArray) -> float:
        base_loss = survived = lost = unexplained = 0.0
        for column, observed in enumerate(self.data.observed):
            trials, weight = max(total[column], 0.0), self.bin_weights[column]
            successes = min(observed, trials)
            log_binomial = (
                self.get_log_factorial(trials)
                - self.get_log_factorial(successes)
                - self.get_log_factorial(trials - successes)
            )
            base_loss += weight * (_UNEXPLAINED_PENALTY * (observed - successes) - log_binomial)
            unexplained += observed - successes
            survived, lost = survived + weight * successes, lost + weight * (trials - successes)
        if survived == 0 or lost == 0:
            return base_loss
        rate = survived / (survived + lost)
        common_rate_loss = -survived * log(rate) - lost * log(lost / (survived + lost))
        if unexplained > _MAX_UNEXPLAINED_COUNT or not len(self.active_parts):
            return base_loss + common_rate_loss
        return base_loss + min(common_rate_loss, self.compute_per_part_loss(total, counts, rate))

    def get_log_factorial(self, count: float) -> float:
        if count < len(self.log_factorials) and count == int(count):
            return self.log_factorials[int(count)]
        return lgamma(count + 1)

    def compute_per_part_loss(self, total: FloatArray, counts: IntArray, rate: float) -> float:
        """Laplace's approximation over the parts' rates, fitted by one Newton step."""
        data, active_parts, hessian = self.data, self.active_parts, self.hessian
        residuals = survivors = self.bin_values  # used one after the other
        size = 0
        for part, count in enumerate(counts):
            active_parts[size] = part
            size += count > 0
        for column, observed in enumerate(data.observed):
            trials = max(total[column], 1e-9)
            residuals[column] = self.bin_weights[column] * (
                min(observed, trials) / (rate * trials) - 1
            )
        # A part's deviation is its number of surviving copies, less what `rate` predicts.
        deviations, variance = self.deviations[:size], _RATE_DEVIATION**2 * (1 - rate)
        for row, part in enumerate(active_parts[:size]):
            for column in range(row, size):
                hessian[row, column] = data.gram[part, active_parts[column]]
            hessian[row, row] += 1 / (variance * counts[part])
            deviations[row] = compute_dot(data.parts[part], residuals)
        if not factor_cholesky(hessian, hessian, size):
            return inf
        solve_factored(hessian, deviations)
        loss = 0.0
        for column in range(len(total)):
            survivors[column] = rate * total[column]
        for row, part in enumerate(active_parts[:size]):
            add_scaled(survivors, deviations[row], data.parts[part])
            prior = variance * counts[part]
            loss += (
                deviations[row] ** 2 / (prior * (1 - rate)) + log(prior * hessian[row, row] ** 2)
            ) / 2
        for column, observed in enumerate(data.observed):
            trials = total[column]
            if trials > 0:
                successes = min(observed, trials)
                bin_rate = min(max(survivors[column] / trials, _MIN_RATE), 1 - _MIN_RATE)
                loss -= self.bin_weights[column] * (
                    successes * log(bin_rate) + (trials - successes) * log(1 - bin_rate)
                )
        return loss

    def estimate_fitness(self, observed_product: float, squared_norm: float) -> float:
        rate = min(observed_product / squared_norm, 1.0) if squared_norm > 0 else 0.0
        return rate * (2 * observed_product - rate * squared_norm)


Loss = ResidualLoss | ThinningLoss


def build_thinning_data(parts: FloatArray, observed: FloatArray) -> MixtureData:
    if (parts != np.rint(parts)).any():
        # Non-integer parts have no count unit, so they are scaled to a mean nonzero entry of 100.
        sums = parts.sum(axis=1)
        inliers = parts[sums <= _MAX_PART_RATIO * max(observed.sum(), sums[sums > 0].min())]
        unit = inliers.sum() / np.count_nonzero(inliers) / 100
        parts, observed = parts / unit, observed / unit
    return build_mixture_data(parts, observed, _compute_bin_weights(observed) / (observed + 0.5))


def create_thinning_loss(data: MixtureData, size: int) -> ThinningLoss:
    max_active_count = min(size, len(data.parts))
    capacity = max_active_count + 1 if max_active_count <= _MAX_FITTED_RATES else 0
    return ThinningLoss(
        data,
        _compute_bin_weights(data.observed),
        _LOG_FACTORIALS,
        active_parts=np.zeros(capacity, np.int64),
        hessian=np.zeros((capacity, capacity)),
        deviations=np.zeros(capacity),
        bin_values=np.zeros(len(data.observed)),
    )


def _compute_bin_weights(observed: FloatArray) -> FloatArray:
    return 1 / (1 + observed / _SATURATION_COUNT)
