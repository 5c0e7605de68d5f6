"""Routes as GeoJSON and as TSPLIB tours."""

import json
import math
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lehr.formats.geojson import split_at_antimeridian, wrap_longitude

TSPLIB_HEADER = "DIMENSION: 4\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n"


@pytest.fixture
def run_tsp(lehr_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_tsp(text, arguments):
        Path("stops").write_text(text)
        return parse_strict_json(lehr_command(f"tsp stops --json {arguments}")[1])

    return run_tsp


def parse_strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def read_geometries():
    features = parse_strict_json(Path("r.geojson").read_text())["features"]
    return [feature["geometry"] for feature in features]


def test_geojson_line_is_split_at_the_antimeridian(run_tsp):
    text = "name,lat,lon\nA,10,178\nB,20,-172\nC,14,-175\n"
    order = run_tsp(text, "--start A --end B --out r.geojson")["x"]
    line = read_geometries()[0]
    assert line["type"] == "MultiLineString"
    crossing = pytest.approx(10 + 4 * 2 / 7)
    assert line["coordinates"] == [
        [[178, 10], [180, crossing]],
        [[-180, crossing], [-175, 14], [-172, 20]],
    ]
    assert run_tsp(text, "--open --from r.geojson --max-evals 1")["x"] == order


@pytest.mark.parametrize(
    ("header", "options", "expected"),
    [
        ("lon,lat", "", [[-73.9, 40], [-88, 41], [-118, 34]]),
        ("lon,lat", "--metric euclidean", [[-73.9, 40], [-88, 41], [-118, 34]]),
        ("x,y", "", [[286.1, 40], [272, 41], [242, 34]]),
    ],
)
def test_geojson_wraps_only_longitudes(header, options, expected, run_tsp):
    run_tsp(f"{header}\n286.1,40\n242,34\n272,41\n", f"--start 0 --end 1 --out r.geojson {options}")
    line, *points = read_geometries()
    assert line == {"type": "LineString", "coordinates": expected}
    assert [point["coordinates"] for point in points] == expected


@given(st.lists(st.sampled_from([-360, -190, -180, -170, 0, 5, 170, 180, 200]), min_size=2))
def test_split_line_keeps_each_leg_short(longitudes):
    line = [wrap_longitude([longitude, k % 90]) for k, longitude in enumerate(longitudes)]
    parts = split_at_antimeridian(line)
    assert all(len(part) > 1 and all(abs(lon) <= 180 for lon, _ in part) for part in parts)
    total_span = sum(abs(b[0] - a[0]) for part in parts for a, b in pairwise(part))
    assert total_span == sum(abs(math.remainder(b - a, 360)) for a, b in pairwise(longitudes))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{TSPLIB_HEADER}0 0 0\n1 9 0\n2 3 0\n3 6 0\n", "0 2 3 1"),
        (f"{TSPLIB_HEADER}40 6 0\n7 0 0\n300 3 0\n12 9 0\n", "7 300 40 12"),
        ("id,x,y\n4,0,0\n2,9,0\n1,3,0\n3,6,0\n", "4 1 3 2"),
        ("x,y\n0,0\n9,0\n3,0\n6,0\n", "1 3 4 2"),
        ("name,x,y\nA,0,0\nB,9,0\nC,3,0\nD,6,0\n", "1 3 4 2"),
    ],
)
def test_tour_file_uses_the_node_numbers_of_the_input(text, expected, run_tsp):
    order = run_tsp(text, "--open --start 0 --out r.tour")["x"]
    assert Path("r.tour").read_text().partition("TOUR_SECTION")[2].split()[:4] == expected.split()
    assert run_tsp(text, "--open --from r.tour --max-evals 1")["x"] == order


def test_tour_file_with_an_unknown_node_is_rejected(run_tsp, lehr_command):
    run_tsp(f"{TSPLIB_HEADER}0 0 0\n1 9 0\n2 3 0\n3 6 0\n", "")
    Path("r.tour").write_text("TOUR_SECTION\n1 2 3 4 -1\n")
    assert "'4' is not one of the stops" in lehr_command("tsp stops --from r.tour")[2]


@pytest.mark.parametrize("suffix", ["csv", "tour"])
def test_route_with_a_missing_road_is_written_and_read_back(suffix, run_tsp, lehr_command):
    text = ",A,B,C\nA,0,1,inf\nB,1,0,2\nC,inf,2,0\n"
    result = run_tsp(text, f"--out r.{suffix}")
    assert (result["feasible"], result["legs"].count(None)) == (False, 1)
    assert "3, plus 1 missing road(s)" in lehr_command("tsp stops")[1]
    assert run_tsp(text, f"--from r.{suffix} --max-evals 1")["x"] == result["x"]
