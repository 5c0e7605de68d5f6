"""Units, scales and reference systems, where a label or another column gives them."""

import math
import re
from collections.abc import Collection

import numpy as np

from lehr.core.types import FloatArray
from lehr.formats.stop_tables import columns as col
from lehr.formats.tables.body import Body

# fmt: off
_LENGTH_UNITS = {
    word: words.split()[0]
    for words in [
        "m meter meters metre metres metros", "km kilometer kilometers kilometre kilometres kms",
        "cm centimeters centimetres", "mm millimeters millimetres", "um μm micron microns",
        "mi mile miles", "nm nmi", "ft foot feet", "yd yard yards", "inch inches in", "px pixels",
    ]
    for word in words.split()
}
_DEGREES_PER_UNIT = {
    word: factor
    for factor, words in {
        1.0: "° deg degree degrees", 180 / math.pi: "rad rads radian radians",
        0.9: "gon gradians", 1 / 60: "arcmin arcminutes",
        1 / 3600: "arcsec arcseconds", 1e-6: "microdegrees",
    }.items()
    for word in words.split()
}
_GENERIC_WORDS = frozenset([
    "angle", "coord", "coordinate", "coordinates", "coords", "dist", "distance", "map", "measure",
    "of", "position", "xy", "length",
])
# fmt: on
_SCALE_IN_LABEL = re.compile(
    r"(?<=[(\[*/\N{MULTIPLICATION SIGN}]) ?x?(10+)\b|(?:\b|_)(1e-?\d|x1000+|thousand|million)"
)
_PACKED_ANGLE = re.compile(r"\b(d{2,3} ?mm|dms\b)")
_REFERENCE_WORDS = frozenset(["crs", "epsg", "srid", "utm"])


def convert_to_degrees(
    body: Body, axes: col.Roles, points: FloatArray, candidates: list[int]
) -> col.Roles:
    """Scale `points` to degrees, and return the unit columns that were used."""
    used: col.Roles = {}
    for position, (axis, column) in enumerate(axes.items()):
        factors = _find_label_factors(body, column)
        unit_columns = [
            k
            for k in candidates
            if _is_unit_column(body, k, _DEGREES_PER_UNIT) and _applies_to_axis(body, k, axis)
        ]
        if unit_columns:
            # In lat,unit,lon,unit each axis has a separate unit column.
            unit_column = column + 1 if column + 1 in unit_columns else unit_columns[0]
            points[:, position] *= _read_angle_factors(body, unit_column)
            used[f"{axis} unit"] = unit_column
        elif factors:
            points[:, position] *= factors[0]
        else:
            _reject_radians_in_title(body, points[:, position])
    return used


def _find_label_factors(body: Body, column: int) -> list[float]:
    words = col.split_label(body.get_label(column))
    if _PACKED_ANGLE.search(" ".join(words)) and body.is_numeric(column):
        raise ValueError(
            f"{body.describe_column(column)} packs degrees and minutes into one number: write "
            "decimal degrees, or 48°51'24"
        )
    # Minutes are certainly an angle, not a duration, only in the coordinate's label.
    units = (f"arc{word}" if word in ("minutes", "seconds") else word for word in words)
    return [_DEGREES_PER_UNIT[unit] for unit in units if unit in _DEGREES_PER_UNIT]


def _read_angle_factors(body: Body, column: int) -> list[float]:
    factors = [_DEGREES_PER_UNIT.get(cell.casefold(), 0.0) for cell in body.get_cells(column)]
    if not all(factors):
        raise ValueError(body.describe_bad_cell(factors.index(0), column, "unit", "deg or rad"))
    return factors


def _reject_radians_in_title(body: Body, values: FloatArray) -> None:
    for row in body.title_rows:
        if "radian" in " ".join(row.cells).casefold() and np.abs(values).max() <= math.tau:
            raise ValueError(f"line {row.line} mentions radians: label the columns lat_rad,lon_rad")


def check_coordinate_units(body: Body, axes: col.Roles, candidates: list[int]) -> None:
    """Raise unless all coordinates share a unit, a scale and a reference system."""
    is_geographic = "lat" in axes
    labels = [body.get_label(column) for column in axes.values()]
    scales = {"".join(map("".join, _SCALE_IN_LABEL.findall(label.casefold()))) for label in labels}
    if len(scales | ({""} if is_geographic else set())) > 1:
        raise ValueError(f"the labels {labels!s:.200} give a scale: multiply the values by it")
    is_projected = any("easting" in label.casefold() for label in labels)
    for column in candidates:
        words = set(col.split_label(body.get_label(column)))
        is_reference = words & _REFERENCE_WORDS or (is_projected and words == {"zone"})
        if is_reference and not is_geographic and not col.find_axes_in_label(words):
            _check_single_zone(body, column)
    _reject_scale_columns(body, candidates)
    if not is_geographic:
        units = {unit: k for k in axes.values() if (unit := _find_length_unit(body.get_label(k)))}
        _check_single_length_unit(body, units, candidates)


