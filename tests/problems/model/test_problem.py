import itertools
import pickle

import numpy as np
import pytest

import lehr
from examples.models.assignment import build_assignment
from examples.models.colouring import build_colouring, create_random_edges
from examples.models.roster import build_roster, create_random_ward
from examples.models.seating import build_seating, create_random_wedding
from examples.models.sudoku import build_sudoku, create_random_clues
from tests.support.toys import DATA, requires_data


def test_quadratic_assignment_matches_brute_force():
    flow, distance = np.random.default_rng(0).integers(0, 9, (2, 7, 7))
    costs = sorted((flow * distance[np.ix_(p, p)]).sum() for p in itertools.permutations(range(7)))
    top = lehr.solve(build_assignment(flow, distance), keep=3, seed=0).top
    assert [fun for _, fun in top] == costs[:3]


@requires_data
def test_qaplib_instance_reaches_published_optimum():
    numbers = np.array((DATA / "qaplib" / "nug30.dat").read_text().split(), int)
    assert lehr.solve(build_assignment(*numbers[1:].reshape(2, 30, 30)), seed=0).fun == 6124


def test_constrained_load_balancing_matches_brute_force(m):
    hours, a, b = np.array([7.5, 3.25, 4, 6, 2, 9, 1.5]), [0, 2], [1, 3]
    machine = m.integers("machine", 7, low=0, high=2)
    m.require(machine[a] != machine[b], name="separation")
    m.minimize(machine.bincount(weights=hours).max())
    assignments = map(np.array, itertools.product(range(3), repeat=7))
    best = min(np.bincount(x, hours).max() for x in assignments if (x[a] != x[b]).all())
    result = lehr.solve(m, seed=0)
    assert (result.fun, result.feasible, result.violations) == (best, True, {})


@pytest.mark.parametrize("objective", ["minimax", "maximin"])
def test_extremum_objective_balances_many_loads(m, objective):
    hours = np.random.default_rng(0).integers(1, 100, 2000)
    load = m.integers("machine", 2000, high=199).bincount(weights=hours)
    m.minimize(load.max()) if objective == "minimax" else m.maximize(load.min())
    assert lehr.solve(m, max_evals=2e6, seed=0).fun == pytest.approx(hours.sum() / 200, rel=0.01)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_constraints_of_different_scales_need_no_weights(m, scale):
    rng = np.random.default_rng(0)
    values, weights, litres = rng.random((3, 14)) * [[scale], [1e6], [1e-3]]
    x = m.booleans("x", 14)
    m.require(weights @ x <= 3e6)
    m.require(litres @ x <= 3e-3)
    m.maximize(values @ x)
    bits = np.array(list(itertools.product([0, 1], repeat=14)))
    best = (bits @ values)[(bits @ weights <= 3e6) & (bits @ litres <= 3e-3)].max()
    result = lehr.solve(m, seed=0)
    assert (result.fun, result.x["x"].dtype) == (pytest.approx(best, rel=1e-12, abs=0), bool)


def test_violations_list_constraint_names(m):
    x = m.integers("x", 3, low=0, high=4)
    m.require(x >= [0, 6, 7], "lower bound")
    m.require(x[0] == 2, "satisfied")
    m.require(1000 * x[1] > 4500)
    m.minimize(x.sum())
    result = lehr.solve(m, seed=0)
    assert result.violations == {"lower bound": 5, "constraint 3": 501}
    assert (result.feasible, result.violation, result.fun) == (False, 506, 10)
    assert "lower bound by 5" in result.message


def test_run_without_objective_stops_when_feasible():
    clues = create_random_clues(26, seed=3)
    result = lehr.solve(build_sudoku(clues), time_limit=60, seed=0)
    grid = result.x["grid"]
    assert (result.stop, result.fun, result.success) == ("finished", 0, True)
    assert np.array_equal(grid[clues > 0], clues[clues > 0])
    for groups in (grid, grid.T, grid.reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)):
        assert (np.sort(groups) == np.arange(1, 10)).all()


def test_keep_returns_all_feasible_solutions(m):
    row = m.permutation("row", 6)
    m.require(np.stack([row + np.arange(6), row - np.arange(6)]).all_different(axis=1))
    assert len(lehr.solve(m, keep=9, seed=0).top) == 4  # the six queens have four solutions


