"""Under jit=True, a new value of a captured variable is used without new machine code."""

from typing import NamedTuple

import numpy as np
import pytest
from numba.core import event

import lehr
from tests.support.toys import Ones

BOUNDS = [(-50, 50)]
GLOBAL_CENTRE = 0.0


class Centre(NamedTuple):
    sign: np.int8
    magnitudes: np.ndarray


def find_minimum(f, **options):
    """The minimiser, and whether anything was compiled for it."""
    with event.install_recorder("numba:compile") as recorder:
        result = lehr.minimize(f, BOUNDS, jit=True, seed=0, max_evals=300, **options)
    return pytest.approx(result.x[0], abs=1e-5), bool(recorder.buffer)


def capture_in_helper(centre):
    def compute_offset(x):
        return x[0] - centre

    return lambda x: compute_offset(x) ** 2


def capture_array(centre):
    table = np.full((2 + centre, 4), float(centre))[:, ::2]
    return lambda x: (x[0] - table.mean()) ** 2


def capture_named_tuple(centre):
    data = Centre(np.int8(-1), np.array([-centre]))
    return lambda x: (x[0] - data.sign * data.magnitudes[0]) ** 2


BUILDERS = {
    "integer": lambda centre: lambda x: (x[0] - centre) ** 2,
    "helper": lambda centre: capture_in_helper(float(centre)),
    "array": capture_array,
    "named tuple": capture_named_tuple,
    "comprehension": lambda centre: lambda x: sum([(value - centre) ** 2 for value in x]),
    "default": lambda centre: lambda x, c=centre: (x[0] - c) ** 2,
    "keyword default": lambda centre: lambda x, *, c=centre: (x[0] - c) ** 2,
}


@pytest.mark.parametrize("kind", BUILDERS)
def test_closure_values_need_no_compilation(kind):
    assert find_minimum(BUILDERS[kind](1)) == (1, True)
    for centre in (2, 30, 7):
        assert find_minimum(BUILDERS[kind](centre)) == (centre, False)


def test_global_needs_no_compilation_after_its_first_change(monkeypatch):
    for centre, is_compiled in [(1.0, True), (1.0, False), (2.0, True), (3.0, False), (1.0, False)]:
        monkeypatch.setitem(globals(), "GLOBAL_CENTRE", centre)
        assert find_minimum(lambda x: (x[0] - GLOBAL_CENTRE) ** 2) == (centre, is_compiled)


def test_closures_of_one_function_have_separate_captures():
    def build_constraint(sign, bound):
        return {"type": "ineq", "fun": lambda x: sign * (x[0] - bound)}

    for low in (3.0, 4.0):
        constraints = [build_constraint(1, low), build_constraint(-1, 9.0)]
        minimiser, is_compiled = find_minimum(lambda x: x[0], constraints=constraints)
        assert (minimiser, is_compiled) == (low, low == 3)


def test_nested_run_does_not_change_the_values_of_the_outer_run():
    def solve_inner(status):
        assert find_minimum(BUILDERS["integer"](9))[0] == 9

    assert find_minimum(BUILDERS["integer"](5), callback=solve_inner)[0] == 5


def test_heterogeneous_tuple_index_is_compiled_as_constant():
    def build_objective(index):
        return lambda x: (x[0] - (2, 3.5)[index]) ** 2

    outcomes = [find_minimum(build_objective(index)) for index in (0, 1, 0)]
    assert outcomes == [(2, True), (3.5, True), (2, False)]


def test_problem_methods_take_closure_values_as_data():
    def build_problem(count):
        class TargetCount(Ones):
            def cost(self, state):
                return abs(state.sum() - count)

        return TargetCount()

    lehr.solve(build_problem(3), jit=True, max_evals=500)
    with event.install_recorder("numba:compile") as recorder:
        assert lehr.solve(build_problem(9), jit=True, max_evals=500, seed=0).x.sum() == 9
    assert not recorder.buffer
