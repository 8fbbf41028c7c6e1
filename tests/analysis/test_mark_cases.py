"""`analyse` on marks that are too narrow or partly wrong. The true marks drove simulated judges."""

import csv
from pathlib import Path

import numpy as np
import pytest

from cj_plugin.measures.marks import suggest_submissions_to_mark

CASES = Path(__file__).parents[1] / "cases" / "statistics"
GRADING = "--grade", "fail=0", "--grade", "pass=5.5", "--grade", "good=7.5"


def read_column(file_name):
    with (CASES / file_name).open(newline="") as file:
        return {submission_id: float(value) for submission_id, value in list(csv.reader(file))[1:]}


def analyse_case(cj, name):
    """Return the scores by id, and the claimed and the real share of correct grades."""
    marks_path = CASES / f"{name}.marks.csv"
    result = cj("analyse", CASES / f"{name}.csv", "--marks", marks_path, *GRADING, "--json")
    is_correct = [
        result.scores[submission_id]["grade"]
        == ("fail" if truth < 5.5 else "pass" if truth < 7.5 else "good")
        for submission_id, truth in read_column(f"{name}.truth.csv").items()
    ]
    claimed = result.get_payloads("scores-updated")[-1]["expected_grade_accuracy"]
    return result.scores, claimed, np.mean(is_correct)


def list_outliers(scores):
    return {key for key, score in scores.items() if "mark-outlier" in score["flags"]}


def test_marks_near_the_pass_mark_give_a_supported_claim_and_suggest_both_ends(cj):
    scores, claimed, accuracy = analyse_case(cj, "marks_near_pass")
    assert claimed < accuracy + 0.1
    assert not list_outliers(scores)
    given, truth = (read_column(f"marks_near_pass.{kind}.csv") for kind in ("marks", "truth"))
    assert {key: scores[key]["mark"] for key in given} == given
    indices = suggest_submissions_to_mark(
        np.array([score["score"] for score in scores.values()]),
        np.array([given.get(key, np.nan) for key in scores]),
    )
    suggested_truth = [truth[list(scores)[index]] for index in indices]
    assert min(suggested_truth) < 4
    assert max(suggested_truth) > 8


@pytest.mark.parametrize(("name", "wrong_mark"), [("marks_typo", 75), ("marks_zero", 0)])
def test_wrong_marks_are_flagged_and_do_not_set_the_scale(cj, name, wrong_mark):
    scores, claimed, accuracy = analyse_case(cj, name)
    given, truth = (read_column(f"{name}.{kind}.csv") for kind in ("marks", "truth"))
    assert list_outliers(scores) == {key for key, mark in given.items() if mark == wrong_mark}
    assert np.mean([abs(scores[key]["mark"] - truth[key]) for key in truth]) < 0.6
    assert claimed == pytest.approx(accuracy, abs=0.1)
