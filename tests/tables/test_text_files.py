import bz2
import csv
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pacblend._errors import InputError, RowError
from pacblend._tables import ReadOptions, open_table

CLEAN = "y,forêt,knn\n1200,1234.5,-0.25\n7,6.125,8\n30,29.75,1e-3\n"
NUMBERS = {"y": [1200, 7, 30], "forêt": [1234.5, 6.125, 29.75], "knn": [-0.25, 8, 0.001]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
LINES = CLEAN.splitlines()
reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def each_line(change):
    return "".join(change(i, line) + "\n" for i, line in enumerate(LINES))


def zipped(*names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return content.getvalue()


VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": EUROPEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ê", "e\u0302"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "titles": "Model report\n\nHoldout, March\n\n" + CLEAN,
    "padded titles": "Model report;;\nRows;3;\n;;\n" + EUROPEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n  \n\n"),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "spaces before quotes": each_line(lambda _, line: '"' + line.replace(",", '", "') + '"'),
    "upper case target": CLEAN.replace("y", " Y "),
    "pandas index": each_line(lambda i, line: f"{i - 1 if i else ''},{line}"),
    "r index": each_line(lambda i, line: f'"{i or ""}",{line}'),
    "r index without a header": each_line(lambda i, line: f'"{9 - i}",{line}' if i else line),
    "title above an index": "Report\n" + each_line(lambda i, line: f"{i or ''},{line}"),
    "separator ends rows": each_line(lambda i, line: line + "," * bool(i)),
    "separator ends the header": each_line(lambda i, line: line + "," * (not i)),
    "empty first column": each_line(lambda _, line: "," + line),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.50"').replace("1200", '"1,200"'),
    "thousands points": EUROPEAN.replace("1234,5", "1.234,50").replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u202f234").replace("1200", "1 200"),
    "typographic minus": CLEAN.replace("-", "−"),
    "notes with quotes": each_line(lambda i, x: x + "," + ["note", '5" nail', '"a,\nb"', "#"][i]),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_give_the_clean_numbers(numbers_of, variant):
    assert numbers_of(VARIANTS[variant]) == NUMBERS


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("t.csv.gz", gzip.compress),
        ("T.CSV.BZ2", bz2.compress),
        ("t.csv.xz", lzma.compress),
        ("t.csv.zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
        ("t.zip", lambda _: zipped("t.csv", "__MACOSX/._t.csv")),
    ],
)
def test_compressed_files(numbers_of, refusal_of, name, pack):
    assert numbers_of(pack(CLEAN.encode()), name) == NUMBERS
    assert "damaged or cut short" in refusal_of(pack(CLEAN.encode())[:-12], name)


def test_compressed_utf16(numbers_of):
    assert numbers_of(lzma.compress(CLEAN.encode("utf-16")), "t.csv.xz") == NUMBERS


def test_notes_beside_a_table_of_two_columns(numbers_of):
    assert numbers_of("Author,Ann\nSite,Oslo\n\ny,a\n1,2.5\n3,4\n") == {"y": [1, 3], "a": [2.5, 4]}


def test_a_gap_does_not_turn_a_bad_row_into_the_header(refusal_of):
    assert "line 5, column 'y'" in refusal_of("y,a\n1,2.5\n2,1\n\nNA,NA\n3,4\n5,6\n")


def test_columns_named_by_number(numbers_of):
    assert numbers_of("0,1,y\n1.5,2,3\n4,5,6\n") == {"y": [3, 6], "0": [1.5, 4], "1": [2, 5]}


def test_one_column(table_of):
    assert table_of("p\n0.5\n1.5\n").read(["p"])["p"].tolist() == [0.5, 1.5]
    with pytest.raises(InputError, match="line 3, column 'p': the cell is empty"):
        table_of('p\n0.5\n""\n1.5\n').read(["p"])


def test_options_settle_what_is_ambiguous(numbers_of, refusal_of):
    for cell in "1,234", "1.234":
        text = f"y;a\n1;{cell}\n2;7\n"
        assert "line 2, column 'a'" in refusal_of(text)
        assert "two ways" in refusal_of(text)
        assert numbers_of(text, decimal=cell[1])["a"] == [1.234, 7]
        assert numbers_of(text, decimal=".,".replace(cell[1], ""))["a"] == [1234, 7]
    assert "two ways" in refusal_of('y,a\n1,"1,234"\n2,7\n')
    assert numbers_of("y,a\n1,1.234\n2,7\n")["a"] == [1.234, 7]
    assert numbers_of(CLEAN.replace(",", " "), separator="space") == NUMBERS
    assert numbers_of(CLEAN.encode("mac-roman"), encoding="mac-roman") == NUMBERS


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(("last", "first"), [("0,5", 1.234), ("0.5", 1234)])
def test_a_cell_far_down_settles_the_first(numbers_of, last, first):
    values = numbers_of("y;a\n1;1,234\n" + "2;3\n" * 500 + f"4;{last}\n")["a"]
    assert values == [first, *[3] * 500, 0.5]


@pytest.mark.usefixtures("small_blocks")
def test_the_decimal_mark_cannot_change_midway(refusal_of):
    message = refusal_of("y;a\n" + "1;2,5\n" * 500 + "1;2.5\n" * 500)
    assert "line 502, column 'a': '2.5' does not fit the file's decimal mark" in message


def test_decimals_after_thousands_of_whole_numbers(numbers_of):
    assert numbers_of("y,a\n" + "1,2\n" * 5000 + "1,2.75\n")["a"][-1] == 2.75


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,NA,3", "column 'a': 'NA' marks a missing value. The column has 1 unusable cell in"),
        ("1,#N/A,3", "column 'a': '#N/A' marks a missing value"),
        ("1,nan,3", "column 'a': 'nan' marks a missing value"),
        ("1,#DIV/0!,3", "column 'a': '#DIV/0!' is a spreadsheet's error"),
        ("1,,3", "column 'a': the cell is empty"),
        ("1,2,-inf", "column 'b': '-inf' is infinite"),
        ("1,2,1e999", "column 'b': '1e999' is infinite, or too large"),
        ("1,2,5%", "column 'b': '5%' is not a plain number"),
        ("1,2,2024-01-05", "column 'b': '2024-01-05' is a date"),
        ("1,2,oops", "column 'b': 'oops' is not a number"),
        ("1,2", "the row has 2 cells, but the header has 3"),
        ("1,2,3,4", "the row has 4 cells, but the header has 3"),
        ("# a remark", "starts with # is not a comment"),
        ("#1,2,3", "starts with # is not a comment"),
        ("y,a,b", "the header is repeated"),
        ('1,"2,3', 'a quote (") opens a cell and is not closed'),
        ('1,"2,3\n1,"2,3', 'a quote (") opens a cell and is not closed'),
        ("Subtotal,2,3", "'Subtotal' marks a row of totals or means"),
    ],
)
@pytest.mark.parametrize("before", [3, 400])
@pytest.mark.usefixtures("small_blocks")
def test_bad_rows_are_refused_at_the_editors_line(refusal_of, row, message, before):
    text = "Title\n\ny,a,b\n\n" + "1,2.5,3.5\n" * before + f",,\n{row}\n" + "4,5,6\n" * 300
    refusal = refusal_of(text.replace("\n", "\r\n"))
    assert refusal.startswith((f"t.csv, line {before + 6},", f"t.csv, line {before + 6}:"))
    assert message in refusal


