"""The sign of a coordinate, where a label or another column gives its hemisphere."""

import re

import numpy as np

from lehr.core.types import FloatArray
from lehr.formats.stop_tables import columns as col
from lehr.formats.tables.body import Body

# fmt: off
_LETTER_BY_WORD = {
    word: letter
    for letter, words in {
        "N": "n north northern nord norte 北 北纬 北緯",
        "S": "s south southern sud süd sur sul 南 南纬 南緯",
        "E": "e east eastern est ost este leste 东 東 东经 東経",
        "W": "w west western ouest oeste ovest 西 西经 西経",
    }.items()
    for word in words.split()
}
# Labels of columns whose compass points are not hemispheres.
_UNRELATED_WORDS = frozenset([
    "area", "bearing", "category", "class", "district", "division", "entrance", "facing", "grade",
    "heading", "region", "side", "size", "status", "territory", "type", "wind", "wing", "zone",
])
# fmt: on
_SIGNS = {"+": 1, "1": 1, "+1": 1, "-": -1, "-1": -1}
_FLAG_WORDS = frozenset(["north", "south", "east", "west", "southern", "western", "sign"])
_FLAG_VALUES = frozenset(["", "0", "true", "false", "yes", "no", "y", "n", "x", *_SIGNS])
_ROLE_BY_AXIS = {"lat": "ns", "y": "ns", "lon": "ew", "x": "ew"}


def find_geographic_columns(body: Body, numeric: list[int]) -> col.Roles | None:
    """In a table without labels, the two numeric columns that are followed by hemispheres."""
    roles = {
        axis: column
        for column in numeric
        for axis in ("lat", "lon")
        if _contains_hemispheres(body, column + 1, axis)
    }
    return roles if len(roles) == len(numeric) == 2 else None


def apply_hemispheres(
    body: Body, roles: col.Roles, points: FloatArray, candidates: list[int]
) -> col.Roles:
    """Set the signs of `points`, and return the columns that were used."""
    axes = {axis: roles[axis] for axis in col.get_axes(roles) if axis in _ROLE_BY_AXIS}
    matching = {
        axis: [k for k in candidates if _contains_hemispheres(body, k, axis)] for axis in axes
    }
    adjacent = _find_adjacent_columns(roles, matching)
    used: col.Roles = {}
    for position, axis in enumerate(axes):
        values, role = points[:, position], _ROLE_BY_AXIS[axis]
        labelled = (k for k in candidates if _is_labelled_for(body, k, axis, k in matching[axis]))
        column = roles.get(role, next(labelled, adjacent.get(axis)))
        if column is not None:
            _apply_hemisphere_column(body, column, axis, values)
            used[role] = column
        elif not _apply_hemisphere_label(body, axes[axis], axis, values) and not (values < 0).any():
            for column in matching[axis]:
                _reject_ambiguous_column(body, column, axis)
    for column in set(candidates) - set(used.values()):
        is_flag = "lat" in axes and _is_hemisphere_flag(body, column)
        if (is_flag or _has_hemisphere_label(body, column)) and any(body.get_sample(column)):
            raise ValueError(
                f"{body.describe_column(column)} could give hemispheres: write them as N and S in "
                "a column ns, or as E and W in a column ew, or "
                + col.format_skip_hint(body, column)
            )
    return used


def _parse_compass_point(cell: str) -> str:
    """Parse `North` as `N`, and `SW` or `south-west` as `SW`. Empty for other text."""
    text = cell.casefold().strip("°. ")
    is_abbreviation = len(text) == 2 and text.isascii()
    words = list(text) if is_abbreviation else re.split(r"[-/, ]+", text)
    letters = [_LETTER_BY_WORD.get(word, "") for word in words]
    return "".join(letters) if all(letters) else ""


def _parse_sign(cell: str, axis: str) -> int:
    """1 or -1, or 0 if the cell names no hemisphere of the axis."""
    letters, (positive, negative) = _parse_compass_point(cell), col.HEMISPHERES[axis]
    return (positive in letters) - (negative in letters)


def _contains_hemispheres(body: Body, column: int, axis: str) -> bool:
    """Whether most non-empty cells are hemispheres of `axis`, and none is of only the other."""
    if body.is_numeric(column) or _UNRELATED_WORDS & set(col.split_label(body.get_label(column))):
        return False
    cells = [cell for cell in body.get_sample(column) if cell]
    # O is east in German and west in French, so the column must be selected and then rejected.
    invalid = [cell for cell in cells if not _parse_sign(cell, axis) and cell.upper() != "O"]
    return 2 * len(invalid) < len(cells) and not any(map(_parse_compass_point, invalid))


