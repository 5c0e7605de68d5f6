"""Functions with constraints, against published optima and SciPy's local solver."""

import numpy as np
import pytest
from scipy import optimize
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint
from scipy.sparse import csr_array

import lehr
from examples.designs import DESIGNS


def evaluate_steep_plane(x):
    return 1e9 * (x[0] + x[1])


def test_feasible_point_outranks_any_infeasible_point(method, jit):
    options = {"method": method, "jit": jit, "seed": 0}
    result = lehr.minimize(
        evaluate_steep_plane, [(0, 1)] * 2, constraints=LinearConstraint([1, 1], 1), **options
    )
    assert result.feasible
    assert result.x.sum() >= 1 - 1e-12
    assert result.fun == pytest.approx(1e9, rel=5e-7)
    result = lehr.minimize(
        evaluate_steep_plane, [(0, 1)] * 2, constraints=LinearConstraint([1, 1], 3), **options
    )
    assert (result.feasible, result.success) == (False, False)
    assert result.violation == pytest.approx(1, abs=1e-4)


def evaluate_ellipsoid(x):
    return x[0] ** 2 + 2 * x[1] ** 2


@pytest.mark.parametrize(
    "constraints",
    [
        LinearConstraint([1, 1], 3, 3),
        LinearConstraint(csr_array([[1, 1], [1, 0]]), [3, -9], np.inf),
        NonlinearConstraint(lambda x: x[0] + x[1], 3, 8),
        {"type": "ineq", "fun": lambda x, minimum: x.sum() - minimum, "args": (3,)},
        [{"type": "eq", "fun": lambda x: np.array([x[0] * x[1] - 2, x[0] - 2 * x[1]])}, Bounds(0)],
    ],
)
def test_scipy_constraint_forms_are_accepted(constraints, jit):
    result = lehr.minimize(
        evaluate_ellipsoid, [(-5, 5)] * 2, constraints=constraints, jit=jit, seed=0
    )
    assert result.feasible
    assert result.x == pytest.approx([2, 1], abs=1e-5)


@pytest.mark.parametrize(
    ("name", "published"),
    [("pressure vessel", 6059.714335), ("spring", 0.012665233), ("welded beam", 1.724852)],
)
def test_engineering_designs_reach_published_optima(name, published):
    cost, bounds, options = DESIGNS[name]
    result = lehr.minimize(cost, bounds, seed=0, **options)
    assert result.fun == pytest.approx(published, rel=1e-6)
    assert max(options["constraints"].fun(result.x)) <= 1e-12


def test_infeasible_integer_values_do_not_exhaust_a_small_budget():
    cost, bounds, options = DESIGNS["pressure vessel"]
    results = [lehr.minimize(cost, bounds, max_evals=750, seed=s, **options) for s in range(60)]
    assert np.mean([result.fun for result in results]) < 1.08 * 6059.714335


@pytest.mark.parametrize("seed", range(10))
def test_random_convex_programs_match_slsqp(seed):
    rng = np.random.default_rng(seed)
    centre, rows = rng.normal(size=8) * 2, rng.normal(size=(7, 8))
    constraints = [LinearConstraint(rows[:5], ub=1), LinearConstraint(rows[5:], 0.1, 0.1)]
    problem = {"bounds": [(-1, 1)] * 8, "constraints": constraints}

    def distance(x):
        return np.sum((x - centre) ** 2)

    expected = optimize.minimize(distance, np.zeros(8), method="SLSQP", tol=1e-12, **problem)
    result = lehr.minimize(distance, max_evals=500, seed=0, **problem)
    assert result.feasible
    assert result.fun == pytest.approx(expected.fun, rel=1e-6)


def test_nan_constraint_value_is_a_violation():
    positive = {"type": "ineq", "fun": lambda x: np.nan if x[0] < 1 else 1.0}
    result = lehr.minimize(evaluate_ellipsoid, [(-5, 5)] * 2, constraints=positive, seed=0)
    assert result.x == pytest.approx([1, 0], abs=1e-3)


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (lambda x: x[0], "a constraint must be"),
        ({"type": "less", "fun": evaluate_ellipsoid}, "'eq' or 'ineq'"),
        ({"type": "ineq", "fun": lambda x: x[0] > 1}, "must return numbers"),
        (LinearConstraint([1, 1, 1], 0), "3 columns for 2"),
        (NonlinearConstraint(evaluate_ellipsoid, 2, 1), "lb <= ub"),
        (NonlinearConstraint(evaluate_ellipsoid, [0, 0], 1), "do not match"),
    ],
)
def test_invalid_constraint_raises(constraints, message):
    with pytest.raises((TypeError, ValueError), match=message):
        lehr.minimize(evaluate_ellipsoid, [(-5, 5)] * 2, constraints=constraints)
