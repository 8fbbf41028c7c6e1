import csv
import io

import openpyxl
import pytest

from cj_adapters.exports.reader import read_export
from cj_plugin.errors import ExportNote, FaultyRow, UserError


def drop_notes(items):
    return items and [item for item in items if not isinstance(item, ExportNote)]


def filter_event_data(items, event_type="cj.judgment-recorded"):
    return [item["data"] for item in items if isinstance(item, dict) and item["type"] == event_type]


def list_outcomes(items):
    return [
        (j["winner"], j["loser"], *(["tie"] if j.get("tie") else []))
        for j in filter_event_data(items)
    ]


def list_row_errors(items):
    return [(item.line, item.reason) for item in items if isinstance(item, FaultyRow)]


@pytest.fixture
def read_csv_export(tmp_path):
    def write_and_read(content, **column_overrides):
        (tmp_path / "export.csv").write_text(content)
        return drop_notes(read_export(tmp_path / "export.csv", column_overrides))

    return write_and_read


@pytest.mark.parametrize(
    ("name", "submission_count", "judgment_count", "judge_count", "first_seconds"),
    [
        ("comproved.xlsx", 239, 1454, 209, 47),
        ("no-more-marking.csv", 42, 840, None, 316.445),
        ("d-pac.csv", 20, 190, 14, 4),
        ("moodle.csv", 168, 6061, 224, 73),
    ],
)
def test_real_exports_have_expected_counts(
    shared, name, submission_count, judgment_count, judge_count, first_seconds
):
    items = read_export(shared / "exports" / name)
    assert len(filter_event_data(items, "cj.submission-added")) == submission_count
    assert len(filter_event_data(items)) == judgment_count
    assert judge_count in (
        None,
        len({judgment["judge_id"] for judgment in filter_event_data(items)}),
    )
    assert filter_event_data(items)[0]["seconds"] == first_seconds
    assert not list_row_errors(items)


def encode_csv(rows, delimiter=",", end="\n", start=""):
    output = io.StringIO()
    csv.writer(output, delimiter=delimiter, lineterminator=end).writerows(rows)
    return (start + output.getvalue()).encode()


@pytest.mark.parametrize(
    "name", ["comproved.xlsx", "no-more-marking.csv", "d-pac.csv", "moodle.csv"]
)
def test_real_exports_are_independent_of_csv_dialect(shared, tmp_path, name):
    path = shared / "exports" / name
    if path.suffix == ".xlsx":
        header, *rows = openpyxl.load_workbook(path).active.values
    else:
        header, *rows = csv.reader(path.read_text().splitlines())
    uppercase_header = [f" {cell.upper().replace('.', ' ')} " for cell in header]
    rows_with_blanks = [[], *rows[:5], [""] * len(header), *rows[5:], []]
    expected = drop_notes(read_export(path))
    for content in (
        encode_csv([header, *rows], ";"),
        encode_csv([header, *rows], "\t", start="\ufeff"),
        encode_csv([header, *rows], end="\r\n"),
        encode_csv([uppercase_header, *rows]),
        encode_csv([header, *rows_with_blanks]),
        encode_csv(
            [["Judgments, spring term"], [], uppercase_header, *rows_with_blanks],
            ";",
            "\r\n",
            "\ufeff",
        ),
    ):
        copy = tmp_path / f"{path.stem}.csv"
        copy.write_bytes(content)
        assert drop_notes(read_export(copy)) == expected


def test_ids_are_preserved_and_invalid_rows_are_reported(read_csv_export):
    valid_rows = "j,007,7\nj,1E5,100000\nj,NA,7\nNA,7,007\n,7,NA\n"
    items = read_csv_export(
        f"judge,winner,loser\n{valid_rows}j,7,7\nj,N/A,late\nTotal,8,\nj,a,b,c\n"
    )
    assert list_outcomes(items)[:3] == [("007", "7"), ("1E5", "100000"), ("NA", "7")]
    assert [j["judge_id"] for j in filter_event_data(items)[3:]] == ["NA", "(unknown)"]
    names = [item["submission_id"] for item in filter_event_data(items, "cj.submission-added")]
    assert names == ["007", "7", "1E5", "100000", "NA", "late"]
    assert list_row_errors(items) == [
        (7, "a submission is compared with itself"),
        (8, "a submission is missing"),
        (9, "a submission is missing"),
        (10, "more cells than the header has"),
    ]


def test_unicode_variants_unit_rows_and_totals_add_no_submission(read_csv_export):
    items = read_csv_export(
        "task,winner,loser\n,-,-\nt,Zoë A,b\nt,b,Zoe\u0308\xa0A\nt,1.0,1\nTotal,3,4\n"
    )
    assert list_outcomes(items) == [("Zoë A", "b"), ("b", "Zoë A"), ("1.0", "1")]
    assert len(filter_event_data(items, "cj.submission-added")) == 4
    assert [line for line, _ in list_row_errors(items)] == [2, 6]


def test_repeated_judgments_get_distinct_ids_that_are_stable_across_exports(read_csv_export):
    def read_event_ids(rows):
        return {item["id"] for item in read_csv_export(f"judge,winner,loser\n{rows}")}

    assert len(read_event_ids("j,a,b\nj,a,b\n")) == 1 + 2 + 2
    assert read_event_ids("j,a,b\nj,a,b\n") < read_event_ids("k,c,a\nj,a,b\nj,b,a\nj,a,b\n")


def test_task_column_separates_assignments(read_csv_export):
    items = read_csv_export(
        'task,judgeId,chosen,notChosen,timeTaken\nx,j,a,b,1500\ny,j,b,a,"2,500"\n'
    )
    judgment_events = [item for item in items if item["type"] == "cj.judgment-recorded"]
    assert [(e["subject"], e["data"]["seconds"]) for e in judgment_events] == [
        ("x", 1.5),
        ("y", 2.5),
    ]