def test_tight_constraint_is_satisfied_despite_opposing_objective(m):
    (a, b), colour = create_random_edges(300, 1050).T, m.integers("colour", 300, high=3)
    m.require(colour[a] != colour[b])
    m.minimize(colour.sum())
    assert all(lehr.solve(m, max_evals=4e6, seed=seed).feasible for seed in range(3))


@pytest.mark.parametrize(
    "model", [build_roster(*create_random_ward(10, 14)), build_seating(*create_random_wedding(80))]
)
@pytest.mark.parametrize("method", ["auto", "genetic"])
def test_incremental_cost_equals_recomputed_cost(model, method):
    result = lehr.solve(model, method=method, max_evals=1e6, seed=0)
    assert result.history.best[-1] == result.fun
    assert result.feasible or method == "genetic"


def test_real_sums_do_not_drift(m):
    """After any sequence of moves, an empty bin sums to 0 and a full one to at most 1."""
    sizes = np.array([0.1, 0.2, 0.3, 0.7, 0.4, 0.3])
    load = m.integers("bin", 6, high=5).bincount(sizes)
    m.require(load <= 1)
    m.minimize((load > 0).sum())
    result = lehr.solve(m, seed=0)
    assert (result.fun, result.history.best[-1], result.feasible) == (2, 2, True)


def test_strict_real_inequality_is_satisfied(m):
    x = m.integers("x", 50, high=10**6)
    m.require(x / 4 > 0)
    m.require(x.sum() <= 10**7)
    m.minimize(x.sum())
    result = lehr.solve(m, seed=0)
    assert (result.fun, result.feasible) == (50, True)


@pytest.mark.parametrize("big_m", [1e6, 1e10, 1e15, 1e100])
def test_huge_table_entry_leaves_violation_accurate(m, big_m):
    table = np.random.default_rng(0).random((7, 7)) * 10
    table[0, 1] = big_m
    p = m.permutation("p", 7)
    length = m.constant(table)[p, np.roll(p, -1)].sum()
    m.require(length <= 5, "max length")
    min_length = min(table[p, np.roll(p, -1)].sum() for p in itertools.permutations(range(7)))
    assert lehr.solve(m, seed=0).violations == {"max length": pytest.approx(min_length - 5)}


def test_wide_bounds_do_not_widen_the_tolerance(m):
    x = m.integers("x", 2, high=10**6)
    m.require(x[0] * 1e4 + 0.5 == x[1] * 1e4)
    assert not lehr.solve(m, seed=0).feasible


def test_long_conjunction_has_a_graded_violation(m):
    conjunction, *conditions = m.booleans("x", 500)
    for condition in conditions:
        conjunction &= condition
    m.require(conjunction)
    assert lehr.solve(m, seed=0).feasible


def test_diff_all_different_and_empty_reductions_match_numpy(m):
    wide, values = (
        m.integers("wide", (2, 2, 3), high=10**9),
        np.arange(12).reshape(2, 2, 3) ** 2 % 7,
    )
    solution = {"wide": values}
    for arguments in ((1,), (2,), (1, 0)):
        assert np.array_equal(
            m.evaluate(np.diff(wide, *arguments), solution), np.diff(values, *arguments)
        )
    distinct = [[len(set(row)) == 3 for row in rows] for rows in values.tolist()]
    assert m.evaluate(wide.all_different(axis=2), solution).tolist() == distinct
    assert m.evaluate((wide[:0] > 0).all() & ~(wide[:0] > 0).any(), solution)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: np.dot(x, [1, 2, 3]),
        lambda x: np.dot([[2, 5]], x),
        lambda x: x.dot(2),
        lambda x: np.isin(x, [1, 7]),
        lambda x: np.count_nonzero(x, axis=1),
        lambda x: np.cumsum(x),
        lambda x: x.cumsum(axis=0),
        lambda x: np.stack([*divmod(x, 3), *divmod(7, x + 4)]),
        lambda x: np.isin(x, [1], invert=True),
    ],
)
def test_array_functions_match_numpy(m, formula):
    values = np.array([[0, 1, 7], [4, 0, 9]])
    expression = formula(m.integers("x", (2, 3), high=9))
    assert np.array_equal(m.evaluate(expression, {"x": values}), formula(values))


