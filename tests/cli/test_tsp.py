"""`lehr tsp`."""

import csv
import json
from pathlib import Path

import pytest

STOPS = "name,x,y\nDepot,0,0\n=SUM(A1),3,4\n北京,0,4\nTwin,3,0\nTwin,1,0\nEsc\x1b[2J,0,2\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("stops.csv").write_text(STOPS, encoding="utf-8")


def test_report_lists_route_columns_and_metric(lehr_command):
    code, out, _ = lehr_command("tsp stops.csv --start 北京")
    report = dict(line.split(None, 1) for line in out.splitlines())
    assert (code, report["length"], report["metric"]) == (0, "14", "euclidean")
    assert report["columns"] == "name = 'name', x = 'x', y = 'y'"
    assert report["route"].startswith("北京 -> ")
    assert "\x1b" not in out


def test_json_reports_open_route_with_fixed_ends(lehr_command):
    report = json.loads(lehr_command("tsp stops.csv --start depot --end 3 --json")[1])
    assert (report["x"][0], report["x"][-1], report["names"][0]) == (0, 3, "Depot")
    assert report["fun"] == pytest.approx(sum(report["legs"])) == 12 + 5**0.5 - 2


def test_csv_legs_sum_to_total_and_formulas_are_escaped(lehr_command):
    lehr_command("tsp stops.csv --out route.csv")
    with open("route.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {"'=SUM(A1)", "北京"} < {row["name"] for row in rows}
    assert rows[0]["name"] == rows[-1]["name"] == "Depot"
    assert sum(float(row["leg"]) for row in rows) == float(rows[-1]["total"]) == 14


def test_output_preserves_extra_columns_as_text(lehr_command):
    Path("round.csv").write_text("name,x,y,Phone,Total\nA,0,0,+48 601,-5\nB,3,4,=1+1,7\n")
    for out in ("route.csv", "route.geojson"):
        lehr_command(f"tsp round.csv --start B --out {out}")
    with open("route.csv", encoding="utf-8-sig", newline="") as file:
        rows = [
            [row[k] for k in ("visit", "total", "Phone", "Total (input)")]
            for row in csv.DictReader(file)
        ]
    assert rows[:2] == [["1", "0", "'=1+1", "7"], ["2", "5", "'+48 601", "-5"]]
    assert (
        json.loads(Path("route.geojson").read_text())["features"][2]["properties"]["Phone"]
        == "+48 601"
    )


def test_geojson_puts_longitude_first(lehr_command):
    Path("earth.csv").write_text("name,lat,lon\nA,10,100\nB,20,120\n")
    lehr_command("tsp earth.csv --out route.geojson")
    line, first, _ = json.loads(Path("route.geojson").read_text())["features"]
    assert line["geometry"]["coordinates"] == [[100, 10], [120, 20], [100, 10]]
    assert first["properties"]["name"] == "A"


@pytest.mark.parametrize("suffix", ["csv", "geojson", "tour"])
@pytest.mark.parametrize("open_flag", ["", "--open"])
def test_output_route_is_accepted_as_initial_route(suffix, open_flag, lehr_command):
    command = f"tsp stops.csv {open_flag} --json --max-evals 1"
    written = json.loads(lehr_command(f"{command} --moves 2-opt --seed 1 --out r.{suffix}")[1])
    assert json.loads(lehr_command(f"{command} --from r.{suffix}")[1])["x"] == written["x"]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("nowhere.csv", "nowhere.csv: No such file"),
        ("stops.csv --start Depo", "did you mean 'Depot'"),
        ("stops.csv --start Twin", "stop 3 or 4"),
        ("stops.csv --columns name,x", "x and y"),
        ("stops.csv --out stops.csv", "is the input"),
        ("stops.csv --out route.doc", ".csv"),
        ("stops.csv --time 600 --out missing/route.csv", "No such file"),
        ("stops.csv --from short.csv --out short.csv", "does not visit"),
        ("stops.csv --from foreign.csv", "line 3: 'Rome' is not one of the stops"),
    ],
)
def test_invalid_input_exits_2_and_modifies_no_file(arguments, expected_message, lehr_command):
    Path("short.csv").write_text("name\nDepot\n")
    Path("foreign.csv").write_text("name\nDepot\nRome\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, out, err = lehr_command(f"tsp {arguments}")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert expected_message in err
    assert before == {path: path.read_bytes() for path in Path().iterdir()}
