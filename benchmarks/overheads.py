"""Success rate on the README's function, command start-up time, and `time_limit` overruns."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from time import perf_counter

import numpy as np
from scipy.optimize import dual_annealing

import lehr
from benchmarks.custom_problems import Colouring
from benchmarks.report import format_table, record_loss, time_call, time_interleaved

COMMAND = ["-m", "lehr", "maximize", "10*sin(5*x) + 7*cos(4*x)", "--var", "x=0:10"]


def compute_sinusoids(x):
    return 10 * np.sin(5 * x[0]) + 7 * np.cos(4 * x[0])


def count_successes():
    run_lehr = partial(lehr.maximize, compute_sinusoids, [(0, 10)])
    run_peer = partial(dual_annealing, lambda x: -compute_sinusoids(x), [(0, 10)])
    classic = lehr.Anneal(100, 0.001, 0.9, 50, restart_from_best=True)
    hits = {}
    for name, evals, solve in [
        ("lehr", 1000, lambda seed: run_lehr(max_evals=1000, seed=seed).fun),
        ("lehr", 300, lambda seed: run_lehr(max_evals=300, seed=seed).fun),
        ("dual_annealing", 1000, lambda seed: -run_peer(maxfun=1000, rng=seed).fun),
        ("dual_annealing", 300, lambda seed: -run_peer(maxfun=300, rng=seed).fun),
        ("classic recipe", 5501, lambda seed: run_lehr(method=classic, step=0.5, seed=seed).fun),
    ]:
        hits[name, evals] = sum(solve(seed) > 17 - 1e-6 for seed in range(1000))
        yield name, evals, hits[name, evals]
    for evals in (1000, 300):
        peer = {"dual_annealing": hits["dual_annealing", evals]}
        record_loss(
            f"Seeds that reach 17 in {evals:,}", hits["lehr", evals], peer, higher_is_better=True
        )


def time_command():
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}

        def create_command(*arguments):
            command = [sys.executable, *arguments]
            return partial(
                subprocess.run, command, env=environment, check=True, capture_output=True
            )

        first = time_call(create_command(*COMMAND))
        later, scipy = time_interleaved(
            create_command(*COMMAND), create_command("-c", "import scipy.optimize"), rounds=11
        )
    yield first, later, scipy, later / scipy


def measure_overruns():
    function = lehr.Function(lambda x: np.sum(x * x - np.cos(7 * x)), [(-5, 4)] * 30)
    for name, problem in [
        ("function, 30 variables", function),
        ("colouring, 1,000 nodes", Colouring.create_random(1000)),
        ("colouring, 100,000 nodes", Colouring.create_random(100_000)),
    ]:
        worst = []
        for jit, workers in [(False, 1), (False, 2), (True, 1), (True, 2)]:
            measure_overruns = []
            for limit in (0.1, 0.5, 1.5):
                start_time = perf_counter()
                result = lehr.solve(problem, time_limit=limit, jit=jit, workers=workers)
                measure_overruns.append(perf_counter() - start_time - result.compile_time - limit)
            worst.append(f"{1000 * max(measure_overruns):.0f}")
        yield name, *worst


def generate_tables():
    caption = "Seeds in 1,000 that come within 1e-6 of 17 on `10*sin(5*x) + 7*cos(4*x)`:"
    yield format_table(caption, ["Method", "Evaluations", "Seeds"], count_successes())
    caption = "Seconds for the README's command, with an empty cache and then the median of 11:"
    yield format_table(
        caption, ["First", "Later", "import scipy.optimize", "Ratio"], time_command()
    )
    caption = "The worst overrun of limits of 0.1, 0.5 and 1.5 s, in milliseconds:"
    yield format_table(
        caption,
        ["Problem", "Interpreted", "Two processes", "jit", "Two threads"],
        measure_overruns(),
    )
