"""The stops of a route, as parsed from a file or a data frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lehr.core.types import FloatArray

MAX_STOPS, MAX_MATRIX_STOPS = 2_000_000, 20_000
MATRIX_METRIC, GREAT_CIRCLE = "matrix", "great-circle"


class Stops(NamedTuple):
    """`values` are distances if `metric` is MATRIX_METRIC, and otherwise coordinates."""

    values: FloatArray
    metric: str
    names: list[str] | None
    source: str  # the columns, rows and sheet that were used
    details: Sequence[tuple[str, list[str]]] = ()  # the label and cells of each unused column
    is_geographic: bool = False  # the coordinates are (latitude, longitude), for any metric


def mirror_triangle(distances: FloatArray, order: NDArray[np.intp]) -> bool:
    """If one triangle is all 0 or NaN, overwrite it with the other and return True.

    The triangles are those of the matrix with its stops in `order`.
    """
    for stops in (order, order[::-1]):
        entries = [(stop, stops[rank + 1 :]) for rank, stop in enumerate(stops)]
        if not any(
            (np.abs(distances[stop, later_stops]) > 0).any() for stop, later_stops in entries
        ):
            # Zeros opposite empty cells are data, not padding.
            if all(np.isnan(distances[later_stops, stop]).all() for stop, later_stops in entries):
                continue
            for stop, later_stops in entries:
                distances[stop, later_stops] = distances[later_stops, stop]
            return True
    return False
