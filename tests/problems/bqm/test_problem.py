import itertools
import os

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import lehr
from lehr.problems.bqm.graph import build_levels, build_narrow_graph
from tests.support.toys import DATA, requires_data, run_python


def enumerate_states(size, low=0):
    return np.array(list(itertools.product([low, 1], repeat=size)))


def enumerate_energies(h, j):
    spins = enumerate_states(len(j), low=-1)
    return spins @ h + np.sum(spins @ j * spins, axis=1)


def get_lane_dtype(problem):
    terms = problem.split_terms()
    return build_narrow_graph(terms[0], build_levels(terms)).steps.dtype


@pytest.mark.parametrize(
    "q", [[[-3, 1], [3, -2]], [[-3, 4], [0, -2]], [[-3, 0], [4, -2]], [[-3, 2], [2, -2]]]
)
def test_both_triangles_count(q, method):
    result = lehr.solve(lehr.QUBO(q), method=method)
    assert (result.fun, result.x.tolist()) == (-3, [1, 0])


def test_x0_is_validated_and_improved(method):
    problem = lehr.QUBO(np.diag([-2, -5, -3]))
    assert lehr.solve(problem, x0=(0, 1, 0), method=method).fun == -10
    with pytest.raises(ValueError, match="each 0 or 1"):
        lehr.solve(problem, x0=(0, 2, 0))


def test_keep_returns_best_solutions_in_order(method):
    top = lehr.solve(
        lehr.QUBO([[-4, 3, 0], [0, -2, 5], [0, 0, -1]]), keep=3, method=method, seed=0
    ).top
    assert [(x.tolist(), fun) for x, fun in top] == [
        ([1, 0, 1], -5),
        ([1, 0, 0], -4),
        ([1, 1, 0], -3),
    ]


def test_cut_and_complement_are_one_solution(method):
    top = lehr.solve(lehr.MaxCut({(0, 1): 1, (1, 2): 2}), keep=9, method=method, seed=0).top
    assert [fun for _, fun in top] == [3, 2, 1, 0]


@pytest.mark.parametrize("method", ["auto", "anneal", "hill-climb", "genetic", "tempering"])
def test_degenerate_problems_are_solved(method):
    assert lehr.solve(lehr.QUBO(np.zeros((3, 3))), method=method).fun == 0
    assert lehr.solve(lehr.Ising([2], [[0]]), method=method).fun == -2
    assert lehr.solve(lehr.MaxCut({}), method=method).x.tolist() == []


@given(st.integers(0, 9999), st.sampled_from([1e-30, 0.1, 1, 1e30]), st.booleans())
def test_small_problems_match_brute_force(seed, scale, is_integer):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 11)
    j = rng.normal(0, 3, (size, size)) * (rng.random((size, size)) < 0.6)
    j = scale * (np.rint(j) if is_integer else j)
    h, bits = j[0] * (seed % 2), enumerate_states(size)
    cuts = np.sum(bits @ (j + j.T) * (1 - bits), axis=1)
    for problem, optimum in [
        (lehr.Ising(h, j), enumerate_energies(h, j).min()),
        (lehr.QUBO(j), np.sum(bits @ j * bits, axis=1).min()),
        (lehr.MaxCut(j + j.T), cuts.max()),
    ]:
        result = lehr.solve(problem, seed=seed)
        assert (result.fun, result.history.best[-1]) == pytest.approx(
            (optimum, optimum), abs=scale / 1e9
        )


