"""Guided moves keep the state, the energy and the move log consistent with a full evaluation."""

from types import SimpleNamespace

import numpy as np
import pytest

import lehr
from examples.models.roster import build_roster, create_random_ward
from examples.models.seating import build_seating, create_random_wedding
from lehr.backends.numba.kernel import Kernel
from lehr.core.budget import Budget
from lehr.core.chain import create_stats
from lehr.core.states import copy_arrays
from lehr.core.stream import create_stream
from lehr.problems.model.guided_moves import ModelGuidance
from lehr.problems.model.lowering import COST, FIRST_VARIABLE


def build_one_hot_model():
    model, rng = lehr.Model(), np.random.default_rng(0)
    x, order = model.booleans("x", (4, 9, 3)), model.permutation("order", 5)
    model.require(x.sum(axis=2) == 1)
    model.require((x[:-1] == x[1:]).sum(axis=1) <= 6)
    model.require((order[:-1] < order[1:] + x[0, :4, 0]).all())
    model.require(x[:, 0] == x[:, 1])
    model.minimize((x * rng.random(x.shape)).sum())
    return model


def build_big_m_model():
    model = lehr.Model()
    x = model.integers("x", (3, 6), low=[[0], [1], [2]], high=[[2], [1], [3]])
    model.require(model.constant([0.1, 0.2, 1e18, 0.3])[x].sum(axis=0) <= 0.5)
    model.minimize(x.sum())
    return model


def apply_one_move(moves, state, replica, rng):
    move, _, _ = moves.try_move(state, rng, 0.0)
    if rng.next() < 0.5:
        moves.revert_move(state, move)
        return False
    moves.accept_move(state, move)
    moves.replay_move(replica, move)
    return True


APPLY_ONE_MOVE = Kernel(apply_one_move).uncached


@pytest.mark.parametrize(
    "model",
    [
        build_roster(*create_random_ward(5, 14)),
        build_seating(*create_random_wedding(24)),
        build_one_hot_model(),
        build_big_m_model(),
    ],
)
def test_random_walk_agrees_with_full_evaluation(model):
    space, generator = model._create_space(False, Budget(None, None)), np.random.default_rng(0)
    state, rng = space.create_state(generator), create_stream(generator, True)
    guidance = ModelGuidance(space.guide, keep=1)
    replica, stats = copy_arrays(state), create_stats(space.score(state), -np.inf)
    multipliers, memory = guidance.create_extension(state)
    multipliers.weights[:] *= generator.uniform(1, 3, len(multipliers.weights))
    multipliers.status["focus"] = 0.5
    chain = SimpleNamespace(stats=stats, extension=(None, multipliers, memory))
    moves = guidance.guide_moves(space.create_moves(), chain)
    elements = slice(
        moves.energy.first_element, moves.energy.first_element + len(multipliers.weights)
    )
    for _ in range(1500):
        before = state.values.copy()
        if APPLY_ONE_MOVE(moves, state, replica, rng):
            deltas = state.values - before
            expected = deltas[COST] + multipliers.weights @ deltas[elements]
            assert stats["energy_delta"] == pytest.approx(expected, abs=1e-9 * before.max())
        # `encode_solution` also checks the bounds and the permutations.
        rebuilt = space.encode_solution(space.decode_state(state))
        assert np.array_equal(state.values[FIRST_VARIABLE:], rebuilt.values[FIRST_VARIABLE:])
        assert np.array_equal(state.values[FIRST_VARIABLE:], replica.values[FIRST_VARIABLE:])
    assert multipliers.is_listed[state.values[elements] > 0].all()
    assert state.values[elements].sum() == pytest.approx(space.score(state).violation)
