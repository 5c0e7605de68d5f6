"""The history of a run, recorded in bounded memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from lehr.core.types import FloatArray, IntArray

_Entry = TypeVar("_Entry")


@dataclass(frozen=True, eq=False)
class History:
    """Arrays with one entry for each recorded round.

    Attributes
    ----------
    nfev : ndarray of int
        Cumulative evaluations over all chains.
    temperature : ndarray of float
        Temperature of the best chain, in units of cost.
    current, best : ndarray of float
        Objective values of that chain's current and best solutions.
    acceptance : ndarray of float
        Fraction of the round's moves that were accepted.
    elapsed : ndarray of float
        Seconds since the start of the run, excluding compilation.
    """

    nfev: IntArray
    temperature: FloatArray
    current: FloatArray
    best: FloatArray
    acceptance: FloatArray
    elapsed: FloatArray

    def __len__(self) -> int:
        return len(self.nfev)


class Row(NamedTuple):
    nfev: int
    temperature: float
    current: float
    best: float
    acceptance: float
    elapsed: float


class Frame(NamedTuple):
    """A snapshot of a run, with copies of the current and the best solution."""

    row: Row
    x: Any
    best_x: Any


class Recorder(Generic[_Entry]):
    """Records every `stride`-th entry, and doubles `stride` whenever `limit` is reached."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.entries: list[_Entry] = []
        self.stride = 1
        self.count = 0

    def add(self, create_entry: Callable[[], _Entry]) -> None:
        if self.count % self.stride == 0:
            self.entries.append(create_entry())
        self.count += 1
        if len(self.entries) >= self._limit:
            del self.entries[1::2]
            self.stride *= 2


def build_history(rows: list[Row], last: Row) -> History:
    if rows and rows[-1].nfev == last.nfev:
        rows = rows[:-1]
    return History(*map(np.array, zip(*rows, last, strict=True)))
