"""Overhead, time to a target, and constrained designs."""

import contextlib
from functools import partial
from statistics import median

import numba
import numpy as np
from fcmaes import cmaescpp
from scipy.optimize import Bounds, differential_evolution, dual_annealing

import lehr
from benchmarks.report import format_table, record_loss, time_call, time_interleaved
from examples.designs import DESIGNS

TIMEOUT_SECONDS = 10


def rastrigin(x, shift):
    total = 0.0
    for k in range(len(x)):
        z = x[k] - shift[k]
        total += z * z + 10 - 10 * np.cos(2 * np.pi * z)
    return total


def ackley(x, shift):
    squares = cosines = 0.0
    for k in range(len(x)):
        z = x[k] - shift[k]
        squares += z * z
        cosines += np.cos(2 * np.pi * z)
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(squares / len(x))) - np.exp(cosines / len(x))


def schwefel(x, shift):
    total = 0.0
    for k in range(len(x)):
        z = x[k] - shift[k] / 10  # a larger shift moves a lower minimum into the bounds
        total += 418.9828872724338 - z * np.sin(np.sqrt(abs(z)))
    return total


def rosenbrock(x, shift):
    total = 0.0
    for k in range(len(x) - 1):
        z, z_next = x[k] - shift[k], x[k + 1] - shift[k + 1]
        total += 100 * (z_next - z * z) ** 2 + (1 - z) ** 2
    return total


HALF_WIDTHS = {rastrigin: 5.12, ackley: 32.768, schwefel: 500.0, rosenbrock: 5.0}


def measure_overheads():
    """Subtract the objective's time. It is multimodal, so that no solver stops early."""
    bounds, budget, points = [(-5, 5)] * 10, 20_000, np.random.default_rng(0).random((20_000, 10))
    rotation = np.linalg.qr(points[:10])[0]
    compiled = numba.njit(rastrigin)
    calls = [0]

    def function(x):
        calls[0] += 1
        return compiled(rotation @ x, points[0])

    def run_lehr():
        lehr.minimize(function, bounds, max_evals=budget, seed=0)

    def run_fcmaes():
        box = Bounds(*np.transpose(bounds))
        cmaescpp.minimize(function, box, max_evaluations=budget, rg=np.random.default_rng(0))

    solvers = {
        "the function alone": lambda: [function(x) for x in points],
        "lehr": run_lehr,
        "dual_annealing": partial(dual_annealing, function, bounds, maxfun=budget, rng=0),
        "fcmaes": run_fcmaes,
    }
    microseconds = []
    for solve, time in zip(solvers.values(), time_interleaved(*solvers.values()), strict=True):
        calls[0] = 0
        solve()
        microseconds.append(1e6 * time / calls[0])
    _, lehr_row, *peers = (
        (name, time - microseconds[0]) for name, time in zip(solvers, microseconds, strict=True)
    )
    record_loss("Overhead per evaluation, µs", lehr_row[1], dict(peers))
    return [lehr_row, *peers]


def measure_time_to_target(function, size):
    bounds, compiled = (
        [(-HALF_WIDTHS[function], HALF_WIDTHS[function])] * size,
        numba.njit(function),
    )
    lehr_ms, peer_ms = [], []
    for seed in range(12):
        args = (np.random.default_rng(seed).uniform(-0.4, 0.4, size) * HALF_WIDTHS[function],)
        options = {"target": 1e-6, "time_limit": TIMEOUT_SECONDS, "jit": True, "seed": seed}
        lehr_ms.append(time_call(partial(lehr.minimize, function, bounds, args=args, **options)))
        peer_ms.append(time_call(partial(run_peer_to_target, compiled, bounds, args, seed)))
    lehr_ms, peer_ms = (
        1000 * median(lehr_ms[1:]),
        1000 * median(peer_ms[1:]),
    )  # the first run compiles
    record_loss(f"{function.__name__}, {size}-D, ms to 1e-6", lehr_ms, {"dual_annealing": peer_ms})
    return function.__name__, size, lehr_ms, f"{peer_ms:,.0f}", f"{peer_ms / lehr_ms:.0f}x"


def run_peer_to_target(function, bounds, args, seed):
    def evaluate_or_stop(x):
        if (value := function(x, *args)) <= 1e-6:
            raise StopIteration
        return value

    with contextlib.suppress(StopIteration):
        dual_annealing(evaluate_or_stop, bounds, maxiter=10**6, maxfun=200_000, rng=seed)


def compare_on_designs():
    """A candidate counts as one evaluation, though the peer skips the cost of infeasible ones."""
    for name, (cost, bounds, options) in DESIGNS.items():
        for evals in (1500, 6000):
            generations = evals // (15 * len(bounds)) - 1
            settings = {"maxiter": generations, "tol": 0, "polish": False, **options}
            runs = [
                partial(lehr.minimize, cost, bounds, max_evals=evals // 2, **options),
                partial(lehr.minimize, cost, bounds, max_evals=evals, **options),
                partial(differential_evolution, cost, bounds, **settings),
            ]
            constraints, cells = options["constraints"].fun, []
            for run in runs:
                results = [run(seed=seed) for seed in range(21)]
                values = [r.fun if max(constraints(r.x)) <= 1e-12 else np.inf for r in results]
                cells.append((median(values), max(values)))
            record_loss(
                f"{name}, {evals:,}, median", cells[1][0], {"differential_evolution": cells[2][0]}
            )
            yield (
                name,
                evals,
                *(f"{median_value:.7g} / {worst:.7g}" for median_value, worst in cells),
            )


def generate_tables():
    caption = "Overhead per evaluation of an interpreted objective in 10-D, median of 5 runs:"
    yield format_table(caption, ["Solver", "µs"], measure_overheads())
    yield format_table(
        """Milliseconds to reach 1e-6, median of 11 shifts and seeds. Both solvers call compiled
        code; lehr has `jit=True`, `time_limit=10` and its default of all cores.""",
        ["Function", "Variables", "lehr", "dual_annealing", "Gain"],
        (measure_time_to_target(function, size) for function in HALF_WIDTHS for size in (10, 30)),
    )
    yield format_table(
        "Constrained designs: the median and the worst of 21 seeds; infeasible counts as inf.",
        ["Design", "Evaluations", "lehr, with half", "lehr", "differential_evolution"],
        compare_on_designs(),
    )
