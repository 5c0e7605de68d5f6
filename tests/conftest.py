import shlex

import pytest
from hypothesis import settings

from lehr.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# They compile few kernels, so they are fast even with an empty compilation cache.
FAST_PATHS = (
    "tests/core/",
    "tests/formats/formula/",
    "tests/formats/stop_tables/",
    "tests/formats/tables/",
    "tests/geometry/",
    "tests/interop/test_simanneal.py",
    "tests/project/test_imports.py",
    "tests/runtime/checkpoint/test_schema.py",
)


def pytest_itemcollected(item):
    if item.nodeid.startswith(FAST_PATHS):
        item.add_marker("fast")


@pytest.fixture(params=[False, True], ids=["interpreted", "jit"])
def jit(request):
    return request.param


@pytest.fixture(params=["auto", "anneal"])
def method(request):
    return request.param


@pytest.fixture
def lehr_command(capsys):
    """A function that runs a command line and returns its exit code, stdout and stderr."""
    return lambda line: (main(shlex.split(line)), *capsys.readouterr())
