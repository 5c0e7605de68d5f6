"""Properties of `Function` under every method."""

import math
from functools import partial

import numpy as np
import pytest
from scipy.optimize import Bounds

import lehr
from tests.support.toys import RecordingFunction, rastrigin, rosenbrock, waves

CENTRE = 1.0


def test_multimodal_maximum_is_found_for_every_seed():
    values = [lehr.maximize(waves, [(0, 10)], max_evals=300, seed=seed).fun for seed in range(50)]
    assert values == pytest.approx([17] * 50, abs=1e-6)


def test_result_and_history_report_maximized_values(method, jit):
    result = lehr.maximize(waves, [(0, 10)], method=method, jit=jit, seed=1)
    assert result.fun == waves(result.x) == pytest.approx(17, abs=1e-6)
    assert (result.stop, result.success, result.seed, result.top) == ("finished", True, 1, [])
    assert (np.diff(result.history.best) >= 0).all()
    assert (np.diff(result.history.nfev) > 0).all()
    assert result.history.best[-1] == pytest.approx(result.fun)


def evaluate_bounded_quadratic(x):
    if not (1 <= x[0] <= 4 and -2 <= x[1] <= 3):
        raise ValueError("x is outside the bounds")
    return (x[0] - 9) ** 2 + (x[1] + 9) ** 2


def test_evaluations_stay_within_bounds(method, jit):
    result = lehr.minimize(
        evaluate_bounded_quadratic, [(1, 4), (-2, 3)], method=method, jit=jit, seed=0
    )
    assert result.x == pytest.approx([4, -2], abs=1e-5)
    assert result.fun == pytest.approx(74, abs=1e-4)
    with pytest.raises(ValueError, match=r"x0\[0\] = 9 is outside"):
        lehr.minimize(
            evaluate_bounded_quadratic, [(1, 4), (-2, 3)], x0=(9, -9), method=method, jit=jit
        )


def evaluate_partial_parabola(x, value):
    return value if x[0] < 0 else (x[0] - 2) ** 2


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_non_finite_value_is_never_best(value, method, jit):
    options = {"args": value, "x0": -1, "method": method, "jit": jit, "seed": 0}
    assert lehr.minimize(evaluate_partial_parabola, [(-4, 4)], **options).x == pytest.approx(
        [2], abs=1e-3
    )
    with pytest.raises(ValueError, match="NaN or infinite at all"):
        lehr.minimize(evaluate_partial_parabola, [(-4, -1)], **options)


@pytest.mark.parametrize("max_evals", [1, 2, 3, 37, 500])
@pytest.mark.parametrize("chains", [1, 4])
def test_max_evals_is_never_exceeded(max_evals, chains, method):
    function = RecordingFunction(rosenbrock)
    options = {"max_evals": max_evals, "chains": chains, "method": method}
    result = lehr.minimize(function, [(-5, 5)] * 10, **options)
    assert result.nfev == len(function.points) == max_evals
    assert result.fun == min(map(rosenbrock, function.points))
    assert lehr.minimize(rosenbrock, [(-5, 5)] * 10, jit=True, **options).nfev <= max_evals


def test_constant_objective_and_fixed_variables(method, jit):
    options = {"method": method, "jit": jit, "seed": 0}
    assert lehr.minimize(lambda x: 3.0, [(0, 1)] * 2, **options).fun == 3
    result = lehr.minimize(evaluate_bounded_quadratic, [(2, 2), (-2, 3)], **options)
    assert result.x == pytest.approx([2, -2], abs=1e-5)
    result = lehr.minimize(evaluate_bounded_quadratic, [(2, 2), (1, 1)], **options)
    assert (result.fun, result.nfev) == (149, 1)


def test_changed_global_triggers_recompilation(monkeypatch):
    def parabola(x):
        return (x[0] - CENTRE) ** 2

    assert lehr.minimize(parabola, [(-5, 5)], jit=True).x == pytest.approx([1], abs=1e-6)
    monkeypatch.setitem(globals(), "CENTRE", 3.0)
    assert lehr.minimize(parabola, [(-5, 5)], jit=True).x == pytest.approx([3], abs=1e-6)


