"""The search space of a `Function`. A state is a point in the user's units."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from lehr.core.budget import exclude_compilation
from lehr.core.capabilities import (
    CrossoverOperator,
    HasCrossover,
    HasDefaultMethod,
    HasRandomStates,
)
from lehr.core.method import Method
from lehr.core.protocols import Moves
from lehr.core.ranking import Solution, sanitize_score
from lehr.core.types import FloatArray
from lehr.formats.arrays import check_unmasked
from lehr.formats.formula.interpreter import EVALUATE_PROGRAM, Formula
from lehr.problems.function.auto.search import Auto, BoxSpace
from lehr.problems.function.box import LOCAL_WIDTH, Box
from lehr.problems.function.crossover import BlendCrossover
from lehr.problems.function.definition import FunctionDefinition
from lehr.problems.function.frames import create_origin_frame, narrow_box
from lehr.problems.function.moves import JumpMoves, StepMoves
from lehr.problems.function.objective import (
    CompiledFunction,
    InterpretedObjective,
    NativeObjective,
    Objective,
    create_native_objective,
)

# Takes a violation function, a start and max_evals, and returns a point with no violation.
FeasibilitySolver = Callable[[Callable[[FloatArray], float], FloatArray, int], FloatArray]


class FunctionSpace(HasCrossover, HasDefaultMethod, HasRandomStates, BoxSpace):
    # One move crosses only a small fraction of a barrier.
    hot_acceptance = 0.98

    def __init__(
        self,
        problem: FunctionDefinition,
        sign: float,
        jit: bool,
        find_feasible_point: FeasibilitySolver,
    ) -> None:
        self._problem, self._find_feasible_point = problem, find_feasible_point
        self.box, self.objective = problem.box, InterpretedObjective(problem, sign)
        self._calls = [(problem.f, problem.args), *((c.fun, c.args) for c in problem.constraints)]
        are_formulas = all(isinstance(function, Formula) for function, _ in self._calls)
        self.compiled = jit or are_formulas
        self.needs_final_rescoring = jit and not are_formulas
        self.constrained = bool(problem.constraints)
        self.size = len(self.box.axes)
        self.has_wide_axis = bool(self.box.axes["wide"].any())
        self.records_path = self.size == 2
        self.copier = np.ndarray.copy

    def create_state(self, generator: np.random.Generator) -> FloatArray:
        return self._enforce_keep_feasible(self._draw_point(generator, self.has_wide_axis))

    def create_random_state(self, generator: np.random.Generator) -> FloatArray:
        return self._draw_point(generator, self.has_wide_axis and generator.random() < 0.5)

    def _draw_point(self, generator: np.random.Generator, near_zero: bool) -> FloatArray:
        """On wide axes, points far from 0 often overflow and are seldom optimal."""
        box, x = self.objective.box, self._problem.low.copy()
        if near_zero:
            box = narrow_box(self.box, create_origin_frame(self.box, LOCAL_WIDTH / 2))
        box.decode(generator.random(self.size), x)
        return x

    def _enforce_keep_feasible(self, x: FloatArray) -> FloatArray:
        """Return `x`, or if `f` may not be called there, a point at which it may."""
        measure_violation = self.objective.measure_keep_feasible_violation
        if not self.objective.keeps_feasible or measure_violation(x) == 0:
            return x
        return self._find_feasible_point(measure_violation, x, max(self.get_default_evals(), 1))

    def encode_solution(self, x0: object) -> FloatArray:
        low, high = self._problem.low, self._problem.high
        check_unmasked(x0, "x0")
        try:
            x = np.array(x0, dtype=float, ndmin=1)
        except (TypeError, ValueError):
            x = np.empty(0)
        if x.shape != low.shape:
            raise ValueError(f"x0 must have {len(low)} number(s), not {x0!r}")
        for index in np.flatnonzero(~((low <= x) & (x <= high))):
            raise ValueError(
                f"x0[{index}] = {x[index]:g} is outside its bounds "
                f"({low[index]:g}, {high[index]:g})"
            )
        for index in np.flatnonzero(self._problem.integrality & (x != np.rint(x))):
            raise ValueError(f"x0[{index}] = {x[index]:g} must be an integer")
        return self._enforce_keep_feasible(x)

    def score(self, state: FloatArray) -> Solution:
        return Solution(state, *map(float, sanitize_score(*self.objective.score(state))))

    @cached_property
    def _compiled_functions(self) -> list[CompiledFunction]:
        """Lazy, so that the user's code first runs interpreted, which gives clearer errors."""
        if not self.compiled:
            return []
        with exclude_compilation():
            return [_compile_function(*call) for call in self._calls]

    def create_native_objective(self) -> NativeObjective:
        return create_native_objective(
            self.objective, self._compiled_functions, self.box, len(self._problem.low)
        )

    def _create_box_and_objective(self) -> tuple[Box, Objective]:
        if self.compiled:
            return self.box, self.create_native_objective()
        return self.objective.box, self.objective

    def create_crossover(self) -> CrossoverOperator:
        operator = BlendCrossover(*self._create_box_and_objective())
        return CrossoverOperator(operator, min(10 + 6 * self.size, 100), self.size // 4)

    def create_moves(self) -> Moves:
        box, objective = self._create_box_and_objective()
        if self._problem.step is None:
            return JumpMoves(box, objective)
        return StepMoves(box, objective, self._problem.step, np.empty(self.size))

    def get_default_evals(self) -> int:
        return min(3000 * self.size, 300_000) * (10 if self.compiled else 1)

    def same(self, first: FloatArray, second: FloatArray) -> bool:
        return self.objective.box.same(first, second)

    def create_default_method(self) -> Method:
        return Auto()


def _compile_function(
    function: Callable[..., object], args: tuple[object, ...]
) -> CompiledFunction:
    if isinstance(function, Formula):
        return CompiledFunction(
            EVALUATE_PROGRAM.get_address(*[np.empty(0)] * 3), function.program, None
        )
    from lehr.backends.numba.objective import compile_objective

    return CompiledFunction(*compile_objective(function, args))
