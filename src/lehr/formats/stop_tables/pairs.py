"""Tables in which one cell contains both coordinates, as map services export them."""

import re

from lehr.formats.stop_tables import columns as col
from lehr.formats.tables.body import MAX_TITLE_ROWS
from lehr.formats.tables.numbers import UNAMBIGUOUS_PAIR, count_numbers
from lehr.formats.tables.rows import Row, Table

_MAX_SEARCHED_COLUMNS = 200  # a wider table is a matrix
_NUMBER = r"(-?\d+(?:\.\d*)?)°?"
# Without a point or a space, the cell is one number with a decimal comma.
_PAIR = re.compile(
    rf"(?=.*[. ])(?:POINT *)?[(\[]?{_NUMBER}(?: *[,;] *| +){_NUMBER}[)\]]?",
    re.ASCII | re.IGNORECASE,
)
_LABEL = re.compile(
    r"[ck]oord|gps|lat\w*\W*l[on]|l[on]\w*\W*lat|location|geo|wkt|\bx\W*y\b", re.IGNORECASE
)
_LONGITUDE_FIRST = re.compile("(lon|lng).*lat", re.IGNORECASE)


def split_coordinate_pairs(table: Table) -> Table:
    """Move the coordinates of pairs into two trailing columns. Without pairs, return `table`."""
    leading_rows = table.rows[:MAX_TITLE_ROWS]
    text_rows = [row for row in leading_rows if not count_numbers(row)]
    has_axis_labels = any(col.find_axis_columns(row.cells) for row in text_rows)
    if has_axis_labels or not (found := _find_pair_column(leading_rows, text_rows)):
        return table
    header, column = found
    titles = [row for row in leading_rows if row.line < header.line]
    rows = [
        row
        for row in table.rows
        if row.line > header.line and row.cells != header.cells and not _is_comment(row)
    ]
    pairs = [_split_pair(row, column) for row in rows]
    axes = _infer_axis_order(header.get_cell(column), rows[0].get_cell(column), pairs)
    in_radians = not {"rad", "radians"}.isdisjoint(col.split_label(header.get_cell(column)))
    labels = tuple(f"{axis}{' (rad)' * in_radians} in column {column + 1}" for axis in axes)
    width = max(len(row.cells) for row in [header, *rows])
    split_rows = []
    for row, new_cells in zip([header, *rows], [labels, *pairs], strict=True):
        cells = [row.get_cell(k) if k != column else "" for k in range(width)]
        split_rows.append(Row(row.line, [*cells, *new_cells]))
    return Table(titles + split_rows, None)


def _find_pair_column(leading_rows: list[Row], text_rows: list[Row]) -> tuple[Row, int] | None:
    """Find the header, which is an empty row if absent, and the column of the pairs."""
    width = max((len(row.cells) for row in leading_rows), default=0)
    for column in range(min(_MAX_SEARCHED_COLUMNS, width)):
        pair_rows = [row for row in leading_rows if _PAIR.fullmatch(row.get_cell(column))]
        headers = [
            row
            for row in text_rows
            if pair_rows
            and row.line < pair_rows[0].line
            and row.get_cell(column)
            and (len(row.cells) > 1 or len(pair_rows[0].cells) == 1)
        ]
        if labelled := [row for row in headers if _LABEL.search(row.get_cell(column))]:
            return labelled[0], column
        unambiguous_count = sum(
            bool(UNAMBIGUOUS_PAIR.match(row.get_cell(column))) for row in pair_rows
        )
        if 2 * unambiguous_count > sum(len(row.cells) > 1 for row in leading_rows) - len(headers):
            return headers[0] if headers else Row(0, []), column
    return None


def _is_comment(row: Row) -> bool:
    return len(row.cells) == 1 and row.cells[0].startswith("#")


def _split_pair(row: Row, column: int) -> tuple[str, ...]:
    if pair := _PAIR.fullmatch(cell := row.get_cell(column)):
        return pair.groups()
    raise ValueError(f"line {row.line}, column {column + 1}: {cell[:40]!r} is not two coordinates")


def _infer_axis_order(label: str, example: str, pairs: list[tuple[str, ...]]) -> tuple[str, str]:
    if re.search(r"\bx\W*y\b", label, re.IGNORECASE):
        return "x", "y"
    first, second = (max(abs(float(pair[axis_index])) for pair in pairs) for axis_index in (0, 1))
    is_longitude_first = example.upper().startswith("POINT") or _LONGITUDE_FIRST.search(label)
    return ("lon", "lat") if is_longitude_first or first > 90 >= second else ("lat", "lon")