def test_compiled_objective_reads_array_mutated_between_runs():
    centre = np.array([1.0])
    problem = lehr.Function(lambda x: (x[0] - centre[0]) ** 2, [(-5, 5)])
    lehr.solve(problem, jit=True)
    centre[0] = -2
    assert lehr.solve(problem, jit=True).x == pytest.approx([-2], abs=1e-6)


class CustomError(Exception):
    pass


def index_out_of_range(x):
    return x[3] if x[0] > 0.9 else -x[0]


def raise_near_upper_bound(x):
    if x[0] > 0.9:
        raise CustomError("x[0] exceeds 0.9", x[0])
    return -x[0]


def test_objective_exceptions_propagate(method, jit):
    options = {"method": method, "jit": jit, "x0": [0, 0, 0], "seed": 0}
    with pytest.raises(IndexError):
        lehr.minimize(index_out_of_range, [(0, 1)] * 3, **options)
    with pytest.raises(CustomError) as caught:
        lehr.minimize(raise_near_upper_bound, [(0, 1)] * 3, **options)
    assert caught.value.args[1] > 0.9


def evaluate_and_overwrite(x):
    value = np.sum((x - 1) ** 2)
    x[:] = 99
    return value


def test_mutating_x_does_not_affect_the_run(method, jit):
    def callback(status):
        status.x[:] = 77

    result = lehr.minimize(
        evaluate_and_overwrite, [(-3, 3)] * 2, method=method, jit=jit, callback=callback, seed=0
    )
    assert result.x == pytest.approx([1, 1], abs=1e-3)


def test_points_retained_by_the_objective_are_not_mutated(method):
    retained = []
    lehr.minimize(
        lambda x: retained.append((x, x.copy())) or x @ x,
        [(-1, 1)] * 2,
        method=method,
        max_evals=300,
    )
    assert all(np.array_equal(*pair) for pair in retained)


def test_result_is_never_worse_than_x0(method, jit):
    options = {"method": method, "jit": jit, "max_evals": 50}
    assert lehr.minimize(rastrigin, [(-5, 4)] * 6, x0=np.zeros(6), **options).fun == 0


def test_keep_lists_distinct_maxima(jit):
    result = lehr.maximize(waves, [(0, 10)], keep=2, jit=jit, seed=0)
    assert sorted(x[0] for x, _ in result.top) == pytest.approx([np.pi / 2, 2.5 * np.pi], abs=0.05)
    assert [fun for _, fun in result.top] == sorted((waves(x) for x, _ in result.top), reverse=True)


def evaluate_shifted_sphere(x, centre, scale=1.0):
    return scale * np.sum((x - centre) ** 2)


def test_args_partial_and_scipy_bounds_are_accepted(jit):
    centre = np.array([0.5, -1.5])
    bounds = Bounds([-2, -2], 2)
    by_args = lehr.minimize(evaluate_shifted_sphere, bounds, args=(centre, 2.0), jit=jit)
    by_partial = lehr.minimize(partial(evaluate_shifted_sphere, centre=centre), bounds, jit=jit)
    assert by_args.x == pytest.approx(centre, abs=1e-6)
    assert by_partial.x == pytest.approx(centre, abs=1e-6)


def test_threads_share_array_arguments_safely():
    for centre in np.random.default_rng(0).uniform(-1, 1, (5, 30)):
        options = {"args": (centre,), "chains": 2, "max_evals": 40_000, "jit": True}
        assert lehr.minimize(evaluate_shifted_sphere, [(-2, 2)] * 30, **options).x == pytest.approx(
            centre, abs=1e-6
        )
    with pytest.raises(TypeError, match=r"args\[0\], a str"):
        lehr.minimize(lambda x, word: len(word), [(0, 1)], args="text", jit=True)


