"""The expression graph of a model: traversal, evaluation by NumPy, and solution validation."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from lehr.core.types import Array, FloatArray
from lehr.formats.arrays import convert_to_array
from lehr.problems.model.nodes import Node, Variable
from lehr.problems.model.operations import Kind
from lehr.problems.model.overflow import MAX_EXACT_INTEGER

_DTYPES = {Kind.BOOLEAN: bool, Kind.INTEGER: np.int64, Kind.REAL: float}


@dataclass(eq=False)
class ModelGraph:
    """The roots of the graph, which `Model` builds and `ModelSpace` compiles."""

    variables: dict[str, Variable] = field(default_factory=dict)
    objective: Node | None = None
    cost_sign: float = 1.0
    constraint_names: list[str] = field(default_factory=list)
    violations: list[Node] = field(default_factory=list)  # of each constraint

    def __getstate__(self) -> dict[str, object]:
        """Operands are pickled first, or a long sum would exceed the recursion limit."""
        return {"_nodes": self.list_nodes(), **vars(self)}

    def list_nodes(self) -> list[Node]:
        roots = [self.objective, *self.variables.values(), *self.violations]
        return sort_topologically(filter(None, roots))

    def validate_solution(
        self, argument_name: str, solution: object, required: Collection[Variable]
    ) -> dict[Node, FloatArray]:
        """The values of the `required` variables in a user's solution."""
        if not isinstance(solution, Mapping):
            raise TypeError(f"{argument_name} must be a dict from variable name to values")
        if unknown := [name for name in solution if name not in self.variables]:
            raise ValueError(f"{argument_name} has the key {unknown[0]!r}, which is not a variable")
        if missing := [variable.name for variable in required if variable.name not in solution]:
            raise ValueError(f"{argument_name} has no values for {missing[0]!r}")
        return {v: _validate_values(argument_name, v, solution[v.name]) for v in required}


def sort_topologically(
    roots: Iterable[Node], is_leaf: Callable[[Node], bool] = lambda node: False
) -> list[Node]:
    """The roots and their dependencies, operands first. The operands of a leaf are omitted."""
    pending = list(roots)
    visited = set(pending)
    while pending:
        if not is_leaf(node := pending.pop()):
            unvisited = set(node.operands) - visited
            visited |= unvisited
            pending += unvisited
    return sorted(visited, key=lambda node: node.creation_index)


def evaluate_nodes(roots: Sequence[Node], variables: dict[Node, FloatArray]) -> list[FloatArray]:
    values = dict(variables)
    for node in sort_topologically(roots):
        if node not in values:
            values[node] = np.asarray(node.evaluate(*map(values.__getitem__, node.operands)))
    return [values[root] for root in roots]


def compute_totals(roots: Sequence[Node], variables: dict[Node, FloatArray]) -> list[float]:
    return [float(values.sum()) for values in evaluate_nodes(roots, variables)]


def cast_values(node: Node, values: FloatArray) -> Array:
    """A copy with the node's dtype, except that integers beyond 2**53 remain floats."""
    is_rounded = np.max(np.abs(values), initial=0) > MAX_EXACT_INTEGER
    return np.array(values, float if is_rounded else _DTYPES[node.kind]).reshape(node.shape)


def _validate_values(argument_name: str, variable: Variable, array_like: object) -> FloatArray:
    name = f"{argument_name}[{variable.name!r}]"
    values = convert_to_array(array_like, name).astype(float)
    if values.shape != variable.shape:
        raise ValueError(f"{name} has shape {values.shape}, expected {variable.shape}")
    if not np.all((variable.low <= values) & (values <= variable.high) & (values % 1 == 0)):
        raise ValueError(f"{name} must contain integers within its bounds")
    if variable.is_permutation and np.any(np.sort(values) != np.arange(values.shape[-1])):
        raise ValueError(f"{name} must be a permutation")
    return values
