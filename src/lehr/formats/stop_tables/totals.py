"""Detecting a row of totals or averages, which would otherwise become a stop."""

import re

import numpy as np

from lehr.core.types import FloatArray
from lehr.formats.tables.body import Body

_SUMMARY_STEMS = ("tota", "sum", "som", "gesamt", "итог", "合", "average", "avg", "mean")
_SUMMARY_NAME = re.compile(
    r"\b(?:(?:sub)?tota\w+|\w*summe|sum|s[ou]mm?[ae]|gesamt|итого|合[计計]|average|avg|mean)\b"
)
_MAX_NAMED_CANDIDATES = 10
_MIN_TERMS = 4  # with fewer, a stop is often the sum of the others, as in a rectangle


def reject_summary_rows(body: Body, values: FloatArray, names: list[str] | None) -> None:
    """Raise for a summary row. The values must confirm it, since a stop may be named Total."""
    if len(values) < 3 or not values.size or not np.isfinite(values).all():
        return
    last = len(values) - 1
    named_rows = _find_summary_names(names or [])
    if _find_summary_names([body.get_cell(last, k) for k in range(body.column_count)]):
        named_rows.append(last)
    for row in [*named_rows, 0, last]:
        # A row summarizes those above it, or if it is the first, those below.
        terms = values[:row] if row else values[1:]
        if _is_summary(values[row], terms, row in named_rows):
            raise ValueError(f"{body.locate_row(row)} is a row of totals, not a stop: delete it")


def _find_summary_names(names: list[str]) -> list[int]:
    text = "\0".join(names).lower()
    if not any(stem in text for stem in _SUMMARY_STEMS):  # many times faster than the pattern
        return []
    matches = zip(range(_MAX_NAMED_CANDIDATES), _SUMMARY_NAME.finditer(text), strict=False)
    return [text.count("\0", 0, match.start()) for _, match in matches]


def _is_summary(row: FloatArray, terms: FloatArray, is_named: bool) -> bool:
    total = np.array([column.sum() for column in terms.T])
    if is_named and len(terms) > 1:
        # Allow for rounding, by at most 1% of the total.
        tolerance = np.minimum(0.5, 0.01 * np.abs(total))
        if np.allclose(row, total, atol=tolerance):
            return True
        return np.allclose(row, total / len(terms), rtol=0, atol=1e-3 * np.ptp(terms, axis=0))
    return bool(
        np.allclose(row, total, rtol=1e-9, atol=0)
        and (np.count_nonzero(terms, axis=0) >= _MIN_TERMS).all()
        and (np.abs(total) > np.abs(terms).max(axis=0)).any()
    )
