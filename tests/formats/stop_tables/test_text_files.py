"""Text tables of coordinates and distances, in the dialects that users export."""

import pytest

from lehr import TSP
from tests.formats.support import NAMES, POINTS
from tests.support.toys import DATA, requires_data


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, **options):
        (tmp_path / "stops").write_bytes(text.encode())
        return TSP.read(tmp_path / "stops", **options)

    return read_text


def format_table(header, row, decimal_mark="."):
    rows = zip(NAMES, POINTS, strict=True)
    return header + "".join(
        row.format(
            name=name,
            lat=str(lat).replace(".", decimal_mark),
            lon=str(lon).replace(".", decimal_mark),
            n=n,
        )
        for n, (name, (lat, lon)) in enumerate(rows, 1)
    )


CANONICAL_CSV = format_table("name,lat,lon\n", "{name},{lat},{lon}\n")


@pytest.mark.parametrize(
    "text",
    [
        CANONICAL_CSV,
        CANONICAL_CSV.replace("\n", "\r"),
        CANONICAL_CSV.replace("\n", "\r\n,,\r\n\r\n"),
        CANONICAL_CSV.replace(",", "\t").replace("-", "\N{MINUS SIGN}"),
        CANONICAL_CSV.replace(",", " | "),
        CANONICAL_CSV.replace(",", "   "),
        "Round of 4 May, north\nExported,2026,12\n\n" + CANONICAL_CSV + "# the end\n",
        format_table("sep=;\nLNG;Name;Latitude\n", "{lon};{name};{lat}\n", decimal_mark=","),
        format_table("name,lat,lon\n", '"{name}","{lat}","{lon}"\n', decimal_mark=","),
        format_table(
            "id,City,load,Longitude (deg),stopLat,note\n", "{n},{name},7.5,{lon},{lat},\n"
        ),
        format_table("# name lat lon\n", "{name} {lat} {lon}\n"),
        format_table("", "{name};{lon};{lat}\n"),
        format_table("My stops\n", "{n},{name},{lat},{lon}\n"),
        format_table("", "{name} {lat} {lon}\n", decimal_mark=","),
        format_table(
            "Order,Customer,Postcode,Coordinates\n", '7{n},{name},310{n},"{lat}, {lon}"\n'
        ),
        format_table("May\nPlace;Lng/Lat\n", "{name};({lon}, {lat})\n"),
        format_table('name,"Latitude, Longitude"\n', '{name},"{lat} {lon}"\n'),
        format_table("WKT,name\n", "POINT ({lon} {lat}),{name}\n"),
        format_table("", '{name},"{lat},{lon}"\n'),
        format_table("name,lat,lon,items\n", '{name},{lat},{lon},"1;2;3;4"\n'),
        format_table("Location,Customer\n", '"{lon}, {lat}",{name}\n'),
        format_table("Müşteri;Boylam;Enlem\n", "{name};{lon};{lat}\n"),
    ],
)
def test_dialects_give_equal_stops(text, read_text):
    problem = read_text(text)
    assert (problem.names, problem.points.tolist()) == (NAMES, POINTS)
    assert problem.metric == "great-circle"


@pytest.mark.parametrize(
    "text",
    [
        "0 0\n1500 0\n3 4.5\n",
        "1,0,0\n2,1500,0\n3,3,4.5\n",
        "A\t0.0 0.0\nB\t1500.0 0.0\nC\t3.0 4.5\n",
        "name,A,B,hours\nP1,0,0,8.30 17.00\nP2,1500,0,8.30 17.00\nP3,3,4.5,9.00 12.00\n",
        "Y,X\n0,0\n0,1.5e3\n4.5,3\n",
        "a;0;0\nb;1.500;0\nc;3;4,5\n",
        'x,y\n0,0\n"1,500",0\n3,4.5\n',
        "name x y\nDepot 1 0 0\nB 1500 0\nGate 12 b 3 4.5\n",
    ],
)
def test_planar_points_use_euclidean_metric(text, read_text):
    problem = read_text(text)
    assert (problem.points.tolist(), problem.metric) == ([[0, 0], [1500, 0], [3, 4.5]], "euclidean")


