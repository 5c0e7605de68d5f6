"""Inferring the coordinate columns of a table in which no label names them."""

import re
from string import ascii_lowercase

import numpy as np

from lehr.formats.stop_tables import columns as col
from lehr.formats.stop_tables.hemispheres import find_geographic_columns
from lehr.formats.stops import GREAT_CIRCLE
from lehr.formats.tables.body import SAMPLE_SIZE, Body

# fmt: off
_QUANTITY_WORDS = frozenset([
    "amount", "capacity", "cost", "demand", "duration", "kg", "load", "price", "priority", "profit",
    "quantity", "score", "service", "time", "value", "volume", "weight",
])
# fmt: on


def infer_roles(body: Body, metric: str | None, excluded: set[int]) -> col.Roles:
    columns = [k for k in range(body.column_count) if k not in body.index_columns]
    numeric = [k for k in columns if body.is_numeric(k)]
    has_text = any(any(body.get_sample(k)) for k in set(columns) - set(numeric))
    numeric = [k for k in numeric if k not in excluded]
    if body.has_full_header:
        numeric = [k for k in numeric if not col.is_identifier_label(body.labels[k])]
    if len(numeric) == 3 and body.is_counter(numeric[0]):
        del numeric[0]
    if len(numeric) != 2:
        are_axes = len(columns) == len(numeric) == 1 or _are_multidimensional_axes(body, numeric)
        if are_axes and metric != GREAT_CIRCLE and not has_text:
            return col.assign_axes(numeric)
        raise _create_column_count_error(body, len(numeric))
    if roles := find_geographic_columns(body, numeric):
        return roles
    # Weights and prices are two columns of numbers as well.
    if body.has_full_header and has_text and not _are_axis_labels(body, numeric):
        raise _create_unlabelled_error(body)
    if metric != GREAT_CIRCLE and (metric or not _has_location_names(body, numeric)):
        return col.assign_axes(numeric)
    values = np.abs(np.nan_to_num(body.read_numbers(numeric, below_thousand=True)))
    first, second = values.max(axis=0)
    could_be_degrees = max(first, second) <= 180 and min(first, second) <= 90 and (values % 1).any()
    if metric is None and not could_be_degrees:
        return col.assign_axes(numeric)
    if metric is None and max(first, second) <= 90:
        raise ValueError(
            f"the numbers could be degrees in either order, or x and y: {col.COLUMNS_HINT}"
        )
    axes = ("lon", "lat") if first > 90 >= second else ("lat", "lon")
    return dict(zip(axes, numeric, strict=True))


def _are_axis_labels(body: Body, columns: list[int]) -> bool:
    """Whether the labels form a series, such as A and B, v1 and v2, or posx and posy."""
    labels = [body.labels[column].casefold() for column in columns]
    stems = {re.sub(r"[\dxyz]", "", label) for label in labels}
    are_letters = max(map(len, labels)) == 1
    is_sequence = len(labels) == 2 or "".join(labels) in f"{ascii_lowercase} rgb"
    return len(stems) == 1 or (are_letters and is_sequence)


def _are_multidimensional_axes(body: Body, numeric: list[int]) -> bool:
    """Whether three or more columns are axes, not quantities, identifiers or an invalid matrix."""
    if len(numeric) < 3 or not body.has_full_header:
        return False
    labels = {body.labels[column] for column in numeric}
    if any(not body.is_numeric(k) and labels & set(body.get_sample(k)) for k in body.index_columns):
        return False
    values = body.read_numbers(numeric, below_thousand=False)
    is_fractional = np.count_nonzero(values[:SAMPLE_SIZE] % 1, axis=0) > 0
    has_quantity = any(_QUANTITY_WORDS.intersection(col.split_label(label)) for label in labels)
    if not _are_axis_labels(body, numeric) and (has_quantity or not is_fractional.all()):
        return False
    square = values[: len(numeric), : len(values)]
    is_matrix = abs(len(values) - len(numeric)) <= 1 and (
        not np.nan_to_num(square.diagonal()).any() or np.array_equal(square, square.T)
    )
    first = values[:, 0]
    is_identifier = not (first % 1).any() and (
        (len(first) > 3 and (np.diff(first) > 0).all())
        or (is_fractional[1:].all() and len(np.unique(first)) == len(first))
    )
    return not (is_matrix or is_identifier)


def _has_location_names(body: Body, numeric: list[int]) -> bool:
    column = col.find_name_column(body, [k for k in range(body.column_count) if k not in numeric])
    names = [] if column is None else body.get_sample(column)
    return 2 * sum(len(name) > 1 and not any(map(str.isdigit, name)) for name in names) > len(names)


def _create_column_count_error(body: Body, numeric_count: int) -> ValueError:
    if body.has_full_header and (numeric_count < max(2, body.row_count - 1)):
        return _create_unlabelled_error(body)
    if numeric_count < 2:
        return ValueError(f"{body.locate_row(0)}: there are fewer than two numeric columns")
    return ValueError(
        f"{body.row_count} rows of {numeric_count} numbers are not a square matrix with a zero "
        f"diagonal; if they are coordinates, {col.COLUMNS_HINT}"
    )


def _create_unlabelled_error(body: Body) -> ValueError:
    labels = ", ".join(repr(label[:30]) for label in body.labels[:12])
    return ValueError(
        f"no columns are labelled as coordinates among {labels}{', ...' * (len(body.labels) > 12)}"
        ": name them, as in --columns lat=LABEL,lon=LABEL or --columns x=LABEL,y=LABEL"
    )
