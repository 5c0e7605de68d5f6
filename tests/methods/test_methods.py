"""Every method on every problem type, then the behaviour specific to each method."""

import numpy as np
import pytest

import lehr
from examples.colouring import Colouring, create_random_graph
from tests.methods.test_anneal import VisitCounterByDelta
from tests.support.cases import CASES, METHODS, CrossedOnes
from tests.support.toys import OnesByDelta, RecordingFunction, rastrigin, waves


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture(params=METHODS)
def options(request, case):
    return {"method": METHODS[request.param], "jit": case.jit, "seed": 0}


def test_each_method_solves_each_problem(case, options):
    def check_status(status):
        assert status.best == pytest.approx(case.score(status.x))

    result = lehr.solve(case.problem, max_evals=8000, callback=check_status, **options)
    assert result.fun == pytest.approx(case.score(result.x))
    assert result.fun == pytest.approx(case.optimum, abs=2e-3)
    assert (result.feasible, result.nfev) == (True, 8000)


def test_each_method_honours_run_options(case, options):
    def solve(**overrides):
        return lehr.solve(case.problem, **options | overrides)

    for max_evals in (1, 3, 30):
        assert solve(max_evals=max_evals).nfev <= max_evals
    first = solve(max_evals=900, keep=3, chains=2, workers=1)
    workers = 2 if case.jit or not isinstance(case.problem, lehr.Function | lehr.Problem) else 1
    second = solve(max_evals=900, keep=3, chains=2, workers=workers, record=5)
    assert np.array_equal(first.history.current, second.history.current)
    assert [fun for _, fun in second.top] == pytest.approx([case.score(x) for x, _ in first.top])
    assert [f.row.best for f in second.frames] == pytest.approx(
        [case.score(f.best_x) for f in second.frames]
    )
    sign = case.problem._get_cost_sign()
    assert sign * solve(x0=first.x, max_evals=60).fun <= sign * first.fun
    assert solve(target=case.optimum + sign * 0.5, max_evals=30_000).stop == "target"
    assert solve(time_limit=0.02).stop == "time_limit"


@pytest.mark.parametrize("best_of", [1, 10])
def test_hill_climb_stops_at_local_optimum_that_annealing_escapes(best_of, jit):
    for seed in range(5):
        options = {"x0": 4, "step": 0.5, "jit": jit, "seed": seed}
        climb = lehr.maximize(waves, [(0, 10)], method=lehr.HillClimb(best_of), **options)
        assert (climb.fun, climb.stop) == (pytest.approx(5.162, abs=2e-3), "finished")
        assert (np.diff(climb.history.current) >= 0).all()
        assert lehr.maximize(waves, [(0, 10)], method="anneal", **options).fun > 16
        assert lehr.maximize(waves, [(0, 10)], **options).fun == pytest.approx(17)


def test_hill_climb_ends_when_no_move_improves():
    problem = Colouring(create_random_graph(60), 3)
    result = lehr.solve(problem, method="hill-climb", seed=0)
    assert result.stop == "finished"
    assert min(problem.delta(result.x, move) for move in np.ndindex(60, 3)) == 0


def test_hill_climb_rejects_zero_deltas():
    result = lehr.minimize(lambda x: 1.0, [(0, 1)], method="hill-climb")
    assert not result.history.acceptance.any()


def test_best_of_applies_best_sampled_move():
    function = RecordingFunction(waves)
    lehr.maximize(function, [(0, 10)], x0=3.7, step=0.05, method=lehr.HillClimb(20), max_evals=41)
    points = np.concatenate(function.points)
    assert np.abs(points[1:21] - 3.7).max() <= 0.05
    assert np.abs(points[21:] - max(points[:21], key=lambda x: waves([x]))).max() <= 0.05


@pytest.mark.parametrize("name", ["sampled climb", "genetic", "tempering"])
def test_result_is_independent_of_worker_processes(name):
    options = {"method": METHODS[name], "chains": 2, "max_evals": 600, "seed": 0}
    serial, parallel = (lehr.solve(CASES["waves"].problem, workers=n, **options) for n in (1, 2))
    assert np.array_equal(serial.history.current, parallel.history.current)


def test_restarts_sets_number_of_additional_starts():
    starts = []

    class StartCounter(OnesByDelta):
        def start(self, rng):
            starts.append(1)
            return super().start(rng)

    assert lehr.solve(StartCounter(), method=lehr.HillClimb(restarts=3)).stop == "finished"
    assert len(starts) == 4


def test_genetic_finds_global_optimum_for_every_seed():
    options = {"method": "genetic", "max_evals": 5500, "jit": True}
    assert (
        min(lehr.maximize(waves, [(0, 10)], seed=s, **options).fun for s in range(100)) > 17 - 1e-6
    )


def test_crossover_outperforms_mutation_alone():
    def solve(problem, rate, **options):
        method = lehr.Genetic(crossover_rate=rate)
        return np.mean(
            [lehr.solve(problem, method=method, seed=s, **options).fun for s in range(3)]
        )

    function = lehr.Function(rastrigin, [(-5, 4)] * 10)
    assert solve(function, 0.7, max_evals=10_000, jit=True) < solve(
        function, 0, max_evals=10_000, jit=True
    )
    tsp = lehr.TSP(np.random.default_rng(0).random((400, 2)))
    assert solve(tsp, 0.7, max_evals=8000) < solve(tsp, 0, max_evals=8000)


def test_message_reports_missing_crossover():
    assert "mutation alone" in lehr.solve(OnesByDelta(), method="genetic", max_evals=99).message
    assert "mutation" not in lehr.solve(CrossedOnes(), method="genetic", max_evals=99).message


def test_crossover_offspring_of_wrong_shape_is_rejected():
    class TruncatingCrossover(OnesByDelta):
        def crossover(self, a, b, rng):
            return a[1:]

    with pytest.raises(ValueError, match="its parents' shape"):
        lehr.solve(TruncatingCrossover(), method="genetic", jit=True)


def test_tempering_preserves_boltzmann_distribution_at_each_temperature():
    problem = VisitCounterByDelta(np.array([0.0, 1.0, 2.5, 0.5, 3.0, 1.5, 0.2, 4.0]), np.zeros(8))

    def discard_burn_in(status):
        problem.visits[:] *= status.nfev > 130_000

    method = lehr.Tempering(2, t_start=3, t_end=0.5)
    lehr.solve(problem, method=method, max_evals=200_000, callback=discard_burn_in, seed=0)
    weights = np.exp(-problem.energies / [[3], [0.5]])
    expected = (weights / weights.sum(axis=1, keepdims=True)).mean(axis=0)
    assert problem.visits / problem.visits.sum() == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(
    "create_method",
    [
        lambda: lehr.HillClimb(best_of=0),
        lambda: lehr.HillClimb(restarts=-1),
        lambda: lehr.Genetic(population=1),
        lambda: lehr.Genetic(crossover_rate=2),
        lambda: lehr.Tempering(replicas=1),
        lambda: lehr.Tempering(t_start=-1),
    ],
)
def test_invalid_settings_raise_value_error(create_method):
    with pytest.raises(ValueError, match="must be"):
        create_method()
