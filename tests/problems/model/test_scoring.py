"""Random models, built both with lehr's expressions and with NumPy's arrays."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lehr
from lehr.backends.numba.kernel import Kernel
from lehr.backends.numba.loop_compiler import EMITTERS
from lehr.core.budget import Budget
from lehr.core.stream import create_stream
from lehr.problems.model.lowering import FIRST_VARIABLE
from lehr.problems.model.operations import OPERATIONS


def convert_to_numeric(a):
    """NumPy adds booleans as `or`."""
    return a * 1


def draw_table(constant, rng, *shape):
    return constant(rng.integers(-9, 9, shape) / rng.choice([1, 4]))


def convert_to_index(a, length):
    return np.floor(convert_to_numeric(a)).astype(int) % length


def draw_axis(a, rng):
    return rng.choice([None, *range(-a.ndim, a.ndim)])


def compute_all_different(a, axis):
    if isinstance(a, np.ndarray):
        return np.diff(np.sort(a, axis), axis=-1 if axis is None else axis).all(axis)
    return a.all_different(axis)


def accumulate_finish_time(a, b, rng, constant):
    time = 0
    for value in [*a.ravel(), *b.ravel()][:9]:
        time = np.maximum(time, rng.integers(9)) + value
    return time


STEPS = [
    lambda a, b, rng, constant: convert_to_numeric(a) + b,
    lambda a, b, rng, constant: 3 - convert_to_numeric(a) - b,
    lambda a, b, rng, constant: convert_to_numeric(a) * b,
    lambda a, b, rng, constant: -convert_to_numeric(a) * rng.integers(-2, 3, a.shape),
    lambda a, b, rng, constant: a / 4,
    lambda a, b, rng, constant: a // (abs(b) + 1),
    lambda a, b, rng, constant: a % rng.choice([3, -3, 2.5, -0.75]),
    lambda a, b, rng, constant: convert_to_numeric(a) ** rng.choice([0, 1, 2, 3]),
    lambda a, b, rng, constant: np.floor(np.sqrt(abs(convert_to_numeric(a)))),
    lambda a, b, rng, constant: np.minimum(a, b),
    lambda a, b, rng, constant: np.clip(a, -1, b),
    lambda a, b, rng, constant: np.where(a, b, 2),
    lambda a, b, rng, constant: (a < b) | ~(a >= 1) & (b != 0),
    lambda a, b, rng, constant: (a == b) ^ (a > 0),
    lambda a, b, rng, constant: a.sum(draw_axis(a, rng), keepdims=rng.random() < 0.5),
    lambda a, b, rng, constant: a.max(draw_axis(a, rng)),
    lambda a, b, rng, constant: np.min(a, axis=draw_axis(a, rng)),
    lambda a, b, rng, constant: (a > 0).any(draw_axis(a, rng)),
    lambda a, b, rng, constant: sum(a.ravel()),
    lambda a, b, rng, constant: a[..., None],
    lambda a, b, rng, constant: a.T,
    lambda a, b, rng, constant: a.ravel()[::-2],
    lambda a, b, rng, constant: a.ravel()[rng.integers(-a.size, a.size, (4, 4))],
    lambda a, b, rng, constant: np.diff(np.roll(np.concatenate([a.ravel(), [5]]), 1)),
    lambda a, b, rng, constant: np.stack([a, a * 2], axis=-1),
    lambda a, b, rng, constant: convert_to_numeric(a) @ b.T,
    lambda a, b, rng, constant: draw_table(np.array, rng, 4, a.size) @ a.ravel(),
    lambda a, b, rng, constant: draw_table(constant, rng, 5, 3)[
        convert_to_index(a, 5), convert_to_index(b, 3)
    ],
    lambda a, b, rng, constant: draw_table(constant, rng, 4, 5, 2)[1:, convert_to_index(a, 5), 0],
    lambda a, b, rng, constant: draw_table(constant, rng, 4, 5)[convert_to_index(a, 4)][
        ..., convert_to_index(b, 5).max()
    ],
    lambda a, b, rng, constant: constant([[0, 3], [3, 1]])[
        convert_to_index(a, 2), convert_to_index(b, 2)
    ],
    lambda a, b, rng, constant: np.bincount(convert_to_index(a, 4).ravel(), minlength=4),
    lambda a, b, rng, constant: np.bincount(convert_to_index(a, 3).ravel(), b.ravel(), 4),
    lambda a, b, rng, constant: compute_all_different(
        convert_to_index(a[None], 7), draw_axis(a[None], rng)
    ),
    accumulate_finish_time,
]
CONDITIONS = [
    lambda a: a <= 1,
    lambda a: a.max() < 3,
    lambda a: ~(a.min() >= 0),
    lambda a: (a == 1) | (a > 2),
    lambda a: ((a != 1) & (a >= 0)).all(),
    lambda a: ~(a > 0).ravel()[:2].any(),
]


def build_expressions(pool, constant, script):
    """The cost, and a condition. Each step of the script is a function and a seed."""
    pool = list(pool)
    for step, seed in script:
        rng = np.random.default_rng(seed)
        a, b = pool[-1 - rng.integers(3)], pool[rng.integers(len(pool))]
        pool.append(step(a, b, rng, constant))
    rng = np.random.default_rng(len(script))
    cost = sum((array * rng.normal(size=array.shape)).sum() for array in pool[-3:])
    return cost, CONDITIONS[sum(seed for _, seed in script) % len(CONDITIONS)](pool[-1])


def create_variables():
    model = lehr.Model()
    variables = [
        model.integers("i", (4, 4), low=[-3, 0, 2, 2], high=[[4], [2], [9], [2]]),
        model.permutation("p", (2, 4)),
        model.permutation("q", 4),
        model.booleans("b", 4),
    ]
    return model, variables


def filter_valid_steps(script):
    """Drop the steps whose operands are incompatible or whose results are too large."""
    valid_steps = []
    for step in script:
        model, variables = create_variables()
        try:
            cost, condition = build_expressions(variables, model.constant, [*valid_steps, step])
        except (ValueError, IndexError):
            continue
        if condition.size < 300 and cost.node.max_value - cost.node.min_value < 1e7:
            valid_steps.append(step)
    return valid_steps


def run_random_walk(moves, state, rng, count):
    cost = violation = np.inf
    for _ in range(count):
        move, new_cost, new_violation = moves.try_move(state, rng, 0.0)
        if new_cost < np.inf and (cost == np.inf or rng.next() < 0.5):
            moves.accept_move(state, move)
            cost, violation = new_cost, new_violation
        else:
            moves.revert_move(state, move)
    return cost, violation


RANDOM_WALK = Kernel(run_random_walk).uncached


def test_every_operation_has_an_llvm_emitter():
    assert EMITTERS.keys() == OPERATIONS.keys()


@settings(max_examples=150)
@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 99)), min_size=2, max_size=7))
def test_incremental_score_matches_numpy_after_accepts_and_reverts(script):
    script, (model, variables) = filter_valid_steps(script), create_variables()
    cost, condition = build_expressions(variables, model.constant, script)
    model.minimize(cost)
    model.require(condition)
    space, generator = model._create_space(False, Budget(None, None)), np.random.default_rng(0)
    state, rng = space.create_state(generator), create_stream(generator, True)
    for _ in range(6):
        running_cost, running_violation = RANDOM_WALK(space.create_moves(), state, rng, 40)
        x = space.decode_state(state)
        expected_cost, expected_condition = build_expressions(x.values(), np.array, script)
        assert running_cost == pytest.approx(expected_cost, abs=1e-6)
        assert model.evaluate(cost, x) == pytest.approx(expected_cost, abs=1e-6)
        assert (running_violation == 0) == np.all(expected_condition)
        assert running_violation == pytest.approx(space.score(state).violation, abs=1e-6)
        assert np.array_equal(
            state.values[FIRST_VARIABLE:], space.encode_solution(x).values[FIRST_VARIABLE:]
        )
