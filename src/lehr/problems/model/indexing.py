"""NumPy indexing: of any node by constants, and of a constant table by expressions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lehr.core.types import Array
from lehr.formats.arrays import convert_to_array
from lehr.problems.model.nodes import Constant, Lookup, Node, Subscript, Take
from lehr.problems.model.operations import Kind

_NOT_A_TABLE_MESSAGE = (
    "only a constant table can be indexed by an expression: for x[i], write "
    "(x * (i[..., None] == np.arange(len(x)))).sum(axis=-1)"
)


def rearrange_node(node: Node, rearrange: Callable[[Array], Array]) -> Node:
    """Apply a NumPy function that only moves, drops or repeats elements."""
    if isinstance(node, Constant):
        return Constant(node.registry, rearrange(node.values), node.kind)
    if isinstance(node, Lookup):
        subscripts = [s._replace(indices=rearrange(s.indices)) for s in node.subscripts]
        return Lookup(node.table, rearrange(node.base), subscripts)
    if isinstance(node, Take):
        return Take(node.operands[0], rearrange(node.indices))
    return Take(node, rearrange(node.flat_indices))


def index_node(node: Node, key: Sequence[object]) -> Node:
    entries = list(map(_normalize_entry, key))
    axes = _list_start_axes(entries, len(node.shape))
    _check_result_size(node, entries, axes)
    dynamic_entries = {k: entry for k, entry in enumerate(entries) if isinstance(entry, Node)}
    if not dynamic_entries:
        return rearrange_node(node, lambda array: array[*entries])
    if isinstance(node, Lookup):
        table, base, subscripts = node.table, node.base, node.subscripts
    elif isinstance(node, Constant):
        table, base, subscripts = node, node.flat_indices, []
    else:
        raise IndexError(_NOT_A_TABLE_MESSAGE)
    static_key = [np.zeros(e.shape, np.int64) if isinstance(e, Node) else e for e in entries]
    new_subscripts = []
    for position, index in dynamic_entries.items():
        axis = axes[position]
        _check_index_range(index, node.shape[axis])
        strides = np.unique(np.diff(base, axis=axis))
        if len(strides) > 1 or any(np.diff(s.indices, axis=axis).any() for s in subscripts):
            raise IndexError(_NOT_A_TABLE_MESSAGE)
        # Indexing an axis that enumerates the elements of `index` maps them to the result.
        axis_shape = [index.size if k == axis else 1 for k in range(base.ndim)]
        full_shape = [index.size if k == axis else length for k, length in enumerate(base.shape)]
        counter = np.broadcast_to(np.arange(index.size).reshape(axis_shape), full_shape)
        indices = counter[*static_key[:position], index.flat_indices, *static_key[position + 1 :]]
        new_subscripts.append(Subscript(int(strides.sum()), index, indices))
    old_subscripts = [s._replace(indices=s.indices[*static_key]) for s in subscripts]
    return Lookup(table, base[*static_key], old_subscripts + new_subscripts)


def _normalize_entry(entry: object) -> Any:
    if isinstance(entry, Constant):
        dtypes = {Kind.BOOLEAN: bool, Kind.INTEGER: np.int64}
        return entry.values.astype(dtypes.get(entry.kind, float))
    if isinstance(entry, list | tuple | range) and not len(entry):
        return np.zeros(0, np.int64)
    is_array = isinstance(entry, list | tuple | range) or hasattr(entry, "__array__")
    return convert_to_array(entry, "an index") if is_array else entry


def _count_indexed_axes(entry: object) -> int:
    if isinstance(entry, np.ndarray) and entry.dtype == bool:
        return entry.ndim
    return entry is not None and entry is not ...


def _list_start_axes(entries: Sequence[object], ndim: int) -> list[int]:
    """The first axis that each entry of a key indexes."""
    indexed_count = sum(map(_count_indexed_axes, entries))
    if indexed_count > ndim:
        raise IndexError(f"too many indices: {indexed_count} for a {ndim}-dimensional array")
    axes = [0]
    for entry in entries:
        axes.append(
            axes[-1] + (ndim - indexed_count if entry is ... else _count_indexed_axes(entry))
        )
    return axes


def _check_result_size(node: Node, entries: Sequence[object], axes: list[int]) -> None:
    """Reject an oversized result before NumPy allocates it."""
    lengths, shapes = list(node.shape), list[tuple[int, ...]]()
    for entry, axis in zip(entries, axes, strict=False):
        if isinstance(entry, slice):
            lengths[axis] = len(range(lengths[axis])[entry])
        elif axis_count := _count_indexed_axes(entry):
            lengths[axis : axis + axis_count] = [1] * axis_count
            if isinstance(entry, np.ndarray) and entry.dtype == bool:
                shapes.append((int(np.count_nonzero(entry)),))
            else:
                shapes.append(getattr(entry, "shape", ()))
    try:
        shape = np.broadcast_shapes(*shapes) if any(shapes) else ()
    except ValueError:
        raise IndexError(
            f"indices of shapes {shapes} do not broadcast together: add an axis, as in p[:, None]"
        ) from None
    node.registry.check_size((*lengths, *shape))


def _check_index_range(index: Node, length: int) -> None:
    if index.kind is Kind.BOOLEAN:
        raise IndexError("a mask must be constant: multiply by it, or use np.where(mask, a, b)")
    if index.kind is Kind.REAL:
        raise IndexError("an index must be an integer expression: divide with //")
    if index.min_value < 0 or index.max_value >= length:
        raise IndexError(
            f"the index can be {index.min_value:.0f} to {index.max_value:.0f}, but must be 0 to "
            f"{length - 1}: narrow its bounds, or write np.clip(index, 0, {length - 1})"
        )
