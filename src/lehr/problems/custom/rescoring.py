"""Recomputation of the cost after a move whose delta suffers catastrophic cancellation."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from lehr.core.compilation import call_foreign, register_jitable
from lehr.core.interrupts import run_callback
from lehr.core.protocols import Moves
from lehr.core.states import StateBuffer, get_state, store_state
from lehr.core.types import FloatArray, RandomStream

# A cost that falls by this factor in one move has lost as many digits.
CANCELLATION_RATIO = 1e6


@register_jitable
class ForeignCall(NamedTuple):
    address: int
    result: FloatArray

    def call(self) -> float:
        call_foreign(self.address)
        return self.result[0]


class PythonCall:
    """A function without arguments. Compiled code can call it for as long as this object lives."""

    def __init__(self, function: Callable[[], float]) -> None:
        result = np.zeros(1)

        def store_result() -> None:
            result[0] = np.nan  # rejects the move, should `function` raise
            result[0] = function()

        self.call = function
        self.errors: list[BaseException] = []
        callback = partial(run_callback, store_result, self.errors)
        self._pointer = ctypes.CFUNCTYPE(ctypes.c_int64)(callback)
        self.foreign = ForeignCall(ctypes.cast(self._pointer, ctypes.c_void_p).value or 0, result)


@register_jitable
class RescoringMoves(NamedTuple):
    """`scorer` calls the interpreted `cost` on the state in `buffer`, which has one slot."""

    inner: Moves
    buffer: StateBuffer
    scorer: PythonCall | ForeignCall
    rescoring_threshold: float
    is_move_pending: bool  # whether `inner.try_move` leaves the state unmodified

    def try_move(
        self, state: object, rng: RandomStream, cost: float
    ) -> tuple[object, float, float]:
        move, new_cost, violation = self.inner.try_move(state, rng, cost)
        if abs(cost) > max(CANCELLATION_RATIO * abs(new_cost), self.rescoring_threshold):
            store_state(self.buffer, 0, state)
            if self.is_move_pending:
                self.inner.replay_move(get_state(self.buffer, 0), move)
            new_cost = self.scorer.call()
        return move, new_cost, violation

    def accept_move(self, state: object, move: object) -> None:
        self.inner.accept_move(state, move)

    def revert_move(self, state: object, move: object) -> object:
        return self.inner.revert_move(state, move)

    def replay_move(self, state: object, move: object) -> None:
        self.inner.replay_move(state, move)

    def same(self, first: object, second: object) -> bool:
        return self.inner.same(first, second)
