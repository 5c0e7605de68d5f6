"""Digests of a problem's data and of the user's code, keyed by the user's variable names."""

import hashlib
import inspect
import random
import site
import sys
import sysconfig
from collections import defaultdict, deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from lehr.core.references import get_closure, get_globals, list_attribute_names
from lehr.core.types import Array

# Bytecode differs between interpreters, and only digests with equal names are compared.
CODE_KEY = f"code ({sys.implementation.cache_tag})"

# Small containers get a digest for each member, so that a counter does not hide the data beside it.
_MAX_DEPTH, _MAX_NAMED_MEMBERS = 2, 32
_PRIMITIVE_TYPES = {type(None), bool, int, float, complex, str, bytes}
_RANDOM_STATE_TYPES = (random.Random, np.random.Generator, np.random.RandomState)
_LIBRARY_DIRECTORIES = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[2]),
    "<frozen ",
)

# A suffix for the member's name, and the member.
_Members = list[tuple[str, object]]


def compute_fingerprint(parts: Mapping[str, object]) -> dict[str, str]:
    """A SHA-256 for each part, and for each variable that the user's code among them reads."""
    hasher = _Hasher()
    for name, part in parts.items():
        hasher.add_value(name, part)
    while hasher.definitions:
        hasher.add_definition(hasher.definitions.popleft())
    return {name: digest.hexdigest() for name, digest in hasher.digests.items()}


class _Hasher:
    def __init__(self) -> None:
        self.digests: dict[str, hashlib._Hash] = defaultdict(hashlib.sha256)
        self.definitions: deque[FunctionType | type] = deque()  # user code that is not yet hashed
        self._visited: dict[tuple[str, int], object] = {}

    def add_value(self, name: str, value: object, depth: int = 0) -> None:
        digest, pending = self.digests[name], deque([value])
        visited: dict[int, tuple[int, object]] = {}  # holds references, so that no id is reused
        while pending:
            item = pending.popleft()
            if id(item) in visited:
                digest.update(f"@{visited[id(item)][0]}".encode())
                continue
            if type(item) not in _PRIMITIVE_TYPES and type(item) is not tuple:
                visited[id(item)] = len(visited), item
            if (
                isinstance(item, FunctionType | type)
                and _is_user_defined(item)
                and self._mark_visited("", item)
            ):
                self.definitions.append(item)
            contents, members = _decompose_value(item)
            digest.update(contents)
            is_small = item is value and depth < _MAX_DEPTH and len(members) <= _MAX_NAMED_MEMBERS
            for suffix, member in members:
                if is_small and suffix:
                    self.add_value(name + suffix, member, depth + 1)
                else:
                    digest.update(ascii(suffix).encode())
                    pending.append(member)

    def add_definition(self, definition: FunctionType | type) -> None:
        if isinstance(definition, type):
            self.add_value(CODE_KEY, list(definition.__bases__))
            for name, member in vars(definition).items():
                if inspect.isfunction(member) or isinstance(member, staticmethod | classmethod):
                    self.add_value(CODE_KEY, [getattr(member, "__func__", member)])
                elif not name.startswith(("__", "_abc_")):
                    self._add_variable(name, member, ())
            return
        self.add_value(CODE_KEY, [definition.__code__])
        parameters = inspect.signature(definition, follow_wrapped=False).parameters
        defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
        for name, value in (get_globals(definition) | get_closure(definition) | defaults).items():
            self._add_variable(name, value, list_attribute_names(definition))

    def _add_variable(self, name: str, value: object, attributes: tuple[str, ...]) -> None:
        """`attributes` are those that may be read from it, if it is a module."""
        if isinstance(value, ModuleType) and _is_user_defined(value):
            for attribute in filter(vars(value).__contains__, attributes):
                others = tuple(other for other in attributes if other != attribute)
                self._add_variable(f"{name}.{attribute}", vars(value)[attribute], others)
        elif type(value) in _PRIMITIVE_TYPES or self._mark_visited(name, value):
            self.add_value(name, value)

    def _mark_visited(self, name: str, value: object) -> bool:
        """Whether this is the first visit to `value` under `name`."""
        is_new = (name, id(value)) not in self._visited
        self._visited[name, id(value)] = value
        return is_new


