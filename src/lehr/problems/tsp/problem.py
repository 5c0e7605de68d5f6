"""`TSP`: the shortest route through every stop."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, NamedTuple, Self

from numpy.typing import ArrayLike

from lehr.core.budget import Budget, exclude_compilation
from lehr.core.protocols import ProblemSpec, Space
from lehr.core.ranking import Solution
from lehr.core.types import FloatArray
from lehr.formats.files import prefix_errors_with_path
from lehr.formats.stops import MATRIX_METRIC, Stops
from lehr.formats.tables.frames import is_frame
from lehr.geometry.metrics import (
    METRICS,
    TSPLIB_METRICS,
    create_matrix_metric,
    create_metric,
    decode_geo_degrees,
)
from lehr.problems.tsp.fallback import build_fallback
from lehr.problems.tsp.instance import RouteInstance
from lehr.problems.tsp.validation import (
    SPHERICAL_METRICS,
    is_symmetric,
    resolve_stop,
    validate_distances,
    validate_points,
)

MOVES = ("kicks", "2-opt")


class Route(NamedTuple):
    """The stops of a solution in visiting order, and the distances between them.

    Attributes
    ----------
    names : list of str
        The name of each stop.
    legs : ndarray
        `legs[k]` is the distance from `names[k]` to the next stop. The last leg of a closed tour
        returns to the first stop.
    """

    names: list[str]
    legs: FloatArray


class TSP(ProblemSpec):
    """The travelling salesman problem: the shortest route through every stop.

    `result.x` is the visiting order, as zero-based stop indices.

    Parameters
    ----------
    points : array_like or DataFrame
        One row of coordinates per stop. A data frame is interpreted like a file.
    columns : str or sequence of str, optional
        The roles of a data frame's columns, such as "name,lon,lat".
    metric : {"euclidean", "manhattan", "great-circle"}, optional
        "great-circle" gives kilometres between (latitude, longitude) pairs in degrees. The
        default is "euclidean", unless a data frame's labels imply another.
    names : iterable, optional
        One name per stop. The default is the stop indices.
    closed : bool, default True
        Whether the route returns to its first stop.
    start : int or str, optional
        The index or name of the first stop.
    end : int or str, optional
        The index or name of the last stop, for `closed=False`.
    moves : {"kicks", "2-opt"}, default "kicks"
        Double-bridge kicks with Lin-Kernighan search, or 2-opt moves from a random tour.

    Attributes
    ----------
    points : ndarray or None
        The coordinates, or None for a distance matrix.
    names : list of str
        The name of each stop.
    metric : str
        The name of the metric, or "matrix".
    source : str
        The columns or sections that were read from a file or a data frame.

    Raises
    ------
    ValueError
        If a coordinate is not finite, an option is invalid, or `start` or `end` is not a stop.
    """

    source = ""
    details: Sequence[tuple[str, list[str]]] = ()  # the labels and cells of a file's other columns
    _is_geographic = False  # the points are latitudes and longitudes, even under a planar metric

    def __init__(
        self,
        points: ArrayLike,
        *,
        columns: str | Sequence[str] | None = None,
        metric: str | None = None,
        names: Iterable[object] | None = None,
        closed: bool = True,
        start: int | str | None = None,
        end: int | str | None = None,
        moves: str = "kicks",
    ) -> None:
        if is_frame(points):
            from lehr.formats.stop_tables.reader import parse_frame_stops

            stops = parse_frame_stops(points, _split_columns(columns), metric)
            points, metric = stops.values, stops.metric
            names = stops.names if names is None else names
            self._record_source(stops)
        elif columns is not None:
            raise ValueError("columns applies only to a data frame or a file")
        metric = "euclidean" if metric is None else metric
        if metric != MATRIX_METRIC and metric not in METRICS | TSPLIB_METRICS:
            raise ValueError(f"metric must be {', '.join(map(repr, METRICS))}, not {metric!r}")
        if moves not in MOVES:
            raise ValueError(f"moves must be {' or '.join(map(repr, MOVES))}, not {moves!r}")
        values = (
            validate_distances(points)
            if metric == MATRIX_METRIC
            else validate_points(points, metric)
        )
        self.metric, self.moves, self.closed = metric, moves, bool(closed)
        self.points = None if metric == MATRIX_METRIC else values
        self.has_names = names is not None
        self.names = list(map(str, range(len(values)) if names is None else names))
        if len(self.names) != len(values):
            raise ValueError(f"names has {len(self.names)} entries for {len(values)} stops")
        self.start = resolve_stop("start", start, self.names)
        self.end = resolve_stop("end", end, self.names)
        if closed and self.end not in (None, self.start):
            raise ValueError("a closed tour ends at its start: end requires closed=False")
        if not closed and self.start == self.end is not None and len(values) > 1:
            raise ValueError("start and end are the same stop, which requires closed=True")
        self.instance = RouteInstance(
            create_matrix_metric(values)
            if metric == MATRIX_METRIC
            else create_metric(values, metric),
            directed=metric == MATRIX_METRIC and not is_symmetric(values),
            closed=self.closed,
            start=self.start,
            end=self.end,
        )

    @classmethod
    def from_matrix(cls, d: ArrayLike, **options: Any) -> Self:
        """Create a problem from a distance matrix.

        Parameters
        ----------
        d : array_like or DataFrame
            `d[i][j]` is the cost from stop i to stop j, and may differ from `d[j][i]`. An infinite
            or masked entry is a missing edge. The diagonal is ignored.
        **options
            `names`, `closed`, `start`, `end` and `moves`, as for `TSP`.

        Returns
        -------
        TSP

        Raises
        ------
        ValueError
            If `d` is not square, or has NaN or -inf outside its diagonal.
        """
        return cls(d, metric=MATRIX_METRIC, **options)

    @classmethod
    def read(
        cls,
        path: str | PathLike[str],
        *,
        columns: str | Sequence[str] | None = None,
        metric: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        **options: Any,
    ) -> Self:
        """Read a problem from a file.

        Parameters
        ----------
        path : str or path-like
            A TSPLIB file, or a table of coordinates or distances as text or a workbook.
        columns : str or sequence of str, optional
            The roles of the columns, such as "name,lon,lat". Inferred by default.
        metric : str, optional
            As for `TSP`. Inferred by default.
        sheet : str, optional
            The name of a workbook's sheet. The default is the only visible one that has stops.
        encoding : str, optional
            The encoding of a text file. Detected by default.
        **options
            `names`, `closed`, `start`, `end` and `moves`, as for `TSP`.

        Returns
        -------
        TSP

        Raises
        ------
        OSError
            If the file cannot be opened.
        ValueError
            If its content is malformed or ambiguous, or an option is invalid.
        """
        from lehr.formats.stop_files import read_stops

        with prefix_errors_with_path(path):
            stops = read_stops(path, _split_columns(columns), metric, sheet, encoding)
        problem = cls(stops.values, metric=stops.metric, **{"names": stops.names, **options})
        problem._record_source(stops)
        return problem

    def _record_source(self, stops: Stops) -> None:
        self.source, self.details = stops.source, stops.details
        self._is_geographic = stops.is_geographic

    def route(self, x: ArrayLike) -> Route:
        """Return the stop names and the leg lengths of a visiting order.

        Parameters
        ----------
        x : array_like of int
            A visiting order, such as `result.x`.

        Returns
        -------
        Route
            The named tuple `(names, legs)`.

        Raises
        ------
        ValueError
            If `x` is not a permutation of the stop indices.
        """
        order = self.instance.validate_order("x", x)
        return Route(
            [self.names[stop] for stop in order.tolist()], self.instance.compute_legs(order)
        )

    def get_geographic_coordinates(self) -> FloatArray | None:
        """Return each stop's (longitude, latitude) in degrees, or None if not geographic."""
        if self.points is None or not (self._is_geographic or self.metric in SPHERICAL_METRICS):
            return None
        return (decode_geo_degrees(self.points) if self.metric == "GEO" else self.points)[:, ::-1]

    def _get_identity(self) -> dict[str, object]:
        return {
            "stops": self.instance.metric.data if self.points is None else self.points,
            "options": (self.metric, self.moves, self.closed, str(self.start), str(self.end)),
        }

    def _build_fallback(self, x0: object) -> Solution:
        return build_fallback(self.instance, x0)

    def _create_space(self, jit: bool, budget: Budget) -> Space:
        with exclude_compilation():
            from lehr.problems.tsp.space import TourSpace

        return TourSpace(self.instance, self.moves == "kicks", budget)


def _split_columns(columns: str | Sequence[str] | None) -> list[str]:
    items = () if columns is None else columns.split(",") if isinstance(columns, str) else columns
    return [str(item).strip() for item in items]
