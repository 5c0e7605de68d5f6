"""The search space of an `Unmix`."""

from collections.abc import Callable
from functools import cached_property, partial
from math import inf

import numpy as np

from lehr.core.capabilities import (
    CrossoverOperator,
    HasCrossover,
    HasDefaultMethod,
    HasRandomStates,
    HasStateKeys,
)
from lehr.core.protocols import SearchSpace
from lehr.core.ranking import Solution
from lehr.core.types import FloatArray, IntArray
from lehr.methods.anneal import Anneal
from lehr.methods.neighbour_sampling import AnnealAndSampleNeighbours
from lehr.problems.unmix.losses import (
    Loss,
    ResidualLoss,
    build_mixture_data,
    build_thinning_data,
    create_thinning_loss,
)
from lehr.problems.unmix.moves import EVALUATE_MIXTURE, Mixture, Replacements
from lehr.problems.unmix.validation import validate_counts

_MAX_RELAXATION_PARTS = 1000  # least squares is cubic in the number of parts
# Evaluations per variable are _ROUNDING_ERROR_EVALS times the sixth power of the relaxation's
# rounding error. A run below _MIN_COOLING_EVALS stays near its start, and needs no cooling.
_ROUNDING_ERROR_EVALS, _MIN_EVALS, _MIN_COOLING_EVALS, _MAX_EVALS = 16_000, 2, 30, 800
_MAX_DEFAULT_OPERATIONS = 10**9  # array elements processed in a run with no budget


class MixtureSpace(
    HasCrossover, HasDefaultMethod, HasRandomStates, HasStateKeys, SearchSpace[Mixture]
):
    compiled = needs_final_rescoring = True
    state_format = "mixture"
    target_tolerance = 1e-11

    def __init__(
        self,
        parts: FloatArray,
        observed: FloatArray,
        total_count: int,
        loss_name: str,
        weight: float,
        replace_count: int,
    ) -> None:
        self._total_count, self._replace_count = total_count, replace_count
        self._loss_name, self._weight = loss_name, weight
        self.size = min(total_count, len(parts)) if len(parts) > 1 else 0
        if loss_name == "thinning":
            self._data = build_thinning_data(parts, observed)
        else:
            self._data = build_mixture_data(parts, observed, np.ones(parts.shape[1]))
        self._initial_counts, self._rounding_error = None, inf
        if (relaxed_counts := self._solve_relaxation()) is not None:
            self._initial_counts = _round_counts(relaxed_counts, total_count)
            self._rounding_error = float(np.abs(relaxed_counts - self._initial_counts).max())

    @cached_property
    def _evaluate_mixture(self) -> Callable[[Mixture], float]:
        loss = self._create_loss()
        return partial(EVALUATE_MIXTURE.compile_for(loss, self._create_mixture(0)), loss)

    def _create_loss(self) -> Loss:
        if self._loss_name == "thinning":
            return create_thinning_loss(self._data, self._total_count)
        is_squared = self._loss_name == "squared"
        return ResidualLoss(self._data, 1.0 if is_squared else self._weight, is_squared)

    def _solve_relaxation(self) -> FloatArray | None:
        """Real-valued least-squares counts scaled to the total, or None if underdetermined."""
        _, observed, gram, products = self._data
        if len(gram) > min(len(observed), _MAX_RELAXATION_PARTS) or not products.any():
            return None
        try:
            counts = np.linalg.solve(gram, products)
        except np.linalg.LinAlgError:
            return None
        return counts * (self._total_count / counts.sum()) if counts.sum() > 0 else None

    def _create_mixture(self, counts: IntArray | int) -> Mixture:
        part_count, bin_count = self._data.parts.shape
        return Mixture(
            np.full(part_count, counts, np.int64), np.zeros(bin_count), np.zeros(part_count)
        )

    def create_state(self, generator: np.random.Generator) -> Mixture:
        if self._initial_counts is None:
            return self.create_random_state(generator)
        return self._create_mixture(self._initial_counts)

    def create_random_state(self, generator: np.random.Generator) -> Mixture:
        probabilities = generator.dirichlet(np.ones(len(self._data.parts)))
        return self._create_mixture(generator.multinomial(self._total_count, probabilities))

    def encode_solution(self, x0: object) -> Mixture:
        self._rounding_error = inf  # the run does not start from the relaxation
        return self._create_mixture(
            validate_counts("x0", x0, len(self._data.parts), self._total_count)
        )

    def decode_state(self, state: Mixture) -> IntArray:
        return state.counts

    def score(self, state: Mixture) -> Solution:
        return Solution(state, self._evaluate_mixture(state), 0.0)

    def create_moves(self) -> Replacements:
        return Replacements(self._create_loss(), self._replace_count, self._create_mixture(0))

    def create_crossover(self) -> CrossoverOperator:
        return CrossoverOperator(
            self.create_moves(),
            population_size=30,
            mutation_count=1,
            initial_move_count=2 * self.size,
        )

    def get_default_evals(self) -> int:
        part_count, bin_count = self._data.parts.shape
        evals = _MAX_EVALS * self.size * (part_count if self._initial_counts is None else 1)
        return max(2000, min(evals, _MAX_DEFAULT_OPERATIONS // (10 * part_count + 20 * bin_count)))

    def compute_key(self, state: Mixture) -> bytes:
        return state.counts.tobytes()

    def create_default_method(self) -> AnnealAndSampleNeighbours:
        evals_per_variable = max(_ROUNDING_ERROR_EVALS * self._rounding_error**6, _MIN_EVALS)
        if evals_per_variable < _MAX_EVALS and self._loss_name == "thinning":
            method = Anneal(1.0, 1.0) if evals_per_variable < _MIN_COOLING_EVALS else Anneal()
            return AnnealAndSampleNeighbours(method, int(evals_per_variable * self.size))
        return AnnealAndSampleNeighbours(Anneal(), self.get_default_evals())


def _round_counts(relaxed_counts: FloatArray, total_count: int) -> IntArray:
    """Integer counts that sum to `total_count`, by the largest remainder method."""
    quotas = np.maximum(relaxed_counts, 0)
    quotas *= total_count / (quotas.sum() or 1)
    counts = quotas.astype(np.int64)
    counts[np.argsort(counts - quotas)[: total_count - counts.sum()]] += 1
    return counts
