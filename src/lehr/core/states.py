"""Copying, comparing and storing states.

A state buffer has indexed slots. In interpreted code it is a list of arbitrary objects. In compiled
code it is the state's array, or each array of its tuple, with an extra leading axis. The
functions that take a buffer have compiled overloads in `lehr.backends.numba.overloads`.
"""

import copy
from collections.abc import Callable, Iterable, Mapping, Sized
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lehr.core.types import Array, StateT

Copier = Callable[[Any], Any]

_IMMUTABLE = (int, float, complex, str, bytes, np.number, np.bool_)


class ListBuffer(list[object]):
    def __init__(self, states: Iterable[object], copier: Copier) -> None:
        super().__init__(states)
        self.copier = copier


StateBuffer: TypeAlias = ListBuffer | Array | tuple[Array, ...]


def create_state_buffer(state: object, slots: int, copier: Copier | None) -> StateBuffer:
    """A buffer with `state` in every slot; in the compiled layout if `copier` is None."""
    if copier is None:
        return map_arrays(lambda array: np.repeat(array[None], slots, axis=0), state)
    return ListBuffer((copier(state) for _ in range(slots)), copier)


def map_arrays(function: Callable[[Array], object], state: Any) -> Any:
    """Apply `function` to an array, or to each array of a tuple."""
    if not isinstance(state, tuple):
        return function(state)
    return getattr(state, "_make", tuple)(function(array) for array in state)


def list_arrays(state: Any) -> list[Array]:
    return list(state) if isinstance(state, tuple) else [state]


def count_slots(state_buffer: StateBuffer) -> int:
    return len(list_arrays(state_buffer)[0])


def copy_arrays(state: StateT) -> StateT:
    return map_arrays(np.copy, state)


def get_state(state_buffer: StateBuffer, slot: int) -> Any:
    """The state in a slot, not a copy."""
    if isinstance(state_buffer, ListBuffer):
        return state_buffer[slot]
    return map_arrays(lambda stack: stack[slot], state_buffer)


def copy_state(state_buffer: StateBuffer, slot: int) -> Any:
    """A copy of the state in a slot. Not for compiled code."""
    if isinstance(state_buffer, ListBuffer):
        return state_buffer.copier(state_buffer[slot])
    return copy_arrays(get_state(state_buffer, slot))


def store_state(state_buffer: StateBuffer, slot: int, state: Any) -> None:
    """Copy a state into a slot."""
    if isinstance(state_buffer, ListBuffer):
        state_buffer[slot] = state_buffer.copier(state)
    elif isinstance(state_buffer, tuple):
        for stack, array in zip(state_buffer, state, strict=True):
            stack[slot] = array
    else:
        state_buffer[slot] = state


def assign_child(state_buffer: Any, slot: int, state: object) -> None:
    """Store the child that the user's `crossover` returned in a slot."""
    if state is None:
        raise TypeError("crossover() must return the child")
    state_buffer[slot] = state


def begin_edit(state_buffer: StateBuffer, slot: int) -> Any:
    """A slot's state, to edit and pass to `commit_edit`. An interrupt leaves the slot valid."""
    return copy_state(state_buffer, slot)


def commit_edit(state_buffer: Any, slot: int, state: object) -> None:
    """Write back a state obtained from `get_state`, `begin_edit` or `restore_backup`."""
    state_buffer[slot] = state


def restore_backup(state: StateT, backup: StateT) -> StateT:
    """Return `state` reset to `backup`, which must not be used afterwards."""
    return backup


def are_equal(first: object, second: object, tolerance: float = 0.0) -> bool:
    """Whether two states hold the same values, at any depth, floats within `tolerance`."""
    if type(first) is type(second) is np.ndarray and first.dtype == second.dtype == np.int_:
        # Fast path, by a factor of 10, for the most common state type.
        return first.shape == second.shape and first.tobytes() == second.tobytes()
    are_close = partial(np.allclose, rtol=tolerance, atol=tolerance, equal_nan=True)
    return match_states(first, second, are_close)


def match_states(
    first: object,
    second: object,
    match_floats: Callable[[ArrayLike, ArrayLike], bool],
    exhaustive: bool = False,
) -> bool:
    """Compare recursively, with `match_floats` for floats. `exhaustive` disables early exit."""
    compared: dict[int, object] = {}

    def match_all(matches: Iterable[bool]) -> bool:
        return all(list(matches) if exhaustive else matches)

    def match(a: Any, b: Any) -> bool:
        if a is b:
            return True
        if isinstance(a, float | np.floating | np.ndarray) and np.asarray(a).dtype.kind == "f":
            return np.shape(a) == np.shape(b) and (np.array_equal(a, b) or match_floats(a, b))
        if isinstance(a, np.ndarray):
            return match(a.tolist(), b.tolist()) if a.dtype == object else np.array_equal(a, b)
        if isinstance(a, _IMMUTABLE) or type(a) is not type(b):
            return bool(np.all(a == b))
        if id(a) in compared:  # a cycle
            return True
        compared[id(a)] = a
        if isinstance(a, Mapping):
            return len(a) == len(b) and match_all(k in b and match(a[k], b[k]) for k in a)
        if isinstance(a, list | tuple):
            return len(a) == len(b) and (
                (_are_all_immutable(a) and a == b) or match_all(map(match, a, b))
            )
        if attributes := _get_attributes(a):
            return match(attributes, _get_attributes(b))
        return bool(a == b)

    return match(first, second)


def _get_attributes(value: object) -> object:
    return None if isinstance(value, (*_IMMUTABLE, type)) else value.__getstate__()


def estimate_size(state: object, depth: int = 4) -> int:
    """The approximate number of scalars in `state`."""
    if isinstance(state, np.ndarray):
        return state.size
    if isinstance(state, Mapping):
        state = list(state.values())
    if isinstance(state, list | tuple) and depth and not _are_all_immutable(state):
        return sum(estimate_size(part, depth - 1) for part in state)
    if isinstance(state, Sized):
        return len(state)
    attributes = depth and _get_attributes(state)
    return estimate_size(attributes, depth - 1) if attributes else 1


def select_copier(state: object) -> Copier:
    """The fastest function that deep-copies states with the structure of `state`."""
    if type(state) is np.ndarray and state.dtype != object:
        return np.ndarray.copy
    if type(state) is list and state and _are_all_immutable(state):
        return list.copy
    if type(state) is dict and state and _are_all_immutable(state.values()):
        return dict.copy
    if isinstance(state, tuple):
        copiers = [select_copier(part) for part in state]
        rebuild = getattr(state, "_make", tuple)
        if copy.deepcopy not in copiers:
            return lambda parts: rebuild([c(p) for c, p in zip(copiers, parts, strict=True)])
    return copy.deepcopy


def _are_all_immutable(values: Iterable[object]) -> bool:
    return all(issubclass(kind, _IMMUTABLE) for kind in set(map(type, values)))
