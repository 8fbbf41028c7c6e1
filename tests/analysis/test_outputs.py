"""The teacher's workbook, the anonymous report, and the Dutch summary."""

import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from cj_plugin.analysis.group_shifts import compute_group_shifts
from cj_plugin.analysis.history import ReliabilityPoint
from cj_plugin.analysis.output.files import write_scores
from cj_plugin.analysis.report.rendering import render_report
from cj_plugin.analysis.results import run_analysis
from cj_plugin.analysis.summary import build_summary
from cj_plugin.errors import FaultyRow
from cj_plugin.events.outgoing import Reason, ReliabilityEstimated, ScoresUpdated
from cj_plugin.hookspecs import hookimpl
from cj_plugin.io.loading import LoadedInput
from cj_plugin.testing import Events, hooks_with

STUDENTS = [f"Secret {number}" for number in (10, 2, 7, 1, 5, 3, 9, 4, 8, 6)]
IDS = [f"secret.pdf ({student})" for student in STUDENTS]
PAIRS = list(combinations(IDS[:-1], 2))


class NamingPlugin:
    @hookimpl
    def cj_reasons_to_continue(self, assignment, estimate):
        return [Reason(code="moderation", message=f"Moderate {IDS[0]}.")]


@pytest.fixture(scope="module")
def analysis():
    """Earlier students win, one judge dominates, and the last student is never compared."""
    events = Events()
    submissions = [
        {
            "submission_id": submission_id,
            "author_ids": [STUDENTS[index]],
            "group": "5B" if index % 2 else "5A",
            "initial_score": -index,
        }
        for index, submission_id in enumerate(IDS)
    ]
    submissions[3]["mark"], submissions[5]["mark"] = 6.25, 5
    log = [
        events.created(submissions=submissions, grades=[{"name": "pass", "min_mark": 5.5}]),
        *(events.judgment(*pair, "Secret judge") for pair in PAIRS * 4),
        *(events.judgment(*pair, judge) for judge in ("Secret a", "Secret A") for pair in PAIRS),
    ]
    row_errors = [FaultyRow(2, "no such judge as Secret b")]
    problems = {"Texts that match no submission": ["Secret 11.txt"]}
    loaded_input = LoadedInput(Path("log"), log, row_errors, problems, ["Sheet Secret was hidden."])
    return run_analysis(loaded_input, hooks_with(NamingPlugin()))


def replace_payload(result, payload_type, **fields):
    events = [
        event.model_copy(update={"data": event.data.model_copy(update=fields)})
        if isinstance(event.data, payload_type)
        else event
        for event in result.events
    ]
    return replace(result, events=events)


def test_first_sheet_lists_students_by_name_with_rounded_marks(analysis, tmp_path):
    write_scores(tmp_path / "scores.xlsx", analysis.results)
    workbook = openpyxl.load_workbook(tmp_path / "scores.xlsx")
    assert workbook.sheetnames == ["Results", "Scores"]
    assert (workbook.active.auto_filter.ref, workbook.active["C3"].number_format) == (
        "A1:I11",
        "0.0",
    )
    header, *rows = workbook.active.values
    assert header == (
        *("Student", "Group", "Mark", "Likely from", "Likely to", "Grade", "Rank"),
        *("Remarks", "Submission"),
    )
    assert [row[0] for row in rows] == [f"Secret {number}" for number in range(1, 11)]
    assert rows[0][1:] == (
        "5B",
        6.25,
        None,
        None,
        "pass",
        4,
        "The teacher’s own mark",
        "secret.pdf",
    )
    best = analysis.results[0].scores[0]
    assert rows[-1][2:5] == tuple(round(x, 1) for x in (best.mark, best.mark_low, best.mark_high))
    assert "Too few comparisons" in rows[5][7]


def test_anonymous_report_has_no_name_and_the_workbook_has_its_key(analysis, tmp_path):
    histories = [[ReliabilityPoint.from_estimate(analysis.results[0].estimate)]]
    assert "Secret judge dominates" in render_report(analysis, histories)
    html = render_report(analysis, histories, is_anonymous=True)
    assert re.findall(r"(?i).{20}secret", html) == []
    write_scores(tmp_path / "scores.xlsx", analysis.results, has_codes=True)
    _, *rows = openpyxl.load_workbook(tmp_path / "scores.xlsx")["Codes"].values
    codes = {name: code for _, code, name in rows}
    assert codes[IDS[0]] == "S01"
    assert f"fewer than 4 comparisons: 1 of 10 ({codes[IDS[-1]]})." in html
    assert f"Judge {codes['Secret judge']} dominates" in html
    assert "condition is not met: moderation." in html
    assert "Texts that match no submission: 1" in html