@pytest.mark.parametrize(
    ("max_field", "dtype"),
    [
        (127, np.int8),
        (128, np.int16),
        (32767, np.int16),
        (32768, np.int32),
        (2**31 - 128, np.int32),
        (2**31, np.float64),
        (100.1, np.float32),
        (1e8 + 0.1, np.float64),
    ],
)
def test_lane_dtype_is_exact_at_its_limit(max_field, dtype):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        j, h = np.triu(rng.integers(-3, 4, (7, 7)), 1).astype(float), rng.integers(-3, 4, 7) * 1.0
        j[0, 1:3], h[0] = (0, 1), 9 * (seed % 2) + 30
        remainder = max_field - np.abs(j[0]).sum() - h[0]
        # The weight is in one coupling, or in the linear term.
        j[0, 1], h[0] = (remainder, h[0]) if seed < 10 else (0, h[0] + remainder)
        signs = rng.choice([-1, 1], 7)
        h, j = h * signs, j * np.outer(signs, signs)
        problem = lehr.Ising(h, j)
        result = lehr.solve(problem, seed=seed)
        assert get_lane_dtype(problem) == dtype
        assert result.fun == pytest.approx(enumerate_energies(h, j).min(), abs=1e-6, rel=0)
        assert result.history.best[-1] == pytest.approx(result.fun, abs=1e-6, rel=0)


def test_common_factor_does_not_widen_lane_dtype():
    assert get_lane_dtype(lehr.QUBO(1000 * np.array([[1, -3], [0, 2]]))) == np.int8


def test_graph_representations_give_equal_cuts():
    graph = nx.petersen_graph()
    dense = nx.to_numpy_array(graph)
    relabelled = nx.relabel_nodes(graph, str)
    bidirectional = dict.fromkeys(graph.to_directed().edges, 1)
    mixed = {edge[:: 1 if sum(edge) % 2 else -1]: 1.0 for edge in graph.edges}
    matrices = dense, dense.tolist(), np.tril(dense), sparse.csr_array(dense), sparse.triu(dense)
    for form in (
        *matrices,
        dense + np.eye(10),
        graph,
        graph.to_directed(),
        bidirectional,
        mixed,
        relabelled,
    ):
        assert lehr.solve(lehr.MaxCut(form), seed=0).fun == 12
    problem = lehr.MaxCut(relabelled)
    sides = problem.assignment(lehr.solve(problem).x)
    assert nx.cut_size(relabelled, [node for node, side in sides.items() if side]) == 12
    assert lehr.solve(problem, x0=sides, max_evals=1).fun == 12


def test_zero_based_integer_labels_are_indices():
    assert lehr.solve(lehr.QUBO({(2, 2): -1, (0, 0): 1, (1, 1): 1})).x.tolist() == [0, 0, 1]


def test_ising_accepts_linear_terms_by_label():
    problem = lehr.Ising({"b": 1, "alone": -2}, {("a", "b"): 3, ("b", "a"): 1, ("a", "a"): 10})
    result = lehr.solve(problem)
    assert (result.fun, problem.assignment(result.x)) == (3, {"a": 1, "b": -1, "alone": 1})
    assert lehr.solve(lehr.Ising(None, [[0, 1], [1, 0]])).fun == -2
    assert lehr.solve(lehr.Ising({1: 5}, [[0, 1], [1, 0]])).x.tolist() == [1, -1]
    assert lehr.solve(lehr.Ising([1, -1, 1], {(0, 1): 1})).fun == -4
    assert lehr.solve(lehr.Ising([1, -1], None)).fun == -2


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: lehr.QUBO([[1, np.nan], [0, 1]]), r"\(0, 1\) is nan"),
        (lambda: lehr.QUBO({("a", "b"): np.inf}), r"\('a', 'b'\) is inf"),
        (lambda: lehr.QUBO(np.ones((2, 3))), "square"),
        (lambda: lehr.QUBO([[1j]]), "real numbers"),
        (lambda: lehr.QUBO([[1, 2], [3]]), "equal length"),
        (lambda: lehr.QUBO({"ab": 1}), "pairs of labels"),
        (lambda: lehr.QUBO(sparse.coo_array((10**9, 10**9))), "limit"),
        (lambda: lehr.Ising([1], np.eye(2)), "1 values, but j has 2"),
        (lambda: lehr.Ising([1, 2], {(0, 5): 1}), "2 values, but j has 3"),
        (lambda: lehr.Ising({7: 1}, np.eye(2)), "not a row"),
        (lambda: lehr.Ising([np.nan], None), "h at 0 is nan"),
        (lambda: lehr.MaxCut([[0, 1], [2, 0]]), "is 1 and its transpose is 2"),
        (lambda: lehr.MaxCut(np.roll(np.eye(3), 1, 0)), "unidirectional"),
    ],
)
def test_invalid_weights_raise_value_error(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def create_torus_problem(side, seed=0):
    """A gauge-transformed ferromagnet, so that its optimum is known."""
    edges = nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, side, periodic=True)).edges
    signs = np.random.default_rng(seed).choice([-1, 1], side**2)
    return lehr.Ising(None, {(a, b): -signs[a] * signs[b] for a, b in edges})


