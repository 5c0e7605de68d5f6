"""Allocation of the budget among three strategies, which run in turns.

The population is the baseline: another strategy gets most of the budget while its best result
matches the population's latest, and little otherwise.
"""

from math import copysign, inf

import numpy as np

from lehr.core.types import FloatArray
from lehr.problems.function.auto.batch import CHAIN_BEST, TURN_BEST
from lehr.problems.function.auto.explorer import Explorer, Rank, StrategyStats
from lehr.problems.function.auto.jumps import start_jumps
from lehr.problems.function.auto.polish import start_polish
from lehr.problems.function.auto.polish_state import OPTIMIZING, RESTORING
from lehr.problems.function.auto.population import get_default_population_size, start_population
from lehr.problems.function.auto.zoom import (
    choose_polish_zoom,
    zoom_for_strategy,
    zoom_to_best,
    zoom_to_restore,
)
from lehr.problems.function.box import Box, reflect_into_unit_interval
from lehr.problems.function.frames import MAGNITUDE, is_at_edge, narrow_box

# A strategy's evaluations per evaluation of the population.
_SEPARABLE_WEIGHT, _LEADING_WEIGHT, _DEFAULT_WEIGHT, _TRAILING_WEIGHT = 5.0, 3.0, 0.3, 0.05
# Per variable. They make the cheap strategies run first, since a population's turn is long.
_INITIAL_EVALS = {"jumps": 0, "restarts": 15, "population": 80}
# Within wide bounds, the cheap strategies must first find the problem's scale.
_WIDE_INITIAL_EVALS = {**_INITIAL_EVALS, "jumps": -150, "restarts": -150}
_SWEEPS_PER_TURN = 20
_KICK_PROBABILITY = 0.8  # per turn, once jumps alone no longer improve
_INTEGER_KICK_PROBABILITY = 0.85
_INITIAL_SIGMA = 0.15
_MIN_GENERATIONS = 120  # that the remaining budget must cover


def create_strategy_stats(
    strategies: list[str], size: int, is_wide: bool
) -> dict[str, StrategyStats]:
    initial_evals = _WIDE_INITIAL_EVALS if is_wide else _INITIAL_EVALS
    return {name: StrategyStats(evals=initial_evals[name] * size) for name in strategies}


def start_next_turn(explorer: Explorer, box: Box) -> None:
    """Select and initialise the next part."""
    rank, strategies = explorer.get_best_rank(), explorer.strategies
    if _recenter_frame(explorer, box):
        return
    if explorer.active_part == "polish":
        if _continue_polish(explorer, box):
            return
        explorer.polished_rank = rank
    elif polish_best(explorer, box):
        return
    if explorer.strategy:
        _record_turn(explorer)
    name = min(strategies, key=lambda name: strategies[name].evals / _get_weight(explorer, name))
    explorer.strategy, explorer.best_before = name, rank
    explorer.evals_before = int(explorer.chain.stats["evals"])
    _STARTERS[name](explorer, zoom_for_strategy(explorer, box))
    strategies[name].turns += 1


def _recenter_frame(explorer: Explorer, box: Box) -> bool:
    """Restart the turn around the best point, if that has reached the edge of the frame."""
    batch, stats = explorer.batch, explorer.strategies.get(explorer.strategy)
    if stats is None or not batch.cursor["is_frame_movable"]:
        return False
    if not is_at_edge(narrow_box(box, explorer.frame), box, batch.best_units[CHAIN_BEST]):
        return False
    explorer.best_before = explorer.get_best_rank()
    stats.turns -= 1
    _STARTERS[explorer.strategy](explorer, zoom_to_best(explorer, box, MAGNITUDE))
    stats.turns += 1
    return True


def polish_best(explorer: Explorer, box: Box, zoom: int = MAGNITUDE) -> bool:
    """Start a polish of the best point, unless it is already polished. Returns whether it did."""
    if "polish" not in explorer.parts or explorer.get_best_rank() >= explorer.polished_rank:
        return False
    frame_box = zoom_to_best(explorer, box, zoom)
    _start_polish_turn(explorer, frame_box, explorer.batch.best_units[CHAIN_BEST])
    return True


def _continue_polish(explorer: Explorer, box: Box) -> bool:
    """Polish in another frame if the last was too coarse. Returns whether a polish started."""
    if restoration := zoom_to_restore(explorer, box):
        _start_polish_turn(explorer, *restoration, RESTORING)
        return True
    improved = explorer.get_best_rank() < explorer.polished_rank
    zoom = choose_polish_zoom(explorer, box) if improved else None
    return zoom is not None and polish_best(explorer, box, zoom)


def _is_significantly_better(rank: Rank, other: Rank) -> bool:
    return (rank[0], rank[1] + 1e-6 * abs(rank[1])) < other


