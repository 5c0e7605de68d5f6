"""For any corruption of a valid input, a reader returns a result or raises a deliberate error."""

import io
import traceback

import numpy as np
import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import lehr
from lehr.formats.files import prefix_errors_with_path
from lehr.formats.formula.parser import parse_constraints, parse_formula
from lehr.formats.routes import read_route

FRAGMENTS = [
    *'019,;\t \n"#.-+e()_:^*=[{\0\f\xa0²٣',
    "1e999",
    "9" * 400,
    "nan",
    "lat",
    "x",
    "EOF",
    "1,234",
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 120), st.sampled_from([0, 1, 2, 12]), st.sampled_from(["", *FRAGMENTS])
    ),
    min_size=1,
    max_size=4,
)


def read_stops(input_path):
    problem = lehr.TSP.read(input_path)
    legs = problem.route(range(len(problem.names))).legs
    return np.all(np.isfinite(legs) | (np.isposinf(legs) & (problem.points is None)))


def read_edges(input_path):
    return all(np.isfinite(part).all() for part in lehr.QUBO.read(input_path).compute_terms())


def read_visits(input_path):
    return all(isinstance(stop, int) for stop in read_route(input_path, "ABC"))


def read_formula(input_path):
    return isinstance(
        parse_formula(input_path.read_text(encoding="utf-8"), "xy")(np.ones(2)), float
    )


def read_condition(input_path):
    return bool(parse_constraints(input_path.read_text(encoding="utf-8"), "xy"))


TSPLIB_HEADER = "DIMENSION: 2\nEDGE_WEIGHT_TYPE:"
SAMPLES = {
    "formula": (read_formula, "sin(x)^2 + max(x, y, 2) / 3.5e2 - y"),
    "condition": (read_condition, "0 <= x + y < 2*pi"),
    "TSPLIB nodes": (read_stops, f"NODE_COORD_SECTION\n1 1.5 2\n2 3 4\n{TSPLIB_HEADER} GEO"),
    "TSPLIB matrix": (read_stops, f"{TSPLIB_HEADER} EXPLICIT\nEDGE_WEIGHT_SECTION\n0 1\n2 0\nEOF"),
    "coordinates": (
        read_stops,
        'name,lat,lon,note\nA a,48.1,2.5,x\nBé,45.2,3.5,"y, z"\nC,44.0,5.25,\n',
    ),
    "hemispheres": (read_stops, "name,lat,min,ns,lon,min,ew\nA,10,5,N,20,6,W\nB,12,7,S,21,8,E\n"),
    "angles": (read_stops, "lat,lon,unit\n48°51'24 N,2.5 W,deg\nS 4 30,3,deg\n"),
    "dimensions": (read_stops, ",a,b,c\n0,1.5,2,3\n1,4,5,6\n2,7,8,8\n"),
    "decimal commas": (read_stops, "A;1,5;2\nB;3;4,5\nC;7;1\n"),
    "spaces": (read_stops, "# name x y\nA b 1 2\nC 3 4\n"),
    "pairs": (read_stops, 'Who,Coordinates\nAa,"48.12, 2.45"\nBb,"47.12, 3.45"\n'),
    "distances": (read_stops, "km,A,B,C\nA,0,1,2\nB,1,0,3\nC,2,3,0\n"),
    "edges": (read_edges, "5 4\n1 2 3\n2 3 -2\n1 3 4.5\n3 4 1\n"),
    "tour": (read_visits, "TOUR_SECTION\n1\n2\n3\n-1\n"),
    "route": (read_visits, "name,index\nA,0\nB,1\nC,2\n"),
}


def is_handled(read, input_path):
    """Whether `read` succeeds, or lehr itself raises a ValueError with a one-line message."""
    try:
        return read(input_path)
    except ValueError as caught:
        error = caught
    while (
        origin := traceback.extract_tb(error.__traceback__)[-1]
    ).name == prefix_errors_with_path.__name__:
        error = error.__context__
    return "lehr" in origin.filename and origin.line.startswith("raise") and "\n" not in str(error)


@pytest.fixture(scope="module")
def input_path(tmp_path_factory):
    return tmp_path_factory.mktemp("corrupt") / "input"


@pytest.mark.parametrize("sample", SAMPLES)
@given(EDITS)
@example([(22, 0, "\xa0")])
def test_corrupt_text_is_parsed_or_rejected(sample, input_path, edits):
    read, text = SAMPLES[sample]
    input_path.write_text(text, encoding="utf-8")
    assert read(input_path)
    for position, deleted_count, fragment in edits:
        position %= len(text) + 1
        text = text[:position] + fragment + text[position + deleted_count :]
    input_path.write_text(text, encoding="utf-8")
    assert is_handled(read, input_path)


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
@settings(max_examples=30)
def test_corrupt_workbook_is_parsed_or_rejected(input_path, fraction, byte):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in [["x", "y"], [1, 2], [3, 4]]:
        workbook.active.append(row)
    workbook.save(buffer)
    data = bytearray(buffer.getvalue())
    data[int(fraction * len(data))] = byte
    input_path.write_bytes(data)
    assert is_handled(read_stops, input_path)
