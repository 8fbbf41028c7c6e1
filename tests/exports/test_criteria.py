import re
from collections import Counter
from pathlib import Path

import pytest

import cj_plugin
from cj_plugin import limits
from cj_plugin.analysis.results import run_analysis
from cj_plugin.errors import UserError
from cj_plugin.io.event_log import format_event_line
from cj_plugin.testing import Events, hooks_with
from tests.support.inputs import list_judgments, load_file

COMPAIR = Path(__file__).parents[1] / "cases" / "tables" / "compair_criteria.csv"
TABLE = "judge,criterion,winner,loser\nt,Style,a,b\nt,a=b,a,b\nt, style ,b,c\nt,,a,c\n"


@pytest.fixture
def load_text(tmp_path):
    def write_and_load(text, name="table.csv", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return load_file(tmp_path / name, **options)

    return write_and_load


def get_weights(loaded):
    return {criterion.name: criterion.weight for criterion in loaded.events[0].data.criteria}


def test_compair_decisions_count_once_and_its_own_vote_has_no_weight():
    results = cj_plugin.analyse_judgments(COMPAIR, criteria={"clarity": 3, "Evidence": 1})
    assert [(row.name, row.weight, row.judgments) for row in results.criteria] == [
        ("Overall", 0, 10),
        ("Clarity", 0.75, 10),
        ("Evidence", 0.25, 10),
    ]
    assert (results.estimate.judgments, results.stop) == (10, False)
    assert "'Overall' 0%, 'Clarity' 75%, 'Evidence' 25%" in results.notes[-1]
    best = results.scores.to_dicts()[0]
    assert (best["submission_id"], best["criteria.Clarity.rank"]) == ("11", 1)
    assert "reliability.mean" in results.criteria.columns
    assert "criteria.Evidence.score" in repr(results.scores)


def test_criteria_have_equal_weights_and_ignore_case(load_text):
    loaded = load_text(TABLE)
    assert get_weights(loaded) == {"Style": 1, "a=b": 1}
    judgments = list_judgments(loaded)
    assert Counter(judgment.criterion for judgment in judgments) == {"Style": 2, "a=b": 1}
    assert len({judgment.judgment_id for judgment in judgments}) == 3
    assert [error[:2] for error in loaded.row_errors] == [(5, "the criterion is missing")]


@pytest.mark.parametrize("spelling", ["Content.", "content :", "CONTENT?", "\uff23ontent"])
def test_retyped_name_does_not_make_another_criterion(load_text, spelling):
    text = f"criterion,winner,loser\nContent,a,b\n{spelling},b,c\nStyle.,a,c\n"
    loaded = load_text(text, criterion=["Content.=2", "Style=1"])
    assert get_weights(loaded) == {"Content": 2, "Style.": 1}
    assert [judgment.criterion for judgment in list_judgments(loaded)][:2] == ["Content"] * 2


@pytest.mark.parametrize("spelling", ["Word-choice", "word_choice", "WordChoice", "(Word choice)"])
def test_criteria_that_differ_only_in_inner_punctuation_are_refused(load_text, spelling):
    with pytest.raises(UserError, match=f"'Word choice' and '{re.escape(spelling)}' differ only"):
        load_text(f"criterion,winner,loser\nWord choice,a,b\n{spelling},b,c\n")


@pytest.mark.parametrize("names", [("1.1", "11"), ("AO 1.12", "AO 11.2"), ("C", "C++")])
def test_numbers_and_symbols_distinguish_criteria(load_text, names):
    loaded = load_text("criterion,winner,loser\n" + "".join(f"{name},a,b\n" for name in names))
    assert tuple(get_weights(loaded)) == names


def test_single_criterion_gives_the_events_of_a_table_without_the_column(load_text):
    with_column = load_text("criterion,winner,loser\nStyle,a,b\nStyle,b,c\n")
    assert with_column.events == load_text("winner,loser\na,b\nb,c\n").events


def test_option_sets_the_weights(load_text):
    loaded = load_text(TABLE, criterion=["STYLE=0,7", "a=b = 30%"])
    assert get_weights(loaded) == {"Style": 0.7, "a=b": 0.3}


def test_option_declares_the_criteria_of_an_event_log(load_text):
    events = Events()
    log = [events.created("ab"), *(events.judgment("a", "b", criterion=name) for name in "xy")]
    text = "".join(map(format_event_line, log))
    assert get_weights(load_text(text, "log.jsonl", criterion=["x=2", "y=1"])) == {"x": 2, "y": 1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Style=2"], "also give the weight of 'a=b'"),
        (["Stile=2"], "no criterion 'stile'. The criteria are 'Style', 'a=b'"),
        (["Style=0", "a=b=0"], "at least one criterion needs a weight above 0"),
        (["Style=1e20", "a=b=1"], "less than or equal to"),
        *(([text], "takes NAME=WEIGHT") for text in ("Style", "Style=-1", "Style=nan", "=1")),
        (["Style=1", "style=2"], "once for each name"),
    ],
)
def test_invalid_weights_are_refused(load_text, arguments, message):
    with pytest.raises(UserError, match=message):
        load_text(TABLE, criterion=arguments)


