"""The chain record, and the move log that tracks its best state without copying it."""

from typing import Any, NamedTuple

import numpy as np

from lehr.core.archive import Archive, StateComparator, offer_solution
from lehr.core.compilation import register_jitable
from lehr.core.protocols import Moves
from lehr.core.ranking import Solution, is_better
from lehr.core.states import StateBuffer, begin_edit, commit_edit, get_state, store_state
from lehr.core.types import FloatArray, IntArray, RandomStream, Record

CURRENT, BEST = 0, 1
DISABLED = -1

CHAIN_STATS = np.dtype(
    [
        ("evals", np.int64),
        ("quota", np.int64),  # `evals` at the end of this round
        ("accepted", np.int64),
        ("violation_sum", np.float64),  # over evaluations, since a controller last reset it
        ("heat", np.float64),  # likewise, the sum of accepted uphill deltas over the temperature
        ("uphill_count", np.int64),  # and their number
        ("cost", np.float64),
        ("violation", np.float64),
        ("best_cost", np.float64),
        ("best_violation", np.float64),
        ("evals_at_best", np.int64),  # `evals` when the best was found
        ("target", np.float64),
        ("temperature", np.float64),
        ("rejects_zero_delta", np.int64),  # 1 to reject moves with a delta of zero
        ("penalty_weight", np.float64),  # the penalty per unit of violation
        ("is_guided", np.int64),  # 1 if `try_move` writes the next field
        (
            "energy_delta",
            np.float64,
        ),  # of the last move: cost and penalties, as the moves weight them
        ("log_length", np.int64),  # moves in the log, or OFF
        ("best_log_length", np.int64),  # how many of them lead from the BEST slot to the best state
        ("sample_count", np.int64),  # moves written to `samples`, or OFF
        ("stage", np.int64),  # the index of the stage that advances the chain
        ("phase", np.int64),  # a flag or a step number, whose meaning the stage defines
        (
            "evals_per_second",
            np.float64,
        ),  # evaluations per second; sizes slices and never changes a result
    ]
)


class Chain(NamedTuple):
    """The best state is the BEST slot plus the first `best_log_length` moves of `log`.

    Call `Stage.flush_log` before reading that slot.
    """

    stats: Record  # of dtype CHAIN_STATS
    state_buffer: StateBuffer  # the CURRENT and BEST slots
    rng: RandomStream
    log: Any  # moves accepted since the BEST slot was written
    samples: FloatArray  # recent changes in (cost, violation), while calibrating
    archive: Archive | None
    extension: Any  # method- or problem-specific state, such as a population; or None


def strip_extension(chain: Chain) -> Chain:
    """The same chain in the one type for which shared kernels are compiled."""
    return chain._replace(extension=None)


def create_stats(start: Solution, target: float) -> Record:
    stats = np.zeros(1, CHAIN_STATS)[0]
    stats["cost"] = stats["best_cost"] = start.cost
    stats["violation"] = stats["best_violation"] = start.violation
    stats["target"], stats["penalty_weight"] = target, 1.0
    stats["log_length"] = stats["sample_count"] = DISABLED
    return stats


def get_best_rank(stats: Record) -> tuple[float, float]:
    return float(stats["best_violation"]), float(stats["best_cost"])


@register_jitable
def has_reached_target(stats: Record) -> bool:
    return stats["best_cost"] <= stats["target"] and stats["best_violation"] == 0.0


def get_typed_log(moves: Moves, chain: Chain) -> tuple[Any, int]:
    """The chain's log, typed for the moves of `moves`, and its capacity."""
    return chain.log, len(chain.log)


def create_log(capacity: int, compiled: bool) -> IntArray | list[None]:
    """A compiled log has 32 bytes per move."""
    return np.empty(4 * capacity, np.int64) if compiled else [None] * capacity


@register_jitable
def replay_log(moves: Moves, chain: Chain) -> None:
    """Replay the log into the BEST slot, and disable logging until the next new best."""
    stats = chain.stats
    if stats["best_log_length"] > 0:
        log, _ = get_typed_log(moves, chain)
        best = begin_edit(chain.state_buffer, BEST)
        for log_index in range(stats["best_log_length"]):
            moves.replay_move(best, log[log_index])
        commit_edit(chain.state_buffer, BEST, best)
    stats["best_log_length"] = 0
    stats["log_length"] = DISABLED


@register_jitable
def record_best(
    chain: Chain, state: object, cost: float, violation: float, evals: int, log_length: int
) -> int:
    """Record a new best, copying it only if the log does not lead to it. Returns `log_length`."""
    if log_length == DISABLED:
        store_state(chain.state_buffer, BEST, state)
        log_length = 0
    stats = chain.stats
    stats["best_log_length"], stats["evals_at_best"] = log_length, evals
    stats["best_cost"], stats["best_violation"] = cost, violation
    return log_length


@register_jitable
def record_current(
    chain: Chain, comparator: StateComparator, cost: float, violation: float
) -> None:
    """Record a state that was stored directly in the CURRENT slot. The log must be OFF."""
    stats, state = chain.stats, get_state(chain.state_buffer, CURRENT)
    stats["cost"], stats["violation"] = cost, violation
    offer_solution(chain.archive, comparator, state, cost, violation)
    if is_better(cost, violation, stats["best_cost"], stats["best_violation"]):
        record_best(chain, state, cost, violation, stats["evals"], DISABLED)