def test_group_shift_is_the_mean_move_of_its_members(analysis):
    result = analysis.results[0]
    scores = [
        score.model_copy(update={"judges_only_score": score.score - 0.5 * (score.group == "5A")})
        for score in result.scores
    ]
    shifts = compute_group_shifts(replace_payload(result, ScoresUpdated, scores=scores))
    score_std = np.std([score.score for score in scores])
    assert shifts["5A"][1:] == pytest.approx((0.5, 0.5 / score_std))
    assert shifts["5B"][1:] == pytest.approx((0, 0))


def test_unreadable_text_is_listed_for_a_look(analysis):
    result = analysis.results[0]
    best, *others = result.scores
    scores = [best.model_copy(update={"prediction_status": "unreadable"}), *others]
    listings = build_summary(replace_payload(result, ScoresUpdated, scores=scores), []).submissions
    assert dict(listings)["The text is not prose, or not the work, so it is not used"] == IDS[:1]


@pytest.mark.parametrize(
    ("low", "high", "expected_range"),
    [
        (804, 1949, " (probably 800 to 1,900)"),
        (804, None, " (probably at least 800, perhaps far more)"),
        (1230, 1240, ""),
        (None, None, ""),
    ],
)
def test_headline_gives_the_range_of_the_forecast(analysis, low, high, expected_range):
    result = analysis.results[0]
    recommendation = result.estimate.recommendation.model_copy(
        update={
            "judgments_remaining": 1234,
            "judgments_remaining_low": low,
            "judgments_remaining_high": high,
        }
    )
    result = replace_payload(result, ReliabilityEstimated, recommendation=recommendation)
    expected = f"Go on: about 1,200 more judgments{expected_range}."
    assert build_summary(result, []).headline == expected


def test_locale_translates_the_summary_and_not_the_events(cj, write_judgments):
    table = write_judgments(extra_rows=[("x", "1.5", "a"), ("x", "a", "a")])
    summary = cj("analyse", table, "--locale", "nl", "--target", 0.725).out
    assert re.search(r"De betrouwbaarheid is 0,\d\d \(90%-interval 0,\d\d tot 0,\d\d\)", summary)
    assert "het doel van 0,725" in summary
    assert "- Inzendingen met minder dan 4 vergelijkingen: 1 van de 11 (1.5)." in summary
    assert "Weggelaten, een inzending is met zichzelf vergeleken (1): regel 138" in summary
    assert "Gelezen kolommen uit class.csv" in summary
    assert (
        "1 vergelijking telt mee: 1 gewonnen" in cj("explain", table, "1.5", "--locale", "nl").out
    )
    events = cj("analyse", table, "--json", "--locale", "nl").out
    assert events == cj("analyse", table, "--json").out


def test_criteria_appear_in_every_output(cj, tmp_path, open_page):
    """`a` is best on Ideas and `f` on Style, which has the smaller weight and too few judgments."""
    pairs = list(combinations("abcdef", 2))
    rows = [f"{judge},Ideas,{a},{b}" for judge in "xyz" for a, b in pairs]
    rows += [f"x,<b>Style,f,{other}" for other in "abcde"]
    (tmp_path / "class.csv").write_text("\n".join(["judge,criterion,winner,loser", *rows]))
    weights = "--criterion", "Ideas=3", "--criterion", "<b>Style=1"
    outputs = "--report", "r.html", "--anonymous", "--scores", "s.xlsx", "--student-pages", "pages"

    summary = cj("analyse", "class.csv", *weights, *outputs).out

    assert re.search(r"- <b>Style \(weight 25%, 5 judgments\): .*; needs more judging", summary)
    header, *students = openpyxl.load_workbook(tmp_path / "s.xlsx").active.values
    last = dict(zip(header, students[-1], strict=True))
    assert (last["Student"], last["Rank: Ideas"], last["Rank: <b>Style"]) == ("f", 6, 1)
    page = open_page(tmp_path / "r.html")
    assert "Criterion <b>Style is not yet reliable." in page.inner_text(".summary")
    profile = page.locator(".criteria tr", has_text=f"S{last['Rank']}")
    assert profile.locator(".profile span").all_inner_texts() == ["6", "1"]
    page = open_page(tmp_path / "pages" / "f.html")
    assert page.locator("caption").all_inner_texts() == [
        "Ideas: won 0, lost 15, tied 0",
        "<b>Style: won 5, lost 0, tied 0",
    ]
    assert page.locator(".profile tbody td:nth-of-type(2)").all_inner_texts() == ["6", "1"]
