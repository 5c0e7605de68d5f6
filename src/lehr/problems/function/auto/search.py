"""The method that `method="auto"` selects for a function."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from time import perf_counter

from lehr.core.budget import Round
from lehr.core.chain import Chain
from lehr.core.method import Method, Setup
from lehr.core.protocols import SearchSpace
from lehr.core.search import Search, Stage
from lehr.core.types import FloatArray
from lehr.problems.function.auto import jumps, polish, population
from lehr.problems.function.auto.batch import RUN_PART, TURN_BEST, TURN_ENDED, Part, create_batch
from lehr.problems.function.auto.evaluator import ParallelEvaluator
from lehr.problems.function.auto.explorer import Explorer
from lehr.problems.function.auto.scheduler import (
    create_strategy_stats,
    polish_best,
    start_next_turn,
)
from lehr.problems.function.box import Box, encode_point
from lehr.problems.function.frames import narrow_box
from lehr.problems.function.objective import InterpretedObjective, NativeObjective
from lehr.runtime.parallel.remote import open_pool

# With more real variables, the differences and the inverse Hessian take too much memory.
_MAX_POLISH_SIZE = 2000
# The end of the budget is reserved for the polish: this many gradients, up to this fraction.
_FINAL_GRADIENTS, _FINAL_FRACTION = 15, 0.2
# Early rounds are short, so that a run which soon reaches its target still has a history.
_ROUND_GROWTH = 0.15
# A compiled run may reach its target sooner than rounds and threads could be set up. It starts
# with a round of this many evaluations per variable, and adds chains only after this time.
_FAST_START_EVALS, _FAST_START_SECONDS = 150, 0.005
_PART_BY_STRATEGY = {"jumps": "jumps", "population": "population", "restarts": "polish"}

_kernels_by_signature: dict[tuple[bool, bool], dict[str, Callable[..., int]]] = {}


class BoxSpace(SearchSpace[FloatArray]):
    """What `Auto` requires of a search space."""

    box: Box
    objective: InterpretedObjective
    has_wide_axis: bool

    @abstractmethod
    def create_native_objective(self) -> NativeObjective:
        """Return an objective for the kernels of one chain."""


@dataclass(frozen=True)
class Auto(Method):
    """`excluded` names parts or strategies to disable, as in an ablation."""

    excluded: frozenset[str] = frozenset()
    distributes_batches = True

    def create_search(self, setup: Setup) -> Search:
        assert isinstance(setup.space, BoxSpace)
        stage = _ExplorationStage(setup, setup.space, self.excluded)
        starts_with_one = stage.has_fast_start and setup.budget.is_timed and not setup.is_resuming
        chains: list[Chain] = []
        stage.add_chains(chains, 1 if starts_with_one else len(setup.starts))
        return Search(chains, {"exploration": stage}, adds_chains=True, is_local=stage.is_local)


def _create_explorer(
    setup: Setup, space: BoxSpace, index: int, excluded: frozenset[str]
) -> Explorer:
    box, constraint_bounds, size = space.box, space.objective.constraint_bounds, space.size
    generator, x = setup.generators[index], setup.starts[index].state
    parts: dict[str, Part] = {"jumps": jumps.create_jumps(box, generator)}
    row_count = jumps.MAX_ROWS + 1
    if size > 1 and "population" not in excluded:
        max_member_count = population.get_max_population_size(size)
        parts["population"] = population.create_population(box, max_member_count)
        row_count = max(row_count, max_member_count)
    real_count = int((~box.axes["integer"]).sum())
    if 0 < real_count <= _MAX_POLISH_SIZE and "polish" not in excluded:
        parts["polish"] = polish.create_polish(box, constraint_bounds)
        row_count = max(row_count, 2 * real_count)
    names = [n for n, part in _PART_BY_STRATEGY.items() if part in parts and n not in excluded]
    strategies = create_strategy_stats(names, size, space.has_wide_axis)
    chain = setup.create_chain(index, native=True)
    chain.stats["target"] = -inf  # until the end of a batch
    units, value_count = encode_point(space.objective.box, x), 1 + len(constraint_bounds.table)
    batch = create_batch(row_count, units, x, value_count, setup.target)
    return Explorer(chain, batch, parts, generator, strategies)


class _Stepper:
    """Advances an explorer, with the working memory of one chain."""

    def __init__(
        self, template: Explorer, space: BoxSpace, parallel: ParallelEvaluator | None
    ) -> None:
        self._space, self._parallel = space, parallel
        self._native = space.create_native_objective()
        # Only a missing archive or the absence of constraints changes the argument types.
        signature = (template.chain.archive is None, not len(self._native.constraint_bounds.table))
        self._kernels = _kernels_by_signature.setdefault(signature, {})
        for name in template.parts.keys() - self._kernels.keys():
            self._kernels[name] = RUN_PART.compile_for(
                template.parts[name], template.batch, template.chain, space.box, self._native, 0
            )

    def __call__(self, explorer: Explorer, count: int, deadline: float) -> None:
        limit = int(explorer.chain.stats["evals"]) + count
        while not explorer.active_part or self._run_part(explorer, limit, deadline) == TURN_ENDED:
            start_next_turn(explorer, self._space.box)

    def _run_part(self, explorer: Explorer, eval_limit: int, deadline: float) -> int:
        """Return the first row without a score, or TURN_ENDED."""
        batch, stats, space = explorer.batch, explorer.chain.stats, self._space
        kernel, cursor = self._kernels[explorer.active_part], batch.cursor
        part, frame_box = (
            explorer.parts[explorer.active_part],
            narrow_box(space.box, explorer.frame),
        )
        arguments = part, batch, explorer.chain, frame_box, self._native, eval_limit
        row = kernel(*arguments)
        if space.compiled:
            return row
        evaluate_batch = (self._parallel or space.objective).evaluate_batch
        remaining = (int(stats["quota"]) if self._parallel else eval_limit) - int(stats["evals"])
        while row != TURN_ENDED and (end := min(int(cursor["size"]), row + remaining)) > row:
            results: list[object] = []
            try:
                evaluate_batch(batch.points[row:end], deadline, results)
            finally:  # so that Ctrl-C loses no value
                if results:
                    space.objective.write_results(results, batch.values[row:])
                    cursor["evaluated_count"] = row + len(results)
                    row = kernel(*arguments)
            remaining -= len(results)
            if perf_counter() >= deadline:
                break
        return row


class _ExplorationStage(Stage):
    def __init__(self, setup: Setup, space: BoxSpace, excluded: frozenset[str]) -> None:
        self._setup, self._space, self._excluded = setup, space, excluded
        self.is_local = (
            not space.compiled
            and len(setup.starts) == 1 < setup.workers
            and (setup.is_evaluation_slow or setup.executor is None)
        )
        self._parallel: ParallelEvaluator | None = None
        if self.is_local:
            pool = open_pool(setup, space.objective, setup.workers)
            self._parallel = ParallelEvaluator(space.objective, pool, setup.workers)
        self.has_fast_start = space.compiled and setup.target > -inf
        self._steppers: list[_Stepper] = []

    def add_chains(self, chains: list[Chain], total_count: int) -> None:
        for index in range(len(chains), total_count):
            explorer = _create_explorer(self._setup, self._space, index, self._excluded)
            chains.append(explorer.chain._replace(extension=explorer))
            self._steppers.append(_Stepper(explorer, self._space, self._parallel))

    def step(self, index: int, chain: Chain, count: int, deadline: float) -> None:
        self._steppers[index](chain.extension, count, deadline)

    def plan_round(self, chains: list[Chain]) -> Round:
        budget, size = self._setup.budget, self._space.size
        if budget.elapsed > _FAST_START_SECONDS:
            self.add_chains(chains, len(self._setup.starts))
        # These counts are per chain.
        spent, remaining = budget.spent_evals / len(chains), budget.remaining_evals / len(chains)
        if budget.is_timed:
            remaining = spent * budget.remaining_seconds / budget.elapsed
        reserved = min(_FINAL_GRADIENTS * (size + 2), _FINAL_FRACTION * (remaining + spent))
        is_rate_unknown = budget.is_timed and budget.spent_fraction < 0.05
        for explorer in (chain.extension for chain in chains):
            explorer.remaining_evals = inf if is_rate_unknown else remaining
            if remaining <= reserved and explorer.active_part != "polish":
                polish_best(explorer, self._space.box)
        default = budget.plan_default_round(len(chains), rounds=60)
        early_evals = (
            _FAST_START_EVALS * size + budget.spent_evals
            if self.has_fast_start
            else _ROUND_GROWTH * budget.spent_evals
        )
        evals = min(default.evals, int(early_evals / len(chains)))
        if remaining > reserved:
            evals = min(evals, int(remaining - reserved) + 1)
        return default._replace(evals=max(evals, min(budget.max_round_evals, 8)))

    def copy_current(self, index: int, chain: Chain) -> FloatArray:
        """The history reports the best point of the current turn as the current state."""
        space, explorer, x = self._space, chain.extension, self._setup.starts[index].state.copy()
        frame = explorer.frame
        box = space.objective.box if frame is None else narrow_box(space.box, frame)
        box.decode(explorer.batch.best_units[TURN_BEST], x)
        return x

    def close(self) -> None:
        if self._parallel is not None:
            self._parallel.pool.close()
