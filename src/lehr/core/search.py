"""A search: its chains, and the sequence of stages that advance them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from lehr.core.budget import Round
from lehr.core.chain import BEST, CURRENT, Chain, get_best_rank
from lehr.core.ranking import Solution
from lehr.core.states import copy_state

# Advances a chain by up to a number of evaluations, or until a `perf_counter` deadline.
Stepper = Callable[[Chain, int, float], None]


class Stage(ABC):
    """One phase of a search: a kernel, and the decisions between its rounds.

    All progress of a chain is in its record, so any process that has built the stage can step it.
    """

    @abstractmethod
    def plan_round(self, chains: list[Chain]) -> Round | None:
        """Prepare `chains` for the next round, or return None if the stage is complete."""

    @abstractmethod
    def step(self, index: int, chain: Chain, count: int, deadline: float) -> None:
        """Advance `chain` as a `Stepper` does, using the working memory of chain `index`."""

    def enter(self, chains: list[Chain]) -> None:
        """Initialise `chains`, which the previous stage has finished with."""

    def flush_log(self, index: int, chain: Chain) -> None:
        """Write the chain's best state to its BEST slot, if that is updated lazily."""

    def copy_current(self, index: int, chain: Chain) -> object:
        """A copy of the state that the history reports as current."""
        return copy_state(chain.state_buffer, CURRENT)

    def get_progress(self) -> float:
        """The completed fraction of a stage that sets its own length, otherwise 0."""
        return 0.0

    def finish(self, chains: list[Chain]) -> None:
        """Finalise the best states, if the run ends in this stage."""

    def close(self) -> None:
        """Release any resources."""


@dataclass
class Search:
    """One run of a method. Its stages run in order, and its components are checkpointed."""

    chains: list[Chain]
    stages: Mapping[str, Stage]
    # Mutable state other than the chains, keyed by its name in the checkpoint schema.
    components: dict[str, object] = field(default_factory=dict)
    history_rows: int = 1000
    adds_chains: bool = False  # whether a stage may add chains, up to one for each start
    note: str = ""  # appended to `Result.message`
    is_local: bool = False  # whether chains stay in this process, as a stage distributes work

    def __post_init__(self) -> None:
        self._sequence, self._stage_index = list(self.stages.values()), 0

    @property
    def stage(self) -> Stage:
        return self._sequence[self._stage_index]

    @property
    def stage_name(self) -> str:
        return list(self.stages)[self._stage_index]

    def plan_round(self) -> Round | None:
        """The next round, or None if the last stage is complete."""
        while (plan := self.stage.plan_round(self.chains)) is None:
            if self.stage is self._sequence[-1]:
                break
            self._enter_next_stage()
        return plan

    def skip_to_stage(self, name: str) -> None:
        """Give the chains the layout of stage `name`, so that a checkpoint can be restored."""
        for _ in range(list(self.stages).index(name)):
            self._enter_next_stage()

    def _enter_next_stage(self) -> None:
        self._sequence[self._stage_index + 1].enter(self.chains)
        self._stage_index += 1
        for chain in self.chains:
            chain.stats["stage"] = self._stage_index

    def step(self, index: int, chain: Chain, count: int, deadline: float) -> None:
        """Dispatch on the chain's stage index, since a worker process never plans a round."""
        self._sequence[chain.stats["stage"]].step(index, chain, count, deadline)

    def copy_best(self, index: int) -> Solution:
        chain = self.chains[index]
        self.stage.flush_log(index, chain)
        violation, cost = get_best_rank(chain.stats)
        return Solution(copy_state(chain.state_buffer, BEST), cost, violation)

    def copy_current(self, index: int) -> object:
        return self.stage.copy_current(index, self.chains[index])

    def finish(self) -> None:
        self.stage.finish(self.chains)

    def close(self) -> None:
        for stage in self._sequence:
            stage.close()
