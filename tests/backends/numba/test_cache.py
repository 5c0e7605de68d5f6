"""The disk cache of kernels."""

import re

import numba
import numpy as np
import pytest
from numba.core import config

from lehr.backends.numba import cache
from lehr.backends.numba.kernel import Kernel
from lehr.core.stream import create_stream
from lehr.numerics.linalg import compute_dot

CORRUPTIONS = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "overwritten": lambda data: data[: len(data) // 2].ljust(len(data), b"\xff"),
}


def count_cache_misses():
    """Call a kernel as a new process would."""
    kernel, vector = Kernel(compute_dot), np.array([3.0, 4.0])
    assert kernel(vector, vector) == 25
    return kernel.cached.stats.cache_misses.total()


@pytest.mark.parametrize("corruption", CORRUPTIONS)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_corrupt_file_is_compiled_again_once(tmp_path, monkeypatch, suffix, corruption):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    assert [count_cache_misses(), count_cache_misses()] == [1, 0]
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(CORRUPTIONS[corruption](path.read_bytes()))
    assert [count_cache_misses(), count_cache_misses()] == [1, 0]


@pytest.mark.parametrize(
    ("edited", "is_dependency"),
    [
        ("lehr.numerics.linalg", True),
        ("lehr.core.states", True),
        ("lehr.backends.numba.overloads", True),
        ("lehr.backends.numba.simd", True),
        ("lehr.backends.numba.inlining", True),
        ("lehr.backends.numba.memory", True),
        ("lehr.api", False),
        ("lehr.methods.genetic", False),
    ],
)
def test_only_edits_to_dependencies_invalidate(tmp_path, monkeypatch, edited, is_dependency):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    count_cache_misses()
    scan_module = cache._scan_module

    def scan_edited_module(module):
        digest, imports = scan_module(module)
        return b"edited" if module == edited else digest, imports

    monkeypatch.setattr(cache, "_scan_module", scan_edited_module)
    assert count_cache_misses() == is_dependency


def test_source_modified_after_import_matches_no_entry(monkeypatch):
    scan_module = cache._scan_module.__wrapped__
    digest = scan_module("lehr.core.stream")
    assert scan_module("lehr.core.stream") == digest
    monkeypatch.setattr(cache, "IMPORT_TIME", -1.0)
    assert scan_module("lehr.core.stream") != digest


def test_key_includes_modules_of_nested_named_tuples():
    stream = create_stream(np.random.default_rng(0), True)
    signature = [numba.typeof((1.0, (stream, stream)))]
    assert set(cache._list_class_modules(signature)) == {"lehr.core.stream"}


def test_key_includes_every_module_that_registers_overloads(monkeypatch):
    """A kernel inlines overloads without importing the module that registers them."""
    scanned, scan_module = set(), cache._scan_module
    monkeypatch.setattr(cache, "_scan_module", lambda name: scanned.add(name) or scan_module(name))
    cache.hash_sources([cache._COMPILER_MODULE])
    registering = {
        ".".join(path.relative_to(cache._SOURCE_ROOT).with_suffix("").parts)
        for path in (cache._SOURCE_ROOT / "lehr").rglob("*.py")
        if re.search(r"register_(intrinsic|overload)\(", path.read_text(encoding="utf-8"))
    }
    assert registering - scanned == {"lehr.backends.numba.objective"}  # never cached on disk
