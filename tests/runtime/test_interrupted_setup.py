"""Ctrl-C before the search has a starting state."""

import json
import signal
import threading

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import lehr
from lehr import TSP
from lehr.core.interrupts import call_interruptibly
from tests.support.cases import CASES
from tests.support.toys import run_python

POINTS = np.random.default_rng(0).random((400, 2))
DISTANCES = cdist(POINTS, POINTS)


def raise_interrupt(*arguments):
    raise KeyboardInterrupt


def solve_interrupted(problem, **options):
    with pytest.raises(lehr.Interrupted) as caught:
        lehr.solve(problem, **options)
    return caught.value.result


@pytest.fixture
def interrupt_compilation(monkeypatch):
    return lambda: monkeypatch.setattr(
        "lehr.backends.numba.kernel.Kernel.compile_for", raise_interrupt
    )


@pytest.mark.parametrize(
    "route_options", [{"start": 7}, {"closed": False, "start": 7, "end": 3}], ids=str
)
@pytest.mark.parametrize("is_matrix", [False, True])
def test_interrupted_setup_returns_a_short_valid_route(
    interrupt_compilation, is_matrix, route_options
):
    problem = (
        TSP.from_matrix(DISTANCES, **route_options) if is_matrix else TSP(POINTS, **route_options)
    )
    interrupt_compilation()
    result = solve_interrupted(problem, keep=3, record=True)
    edge_lengths = DISTANCES[result.x, np.roll(result.x, -1)][: 399 + problem.closed]
    assert sorted(result.x) == list(range(400))
    assert (result.x[0], result.x[-1]) == (7, route_options.get("end", result.x[-1]))
    assert (result.stop, result.fun) == ("interrupted", pytest.approx(edge_lengths.sum()))
    assert result.fun < 22  # the optimum is about 15, and a random order about 200


def test_interrupted_setup_is_no_worse_than_x0(interrupt_compilation):
    solved = lehr.solve(TSP(POINTS), max_evals=200, seed=0)
    interrupt_compilation()
    assert solve_interrupted(TSP(POINTS), x0=solved.x).fun == solved.fun
    assert solve_interrupted(TSP(POINTS), x0=np.arange(400)).fun < 22


def test_command_prints_and_writes_the_route(interrupt_compilation, lehr_command, tmp_path):
    np.savetxt(tmp_path / "stops.csv", POINTS, delimiter=",", header="x,y", comments="")
    interrupt_compilation()
    code, output, _ = lehr_command(f"tsp {tmp_path}/stops.csv --json --out {tmp_path}/route.csv")
    assert (code, sorted(json.loads(output)["x"])) == (130, list(range(400)))
    assert len((tmp_path / "route.csv").read_text().splitlines()) == 402


def test_sigint_in_an_llvm_callback_is_not_discarded():
    script = """
import signal, lehr
from numba.core.codegen import CPUCodeLibrary
store_object, pending = CPUCodeLibrary._object_compiled_hook, [signal.SIGINT]
def signal_and_store(module, buffer):
    if pending:
        signal.raise_signal(pending.pop())
    store_object(module, buffer)
CPUCodeLibrary._object_compiled_hook = staticmethod(signal_and_store)
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    lehr.minimize(lambda x: x[0] ** 2, [(-1, 2)], jit=True, method="anneal", time_limit=5)
except lehr.Interrupted:
    print("interrupted", signal.getsignal(signal.SIGINT) is signal.default_int_handler)
"""
    assert run_python(script) == "interrupted True"


def test_call_interruptibly_forwards_values_and_errors_and_abandons_on_sigint():
    assert call_interruptibly(lambda: 3) == 3
    with pytest.raises(ZeroDivisionError):
        call_interruptibly(lambda: 1 / 0)
    released, finished = threading.Event(), threading.Event()

    def signal_and_block():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        released.wait(10)
        finished.set()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            call_interruptibly(signal_and_block)
        assert not finished.is_set()
    finally:
        released.set()
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("name", ["qubo", "maxcut", "model", "tour"])
def test_interrupted_setup_returns_a_solution_and_prefers_the_checkpoint(
    name, tmp_path, monkeypatch
):
    case, path = CASES[name], tmp_path / "run.lehr"
    options = {"max_evals": 3000, "seed": 0}
    stored = lehr.solve(case.problem, checkpoint=path, callback=lambda s: s.nfev > 2000, **options)
    monkeypatch.setattr(type(case.problem), "_create_space", raise_interrupt)
    for checkpoint in (None, path):
        with pytest.raises(lehr.Interrupted) as interruption:
            lehr.solve(case.problem, checkpoint=checkpoint, **options)
        result = interruption.value.result
        assert result.fun == pytest.approx(case.score(result.x))
    assert result.fun == pytest.approx(stored.fun)