def test_replica_annealing_obeys_run_options():
    problem, options = (
        create_torus_problem(30),
        {"max_evals": 4 * 10**8 + 1, "chains": 2, "seed": 0, "keep": 3},
    )

    def verify_status(status):
        assert status.best == problem.value(status.x)

    serial = lehr.solve(problem, workers=1, callback=verify_status, **options)
    parallel = lehr.solve(problem, workers=2, record=5, **options)
    assert (serial.fun, serial.nfev) == (-1800, options["max_evals"])
    assert np.array_equal(serial.history.current, parallel.history.current)
    assert [fun for _, fun in serial.top] == [problem.value(x) for x, _ in parallel.top]
    assert lehr.solve(problem, target=-1700, time_limit=60).stop == "target"
    assert lehr.solve(problem, patience=10**6, max_evals=10**11, x0=serial.x).stop == "patience"
    assert lehr.solve(problem, time_limit=0.02, x0=serial.x).fun == -1800


def test_cluster_crossover_combines_optimal_components():
    """No single replica is optimal on all of many disconnected spin glasses."""
    rng = np.random.default_rng(0)
    blocks = [np.triu(rng.normal(size=(12, 12)), 1) for _ in range(300)]
    optimum = sum(enumerate_energies(np.zeros(12), block).min() for block in blocks)
    problem = lehr.Ising(None, sparse.block_diag(blocks))
    assert lehr.solve(problem, max_evals=64 * 3600 * 600, seed=0).fun == pytest.approx(optimum)


@pytest.mark.parametrize(
    "problem", [create_torus_problem(9), lehr.MaxCut({("$a$", "b"): 1, ("b", "c"): 2})]
)
def test_plot_shows_solution(problem, tmp_path):
    result = lehr.solve(problem, record=3)
    lehr.animate(result, tmp_path / "run.gif")
    x_data = lehr.plot(result).axes[0].lines[-1].get_xdata()
    assert np.isfinite(x_data).sum() == (4 if problem.maximize else np.sum(result.x > 0))


@requires_data
@pytest.mark.parametrize(
    ("problem_type", "name", "optimum"),
    [
        (lehr.MaxCut, "gset/G1.txt", 11624),
        (lehr.MaxCut, "gset/G11.txt", 564),
        (lehr.QUBO, "qubo/bqp50-1.sparse", -2098),
        (lehr.QUBO, "qubo/bqp500-1.sparse", -116586),
        (lehr.QUBO, "qubo/gka5f.sparse", -190507),
    ],
)
def test_published_optima_are_reached(problem_type, name, optimum):
    assert lehr.solve(problem_type.read(DATA / name), seed=0).fun == optimum


SAMPLING_SCRIPT = """
import numpy as np
import dimod
from lehr.interop.dimod import Sampler
rng = np.random.default_rng(0)
j = np.triu(rng.integers(-2, 3, (40, 40)), 1)
for field in (1, 200, 40_000, 0.1, 2**40):
    model = dimod.BQM(np.full(40, field), j, 0, "SPIN")
    print(Sampler().sample(model, num_reads=64, num_sweeps=3, seed=0).record.sample.tolist())
"""


def test_reads_do_not_depend_on_simd_width():
    generic = {**os.environ, "NUMBA_CPU_NAME": "generic"}
    assert run_python(SAMPLING_SCRIPT, env=generic) == run_python(SAMPLING_SCRIPT)
