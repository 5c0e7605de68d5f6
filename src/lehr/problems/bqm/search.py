"""The default method for spins: batches of replicas, annealed and reheated in cycles."""

from dataclasses import dataclass

import numpy as np

from lehr.core.budget import Round
from lehr.core.chain import BEST, Chain, create_log, get_best_rank
from lehr.core.method import Method, Setup
from lehr.core.protocols import Space
from lehr.core.search import Search, Stage
from lehr.core.states import create_state_buffer, get_state
from lehr.problems.bqm.clusters import create_cluster_crossover
from lehr.problems.bqm.ejection import ADVANCE_BY_CHAINS, create_ejector, has_barriers
from lehr.problems.bqm.flips import SpinFlipMoves, Spins
from lehr.problems.bqm.graph import IsingGraph, Terms, build_narrow_graph, select_cost_levels
from lehr.problems.bqm.replicas import (
    ADVANCE_REPLICAS,
    CROSSOVER,
    CURSOR,
    EJECTION,
    INDEPENDENT,
    MERGE,
    MERGE_INTO_BEST,
    UPDATE_BEST,
    BestTracker,
    ReplicaBatch,
)
from lehr.problems.bqm.schedule import QUENCH_SWEEPS, fit_temperatures
from lehr.problems.bqm.sweeps import (
    LANE_COUNT,
    create_sweeper,
    draw_words,
    estimate_sweep_seconds,
    unpack_words,
)

_SWEEPS_PER_CYCLE, _MAX_CYCLES, _ROUNDS_PER_CYCLE = 4000, 60, 50
# A cycle starts at this fraction of the schedule, and a restart at 0.
_REHEAT_FRACTION, _CYCLES_PER_RESTART = 0.35, 12
_CROSSOVER_FROM, _MERGE_FROM, _QUENCH_FROM = 0.5, 0.88, 0.98  # fractions of a cycle
_MIN_SWEEPS_FOR_CROSSOVER = 300  # one crossover takes as long as ten sweeps or more
_SCORED_LANES, _EJECTION_HOT_RATIO = 16, 0.1  # the second to the interquartile range of their costs
_REMOTE_CYCLE_SECONDS = 15
_FIT_OVERHEAD_SECONDS = 0.002
_RESERVED_SWEEPS = 3  # the duration of the final `UPDATE_BEST`
_DEFAULT_EDGE_VISITS = 10**9  # in a run with no budget