@pytest.mark.parametrize(
    ("columns", "header"),
    [
        ("-,name,lon,lat", ""),
        ("lat=4,lon=3,name=2", ""),
        ("name=Ort", "City,Ort,lng,lat\n"),
        ("name=Ort,lat=B,lon=a", "Nr,Ort,A,B\n"),
        (["Ort", "lng", "lat"], "Nr,Ort,lng,lat\n"),
    ],
)
def test_columns_option_assigns_roles(columns, header, read_text):
    problem = read_text(format_table(header, "7{n},{name},{lon},{lat}\n"), columns=columns)
    assert (problem.names, problem.points.tolist()) == (NAMES, POINTS)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("0,1,2\n1,0,3\n2,3,0\n", "012"),
        ("A,B,C\n0,1,2\n1,0,3\n2,3,0\n", "ABC"),
        ("km;A;B;C\nA;-;1;2\nB;1;-;3,0\nC;2;3;-\n", "ABC"),
        (",C,A,B\nA,2,0,1\nB,3,1,0\nC,0,2,3\n", "ABC"),
        ("Distances\n,X,Y,Z\nX,0,,\nY,1,0,\nZ,2,3,0\n", "XYZ"),
        (",A,B,C\nA,,1,2\nB,,,3\nC,,,\n", "ABC"),
        (",0,1,2\n0,0,1,2\n1,1,0,3\n2,2,3,0\n", "012"),
        ("A,B,C,from,note\n0,1,2,A,x\n1,0,3,B,\n2,3,0,C,7\n", "ABC"),
        ("A B C\nA 0 1 2\nB 1 0 3\nC 2 3 0\n", "ABC"),
        (",A,B,C\n,0,1,2\n,1,0,3\n,2,3,0\n", "ABC"),
        ("A 0 1 2\nB 1 0 3\nC 2 3 0\n", "ABC"),
    ],
)
def test_matrix_layouts_give_equal_distances(text, names, read_text):
    route = read_text(text).route([0, 1, 2])
    assert (route.names, route.legs.tolist()) == (list(names), [1, 3, 2])


def test_matrix_row_is_the_origin(read_text):
    assert read_text("0,4\n9,0\n").route([0, 1]).legs.tolist() == [4, 9]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("name,lat,lon\n", "no rows"),
        (CANONICAL_CSV.replace("-46.633", ""), "line 2, column 3: the lon coordinate is missing"),
        (CANONICAL_CSV.replace("40.713", "n/a"), "line 3, column 2: .*'n/a' is not a number"),
        (CANONICAL_CSV.replace("40.713", "inf"), "line 3, column 2"),
        (CANONICAL_CSV.replace("40.713", "140.7"), "line 3: the latitude 140.7"),
        (CANONICAL_CSV.replace("40.713", "40,713"), "line 3 has 4 cells"),
        (CANONICAL_CSV.replace("New", '"New'), "line 3"),
        (CANONICAL_CSV + "Lima\n", "line 6, column 2"),
        ("name,lat,lon\n" + "A,50.1,19.9\n" * 5 + "B,0,0\n", "line 7 is at 0, 0"),
        ("Order,Customer,Postcode\n71,Ann,3101\n75,Bo,3204\n", "no columns are labelled.*'Order'"),
        ('Who,GPS\nAnn,"50.1, 19.9"\nBo,unknown\n', "line 3.*'unknown' is not two coordinates"),
        ('Who,GPS\nBo,unknown\nAnn,"50.1, 19.9"\nCy,"51, 20"\n', "line 2, column 2"),
        ('Who,GPS\nAnn,"50.1, 19.9"\nBo,51.1\n', "line 3, column 2"),
        (
            ";A;B;C\nA;0;1.200;950\nB;1.200;0;2.300\nC;950;2.300;0\n",
            "1.200 could be 1200 or 1.2000",
        ),
        ("A,1,\nB,2,3\nC,4,5\nD,6,7\n", "line 1, column 3"),
        ("Paris,48.85,2.35\nLyon,45.76,4.83\nNice,43.7,7.27\n", "--columns name,lon,lat"),
        ("from_lat,from_lon,to_lat,to_lon\n1,2,3,4\n", "could both be lat.*--columns"),
        ("0,1,2,3\n1,0,4,5\n2,4,0,6\n", "3 rows of 4 numbers are not a square matrix"),
        ("0,1,2,3\n1,0,4,5\n2,4,0\n3,5,6,0\n", "line 3, column 4: the distance is missing"),
        (",A,B,C,D\nA,0,1,2,3\nB,1,0,4,5\nC,2,4,0,6\n", "3 rows of 4 numbers"),
        ("name,x,y\nA,1,2\nB,3,4\nTotal,4,6\n", "line 4 is a row of totals"),
        ("x;y\n950;2\n1,200;3\n", "line 3: 1,200 could be 1200 or 1.200"),
    ],
)
def test_error_includes_cause_and_location(text, message, read_text):
    with pytest.raises(ValueError, match=message):
        read_text(text)


@requires_data
def test_published_capitals_preserve_names():
    china = TSP.read(DATA / "places/china_capitals_gbk.csv", encoding="gbk")
    assert (len(china.names), china.names[0], china.names[5]) == (34, "北京", "乌鲁木齐")
    assert (china.points[0].tolist(), china.metric) == ([39.92, 116.46], "great-circle")
    states = TSP.read(DATA / "places/us-state-capitals.csv")
    assert (len(states.names), states.names[0], states.metric) == (50, "Alabama", "great-circle")
