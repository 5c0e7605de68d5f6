"""The search space of a user-defined problem."""

from collections.abc import Callable
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, cast

import numpy as np

from lehr.core.budget import Budget, exclude_compilation
from lehr.core.capabilities import (
    CrossoverOperator,
    HasConsistencyChecks,
    HasCrossover,
    HasInlinedCode,
    HasSerializer,
    HasStateValidation,
)
from lehr.core.protocols import Moves, ProblemSpec, SearchSpace
from lehr.core.ranking import Solution, convert_to_float, sanitize_score
from lehr.core.states import (
    StateBuffer,
    are_equal,
    create_state_buffer,
    estimate_size,
    get_state,
    select_copier,
)
from lehr.problems.custom.consistency import ConsistencyChecker
from lehr.problems.custom.moves import (
    CopyMoves,
    CostScorer,
    Crossover,
    DefaultMethods,
    DeltaMoves,
    DeltaScorer,
    UndoMoves,
)
from lehr.problems.custom.protocols import UserProblem, has_method
from lehr.problems.custom.rescoring import CANCELLATION_RATIO, PythonCall, RescoringMoves
from lehr.problems.custom.states import convert_x0, validate_state

if TYPE_CHECKING:
    from lehr.problems.custom.compilation import CompiledProblem

# Replaying this many moves per variable costs about as much as copying the state.
_LOG_MOVES_PER_VARIABLE = 0.25


