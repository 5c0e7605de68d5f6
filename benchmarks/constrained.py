"""Constrained models with default settings, against CP-SAT and the usual greedy heuristics."""

import runpy
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from ortools.sat.python import cp_model

import lehr
from benchmarks import sat_models
from benchmarks.families import FAMILIES
from benchmarks.report import DATA_DIRECTORY, format_table, record_loss

SEEDS = range(3)
SAT_WORKERS = 8  # on these models, CP-SAT's full portfolio beats one worker per core


@cache
def load_formulations():
    return runpy.run_path(DATA_DIRECTORY.parent / "formulations.py")


def list_instances(family):
    """Yield the path, model and best known value of each instance."""
    formulations = load_formulations()
    for path, best_known in formulations["list_instances"](family):
        yield path, formulations["BUILDERS"][family](path), best_known


def compute_median(values):
    return np.median([np.inf if value is None else value for value in values])


def run_lehr(model, seconds):
    results = (lehr.solve(model, time_limit=seconds, seed=seed) for seed in SEEDS)
    return compute_median(result.fun if result.feasible else None for result in results)


def run_cp_sat(add_model, seconds):
    add_model(model := cp_model.CpModel())
    solve = partial(sat_models.solve_with_cp_sat, model, seconds, SAT_WORKERS)
    return compute_median(map(solve, SEEDS))


def compare_on_rostering():
    gaps = []
    for path, model, best_known in list_instances("rostering"):
        sections = load_formulations()["read_sections"](path)
        costs = [run_lehr(model, seconds) for seconds in (1, 5, 10)]
        peer_cost = run_cp_sat(partial(sat_models.add_sat_rostering, sections=sections), 10)
        record_loss(f"Rostering, {path.stem}, at 10 s", costs[-1], {"CP-SAT": peer_cost})
        gaps.append(100 * (np.array([*costs, peer_cost]) / best_known - 1))
        yield path.stem.removeprefix("Instance"), best_known, *costs, peer_cost
    yield "Median gap to 19, %", "", *np.median(gaps[:-1], axis=0)


def compare_on_assignment():
    gaps = []
    for path, model, best_known in list_instances("assignment"):
        numbers = load_formulations()["read_integers"](path)
        peer_cost = run_cp_sat(partial(sat_models.add_sat_assignment, numbers=numbers), 5)
        gaps.append(100 * (np.array([run_lehr(model, 5), peer_cost]) / best_known - 1))
        record_loss(f"Assignment, {path.stem}, gap in %", gaps[-1][0], {"CP-SAT": gaps[-1][1]})
        yield path.stem, *gaps[-1]
    yield "Mean", *np.mean(gaps, axis=0)


def count_dsatur_colours(edges):
    adjacent = np.zeros((edges.max() + 1,) * 2, bool)
    adjacent[*edges.T] = adjacent[*edges.T[::-1]] = True
    is_blocked, is_uncoloured = np.zeros_like(adjacent), np.ones(len(adjacent), bool)
    while is_uncoloured.any():
        priority = len(adjacent) * is_blocked.sum(axis=1) + adjacent.sum(axis=1)
        vertex = np.argmax(np.where(is_uncoloured, priority, -1))
        is_blocked[adjacent[vertex], np.argmin(is_blocked[vertex])] = True
        is_uncoloured[vertex] = False
    return int(is_blocked.any(axis=0).sum())


def compare_on_colouring():
    for path, model, best_known in list_instances("colouring"):
        lines = (line.split() for line in path.read_text().splitlines())
        edges = np.array([fields[1:] for fields in lines if fields[:1] == ["e"]], int) - 1
        greedy_count = count_dsatur_colours(edges)
        add_model = partial(sat_models.add_sat_min_colouring, edges=edges, max_colours=greedy_count)
        count, peer_count = run_lehr(model, 5), run_cp_sat(add_model, 5)
        record_loss(f"{path.stem}, colours", count, {"DSATUR": greedy_count, "CP-SAT": peer_count})
        yield path.stem, best_known, count, greedy_count, peer_count


def count_first_fit_bins(sizes, capacity):
    loads = np.zeros(len(sizes), int)
    for size in sorted(sizes, reverse=True):
        loads[np.argmax(loads + size <= capacity)] += size
    return np.count_nonzero(loads)


def generate_packing_instances(directory):
    yield from (path for path, _ in load_formulations()["list_instances"]("binpacking"))
    for seed in (10, 11):
        sizes = np.random.default_rng(seed).integers(20, 101, 500)
        np.savetxt(path := directory / f"random500_{seed}.txt", [len(sizes), 150, *sizes], "%d")
        yield path


def compare_on_packing():
    formulations = load_formulations()
    with TemporaryDirectory() as directory:
        for path in generate_packing_instances(Path(directory)):
            _, capacity, *sizes = formulations["read_integers"](path).tolist()
            greedy_count = count_first_fit_bins(sizes, capacity)
            add_model = partial(
                sat_models.add_sat_bin_packing,
                sizes=sizes,
                capacity=capacity,
                max_bins=greedy_count,
            )
            count = run_lehr(formulations["build_binpacking"](path), 5)
            peers = {"First-fit decreasing": greedy_count, "CP-SAT": run_cp_sat(add_model, 5)}
            record_loss(f"{path.stem}, bins", count, peers)
            yield path.stem, -(-sum(sizes) // capacity), count, *peers.values()


def compare_on_other_families():
    for name, (create_instance, build_model, add_sat_model) in FAMILIES.items():
        data = create_instance(seed=100)
        costs = [run_lehr(build_model(*data), seconds) for seconds in (1, 5)]
        peer_cost = run_cp_sat(lambda model: add_sat_model(model, *data), 5)  # noqa: B023
        record_loss(f"{name} at 5 s", costs[-1], {"CP-SAT": peer_cost})
        yield name, *costs, peer_cost


def generate_tables():
    yield format_table(
        f"""The models of `../shared/formulations.py`, unchanged, on all cores. CP-SAT has the same
        cores and {SAT_WORKERS} workers. Each figure is a median of {len(SEEDS)} seeds, and inf
        means nothing feasible. The public instances were also used for tuning. Rostering costs:""",
        ["Instance", "Best known", "lehr, 1 s", "lehr, 5 s", "lehr, 10 s", "CP-SAT, 10 s"],
        compare_on_rostering(),
    )
    yield format_table(
        "Generalised assignment at 5 s, as the gap over the best known cost in percent:",
        ["Instance", "lehr", "CP-SAT"],
        compare_on_assignment(),
    )
    yield format_table(
        "Colours at 5 s. CP-SAT may use as many as DSATUR did:",
        ["Graph", "Best known", "lehr", "DSATUR", "CP-SAT"],
        compare_on_colouring(),
    )
    yield format_table(
        """Bins at 5 s. CP-SAT may use as many as first-fit decreasing did. The instances of 500
        random items were not used for tuning:""",
        ["Instance", "Lower bound", "lehr", "First-fit decreasing", "CP-SAT"],
        compare_on_packing(),
    )
    yield format_table(
        "Costs for the generated instances of `benchmarks/families.py`:",
        ["Family", "lehr, 1 s", "lehr, 5 s", "CP-SAT, 5 s"],
        compare_on_other_families(),
    )
