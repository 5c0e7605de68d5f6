"""The user's states and solutions as JSON, with tags for the types that JSON lacks.

The JSON names no class. A named tuple gets its class from a template: data of the same structure.
"""

import math
from collections import namedtuple
from functools import cache
from typing import Any

import numpy as np

from lehr.runtime.checkpoint.fields import Context, Json

_LITERAL_TYPES = {type(None), bool, int, str}
_UNSTORABLE_MESSAGE = (
    "a checkpoint holds only arrays, numbers, strings, lists, tuples and dicts, but the "
    "state holds a {}. Define state_to_data(state), which returns such "
    "data, and its inverse state_from_data(data) on the problem"
)


def encode_data(value: object, context: Context) -> Json:
    try:
        return _encode_value(value, context)
    except RecursionError:
        raise TypeError(_UNSTORABLE_MESSAGE.format("reference cycle")) from None


def _encode_value(value: Any, context: Context) -> Json:
    value_type = type(value)
    if value_type in _LITERAL_TYPES or (value_type is float and math.isfinite(value)):
        return value
    if value_type is float:
        return {"float": str(value)}
    if value_type is np.ndarray and not value.dtype.hasobject:
        return context.add_array(value.copy())
    if value_type is np.void and not value.dtype.hasobject:
        return {"record": context.add_array(np.array([value]))["array"]}
    if isinstance(value, np.integer | np.floating | np.bool_ | np.str_):
        return {"scalar": [value.dtype.str, _encode_value(value.item(), context)]}
    if value_type is list:
        if _LITERAL_TYPES.issuperset(map(type, value)):
            return value.copy()
        return [_encode_value(item, context) for item in value]
    if value_type is tuple:
        return {"tuple": _encode_value(list(value), context)}
    if value_type is dict:
        return {"dict": _encode_value([list(value), list(value.values())], context)}
    if value_type is np.random.Generator:
        return {"generator": _encode_value(value.bit_generator.state, context)}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return {"fields": {k: _encode_value(v, context) for k, v in value._asdict().items()}}
    raise TypeError(_UNSTORABLE_MESSAGE.format(value_type.__name__))


def decode_data(data: Json, template: Any, context: Context) -> Any:
    if isinstance(data, list):
        if _LITERAL_TYPES.issuperset(map(type, data)):
            return data.copy()
        templates = template if isinstance(template, list | tuple) and template else [None]
        return [
            decode_data(v, templates[min(k, len(templates) - 1)], context)
            for k, v in enumerate(data)
        ]
    if not isinstance(data, dict):
        return data
    ((tag, content),) = data.items()
    match tag:
        case "float":
            return float(content)
        case "array":
            return context.get_array(data).copy()
        case "record":
            return context.get_array({"array": content}).copy()[0]
        case "scalar":
            return np.dtype(content[0]).type(decode_data(content[1], None, context))
        case "tuple":
            return tuple(decode_data(content, template, context))
        case "dict":
            mapping = template if isinstance(template, dict) else {}
            default = next(iter(mapping.values()), None)
            pairs = zip(decode_data(content[0], list(mapping), context), content[1], strict=True)
            return {k: decode_data(v, mapping.get(k, default), context) for k, v in pairs}
        case "generator":
            generator = np.random.default_rng()
            generator.bit_generator.state = decode_data(content, None, context)
            return generator
        case "fields" if getattr(template, "_fields", None) == tuple(content):
            return template._make(decode_data(list(content.values()), template, context))
        case "fields":
            items = decode_data(list(content.values()), None, context)
            return _define_named_tuple(tuple(content))(*items)
    raise ValueError(f"unknown tag {tag!r}")


@cache
def _define_named_tuple(fields: tuple[str, ...]) -> type:
    return namedtuple("Stored", fields)