@pytest.mark.usefixtures("small_blocks")
def test_the_count_covers_the_whole_file(refusal_of):
    message = refusal_of("y,a,b\n" + ("1,2.5,3\n" * 99 + "1,2,\n") * 7 + "1,NA,3\n")
    assert "line 101, column 'b'" in message
    assert "7 unusable cells in 701 rows" in message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv is empty"),
        ("\n,,\n", "t.csv is empty"),
        ("y,a\n", "a header but no rows"),
        ("1.5,2,3\n4,5,6\n", "line 1: the first row holds numbers, not names"),
        ("y,a,b,a\n1,2,3,4\n", "line 1: repeated column name 'a' (first in columns 2 and 4)"),
        ("y,a,b\nkg,kg,kg\n1,2,3\n4,5,6\n", "line 2: this looks like a row of units"),
        ("y,a\n1,5,2\n3,5,4\n7,1,1\n", "line 2: the row has 3 cells, but the header has 2"),
        ("y,a\n1,5,2,25\n3,5,4,5\n7,1,1,5\n", "the row has 4 cells, but the header has 2"),
        ("yy,a\n1,2\n", "no column 'y'. Did you mean 'yy'?"),
        (bytes(range(256)) * 4, "does not look like text"),
        ("y,a,n\n1,2," + "x" * 100_001, "line 2: a cell is over the limit"),
        ("y,a\n1,2\n3," + "4" * 2**24, "line 3: the line is over the limit of 8 MB"),
        ("y" + ",a" * 200_000 + "\n1\n", "200,001 columns is over the limit"),
    ],
    ids=lambda value: str(value[:30]),
)
def test_bad_files(refusal_of, content, message):
    assert message in refusal_of(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "klingon"}, "Unknown --encoding"),
        ({"encoding": "hex"}, "Unknown --encoding"),
        ({"encoding": "ascii"}, "not valid ascii"),
        ({"separator": "::"}, "--separator must be one character"),
        ({"decimal": "x"}, "--decimal must be"),
        ({"sheet": "Data"}, "--sheet is for workbooks"),
    ],
)
def test_bad_options(refusal_of, options, message):
    assert message in refusal_of(CLEAN, **options)


