"""The run loop: it splits rounds into time slices, records them, and tests the stop conditions."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from lehr.core.budget import Round
from lehr.core.chain import get_best_rank, has_reached_target
from lehr.core.history import Frame, Recorder, Row
from lehr.core.method import Method, Setup
from lehr.core.options import Options
from lehr.core.result import Status, Stop
from lehr.core.search import Search
from lehr.runtime.parallel.remote import RemoteRunner
from lehr.runtime.parallel.threads import InlineRunner, ThreadRunner, count_pending_evals
from lehr.runtime.progress import ProgressBar

_SHUTDOWN_SECONDS = 0.025  # reserved for terminating the worker processes
_MAX_PATH_POINTS = 200


@dataclass
class RoundPosition:
    """The driver's position in a round. The stop conditions are tested after each segment of it."""

    setup_evals: int  # evaluations made before the search
    is_in_round: bool = False
    plan: Round = Round(0)  # noqa: RUF009
    unassigned_evals: int = 0  # evaluations per chain of `plan` that no segment has been given
    start_evals: int = 0  # totals of all chains at the start of the round
    start_accepted: int = 0


class Driver:
    """Runs a search as rounds, each divided into segments, each divided into slices.

    A stage plans each round, in evaluations, so rounds determine the result. A segment has at most
    `max_round_evals`, and ends with a test of the stop conditions. A slice lasts milliseconds, and
    bounds the latency of the time limit, Ctrl-C and the callback.
    """

    def __init__(self, search: Search, setup: Setup, options: Options, sign: float) -> None:
        self.search, self.setup, self._options, self._sign = search, setup, options, sign
        self._budget = setup.budget
        self._bar = ProgressBar(options.progress)
        self.position = RoundPosition(setup.budget.spent_evals)
        self.history: Recorder[Row] = Recorder(search.history_rows)
        self.path: Recorder[object] = Recorder(_MAX_PATH_POINTS)
        self.frame_recorder: Recorder[Frame] = Recorder(2 * (options.record or 0))

    def run(self, method: Method, offer_snapshot: Callable[[bool], None]) -> Stop:
        """Calls `offer_snapshot(force)` at each point from which the run can be resumed."""
        position, self._offer_snapshot, stop = self.position, offer_snapshot, None
        if not position.is_in_round:
            if stop := self._get_stop_reason():
                return stop
            self._record_states()
        with closing(self._create_runner(method)) as runner, closing(self._bar):
            while not stop:
                if not position.is_in_round and not self._begin_round():
                    return "finished"
                stop = self._run_round(runner)
                position.is_in_round = False
                if position.plan.recorded:
                    self.history.add(self.build_row)
                self._record_states()
        return stop

    def find_best_chain(self) -> int:
        """The index of the chain with the best state."""
        ranks = [get_best_rank(chain.stats) for chain in self.search.chains]
        return ranks.index(min(ranks))

    def build_row(self) -> Row:
        evals, accepted = self._update_counts()
        stats, position = self.search.chains[self.find_best_chain()].stats, self.position
        return Row(
            nfev=self._budget.spent_evals,
            temperature=float(stats["temperature"]),
            current=self._sign * float(stats["cost"]),
            best=self._sign * float(stats["best_cost"]),
            acceptance=(accepted - position.start_accepted) / max(1, evals - position.start_evals),
            elapsed=self._budget.elapsed,
        )

    def _record_states(self) -> None:
        if self._options.record:
            self.frame_recorder.add(self._build_frame)
        if self.setup.space.records_path:
            self.path.add(lambda: self.search.copy_current(self.find_best_chain()))

    def _build_frame(self) -> Frame:
        index, decode = self.find_best_chain(), self.setup.space.decode_state
        states = self.search.copy_current(index), self.search.copy_best(index).state
        return Frame(self.build_row(), *map(decode, states))

    def select_frames(self) -> list[Frame]:
        """Up to `record` evenly spaced frames, including the final state."""
        if not self._options.record:
            return []
        frames = [*self.frame_recorder.entries, self._build_frame()]
        count = min(self._options.record, len(frames))
        return [frames[k * (len(frames) - 1) // (count - 1 or 1)] for k in range(count)]

    def _create_runner(self, method: Method) -> InlineRunner:
        setup, search = self.setup, self.search
        workers = min(setup.workers, len(setup.starts))
        if setup.executor is not None and not search.is_local:
            # A cluster may grow, so its current size is no limit.
            workers = min(self._options.workers or len(setup.starts), len(setup.starts))
        elif workers == 1:
            return InlineRunner(search)
        elif setup.space.compiled:
            return ThreadRunner(search, workers)
        else:
            self._budget.reserved_seconds += min(_SHUTDOWN_SECONDS, self._budget.time_limit / 4)
        return RemoteRunner(search, workers, method, setup)

    def _begin_round(self) -> bool:
        plan, position = self.search.plan_round(), self.position
        if plan is None:
            return False
        position.is_in_round, position.plan, position.unassigned_evals = True, plan, plan.evals
        position.start_evals, position.start_accepted = self._update_counts()
        self._assign_quotas()
        return True

    def _assign_quotas(self) -> None:
        chains, budget = self.search.chains, self._budget
        evals = min(self.position.unassigned_evals, budget.max_round_evals)
        self.position.unassigned_evals -= evals
        chain_evals, remainder = divmod(
            min(evals * len(chains), budget.remaining_evals), len(chains)
        )
        for index, chain in enumerate(chains):
            chain.stats["quota"] = chain.stats["evals"] + chain_evals + (index < remainder)

    def _run_round(self, runner: InlineRunner) -> Stop | None:
        min_seconds = min(runner.min_round_seconds, self._budget.time_limit / 25)
        deadline = self._budget.elapsed + max(self.position.plan.seconds, min_seconds)
        while True:
            stop = self._run_segment(deadline, runner)
            if stop or self._budget.elapsed >= deadline or not self.position.unassigned_evals:
                return stop
            self._assign_quotas()

    def _run_segment(self, deadline: float, runner: InlineRunner) -> Stop | None:
        chains, budget = self.search.chains, self._budget
        while True:
            remaining = min(deadline - budget.elapsed, budget.remaining_seconds - runner.latency)
            runner.advance_chains(chains, max(0.0, min(runner.slice_seconds, remaining)))
            self._update_counts()
            self._offer_snapshot(False)
            if self._report_status():
                self._offer_snapshot(True)
                return "callback"
            is_expired = budget.elapsed >= deadline or budget.remaining_seconds <= 0
            if is_expired or not any(count_pending_evals(chain.stats) for chain in chains):
                return self._get_stop_reason()

    def _update_counts(self) -> tuple[int, int]:
        """Update `budget.spent_evals`. Returns the evaluations and accepted moves of all chains."""
        evals = sum(int(chain.stats["evals"]) for chain in self.search.chains)
        accepted = sum(int(chain.stats["accepted"]) for chain in self.search.chains)
        self._budget.spent_evals = self.position.setup_evals + evals
        return evals, accepted

    def _report_status(self) -> bool:
        """Update the progress bar and call the callback. Returns whether it requests a stop."""
        budget, callback = self._budget, self._options.callback
        transform = self.setup.space.transform
        if budget.elapsed >= self._bar.next_draw_time:
            fraction = max(budget.spent_fraction, self.search.stage.get_progress())
            value = (
                transform.decode_cost(self.build_row().best) if transform else self.build_row().best
            )
            self._bar.show(budget.elapsed, fraction, value)
        if callback is None:
            return False
        best = self.search.copy_best(self.find_best_chain())
        x = self.setup.space.decode_state(best.state)
        status = Status(**self.build_row()._asdict(), feasible=best.violation == 0, x=x)
        return bool(callback(transform.decode_status(status) if transform else status))

    def _get_stop_reason(self) -> Stop | None:
        chains, patience = self.search.chains, self._options.patience
        if any(has_reached_target(chain.stats) for chain in chains):
            return "target"
        if self._budget.remaining_evals <= 0:
            return "finished" if self._options.max_evals is None else "max_evals"
        if self._budget.remaining_seconds <= 0:
            return "time_limit"
        if patience is not None:
            stats = chains[self.find_best_chain()].stats
            if (stats["evals"] - stats["evals_at_best"]) * len(chains) >= patience:
                return "patience"
        return None
