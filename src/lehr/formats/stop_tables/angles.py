"""Angles in degrees, minutes and seconds, in one cell or in several columns."""

import re

import numpy as np

from lehr.core.types import FloatArray
from lehr.formats.stop_tables import columns as col
from lehr.formats.tables.body import Body
from lehr.formats.tables.numbers import ANGLE

# Empty, as under a merged cell, or only a prime. pandas appends .1 to a repeated label.
_BLANK_LABEL = re.compile(r"(['\"\u2032\u2033]+(\.1)?)?")
_PARTS = (("minutes", col.MINUTE_WORDS, 60), ("seconds", col.SECOND_WORDS, 3600))


def parse_angle(cell: str, axis: str) -> float:
    """Parse signed degrees from a cell such as `12.5 S` or `N 48° 51' 24"`. NaN if invalid."""
    if not (match := ANGLE.fullmatch(cell)):
        return np.nan
    hemisphere = (match["prefix"] or "").strip().upper() + (match["suffix"] or "").upper()
    parts = [float(part.replace(",", ".")) for part in re.findall(r"[\d.,]+", cell)]
    positive, negative = col.HEMISPHERES[axis]
    is_valid = (
        hemisphere in (("", negative) if match["minus"] else ("", positive, negative))
        and all(part < 60 for part in parts[1:])
        and all(part.is_integer() for part in parts[:-1])
    )
    degrees = sum(part / 60**rank for rank, part in enumerate(parts))
    sign = -1 if match["minus"] or hemisphere == negative else 1
    return sign * degrees if is_valid else np.nan


def add_minutes_and_seconds(
    body: Body, axes: col.Roles, points: FloatArray, candidates: list[int]
) -> col.Roles:
    """Add the columns of minutes and seconds to `points`, and return those that were used."""
    used: col.Roles = {}
    degrees, previous = points.copy(), axes
    for part, words, divisor in _PARTS:
        previous = _find_part_columns(body, previous, words, candidates)
        for axis, column in previous.items():
            position = list(axes).index(axis)
            values = _read_part(body, column, f"{axis} {part}")
            fraction = np.abs(degrees[:, position]) % 1
            if not fraction.any():
                points[:, position] += np.copysign(values / divisor, degrees[:, position])
                used[f"{axis} {part}"] = column
            elif part == "minutes" and not np.allclose(60 * fraction, values, atol=1.01):
                raise ValueError(
                    f"{body.describe_column(column)} contains minutes, but "
                    f"{body.describe_column(axes[axis])} is not in integer degrees: "
                    + col.format_skip_hint(body, column)
                )
    return used


def _find_part_columns(
    body: Body, previous: col.Roles, words: frozenset[str], candidates: list[int]
) -> col.Roles:
    """Find columns labelled with an axis (`lat_min`), or following both (`lat,min,lon,min`)."""
    labels = {k: set(col.split_label(body.get_label(k))) for k in candidates}
    if any("max" in label and col.find_axes_in_label(label) for label in labels.values()):
        words = words - {"min"}  # lat_min is a lower bound
    named: col.Roles = {}
    following: col.Roles = {}
    for axis, previous_column in previous.items():
        expected_words = words.union(col.split_label(body.get_label(previous_column)))
        for column, label in labels.items():
            # Unlike lat_error_m, the label has only the axis, the part, and a suffix from pandas.
            other_words = {word for word in label - expected_words if not word.isdigit()}
            is_part = label & words and all(col.find_axes_in_label([word]) for word in other_words)
            is_blank = body.labels and _BLANK_LABEL.fullmatch(body.get_label(column))
            if is_part and axis in col.find_axes_in_label(label):
                named.setdefault(axis, column)
            elif (
                (is_part or is_blank) and column == previous_column + 1 and body.is_numeric(column)
            ):
                following[axis] = column
    return following | named if len(following | named) == 2 else named


def _read_part(body: Body, column: int, quantity: str) -> FloatArray:
    values = body.read_numbers([column], below_thousand=True)[:, 0]
    for row in np.flatnonzero(~((values >= 0) & (values <= 60))).tolist():
        raise ValueError(body.describe_bad_cell(row, column, f"{quantity} value", "from 0 to 60"))
    return values
