import json
import multiprocessing
import os
import signal
import socket
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from time import sleep

import numpy as np
import pytest
from distributed import Client, LocalCluster

import lehr
from tests.runtime.checkpoint.test_session import BOUNDS, LONG_RUNS, stop_after, summarize_result
from tests.support.cases import CASES, METHODS
from tests.support.toys import Order, rastrigin

SPAWN = multiprocessing.get_context("spawn")


def create_cluster(workers):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    )


@pytest.fixture(scope="module")
def client():
    with create_cluster(2) as local, Client(local, set_as_default=False) as connected:
        yield connected


def assert_matches_local_run(problem, executor, **options):
    options = {"chains": 3, "seed": 0, **options}
    expected = lehr.solve(problem, **options | {"callback": None})
    np.testing.assert_equal(
        summarize_result(lehr.solve(problem, executor=executor, **options)),
        summarize_result(expected),
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.jit])
def test_every_problem_and_method_runs_on_an_executor(name, method):
    with ThreadPoolExecutor(2) as threads:
        assert_matches_local_run(
            CASES[name].problem, threads, method=METHODS[method], max_evals=200, keep=2
        )


@pytest.mark.parametrize("name", LONG_RUNS)
def test_each_stage_of_auto_runs_on_an_executor(name):
    with ThreadPoolExecutor(2) as threads:
        assert_matches_local_run(LONG_RUNS[name][0], threads, max_evals=LONG_RUNS[name][1])


@pytest.mark.parametrize("name", ["waves, jit", "delta, jit", "tour", "model", "undo"])
def test_dask_cluster_gives_the_local_result(client, name):
    assert_matches_local_run(CASES[name].problem, client, jit=CASES[name].jit, max_evals=120)


@dataclass
class Logged(Order):
    """Logs each process that unpickles it."""

    log: str = ""

    def __setstate__(self, state):
        vars(self).update(state)
        with open(self.log, "a") as file:
            print(os.getpid(), file=file)


@pytest.mark.parametrize("executor_type", ["dask", "processes"])
def test_problem_is_unpickled_once_per_worker(client, tmp_path, executor_type):
    with ProcessPoolExecutor(2, SPAWN) as processes:
        executor = client if executor_type == "dask" else processes
        problem = Logged(log=str(tmp_path / "log"))
        assert_matches_local_run(problem, executor, method="tempering", max_evals=150)
    loader_pids = Path(problem.log).read_text().split()
    assert 0 < len(loader_pids) == len(set(loader_pids) - {str(os.getpid())})


def test_targets_time_checkpoints_and_errors_on_a_cluster(client, tmp_path):
    assert lehr.solve(Order(), executor=client, target=28, time_limit=60).stop == "target"
    assert lehr.solve(Order(), executor=client, time_limit=0.3).stop == "time_limit"
    options = {"max_evals": 400, "chains": 2, "seed": 0}
    lehr.solve(
        Order(), executor=client, checkpoint=tmp_path / "run", callback=stop_after(80), **options
    )
    resumed = lehr.solve(Order(), checkpoint=tmp_path / "run", **options)
    np.testing.assert_equal(
        summarize_result(resumed), summarize_result(lehr.solve(Order(), **options))
    )
    parent_pid = os.getpid()
    with pytest.raises(ZeroDivisionError):
        lehr.minimize(
            lambda x: 1 / (os.getpid() == parent_pid), BOUNDS, executor=client, method="anneal"
        )


def test_batches_of_a_slow_function_are_distributed(client):
    def compute_slowly(x):
        sleep(0.011)
        return x @ x + (os.getpid() == parent_pid) * 1e3

    parent_pid = os.getpid()
    assert lehr.minimize(compute_slowly, BOUNDS, executor=client, max_evals=60).fun < 1e3


@pytest.mark.parametrize("workers", [1, 2])
def test_killed_worker_does_not_change_the_result(workers):
    def kill_once(status):
        if status.nfev > 60 and pids_to_kill:
            os.kill(pids_to_kill.pop(), signal.SIGKILL)

    with create_cluster(workers) as local, Client(local, set_as_default=False) as client:
        pids_to_kill = list(client.run(os.getpid).values())[:1]
        problem = lehr.Function(rastrigin, BOUNDS)
        assert_matches_local_run(
            problem, client, method="anneal", max_evals=150, callback=kill_once
        )
        assert not pids_to_kill


def test_adaptive_cluster_without_workers_is_scaled_up_and_used(tmp_path):
    log = tmp_path / "log"
    with create_cluster(0) as local, Client(local, set_as_default=False) as client:
        local.adapt(minimum=0, maximum=1, interval="100ms")
        result = lehr.solve(
            Logged(log=str(log)), executor=client, time_limit=100, callback=lambda _: log.exists()
        )
        assert (result.stop, result.fun) == ("callback", 28)
        assert int(log.read_text()) != os.getpid()
        local._adaptive.stop()


def test_cluster_without_workers_gives_the_local_result(caplog):
    with create_cluster(0) as local, Client(local, set_as_default=False) as client:
        assert_matches_local_run(Order(), client, max_evals=150)
    assert "has no workers" in caplog.text


def test_broken_executor_falls_back_to_the_calling_process(caplog):
    def exit_in_worker(x):
        return x @ x if os.getpid() == parent_pid else os._exit(1)

    parent_pid = os.getpid()
    with ProcessPoolExecutor(1, SPAWN) as processes:
        assert_matches_local_run(
            lehr.Function(exit_in_worker, BOUNDS), processes, method="anneal", max_evals=99
        )
    assert "continuing locally" in caplog.text


def test_cli_accepts_a_scheduler_address(client, lehr_command):
    line = "minimize x^2 --var x=-1:2 --max-evals 200 --seed 0 --json"
    code, out, _ = lehr_command(f"{line} --scheduler {client.scheduler.address}")
    assert (code, json.loads(out)["x"]) == (0, json.loads(lehr_command(line)[1])["x"])


def test_unreachable_scheduler_is_an_error(lehr_command):
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unlistening_socket.getsockname()[1]}"
        code, _, error = lehr_command(f"minimize x --var x=0:1 --scheduler {address}")
    assert code == 2
    assert f"cannot connect to the Dask scheduler at {address}" in error
    with pytest.raises(TypeError, match="executor must be"):
        lehr.solve(Order(), executor=address)
