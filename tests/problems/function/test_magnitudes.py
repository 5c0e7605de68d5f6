"""The optimum of a `Function` depends on neither its units, its offsets nor wide bounds."""

import json
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, NonlinearConstraint

import lehr

OPTIMUM = np.array([3.0, -2.0])
SCALES = st.sampled_from([1e-9, 1.0, 1e9])
WIDTHS = st.sampled_from([10.0, 1e9, 1e15, 1e30])
SEEDS = st.integers(0, 99)
OTHER_METHODS = ["anneal", "hill-climb", "genetic", "tempering"]

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered:RuntimeWarning:tests")


def evaluate_quadratic(x):
    return (x[0] - 3) ** 2 + (x[1] + 2) ** 2


def evaluate_rosenbrock(x):
    return 100 * (x[1] + 3 - (x[0] - 2) ** 2) ** 2 + (x[0] - 3) ** 2


def evaluate_nonsmooth(x):
    return abs(x[0] + x[1] - 1) + 3 * abs(x[0] - x[1] - 5) + 7


@pytest.mark.parametrize("x0", [None, (1, 1)])
@pytest.mark.parametrize("width", [1e15, sys.maxsize, sys.float_info.max])
def test_wide_bounds_keep_the_optimum(width, x0, jit):
    options = {"x0": x0, "jit": jit, "max_evals": 1000, "seed": 0}
    result = lehr.minimize(evaluate_quadratic, [(-width, width)] * 2, **options)
    assert result.x == pytest.approx(OPTIMUM, abs=1e-6)


@settings(max_examples=20)
@given(
    st.sampled_from([evaluate_quadratic, evaluate_rosenbrock, evaluate_nonsmooth]),
    SCALES,
    WIDTHS,
    WIDTHS,
    SEEDS,
)
def test_rescaling_and_widening_keep_the_optimum(function, scale, width, other_width, seed):
    bounds = scale * np.array([(0, width), (-other_width, other_width)])
    result = lehr.minimize(lambda x: function(x / scale), bounds, seed=seed)
    assert result.x / scale == pytest.approx(OPTIMUM, abs=1e-6)


@settings(max_examples=10)
@given(
    st.sampled_from([evaluate_quadratic, evaluate_nonsmooth]),
    st.sampled_from([1e4, -1e7, 1e9 + 0.5]),
    SEEDS,
)
def test_an_optimum_far_from_zero_is_resolved(function, shift, seed):
    result = lehr.minimize(lambda x: function(x - shift), [(-1e15, 1e15)] * 2, seed=seed)
    assert result.x - shift == pytest.approx(OPTIMUM, abs=1e-6)


@pytest.mark.parametrize("shift", [0, 10**9 + 7])
def test_integers_within_wide_bounds_are_exact(shift):
    bounds = [(-sys.maxsize, sys.maxsize)] * 2
    result = lehr.minimize(
        lambda x: evaluate_nonsmooth(x - shift), bounds, integrality=True, seed=0
    )
    assert (result.x - shift).tolist() == [3, -2]


@pytest.mark.parametrize("method", OTHER_METHODS)
@pytest.mark.parametrize("width", [1e15, 1e300])
def test_every_method_resolves_wide_bounds(method, width):
    options = {"method": method, "integrality": [True, False], "seed": 0}
    result = lehr.minimize(evaluate_quadratic, [(-width, width)] * 2, **options)
    assert result.x == pytest.approx(OPTIMUM, abs=1e-2)


def test_keep_separates_minima_within_wide_bounds():
    result = lehr.minimize(lambda x: (x[0] ** 2 - 4) ** 2, [(-1e15, 1e15)], keep=2, seed=0)
    assert sorted(x[0] for x, _ in result.top) == pytest.approx([-2, 2], abs=0.05)


def test_plot_limits_are_local_to_the_solution():
    result = lehr.minimize(evaluate_quadratic, [(-1e300, 1e300)] * 2, max_evals=500, seed=0)
    assert lehr.plot(result).axes[0].get_xlim() == pytest.approx((-27, 33))


def test_checkpoint_resumes_within_a_frame(tmp_path):
    options = {"bounds": [(-1e15, 1e15)] * 2, "max_evals": 900, "seed": 0}
    expected = lehr.minimize(evaluate_nonsmooth, **options)
    options["checkpoint"] = tmp_path / "run.lehr"
    lehr.minimize(evaluate_nonsmooth, callback=lambda status: status.nfev > 60, **options)
    assert lehr.minimize(evaluate_nonsmooth, **options).x.tolist() == expected.x.tolist()


def test_small_scale_equality_is_satisfied(jit):
    options = {"constraints": LinearConstraint([1, 1], 1e-9, 1e-9), "jit": jit, "seed": 0}
    for high in (1e-8, 1.0, 1e15):
        result = lehr.minimize(lambda x: x[0] + x[1], [(0, high)] * 2, max_evals=1000, **options)
        assert result.feasible
        assert result.fun == pytest.approx(1e-9, rel=1e-9, abs=0)


