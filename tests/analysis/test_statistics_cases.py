"""Small inputs on which a model for one well-mixed panel gives a confident wrong answer."""

from pathlib import Path

CASES = Path(__file__).parents[1] / "cases" / "statistics"


def analyse_case(cj, name, *options):
    result = cj("analyse", CASES / f"{name}.csv", "--json", *options)
    assert result.code == 0, result.err
    estimate = result.get_payloads("reliability-estimated")[-1]
    reasons = {each["code"]: each["message"] for each in estimate["recommendation"]["reasons"]}
    return result, estimate, reasons


def test_two_classes_with_one_link_do_not_stop_and_are_named(cj):
    result, estimate, reasons = analyse_case(cj, "one_link")
    assert not estimate["recommendation"]["stop"]
    for fragment in "(10 submissions, such as a0)", "(10 submissions, such as b0)", "more are":
        assert fragment in reasons["groups-weakly-linked"]
    assert estimate["reliability"]["low"] < 0.35  # the true reliability
    assert {(key[0], score["group"]) for key, score in result.scores.items()} == {
        ("a", "cluster-1"),
        ("b", "cluster-2"),
    }


def test_identical_records_get_one_score_rank_and_grade(cj):
    marks = "--marks", CASES / "equal_records_marks.csv", "--grade", "fail=0", "--grade", "pass=5.5"
    scores = analyse_case(cj, "equal_records", *marks)[0].scores
    x, y, z = (scores[name] | {"submission_id": None} for name in "xyz")
    assert x == y == z
    assert [scores[name]["rank"] for name in ("top", "x", "end")] == [1, 2, 5]


def test_a_pair_that_is_judged_500_times_gets_no_judge_flagged(cj):
    judges = analyse_case(cj, "repeated_pair")[0].get_payloads("judges-assessed")[-1]["judges"]
    assert [judge["flags"] for judge in judges] == [[]] * 5


def test_a_reversed_judge_with_most_judgments_blocks_the_stop_at_any_target(cj):
    _, estimate, reasons = analyse_case(cj, "contrarian_prolific", "--target", "0.3")
    assert list(reasons) == ["judge-dominates"]
    assert [(p["name"], p["reversed"]) for p in estimate["predictors"]] == [("t4", True)]


def test_fully_consistent_judgments_converge(cj):
    result, estimate, reasons = analyse_case(cj, "transitive")
    assert "sampler-not-converged" not in reasons
    assert estimate["diagnostics"]["divergences"] == 0
    assert max(abs(score["score"]) for score in result.scores.values()) < 80