def _find_adjacent_columns(roles: col.Roles, matching: dict[str, list[int]]) -> col.Roles:
    """Find hemisphere columns that follow, or precede, both axes, regardless of labels."""
    following = {
        axis: 1 + roles.get(f"{axis} seconds", roles.get(f"{axis} minutes", roles[axis]))
        for axis in matching
    }
    for columns in (following, {axis: roles[axis] - 1 for axis in matching}):
        if all(column in matching[axis] for axis, column in columns.items()):
            return columns
    return {}


def _has_hemisphere_label(body: Body, column: int) -> bool:
    return not col.HEMISPHERE_WORDS.isdisjoint(col.split_label(body.get_label(column)))


def _is_hemisphere_flag(body: Body, column: int) -> bool:
    """Whether the column is a Boolean such as is_south."""
    words = set(col.split_label(body.get_label(column))) - {"is", *_ROLE_BY_AXIS}
    is_flag_label = len(words) == 1 and words <= _FLAG_WORDS
    return is_flag_label and set(map(str.casefold, body.get_sample(column))) <= _FLAG_VALUES


def _is_labelled_for(body: Body, column: int, axis: str, has_hemispheres: bool) -> bool:
    """Whether the label denotes the hemisphere of `axis`. "direction" alone is insufficient."""
    words, role = col.split_label(body.get_label(column)), _ROLE_BY_AXIS[axis]
    cells = set(body.get_sample(column)) - {""}
    is_text = bool(cells) and not body.is_numeric(column)
    if named_axes := col.find_axes_in_label(words):  # lat_dir, lon_sign
        is_direction = is_text and not col.DIRECTION_WORDS.isdisjoint(words)
        is_sign = "sign" in words or _has_hemisphere_label(body, column)
        is_named = role in map(_ROLE_BY_AXIS.get, named_axes)
        return is_named and (has_hemispheres or is_direction or is_sign)
    letters = "".join(_LETTER_BY_WORD.get(word, word) for word in words).casefold()
    if letters == role:  # ns, N/S, east_west
        return is_text or (bool(cells) and cells <= _SIGNS.keys())
    if letters == role[::-1]:
        return has_hemispheres
    return _has_hemisphere_label(body, column) and any(_parse_sign(cell, axis) for cell in cells)


def _apply_hemisphere_column(body: Body, column: int, axis: str, values: FloatArray) -> None:
    cells = body.get_cells(column)
    sign_by_cell = {cell: _SIGNS.get(cell) or _parse_sign(cell, axis) for cell in set(cells)}
    signs = np.array([sign_by_cell[cell] for cell in cells])
    for row in np.flatnonzero((signs == 0) & (values != 0)).tolist():
        expected = " or ".join(col.HEMISPHERES[axis])
        raise ValueError(body.describe_bad_cell(row, column, f"{axis} hemisphere", expected))
    for row in np.flatnonzero((signs > 0) & (values < 0)).tolist():
        raise ValueError(
            f"{body.locate_row(row)}: the {axis} coordinate {values[row]:g} is negative, "
            f"but its hemisphere is {cells[row]!r}"
        )
    values[(signs < 0) & (values > 0)] *= -1


def _apply_hemisphere_label(body: Body, column: int, axis: str, values: FloatArray) -> bool:
    """Negate the values under a label such as `Longitude (W)`, unless they are negative."""
    words = col.split_label(body.get_label(column))
    letters = {_LETTER_BY_WORD.get(word) for word in words}
    positive, negative = col.HEMISPHERES[axis]
    states_convention = positive in letters or not {"negative", "neg", "minus"}.isdisjoint(words)
    if axis not in ("lat", "lon") or negative not in letters or states_convention:
        return False
    if (values < 0).any() and (values > 0).any():
        raise ValueError(
            f"{body.describe_column(column)} is labelled {negative} but has values of both signs: "
            f"label it {axis}, with {negative} negative"
        )
    values[values > 0] *= -1
    return True


def _reject_ambiguous_column(body: Body, column: int, axis: str) -> None:
    signs = {_parse_sign(cell, axis) for cell in set(body.get_cells(column)) - {""}}
    if -1 in signs and 0 not in signs:
        raise ValueError(
            f"{body.describe_column(column)} could be the hemisphere of {axis}: "
            f"add --columns {_ROLE_BY_AXIS[axis]}={body.get_label(column) or column + 1}, or "
            + col.format_skip_hint(body, column)
        )
