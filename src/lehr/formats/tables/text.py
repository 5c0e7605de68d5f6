"""Delimited text: size limits, separator detection and splitting into rows."""

import csv
import io
import re
from collections import Counter
from itertools import islice

from lehr.formats.tables.numbers import UNAMBIGUOUS_PAIR, count_numbers, is_number
from lehr.formats.tables.rows import Row, Table, create_row

WHITESPACE = " "  # as a separator, any run of spaces and tabs
MAX_LINE_LENGTH = 1_000_000
_SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 200, 500_000
_MIN_INTERNED_ROW_WIDTH, _MAX_INTERNED_CELLS = 101, 200_000
_MAX_EXTRA_ROWS = 1000  # titles and comments


def check_text_size(text: str, max_rows: int) -> None:
    """Enforce the line and row limits before splitting costs time and memory."""
    # Every line over the limit contains one of these offsets.
    for offset in range(0, len(text), MAX_LINE_LENGTH // 2):
        search_end = min(len(text), offset + 2 * MAX_LINE_LENGTH)
        start, end = text.rfind("\n", 0, offset), text.find("\n", offset, search_end)
        if (search_end if end < 0 else end) - start > MAX_LINE_LENGTH + 1:
            line = text.count("\n", 0, offset) + 1
            raise ValueError(
                f"line {line} is longer than the limit of {MAX_LINE_LENGTH:,} characters"
            )
    max_lines, line_count = max_rows + _MAX_EXTRA_ROWS, text.count("\n")
    excess_rows = islice(re.finditer(r"[^\s,;|].*", text), max_lines, None)
    if line_count > 4 * max_lines or (line_count > max_lines and any(excess_rows)):
        raise ValueError(f"the table has more rows than the limit of {max_rows:,}")


def parse_table(text: str) -> Table:
    """Split `text` at the separator that yields the most rows of numeric cells."""
    scores = {separator: _score_separator(text, separator) for separator in _SEPARATORS}
    best = max(_SEPARATORS, key=scores.__getitem__)
    if not scores[best][0]:
        best = next((mark for mark in _SEPARATORS[:4] if _has_header(text, mark)), best)
    # Commas and spaces also occur inside numbers and names, so the others take precedence.
    preferred = (mark for mark in _SEPARATORS[:3] if 2 * scores[mark][0] >= scores[best][0] > 0)
    separator = next(preferred, best)
    # The exception is a separator that occurs only inside cells, and so not in the header.
    is_comma_plausible = 2 * scores[","][0] > scores[best][0]
    if is_comma_plausible and _has_header(text, ",") and not _has_header(text, separator):
        separator = ","
    return Table(_split_rows(text, separator, None), separator)


def join_split_names(rows: list[Row], width: int | None) -> None:
    """Rejoin, in place, multi-word names that a whitespace separator split into several cells."""
    if width is None:
        widths = (
            count_numbers(row) + (_find_first_text_cell(row) < len(row.cells))
            for row in rows[:_SAMPLE_ROWS]
        )
        width = Counter(widths).most_common(1)[0][0]
    for row in rows:
        if len(row.cells) > width:
            start = _find_first_text_cell(row)
            words = row.cells[start : start + len(row.cells) - width + 1]
            if words and all(word.isdigit() or not is_number(word) for word in words):
                row.cells[start : start + len(words)] = [" ".join(words)]


def _find_first_text_cell(row: Row) -> int:
    return next((k for k, cell in enumerate(row.cells) if not is_number(cell)), len(row.cells))


def _has_header(text: str, separator: str) -> bool:
    """Whether an early row without numbers has the maximum width."""
    rows = _sample_rows(text, separator)
    width = max((len(row.cells) for row in rows), default=0)
    return any(len(row.cells) == width > 1 and not count_numbers(row) for row in rows[:10])


def _sample_rows(text: str, separator: str) -> list[Row]:
    try:
        return _split_rows(text[:_SAMPLE_CHARACTERS], separator, _SAMPLE_ROWS)
    except ValueError:
        return []


def _score_separator(text: str, separator: str) -> tuple[int, float]:
    """The count of rows with two or more numbers, and the sum of their numeric fractions."""
    rows = _sample_rows(text, separator)
    counts = (
        count_numbers(row)
        + 2 * (len(row.cells) > 1 and any(map(UNAMBIGUOUS_PAIR.match, row.cells)))
        for row in rows
    )
    fractions = [n / len(row.cells) for n, row in zip(counts, rows, strict=True) if n > 1]
    return len(fractions), sum(fractions) or sum(len(row.cells) for row in rows)


def _split_rows(text: str, separator: str, max_rows: int | None) -> list[Row]:
    text = text.replace("\t", WHITESPACE) if separator == WHITESPACE else text
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    interned: dict[str, str] = {}
    line = 1
    try:
        for cells in islice(reader, max_rows):
            is_multiline = reader.line_num > line
            if is_multiline and max_rows is None and _has_unclosed_quote(cells, rows, separator):
                raise csv.Error("a quotation mark is never closed")
            # A large matrix repeats its values, so interning them saves memory.
            if len(cells) >= _MIN_INTERNED_ROW_WIDTH:
                interned = interned if len(interned) < _MAX_INTERNED_CELLS else {}
                cells = list(map(interned.setdefault, cells, cells))
            if cells and (row := create_row(line, cells)).cells:
                rows.append(row)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: {error}") from None
    return rows


def _has_unclosed_quote(cells: list[str], previous_rows: list[Row], separator: str) -> bool:
    is_short = bool(previous_rows) and len(cells) < len(previous_rows[-1].cells)
    return is_short and any(cell.count(separator) > 2 for cell in cells)
