"""`lehr tsp`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from lehr.cli.solving import Job, add_solver_options, check_output_path
from lehr.core.result import Result
from lehr.formats.files import prefix_errors_with_path
from lehr.geometry.metrics import METRICS
from lehr.problems.tsp.problem import MOVES, TSP

if TYPE_CHECKING:
    from lehr.formats.routes import Itinerary

_MAX_PRINTED_NAMES = 200


@add_solver_options
def solve_tsp(
    file: Annotated[Path, Argument(help="TSPLIB, or a table of coordinates or distances.")],
    open_path: Annotated[bool, Option("--open", help="Do not return to the first stop.")] = False,
    start: Annotated[
        str | None, Option(metavar="STOP", help="First stop: a name or a 0-based index.")
    ] = None,
    end: Annotated[str | None, Option(metavar="STOP", help="Last stop. Implies --open.")] = None,
    columns: Annotated[str | None, Option(metavar="LIST", help="Such as name,lon,lat.")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Such as cp1252. Default: UTF-8.")
    ] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help=f"{', '.join(METRICS)}.")] = None,
    moves: Annotated[str, Option(metavar="NAME", help=f"{', '.join(MOVES)}.")] = MOVES[0],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write a .csv, .geojson or .tour file.")
    ] = None,
    initial_route_path: Annotated[
        Path | None, Option("--from", metavar="FILE", help="Read the initial route from FILE.")
    ] = None,
) -> Job:
    """Find the shortest route through the stops in a file."""
    from lehr.formats.routes import WRITERS, read_route

    if out is not None:
        check_output_path(out, WRITERS, file)
    closed = not open_path and end in (None, start)
    route_options = {"closed": closed, "start": start, "end": end, "moves": moves}
    problem = TSP.read(
        file, columns=columns, metric=metric, sheet=sheet, encoding=encoding, **route_options
    )
    if out and "json" in out.suffix.lower() and len(_get_axis_labels(problem)) not in (2, 3):
        raise ValueError(
            f"GeoJSON requires two or three coordinates, which {file} lacks: write a .csv"
        )
    x0 = None
    if initial_route_path is not None:
        with prefix_errors_with_path(initial_route_path):
            order = read_route(initial_route_path, problem.names, encoding, problem.has_names)
            x0 = problem.instance.validate_order("the route", order)

    def format_output(result: Result) -> str:
        assert out is not None
        return WRITERS[out.suffix.lower()](_build_itinerary(problem, result))

    def build_json_fields(result: Result) -> dict[str, object]:
        names, legs = problem.route(result.x)
        metadata = {"closed": closed, "metric": problem.metric, "columns": problem.source}
        # JSON has no infinity, so the length of a missing edge is null.
        lengths = [leg if math.isfinite(leg) else None for leg in legs.tolist()]
        return {"names": names, "legs": lengths, **metadata}

    return Job(
        problem,
        lambda result: _format_lines(problem, result),
        build_json_fields,
        x0,
        format_output,
        output_path=out,
        input_path=file,
    )


def _format_lines(problem: TSP, result: Result) -> list[tuple[str, str]]:
    names, legs = problem.route(result.x)
    route_text = " -> ".join(names + names[: problem.closed])
    if len(names) > _MAX_PRINTED_NAMES:
        route_text = " -> ".join([*names[:10], "... (--out or --json lists all stops)"])
    unit = " km" if problem.metric == "great-circle" else ""
    missing_count = int((legs == math.inf).sum())
    missing = f", plus {missing_count:,} missing road(s)" if missing_count else ""
    return [
        ("length", f"{result.fun:.10g}{unit}{missing}"),
        ("route", route_text),
        ("stops", f"{len(names):,}, {'closed' if problem.closed else 'open'}"),
        ("columns", problem.source),
        ("metric", problem.metric),
    ]


def _build_itinerary(problem: TSP, result: Result) -> "Itinerary":
    from lehr.formats.routes import Itinerary

    names, legs = problem.route(result.x)
    degrees = problem.get_geographic_coordinates()
    points = problem.points if degrees is None else degrees
    visited = None if points is None else points[result.x].tolist()
    axes, details = _get_axis_labels(problem), problem.details
    return Itinerary(
        result.x.tolist(), names, legs.tolist(), visited, axes, details, problem.has_names
    )


def _get_axis_labels(problem: TSP) -> list[str]:
    """The labels of the coordinates in an output file."""
    from lehr.formats.stop_tables.columns import assign_axes

    if problem.points is None:
        return []
    is_planar = problem.get_geographic_coordinates() is None
    return list(assign_axes(range(problem.points.shape[1]))) if is_planar else ["lon", "lat"]
