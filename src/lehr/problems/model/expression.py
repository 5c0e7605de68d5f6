"""`Expression`, the array type of a model, and its implementation of NumPy's protocols."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike

from lehr.core.options import validate_integer_option
from lehr.core.types import Array, IntArray
from lehr.formats.arrays import convert_to_array
from lehr.problems.model import algebra
from lehr.problems.model import operations as op
from lehr.problems.model.algebra import Axis, apply_operation, convert_to_boolean
from lehr.problems.model.indexing import index_node, rearrange_node
from lehr.problems.model.nodes import Constant, Node, NodeRegistry, Shape
from lehr.problems.model.operations import Kind
from lehr.problems.model.ufuncs import UFUNCS

_AGGREGATIONS = "sum", "mean", "min", "max", "any", "all", "bincount", "cumsum"
_METHODS = *_AGGREGATIONS, "dot", "reshape", "ravel", "transpose"  # also NumPy functions


def convert_to_node(value: object, registry: NodeRegistry) -> Node:
    """The node of an expression, of a list that contains expressions, or of a constant."""
    if isinstance(value, Expression):
        if value.node.registry is not registry:
            raise ValueError("the expression belongs to another model: use a single Model()")
        return value.node
    if isinstance(value, list | tuple) and any(isinstance(item, Expression) for item in value):
        return algebra.join_nodes(np.stack, [convert_to_node(item, registry) for item in value], 0)
    registry.check_size(getattr(value, "shape", ()))
    if isinstance(value, np.matrix):
        raise TypeError("np.matrix is not supported, since its * means @: use np.asarray(matrix)")
    array = convert_to_array(value, "a constant")
    if array.dtype.kind not in "biuf":
        raise TypeError(f"a constant must be a number or a dense numeric array, not {value!r:.60}")
    if not np.isfinite(array).all():
        raise ValueError("a constant must be finite: to exclude a value, use require")
    is_integer = array.dtype.kind != "f" or ((array == np.rint(array)) & (abs(array) < 2**31)).all()
    kind = Kind.BOOLEAN if array.dtype == bool else Kind.INTEGER if is_integer else Kind.REAL
    return Constant(registry, array, kind)


def _describe_unsupported(name: str) -> str:
    return (
        f"{name} is not supported on model expressions. Use arithmetic, @, //, %, comparisons, "
        f"np.where, np.isin, all_different, {', '.join(_AGGREGATIONS)}; "
        "or index a table of its values, m.constant(table)[x]"
    )


class Expression(NDArrayOperatorsMixin):
    """An array whose values depend on the variables of a `Model`.

    Operators, indexing and broadcasting follow NumPy, except that a boolean is 0 or 1 in
    arithmetic. Expressions are immutable; `Model.evaluate` computes their values.
    """

    __pandas_priority__ = 10_000

    def __init__(self, node: Node) -> None:
        self.node = node

    def __repr__(self) -> str:
        low, high = self.node.min_value, self.node.max_value
        return f"<expression of shape {self.shape}, from {low:g} to {high:g}>"

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self.node.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self.node.size

    @property
    def T(self) -> "Expression":  # noqa: N802
        """The expression with its axes reversed."""
        return self.transpose()

    def __len__(self) -> int:
        return len(self.node.flat_indices)

    def __iter__(self) -> Iterator["Expression"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: object) -> "Expression":
        entries = key if isinstance(key, tuple) else (key,)
        key = [self._convert_operand(e) if isinstance(e, Expression) else e for e in entries]
        return Expression(index_node(self.node, key))

    def __setitem__(self, key: object, value: object) -> NoReturn:
        raise TypeError("an expression is immutable: write m.require(x[i] == value)")

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "an expression has no truth value before the model is solved. For `and`, `or` and "
            "`not`, write & | ~; for `if`, np.where; for min and max, np.minimum and np.maximum; "
            "and for a < x < b, (a < x) & (x < b)"
        )

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "an expression has no value before the model is solved. To index an array by it, write "
            "m.constant(array)[index]; for series @ x or a.dot(x), np.dot(a, x); for a masked "
            "array, array.filled(0); to join expressions, np.stack; and to compute a value, "
            "m.evaluate(expression, result.x)"
        )

    __index__ = __float__ = __array__

    def __hash__(self) -> NoReturn:
        raise TypeError(
            "an expression is not hashable. For len(set(x)) == len(x), write x.all_different(); "
            "and for a dict lookup, index a table, m.constant(table)[x]"
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        # `total += x` creates a new expression, as it does for any immutable number.
        if kwargs.get("out", (None,))[0] is inputs[0] and isinstance(inputs[0], Expression):
            del kwargs["out"]
        if "out" in kwargs:
            raise TypeError("an array cannot hold an expression: for a += x, write a = a + x")
        if ufunc is np.divmod and method == "__call__" and not kwargs:
            return np.floor_divide(*inputs), np.remainder(*inputs)
        if method != "__call__" or kwargs or ufunc not in UFUNCS:
            name = f"np.{ufunc.__name__}.{method}".removesuffix(".__call__")
            raise TypeError(_describe_unsupported(name))
        return Expression(UFUNCS[ufunc](*map(self._convert_operand, inputs)))

    def __array_function__(
        self,
        function: Callable[..., Array],
        types: object,
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
    ) -> "Expression":
        name = {"amin": "min", "amax": "max"}.get(function.__name__, function.__name__)
        if function in (np.stack, np.concatenate):
            return self._join_arrays(function, *args, **kwargs)
        if name not in _METHODS and function not in _FUNCTIONS:
            raise TypeError(_describe_unsupported(f"np.{name}"))
        implementation = _FUNCTIONS.get(function) or getattr(Expression, name)
        return implementation(Expression(self._convert_operand(args[0])), *args[1:], **kwargs)

    def __getattr__(self, name: str) -> NoReturn:
        is_array_attribute = name[0] != "_" and hasattr(np.ndarray, name)
        raise AttributeError(_describe_unsupported(f".{name}") if is_array_attribute else name)

    def _convert_operand(self, value: object) -> Node:
        return convert_to_node(value, self.node.registry)

    def _join_arrays(
        self, join: Callable[..., IntArray], arrays: Iterable[object], axis: int = 0
    ) -> "Expression":
        return Expression(algebra.join_nodes(join, list(map(self._convert_operand, arrays)), axis))

    def _rearrange_elements(self, rearrange: Callable[[Array], Array]) -> "Expression":
        return Expression(rearrange_node(self.node, rearrange))

    def _wrap_reduction(self, node: Node, axis: Axis, keepdims: bool) -> "Expression":
        restore_axes = partial(np.expand_dims, axis=algebra.normalize_axes(self.node, axis))
        return Expression(rearrange_node(node, restore_axes) if keepdims else node)

    def reshape(self, *shape: Any) -> "Expression":
        """Return the elements in `shape`, as `numpy.ndarray.reshape` does."""
        return self._rearrange_elements(lambda array: array.reshape(*shape))

    def ravel(self) -> "Expression":
        """Return the elements as a one-dimensional expression, in row-major order."""
        return self.reshape(-1)

    flatten = ravel

    def transpose(self, *axes: Any) -> "Expression":
        """Permute the axes by `axes`, or reverse them, as `numpy.ndarray.transpose` does."""
        return self._rearrange_elements(lambda array: array.transpose(*axes))

    def astype(self, dtype: DTypeLike) -> "Expression":
        """Convert to `dtype`. Raises TypeError from real to integer: use `np.floor` for that."""
        dtype_kind = np.dtype(dtype).kind
        if dtype_kind not in "bf" and self.node.kind is Kind.REAL:
            raise TypeError(f"cannot cast a real expression to {np.dtype(dtype)}: use np.floor(x)")
        return self != 0 if dtype_kind == "b" else self * 1

    def sum(self, axis: Axis = None, *, keepdims: bool = False) -> "Expression":
        """Sum the elements.

        Parameters
        ----------
        axis : int or tuple of int, optional
            The axes to reduce; by default, all.
        keepdims : bool, default False
            Whether the reduced axes remain, with length 1.

        Returns
        -------
        Expression
            The sums. A boolean counts as 0 or 1.
        """
        return self._wrap_reduction(algebra.build_sum(self.node, axis), axis, keepdims)

    def mean(self, axis: Axis = None, *, keepdims: bool = False) -> "Expression":
        """Return the arithmetic mean. `axis` and `keepdims` are as in `sum`."""
        total = self.sum(axis, keepdims=keepdims)
        return total / (self.size // max(total.size, 1))

    def min(self, axis: Axis = None, *, keepdims: bool = False) -> "Expression":
        """Return the minimum. `axis` and `keepdims` are as in `sum`."""
        minimum = algebra.build_extremum(op.MINIMUM, self.node, axis)
        return self._wrap_reduction(minimum, axis, keepdims)

    def max(self, axis: Axis = None, *, keepdims: bool = False) -> "Expression":
        """Return the maximum. `axis` and `keepdims` are as in `sum`."""
        maximum = algebra.build_extremum(op.MAXIMUM, self.node, axis)
        return self._wrap_reduction(maximum, axis, keepdims)

    def all(self, axis: Axis = None, *, keepdims: bool = False) -> "Expression":
        """Return whether every element is true. `axis` and `keepdims` are as in `sum`."""
        return Expression(convert_to_boolean(self.node)).min(axis, keepdims=keepdims)

    def any(self, axis: Axis = None, *, keepdims: bool = False) -> "Expression":
        """Return whether any element is true. `axis` and `keepdims` are as in `sum`."""
        return Expression(convert_to_boolean(self.node)).max(axis, keepdims=keepdims)

    def cumsum(self, axis: int | None = None) -> "Expression":
        """Return the cumulative sums along `axis`, or by default of the flattened elements.

        The number of terms is quadratic in the length of the axis.
        """
        if axis is None:
            return self.ravel().cumsum(0)
        swap_axes = partial(np.swapaxes, axis1=axis, axis2=-1)
        rows = self._rearrange_elements(swap_axes)
        self.node.registry.check_size((*rows.shape, rows.shape[-1]))
        return (rows @ np.tri(rows.shape[-1]).T)._rearrange_elements(swap_axes)

    def dot(self, other: ArrayLike) -> "Expression":
        """Return the dot product with `other`, which may have at most two axes."""
        operand = Expression(self._convert_operand(other))
        if operand.ndim > 2:
            raise TypeError(_describe_unsupported("dot with more than two dimensions"))
        return self @ operand if self.ndim and operand.ndim else self * operand

    def bincount(self, weights: ArrayLike | None = None, minlength: int = 0) -> "Expression":
        """Count the occurrences of each value, as `numpy.bincount` does.

        Parameters
        ----------
        weights : array_like or Expression, optional
            The amount that each element adds to its bin; by default, 1.
        minlength : int, default 0
            The minimum number of bins.

        Returns
        -------
        Expression
            One bin for each value from 0 to this expression's upper bound.

        Raises
        ------
        ValueError
            If this expression is not one-dimensional, integer and non-negative, or if `weights`
            has a different shape.
        """
        weight_node = None if weights is None else self._convert_operand(weights)
        min_length = validate_integer_option("minlength", minlength, 0)
        return Expression(algebra.build_bincount(self.node, weight_node, min_length))

    def all_different(self, axis: Axis = None) -> "Expression":
        """Test whether no two elements are equal.

        Parameters
        ----------
        axis : int or tuple of int, optional
            The axes along which elements are compared; by default, all.

        Returns
        -------
        Expression
            A boolean for each index of the remaining axes.

        Raises
        ------
        TypeError
            If this expression is real.
        """
        return Expression(algebra.build_all_different(self.node, axis))


def _build_where(condition: Expression, a: object, b: object) -> Expression:
    mask = condition.node if condition.node.kind is Kind.BOOLEAN else (condition != 0).node
    return Expression(apply_operation(op.WHERE, mask, *map(condition._convert_operand, (a, b))))


def _build_clip(x: Expression, low: ArrayLike | None, high: ArrayLike | None) -> ArrayLike:
    clipped = x if low is None else np.maximum(x, low)
    return clipped if high is None else np.minimum(clipped, high)


def _build_isin(x: Expression, test_elements: object, *, invert: bool = False) -> Expression:
    is_member = (x[..., None] == Expression(x._convert_operand(test_elements)).ravel()).any(-1)
    return ~is_member if invert else is_member


def _build_diff(x: Expression, n: int = 1, axis: int = -1) -> Expression:
    drop_first, drop_last = (partial(np.delete, obj=index, axis=axis) for index in (0, -1))
    for _ in range(n):
        x = x._rearrange_elements(drop_first) - x._rearrange_elements(drop_last)
    return x


_FUNCTIONS: dict[object, Callable[..., Any]] = {
    np.where: _build_where,
    np.clip: _build_clip,
    np.diff: _build_diff,
    np.isin: _build_isin,
    np.count_nonzero: lambda x, *args, **kwargs: (x != 0).sum(*args, **kwargs),
    np.roll: lambda x, shift, axis=None: x._rearrange_elements(lambda a: np.roll(a, shift, axis)),
}