def test_other_things_that_are_not_one_table(refusal_of):
    assert "holds 2 files" in refusal_of(zipped("a.csv", "b.csv"), "t.zip")
    with pytest.raises(InputError, match=r"Cannot read gone\.csv: No such file"):
        open_table(["gone.csv"], ReadOptions())


def test_another_encoding_beyond_the_sample(table_of):
    content = ("y,town\n" + "1.5,Oslo\n" * 30_000 + "2,Malmö\n").encode("cp1252")
    with pytest.raises(InputError, match=r"line 30,002: .*--encoding"):
        table_of(content).read(["y"], ["town"])
    assert table_of(content, encoding="cp1252").read([], ["town"])["town"][-1] == "Malmö"


@pytest.mark.parametrize("label", ["", "Total", "41"])
@pytest.mark.parametrize("summary", [np.sum, np.mean])
@pytest.mark.usefixtures("small_blocks")
def test_totals_and_means(numbers_of, refusal_of, label, summary):
    values = np.random.default_rng(0).normal(50, 20, (300, 3)).round(2)
    text = "id,y,a,b\n" + "".join(f"{i},{y},{a},{b}\n" for i, (y, a, b) in enumerate(values))
    assert len(numbers_of(text)["y"]) == 300
    last = ",".join([label, *map(str, summary(values, axis=0).round(2))]) + "\n"
    for ending in last, last + ",1,2,3\n":
        message = refusal_of(text + ending)
        assert "line 302" in message
        assert "totals or means" in message


def test_rows_that_only_resemble_summaries(table_of, numbers_of):
    assert numbers_of("y,a\n1,1\n1,1\n1,1\n1,1\n3,3\n")["y"][-1] == 3
    assert numbers_of("y,a\n0,0.25\n1,0.75\n0,0.5\n1,0.5\n1,0.5\n")["y"][-1] == 1
    grades = table_of("y,a\n" + "good,1\nbad,2\n" * 3 + "average,3\n")
    assert grades.read(["a"], ["y"])["y"][-1] == "average"


def test_missing_cells_on_request(table_of):
    table = table_of("y,a,b\n1,,x\n2,NA,2\n,,\n3,4.5,3\n")
    np.testing.assert_equal(table.read(["y", "a"], missing_ok=["a"])["a"], [np.nan, np.nan, 4.5])
    np.testing.assert_equal(table.read(["a"], missing_ok=["a"])["a"], [np.nan, np.nan, 4.5])
    with pytest.raises(InputError, match="'x' is not a number"):
        table.read(["b"], missing_ok=["b"])


def test_allowed_gaps_in_a_clean_file(table_of):
    table = table_of("y,a,b\n1,,inf\n2,NA,2\n3,4.5,\n")
    np.testing.assert_equal(table.read(["y", "a"], missing_ok=["a"])["a"], [np.nan, np.nan, 4.5])
    with pytest.raises(InputError, match=r"'inf' is infinite.* 1 unusable cell"):
        table.read(["y", "b"], missing_ok=["b"])


def test_labels_stay_as_written(table_of):
    table = table_of("id,y,g\n007,1, a \n1e3,0,NA\n")
    assert table.id_column == "id"
    assert table.read(["y"], ["id"])["id"].tolist() == ["007", "1e3"]
    assert table.read([], ["g"], ["g"])["g"].tolist() == ["a", ""]
    with pytest.raises(InputError, match="line 3, column 'g': 'NA' marks a missing value"):
        table.read([], ["g"])


def test_a_callers_error_gets_the_line(table_of):
    table = table_of('Title\ny,a,note\n1,2,"two\nlines"\n\n3,4,x\n')
    with pytest.raises(InputError, match=r"^t.csv, line 6, column 'y': high$"), table.located():
        raise RowError("high", 1, "y")


@pytest.mark.usefixtures("small_blocks")
def test_a_file_that_changes_is_refused(table_of, tmp_path):
    text = "y,a\n" + "1,2.5\n" * 1000
    table = table_of(text)
    batches = table.batches(["y"])
    next(batches)
    (tmp_path / "t.csv").write_text(text + "1,2\n")
    for rest in batches, table.batches(["y"]):
        with pytest.raises(InputError, match=r"t\.csv changed while"):
            next(rest)


