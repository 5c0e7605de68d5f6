"""QUBO and MaxCut, against dwave-samplers and OpenJij. Whole calls, on one thread."""

import csv
import math
from functools import partial
from time import perf_counter

import dimod
import numpy as np
import openjij
from dwave.samplers import SimulatedAnnealingSampler
from scipy import sparse

import lehr
from benchmarks.report import (
    DATA_DIRECTORY,
    format_table,
    get_peak_megabytes,
    record_loss,
    run_in_subprocess,
    time_interleaved,
)
from lehr.interop.dimod import Sampler

SAMPLERS = {
    "lehr": partial(Sampler().sample, workers=1),
    "dwave": SimulatedAnnealingSampler().sample,
    "OpenJij": openjij.SASampler().sample,
}
PEERS = ["dwave", "OpenJij"]


def record_peer_loss(case, lehr_value, *peer_values):
    record_loss(case, lehr_value, dict(zip(PEERS, peer_values, strict=True)))


def read_graph(name):
    return lehr.MaxCut.read(DATA_DIRECTORY / "gset" / f"{name}.txt")


def read_best_cut(name):
    rows = csv.DictReader((DATA_DIRECTORY / "gset" / "best_known.csv").read_text().splitlines())
    return next(int(row["best_cut"]) for row in rows if row["name"] == name)


def convert_to_bqm(problem):
    """A cut's energy is minus its weight."""
    constant, linear, *pairs = problem.compute_terms()
    return dimod.BQM.from_numpy_vectors(linear, pairs, constant, "SPIN")


def randomize_weights(name):
    _, linear, tails, heads, _ = read_graph(name).compute_terms()
    weights = np.random.default_rng(0).normal(size=len(tails))
    return dimod.BQM.from_numpy_vectors(linear, (tails, heads, weights), 0, "SPIN")


def time_sampler(name, model, **options):
    start_time = perf_counter()
    energies = SAMPLERS[name](model, **options).record.energy
    return perf_counter() - start_time, energies


def compare_at_equal_work():
    models = {
        name: convert_to_bqm(read_graph(name)) for name in ("G1", "G11", "G14", "G22", "G32", "G55")
    }
    models |= {f"{name}, real weights": randomize_weights(name) for name in ("G1", "G11", "G22")}
    models["gka5f"] = convert_to_bqm(lehr.QUBO.read(DATA_DIRECTORY / "qubo" / "gka5f.sparse"))
    for label, model in models.items():
        runs = [time_sampler("lehr", model, num_reads=64) for _ in range(6)][1:]
        lehr_value, energy = np.median([run[0] for run in runs]), np.mean([run[1] for run in runs])
        peer_values = [time_sampler(peer, model, num_reads=64, num_sweeps=1000) for peer in PEERS]
        lowest, times = (
            min(run[1].mean() for run in peer_values),
            [1000 * run[0] for run in peer_values],
        )
        record_peer_loss(f"{label}, ms for 64 reads", 1000 * lehr_value, *times)
        record_peer_loss(
            f"{label}, mean energy of a read", energy, *(run[1].mean() for run in peer_values)
        )
        gain = f"{min(times) / (1000 * lehr_value):.0f}x"
        yield (
            label,
            1000 * lehr_value,
            *map(round, times),
            gain,
            f"{(lowest - energy) / -lowest:+.2%}",
        )


