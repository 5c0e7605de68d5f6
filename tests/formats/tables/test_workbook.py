"""Sheet selection in workbooks."""

import numpy as np
import openpyxl
import pytest

from lehr import TSP
from tests.formats.support import NAMES, POINTS


@pytest.fixture
def read_workbook(tmp_path):
    def read(sheets, **options):
        workbook = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "Old" else "visible"
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "stops.xlsx")
        return TSP.read(tmp_path / "stops.xlsx", **options)

    return read


SHEET = [["Stops"], [], ["Name", "Lat", "Long"], *zip(NAMES, *np.transpose(POINTS), strict=True)]


def test_cover_and_hidden_sheets_are_skipped(read_workbook):
    problem = read_workbook({"Cover": [["Round"], ["Week", 12]], "Old": SHEET[:5], "May": SHEET})
    assert (problem.names, problem.points.tolist()) == (NAMES, POINTS)
    assert problem.source.endswith("sheet 'May'")


def test_two_stop_sheets_require_sheet_option_even_if_one_is_invalid(read_workbook):
    sheets = {"Mon": [*SHEET, ["Lima", None, -77]], "Tue": SHEET}
    with pytest.raises(ValueError, match="'Mon', 'Tue' could contain stops: add --sheet"):
        read_workbook(sheets)
    with pytest.raises(ValueError, match=r"sheet 'Mon': line 8, column 2.* for 'Lima'"):
        read_workbook(sheets, sheet="Mon")
    assert read_workbook(sheets, sheet="tue").names == NAMES


def test_unrelated_numeric_sheet_is_not_a_fallback(read_workbook):
    costs = [["year", "cost"], [2023, 100], [2024, 200]]
    assert read_workbook({"Costs": costs, "Stops": SHEET}).names == NAMES
    with pytest.raises(ValueError, match="sheet 'Stops': line 3"):
        read_workbook({"Costs": costs, "Stops": [["x", "y"], [1, 2], [None, 4], [5, 6]]})