def test_too_many_criteria_are_refused_with_advice_that_works(load_text):
    text = "criterion,winner,loser\n" + "".join(f"q{i},a,b\n" for i in range(limits.CRITERIA + 1))
    with pytest.raises(UserError, match=r"17 criteria.*limit is 16.*assignment=HEADER"):
        load_text(text)
    assert len(load_text(text, column=["assignment=criterion"]).assignment_ids) == 17


@pytest.mark.parametrize(
    ("header", "row", "columns"),
    [
        ("winner,loser,winner_feedback,loser_feedback", "p,q,on p,on q", []),
        ("chosen,notChosen,notChosenComment,chosenComment", "p,q,on q,on p", []),
        ("winnaar,verliezer,Opmerking winnaar,Opmerking verliezer", "p,q,on p,on q", []),
        ("a,b,choice,feedback_a,feedback_b", "q,p,p,on q,on p", []),
        ("id1,id2,choice,Comment 2,Comment 1", "q,p,p,on p,on q", []),
        ("a,b,choice,Feedback winner,Feedback loser", "q,p,p,on p,on q", []),
        ("winner,loser,left,Comment left,Comment right", "p,q,q,on q,on p", []),
        ("a,b,result,feedback_a,feedback_b", "q,p,1,on q,on p", ["first=b", "second=a"]),
        ("winner,loser,X,Y", "p,q,on p,on q", ["winner_feedback=X", "loser_feedback=Y"]),
        ("winner,Feedback,loser,Feedback,Feedback time", "p,on p,q,on q,12", []),
    ],
)
def test_feedback_goes_to_its_submission_and_into_no_event(load_text, header, row, columns):
    loaded = load_text(f"judge,{header}\nt,{row}\n", column=columns)
    assert sorted(loaded.feedback) == [("table", name, "t", f"on {name}", None) for name in "pq"]
    assert "on p" not in "".join([*map(format_event_line, loaded.events), repr(loaded)])


@pytest.mark.parametrize(
    "text",
    [
        "winner,loser,Leave a comment\np,q,p is clearer than q\n",
        "winner,loser,feedback_a,feedback_b\np,q,one,other\n",
        "winner,loser,Comment left,Comment right\np,q,one,other\n",
        "winner,loser,Feedback on winner and loser\np,q,both\n",
        "a,b,choice,Feedback winner\np,q,tie,one\n",
        "winner,loser,Winner feedback score\np,q,4\n",
    ],
)
def test_feedback_on_no_certain_submission_is_not_read(load_text, text):
    assert load_text(text).feedback == ()


def test_feedback_keeps_its_label_and_criterion_and_omits_excluded_judges(tmp_path):
    (tmp_path / "table.csv").write_text(
        "judge,criterion,winner,loser,Winner strengths,Loser weaknesses\n"
        "t,Style,p,q,vivid,spelling\nt,Logic,p,q,sound,spelling\nu,Style,p,q,fine,\n"
    )
    loaded = load_file(tmp_path / "table.csv", exclude_judge=["u"])
    (result,) = run_analysis(loaded, hooks_with()).results
    assert {name: [item[3:] for item in items] for name, items in result.feedback.items()} == {
        "p": [("Strengths: vivid", "Style"), ("Strengths: sound", "Logic")],
        "q": [("Weaknesses: spelling", None)],
    }
