"""The files in tests/cases/tables, each of which was once misread."""

import re
import shlex
from collections import Counter

import pytest

from cj_plugin.errors import UserError
from tests.support.inputs import CASES, list_judgments, load_file

TABLES = CASES / "tables"


def count_wins(loaded):
    """Return each submission's wins minus losses, the best first."""
    balances = Counter()
    for judgment in (judgment for judgment in list_judgments(loaded) if not judgment.tie):
        balances.update({judgment.winner: 1, judgment.loser: -1})
    return balances.most_common()


@pytest.mark.parametrize(
    ("name", "judgment_count", "tie_count", "judge_count", "ranking"),
    [
        ("gavel_judge_column.csv", 168, 0, 3, None),
        ("nmm_excluded.csv", 3, 0, 1, "P Q R"),
        ("frequency_column.csv", 60, 0, 1, "ash elm oak"),
        ("win_counts.csv", 60, 0, 1, "ash elm oak"),
        ("pair_and_winner.csv", 30, 0, 3, "p q r s t"),
        ("binary_result.csv", 6, 1, 1, "p q r"),
        ("result_column.csv", 3, 2, 1, "a b"),
        ("arena_both_bad.csv", 6, 2, 3, "m1 m2 m3"),
        ("joined_bom.csv", 3, 0, 2, "a b c"),
        ("joined_swapped.csv", 6, 0, 2, "a b c"),
        ("cp1252.csv", 2, 0, 1, "Zoë André Chloé"),
        ("utf16.txt", 2, 0, 1, "Zoë André Chloé"),
        ("last_column_2k.xlsx", 2, 0, 1, "s1 s2 s3"),
    ],
)
def test_case_is_read_without_options(name, judgment_count, tie_count, judge_count, ranking):
    loaded = load_file(TABLES / name)
    judgments = list_judgments(loaded)
    assert len(judgments) == judgment_count
    assert sum(judgment.tie for judgment in judgments) == tie_count
    assert len({judgment.judge_id for judgment in judgments}) == judge_count
    assert ranking in (None, " ".join(name for name, _ in count_wins(loaded)))


def test_teacher_column_names_the_judge():
    expected = list_judgments(load_file(TABLES / "judge_header.csv"))
    assert list_judgments(load_file(TABLES / "teacher_header.csv")) == expected


@pytest.mark.parametrize("name", ["teacher_header.csv", "gavel_judge_column.csv"])
def test_disagreeing_judges_under_another_header_give_no_stop(cj, name):
    (estimate,) = cj("analyse", TABLES / name, "--json").get_payloads("reliability-estimated")
    assert estimate["recommendation"]["stop"] is False


def test_merged_judge_cell_covers_its_rows():
    judgments = list_judgments(load_file(TABLES / "merged_judge.xlsx"))
    assert [judgment.judge_id for judgment in judgments] == ["Ann"] * 3 + ["Bob"] * 3


def load_with_first_advice(path, options=()):
    with pytest.raises(UserError) as error:
        load_file(path, column=list(options))
    advice = re.search(r'(--column ("[^"]+"|\S+?)(\.?$| ))+', str(error.value), re.MULTILINE)[0]
    return load_file(path, column=shlex.split(advice.rstrip(". "))[1::2])


def test_session_column_is_refused_with_the_option_that_separates_the_sessions():
    loaded = load_with_first_advice(TABLES / "session_column.csv")
    sizes = [len(list_judgments(loaded.select_assignment(i))) for i in loaded.assignment_ids]
    assert sizes == [20, 20]


@pytest.mark.parametrize("options", [[], ["winner=pick", "loser=this one"]])
def test_advice_for_a_pair_with_a_winners_id_keeps_every_row(tmp_path, options):
    _, *lines = (TABLES / "pair_and_winner.csv").read_text().splitlines()
    (tmp_path / "t.csv").write_text("\n".join(["judge,this one,that one,pick", *lines]))
    loaded = load_with_first_advice(tmp_path / "t.csv", options)
    assert list_judgments(loaded) == list_judgments(load_file(TABLES / "pair_and_winner.csv"))


def test_excluded_rows_are_listed():
    errors = load_file(TABLES / "nmm_excluded.csv").row_errors
    assert [error[:2] for error in errors] == [
        (line, "excluded by column 'excluded'") for line in range(5, 11)
    ]


@pytest.mark.parametrize(
    ("options", "seconds"),
    [([], 12), (["milliseconds=time_taken"], 12), (["seconds=time_taken"], 12_000)],
)
def test_time_unit_and_side_are_read(options, seconds):
    judgments = list_judgments(load_file(TABLES / "milliseconds_and_side.csv", column=options))
    assert {(j.seconds, j.left == j.winner) for j in judgments} == {(seconds, True)}


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("sheet_without_header.xlsx", "Sheet 'Class B'"),
        ("cp1252.csv", "read as Windows-1252"),
        ("utf16.txt", "read as UTF-16"),
        ("milliseconds_and_side.csv", "'time_taken' as milliseconds"),
        ("nmm_excluded.csv", "'notChosen' as loser, 'excluded' as excluded. Ignored: 'createdAt'."),
    ],
)
def test_convert_says_how_the_file_was_read(cj, name, note):
    assert note in cj("convert", TABLES / name).err


def test_uploads_with_one_name_are_refused():
    with pytest.raises(UserError, match="line 4: the name 'essay' is ambiguous"):
        load_file(TABLES / "dpac_same_name.csv")


def test_judgment_by_a_judge_with_an_authors_name_is_listed():
    (error,) = load_file(TABLES / "comproved_namesake.csv").row_errors
    assert error.line == 2
    assert "possibly the judge's own work" in error.reason


def test_real_logs_need_no_option(shared):
    paths = [path for path in (shared / "judgments").glob("*.csv") if path.stem != "published"]
    assert len(paths) > 20
    for path in paths:
        loaded = load_file(path)
        row_count = len(path.read_text().splitlines()) - 1
        assert len(list_judgments(loaded)) + len(loaded.row_errors) == row_count


def test_moodle_export_has_a_caveat(shared):
    notes = load_file(shared / "exports" / "moodle.csv").notes
    assert any("that the teacher excluded" in note for note in notes)


def test_judge_kind_column_and_option_name_the_machine_judges(shared):
    loaded = load_file(shared / "machine-judges" / "arts.csv", machine_judge=["rater1"])
    expected = "gpt-3.5-turbo-1106", "gpt-4-1106-preview", "rater1"
    assert loaded.events[0].data.machine_judges == expected
