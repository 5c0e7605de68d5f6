"""What `method="auto"` adds for functions."""

import os
import time

import numpy as np
import pytest

import lehr
from lehr.problems.function.auto.search import Auto
from tests.support.toys import RecordingFunction, rastrigin, rosenbrock

RNG = np.random.default_rng(7)
SHIFT, ROTATION = RNG.uniform(-3, 3, 1000), np.linalg.qr(RNG.normal(size=(8, 8)))[0]
CENTRES = RNG.uniform(-4, 4, (30, 8))


def evaluate_separable(x):
    return rastrigin(x - SHIFT[: len(x)])


def evaluate_rosenbrock(x):
    return rosenbrock(x - SHIFT[: len(x)])


def evaluate_rotated_nonsmooth(x):
    return np.abs(ROTATION @ (x - SHIFT[:8])) @ np.logspace(0, 2, 8)


def evaluate_multimodal(x):
    return np.min(np.arange(30) + np.sum((x - CENTRES) ** 2, axis=1))


@pytest.mark.parametrize(
    ("function", "max_evals", "part"),
    [
        (evaluate_separable, 4000, "jumps"),
        (evaluate_rosenbrock, 1500, "polish"),
        (evaluate_rotated_nonsmooth, 12_000, "population"),
        (evaluate_multimodal, 8000, "restarts"),
    ],
)
def test_excluding_a_part_lowers_the_success_count(function, max_evals, part):
    def count_successes(method):
        options = {"method": method, "max_evals": max_evals, "target": 1e-6}
        runs = (lehr.minimize(function, [(-5, 5)] * 8, seed=seed, **options) for seed in range(8))
        return sum(result.stop == "target" for result in runs)

    success_count = count_successes("auto")
    assert success_count >= 6
    assert count_successes(Auto(frozenset({part}))) < success_count


def test_sphere_with_1000_variables_reaches_target():
    def evaluate_sphere(x):
        return np.sum((x - SHIFT) ** 2)

    assert (
        lehr.minimize(evaluate_sphere, [(-5, 5)] * 1000, target=1e-9, max_evals=20_000).stop
        == "target"
    )


def test_diagonal_covariance_solves_ill_conditioned_cone():
    weights = np.logspace(0, 3, 110)

    def evaluate_cone(x):
        return np.linalg.norm(weights * (x - SHIFT[:110]))

    options = {"method": Auto(frozenset({"polish", "jumps"})), "target": 1e-3, "seed": 0}
    assert lehr.minimize(evaluate_cone, [(-5, 5)] * 110, **options).stop == "target"


@pytest.mark.parametrize("seed", range(5))
def test_evaluations_respect_bounds_and_integrality(seed):
    rng = np.random.default_rng(seed)
    low, is_integer = rng.integers(1, 5, 6) + 0.3, np.arange(6) < 2
    high, slope = low + 10 ** rng.uniform(0.3, 6, 6), rng.normal(size=6)
    function = RecordingFunction(lambda x: slope @ np.log(x) + np.sin(x).sum())
    options = {
        "integrality": is_integer,
        "log": rng.random(6) < 0.5,
        "max_evals": 5000,
        "seed": seed,
    }
    lehr.minimize(function, np.column_stack([low, high]), **options)
    points = np.array(function.points)
    assert ((low <= points) & (points <= high)).all()
    assert (points[:, is_integer] % 1 == 0).all()


def test_final_polish_reaches_a_local_minimum():
    def evaluate_rotated_rastrigin(x):
        return rastrigin(ROTATION @ x)

    result = lehr.minimize(evaluate_rotated_rastrigin, [(-5, 4)] * 8, max_evals=2000, seed=0)
    assert all(
        evaluate_rotated_rastrigin(result.x + step) > result.fun
        for step in 1e-4 * np.r_[ROTATION, -ROTATION]
    )


@pytest.mark.parametrize("budget", [{"max_evals": 80}, {"time_limit": 60}])
def test_slow_objective_distributes_batches_to_processes(budget, tmp_path):
    def evaluate_slowly(x):
        time.sleep(0.011)
        (tmp_path / str(os.getpid())).touch()
        return evaluate_separable(x)

    def have_all_processes_run(status):
        return "time_limit" in budget and len(list(tmp_path.iterdir())) == 3

    options = {"seed": 0, "callback": have_all_processes_run, **budget}
    distributed = lehr.minimize(evaluate_slowly, [(-5, 5)] * 8, workers=2, **options)
    assert len(list(tmp_path.iterdir())) == 3
    if "max_evals" in budget:
        assert np.array_equal(
            distributed.x, lehr.minimize(evaluate_separable, [(-5, 5)] * 8, **options).x
        )
