"""Building the `Result` of a run from the best states of its search."""

from collections.abc import Hashable
from dataclasses import dataclass
from math import inf

from lehr.core.archive import list_solutions
from lehr.core.budget import Budget
from lehr.core.capabilities import HasConsistencyChecks, HasStateKeys, list_violations
from lehr.core.history import Frame, Row, build_history
from lehr.core.options import Options
from lehr.core.protocols import ProblemSpec, Space
from lehr.core.ranking import Solution
from lehr.core.result import Result, Stop
from lehr.runtime.driver import Driver


@dataclass
class ResultBuilder:
    problem: ProblemSpec
    options: Options
    budget: Budget
    seed: int
    driver: Driver | None  # None if the search never started

    def build_result(
        self, space: Space, starts: list[Solution], stop: Stop
    ) -> tuple[Result | None, str | None]:
        """The result, or None if no cost was finite; and the message of a failed final check."""
        best_start = min(starts, key=lambda start: start.rank)
        last_row = self.driver.build_row() if self.driver else self._build_start_row(best_start)
        candidates, inconsistency = self._list_candidates(space), None
        if space.needs_final_rescoring and candidates:
            claimed, candidates = candidates[0], [space.score(c.state) for c in candidates]
            self.budget.spent_evals += len(candidates)
            if isinstance(space, HasConsistencyChecks):
                inconsistency = space.check_final_score(claimed, candidates[0])
        top = _select_distinct(space, [*candidates, best_start], self.options.keep or 1)
        if not top:
            return None, None
        violations = list_violations(space, top[0].state) if top[0].violation else {}
        top = [s._replace(state=space.decode_state(space.copier(s.state))) for s in top]
        result = self._assemble_result(stop, top, violations, last_row)
        return space.transform.decode_result(result) if space.transform else result, inconsistency

    def build_fallback_result(self, fallback: Solution) -> Result:
        """The result of a run that was interrupted before it had a search space."""
        return self._assemble_result("interrupted", [fallback], {}, self._build_start_row(fallback))

    def _list_candidates(self, space: Space) -> list[Solution]:
        """The best `keep` states of the search, or as many as the budget can score again."""
        if self.driver is None:
            return []
        solutions = [self.driver.search.copy_best(self.driver.find_best_chain())]
        for chain in self.driver.search.chains:
            if chain.archive is not None:
                solutions += list_solutions(chain.archive)
        count = (
            self.budget.reserved_evals if space.needs_final_rescoring else self.options.keep or 1
        )
        return _select_distinct(space, solutions, count)

    def _build_start_row(self, start: Solution) -> Row:
        value = self.problem._get_cost_sign() * start.cost
        return Row(self.budget.spent_evals, 0.0, value, value, 0.0, self.budget.elapsed)

    def _assemble_result(
        self, stop: Stop, top: list[Solution], violations: dict[str, float], last_row: Row
    ) -> Result:
        """The states in `top` are already decoded."""
        driver, sign = self.driver, self.problem._get_cost_sign()
        pairs = [(s.state, sign * s.cost + 0.0) for s in top]  # adding 0.0 normalises -0.0
        start_frames = [Frame(last_row, top[0].state, top[0].state)] if self.options.record else []
        return Result(
            *pairs[0],
            violation=sum(violations.values()) or top[0].violation,
            violations=violations,
            nfev=self.budget.spent_evals,
            stop=stop,
            seed=self.seed,
            elapsed=self.budget.elapsed,
            compile_time=self.budget.compile_time,
            history=build_history(driver.history.entries if driver else [], last_row),
            top=pairs if self.options.keep else [],
            note=driver.search.note if driver else "",
            path=driver.path.entries if driver else [],
            frames=driver.select_frames() if driver else start_frames,
            problem=self.problem,
        )


def _compute_sort_key(space: Space, solution: Solution) -> tuple[float, ...]:
    """Search costs break the ties that rounding leaves among the user's values."""
    if not space.transform:
        return solution.rank
    return space.transform.score_solution(space.decode_state(solution.state)).rank + solution.rank


def _select_distinct(space: Space, solutions: list[Solution], count: int) -> list[Solution]:
    """The best `count` distinct solutions. They are infeasible only if none is feasible."""
    selected: list[Solution] = []
    buckets: dict[Hashable, list[object]] = {}
    for solution in sorted(solutions, key=lambda solution: _compute_sort_key(space, solution)):
        is_dominated = selected and selected[0].violation == 0 < solution.violation
        if len(selected) == count or solution.cost == inf or is_dominated:
            break
        key = count > 1 and isinstance(space, HasStateKeys) and space.compute_key(solution.state)
        bucket = buckets.setdefault(key, [])
        if not any(space.same(solution.state, other) for other in bucket):
            bucket.append(solution.state)
            selected.append(solution)
    return selected
