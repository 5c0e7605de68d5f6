"""The mapping between the user's stops and the search's cities.

Cities are numbered along a space-filling curve, so that neighbours share cache lines. Coincident
stops form one city, or they would fill each other's candidate lists.
"""

from typing import NamedTuple

import numpy as np

from lehr.core.types import Array, FloatArray, IntArray
from lehr.geometry.metrics import MATRIX, NO_ROUNDING
from lehr.geometry.projection import sort_along_curve
from lehr.problems.tsp.instance import RouteInstance


class Numbering(NamedTuple):
    cities: IntArray  # of each stop
    representatives: IntArray  # one stop of each city

    def renumber_instance(self, instance: RouteInstance) -> RouteInstance:
        if instance.metric.norm == MATRIX:
            return instance
        start, end = (
            None if stop is None else int(self.cities[stop])
            for stop in (instance.start, instance.end)
        )
        metric = instance.metric._replace(data=instance.metric.data[self.representatives])
        return instance._replace(metric=metric, start=start, end=end)

    def map_to_cities(self, stops: Array) -> IntArray:
        """In order of first occurrence."""
        cities = self.cities[stops]
        return cities[np.sort(np.unique(cities, return_index=True)[1])]

    def map_to_stops(self, cities: Array) -> IntArray:
        if len(self.representatives) == len(self.cities):
            return self.representatives[cities]
        return np.argsort(np.argsort(cities)[self.cities], kind="stable")


def number_cities(
    instance: RouteInstance, projection: FloatArray, merge_duplicates: bool
) -> Numbering:
    if instance.metric.norm == MATRIX:
        return Numbering(np.arange(len(projection)), np.arange(len(projection)))
    stops = sort_along_curve(projection)
    is_new_city = np.ones(len(stops), bool)
    # Rounding breaks the triangle inequality, so separate visits to duplicates could be shorter.
    if merge_duplicates and instance.metric.rounding == NO_ROUNDING:
        is_endpoint = np.isin(stops, [s for s in (instance.start, instance.end) if s is not None])
        is_distinct = np.diff(instance.metric.data[stops], axis=0).any(axis=1)
        is_new_city[1:] = is_distinct | is_endpoint[1:] | is_endpoint[:-1]
    cities = np.empty_like(stops)
    cities[stops] = np.cumsum(is_new_city) - 1
    return Numbering(cities, stops[is_new_city])