@pytest.mark.parametrize("target", [None, 99])
def test_run_stops_at_the_objective_bound(m, target):
    m.maximize(m.integers("x", 20, high=3).sum())
    result = lehr.solve(m, max_evals=10**9, target=target, seed=0)
    assert (result.fun, result.stop) == (60, "finished")
    assert result.nfev < 10**9


def test_python_loop_compiles_to_one_update_loop(m):
    edges, colour = create_random_edges(300, 1500), m.integers("colour", 300, high=4)
    cost = 0
    for a, b in edges:
        cost += colour[a] == colour[b]
    m.minimize(cost)
    assert len(m._create_space(False, None)._loops) == 1
    assert pickle.dumps(m._create_space(False, None))  # within the recursion limit
    assert lehr.solve(pickle.loads(pickle.dumps(m)), target=0, seed=0).fun == 0


def test_records_per_variable_are_independent_of_model_size():
    def count_records_per_variable(node_count):
        space = build_colouring(
            node_count, create_random_edges(node_count, 5 * node_count), 4
        )._create_space(False, None)
        return space._dependencies.segments["count"].sum() / node_count

    assert count_records_per_variable(20_000) == pytest.approx(
        count_records_per_variable(1000), rel=0.01
    )


def test_wide_integer_domains_reach_the_exact_optimum(m):
    x = m.integers("x", 5, low=-(10**6), high=10**6)
    expected = np.array([-999_999, 0, 17, 123_456, 10**6])
    m.minimize(abs(x - expected).sum())
    assert np.array_equal(lehr.solve(m, seed=0).x["x"], expected)


def test_scalar_empty_fixed_and_multidimensional_variables(m):
    scalar, rows, empty = (
        m.integers("scalar", high=9),
        m.permutation("rows", (3, 3)),
        m.booleans("empty", 0),
    )
    m.integers("fixed", (2, 1), low=4, high=4)
    m.require(rows.all_different(axis=0))
    m.minimize((scalar - 7) ** 2 + empty.sum() + rows[0, 0])
    x = lehr.solve(m, seed=0).x
    assert (x["scalar"], x["empty"].shape, x["fixed"].tolist()) == (7, (0,), [[4], [4]])
    assert (np.sort(x["rows"], axis=0) == np.sort(x["rows"], axis=1).T).all()


@pytest.mark.parametrize("method", ["auto", "anneal", "hill-climb", "genetic", "tempering"])
def test_constant_objective_and_constraints_are_solved(m, method):
    m.minimize(3)
    assert lehr.solve(m, method=method).fun == 3
    m.booleans("unused", 2)
    m.require(np.array([True, False]), "unsatisfiable")
    result = lehr.solve(m, method=method, max_evals=5000)
    assert (result.fun, result.violations) == (3, {"unsatisfiable": 1})


def test_evaluate_returns_typed_values(m):
    p, table = m.permutation("p", 3), np.arange(9).reshape(3, 3)
    m.booleans("unused", 2)
    solution, constant = {"p": [2, 0, 1]}, m.constant(table)
    table += 100  # the model has its own copy
    assert m.evaluate(constant[p][:, p], solution).tolist() == [[8, 6, 7], [2, 0, 1], [5, 3, 4]]
    assert m.evaluate(p[p.size - 1] / 2, solution) == 0.5
    assert m.evaluate(p > 0, solution).dtype == bool
    assert m.evaluate((p > 0) + (p > 1), solution).tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    ("x0", "message"),
    [
        ([0, 1], "must be a dict"),
        ({}, "no values for 'p'"),
        ({"p": [0, 1], "q": 1}, "'q', which is not a variable"),
        ({"p": [0, 1, 2]}, "shape"),
        ({"p": [0, 2]}, "within its bounds"),
        ({"p": [1, 1]}, "a permutation"),
    ],
)
def test_invalid_x0_is_rejected(m, x0, message):
    m.minimize(m.permutation("p", 2)[0])
    with pytest.raises((ValueError, TypeError), match=message):
        lehr.solve(m, x0=x0)


