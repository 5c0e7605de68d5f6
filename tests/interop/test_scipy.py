"""lehr's `dual_annealing`, compared with SciPy's."""

import inspect
from unittest.mock import Mock

import numpy as np
import pytest
from scipy import optimize

from benchmarks.compatibility_scipy import CHECKS
from lehr.interop.scipy import dual_annealing
from tests.support.toys import RecordingFunction, rastrigin, rosenbrock

BOUNDS = [(-5.12, 4.0)] * 4
SEARCHES = {
    "default": {},
    "no_local_search": {"no_local_search": True},
    "minimizer": {"minimizer_kwargs": {"method": "Nelder-Mead"}},
    "callback": {"callback": lambda x, value, context: None},
    "tuned": {"initial_temp": 1000.0},
    "tuned_minimizer": {"visit": 2.5, "minimizer_kwargs": {"method": "Powell"}},
}


@pytest.fixture(params=SEARCHES.values(), ids=SEARCHES.keys())
def options(request):
    return {"maxiter": 40, "rng": 0, **request.param}


def add_constraint(options, constraint):
    return {**options, "minimizer_kwargs": {"constraints": constraint}}


@pytest.mark.parametrize(
    "implementation", [dual_annealing, optimize.dual_annealing], ids=["lehr", "scipy"]
)
@pytest.mark.parametrize("check", CHECKS)
def test_documented_behaviour(check, implementation):
    check(implementation)


def test_signature_matches_scipy():
    def list_parameters(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    expected = [*list_parameters(optimize.dual_annealing)[:14], ("seed", None)]
    assert list_parameters(dual_annealing) == expected


@pytest.mark.parametrize("no_local_search", [False, True])
@pytest.mark.parametrize("function", [rastrigin, rosenbrock])
def test_accuracy_is_no_worse_than_scipy(function, no_local_search):
    actual, reference = (
        implementation(function, BOUNDS[:2], no_local_search=no_local_search, rng=1)
        for implementation in (dual_annealing, optimize.dual_annealing)
    )
    assert actual.fun <= reference.fun + 1e-10


@pytest.mark.parametrize("seeding", [{"rng": 2}, {"seed": 2}])
def test_tuned_call_reproduces_scipy(seeding):
    actual, reference = (
        implementation(rastrigin, BOUNDS, maxiter=30, accept=-50.0, **seeding)
        for implementation in (dual_annealing, optimize.dual_annealing)
    )
    np.testing.assert_equal(dict(actual), dict(reference))


@pytest.mark.parametrize("maxfun", [1, 2, 17, 100])
def test_maxfun_is_a_hard_limit(options, maxfun):
    function = RecordingFunction(rastrigin)
    result = dual_annealing(function, BOUNDS, maxfun=maxfun, **options)
    assert result.nfev == len(function.points) <= maxfun
    assert result.fun == pytest.approx(min(map(rastrigin, function.points)))
    assert not result.success
    assert "function call" in result.message[0]


def test_calls_stay_within_bounds_which_may_be_equal(options):
    function = RecordingFunction(lambda x: (x[0] - 9) ** 2 + (x[1] - x[2]) ** 2)
    result = dual_annealing(function, [(0, 1), (2, 2), (0, 5)], **options)
    assert result.x == pytest.approx([1, 2, 2], abs=0.05)
    assert np.array_equal(np.clip(function.points, [0, 2, 0], [1, 2, 5]), function.points)


def test_all_variables_may_be_fixed(options):
    result = dual_annealing(rosenbrock, [(1, 1)] * 2, **options)
    assert (list(result.x), result.fun, result.success) == ([1, 1], 0, True)


def test_nan_at_x0_is_not_the_result(options):
    result = dual_annealing(
        lambda x: x[0] ** 2 if x[0] < 1 else np.nan, [(-2, 2)], x0=[1.5], **options
    )
    assert result.fun < 0.01


def test_objective_may_overwrite_its_argument(options):
    def overwrite_argument(x):
        x -= 1
        return x @ x

    result = dual_annealing(overwrite_argument, BOUNDS, **options)
    assert result.fun == overwrite_argument(result.x.copy())


def test_x0_outside_bounds_is_rejected(options):
    with pytest.raises(ValueError, match=r"x0\[0\] = 3 is outside"):
        dual_annealing(rastrigin, [(0, 1)], x0=[3], **options)


def test_constraints_hold_in_result_and_callback(options):
    callback = Mock(return_value=None)
    options = add_constraint(options, {"type": "ineq", "fun": lambda x: x[0] - 0.5})
    result = dual_annealing(lambda x: x @ x, BOUNDS[:2], **{**options, "callback": callback})
    assert result.success
    assert result.x == pytest.approx([0.5, 0], abs=0.1)
    assert min(call.args[0][0] for call in callback.call_args_list) >= 0.5 - 1e-9


@pytest.mark.parametrize("tuning", [{}, {"visit": 2.5}])
def test_objective_is_not_called_outside_keep_feasible_constraints(tuning):
    function = RecordingFunction(lambda x: -x[0] * x[1])
    constraint = optimize.LinearConstraint([[1, 1]], ub=1, keep_feasible=True)
    minimizer_kwargs = {
        "method": "trust-constr",
        "constraints": constraint,
        "options": {"maxiter": 20},
    }
    result = dual_annealing(function, [(0, 1)] * 2, (), 10, minimizer_kwargs, rng=0, **tuning)
    assert result.fun == pytest.approx(-0.25)
    assert result.nfev == len(function.points)
    assert np.sum(function.points, axis=1).max() <= 1


def test_infeasible_result_has_success_false(options):
    options = add_constraint(options, {"type": "ineq", "fun": lambda x: x[0] - 2})
    result = dual_annealing(rastrigin, [(0, 1)], **{**options, "maxiter": 5})
    assert not result.success
    assert "No feasible point" in result.message[0]


def test_callback_does_not_change_the_search():
    unobserved, observed = (
        dual_annealing(rastrigin, BOUNDS, maxiter=40, rng=0, callback=callback)
        for callback in (None, lambda x, value, context: None)
    )
    np.testing.assert_equal(dict(unobserved), dict(observed))


def test_jac_converges_within_a_budget_too_small_for_finite_differences():
    minimizer_kwargs = {"method": "L-BFGS-B", "jac": optimize.rosen_der}
    result = dual_annealing(
        rosenbrock,
        [(-2, 2)] * 30,
        minimizer_kwargs=minimizer_kwargs,
        maxfun=600,
        x0=np.zeros(30),
        rng=0,
    )
    assert result.fun < 1e-6


def test_complex_step_derivatives_are_supported():
    minimizer_kwargs = {"method": "BFGS", "jac": "cs"}
    result = dual_annealing(
        rosenbrock, BOUNDS[:2], maxiter=5, minimizer_kwargs=minimizer_kwargs, rng=0
    )
    assert result.fun < 1e-10
    assert result.njev > 0


def test_jac_true_is_rejected_by_name():
    with pytest.raises(ValueError, match=r"minimizer_kwargs\['jac'\]"):
        dual_annealing(rastrigin, BOUNDS, minimizer_kwargs={"jac": True})