@settings(max_examples=30)
@given(st.sampled_from(["eq", "ineq"]), SCALES, SCALES, SCALES, WIDTHS, SEEDS)
def test_units_do_not_change_a_constrained_optimum(kind, scale, f_scale, g_scale, width, seed):
    disc = {"type": kind, "fun": lambda x: g_scale * (2 - np.sum((x / scale) ** 2))}
    bounds = [(-width * scale, width * scale)] * 2
    options = {"constraints": disc, "max_evals": 1500, "seed": seed}
    result = lehr.minimize(lambda x: f_scale * x.sum() / scale, bounds, **options)
    assert result.feasible
    assert result.x / scale == pytest.approx([-1, -1], abs=1e-5)


@pytest.mark.parametrize(("x_shift", "f_shift", "g_shift"), 1e9 * np.eye(3))
def test_offsets_do_not_change_a_constrained_optimum(x_shift, f_shift, g_shift):
    line = NonlinearConstraint(lambda x: np.sum(x - x_shift) + g_shift, 3 + g_shift, 3 + g_shift)
    bounds, options = [(x_shift - 9, x_shift + 9)] * 2, {"max_evals": 1500, "seed": 0}
    result = lehr.minimize(
        lambda x: evaluate_quadratic(x - x_shift) + f_shift, bounds, constraints=line, **options
    )
    assert result.feasible
    assert result.x - x_shift == pytest.approx([4, -1], abs=2e-3)
    assert np.sum(result.x - x_shift) == pytest.approx(3, abs=2e-6)


@settings(max_examples=15)
@given(st.sampled_from(["eq", "ineq"]), SCALES, SCALES, SEEDS)
def test_small_relative_violation_is_infeasible(kind, scale, g_scale, seed):
    sum_constraint = {"type": kind, "fun": lambda x: g_scale * (1e8 - x.sum() / scale)}
    bounds = scale * np.array([(60_000_000.01, 9e7), (4e7, 9e7)])
    result = lehr.minimize(np.sum, bounds, constraints=sum_constraint, max_evals=500, seed=seed)
    assert not result.feasible
    assert result.violation / g_scale == pytest.approx(0.01, rel=1e-4)


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9 / 7])
def test_equality_as_two_inequalities_is_satisfied(scale):
    def measure_excess(x):
        return scale * (0.3 * x[0] + 0.7 * x[1] - 1.1)

    pair = [NonlinearConstraint(measure_excess, *ends) for ends in ((0, np.inf), (-np.inf, 0))]
    result = lehr.minimize(
        evaluate_quadratic, [(-9, 9)] * 2, constraints=pair, max_evals=1500, seed=0
    )
    assert result.feasible
    assert result.x == pytest.approx(OPTIMUM + 1.6 / 0.58 * np.array([0.3, 0.7]), abs=1e-5)


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ("0.1*n <= 0.3", 3),
        ("0.1*n*1e20 = 0.3*1e20", 3),
        ("n*1e-15 < 4e-15", 3),
        ("0.7*n < 2.1", 2),
        ("2.1e9 > 0.7*n*1e9", 2),
    ],
)
def test_cli_constraints_tolerate_rounding_at_any_scale(constraint, expected, lehr_command):
    command = f'maximize n --int n=0:9 --subject-to "{constraint}" --json --max-evals 200'
    code, out, _ = lehr_command(command)
    assert (code, json.loads(out)["x"]) == (0, [expected])


def test_cli_prints_large_optimum_at_full_precision(lehr_command):
    out = lehr_command('minimize "(x - 1e9 - 0.5)^2" --var x=-1e308:1e308 --max-evals 2000')[1]
    assert dict(line.split(None, 1) for line in out.splitlines())["x"] == "1000000000.5"


MASKED = np.ma.array([1.0, 2.0], mask=[False, True])


@pytest.mark.parametrize(
    "options",
    [
        {"bounds": np.ma.array([MASKED, MASKED])},
        {"bounds": [(0, 1), MASKED]},
        {"x0": MASKED},
        {"step": MASKED},
        {"constraints": NonlinearConstraint(lambda x: x, 0, MASKED)},
    ],
)
def test_masked_argument_raises(options):
    with pytest.raises(ValueError, match="masked element"):
        lehr.minimize(evaluate_quadratic, **{"bounds": [(0, 5)] * 2, **options})


def test_masked_value_is_treated_as_nan(method):
    options = {"method": method, "x0": [3], "max_evals": 2000, "seed": 0}
    result = lehr.minimize(lambda x: 1 + np.ma.sqrt(x - 2)[0], [(0, 5)], **options)
    assert result.x == pytest.approx([2], abs=1e-2)
    defined = {"type": "ineq", "fun": lambda x: np.ma.masked_less(x, 2)}
    result = lehr.minimize(np.sum, [(0, 5)], constraints=defined, **options)
    assert result.x == pytest.approx([2], abs=1e-2)
