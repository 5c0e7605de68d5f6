import errno
import json
import os
import pickle
import signal
import subprocess
import sys
import time
import zipfile
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

import lehr
from examples.models.colouring import build_colouring, create_random_edges
from examples.models.seating import build_seating, create_random_wedding
from examples.models.sudoku import build_sudoku
from lehr.runtime.checkpoint import files, writer
from tests.problems.bqm.test_problem import create_torus_problem
from tests.support.cases import CASES, METHODS
from tests.support.toys import Ones, Order, RecordingFunction, rastrigin, run_python

BOUNDS = [(-5.12, 5.12)] * 3
OPTIONS = {"seed": 5, "max_evals": 4000}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.lehr"


def summarize_result(result):
    """The fields of a result that must not depend on where the run was interrupted."""
    history = [
        getattr(result.history, name)
        for name in ("nfev", "temperature", "current", "best", "acceptance")
    ]
    frames = [(*frame.row[:-1], frame.x, frame.best_x) for frame in result.frames]
    return (
        result.x,
        result.fun,
        result.nfev,
        result.stop,
        result.seed,
        history,
        result.top,
        result.path,
        frames,
    )


def stop_after(nfev):
    return lambda status: status.nfev >= nfev


def assert_resumes(problem, path, stops, **options):
    uninterrupted = lehr.solve(problem, **options)
    for nfev in stops:
        stopped = lehr.solve(problem, checkpoint=path, callback=stop_after(nfev), **options)
        assert stopped.stop == "callback"
    for _ in range(2):  # the second call loads the finished run
        resumed = lehr.solve(problem, checkpoint=path, **options)
        np.testing.assert_equal(summarize_result(resumed), summarize_result(uninterrupted))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", CASES)
def test_every_problem_and_method_resumes_to_the_same_result(name, method, path):
    options = {"method": METHODS[method], "jit": CASES[name].jit, "seed": 1, "chains": 2}
    assert_resumes(
        CASES[name].problem, path, [1, 700, 1500], max_evals=3000, keep=3, record=4, **options
    )


LONG_RUNS = {
    "spin replicas": (create_torus_problem(20), 4 * 10**8),
    "tour crossover": (lehr.TSP(np.random.default_rng(0).random((300, 2))), 12_000),
    "model focus": (build_colouring(300, create_random_edges(300, 1500), 3), 10**6),
    "model repair": (
        build_seating(*create_random_wedding(40)[:1], [8] * 4, *create_random_wedding(40)[2:]),
        10**6,
    ),
    "model reheating": (build_sudoku(np.eye(9, dtype=int)[[0] * 9]), 10**6),
    "recorded path": (lehr.Function(rastrigin, BOUNDS[:2]), 3000),
}


@pytest.mark.parametrize("name", LONG_RUNS)
def test_each_stage_of_auto_resumes(name, path):
    problem, total = LONG_RUNS[name]
    stops = [total * fraction for fraction in (0.05, 0.3, 0.7, 0.9)]
    assert_resumes(problem, path, stops, max_evals=total, chains=2, seed=0)


def test_recreated_schedule_function_resumes(path):
    methods = [lehr.Anneal(schedule=lambda fraction: 1 - fraction) for _ in range(2)]
    lehr.solve(Order(), method=methods[0], checkpoint=path, callback=stop_after(900), **OPTIONS)
    assert lehr.solve(Order(), method=methods[1], checkpoint=path, **OPTIONS).nfev == 4000


def test_default_budget_and_temperature_levels_resume(path, tmp_path):
    assert_resumes(Order(), path, [9000], seed=0, patience=10**6)
    method = lehr.Anneal(9, 0.1, cooling=0.8, steps_per_temperature=50, restart_from_best=True)
    assert_resumes(Order(), tmp_path / "levels", [400], seed=0, method=method)


@pytest.mark.parametrize("method", ["auto", "anneal"])
@pytest.mark.parametrize("error_type", [KeyboardInterrupt, ZeroDivisionError])
def test_run_resumes_in_a_new_process_after_an_exception(path, method, error_type):
    with pytest.raises(error_type):
        lehr.minimize(
            RecordingFunction(rastrigin, 2500, error_type),
            BOUNDS,
            checkpoint=path,
            method=method,
            **OPTIONS,
        )
    uninterrupted = lehr.minimize(rastrigin, BOUNDS, method=method, **OPTIONS)
    fun, nfev, calls = run_python(f"""
import lehr
from tests.support import toys
f = toys.RecordingFunction(toys.rastrigin)
options = {{"checkpoint": {str(path)!r}, "checkpoint_ignore": ["f.error", "f.max_calls"]}}
result = lehr.minimize(f, {BOUNDS}, max_evals=4000, method={method!r}, **options)
print(result.fun, result.nfev, len(f.points))
""").split()
    assert (float(fun), int(nfev)) == (uninterrupted.fun, 4000)
    assert int(calls) < 4000


