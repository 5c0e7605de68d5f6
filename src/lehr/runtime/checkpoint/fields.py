"""The types from which the schema is built. Each converts a value to JSON, and validates it back.

Decoding fills in a template: the same object in a freshly set-up run. The template supplies array
shapes and whatever is not stored.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from lehr.core import types
from lehr.core.protocols import Space

Json = Any


@dataclass
class Context:
    """What encoding and decoding need besides the value."""

    arrays: list[types.Array] = field(default_factory=list)
    # A migrated file may omit a field, which then keeps its template's value.
    is_migrated: bool = False
    space: Space = field(init=False)
    example_solution: object = None

    def add_array(self, array: types.Array) -> Json:
        self.arrays.append(array)
        return {"array": len(self.arrays) - 1}

    def get_array(self, data: Json) -> types.Array:
        return self.arrays[Integer(0, len(self.arrays) - 1).decode(data["array"], None, self)]


class FieldType(Protocol):
    def encode(self, value: Any, context: Context) -> Json:
        """A copy that the run cannot change afterwards."""

    def decode(self, data: Json, template: Any, context: Context) -> Any:
        """Raises ValueError, LookupError or TypeError if `data` is invalid."""


class SchemaError(ValueError):
    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"it is corrupt at {path}: {reason}")
        self.path, self.reason = path, reason


@contextmanager
def locate_errors(key: str | int) -> Iterator[None]:
    """Add `key` to the path of any error in decoding."""
    try:
        yield
    except SchemaError as error:
        raise SchemaError(f"{key}.{error.path}", error.reason) from None
    except ValueError as error:
        raise SchemaError(str(key), str(error)) from None
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        raise SchemaError(str(key), repr(error)) from None


def check_field(condition: object, data: Json, expected: str) -> None:
    if not condition:
        raise ValueError(f"expected {expected}, found {data!r:.60}")


@dataclass(frozen=True)
class Integer:
    low: float = 0
    high: float = 2**62

    def encode(self, value: int, context: Context) -> Json:
        return int(value)

    def decode(self, data: Json, template: object, context: Context) -> int:
        is_valid = type(data) is int and self.low <= data <= self.high
        check_field(is_valid, data, f"an integer from {self.low} to {self.high}")
        return data


@dataclass(frozen=True)
class Real:
    """A float. JSON has no literal for "inf", "-inf" or "nan", so those are strings."""

    low: float = -math.inf
    high: float = math.inf

    def encode(self, value: float, context: Context) -> Json:
        return float(value) if math.isfinite(value) else str(float(value))

    def decode(self, data: Json, template: object, context: Context) -> float:
        check_field(type(data) in (int, float) or data in ("inf", "-inf", "nan"), data, "a number")
        value = float(data)
        is_valid = self == Real() or self.low <= value <= self.high
        check_field(is_valid, data, f"a number from {self.low} to {self.high}")
        return value


@dataclass(frozen=True)
class Scalar:
    """A boolean or a string, optionally from `choices`."""

    value_type: type
    choices: Collection[object] | None = None

    def encode(self, value: object, context: Context) -> Json:
        return self.value_type(value)

    def decode(self, data: Json, template: object, context: Context) -> object:
        check_field(type(data) is self.value_type, data, f"a {self.value_type.__name__}")
        check_field(self.choices is None or data in self.choices, data, f"one of {self.choices}")
        return data


@dataclass(frozen=True)
class Nullable:
    """None or a value. If `follows_template`, it is None exactly where the template is."""

    item: FieldType
    follows_template: bool = False

    def encode(self, value: object, context: Context) -> Json:
        return None if value is None else self.item.encode(value, context)

    def decode(self, data: Json, template: object, context: Context) -> object:
        is_valid = not self.follows_template or (data is None) == (template is None)
        check_field(is_valid, data, "null" if template is None else "a value")
        return None if data is None else self.item.decode(data, template, context)


@dataclass(frozen=True)
class ListOf:
    """As many items as the template has, unless `is_resizable`."""

    item: FieldType
    is_resizable: bool = False

    def encode(self, value: Sequence[object], context: Context) -> Json:
        return [self.item.encode(item, context) for item in value]

    def decode(self, data: Json, template: Sequence[object], context: Context) -> list[Any]:
        check_field(type(data) is list, data, "a list")
        templates = [None] * len(data) if self.is_resizable else template
        check_field(len(data) == len(templates), len(data), f"{len(templates)} items")
        items = []
        for index, item in enumerate(data):
            with locate_errors(index):
                items.append(self.item.decode(item, templates[index], context))
        return items


class TupleOf:
    def __init__(self, *items: FieldType) -> None:
        self._items = items

    def encode(self, value: tuple[object, ...], context: Context) -> Json:
        return [item.encode(part, context) for item, part in zip(self._items, value, strict=True)]

    def decode(self, data: Json, template: object, context: Context) -> tuple[object, ...]:
        pairs = zip(self._items, data, strict=True)
        return tuple(item.decode(part, None, context) for item, part in pairs)


@dataclass(frozen=True)
class MapOf:
    """Any string keys, with values of one type."""

    item: FieldType

    def encode(self, value: Mapping[str, object], context: Context) -> Json:
        return {key: self.item.encode(item, context) for key, item in value.items()}

    def decode(self, data: Json, template: object, context: Context) -> dict[str, object]:
        return {key: self.item.decode(item, None, context) for key, item in data.items()}


@dataclass(frozen=True)
class Array:
    """An array of the template's dtype and shape, except in its first `free_axes` axes.

    With no array as its template, it is float64. One that fits its template is written into it,
    which keeps other references to it valid.
    """

    low: float = -math.inf
    high: float = math.inf
    free_axes: int = 0

    def encode(self, value: types.Array, context: Context) -> Json:
        return context.add_array(np.array(value))

    def decode(self, data: Json, template: types.Array | None, context: Context) -> types.Array:
        array, free_axes = context.get_array(data), self.free_axes
        target = template if isinstance(template, np.ndarray) else np.empty(array.shape)
        check_field(array.dtype == target.dtype, array.dtype, f"the dtype {target.dtype}")
        has_shape = (
            array.ndim == target.ndim and array.shape[free_axes:] == target.shape[free_axes:]
        )
        check_field(has_shape, array.shape, f"a shape like {target.shape}")
        if (self.low, self.high) != (-math.inf, math.inf):
            outliers = array[~((self.low <= array) & (array <= self.high))].tolist()
            check_field(not outliers, outliers, f"elements from {self.low} to {self.high}")
        if array.shape != target.shape:
            return array.copy()
        target[...] = array
        return target


class Record:
    """A JSON object for a dict, a named tuple, a NumPy record or any object's attributes.

    Each field is a type, or the name that the code uses for it and a type. `invariants` are
    conditions on the decoded value, by description.
    """

    def __init__(
        self,
        invariants: Mapping[str, Callable[[Any], object]] | None = None,
        /,
        **fields: FieldType | tuple[str, FieldType],
    ) -> None:
        self._invariants = invariants or {}
        self._fields = {
            key: spec if isinstance(spec, tuple) else (key, spec) for key, spec in fields.items()
        }

    def encode(self, value: object, context: Context) -> Json:
        return {
            key: field_type.encode(_get_member(value, name), context)
            for key, (name, field_type) in self._fields.items()
        }

    def decode(self, data: Json, template: object, context: Context) -> Any:
        """With no template, the result is a dict."""
        check_field(type(data) is dict, data, "an object")
        members = {}
        for key, (name, field_type) in self._fields.items():
            if key in data or not context.is_migrated or template is None:
                with locate_errors(key):
                    member = None if template is None else _get_member(template, name)
                    members[name] = field_type.decode(data[key], member, context)
        value = members if template is None else _set_members(template, members)
        for description, predicate in self._invariants.items():
            if not predicate(value):
                raise ValueError(f"it violates the invariant that {description}")
        return value


class Selection:
    """A dict that has some of these keys: those of its template."""

    def __init__(self, **fields: FieldType) -> None:
        self._fields = fields

    def encode(self, value: Mapping[str, object], context: Context) -> Json:
        return self._select(value).encode(value, context)

    def decode(self, data: Json, template: Mapping[str, object], context: Context) -> object:
        return self._select(template).decode(data, template, context)

    def _select(self, keys: Collection[str]) -> Record:
        return Record(None, **{key: self._fields[key] for key in keys})


def _get_member(value: object, name: str) -> object:
    return value[name] if isinstance(value, dict | np.void) else getattr(value, name)


def _set_members(value: Any, members: dict[str, Any]) -> object:
    if isinstance(value, tuple):
        return value._replace(**members)  # type: ignore[attr-defined]
    for name, member in members.items():
        if isinstance(value, dict | np.void):
            value[name] = member
        else:
            setattr(value, name, member)
    return value
