"""The best distinct states that a chain has visited, for the `keep` option."""

from math import inf
from typing import Any, NamedTuple, Protocol

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.ranking import Solution, is_better
from lehr.core.states import (
    Copier,
    StateBuffer,
    copy_state,
    create_state_buffer,
    get_state,
    store_state,
)
from lehr.core.types import FloatArray, IntArray


class StateComparator(Protocol):
    def same(self, first: Any, second: Any) -> bool: ...


class Archive(NamedTuple):
    state_buffer: StateBuffer
    costs: FloatArray  # infinite where a slot is empty
    violations: FloatArray
    worst_index: IntArray  # one entry: the slot that is evicted next


def create_archive(start: Solution, slots: int, copier: Copier | None) -> Archive:
    state_buffer = create_state_buffer(start.state, slots, copier)
    costs, violations = np.full(slots, inf), np.full(slots, inf)
    costs[0], violations[0] = start.cost, start.violation
    return Archive(state_buffer, costs, violations, np.array([slots - 1]))


@register_jitable
def offer_solution(
    archive: Archive | None,
    comparator: StateComparator,
    state: object,
    cost: float,
    violation: float,
) -> None:
    """Insert `state` if it outranks its duplicate or, without one, the worst entry."""
    if archive is None:
        return
    costs, violations, worst = archive.costs, archive.violations, archive.worst_index[0]
    if not is_better(cost, violation, costs[worst], violations[worst]):
        return
    destination = worst
    for slot in range(len(costs)):
        if costs[slot] < inf and comparator.same(get_state(archive.state_buffer, slot), state):
            if not is_better(cost, violation, costs[slot], violations[slot]):
                return
            destination = slot
    store_state(archive.state_buffer, destination, state)
    costs[destination], violations[destination] = cost, violation
    cost = violation = -inf
    for slot in range(len(costs)):
        # Branch-free: a population's random order would cause mispredictions.
        is_worse = (violations[slot] > violation) | (
            (violations[slot] == violation) & (costs[slot] > cost)
        )
        worst = slot if is_worse else worst
        cost, violation = (
            costs[slot] if is_worse else cost,
            violations[slot] if is_worse else violation,
        )
    archive.worst_index[0] = worst


def list_solutions(archive: Archive) -> list[Solution]:
    return [
        Solution(
            copy_state(archive.state_buffer, slot), float(cost), float(archive.violations[slot])
        )
        for slot, cost in enumerate(archive.costs)
        if cost < inf
    ]
