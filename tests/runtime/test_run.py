"""Budgets, stop conditions, seeds, workers and the host program."""

import math
import os
import random
import signal
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lehr
from examples.colouring import Colouring, create_random_graph
from tests.support.toys import OnesByDelta, RecordingFunction, rastrigin, run_python, waves

RASTRIGIN = lehr.Function(rastrigin, [(-5, 4)] * 5)


@pytest.mark.parametrize(
    "name", ["max_evals", "time_limit", "patience", "chains", "workers", "keep"]
)
@pytest.mark.parametrize("value", [0, -1, math.nan, "5", True])
def test_invalid_option_is_rejected_by_name(name, value):
    function = RecordingFunction(waves)
    with pytest.raises((ValueError, TypeError), match=name):
        lehr.minimize(function, [(0, 1)], **{name: value})
    assert not function.points


@pytest.mark.parametrize(("name", "value"), [("jit", "no"), ("checkpoint_ignore", None)])
def test_option_of_wrong_type_is_rejected_by_name(name, value):
    with pytest.raises(TypeError, match=name):
        lehr.solve(RASTRIGIN, **{name: value})


def test_unknown_method_or_problem_is_rejected():
    with pytest.raises(ValueError, match="'auto', 'anneal'"):
        lehr.solve(RASTRIGIN, method="quench")
    with pytest.raises(TypeError, match="instance of a problem class"):
        lehr.solve(OnesByDelta)


@pytest.mark.parametrize(
    ("options", "stop"),
    [
        ({"max_evals": 500}, "max_evals"),
        ({"max_evals": 10**12, "time_limit": 0.05}, "time_limit"),
        ({"time_limit": 0.05}, "time_limit"),
        ({"max_evals": 10**12, "target": 60}, "target"),
        ({"max_evals": 10**12, "patience": 300}, "patience"),
        ({"time_limit": 60, "callback": lambda status: status.nfev > 100}, "callback"),
    ],
)
def test_result_reports_the_stop_reason(options, stop, method, jit):
    result = lehr.solve(RASTRIGIN, method=method, jit=jit, seed=0, **options)
    assert (result.stop, result.fun) == (stop, rastrigin(result.x))


def test_patience_counts_from_the_last_new_best(method):
    function = RecordingFunction(rastrigin)
    lehr.minimize(function, [(-5, 4)] * 3, patience=400, time_limit=60, method=method, seed=0)
    values = [rastrigin(point) for point in function.points]
    assert 400 <= len(values) - 1 - np.argmin(values) <= 450


def test_reported_seed_reproduces_the_run(method):
    first = lehr.solve(RASTRIGIN, max_evals=400, method=method)
    repeated = lehr.solve(RASTRIGIN, max_evals=400, method=method, seed=first.seed)
    assert np.array_equal(first.x, repeated.x)


@pytest.mark.parametrize("chains", [1, 4])
def test_result_is_independent_of_worker_count(chains, method, jit):
    shift = 0.25
    problem = lehr.Function(lambda x: rastrigin(x - shift), [(-5, 4)] * 5)
    options = {"seed": 0, "chains": chains, "max_evals": 8000, "method": method, "jit": jit}
    global_state = random.getstate(), np.random.get_state()[1].tolist()
    serial, parallel = (lehr.solve(problem, workers=workers, **options) for workers in (1, 2))
    assert (serial.x.tolist(), serial.nfev) == (parallel.x.tolist(), parallel.nfev)
    assert np.array_equal(serial.history.current, parallel.history.current)
    assert global_state == (random.getstate(), np.random.get_state()[1].tolist())


def test_custom_problem_result_is_independent_of_worker_count(jit):
    problem = Colouring(create_random_graph(100), 3)
    options = {"seed": 0, "chains": 3, "max_evals": 300_000 if jit else 9000, "keep": 3, "jit": jit}
    serial, parallel = (lehr.solve(problem, workers=workers, **options).top for workers in (1, 2))
    assert [(x.tolist(), fun) for x, fun in serial] == [(x.tolist(), fun) for x, fun in parallel]


def test_script_from_stdin_is_reproducible_across_processes():
    script = """
import lehr, numpy as np
f = lambda x: np.sum(x * x - 10 * np.cos(2 * np.pi * x))
print(lehr.minimize(f, [(-5, 4)] * 5, seed=0, chains=4, max_evals=8000, workers={}).x.tolist())
"""
    assert run_python(script.format(1)) == run_python(script.format(2))


def test_worker_exception_propagates_to_the_caller():
    parent = os.getpid()

    def objective(x):
        if os.getpid() != parent:
            raise KeyError("in a worker")
        return x[0]

    with pytest.raises(KeyError, match="in a worker"):
        lehr.minimize(objective, [(0, 1)], chains=2, workers=2, method="anneal")


