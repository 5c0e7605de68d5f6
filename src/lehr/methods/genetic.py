"""A steady-state genetic algorithm, whose mutations are the problem's own moves."""

from dataclasses import dataclass
from functools import partial
from math import inf
from time import perf_counter
from typing import NamedTuple, Protocol

import numpy as np

from lehr.backends.numba.kernel import Kernel
from lehr.core.archive import Archive, offer_solution
from lehr.core.budget import Round, exclude_compilation
from lehr.core.capabilities import CrossoverOperator, HasCrossover, draw_random_state
from lehr.core.chain import CURRENT, Chain, has_reached_target, record_current
from lehr.core.compilation import borrow_arrays, is_before_deadline, register_jitable
from lehr.core.method import Method, Setup
from lehr.core.options import validate_integer_option, validate_real_option
from lehr.core.protocols import Moves, Space
from lehr.core.ranking import is_better, sanitize_score
from lehr.core.search import Search
from lehr.core.states import create_state_buffer, get_state, store_state
from lehr.core.types import RandomStream, Record
from lehr.methods.metropolis import MetropolisCaller
from lehr.methods.move_kernels import MoveKernels, UnboundedStage
from lehr.methods.penalty import LEXICOGRAPHIC_WEIGHT

MAX_POPULATION = 10_000

_INITIALIZATION_FRACTION = 0.25  # of the budget, at most
_MAX_STALL_GENERATIONS = 30
_ROUND_COUNT, _MIN_COMPILED_ROUND_EVALS = 100, 700

_OFFSPRING_STATE = np.dtype(
    [
        ("member_count", np.int64),
        ("mutation_count", np.int64),
        ("initial_move_count", np.int64),
        ("restart_move_count", np.int64),  # random moves per member at a restart
        ("crowding", np.int64),
        ("crossover_rate", np.float64),
        ("initialized_count", np.int64),  # members that have completed their initial moves
        ("is_restarted", np.int64),  # 1 after a restart of the population
        ("parent_index", np.int64),  # of the offspring in the CURRENT slot, or -1
        ("forced_moves", np.int64),  # remaining moves that are always accepted
        ("optional_moves", np.int64),  # remaining moves that are accepted unless uphill
        ("stall_count", np.int64),  # offspring since the population's best improved
        ("best_cost", np.float64),
        ("best_violation", np.float64),
    ]
)


@dataclass(frozen=True)
class Genetic(Method):
    """Steady-state genetic algorithm whose mutations are the problem's moves.

    An offspring replaces only a worse member, and duplicates are rejected. A stalled population
    is restarted by random moves. Each of the `chains` of `solve` is a separate population.

    Parameters
    ----------
    population : int, optional
        Number of members, from 2 to 10,000. By default derived from the problem and the budget.
    crossover_rate : float, default 0.85
        Probability that an offspring is produced by crossover rather than by mutation alone.

    Raises
    ------
    TypeError
        If a setting is not a number.
    ValueError
        If a setting is out of range.
    """

    population: int | None = None
    crossover_rate: float = 0.85

    def __post_init__(self) -> None:
        if self.population is not None:
            validate_integer_option("population", self.population, 2, MAX_POPULATION)
        validate_real_option(
            "crossover_rate", self.crossover_rate, "from 0 to 1", lambda r: 0 <= r <= 1
        )

    def create_search(self, setup: Setup) -> Search:
        """Create the search for one run; called by `solve`."""
        with exclude_compilation():
            crossovers = [_create_crossover(setup.space) for _ in setup.starts]
        chains = [
            _create_island(self, setup, index, crossover)
            for index, crossover in enumerate(crossovers)
        ]
        kernels = MoveKernels(setup.space, chains)
        steppers = kernels.bind_kernel(_EVOLVE_POPULATION, [item.operator for item in crossovers])
        stage = UnboundedStage(kernels, steppers, partial(_plan_round, setup))
        search = Search(chains, {"evolution": stage})
        if not crossovers[0].has_crossover:
            search.note = "The problem has no crossover, so the genetic method used mutation alone."
        return search


class _Operator(Protocol):
    def cross(
        self, state_buffer: object, mate: object, rng: RandomStream, cost: float
    ) -> tuple[float, float]: ...

    def same(self, first: object, second: object) -> bool: ...


