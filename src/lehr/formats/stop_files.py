"""Reading the stops of a route from a file of any supported format."""

from collections.abc import Sequence

from lehr.formats.files import Source, decode_text, read_bytes
from lehr.formats.stop_tables import columns as col
from lehr.formats.stop_tables.pairs import split_coordinate_pairs
from lehr.formats.stop_tables.reader import parse_table_stops
from lehr.formats.stops import MATRIX_METRIC, MAX_STOPS, Stops
from lehr.formats.tables.body import MAX_TITLE_ROWS
from lehr.formats.tables.numbers import count_numbers
from lehr.formats.tables.rows import Table
from lehr.formats.tables.text import check_text_size, parse_table
from lehr.formats.tables.workbook import is_workbook, parse_workbook
from lehr.formats.tsplib import is_tsplib, parse_instance


def read_stops(
    path: Source,
    columns: Sequence[str],
    metric: str | None,
    sheet: str | None,
    encoding: str | None,
) -> Stops:
    """Read TSPLIB, a text table or a workbook, as identified by content and not by suffix."""
    data = read_bytes(path)
    if is_workbook(data):
        stops = _parse_workbook_stops(parse_workbook(data), sheet, columns, metric)
    elif sheet is not None:
        raise ValueError("the file is not a workbook, so it has no sheets")
    elif is_tsplib(text := decode_text(data, encoding)):
        stops = parse_instance(text)
    else:
        check_text_size(text, MAX_STOPS)
        stops = parse_table_stops(parse_table(text), columns, metric)
    if metric is not None and stops.metric == MATRIX_METRIC:
        raise ValueError("the file contains distances, so metric must not be given")
    if metric is not None and stops.metric == "GEO":
        raise ValueError("the file has TSPLIB GEO coordinates, so metric must not be given")
    return stops._replace(metric=metric or stops.metric)


def _parse_workbook_stops(
    tables: dict[str, Table], sheet: str | None, columns: Sequence[str], metric: str | None
) -> Stops:
    """Parse the one sheet of stops. Sheets of notes are skipped, but an invalid one raises."""
    sheet_names = ", ".join(map(repr, tables))
    if sheet is not None:
        tables = {name: tables[name] for name in tables if name.casefold() == sheet.casefold()}
        if not tables:
            raise ValueError(f"there is no sheet {sheet!r} among {sheet_names}")
    outcomes: dict[str, Stops | ValueError] = {}
    for name, table in tables.items():
        try:
            outcomes[name] = parse_table_stops(table, columns, metric)
        except ValueError as error:
            outcomes[name] = ValueError(f"sheet {name!r}: {error}")
    candidates = [
        name for name in tables if _has_matrix_or_axis_labels(tables[name], outcomes[name])
    ] or [name for name in tables if _has_numeric_rows(tables[name])]
    if len(candidates) > 1:
        raise ValueError(
            f"the sheets {', '.join(map(repr, candidates))} could contain stops: add --sheet NAME"
        )
    name = candidates[0] if candidates else max(tables, key=lambda name: len(tables[name].rows))
    if isinstance(stops := outcomes[name], ValueError):
        raise stops
    return stops._replace(source=f"{stops.source}; sheet {name!r}")


def _has_matrix_or_axis_labels(table: Table, outcome: Stops | ValueError) -> bool:
    if isinstance(outcome, Stops) and outcome.metric == MATRIX_METRIC:
        return True
    try:
        return any(
            col.find_axis_columns(row.cells)
            for row in split_coordinate_pairs(table).rows[:MAX_TITLE_ROWS]
        )
    except ValueError:  # invalid coordinates
        return True


def _has_numeric_rows(table: Table) -> bool:
    return sum(count_numbers(row) > 1 for row in table.rows[:MAX_TITLE_ROWS]) > 1
