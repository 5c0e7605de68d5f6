"""A CSV file, a workbook and a data frame with the same cells give the same problem."""

import csv
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lehr import TSP
from tests.formats.support import get_values

CONTAINERS = ["csv", "workbook", "frame"]


def parse_cell(cell):
    try:
        return cell if "inf" in cell.lower() else float(cell)
    except ValueError:
        return cell or None


def load_table(container, rows, table_path, **options):
    if container == "workbook":
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(list(map(parse_cell, row)))
        workbook.save(table_path)
    else:
        with table_path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
    if container == "frame":
        return TSP(pd.read_csv(table_path), **options)
    return TSP.read(table_path, **options)


@pytest.fixture(scope="module")
def table_path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table"


@pytest.fixture(params=CONTAINERS)
def load_text(request, table_path):
    """Load a table whose lines are separated by ` / `."""
    return lambda text, **options: load_table(
        request.param, list(csv.reader(text.split(" / "))), table_path, **options
    )


@st.composite
def draw_coordinate_table(draw):
    size = draw(st.integers(2, 6))

    def draw_column(cells):
        return [str(cell) for cell in draw(st.lists(cells, min_size=size, max_size=size))]

    axes = draw(
        st.sampled_from(["lat lon", "Lng Lat", "x y", "x y z", "a b", "v1 v2 v3", "kg eur"])
    )
    numbers = st.integers(1, 80) | st.integers(-8000, 8000).map(lambda n: n / 100)
    columns = {axis: draw_column(numbers) for axis in axes.split()}
    extras = {
        "name": ["Ayr", "Bath", "Cork", "Łódź", "Ely", "Fife"][:size],
        "stop_id": [str(101 + 7 * row) for row in range(size)],
        "n": [str(row + 1) for row in range(size)],
        "demand": draw_column(st.integers(0, 9)),
        "ns": draw_column(st.sampled_from("NS")),
        "unit": draw_column(st.sampled_from(["km", "m", "deg"])),
    }
    columns |= {label: extras[label] for label in draw(st.lists(st.sampled_from(list(extras))))}
    labels = draw(st.permutations(list(columns)))
    return [labels, *zip(*(columns[label] for label in labels), strict=True)]


@st.composite
def draw_matrix_table(draw):
    size = draw(st.integers(3, 5))
    names = draw(st.sampled_from(["ABCDE", "01234", "73916"]))[:size]
    padding = draw(st.sampled_from([None, "0", "", "-"]))
    sign = draw(st.sampled_from([1, -1]))

    def draw_cell(row, column):
        if padding is not None and sign * (row - column) > 0:
            return padding
        return "0" if row == column else draw(st.sampled_from(["1", "2.5", "30", "0", "inf"]))

    order = draw(st.permutations(range(size)))
    header = [draw(st.sampled_from(["", "from"])), *names]
    return [header, *([names[i], *(draw_cell(i, j) for j in range(size))] for i in order)]


@pytest.mark.parametrize(
    "tables", [draw_coordinate_table(), draw_matrix_table()], ids=["coordinates", "matrices"]
)
@given(data=st.data())
def test_containers_give_equal_problems_or_all_raise(tables, table_path, data):
    rows, outcomes = data.draw(tables), []
    for container in CONTAINERS:
        try:
            problem = load_table(container, rows, table_path)
            outcomes.append((problem.names, problem.metric, get_values(problem)))
        except ValueError:
            outcomes.append(None)
    assert outcomes[0] == outcomes[1] == outcomes[2]
    if outcomes[0] and outcomes[0][1] == "matrix":
        problem = TSP.from_matrix(pd.read_csv(table_path, index_col=0))
        assert (problem.names, problem.metric, get_values(problem)) == outcomes[0]


def test_hemisphere_columns_give_the_signed_length(load_text):
    problem = load_text(
        "name,lat,ns,lon,ew / A,10,N,20,W / B,12,S,21,W / C,11,S,23,E / D,13,N,22,E"
    )
    assert problem.route(range(4)).legs.sum() == pytest.approx(14_494.08, abs=0.005)
    assert "ns = 'ns'" in problem.source


