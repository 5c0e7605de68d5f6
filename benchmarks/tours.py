"""Routes on TSPLIB's instances, which are read from ../shared/data."""

import csv
from statistics import mean
from time import perf_counter

import elkai
import fast_tsp
import numpy as np

import lehr
from benchmarks.report import (
    DATA_DIRECTORY,
    format_table,
    get_peak_megabytes,
    record_loss,
    run_in_subprocess,
)
from lehr.geometry.metrics import compute_edge_lengths, create_metric

TSPLIB = DATA_DIRECTORY / "tsplib"
MEDIUM = ["dsj1000", "pr1002", "fl1577", "pr2392", "fnl4461", "rl5934"]
SMALL = ["ulysses22", "bays29", "att48", "berlin52", "kroA100", "gr120", "ch150", "si175"]
ASYMMETRIC = ["br17", "ry48p", "ft70", "ftv170", "rbg323"]


def read_instance(name):
    return lehr.TSP.read(next(TSPLIB.glob(f"{name}.*tsp")))


def compute_gap(name, length):
    with (TSPLIB / "best_known.csv").open() as file:
        optimum = next(int(row["optimum"]) for row in csv.DictReader(file) if row["name"] == name)
    return 100 * (length / optimum - 1)


def measure_lehr_gap(name, seconds, runs, workers=1):
    problem, options = read_instance(name), {"time_limit": seconds, "workers": workers}
    return mean(
        compute_gap(name, lehr.solve(problem, seed=100 + k, **options).fun) for k in range(runs)
    )


def measure_peer_gap(name, seconds, runs):
    """The matrix is built untimed, and scaled to the 16 bits that fast-tsp accepts."""
    problem = read_instance(name)
    size = len(problem.points)
    metric = create_metric(problem.points, problem.metric)
    matrix = compute_edge_lengths(metric, *np.indices((size, size)).reshape(2, -1)).reshape(
        size, size
    )
    matrix = np.rint(matrix * min(1, 65535 / matrix.max())).astype(int)
    tours = (fast_tsp.find_tour(matrix, seconds) for _ in range(runs))
    return mean(compute_gap(name, problem.route(tour).legs.sum()) for tour in tours)


def compare_with_fast_tsp(seconds, runs):
    rows = [
        [
            measure_lehr_gap(name, seconds / 2, runs),
            measure_lehr_gap(name, seconds, runs),
            measure_peer_gap(name, seconds, runs),
        ]
        for name in MEDIUM
    ]
    for name, row in zip([*MEDIUM, "mean"], [*rows, np.mean(rows, axis=0)], strict=True):
        record_loss(f"{name}, gap in % at {seconds} s", row[1], {"fast-tsp": row[2]})
        yield name, *(f"{value:.3f}" for value in row)


def compare_with_lkh():
    name = "usa13509"
    settings = "RUNS = 1\nMAX_TRIALS = 1\nCANDIDATE_SET_TYPE = POPMUSIC\nINITIAL_PERIOD = 100\n"
    text, start_time = (TSPLIB / f"{name}.tsp").read_text(), perf_counter()
    tour = elkai._elkai.solve_problem(f"{settings}PROBLEM_FILE = :stdin:\n", text)
    seconds = perf_counter() - start_time
    peer_gap = compute_gap(name, read_instance(name).route(np.array(tour) - 1).legs.sum())
    yield "LKH, first tour", seconds, peer_gap
    yield "lehr", seconds, (lehr_gap := measure_lehr_gap(name, seconds, 3))
    record_loss(f"{name}, gap in % at {seconds:.0f} s", lehr_gap, {"LKH": peer_gap})
    yield "lehr", seconds / 4, measure_lehr_gap(name, seconds / 4, 3)
    yield "lehr, two cores", seconds / 2, measure_lehr_gap(name, seconds / 2, 3, workers=2)


def solve_small_instances():
    """A random instance is compared with the best of three runs of LKH."""
    problems = {name: (read_instance(name), 100 / (100 + compute_gap(name, 1))) for name in SMALL}
    for seed in range(3):
        points = np.random.default_rng(seed).integers(0, 10_000, (200, 2))
        tour = elkai.Coordinates2D(dict(enumerate(points.tolist()))).solve_tsp(runs=3)[:-1]
        problem = lehr.TSP(points, metric="EUC_2D")
        problems[f"200 random, seed {seed}"] = problem, problem.route(tour).legs.sum()
    for name, (problem, best) in problems.items():
        results = [lehr.solve(problem, seed=100 + k) for k in range(50)]
        if "random" in name:
            record_loss(f"{name}, mean length", mean(r.fun for r in results), {"LKH": best})
        yield name, sum(r.fun < best + 0.5 for r in results), mean(r.elapsed for r in results)


def solve_large_instance(name):
    if name == "pla85900":
        return name, measure_lehr_gap(name, 10, 3), get_peak_megabytes()
    problem = lehr.TSP(np.random.default_rng(0).random((100_000, 2)))
    length = mean(lehr.solve(problem, time_limit=10, workers=1, seed=k).fun for k in range(3))
    return name, 100 * (length / (0.7124 * 100_000**0.5) - 1), get_peak_megabytes()


def measure_thread_scaling():
    for name in ("fnl4461", "rl5934", "usa13509"):
        yield (
            name,
            measure_lehr_gap(name, 2, 6),
            measure_lehr_gap(name, 2, 6, workers=2),
            measure_lehr_gap(name, 1.2, 6, workers=2),
        )


def generate_tables():
    # First, since a new process inherits the peak of this one's memory.
    run_in_subprocess(measure_lehr_gap, "ch150", 1, 1)
    large_rows = [
        run_in_subprocess(solve_large_instance, name) for name in ("pla85900", "100,000 random")
    ]
    gaps = """Gaps are over the optimum, in percent, with set-up counted. These instances were also
    used for tuning. `fast-tsp` gets its matrix untimed. Means of 6 seeds:"""
    for caption, limit, runs in [(gaps, 1, 6), ("Means of 2 seeds:", 10, 2)]:
        header = [f"lehr, {limit / 2:g} s", f"lehr, {limit} s", f"fast-tsp, {limit} s"]
        yield format_table(caption, ["Instance", *header], compare_with_fast_tsp(limit, runs))
    caption = "On usa13509, against one run of LKH with POPMUSIC candidates; lehr has 3 seeds:"
    yield format_table(caption, ["Solver", "Seconds", "Gap, %"], compare_with_lkh())
    caption = "Default settings. A random instance is compared with the best of three runs of LKH."
    yield format_table(caption, ["Instance", "Optimal in 50", "Seconds"], solve_small_instances())
    rows = ((name, measure_lehr_gap(name, 1, 5)) for name in ASYMMETRIC)
    yield format_table(
        "Asymmetric instances at 1 s, mean of 5 seeds:", ["Instance", "Gap, %"], rows
    )
    yield format_table(
        """Large instances at 10 s, mean of 3 seeds. The random one is compared with the estimate
        0.7124 √n.""",
        ["Instance", "Gap, %", "Peak MB"],
        large_rows,
    )
    header = ["Instance", "One core, 2 s", "Two cores, 2 s", "Two cores, 1.2 s"]
    yield format_table("A second core, mean of 6 seeds:", header, measure_thread_scaling())