KILLED_SCRIPT = """
import sys, time, lehr, numpy as np
from lehr.runtime.checkpoint import writer
writer.WRITE_INTERVAL_SECONDS = writer._WRITE_INTERVAL_RATIO = 0
def f(x):
    time.sleep(0.0002)
    return np.sum(x * x - 10 * np.cos(2 * np.pi * x))
print(flush=True)
options = {"method": "anneal", "max_evals": 2000, "seed": 5, "checkpoint": sys.argv[1]}
result = lehr.minimize(f, [(-5, 5)] * 3, **options)
print(result.fun, result.history.current.sum())
"""


def test_result_is_unchanged_by_sigkill(path, tmp_path):
    def start_process(target):
        command = [sys.executable, "-c", KILLED_SCRIPT, str(target)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    for delay in (0.01, 0.05, 0.11, 0.17):
        with start_process(path) as process:
            process.stdout.readline()
            time.sleep(delay)
            process.kill()
    with start_process(path) as resumed, start_process(tmp_path / "uninterrupted") as uninterrupted:
        assert resumed.stdout.read().split() == uninterrupted.stdout.read().split() != []
    assert sorted(os.listdir(tmp_path)) == ["run.lehr", "uninterrupted"]


def test_snapshot_shares_no_memory_with_the_run(path, monkeypatch):
    def fail_after_last_snapshot(status):
        if status.nfev > 900:
            monkeypatch.setattr(writer.Writer, "offer_snapshot", lambda *_, **__: None)
        assert status.nfev < 2000

    options = {"method": "anneal", **OPTIONS}
    with pytest.raises(AssertionError):
        lehr.minimize(
            rastrigin, BOUNDS, checkpoint=path, callback=fail_after_last_snapshot, **options
        )
    monkeypatch.undo()
    resumed = lehr.minimize(rastrigin, BOUNDS, checkpoint=path, **options)
    np.testing.assert_equal(
        summarize_result(resumed), summarize_result(lehr.minimize(rastrigin, BOUNDS, **options))
    )


def test_resumed_run_uses_only_the_remaining_time(path):
    options = {"time_limit": 0.4, "checkpoint": path, "chains": 2}
    first = lehr.solve(Order(), callback=lambda status: status.elapsed > 0.3, **options)
    statuses = []
    second = lehr.solve(Order(), callback=statuses.append, **options)
    assert (second.stop, second.seed) == ("time_limit", first.seed)
    assert statuses[0].elapsed > 0.3
    assert second.nfev >= first.nfev


def test_finished_run_is_loaded_without_a_search(path):
    function = RecordingFunction(rastrigin)
    first = lehr.minimize(function, BOUNDS, checkpoint=path, **OPTIONS)
    loaded = lehr.minimize(function, BOUNDS, checkpoint=path, max_evals=4000, record=True)
    assert len(function.points) <= 4003
    assert (loaded.fun, loaded.elapsed, loaded.seed, len(loaded.frames)) == (
        first.fun,
        first.elapsed,
        5,
        1,
    )


def assert_rejected(path, message, call):
    contents = path.read_bytes()
    with pytest.raises(ValueError, match=f"cannot resume from .*{message}"):
        call()
    assert (path.read_bytes(), os.listdir(path.parent)) == (contents, [path.name])


@pytest.mark.parametrize("callback", [None, stop_after(900)], ids=["finished", "running"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bounds": BOUNDS[:2]}, "another problem"),
        ({"f": lambda x: rastrigin(x) + 1e-7}, "'code' has changed"),
        ({"max_evals": 5000}, "max_evals=4000, not 5000"),
        ({"seed": 6}, "seed=5, not 6"),
        ({"method": lehr.Genetic(9)}, "method='auto', not 'Genetic.population=9.'"),
        ({"x0": [1, 1, 1]}, "another x0"),
    ],
)
def test_checkpoint_of_another_run_is_rejected(path, callback, change, message):
    call = {"f": rastrigin, "bounds": BOUNDS, "checkpoint": path, **OPTIONS}
    lehr.minimize(**call, callback=callback)
    assert_rejected(path, message, lambda: lehr.minimize(**call | change))


@pytest.mark.parametrize(
    "build",
    [
        lambda data: lehr.TSP.from_matrix(data),
        lambda data: lehr.QUBO(data),
        lambda data: lehr.Unmix(data, data[0], 2),
        lambda data: Order(data.ravel()),
        lambda data: build_colouring(99, data[:, 4:], 3),
    ],
)
def test_one_changed_element_is_detected(path, build):
    data = np.arange(36).reshape(6, 6)
    lehr.solve(build(data.copy()), checkpoint=path, max_evals=99)
    data[2, 4] += 5
    assert_rejected(
        path, "another problem", lambda: lehr.solve(build(data), checkpoint=path, max_evals=99)
    )
    assert_rejected(
        path, "another problem, a", lambda: lehr.solve(Ones(), checkpoint=path, max_evals=99)
    )


def test_tightened_constraint_is_detected(path):
    def solve(limit):
        constraint = {"type": "ineq", "fun": lambda x: limit - x[0]}
        return lehr.minimize(
            lambda x: -x[0],
            BOUNDS,
            x0=[0, 0, 0],
            constraints=constraint,
            checkpoint=path,
            **OPTIONS,
        )

    solve(3)
    assert_rejected(path, "'limit' has changed", lambda: solve(0.3))


def test_fingerprint_covers_attributes_that_the_run_does_not_change(path):
    class Counting(Ones):
        def cost(self, state):
            self.calls += 1
            return super().cost(state)

    problem = Counting()
    problem.calls, problem.prices = 0, {"a": [1, 2.5]}
    assert_resumes(problem, path, [200], max_evals=500, seed=0)
    problem.prices["a"][0] = 2
    assert_rejected(
        path,
        r"prices\['a'\]. has changed",
        lambda: lehr.solve(problem, checkpoint=path, max_evals=500),
    )


class UnpickleDetector:
    def __reduce__(self):
        return pytest.fail, ("a pickle was opened",)


def rewrite_checkpoint(path, change):
    document, arrays = files.read_checkpoint(path)
    with zipfile.ZipFile(path, "w") as archive:
        change(document, arrays)
        archive.writestr("run.json", json.dumps(document))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w") as member:
                np.save(member, array)


CORRUPTIONS = {
    "empty": lambda path: path.write_bytes(b""),
    "text": lambda path: path.write_text("my thesis"),
    "pickle": lambda path: path.write_bytes(pickle.dumps(UnpickleDetector())),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-99]),
    "bad checksum": lambda path: path.write_bytes(
        path.read_bytes().replace(b'"seed": 5', b'"seed": 6')
    ),
    "pickled array": lambda path: rewrite_checkpoint(
        path, lambda _, arrays: arrays.append(np.array([UnpickleDetector()]))
    ),
    "newer": lambda path: rewrite_checkpoint(path, lambda document, _: document.update(version=3)),
    "missing fields": lambda path: rewrite_checkpoint(
        path, lambda document, _: document.update(running={})
    ),
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_invalid_file_is_rejected_and_unchanged(path, corruption):
    lehr.minimize(rastrigin, BOUNDS, checkpoint=path, callback=stop_after(900), **OPTIONS)
    CORRUPTIONS[corruption](path)
    message = {"newer": "version 3", "missing fields": "corrupt at running.stage"}.get(
        corruption, "not a checkpoint"
    )
    assert_rejected(
        path, message, lambda: lehr.minimize(rastrigin, BOUNDS, checkpoint=path, **OPTIONS)
    )