def _is_user_defined(definition: FunctionType | type | ModuleType) -> bool:
    """Whether it is defined outside lehr and the installed packages."""
    if isinstance(definition, FunctionType):
        return not definition.__code__.co_filename.startswith(_LIBRARY_DIRECTORIES)
    module = sys.modules.get(definition.__module__) if isinstance(definition, type) else definition
    if module is None or module.__name__ == "__main__":
        return True
    path = vars(module).get("__file__")
    return bool(path) and not str(path).startswith(_LIBRARY_DIRECTORIES)


def _decompose_value(value: Any) -> tuple[bytes | memoryview, _Members]:
    """The value's own contents, and the values inside it."""
    value_type = type(value)
    if value_type in _PRIMITIVE_TYPES or (
        value_type in (list, tuple) and _PRIMITIVE_TYPES.issuperset(map(type, value))
    ):
        return f"{value!a},".encode(), []
    if isinstance(value, np.ndarray | np.generic):
        return _decompose_array(value)
    if isinstance(value, list | tuple | set | frozenset):
        items = sorted(value, key=_describe_key) if isinstance(value, set | frozenset) else value
        members = [(f"[{k}]" if value_type is tuple else "", item) for k, item in enumerate(items)]
        return f"[{len(members)}".encode(), members
    if isinstance(value, dict):
        keys = sorted(value, key=_describe_key)  # insertion order may depend on hash randomisation
        return b"{", [("", keys), *((f"[{_describe_key(key)}]", value[key]) for key in keys)]
    if isinstance(value, CodeType):
        return value.co_code, [("", value.co_consts), ("", value.co_names)]
    if isinstance(value, FunctionType | type | ModuleType):
        wrapped = [("", vars(value)["__wrapped__"])] if "__wrapped__" in vars(value) else []
        # Renaming one of lehr's functions must not invalidate checkpoints.
        is_internal = str(getattr(value, "__module__", "")).startswith("lehr.")
        name = "definition" if is_internal or _is_user_defined(value) else value.__name__
        return name.encode(), wrapped
    return ascii(value_type.__name__).encode(), _list_object_members(value)


def _decompose_array(value: Array | np.generic) -> tuple[bytes | memoryview, _Members]:
    array = np.asarray(value)
    members: _Members = [("", f"{array.dtype}{array.shape}")]
    if isinstance(value, np.ma.MaskedArray):
        members.append(("", np.ma.getmaskarray(value)))
    if array.dtype.hasobject:
        return b"", [*members, ("", array.ravel().tolist())]
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, members


def _list_object_members(value: Any) -> _Members:
    """Empty for a random state or a resource, such as a file or a progress bar: those vary."""
    value_type = type(value)
    if hasattr(value_type, "columns") and hasattr(value_type, "items"):
        return [(f"[{label!r}]", column) for label, column in value.items()]
    if isinstance(value, _RANDOM_STATE_TYPES) or (
        hasattr(value_type, "__exit__") and not _is_user_defined(value_type)
    ):
        return []
    if isinstance(value, property):
        return [("", value.fget)]
    if inspect.ismethod(value):
        return [("", value.__func__), *_decompose_value(value.__self__)[1]]
    with suppress(Exception):  # conversion and pickling run other code, which may raise anything
        if hasattr(value_type, "to_numpy") or hasattr(value_type, "__dlpack__"):
            labels = [("", value.index)] if hasattr(value_type, "iloc") else []
            return [("", np.asarray(value)), *labels]
        if "__wrapped__" in getattr(value, "__dict__", ()):  # a compiled or memoised function
            return [("", value.__wrapped__)]
        if not _is_user_defined(value_type) or not hasattr(value, "__dict__"):
            return _list_pickled_members(value)
    attributes = sorted(getattr(value, "__dict__", {}).items())
    return [("", value_type), *((f".{name}", member) for name, member in attributes)]


def _list_pickled_members(value: object) -> _Members:
    reduced: Any = value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [("", reduced)]
    arguments, (state, *iterators) = reduced[1], reduced[2:5] or [None]
    members: _Members = [("", [*arguments]), *(("", list(items)) for items in iterators if items)]
    if type(state) is dict:
        return members + [(f".{name}", state[name]) for name in sorted(state)]
    return [*members, ("", state)]


def _describe_key(key: object) -> str:
    """Empty where `repr` would give an address, which differs between processes."""
    if isinstance(key, frozenset):
        return repr(sorted(map(_describe_key, key)))
    return "" if " at 0x" in (text := repr(key)) else text
