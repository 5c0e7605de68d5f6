"""Adapters from a user's methods to `Moves`, from fastest to slowest, and to a crossover.

`comparer` and `constraints` are the problem, or `DefaultMethods` if it lacks the method.
"""

from typing import NamedTuple

from lehr.core.chain import CURRENT
from lehr.core.compilation import register_jitable
from lehr.core.states import (
    StateBuffer,
    are_equal,
    assign_child,
    get_state,
    restore_backup,
    store_state,
)
from lehr.core.types import RandomStream
from lehr.problems.custom.protocols import UserProblem


@register_jitable
class DefaultMethods(NamedTuple):
    """The defaults for a problem without `violation` or `same`."""

    def violation(self, state: object) -> float:
        return 0.0

    def same(self, first: object, second: object) -> bool:
        return are_equal(first, second)


@register_jitable
class CostScorer(NamedTuple):
    """Applies a move and calls `cost`."""

    sign: float

    def apply_and_score(
        self, problem: UserProblem, state: object, move: object, cost: float
    ) -> float:
        problem.apply(state, move)
        return self.sign * float(problem.cost(state))


@register_jitable
class DeltaScorer(NamedTuple):
    """Applies a move and adds its `delta` to the cost."""

    sign: float

    def apply_and_score(
        self, problem: UserProblem, state: object, move: object, cost: float
    ) -> float:
        delta = float(problem.delta(state, move))
        problem.apply(state, move)
        return cost + self.sign * delta


def _apply_move(self: "DeltaMoves | UndoMoves", state: object, move: object) -> None:
    self.problem.apply(state, move)


def _skip_move(self: object, state: object, move: object) -> None:
    """`try_move` has already applied it."""


def _compare_states(
    self: "DeltaMoves | UndoMoves | CopyMoves", first: object, second: object
) -> bool:
    return self.comparer.same(first, second)


@register_jitable
class DeltaMoves(NamedTuple):
    """Applies a move only if it is accepted."""

    problem: UserProblem
    comparer: UserProblem | DefaultMethods
    sign: float

    accept_move, replay_move, same = _apply_move, _apply_move, _compare_states  # type: ignore[misc]

    def try_move(
        self, state: object, rng: RandomStream, cost: float
    ) -> tuple[object, float, float]:
        problem = self.problem
        move = problem.propose(state, rng)
        return move, cost + self.sign * float(problem.delta(state, move)), 0.0

    def revert_move(self, state: object, move: object) -> object:
        return state


@register_jitable
class UndoMoves(NamedTuple):
    """Applies every move, and calls `undo` if it is rejected."""

    problem: UserProblem
    comparer: UserProblem | DefaultMethods
    scorer: CostScorer | DeltaScorer
    constraints: UserProblem | DefaultMethods

    accept_move, replay_move, same = _skip_move, _apply_move, _compare_states  # type: ignore[misc]

    def try_move(
        self, state: object, rng: RandomStream, cost: float
    ) -> tuple[object, float, float]:
        move = self.problem.propose(state, rng)
        cost = self.scorer.apply_and_score(self.problem, state, move, cost)
        return move, cost, max(float(self.constraints.violation(state)), 0.0)

    def revert_move(self, state: object, move: object) -> object:
        self.problem.undo(state, move)
        return state


@register_jitable
class CopyMoves(NamedTuple):
    """Copies the state before every move, and restores the copy if the move is rejected."""

    inner: UndoMoves
    comparer: UserProblem | DefaultMethods
    backup: StateBuffer  # a state buffer with one slot

    accept_move, replay_move, same = _skip_move, _skip_move, _compare_states  # type: ignore[misc]

    def try_move(
        self, state: object, rng: RandomStream, cost: float
    ) -> tuple[object, float, float]:
        store_state(self.backup, 0, state)
        return self.inner.try_move(state, rng, cost)

    def revert_move(self, state: object, move: object) -> object:
        return restore_backup(state, get_state(self.backup, 0))


@register_jitable
class Crossover(NamedTuple):
    problem: UserProblem
    comparer: UserProblem | DefaultMethods
    constraints: UserProblem | DefaultMethods
    sign: float
    mate_buffer: StateBuffer  # one slot, so that `crossover` gets a copy of each parent

    def cross(
        self, state_buffer: StateBuffer, mate: object, rng: RandomStream, cost: float
    ) -> tuple[float, float]:
        store_state(self.mate_buffer, 0, mate)
        parent, mate_copy = get_state(state_buffer, CURRENT), get_state(self.mate_buffer, 0)
        assign_child(state_buffer, CURRENT, self.problem.crossover(parent, mate_copy, rng))
        offspring = get_state(state_buffer, CURRENT)
        violation = max(float(self.constraints.violation(offspring)), 0.0)
        return self.sign * float(self.problem.cost(offspring)), violation

    def same(self, first: object, second: object) -> bool:
        return self.comparer.same(first, second)
