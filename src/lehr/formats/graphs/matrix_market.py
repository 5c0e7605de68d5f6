"""Matrix Market files of real square matrices."""

import io
import re

import numpy as np

from lehr.formats.graphs.edges import Edges, SizeLimits, check_entry_count

_REAL = r"[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eEdD][-+]?+\d++)?+"
_VALUE_PATTERNS = {"pattern": [], "integer": [r"[-+]?+\d++"], "real": [_REAL], "double": [_REAL]}
_COMMENT = re.compile(r"%.*")
_NONEMPTY_LINE = re.compile(r"\S.*")
_FORTRAN_EXPONENTS = bytes.maketrans(b"dD", b"ee")


def parse_matrix_market(text: str, start: int, limits: SizeLimits) -> Edges:
    """The entries of both triangles. The banner is at `start`."""
    from scipy import io as scipy_io
    from scipy import sparse

    banner = text[start:].partition("\n")[0]
    # Preserve line numbers. SciPy accepts comments only before the size line.
    body = "\n" * text.count("\n", 0, start) + _COMMENT.sub("", text[start:]) + "\n"
    if not (size_line := _NONEMPTY_LINE.search(body)):
        raise ValueError("no line gives the size of the matrix")
    line = body.count("\n", 0, size_line.start()) + 1
    header = " ".join(["%%MatrixMarket", *banner.split()[1:]]) + "\n" * (line - 1) + size_line[0]
    try:
        size, columns, count, layout, field, symmetry = scipy_io.mminfo(_open_bytes(header))
    except (ValueError, OverflowError) as error:
        raise ValueError(f"the header up to line {line} is not valid: {error}") from None
    if size != columns or field not in _VALUE_PATTERNS or symmetry not in ("general", "symmetric"):
        raise ValueError(
            "the matrix must be square, real, and general or symmetric, "
            f"not {size} by {columns}, {field} and {symmetry}"
        )
    limits.check(line, size, size * size if layout == "array" else count)
    entries = body[size_line.end() :]
    _check_entries(entries, line, layout, field)
    if layout == "array":  # SciPy would pad a truncated triangle with zeros
        expected = size * size if symmetry == "general" else size * (size + 1) // 2
        check_entry_count(expected, sum(1 for _ in _NONEMPTY_LINE.finditer(entries)))
    data = entries.encode().translate(_FORTRAN_EXPONENTS, delete=b"+")
    try:
        matrix = sparse.coo_array(scipy_io.mmread(_open_bytes(header, data), spmatrix=False))
    except OverflowError as error:
        raise ValueError(str(error)) from None
    if symmetry == "symmetric" and matrix.tocsr().nnz < matrix.nnz:
        raise ValueError("a symmetric matrix must list each pair once, in one triangle")
    rows, columns = (indices.astype(np.int32) for indices in matrix.coords)
    return Edges(size, rows, columns, matrix.data.astype(float))


def _open_bytes(header: str, data: bytes = b"\n") -> io.BytesIO:
    return io.BytesIO(header.encode() + data)


def _check_entries(entries: str, first_line: int, layout: str, field: str) -> None:
    """SciPy ignores what follows a number, so it would read both `1,5` and `1 5` as 1."""
    cells = [r"\+?+\d++"] * (2 * (layout == "coordinate")) + _VALUE_PATTERNS[field]
    valid_line = r"[ \t]++".join(cells)
    if invalid := re.search(rf"\n[ \t]*+(?!{valid_line}[ \t]*+\n)(.+)", entries, re.ASCII):
        line = first_line + entries.count("\n", 0, invalid.end())
        raise ValueError(
            f"line {line} is not an entry of a {layout} {field} matrix: {invalid[1][:60]!r}"
        )
