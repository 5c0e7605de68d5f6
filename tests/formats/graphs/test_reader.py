"""qbsolv, DIMACS and Matrix Market files. In these texts, `/` separates lines."""

import itertools
import json

import numpy as np
import pytest
from scipy import sparse
from scipy.io import mmwrite

import lehr
from tests.support.toys import DATA, requires_data

BANNER = "%%MatrixMarket matrix "


@pytest.fixture
def write_file(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "input.txt"
        path.write_text(text.replace("/", "\n"), encoding)
        return path

    return write


def list_values(problem):
    return [problem.value(x) for x in itertools.product([0, 1], repeat=problem.size)]


@pytest.mark.parametrize(
    "text",
    [
        "c demo/p qubo 0 3 3 2/0 0 -4/1 1 -2/2 2 -1/0 1 3/1 2 5",
        "c/p  qubo  unconstrained  3  3  2/c-----/2 2 -1.0/0 0 -4e0//1 1 -2/c 1 1 9/2 1 5/0 1 3/",
    ],
)
def test_qbsolv_is_zero_based_and_counts_couplers_once(write_file, lehr_command, text):
    path = write_file(text)
    expected = lehr.QUBO([[-4, 3, 0], [0, -2, 5], [0, 0, -1]])
    assert list_values(lehr.QUBO.read(path)) == list_values(expected)
    assert lehr_command(f"qubo {path}")[1].split()[:4] == ["energy", "-5", "x", "101"]


def test_qbsolv_preserves_node_numbers(write_file):
    problem = lehr.QUBO.read(write_file("p qubo 0 5 2 1/1 1 -1/3 3 -2/1 3 7"))
    assert (problem.size, problem.value([0, 1, 0, 1, 0])) == (5, 4)


@pytest.mark.parametrize(
    "text",
    [
        "p edge 4 4/e 1 2/e 2 3/e 3 4/e 4 1",
        "c 4 4/p col 4 4/n 1 7/e 1 2/c/\te 2 3 //e 3 4/e 4 1/",
        "p edge 4 8/e 1 2/e 2 3/e 3 4/e 4 1",
        "p edge 4 8/e 1 2/e 2 1/e 2 3/e 3 2/e 3 4/e 4 3/e 4 1/e 1 4",
        "p edge 4 4/e 1 2 1/e 2 1 1/e 2 3 1/e 3 2 1/e 3 4 1/e 4 3 1/e 4 1 1/e 1 4 1",
        "p edge 4 5/e 1 2/e 2 3/e 3 4/e 4 1/e 2 2",
        BANNER + "coordinate pattern symmetric/4 4 4/2 1/3 2/4 3/4 1",
        BANNER + "Coordinate Real General/% note//4 4 4/1 2 +1./% more/2 3 .1D+1/3 4 1e0/1 4 1 ",
        "A title/%matrixmarket matrix coordinate integer symmetric/4 4 4/2 1 1/3 2 1/4 3 1/4 1 1",
    ],
)
def test_cycle_graph_has_equal_cuts_in_all_formats(write_file, lehr_command, text):
    path, expected = write_file(text), lehr.MaxCut({(0, 1): 1, (1, 2): 1, (2, 3): 1, (3, 0): 1})
    assert list_values(lehr.MaxCut.read(path)) == list_values(expected)
    assert json.loads(lehr_command(f"maxcut {path} --json")[1])["fun"] == 4


def test_dimacs_weights_are_used(write_file):
    problem = lehr.MaxCut.read(write_file("p edge 3 2/e 1 2 2.5/e 3 2 -4"))
    assert list_values(problem) == list_values(lehr.MaxCut({(0, 1): 2.5, (1, 2): -4}))


@requires_data
def test_published_dimacs_graph_edge_count():
    assert lehr.MaxCut.read(DATA / "colouring/le450_15c.col").get_weights().couplings.sum() == 16680


@pytest.mark.parametrize("convert", [np.array, sparse.coo_array])
@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
@pytest.mark.parametrize("scale", [1, 0.37e-12])
def test_matrix_market_file_round_trips(tmp_path, convert, symmetry, scale):
    path, q = tmp_path / "q.mtx", scale * np.random.default_rng(0).integers(-3, 4, (5, 5))
    for problem_class, matrix in (
        (lehr.QUBO, q + q.T * (symmetry == "symmetric")),
        (lehr.MaxCut, q + q.T),
    ):
        mmwrite(path, convert(matrix), symmetry=symmetry)
        assert list_values(problem_class.read(path)) == list_values(problem_class(matrix))


@pytest.mark.parametrize("command", ["maxcut", "qubo"])
def test_legacy_encoding_requires_the_option(write_file, lehr_command, command):
    path = write_file("# Kraków/2 1/1 2 3", "cp1250")
    assert "--encoding" in lehr_command(f"{command} {path}")[2]
    assert lehr_command(f"{command} {path} --encoding cp1250")[0] == 0


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        ("maxcut", "p qubo 0 1 1 0/0 0 1", "use 'lehr qubo'"),
        ("qubo", "p edge 2 1/e 1 2", "use 'lehr maxcut'"),
        ("qubo", "p qubo 0 2 1/0 0 1", "line 1 must be 'p qubo"),
        ("qubo", "p qubo 0 2 2 0/0 0 1/2 2 1", "line 3: 2 is not an index from 0 to 1"),
        ("qubo", "p qubo 0 2 0 2/0 1 1/1 0 1", "line 3 repeats the node or coupler of line 2"),
        ("qubo", "p qubo 0 2 1 1/0 0 1", "declares 1 couplers, but there are 0"),
        ("qubo", "p qubo 0 2 0 1/c/0 1", "line 3 must be"),
        ("qubo", "p qubo 0 99999999999 0 0", "limits"),
        ("maxcut", "c/p edge 3 2/e 1 2 1/e 2 1 3", "lines 3 and 4 give one edge two weights"),
        ("maxcut", "p edge 3 3/e 1 2/e 2 3", "declares 3 entries, but there are 2"),
        ("maxcut", "p edge 3 1/e 0 2", "line 2: 0 is not an index from 1 to 3"),
        ("maxcut", "p edge 3 1/a 1 2", "line 2 must be"),
        ("maxcut", "e 1 2/p edge 3 1/e 2 3", "must come before the data"),
        (
            "maxcut",
            BANNER + "coordinate real general/2 2 2/1 2 1/2 1 3",
            "is 1 and its transpose is 3",
        ),
        ("qubo", BANNER + "coordinate real general/2 2 1//1 2 1,5", "line 4 is not an entry"),
        ("qubo", BANNER + "coordinate integer general/2 2 1/1 2 1.5", "line 3 is not an entry"),
        ("qubo", BANNER + "coordinate pattern general/2 2 1/1 2 7", "line 3 is not an entry"),
        ("qubo", BANNER + "coordinate real general/%/2 2 1/1 3 1", "Line 4"),
        ("qubo", BANNER + "coordinate real general/2 2 2/1 2 1", "Truncated"),
        ("qubo", BANNER + "coordinate real general/2 2 1/1 2 1e999", "must be finite"),
        ("qubo", BANNER + "coordinate integer general/2 2 1/1 2 " + "9" * 30, "out of range"),
        ("qubo", BANNER + "coordinate real symmetric/2 2 2/1 2 1/2 1 1", "each pair once"),
        ("qubo", BANNER + "array real symmetric/2 2/1/2", "declares 3 entries, but there are 2"),
        ("qubo", BANNER + "array real general/99999 99999/1", "limits"),
        ("qubo", BANNER + "array real general/1 2/1/2", "not 1 by 2"),
        ("qubo", BANNER + "array complex general/1 1/1 2", "complex"),
        ("qubo", BANNER + "table real general/1 1/1", "header up to line 2"),
        ("qubo", BANNER + "array real general", "no line gives the size"),
    ],
)
def test_invalid_file_is_rejected(write_file, lehr_command, command, text, message):
    code, output, error = lehr_command(f"{command} {write_file(text)}")
    assert (code, output, error.count("\n")) == (2, "", 1)
    assert message in error
