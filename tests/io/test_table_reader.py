import openpyxl
import pytest

from cj_plugin import limits
from cj_plugin.errors import UserError
from cj_plugin.io.numbers import parse_number
from cj_plugin.io.table_reader import read_table


def write_file(tmp_path, content, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_workbook(tmp_path, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n007,"Eén, twee;\ndrie"\n1E5,b\nNA,c\n',
        '\ufeffID ; Text\r\n007;"Eén, twee;\r\ndrie"\r\n1E5;b\r\nNA;c',
        'Essays, spring term\n\nid\ttext\n007\t"Eén, twee;\ndrie"\n\t\n1E5\tb\n\nNA\tc\n',
        'sep=;\nid;text;;\n007;"Eén, twee;\ndrie";;\n1E5;b;;\nid;text;;\nNA;c;;\n',
    ],
)
def test_table_is_independent_of_delimiter_bom_and_title_rows(tmp_path, content):
    table = read_table(write_file(tmp_path, content), ["id"], ["text"])
    assert table.get_column("id") == ["007", "1E5", "NA"]
    assert table.get_column("text") == ["Eén, twee;\ndrie", "b", "c"]


def test_rows_record_their_starting_line(tmp_path):
    table = read_table(write_file(tmp_path, 'Title\nid,text\n\na,"two\nlines"\nb,one\n'))
    assert [row.line for row in table.rows] == [4, 6]


def test_workbook_cells_are_read_as_displayed(tmp_path):
    path = write_workbook(
        tmp_path, Notes=[["hello"]], Data=[["Title"], [], ["id"], [7], [12.0], ["1E5"]]
    )
    workbook = openpyxl.load_workbook(path)
    workbook["Data"]["A4"].number_format = "000"
    workbook.save(path)
    table = read_table(path, ["id"])
    assert [(row.line, *row.cells) for row in table.rows] == [(4, "007"), (5, "12"), (6, "1E5")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no header row with id and text"),
        ("id,text\na,b".encode("utf-16-le"), "Name its encoding with --encoding"),
        ("id,text\na,b\ntext,id,class\nc,d,e\n", "line 3: a second header"),
        ("id,text\na,btext,id\nc,d\n", "line 2: a second header"),
        ('id,text\na,fine\nb,"never closed\nc,swallowed\n', "line 3: a double quote"),
        ("id,text\na,one, two\n", "line 2: more cells"),
        ("id,text,Text\na,b,c\n", "more than one column 'text'"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
        (b"\xd0\xcf\x11\xe0", "save it as plain xlsx"),
    ],
)
def test_malformed_file_raises_user_error_with_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read_table(write_file(tmp_path, content), ["id"], ["text"]).get_column("text")


def test_rows_between_long_runs_of_empty_rows_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr("cj_plugin.io.workbook.MEBIBYTE", 200)
    workbook = openpyxl.Workbook()
    for line in range(1, 100):
        workbook.active.cell(line, 1, {1: "id", 40: 7, 99: "x" * 500}.get(line)).style = "Good"
    workbook.save(tmp_path / "styled.xlsx")
    rows = read_table(tmp_path / "styled.xlsx", ["id"]).rows
    assert rows == [(40, ("7",)), (99, ("x" * 500,))]


def test_two_matching_sheets_are_rejected(tmp_path):
    with pytest.raises(UserError, match=r"several sheets \(A, B\)"):
        read_table(write_workbook(tmp_path, A=[["id"], [1]], B=[["id"], [2]]), ["id"])


def test_size_limit_applies_to_unpacked_workbook(tmp_path, monkeypatch):
    path = write_workbook(tmp_path, A=[["id"], *[["x" * 1000]] * 100])
    monkeypatch.setattr(limits, "FILE_BYTES", path.stat().st_size + 1)
    with pytest.raises(UserError, match="larger than the limit"):
        read_table(path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *{"12": 12, "12,5": 12.5, "−0.25": -0.25, "1.234": 1.234, "0,125": 0.125}.items(),
        *{"1,234.5": 1234.5, "1.234,5": 1234.5, "1 234": 1234, "1,234,567": 1234567}.items(),
        *dict.fromkeys(["1,234", "nan", "inf", "1e999", "", "7/10", "1,2,3"]).items(),
    ],
)
def test_parse_number_accepts_only_unambiguous_formats(text, expected):
    assert parse_number(text) == expected