@dataclass(frozen=True)
class ReplicaAnnealing(Method):
    terms: Terms  # of level 0
    moves: SpinFlipMoves
    batch_size = LANE_COUNT

    def get_default_evals(self, space: Space, keep: int) -> int:
        visits_per_sweep = len(self.moves.levels[0].steps) + 6 * space.size
        sweep_count = max(200, min(10 * space.size, _DEFAULT_EDGE_VISITS // visits_per_sweep))
        return LANE_COUNT * space.size * sweep_count

    def create_search(self, setup: Setup) -> Search:
        chains = [_create_chain(setup, index) for index in range(len(setup.starts))]
        stage = _ReplicaStage(self, setup, chains)
        return Search(chains, {"replicas": stage}, {"replicas": stage})


class _ReplicaStage(Stage):
    def __init__(self, method: ReplicaAnnealing, setup: Setup, chains: list[Chain]) -> None:
        budget = self._budget = setup.budget
        graph, size = build_narrow_graph(method.terms, method.moves.levels), setup.space.size
        sweeper, first_chain, start_time = create_sweeper(graph), chains[0], budget.elapsed
        self._temperature_curve = fit_temperatures(
            sweeper, first_chain.extension.words, first_chain.rng
        )
        budget.spent_evals += QUENCH_SWEEPS * LANE_COUNT * size
        # The sweep of a large graph is memory-bound, which the estimate does not model.
        quench_seconds = budget.elapsed - start_time - _FIT_OVERHEAD_SECONDS
        sweep_seconds = max(estimate_sweep_seconds(graph), quench_seconds / QUENCH_SWEEPS)
        budget.reserved_seconds += _RESERVED_SWEEPS * sweep_seconds * len(chains)
        if budget.is_timed:
            sweep_count = budget.remaining * min(1, setup.workers / len(chains)) / sweep_seconds
        else:
            sweep_count = budget.remaining / (len(chains) * LANE_COUNT * size)
        self.uses_crossover = sweep_count > _MIN_SWEEPS_FOR_CROSSOVER
        cycle_count = min(sweep_count / _SWEEPS_PER_CYCLE, _MAX_CYCLES)
        if budget.is_timed and setup.executor is not None:  # remote rounds are long
            cycle_count = min(cycle_count, budget.remaining / _REMOTE_CYCLE_SECONDS)
        self.cycle_count = int(max(1, cycle_count))
        self.quench_from = min(_QUENCH_FROM, 1 - 2 / max(sweep_count, 4))
        measure_interval = 1 if size <= 32 else int(np.clip(sweep_count / 50, 5, 20))
        for chain in chains:
            chain.extension.cursor["measure_interval"] = measure_interval
        self._trackers = [_create_tracker(graph, method.moves) for _ in chains]
        arguments = self._trackers[0], first_chain
        self._advance_replicas = ADVANCE_REPLICAS.compile_for(*arguments, 0)
        self._update_best = UPDATE_BEST.compile_for(*arguments)
        if len(chains) > 1:
            donor = get_state(first_chain.state_buffer, BEST)
            self._merge_into_best = MERGE_INTO_BEST.compile_for(*arguments, donor)
        self.span, self._space = budget.remaining, setup.space
        self._ejectors = [create_ejector(method.moves) for _ in chains]
        # Set after the first cycle; 0 unless every second cycle is of ejection chains.
        self.ejection_temperature: float | None = None

    def step(self, index: int, chain: Chain, count: int, deadline: float) -> None:
        if chain.stats["phase"] == EJECTION:
            ADVANCE_BY_CHAINS(self._ejectors[index], chain, count)
        else:
            self._advance_replicas(self._trackers[index], chain, count)

    def plan_round(self, chains: list[Chain]) -> Round:
        progress = 1 - self._budget.remaining / self.span if self.span > 0 else 0.0
        cycle, fraction = divmod(min(progress * self.cycle_count, self.cycle_count - 1e-9), 1)
        start = _REHEAT_FRACTION if cycle % _CYCLES_PER_RESTART else 0.0
        temperature = self._temperature_curve(start + (1 - start) * fraction)
        phase = INDEPENDENT
        if self.uses_crossover and fraction >= _CROSSOVER_FROM:
            phase = CROSSOVER if fraction < _MERGE_FROM else MERGE
        if cycle and self.ejection_temperature is None:
            self.ejection_temperature = self._fit_ejection_temperature(chains[0])
        if cycle % 2 and self.ejection_temperature:
            # Only in this thread does compilation stop the budget's clock.
            ADVANCE_BY_CHAINS.compile_for(self._ejectors[0], chains[0], 0)
            phase, temperature = EJECTION, self.ejection_temperature * (1 - fraction)
        for chain in chains:
            chain.stats["temperature"] = temperature if fraction < self.quench_from else 0.0
            chain.stats["phase"] = phase
        round_count = max(200, _ROUNDS_PER_CYCLE * self.cycle_count)
        return self._budget.plan_default_round(len(chains), round_count)

    def _fit_ejection_temperature(self, chain: Chain) -> float:
        lanes = 2 * unpack_words(chain.extension.words)[:_SCORED_LANES] - 1
        costs = np.array([self._space.score(Spins(lane, np.zeros(0))).cost for lane in lanes])
        is_useful = has_barriers(costs, self._temperature_curve(0.0))
        return (
            _EJECTION_HOT_RATIO * float(np.ptp(np.quantile(costs, [0.25, 0.75])))
            if is_useful
            else 0.0
        )

    def finish(self, chains: list[Chain]) -> None:
        for tracker, chain in zip(self._trackers, chains, strict=True):
            self._update_best(tracker, chain)
        best_chain, *other_chains = sorted(chains, key=lambda chain: get_best_rank(chain.stats))
        for chain in other_chains if self.uses_crossover else ():
            self._merge_into_best(
                self._trackers[0], best_chain, get_state(chain.state_buffer, BEST)
            )


def _create_chain(setup: Setup, index: int) -> Chain:
    """Lane 0 holds the start, and the other lanes are random."""
    start = setup.starts[index]
    values = start.state.values
    chain = setup.create_chain(index, start=start._replace(state=Spins(values, np.zeros(0))))
    words = draw_words(setup.generators[index], len(values)) << np.uint64(1) | (values > 0)
    return chain._replace(
        log=create_log(0, True), extension=ReplicaBatch(words, np.zeros(1, CURSOR)[0])
    )


def _create_tracker(graph: IsingGraph, moves: SpinFlipMoves) -> BestTracker:
    return BestTracker(
        create_sweeper(graph),
        select_cost_levels(graph, moves.levels),
        create_cluster_crossover(moves.levels),
        moves,
        np.zeros((2, LANE_COUNT)),
        create_state_buffer(Spins(np.ones(len(graph.base), np.int8), np.zeros(0)), 2, None),
    )