LOCK_HOLDER_SCRIPT = """
import sys, time, lehr
def wait_for_kill(status):
    print(flush=True)
    time.sleep(600)
options = {"method": "anneal", "seed": 5, "max_evals": 4000, "callback": wait_for_kill}
lehr.minimize(sum, [(0, 1)], checkpoint=sys.argv[1], **options)
"""


def test_second_process_is_rejected_until_the_lock_holder_is_killed(path):
    options = {"method": "anneal", "checkpoint": path, **OPTIONS}
    command = [sys.executable, "-c", LOCK_HOLDER_SCRIPT, str(path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as holder:
        try:
            holder.stdout.readline()
            with pytest.raises(ValueError, match="in use by another run"):
                lehr.minimize(sum, [(0, 1)], **options)
        finally:
            holder.kill()
    assert lehr.minimize(sum, [(0, 1)], **options).nfev == 4000
    assert os.listdir(path.parent) == [path.name]


def test_second_run_in_one_process_is_rejected_through_a_symbolic_link(path, tmp_path):
    (tmp_path / "link").symlink_to(path)
    with pytest.raises(ValueError, match="in use by another run"):
        lehr.solve(
            Order(),
            checkpoint=path,
            callback=lambda _: lehr.solve(Order(), checkpoint=tmp_path / "link"),
        )


def test_unwritable_path_is_rejected_before_the_search(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        lehr.minimize(pytest.fail, BOUNDS, checkpoint=tmp_path / "absent" / "run")
    with pytest.raises(ValueError, match="not a file"):
        lehr.minimize(pytest.fail, BOUNDS, checkpoint=tmp_path)
    with pytest.raises(ValueError, match="one run"):
        lehr.compare(Order(), checkpoint=tmp_path / "run")


def test_full_disk_keeps_the_last_checkpoint_and_continues(path, monkeypatch, caplog):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    lehr.minimize(rastrigin, BOUNDS, checkpoint=path, callback=stop_after(900), **OPTIONS)
    contents = path.read_bytes()
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    monkeypatch.setattr(writer, "WRITE_INTERVAL_SECONDS", 0)
    result = lehr.minimize(rastrigin, BOUNDS, checkpoint=path, **OPTIONS)
    assert (result.fun, result.nfev) == (lehr.minimize(rastrigin, BOUNDS, **OPTIONS).fun, 4000)
    assert "No space left" in result.message
    assert caplog.text.count("was not saved") == 1
    assert (path.read_bytes(), os.listdir(path.parent)) == (contents, [path.name])


def test_noisy_cost_resumes(path):
    noise = np.random.default_rng(0)
    for callback in (stop_after(900), None):
        result = lehr.minimize(
            lambda x: x @ x + noise.integers(2),
            BOUNDS,
            checkpoint=path,
            callback=callback,
            **OPTIONS,
        )
    assert result.nfev == 4000


class Pair(NamedTuple):
    bits: object
    extra: object


@dataclass
class Container:
    bits: list


@dataclass
class Wrapped(Ones):
    """`Ones`, with its bits inside the state that `wrap` returns."""

    wrap: object = None
    unwrap: object = None

    def start(self, rng):
        return self.wrap(list(super().start(rng)))

    def cost(self, state):
        return sum(self.unwrap(state))

    def propose(self, state, rng):
        return {"bit": rng.integers(self.bits)}

    def apply(self, state, move):
        super().apply(self.unwrap(state), move["bit"])


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (
            lambda bits: {(1, "a"): bits, 2: [None, -np.inf, 10**30, "é"]},
            lambda state: state[1, "a"],
        ),
        (lambda bits: Pair(np.array(bits, "i1"), (0.1, True)), lambda state: state.bits),
    ],
)
def test_json_like_state_round_trips(path, wrap, unwrap):
    problem, options = Wrapped(40, wrap, unwrap), {"max_evals": 900, "seed": 0}
    assert_resumes(problem, path, [300], **options)
    assert repr(lehr.solve(problem, checkpoint=path, **options).x) == repr(
        lehr.solve(problem, **options).x
    )


def test_named_tuple_absent_from_the_start_state_resumes(path):
    class Growing(Wrapped):
        def apply(self, state, move):
            super().apply(state, move)
            state[1][:] = [Pair(move["bit"], state[1][0].bits if state[1] else None)]

    assert_resumes(
        Growing(40, lambda bits: (bits, []), lambda s: s[0]), path, [300], max_evals=900, seed=0
    )


def test_other_state_types_require_serialization_hooks(path):
    class Hooked(Wrapped):
        def state_to_data(self, state):
            return state.bits

        def state_from_data(self, data):
            return Container(data)

    problem = Wrapped(40, Container, lambda state: state.bits)
    with pytest.raises(TypeError, match=r"holds a Container.*state_to_data.*state_from_data"):
        lehr.solve(problem, checkpoint=path, callback=pytest.fail)
    assert not path.exists()
    assert_resumes(Hooked(**vars(problem)), path, [300], max_evals=900, seed=0, keep=2)


def test_cli_saves_on_sigint_and_resumes(path):
    command = [sys.executable, "-m", "lehr", "minimize", "x^2", "--var", "x=-1:2", "--json"]
    command += ["--time", "3", "--checkpoint", str(path)]
    # A background job would pass on its ignored SIGINT.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=restore_sigint) as process:
        while not path.exists():
            time.sleep(0.05)
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        first = json.loads(process.stdout.read())
    assert (process.returncode, first["stop"]) == (130, "interrupted")
    second = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (second["stop"], second["seed"]) == ("time_limit", first["seed"])
