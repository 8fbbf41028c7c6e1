import pytest

from cj_plugin.errors import UserError
from tests.support.inputs import CASES, list_submissions, load_file

TABLES = CASES / "tables"
COMPROVED = (
    "Assessor name,Better product,Participant(s),Lesser product,Participant(s)\n"
    "J,essay.pdf,An Peeters,essay.pdf,Bo Maes\n"
)


def list_values(loaded, field_name):
    values = {key: getattr(item, field_name) for key, item in list_submissions(loaded).items()}
    return {key: value for key, value in values.items() if value is not None}


@pytest.fixture
def load_table(tmp_path):
    def write_and_load(option, content, judgments=TABLES / "judgments.csv"):
        (tmp_path / "table.csv").write_text(content)
        return load_file(judgments, **{option: tmp_path / "table.csv"})

    return write_and_load


@pytest.mark.parametrize(
    ("name", "marks", "listed"),
    [
        ("marks_absent.csv", {"s1": 7, "s2": 6}, ["s3 (line 4: absent)"]),
        ("marks_class_list.csv", {"s1": 7, "s2": 6}, ["s9 (line 4)"]),
        ("marks_percent.csv", {"s1": 75, "s2": 60}, []),
    ],
)
def test_usable_marks_count_and_other_rows_are_listed(name, marks, listed):
    loaded = load_file(TABLES / "judgments.csv", marks=TABLES / name)
    assert list_values(loaded, "mark") == marks
    assert [item for items in loaded.text_problems.values() for item in items] == listed


def test_percentage_cells_are_read_as_shown():
    loaded = load_file(TABLES / "judge_header.csv", marks=TABLES / "marks_percent.xlsx")
    assert list_values(loaded, "mark") == {"s4": 55, "s6": 85, "s9": 45, "s29": 70}


def test_formula_without_a_value_is_named():
    with pytest.raises(UserError, match="cell B3 has a formula with no stored value"):
        load_file(TABLES / "judgments.csv", marks=TABLES / "marks_formula.xlsx")


@pytest.mark.parametrize(
    "content",
    [
        "Leerling;Punt\nan peeters;7,5\nBo  Maes;6\n",
        "Klas 4A\nID;Naam;Punt (/10);Opmerking\n1;An Peeters;7,5/10;goed\n2;Bo Maes;6 / 10;\n",
    ],
)
def test_marks_are_matched_by_student_name(load_table, tmp_path, content):
    (tmp_path / "export.csv").write_text(COMPROVED)
    loaded = load_table("marks", content, tmp_path / "export.csv")
    assert list_values(loaded, "mark") == {"essay.pdf (An Peeters)": 7.5, "essay.pdf (Bo Maes)": 6}


def test_groups_ignore_case_and_final_punctuation_and_list_submissions_without_one(load_table):
    loaded = load_table("groups", "Leerling;Klas\ns1;4A\nS2.pdf;4a.\ns3;4B\n")
    assert list_values(loaded, "group") == {"s1": "4A", "s2": "4A", "s3": "4B"}
    assert loaded.text_problems == {"Submissions without a group": ["s4"]}


def test_each_numeric_column_is_a_predictor_and_may_have_blanks(load_table):
    content = "submission_id;model;words;note\ns1;1,234;200;page 2\ns2;-0,5;;\ns3;NA;310;\n"
    loaded = load_table("predictions", content)
    assert list_values(loaded, "initial_scores") == {
        "s1": {"model": 1.234, "words": 200},
        "s2": {"model": -0.5},
        "s3": {"words": 310},
    }
    assert loaded.notes[-1].endswith("Ignored: 'note'.")


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("marks", "id,mark\ns1,75%\ns2,0.6\n", "different scales"),
        ("marks", "id,mark\ns1,7/10\ns2,12/20\n", "different scales"),
        ("marks", "id,mark\ns1,7+\ns2,6\n", "line 2: '7\\+' in column 'mark'"),
        ("marks", "id,mark\ns1,7\ns2,6\nS1,8\n", "'s1' already has another mark"),
        ("marks", "id,score,punt\ns1,7,8\n", "any of 'score', 'punt'"),
        ("marks", "id,name,mark\ns1,s2,7\ns2,s1,8\n", "name different submissions"),
        ("groups", "id,group\nstranger,4A\n", "gives no submission a group.*stranger"),
        ("predictions", "id,words\ns1,1.200\ns2,310\n", "line 2: '1.200'"),
        ("predictions", "id,m,m\ns1,1,2\n", "more than one column 'm'"),
        ("predictions", 'id,m\ns1,"1,234"\n', "not a clear number"),
    ],
)
def test_ambiguous_table_is_refused(load_table, option, content, message):
    with pytest.raises(UserError, match=message):
        load_table(option, content)
