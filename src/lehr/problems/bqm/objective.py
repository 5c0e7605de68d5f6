"""The weights of a binary quadratic problem, and the exact evaluation of its solutions."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lehr.core.protocols import ProblemSpec
from lehr.core.ranking import Solution
from lehr.core.types import FloatArray
from lehr.formats.tables.frames import convert_labelled_series
from lehr.problems.bqm.entries import MatrixEntries, parse_real_array
from lehr.problems.bqm.graph import Terms
from lehr.problems.bqm.precision import estimate_drift, split_levels


class QuadraticObjective(ProblemSpec):
    """A quadratic function of variables that are each `low` or 1. `x[k]` is that of `labels[k]`."""

    low = 0
    is_flip_symmetric = False  # whether flipping every variable gives the same solution
    _constant = 0.0

    def __init__(self, pairs: MatrixEntries, linear: FloatArray) -> None:
        self._pairs, self._linear, self.size = pairs, linear, pairs.size
        self.labels: Sequence[Hashable] = pairs.labels or range(pairs.size)

    def get_weights(self) -> Terms:
        """Return the input weights: of variables that are `low` or 1, or of the edges of a cut."""
        return Terms(self._constant, self._linear, *self._pairs[1:4])

    def _convert_to_spins(self, weights: Terms) -> Terms:
        if self.low < 0:
            return weights
        quarters = weights.couplings / 4
        linear = weights.linear / 2 + np.bincount(weights.tails, quarters, self.size)
        linear += np.bincount(weights.heads, quarters, self.size)
        constant = weights.constant + weights.linear.sum() / 2 + quarters.sum()
        return weights._replace(constant=constant, linear=linear, couplings=quarters)

    def compute_terms(self) -> Terms:
        """Compute the cost to minimise, in spins that are +1 where a variable is 1."""
        return self._convert_to_spins(self.get_weights())

    def split_terms(self) -> tuple[Terms, ...]:
        """Compute the terms of each level. It splits first, since the conversion sums weights."""
        return tuple(map(self._convert_to_spins, self._weight_levels))

    @cached_property
    def _weight_levels(self) -> tuple[Terms, ...]:
        return split_levels(self.get_weights())

    def _estimate_drift(self) -> float:
        weights = self.get_weights()
        costs = self._get_cost_sign() * np.concatenate([weights.linear, weights.couplings])
        max_decrease = np.abs(costs if self.low < 0 else np.minimum(costs, 0)).sum()
        return estimate_drift(weights, len(self._weight_levels), max_decrease)

    def value(self, x: ArrayLike | Mapping[Hashable, int]) -> float:
        """Compute the objective value of a solution.

        Parameters
        ----------
        x : array_like or dict
            A solution: a vector in the order of `labels`, or a dict by label.

        Returns
        -------
        float
            The value that `result.fun` has for `x`.

        Raises
        ------
        ValueError
            If `x` has the wrong length, or a value outside the domain of the variables.
        """
        values = self.validate_solution("x", x)
        factors = self._compute_pair_factors(values[self._pairs.rows], values[self._pairs.columns])
        return math.fsum(
            level.constant + (np.sum(level.linear * values) + np.sum(level.couplings * factors))
            for level in self._weight_levels
        )

    def _compute_pair_factors(
        self, first: NDArray[np.int8], second: NDArray[np.int8]
    ) -> NDArray[np.int8 | np.bool_]:
        return first * second

    def assignment(self, x: ArrayLike | Mapping[Hashable, int]) -> dict[Hashable, int]:
        """Convert a solution to a dict by label.

        Parameters
        ----------
        x : array_like or dict
            A solution: a vector in the order of `labels`, or a dict by label.

        Returns
        -------
        dict
            The value of each variable, in the order of `labels`.

        Raises
        ------
        ValueError
            If `x` has the wrong length, or a value outside the domain of the variables.
        """
        return dict(zip(self.labels, self.validate_solution("x", x).tolist(), strict=True))

    def validate_solution(self, name: str, x: object) -> NDArray[np.int8]:
        """Convert a vector or a dict by label to int8. `name` is the argument's, for errors."""
        if isinstance(x := convert_labelled_series(x), Mapping):
            x = [x.get(label, np.nan) for label in self.labels]
        values = parse_real_array(name, x, masked_value=np.nan)
        if values.shape != (self.size,) or ((values != 1) & (values != self.low)).any():
            raise ValueError(f"{name} must have {self.size} values, each {self.low} or 1")
        return values.astype(np.int8)

    def _get_identity(self) -> dict[str, object]:
        return {"weights": self.compute_terms()}

    def _build_fallback(self, x0: object) -> Solution:
        x = np.ones(self.size, int) if x0 is None else self.validate_solution("x0", x0).astype(int)
        return Solution(x, self._get_cost_sign() * self.value(x), 0.0)