@pytest.mark.parametrize(
    ("build_invalid", "message"),
    [
        (lambda m, x: x + np.ones(3), r"\(4,\) and \(3,\) do not broadcast"),
        (lambda m, x: x @ np.ones((3, 2)), "not aligned for @"),
        (lambda m, x: x.bincount(weights=[1, 2]), "weights must have"),
        (lambda m, x: m.constant([1, 2, 3])[x], "can be 0 to 3, but must be 0 to 2"),
        (lambda m, x: m.constant(np.ones(9))[x - 1], "can be -1 to 2"),
        (lambda m, x: m.constant(np.ones(9))[x / 2], "must be an integer"),
        (lambda m, x: m.constant(np.ones(4))[x > 1], "np.where"),
        (lambda m, x: x[x], "only a constant table"),
        (lambda m, x: x[4], "out of bounds"),
        (lambda m, x: np.arange(9)[x], r"m.constant\(array\)"),
        (lambda m, x: [1, 2, 3, 4][x[0]], r"m.constant\(array\)"),
        (lambda m, x: x + lehr.Model().booleans("y", 4), "another model"),
        (lambda m, x: lehr.Model().minimize(x.sum()), "another model"),
        (lambda m, x: (m.minimize(x.sum()), m.maximize(x[0])), "already has an objective"),
        (lambda m, x: m.minimize(x), r"add .sum\(\)"),
        (lambda m, x: 1 if x[0] > 1 else 0, "for `if`, np.where"),
        (lambda m, x: (x > 1) and (x < 3), "write & | ~"),
        (lambda m, x: max(x[0], x[1]), "np.maximum"),
        (lambda m, x: x > 1 & x, "in parentheses"),
        (lambda m, x: m.require(x), "expected a boolean expression"),
        (lambda m, x: m.require(x > 0, x < 3), "join conditions with &"),
        (lambda m, x: np.sin(x), "np.sin is not supported"),
        (lambda m, x: np.sort(x), "np.sort is not supported"),
        (lambda m, x: np.add.reduce(x), "np.add.reduce is not supported"),
        (lambda m, x: x.argmax(), ".argmax is not supported"),
        (lambda m, x: 1 / x, "divisor can be 0"),
        (lambda m, x: np.sqrt(x - 1), "can be negative"),
        (lambda m, x: 2**x, "index a table"),
        (lambda m, x: (x * 1e100) ** 2, "must stay within"),
        (lambda m, x: (x * 10**9) ** 2 % 7, r"within 2\*\*53"),
        (lambda m, x: (x * 10**9) ** 2 // 7, r"within 2\*\*53"),
        (lambda m, x: (x * 10**9) ** 2 - 10**18, r"within 2\*\*53"),
        (lambda m, x: (x * 10**9) ** 2 == 10**18, r"within 2\*\*53"),
        (lambda m, x: ((x - 1) * 10**18).sum(), r"within 2\*\*53"),
        (lambda m, x: (m.minimize(x.sum() / 3 + 1e18), lehr.solve(m)), "subtract the constant"),
        (lambda m, x: x + np.nan, "must be finite"),
        (lambda m, x: x + "a", "must be a number"),
        (lambda m, x: m.booleans("x", 2), "already exists"),
        (lambda m, x: m.integers("y", 2, low=3, high=2), "must not exceed high"),
        (lambda m, x: m.integers("y", 2, high=2.5), "high must contain integers"),
        (lambda m, x: m.integers("y", 2, high=[1, 2, 3]), "high has shape"),
        (lambda m, x: m.integers("y", 2), "requires high="),
        (lambda m, x: m.booleans("y", (10**6, 10**6)), "too large"),
        (lambda m, x: (y := m.booleans("y", 10**6)) == y[:, None], "too large"),
        (
            lambda m, x: m.constant(np.eye(2))[(y := m.integers("y", 10**6, high=1)), y[:, None]],
            "too large",
        ),
        (lambda m, x: (x * 10**11).bincount(), "too large"),
        (lambda m, x: lehr.solve(m), "no objective or constraints"),
    ],
)
def test_invalid_expression_raises_at_construction(m, build_invalid, message):
    with pytest.raises((ValueError, TypeError, IndexError, AttributeError), match=message):
        build_invalid(m, m.integers("x", 4, low=0, high=3))
