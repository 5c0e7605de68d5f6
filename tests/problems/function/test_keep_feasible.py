"""`f` is never called outside a constraint that has `keep_feasible=True`."""

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

import lehr
from tests.support.toys import RecordingFunction

TRIANGLE = LinearConstraint([[1, 1]], ub=1, keep_feasible=True)
SQUARE = [(0, 1)] * 2


def compute_negative_area(x):
    if x[0] + x[1] > 1:
        raise ValueError("called outside the constraint")
    return -x[0] * x[1]


@pytest.mark.parametrize("x0", [None, (1, 1)])
def test_the_optimum_on_the_boundary_is_accurate(x0, method, jit):
    options = {"constraints": TRIANGLE, "x0": x0, "method": method, "jit": jit, "seed": 0}
    result = lehr.minimize(compute_negative_area, SQUARE, **options)
    assert result.feasible
    assert result.fun == pytest.approx(-0.25, abs=1e-9 if method == "auto" else 1e-2)


@pytest.mark.parametrize("method", ["hill-climb", "genetic", "tempering"])
def test_no_method_calls_the_objective_outside(method):
    options = {"constraints": TRIANGLE, "method": method, "max_evals": 2000, "keep": 3, "seed": 0}
    assert lehr.minimize(compute_negative_area, SQUARE, **options).feasible


def test_a_plot_does_not_call_the_objective_outside():
    function = RecordingFunction(np.prod)
    lehr.plot(lehr.maximize(function, SQUARE, constraints=TRIANGLE, max_evals=50))
    assert len(function.points) > 50
    assert np.sum(function.points, axis=1).max() <= 1


@pytest.mark.parametrize(("size", "radius"), [(2, 1.0), (2, 1e-5), (8, 1e-2)])
def test_a_small_curved_region_is_found_and_searched(size, radius):
    center, function = np.linspace(1, 2, size), RecordingFunction(np.sum)
    ball = NonlinearConstraint(
        lambda x: np.sum((x - center) ** 2), -np.inf, radius**2, keep_feasible=True
    )
    result = lehr.minimize(function, [(-5, 5)] * size, constraints=ball, max_evals=2000, seed=0)
    assert max(map(ball.fun, function.points)) <= radius**2
    assert (center.sum() - result.fun) / radius == pytest.approx(size**0.5, rel=1e-5)


def test_keep_feasible_applies_per_component():
    function = RecordingFunction(np.sum)
    constraint = Bounds([0.3, 0.6], 1, keep_feasible=[True, False])
    result = lehr.minimize(function, SQUARE, constraints=constraint, max_evals=1000, seed=0)
    assert result.x == pytest.approx([0.3, 0.6], abs=1e-6)
    min_coordinates = np.min(function.points, axis=0)
    assert min_coordinates[0] >= 0.3
    assert min_coordinates[1] < 0.6


def test_an_equality_is_unaffected_as_in_scipy():
    line = LinearConstraint([[1, 1]], 1, 1, keep_feasible=True)
    result = lehr.maximize(np.prod, SQUARE, constraints=line, max_evals=500, seed=0)
    assert result.fun == pytest.approx(0.25)


def test_empty_feasible_region_raises():
    function = RecordingFunction(np.sum)
    with pytest.raises(ValueError, match=r"keep_feasible=True.*minimum violation is 1,"):
        lehr.minimize(function, SQUARE, constraints=LinearConstraint([1, 1], 3, 4, True))
    assert not function.points
