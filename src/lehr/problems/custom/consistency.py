"""Consistency checks of a user's methods."""

import math
from collections.abc import Callable
from numbers import Integral

import numpy as np

from lehr.core.budget import Budget
from lehr.core.ranking import convert_to_float
from lehr.core.result import InconsistentProblem
from lehr.core.states import Copier, are_equal, estimate_size
from lehr.core.stream import create_stream
from lehr.core.types import RandomStream
from lehr.problems.custom.protocols import UserProblem, has_method
from lehr.problems.custom.tolerances import DeltaTolerance, is_restored, measure_float_change

_DRIFT_TOLERANCE = 1e-3
# Moves between two calls of `cost`. Summing their deltas checks them all with one call.
_WALK_LENGTHS = (1, 1, 2, 4, 8, 16)
_LARGE_STATE_SIZE = 2000
_BUDGET_FRACTION = 0.25


class ConsistencyChecker:
    """Costs here are the user's values, not negated for maximisation."""

    def __init__(self, problem: UserProblem, copier: Copier, use_delta: bool) -> None:
        self._problem, self._copy = problem, copier
        self._has_delta = use_delta and has_method(problem, "delta")
        self._has_undo = has_method(problem, "undo")
        self.tolerance = DeltaTolerance()
        self._max_state_change = 0.0

    def spot_check(
        self, start: object, cost: float, generator: np.random.Generator, budget: Budget
    ) -> Callable[[], bool]:
        """Check a short random walk. Returns a test of whether its moves replay on a copy."""
        rng = create_stream(generator, compiled=False)
        state = self._copy(start)
        moves: list[object] = []
        available_evals = _BUDGET_FRACTION * budget.remaining_evals
        for length in (
            _WALK_LENGTHS if estimate_size(start) < _LARGE_STATE_SIZE else _WALK_LENGTHS[-1:]
        ):
            length = min(length, int(available_evals) - 1)
            if length < 1 or budget.remaining_seconds < 0.9 * budget.time_limit - 0.05:
                break
            evals = length + self._has_delta
            available_evals -= evals
            budget.spent_evals += evals
            moves += self._run_random_walk(state, length, rng)
            cost = self._check_deltas(state, cost)
        return lambda: self._is_replayable(start, moves, state)

    def _run_random_walk(self, state: object, length: int, rng: RandomStream) -> list[object]:
        """Apply `length` random moves, recording the initial state and each move's `delta`."""
        self._walk_start, self._steps = self._copy(state), []
        moves: list[object] = []
        while len(moves) < length:
            move = self._problem.propose(state, rng)
            moves.append(move)
            delta = self._compute_delta(state, move)
            if len(moves) == 1 and not are_equal(state, self._walk_start):
                raise InconsistentProblem(
                    "propose() or delta() modified the state; only apply() and undo() may modify it"
                )
            if not math.isfinite(delta):
                moves.pop()  # a search would reject it
                length -= 1
                continue
            self._steps.append((move, delta))
            self._apply_move(state, move)
            if self._has_undo and len(moves) == 1:
                self._check_undo(state, move)
        return moves

    def _compute_delta(self, state: object, move: object) -> float:
        if not self._has_delta:
            return 0.0
        delta = self._problem.delta(state, move)
        self.tolerance.are_deltas_integers &= isinstance(delta, Integral)
        return convert_to_float(delta, "delta()")

    def _apply_move(self, state: object, move: object) -> None:
        returned = self._problem.apply(state, move)
        if returned is not state and type(returned) is type(state):
            raise InconsistentProblem(
                "apply() returned a new state; it must modify the state in place"
            )

    def _check_undo(self, state: object, move: object) -> None:
        self._problem.undo(state, move)
        reverted = None if are_equal(state, self._walk_start) else self._copy(state)
        self._apply_move(state, move)
        if reverted is not None:
            change = measure_float_change(reverted, state)
            self._max_state_change = max(self._max_state_change, change)
            if not is_restored(reverted, self._walk_start, self._max_state_change):
                raise InconsistentProblem(f"undo() did not revert the move {move!r}")

    def _check_deltas(self, state: object, before: float) -> float:
        """Compare the last walk's deltas with the change in `cost`, and return the new cost."""
        if not self._has_delta:
            return before
        after = self._compute_cost(state)
        deltas = [delta for _, delta in self._steps]
        if self.tolerance.accepts(deltas, before, after):
            return after
        description, claimed, actual = (
            f"{len(deltas)} consecutive moves",
            sum(deltas),
            after - before,
        )
        if self._is_replayable(self._walk_start, [move for move, _ in self._steps], state):
            for move, delta in self._steps:
                self._apply_move(self._walk_start, move)
                after = self._compute_cost(self._walk_start)
                if not self.tolerance.accepts([delta], before, after):
                    description, claimed, actual = f"the move {move!r}", delta, after - before
                    break
                before = after
        raise InconsistentProblem(
            f"delta() claimed a change of {claimed:.10g} for {description}, but cost() changed by "
            f"{actual:.10g}. delta must return the cost after the move minus the cost before it."
        )

    def _compute_cost(self, state: object) -> float:
        return convert_to_float(self._problem.cost(state), "cost()")

    def _is_replayable(self, start: object, moves: list[object], end: object) -> bool:
        """False if a move references the state that it was proposed for, or is a reused buffer."""
        expected, state = self._copy(end), self._copy(start)
        try:
            for move in moves:
                self._problem.apply(state, move)
        except Exception:
            return False
        return bool(moves) and are_equal(state, expected)

    def check_drift(self, claimed: float, actual: float, start_cost: float) -> str | None:
        """Return an error message if the running cost `claimed` differs from the `actual` cost."""
        costs = (claimed, actual, start_cost, *self.tolerance.cost_magnitudes)
        magnitude = max((abs(cost) for cost in costs if math.isfinite(cost)), default=0.0)
        is_exact = self._has_delta and self.tolerance.is_exact(magnitude, actual - claimed)
        error = abs(actual - claimed)
        if not math.isfinite(error) or error <= (0.0 if is_exact else _DRIFT_TOLERANCE * magnitude):
            return None
        source, cause = "the compiled cost()", "an integer may have overflowed 64 bits: use floats"
        if self._has_delta:
            source = "delta()"
            cause = "delta is wrong for some moves: run lehr.check(problem) to find one"
        return (
            f"according to {source}, the best state costs {claimed:.10g}, but cost() returns "
            f"{actual:.10g}, so {cause}. This error's .result has the state and its actual cost."
        )

    def check_each_move(self, start: object, move_count: int, rng: RandomStream) -> None:
        """Check `move_count` moves individually: a random walk, then a descent."""
        state, cost = self._copy(start), self._compute_cost(start)
        sign = -1 if self._problem.maximize else 1
        self._check_determinism(state)
        for step in range(move_count):
            self._run_random_walk(state, 1, rng)
            after = (
                self._check_deltas(state, cost) if self._has_delta else self._compute_cost(state)
            )
            if 2 * step > move_count and sign * after > sign * cost:
                state = self._walk_start
            else:
                cost = after

    def _check_determinism(self, state: object) -> None:
        for name in ("cost", "violation"):
            if not callable(method := getattr(self._problem, name, None)):
                continue
            state_copy = self._copy(state)
            first, second = (convert_to_float(method(state_copy), f"{name}()") for _ in range(2))
            if not are_equal(state_copy, state):
                raise InconsistentProblem(
                    f"{name}() modified the state; only apply() and undo() may modify it"
                )
            if not are_equal(first, second):
                raise InconsistentProblem(
                    f"{name}() returned {first} and then {second} for the same state"
                )
            if name == "violation" and first < 0:
                raise InconsistentProblem(f"violation() returned {first}; it must be non-negative")
