import itertools
import threading
import tracemalloc
import unittest

import dimod
import dimod.testing
import numpy as np
import pytest
from scipy import stats

from benchmarks.compatibility_dimod import (
    CHECKS,
    create_uncoupled_model,
    list_rows,
    sample_from_all_up,
)
from lehr.core import budget
from lehr.interop.dimod import Sampler, _DimodObjective
from lehr.problems.bqm.reads import _ReadStage
from lehr.runtime.parallel import threads


@dimod.testing.load_sampler_bqm_tests(Sampler)
class TestDimodConformance(unittest.TestCase):
    def test_sampler_api(self):
        dimod.testing.assert_sampler_api(Sampler())


def create_random_model(size, vartype="SPIN", is_real=False, seed=0):
    rng = np.random.default_rng(seed)
    biases = rng.normal(0, 1.5, (size, size)) if is_real else rng.integers(-2, 3, (size, size))
    return dimod.BQM(biases.diagonal(), np.triu(biases, 1), 0.25, vartype)


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_documented_behaviour_of_dwave_samplers(check):
    check(Sampler)


@pytest.mark.parametrize("randomize_order", [False, True])
@pytest.mark.parametrize("criteria", ["Metropolis", "Gibbs"])
@pytest.mark.parametrize(
    ("vartype", "is_real"), [("SPIN", False), ("SPIN", True), ("BINARY", False)]
)
def test_reads_follow_the_boltzmann_distribution(vartype, is_real, criteria, randomize_order):
    model, beta, read_count = create_random_model(5, vartype, is_real), 0.3, 16_000
    rule = {"proposal_acceptance_criteria": criteria, "randomize_order": randomize_order}
    states = np.array(list(itertools.product(sorted(model.vartype.value), repeat=5)))
    weights = np.exp(-beta * model.energies(states))
    samples = Sampler().sample(model, (beta, beta), read_count, 40, seed=0, **rule).record.sample
    counts = np.bincount((samples > 0) @ 2 ** np.arange(5)[::-1], minlength=32)
    assert stats.chisquare(counts, read_count * weights / weights.sum()).pvalue > 0.001


def test_spins_of_large_model_are_independent():
    values = sample_from_all_up(Sampler(), create_uncoupled_model(256, -1), [0.35], 64 * 300)
    batch_means = values.reshape(300, -1).mean(axis=1)
    assert batch_means.std() == pytest.approx(values.std() / 128, rel=0.25)


def test_spin_with_max_field_can_flip():
    for seed in range(20):
        model = dimod.BQM(-np.random.default_rng(seed).random((6, 6)), "SPIN")
        assert (sample_from_all_up(Sampler(), model, [0], 17) == -1).all()


def test_lanes_with_equal_initial_states_are_uncorrelated():
    model, batch_count = create_random_model(12), 2000
    start = {"initial_states": dict.fromkeys(range(12), 1), "initial_states_generator": "tile"}
    record = Sampler().sample(model, (0.1, 0.3), 64 * batch_count, 10, seed=0, **start).record
    for values in (record.energy, record.sample[:, 0]):
        pairs = np.corrcoef(values.reshape(batch_count, 64).T)[np.triu_indices(64, 1)]
        assert abs(pairs.mean()) < 0.003
        assert pairs.std() == pytest.approx(batch_count**-0.5, rel=0.1)


@pytest.mark.parametrize("read_count", [1, 16, 17, 150])
@pytest.mark.parametrize("is_real", [False, True])
def test_reads_reach_optimum_with_exact_energies(read_count, is_real):
    model = create_random_model(12, "BINARY", is_real).relabel_variables({0: "z", 5: ("a", 1)})
    samples = Sampler().sample(model, num_reads=read_count, seed=0)
    assert len(samples) == read_count
    dimod.testing.assert_sampleset_energies(samples, model, precision=10)
    assert samples.first.energy == pytest.approx(dimod.ExactSolver().sample(model).first.energy)


@pytest.mark.parametrize("model_type", [dimod.Float64BQM, dimod.DictBQM])
def test_unsorted_labels_keep_their_biases(model_type):
    model = model_type({2: 1.0, 0: -1.0, 1: 1.0}, {(2, 1): 0.25}, 0, "SPIN")
    assert Sampler().sample(model).first[:2] == ({0: 1, 1: -1, 2: -1}, -2.75)


@pytest.mark.parametrize("randomize_order", [False, True])
def test_samples_do_not_depend_on_worker_count(randomize_order):
    def sample(**options):
        options |= {"randomize_order": randomize_order, "num_sweeps": 300}
        return list_rows(Sampler().sample(create_random_model(60), (0.01, 0.1), 600, **options))

    assert sample(seed=1, workers=1) == sample(seed=1, workers=2) != sample(seed=2)


def test_reads_start_from_initial_states():
    model = create_random_model(4)
    initial_states = np.array([[1, 0, 0, 1], [0, 0, 1, 1], [1, 1, 1, 0]]), [3, 1, 0, 2]
    samples = Sampler().sample(model, num_sweeps=0, initial_states=initial_states)
    assert (samples.record.sample[:, initial_states[1]] == 2 * initial_states[0] - 1).all()
    assert len(Sampler().sample(model, num_reads=70, initial_states=initial_states)) == 70
    with pytest.raises(ValueError, match="mismatch"):
        Sampler().sample(model, initial_states={"unknown": 1})


