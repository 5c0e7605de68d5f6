"""Writing a route as CSV, GeoJSON or a TSPLIB tour, and reading it back."""

import csv
import io
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple
from unicodedata import normalize

from lehr.formats import geojson, tsplib
from lehr.formats.files import Source, decode_text, read_bytes
from lehr.formats.stops import MAX_STOPS
from lehr.formats.tables.body import MAX_TITLE_ROWS
from lehr.formats.tables.numbers import is_number
from lehr.formats.tables.text import check_text_size, parse_table
from lehr.formats.tables.workbook import is_workbook, parse_workbook

# A spreadsheet evaluates a cell with one of these prefixes, unless an apostrophe escapes it.
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


class Itinerary(NamedTuple):
    """A route for output, with each list in visiting order. A closed route has a leg per stop."""

    stops: list[int]
    names: list[str]
    legs: list[float]
    points: list[list[float]] | None  # (x, y), or (longitude, latitude)
    axes: Sequence[str]
    details: Sequence[tuple[str, list[str]]]  # the input's other columns, indexed by stop
    has_names: bool  # False if the names are only the indices

    def list_visits(self) -> list[int]:
        """Positions in the lists, with the first repeated at the end of a closed route."""
        return [position % len(self.stops) for position in range(len(self.legs) + 1)]

    def create_detail_labels(self, reserved: Sequence[str]) -> list[str]:
        """The labels of `details`, made distinct from each other and from `reserved`."""
        used, labels = set(reserved), []
        for label, _ in self.details:
            while label.casefold() in used:
                label += " (input)"
            used.add(label.casefold())
            labels.append(label)
        return labels


def _escape_text(cell: str) -> str:
    return f"'{cell}" if cell.startswith(_FORMULA_PREFIXES) else cell


def _escape_detail(cell: str) -> str:
    return cell if cell.startswith("-") and is_number(cell) else _escape_text(cell)


def _format_csv(route: Itinerary) -> str:
    output = io.StringIO()
    writer = csv.writer(output)
    labels = ["name", "index", "visit", *route.axes, "leg", "total"]
    writer.writerow([*labels, *map(_escape_text, route.create_detail_labels(labels))])
    legs = [0.0, *route.legs]
    rows = zip(route.list_visits(), legs, accumulate(legs), strict=True)
    for visit, (position, leg, total) in enumerate(rows, 1):
        stop, point = route.stops[position], route.points[position] if route.points else ()
        numbers = *(f"{value:.15g}" for value in point), f"{leg:.12g}", f"{total:.12g}"
        details = (_escape_detail(cells[stop]) for _, cells in route.details)
        writer.writerow([_escape_text(route.names[position]), stop, visit, *numbers, *details])
    return "\ufeff" + output.getvalue()  # Excel reads UTF-8 only after a byte-order mark


def _format_geojson(route: Itinerary) -> str:
    assert route.points is not None
    labels = ["name", "index", "visit"]
    labels += route.create_detail_labels(labels)
    rows = (
        [name, stop, visit, *(cells[stop] for _, cells in route.details)]
        for visit, (stop, name) in enumerate(zip(route.stops, route.names, strict=True), 1)
    )
    properties = (dict(zip(labels, row, strict=True)) for row in rows)
    return geojson.format_route(
        route.points, properties, route.list_visits(), sum(route.legs), "lon" in route.axes
    )


def _format_tour(route: Itinerary) -> str:
    names = [name for _, name in sorted(zip(route.stops, route.names, strict=True))]
    numbers = tsplib.assign_node_numbers(names, route.has_names)
    return tsplib.format_tour([numbers[stop] for stop in route.stops], sum(route.legs))


WRITERS: dict[str, Callable[[Itinerary], str]] = {
    ".csv": _format_csv,
    ".geojson": _format_geojson,
    ".json": _format_geojson,
    ".tour": _format_tour,
}


def read_route(
    path: Source, names: Sequence[str], encoding: str | None = None, has_names: bool = True
) -> list[int]:
    """Read the stop indices in visiting order. Stops match by name, and equal names by index."""
    data = read_bytes(path)
    encoding = None if data.startswith(b"{") else encoding  # JSON is always UTF-8
    text = "" if is_workbook(data) else decode_text(data, encoding)
    if tsplib.is_tsplib(text):
        names = tsplib.assign_node_numbers(names, has_names)
        visits = [("TOUR_SECTION", node, "") for node in tsplib.parse_tour(text)]
    elif text.lstrip().startswith("{"):
        visits = geojson.parse_visits(text)
    else:
        visits = _parse_table_visits(data, text)
    if len(visits) > 1 and visits[0][1:] == visits[-1][1:] and len(visits) > len(names):
        del visits[-1]
    unvisited: dict[str, dict[str, int]] = {}  # by name, and then by index
    for stop, name in enumerate(names):
        unvisited.setdefault(normalize("NFKC", name), {})[str(stop)] = stop
    order = []
    for location, name, index in visits:
        key = normalize("NFKC", name)  # an editor may recompose accents or replace spaces
        stops = unvisited.get(key.removeprefix("'"), unvisited.get(key))
        if not stops:
            reason = "is not one of the stops" if stops is None else "is visited twice"
            raise ValueError(f"{location}: {name!r} {reason}")
        order.append(stops.pop(index) if index in stops else stops.popitem()[1])
    for name in filter(unvisited.get, unvisited):
        raise ValueError(f"the route does not visit {name!r}")
    return order


def _parse_table_visits(data: bytes, text: str) -> list[tuple[str, str, str]]:
    """The location in the file, the name and the index of each visit."""
    check_text_size(text, MAX_STOPS)
    table, *_ = parse_workbook(data).values() if is_workbook(data) else [parse_table(text)]
    for start, header in enumerate(table.rows[:MAX_TITLE_ROWS], 1):
        labels = [cell.casefold() for cell in header.cells]
        if "name" in labels:
            name_column, index_column = labels.index("name"), [*labels, "index"].index("index")
            return [
                (f"line {row.line}", row.get_cell(name_column), row.get_cell(index_column))
                for row in table.rows[start:]
            ]
    raise ValueError("a route table requires a header with a 'name' column")