class CustomSpace(
    HasConsistencyChecks,
    HasCrossover,
    HasInlinedCode,
    HasSerializer,
    HasStateValidation,
    SearchSpace[object],
):
    needs_final_rescoring = True

    def __init__(self, problem: ProblemSpec, jit: bool) -> None:
        self.problem = cast(UserProblem, problem)
        self._sign = problem._get_cost_sign()
        self.compiled = jit
        self._optional_methods = {
            name for name in ("delta", "undo", "violation", "same") if has_method(problem, name)
        }
        self.constrained = "violation" in self._optional_methods
        self._uses_crossover = False
        self._rescoring_threshold = inf
        if "delta" in self._optional_methods:
            self.drift_tolerance = 1e-3  # a delta may be float32

    def create_state(self, generator: np.random.Generator) -> object:
        return self._initialize_from_state(self.problem.start(generator), "start()")

    def encode_solution(self, x0: object) -> object:
        example = self.create_state(np.random.default_rng(0))
        return self._initialize_from_state(convert_x0(example, x0), "x0")

    def _initialize_from_state(self, state: object, source: str) -> object:
        validate_state(state, source, self.compiled)
        self.copier = self._get_hook("copy") or select_copier(state)
        self.size = max(1, estimate_size(state))
        self._example_state = state
        return self.copier(state)

    def _get_hook(self, name: str) -> Callable[[object], object] | None:
        return getattr(self.problem, name) if has_method(self.problem, name) else None

    def _compute_cost(self, state: object) -> float:
        return self._sign * convert_to_float(self.problem.cost(state), "cost()")

    def score(self, state: object) -> Solution:
        cost, violation = self._compute_cost(state), 0.0
        if self.constrained:
            violation = max(convert_to_float(self.problem.violation(state), "violation()"), 0.0)
        return Solution(state, *sanitize_score(cost, violation))

    def restore_state(self, state: object) -> object:
        """Only the user's `cost` can detect an out-of-range index in the state."""
        return self.score(state).state

    def check_and_configure_moves(
        self, starts: list[Solution], generator: np.random.Generator, budget: Budget
    ) -> None:
        if any(start.cost == inf for start in starts):
            self._optional_methods.discard("delta")  # deltas cannot update an infinite cost
        self._checker = ConsistencyChecker(
            self.problem, self.copier, "delta" in self._optional_methods
        )
        first = starts[0]
        is_replayable = self._checker.spot_check(
            first.state, self._sign * first.cost, generator, budget
        )
        if not self._copies_each_move and is_replayable():
            self.log_capacity = int(_LOG_MOVES_PER_VARIABLE * self.size)
        self._start_cost = first.cost
        delta_magnitudes = self._checker.tolerance.delta_magnitudes
        rescoring_threshold = CANCELLATION_RATIO * min([1.0, *delta_magnitudes])
        max_magnitude = max([abs(start.cost) for start in starts] + delta_magnitudes)
        has_huge_costs = max_magnitude > rescoring_threshold
        if (
            has_huge_costs
            and "delta" in self._optional_methods
            and (not self._defers_apply or is_replayable())
        ):
            self._rescoring_threshold = rescoring_threshold

    def to_data(self, state: object) -> object:
        hook = self._get_hook("state_to_data")
        if bool(hook) != bool(self._get_hook("state_from_data")):
            raise TypeError("state_to_data and state_from_data must both be defined, or neither")
        return hook(state) if hook else state

    def from_data(self, data: object) -> object:
        hook = self._get_hook("state_from_data")
        return hook(data) if hook else data

    @cached_property
    def _compiled_problem(self) -> "CompiledProblem":
        with exclude_compilation():
            from lehr.problems.custom.compilation import CompiledProblem

            return CompiledProblem(self.problem, self._list_kernel_methods())

    @property
    def _kernel_problem(self) -> UserProblem:
        return self._compiled_problem.instance if self.compiled else self.problem

    @property
    def _defers_apply(self) -> bool:
        """Whether a move can be scored without applying it."""
        return "delta" in self._optional_methods and not self.constrained

    @property
    def _copies_each_move(self) -> bool:
        return not self._defers_apply and "undo" not in self._optional_methods

    def _list_kernel_methods(self) -> set[str]:
        methods = {
            "propose",
            "apply",
            *self._optional_methods,
            *["crossover", "cost"] * self._uses_crossover,
        }
        if self._defers_apply:
            methods.discard("undo")
        return methods if "delta" in methods else methods | {"cost"}

    def _create_buffer(self) -> StateBuffer:
        return create_state_buffer(self._example_state, 1, None if self.compiled else self.copier)

    def _get_method_owner(self, method: str) -> UserProblem | DefaultMethods:
        return self._kernel_problem if method in self._optional_methods else DefaultMethods()

    def create_crossover(self) -> CrossoverOperator | None:
        if not has_method(self.problem, "crossover"):
            return None
        self._uses_crossover = True
        providers = self._get_method_owner("same"), self._get_method_owner("violation")
        operator = Crossover(self._kernel_problem, *providers, self._sign, self._create_buffer())
        return CrossoverOperator(operator, 40, self.size)

    @cached_property
    def _scorers(self) -> list[PythonCall]:
        """Keeps alive the callbacks that compiled moves call by address."""
        return []

    def create_moves(self) -> Moves:
        # mypy does not see the methods that these named tuples assign rather than define.
        moves = cast(Moves, self._build_moves())
        if self._rescoring_threshold == inf:
            return moves
        buffer = self._create_buffer()
        call = PythonCall(lambda: self._compute_cost(get_state(buffer, 0)))
        self._scorers.append(call)
        scorer = call.foreign if self.compiled else call
        return RescoringMoves(moves, buffer, scorer, self._rescoring_threshold, self._defers_apply)

    def _build_moves(self) -> DeltaMoves | UndoMoves | CopyMoves:
        problem = self._kernel_problem
        comparer = self._get_method_owner("same")
        if self._defers_apply:
            return DeltaMoves(problem, comparer, self._sign)
        scorer = (
            DeltaScorer(self._sign) if "delta" in self._optional_methods else CostScorer(self._sign)
        )
        moves = UndoMoves(problem, comparer, scorer, self._get_method_owner("violation"))
        return (
            CopyMoves(moves, comparer, self._create_buffer()) if self._copies_each_move else moves
        )

    def bind_inlined(self, dispatcher: object, *arguments: object) -> Callable[..., None]:
        kernel = self._compiled_problem.bind_inlined(dispatcher, *arguments)

        def run_and_raise(*kernel_arguments: object) -> None:
            kernel(*kernel_arguments)
            for scorer in self._scorers:
                if scorer.errors:
                    raise scorer.errors[0]

        return run_and_raise if self._scorers else kernel

    def get_inlined_address(self, dispatcher: object, *arguments: object) -> int:
        return self._compiled_problem.get_inlined_address(dispatcher, *arguments)

    def get_default_evals(self) -> int:
        """Aim for a run of some seconds."""
        sweeps, min_evals, max_evals = (
            (20_000, 200_000, 10**8) if self.compiled else (1000, 20_000, 10**6)
        )
        if not self._defers_apply:
            max_evals = max(min_evals, min(max_evals // 5, 20 * max_evals // self.size))
        return min(max(sweeps * self.size, min_evals), max_evals)

    def same(self, first: object, second: object) -> bool:
        return (self.problem.same if "same" in self._optional_methods else are_equal)(first, second)

    def check_final_score(self, claimed: Solution, actual: Solution) -> str | None:
        has_delta = "delta" in self._optional_methods
        if not has_delta and not self.compiled:
            return None
        sign = self._sign
        message = self._checker.check_drift(
            sign * claimed.cost, sign * actual.cost, self._start_cost
        )
        # A noisy `cost` is not an error if the problem has no `delta`.
        is_noisy = message and not has_delta and self._compute_cost(actual.state) != actual.cost
        return None if is_noisy else message
