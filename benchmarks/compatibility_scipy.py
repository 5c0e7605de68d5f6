"""Behaviours of SciPy's `dual_annealing`. Each check takes the function under test."""

from unittest.mock import Mock

import numpy as np
import pytest
from scipy import optimize

BOUNDS = [(-5.12, 4.0)] * 2


def rastrigin(x):
    return np.sum(x * x - 10 * np.cos(2 * np.pi * x) + 10)


def compute_distance(x, a, b):
    return (x[0] - a) ** 2 + (x[1] - b) ** 2


def check_result_fields(dual_annealing):
    """The result is an `OptimizeResult` with the global minimum, and `nfev` counts the calls"""
    func = Mock(side_effect=rastrigin)
    result = dual_annealing(func, BOUNDS, maxiter=300, rng=0)
    assert isinstance(result, optimize.OptimizeResult)
    assert set(result) == {
        "x",
        "fun",
        "success",
        "status",
        "message",
        "nit",
        "nfev",
        "njev",
        "nhev",
    }
    assert result.fun == rastrigin(result.x) < 1e-10
    assert result.nfev == func.call_count


def check_maxiter(dual_annealing):
    """Reaching `maxiter` is a success, and sets `nit` and `message`"""
    result = dual_annealing(rastrigin, BOUNDS, maxiter=17, rng=0)
    assert (result.success, result.status, result.nit) == (True, 0, 17)
    assert result.message == ["Maximum number of iteration reached"]


def check_maxfun(dual_annealing):
    """Reaching `maxfun` is no success"""
    result = dual_annealing(rastrigin, BOUNDS, maxfun=90, no_local_search=True, rng=0)
    assert (result.success, result.status, result.nfev, result.nit) == (False, 0, 90, 22)
    assert result.message == ["Maximum number of function call reached during annealing"]


def check_args(dual_annealing):
    """`args` is unpacked from a tuple, a list, an array or a range"""
    for args in [(1, 2), [1, 2], np.array([1.0, 2.0]), range(1, 3)]:
        result = dual_annealing(compute_distance, BOUNDS, args, maxiter=10, rng=0)
        assert result.x == pytest.approx([1, 2], abs=1e-6)


def check_bounds_forms(dual_annealing):
    """`Bounds`, an array and a list of pairs give the same run"""
    forms = BOUNDS, np.array(BOUNDS), optimize.Bounds(*np.transpose(BOUNDS))
    results = [dual_annealing(rastrigin, bounds, maxiter=10, rng=0) for bounds in forms]
    assert len({(*result.x, result.nfev) for result in results}) == 1


def check_x0(dual_annealing):
    """`x0` is evaluated first, and the result is no worse"""
    points = []
    result = dual_annealing(
        lambda x: points.append(list(x)) or rastrigin(x), BOUNDS, x0=[0, 1], maxiter=1, rng=0
    )
    assert points[0] == [0, 1]
    assert result.fun <= 1


def check_seeding(dual_annealing):
    """Each form of `rng` and `seed` repeats a run, as does `np.random.seed`"""
    for make_options in [
        lambda: {"rng": 3},
        lambda: {"rng": np.random.default_rng(3)},
        lambda: {"rng": np.random.SeedSequence(3)},
        lambda: {"seed": 3},
        lambda: {"seed": np.random.RandomState(3)},
        lambda: np.random.seed(3) or {"seed": np.random},
        lambda: np.random.seed(3) or {},
    ]:
        first, second = (
            dual_annealing(rastrigin, BOUNDS, maxfun=9, no_local_search=True, **make_options())
            for _ in range(2)
        )
        assert np.array_equal(first.x, second.x)


def check_generator_advances(dual_annealing):
    """Two runs from one `Generator` differ"""
    rng = np.random.default_rng(0)
    first, second = (dual_annealing(rastrigin, BOUNDS, maxfun=2, rng=rng) for _ in range(2))
    assert first.fun != second.fun


def check_callback_minima(dual_annealing):
    """`callback` gets every new minimum, with `context` 0 under `no_local_search`"""
    values, callback = [], Mock(return_value=None)

    def func(x):
        values.append(rastrigin(x))
        return values[-1]

    dual_annealing(func, BOUNDS, maxiter=50, no_local_search=True, callback=callback, rng=0)
    expected = [(value, 0) for value in np.unique(np.minimum.accumulate(values))[-2::-1]]
    assert [call.args[1:] for call in callback.call_args_list] == expected
    assert all(rastrigin(call.args[0]) == call.args[1] for call in callback.call_args_list)


def check_callback_context(dual_annealing):
    """`context` tells minima of the annealing from those of the local search"""
    callback = Mock(return_value=None)
    result = dual_annealing(rastrigin, BOUNDS, maxiter=100, callback=callback, rng=0)
    assert {0, 1} <= {call.args[2] for call in callback.call_args_list} <= {0, 1, 2}
    assert callback.call_args.args[1] == result.fun


def check_callback_stop(dual_annealing):
    """A true return of `callback` stops the run at that minimum"""
    callback = Mock(side_effect=[None, False, True])
    result = dual_annealing(rastrigin, BOUNDS, callback=callback, x0=[3.5, 3.5], rng=0)
    assert (result.success, result.fun) == (False, callback.call_args.args[1])
    assert result.message == ["Callback function requested to stop early by returning True"]


