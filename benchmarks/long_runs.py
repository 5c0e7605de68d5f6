"""Kills, the cost of checkpoints, and a Dask cluster beside threads."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
from distributed import Client, LocalCluster

import lehr
from benchmarks.report import format_table, time_interleaved
from examples.models.roster import build_roster, create_random_ward
from lehr.runtime.parallel import executors

KILLED_SCRIPT = """
import sys, lehr
from examples.queens import Queens
from lehr.runtime.checkpoint import writer
writer.WRITE_INTERVAL_SECONDS = writer._WRITE_INTERVAL_RATIO = 0  # write continuously
print(flush=True)
options = {"method": "tempering", "max_evals": 20_000, "seed": 0, "checkpoint": sys.argv[1]}
result = lehr.solve(Queens(60), **options)
print(result.x, result.fun, result.nfev, result.history.current.tolist())
"""


def count_identical_resumes(directory):
    def run(path, kill_after=None):
        with subprocess.Popen([sys.executable, "-c", KILLED_SCRIPT, path], stdout=-1) as process:
            process.stdout.readline()
            start_time = perf_counter()
            if kill_after is not None:
                sleep(kill_after)
                process.kill()
            return process.stdout.read(), perf_counter() - start_time

    (expected, seconds), identical_count, partial_write_count = run(directory / "unbroken"), 0, 0
    for number, fraction in enumerate(np.random.default_rng(0).random(100)):
        run(directory / str(number), 0.9 * fraction * seconds)
        partial_write_count += any(directory.glob(".*partial"))
        identical_count += run(directory / str(number))[0] == expected
    yield 100, partial_write_count, identical_count


def measure_checkpoint_cost(directory):
    tour = lehr.TSP(np.random.default_rng(0).random((100_000, 2)))
    solve = partial(lehr.solve, tour, max_evals=300_000, chains=2, seed=0)

    def solve_with_checkpoint():
        (directory / "tour").unlink(missing_ok=True)
        solve(checkpoint=directory / "tour")

    baseline, with_saving = time_interleaved(solve, solve_with_checkpoint, rounds=3)
    yield baseline, with_saving, f"{with_saving / baseline - 1:+.1%}"


def compare_dask_with_threads():
    rng, sizes = np.random.default_rng(0), []
    problems = {
        "Tour of 10,000": lehr.TSP(rng.random((10_000, 2))),
        "Roster of 100 by 84": build_roster(*create_random_ward(100, 84)),
    }
    serialize = executors.serialize_value
    executors.serialize_value = lambda job: sizes.append(len(data := serialize(job))) or data
    with LocalCluster(n_workers=2, threads_per_worker=1) as local, Client(local) as client:
        for name, problem in problems.items():
            solve = partial(lehr.solve, problem)
            solve(time_limit=8, executor=client)
            threads = sum(solve(time_limit=20, workers=2, seed=seed).nfev for seed in range(2))
            sizes[:] = []
            dask = sum(solve(time_limit=20, executor=client, seed=seed).nfev for seed in range(2))
            round_count = len(sizes) // 4
            size = round(np.median(sizes) / 1000)
            times = []
            for workers in (2, 20):
                sizes[:] = []
                short_run = solve(
                    max_evals=30 * workers, chains=workers, workers=workers, executor=client
                )
                times.append(1000 * np.diff(short_run.history.elapsed).min())
            yield name, f"{dask / threads:.0%}", round_count, size, *times


def generate_tables():
    with tempfile.TemporaryDirectory() as directory:
        caption = "A run that saves without pause is killed at a random moment, and resumed:"
        yield format_table(
            caption,
            ["Kills", "During a write", "Identical results"],
            count_identical_resumes(Path(directory)),
        )
        yield format_table(
            """300,000 evaluations on 100,000 cities, on two threads; medians of 3 runs. A
            difference of a percent or two is within the noise.""",
            ["Seconds without a checkpoint", "Seconds with", "Cost"],
            measure_checkpoint_cost(Path(directory)),
        )
    header = ["Problem", "Moves, relative to threads", "Rounds", "kB per chain"]
    yield format_table(
        """Two Dask workers against two threads, with the scheduler on the same cores; 2 seeds of
        20 s.""",
        [*header, "ms per empty round", "ms with 20 tasks"],
        compare_dask_with_threads(),
    )
