"""Binding of kernels to a problem's moves, and the base class of stages that run them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from lehr.backends.numba.kernel import Kernel
from lehr.core.budget import Round
from lehr.core.capabilities import HasInlinedCode
from lehr.core.chain import BEST, CURRENT, DISABLED, Chain, record_current, strip_extension
from lehr.core.protocols import Moves, Space
from lehr.core.ranking import Solution
from lehr.core.search import Stage, Stepper
from lehr.core.states import get_state, store_state
from lehr.methods.metropolis import METROPOLIS, REPLAY_LOG, MetropolisCaller


class MoveKernels:
    """The problem's moves for each chain, and the Metropolis loop specialised to them.

    The constructor and the `bind_` methods compile the kernels, or load them from the cache.
    `guide(moves, chain)`, if given, extends the moves by data that travels with the chain.
    """

    def __init__(
        self,
        space: Space,
        chains: list[Chain],
        guide: Callable[[Moves, Chain], Moves] | None = None,
    ) -> None:
        self._space, self._example_chain = space, chains[0]
        self._moves, self._guide = [space.create_moves() for _ in chains], guide
        self._example_arguments = self._get_arguments(0, chains[0])
        if space.log_capacity:
            self._replay = self._bind(REPLAY_LOG, *self._example_arguments)

    def _get_arguments(self, index: int, chain: Chain) -> tuple[Moves, Chain]:
        moves = self._guide(self._moves[index], chain) if self._guide else self._moves[index]
        return moves, strip_extension(chain)

    def bind_metropolis(self) -> list[Stepper]:
        function = self._bind(METROPOLIS, *self._example_arguments, 0, 0.0)
        if self._example_chain.extension is None:
            return [partial(function, moves) for moves in self._moves]

        def run_moves(index: int, chain: Chain, count: int, deadline: float) -> None:
            function(*self._get_arguments(index, chain), int(count), deadline)

        return [partial(run_moves, index) for index in range(len(self._moves))]

    def bind_kernel(self, kernel: Kernel, *arguments: Sequence[object]) -> list[Stepper]:
        """Bind `kernel(*arguments, metropolis_caller, chain, count, deadline)` for each chain.

        Each of `arguments` has one item per chain.
        """
        loop = self._get_address(METROPOLIS, *self._example_arguments, 0, 0.0)
        replay = (
            self._get_address(REPLAY_LOG, *self._example_arguments)
            if self._space.log_capacity
            else 0
        )
        callers = [MetropolisCaller(moves, loop, replay) for moves in self._moves]
        rows = list(zip(*arguments, callers, strict=True))
        function = self._bind(kernel, *rows[0], self._example_chain, 0, 0.0)
        return [partial(function, *row) for row in rows]

    def _bind(self, kernel: Kernel, *arguments: object) -> Callable[..., None]:
        if not self._space.compiled:
            return kernel.interpreted
        if isinstance(self._space, HasInlinedCode):
            return self._space.bind_inlined(kernel.uncached, *arguments)
        return kernel.compile_for(*arguments)

    def _get_address(self, kernel: Kernel, *arguments: object) -> object:
        if not self._space.compiled:
            return kernel.interpreted
        if isinstance(self._space, HasInlinedCode):
            return self._space.get_inlined_address(kernel.uncached, *arguments)
        return kernel.get_address(*arguments)

    def flush_log(self, index: int, chain: Chain) -> None:
        if chain.stats["best_log_length"]:
            self._replay(*self._get_arguments(index, chain))

    def move_to(self, index: int, chain: Chain, solution: Solution) -> None:
        self.flush_log(index, chain)
        store_state(chain.state_buffer, CURRENT, solution.state)
        chain.stats["log_length"] = DISABLED
        record_current(chain, self._space, solution.cost, solution.violation)

    def move_to_best(self, index: int, chain: Chain) -> None:
        self.flush_log(index, chain)
        state, stats = get_state(chain.state_buffer, BEST), chain.stats
        self.move_to(index, chain, Solution(state, stats["best_cost"], stats["best_violation"]))


@dataclass
class MoveStage(Stage):
    """A stage whose `steppers`, one for each chain, come from a `MoveKernels`."""

    kernels: MoveKernels
    steppers: list[Stepper]

    def step(self, index: int, chain: Chain, count: int, deadline: float) -> None:
        self.steppers[index](chain, count, deadline)

    def flush_log(self, index: int, chain: Chain) -> None:
        self.kernels.flush_log(index, chain)


@dataclass
class UnboundedStage(MoveStage):
    """A stage that runs until the budget ends, in rounds that `planner` sizes."""

    planner: Callable[[], Round]

    def plan_round(self, chains: list[Chain]) -> Round:
        return self.planner()
