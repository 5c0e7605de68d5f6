"""The nodes of an expression graph. A node is an array with bounds on each element."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lehr.core.types import Array, FloatArray, IntArray
from lehr.problems.model.fixed_point import Scale, sum_exactly
from lehr.problems.model.operations import DIVIDE, MULTIPLY, Bound, Kind, Operation
from lehr.problems.model.overflow import check_operation, check_terms

Shape: TypeAlias = tuple[int, ...]

_MAX_ELEMENTS, _MAX_TOTAL_ELEMENTS = 20_000_000, 100_000_000
_MAX_MAGNITUDE = 1e150
_MAX_INLINED_OPERATIONS = 20


@dataclass(eq=False)
class NodeRegistry:
    """The state that the nodes of one model share."""

    node_count: int = 0
    element_count: int = 0
    compares_reals: bool = False

    def check_size(self, shape: Iterable[int]) -> None:
        size = math.prod(map(int, shape))
        if size > _MAX_ELEMENTS or self.element_count + size > _MAX_TOTAL_ELEMENTS:
            raise ValueError(
                f"an array of {size:,} elements makes the model too large: the limits are "
                f"{_MAX_ELEMENTS:,} per array and {_MAX_TOTAL_ELEMENTS:,} in total. Index only the "
                "required pairs, as in x[a] != x[b], or count with bincount"
            )


class Node:  # not an `ABC`, whose `isinstance` slows the models that a Python loop builds
    operands: Sequence["Node"] = ()
    low: Bound  # both bounds broadcast to `shape`
    high: Bound
    step_size = 1.0  # the typical change of an element in one move
    operation_count = 1  # of its inlined formula
    is_materialized = False  # whether it is stored in cells instead of being inlined
    is_exact = False  # whether a sum must keep every bit of its terms
    is_violation = False  # whether a positive element must not be rounded to zero
    reduction: "Reduction | None" = None
    scale: Scale | None = None  # the cache of `estimate_scale`

    def __init__(self, registry: NodeRegistry, shape: Shape, kind: Kind) -> None:
        registry.check_size(shape)
        self.registry, self.shape, self.kind, self.size = registry, shape, kind, math.prod(shape)
        self.creation_index = registry.node_count
        registry.node_count += 1
        registry.element_count += self.size

    def __del__(self) -> None:
        if "size" in vars(self):
            self.registry.element_count -= self.size

    @abstractmethod
    def evaluate(self, *operands: FloatArray) -> FloatArray: ...

    def get_identity(self) -> object:
        """The data that distinguishes it from nodes with the same shape and operands."""

    @cached_property
    def flat_indices(self) -> IntArray:
        return np.arange(self.size).reshape(self.shape)

    @cached_property
    def min_value(self) -> float:
        return float(np.min(self.low) if self.shape else self.low) if self.size else 0.0

    @cached_property
    def max_value(self) -> float:
        return float(np.max(self.high) if self.shape else self.high) if self.size else 0.0

    @cached_property
    def typical_magnitude(self) -> float:
        if not self.shape:
            return max(-self.min_value, self.max_value) or 1.0
        return estimate_typical_magnitude(np.maximum(-self.low, self.high))

    @property
    def magnitudes(self) -> FloatArray:
        return np.broadcast_to(np.maximum(-self.low, self.high), self.shape)

    def _set_operands(self, operands: Sequence["Node"]) -> None:
        self.operands = operands
        self.operation_count = 1 + sum(
            1 if operand.is_materialized else operand.operation_count for operand in operands
        )
        self.is_materialized = self.operation_count > _MAX_INLINED_OPERATIONS

    def _set_bounds(self, low: Bound, high: Bound) -> None:
        self.low, self.high = low, high
        if self.kind is not Kind.BOOLEAN and not (
            -_MAX_MAGNITUDE <= self.min_value <= self.max_value <= _MAX_MAGNITUDE
        ):
            raise ValueError(
                f"the expression's magnitude can reach {max(-self.min_value, self.max_value):.3g}, "
                f"but must stay within {_MAX_MAGNITUDE:.3g}: narrow the bounds or rescale it"
            )


class Reduction(NamedTuple):
    """Marks a node as the reduction of `source` by `operation` over the last axis."""

    operation: Operation
    source: Node


class Variable(Node):
    """If `is_permutation`, each row along the last axis is a permutation."""

    def __init__(
        self,
        registry: NodeRegistry,
        name: str,
        shape: Shape,
        kind: Kind,
        bounds: Sequence[Bound],
        is_permutation: bool,
    ) -> None:
        super().__init__(registry, shape, kind)
        self.name, self.is_permutation = name, is_permutation
        self._set_bounds(*bounds)

    def evaluate(self, *operands: FloatArray) -> FloatArray:
        raise ValueError(f"solution has no values for {self.name!r}")

    def get_identity(self) -> object:
        return self.name, self.is_permutation, self.low, self.high


class Constant(Node):
    step_size = 0.0

    def __init__(self, registry: NodeRegistry, values: ArrayLike, kind: Kind) -> None:
        super().__init__(registry, np.shape(values), kind)
        self.values = np.array(values, float, order="C")
        self._set_bounds(self.values, self.values)

    def evaluate(self, *operands: FloatArray) -> FloatArray:
        return self.values

    def get_identity(self) -> object:
        return self.values

    @cached_property
    def mean_difference(self) -> float:
        """The mean absolute difference between two unequal elements; 0 if all are equal."""
        values, counts = np.unique(self.values, return_counts=True)
        counts_below = np.cumsum(counts, dtype=float)[:-1]
        pair_count = counts_below @ counts[1:]
        return float(
            np.diff(values) @ (counts_below * (self.size - counts_below)) / (pair_count or 1)
        )

    @cached_property
    def is_symmetric(self) -> bool:
        return self.values.ndim == 2 and np.array_equal(self.values, self.values.T)


class Apply(Node):
    def __init__(self, operation: Operation, *operands: Node) -> None:
        widest_kind = max(operation.min_kind, *(operand.kind for operand in operands))
        shape = _broadcast_shapes(operands)
        super().__init__(operands[0].registry, shape, min(widest_kind, operation.max_kind))
        self.operation = operation
        self._set_operands(operands)
        with np.errstate(over="ignore"):
            self._set_bounds(*operation.compute_bounds(*((n.low, n.high) for n in operands)))
        if widest_kind is Kind.INTEGER:
            check_operation(operation, operands)
        a, b = operands[0], operands[-1]
        if operation is MULTIPLY:
            self.step_size = max(
                a.step_size * b.typical_magnitude, b.step_size * a.typical_magnitude
            )
        elif operation is DIVIDE:
            self.step_size = (a.step_size or a.typical_magnitude) / b.typical_magnitude
        elif self.kind is not Kind.BOOLEAN:
            span = self.max_value - self.min_value
            self.step_size = min(max(operand.step_size for operand in operands), span)

    def evaluate(self, *operands: FloatArray) -> FloatArray:
        return np.asarray(self.operation.function(*operands), float)

    def get_identity(self) -> object:
        return self.operation.name


class Take(Node):
    """The elements of `source` at constant flat `indices`."""

    def __init__(self, source: Node, indices: ArrayLike) -> None:
        super().__init__(source.registry, np.shape(indices), source.kind)
        self._set_operands([source])
        self.indices, self.step_size = np.array(indices), source.step_size
        self.low, self.high = (
            np.broadcast_to(bound, source.shape).flat[self.indices] if np.ndim(bound) else bound
            for bound in (source.low, source.high)
        )

    def evaluate(self, *operands: FloatArray) -> FloatArray:
        return operands[0].reshape(-1)[self.indices]

    def get_identity(self) -> object:
        return self.indices


class Subscript(NamedTuple):
    """Contributes `stride * node.flat[indices]` to the flat indices of a `Lookup`."""

    stride: int
    node: Node
    indices: IntArray


class Lookup(Node):
    """The elements of `table` at the flat indices `base` plus the subscripts."""

    def __init__(self, table: Constant, base: ArrayLike, subscripts: Sequence[Subscript]) -> None:
        super().__init__(table.registry, np.shape(base), table.kind)
        self.table, self.base, self.subscripts = table, np.asarray(base), subscripts
        self._set_operands([subscript.node for subscript in subscripts])
        self.low, self.high = table.min_value, table.max_value
        self.typical_magnitude = table.typical_magnitude
        self.step_size = min(table.mean_difference, table.typical_magnitude)

    def evaluate(self, *operands: FloatArray) -> FloatArray:
        offsets = self.base
        for (stride, _, indices), values in zip(self.subscripts, operands, strict=True):
            offsets = offsets + stride * values.reshape(-1)[indices].astype(np.int64)
        return self.table.values.reshape(-1)[offsets]

    def get_identity(self) -> object:
        return self.table.values, self.base, [(s.stride, s.indices) for s in self.subscripts]


class Scatter(Node):
    """A scatter-add. Each part is a node of values and a node of their flat target indices."""

    is_materialized = True

    def __init__(self, shape: Shape, parts: Sequence[tuple[Node, Node]], kind: Kind) -> None:
        super().__init__(parts[0][0].registry, shape, kind)
        self.parts, self.operands = parts, [node for part in parts for node in part]
        low, high, self.step_size = np.zeros(self.size), np.zeros(self.size), 0.0
        for values, targets in parts:
            if isinstance(targets, Constant):
                low += self.sum_by_target(values.low, targets.values, values.shape)
                high += self.sum_by_target(values.high, targets.values, values.shape)
                self.step_size = max(self.step_size, values.step_size)
            else:
                low += np.broadcast_to(np.minimum(values.low, 0), values.shape).sum()
                high += np.broadcast_to(np.maximum(values.high, 0), values.shape).sum()
                self.step_size = max(self.step_size, values.typical_magnitude)
        self._set_bounds(low.reshape(shape), high.reshape(shape))
        if kind is Kind.INTEGER:
            check_terms([values for values, _ in parts])

    @property
    def has_constant_targets(self) -> bool:
        return all(isinstance(targets, Constant) for _, targets in self.parts)

    def sum_by_target(self, values: ArrayLike, targets: FloatArray, shape: Shape) -> Array:
        values, targets = (np.broadcast_to(array, shape).ravel() for array in (values, targets))
        return np.bincount(targets.astype(np.int64), values, self.size)

    def evaluate(self, *operands: FloatArray) -> FloatArray:
        pairs = list(zip(operands[::2], operands[1::2], strict=True))
        if self.is_exact:
            values, targets = np.hstack(
                [np.reshape(np.broadcast_arrays(*pair), (2, -1)) for pair in pairs]
            )
            return sum_exactly(values, targets.astype(np.int64), self.size).reshape(self.shape)
        sums = (self.sum_by_target(*pair, pair[0].shape) for pair in pairs)
        return sum(sums, np.zeros(self.size)).reshape(self.shape)


def estimate_typical_magnitude(values: ArrayLike) -> float:
    """The median of the nonzero magnitudes, which ignores a few big-M values; 1 if all are 0."""
    magnitudes = np.abs(np.ravel(values))
    magnitudes = magnitudes[magnitudes > 0]
    count = len(magnitudes)
    return float(
        np.median(magnitudes[:: 1 + count // 1000]) if count > 1 else magnitudes.sum() or 1
    )


def _broadcast_shapes(nodes: Sequence[Node]) -> Shape:
    shapes = {node.shape for node in nodes} - {()}
    try:
        return np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())
    except ValueError:
        raise ValueError(
            f"shapes {' and '.join(str(node.shape) for node in nodes)} do not broadcast together: "
            "add an axis, as in x[:, None]"
        ) from None
