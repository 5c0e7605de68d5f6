"""Numbers in table cells, with either decimal mark and with digit grouping."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from lehr.core.types import FloatArray
from lehr.formats.tables.rows import Row

PLACEHOLDERS = frozenset(["", "-", "x", "X", "\N{EN DASH}", "\N{EM DASH}"])  # for a missing value
_NUMBER = re.compile(r"[-+]?(\d+([,.]\d{3})*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.])\d{3}(\1\d{3})*")
_DECIMAL_COMMA = re.compile(r",(?!\d{3}(?!\d))")  # cannot be a thousands separator
_GROUPING_SPACES = re.compile(r"(?<=\d)[ '\u00a0\u202f\u2019](?=\d{3}(?!\d))")
_INFINITY = re.compile(r"\+?(inf|infinity|∞)", re.IGNORECASE)

_ANGLE_PART = r"\d{1,3}(?:[.,]\d+)?"
# Degrees with a hemisphere or a degree sign, and optional minutes and seconds. N1 is a name.
ANGLE = re.compile(
    r"(?=.*[NSEW°º])(?![NSEW]\d+$)(?P<prefix>[NSEW] ?)?(?P<minus>[-\N{MINUS SIGN}])?"
    rf"{_ANGLE_PART}(?:(?: ?[°º:] ?| ){_ANGLE_PART}(?:(?: ?['\u2032\u2019:] ?| ){_ANGLE_PART})?)?"
    r" ?(?:[°º'\u2032\u2019\"\u2033\u201d]|'')? ?(?P<suffix>[NSEW])?",
    re.ASCII | re.IGNORECASE,
)
# Two coordinates in one cell, in a form that needs no label to be recognized.
UNAMBIGUOUS_PAIR = re.compile(r"[(\[]?-?\d{1,3}\.\d\d+°?, *-?\d{1,3}\.\d\d+°?[)\]]?$|POINT ?\(")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _NUMBER.fullmatch(_normalize_number(cell)))


def is_infinity(cell: str) -> bool:
    return _INFINITY.fullmatch(cell) is not None


def count_numbers(row: Row) -> int:
    """Count the numeric cells, including infinities and angles."""
    return sum(bool(is_number(c) or is_infinity(c) or ANGLE.fullmatch(c)) for c in row.cells)


def parse_numbers(
    rows: Sequence[Row], columns: Sequence[int], below_thousand: bool, allow_infinity: bool = False
) -> FloatArray:
    """Parse `columns` of `rows`, with NaN for a cell that is not a number.

    If the values are known to be `below_thousand`, the comma in 1,234 is a decimal mark.
    """
    width = max(columns, default=0) + 1
    padded = (row.cells if len(row.cells) >= width else [*row.cells, *[""] * width] for row in rows)
    cells = [row_cells[column] for row_cells in padded for column in columns]
    try:
        values = _parse_ungrouped_numbers(cells, below_thousand)
    except ValueError:
        values = _parse_localized_numbers(cells, below_thousand, rows)
    if not allow_infinity:
        values[np.isinf(values)] = np.nan
    return values.reshape(len(rows), len(columns))


def check_decimal_points(rows: Sequence[Row], columns: Sequence[int]) -> None:
    """Raise for 1.200 among integers such as 950: with decimal commas, it may mean 1200."""
    error, has_integer = None, False
    for line, cell in ((row.line, row.get_cell(column)) for row in rows for column in columns):
        if "," in cell or ("." in cell and not (_GROUPED.fullmatch(cell) and cell.count(".") == 1)):
            return
        error = error or ("." in cell and _create_ambiguity_error(line, cell, "."))
        has_integer = has_integer or (cell.isdecimal() and len(cell) > 1)
    if error and has_integer:
        raise error


def _normalize_number(cell: str) -> str:
    return _GROUPING_SPACES.sub("", cell).replace("\N{MINUS SIGN}", "-").removesuffix("°")


def _create_ambiguity_error(line: int, cell: str, mark: str) -> ValueError:
    # A fourth decimal place makes the number unambiguous.
    forms = f"{cell.replace(mark, '')} or {cell.replace(mark, '.')}{'0' * (mark == '.')}"
    return ValueError(f"line {line}: {cell} could be {forms}: use one of these forms")


def _parse_ungrouped_numbers(cells: list[str], below_thousand: bool) -> FloatArray:
    """The fast path. Raises ValueError unless all cells use one decimal mark and no grouping."""
    text = "\n".join(cells)
    has_commas = "," in text
    if "_" in text or (
        has_commas and ("." in text or not (below_thousand or _DECIMAL_COMMA.search(text)))
    ):
        raise ValueError
    numbers: Iterable[str] = cells
    if has_commas or not PLACEHOLDERS.isdisjoint(cells):
        numbers = ("nan" if cell in PLACEHOLDERS else cell.replace(",", ".") for cell in cells)
    return np.fromiter(map(float, numbers), float, len(cells))


def _parse_localized_numbers(
    cells: list[str], below_thousand: bool, rows: Sequence[Row]
) -> FloatArray:
    """Infer the decimal mark from the unambiguous cells, and parse all cells with it."""
    cells = [
        cell if _NUMBER.fullmatch(cell) else "inf" * is_infinity(cell)
        for cell in map(_normalize_number, cells)
    ]
    decimal_marks, ambiguous = set(), []
    for index, cell in enumerate(cells):
        mark = max(",.", key=cell.rfind)
        if mark in cell and not below_thousand and _GROUPED.fullmatch(cell):
            if cell.count(mark) > 1:
                decimal_marks.add(",.".replace(mark, ""))
            elif mark == ",":
                ambiguous.append(index)
        elif mark in cell:
            decimal_marks.add(mark)
    if ambiguous and not decimal_marks:
        if any(cell.isdigit() and int(cell) for cell in cells):
            row = rows[ambiguous[0] * len(rows) // len(cells)]
            raise _create_ambiguity_error(row.line, cells[ambiguous[0]], ",")
        decimal_marks.add(",")
    # If both marks occur as decimal marks, neither groups digits.
    translation = str.maketrans(
        {",": "." if "," in decimal_marks else "", ".": "" if decimal_marks == {","} else "."}
    )
    return np.array([_parse_float(cell.translate(translation)) for cell in cells])


def _parse_float(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan
