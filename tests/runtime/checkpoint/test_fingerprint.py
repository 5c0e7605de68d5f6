"""A change of code or data invalidates a checkpoint, even where no stored solution shows it."""

import io
import os
import sys
import time
from dataclasses import dataclass
from functools import cache, partial
from types import ModuleType, SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse

import lehr
from lehr.runtime.checkpoint.fingerprint import compute_fingerprint
from tests.support.toys import Ones, run_python

BOUNDS = [(0, 10)]
OPTIONS = {"method": "anneal", "max_evals": 200, "seed": 0, "x0": [2]}
GLOBAL_DEPTH = 200


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.lehr"


def compute_well(x, depth):
    return depth if abs(x[0] - 8) <= 0.5 else (x[0] - 1) ** 2 + 1


@dataclass
class Well:
    settings: dict
    call_count: int = 0

    def __call__(self, x):
        self.call_count += 1
        return compute_well(x, self.settings["depth"])


def build_with_args(data, extract):
    return lehr.Function(lambda x, data: compute_well(x, extract(data)), BOUNDS, args=(data,))


def build_with_global(depth):
    globals()["GLOBAL_DEPTH"] = depth
    return lehr.Function(lambda x: compute_well(x, GLOBAL_DEPTH), BOUNDS)


def build_with_module(depth):
    config = ModuleType("config")
    config.__file__, config.depth = __file__, depth
    return lehr.Function(lambda x: compute_well(x, config.depth), BOUNDS)


def build_with_noisy_closure(depth):
    noise = np.random.default_rng()
    return lehr.Function(lambda x: compute_well(x, depth) + noise.normal(0, 0.01), BOUNDS)


def build_with_memoised_helper(depth):
    get_depth = cache(lambda: depth)
    return lehr.Function(lambda x: compute_well(x, get_depth()), BOUNDS)


def build_with_literal(depth):
    return lehr.Function(eval(f"lambda x: compute_well(x, {depth})"), BOUNDS)


def build_with_constraint(depth):
    constraint = {"type": "ineq", "fun": lambda x: compute_well(x, depth) - 1}
    return lehr.Function(sum, BOUNDS, constraints=constraint)


def get_first(values):
    return next(iter(values))


# Each builds the problem from a depth, and has the name that the error must report.
BUILDERS = {
    "frame": (
        lambda v: build_with_args(pd.DataFrame({"id": ["a"], "v": [v]}), lambda frame: frame.v[0]),
        "args[0]['v']",
    ),
    "series": (lambda v: build_with_args(pd.Series({"a": v}), get_first), "args[0]"),
    "set": (lambda v: build_with_args({v}, get_first), "args[0]"),
    "sparse": (
        lambda v: build_with_args(sparse.csr_array([[v + 1]]), lambda m: m[0, 0]),
        "args[0].data",
    ),
    "namespace": (lambda v: build_with_args(SimpleNamespace(v=v), lambda n: n.v), "args[0].v"),
    "closure": (lambda v: lehr.Function(lambda x: compute_well(x, v), BOUNDS), "v"),
    "default": (lambda v: lehr.Function(lambda x, d=v: compute_well(x, d), BOUNDS), "d"),
    "partial": (lambda v: lehr.Function(partial(compute_well, depth=v), BOUNDS), "f"),
    "object": (lambda v: lehr.Function(Well({"depth": v}), BOUNDS), "f.settings['depth']"),
    "method": (lambda v: lehr.Function(Well({"depth": v}).__call__, BOUNDS), "f.settings['depth']"),
    "global": (build_with_global, "GLOBAL_DEPTH"),
    "module": (build_with_module, "config.depth"),
    "noisy": (build_with_noisy_closure, "depth"),
    "memoised": (build_with_memoised_helper, "depth"),
    "source": (build_with_literal, "code"),
    "constraint": (build_with_constraint, "depth"),
}


@pytest.mark.parametrize("callback", [None, lambda s: s.nfev > 99], ids=["finished", "running"])
@pytest.mark.parametrize("location", BUILDERS)
def test_changed_data_is_rejected_by_name(path, location, callback):
    build_problem, name = BUILDERS[location]
    lehr.solve(build_problem(200), checkpoint=path, callback=callback, **OPTIONS)
    with pytest.raises(ValueError, match="cannot resume") as caught:
        lehr.solve(build_problem(0), checkpoint=path, **OPTIONS)
    assert f"{name!r} has changed" in str(caught.value)
    assert lehr.solve(build_problem(200), checkpoint=path, **OPTIONS).nfev == 200


def test_fingerprint_covers_class_attributes(path):
    class Shifted(Ones):
        offsets = (0, 5)

        def cost(self, state):
            return state.sum() + self.offsets[0]

    lehr.solve(Shifted(), checkpoint=path, max_evals=99)
    Shifted.offsets = (0, 6)
    with pytest.raises(ValueError, match="'offsets' has changed"):
        lehr.solve(Shifted(), checkpoint=path, max_evals=99)


def test_data_outside_the_fingerprint_is_detected_by_scoring(path, monkeypatch):
    def solve_with(offset):
        monkeypatch.setenv("OFFSET", offset)
        lehr.minimize(
            lambda x: x[0] + float(os.getenv("OFFSET")), BOUNDS, checkpoint=path, **OPTIONS
        )

    solve_with("0")
    with pytest.raises(ValueError, match=r"had the value 2 .* now has 2\.0000001"):
        solve_with("1e-7")


def test_fingerprint_excludes_counters_logs_and_caches(path):
    calls, memo, timestamps, log = 0, {}, [], io.StringIO()

    def compute_cost(x):
        nonlocal calls
        calls += 1
        if calls % 90 == 0:
            timestamps.append(time.time())
        print(x, file=log)
        return memo.setdefault(x[0], x[0] ** 2)

    for callback in (lambda s: s.nfev > 120, None, None):
        result = lehr.minimize(compute_cost, BOUNDS, checkpoint=path, callback=callback, **OPTIONS)
    assert result.nfev == 200


def test_ignored_name_may_change(path):
    def solve_in(directory, **options):
        return lehr.minimize(
            lambda x: x[0] + (directory is None), BOUNDS, checkpoint=path, **OPTIONS, **options
        )

    solve_in("first", callback=lambda s: s.nfev > 99)
    with pytest.raises(ValueError, match=r"checkpoint_ignore=\['directory'\]"):
        solve_in("second")
    assert solve_in("second", checkpoint_ignore="directory").nfev == 200


def test_repaired_code_resumes_after_an_exception(path):
    options = {**OPTIONS, "checkpoint": path}
    with pytest.raises(ZeroDivisionError):
        lehr.minimize(lambda x: x[0] + 0 / int(x[0] > 0.01), BOUNDS, **options)
    assert path.exists()
    assert lehr.minimize(lambda x: x[0], BOUNDS, **options).nfev == 200


def test_fingerprint_is_equal_in_every_process():
    script = """
import enum, logging, threading, numpy as np
from scipy.interpolate import CubicSpline
from lehr.runtime.checkpoint.fingerprint import compute_fingerprint
Colour = enum.Enum("Colour", "RED GREEN")
class Node:
    def __init__(self, parent): self.parent, self.lock = parent, threading.Lock()
node = None
for _ in range(5000): node = Node(node)
names = {"ann", "bob", "cy", Colour.RED}
table = {name: len(str(name)) for name in names}
data = CubicSpline([0, 1, 2], [0, 1, 4]), np.random.default_rng(), logging.getLogger()
print(compute_fingerprint({"f": lambda x: (node, names, table, data, x in {"a", "b"})}))
"""
    first, second = (run_python(script, env=os.environ | {"PYTHONHASHSEED": s}) for s in "12")
    assert first == second
    assert sys.implementation.cache_tag in first


def test_fingerprint_omits_the_names_of_internal_functions(monkeypatch):
    problem = lehr.Function(np.sum, [(0, 1)], constraints=optimize.LinearConstraint([[1]], 0, 1))
    expected = compute_fingerprint(problem._get_identity())
    monkeypatch.setattr(problem.constraints[0][0], "__name__", "renamed")
    assert compute_fingerprint(problem._get_identity()) == expected
