"""Models, against a compiled `delta` by hand, SciPy's quadratic assignment and CP-SAT."""

import csv
from dataclasses import dataclass
from functools import partial
from itertools import product
from time import perf_counter

import numpy as np
from ortools.sat.python import cp_model
from scipy.optimize import quadratic_assignment

import lehr
from benchmarks.report import DATA_DIRECTORY, format_table, record_loss, time_interleaved
from benchmarks.sat_models import add_one_hot, solve_with_cp_sat
from examples.colouring import Colouring, create_random_graph
from examples.models.assignment import build_assignment
from examples.models.colouring import build_colouring, create_random_edges
from examples.models.roster import NIGHT, build_roster, create_random_ward
from examples.models.seating import build_seating, create_random_wedding

MOVE_COUNT = 5_000_000


@dataclass
class Assignment(lehr.Problem):
    flow: np.ndarray
    distance: np.ndarray

    def start(self, rng):
        return rng.permutation(len(self.flow))

    def cost(self, p):
        return (self.flow * self.distance[np.ix_(p, p)]).sum()

    def propose(self, p, rng):
        first = rng.integers(len(p))
        other = rng.integers(len(p) - 1)
        return first, other + (other >= first)

    def apply(self, p, move):
        p[move[0]], p[move[1]] = p[move[1]], p[move[0]]

    def delta(self, p, move):
        (r, s), f, d = move, self.flow, self.distance
        a, b = p[r], p[s]
        change = (f[r, r] - f[s, s]) * (d[b, b] - d[a, a]) + (f[r, s] - f[s, r]) * (
            d[b, a] - d[a, b]
        )
        for k in range(len(p)):
            if k != r and k != s:
                change += (f[k, r] - f[k, s]) * (d[p[k], b] - d[p[k], a])
                change += (f[r, k] - f[s, k]) * (d[b, p[k]] - d[a, p[k]])
        return change


@dataclass
class Packing(lehr.Problem):
    """The state is each item's bin, and each bin's load. The cost is the overflow."""

    sizes: np.ndarray
    bins: int
    capacity: int

    def start(self, rng):
        bin_of = rng.integers(self.bins, size=len(self.sizes))
        return bin_of, np.bincount(bin_of, self.sizes, self.bins).astype(int)

    def cost(self, state):
        return np.maximum(state[1] - self.capacity, 0).sum()

    def propose(self, state, rng):
        item, other = rng.integers(len(self.sizes)), rng.integers(self.bins - 1)
        return item, other + (other >= state[0][item])

    def apply(self, state, move):
        (bin_of, load), (item, target) = state, move
        load[bin_of[item]] -= self.sizes[item]
        load[target] += self.sizes[item]
        bin_of[item] = target

    def delta(self, state, move):
        (bin_of, load), (item, target) = state, move
        source_excess, target_excess = (
            load[bin_of[item]] - self.capacity,
            load[target] - self.capacity,
        )
        size = self.sizes[item]
        return (
            max(source_excess - size, 0)
            + max(target_excess + size, 0)
            - max(source_excess, 0)
            - max(target_excess, 0)
        )

    def model(self):
        m = lehr.Model()
        load = m.integers("bin", len(self.sizes), high=self.bins - 1).bincount(self.sizes)
        m.minimize(np.maximum(load - self.capacity, 0).sum())
        return m


def read_qap(name):
    numbers = np.array((DATA_DIRECTORY / "qaplib" / f"{name}.dat").read_text().split(), int)
    return numbers[1:].reshape(2, numbers[0], numbers[0])