@register_jitable
class _NoCrossover(NamedTuple):
    moves: Moves

    def cross(
        self, state_buffer: object, mate: object, rng: RandomStream, cost: float
    ) -> tuple[float, float]:
        """Never called, but required for the kernel to compile."""
        return cost, 0.0

    def same(self, first: object, second: object) -> bool:
        return self.moves.same(first, second)


def _create_crossover(space: Space) -> CrossoverOperator:
    crossover = space.create_crossover() if isinstance(space, HasCrossover) else None
    return crossover or CrossoverOperator(
        _NoCrossover(space.create_moves()), 20, space.size // 2, has_crossover=False
    )


class Island(NamedTuple):
    """The extension of a chain whose CURRENT slot holds the latest offspring."""

    population: Archive
    offspring: Record


def _evolve_population(
    owned_operator: _Operator,
    owned_metropolis: MetropolisCaller,
    owned_island: Chain,
    count: int,
    deadline: float,
) -> None:
    operator, metropolis = borrow_arrays(owned_operator), borrow_arrays(owned_metropolis)
    island = borrow_arrays(owned_island)
    # `strip_extension`, in a form that Numba compiles.
    chain = Chain(*(island[:-1] + (None,)))  # noqa: RUF005
    stats, offspring = island.stats, island.extension.offspring
    end_evals = stats["evals"] + count
    while stats["evals"] < end_evals and not has_reached_target(stats):
        start_evals = stats["evals"]
        if offspring["forced_moves"] + offspring["optional_moves"] == 0:
            _insert_offspring(operator, island)
            metropolis.flush_log(chain)
            _create_offspring(operator, island)
        else:
            is_forced = offspring["forced_moves"] > 0
            move_count = offspring["forced_moves"] if is_forced else offspring["optional_moves"]
            stats["temperature"] = inf if is_forced else 0.0
            metropolis.run_moves(chain, min(move_count, end_evals - start_evals), deadline)
            if is_forced:
                offspring["forced_moves"] -= stats["evals"] - start_evals
            else:
                offspring["optional_moves"] -= stats["evals"] - start_evals
        if stats["evals"] > start_evals and not is_before_deadline(deadline):
            break
    stats["temperature"] = 0.0


_EVOLVE_POPULATION = Kernel(_evolve_population)


@register_jitable
def _insert_offspring(operator: _Operator, island: Chain) -> None:
    """Apply the replacement rule to the completed offspring in the CURRENT slot."""
    population, offspring = island.extension
    parent = offspring["parent_index"]
    if parent < 0:
        return
    state = get_state(island.state_buffer, CURRENT)
    cost, violation = island.stats["cost"], island.stats["violation"]
    is_initializing = offspring["initialized_count"] < offspring["member_count"]
    if is_initializing or offspring["crowding"]:
        is_accepted = is_better(
            cost, violation, population.costs[parent], population.violations[parent]
        )
        for member in range(0 if is_initializing or not is_accepted else offspring["member_count"]):
            if abs(population.costs[member] - cost) <= 1e-9 * abs(cost):
                is_accepted = is_accepted and not operator.same(
                    get_state(population.state_buffer, member), state
                )
        if is_initializing or is_accepted:
            store_state(population.state_buffer, parent, state)
            population.costs[parent], population.violations[parent] = cost, violation
            population.worst_index[0] = np.argmax(population.costs)
        offspring["initialized_count"] += is_initializing
    else:
        offer_solution(population, operator, state, cost, violation)
    _update_stall_count(offspring, cost, violation)


@register_jitable
def _update_stall_count(offspring: Record, cost: float, violation: float) -> None:
    """Restart the population if its best member has not improved for too many generations."""
    offspring["stall_count"] += 1
    if is_better(
        cost + 1e-12 * abs(cost), violation, offspring["best_cost"], offspring["best_violation"]
    ):
        offspring["best_cost"], offspring["best_violation"] = cost, violation
        offspring["stall_count"] = 0
    generations = _MAX_STALL_GENERATIONS * (1 + 4 * offspring["crowding"])
    if offspring["stall_count"] > generations * offspring["member_count"]:
        offspring["initialized_count"] = offspring["stall_count"] = 0
        offspring["is_restarted"] = 1
        offspring["best_cost"] = offspring["best_violation"] = inf


