"""A dimod sampler that replaces `dwave.samplers.SimulatedAnnealingSampler`."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext, suppress
from time import perf_counter_ns

import dimod
import numpy as np
from numpy.typing import ArrayLike, NDArray

from lehr.api import solve
from lehr.core.budget import Budget
from lehr.core.options import MAX_KEEP, validate_positive_option
from lehr.core.protocols import Space
from lehr.core.types import BoolArray, FloatArray
from lehr.interop.dimod_arguments import SCHEDULE_TYPES, is_gibbs, parse_schedule, validate_integer
from lehr.problems.bqm.entries import MAX_MAGNITUDE, MatrixEntries
from lehr.problems.bqm.flips import Spins
from lehr.problems.bqm.objective import QuadraticObjective
from lehr.problems.bqm.reads import IndependentReads, ReadResults, ReadSweeper, UpdateRule
from lehr.problems.bqm.space import SpinSpace
from lehr.runtime.parallel.threads import count_available_cores

_PARAMETERS = (
    "beta_range", "num_reads", "num_sweeps", "num_sweeps_per_beta", "beta_schedule_type",
    "beta_schedule", "seed", "interrupt_function", "initial_states", "initial_states_generator",
    "randomize_order", "proposal_acceptance_criteria", "time_limit", "workers",
)  # fmt: skip
_EMPTY_BETA_RANGE = (0.1, 1)  # what dwave-samplers reports for a model with no biases
# Upper estimates of the time to build the sample set, which is reserved from `time_limit`.
_SECONDS_PER_LABEL, _SECONDS_PER_VALUE, _SECONDS_PER_READ = 5e-7, 6e-9, 1e-7
_SECONDS_PER_KEPT_STATE = 5e-5


class Sampler(dimod.Sampler, dimod.Initialized):  # type: ignore[misc]
    """A dimod sampler that anneals 64 reads at a time.

    Attributes
    ----------
    parameters : dict
        The keyword arguments of `sample`, each with the names of its related properties.
    properties : dict
        ``"beta_schedule_options"`` lists the values of `beta_schedule_type`.
    """

    # dimod declares these as abstract properties. Each instance has mutable copies.
    parameters: dict[str, list[str]] | None = None
    properties: dict[str, tuple[str, ...]] | None = None

    def __init__(self) -> None:
        self.parameters = {name: [] for name in _PARAMETERS}
        self.parameters["beta_schedule_type"] = ["beta_schedule_options"]
        self.properties = {"beta_schedule_options": SCHEDULE_TYPES}

    def sample(
        self,
        bqm: dimod.BinaryQuadraticModel,
        beta_range: Sequence[float] | None = None,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        num_sweeps_per_beta: int = 1,
        beta_schedule_type: str = "geometric",
        seed: int | None = None,
        interrupt_function: Callable[[], object] | None = None,
        beta_schedule: ArrayLike | None = None,
        initial_states: dimod.typing.SamplesLike | None = None,
        initial_states_generator: str = "random",
        randomize_order: bool = False,
        proposal_acceptance_criteria: str = "Metropolis",
        *,
        time_limit: float | None = None,
        workers: int | None = None,
        **kwargs: object,
    ) -> dimod.SampleSet:
        """Sample a binary quadratic model, with the arguments of dwave-samplers.

        Parameters
        ----------
        bqm : dimod.BinaryQuadraticModel
            The model.
        beta_range : pair of float, optional
            The first and the last inverse temperature. By default, fitted to the model.
        num_reads : int, optional
            The number of samples. By default, the number of `initial_states`, or 1.
        num_sweeps : int, optional
            Sweeps per read. By default 1000, or as many as `beta_schedule` defines.
        num_sweeps_per_beta : int, default 1
            Sweeps at each inverse temperature.
        beta_schedule_type : {"geometric", "linear", "custom"}, default "geometric"
            The interpolation of `beta_range`; "custom" uses `beta_schedule`.
        seed : int, optional
            From 0 to 2**32 - 1. By default, drawn from NumPy's global generator.
        interrupt_function : callable, optional
            Called without arguments after each read. A true value or an exception stops sampling.
        beta_schedule : array_like, optional
            The inverse temperatures of a custom schedule.
        initial_states : samples-like, optional
            The initial state of each read.
        initial_states_generator : {"random", "tile", "none"}, default "random"
            How `initial_states` is extended to `num_reads` states.
        randomize_order : bool, default False
            Whether each update selects its variable at random.
        proposal_acceptance_criteria : {"Metropolis", "Gibbs"}, default "Metropolis"
            The acceptance rule.
        time_limit : float, optional
            Seconds for the whole call. If any argument sets the sweeps, the schedule or the update
            rule, the result has the reads that finished in time. Otherwise one search with
            interacting replicas uses the time, and the samples are its best states.
        workers : int, optional
            The number of threads; by default, all cores. It does not affect the samples of a seed.
        **kwargs
            Ignored, with dimod's warning.

        Returns
        -------
        dimod.SampleSet
            Its `info` has "beta_range", "beta_schedule_type", "seed" and "timing".

        Raises
        ------
        TypeError
            If an argument has the wrong type.
        ValueError
            If an argument is out of range or conflicts with another, or a bias is not finite.
        """
        start_ns = perf_counter_ns()
        budget = Budget(
            None if time_limit is None else validate_positive_option("time_limit", time_limit), None
        )
        self.remove_unknown_kwargs(**kwargs)
        # From NumPy's global generator, so that `np.random.seed` repeats a call.
        seed = np.random.randint(2**31) if seed is None else seed
        seed = validate_integer("seed", seed, 0, 2**32 - 1)
        workers = (
            count_available_cores() if workers is None else validate_integer("workers", workers, 1)
        )
        if interrupt_function and not callable(interrupt_function):
            raise TypeError(f"'interrupt_function' must be callable, not {interrupt_function!r}")
        schedule = parse_schedule(
            beta_range, num_sweeps, num_sweeps_per_beta, beta_schedule_type, beta_schedule
        )
        rule = UpdateRule(is_gibbs(proposal_acceptance_criteria), bool(randomize_order))
        optimizes = schedule.is_fitted and rule == UpdateRule()
        labels, initial_bits, read_count = self._parse_initial_bits(
            bqm, initial_states, initial_states_generator, num_reads, seed
        )
        model = _DimodObjective(bqm, labels)
        budget.reserved_seconds = _SECONDS_PER_LABEL * len(labels)

        sampling_ns = perf_counter_ns()
        if not labels:
            results = ReadResults(np.zeros((read_count, 0), np.int8), np.zeros(read_count))
            if beta_range is None and beta_schedule is None:
                beta_range = list(_EMPTY_BETA_RANGE)
        elif time_limit and optimizes and (num_sweeps, num_sweeps_per_beta) == (None, 1):
            results, beta_range = _search_best_samples(
                model, read_count, initial_bits, interrupt_function, seed, workers, budget
            )
        else:
            with budget.activate() if time_limit else nullcontext():
                space = _SampleSpace(model, budget)
                sweeper = ReadSweeper(space, seed, None if optimizes else rule)
                temperatures, beta_range = schedule.build_temperatures(sweeper.fit_schedule)
                sampling_ns = perf_counter_ns()
                results = _run_reads(
                    sweeper,
                    temperatures,
                    read_count,
                    initial_bits,
                    interrupt_function,
                    workers,
                    budget,
                )

        postprocessing_ns = perf_counter_ns()
        values = results.bits if bqm.vartype is dimod.BINARY else 2 * results.bits - 1
        info = {"beta_range": beta_range, "beta_schedule_type": beta_schedule_type, "seed": seed}
        samples = dimod.SampleSet.from_samples(
            (values, labels), bqm.vartype, results.costs + model.offset, info, sort_labels=False
        )
        samples.info["timing"] = {
            "preprocessing_ns": sampling_ns - start_ns,
            "sampling_ns": postprocessing_ns - sampling_ns,
            "postprocessing_ns": perf_counter_ns() - postprocessing_ns,
        }
        return samples

    def _parse_initial_bits(
        self,
        bqm: dimod.BinaryQuadraticModel,
        initial_states: dimod.typing.SamplesLike | None,
        generator_name: str,
        num_reads: int | None,
        seed: int,
    ) -> tuple[list[Hashable], BoolArray, int]:
        """The labels in the order of a sweep, the given states as bits, and the count of reads."""
        read_count = None if num_reads is None else validate_integer("num_reads", num_reads, 1)
        # Random states are drawn a batch at a time, which is much faster than dimod's generator.
        is_random = generator_name == "random"
        if initial_states is None and is_random:
            labels = list(bqm.variables)
            with suppress(TypeError):  # labels of mixed types keep their order, as in a SampleSet
                labels = sorted(labels)
            return labels, np.empty((0, len(labels)), bool), read_count or 1
        parsed = self.parse_initial_states(
            bqm, initial_states, generator_name, None if is_random else read_count, seed
        )
        values = parsed.initial_states.record.sample[:read_count]
        bits = values == 1
        if not (bits | (values == min(bqm.vartype.value))).all():
            raise ValueError(f"'initial_states' must be {bqm.vartype.name.lower()} values")
        return list(parsed.initial_states.variables), bits, read_count or len(bits)


class _DimodObjective(QuadraticObjective):
    """A dimod model, whose energy is the cost plus `offset`."""

    def __init__(self, bqm: dimod.BinaryQuadraticModel, labels: list[Hashable]) -> None:
        linear, (tails, heads, couplings), offset = bqm.to_numpy_vectors(labels)
        endpoints = tails.astype(np.int32), heads.astype(np.int32)
        super().__init__(
            MatrixEntries(len(labels), *endpoints, couplings.astype(float)), linear.astype(float)
        )
        magnitudes = np.abs(np.concatenate([[float(offset)], self._linear, self._pairs.values]))
        if not magnitudes.max() < MAX_MAGNITUDE:
            raise ValueError("the model's biases and offset must be finite and within 1e100")
        self.low, self.offset = min(bqm.vartype.value), float(offset)
        # Within the cost, an offset cancels penalties exactly. A larger one would absorb biases.
        if magnitudes[0] <= magnitudes[1:].sum():
            self._constant, self.offset = self.offset, 0.0

    def _create_space(self, jit: bool, budget: Budget) -> Space:
        return _SampleSpace(self, budget)


class _SampleSpace(SpinSpace):
    """Thousands of samples take too long to rescore, or to widen to int64."""

    needs_final_rescoring = False

    def decode_state(self, state: Spins) -> NDArray[np.int8]:
        return np.maximum(state.values, self._objective.low)


def _is_interrupted(interrupt_function: Callable[[], object] | None) -> bool:
    """As in dwave-samplers, an exception counts as a request to stop."""
    with suppress(Exception):
        return bool(interrupt_function and interrupt_function())
    return True


def _estimate_gather_seconds(read_count: int, size: int) -> float:
    return read_count * (_SECONDS_PER_READ + _SECONDS_PER_VALUE * size)


def _run_reads(
    sweeper: ReadSweeper,
    temperatures: FloatArray,
    read_count: int,
    initial_bits: BoolArray,
    interrupt_function: Callable[[], object] | None,
    workers: int,
    budget: Budget,
) -> ReadResults:
    """The completed reads. `interrupt_function` is called once after each."""
    batches: list[ReadResults] = []

    def add_batch(results: ReadResults) -> bool:
        """Store `results` up to an interruption. Returns whether to stop sampling."""
        counts = range(1, len(results.costs) + 1) if interrupt_function else ()
        end = next((count for count in counts if _is_interrupted(interrupt_function)), None)
        batches.append(ReadResults(np.ascontiguousarray(results.bits[:end]), results.costs[:end]))
        budget.reserved_seconds += _estimate_gather_seconds(*results.bits.shape)
        return end is not None

    IndependentReads(sweeper, temperatures, read_count, initial_bits, add_batch).run(
        workers, budget
    )
    if len(batches) == 1:
        return batches[0]
    return ReadResults(*map(np.concatenate, zip(*batches, strict=True)))


def _search_best_samples(
    model: _DimodObjective,
    read_count: int,
    initial_bits: BoolArray,
    interrupt_function: Callable[[], object] | None,
    seed: int,
    workers: int,
    budget: Budget,
) -> tuple[ReadResults, list[float] | None]:
    """The best distinct states, repeated if they are too few, and the range of beta searched."""
    x0 = min(np.where(initial_bits, 1, model.low), key=model.value, default=None)
    budget.reserved_seconds += _estimate_gather_seconds(read_count, model.size)
    # Each worker has an archive of `keep` states. Merging them may take at most half of the time.
    seconds_per_state = workers * (_SECONDS_PER_KEPT_STATE + _SECONDS_PER_VALUE * model.size)
    keep = max(
        1, min(read_count, MAX_KEEP, int(budget.remaining_seconds / (2 * seconds_per_state)))
    )
    result = solve(
        model,
        time_limit=max(budget.remaining_seconds - keep * seconds_per_state, 1e-6),
        x0=x0,
        keep=keep,
        seed=seed,
        workers=workers,
        callback=(lambda _: _is_interrupted(interrupt_function)) if interrupt_function else None,
        progress=False,
    )
    indices = np.arange(read_count) % len(result.top)
    values, costs = map(np.array, zip(*result.top, strict=True))
    results = ReadResults((values > 0).view(np.int8)[indices], costs[indices])
    betas = 1 / result.history.temperature[result.history.temperature > 0]
    return results, [betas.min(), betas.max()] if len(betas) else None