def test_each_sheet_is_its_own_assignment(tmp_path):
    workbook = openpyxl.Workbook()
    for title in ("4A", "4B"):
        sheet = workbook.create_sheet(title)
        sheet.append(["winner", "loser"])
        sheet.append([1, 2])
    workbook.save(tmp_path / "classes.xlsx")
    items = drop_notes(read_export(tmp_path / "classes.xlsx"))
    assert {item["subject"] for item in items} == {"4A", "4B"}


def test_d_pac_rows_without_a_choice_are_undecided(read_csv_export):
    header = "assessor,representation A,representation B,Selected representation\n"
    items = read_csv_export(header + "j,1,2,2\nj,2,3,2\nj,3,1,1\nj,1,3,N/A\nj,1,3,\n")
    assert list_outcomes(items) == [("2", "1"), ("2", "3"), ("1", "3")]
    assert [judgment["left"] for judgment in filter_event_data(items)] == ["1", "2", "3"]
    assert list_row_errors(items) == [(5, "undecided"), (6, "undecided")]


def test_moodle_download_uses_submission_ids_instead_of_author_names(read_csv_export):
    header = "Full name,Winning submission,Winning submission,Losing submission,Losing submission"
    items = read_csv_export(
        f"{header},Time spent,Winning position\nJ,Sam,41,Sam,42,1 min 13 secs,Right\n"
    )
    (judgment,) = filter_event_data(items)
    expected = {"judge_id": "J", "winner": "41", "loser": "42", "left": "42", "seconds": 73}
    assert judgment.items() > expected.items()


def test_comproved_disambiguates_duplicate_names_and_reads_authors(read_csv_export):
    header = "Assessor name,Assessor email,Better product,Participant(s),Lesser product"
    rows = 'Sam,1@x,e.pdf,"Al, Bo",e.pdf,Cy\nSam,2@x,e.pdf,Cy,e.pdf,"Al, Bo"\n'
    items = read_csv_export(f"{header},Participant(s)\n{rows}")
    assert [judgment["judge_id"] for judgment in filter_event_data(items)] == [
        "Sam (1@x)",
        "Sam (2@x)",
    ]
    assert filter_event_data(items, "cj.submission-added") == [
        {"submission_id": "e.pdf (Al, Bo)", "author_ids": ["Al", "Bo"]},
        {"submission_id": "e.pdf (Cy)", "author_ids": ["Cy"]},
    ]


@pytest.mark.parametrize(
    "content",
    [
        "winner,loser,tie\nB,A,no\nB,C,\nA,C,TRUE\n",
        "left,right,winner\nA,B,B\nB,C,B\nA,C,tie\n",
        "left,right,choice\nA,B,Right\nB,C,Left\nA,C,draw\n",
        "a1,a2,value\nA,B,a2\nB,C,a1\nA,C,equal\n",
    ],
)
def test_plain_table_accepts_several_choice_and_tie_encodings(read_csv_export, content):
    assert list_outcomes(read_csv_export(content)) == [("B", "A"), ("B", "C"), ("A", "C", "tie")]


def test_column_overrides_map_unknown_headers(read_csv_export):
    content = "Wie;Beste;Andere;topic\nj;a;b;1\nj;b;c;2\n"
    assert read_csv_export(content) is None
    items = read_csv_export(content, winner="beste", loser="andere", judge="wie", assignment="")
    assert list_outcomes(items) == [("a", "b"), ("b", "c")]
    assert {item["subject"] for item in items} == {"export"}


@pytest.mark.parametrize(
    ("content", "column_overrides", "message"),
    [
        ("winner,loser\n", {}, "no judgments"),
        ("winner,loser\n1.0,2\n2.0,3\n,1\n", {}, "as 1 in one column and as 1.0"),
        ("winner,chosen,loser\na,b,c\n", {}, "--column winner=winner"),
        ("winner,winner,loser\na,b,c\n", {}, "more than one column"),
        ("left,right,choice\na,b,1\na,c,0\n", {}, "0 or 1 could mean either side"),
        ("left,right,choice\nx,y,good\nx,z,bad\n", {}, "2 of 2 rows are no judgment"),
        ("Better product,Lesser product\na.pdf,b.pdf\n", {}, r"Participant\(s\)"),
        ("winner,loser\na,b\n", {"judge": "who"}, "no column 'who'"),
        ("winner,loser\na,b\n", {"victor": "winner"}, "no role 'victor'"),
        ("winner,loser\na,b\n", {"loser": "winner"}, "each need their own column"),
    ],
)
def test_ambiguous_file_raises_user_error_with_cause(
    read_csv_export, content, column_overrides, message
):
    with pytest.raises(UserError, match=message):
        read_csv_export(content, **column_overrides)


@pytest.mark.parametrize(
    ("text", "expected_seconds"),
    [
        ("1 min 30 secs", 90),
        ("1 Min. ", 60),
        ("2 days 1 hour", 176_400),
        ("1.5 mins", 90),
        ("1 min 30 s", 90),
        ("12,5", 12.5),
        ("1,5 min", 90),
        ("1.5 min", 90),
        ("1500 ms", 1.5),
        ("2 minuten", 120),
        ("0:01:30", 90),
        ("3 apples", None),
        ("1:30", None),
        ("-5 secs", None),
        ("nan", None),
        ("inf", None),
        ("now", None),
    ],
)
def test_only_unambiguous_durations_are_parsed(read_csv_export, text, expected_seconds):
    (judgment,) = filter_event_data(read_csv_export(f'winner,loser,seconds\na,b,"{text}"\n'))
    assert judgment.get("seconds") == expected_seconds