@register_jitable
def _create_offspring(operator: _Operator, island: Chain) -> None:
    (population, offspring), stats, rng = island.extension, island.stats, island.rng
    is_initializing = offspring["initialized_count"] < offspring["member_count"]
    parent = offspring["parent_index"] = (
        offspring["initialized_count"] if is_initializing else _select_parent(island)
    )
    store_state(island.state_buffer, CURRENT, get_state(population.state_buffer, parent))
    cost, violation = population.costs[parent], population.violations[parent]
    stats["cost"], stats["violation"] = cost, violation
    offspring["optional_moves"] = (
        offspring["initial_move_count"] if is_initializing else offspring["mutation_count"]
    )
    if is_initializing:
        offspring["forced_moves"] = offspring["is_restarted"] * offspring["restart_move_count"]
    elif cost < inf and rng.next() < offspring["crossover_rate"]:
        mate = _select_parent(island)
        mate = (mate + (mate == parent)) % offspring["member_count"]
        cost, violation = operator.cross(
            island.state_buffer, get_state(population.state_buffer, mate), rng, float(cost)
        )
        cost, violation = sanitize_score(cost, violation)
        stats["evals"] += 1
        stats["accepted"] += cost < stats["cost"]
        record_current(island, operator, cost, violation)
        offspring["optional_moves"] *= cost < inf  # deltas cannot update an infinite cost
    else:
        offspring["forced_moves"] = 1


@register_jitable
def _select_parent(island: Chain) -> int:
    """Binary tournament; uniform under crowding, which has enough selection pressure."""
    population, offspring = island.extension
    costs, violations = population.costs, population.violations
    first, second = int(island.rng.next() * len(costs)), int(island.rng.next() * len(costs))
    is_second_better = is_better(costs[second], violations[second], costs[first], violations[first])
    return second if is_second_better and not offspring["crowding"] else first


def _plan_round(setup: Setup) -> Round:
    default = setup.budget.plan_default_round(len(setup.starts), _ROUND_COUNT)
    min_evals = min(_MIN_COMPILED_ROUND_EVALS * setup.space.compiled, setup.budget.max_round_evals)
    return default._replace(evals=max(default.evals, min_evals))


def _create_island(
    settings: Genetic, setup: Setup, index: int, crossover: CrossoverOperator
) -> Chain:
    space, budget, start = setup.space, setup.budget, setup.starts[index]
    chain = setup.create_chain(index)
    chain.stats["penalty_weight"] = LEXICOGRAPHIC_WEIGHT
    fraction = _INITIALIZATION_FRACTION / len(setup.starts)
    member_count = int(
        settings.population or min(crossover.population_size, 1 + fraction * budget.max_evals)
    )
    member_count = 1 if setup.is_resuming else member_count
    deadline = perf_counter() + fraction * budget.time_limit
    members = [start]
    while len(members) < member_count and budget.remaining_evals > 0 and perf_counter() < deadline:
        members.append(space.score(draw_random_state(space, setup.generators[index])))
        budget.spent_evals += 1
    for member in members if chain.archive else [min(members, key=lambda member: member.rank)]:
        store_state(chain.state_buffer, CURRENT, member.state)
        record_current(chain, space, member.cost, member.violation)
    state_buffer = create_state_buffer(
        start.state, len(members), None if space.compiled else space.copier
    )
    for slot, member in enumerate(members):
        store_state(state_buffer, slot, member.state)
    costs, violations = np.array([member[1:] for member in members], float).T.copy()
    offspring = np.zeros(1, _OFFSPRING_STATE)[0]
    offspring["member_count"], offspring["restart_move_count"] = len(members), 2 * space.size
    offspring["mutation_count"] = crossover.mutation_count
    offspring["initial_move_count"] = crossover.initial_move_count
    offspring["crowding"] = crossover.crowding
    offspring["crossover_rate"] = settings.crossover_rate * crossover.has_crossover
    offspring["parent_index"], offspring["best_cost"], offspring["best_violation"] = -1, inf, inf
    population = Archive(state_buffer, costs, violations, np.zeros(1, np.int64))
    return chain._replace(extension=Island(population, offspring))
