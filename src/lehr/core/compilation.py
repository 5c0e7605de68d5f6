"""Registration and intrinsics for code that runs both interpreted and compiled.

Registration is deferred, so interpreted runs never import Numba. The backend empties the queue
before each compilation, and replaces the intrinsics by those in `backends/numba/overloads.py`.
"""

from collections import deque
from collections.abc import Iterable
from itertools import chain, islice, takewhile
from time import perf_counter, time
from typing import Any, TypeVar

_T = TypeVar("_T")

IMPORT_TIME = time()
pending_registrations: deque[Any] = deque()


def register_jitable(definition: _T) -> _T:
    """Allow kernels to call this function, or the methods of this named tuple."""
    pending_registrations.append(definition)
    return definition


def iterate_steps(count: int, deadline: float) -> Iterable[object]:
    """Yield `count` times. Interpreted code, whose steps may be slow, stops at `deadline`."""
    timestamps = takewhile(deadline.__gt__, iter(perf_counter, None))
    # The first step is always taken, so that a run advances however short its slices are.
    return islice(chain([0.0], timestamps), count)


def is_before_deadline(deadline: float) -> bool:
    """Always true in compiled code, which cannot read the clock and is limited by its count."""
    return perf_counter() < deadline


def borrow_arrays(data: _T) -> _T:
    """In compiled code, the same arrays without reference counting; the caller owns them."""
    return data


def call_foreign(address: int, *arguments: object) -> int:
    """Call a C function that returns an int64. It gets each array as a pointer to its data."""
    raise TypeError("call_foreign is available only in compiled code")


def call_address(address: Any, *arguments: object) -> None:
    """Call a kernel without inlining it. In interpreted code, `address` is the function."""
    address(*arguments)