def evaluate_integer_point(x):
    if (x != np.rint(x)).any() or not (0 <= x[0] <= 1200 and x[1] == 7 and -3 <= x[2] <= 2):
        raise ValueError("x is not an integer point within the bounds")
    return (1200 - x[0]) + x[1] + (x[2] + 1) ** 2


def test_integer_variables_take_only_integer_values(method, jit):
    bounds = [(0, 1200), (7, 7), (-3, 2)]
    result = lehr.minimize(
        evaluate_integer_point, bounds, integrality=True, method=method, jit=jit, seed=0
    )
    assert (result.x.tolist(), result.fun) == ([1200, 7, -1], 7)


def test_mixed_integer_optimum_is_found(method):
    function = RecordingFunction(lambda x: (x[0] - 2.4) ** 2 + (x[1] - x[0] / 3) ** 2)
    options = {"integrality": [True, False], "method": method, "seed": 0}
    result = lehr.minimize(function, [(-0.5, 9.5), (-5, 5)], **options)
    assert result.x == pytest.approx([2, 2 / 3], abs=1e-4)
    assert {point[0] for point in function.points} <= set(range(10))


def test_log_scale_resolves_small_optimum(method):
    function = RecordingFunction(lambda x: (np.log10(x[0]) + 9) ** 2)
    result = lehr.minimize(function, [(1e-12, 1e3)], log=True, method=method, seed=0)
    assert result.x == pytest.approx([1e-9], rel=1e-3, abs=0)
    assert 1e-12 <= np.min(function.points) <= np.max(function.points) <= 1e3


@pytest.mark.parametrize(
    ("bounds", "options", "message"),
    [
        ([(3, 1)], {}, "reversed"),
        ([(0, math.inf)], {}, "finite"),
        ([(0, 1), (math.nan, 1)], {}, r"bounds\[1\] must be finite"),
        ((0, 1), {}, "pair for each variable"),
        ([], {}, "pair for each variable"),
        ([(0.2, 0.8)], {"integrality": True}, "contains no integer"),
        ([(0, 1)], {"log": True}, "must be positive"),
        ([(0, 1)], {"integrality": [True, False]}, "integrality"),
        ([(0, 1)], {"step": -1}, "step"),
        ([(0, 1)], {"x0": [0, 0]}, "x0 must have 1"),
        ([(0, 1)], {"x0": [0.5], "integrality": True}, "must be an integer"),
    ],
)
def test_invalid_argument_raises_before_any_evaluation(bounds, options, message):
    function = RecordingFunction(waves)
    with pytest.raises(ValueError, match=message):
        lehr.minimize(function, bounds, **options)
    assert not function.points


@pytest.mark.parametrize("returned", [None, "1", [1.0, 2.0], 1j])
def test_non_scalar_objective_value_raises(returned, jit):
    with pytest.raises(TypeError, match="must return one real number"):
        lehr.minimize(lambda x: returned, [(0, 1)], jit=jit)


def test_size_one_array_is_accepted_as_scalar(jit):
    assert lehr.minimize(lambda x: x**2 + 1, [(-1, 2)], jit=jit).fun == pytest.approx(1)


def test_compilation_error_message_is_short():
    def objective(x):
        return float(format(x[0], ".3f"))

    with pytest.raises(TypeError, match=r"(?s)float\(format.*leave out jit=True") as caught:
        lehr.minimize(objective, [(0, 1)], jit=True)
    assert len(str(caught.value).splitlines()) <= 4


@pytest.mark.parametrize(
    ("f", "bounds", "hint"),
    [
        (lambda a, k: a + k, [(0, 1)] * 2, r"lambda x: f\(\*x\)"),
        (lambda x: x - 1, [(0, 1)] * 2, "squared residuals"),
        (sum, ([0, 0, 0], [1, 2, 3]), r"zip\(lows, highs\)"),
    ],
)
def test_curve_fit_conventions_raise_with_hint(f, bounds, hint):
    with pytest.raises((TypeError, ValueError), match=hint):
        lehr.minimize(f, bounds)
