"""CMA-ES, with active covariance updates and mirrored sampling.

Each variable also has a separate scale, which adapts faster. With many variables, a full
covariance would be too expensive, and only the scales adapt.
"""

from math import exp, inf, log, sqrt
from typing import NamedTuple

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import FloatArray, IntArray, RandomStream, Record
from lehr.numerics.linalg import (
    add_scaled,
    combine_rows,
    compute_dot,
    copy_into,
    factor_cholesky,
    fill_vector,
)
from lehr.problems.function.auto.batch import Batch, is_row_better
from lehr.problems.function.box import Box, reflect_into_unit_interval

_MAX_POPULATION_SIZE = 1024
_MAX_COVARIANCE_SIZE = 100
_MIN_STD = 1e-14
# An integer variable keeps this standard deviation so that it can still change.
_MIN_INTEGER_STD = 0.2

_STATE = np.dtype(
    [
        ("member_count", np.int64),
        ("generation", np.int64),
        ("sigma", np.float64),
        ("effective_size", np.float64),  # mu_eff, the variance-effective number of parents
        ("sigma_rate", np.float64),
        ("damping", np.float64),
        ("path_rate", np.float64),
        ("rank_one_rate", np.float64),
        ("rank_mu_rate", np.float64),
        ("scale_rate", np.float64),
        ("best_median", np.float64),
        ("best_generation", np.int64),
        ("flat_count", np.int64),  # consecutive generations with nearly equal costs
    ]
)
_MEAN, _SCALES, _MIN_SCALES, _SIGMA_PATH, _PATH, _MEAN_DRAW, _MEAN_STEP, _SQUARES = range(8)


