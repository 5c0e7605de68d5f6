"""The search space of a `Model`."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from math import frexp

import numpy as np

from lehr.backends.numba.loop_compiler import CompiledLoops, compile_loops
from lehr.core.budget import exclude_compilation
from lehr.core.capabilities import (
    CrossoverOperator,
    HasCrossover,
    HasDefaultMethod,
    HasNamedViolations,
    HasStateKeys,
    HasStateValidation,
)
from lehr.core.method import Method, Setup
from lehr.core.protocols import SearchSpace
from lehr.core.ranking import Solution
from lehr.core.types import Array, FloatArray
from lehr.methods.feedback import FeedbackAnneal
from lehr.problems.model.compound import MAX_BLOCK_SIZE
from lehr.problems.model.dependencies import build_dependencies, initialize_cells
from lehr.problems.model.fixed_point import EPSILON
from lehr.problems.model.graph import ModelGraph, cast_values, compute_totals
from lehr.problems.model.guide import (
    MAX_EJECTIONS,
    build_guide,
    describe_elements,
)
from lehr.problems.model.guided_moves import ModelGuidance
from lehr.problems.model.lowering import FIRST_VARIABLE, Lowering
from lehr.problems.model.moves import ASSIGN_VARIABLES, Assignment, ModelMoves
from lehr.problems.model.nodes import Node
from lehr.problems.model.operations import Kind
from lehr.problems.model.overflow import MAX_EXACT_INTEGER
from lehr.problems.model.plateaus import find_plateau
from lehr.problems.model.propagation import create_propagator
from lehr.problems.model.proposals import create_layout
from lehr.problems.model.scales import estimate_scale
from lehr.problems.model.search import FocusedAnneal
from lehr.problems.model.selection import create_statistics
from lehr.problems.model.violations import split_violation

_CELLS_PER_MOVE = 20  # that can be copied in the time that replaying one move takes
_DEFAULT_WORK = 2 * 10**9  # in records, for a run with no budget
_WIDE_DOMAIN_SIZE, _COLD_TEMPERATURE_PER_TERM = 10_000, 0.1
_MAX_DRIFT, _MAX_DRIFT_PER_TERM = 1e-11, 1e-4
_MAX_OFFSET_RATIO = 1e13  # of a real cost to a term, which then keeps over two digits


class ModelSpace(
    HasCrossover,
    HasDefaultMethod,
    HasNamedViolations,
    HasStateKeys,
    HasStateValidation,
    SearchSpace[Assignment],
):
    compiled = needs_final_rescoring = True
    state_format = "assignment"

    def __init__(self, graph: ModelGraph) -> None:
        # `_graph` comes first, so that pickle visits the nodes in topological order.
        self._graph, self._variables = graph, list(graph.variables.values())
        self._costs = [(graph.objective, graph.cost_sign)] if graph.objective else []
        self._constraint_names = graph.constraint_names.copy()
        self._violations = _weight_violations(graph.violations)
        self.constrained = bool(self._costs and self._violations)
        if all(node.kind is not Kind.REAL for node, _ in self._costs):
            self.lower_bound = sum(
                min(sign * node.min_value, sign * node.max_value) for node, sign in self._costs
            )
        if graph.objective:
            self.target_tolerance = _compute_target_tolerance(graph.objective)
        self._layout = layout = create_layout(self._variables, graph.violations)
        self._variable_cells = cells = slice(FIRST_VARIABLE, len(layout.domain_indices))
        self.size = len(layout.integer_cells) + len(layout.permutation_cells)

        if np.any(layout.domains["high"] - layout.domains["low"] >= _WIDE_DOMAIN_SIZE):
            terms = self._costs or self._violations
            resolution = min(
                abs(weight) * estimate_scale(node).resolution for node, weight in terms
            )
            self.max_cold_temperature = _COLD_TEMPERATURE_PER_TERM * resolution

        plateau = find_plateau(graph.objective, graph.cost_sign) if graph.objective else None
        parts: list[tuple[Node, float]] = []
        names: list[str] = []
        for name, (node, weight) in zip(self._constraint_names, self._violations, strict=True):
            parts += [(part, weight) for part in split_violation(node)]
            names += [name] * (len(parts) - len(names))
        lowering = Lowering(self._variables, self._costs, parts, plateau and plateau.amounts)
        self._initial_values = np.zeros(lowering.cell_count)
        self._initial_values[cells] = layout.domains["low"][layout.domain_indices[cells]]
        levels = initialize_cells(lowering, self._initial_values)
        self._dependencies, self._loops = build_dependencies(lowering, levels)
        self._balanced_ranges = lowering.find_balanced_ranges(self._costs)
        self.guide = None
        if self._violations or plateau:
            elements = describe_elements(parts, names, plateau)
            self.guide = build_guide(
                layout, lowering, self._initial_values, elements, plateau, bool(self._costs)
            )
        self.log_capacity = lowering.cell_count // _CELLS_PER_MOVE

    @cached_property
    def _compiled_loops(self) -> CompiledLoops:
        with exclude_compilation():
            return compile_loops(tuple(self._loops))

    @cached_property
    def _moves(self) -> ModelMoves:
        return self.create_moves()

    def _build_state(self, arrays: Iterable[Array], enforces_equalities: bool) -> Assignment:
        values = self._initial_values.copy()
        variable_values = np.concatenate([[], *map(np.ravel, arrays)])
        ASSIGN_VARIABLES(self._moves, values, variable_values, enforces_equalities)
        return Assignment(values, *create_statistics(len(self._layout.move_types)))

    def create_state(self, generator: np.random.Generator) -> Assignment:
        arrays = (
            generator.permuted(np.broadcast_to(np.arange(v.shape[-1]), v.shape), axis=-1)
            if v.is_permutation
            else generator.integers(np.asarray(v.low), np.asarray(v.high), v.shape, endpoint=True)
            for v in self._variables
        )
        return self._build_state(arrays, enforces_equalities=True)

    def encode_solution(self, x0: object) -> Assignment:
        arrays = self._graph.validate_solution("x0", x0, self._variables).values()
        return self._build_state(arrays, enforces_equalities=False)

    def restore_state(self, state: Assignment) -> Assignment:
        """Kernels use derived cells as indices, so those are recomputed, which is exact."""
        values = self._get_variable_values(state)
        solution = {variable.name: values[variable] for variable in self._variables}
        return state._replace(values=self.encode_solution(solution).values)

    def _get_variable_values(self, state: Assignment) -> dict[Node, FloatArray]:
        starts = self._layout.variables["start"].tolist()
        return {
            variable: state.values[start : start + variable.size].reshape(variable.shape)
            for variable, start in zip(self._variables, starts, strict=True)
        }

    def decode_state(self, state: Assignment) -> dict[str, Array]:
        values = self._get_variable_values(state)
        return {v.name: cast_values(v, values[v]) for v in self._variables}

    def _compute_totals(self, terms: list[tuple[Node, float]], state: Assignment) -> list[float]:
        return compute_totals([node for node, _ in terms], self._get_variable_values(state))

    def score(self, state: Assignment) -> Solution:
        """Computed by NumPy, independently of the incrementally updated cells."""
        terms, cost_count = self._costs + self._violations, len(self._costs)
        totals = self._compute_totals(terms, state)
        weighted = [total * weight for total, (_, weight) in zip(totals, terms, strict=True)]
        return Solution(state, sum(weighted[:cost_count], 0.0), sum(weighted[cost_count:], 0.0))

    def measure_violations(self, state: Assignment) -> dict[str, float]:
        violations: dict[str, float] = defaultdict(float)
        totals = self._compute_totals(self._violations, state)
        for name, total in zip(self._constraint_names, totals, strict=True):
            if total:
                violations[name] += total
        return dict(violations)

    def create_moves(self) -> ModelMoves:
        layout = self._layout._replace(inverse_buffer=self._layout.inverse_buffer.copy())
        propagator = create_propagator(
            self._dependencies,
            self._loops,
            self._compiled_loops.addresses,
            layout.next_equal_cells,
            MAX_BLOCK_SIZE + MAX_EJECTIONS,
            1 + MAX_EJECTIONS,
        )
        return ModelMoves(propagator, layout, self._balanced_ranges)

    def create_crossover(self) -> CrossoverOperator:
        return CrossoverOperator(
            self.create_moves(), 20, mutation_count=5 * self.size, initial_move_count=20 * self.size
        )

    def get_default_evals(self) -> int:
        record_count = int(self._dependencies.segments["count"].sum())
        max_evals = _DEFAULT_WORK // (100 + 3 * record_count // self.size)
        return max(200_000, 100 * self.size, min(50_000 * self.size, max_evals))

    def compute_key(self, state: Assignment) -> bytes:
        return (state.values[self._variable_cells] + 0.0).tobytes()

    def create_default_method(self) -> Method:
        return FeedbackAnneal(_create_guidance) if self.guide else FocusedAnneal()


def _create_guidance(setup: Setup) -> ModelGuidance:
    assert isinstance(setup.space, ModelSpace)
    assert setup.space.guide is not None
    return ModelGuidance(setup.space.guide, setup.keep)


def _compute_target_tolerance(objective: Node) -> float:
    """The relative tolerance for `target`. Rejects an offset that would round the terms away."""
    is_real, offset = objective.kind is Kind.REAL, max(objective.min_value, -objective.max_value)
    resolution = estimate_scale(objective).resolution if is_real else 1.0
    max_offset = _MAX_OFFSET_RATIO * resolution if is_real else MAX_EXACT_INTEGER
    if offset > max_offset and objective.operands:
        raise ValueError(
            f"the objective's magnitude is at least {offset:.3g}, at which a float cannot resolve "
            f"its terms of about {resolution:.3g}: subtract the constant part"
        )
    if not is_real:
        return 0.0
    relative_resolution = resolution / (objective.magnitudes.item() or 1.0)
    return float(np.clip(_MAX_DRIFT_PER_TERM * relative_resolution, EPSILON, _MAX_DRIFT))


def _weight_violations(violations: list[Node]) -> list[tuple[Node, float]]:
    """Pair each with a power of 4, so that a move changes all weighted violations about equally."""
    exponents = [frexp(node.step_size or 1.0)[1] // 2 for node in violations]
    max_exponent = max(exponents, default=0)
    pairs = zip(violations, exponents, strict=True)
    return [(node, 4.0 ** (max_exponent - exponent)) for node, exponent in pairs]
