"""Edge lists: a header `size count`, then `count` lines `i j weight` with 1-based indices."""

import re
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from lehr.core.types import FloatArray
from lehr.formats.graphs.edges import Edges, SizeLimits, check_entry_count, compute_pair_keys
from lehr.formats.tables.numbers import is_number, parse_numbers
from lehr.formats.tables.rows import Row
from lehr.formats.tables.text import MAX_LINE_LENGTH, parse_table

_COMMENT = re.compile(r"(?:[#%]|//).*")
_COMMENT_LINE = re.compile(r"^[ \t]*[cC](?:[ \t].*)?$", re.MULTILINE)
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])[dD](?=[-+]?\d)")
_CHUNK_CHARACTERS, _MAX_TITLE_LINES = 1_000_000, 1000


def parse_edge_list(text: str, limits: SizeLimits) -> Edges:
    line, start, size, count = _parse_header(text)
    limits.check(line, size, count)
    edges, lines = parse_entries(text, line + 1, size, first_index=1, start=start)
    check_entry_count(count, len(lines))
    _reject_mirrored_edges(edges, lines)
    return edges


def parse_entries(
    text: str, line: int, size: int, first_index: int, start: int = 0, cell_count: int = 0
) -> tuple[Edges, NDArray[np.int32]]:
    """Parse `i j [weight]` from offset `start`, on `line`. Also return the line numbers."""
    capacity = min(text.count("\n") + 1, len(text) // 3)
    tails, heads, lines = np.empty((3, capacity), np.int32)
    weights, count, offsets = np.empty(capacity), 0, [first_index, first_index, 0, 0]
    while start < len(text):
        end = text.find("\n", start + _CHUNK_CHARACTERS) + 1 or len(text)
        table, cell_count = _parse_chunk(text[start:end], line, cell_count)
        _check_indices(table, first_index, first_index + size - 1)
        rows = slice(count, count + len(table))
        tails[rows], heads[rows], weights[rows], lines[rows] = (table - offsets).T
        line, start, count = line + text.count("\n", start, end), end, rows.stop
    return Edges(size, tails[:count], heads[:count], weights[:count]), lines[:count]


def _check_indices(table: FloatArray, first: int, last: int) -> None:
    endpoints = table[:, :2]
    for row, side in np.argwhere(
        (endpoints < first) | (endpoints > last) | (endpoints != np.rint(endpoints))
    ):
        raise ValueError(
            f"line {table[row, 3]:.0f}: {endpoints[row, side]:.15g} is not an index "
            f"from {first} to {last}"
        )


def _split_rows(text: str) -> list[Row]:
    text = _COMMENT_LINE.sub("", _COMMENT.sub("", text))
    return parse_table(_FORTRAN_EXPONENT.sub("e", text)).rows


def _parse_header(text: str) -> tuple[int, int, int, int]:
    """Parse the header's line number, end offset, size and entry count. A title may precede it."""
    line, offset = 1, 0
    for match in re.finditer(r"^[ \t]*+(?!#|%|//|[cC]\s)[ \t,;|]*+.+", text, re.MULTILINE):
        line, offset = line + text.count("\n", offset, match.start()), match.start()
        for row in _split_rows(match[0][:MAX_LINE_LENGTH]):
            if all(map(is_number, row.cells)):
                numbers = parse_numbers([row], range(len(row.cells)), below_thousand=False)[0]
                if len(numbers) != 2 or not ((numbers >= 0) & (numbers % 1 == 0)).all():
                    raise ValueError(f"line {line} must give the numbers of variables and entries")
                return line, match.end() + 1, int(numbers[0]), int(numbers[1])
            if line > _MAX_TITLE_LINES:
                raise ValueError(f"line {line} is not a comment, and precedes any header")
    raise ValueError("no line gives the numbers of variables and entries")


def _parse_chunk(text: str, first_line: int, width: int) -> tuple[FloatArray, int]:
    """Parse rows of (i, j, weight, line), and the cell count: 0 if unknown, 2 if unweighted."""
    lines = (_COMMENT.sub("", text) if any(mark in text for mark in "#%/") else text).split("\n")
    nonempty = np.flatnonzero(list(map(len, map(str.strip, lines))))
    # The fast path, 20 times faster, for one separator and standard numbers.
    for separator in (None, ",", ";") if len(nonempty) else ():
        with suppress(ValueError):
            table = np.loadtxt(lines, comments=None, delimiter=separator, ndmin=2)
            cells = table.shape[1]
            if cells in ([width] if width else [2, 3]) and np.isfinite(table).all():
                weights = table[:, 2] if cells == 3 else np.ones(len(table))
                return np.column_stack([table[:, :2], weights, first_line + nonempty]), cells
    rows = [row._replace(line=row.line + first_line - 1) for row in _split_rows(text)]
    if not rows:
        return np.empty((0, 4)), width
    width = width or (2 if all(len(row.cells) == 2 for row in rows) else 3)
    table = np.ones((len(rows), 4))
    table[:, :2] = parse_numbers(rows, range(2), below_thousand=False)
    table[:, 2:width] = parse_numbers(rows, range(2, width), below_thousand=False)
    table[:, 3] = [row.line for row in rows]
    for row, total in zip(rows, table.sum(axis=1), strict=True):
        if np.isnan(total) or len(row.cells) != width:
            content = " ".join(row.cells)[:60]
            raise ValueError(
                f"line {row.line} must be two indices and a finite weight: {content!r}"
            )
    return table, width


def _reject_mirrored_edges(edges: Edges, lines: NDArray[np.int32]) -> None:
    """Raise if both triangles are listed in full, since each pair could count once or twice."""
    is_upper, is_lower = edges.tails < edges.heads, edges.tails > edges.heads
    if is_upper.any() and is_upper.sum() == is_lower.sum():
        keys = compute_pair_keys(edges)
        if np.array_equal(np.sort(keys[is_upper]), np.sort(keys[is_lower])):
            first, second = lines[keys == keys[is_upper][0]][:2]
            raise ValueError(
                f"every pair is listed in both directions, as on lines {first} and {second}: "
                "list each once"
            )