@pytest.mark.parametrize(
    "text",
    [
        "lat,lon,N/S,E/W / 10.5,20.25,N,W / 0.75,21,s,e",
        "p,lat,q,lon / North,10.5,West,20.25 / South,0.75,East,21",
        "Latitude,Lat Dir,Longitude,Lon Dir / 10.5,N,-20.25,W / -0.75,S,21,E",
        "stop_lat,stop_lon,stop_lat_ref,stop_lon_ref / 10.5,20.25,N,W / 0.75,21,S,E",
        "lat,lon,hemisphere / 10.5,20.25,NW / 0.75,21,south-east",
        "lat,lon,Hemisphere / 10.5,-20.25,Northern / 0.75,21,Southern",
        "lat,lon,lat_sign,lon_sign / 10.5,20.25,1,-1 / 0.75,21,-1,1",
        "u,p,v,q / 20.25,W,10.5,N / 21,E,0.75,S",
        "lat,lon / 10.5 N,20.25W / S 0.75,21° E",
        "lat,lon / 10°30'N,20° 15' 0\" W / -0°45',E 21 00 00",
        "lat,lat_min,lon,lon_min,ns,ew / 10,30,20,15,N,W / 0,45,21,0,S,E",
        "LatD,LatM,LatS,NS,LonD,LonM,LonS,EW / 10,29,60,N,20,15,0,W / 0,45,0,S,21,0,0,E",
        "lat,min,sec,h,lon,min,sec,h / 10,30,0,N,20,14,60,W / 0,45,0,S,21,0,0,E",
        "lat,',ns,lon,',max_load / 10,30,N,-20,15,1 / 0,45,S,21,0,2",
        "lat,lon,lat_deg,lat_min / 10.5,-20.25,10,30 / -0.75,21,0,45",
        "lat (rad),lon_radians / 0.1832595715,-0.3534291735 / -0.0130899694,0.3665191429",
        "lat,lon,unit / 10.5,-20.25,deg / -0.0130899694,0.3665191429,rad",
        "lat,lon,minutes,unit,units / 10.5,-20.25,15,4B,3 / -0.75,21,30,m,4",
        'who,Coordinates / Ann,"10.5, -20.25" / Bo,"-0.75, 21.0"',
    ],
)
def test_modifiers_of_degrees_are_applied(text, load_text):
    problem = load_text(text)
    assert problem.points == pytest.approx(np.array([[10.5, -20.25], [-0.75, 21]]))
    assert problem.metric == "great-circle"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Lat (°S),Longitude West / 10,20 / 12,21", [[-10, -20], [-12, -21]]),
        ("Lat (N),Lon (W) / 10,-20 / -12,-21", [[10, -20], [-12, -21]]),
        ("Lat (N/S),Lon (west negative) / 10,20 / 12,21", [[10, 20], [12, 21]]),
        ("lat,lon,region,size,paid / 10,20,South,S,N / 12,21,North,S,N", [[10, 20], [12, 21]]),
        ("lat,lon,course / 10,20,S / 12,21,W / 13,22,N", [[10, 20], [12, 21], [13, 22]]),
        ("lat,lon,lat_min,lat_max / 10,20,9,11 / 12,21,11,13", [[10, 20], [12, 21]]),
        ("x,ew,y,ns / 1,W,2,N / 3,E,4,S", [[-1, 2], [3, -4]]),
        ("x (km),y (km),unit,r_unit,scale / 1,2,km,m,1 / 3,4,KM,ft,1", [[1, 2], [3, 4]]),
        ("stop_id,a,b / 101,0,0 / 205,0,4 / 309,3,4 / 412,3,0", [[0, 0], [0, 4], [3, 4], [3, 0]]),
        ("a,b,zip / 0,0,1011 / 0,4,2052", [[0, 0], [0, 4]]),
        ("height,width,depth / 5.5,1.5,2 / 1,5,6.5", [[5.5, 1.5, 2], [1, 5, 6.5]]),
        ("v1,v2,v3,v4 / 5,1,2,3 / 1,5,6,7", [[5, 1, 2, 3], [1, 5, 6, 7]]),
        (",0,1 / 0,1.5,2 / 1,3,4 / 2,5,7", [[1.5, 2], [3, 4], [5, 7]]),
        (
            "0,1,2 / 0.5,1.5,2.5 / 3.5,4.5,5.5 / 1.5,1.5,7.5",
            [[0.5, 1.5, 2.5], [3.5, 4.5, 5.5], [1.5, 1.5, 7.5]],
        ),
        ("lat,lon,lat_error_m,type / 10,20,5,S / 12,21,7,S", [[10, 20], [12, 21]]),
        ("lat,lon,stay,unit / 10,20,5,minutes / 12,21,7,minutes", [[10, 20], [12, 21]]),
        ("x,y,x_dir,load factor / 1,2,-1,0.5 / 3,4,1,2", [[1, 2], [3, 4]]),
        ("name,x,y / A,3,0 / B,0,4 / Summit,3,4", [[3, 0], [0, 4], [3, 4]]),
        ("name,x,y / A,3,0 / B,0,4 / C,3,4", [[3, 0], [0, 4], [3, 4]]),
        ("name,x,y / A,3,0 / B,0,4 / Total Garage,5,5", [[3, 0], [0, 4], [5, 5]]),
    ],
)
def test_points_match_the_labels(text, expected, load_text):
    assert load_text(text).points.tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lat,ns,lon,ew / 10,N,20,W / 12,X,21,W", "column 2: the lat hemisphere 'X' is not N or S"),
        ("lat,ns,lon,ew / 10,N,20,O / 12,S,21,O", "the lon hemisphere 'O' is not E or W"),
        ("lat,ns,lon,ew / 10,,20,W / 12,S,21,W", "the lat hemisphere is missing"),
        ("lat,ns,lon / -10,N,20 / 12,S,21", "-10 is negative, but its hemisphere is 'N'"),
        ("lat,lon,flag / 10,20,N / 12,21,S", "'flag' could be the hemisphere.*skip=flag"),
        ("lat,lon,direction / 10,20,N / 12,21,S", "'direction' could be the hemisphere"),
        ("lat,p,lon,q / 10,N,20,O / 12,N,21,O", "'O' is not E or W"),
        ("lat,lon,hemisphere / 10,20,upper / 12,21,lower", "'hemisphere' could give hemispheres"),
        ("lat,lon,is_south / 10,20,True / 12,21,False", "'is_south' could give hemispheres"),
        ("x,y,u / 1,2,mi / 3,4,m", "the units differ"),
        ("east,north,weight / 5.5,0.5,1.5 / 0.5,4.5,2.5", "--columns"),
        ("lat (DD.MM),lon (DD.MM) / 10.3,20.15 / 12,21", "packs degrees and minutes"),
        ("lat_min,lat_max,lon_min,lon_max / 1,2,3,4 / 5,6,7,8", "could both be lat"),
        ("x,y,scale / 1,2,1:100 / 3,4,1:500", "'scale' could be a scale"),
        ("lat,lon (W) / 10,20 / 12,-21", "labelled W but has values of both signs"),
        ("lat,lon / 10 E,20 N / 12 E,21 N", "'10 E' is not a number"),
        ("lat,lat_min,lon / 10,75,20 / 12,5,21", "minutes value '75' is not from 0 to 60"),
        ("lat,lat_min,lon / 10.5,5,20 / 12,5,21", "'lat' is not in integer degrees"),
        ("x (km),y (m) / 1,2000 / 3,4000", r"km in 'x \(km\)' and m in 'y \(m\)'"),
        ("x,y,unit / 1,2,km / 3000,4000,m", "km in 'unit' and m in 'unit'"),
        ("x,x_unit,y,y_unit / 1,mi,2,ft / 3,mi,4,ft", "mi in 'x_unit' and ft in 'y_unit'"),
        (",A,B,unit / A,0,1,km / B,1000,0,m", "the units differ"),
        ("x,y,scale / 1,2,1 / 3,4,1000", "'scale' could be a scale"),
        ("x,y,x_offset / 1,2,0 / 3,4,50", "'x_offset' could be a scale or offset"),
        ("x (thousands),y / 1,2 / 3,4", "give a scale"),
        ("easting,northing,zone / 5,6,32N / 7,8,33N", "'zone' gives several reference systems"),
        ("stop_id,demand / 101,3 / 205,4 / 309,8", "no columns are labelled"),
        ("k,a,b / 101,0,0 / 205,0,4 / 309,3,4 / 412,3,0", "--columns"),
        ("a,b,demand / 5,0,1 / 0,4,2 / 3,4,9 / 3,0,1 / 1,1,1", "--columns"),
        (",A,B,C / B,3,0,0 / C,5,4,0 / D,4,5,3", "not a square matrix"),
        (",B,A,Cx / A,0,1,2 / B,1,0,3 / C,2,3,0", "must have the same labels"),
        ("name,x,y / Total,4,6 / A,1,2 / B,3,4", "row of totals"),
        ("name,x,y / A,1,2 / B,3,4 / Subtotal,4,6 / C,9,9", "row of totals"),
        ("name,lat,lon / A,1,2 / B,3,5 / Average,2,3.5", "row of totals"),
        ("x,y / 1,2 / 3,4 / 5,1 / 2,2 / 11,9", "row of totals"),
        (",A,B,C,Sum / A,0,1,2,3 / B,1,0,3,4 / C,2,3,0,5 / Sum,3,4,5,12", "row of totals"),
    ],
)
def test_ambiguous_table_is_rejected_with_cause(text, message, load_text):
    with pytest.raises(ValueError, match=message):
        load_text(text)