def test_standard_input_is_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(EUROPEAN.encode("utf-16"))))
    table = open_table(["-"], ReadOptions())
    assert [table.read(["knn"])["knn"].tolist() for _ in range(2)] == [NUMBERS["knn"]] * 2
    assert table.place(1) == "standard input, line 3"


def test_the_flags_load_no_pyarrow():
    code = "import sys, pacblend._cli.reading; assert 'pyarrow' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_wide_table(numbers_of, separator):
    values = np.random.default_rng(1).normal(size=(5, 1500))
    rows = [["y", *(f"m{j}" for j in range(1499))], *(map(repr, row) for row in values.tolist())]
    text = "\n".join(separator.join(row) for row in rows)
    text = text.replace(".", ",") if separator == ";" else text
    assert list(numbers_of(text).values()) == values.T.tolist()


@reusing_fixtures
@given(
    rows=st.lists(
        st.tuples(st.floats(-1e12, 1e12), st.text('ab ,;"\r\n\t#é', max_size=6)), max_size=40
    ),
    separator=st.sampled_from(",;\t"),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    grouped=st.booleans(),
    comma=st.booleans(),
)
@pytest.mark.usefixtures("small_blocks")
def test_what_the_csv_module_writes_is_read_back(table_of, rows, separator, end, grouped, comma):
    rows = [(0.5, ""), *rows]
    text, lines = f"y{separator}note{end}", []
    for value, note in rows:
        number = f"{value:,}" if grouped else repr(value)
        number = number.translate(str.maketrans(".,", ",.")) if comma else number
        record = io.StringIO()
        csv.writer(record, delimiter=separator).writerow([number, f"<{note}>"])
        lines.append(len(text.splitlines()) + 1)
        text += record.getvalue()[:-2] + end
    table = table_of(text, separator=separator)
    columns = table.read(["y"], ["note"])
    assert columns["y"].tolist() == [value for value, _ in rows]
    assert columns["note"].tolist() == [f"<{note}>" for _, note in rows]
    assert table.place(len(rows) - 1) == f"t.csv, line {lines[-1]}"


@settings(reusing_fixtures, max_examples=100)
@given(
    st.lists(
        st.tuples(st.integers(0, 60), st.integers(0, 9), st.sampled_from([*',;"\n\r .-e0\0', ""])),
        min_size=1,
        max_size=5,
    )
)
def test_damaged_text_is_read_or_refused_plainly(numbers_of, edits):
    text = CLEAN
    for at, length, new in edits:
        text = text[:at] + new + text[at + length :]
    try:
        columns = numbers_of(text)
    except InputError as error:
        assert "t.csv" in str(error)  # noqa: PT017
    else:
        assert np.isfinite(list(columns.values())).all()
        assert len(columns["y"]) >= 1


@reusing_fixtures
@given(st.text("0123456789.eE+- ", min_size=1, max_size=7))
def test_clean_and_untidy_blocks_read_a_cell_alike(table_of, cell):
    def outcome(ending):
        try:
            return table_of(f"y,a\n1,0.5\n1,{cell}\n{ending}", separator=",").read(["a"])["a"][1]
        except InputError as error:
            return str(error)

    assert outcome("") == outcome(",\n")
    if not isinstance(outcome(""), str):
        assert outcome("") == float(cell.replace(" ", ""))


@pytest.mark.parametrize("opened", ['1,2.5,"a\n', '1,2.5,"a\n1,2.5,"b\n'])
def test_an_open_quote_in_an_unused_column_swallows_no_rows(refusal_of, opened):
    rows = "1,2.5,note\n" * 400
    assert 'line 402: a quote (")' in refusal_of(f"y,a,note\n{rows}{opened}{rows}")


def test_whole_numbers_before_a_comma_and_a_space_are_not_space_separated(table_of):
    assert list(table_of("y, a, b\n781, 1289, 900\n15, 20, 31\n").names) == ["y", "a", "b"]


def test_a_space_before_a_quoted_separator(table_of):
    table = table_of('y, who, a\n1, "Lee, ""Ann""", 2.5\n2, "Bo, ", 3.5\n')
    assert table.read(["a"], ["who"])["who"].tolist() == ['Lee, "Ann"', "Bo,"]


def test_a_process_may_end_in_the_middle_of_a_file(tmp_path):
    (tmp_path / "t.csv.xz").write_bytes(lzma.compress(b"y,a\n" + b"1,2.5\n" * 3_000_000, preset=0))
    code = """from pacblend._tables import ReadOptions, open_table
next(batches := open_table(["t.csv.xz"], ReadOptions()).batches(["a"]))"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)
