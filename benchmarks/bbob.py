"""The 24 BBOB functions, with 2,000 evaluations per dimension."""

import contextlib
import io
import warnings

import ioh
import numpy as np
from scipy import optimize

import lehr
from benchmarks.report import format_table, record_loss
from lehr.problems.function.auto.search import Auto

TARGETS = np.logspace(2, -8, 51)
SIZES = (5, 10, 20)
HELD_OUT = range(101, 106)  # Tuning used instances below 100.


class BudgetExhausted(Exception):
    pass


def limit_evaluations(problem, budget):
    """Peers overrun their budgets, so the function itself ends their runs."""

    def function(x):
        if problem.state.evaluations >= budget or compute_error(problem) < TARGETS[-1]:
            raise BudgetExhausted
        return problem(x)

    return function


def compute_error(problem):
    return problem.state.current_best.y - problem.optimum.y


def create_lehr_solver(*disabled):
    def solve(problem, bounds, budget, seed):
        options = {"max_evals": budget, "target": problem.optimum.y + TARGETS[-1] / 2, "seed": seed}
        lehr.minimize(problem, bounds, method=Auto(frozenset(disabled)), **options)

    return solve


def run_dual_annealing(problem, bounds, budget, seed):
    optimize.dual_annealing(limit_evaluations(problem, budget), bounds, maxiter=10**6, rng=seed)


def run_bipop_cma(problem, bounds, budget, seed):
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        import cma

        rng = np.random.default_rng(seed)
        options = {"bounds": [-5, 5], "seed": seed, "verbose": -9}
        start = lambda: rng.uniform(-4, 4, len(bounds))  # noqa: E731
        cma.fmin2(limit_evaluations(problem, budget), start, 2, options, restarts=9, bipop=True)


def compute_scores(solve, size, instances):
    """The fraction of targets reached, for each function and instance."""
    reached = np.zeros((24, len(instances)))
    for function, column in np.ndindex(reached.shape):
        problem = ioh.get_problem(function + 1, instances[column], size)
        with contextlib.suppress(BudgetExhausted):
            solve(problem, [(-5, 5)] * size, 2000 * size, 1000 * instances[column] + function)
        reached[function, column] = np.mean(compute_error(problem) <= TARGETS)
    return reached


def create_row(name, reached):
    return name, *(f"{r.mean():.1%} / {np.mean(r == 1):.1%}" for r in reached)


def compare_with_peers():
    solvers = {
        "lehr": create_lehr_solver(),
        "BIPOP-CMA-ES": run_bipop_cma,
        "dual_annealing": run_dual_annealing,
    }
    percentages = {}
    for name, solve in solvers.items():
        reached = [compute_scores(solve, size, HELD_OUT) for size in SIZES]
        percentages[name] = 100 * np.mean(reached, axis=(0, 2))
        yield create_row(name, reached)
    for function, percentage in enumerate(percentages.pop("lehr")):
        peers = {name: values[function] for name, values in percentages.items()}
        record_loss(
            f"f{function + 1}, % of targets over all sizes",
            percentage,
            peers,
            higher_is_better=True,
        )


def generate_tables():
    yield format_table(
        """The 24 BBOB functions at 2,000 evaluations per dimension, on five instances and seeds
        that were not used for tuning. Each cell is the fraction of 51 targets from 1e2 to 1e-8 that
        were reached, then the fraction of problems solved to 1e-8.""",
        ["Solver", *(f"{size}-D" for size in SIZES)],
        compare_with_peers(),
    )
    components = ("jumps", "population", "restarts", "polish")
    yield format_table(
        "The same with one component disabled. Disabling the polish also disables restarts.",
        ["lehr without", "5-D", "10-D"],
        (
            create_row(
                component,
                [
                    compute_scores(create_lehr_solver(component), size, HELD_OUT)
                    for size in SIZES[:2]
                ],
            )
            for component in components
        ),
    )
