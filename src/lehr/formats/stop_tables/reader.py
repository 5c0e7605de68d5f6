"""Entry points for tables of stops. Text files, workbooks and data frames share `_parse_body`."""

from collections.abc import Sequence
from typing import Any

from lehr.formats.stop_tables import columns as col
from lehr.formats.stop_tables.coordinates import parse_coordinates
from lehr.formats.stop_tables.distances import find_matrix_layout, parse_matrix
from lehr.formats.stop_tables.header import find_body
from lehr.formats.stop_tables.pairs import split_coordinate_pairs
from lehr.formats.stop_tables.unlabelled import infer_roles
from lehr.formats.stops import MATRIX_METRIC, MAX_MATRIX_STOPS, MAX_STOPS, Stops
from lehr.formats.tables.body import MAX_TITLE_ROWS, Body
from lehr.formats.tables.frame_body import FrameBody
from lehr.formats.tables.rows import Table


def parse_table_stops(table: Table, columns: Sequence[str], metric: str | None) -> Stops:
    has_selected_axes = col.selects_axes(columns)
    body = find_body(
        table if has_selected_axes else split_coordinate_pairs(table), has_selected_axes
    )
    return _parse_body(body, columns, metric)


def parse_frame_stops(frame: Any, columns: Sequence[str], metric: str | None) -> Stops:
    limit = MAX_MATRIX_STOPS if metric == MATRIX_METRIC else MAX_STOPS
    if len(frame) > limit:
        raise ValueError(f"{len(frame):,} stops are more than the limit of {limit:,}")
    if not (len(frame) and len(frame.columns)):
        raise ValueError("a route needs at least one stop")
    body = FrameBody(frame)
    if metric != MATRIX_METRIC and not col.selects_axes(columns) and _has_coordinate_pairs(body):
        return parse_table_stops(body.format_table(), columns, metric)
    return _parse_body(body, columns, metric)


def _has_coordinate_pairs(body: FrameBody) -> bool:
    if all(body.is_numeric(k) or k in body.index_columns for k in range(body.column_count)):
        return False
    sample = body.format_table(slice(MAX_TITLE_ROWS))
    return split_coordinate_pairs(sample) is not sample


def _parse_body(body: Body, columns: Sequence[str], metric: str | None) -> Stops:
    roles, skipped = col.parse_selection(columns, body)
    is_matrix = metric == MATRIX_METRIC
    if is_matrix and roles:
        raise ValueError("columns selects coordinates, which a matrix of distances does not have")
    if not col.selects_axes(columns):
        labels = [label if k not in skipped else "" for k, label in enumerate(body.labels)]
        labelled_roles = None if is_matrix else col.find_axis_columns(labels)
        if not roles and (layout := find_matrix_layout(body, bool(labelled_roles), is_matrix)):
            if metric not in (None, MATRIX_METRIC):
                raise ValueError("the table contains distances, so metric must not be given")
            return parse_matrix(body, layout, skipped)
        roles |= labelled_roles or infer_roles(body, metric, {*roles.values(), *skipped})
    return parse_coordinates(body, roles, skipped, metric)