def generate_formulations():
    for name in ("tai50a", "tai50b", "sko100a"):
        yield name, Assignment(*read_qap(name)), partial(build_assignment, *read_qap(name))
    for nodes in (1000, 100_000):
        graph = create_random_graph(nodes)
        edges = np.column_stack([np.arange(nodes).repeat(5), graph[:, ::2].ravel()])
        yield (
            f"Colouring, {nodes:,}",
            Colouring(graph, 4),
            partial(build_colouring, nodes, edges, 4),
        )
    sizes = np.random.default_rng(0).integers(20, 100, 1000)
    packing = Packing(sizes, 100, sizes.sum() // 100 - 1)
    yield "Packing", packing, packing.model


def time_moves():
    for name, problem, build in generate_formulations():
        start_time = perf_counter()
        lehr.solve(model := build(), max_evals=3)
        setup_seconds = perf_counter() - start_time
        solve = partial(lehr.solve, max_evals=MOVE_COUNT)
        set_up = partial(lehr.solve, model, max_evals=3)
        times = time_interleaved(
            set_up, partial(solve, model), partial(solve, problem, jit=True), rounds=3
        )
        lehr_value, manual = 1e9 * (times[1] - times[0]) / MOVE_COUNT, 1e9 * times[2] / MOVE_COUNT
        record_loss(f"{name}, ns per move", lehr_value, {"a delta by hand": manual})
        yield name, round(lehr_value), round(manual), lehr_value / manual, setup_seconds


def run_scipy_with_restarts(flow, distance, seconds, rng):
    best, deadline = np.inf, perf_counter() + seconds
    while perf_counter() < deadline:
        found = quadratic_assignment(flow, distance, options={"P0": "randomized", "rng": rng})
        best = min(best, found.fun)
    return best


def compare_on_qaplib():
    rng = np.random.default_rng(0)
    for row in csv.DictReader(
        (DATA_DIRECTORY / "qaplib" / "best_known.csv").read_text().splitlines()
    ):
        matrices, best = read_qap(row["name"]), int(row["best_known"])
        lehr_value = [
            lehr.solve(build_assignment(*matrices), time_limit=5, seed=k).fun for k in range(4)
        ]
        peer_value = [run_scipy_with_restarts(*matrices, 5, rng) for _ in range(2)]
        gaps = [100 * (float(np.mean(values)) / best - 1) for values in (lehr_value, peer_value)]
        record_loss(f"{row['name']}, gap in % at 5 s", gaps[0], {"SciPy": gaps[1]})
        yield row["name"], *gaps


def add_sat_colouring(model, nodes, edges, colours):
    flags, conflicts = add_one_hot(model, nodes, colours), [model.new_bool_var("") for _ in edges]
    for ((a, b), conflict), colour in product(zip(edges, conflicts, strict=True), range(colours)):
        model.add_bool_or([~flags[a, colour], ~flags[b, colour], conflict])
    model.minimize(sum(conflicts))


def add_sat_roster(model, cover, dislike):
    flags, days = add_one_hot(model, *dislike.shape), len(cover)
    for day, shift in np.ndindex(cover.shape):
        model.add(sum(flags[:, day, shift + 1]) >= cover[day, shift])
    for person in flags:
        for day, (late, early) in product(range(days - 1), [(2, 1), (3, 1), (3, 2)]):
            model.add_implication(person[day, late], ~person[day + 1, early])
        for day in range(days - 5):
            model.add_bool_or(person[day : day + 6, 0])
        model.add(sum(person[:, 0]) >= days - days * 5 // 7)
        model.add(sum(person[:, NIGHT]) <= days // 4)
    model.minimize(cp_model.LinearExpr.weighted_sum(list(flags.flat), dislike.ravel().tolist()))


def add_sat_seating(model, guests, seats, friends, warmth, couples, rivals):
    flags, shared = (
        add_one_hot(model, guests, len(seats)),
        [model.new_bool_var("") for _ in friends],
    )
    for at, capacity in zip(flags.T, seats, strict=True):
        model.add(sum(at) <= capacity)
        for a, b in couples:
            model.add(at[a] == at[b])
        for a, b in rivals:
            model.add_implication(at[a], ~at[b])
        for (a, b), together in zip(friends, shared, strict=True):
            model.add_bool_or([~together, ~at[a], at[b]])
    model.maximize(cp_model.LinearExpr.weighted_sum(shared, warmth.tolist()))


INSTANCES = {
    "Colouring, 1,000 nodes (minimum)": (
        build_colouring,
        add_sat_colouring,
        (1000, create_random_edges(1000, 5107), 4),
    ),
    "Roster, 100 people, 84 days (minimum)": (
        build_roster,
        add_sat_roster,
        create_random_ward(100, 84),
    ),
    "Roster, 30 people, 28 days (minimum)": (
        build_roster,
        add_sat_roster,
        create_random_ward(30, 28),
    ),
    "Seating, 200 guests (maximum)": (build_seating, add_sat_seating, create_random_wedding(200)),
}


def solve_with_lehr(model, seconds, seed):
    result = lehr.solve(model, time_limit=seconds, seed=seed)
    return result.fun if result.feasible else None


def compare_with_cp_sat():
    for name, (build, build_sat, data) in INSTANCES.items():
        build_sat(model := cp_model.CpModel(), *data)
        solvers = [partial(solve_with_lehr, build(*data), seconds) for seconds in (1, 10)]
        solvers += [partial(solve_with_cp_sat, model, 10, workers) for workers in (2, 8)]
        worst = -np.inf if "maximum" in name else np.inf
        runs = ([solve(seed) for seed in range(3)] for solve in solvers)
        row = [
            np.median([worst if value is None else value for value in values]) for values in runs
        ]
        peers = {"CP-SAT, 2 workers": row[2], "CP-SAT, 8 workers": row[3]}
        record_loss(f"{name} at 10 s", row[1], peers, higher_is_better=worst < 0)
        yield name, *row


def generate_tables():
    lehr.solve(
        build_colouring(30, create_random_edges(30, 60), 2), max_evals=3
    )  # so that no kernel is cold
    yield format_table(
        """A move, against the same problem as a `Problem` with a `delta` and `jit=True`; medians of
        3 seeds. The model's moves include compound ones. The last column is from building the
        model to its first move, with lehr's kernels cached.""",
        ["Problem", "Model, ns", "By hand, ns", "Ratio", "Seconds to the first move"],
        time_moves(),
    )
    yield format_table(
        """Mean gap over the best known value, in percent, after 5 s. lehr has its default of all
        cores and 4 seeds; SciPy's `quadratic_assignment` is restarted from random points on one,
        for 2 seeds. These instances were also used for tuning.""",
        ["Instance", "lehr", "SciPy, restarted"],
        compare_on_qaplib(),
    )
    yield format_table(
        """The examples' models on all cores, against OR-Tools CP-SAT at 10 s; medians of 3 seeds.
        A run that finds nothing feasible counts as inf.""",
        ["Instance", "lehr, 1 s", "lehr, 10 s", "CP-SAT, 2 workers", "CP-SAT, 8 workers"],
        compare_with_cp_sat(),
    )
