"""TSPLIB 95: problems and tours."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from lehr.core.types import FloatArray
from lehr.formats.stops import MATRIX_METRIC, MAX_MATRIX_STOPS, MAX_STOPS, Stops, mirror_triangle

_PartT = TypeVar("_PartT")

_AXIS_COUNTS = dict.fromkeys(["EUC_2D", "CEIL_2D", "MAN_2D", "MAX_2D", "ATT", "GEO"], 2)
_AXIS_COUNTS |= dict.fromkeys(["EUC_3D", "MAN_3D", "MAX_3D", "XRAY1", "XRAY2"], 3)
# Whether a layout lists the upper triangle row by row, and whether it has the diagonal.
_TRIANGLE_LAYOUTS = {
    f"{half}{'_DIAG' * has_diagonal}_{order}": ((half == "UPPER") == (order == "ROW"), has_diagonal)
    for half in ("UPPER", "LOWER")
    for has_diagonal in (False, True)
    for order in ("ROW", "COL")
}
_MAX_KEYWORDS = 100_000
_SUPPORTED_SECTIONS = {"NODE_COORD_SECTION", "EDGE_WEIGHT_SECTION", "DISPLAY_DATA_SECTION"}
_KEYWORD = re.compile(
    r"^[ \t]*(?:(\w+_SECTION|EOF)\b[ \t]*:?|([A-Z_]+)[ \t]*:(.*)"
    r"|(DIMENSION|\w*TYPE|\w+_FORMAT)\b(.*))",
    re.MULTILINE | re.IGNORECASE,
)


class _Section(NamedTuple):
    text: str
    line: int  # the line number at which the text starts

    def iterate_lines(self) -> Iterator[tuple[int, list[str]]]:
        line, offset = self.line, 0
        for match in re.finditer(r"\S.*", self.text):
            line, offset = line + self.text.count("\n", offset, match.start()), match.start()
            yield line, match[0].split()

    def read_numbers(self, allow_infinity: bool = False) -> FloatArray:
        with suppress(ValueError):
            numbers = np.fromstring(self.text.strip(), sep=" ")
            if (np.isfinite(numbers) | (allow_infinity & np.isposinf(numbers))).all():
                return numbers
        line, token = next(
            (line, token)
            for line, tokens in self.iterate_lines()
            for token in tokens
            if not (
                _is_finite_number(token)
                or (allow_infinity and token.lower() in ("inf", "infinity"))
            )
        )
        raise ValueError(f"line {line}: {token[:40]!r} is not a number")


def _is_finite_number(token: str) -> bool:
    match = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", token, re.ASCII)
    return match is not None and math.isfinite(float(token))


def is_tsplib(text: str) -> bool:
    pattern = r"^[ \t]*(DIMENSION[ \t]*:|(NODE_COORD|EDGE_WEIGHT|TOUR)_SECTION)"
    return re.search(pattern, text[:100_000], re.MULTILINE | re.IGNORECASE) is not None


def _split_sections(text: str) -> tuple[dict[str, str], dict[str, _Section]]:
    text = re.sub(r"[^\S \t\n]", " ", text)  # NumPy does not parse no-break spaces
    fields: dict[str, str] = {}
    sections: dict[str, _Section] = {}
    matches, line, offset = list(islice(_KEYWORD.finditer(text), _MAX_KEYWORDS + 1)), 1, 0
    if len(matches) > _MAX_KEYWORDS:
        raise ValueError(f"the file has more keywords than the limit of {_MAX_KEYWORDS:,}")
    ends = [match.start() for match in matches[1:]] + [len(text)]
    for match, end in zip(matches, ends, strict=False):
        line, offset = line + text.count("\n", offset, match.start()), match.start()
        key, body = (match[1] or match[2] or match[4]).upper(), text[match.end() : end]
        if key in sections:
            raise ValueError(f"line {line}: duplicate {key}")
        if key.endswith("_SECTION"):
            sections[key] = _Section(body, line)
        elif key == "EOF" and re.search(r"^\s*[-+.\d]", body, re.MULTILINE):
            raise ValueError(f"line {line}: there are more numbers after EOF")
        else:
            fields[key] = (match[3] or match[5] or "").strip().upper()
    return fields, sections


def _get_required(parts: Mapping[str, _PartT], key: str) -> _PartT:
    if key not in parts:
        raise ValueError(f"the TSPLIB file has no {key}")
    return parts[key]


def parse_instance(text: str) -> Stops:
    fields, sections = _split_sections(text)
    problem_type = fields.get("TYPE") or "TSP"
    if problem_type.split()[0] not in ("TSP", "ATSP"):
        raise ValueError(f"TYPE {problem_type} is not a TSP or an ATSP")
    for name in sections.keys() - _SUPPORTED_SECTIONS:
        raise ValueError(f"line {sections[name].line}: {name} is not supported")
    dimension = _get_required(fields, "DIMENSION")
    weight_type = _get_required(fields, "EDGE_WEIGHT_TYPE")
    max_size = MAX_MATRIX_STOPS if weight_type == "EXPLICIT" else MAX_STOPS
    if not (re.fullmatch(r"\d{1,9}", dimension) and 0 < int(dimension) <= max_size):
        raise ValueError(f"DIMENSION must be from 1 to {max_size:,}, not {dimension!r}")
    size = int(dimension)
    if weight_type == "EXPLICIT":
        layout = fields.get("EDGE_WEIGHT_FORMAT", "FULL_MATRIX")
        distances = _parse_matrix(_get_required(sections, "EDGE_WEIGHT_SECTION"), size, layout)
        # In an ATSP, a triangle of zeros is data and not padding.
        if layout == "FULL_MATRIX" and problem_type.split()[0] == "TSP":
            mirror_triangle(distances, np.arange(size))
        return Stops(
            distances, MATRIX_METRIC, [str(n + 1) for n in range(size)], f"TSPLIB {layout}"
        )
    if weight_type not in _AXIS_COUNTS:
        raise ValueError(
            f"EDGE_WEIGHT_TYPE {weight_type} is unknown: use EXPLICIT, {', '.join(_AXIS_COUNTS)}"
        )
    nodes = _parse_nodes(
        _get_required(sections, "NODE_COORD_SECTION"), size, _AXIS_COUNTS[weight_type]
    )
    return Stops(
        nodes[:, 1:], weight_type, [f"{n:.15g}" for n in nodes[:, 0].tolist()], "TSPLIB nodes"
    )


def _parse_nodes(section: _Section, size: int, axis_count: int) -> FloatArray:
    """Parse rows of a node number and its coordinates, sorted by node number."""
    numbers = section.read_numbers()
    if len(numbers) == size * (1 + axis_count):
        with suppress(ValueError):
            nodes = np.loadtxt(section.text.split("\n"), ndmin=2)
            nodes = nodes[np.argsort(nodes[:, 0])]
            if len(nodes) == size and np.diff(nodes[:, 0]).all():
                return nodes
    raise _create_node_error(section, size, axis_count)


def _create_node_error(section: _Section, size: int, axis_count: int) -> ValueError:
    seen: set[float] = set()
    for line, tokens in section.iterate_lines():
        if len(tokens) != 1 + axis_count:
            return ValueError(f"line {line}: expected a node's number and {axis_count} coordinates")
        if float(tokens[0]) in seen:
            return ValueError(f"line {line}: node {tokens[0]} is listed twice")
        if len(seen) == size:
            return ValueError(f"DIMENSION is {size}, but line {line} has an additional node")
        seen.add(float(tokens[0]))
    return ValueError(
        f"DIMENSION is {size}, but the section at line {section.line} has {len(seen)} nodes"
    )


def _parse_matrix(section: _Section, size: int, layout: str) -> FloatArray:
    if layout != "FULL_MATRIX" and layout not in _TRIANGLE_LAYOUTS:
        raise ValueError(f"EDGE_WEIGHT_FORMAT {layout} is unknown")
    is_upper, has_diagonal = _TRIANGLE_LAYOUTS.get(layout, (False, False))
    expected_count = (
        size * (size - 1) // 2 + size * has_diagonal if layout in _TRIANGLE_LAYOUTS else size * size
    )
    numbers = section.read_numbers(allow_infinity=True)
    if len(numbers) != expected_count:
        raise ValueError(
            f"{layout} of DIMENSION {size} has {expected_count} distances, "
            f"but the section at line {section.line} has {len(numbers)}"
        )
    if layout not in _TRIANGLE_LAYOUTS:
        return numbers.reshape(size, size)
    lower, distances = np.tri(size, k=has_diagonal - 1, dtype=bool), np.zeros((size, size))
    triangle = lower.T if is_upper else lower
    distances[triangle] = distances.T[triangle] = numbers
    return distances


def assign_node_numbers(names: Sequence[str], has_names: bool) -> list[str]:
    """Use `names` if they are distinct node numbers, or else number the stops from 1."""
    if has_names and all(name.isdecimal() and len(name) <= 15 for name in names):
        numbers = [str(int(name)) for name in names]
        if len(set(numbers)) == len(names):
            return numbers
    return [str(stop + 1) for stop in range(len(names))]


def parse_tour(text: str) -> list[str]:
    """The node numbers of the first tour."""
    sections = _split_sections(text)[1]
    numbers = [*_get_required(sections, "TOUR_SECTION").read_numbers().tolist(), -1]
    return [f"{node:.15g}" for node in numbers[: numbers.index(-1)]]


def format_tour(nodes: Sequence[str], length: float) -> str:
    header = ["NAME : route", f"COMMENT : Length {length:.15g}", "TYPE : TOUR"]
    return "\n".join([*header, f"DIMENSION : {len(nodes)}", "TOUR_SECTION", *nodes, "-1", "EOF\n"])