def check_distance_units(body: Body, excluded: set[int]) -> None:
    """Raise if a column that is not `excluded` gives the rows of a matrix different units."""
    candidates = sorted(set(range(body.column_count)) - {*excluded, *body.index_columns})
    _check_single_length_unit(body, {}, candidates)


def _find_length_unit(label: str) -> str | None:
    words = col.split_label(label)
    # "in" is inches only at the end, unlike in "x in km".
    known = [
        word for word in words if word in _LENGTH_UNITS and (word != "in" or word == words[-1])
    ]
    return _LENGTH_UNITS[known[-1]] if known else None


def _check_single_length_unit(body: Body, units: dict[str, int], candidates: list[int]) -> None:
    """Raise if the length units differ. `units` maps each unit found so far to its column."""
    for column in candidates:
        if _is_unit_column(body, column, _LENGTH_UNITS):
            for cell in dict.fromkeys(map(str.casefold, body.get_cells(column))):
                units.setdefault(_LENGTH_UNITS.get(cell, cell), column)
    units.pop("", None)
    if len(units) > 1:
        (first, first_column), (second, column), *_ = units.items()
        hint = f", or {col.format_skip_hint(body, column)}" * (column in candidates)
        raise ValueError(
            f"the units differ, {first[:20]} in {body.describe_column(first_column)} and "
            f"{second[:20]} in {body.describe_column(column)}: convert to one unit{hint}"
        )


def _is_unit_column(body: Body, column: int, known_units: Collection[str]) -> bool:
    """Whether the column gives the coordinates' unit, unlike `radius_unit` or one of kg and pcs."""
    if body.is_numeric(column):
        return False
    words = set(col.split_label(body.get_label(column)))
    cells = {cell.casefold() for cell in body.get_sample(column)} - {""}
    known = {cell for cell in cells if cell in known_units}
    if words & (col.UNIT_WORDS | col.SCALE_WORDS):
        return bool(known) and _describes_coordinates(words)
    # Without a label, M may be a size, and IN and MI states.
    return known == cells and not (cells <= {"m"} or cells <= {"in", "mi"})


def _describes_coordinates(words: set[str]) -> bool:
    subject = words - col.UNIT_WORDS - col.SCALE_WORDS - _GENERIC_WORDS
    return all(word.isdigit() or col.find_axes_in_label([word]) for word in subject)


def _applies_to_axis(body: Body, column: int, axis: str) -> bool:
    named_axes = col.find_axes_in_label(col.split_label(body.get_label(column)))
    return not named_axes or axis in named_axes


def _reject_scale_columns(body: Body, candidates: list[int]) -> None:
    for column in candidates:
        words = set(col.split_label(body.get_label(column)))
        if not words & (col.SCALE_WORDS | col.UNIT_WORDS) or not _describes_coordinates(words):
            continue
        # Alone, "units" is a quantity to deliver, and "offset" may be a time zone.
        is_scale = words & col.SCALE_WORDS - {"offset"} or col.find_axes_in_label(words)
        has_factors = any(
            re.search(r"\d|thousand|million", cell) for cell in body.get_sample(column)
        )
        if is_scale and has_factors:
            values = body.read_numbers([column], below_thousand=False)
            if (values != (0 if "offset" in words else 1)).any():
                raise ValueError(
                    f"{body.describe_column(column)} could be a scale or offset of the "
                    f"coordinates: apply it to them, or {col.format_skip_hint(body, column)}"
                )


def _check_single_zone(body: Body, column: int) -> None:
    # The latitude bands of a UTM zone, such as 32T and 32U, share its coordinates.
    zones = {re.sub(r"(?<=\d) ?[P-RT-X]$", "N", cell) for cell in set(body.get_cells(column))}
    if len(zones - {""}) > 1:
        raise ValueError(
            f"{body.describe_column(column)} gives several reference systems: convert the "
            f"coordinates to one, or {col.format_skip_hint(body, column)}"
        )
