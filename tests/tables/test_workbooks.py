import io

import openpyxl
import pytest

from pacblend._tables import sheet_size

ROWS = [["id", "y", "a"], [7, 1, 0.1 + 0.7], [3, 2, 1.234], [5, 3, -1e-9]]
NUMBERS = {"y": [1, 2, 3], "a": [0.1 + 0.7, 1.234, -1e-9]}


def book(**sheets):
    result = openpyxl.Workbook()
    result.remove(result.active)
    for name, rows in sheets.items():
        sheet = result.create_sheet(name)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    result.save(content)
    return content.getvalue()


def test_a_table_below_titles_and_beside_notes(table_of, numbers_of):
    rows = [[], [None, "Report"], [], *([None, *row] for row in ROWS)]
    content = book(Notes=[["Made by Ann"]], Data=[*rows[:5], [], *rows[5:]])
    assert numbers_of(content, "t.xlsx") == NUMBERS
    table = table_of(content, "t.xlsx")
    assert table.place(1) == "t.xlsx, sheet 'Data', row 7"
    assert table.read([], ["id"])["id"].tolist() == [7, 3, 5]


def test_text_beside_stored_numbers(numbers_of):
    content = book(Data=[*ROWS, [9, "4", "1.000,5"]])
    assert numbers_of(content, "t.xlsx")["a"] == [*NUMBERS["a"], 1000.5]


def test_choosing_a_sheet(numbers_of, refusal_of):
    content = book(March=[*ROWS, ROWS[1]], April=ROWS)
    assert "Choose one with --sheet" in refusal_of(content, "t.xlsx")
    assert "Did you mean 'April'?" in refusal_of(content, "t.xlsx", sheet="Apirl")
    for sheet in "april", "2":
        assert numbers_of(content, "t.xlsx", sheet=sheet) == NUMBERS


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([9, 1, "#N/A"], "row 5, column 'a': the cell is empty, or holds an error"),
        (["Total", 6, 2], "row 5: 'Total' marks a row of totals"),
        ([None, 6, 0.1 + 0.7 + 1.234 - 1e-9], "row 5: this row holds the totals or means"),
    ],
)
def test_bad_rows(refusal_of, row, message):
    assert message in refusal_of(book(Data=[*ROWS, row]), "t.xlsx")


def test_a_far_cell_is_named_before_the_sheet_is_loaded(numbers_of, refusal_of):
    def with_far_cell(**attributes):
        result, content = openpyxl.load_workbook(io.BytesIO(book(Data=ROWS))), io.BytesIO()
        for name, value in attributes.items():
            setattr(result["Data"]["IV100000"], name, value)
        result.save(content)
        return content.getvalue()

    assert "as far as IV100000" in refusal_of(with_far_cell(value="x"), "t.xlsx")
    assert numbers_of(with_far_cell(number_format="0.0"), "t.xlsx") == NUMBERS


def test_bad_workbooks(refusal_of, monkeypatch):
    content = book(Data=ROWS)
    assert "Cannot read t.xlsx as a workbook" in refusal_of(content[:900], "t.xlsx")
    assert "is empty" in refusal_of(book(Data=[]), "t.xlsx")
    monkeypatch.setattr(sheet_size, "MAX_SHEET_CELLS", 11)
    assert "more than 11 cells" in refusal_of(content, "t.xlsx")
    monkeypatch.setattr(sheet_size, "MAX_WORKBOOK_BYTES", len(content))
    assert "unpacks to" in refusal_of(content, "t.xlsx")
