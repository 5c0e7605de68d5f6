"""Parallel tempering (replica exchange)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lehr.core.budget import Round
from lehr.core.chain import Chain
from lehr.core.method import Method, Setup
from lehr.core.options import MAX_CHAINS, validate_integer_option
from lehr.core.search import Search
from lehr.methods.anneal import Anneal, AnnealingBuilder
from lehr.methods.schedules import CoolingCurve

_DEFAULT_REPLICAS = 8
# Replicas cool to their temperatures over this fraction of the run; a quench would trap them.
_COOLING_FRACTION = 0.6
# The evaluations that amortise a round's overhead, keyed by `SearchSpace.compiled`.
_MIN_ROUND_EVALS, _MAX_ROUND_SECONDS = {False: 50, True: 20_000}, 0.004
_LEARNING_RATE = 0.03


@dataclass(frozen=True)
class Tempering(Method):
    """Parallel tempering: replicas at different temperatures exchange states.

    The temperature spacing adapts until all adjacent pairs have the same exchange rate.

    Parameters
    ----------
    replicas : int, optional
        Number of replicas, at least 2. Defaults to the `chains` option of `solve`, or else 8.
    t_start, t_end : float, optional
        Highest and lowest temperature, in units of cost. Calibrated by default.

    Raises
    ------
    TypeError
        If a setting is not a number.
    ValueError
        If a setting is out of range, or `t_end` exceeds `t_start`.
    """

    replicas: int | None = None
    t_start: float | None = None
    t_end: float | None = None

    def __post_init__(self) -> None:
        if self.replicas is not None:
            validate_integer_option("replicas", self.replicas, 2, MAX_CHAINS)
        Anneal(self.t_start, self.t_end)  # validates the temperatures

    def count_chains(self, requested: int | None, default: int) -> int:
        """Return the number of replicas; called by `solve`."""
        if requested and self.replicas not in (None, requested):
            raise ValueError(
                f"replicas={self.replicas} conflicts with chains={requested}: pass only one"
            )
        return int(self.replicas or max(2, requested or _DEFAULT_REPLICAS))

    def create_search(self, setup: Setup) -> Search:
        """Create the search for one run; called by `solve`."""
        builder = AnnealingBuilder(Anneal(self.t_start, self.t_end), setup)
        ladder = _TemperatureLadder(builder.curve, len(setup.starts), setup.generators[0])
        stages = builder.build_stages(ladder, partial(_plan_round, setup))
        return builder.build_search(stages, ladder=ladder)


def _plan_round(setup: Setup, round_index: int) -> Round:
    default = setup.budget.plan_default_round(len(setup.starts))
    if setup.budget.is_timed:
        return default._replace(seconds=min(default.seconds, _MAX_ROUND_SECONDS))
    min_evals = max(_MIN_ROUND_EVALS[setup.space.compiled], setup.space.size)
    return Round(min(default.evals, min_evals))


class _TemperatureLadder:
    """One temperature per replica. Adjacent replicas exchange them between rounds."""

    def __init__(
        self, curve: CoolingCurve, replica_count: int, generator: np.random.Generator
    ) -> None:
        self._curve, self._generator = curve, generator
        self.order = np.arange(replica_count)  # the chains, from hot to cold
        self.gaps = np.ones(replica_count - 1)

    def compute_temperatures(
        self, chains: list[Chain], progress: float, round_index: int
    ) -> list[float]:
        if round_index:
            self._exchange_replicas(
                chains, round_index % 2, adapts_gaps=progress > _COOLING_FRACTION / 2
            )
        positions = np.cumsum([0, *self.gaps]) / (self.gaps.sum() or 1)
        current_positions = np.minimum(positions, progress / _COOLING_FRACTION)[
            np.argsort(self.order)
        ]
        return [
            self._curve.compute_temperature(position) for position in current_positions.tolist()
        ]

    def _exchange_replicas(self, chains: list[Chain], parity: int, adapts_gaps: bool) -> None:
        all_stats = np.array([chains[index].stats for index in self.order])
        with np.errstate(all="ignore"):  # costs may be infinite
            energies = (
                all_stats["cost"] + all_stats["penalty_weight"].mean() * all_stats["violation"]
            )
            log_ratios = np.nan_to_num(np.diff(1 / all_stats["temperature"]) * np.diff(energies))
        probabilities = np.exp(np.minimum(log_ratios, 0))
        uniforms = self._generator.random(len(probabilities))
        for level in range(parity, len(probabilities), 2):
            if uniforms[level] < probabilities[level]:
                self.order[[level, level + 1]] = self.order[[level + 1, level]]
        if adapts_gaps and len(probabilities):
            self.gaps *= np.exp(_LEARNING_RATE * (probabilities - probabilities.mean()))
            self.gaps = np.maximum(self.gaps / self.gaps.mean(), 0.05)
