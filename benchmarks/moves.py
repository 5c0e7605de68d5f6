"""The time per move on a custom `Problem`."""

from functools import partial

import lehr
from benchmarks.custom_problems import (
    Colouring,
    Layout,
    SpinGlass,
    convert_to_lists,
    create_numba_loop,
)
from benchmarks.report import format_table, record_loss, time_interleaved

PROBLEM_TYPES = [Colouring, SpinGlass, Layout]


def create_lehr_run(problem, moves, **options):
    method = lehr.Anneal(*problem.temperatures)
    return partial(lehr.solve, problem, method=method, max_evals=moves, **options)


def create_peer_run(problem, moves):
    return lambda: problem.peer(problem, moves).anneal()


def compare_move_times(problem_type, size):
    problem = problem_type.create_random(size)
    lists = convert_to_lists(problem)
    counts = [10**7, 10**7, 300_000, 10**8 // size]
    times = time_interleaved(
        create_lehr_run(problem, counts[0], jit=True),
        create_numba_loop(problem, counts[1]),
        create_lehr_run(lists, counts[2]),
        create_peer_run(lists, counts[3]),
        rounds=3,
    )
    jit, manual, interpreted, peer_time = (1e9 * t / n for t, n in zip(times, counts, strict=True))
    case = f"{problem_type.__name__}, {size:,} variables, ns per move"
    record_loss(case, interpreted, {"simanneal": peer_time})
    record_loss(f"{case} with jit", jit, {"Numba by hand": manual})
    cells = [f"{value:,.0f}" for value in (size, peer_time, interpreted, jit, manual)]
    return (
        problem_type.__name__,
        *cells,
        f"{peer_time / interpreted:,.1f}x",
        f"{peer_time / jit:,.0f}x",
        jit / manual,
    )


def measure_thread_scaling(problem_type):
    problem = problem_type.create_random(1000)
    runs = (partial(lehr.solve, problem, time_limit=1, jit=True, workers=n) for n in (1, 2) * 5)
    counts = [run().nfev for run in runs]
    return problem_type.__name__, sum(counts[1::2]) / sum(counts[::2])


def generate_tables():
    header = ["Problem", "Variables", "simanneal", "lehr", "lehr, jit", "Numba by hand"]
    yield format_table(
        """Nanoseconds per move, over whole calls at the same temperatures; medians of 3 seeds.
        `simanneal` has a delta and slice copying; it and interpreted lehr work on lists. The
        hand-written loop has no bounds checks and keeps no best state. Cache misses cause the
        rise at 100,000 variables.""",
        [*header, "Gain, interpreted", "Gain, jit", "jit / by hand"],
        (
            compare_move_times(problem_type, size)
            for size in (1000, 100_000)
            for problem_type in PROBLEM_TYPES
        ),
    )
    caption = "Moves per second, two compiled chains over one; 5 seeds:"
    yield format_table(caption, ["Problem", "Ratio"], map(measure_thread_scaling, PROBLEM_TYPES))
