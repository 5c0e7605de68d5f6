"""Conversion of dense and sparse matrices, dicts, data frames and graphs to coordinate format."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lehr.core.types import BoolArray, FloatArray
from lehr.formats.tables.frames import align_square_frame, is_frame

MAX_VARIABLES, MAX_ENTRIES = 10_000_000, 50_000_000
MAX_MAGNITUDE = 1e100


class MatrixEntries(NamedTuple):
    size: int
    rows: NDArray[np.int32]
    columns: NDArray[np.int32]
    values: FloatArray
    labels: list[Hashable] | None = None  # for a dict or a graph

    def fold_triangles(self) -> tuple["MatrixEntries", FloatArray]:
        """The strict upper triangle of `A + A.T` without duplicates, and the diagonal of `A`."""
        from scipy import sparse

        rows, columns, values, size = self.rows, self.columns, self.values, self.size
        # Converted separately, each triangle stays ordered, which avoids a sort.
        upper, lower = (
            sparse.csr_array((values[mask], (first[mask], second[mask])), (size, size))
            for first, second in ((rows, columns), (columns, rows))
            for mask in [first < second]
        )
        total = upper + lower
        total.eliminate_zeros()
        tails = np.repeat(np.arange(size, dtype=np.int32), np.diff(total.indptr))
        pairs = MatrixEntries(size, tails, total.indices.astype(np.int32), total.data, self.labels)
        is_diagonal = rows == columns
        return pairs, np.bincount(rows[is_diagonal], values[is_diagonal], size).astype(float)

    def select_entries(self, mask: BoolArray) -> "MatrixEntries":
        return self._replace(
            rows=self.rows[mask], columns=self.columns[mask], values=self.values[mask]
        )

    def get_label_pair(self, index: int) -> tuple[Hashable, Hashable]:
        labels = self.labels or range(self.size)
        return labels[self.rows[index]], labels[self.columns[index]]


def is_graph(source: object) -> bool:
    return hasattr(source, "is_directed") and hasattr(source, "edges")


def parse_matrix(name: str, source: Any, labels: Iterable[Hashable] = ()) -> MatrixEntries:
    """`labels` precede the labels of a dict or a graph. `name` is the argument's, for errors."""
    if isinstance(source, MatrixEntries):
        entries = source
    elif is_graph(source):
        edges = list(source.edges(data="weight", default=1))
        pairs, weights = [edge[:2] for edge in edges], [edge[2] for edge in edges]
        entries = _parse_labelled_pairs(name, pairs, weights, chain(labels, source.nodes))
    elif isinstance(source, Mapping):
        entries = _parse_labelled_pairs(name, list(source), list(source.values()), labels)
    elif is_frame(source):
        matrix, names = align_square_frame(source)
        entries = _parse_array(name, matrix)._replace(labels=names)
    else:
        entries = _parse_array(name, source)
    for index in find_out_of_range(entries.values):
        raise ValueError(
            f"{name} at {entries.get_label_pair(index)} is {entries.values[index]}, "
            "but must be finite and within 1e100"
        )
    return entries


def find_out_of_range(values: FloatArray) -> list[int]:
    """The index of the first value that is NaN or too large, in a list; empty if there is none."""
    return np.flatnonzero(~(np.abs(values) < MAX_MAGNITUDE))[:1].tolist()


def parse_real_array(name: str, values: Any, masked_value: float = 0.0) -> FloatArray:
    """Convert to float64. Masked elements become `masked_value`: by default, absent terms."""
    parts = values if isinstance(values, list | tuple) else [values]
    is_masked = any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, parts)))
    try:
        array = np.ma.stack(parts) if is_masked and parts is values else values
        numbers = np.asarray(np.ma.filled(array, 0) if is_masked else array)
        if numbers.dtype.kind not in "biufO":
            raise TypeError
        numbers = numbers.astype(float, copy=False)
        return np.where(np.ma.getmask(array), masked_value, numbers) if is_masked else numbers
    except (TypeError, ValueError):
        raise ValueError(f"{name} must contain real numbers, in rows of equal length") from None


def _parse_array(name: str, matrix: Any) -> MatrixEntries:
    matrix = matrix if hasattr(matrix, "shape") else parse_real_array(name, matrix)
    shape = matrix.shape
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(f"{name} must be a square matrix, not of shape {shape}")
    _check_limits(name, shape[0], matrix.size)
    if hasattr(matrix, "tocoo"):
        coo = matrix.tocoo()
        rows, columns, values = coo.row, coo.col, parse_real_array(name, coo.data)
    else:
        matrix = parse_real_array(name, matrix)
        is_nonzero, indices = matrix != 0, np.arange(shape[0], dtype=np.int32)
        rows, values = indices.repeat(is_nonzero.sum(axis=1)), matrix[is_nonzero]
        columns = np.broadcast_to(indices, shape)[is_nonzero]
    return MatrixEntries(
        shape[0], rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False), values
    )


def _parse_labelled_pairs(
    name: str,
    pairs: list[tuple[Hashable, ...]],
    weights: list[object],
    leading_labels: Iterable[Hashable],
) -> MatrixEntries:
    for pair in pairs:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise ValueError(f"the keys of {name} must be pairs of labels, not {pair!r}")
    labels = list(dict.fromkeys(chain(leading_labels, *pairs)))
    _check_limits(name, len(labels), len(pairs))
    if set(labels) == set(range(len(labels))):
        labels = list(range(len(labels)))
    indices = {label: index for index, label in enumerate(labels)}
    endpoints = np.fromiter(map(indices.__getitem__, chain.from_iterable(pairs)), np.int32)
    values = parse_real_array(name, weights)
    if values.ndim != 1:
        raise ValueError(f"each weight of {name} must be a scalar")
    return MatrixEntries(len(labels), endpoints[::2], endpoints[1::2], values, labels)


def _check_limits(name: str, variable_count: int, entry_count: int) -> None:
    if variable_count > MAX_VARIABLES or entry_count > MAX_ENTRIES:
        raise ValueError(
            f"{name} exceeds the limit of {MAX_VARIABLES:,} variables or {MAX_ENTRIES:,} entries"
        )
