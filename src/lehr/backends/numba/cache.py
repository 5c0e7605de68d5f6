"""The disk cache of compiled kernels: what invalidates an entry, and recovery from corruption."""

import hashlib
import logging
import os
import pickle
import re
import time
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite
from numba import types
from numba.core import caching, runtime
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult

from lehr.core.compilation import IMPORT_TIME

_SOURCE_ROOT = Path(__file__).parents[3]
# A regular expression, because `ast.parse` would take longer than loading the kernel.
_IMPORT = re.compile(r"(?:from|import) (lehr[\w.]*)(?: import (\([^)]*\)|.*))?")
# It imports the overloads, which a kernel inlines without importing them.
_COMPILER_MODULE = "lehr.backends.numba.dispatch"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Keyed on all modules that a kernel can inline; Numba's key covers one source file."""

    def load_overload(
        self, signature: Sequence[types.Type], context: BaseContext
    ) -> CompileResult | None:
        # The base class first loads the whole compiler, which cached code does not need.
        runtime.rtsys.initialize(context)
        self._select_files(signature)
        with self._guard_against_spurious_io_errors():
            if (compiled := self._load_overload(signature, context)) is None:
                _log_compilation()
            return compiled

    def save_overload(self, signature: Sequence[types.Type], compiled: CompileResult) -> None:
        self._select_files(signature)
        with suppress(OSError):  # a full disk must not fail the run
            super().save_overload(signature, compiled)

    def _select_files(self, signature: Sequence[types.Type]) -> None:
        """Use one index per signature: loading a shared one imports every cached problem type."""
        name = hashlib.sha256(str(signature).encode()).hexdigest()[:16]
        modules = {_COMPILER_MODULE, self._py_func.__module__, *_list_class_modules(signature)}
        self._cache_file = _ChecksummedCacheFile(
            self.cache_path, f"{self._impl.filename_base}.{name}", hash_sources(modules)
        )


class _ChecksummedCacheFile(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Treats a corrupt index or data file as a cache miss, so that compilation overwrites it."""

    def _load_index(self) -> dict[Hashable, str]:
        try:
            return super()._load_index()
        except Exception:  # unpickling corrupt bytes can raise any type
            return {}

    def _save_data(self, name: str, data: object) -> None:
        payload = self._dump(data)
        with self._open_for_write(self._data_path(name)) as file:
            file.write(self._compute_checksum(payload) + payload)

    def _load_data(self, name: str) -> object:
        contents = Path(self._data_path(name)).read_bytes()
        checksum, payload = contents[:_CHECKSUM_BYTES], contents[_CHECKSUM_BYTES:]
        return pickle.loads(payload) if checksum == self._compute_checksum(payload) else None

    def _compute_checksum(self, payload: bytes) -> bytes:
        """Include the sources, because a failed save leaves a new index with old data."""
        return hashlib.sha256(self._source_stamp + payload).digest()


def hash_sources(modules: Iterable[str]) -> bytes:
    """Return a digest of the lehr modules in `modules` and of their transitive imports."""
    digests: dict[str, bytes] = {}
    pending = list(modules)
    while pending:
        if (module := pending.pop()) not in digests:
            digests[module], imports = _scan_module(module)
            pending += imports
    return hashlib.sha256(
        llvmlite.__version__.encode() + b"".join(sorted(digests.values()))
    ).digest()


@cache
def _scan_module(module: str) -> tuple[bytes, list[str]]:
    """Return a module's digest and imports; both are empty unless it is a lehr source file."""
    path = _SOURCE_ROOT / f"{module.replace('.', '/')}.py"
    if not module.startswith("lehr.") or not path.is_file():
        return b"", []
    source, imports = path.read_bytes(), []
    for parent, names in _IMPORT.findall(source.decode()):
        imports.append(parent)
        if _is_package(parent):
            imports += [f"{parent}.{name}" for name in re.findall(r"\w+", names)]
    if IMPORT_TIME < path.stat().st_mtime <= time.time():
        source = os.urandom(16)  # this process may hold older code, so it must match no entry
    return hashlib.sha256(source).digest(), imports


@cache
def _is_package(module: str) -> bool:
    return (_SOURCE_ROOT / module.replace(".", "/")).is_dir()


def _list_class_modules(argument_types: Iterable[types.Type]) -> Iterator[str]:
    """Yield the modules of the named tuples in `argument_types`; kernels inline their methods."""
    for argument_type in argument_types:
        if isinstance(argument_type, types.BaseNamedTuple):
            yield argument_type.instance_class.__module__
        if isinstance(argument_type, types.BaseTuple):
            yield from _list_class_modules(argument_type)


@cache
def _log_compilation() -> None:
    logging.getLogger("lehr").info("compiling for first use, which takes some seconds")
