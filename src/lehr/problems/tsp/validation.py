"""Conversion and validation of the arguments of `TSP`."""

import difflib
import unicodedata
from collections.abc import Sized
from numbers import Integral

import numpy as np

from lehr.core.types import FloatArray
from lehr.formats.stops import MAX_MATRIX_STOPS, MAX_STOPS

SPHERICAL_METRICS = ("great-circle", "GEO")
_MAX_COORDINATE = 1e100


def is_symmetric(matrix: FloatArray) -> bool:
    """Compares blocks of rows, for cache locality and an early exit."""
    blocks = (slice(first, first + 64) for first in range(0, len(matrix), 64))
    return all(np.array_equal(matrix[b, b.start :], matrix[b.start :, b].T) for b in blocks)


def _convert_rows(values: object, name: str, max_rows: int, fill_value: float) -> FloatArray:
    if isinstance(values, Sized) and not hasattr(values, "toarray") and len(values) > max_rows:
        raise ValueError(f"{name} has {len(values):,} stops, above the limit of {max_rows:,}")
    # `np.array` drops the mask of a masked array, or of a list of masked rows.
    has_masked_rows = isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values))
    try:
        if has_masked_rows or np.ma.isMaskedArray(values):
            values = np.ma.array(values, dtype=float).filled(fill_value)
        rows = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be rows of numbers of equal length") from None
    if not rows.size:
        raise ValueError(f"{name} is empty, but a route needs at least one stop")
    return rows


def validate_points(points: object, metric: str) -> FloatArray:
    rows = _convert_rows(points, "points", MAX_STOPS, np.nan)
    rows = rows[:, None] if rows.ndim == 1 else rows
    is_spherical = metric in SPHERICAL_METRICS
    if rows.ndim != 2 or (is_spherical and rows.shape[1] != 2):
        expected = "(latitude, longitude)" if is_spherical else "coordinates"
        raise ValueError(
            f"points must have a row of {expected} for each stop, not shape {rows.shape}"
        )
    for stop, axis in np.argwhere(~(np.abs(rows) < _MAX_COORDINATE)):
        raise ValueError(
            f"points[{stop}] has the coordinate {rows[stop, axis]}, but each must be unmasked, "
            f"finite and below {_MAX_COORDINATE:g} in magnitude"
        )
    for stop in np.flatnonzero((np.abs(rows) > (90, 360)).any(axis=1)) if is_spherical else ():
        raise ValueError(
            f"points[{stop}] is {tuple(rows[stop].tolist())}, but must be a latitude from -90 to "
            "90 and a longitude from -360 to 360"
        )
    return rows


def validate_distances(matrix: object) -> FloatArray:
    rows = _convert_rows(matrix, "the distance matrix", MAX_MATRIX_STOPS, np.inf)
    if rows.ndim != 2 or rows.shape[0] != rows.shape[1]:
        raise ValueError(f"the distance matrix must be square, not of shape {rows.shape}")
    np.fill_diagonal(rows, 0)
    if not rows.min() > -np.inf:
        tail, head = np.argwhere(~(rows > -np.inf))[0]
        raise ValueError(
            f"the distance from stop {tail} to stop {head} is {rows[tail, head]}; "
            "use inf for a missing edge"
        )
    return rows


def resolve_stop(option: str, value: int | str | None, names: list[str]) -> int | None:
    """The index of the stop that `start` or `end` specifies by index or by name."""
    if value is None:
        return None
    if isinstance(value, str):
        return _find_stop_by_name(option, value, names)
    if isinstance(value, Integral) and not isinstance(value, bool) and 0 <= value < len(names):
        return int(value)
    raise ValueError(f"{option} must be a name or an index below {len(names)}, not {value!r}")


def _find_stop_by_name(option: str, name: str, names: list[str]) -> int:
    key = _normalize_name(name)
    matches = [stop for stop, other in enumerate(names) if other == name]
    matches = matches or [stop for stop, other in enumerate(names) if _normalize_name(other) == key]
    if len(matches) > 1:
        raise ValueError(
            f"{option} {name!r} is ambiguous: it could be stop {matches[0]} or {matches[1]}, "
            "so pass the index"
        )
    if matches:
        return matches[0]
    if key.isdecimal() and int(key) < len(names):
        return int(key)
    suggestions = difflib.get_close_matches(name, names[:10_000], 1)
    hint = f": did you mean {suggestions[0]!r}?" if suggestions else ""
    raise ValueError(f"{option} {name!r} is not one of the stops{hint}")


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
