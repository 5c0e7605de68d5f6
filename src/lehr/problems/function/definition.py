"""The data of a `Function`, as the modules that it imports see it."""

from collections.abc import Callable
from typing import Protocol

from numpy.typing import ArrayLike

from lehr.core.types import BoolArray, FloatArray
from lehr.problems.function.box import Box
from lehr.problems.function.constraints import Constraint


class FunctionDefinition(Protocol):
    f: Callable[..., object]
    args: tuple[object, ...]
    low: FloatArray
    high: FloatArray
    integrality: BoolArray
    box: Box
    constraints: list[Constraint]
    keep_feasible: list[ArrayLike]  # for each constraint
    step: FloatArray | None
