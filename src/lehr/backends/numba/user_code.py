"""Compilation of user functions, with bounds checks, cache invalidation and concise errors."""

import builtins
import gc
import hashlib
import inspect
import linecache
import re
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import errors
from numba.core.dispatcher import Dispatcher

from lehr.backends.numba.captures import Capture, CaptureCompiler, is_numeric_data
from lehr.backends.numba.dispatch import compute_type_key
from lehr.backends.numba.inlining import INLINE_OPTIONS
from lehr.core.references import get_closure, get_globals, list_attribute_names

USER_OPTIONS = {**INLINE_OPTIONS, "boundscheck": True, "pipeline_class": CaptureCompiler}
JIT_HINT = "Use only numbers, tuples, NumPy arrays and loops there, or leave out jit=True."

_T = TypeVar("_T")
_MAX_CACHED_BUILDS = 64
# Numba has its own implementations of these packages' functions.
_SUPPORTED_PACKAGES = ("numpy", "numba", "math", "random")


@dataclass
class _Build:
    """Compiled code. Its captures hold the values of one `UserCode` at a time, the `owner`."""

    artifact: object
    captures: list[Capture]
    owner: Callable[[], object]

    def accepts(self, captures: Iterable[Capture]) -> bool:
        """Whether no other run uses its captures, and each accepts its new value."""
        return (not self.captures or self.owner() is None) and all(
            stored.accepts(new.value) for stored, new in zip(self.captures, captures, strict=True)
        )


_builds: OrderedDict[Hashable, _Build] = OrderedDict()
_initial_fingerprints: weakref.WeakKeyDictionary[CodeType, dict[str, Hashable]] = (
    weakref.WeakKeyDictionary()
)
_build_lock = threading.RLock()


class CompileError(TypeError):
    """Code that `jit=True` cannot compile."""


def convert_to_compilable(name: str, value: object) -> object:
    """Return `value` in a form that Numba can type: a list becomes an array."""
    try:
        converted = np.array(value) if isinstance(value, list) else value
        if type(converted) is not np.ndarray or converted.dtype.kind not in "biuf":
            numba.typeof(converted)
    except (ValueError, errors.NumbaError):
        detail = " with ragged or mixed-type items" if isinstance(value, list | np.ndarray) else ""
        raise CompileError(
            f"jit=True cannot use {name}, a {type(value).__name__}{detail}.\n{JIT_HINT}"
        ) from None
    return converted


def _get_user_function(value: object) -> FunctionType | None:
    function = value.py_func if isinstance(value, Dispatcher) else value
    if not inspect.isfunction(function):
        return None
    package = (function.__module__ or "").partition(".")[0]
    return None if package in _SUPPORTED_PACKAGES else function


def _find_build(code_key: Hashable, captures: list[Capture]) -> Hashable:
    """The key of the first copy of the code that accepts `captures`, or else of a new copy."""
    for is_last_attempt in (False, True):
        copy = 0
        while (code_key, copy) in _builds and not _builds[code_key, copy].accepts(captures):
            copy += 1
        if is_last_attempt or copy == 0 or (code_key, copy) in _builds:
            break
        gc.collect()  # the compiler's reference cycles keep a finished owner alive
    return code_key, copy


