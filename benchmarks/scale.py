"""Each problem and method through Python and the command line, at three sizes."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
from scipy import sparse

import lehr
from benchmarks.report import format_table, get_peak_megabytes, run_in_subprocess, time_call
from examples.colouring import Colouring, create_random_graph
from examples.models.assignment import build_assignment
from examples.models.roster import build_roster, create_random_ward
from lehr.api import METHODS

SEEDS = range(3)


def compute_objective(x):
    return np.sum((x - 0.3) ** 2 - np.cos(5 * x)) + 0.1 * np.sum(x[1:] * x[:-1])


def prepare_function(size, rng):
    return partial(lehr.Function, compute_objective, [(-4, 5)] * size)


def prepare_maxcut(size, rng):
    ends = np.sort(rng.integers(size, size=(2, 4 * size)), axis=0)
    weights = sparse.coo_array((rng.choice([-1.0, 1.0], 4 * size), ends), shape=(size, size))
    return partial(lehr.MaxCut, weights)


def prepare_unmix(size, rng):
    parts, count = rng.poisson(3, (size, 2 * size + 20)), 2 + size // 5
    observed = rng.binomial(parts[rng.integers(size, size=count)].sum(axis=0), 0.7)
    return partial(lehr.Unmix, parts, observed, count)


def prepare_colouring(size, rng):
    return partial(Colouring, create_random_graph(size, seed=77), 4)


# Name: (function that prepares the constructor call, small size, typical size).
PROBLEMS = {
    "Function": (prepare_function, 2, 50),
    "Function, jit": (prepare_function, 2, 50),
    "TSP": (lambda n, rng: partial(lehr.TSP, rng.normal(size=(n, 2))), 10, 5000),
    "TSP, matrix": (lambda n, rng: partial(lehr.TSP.from_matrix, rng.random((n, n))), 10, 300),
    "MaxCut": (prepare_maxcut, 10, 10_000),
    "QUBO, dense": (lambda n, rng: partial(lehr.QUBO, rng.normal(size=(n, n))), 10, 300),
    "Unmix": (prepare_unmix, 5, 100),
    "Model, roster": (lambda n, rng: partial(build_roster, *create_random_ward(n, 28, 77)), 8, 100),
    "Model, assignment": (
        lambda n, rng: partial(build_assignment, *rng.integers(9, size=(2, n, n))),
        8,
        60,
    ),
    "Custom": (prepare_colouring, 20, 10_000),
    "Custom, jit": (prepare_colouring, 20, 10_000),
}


def prepare_problem(name, size):
    return PROBLEMS[name][0](size, np.random.default_rng(77))


def measure_compilation(name):
    solve = partial(
        lehr.solve, prepare_problem(name, PROBLEMS[name][2])(), jit="jit" in name, time_limit=2
    )
    return name, *(
        f"{solve(method=m, callback=is_past_half_second).compile_time:.1f}" for m in METHODS
    )


def measure_cold_compilation(name):
    """To be called in a process that has not yet loaded Numba."""
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        return measure_compilation(name)


def is_past_half_second(status):
    """By then a TSP search has compiled its crossover stage."""
    return status.elapsed > 0.5


def time_python_api(name, size):
    build = prepare_problem(name, size)
    solve = partial(lehr.solve, build(), jit="jit" in name, workers=1, time_limit=0.5)
    build_seconds, setup_times, evaluation_times = time_call(build), [], []
    for method in METHODS:
        seed_times = []
        for seed in SEEDS:
            slices = []
            result = solve(method=method, seed=seed, callback=partial(record_slice, slices))
            (start_time, start_nfev), *_ = slices or [(result.elapsed, 0)]
            setup_times.append(start_time)
            seed_times.append(
                1e9 * (result.elapsed - start_time) / max(1, result.nfev - start_nfev)
            )
        evaluation_times.append(median(seed_times))
    setup_seconds, peak = median(setup_times[: len(SEEDS)]), get_peak_megabytes()
    with tempfile.TemporaryDirectory() as directory:
        plot_seconds = min(
            time_call(partial(lehr.plot, result, Path(directory, "a.png"))) for _ in range(2)
        )
    return (
        name,
        size,
        1000 * build_seconds,
        1000 * setup_seconds,
        *evaluation_times,
        plot_seconds,
        peak,
    )


def record_slice(slices, status):
    slices.append((status.elapsed, status.nfev))


def write_input(kind, size, directory):
    """Returns the command's arguments."""
    rng, path, out = np.random.default_rng(77), Path(directory, "input"), Path(directory, "out.csv")
    if kind == "minimize":
        terms = (f"(x{k} - 0.3)^2 - cos(5*x{k})" for k in range(size))
        return [kind, "+".join(terms), *(f"--var=x{k}=-4:5" for k in range(size))]
    if kind == "captcha solve":
        run_command("captcha", "make", f"{path}.png", "--length", size, "--seed", 77)
        return [*kind.split(), f"{path}.png"]
    if kind == "tsp, lat/lon":
        rows = np.column_stack([range(size), rng.uniform(40, 50, (size, 2))])
        np.savetxt(path, rows, "Stop %d,%.6f,%.6f", header="name,lat,lon", comments="")
    elif kind == "tsp, TSPLIB":
        rows = np.column_stack([range(1, size + 1), rng.integers(10**6, size=(size, 2))])
        header = f"DIMENSION: {size}\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION"
        np.savetxt(path, rows, "%d", header=header, comments="")
    elif kind == "tsp, distances":
        np.savetxt(path, rng.integers(1, 9999, (size, size)) * (1 - np.eye(size)), "%d", ",")
    else:
        rows = np.column_stack(
            [rng.integers(size, size=(4 * size, 2)) + 1, rng.choice([-1, 1], 4 * size)]
        )
        np.savetxt(path, rows, "%d", header=f"{size} {4 * size}", comments="")
    return [kind.partition(",")[0], path, "--out", out]


