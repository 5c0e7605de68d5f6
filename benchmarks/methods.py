"""The genetic method, and the time to draw."""

import multiprocessing
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import lehr
from benchmarks.overheads import compute_sinusoids
from benchmarks.report import format_table, record_loss, time_call, time_interleaved
from benchmarks.tours import compute_gap, read_instance


def compare_on_function():
    multiprocessing.set_start_method(None, force=True)  # scikit-opt insists on choosing it
    from sko.GA import GA

    def run_lehr(seed):
        options = {"method": "genetic", "max_evals": 5500, "jit": True, "seed": seed}
        return lehr.maximize(compute_sinusoids, [(0, 10)], **options).fun

    def run_peer(seed):
        np.random.seed(seed)
        return -GA(
            lambda x: -compute_sinusoids(x), 1, size_pop=50, max_iter=109, lb=0, ub=10
        ).run()[1][0]

    times = time_interleaved(partial(run_lehr, 0), partial(run_peer, 0), rounds=21)
    hits = [sum(solve(seed) > 17 - 1e-6 for seed in range(200)) for solve in (run_lehr, run_peer)]
    record_loss(
        "Genetic, seeds that reach 17", hits[0], {"scikit-opt": hits[1]}, higher_is_better=True
    )
    record_loss("Genetic, seconds", times[0], {"scikit-opt": times[1]})
    return zip(("lehr, jit", "scikit-opt"), hits, 1000 * np.array(times), strict=True)


def measure_on_tours():
    for name in ("rat783", "dsj1000", "pr1002"):
        solve = partial(lehr.solve, read_instance(name), method="genetic", time_limit=2, workers=1)
        gaps = np.array([compute_gap(name, solve(seed=100 + k).fun) for k in range(10)])
        yield name, float(gaps.mean()), int(np.sum(gaps == 0))


def time_plots():
    rng = np.random.default_rng(0)
    large = lehr.solve(lehr.TSP(rng.random((100_000, 2))), time_limit=1)
    small = lehr.solve(lehr.TSP(rng.random((200, 2)), moves="2-opt"), record=True)
    with tempfile.TemporaryDirectory() as directory:
        yield "100,000 cities, PNG", time_call(partial(lehr.plot, large, Path(directory, "a.png")))
        yield "60 frames, GIF", time_call(partial(lehr.animate, small, Path(directory, "a.gif")))


def generate_tables():
    caption = "The genetic method on `10*sin(5*x) + 7*cos(4*x)`, with 5,500 evaluations:"
    yield format_table(caption, ["Solver", "Within 1e-6, of 200", "ms"], compare_on_function())
    caption = "The genetic method on routes, at 2 s:"
    yield format_table(caption, ["Instance", "Mean gap, %", "Optimal in 10"], measure_on_tours())
    yield format_table("Drawing:", ["Picture", "Seconds"], time_plots())
