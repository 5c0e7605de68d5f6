"""The base class of methods, and the inputs from which a method creates a search."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from lehr.core.archive import create_archive
from lehr.core.budget import Budget
from lehr.core.chain import Chain, create_log, create_stats
from lehr.core.protocols import Space
from lehr.core.ranking import Solution
from lehr.core.search import Search
from lehr.core.states import create_state_buffer
from lehr.core.stream import create_stream


@dataclass
class Setup:
    """The inputs of `Method.create_search`, with one start and one generator per chain."""

    space: Space
    budget: Budget
    starts: list[Solution]
    generators: list[np.random.Generator]
    target: float
    keep: int
    workers: int
    is_evaluation_slow: bool = False  # whether an evaluation outweighs inter-process communication
    executor: Any = None
    is_resuming: bool = False  # whether a checkpoint will overwrite the chains' contents

    def create_chain(
        self,
        index: int,
        samples: int = 0,
        native: bool = False,
        slots: int = 2,
        start: Solution | None = None,
    ) -> Chain:
        """Create chain `index`. `native` selects the compiled layout for any search space."""
        space, start = self.space, start or self.starts[index]
        native = native or space.compiled
        copier = None if native else space.copier
        archive = None
        if self.keep > 1:
            archive = create_archive(start, self.keep, copier)
        return Chain(
            stats=create_stats(start, self.target),
            state_buffer=create_state_buffer(start.state, slots, copier),
            rng=create_stream(self.generators[index], native),
            log=create_log(space.log_capacity, native),
            samples=np.zeros((samples, 2)),
            archive=archive,
            extension=None,
        )


class Method(ABC):
    """The settings of a search algorithm. It holds no run state, so it is reusable."""

    distributes_batches = False  # whether one chain can keep several workers busy
    batch_size = 1  # evaluations per batch

    @property
    def has_fixed_length(self) -> bool:
        return False

    def get_default_evals(self, space: Space, keep: int) -> int:
        """The evaluation budget if neither `max_evals` nor `time_limit` is given."""
        return space.get_default_evals()

    @property
    def label(self) -> str:
        """The class name, with the settings that differ from their defaults."""
        changed = (
            f"{name}={value!r}"
            for name, value in vars(self).items()
            if value != getattr(type(self), name, None)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def count_chains(self, requested: int | None, default: int) -> int:
        return requested or default

    @abstractmethod
    def create_search(self, setup: Setup) -> Search: ...
