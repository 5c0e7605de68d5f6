"""Tables that contain the coordinates of stops."""

import numpy as np

from lehr.core.types import FloatArray
from lehr.formats.stop_tables import columns as col
from lehr.formats.stop_tables.angles import add_minutes_and_seconds, parse_angle
from lehr.formats.stop_tables.hemispheres import apply_hemispheres
from lehr.formats.stop_tables.totals import reject_summary_rows
from lehr.formats.stop_tables.units import check_coordinate_units, convert_to_degrees
from lehr.formats.stops import Stops
from lehr.formats.tables.body import Body


def parse_coordinates(body: Body, roles: col.Roles, skipped: set[int], metric: str | None) -> Stops:
    roles, metric = col.resolve_metric(roles, metric)
    axes = {axis: roles[axis] for axis in col.get_axes(roles)}
    is_geographic = "lat" in axes
    body.check_row_widths()
    other_columns = sorted(set(range(body.column_count)) - set(roles.values()))
    points = _read_points(body, axes)
    if np.isnan(points.min()):
        name_column = roles.get("name", col.find_name_column(body, other_columns))
        raise _create_missing_coordinate_error(body, axes, points, name_column)

    labelled_names = col.find_labelled_columns(body.labels, "name")[:1]
    excluded = {*skipped, *body.index_columns, *labelled_names}
    candidates = [column for column in other_columns if column not in excluded]
    check_coordinate_units(body, axes, candidates)
    if is_geographic:
        roles = roles | convert_to_degrees(body, axes, points, candidates)
        roles |= add_minutes_and_seconds(body, axes, points, candidates)
    roles = roles | apply_hemispheres(body, roles, points, candidates)

    unused = [column for column in other_columns if column not in roles.values()]
    if "name" not in roles and (name_column := col.find_name_column(body, unused)) is not None:
        roles["name"] = name_column
    names = body.get_cells(roles["name"]) if "name" in roles else None
    if names is not None and not any(names):
        raise ValueError("the column of names is empty")
    reject_summary_rows(body, points, names)
    if is_geographic:
        _check_degrees(body, points)
    source = ", ".join(
        f"{role} = {body.describe_column(roles[role])}"
        for role in sorted(roles, key=roles.__getitem__)
    )
    details = body.get_details(set(roles.values()))
    return Stops(points, metric, names, body.describe_source(source), details, is_geographic)


def _read_points(body: Body, axes: col.Roles) -> FloatArray:
    points = body.read_numbers(list(axes.values()), below_thousand="lat" in axes)
    for values, (axis, column) in zip(points.T, axes.items(), strict=True):
        if axis in ("lat", "lon") and len(rows := np.flatnonzero(np.isnan(values))):
            cells = body.get_cells(column)
            values[rows] = [parse_angle(cells[row], axis) for row in rows]
    return points


def _create_missing_coordinate_error(
    body: Body, axes: col.Roles, points: FloatArray, name_column: int | None
) -> ValueError:
    missing = np.isnan(points)
    row, position = np.argwhere(missing)[0]
    axis, column = list(axes.items())[position]
    message = body.describe_bad_cell(row, column, f"{axis} coordinate")
    if name_column is not None:
        message += f" for {body.get_cell(row, name_column)[:40]!r}"
    if other_count := missing.any(axis=1).sum() - 1:
        message += f", and {other_count:,} more row(s) have a missing coordinate"
    return ValueError(message)


def _check_degrees(body: Body, points: FloatArray) -> None:
    for row, axis in np.argwhere(np.abs(points) > (90, 360)):
        quantity, limit = [("latitude", 90), ("longitude", 180)][axis]
        raise ValueError(
            f"{body.locate_row(row)}: the {quantity} {points[row, axis]:g} is not between "
            f"-{limit} and {limit}; if the columns are swapped, {col.COLUMNS_HINT}"
        )
    is_zero = ~points.any(axis=1)
    if not 0 < is_zero.sum() < len(points) - 2:
        return
    nonzero_points = points[~is_zero]
    if (nonzero_points % 1).any() and 1.5 * np.ptp(nonzero_points, axis=0).max() < np.abs(
        nonzero_points[0]
    ).max():
        raise ValueError(
            f"{body.locate_row(int(is_zero.argmax()))} is at 0, 0, far from the other stops, as "
            "after failed geocoding: correct it or delete it"
        )
