"""DIMACS graphs, and qbsolv's QUBO files, which have the same problem line and comment syntax."""

import re

import numpy as np

from lehr.formats.graphs.edge_list import parse_entries
from lehr.formats.graphs.edges import Edges, SizeLimits, check_entry_count, find_repeats

# Patterns that begin with a line feed are searched far faster than those that begin with `^`.
_COMMENT = re.compile(r"\n[ \t]*c.*", re.IGNORECASE)
# Descriptors of node weights, geometry and generator parameters do not affect the edges.
_DESCRIPTOR = re.compile(r"\n[ \t]*(?:e[ \t]|[ndvx][ \t].*)", re.IGNORECASE)
_DATA_LINE = re.compile(r"^[ \t]*(?:e[ \t]+\d+[ \t]+\d|\d+[ \t]+\d)", re.MULTILINE)


def parse_dimacs(text: str, start: int, limits: SizeLimits) -> Edges:
    """`p edge NODES EDGES` at `start`, then `e i j` or `e i j weight`. Each edge is kept once."""
    line, (size, count), body = _split_header(text, start, "p edge NODES EDGES")
    limits.check(line, size, count)
    edges, lines = parse_entries(_DESCRIPTOR.sub("\n", body), line, size, first_index=1)
    firsts, repeats = find_repeats(edges)
    is_conflict = edges.weights[firsts] != edges.weights[repeats]
    for first, repeat in zip(firsts[is_conflict], repeats[is_conflict], strict=True):
        raise ValueError(f"lines {lines[first]} and {lines[repeat]} give one edge two weights")
    # Published files list each edge in one or both directions, and count it once or twice.
    distinct_count = len(lines) - len(repeats)
    if count != distinct_count and (len(repeats) or count != 2 * distinct_count):
        check_entry_count(count, len(lines))
    unique_indices = np.delete(np.arange(len(lines)), repeats)
    return Edges(
        size,
        edges.tails[unique_indices],
        edges.heads[unique_indices],
        edges.weights[unique_indices],
    )


def parse_qbsolv(text: str, start: int, limits: SizeLimits) -> Edges:
    """`p qubo TOPOLOGY SIZE NODES COUPLERS` at `start`, then `i j weight` with 0-based indices."""
    line, (size, node_count, coupler_count), body = _split_header(
        text, start, "p qubo topology MAX_NODES NODES COUPLERS"
    )
    limits.check(line, size, node_count + coupler_count)
    edges, lines = parse_entries(body, line, size, first_index=0, cell_count=3)
    for first, repeat in zip(*find_repeats(edges), strict=True):
        raise ValueError(f"line {lines[repeat]} repeats the node or coupler of line {lines[first]}")
    actual_node_count = int(np.count_nonzero(edges.tails == edges.heads))
    check_entry_count(node_count, actual_node_count, "nodes")
    check_entry_count(coupler_count, len(lines) - actual_node_count, "couplers")
    return edges


def _split_header(text: str, start: int, layout: str) -> tuple[int, list[int], str]:
    """The problem line's number, its counts (upper case in `layout`), and the text after it."""
    line = text.count("\n", 0, start) + 1
    if _DATA_LINE.search(text, 0, start):
        raise ValueError(f"line {line}: the problem line must come before the data")
    header, _, body = text[start:].partition("\n")
    fields, names = header.split(), layout.split()
    counts = [field for field, name in zip(fields, names, strict=False) if name.isupper()]
    if len(fields) != len(names) or not all(map(str.isdecimal, counts)):
        raise ValueError(f"line {line} must be '{layout}', not {header[:60]!r}")
    return line, list(map(int, counts)), _COMMENT.sub("\n", "\n" + body)