@pytest.mark.parametrize(("columns", "latitude"), [("skip=flag", 12), ("ns=flag", -12)])
def test_columns_option_resolves_an_ambiguous_column(columns, latitude, load_text):
    assert load_text("lat,lon,flag / 10,20,N / 12,21,S", columns=columns).points[1, 0] == latitude


@pytest.mark.parametrize(
    "text",
    [
        ",A,B,C,D / A,0,3,5,4 / B,0,0,4,5 / C,0,0,0,3 / D,0,0,0,0",
        ",A,B,C,D / A,0,0,0,0 / B,3,0,0,0 / C,5,4,0,0 / D,4,5,3,0",
        "A,B,C,D / 0,3,5,4 / 0.0,0,4,5 / ,-,0,3 / 0,0,0,0",
        "D,C,B,A, / 4,5,3,0,A / 5,4,0,0,B / 3,0,0,0,C / 0,0,0,0,D",
        "km,D,C,B,A / A,4,5,3,0 / B,5,4,0,0 / C,3,0,0,0 / D,0,0,0,0",
    ],
)
def test_zero_padded_triangle_is_mirrored(text, load_text):
    assert get_values(load_text(text)) == [[0, 3, 5, 4], [3, 0, 4, 5], [5, 4, 0, 3], [4, 5, 3, 0]]


def test_hemispheres_apply_when_columns_are_given(load_text):
    problem = load_text("p,q,r,s / 10,N,20,W / 12,S,21,E", columns="lat,-,lon,-")
    assert problem.points.tolist() == [[10, -20], [-12, 21]]


def test_zero_is_a_cost_outside_a_padded_triangle(load_text):
    assert get_values(load_text("A,B,C / 0,3,5 / 0,0,4 / 0,1,0"))[1] == [0, 0, 4]
    triangle = np.triu(np.ones((3, 3)), 1)
    assert get_values(TSP.from_matrix(triangle)) == triangle.tolist()
    assert get_values(TSP.from_matrix(pd.DataFrame(triangle))) == (triangle + triangle.T).tolist()


def test_infinite_distances_are_passed_through(load_text):
    problem = load_text(",A,B,C / A,inf,Inf,∞ / B,1,inf,2 / C,3,infinity,inf")
    assert get_values(problem) == [[0, np.inf, np.inf], [1, 0, 2], [3, np.inf, 0]]


def test_importing_lehr_loads_no_table_reader():
    code = "import sys, lehr; sys.exit('lehr.formats.tables.text' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
