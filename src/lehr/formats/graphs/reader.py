"""Reading a graph or a square matrix, in the format that the file's header identifies."""

import re
from enum import Enum

from lehr.formats.files import Source, decode_text, prefix_errors_with_path, read_bytes
from lehr.formats.graphs.edges import Edges, SizeLimits


class FileFormat(Enum):
    EDGE_LIST = "an edge list"
    MATRIX_MARKET = "a Matrix Market matrix"
    DIMACS = "a DIMACS graph"
    QBSOLV = "a qbsolv QUBO"


# The first line that is neither a comment nor a title. Each group is named for a format.
_HEADER = re.compile(
    r"^[ \t]*+(?:(?P<MATRIX_MARKET>%%?MatrixMarket)|(?P<QBSOLV>p[ \t]+qubo\b)"
    r"|(?P<DIMACS>p[ \t]+(?:edges?|col)\b)|(?P<EDGE_LIST>\d[\d \t,;]*$))",
    re.MULTILINE | re.IGNORECASE,
)


def read_graph_file(
    path: Source, encoding: str | None, limits: SizeLimits, rejected_format: FileFormat, reason: str
) -> tuple[FileFormat, Edges]:
    """Read the edges. A file in `rejected_format` raises ValueError with `reason`."""
    # Imported here, so that `import lehr` does not compile the parsers' patterns.
    from lehr.formats.graphs import dimacs, edge_list, matrix_market
    from lehr.formats.tables.text import check_text_size

    with prefix_errors_with_path(path):
        text = decode_text(read_bytes(path), encoding)
        check_text_size(text, limits.entry_count)
        header = _HEADER.search(text)
        file_format = FileFormat[(header and header.lastgroup) or "EDGE_LIST"]
        if file_format is rejected_format:
            raise ValueError(f"the file is {rejected_format.value}, {reason}")
        if header is None or file_format is FileFormat.EDGE_LIST:
            return file_format, edge_list.parse_edge_list(text, limits)
        parse = {
            FileFormat.MATRIX_MARKET: matrix_market.parse_matrix_market,
            FileFormat.DIMACS: dimacs.parse_dimacs,
            FileFormat.QBSOLV: dimacs.parse_qbsolv,
        }[file_format]
        return file_format, parse(text, header.start(), limits)
