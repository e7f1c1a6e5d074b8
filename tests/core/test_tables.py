import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from surrofem.core.errors import InputError
from surrofem.core.reading import delimited
from surrofem.core.reading.columns import numbers
from surrofem.core.tables import read_blocks, read_table, write_table

CLEAN = "speed,coat,y\n1000,NA,-1.5\n2000,[masked],2.25\n3000,None,0.125\n"
VALUES = {"speed": [1000, 2000, 3000], "coat": ["NA", "[masked]", "None"], "y": [-1.5, 2.25, 0.125]}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def saved(folder, text, encoding="utf-8"):
    (path := folder / "runs.csv").write_bytes(text.encode(encoding))
    return path


def workbook(folder, **sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "runs.xlsx")
    return folder / "runs.xlsx"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        GERMAN.replace("000", ".000"),
        GERMAN.replace("000", "\u00a0000"),
        "sep=;\n" + GERMAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("-", "\u2212"),
        CLEAN.replace("\n", ",\n\n"),
        CLEAN.replace("000", "000 rpm"),
        CLEAN.replace("\n", "\n$", 3),
        CLEAN.replace("y\n", "y\nrpm,,[mm]\n"),
        "Trial of May\nOperator:,Ann\n\n" + CLEAN,
        CLEAN + ",,\nMean,,0.29\nMax,,2.25\nMeasured on line 2\n",
        CLEAN.replace("2000", "speed,coat,y\n2000"),
    ],
)
def test_as_people_save_it(tmp_path, text):
    assert read_table(saved(tmp_path, text)).to_dict("list") == VALUES


@pytest.mark.parametrize("unit", ["mm", "Ohm", "mm^2", "N m", "dyn/cm", "1/s", "-"])
@pytest.mark.parametrize("row", [",,{}", "-,,{}"])
def test_a_row_of_units_may_have_only_one(tmp_path, row, unit):
    table = read_table(saved(tmp_path, CLEAN.replace("y\n", f"y\n{row.format(unit)}\n")))
    assert table.to_dict("list") == VALUES
    assert table.attrs["units"].get("y", "-") == unit


@pytest.mark.parametrize("cell", ["3.O", "#DIV/0!", "Day 1", "<5"])
def test_a_lone_cell_that_is_no_unit_stays_a_value(tmp_path, cell):
    assert read_table(saved(tmp_path, CLEAN.replace("y\n", f"y\n,,{cell}\n")))["y"].iloc[0] == cell


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_units_and_line_numbers(tmp_path, encoding):
    table = read_table(saved(tmp_path, 'Title\nt,note,y\n°C,,mm\n1,"two\nlines",2\n\n3,,n/a\n', encoding))
    assert table.attrs["units"] == {"t": "°C", "y": "mm"}
    assert table.index.tolist() == [4, 7]
    np.testing.assert_array_equal(table["y"], [2, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n\n2,3.O\n", "line 4: y is '3.O'"),
        ("x;y\n1;2,5\n2;01. Mai\n", "line 3: y .* date"),
        ("x,y\n1,2\n2,#DIV/0!\n", "line 3: y .* spreadsheet's error"),
        ("x,y\n1,2\n2,inf\n", "line 3: y .* finite"),
        ("x,y\n1,2 mm\n2,3 mm\n3,1 cm\n", "line 4: y .* another unit"),
        ("x;y\n1;1,234\n2;2,345\n", "line 2: y .* 1.234 or 1234"),
        ("x;y\n1;1.234\n2;2.345\n", "line 2: y .* 1.234 or 1234"),
        ('x,y\n1,0.5\n2,"1,234"\n', "line 3: y .* 1.234 or 1234"),
    ],
)
def test_a_bad_cell_matters_only_when_its_column_is_used(tmp_path, text, message):
    table = read_table(saved(tmp_path, text))
    assert numbers(table["x"])[:2].tolist() == [1, 2]
    with pytest.raises(InputError, match=message):
        numbers(table["y"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("1,2\n3,4\n", "no header"),
        ("x,x\n1,2\n", "2 columns named 'x'"),
        ("x,y,z\n1,2,3\n4,5", "line 3 has 2 cells.*cut off"),
        ("x,y\n1,2\n3,4\n4,5,5\n", "line 4 has 3 cells"),
        ('x,y\n1,2\n3,"4\n5,6\n', "line 3: a quote never closes"),
        ("x,y\n1,2\n\0\0\0", "half written"),
    ],
)
def test_broken_files(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, text))


@pytest.mark.parametrize("name", ["a.ods", "a.xlsx", "a.parquet"])
def test_other_and_damaged_formats(tmp_path, name):
    (tmp_path / name).write_bytes(b"nothing of the kind")
    with pytest.raises(InputError, match=r"save the table as|damaged"):
        read_table(tmp_path / name)


def test_sheets(tmp_path):
    rows = [["Title"], [], ["x", "when", "sum"], [1.234, datetime.date(2024, 5, 1), "=A4+1"], [2.345, 3, 4]]
    table = read_table(workbook(tmp_path, about=[["Read me"]], data=rows))
    assert table["x"].to_dict() == {4: 1.234, 5: 2.345}
    for name, message in (("when", "row 4: .* date"), ("sum", "row 4: .* formula")):
        with pytest.raises(InputError, match=message):
            numbers(table[name])
    path = workbook(tmp_path, May=rows, June=[["z", "y"], [1, 2], [3, 4]])
    assert read_table(path, "june")["z"].tolist() == [1, 3]
    with pytest.raises(InputError, match="'May', 'June'"):
        read_table(path)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from(["csv", "parquet", "xlsx"])
)
def test_round_trip(tmp_path_factory, values, suffix):
    table = pd.DataFrame({"-y": values, "level": np.resize(["=b", "'+c", "NA", "a,b"], len(values))})
    write_table(table, path := tmp_path_factory.mktemp("trip") / f"t.{suffix}")
    assert read_table(path).to_dict("list") == table.to_dict("list")


def test_blocks_follow_the_rules_of_the_whole_file(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 900)
    monkeypatch.setattr(delimited, "DECODED_BYTES", 0)
    path = saved(tmp_path, "x;y\n" + "".join(f"{row};1,234\n" for row in range(500)) + "0,5;\nTotal;617\n")
    blocks = list(read_blocks(path, 200))
    assert [len(block) for block in blocks] == [200, 200, 101]
    assert blocks[0].loc[2].tolist() == [0, 1.234]
    pd.testing.assert_frame_equal(pd.concat(blocks), read_table(path))


@pytest.mark.parametrize("text", ["1.100", "1,100"])
def test_text_in_a_sheet_that_could_be_thousands(tmp_path, text):
    table = read_table(workbook(tmp_path, data=[["x", "y"], [800, 0.5], [text, 1.125]]))
    assert table["y"].tolist() == [0.5, 1.125]
    with pytest.raises(InputError, match=r"row 3: .* 1\.100 or 1100"):
        numbers(table["x"])
