"""Conversion to objective values from the rescaled costs that a search minimises."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from lehr.core.history import Frame
from lehr.core.ranking import Solution
from lehr.core.result import Result, Status


class CostTransform(ABC):
    """An order-preserving map between the values of a minimisation and its search costs.

    Chains, `SearchSpace.score` and checkpoints hold search costs, with no violation.
    """

    @abstractmethod
    def encode_target(self, target: float) -> float:
        """The search cost at or below which a solution is feasible and meets `target`."""

    @abstractmethod
    def decode_cost(self, cost: float) -> float:
        """The user's value for a search cost, up to rounding."""

    @abstractmethod
    def score_solution(self, x: Any) -> Solution:
        """The exact value and violation of a decoded solution."""

    def decode_result(self, result: Result) -> Result:
        best = self.score_solution(result.x)
        top = [self.score_solution(x) for x, _ in result.top]
        currents, bests = (
            np.array([self.decode_cost(cost) for cost in costs.tolist()])
            for costs in (result.history.current, result.history.best)
        )
        bests[-1] = best.cost
        return replace(
            result,
            fun=best.cost,
            violation=best.violation,
            history=replace(result.history, current=currents, best=bests),
            top=[(s.state, s.cost) for s in top if best.violation or not s.violation],
            frames=[self._decode_frame(frame) for frame in result.frames],
        )

    def _decode_frame(self, frame: Frame) -> Frame:
        current, best = (self.score_solution(x).cost for x in (frame.x, frame.best_x))
        return frame._replace(row=frame.row._replace(current=current, best=best))

    def decode_status(self, status: Status) -> Status:
        best, current = self.score_solution(status.x), self.decode_cost(status.current)
        return replace(status, current=current, best=best.cost, feasible=not best.violation)