class UserCode:
    """User functions, with all helpers and values that they reference.

    Numeric closure variables are run-time data. A numeric global is a constant, which compiles to
    faster code, until it takes a second value. Any other change causes recompilation.
    """

    def __init__(self, functions: Iterable[Callable[..., object]]) -> None:
        self._dispatchers: dict[FunctionType, Dispatcher | None] = {}
        self._captures: dict[tuple[FunctionType, str], Capture] = {}
        with _build_lock:
            self._key = tuple(self._fingerprint_value(function, ()) for function in functions)

    def build(self, extra_key: object, create: Callable[[], _T]) -> _T:
        """Return the result of `create`, memoised on the code, its constants and `extra_key`.

        The result reads this object's captured values while this object is alive.
        """
        captures = list(self._captures.values())
        with _build_lock:
            key = _find_build((self._key, extra_key), captures)
            if key not in _builds:
                _builds[key] = _Build(create(), captures, weakref.ref(self))
                if len(_builds) > _MAX_CACHED_BUILDS:
                    _builds.popitem(last=False)
            build = self._build = _builds[key]  # keeps the code alive after eviction
            build.owner = weakref.ref(self)
            for stored, current in zip(build.captures, captures, strict=True):
                stored.assign(current.value)
            return cast(_T, build.artifact)

    def _fingerprint_value(self, value: object, names: tuple[str, ...]) -> Hashable:
        """`names` are the attributes that may be read from `value`."""
        if function := _get_user_function(value):
            return self._fingerprint_function(function)
        if (
            isinstance(value, ModuleType)
            and value.__name__.partition(".")[0] not in _SUPPORTED_PACKAGES
        ):
            members = tuple(vars(value)[name] for name in names if name in vars(value))
            return value, self._fingerprint_value(
                members, tuple(n for n in names if n not in vars(value))
            )
        if isinstance(value, tuple):
            return type(value), *(self._fingerprint_value(item, names) for item in value)
        if isinstance(value, np.ndarray):
            return value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
        return (type(value), value) if isinstance(value, Hashable) else id(value)

    def _fingerprint_function(self, function: FunctionType) -> Hashable:
        if function in self._dispatchers:
            return list(self._dispatchers).index(function)
        self._dispatchers[function] = None
        names, closure = list_attribute_names(function), get_closure(function)
        defaults = function.__defaults__, *(function.__kwdefaults__ or {}).values()
        parts = [function.__code__, self._fingerprint_value(defaults, names)]
        for name, value in (get_globals(function) | closure).items():
            if is_numeric_data(value) and (
                name in closure or self._has_changed(function, name, value)
            ):
                self._captures[function, name] = Capture(value)
                parts.append((Capture, compute_type_key(value)))
            else:
                parts.append(self._fingerprint_value(value, names))
        return tuple(parts)

    def _has_changed(self, function: FunctionType, name: str, value: object) -> bool:
        """Whether this global has ever had another value when `function` was compiled."""
        fingerprints = _initial_fingerprints.setdefault(function.__code__, {})
        if fingerprints.get(name, True) is not None:
            fingerprint = self._fingerprint_value(value, ())
            if fingerprints.setdefault(name, fingerprint) != fingerprint:
                fingerprints[name] = None
        return fingerprints[name] is None

    def copy_for_compilation(self, function: FunctionType) -> FunctionType:
        """A copy of `function` that calls compiled copies of the user's helpers."""
        function = _get_user_function(function) or function
        namespace: dict[str, object] = {
            "__name__": function.__module__,
            "__builtins__": vars(builtins),
        }
        cells = {name: CellType() for name in function.__code__.co_freevars}
        copy = FunctionType(
            function.__code__, namespace, None, function.__defaults__, tuple(cells.values())
        )
        copy.__kwdefaults__ = function.__kwdefaults__
        self._dispatchers[function] = numba.njit(**USER_OPTIONS)(copy)
        for name, value in (get_globals(function) | get_closure(function)).items():
            replacement = self._captures.get((function, name)) or self.compile_value(
                value, list_attribute_names(function)
            )
            if name in cells:
                cells[name].cell_contents = replacement
            else:
                namespace[name] = replacement
        return copy

    def compile_value(self, value: object, names: tuple[str, ...] = ()) -> Any:
        """Return the compiled replacement for `value`, whose attributes `names` may be read."""
        if isinstance(value, ModuleType):
            helpers = {n: vars(value)[n] for n in names if _get_user_function(vars(value).get(n))}
            if helpers:
                proxy = ModuleType(value.__name__)
                vars(proxy).update(vars(value))
                vars(proxy).update({n: self.compile_value(h, names) for n, h in helpers.items()})
                return proxy
        function = _get_user_function(value)
        if function is None:
            return value
        if self._dispatchers.get(function) is None:
            self.copy_for_compilation(function)
        return self._dispatchers[function]

    @contextmanager
    def shorten_errors(self) -> Iterator[None]:
        """Replace Numba's diagnostics by the source line and the reason."""
        try:
            yield
        except (errors.NumbaError, errors.UnsupportedBytecodeError) as error:
            compile_error = CompileError(self._summarize_error(str(error)))
            compile_error.__context__ = error
            raise compile_error from None

    def _summarize_error(self, report: str) -> str:
        report = re.sub(r"\x1b\[\d+m", "", report)
        files = {
            Path(f.__code__.co_filename).name: f.__code__.co_filename for f in self._dispatchers
        }
        location = ""
        for match in re.finditer(r'File "([^"]+)", line (\d+)', report):
            if (name := Path(match[1]).name) in files:
                source = linecache.getline(files[name], int(match[2])).strip()
                location = f" line {match[2]} of {name}" + (f":\n    {source}" if source else ".")
                report = report[: match.start()]
                break
        lines = report.rpartition("mode pipeline")[2].splitlines()
        reasons = (line.strip() for line in lines if line.strip() and "(step:" not in line)
        reason = next(reasons, "Numba gave no reason.")[:200]
        if "Function(<class 'tuple'>)" in reason:
            reason = "Numba cannot unpack an array, as in g(*x): write g(x[0], x[1])."
        return f"jit=True cannot compile{location or ' this code.'}\n{reason}\n{JIT_HINT}"