@register_jitable
class Population(NamedTuple):
    state: Record
    vectors: FloatArray
    covariance: FloatArray  # empty when there are many variables
    factor: FloatArray
    weights: FloatArray  # by rank; negative for the worse half
    pair_weights: FloatArray  # mirrored steps contribute equally to the covariance
    order: IntArray
    draws: FloatArray  # standard normal
    steps: FloatArray  # the draws, correlated

    def advance(self, batch: Batch, rng: RandomStream, stats: Record) -> int:
        if batch.cursor["size"]:
            self.rank_members(batch)
            stats["accepted"] += self.state["member_count"] // 2
            if self.check_stagnation(batch, stats) or not self.update_distribution():
                return 0
        self.sample_members(batch, rng)
        return self.state["member_count"]

    def sample_members(self, batch: Batch, rng: RandomStream) -> None:
        mean, scales, sigma = self.vectors[_MEAN], self.vectors[_SCALES], self.state["sigma"]
        for row in range(self.state["member_count"]):
            draw, step = self.draws[row], self.steps[row]
            if row % 2:  # Mirrored pairs separate the gradient from noise in fewer evaluations.
                for k in range(len(draw)):
                    draw[k], step[k] = -self.draws[row - 1, k], -self.steps[row - 1, k]
            else:
                _fill_normal(draw, rng)
                if len(self.factor):
                    combine_rows(step, self.factor, draw)
                else:
                    copy_into(step, draw)
            for k in range(len(draw)):
                batch.units[row, k] = reflect_into_unit_interval(
                    mean[k] + sigma * scales[k] * step[k]
                )

    def rank_members(self, batch: Batch) -> None:
        for row in range(self.state["member_count"]):
            position = row
            while position and is_row_better(batch, row, self.order[position - 1]):
                self.order[position] = self.order[position - 1]
                position -= 1
            self.order[position] = row

    def check_stagnation(self, batch: Batch, stats: Record) -> bool:
        state, size = self.state, self.vectors.shape[1]
        first, median_row = self.order[0], self.order[state["member_count"] // 2]
        is_feasible = batch.violations[median_row] == 0
        scores = batch.costs if is_feasible else batch.violations
        spread = scores[median_row] - scores[first]
        stats["temperature"] = spread if is_feasible and spread < inf else 0.0
        optimality_gap = scores[first] - (
            stats["best_cost"] if is_feasible else stats["best_violation"]
        )
        min_spread = max(1e-14 * abs(scores[first]), 1e-4 * optimality_gap)
        state["flat_count"] = 0 if spread > min_spread else state["flat_count"] + 1
        if scores[median_row] < state["best_median"] or state["generation"] == 0:
            state["best_median"], state["best_generation"] = scores[median_row], state["generation"]
        stall_count = state["generation"] - state["best_generation"]
        return state["flat_count"] >= 3 or stall_count > 40 + 30 * size // state["member_count"]

    def update_distribution(self) -> bool:
        """Returns False once the distribution has collapsed."""
        state, vectors = self.state, self.vectors
        mean_draw, mean_step, size = vectors[_MEAN_DRAW], vectors[_MEAN_STEP], vectors.shape[1]
        fill_vector(mean_draw, 0.0)
        fill_vector(mean_step, 0.0)
        for position in range(state["member_count"] // 2):
            add_scaled(mean_draw, self.weights[position], self.draws[self.order[position]])
            add_scaled(mean_step, self.weights[position], self.steps[self.order[position]])
        for k in range(size):
            vectors[_MEAN, k] += state["sigma"] * vectors[_SCALES, k] * mean_step[k]
        state["generation"] += 1
        _update_path(vectors[_SIGMA_PATH], mean_draw, state["sigma_rate"], state["effective_size"])
        expected_norm = sqrt(size) * (1 - 1 / (4 * size) + 1 / (21 * size**2))
        length = sqrt(compute_dot(vectors[_SIGMA_PATH], vectors[_SIGMA_PATH])) / expected_norm
        if length > 1.4 + 2 / (size + 1):
            fill_vector(mean_step, 0.0)  # stall the rank-one update while sigma grows fast
        _update_path(vectors[_PATH], mean_step, state["path_rate"], state["effective_size"])
        state["sigma"] *= exp(min(1.0, state["sigma_rate"] / state["damping"] * (length - 1)))
        return self.update_covariance() and self.clip_scales()

    def update_covariance(self) -> bool:
        state, covariance, path = self.state, self.covariance, self.vectors[_PATH]
        squares, size = self.vectors[_SQUARES], len(path)
        fill_vector(squares, 0.0)
        weight_sum = 0.0
        for position in range(state["member_count"]):
            weight_sum += self.weights[position]
        decay = 1 - state["rank_one_rate"] - state["rank_mu_rate"] * weight_sum
        for row in range(len(covariance)):
            for k in range(size):
                covariance[row, k] *= decay
            add_scaled(covariance[row], state["rank_one_rate"] * path[row], path)
        pairs = self.pair_weights[: (state["member_count"] + 1) // 2]
        fill_vector(pairs, 0.0)
        for position in range(state["member_count"]):
            draw, weight = self.draws[self.order[position]], self.weights[position]
            pairs[self.order[position] // 2] += (
                weight * size / compute_dot(draw, draw) if weight < 0 else weight
            )
        for pair, weight in enumerate(pairs):
            draw, step = self.draws[2 * pair], self.steps[2 * pair]
            for row in range(len(covariance)):
                add_scaled(covariance[row], state["rank_mu_rate"] * weight * step[row], step)
            for k in range(size):
                squares[k] += weight * draw[k] * draw[k]
        for k in range(size):
            self.vectors[_SCALES, k] *= exp(0.5 * state["scale_rate"] * (squares[k] - weight_sum))
        return factor_cholesky(self.factor, covariance, len(covariance))

    def clip_scales(self) -> bool:
        scales, max_std = self.vectors[_SCALES], 0.0
        for k in range(len(scales)):
            base_std = self.state["sigma"] * (
                sqrt(self.covariance[k, k]) if len(self.factor) else 1.0
            )
            max_std = max(max_std, base_std * scales[k])
            scales[k] = min(max(scales[k], self.vectors[_MIN_SCALES, k] / base_std), 0.5 / base_std)
        return max_std > _MIN_STD


@register_jitable
def _update_path(path: FloatArray, step: FloatArray, rate: float, effective_size: float) -> None:
    gain = sqrt(rate * (2 - rate) * effective_size)
    for k in range(len(path)):
        path[k] = (1 - rate) * path[k] + gain * step[k]


@register_jitable
def _fill_normal(draw: FloatArray, rng: RandomStream) -> None:
    """Marsaglia's polar method: two draws for one logarithm, and no cosine."""
    filled = 0
    while filled < len(draw):
        first, second = 2 * rng.next() - 1, 2 * rng.next() - 1
        square = first * first + second * second
        if 0 < square < 1:
            scale = sqrt(-2 * log(square) / square)
            draw[filled] = first * scale
            draw[min(filled + 1, len(draw) - 1)] = second * scale
            filled += 2


def get_default_population_size(size: int) -> int:
    return 4 + int(3 * log(size))


def get_max_population_size(size: int) -> int:
    return max(get_default_population_size(size), min(_MAX_POPULATION_SIZE, 2**17 // size))


def create_population(box: Box, max_member_count: int) -> Population:
    size = len(box.axes)
    covariance_size = size if size <= _MAX_COVARIANCE_SIZE else 0
    return Population(
        np.zeros(1, _STATE)[0],
        np.zeros((8, size)),
        np.zeros((covariance_size, covariance_size)),
        np.zeros((covariance_size, covariance_size)),
        np.zeros(max_member_count),
        np.zeros(max_member_count),
        np.zeros(max_member_count, np.int64),
        np.zeros((max_member_count, size)),
        np.zeros((max_member_count, size)),
    )


def start_population(
    population: Population, box: Box, mean: FloatArray, sigma: float, member_count: int
) -> None:
    """Reset the distribution, with the standard learning rates of CMA-ES."""
    state, vectors, size = population.state, population.vectors, len(mean)
    vectors[_MEAN], vectors[_SCALES], vectors[_SIGMA_PATH], vectors[_PATH] = mean, 1.0, 0.0, 0.0
    vectors[_MIN_SCALES] = (
        (box.axes["integer"] & ~box.axes["log"]) * _MIN_INTEGER_STD / box.axes["span"]
    )
    population.covariance[:] = population.factor[:] = np.eye(len(population.factor))
    weights = log((member_count + 1) / 2) - np.log(np.arange(1, member_count + 1))
    positive_weights, negative_weights = weights[: member_count // 2], weights[member_count // 2 :]
    positive_weights /= positive_weights.sum()
    effective_size = 1 / float(positive_weights @ positive_weights)
    rank_one_rate = 2 / ((size + 1.3) ** 2 + effective_size)
    rank_mu_rate = min(
        1 - rank_one_rate,
        2 * (effective_size - 1.75 + 1 / effective_size) / ((size + 2) ** 2 + effective_size),
    )
    negative_sum = min(
        1 + rank_one_rate / rank_mu_rate, (1 - rank_one_rate - rank_mu_rate) / (size * rank_mu_rate)
    )
    negative_weights *= negative_sum / -negative_weights.sum()
    population.weights[:member_count] = weights
    state["member_count"], state["sigma"], state["effective_size"] = (
        member_count,
        sigma,
        effective_size,
    )
    state["rank_one_rate"], state["rank_mu_rate"] = rank_one_rate, rank_mu_rate
    state["scale_rate"] = 0.0 if len(population.factor) else min(1.0, rank_mu_rate * (size + 2) / 3)
    state["sigma_rate"] = rate = (effective_size + 2) / (size + effective_size + 5)
    state["damping"] = 1 + rate + 2 * max(0.0, sqrt((effective_size - 1) / (size + 1)) - 1)
    state["path_rate"] = (4 + effective_size / size) / (size + 4 + 2 * effective_size / size)
    state["generation"] = state["flat_count"] = 0
