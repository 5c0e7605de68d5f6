"""The `rng` passed to moves."""

import pickle

import numba
import numpy as np
import pytest
from scipy import stats

from lehr.backends.numba.dispatch import register_pending_jitables
from lehr.core.stream import create_stream


def create_seeded_stream(compiled=False):
    return create_stream(np.random.default_rng(0), compiled)


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        (lambda rng: rng.random(), stats.uniform()),
        (lambda rng: rng.uniform(-2, 5), stats.uniform(-2, 7)),
        (lambda rng: rng.normal(3, 0.5), stats.norm(3, 0.5)),
        (lambda rng: rng.integers(-3, 4) + rng.random(), stats.uniform(-3, 7)),
        (lambda rng: rng.integers(4, endpoint=True) + rng.random(), stats.uniform(0, 5)),
    ],
)
def test_draws_follow_expected_distribution(draw, distribution):
    rng = create_seeded_stream()
    assert stats.kstest([draw(rng) for _ in range(20_000)], distribution.cdf).pvalue > 0.01


def draw_all_variants(rng, count):
    return (
        rng.random(),
        rng.random(count),
        rng.integers(0, 7, (2, count)),
        rng.integers(9),
        rng.integers(low=2, high=50, size=3),
        rng.uniform(size=(2, 2)),
        rng.uniform(np.zeros(2), 5.0),
        rng.normal(),
        rng.normal(loc=1.0, scale=np.ones(2)),
    )


def test_compiled_stream_matches_interpreted_stream():
    register_pending_jitables()
    compiled = numba.njit(draw_all_variants)(create_seeded_stream(compiled=True), 3)
    for actual, expected in zip(
        compiled, draw_all_variants(create_seeded_stream(), 3), strict=True
    ):
        assert actual == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("draw_count", [0, 1, 1024, 1500])
def test_pickling_preserves_stream_position(draw_count):
    rng = create_seeded_stream()
    rng.random(draw_count)
    assert np.array_equal(pickle.loads(pickle.dumps(rng)).random(2000), rng.random(2000))


def test_integers_rejects_empty_range():
    with pytest.raises(ValueError, match="low < high"):
        create_seeded_stream().integers(3, 3)
