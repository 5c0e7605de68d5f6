"""`QUBO`, `Ising` and `MaxCut`.

Each takes a dense or SciPy sparse matrix, a dict keyed by pairs of labels, or a NetworkX graph.
"""

from collections.abc import Mapping
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lehr.core.budget import Budget, exclude_compilation
from lehr.core.protocols import Space
from lehr.formats.files import prefix_errors_with_path
from lehr.formats.graphs.edges import SizeLimits
from lehr.formats.graphs.reader import FileFormat, read_graph_file
from lehr.formats.tables.frames import convert_labelled_series
from lehr.problems.bqm.entries import (
    MAX_ENTRIES,
    MAX_VARIABLES,
    MatrixEntries,
    find_out_of_range,
    is_graph,
    parse_matrix,
    parse_real_array,
)
from lehr.problems.bqm.graph import Terms
from lehr.problems.bqm.objective import QuadraticObjective
from lehr.problems.bqm.offset import OffsetTransform
from lehr.problems.bqm.precision import has_huge_constant

_LIMITS = SizeLimits(MAX_VARIABLES, MAX_ENTRIES)


class BinaryQuadraticProblem(QuadraticObjective):
    """The base class of `QUBO`, `Ising` and `MaxCut`."""

    def _create_space(self, jit: bool, budget: Budget) -> Space:
        with exclude_compilation():
            from lehr.problems.bqm.space import SpinSpace

        return SpinSpace(self, budget)


class QUBO(BinaryQuadraticProblem):
    """Find the 0/1 vector ``x`` that minimises ``x @ q @ x``.

    Parameters
    ----------
    q : array_like, sparse matrix, data frame, dict or NetworkX graph
        The square matrix, of which both triangles count. A dict is keyed by pairs of labels. An
        edge of a graph counts once, with its ``weight`` or else 1.

    Attributes
    ----------
    labels : sequence
        ``x[k]`` is the value of the variable ``labels[k]``.
    size : int
        The number of variables.

    Raises
    ------
    ValueError
        If `q` is not square, exceeds the size limits, or has a weight that is not a real number
        of magnitude below 1e100.
    """

    def __init__(self, q: object) -> None:
        super().__init__(*parse_matrix("q", q).fold_triangles())

    @classmethod
    def read(cls, path: str | PathLike[str], *, encoding: str | None = None) -> Self:
        """Read a QUBO from a qbsolv file, a Matrix Market file or an edge list.

        Parameters
        ----------
        path : str or path-like
            The file, whose header determines the format. An edge list is one triangle of a
            symmetric matrix, so each off-diagonal entry counts twice.
        encoding : str, optional
            The text encoding. By default UTF-8, or that of a byte-order mark.

        Returns
        -------
        QUBO
            The problem.

        Raises
        ------
        OSError
            If the file cannot be read.
        ValueError
            If the file is malformed, exceeds the size limits or is in DIMACS format.
        """
        reason = "which defines no QUBO: use 'lehr maxcut' or MaxCut.read"
        file_format, edges = read_graph_file(path, encoding, _LIMITS, FileFormat.DIMACS, reason)
        if file_format is FileFormat.EDGE_LIST:
            edges.weights[edges.tails != edges.heads] *= 2
        return cls(MatrixEntries(*edges))


class Ising(BinaryQuadraticProblem):
    """Find the -1/+1 vector ``s`` that minimises ``h @ s + s @ j @ s``.

    Parameters
    ----------
    h : array_like, dict or None
        The linear terms: a vector, or a dict by label.
    j : array_like, sparse matrix, data frame, dict, NetworkX graph or None
        The square matrix of couplings, of which both triangles count. A dict is keyed by pairs of
        labels. An edge of a graph counts once, with its ``weight`` or else 1.

    Attributes
    ----------
    labels : sequence
        ``x[k]`` is the value of the variable ``labels[k]``.
    size : int
        The number of variables.

    Raises
    ------
    ValueError
        If `h` does not match `j`, if `j` is not square or exceeds the size limits, or if a weight
        is not a real number of magnitude below 1e100.
    """

    low = -1

    def __init__(self, h: object, j: object) -> None:
        h = convert_labelled_series(h)
        fields_by_label = h if isinstance(h, Mapping) else {}
        fields = parse_real_array(
            "h", list(fields_by_label.values()) if h is None or h is fields_by_label else h
        )
        if fields.ndim != 1:
            raise ValueError(f"h must be a vector or a dict, not of shape {fields.shape}")
        keys = list(fields_by_label) or range(len(fields))
        for spin in find_out_of_range(fields):
            raise ValueError(
                f"h at {keys[spin]!r} is {fields[spin]}, but must be finite and within 1e100"
            )
        pairs, diagonal = parse_matrix("j", {} if j is None else j, keys).fold_triangles()
        super().__init__(pairs, np.zeros(pairs.size))
        self._constant = float(diagonal.sum())
        if not fields_by_label and len(fields) not in (0, self.size):
            raise ValueError(f"h has {len(fields)} values, but j has {self.size} spins")
        indices = {label: spin for spin, label in enumerate(self.labels)} if fields_by_label else {}
        if unknown_labels := [label for label in fields_by_label if label not in indices]:
            raise ValueError(f"h has the label {unknown_labels[0]!r}, which is not a row of j")
        self._linear[[indices[label] for label in fields_by_label] or slice(len(fields))] = fields

    def _create_space(self, jit: bool, budget: Budget) -> Space:
        if not has_huge_constant(self.get_weights()):
            return super()._create_space(jit, budget)
        shifted = Ising(self._linear, self._pairs._replace(labels=None))
        shifted.labels = self.labels
        space = shifted._create_space(jit, budget)
        space.transform = OffsetTransform(self._constant, self.value)
        return space


