"""The state that the default search adds to each chain."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from lehr.core.chain import BEST, Chain, get_best_rank
from lehr.core.states import get_state
from lehr.core.types import FloatArray
from lehr.problems.function.auto.batch import Batch

Rank = tuple[float, float]  # violation, then cost


@dataclass
class StrategyStats:
    evals: int = 0
    turns: int = 0
    best: Rank = (inf, inf)
    latest: Rank = (inf, inf)


@dataclass
class Explorer:
    """A chain's extension. It holds data only, so that it can be pickled and checkpointed."""

    chain: Chain  # the same arrays without the extension, as kernels take them
    batch: Batch
    parts: dict[str, Any]  # by name; a part that does not apply to the problem is absent
    generator: np.random.Generator
    strategies: dict[str, StrategyStats]
    active_part: str = ""
    strategy: str = ""
    evals_before: int = 0  # at the start of the strategy's turn
    best_before: Rank = (inf, inf)
    polished_rank: Rank = (inf, inf)  # the best rank that needs no more polish
    jumped_rank: Rank = (inf, inf)  # the best rank at the start of the last jump turn
    kick: tuple[int, float] | None = None  # axis and length; an integer kick repeats if it improves
    remaining_evals: float = inf  # inf if unknown
    frame: FloatArray | None = None  # the lows and the highs of the unit cube; None for the bounds

    def get_best_rank(self) -> Rank:
        return get_best_rank(self.chain.stats)

    def get_best_point(self) -> FloatArray:
        return get_state(self.chain.state_buffer, BEST)
