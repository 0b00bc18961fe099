import openpyxl
import pandas as pd
import pytest

import pymc_mixtures as pmm
from pymc_mixtures.cli.tables import Dialect, read_table
from tests.support import training_observations


def read(tmp_path, content, columns=("x",), **dialect):
    path = tmp_path / "data.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return training_observations(read_table(path, Dialect(**dialect), list(columns)))


@pytest.mark.parametrize(
    ("content", "dialect", "lines"),
    [
        ("x\n1.5\n2\n", {}, [2, 3]),
        ("\ufeffx\r\n1.5\r\n2", {}, [2, 3]),
        ("x\r1.5\r2\r", {}, [2, 3]),
        ("\nx\n\n1.5\n  \n2\n\n", {}, [4, 6]),
        ("a;x\nu,v;1.5\n;\nw;2\n", {}, [2, 4]),
        ("a\tx\nu\t1.5\n\t2\n", {}, [2, 3]),
        ('"a;b;c" , x ,\n"two\nlines", "1.5",\nv, 2,\n', {}, [2, 4]),
        ("x\n1,5\n2\n", {"decimal": ","}, [2, 3]),
        ("a;x\nu;1,5\nv;2\n", {"decimal": ","}, [2, 3]),
        ("Survey, 2020\n\nx\n1.5\n2\n", {"skip_rows": 2}, [4, 5]),
        ("a|x\né|1.5\nv|2\n".encode("cp1252"), {"sep": "|", "encoding": "cp1252"}, [2, 3]),
        ("x\n1.5\n2\n".encode("utf-16"), {"encoding": "utf-16"}, [2, 3]),
        ("1.5\n2\n", {"no_header": True, "columns": []}, [1, 2]),
    ],
)
def test_files_as_people_save_them_give_the_clean_values(tmp_path, content, dialect, lines):
    observations = read(tmp_path, content, **dialect)
    assert observations.values.tolist() == [[1.5], [2.0]]
    assert observations.index.tolist() == lines


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no rows"),
        ("x\n", {}, "header but no rows"),
        ("1.5\n2\n3\n", {}, "Line 1 holds numbers.*--no-header"),
        ("x\n1,5\n2,5\n", {}, "Line 2 has more cells.*--decimal"),
        ("a;x\nu;1,5\nv;2\n", {}, "'1,5' on line 2.*--decimal ,"),
        ("x\n1.234\n2,5\n", {"decimal": ","}, "'1.234' on line 2"),
        ("1,5\n2,5\n", {"no_header": True}, "one number or two"),
        ("Survey\na,x\n1,2\n", {}, "--skip-rows"),
        ("Survey\nx\n1\n2\n", {}, "no column 'x'.*--skip-rows"),
        (",x\n0,1\n1,2\n", {"columns": []}, "Column 1 has no name.*--column"),
        ("x,x\n1,2\n3,4\n", {}, "repeats the column name 'x'"),
        ("x\n1\n\n<0.1\n#DIV/0!\n", {}, r"'x' has text.*line 4 \('<0.1'\), line 5"),
        ("a,x\nu,1\nv,\nw,NA\ns\n", {}, "missing values.*line 3.*line 4.*line 5"),
        ('x\n"1\n2\n', {}, "quote left open"),
        ("x\n1\né\n".encode("cp1252"), {}, "--encoding"),
    ],
)
def test_other_files_get_a_message_with_the_place_and_the_remedy(
    tmp_path, content, options, message
):
    with pytest.raises(pmm.DataError, match=message):
        read(tmp_path, content, **options)


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "data.xlsx")
    return tmp_path / "data.xlsx"


@pytest.mark.parametrize(
    ("rows", "dialect", "lines"),
    [
        ([["x"], [1.23456789012345], [2]], {}, [2, 3]),
        ([[], [None, "x", "a"], [None, 1.23456789012345, "u"], [], [None, " 2 "]], {}, [3, 5]),
        (
            [["Survey"], ["x"], [1.23456789012345], ["2,0"]],
            {"skip_rows": 1, "decimal": ","},
            [3, 4],
        ),
    ],
)
def test_a_workbook_gives_its_exact_values_by_row_number(tmp_path, rows, dialect, lines):
    table = read_table(workbook(tmp_path, only=rows), Dialect(**dialect), ["x"])
    assert table["x"].to_dict() == dict(zip(lines, [1.23456789012345, 2], strict=True))


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"a": [["x"], [1]], "b": [["x"], [2]]}, "sheets 'a', 'b'.*--sheet"),
        ({"a": [["x", "y"], [1, 2], ["#DIV/0!", 3]]}, r"'x' has text.*line 3"),
        ({"a": [[1.5], [2]]}, "--no-header"),
        ({}, "no rows"),
    ],
)
def test_a_doubtful_workbook_gets_a_message(tmp_path, sheets, message):
    with pytest.raises(pmm.DataError, match=message):
        training_observations(read_table(workbook(tmp_path, **sheets), Dialect(), []))


def test_a_parquet_file_keeps_its_types_and_numbers_its_rows(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2], "code": ["01", "1"]}, index=pd.Index([7, 9], name="id"))
    frame.to_parquet(tmp_path / "data.parquet")
    table = read_table(tmp_path / "data.parquet", Dialect(), [])
    assert table.to_dict("index") == {
        1: {"id": 7, "x": 1.5, "code": "01"},
        2: {"id": 9, "x": 2, "code": "1"},
    }


@pytest.mark.parametrize("name", ["data.xlsx", "data.xls", "data.parquet"])
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, name):
    (tmp_path / name).write_text("x\n1\n")
    with pytest.raises(pmm.DataError, match="is not a"):
        read_table(tmp_path / name, Dialect(), [])
