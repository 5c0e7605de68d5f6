import json
from pathlib import Path

import numpy as np
import pytest

import lehr
from lehr.formats.graphs import edge_list

GRAPH = "5 4\n1 2 3\n2 3 -2\n1 3 4\n3 4 1\n"


@pytest.fixture(autouse=True)
def change_to_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_terms(text, encoding="utf-8"):
    Path("g.txt").write_bytes(text.encode(encoding))
    return lehr.MaxCut.read("g.txt").compute_terms()


def test_maxcut_command_assigns_every_node(lehr_command):
    Path("g.txt").write_text(GRAPH)
    code, output, _ = lehr_command("maxcut g.txt --json --out sides.txt --plot cut.png")
    result = json.loads(output)
    assert (code, result["fun"], len(result["x"])) == (0, 8, 5)
    assert np.loadtxt("sides.txt").tolist() == result["x"]
    assert lehr_command("maxcut g.txt")[1].split()[:2] == ["cut", "8"]
    assert "must be distinct files" in lehr_command("maxcut g.txt --out a --checkpoint ./a")[2]
    assert "is the input" in lehr_command("maxcut g.txt --out g.txt")[2]


def test_off_diagonal_qubo_entry_counts_twice(lehr_command):
    Path("q.txt").write_text("2 3\n1 1 1\n2 1 -3\n2 2 2\n")
    assert lehr_command("qubo q.txt")[1].split()[:4] == ["energy", "-3", "x", "11"]


@pytest.mark.parametrize(
    "text",
    [
        "# a graph\n% more\nc DIMACS style\n5 4\n\n1 2 3 # heavy\n// then\n2 3 -2\nc\n1 3 4\n3 4 1",
        "Graph 7 of 9\n\n" + GRAPH.replace(" ", "\t").replace("\n", " \r\n"),
        "5,4,\n1,2,3\n2,3,-2\n,,\n1,3,4\n3,4,1\n",
        "5;4\n1;2;3,0\n2;3;-2,0\n1;3;4,0\n3;4;1,0\n",
        "5.0 4e0\n1.0 +2 3.\n2 3 \N{MINUS SIGN}.2E1\n01 3 0.4D+01\n3 4 1e-0\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_syntax_variants_give_equal_terms(text, encoding, monkeypatch):
    monkeypatch.setattr(edge_list, "_CHUNK_CHARACTERS", 9)
    for actual, expected in zip(read_terms(text, encoding), read_terms(GRAPH), strict=True):
        assert np.array_equal(actual, expected)


def test_weights_are_optional_and_parallel_edges_are_summed():
    read_terms("3 3\n1 2\n2 3\n1 2\n")
    assert lehr.solve(lehr.MaxCut.read("g.txt")).fun == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no line gives"),
        ("1 2 3\n2 3 4\n", "line 1 must give"),
        ("3 2\n1 2 1\n", "declares 2 entries, but there are 1"),
        ("3 1\n1 2 1\n2 3 1\n", "declares 1 entries, but there are 2"),
        ("3 2\n1 2 1\n0 3 1\n", "line 3: 0 is not an index from 1 to 3"),
        ("3 2\n# note\n1 2 1\n\n2 4 1\n", "line 5: 4 is not an index"),
        ("3 1\n1.5 2 1\n", "line 2: 1.5 is not an index"),
        ("3 2\n1 2 1\n2 3 nan\n", "line 3 must be two indices and a finite weight"),
        ("3 2\n1 2 1\n2 3 1e999\n", "line 3 must be"),
        ("3 2\n1 2 1\n2 3\n", "line 3 must be"),
        ("3 2\n1 2 1\n2 3 1 7\n", "line 3 must be"),
        ("3 2\n1 2 1\nabc\n2 3 1\n", "line 3 must be"),
        ("3 2\n1 2 1\n2 1 1\n", "in both directions, as on lines 2 and 3"),
        ("99999999999 1\n1 2 1\n", "limits"),
    ],
)
def test_invalid_file_is_rejected(lehr_command, text, message):
    Path("g.txt").write_text(text)
    code, output, error = lehr_command("maxcut g.txt")
    assert (code, output, error.count("\n")) == (2, "", 1)
    assert message in error
