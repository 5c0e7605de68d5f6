"""The search space of a `TSP`."""

from collections.abc import Callable
from functools import cached_property
from math import ceil, inf

import numpy as np

from lehr.backends.numba.kernel import Kernel
from lehr.core.budget import UNLIMITED, Budget
from lehr.core.capabilities import (
    CrossoverOperator,
    HasCrossover,
    HasDefaultMethod,
    HasRandomStates,
    HasStateValidation,
)
from lehr.core.protocols import SearchSpace
from lehr.core.ranking import Solution
from lehr.core.types import Array
from lehr.geometry.metrics import MATRIX
from lehr.geometry.neighbours import Graph, build_graph
from lehr.geometry.projection import project_resolving_clusters
from lehr.problems.tsp.conditioning import condition_instance
from lehr.problems.tsp.edge_assembly import create_edge_assembly
from lehr.problems.tsp.greedy import build_greedy_path
from lehr.problems.tsp.instance import RouteInstance
from lehr.problems.tsp.kicks import Kicks, count_cities_per_sweep_move, create_kicks
from lehr.problems.tsp.numbering import number_cities
from lehr.problems.tsp.preprocessing import build_minimal_search_data, build_search_data
from lehr.problems.tsp.search import AnnealAndMerge
from lehr.problems.tsp.tour import Tour, are_tours_equal, create_tour
from lehr.problems.tsp.two_opt import TwoOpt

_ARE_TOURS_EQUAL = Kernel(are_tours_equal)
_ASCENT_TIME_FRACTION, _MAX_ASCENT_ITERATIONS, _ITERATIONS_PER_KICK_PER_CITY = 0.1, 300, 20
_MAX_NOISE_FACTOR = 5.0  # on edge lengths, for a randomised greedy tour
_ASSUMED_KICKS_PER_SECOND, _MEMBERS_PER_KICK_PER_CITY = 20_000, 4
# Preprocessing time with and without a triangulation, in units of the time to number the cities.
_FULL_SETUP_UNITS, _REDUCED_SETUP_UNITS = 45, 15
_UNIT_SECONDS_PER_ENTRY = 4e-10  # for a matrix, whose stops are not renumbered


