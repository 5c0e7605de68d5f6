"""Batches of candidates, and the kernel that scores them for every part of the search."""

from math import inf
from typing import NamedTuple, Protocol

import numpy as np

from lehr.backends.numba.kernel import Kernel
from lehr.core.archive import offer_solution
from lehr.core.chain import DISABLED, Chain, record_best
from lehr.core.compilation import borrow_arrays, register_jitable
from lehr.core.ranking import is_better
from lehr.core.types import FloatArray, RandomStream, Record
from lehr.numerics.linalg import copy_into
from lehr.problems.function.box import Box
from lehr.problems.function.constraints import ConstraintBounds
from lehr.problems.function.frames import is_at_edge
from lehr.problems.function.objective import NativeObjective

CURSOR = np.dtype(
    [
        ("size", np.int64),
        ("evaluated_count", np.int64),  # rows that have values
        ("recorded_count", np.int64),  # rows that the chain has counted
        ("target", np.float64),
        ("turn_cost", np.float64),  # the best of this turn
        ("turn_violation", np.float64),
        ("turn_max_cost", np.float64),
        ("zoom", np.int64),  # the level of this turn's frame
        ("is_frame_movable", np.int64),  # 1 to end the turn if the best point reaches an edge
        ("needs_fine_frame", np.int64),  # 1 if the cost varies within the best point's FINE frame
    ]
)
CHAIN_BEST, TURN_BEST = 0, 1
TURN_ENDED = -1


class Batch(NamedTuple):
    cursor: Record
    units: FloatArray  # a row for each candidate, in the unit cube
    points: FloatArray  # the candidates in the user's units
    values: FloatArray
    costs: FloatArray
    violations: FloatArray
    best_units: FloatArray  # the units of CHAIN_BEST and TURN_BEST


class Part(Protocol):
    """An ask-and-tell optimiser, as a `register_jitable` named tuple.

    It never calls the objective, so compiled code, the interpreter or worker processes can
    evaluate its batches.
    """

    def advance(self, batch: Batch, rng: RandomStream, stats: Record) -> int:
        """Read the last batch's scores and write the next. Return its size; 0 ends the turn."""


def create_batch(
    row_count: int, units: FloatArray, x: FloatArray, value_count: int, target: float
) -> Batch:
    cursor = np.zeros(1, CURSOR)[0]
    cursor["target"] = target
    return Batch(
        cursor,
        np.zeros((row_count, len(units))),
        np.zeros((row_count, len(x))) if len(x) == len(units) else np.tile(x, (row_count, 1)),
        np.zeros((row_count, value_count)),
        np.zeros(row_count),
        np.zeros(row_count),
        np.array([units, units]),
    )


@register_jitable
def is_row_better(batch: Batch, row: int, other: int) -> bool:
    costs, violations = batch.costs, batch.violations
    return is_better(costs[row], violations[row], costs[other], violations[other])


@register_jitable
def _record_row(
    batch: Batch, row: int, chain: Chain, box: Box, constraint_bounds: ConstraintBounds
) -> None:
    cursor, stats = batch.cursor, chain.stats
    cost, violation = constraint_bounds.score_row(batch.values[row])
    batch.costs[row], batch.violations[row] = cost, violation
    if cost < inf:
        cursor["turn_max_cost"] = max(cursor["turn_max_cost"], cost)
    else:  # The violation leads a part back to where the objective is defined.
        batch.violations[row] = constraint_bounds.sum_violations(batch.values[row]) or inf
    stats["evals"] += 1
    offer_solution(chain.archive, box, batch.points[row], cost, violation)
    if is_better(cost, violation, cursor["turn_cost"], cursor["turn_violation"]):
        cursor["turn_cost"], cursor["turn_violation"] = cost, violation
        stats["cost"], stats["violation"] = cost, violation
        copy_into(batch.best_units[TURN_BEST], batch.units[row])
        if is_better(cost, violation, stats["best_cost"], stats["best_violation"]):
            record_best(chain, batch.points[row], cost, violation, stats["evals"], DISABLED)
            copy_into(batch.best_units[CHAIN_BEST], batch.units[row])


def _run_part(
    owned_part: Part,
    owned_batch: Batch,
    owned_chain: Chain,
    owned_box: Box,
    owned_objective: NativeObjective,
    eval_limit: int,
) -> int:
    """Run a part until the chain has made `eval_limit` evaluations, or needs the interpreter.

    `owned_box` maps the batch's units to points.
    Returns the first row without a score, or TURN_ENDED.
    """
    part, batch, chain = (
        borrow_arrays(owned_part),
        borrow_arrays(owned_batch),
        borrow_arrays(owned_chain),
    )
    box, objective = borrow_arrays(owned_box), borrow_arrays(owned_objective)
    cursor, stats = batch.cursor, chain.stats
    while True:
        for row in range(cursor["recorded_count"], cursor["size"]):
            if row == cursor["evaluated_count"]:
                if stats["evals"] >= eval_limit or len(objective.calls) == 0:
                    return row
                objective.evaluate_into(batch.points[row], batch.values[row])
                cursor["evaluated_count"] += 1
            _record_row(batch, row, chain, objective.box, objective.constraint_bounds)
            cursor["recorded_count"] += 1
        # The target counts only between batches, or the result would depend on the worker count.
        if stats["best_cost"] <= cursor["target"] and stats["best_violation"] == 0:
            stats["target"] = cursor["target"]
            return cursor["size"]
        if cursor["is_frame_movable"] and is_at_edge(
            box, objective.box, batch.best_units[CHAIN_BEST]
        ):
            return TURN_ENDED
        cursor["size"] = part.advance(batch, chain.rng, stats)
        cursor["evaluated_count"] = cursor["recorded_count"] = 0
        if cursor["size"] == 0:
            return TURN_ENDED
        for row in range(cursor["size"]):
            box.decode(batch.units[row], batch.points[row])


RUN_PART = Kernel(_run_part)
