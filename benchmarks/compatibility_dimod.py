"""Documented behaviours of dwave-samplers' `SimulatedAnnealingSampler`, for any sampler class."""

import itertools
import math

import dimod
import numpy as np

TRIANGLE = dimod.BQM.from_ising({"a": 0.5}, {"ab": 1, "bc": -2, "ac": 1}, offset=3)


def list_rows(samples):
    """Sample sets themselves differ by their timing."""
    return samples.record.sample.tolist()


def assert_raises(error_type, sampler, **options):
    try:
        sampler.sample(TRIANGLE, **options)
    except error_type as error:
        return str(error)
    raise AssertionError(f"{options} did not raise {error_type.__name__}")


def sample_from_all_up(sampler, model, betas, read_count, **options):
    return sampler.sample(
        model,
        num_reads=read_count,
        seed=1,
        beta_schedule_type="custom",
        beta_schedule=betas,
        initial_states=dict.fromkeys(model.variables, 1),
        initial_states_generator="tile",
        **options,
    ).record.sample


def create_uncoupled_model(size, bias=0.0):
    return dimod.BQM(np.full(size, bias), {}, 0, "SPIN")


def check_positional_arguments(sampler_class):
    """All twelve options can be given by position"""
    options = {
        "beta_range": (0.1, 0.4),
        "num_reads": 30,
        "num_sweeps": 4,
        "num_sweeps_per_beta": 2,
        "beta_schedule_type": "linear",
        "seed": 5,
        "interrupt_function": None,
        "beta_schedule": None,
        "initial_states": {"a": 1, "b": -1, "c": 1},
        "initial_states_generator": "tile",
        "randomize_order": True,
        "proposal_acceptance_criteria": "Gibbs",
    }
    sampler = sampler_class()
    expected = list_rows(sampler.sample(TRIANGLE, **options))
    assert list_rows(sampler.sample(TRIANGLE, *options.values())) == expected
    assert options.keys() <= sampler.parameters.keys()


def check_properties(sampler_class):
    """`properties` lists the schedule types, and each sampler has its own `parameters`"""
    sampler = sampler_class()
    (key,) = sampler.parameters["beta_schedule_type"]
    assert sampler.properties[key] == ("linear", "geometric", "custom")
    sampler.parameters["extra"] = []
    assert "extra" in sampler.parameters
    assert "extra" not in sampler_class().parameters


def check_timing_info(sampler_class):
    """`info["timing"]` has three positive durations in nanoseconds"""
    timing = sampler_class().sample(TRIANGLE).info["timing"]
    assert timing.keys() == {"preprocessing_ns", "sampling_ns", "postprocessing_ns"}
    assert all(isinstance(duration, int) and duration > 0 for duration in timing.values())


def check_schedule_info(sampler_class):
    """`info` has the schedule type, and the range of beta that was given or chosen"""
    info = sampler_class().sample(TRIANGLE, (1, 2), beta_schedule_type="linear").info
    assert (info["beta_range"], info["beta_schedule_type"]) == ((1, 2), "linear")
    for sweep_count in (0, 1, 10):
        first, last = sampler_class().sample(TRIANGLE, num_sweeps=sweep_count).info["beta_range"]
        assert 0 < first < last < math.inf


def check_energies(sampler_class):
    """Samples keep the model's labels and variable type, and energies include its offset"""
    for model in (TRIANGLE, TRIANGLE.change_vartype("BINARY", inplace=False)):
        samples = sampler_class().sample(model, num_reads=20, seed=1)
        assert (len(samples), samples.vartype, samples.first.energy) == (20, model.vartype, -1.5)
        assert np.array_equal(samples.record.energy, model.energies(samples))


def check_empty_model(sampler_class):
    """A model without variables gives `num_reads` empty samples at its offset"""
    samples = sampler_class().sample(dimod.BQM({}, {}, 2.5, "SPIN"), (1, 2), num_reads=3)
    assert (samples.record.sample.shape, samples.record.energy.tolist()) == ((3, 0), [2.5] * 3)
    assert samples.info["beta_range"] == (1, 2)


def check_seed(sampler_class):
    """A seed repeats the samples; without one, NumPy's global generator chooses it"""

    def sample(seed):
        return list_rows(sampler_class().sample(TRIANGLE, (0.01, 0.02), 50, 3, seed=seed))

    assert sample(1) == sample(1) != sample(2)
    state = np.random.get_state()
    first = sample(None)
    np.random.set_state(state)
    assert sample(None) == first != sample(None)


def check_interpolated_schedules(sampler_class):
    """Linear and geometric schedules equal their custom forms, with `num_sweeps_per_beta`"""
    sampler, options = sampler_class(), {"num_reads": 200, "seed": 1}
    for name, interpolate in (("linear", np.linspace), ("geometric", np.geomspace)):
        named = options | {"beta_schedule_type": name, "num_sweeps": 6, "num_sweeps_per_beta": 2}
        betas = interpolate(0.01, 0.5, 3).repeat(2)
        custom = options | {"beta_schedule_type": "custom", "beta_schedule": betas}
        expected = list_rows(sampler.sample(TRIANGLE, **custom))
        assert list_rows(sampler.sample(TRIANGLE, (0.01, 0.5), **named)) == expected


def check_linear_schedule_without_range(sampler_class):
    """Without `beta_range`, a linear schedule still differs from the default one"""
    model, options = dimod.generators.ran_r(1, 30, seed=1), {"num_sweeps": 4, "seed": 1}
    linear = sampler_class().sample(model, beta_schedule_type="linear", **options)
    assert list_rows(linear) != list_rows(sampler_class().sample(model, **options))