COMMANDS = {
    "minimize": (2, 50),
    "tsp, lat/lon": (10, 50_000),
    "tsp, TSPLIB": (10, 50_000),
    "tsp, distances": (10, 300),
    "maxcut": (10, 50_000),
    "qubo": (10, 50_000),
    "captcha solve": (2, 16),
}


def run_command(*arguments):
    """Return the command's seconds and peak megabytes."""
    start_time = perf_counter()
    line = [sys.executable, "-m", "lehr", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(line, stdout=subprocess.DEVNULL).pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1), line
    return perf_counter() - start_time, usage.ru_maxrss // 1024


def time_command(kind, size):
    with tempfile.TemporaryDirectory() as directory:
        arguments = [
            *run_in_subprocess(write_input, kind, size, directory),
            "--time",
            0.5,
            "--json",
        ]
        runs = [min(run_command(*arguments, "--method", m) for _ in range(2)) for m in METHODS]
    return kind, size, *(time for time, _ in runs), max(peak for _, peak in runs)


def generate_sizes(cases):
    for name, (*_, small, typical) in cases.items():
        yield from ((name, size) for size in (small, typical, 10 * typical))


def generate_tables():
    yield format_table(
        """Seconds of compilation with an empty cache, on the typical size. Each method has the
        kernels of those to its left.""",
        ["Problem", *METHODS],
        (run_in_subprocess(measure_cold_compilation, name) for name in PROBLEMS),
    )
    for name in PROBLEMS:  # so that the compiler's memory is in no peak below
        run_in_subprocess(measure_compilation, name)
    yield format_table(
        """Through Python, on random inputs, with a limit of 0.5 s and a callback; medians of 3
        seeds. The set-up is that of `"auto"`, to the end of its first slice. Under each method are
        the nanoseconds per evaluation from then on.""",
        ["Problem", "Size", "Build, ms", "Set-up, ms", *METHODS, "Plot, s", "Peak MB"],
        (run_in_subprocess(time_python_api, *case) for case in generate_sizes(PROBLEMS)),
    )
    yield format_table(
        """Seconds for a whole command with `--time 0.5 --json`, and `--out` where it has one, on
        all cores; the better of 2 seeds. The rest of the time is starting, reading and writing.""",
        ["Command", "Size", *METHODS, "Peak MB"],
        (time_command(*case) for case in generate_sizes(COMMANDS)),
    )
