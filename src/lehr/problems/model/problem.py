"""`Model`: variables, an objective and constraints."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lehr.core.budget import Budget, exclude_compilation
from lehr.core.options import validate_integer_option
from lehr.core.protocols import ProblemSpec, Space
from lehr.core.ranking import Solution
from lehr.core.result import Result
from lehr.formats.arrays import convert_to_array
from lehr.problems.model.algebra import convert_to_boolean
from lehr.problems.model.expression import Expression, convert_to_node
from lehr.problems.model.graph import (
    ModelGraph,
    cast_values,
    compute_totals,
    evaluate_nodes,
    sort_topologically,
)
from lehr.problems.model.nodes import NodeRegistry, Shape, Variable
from lehr.problems.model.operations import Bound, Kind
from lehr.problems.model.violations import build_violation


class Model(ProblemSpec):
    """A discrete problem whose objective and constraints are NumPy-style expressions.

    Declare variables with `booleans`, `integers` and `permutation`, call `minimize`, `maximize` or
    `require`, and pass the model to `solve`. `result.x` and `x0` map variable names to arrays.
    """

    def __init__(self) -> None:
        self._registry, self._graph = NodeRegistry(), ModelGraph()

    def booleans(self, name: str, shape: int | Sequence[int] = ()) -> Expression:
        """Declare an array of boolean variables.

        Parameters
        ----------
        name : str
            Its key in a solution.
        shape : int or sequence of int, default ()
            Its shape; by default, a scalar.

        Returns
        -------
        Expression
            The variables.

        Raises
        ------
        ValueError
            If `name` is already in use, or `shape` is invalid or exceeds the size limits.
        """
        return self._add_variable(name, self._validate_shape(shape), Kind.BOOLEAN, (0.0, 1.0))

    def integers(
        self,
        name: str,
        shape: int | Sequence[int] = (),
        low: ArrayLike = 0,
        high: ArrayLike | None = None,
    ) -> Expression:
        """Declare an array of integer variables.

        Parameters
        ----------
        name : str
            Its key in a solution.
        shape : int or sequence of int, default ()
            Its shape; by default, a scalar.
        low : array_like, default 0
            The inclusive lower bounds, which broadcast to `shape`.
        high : array_like
            The inclusive upper bounds, which are required. Equal bounds fix a value.

        Returns
        -------
        Expression
            The variables.

        Raises
        ------
        TypeError
            If `high` is missing.
        ValueError
            If `name` is already in use, `shape` is invalid, `low` exceeds `high`, or a bound is
            not an integer of magnitude at most 2**52.
        """
        shape = self._validate_shape(shape)
        if high is None:
            raise TypeError(f"integers({name!r}) requires high=, the inclusive upper bound")
        bounds = [convert_to_array(b, f"a bound of {name!r}").astype(float) for b in (low, high)]
        for side, bound in zip(("low", "high"), bounds, strict=True):
            if not np.all((bound == np.rint(bound)) & (np.abs(bound) <= 2**52)):
                raise ValueError(f"{side} must contain integers of magnitude at most 2**52")
            axis_lengths = zip(bound.shape[::-1], shape[::-1], strict=False)
            if bound.ndim > len(shape) or any(a not in (1, b) for a, b in axis_lengths):
                raise ValueError(f"{side} has shape {bound.shape}, but {name!r} has shape {shape}")
        if np.any(bounds[0] > bounds[1]):
            raise ValueError(f"low must not exceed high for variable {name!r}")
        return self._add_variable(name, shape, Kind.INTEGER, bounds)

    def permutation(self, name: str, shape: int | Sequence[int]) -> Expression:
        """Declare a permutation of 0 to n - 1.

        Parameters
        ----------
        name : str
            Its key in a solution.
        shape : int or sequence of int
            The length n. With several axes, each row along the last is a permutation.

        Returns
        -------
        Expression
            The variables.

        Raises
        ------
        ValueError
            If `name` is already in use, or `shape` is empty, invalid or exceeds the size limits.
        """
        shape = self._validate_shape(shape)
        if not shape:
            raise ValueError("the shape of a permutation must have at least one axis")
        bounds = 0.0, max(shape[-1] - 1.0, 0.0)
        return self._add_variable(name, shape, Kind.INTEGER, bounds, is_permutation=True)

    def constant(self, values: ArrayLike) -> Expression:
        """Create a constant table, which expressions can index.

        Parameters
        ----------
        values : array_like
            Finite numbers or booleans, which are copied.

        Returns
        -------
        Expression
            The table.

        Raises
        ------
        TypeError
            If `values` is not a dense numeric array.
        ValueError
            If an element is masked or not finite.
        """
        return Expression(convert_to_node(values, self._registry))

    def minimize(self, cost: ArrayLike) -> None:
        """Set the objective, to be minimised.

        Parameters
        ----------
        cost : Expression
            An expression with one element.

        Raises
        ------
        ValueError
            If the model already has an objective, or `cost` does not have exactly one element.
        """
        if self._graph.objective is not None:
            raise ValueError("the model already has an objective: combine both, as in a + 10 * b")
        node = convert_to_node(cost, self._registry)
        if node.size != 1:
            raise ValueError(f"the objective must be scalar, not of shape {node.shape}: add .sum()")
        self._graph.objective = node

    def maximize(self, value: ArrayLike) -> None:  # type: ignore[override]
        """Set the objective, to be maximised.

        Parameters
        ----------
        value : Expression
            An expression with one element.

        Raises
        ------
        ValueError
            If the model already has an objective, or `value` does not have exactly one element.
        """
        self.minimize(value)
        self._graph.cost_sign = -1.0

    def require(self, condition: ArrayLike, name: str | None = None) -> None:
        """Add a constraint.

        Parameters
        ----------
        condition : Expression
            A boolean expression, every element of which must be true.
        name : str, optional
            Its key in `result.violations`, where constraints with one name are summed. The default
            for the nth constraint is "constraint n".

        Raises
        ------
        TypeError
            If `condition` is not boolean, or `name` is not a string.
        """
        name = f"constraint {len(self._graph.violations) + 1}" if name is None else name
        if not isinstance(name, str):
            raise TypeError(f"name must be a string, not {name!r}: join conditions with &")
        node = convert_to_boolean(convert_to_node(condition, self._registry))
        self._graph.violations.append(build_violation(node))
        self._graph.constraint_names.append(name)

    def evaluate(self, expression: ArrayLike, solution: Mapping[str, ArrayLike] | Result) -> Any:
        """Compute the value of an expression in a solution.

        Parameters
        ----------
        expression : Expression
            Any expression of this model.
        solution : dict or Result
            The values, by name, of the variables that `expression` depends on.

        Returns
        -------
        numpy.ndarray or scalar
            Booleans, integers or floats, in the shape of `expression`.

        Raises
        ------
        ValueError
            If `solution` lacks a required variable, has an unknown key or has invalid values.
        """
        node = convert_to_node(expression, self._registry)
        solution = solution.x if isinstance(solution, Result) else solution
        required = [n for n in sort_topologically([node]) if isinstance(n, Variable)]
        values = self._graph.validate_solution("solution", solution, required)
        return cast_values(node, *evaluate_nodes([node], values))[()]

    def _validate_shape(self, shape: int | Sequence[int]) -> Shape:
        lengths = np.atleast_1d(shape).tolist()
        shape = tuple(validate_integer_option("an axis length", length, 0) for length in lengths)
        self._registry.check_size(shape)
        return shape

    def _add_variable(
        self,
        name: str,
        shape: Shape,
        kind: Kind,
        bounds: Sequence[Bound],
        is_permutation: bool = False,
    ) -> Expression:
        variables = self._graph.variables
        if not isinstance(name, str):
            raise TypeError(f"name, the first argument, must be a string, not {name!r}")
        if name in variables:
            raise ValueError(f"a variable named {name!r} already exists: choose another name")
        variables[name] = Variable(self._registry, name, shape, kind, bounds, is_permutation)
        return Expression(variables[name])

    def _get_identity(self) -> dict[str, object]:
        graph = self._graph
        indices = {node: index for index, node in enumerate(graph.list_nodes())}
        constraints = zip(graph.constraint_names, graph.violations, strict=True)
        return {
            "expressions": [
                (node.shape, node.get_identity(), [indices[operand] for operand in node.operands])
                for node in indices
            ],
            "objective": graph.objective and indices[graph.objective],
            "requirements": [(name, indices[node]) for name, node in constraints],
        }

    def _list_parts_changed_since_format_1(self) -> tuple[str, ...]:
        """The tolerance of a real comparison is part of the graph."""
        return ("expressions", "objective", "requirements") if self._registry.compares_reals else ()

    def _get_cost_sign(self) -> float:
        return self._graph.cost_sign

    def _build_fallback(self, x0: object) -> Solution:
        """Without `x0`, variables are at their lower bounds and permutations are sorted."""
        graph, variables = self._graph, self._graph.variables
        if x0 is None:
            x0 = {
                name: np.broadcast_to(
                    np.arange(v.shape[-1]) if v.is_permutation else v.low, v.shape
                )
                for name, v in variables.items()
            }
        values = graph.validate_solution("x0", x0, variables.values())
        cost = compute_totals([graph.objective], values)[0] if graph.objective else 0.0
        x = {name: cast_values(variable, values[variable]) for name, variable in variables.items()}
        return Solution(x, graph.cost_sign * cost, sum(compute_totals(graph.violations, values)))

    def _create_space(self, jit: bool, budget: Budget) -> Space:
        if self._graph.objective is None and not self._graph.violations:
            raise ValueError(
                "the model has no objective or constraints: call minimize, maximize or require"
            )
        with exclude_compilation():
            from lehr.problems.model.space import ModelSpace

        return ModelSpace(self._graph)