def _record_turn(explorer: Explorer) -> None:
    stats, cursor = explorer.strategies[explorer.strategy], explorer.batch.cursor
    stats.evals += int(explorer.chain.stats["evals"]) - explorer.evals_before
    outcome = float(cursor["turn_violation"]), float(cursor["turn_cost"])
    # Jumps start from the best point, so they are credited only with improvements.
    if explorer.strategy != "jumps" or _is_significantly_better(outcome, explorer.best_before):
        stats.best, stats.latest = min(stats.best, outcome), outcome


def _get_weight(explorer: Explorer, name: str) -> float:
    """The strategy's target number of evaluations per evaluation of the population."""
    strategies = explorer.strategies
    if name == "population" or "population" not in strategies:
        return 1.0
    if name == "jumps" and explorer.parts["jumps"].state["separability"] > 0:
        return _SEPARABLE_WEIGHT
    if not strategies["population"].turns:
        is_mixed_integer = "polish" in explorer.parts and explorer.parts["jumps"].min_lengths.any()
        return _LEADING_WEIGHT if name == "jumps" and is_mixed_integer else _DEFAULT_WEIGHT
    best_rank = strategies[name].best
    if _is_significantly_better(strategies["population"].latest, best_rank):
        return _TRAILING_WEIGHT
    other_ranks = (stats.best for other, stats in strategies.items() if other != "population")
    is_second = _is_significantly_better(min(other_ranks), best_rank)
    return _DEFAULT_WEIGHT if is_second else _LEADING_WEIGHT


def _activate_part(explorer: Explorer, name: str) -> None:
    cursor = explorer.batch.cursor
    cursor["size"] = cursor["evaluated_count"] = cursor["recorded_count"] = 0
    cursor["turn_cost"] = cursor["turn_violation"] = inf
    cursor["turn_max_cost"] = -inf
    cursor["is_frame_movable"] = explorer.frame is not None and name != "polish"
    explorer.chain.stats["temperature"] = 0.0
    explorer.active_part = name


def _start_polish_turn(
    explorer: Explorer, frame_box: Box, start: FloatArray, goal: int = OPTIMIZING
) -> None:
    _activate_part(explorer, "polish")
    start_polish(explorer.parts["polish"], frame_box, start, goal)


def _start_jump_turn(explorer: Explorer, frame_box: Box) -> None:
    batch, generator, jumps = explorer.batch, explorer.generator, explorer.parts["jumps"]
    start = batch.best_units[CHAIN_BEST].copy()
    improved = _is_significantly_better(explorer.best_before, explorer.jumped_rank)
    explorer.jumped_rank = explorer.best_before
    is_coupled = len(start) > 1 and jumps.state["separability"] <= 0 and "polish" in explorer.parts
    # Coupled variables must be polished after a jump before its cost is meaningful.
    if explorer.kick is None or not (improved and jumps.min_lengths[explorer.kick[0]]):
        should_kick = is_coupled and not improved and generator.random() < _KICK_PROBABILITY
        explorer.kick = _draw_kick(start, jumps.min_lengths, generator) if should_kick else None
    if explorer.kick is not None:
        axis, length = explorer.kick
        start[axis] = reflect_into_unit_interval(start[axis] + length)
        _start_polish_turn(explorer, frame_box, start)
        return
    _activate_part(explorer, "jumps")
    batch.best_units[TURN_BEST] = start
    batch.cursor["turn_violation"], batch.cursor["turn_cost"] = explorer.best_before
    start_jumps(jumps, batch, _SWEEPS_PER_TURN)


def _draw_kick(
    units: FloatArray, grid_steps: FloatArray, generator: np.random.Generator
) -> tuple[int, float]:
    """An axis and a length: to a uniform coordinate if real, or a few grid steps if integer."""
    integer_axes = np.flatnonzero(grid_steps)
    if integer_axes.size and generator.random() < _INTEGER_KICK_PROBABILITY:
        axis = int(integer_axes[generator.integers(integer_axes.size)])
        variate = generator.uniform(-1, 1)
        return axis, copysign(grid_steps[axis] ** -(variate**6) // 1 * grid_steps[axis], variate)
    axis = int(generator.integers(len(units)))
    return axis, generator.random() - units[axis]


def _draw_units(explorer: Explorer) -> FloatArray:
    return explorer.generator.random(explorer.batch.units.shape[1:])


def _start_restart_turn(explorer: Explorer, frame_box: Box) -> None:
    _start_polish_turn(explorer, frame_box, _draw_units(explorer))


def _start_population_turn(explorer: Explorer, frame_box: Box) -> None:
    _activate_part(explorer, "population")
    population, size = explorer.parts["population"], len(explorer.batch.units[0])
    default_size = get_default_population_size(size)
    requested_size = 2 * default_size * 2 ** min(explorer.strategies["population"].turns, 20)
    member_count = min(
        requested_size,
        len(population.weights),
        max(default_size, explorer.remaining_evals / _MIN_GENERATIONS),
    )
    start_population(
        population, frame_box, _draw_units(explorer), _INITIAL_SIGMA, int(member_count)
    )


_STARTERS = {
    "jumps": _start_jump_turn,
    "restarts": _start_restart_turn,
    "population": _start_population_turn,
}
