"""Labels, indices and dtypes of data frames."""

import io

import numpy as np
import pandas as pd
import pytest

from lehr import QUBO, TSP, Ising
from tests.formats.support import NAMES, POINTS, get_values


def test_frame_columns_are_selected_by_label():
    frame = pd.DataFrame(POINTS, columns=["Latitude", "Longitude"]).assign(Customer=NAMES, kg=3)
    for variant in (frame, frame.set_index("Customer")[["Longitude", "Latitude"]]):
        problem = TSP(variant, start="Zürich")
        assert (problem.names, problem.points.tolist()) == (NAMES, POINTS)
        assert problem.metric == "great-circle"
    assert TSP(pd.DataFrame([[0, 0], [3, 4]])).route([0, 1]).legs.tolist() == [5, 5]


def test_square_frame_is_aligned_by_label():
    frame = pd.DataFrame([[0, 1, 2], [3, 0, 4], [5, 6, 0]], list("abc"), list("abc"))
    shuffled = frame[["c", "a", "b"]]
    names, legs = TSP.from_matrix(shuffled).route([0, 1, 2])
    assert (names, legs.tolist()) == (list("abc"), [1, 4, 5])
    assert QUBO(shuffled).value({"a": 1, "b": 0, "c": 1}) == 7
    assert Ising(pd.Series({"c": 100, "b": 0, "a": 0}), frame).value([1, 1, -1]) == -113
    with pytest.raises(ValueError, match="differ in 'c'"):
        TSP.from_matrix(frame.rename(columns={"c": "d"}))


@pytest.mark.parametrize("dimension", [1, 2, 3, 7])
def test_unlabelled_frame_has_any_dimension(dimension):
    frame = pd.DataFrame(np.random.default_rng(0).random((30, dimension)))
    for variant in (frame, frame.add_prefix("pc"), frame.iloc[::-2], frame.astype("Float64")):
        assert TSP(variant).points.tolist() == variant.to_numpy(float).tolist()


@pytest.mark.parametrize(
    ("index", "columns", "names"),
    [
        (None, None, "012"),
        ("ABC", None, "ABC"),
        (None, "ABC", "ABC"),
        ("ABC", "xyz", "ABC"),
        ([7, 3, 5], "ABC", "ABC"),
        ([7, 3, 5], "735", "735"),
        ("AAB", "AAB", "AAB"),
    ],
)
def test_from_matrix_takes_names_from_either_axis(index, columns, names):
    values = [[9, 1, 2], [3, 8, 4], [5, 6, 7]]
    problem = TSP.from_matrix(
        pd.DataFrame(values, index and list(index), columns and list(columns))
    )
    assert (problem.names, get_values(problem)) == (list(names), [[0, 1, 2], [3, 0, 4], [5, 6, 0]])


def test_from_matrix_matches_columns_to_the_default_index():
    frame = pd.DataFrame([[0, 1, 2], [3, 0, 4], [5, 6, 0]])
    assert get_values(TSP.from_matrix(frame[[2, 0, 1]])) == frame.to_numpy().tolist()
    with pytest.raises(ValueError, match=r"must be square, not of shape \(3, 2\)"):
        TSP.from_matrix(frame[[0, 1]])


def test_timedelta_matrix_is_in_seconds():
    frame = pd.DataFrame(np.array([[0, 90_000], [1500, 0]], "timedelta64[ms]"))
    assert get_values(TSP.from_matrix(frame)) == [[0, 90], [1.5, 0]]


def test_frame_error_includes_row_index():
    with pytest.raises(ValueError, match="row 1, column 2: the y coordinate is missing"):
        TSP(pd.read_csv(io.StringIO("x,y\n1,2\n3,\n")))
