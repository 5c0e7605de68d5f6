"""Setting up and executing one run: its starting states, budget, checkpoint and search."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from math import inf
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from lehr.core.budget import Budget, exclude_compilation
from lehr.core.capabilities import HasConsistencyChecks
from lehr.core.interrupts import defer_interrupts_in_callbacks
from lehr.core.method import Method, Setup
from lehr.core.options import Options, generate_seed
from lehr.core.protocols import ProblemSpec, Space
from lehr.core.ranking import Solution
from lehr.core.result import InconsistentProblem, Interrupted, Result, Stop
from lehr.runtime.driver import Driver
from lehr.runtime.parallel.threads import count_available_cores
from lehr.runtime.results import ResultBuilder

if TYPE_CHECKING:
    from lehr.runtime.checkpoint.session import Checkpoint

_MIN_TIME_LIMIT = 1e-6  # so that a search space skips the preprocessing for a search
# Rounds end at least this often, so that a large `max_evals` does not delay `target`.
_MAX_COMPILED_ROUND_EVALS, _MAX_INTERPRETED_ROUND_EVALS = 2**21, 2**13
_CHECKS_PER_PATIENCE = 8
# A slower evaluation outweighs the latency of sending it to another process.
_SLOW_EVALUATION_SECONDS = 0.01


class Run:
    """`method` identifies the run in a checkpoint; `execute` resolves it for the search space."""

    def __init__(self, problem: ProblemSpec, options: Options, method: str | Method) -> None:
        self._problem, self._options, self._method = problem, options, method
        self._budget = Budget(options.time_limit, options.max_evals)
        self._seed = generate_seed() if options.seed is None else options.seed
        self._starts: list[Solution] = []
        self._generators: list[np.random.Generator] = []
        self._checkpoint: Checkpoint | None = None
        self._resumed: Checkpoint | None = None  # the same object, if its file holds a run
        self._driver: Driver | None = None

    def execute(self, choose_method: Callable[[Space], Method]) -> Result:
        has_failed = False
        try:
            if self._options.checkpoint is not None:
                self._open_checkpoint()
            result = self._compute_result(choose_method)
        except Interrupted:
            raise
        except KeyboardInterrupt:  # while the checkpoint is read, so there is no result yet
            raise Interrupted from None
        except Exception:
            has_failed = True
            raise
        finally:
            warning = self._checkpoint.close(has_failed) if self._checkpoint else ""
        return replace(result, note=f"{result.note} {warning}".strip()) if warning else result

    def _open_checkpoint(self) -> None:
        with self._budget.exclude_compilation():
            from lehr.runtime.checkpoint import session

        self._checkpoint = session.Checkpoint(self._problem, self._options, self._method)
        if header := self._checkpoint.header:
            self._resumed, self._seed = self._checkpoint, header["seed"]
            self._budget.add_elapsed_seconds(header["elapsed"])

    def _compute_result(self, choose_method: Callable[[Space], Method]) -> Result:
        if self._resumed and self._resumed.is_finished:
            self._budget = Budget(_MIN_TIME_LIMIT, None)
            self._create_space()
            return self._resumed.load_result()
        try:
            with defer_interrupts_in_callbacks(), self._budget.activate():
                self._create_space()
                method = choose_method(self._space)
                stop = self._run_search(method, self._create_setup(method))
                if stop == "target" and self._target_is_lower_bound:
                    stop = "finished"
                builder = self._create_result_builder()
                result, inconsistency = builder.build_result(self._space, self._starts, stop)
            if result is None:
                raise ValueError(
                    f"the cost was NaN or infinite at all {self._budget.spent_evals:,} "
                    "evaluated points"
                )
            if inconsistency:
                raise InconsistentProblem(inconsistency, result)
            if self._checkpoint and stop != "callback":
                self._checkpoint.store_result(result, len(self._starts))
        except KeyboardInterrupt:
            raise Interrupted(self._build_interrupted_result()) from None
        return result

    def _create_result_builder(self) -> ResultBuilder:
        return ResultBuilder(self._problem, self._options, self._budget, self._seed, self._driver)

    def _build_interrupted_result(self) -> Result | None:
        """During the set-up, the best solution may be in the checkpoint, or not exist yet."""
        builder = self._create_result_builder()
        if self._starts and (self._driver or not self._resumed):
            return builder.build_result(self._space, self._starts, "interrupted")[0]
        x0 = self._resumed.get_best_data() if self._resumed else self._options.x0
        self._budget.spent_evals = self._resumed.header["nfev"] if self._resumed else 1
        fallback = self._problem._build_fallback(x0)
        return fallback and builder.build_fallback_result(fallback)

    def _create_space(self) -> None:
        """Also scores the first start, which the method and the checkpoint need."""
        self._space = self._problem._create_space(self._options.jit, self._budget)
        self._add_start()
        if self._checkpoint:
            self._checkpoint.attach_space(self._space, self._starts[0], self._seed)

    def _run_search(self, method: Method, setup: Setup) -> Stop:
        if any(s.violation == 0 and s.cost <= setup.target for s in self._starts):
            return "target"
        if self._space.size == 0:
            return "finished"
        setup.is_resuming = self._resumed is not None
        with closing(method.create_search(setup)) as search:
            driver = Driver(search, setup, self._options, self._problem._get_cost_sign())
            if self._resumed:
                self._resumed.restore_search(driver)
            self._driver, setup.is_resuming = driver, False
            offer = self._checkpoint and partial(self._checkpoint.offer_snapshot, driver)
            try:
                return driver.run(method, offer or (lambda force: None))
            finally:
                search.finish()  # not after a rejected checkpoint, which leaves the chains invalid

    def _create_setup(self, method: Method) -> Setup:
        options, budget, space = self._options, self._budget, self._space
        workers, keep = options.workers or self._count_default_workers(), options.keep or 0
        is_slow = self._evaluation_seconds > _SLOW_EVALUATION_SECONDS
        has_chain_per_worker = budget.is_timed and not (is_slow and method.distributes_batches)
        self._add_remaining_starts(method, workers if has_chain_per_worker else 1)
        if space.needs_final_rescoring:
            budget.reserved_evals = min(max(1, keep), (budget.remaining_evals + 1) // 2)
            budget.reserved_seconds = budget.reserved_evals * self._evaluation_seconds
        if isinstance(space, HasConsistencyChecks):
            space.check_and_configure_moves(self._starts, self._create_generator(0, 1), budget)
        has_budget = options.max_evals is not None or options.time_limit is not None
        if not has_budget and space.size and not method.has_fixed_length:
            evals = method.get_default_evals(space, keep)
            budget.max_evals = budget.spent_evals + budget.reserved_evals + evals
        target = self._encode_target()
        self._target_is_lower_bound = keep < 2 and space.lower_bound > target
        target = space.lower_bound if self._target_is_lower_bound else target
        if not budget.is_timed and target > -inf:
            evals = _MAX_COMPILED_ROUND_EVALS if space.compiled else _MAX_INTERPRETED_ROUND_EVALS
            budget.max_round_evals = evals * method.batch_size
        if options.patience is not None:
            check_interval = options.patience // (_CHECKS_PER_PATIENCE * len(self._starts))
            budget.max_round_evals = max(1, min(budget.max_round_evals, check_interval))
        starts, generators = self._starts, self._generators
        return Setup(
            space, budget, starts, generators, target, keep, workers, is_slow, options.executor
        )

    def _encode_target(self) -> float:
        """The `target` option as a cost of the search space; -inf if there is none."""
        if self._options.target is None:
            return -inf
        space, target = self._space, self._problem._get_cost_sign() * self._options.target
        target = space.transform.encode_target(target) if space.transform else target
        return target + space.target_tolerance * abs(target) if space.target_tolerance else target

    def _count_default_workers(self) -> int:
        if self._options.executor is None:
            return count_available_cores() if self._space.compiled else 1
        from lehr.runtime.parallel.executors import estimate_capacity

        with exclude_compilation():
            return estimate_capacity(self._options.executor)

    def _create_generator(self, *spawn_key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=spawn_key))

    def _add_remaining_starts(self, method: Method, default_count: int) -> None:
        """A resumed run needs all of its chains, even if its time limit has expired."""
        stored_count = self._resumed and self._resumed.header["chain_count"]
        count = stored_count or method.count_chains(self._options.chains, default_count)
        while len(self._starts) < min(count, self._budget.max_evals) and (
            self._resumed or self._budget.remaining_seconds > 0
        ):
            self._add_start()

    def _add_start(self) -> None:
        space, x0 = self._space, self._options.x0
        self._generators.append(generator := self._create_generator(len(self._starts)))
        if x0 is not None and self._starts:
            self._starts.append(self._starts[0])
            return
        state = space.create_state(generator) if x0 is None else space.encode_solution(x0)
        start_time = perf_counter()
        self._starts.append(space.score(state))
        self._evaluation_seconds = perf_counter() - start_time
        self._budget.spent_evals += 1
