"""A route drawn over the positions of its stops."""

from math import cos, radians

import numpy as np
from matplotlib.axes import Axes

from lehr.core.types import Array
from lehr.geometry.projection import choose_landmarks, embed_distances, project_to_plane
from lehr.plots.scenes.base import MAX_LABELLED_NODES, Coordinates, Scene
from lehr.plots.style import NEUTRAL_COLOR, find_text_style
from lehr.problems.tsp.conditioning import condition_instance
from lehr.problems.tsp.instance import RouteInstance
from lehr.problems.tsp.problem import TSP

_MAX_VECTOR_MARKERS = 3000
_NEIGHBOUR_COUNT = 30
_UNREACHABLE_FACTOR = 20  # times the longest finite shortest path
_CHARACTER_WIDTH, _LINE_HEIGHT = 0.014, 0.025  # approximate fractions of the map's extent


def _fit_positions(instance: RouteInstance) -> Array:
    """Embed a distance matrix in the plane. Missing edges take shortest-path distances."""
    from scipy.sparse import csgraph, csr_array

    from lehr.geometry.neighbours import build_neighbour_graph
    from lehr.problems.tsp.outliers import find_inlier_limit

    metric, stop_count = condition_instance(instance)[0].metric, len(instance.metric.data)
    if stop_count < 3:
        return project_to_plane(metric)
    graph = build_neighbour_graph(metric, instance.directed, _NEIGHBOUR_COUNT, None)
    edges = graph.select_edges(np.abs(graph.lengths) <= find_inlier_limit(graph, stop_count))
    ends = edges.tails.astype(np.int32), edges.heads.astype(np.int32)
    adjacency = csr_array((np.abs(edges.lengths), ends), shape=metric.data.shape)
    landmarks = choose_landmarks(stop_count)
    paths = csgraph.dijkstra(adjacency, directed=False, indices=landmarks).T
    distances = np.minimum(paths, np.abs(metric.data[:, landmarks] + metric.data[landmarks].T) / 2)
    max_distance = _UNREACHABLE_FACTOR * paths[paths < np.inf].max()
    return embed_distances(np.minimum(distances, max_distance or np.inf))


class RouteScene(Scene):
    overlays_solutions = False  # two tours would hide each other

    def __init__(self, problem: TSP, axes: Axes, route: Array | None) -> None:
        self.axes = axes
        self._closed, points, size = problem.closed, problem.points, len(problem.names)
        labels, aspect = ("x", "y"), 1.0
        if points is None:
            points, labels = _fit_positions(problem.instance), ("fitted axis 1", "fitted axis 2")
        elif (degrees := problem.get_geographic_coordinates()) is not None:
            points = degrees
            if np.ptp(points[:, 0] % 360) < np.ptp(points[:, 0]) - 1:  # across the antimeridian
                points = np.column_stack([points[:, 0] % 360, points[:, 1]])
            labels = ("longitude", "latitude")
            aspect = 1 / max(0.2, cos(radians(points[:, 1].mean())))
        self._points = np.column_stack([points, np.zeros(size)])[:, :2]
        marker_size = (
            4.0 if size <= MAX_LABELLED_NODES else 2.0 if size <= _MAX_VECTOR_MARKERS else 0.4
        )
        axes.plot(
            *self._points.T,
            "o",
            color=NEUTRAL_COLOR,
            ms=marker_size,
            mew=0,
            zorder=3,
            rasterized=size > _MAX_VECTOR_MARKERS,
        )
        axes.set(xlabel=labels[0], ylabel=labels[1])
        axes.set_aspect(aspect, adjustable="datalim")
        if size <= MAX_LABELLED_NODES:
            self._draw_labels(
                [" ".join(name.split())[:30] for name in problem.names], aspect, route
            )

    def _draw_labels(self, names: list[str], aspect: float, route: Array | None) -> None:
        """Number the stops in route order, and add each name that overlaps no other label."""
        style = find_text_style(names)
        points = self._points * (1, aspect)
        positions = points / (np.ptp(points, axis=0).max() or 1)
        order = range(len(names)) if route is None else route.tolist()
        ordinals = ["" if route is None else str(ordinal) for ordinal in range(1, len(names) + 1)]
        texts = dict(zip(order, ordinals, strict=True))
        for stop, ordinal in zip(order, ordinals, strict=True):
            label = f"{ordinal} {names[stop]}".strip() if style else ordinal or str(stop)
            lengths = np.array([len(texts[other]) for other in range(len(names))])
            dx, dy = (positions - positions[stop]).T / [[_CHARACTER_WIDTH], [_LINE_HEIGHT]]
            overlaps = (lengths > 0) & (abs(dy) < 1) & (-lengths < dx) & (dx < len(label))
            if stop == order[0] or not np.delete(overlaps, stop).any():
                texts[stop] = label
        for stop, text in texts.items():
            font = style or {"fontsize": 8}
            if text:
                self.axes.annotate(
                    text, self._points[stop], (3, 3), textcoords="offset points", **font
                )

    def compute_coordinates(self, x: Array, value: float) -> Coordinates:
        points = self._points[np.append(x, x[: self._closed])]
        return points[:, 0], points[:, 1]

    def get_line_style(self, is_best: bool) -> dict[str, object]:
        width = float(np.clip(30 / np.sqrt(len(self._points)), 0.2, 1.5))
        return {"lw": width, "marker": "s", "markevery": [0], "ms": 5 * width, "label": None}
