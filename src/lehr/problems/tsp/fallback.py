"""A route built without compiled code, for a set-up that is interrupted or exceeds time_limit."""

import numpy as np

from lehr.core.ranking import Solution
from lehr.core.types import FloatArray, IntArray
from lehr.geometry.metrics import MATRIX
from lehr.geometry.projection import project_resolving_clusters, sort_along_curve
from lehr.problems.tsp.instance import RouteInstance


def build_fallback(instance: RouteInstance, x0: object) -> Solution:
    """The better of a constructed route and `x0`, if that is given."""
    if instance.metric.norm == MATRIX:
        path = build_nearest_neighbour_path(instance.metric.data)
    else:
        path = sort_along_curve(project_resolving_clusters(instance.metric))
    orders = [] if x0 is None else [instance.validate_x0(x0)]
    orders.append(instance.apply_endpoints(path))
    solutions = (instance.score_order(instance.normalize_order(order)) for order in orders)
    return min(solutions, key=lambda solution: solution.rank)


def build_nearest_neighbour_path(distances: FloatArray) -> IntArray:
    path, unvisited = [0], np.arange(1, len(distances))
    while len(unvisited):
        nearest = distances[path[-1]].take(unvisited).argmin()
        path.append(unvisited[nearest])
        unvisited[nearest:-1] = unvisited[nearest + 1 :]
        unvisited = unvisited[:-1]
    return np.array(path)