def test_solve_is_thread_safe(method, jit):
    def solve(seed):
        return lehr.solve(
            RASTRIGIN, seed=seed, max_evals=3000, chains=2, method=method, jit=jit
        ).fun

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(solve, range(4))) == list(map(solve, range(4)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_solve_runs_in_a_forked_child():
    script = """
import os, lehr
solve = lambda: lehr.minimize(lambda x: x[0] ** 2 + 1, [(-1, 2)], jit=True, time_limit=0.1).fun
solve()
if child := os.fork():
    os.waitpid(child, 0)
else:
    print(round(solve(), 6))
"""
    assert run_python(script, timeout=120) == "1.0"


def test_existing_sigint_handler_is_preserved():
    def handler(*_):
        pass

    previous = signal.signal(signal.SIGINT, handler)
    try:
        lehr.solve(RASTRIGIN, max_evals=200, callback=lambda _: signal.raise_signal(signal.SIGINT))
        assert signal.getsignal(signal.SIGINT) is handler
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("call_count", [1, 2, 40, 333])
def test_interrupt_in_the_objective_returns_the_best_solution(call_count, method):
    values = []

    def objective(x):
        if len(values) == call_count:
            raise KeyboardInterrupt
        values.append(rastrigin(x))
        return values[-1]

    with pytest.raises(lehr.Interrupted) as caught:
        lehr.minimize(objective, [(-5, 4)] * 3, method=method, seed=0)
    result = caught.value.result
    assert (result.stop, result.fun, rastrigin(result.x)) == ("interrupted", *[min(values)] * 2)
    assert 0 < result.nfev <= call_count


@pytest.mark.parametrize("workers", [1, 2])
def test_sigint_ends_a_loop_over_seeds_and_its_workers(workers, jit):
    script = f"""
import multiprocessing, signal, threading, lehr
from examples.colouring import *
problem = Colouring(create_random_graph(300), 3)
timer = threading.Timer(1 if {workers} > 1 else 0.2, signal.raise_signal, [signal.SIGINT])
start_timer = lambda status: None if timer.ident else timer.start()
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    for seed in range(9):
        options = dict(seed=seed, workers={workers}, jit={jit}, callback=start_timer)
        lehr.solve(problem, time_limit=60, **options)
except KeyboardInterrupt as error:
    timer.join()
    result = error.result
    names = [thread.name for thread in threading.enumerate() if "lehr" in thread.name]
    print(seed, result.stop, result.fun == problem.cost(result.x))
    print(names, multiprocessing.active_children())
"""
    assert run_python(script, timeout=50) == "0 interrupted True\n[] []"


def test_no_writable_directory_is_required():
    script = """
import os, tempfile, lehr
def raise_read_only(*args, **options):
    raise PermissionError("read-only")
os.makedirs = tempfile.TemporaryFile = raise_read_only
result = lehr.minimize(lambda x: x[0] ** 2 + 1, [(-1, 2)], jit=True, method="anneal")
print(round(result.fun, 6))
"""
    assert run_python(script) == "1.0"


def test_interpreted_annealing_does_not_import_numba():
    script = """
import sys, lehr
lehr.minimize(lambda x: x[0], [(0, 1)], method="anneal")
print("numba" in sys.modules)
"""
    assert run_python(script) == "False"


def test_memory_does_not_grow_with_the_run():
    problem = OnesByDelta(50)

    def measure_peak_memory(max_evals):
        tracemalloc.start()
        anneal = lehr.Anneal(1, 1)
        result = lehr.solve(problem, method=anneal, max_evals=max_evals, patience=10**4, jit=True)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size, len(result.history)

    lehr.solve(problem, jit=True)
    (short_peak, _), (long_peak, row_count) = measure_peak_memory(10**5), measure_peak_memory(10**7)
    assert long_peak < short_peak + 300_000
    assert row_count <= 1000


def test_callback_receives_consistent_statuses():
    statuses = []
    lehr.maximize(
        waves, [(0, 10)], method="anneal", max_evals=2000, callback=statuses.append, seed=0
    )
    assert all(s.current <= s.best == waves(s.x) and 0 <= s.acceptance <= 1 for s in statuses)
    assert statuses[1].temperature > statuses[-1].temperature
    assert statuses[-1].nfev == 2000


def test_requested_progress_bar_writes_only_to_stderr(capsys):
    lehr.solve(RASTRIGIN, max_evals=500)
    assert capsys.readouterr() == ("", "")
    lehr.solve(RASTRIGIN, max_evals=500, progress=True)
    out, err = capsys.readouterr()
    assert out == ""
    assert "left" in err


def test_progress_bar_appears_in_a_terminal_after_the_delay(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    lehr.solve(RASTRIGIN, max_evals=50, method="anneal")
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("lehr.runtime.progress._DELAY_SECONDS", 0.01)
    lehr.solve(RASTRIGIN, time_limit=60, method="anneal", callback=lambda s: s.elapsed > 0.02)
    assert "left" in capsys.readouterr().err