def estimate_time_to_optimum(solver, model, optimum, sweeps, seconds):
    """For 99% confidence, from the calls that fit in `seconds`, and how many of them hit."""
    reads, elapsed, hits, calls = 64 if solver == "lehr" else max(1, 20_000 // sweeps), 0.0, 0, 0
    while elapsed < seconds:
        time, energies = time_sampler(solver, model, num_reads=reads, num_sweeps=sweeps)
        elapsed, hits, calls = elapsed + time, hits + np.sum(energies <= -optimum), calls + 1
    # Crediting one hit where there was none gives a bound that favours the solver.
    required_reads = math.log(0.01) / math.log(1 - min(max(hits, 1) / (calls * reads), 0.99))
    call_count = math.ceil(required_reads / reads) if solver == "lehr" else required_reads / reads
    return call_count * elapsed / calls, sweeps, hits


def compare_times_to_optimum():
    for name, seconds in (("G1", 3), ("G11", 3), ("G43", 4), ("G22", 20)):
        model, cells = convert_to_bqm(read_graph(name)), []
        for solver in SAMPLERS:
            budget = seconds / (5 if solver == "lehr" else 1)
            counts = (100, 200, 400, 1000, 3000, 10_000)[3 * (solver != "lehr" and name == "G22") :]
            estimates = [
                estimate_time_to_optimum(solver, model, read_best_cut(name), n, budget)
                for n in counts
            ]
            cells.append(min([estimate for estimate in estimates if estimate[2]] or estimates))
        record_peer_loss(f"{name}, seconds to the best cut", *(cell[0] for cell in cells))
        labels = (f"{'>' * (not hits)}{time:.3g} ({sweeps:,})" for time, sweeps, hits in cells)
        yield name, *labels, f"{min(cells[1:])[0] / cells[0][0]:.0f}x"


def compare_at_ten_seconds():
    for name in ("G55", "G70", "G81"):
        problem, gaps = read_graph(name), []
        model = convert_to_bqm(problem)
        lehr_value = [
            lehr.solve(problem, time_limit=10, workers=1, seed=seed).fun for seed in range(3)
        ]
        for peer in PEERS:
            short, long = (time_sampler(peer, model, num_sweeps=sweeps)[0] for sweeps in (10, 2010))
            sweeps = int(2000 * (10 - short) / (long - short))
            runs = (time_sampler(peer, model, num_reads=n, num_sweeps=sweeps // n) for n in (1, 6))
            gaps.append(round(read_best_cut(name) + min(energies.min() for _, energies in runs)))
        gaps.insert(0, read_best_cut(name) - float(np.mean(lehr_value)))
        record_peer_loss(f"{name}, below the best cut at 10 s", *gaps)
        yield name, *gaps


def time_single_reads():
    for size, real in ((5, False), (20, False), (20, True), (100, False), (100, True)):
        biases = np.random.default_rng(0).normal(0, 20, (size, size))
        model = dimod.BQM(biases if real else np.rint(biases), "BINARY")
        calls = (partial(sample, model) for sample in SAMPLERS.values())
        case = f"{size}, {'real' if real else 'integer'}"
        times = [1000 * time for time in time_interleaved(*calls, rounds=31)]
        record_peer_loss(f"{case}, ms for one read", *times)
        yield case, *times


def time_large_graph(size):
    rng = np.random.default_rng(0)
    ends = np.sort(rng.integers(size, size=(2, 3 * size)), axis=0)
    weights = sparse.coo_array((rng.choice([-1.0, 1.0], 3 * size), ends), shape=(size, size))
    start_time, first = perf_counter(), []
    problem = lehr.MaxCut(weights)
    build_seconds = perf_counter() - start_time
    lehr.solve(
        problem, time_limit=3, workers=1, callback=lambda status: first.append(status.elapsed)
    )
    return f"{size:,}", build_seconds + first[0], get_peak_megabytes()


def generate_tables():
    # First, since a new process inherits the peak of this one's memory.
    large_rows = [
        run_in_subprocess(time_large_graph, size) for size in (100_000, 100_000, 1_000_000)
    ][1:]
    yield format_table(
        """Whole calls of each dimod sampler, with its default schedule. Milliseconds for 64 reads
        of 1,000 sweeps; "Energy" is how much lower lehr's mean is than the better peer's. lehr
        relies on SIMD: expect two to six times as long without AVX-512.""",
        ["Instance", *SAMPLERS, "Gain", "Energy"],
        compare_at_equal_work(),
    )
    yield format_table(
        """Seconds to reach the best known cut with 99% confidence, each solver at its best sweep
        count from 100 to 10,000 (in brackets). The peers reach it only a few times on G11 and G22,
        so those gains may be out by a factor of two; ">" means never.""",
        ["Instance", *SAMPLERS, "Gain"],
        compare_times_to_optimum(),
    )
    yield format_table(
        """How far below the best known cut after 10 s. lehr has `time_limit`, and a mean of 3
        seeds; each peer has the better of one read and six. The listed cut of G70 is 9,591.""",
        ["Instance", *SAMPLERS],
        compare_at_ten_seconds(),
    )
    caption = "Milliseconds for one read of a dense QUBO, median of 31:"
    yield format_table(caption, ["Variables", *SAMPLERS], time_single_reads())
    caption = "A random graph with three edges per spin, from a sparse array:"
    yield format_table(
        caption, ["Spins", "Seconds to the first slice's end", "Peak MB"], large_rows
    )