def test_requested_schedule_is_applied():
    model = dimod.BQM(np.ones(200), {}, 0, "SPIN")

    def measure_up_fraction(**options):
        samples = Sampler().sample(model, num_reads=64, seed=0, **options)
        return np.mean(samples.record.sample > 0)

    assert measure_up_fraction(beta_range=(9, 0), beta_schedule_type="linear") == pytest.approx(
        0.5, abs=0.1
    )
    assert measure_up_fraction(beta_range=(0.01, 20), num_sweeps=1) == 0
    custom = {"beta_schedule_type": "custom", "beta_schedule": [9, 0.5], "num_sweeps_per_beta": 40}
    assert measure_up_fraction(**custom) == pytest.approx(1 / (1 + np.e), abs=0.02)


def test_time_limit_alone_returns_best_states():
    model = create_random_model(14)
    samples = Sampler().sample(model, num_reads=5, time_limit=0.2, seed=0)
    exact = np.sort(dimod.ExactSolver().sample(model).record.energy)
    assert samples.record.energy.tolist() == exact[:5].tolist()
    dimod.testing.assert_sampleset_energies(samples, model)


def test_time_limit_preserves_update_rule():
    model, options = create_random_model(14), {"num_reads": 20, "seed": 0, "randomize_order": True}
    expected = list_rows(Sampler().sample(model, **options))
    assert list_rows(Sampler().sample(model, time_limit=60, **options)) == expected


@pytest.mark.parametrize("sweep_count", [10, 10**6])
def test_reads_end_within_the_time_limit(sweep_count, monkeypatch):
    """On a clock that advances by a microsecond for each sweep."""
    completed_sweeps, step = [0], _ReadStage.step

    def count_sweeps(stage, index, chain, count, deadline):
        previous_count = int(chain.stats["evals"])
        step(stage, index, chain, count, deadline)
        completed_sweeps[0] += int(chain.stats["evals"]) - previous_count

    for module in (budget, threads):
        monkeypatch.setattr(module, "perf_counter", lambda: completed_sweeps[0] * 1e-6)
    monkeypatch.setattr(_ReadStage, "step", count_sweeps)
    model = create_uncoupled_model(2000, 1)
    samples = Sampler().sample(model, (1e-3, 30), 10**6, sweep_count, time_limit=0.02, workers=1)
    assert 64 <= len(samples) < 10**4
    assert completed_sweeps[0] <= 20_000
    assert (samples.record.energy == -2000).all()


def test_expired_time_limit_returns_first_batch_at_final_temperature():
    samples = Sampler().sample(
        create_uncoupled_model(50, 1), (1e-3, 30), 999, 10**6, time_limit=1e-9
    )
    assert samples.record.energy.tolist() == [-50] * 64


@pytest.mark.parametrize("workers", [1, 2])
def test_pending_reads_are_not_allocated(workers):
    model, options = create_random_model(100), {"num_sweeps": 1, "workers": workers}
    Sampler().sample(model, num_reads=64, **options)  # compiles the kernels
    tracemalloc.start()
    try:
        samples = Sampler().sample(
            model, num_reads=10**7, interrupt_function=lambda: True, **options
        )
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(samples) == 1
    assert peak_bytes < 4e6


@pytest.mark.parametrize("workers", [1, 2])
def test_keyboard_interrupt_stops_all_threads(workers, monkeypatch):
    step, thread_count = _ReadStage.step, threading.active_count()

    def interrupt_first_chain(stage, index, chain, count, deadline):
        if index == 0 and chain.stats["evals"]:
            raise KeyboardInterrupt
        step(stage, index, chain, count, deadline)

    monkeypatch.setattr(_ReadStage, "step", interrupt_first_chain)
    with pytest.raises(KeyboardInterrupt):
        Sampler().sample(create_random_model(500), num_reads=128, num_sweeps=10**6, workers=workers)
    assert threading.active_count() <= thread_count


def test_timed_search_decodes_states_as_int8():
    objective = _DimodObjective(create_random_model(3, "BINARY"), [0, 1, 2])
    space = objective._create_space(False, budget.Budget(None, None))
    values = space.decode_state(space.encode_solution([1, 0, 1]))
    assert (values.dtype, values.tolist()) == (np.int8, [1, 0, 1])


@pytest.mark.parametrize(
    "options",
    [
        {"time_limit": 0},
        {"workers": 0},
        {"beta_range": (1, np.inf)},
        {"beta_range": (1, np.nan)},
        {"beta_schedule": [], "beta_schedule_type": "custom"},
    ],
)
def test_invalid_options_raise_value_error(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Sampler().sample(create_random_model(3), **options)


def test_non_finite_bias_raises_value_error():
    with pytest.raises(ValueError, match="finite"):
        Sampler().sample_ising({0: np.nan}, {})