class MaxCut(BinaryQuadraticProblem):
    """Partition a graph into sides 0 and 1, maximising the weight of the edges between them.

    Parameters
    ----------
    weights : array_like, sparse matrix, data frame, dict or NetworkX graph
        A matrix must be symmetric or triangular, and its diagonal is ignored. A dict or a directed
        graph may list an edge in either direction, or in both with equal weights.

    Attributes
    ----------
    labels : sequence
        ``x[k]`` is the value of the variable ``labels[k]``.
    size : int
        The number of variables.

    Raises
    ------
    ValueError
        If `weights` is not square, is asymmetric, exceeds the size limits, or has a weight that is
        not a real number of magnitude below 1e100.
    """

    maximize = is_flip_symmetric = True

    def __init__(self, weights: Any) -> None:
        entries = parse_matrix("weights", weights)
        is_undirected_graph = is_graph(weights) and not weights.is_directed()
        if not (is_undirected_graph or isinstance(weights, MatrixEntries)):
            entries = _deduplicate_edges(entries)
        pairs, _ = entries.fold_triangles()
        super().__init__(pairs, np.zeros(pairs.size))

    @classmethod
    def read(cls, path: str | PathLike[str], *, encoding: str | None = None) -> Self:
        """Read a graph from an edge list, a DIMACS file or a Matrix Market file.

        Parameters
        ----------
        path : str or path-like
            The file, whose header determines the format.
        encoding : str, optional
            The text encoding. By default UTF-8, or that of a byte-order mark.

        Returns
        -------
        MaxCut
            The problem.

        Raises
        ------
        OSError
            If the file cannot be read.
        ValueError
            If the file is malformed, exceeds the size limits or is in qbsolv format.
        """
        reason = "not a graph: use 'lehr qubo' or QUBO.read"
        file_format, edges = read_graph_file(path, encoding, _LIMITS, FileFormat.QBSOLV, reason)
        entries = parse_matrix("weights", MatrixEntries(*edges))
        if file_format is FileFormat.MATRIX_MARKET:
            with prefix_errors_with_path(path):
                entries = _deduplicate_edges(entries)
        return cls(entries)

    def _compute_pair_factors(
        self, first: NDArray[np.int8], second: NDArray[np.int8]
    ) -> NDArray[np.int8 | np.bool_]:
        return first != second

    def _convert_to_spins(self, weights: Terms) -> Terms:
        """The cost is the negated weight of the cut."""
        return weights._replace(
            constant=-weights.couplings.sum() / 2, couplings=weights.couplings / 2
        )


def _deduplicate_edges(entries: MatrixEntries) -> MatrixEntries:
    """Keep one entry of each edge that is listed in both directions."""
    is_upper = entries.rows < entries.columns
    upper, lower = (
        entries.select_entries(mask).fold_triangles()[0] for mask in (is_upper, ~is_upper)
    )
    if not len(upper.values) or not len(lower.values):
        return entries
    keys = [side.rows.astype(np.int64) * entries.size + side.columns for side in (upper, lower)]
    _, upper_indices, lower_indices = np.intersect1d(keys[0], keys[1], True, return_indices=True)
    is_equal = np.isclose(upper.values[upper_indices], lower.values[lower_indices], 1e-6, 0)
    for first, second in zip(upper_indices[~is_equal], lower_indices[~is_equal], strict=True):
        raise ValueError(
            f"weights must be symmetric or triangular, but {upper.get_label_pair(first)} is "
            f"{upper.values[first]:g} and its transpose is {lower.values[second]:g}"
        )
    if entries.labels is None and not len(upper.values) == len(lower.values) == len(is_equal):
        raise ValueError("weights must be symmetric or triangular, but has unidirectional edges")
    lower.values[lower_indices] = 0
    return entries._replace(
        rows=np.append(upper.rows, lower.rows),
        columns=np.append(upper.columns, lower.columns),
        values=np.append(upper.values, lower.values),
    )
