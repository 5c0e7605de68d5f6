"""`method="auto"` for a `TSP`: annealing, with partition crossover between rounds.

Each component in which the current tour is shorter is merged into the best tour. A chain can thus
escape poor local optima at a high temperature without losing improvements. If the instance is
undirected and the budget suffices for a population, most of it goes to the genetic method, whose
offspring are merged likewise.
"""

from dataclasses import dataclass
from functools import cached_property, partial

from lehr.core.budget import Round
from lehr.core.chain import BEST, CURRENT, Chain, get_best_rank
from lehr.core.method import Method, Setup
from lehr.core.search import Search, Stage
from lehr.core.states import get_state, store_state
from lehr.methods.anneal import Anneal, AnnealingBuilder
from lehr.methods.genetic import Genetic
from lehr.problems.tsp.costs import Costs
from lehr.problems.tsp.partition_crossover import MERGE_TOURS

# Temperatures, in units of `length_scale`. The initial one grows with the kicks per city.
_FINAL_TEMPERATURE, _MIN_INITIAL_TEMPERATURE, _MAX_INITIAL_TEMPERATURE = 0.02, 0.5, 10.0
# A merge is linear in the city count, so it is due after one kick per this many cities.
_MERGE_INTERVAL_DIVISOR = 20
_MERGES_PER_EXCHANGE = 2
# A crossover is linear in the city count, so the kicks per city that evolution needs grow with it.
_CITIES_PER_EVOLUTION_KICK, _MIN_EVOLUTION_KICKS, _MIN_EVOLUTION_CITIES = 1000, 3, 100
_ANNEALING_FRACTION = 0.12


@dataclass(frozen=True)
class AnnealAndMerge(Method):
    costs: Costs
    length_scale: float
    kicks_per_city: float

    def create_search(self, setup: Setup) -> Search:
        # A high initial temperature measured worse on directed tours.
        temperature = (
            0.0 if self.costs.directed else min(self.kicks_per_city, _MAX_INITIAL_TEMPERATURE)
        )
        builder = AnnealingBuilder(
            Anneal(
                max(temperature, _MIN_INITIAL_TEMPERATURE) * self.length_scale,
                _FINAL_TEMPERATURE * self.length_scale,
            ),
            setup,
        )
        city_count = setup.space.size
        min_kicks = max(_MIN_EVOLUTION_KICKS, city_count / _CITIES_PER_EVOLUTION_KICK)
        uses_evolution = city_count > _MIN_EVOLUTION_CITIES and self.kicks_per_city > min_kicks
        fraction = _ANNEALING_FRACTION if uses_evolution and not self.costs.directed else 1.0
        cooling = builder.build_stages(budget_fraction=fraction)["cooling"]
        merger = _Merger(self.costs, setup, builder.chains[0])
        stages = {
            "cooling": _MergeStage(cooling, merger, exchanges_current=True),
            "evolution": _MergeStage(_EvolutionStage(setup), merger, exchanges_current=False),
        }
        return builder.build_search(stages, merge=merger)


class _Merger:
    """Partition crossover between tours. A chain's phase is 1 while its merge is due."""

    def __init__(self, costs: Costs, setup: Setup, template_chain: Chain) -> None:
        tour = get_state(template_chain.state_buffer, BEST)
        self._merge_tours = partial(MERGE_TOURS.compile_for(costs, tour, tour), costs)
        self._budget, self._size = setup.budget, setup.space.size
        self.merge_count = self.last_merge_evals = 0

    def schedule_merges(self, chains: list[Chain], exchanges_current: bool) -> None:
        spent = self._budget.spent_evals
        if (spent - self.last_merge_evals) * _MERGE_INTERVAL_DIVISOR <= self._size * len(chains):
            return
        self.merge_count, self.last_merge_evals = self.merge_count + 1, spent
        for chain in chains:
            chain.stats["phase"] = 1
        if self.merge_count % _MERGES_PER_EXCHANGE == 0 and len(chains) > 1:
            self.merge_best_tours(chains)
            for index, chain in enumerate(chains if exchanges_current else ()):
                self.merge_slots(chain, CURRENT, chains[index - 1], CURRENT)

    def merge_slots(self, chain: Chain, slot: int, donor: Chain, donor_slot: int) -> None:
        gain = self._merge_tours(
            get_state(chain.state_buffer, slot), get_state(donor.state_buffer, donor_slot)
        )
        chain.stats["best_cost" if slot == BEST else "cost"] -= gain
        if gain and slot == BEST:
            chain.stats["evals_at_best"] = chain.stats["evals"]

    def merge_best_tours(self, chains: list[Chain]) -> None:
        best_chain, *other_chains = sorted(chains, key=lambda chain: get_best_rank(chain.stats))
        for chain in other_chains:
            self.merge_slots(best_chain, BEST, chain, BEST)


@dataclass
class _MergeStage(Stage):
    """Adds merges to a stage. Its moves must keep no log, as kicks do not."""

    inner: Stage
    merger: _Merger
    exchanges_current: bool  # whether the chains' current tours also merge with each other

    def enter(self, chains: list[Chain]) -> None:
        self.finish(chains)
        self.inner.enter(chains)

    def plan_round(self, chains: list[Chain]) -> Round | None:
        self.merger.schedule_merges(chains, self.exchanges_current)
        return self.inner.plan_round(chains)

    def step(self, index: int, chain: Chain, count: int, deadline: float) -> None:
        """Merging here, rather than between rounds, lets chains do it in parallel."""
        if chain.stats["phase"]:
            chain.stats["phase"] = 0
            self.merger.merge_slots(chain, BEST, chain, CURRENT)
        self.inner.step(index, chain, count, deadline)

    def finish(self, chains: list[Chain]) -> None:
        for chain in chains:
            self.merger.merge_slots(chain, BEST, chain, CURRENT)
        self.merger.merge_best_tours(chains)


@dataclass
class _EvolutionStage(Stage):
    """The genetic method, built on first use, since short and directed runs never reach it."""

    setup: Setup

    @cached_property
    def _genetic(self) -> Search:
        return Genetic().create_search(self.setup)

    def enter(self, chains: list[Chain]) -> None:
        """The annealed tour is not a member, since it would cause premature convergence."""
        initial_evals = self.setup.budget.spent_evals
        for index, (chain, island) in enumerate(zip(chains, self._genetic.chains, strict=True)):
            store_state(island.state_buffer, BEST, get_state(chain.state_buffer, BEST))
            for name in ("evals", "accepted", "best_cost", "evals_at_best", "phase"):
                island.stats[name] = chain.stats[name]
            chains[index] = island._replace(archive=chain.archive)
        # Scoring the initial population spent evaluations.
        chains[0].stats["evals"] += self.setup.budget.spent_evals - initial_evals

    def plan_round(self, chains: list[Chain]) -> Round | None:
        return self._genetic.stage.plan_round(chains)

    def step(self, index: int, chain: Chain, count: int, deadline: float) -> None:
        self._genetic.stage.step(index, chain, count, deadline)