def check_no_local_search(dual_annealing):
    """`no_local_search` calls no minimizer, and reaches 1e-4 on Rastrigin in 2 and 5 variables"""
    for bounds in (BOUNDS, BOUNDS[:1] * 5):
        method = Mock()
        result = dual_annealing(
            rastrigin, bounds, minimizer_kwargs={"method": method}, no_local_search=True, rng=0
        )
        assert result.fun < 1e-4
        assert (method.call_count, result.njev) == (0, 0)


def check_minimizer_methods(dual_annealing):
    """`minimizer_kwargs` takes the names of `minimize`'s methods, and refuses others"""
    for method in ("Nelder-Mead", "Powell", "BFGS", "TNC", "SLSQP"):
        result = dual_annealing(compute_distance, BOUNDS, (1, 2), 5, {"method": method}, rng=0)
        assert result.x == pytest.approx([1, 2], abs=1e-3)
    with pytest.raises(ValueError, match="Unknown solver"):
        dual_annealing(rastrigin, BOUNDS, minimizer_kwargs={"method": "absent"})


def check_custom_minimizer(dual_annealing):
    """A custom `method` gets `options` and `tol`, and its minimum is used"""

    def func(x):
        return -1.0 if list(x) == [1.25, 2.5] else rastrigin(x)

    def jump_to_target(fun, x0, target, tol, **unused):
        assert tol == 0.5
        return optimize.OptimizeResult(x=target, fun=fun(target))

    local = {"method": jump_to_target, "tol": 0.5, "options": {"target": np.array([1.25, 2.5])}}
    assert dual_annealing(func, BOUNDS, maxiter=5, minimizer_kwargs=local, rng=0).fun == -1


def check_jac(dual_annealing):
    """`jac` gets `args`, in place of those in `minimizer_kwargs`, and `njev` counts its calls"""
    jac = Mock(side_effect=lambda x, a, b: 2 * (x - [a, b]))
    result = dual_annealing(compute_distance, BOUNDS, (1, 2), 5, {"jac": jac, "args": (0,)}, rng=0)
    assert result.x == pytest.approx([1, 2])
    assert result.njev == jac.call_count > 0


def check_hess(dual_annealing):
    """`hess` and `hessp` get `args`, and `nhev` counts their calls"""
    for name, derivative in [
        ("hess", Mock(side_effect=lambda x, a, b: 2 * np.eye(2))),
        ("hessp", Mock(side_effect=lambda x, p, a, b: 2 * p)),
    ]:
        local = {"method": "Newton-CG", "jac": lambda x, a, b: 2 * (x - [a, b]), name: derivative}
        result = dual_annealing(compute_distance, BOUNDS, (1, 2), 5, local, rng=0)
        assert result.nhev == derivative.call_count > 0


def check_minimizer_bounds(dual_annealing):
    """The `bounds` of `minimizer_kwargs` reach the minimizer"""
    local = {"method": "CG", "bounds": BOUNDS}
    with pytest.warns(RuntimeWarning, match="cannot handle bounds"):
        dual_annealing(compute_distance, BOUNDS, (1, 2), 5, local, rng=0)


def check_tuning(dual_annealing):
    """`initial_temp`, `restart_temp_ratio`, `visit` and `accept` each change the run"""

    def find_minimum(**tuning):
        return dual_annealing(rastrigin, BOUNDS, maxiter=60, no_local_search=True, rng=0, **tuning)

    tuning = {"initial_temp": 30.0, "restart_temp_ratio": 0.1, "visit": 2.0, "accept": -900.0}
    results = [find_minimum(), *(find_minimum(**{name: tuning[name]}) for name in tuning)]
    assert len({result.fun for result in results}) == len(results)


def check_invalid_arguments(dual_annealing):
    """Invalid `bounds`, `x0` and `restart_temp_ratio` raise `ValueError`, with these messages"""
    for options, message in [
        ({"bounds": [(0, 1), (3, 2)]}, "Bounds are not consistent min < max"),
        ({"bounds": [(0, np.inf)]}, "Some bounds values are inf values or nan values"),
        ({"bounds": [(np.nan, 1)]}, "Some bounds values are inf values or nan values"),
        ({"x0": [0, 0, 0]}, "Bounds size does not match x0"),
        ({"restart_temp_ratio": 1}, "Restart temperature ratio has to be in range"),
    ]:
        with pytest.raises(ValueError, match=message):
            dual_annealing(rastrigin, **{"bounds": BOUNDS, **options})


def check_rng_and_seed(dual_annealing):
    """`rng` together with `seed` raises `TypeError`"""
    with pytest.raises(TypeError, match="multiple values"):
        dual_annealing(rastrigin, BOUNDS, rng=0, seed=0)


def check_no_finite_value(dual_annealing):
    """An objective that is never finite, or returns None, raises `ValueError`"""
    for value, message in [(np.inf, "NaN or"), (np.nan, "NaN or"), (None, "returning None")]:
        with pytest.raises(ValueError, match=message):
            dual_annealing(lambda x, value: value, BOUNDS, (value,), maxiter=10)


def check_infinite_region(dual_annealing):
    """A region in which the objective is infinite is avoided, even if `x0` is in it"""

    def func(x):
        return compute_distance(x, 1, 2) if x[0] > -3 else np.inf

    assert dual_annealing(func, BOUNDS, maxiter=20, x0=[-4, 0], rng=0).fun < 1e-10


CHECKS = [value for name, value in list(globals().items()) if name.startswith("check_")]
