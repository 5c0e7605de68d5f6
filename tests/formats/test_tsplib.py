"""TSPLIB files: the specification, and the published instances if available."""

import csv

import numpy as np
import pytest

import lehr
from lehr.formats.routes import read_route
from tests.support.toys import DATA, requires_data

MATRIX = np.array([[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]])


@pytest.fixture
def read_text(tmp_path):
    def read_text(text):
        (tmp_path / "problem").write_text(text)
        return lehr.TSP.read(tmp_path / "problem")

    return read_text


def format_nodes(weight_type, *points, size=None):
    rows = "".join(f"{n} {' '.join(map(str, point))}\n" for n, point in enumerate(points, 1))
    header = f"TYPE : TSP\nDIMENSION : {size or len(points)}\nEDGE_WEIGHT_TYPE : {weight_type}\n"
    return f"{header}NODE_COORD_SECTION\n{rows}EOF\n"


def format_explicit(layout, numbers):
    header = f"DIMENSION: 4\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\n"
    return f"{header}EDGE_WEIGHT_SECTION\n{numbers}\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (format_nodes("GEO", (10.30, 20.45), (-5.50, -30.15), (48.55, 2.20)), 17413),
        (format_nodes("ATT", (0, 0), (30, 0), (0, 40)), 39),
        (format_nodes("EUC_2D", (0, 0), (4.5, 0), (4.5, 6.5), (0, 6.5)), 24),
        (format_nodes("CEIL_2D", (0, 0), (3, 4), (3, 4.1)), 12),
        (format_nodes("EUC_3D", (0, 0, 0), (2, 3, 6.2)), 14),
        (format_nodes("MAN_2D", (0, 0), (1.3, 1.3)), 6),
        (format_nodes("MAN_3D", (0, 0, 0), (1, 2, 3.4)), 12),
        (format_nodes("MAX_2D", (0, 0), (1, 2.5)), 6),
        (format_nodes("MAX_3D", (0, 0, 0), (1, 2, 3.4)), 6),
        (format_nodes("XRAY1", (1, 0, 0), (358, 1, 2)), 600),
        (format_nodes("XRAY2", (1, 0, 0), (358, 1, 2)), 480),
        (
            format_nodes("euc_2d", (0, 0), (3, 4))
            .lower()
            .replace(" : ", " ")
            .replace("\n", "\r\n\r\n"),
            10,
        ),
    ],
)
def test_edge_weight_type_gives_expected_length(text, expected, read_text):
    assert lehr.solve(read_text(text)).fun == expected


@pytest.mark.parametrize(
    ("layout", "numbers"),
    [
        ("FULL_MATRIX", "9999 1 2 3 1 9999 4 5\n2 4 9999 6 3 5 6 9999"),
        ("UPPER_ROW", "1 2 3\n4 5\n6"),
        ("LOWER_COL", "1 2 3\n4 5\n6"),
        ("LOWER_ROW", "1\n2 4\n3 5 6"),
        ("UPPER_COL", "1\n2 4\n3 5 6"),
        ("UPPER_DIAG_ROW", "0 1 2 3 0 4 5 0 6 0"),
        ("LOWER_DIAG_COL", "0 1 2 3 0 4 5 0 6 0"),
        ("LOWER_DIAG_ROW", "0 1 0 2 4 0 3 5 6 0"),
        ("UPPER_DIAG_COL", "0 1 0 2 4 0 3 5 6 0"),
    ],
)
def test_edge_weight_formats_give_equal_matrices(layout, numbers, read_text):
    problem = read_text(format_explicit(layout, numbers))
    for order in ([0, 1, 2, 3], [0, 2, 1, 3], [3, 2, 1, 0]):
        assert problem.route(order).legs.tolist() == MATRIX[order, np.roll(order, -1)].tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_nodes("WARP_9D", (0, 0)), "WARP_9D"),
        (format_nodes("EUC_2D", (0, 0), (1, 1), size=3), "DIMENSION is 3.* 2 nodes"),
        (format_nodes("EUC_2D", (0, 0), size=10**12), "DIMENSION must be"),
        (format_nodes("EUC_2D", (0, 0), (1, "one")), "line 6: 'one'"),
        (format_nodes("EUC_2D", (0, 0), (1, "nan")), "line 6: 'nan'"),
        (format_nodes("EUC_2D", (0, 0), (1,)), "line 6: expected"),
        (
            format_nodes("EUC_2D", (0, 0), (1, 1)).replace("\n2 ", "\n1 "),
            "line 6: node 1 is listed twice",
        ),
        (
            format_nodes("EUC_2D", (0, 0)).replace("EOF", "FIXED_EDGES_SECTION\n1 2\n-1"),
            "FIXED_EDGES",
        ),
        (format_nodes("EUC_2D", (0, 0)).replace("TSP", "CVRP"), "CVRP"),
        (format_explicit("UPPER_ROW", "1 2 3 4 5"), "6 distances.* 5"),
        (format_explicit("SPIRAL", "1"), "SPIRAL"),
    ],
)
def test_invalid_file_is_rejected_with_cause(text, message, read_text):
    with pytest.raises(ValueError, match=message):
        read_text(text)


def read_optima():
    with (DATA / "tsplib/best_known.csv").open() as file:
        return {row["name"]: int(row["optimum"]) for row in csv.DictReader(file)}


@requires_data
def test_optimal_tours_have_published_lengths():
    tours = sorted(DATA.glob("tsplib/*.opt.tour"))
    assert tours
    for tour in tours:
        name = tour.name.removesuffix(".opt.tour")
        problem = lehr.TSP.read(tour.with_name(f"{name}.tsp"))
        assert problem.route(read_route(tour, problem.names)).legs.sum() == read_optima()[name]


@requires_data
@pytest.mark.parametrize(
    "file", ["burma14.tsp", "att48.tsp", "gr120.tsp", "ch150.tsp", "si175.tsp", "ry48p.atsp"]
)
def test_default_settings_reach_published_optima(file):
    result = lehr.solve(lehr.TSP.read(DATA / "tsplib" / file), seed=0)
    assert result.fun == read_optima()[file.partition(".")[0]]


def test_full_matrix_padded_with_zeros_is_mirrored_unless_asymmetric(read_text):
    text = format_explicit("FULL_MATRIX", " ".join(map(str, np.triu(MATRIX).flat)))
    assert read_text(text).route([3, 2, 1, 0]).legs.tolist() == [6, 4, 1, 3]
    assert read_text(f"TYPE: ATSP\n{text}").route([3, 2, 1, 0]).legs.tolist() == [0, 0, 0, 3]


def test_explicit_distance_may_be_infinite(read_text):
    problem = read_text(format_explicit("UPPER_ROW", "1 2 inf 4 5 6"))
    assert problem.route(range(4)).legs.tolist() == [1, 4, 6, np.inf]