class TourSpace(
    HasCrossover, HasDefaultMethod, HasRandomStates, HasStateValidation, SearchSpace[Tour]
):
    compiled = needs_final_rescoring = True
    state_format = "tour"
    target_tolerance = 1e-11

    def __init__(self, instance: RouteInstance, uses_kicks: bool, budget: Budget) -> None:
        instance, self.transform = condition_instance(instance)
        if self.transform:  # sums that include outlier weights keep fewer significant digits
            self.drift_tolerance = 1e-3
        self._stop_instance, self._uses_kicks, self._budget = instance, uses_kicks, budget
        start_time = budget.elapsed
        projection = project_resolving_clusters(instance.metric)
        self._numbering = number_cities(instance, projection, merge_duplicates=uses_kicks)
        self._city_instance = self._numbering.renumber_instance(instance)
        point_count = len(self._city_instance.metric.data)
        self._city_count = point_count + (not instance.closed)
        self.size = self._city_count if self._city_count > 2 else 0
        self.log_capacity = 0 if uses_kicks else point_count // 4
        unit_seconds = (
            _UNIT_SECONDS_PER_ENTRY * point_count**2
            if instance.metric.norm == MATRIX
            else budget.elapsed - start_time
        )
        # Preprocessing a small instance takes milliseconds, so it is never skipped.
        remaining_units = budget.remaining_seconds / unit_seconds if point_count > 1500 else inf
        if uses_kicks and point_count > 1 and remaining_units > _REDUCED_SETUP_UNITS:
            self._data = build_search_data(
                self._city_instance,
                projection[self._numbering.representatives]
                if remaining_units > _FULL_SETUP_UNITS
                else None,
                self._create_ascent_progress(),
            )
        else:
            self._data = build_minimal_search_data(self._city_instance)

    def _estimate_kicks_per_city(self) -> float:
        budget = self._budget
        if budget.is_timed:
            return budget.time_limit * _ASSUMED_KICKS_PER_SECOND / self._city_count
        evals = budget.max_evals if budget.max_evals < UNLIMITED else self.get_default_evals()
        return evals / self._city_count

    def _create_ascent_progress(self) -> Callable[[int], float]:
        budget, start_time = self._budget, 0.0
        max_iterations = min(
            _MAX_ASCENT_ITERATIONS,
            _ITERATIONS_PER_KICK_PER_CITY * self._estimate_kicks_per_city(),
            self._city_count,
        )
        # A resumed run may have little of its `time_limit` left.
        timeout = _ASCENT_TIME_FRACTION * max(
            min(budget.time_limit, 2 * budget.remaining_seconds), 1e-6
        )

        def get_progress(iteration: int) -> float:
            nonlocal start_time
            start_time = start_time if iteration else budget.elapsed
            time_fraction = (budget.elapsed - start_time) / timeout
            # Under `max_evals`, timing may change the result only if `time_limit` is at risk.
            uses_clock = budget.is_timed or time_fraction > 3
            return max(iteration / max_iterations, time_fraction if uses_clock else 0.0)

        return get_progress

    def create_state(self, generator: np.random.Generator) -> Tour:
        path = self._data.initial_path
        path = path if self._uses_kicks else generator.permutation(path)
        return self._create_tour(self._city_instance.apply_endpoints(path))

    def create_random_state(self, generator: np.random.Generator) -> Tour:
        if not self._uses_kicks:
            return self.create_state(generator)
        instance, graph = self._city_instance, self._candidate_graph
        keys = graph.lengths * generator.uniform(1, _MAX_NOISE_FACTOR, len(graph.lengths))
        path = build_greedy_path(instance.metric, instance.directed, graph, keys)
        return self._create_tour(instance.apply_endpoints(path))

    @cached_property
    def _candidate_graph(self) -> Graph:
        costs, dummy = self._data.costs, len(self._city_instance.metric.data)
        heads = costs.candidates[:dummy]
        edges = np.array([np.indices(heads.shape)[0], heads])
        return build_graph(costs.metric, costs.directed, edges[:, heads < dummy])

    def _create_tour(self, path: Array) -> Tour:
        order = path if self._city_instance.closed else np.append(path, len(path))
        return create_tour(order, len(order) if self._uses_kicks else 0)

    def encode_solution(self, x0: object) -> Tour:
        return self._create_tour(self._numbering.map_to_cities(self._stop_instance.validate_x0(x0)))

    def decode_state(self, state: Tour) -> Array:
        order = state.order
        if not self._stop_instance.closed:
            order = np.roll(order, -int(state.positions[-1]))[1:]
        return self._stop_instance.normalize_order(self._numbering.map_to_stops(order))

    def score(self, state: Tour) -> Solution:
        return self._stop_instance.score_order(self.decode_state(state))._replace(state=state)

    def restore_state(self, state: Tour) -> Tour:
        cities = np.arange(self._city_count)
        is_permutation = np.array_equal(np.sort(state.order), cities)
        if not is_permutation or not np.array_equal(state.positions[state.order], cities):
            raise ValueError("a tour's order and positions are not inverse permutations")
        if not 0 <= state.unexamined[0] <= self._city_count:
            raise ValueError("a tour's count of unexamined cities is out of range")
        self._stop_instance.validate_x0(self.decode_state(state))  # checks `start` and `end`
        return state

    def create_moves(self) -> Kicks | TwoOpt:
        if self._uses_kicks:
            return create_kicks(self._data.costs)
        buffer = np.zeros(self._city_count, np.uint32)
        return TwoOpt(self._data.costs, np.zeros((2, 2), np.int64), buffer)

    def create_crossover(self) -> CrossoverOperator:
        city_count, kicks_per_city = self._city_count, self._estimate_kicks_per_city()
        sweep_move_count = ceil(city_count / count_cities_per_sweep_move(city_count))
        return CrossoverOperator(
            create_edge_assembly(self._data.costs),
            population_size=int(
                np.clip(
                    _MEMBERS_PER_KICK_PER_CITY * kicks_per_city, 10, min(300, 10 + city_count // 2)
                )
            ),
            mutation_count=0,
            initial_move_count=sweep_move_count if self._uses_kicks else 50 * city_count,
            crowding=True,
        )

    def get_default_evals(self) -> int:
        if self._uses_kicks:
            return min(max(20 * self._city_count, 600), 100_000 + 3 * self._city_count)
        return min(max(200 * self._city_count**2, 10_000), 10**8)

    def same(self, first: Tour, second: Tour) -> bool:
        return _ARE_TOURS_EQUAL(first, second, self._city_instance.directed)

    def create_default_method(self) -> AnnealAndMerge | None:
        if not self._uses_kicks:
            return None
        return AnnealAndMerge(
            self._data.costs, self._data.length_scale, self._estimate_kicks_per_city()
        )
