"""`Unmix`: the counts of parts that best explain a histogram."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lehr.core.budget import Budget, exclude_compilation
from lehr.core.options import validate_integer_option, validate_positive_option
from lehr.core.protocols import ProblemSpec, Space
from lehr.core.types import FloatArray
from lehr.problems.unmix.validation import validate_array, validate_counts

LOSSES = ("thinning", "squared", "asymmetric")
MAX_PARTS, MAX_SIZE = 5_000, 10**9
_MIN_SCALE = 1e-100  # below which squared errors can underflow


class Fit(NamedTuple):
    """The histogram that a solution predicts.

    Attributes
    ----------
    total : ndarray
        The sum of the selected parts, `x @ parts`.
    survival : float
        The fraction of `total` that was observed. It is 1 unless `loss="thinning"`.
    """

    total: FloatArray
    survival: float


class Unmix(ProblemSpec):
    """Select `size` parts, with repetition, whose sum best explains a histogram.

    `result.x` is the integer count of each part.

    Parameters
    ----------
    parts : array_like or sparse array of shape (part_count, bin_count)
        One non-negative histogram per part.
    observed : array_like of shape (bin_count,)
        The histogram to explain. Non-negative for `loss="thinning"`.
    size : int
        The sum of the counts.
    loss : {"thinning", "squared", "asymmetric"}, default "thinning"
        "thinning" is the negative log-likelihood if an unknown fraction of the counts was lost
        and none was added. "squared" is the squared error. "asymmetric" is, per bin, `weight`
        times the squared deficit of the sum, plus its excess.
    weight : float, default 10000
        The weight of a deficit, for `loss="asymmetric"`.
    replace : {1, 2}, optional
        The number of parts that each move replaces. The default is a random choice per move.

    Raises
    ------
    ValueError
        If the shapes disagree, or an entry or an option is out of range.
    TypeError
        If `size`, `weight` or `replace` is not a number.
    """

    def __init__(
        self,
        parts: ArrayLike,
        observed: ArrayLike,
        size: int,
        *,
        loss: str = "thinning",
        weight: float = 10_000,
        replace: int | None = None,
    ) -> None:
        if loss not in LOSSES:
            raise ValueError(f"loss must be {', '.join(map(repr, LOSSES))}, not {loss!r}")
        # The attribute names are the keys of the checkpoint fingerprint.
        self.loss, self.weight = loss, validate_positive_option("weight", weight)
        self.size = validate_integer_option("size", size, 0, MAX_SIZE)
        self.replace = (
            None if replace is None else validate_integer_option("replace", replace, 1, 2)
        )
        self.parts = validate_array("parts", parts, 2, is_signed=False)
        self.observed = validate_array("observed", observed, 1, is_signed=loss != "thinning")
        part_count, bin_count = self.parts.shape
        if bin_count != len(self.observed):
            hint = ": transpose parts" if part_count == len(self.observed) else ""
            raise ValueError(
                f"each part has {bin_count} bins, but observed has {len(self.observed)}{hint}"
            )
        if loss != "thinning" and 0 < self.parts.max() < _MIN_SCALE:
            raise ValueError(
                f"every entry of parts is below {_MIN_SCALE}: rescale parts and observed"
            )
        if part_count > MAX_PARTS:
            raise ValueError(f"parts has {part_count:,} rows, above the limit of {MAX_PARTS:,}")

    def fit(self, x: ArrayLike) -> Fit:
        """Return the histogram that a solution predicts.

        Parameters
        ----------
        x : array_like of int
            The count of each part, such as `result.x`.

        Returns
        -------
        Fit
            The named tuple `(total, survival)`.

        Raises
        ------
        ValueError
            If `x` is not one non-negative integer per part, with a sum of `size`.
        """
        total = validate_counts("x", x, len(self.parts), self.size) @ self.parts
        if self.loss != "thinning" or not total.any():
            return Fit(total, 1.0)
        return Fit(total, float(np.minimum(self.observed, total).sum() / total.sum()))

    def _create_space(self, jit: bool, budget: Budget) -> Space:
        with exclude_compilation():
            from lehr.problems.unmix.space import MixtureSpace

        return MixtureSpace(
            self.parts, self.observed, self.size, self.loss, self.weight, self.replace or 0
        )
