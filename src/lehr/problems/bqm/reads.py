"""Independent annealing runs (reads), one in each lane of a word, as a stage for the driver."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import ceil, inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lehr.backends.numba.kernel import Kernel
from lehr.core.budget import Budget, Round
from lehr.core.chain import Chain, create_stats
from lehr.core.method import Method, Setup
from lehr.core.options import Options
from lehr.core.ranking import Solution
from lehr.core.search import Search, Stage
from lehr.core.stream import create_stream
from lehr.core.types import BoolArray, FloatArray
from lehr.problems.bqm.ejection import POLISH_LANE, create_ejector, has_barriers
from lehr.problems.bqm.flips import allocate_spins
from lehr.problems.bqm.graph import build_narrow_graph, select_cost_levels
from lehr.problems.bqm.sampling import SWEEP_AT_RANDOM, SWEEP_IN_SEQUENCE, build_sampling_variates
from lehr.problems.bqm.schedule import TemperatureCurve, fit_temperatures
from lehr.problems.bqm.space import SpinSpace
from lehr.problems.bqm.specialisation import compile_by_key
from lehr.problems.bqm.sweeps import (
    COMPUTE_COSTS,
    LANE_COUNT,
    SWEEP,
    Words,
    create_sweeper,
    draw_words,
    estimate_sweep_seconds,
    pack_words,
    unpack_words,
)
from lehr.runtime.driver import Driver

_NARROW_LANE_COUNT = 16
_RANDOM_UPDATE_SECONDS = 1e-8
_CHUNK_SECONDS = 0.005  # the estimated work that amortises a kernel call or a round
_MAX_CHAINS_PER_WORKER = 16
_OPTIONS = Options(progress=False)
_UNSCORED = Solution(None, inf, 0.0)  # a read is scored only after its last sweep
_NO_SAMPLES = np.empty((0, 2))


class UpdateRule(NamedTuple):
    gibbs: bool = False  # Metropolis if false
    random_order: bool = False


class ReadResults(NamedTuple):
    bits: NDArray[np.int8]  # a row of 0 and 1 for each read
    costs: FloatArray


class ReadSweeper:
    """The graph and the kernel of a `rule`. If that is None, the kernel suits only optimisation."""

    def __init__(self, space: SpinSpace, seed: int, rule: UpdateRule | None) -> None:
        self.space, self.rule, self.generator = space, rule, np.random.default_rng(seed)
        self.graph = build_narrow_graph(space.terms, space.moves.levels, reorder=rule is None)
        self.rng = create_stream(self.generator, True)

    def fit_schedule(self) -> TemperatureCurve:
        words = draw_words(self.generator, self.space.size)
        return fit_temperatures(create_sweeper(self.graph), words, self.rng)

    def select_kernel(self, read_count: int) -> tuple[Kernel, tuple[object, ...]]:
        """The kernel and its leading arguments, which hold the scratch memory of one batch."""
        if self.rule is None:
            return SWEEP, (create_sweeper(self.graph),)
        gibbs, moves = self.rule.gibbs, self.space.moves
        if self.rule.random_order:
            spins = allocate_spins(moves.levels, np.empty(self.space.size, np.int8))
            return SWEEP_AT_RANDOM, (moves, spins, read_count, gibbs)
        sweeper = create_sweeper(self.graph, partial(build_sampling_variates, gibbs))
        return SWEEP_IN_SEQUENCE, (sweeper, gibbs)


@dataclass(frozen=True)
class IndependentReads(Method):
    """One sweep at each temperature. Reads beyond the rows of `initial_bits` start at random.

    `consume` receives the completed batches in order, and returns whether to stop. At the time
    limit incomplete batches are discarded, except the first, which skips temperatures instead.
    """

    sweeper: ReadSweeper
    temperatures: FloatArray
    read_count: int
    initial_bits: BoolArray
    consume: Callable[[ReadResults], bool]

    def create_search(self, setup: Setup) -> Search:
        stage = _ReadStage(self, setup)
        return Search(stage.chains, {"reads": stage})

    def run(self, workers: int, budget: Budget) -> None:
        workers = min(workers, ceil(self.read_count / LANE_COUNT))
        setup = Setup(self.sweeper.space, budget, [_UNSCORED] * workers, [], -inf, 0, workers)
        search = self.create_search(setup)
        Driver(search, setup, _OPTIONS, 1.0).run(self, lambda is_urgent: None)
        search.finish()


@dataclass
class _ReadBatch:
    """The extension of a chain whose evaluations are sweeps of all its reads."""

    index: int
    read_count: int
    words: Words
    kernel: Kernel
    kernel_arguments: tuple[object, ...]
    position: int = 0  # the index of the next temperature


class _ReadStage(Stage):
    """Each round anneals one batch per chain, so memory does not grow with the pending reads."""

    def __init__(self, method: IndependentReads, setup: Setup) -> None:
        sweeper = method.sweeper
        self._method, self._budget = method, setup.budget
        self._sweep_count = len(method.temperatures)
        self._lane_count = (
            LANE_COUNT if method.read_count > _NARROW_LANE_COUNT else _NARROW_LANE_COUNT
        )
        self._seeds = sweeper.generator.bit_generator.random_raw(
            ceil(method.read_count / self._lane_count)
        )
        self._consumed_count, self._is_stopped = 0, False

        seconds = estimate_sweep_seconds(sweeper.graph)
        self._has_random_order = sweeper.rule is not None and sweeper.rule.random_order
        if self._has_random_order:
            seconds += (
                _RANDOM_UPDATE_SECONDS * setup.space.size * min(LANE_COUNT, method.read_count)
            )
        self._speed, self._chunk_length = 1 / seconds, 1 + int(_CHUNK_SECONDS / seconds)
        # The chains of a worker share its time, so a time limit would leave them all incomplete.
        max_chains = 1 if setup.budget.is_timed else _MAX_CHAINS_PER_WORKER
        self._chain_count = setup.workers * min(
            ceil(self._chunk_length / max(self._sweep_count, 1)), max_chains
        )

        self.chains = self._create_chains()

        # Compiled in this thread, since only here does compilation stop the budget's clock.
        batch, levels = self.chains[0].extension, sweeper.space.moves.levels
        type_key = sweeper.graph.steps.dtype, len(levels), self._lane_count
        arguments = *batch.kernel_arguments, batch.words, sweeper.rng, method.temperatures
        self._sweep = compile_by_key(batch.kernel, type_key, *arguments)
        self._cost_levels = select_cost_levels(sweeper.graph, levels)
        self._costs = np.zeros((2, self._lane_count))
        self._compute_costs = compile_by_key(
            COMPUTE_COSTS, type_key, self._cost_levels, batch.words, self._costs
        )

    def _create_chains(self) -> list[Chain]:
        """The chains of the next round."""
        indices = range(self._consumed_count, len(self._seeds))[: self._chain_count]
        return [self._create_chain(index) for index in indices]

    def _create_chain(self, index: int) -> Chain:
        """The random numbers of a batch depend only on its index, not on the workers."""
        method, sweeper, lane_count = self._method, self._method.sweeper, self._lane_count
        generator = np.random.default_rng(self._seeds[index]) if index else sweeper.generator
        words, start = draw_words(generator, sweeper.space.size, lane_count), index * lane_count
        if len(initial_bits := method.initial_bits[start : start + lane_count]):
            bits = unpack_words(words)
            bits[: len(initial_bits)] = initial_bits
            words = pack_words(bits)
        read_count = min(lane_count, method.read_count - start)
        batch = _ReadBatch(index, read_count, words, *sweeper.select_kernel(read_count))
        stats = create_stats(_UNSCORED, -inf)
        stats["evals_per_second"] = self._speed
        rng = create_stream(generator, True) if index else sweeper.rng
        return Chain(stats, (), rng, None, _NO_SAMPLES, None, batch)

    def plan_round(self, chains: list[Chain]) -> Round | None:
        if chains[0].extension.position == self._sweep_count:
            self._consume_batches(chains)
            chains[:] = [] if self._is_stopped else self._create_chains()
        return Round(self._sweep_count, recorded=False) if chains else None

    def step(self, index: int, chain: Chain, count: int, deadline: float) -> None:
        batch, stats, stride = chain.extension, chain.stats, 1
        if self._has_random_order:  # its result depends on where the calls divide the schedule
            count = self._chunk_length
        if self._budget.is_timed and batch.index == 0 and batch.position:
            affordable_count = max(stats["evals_per_second"] * self._budget.remaining_seconds, 1)
            stride = ceil((self._sweep_count - batch.position) / affordable_count)
        start = batch.position + (self._sweep_count - 1 - batch.position) % stride
        temperatures = self._method.temperatures[start::stride][:count].copy()
        self._sweep(*batch.kernel_arguments, batch.words, chain.rng, temperatures)
        batch.position = start + stride * (len(temperatures) - 1) + 1
        stats["evals"] += len(temperatures)
        if batch.position == self._sweep_count:
            stats["quota"] = stats["evals"]  # lower than planned, if temperatures were skipped

    def finish(self, chains: list[Chain]) -> None:
        """At the time limit, complete the first batch and consume those that are complete."""
        while not self._consumed_count and chains[0].extension.position < self._sweep_count:
            self.step(0, chains[0], self._chunk_length, inf)
        self._consume_batches(chains)

    def _consume_batches(self, chains: list[Chain]) -> None:
        for batch in (chain.extension for chain in chains):
            if self._is_stopped or batch.position < self._sweep_count:
                break
            self._compute_costs(self._cost_levels, batch.words, self._costs)
            self._polish_batch(batch)
            bits, costs = unpack_words(batch.words), self._costs[0].copy()
            results = ReadResults(bits[: batch.read_count], costs[: batch.read_count])
            self._consumed_count += 1
            is_last = self._consumed_count == len(self._seeds)
            self._is_stopped = self._method.consume(results) or is_last

    def _polish_batch(self, batch: _ReadBatch) -> None:
        """When optimising, improve by ejection chains the reads that single flips cannot."""
        sweeper, hot_temperature = self._method.sweeper, self._method.temperatures[:1].sum()
        if sweeper.rule is None and has_barriers(self._costs[0], hot_temperature):
            arguments = create_ejector(sweeper.space.moves), batch.words
            polish_lane = POLISH_LANE.compile_for(*arguments, 0)
            for lane in range(batch.read_count):
                if self._budget.remaining_seconds > 0:
                    polish_lane(*arguments, lane)
            self._compute_costs(self._cost_levels, batch.words, self._costs)