def check_single_beta(sampler_class):
    """With one beta, the sweeps use the end of `beta_range`"""
    samples = sampler_class().sample(create_uncoupled_model(50, 1), (0, 30), 20, 1, seed=1)
    assert (samples.record.sample == -1).all()


def check_initial_states(sampler_class):
    """Initial states set the count of reads, and are tiled, truncated or extended at random"""
    sampler, rows = sampler_class(), [[1, -1, 1], [-1, -1, 1]]

    def sample(**options):
        samples = sampler.sample(
            TRIANGLE, num_sweeps=0, initial_states=(rows, ["a", "b", "c"]), seed=1, **options
        )
        return list_rows(samples)

    assert sample() == rows
    assert sample(num_reads=1) == rows[:1]
    assert sample(num_reads=71, initial_states_generator="tile") == (rows * 36)[:71]
    extended = sample(num_reads=99)
    assert (extended[:2], len(extended), len(set(map(tuple, extended)))) == (rows, 99, 8)
    assert_raises(ValueError, sampler, initial_states_generator="none")
    assert_raises(ValueError, sampler, initial_states={"a": 1})


def check_gibbs_rule(sampler_class):
    """One Gibbs sweep draws an uncoupled spin from its Boltzmann distribution"""
    for bias in (0.0, 0.5):
        model, options = create_uncoupled_model(1, bias), {"proposal_acceptance_criteria": "gibbs"}
        values = sample_from_all_up(sampler_class(), model, [1], 4000, **options)
        assert abs(values.mean() + math.tanh(bias)) < 0.06


def check_metropolis_rule(sampler_class):
    """A Metropolis sweep at beta 0 flips every spin"""
    model = dimod.BQM({0: -0.1, 1: -0.7, 2: -0.3}, {(0, 1): -0.6, (0, 2): -0.2}, 0, "SPIN")
    assert (sample_from_all_up(sampler_class(), model, [0], 70) == -1).all()


def check_rare_flips(sampler_class):
    """A flip that costs 12 temperatures is accepted at its Metropolis rate"""
    values = sample_from_all_up(sampler_class(), create_uncoupled_model(500, -6), [1], 12_800)
    assert 20 < np.count_nonzero(values < 0) < 62  # 39 are expected


def check_sequential_order(sampler_class):
    """A sweep visits the variables in the order of their labels"""
    # Each spin follows its predecessor, so only that order carries a flip along the whole chain.
    couplings = {(index, index + 1): index - 100 for index in reversed(range(99))}
    model = dimod.BQM.from_ising({0: 200}, couplings)
    assert (sample_from_all_up(sampler_class(), model, [50], 20) == -1).all()


def check_random_order(sampler_class):
    """With `randomize_order`, each read chooses its own spins, with replacement"""
    model = create_uncoupled_model(2, 1)
    values = sample_from_all_up(sampler_class(), model, [50], 4000, randomize_order=True)
    assert np.allclose(np.mean(values > 0, axis=0), 0.25, atol=0.03)
    assert len(np.unique(values[:32], axis=0)) == 3


def check_interrupt_function(sampler_class):
    """`interrupt_function` is called after each read; true or an exception ends the sampling"""
    sampler, calls = sampler_class(), itertools.count(1)
    samples = sampler.sample(TRIANGLE, num_reads=500, interrupt_function=lambda: next(calls) == 70)
    assert (len(samples), next(calls)) == (70, 71)
    assert len(sampler.sample(TRIANGLE, num_reads=9, interrupt_function=lambda: 1 / 0)) == 1


def check_type_errors(sampler_class):
    """An option of the wrong type raises a `TypeError` that names it"""
    for name in ("seed", "num_reads", "num_sweeps_per_beta", "interrupt_function"):
        for value in (2.5, "3"):
            assert f"'{name}'" in assert_raises(TypeError, sampler_class(), **{name: value})


def check_value_errors(sampler_class):
    """An option with a bad value raises a `ValueError` that names it"""
    custom = {"beta_schedule_type": "custom", "beta_schedule": [1, 2]}
    for expected, options in [
        ("'seed'", {"seed": -1}),
        ("'seed'", {"seed": 2**32}),
        ("'num_reads'", {"num_reads": 0}),
        ("'num_sweeps'", {"num_sweeps": -1}),
        ("'num_sweeps'", {"num_sweeps": 7, "num_sweeps_per_beta": 2}),
        ("'num_sweeps'", {**custom, "num_sweeps": 3}),
        ("'num_sweeps_per_beta'", {"num_sweeps_per_beta": 0}),
        ("'beta_range'", {"beta_range": (1,)}),
        ("'beta_range'", {"beta_range": (-1, 1)}),
        ("'beta_range'", {"beta_range": (0, 1)}),
        ("'beta_range'", {**custom, "beta_range": (1, 3)}),
        ("'beta_schedule'", {"beta_schedule": [1, 2]}),
        ("'beta_schedule'", {"beta_schedule_type": "custom"}),
        ("'beta_schedule'", {**custom, "beta_schedule": [-1, 1]}),
        ("type cubic not implemented", {"beta_schedule_type": "cubic"}),
        ("'initial_states_generator'", {"initial_states_generator": "other"}),
        ("proposal_acceptance_criteria", {"proposal_acceptance_criteria": "other"}),
    ]:
        assert expected in assert_raises(ValueError, sampler_class(), **options)


CHECKS = [function for name, function in list(globals().items()) if name.startswith("check_")]
