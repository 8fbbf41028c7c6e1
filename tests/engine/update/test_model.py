"""Several predictors, machine judges and groups, through the engine."""

from dataclasses import replace

import numpy as np
import pytest

from cj_plugin.measures.reliability import compute_squared_correlation
from cj_plugin.study.simulated_assignment import (
    PredictionArrays,
    SimulatedAssignment,
    fit_judgments,
)
from cj_plugin.testing import Events, Outcome, run
from tests.support.machine_experiments import simulate_machine
from tests.support.synthetic_data import generate_assignment

TRUTH, PREDICTIONS, JUDGMENTS = generate_assignment(40, 160, seed=3, judge_count=10)
MACHINE_ID = "10"


def build_assignment(squared_correlation, human_count=160, machine_count=1000, **settings):
    assignment = SimulatedAssignment(40, **{"machine_judges": [MACHINE_ID]} | settings)
    rng = np.random.default_rng(0)
    assignment.record_judgments(*simulate_machine(TRUTH, squared_correlation, machine_count, rng))
    assignment.record_judgments(JUDGMENTS[:human_count])
    return assignment


def publish_scores(assignment):
    outcome = Outcome(assignment.update_estimate(scores=True))
    rows = sorted(outcome.last("cj.scores-updated").scores, key=lambda row: row.submission_id)
    return outcome, rows


def test_a_machine_improves_the_scores_and_never_counts_as_a_person():
    outcome, rows = publish_scores(build_assignment(0.8))
    _, unaided_rows = publish_scores(build_assignment(0.8, machine_count=0))
    estimate = outcome.last()
    assert (estimate.judgments, estimate.judge_count, estimate.machine_judgments) == (160, 10, 1000)
    assert [row.comparisons for row in rows] == JUDGMENTS.counts.tolist()
    unaided = [row.score for row in unaided_rows]
    assert [row.judges_only_score for row in rows] == pytest.approx(unaided)
    gain = compute_squared_correlation([row.score for row in rows], TRUTH)
    assert gain > compute_squared_correlation(unaided, TRUTH) + 0.08
    (predictor,) = estimate.predictors
    assert (predictor.name, predictor.kind) == (MACHINE_ID, "machine-judge")
    assert predictor.squared_correlation.low < 0.78 < predictor.squared_correlation.high
    assert MACHINE_ID not in [j.judge_id for j in outcome.last("cj.judges-assessed").judges]


def test_a_machine_changes_nothing_under_judges_only():
    _, rows = publish_scores(build_assignment(0.8, score_basis="judges-only"))
    assert rows == publish_scores(build_assignment(0.8, machine_count=0))[1]


def test_there_is_no_stop_without_human_judgments():
    lenient = {"min_comparisons": 0, "target_reliability": 0.01, "confidence": 0.01}
    outcome, _ = publish_scores(build_assignment(0.8, human_count=0, **lenient))
    assert "graph-disconnected" in outcome.reason_codes


@pytest.mark.parametrize("machine_judges", [[MACHINE_ID], []], ids=["declared", "undeclared"])
def test_a_prolific_useless_judge_does_not_raise_the_reliability(machine_judges):
    outcome, _ = publish_scores(build_assignment(0, 80, 4000, machine_judges=machine_judges))
    unaided = fit_judgments(JUDGMENTS[:80], "learned-prior").reliability.mean
    assert outcome.last().reliability.mean < unaided + 0.03
    assert not outcome.stop
    assert ("judge-dominates" in outcome.reason_codes) == (not machine_judges)


def test_one_contrary_judgment_does_not_reverse_a_lone_teacher():
    assignment = build_assignment(1, human_count=0, machine_count=400, machine_judges=[])
    assert Outcome(assignment.update_estimate()).last().reliability_scope == "single-judge"
    order = np.argsort(TRUTH)
    assignment.record_judgment(0, order[8], order[-8])
    assignment.update_estimate()
    assert np.corrcoef(assignment.estimate.scores, TRUTH)[0, 1] > 0.9


def test_a_few_machine_judgments_reuse_the_draws_until_scores_are_published():
    assignment = build_assignment(0.6, human_count=60)
    assignment.update_estimate()
    assignment.record_judgment(int(MACHINE_ID), 0, 1)
    assignment.update_estimate()
    assert assignment.estimate.posterior.is_reweighted
    assignment.update_estimate(scores=True)
    assert len(assignment.estimate.judge_scales[MACHINE_ID].comparisons) == 1001


def test_a_copy_of_a_predictor_does_not_change_the_reliability():
    single = fit_judgments(JUDGMENTS[:60], "learned-prior", PREDICTIONS)
    copied = replace(PREDICTIONS, further_scores={"copy": 7 - 30 * PREDICTIONS.scores})
    doubled = fit_judgments(JUDGMENTS[:60], "learned-prior", copied)
    assert doubled.reliability.mean == pytest.approx(single.reliability.mean, abs=0.01)
    assert [predictor.reversed for predictor in doubled.predictors] == [False, True]


def test_predictors_that_cover_different_submissions_are_all_used():
    is_even = np.arange(40) % 2 == 0
    halves = {"even": np.where(is_even, TRUTH, np.nan), "odd": np.where(is_even, np.nan, 9 * TRUTH)}
    estimates = [
        fit_judgments(JUDGMENTS, "learned-prior", PredictionArrays(np.full(40, np.nan), None, used))
        for used in ({"even": halves["even"]}, {"odd": halves["odd"]}, halves)
    ]
    even, odd, both = (compute_squared_correlation(e.scores, TRUTH) for e in estimates)
    assert both > max(even, odd) + 0.03
    assert dict(estimates[-1].prediction_counts) == {"provided": 40}


def test_group_means_are_published_with_intervals_and_split_over_parts():
    events = Events()
    submissions = [
        {"submission_id": str(i), "group": f"{i // 2:03}" + "\x01" * 250} for i in range(400)
    ]
    parts = [e for e in run([events.created(submissions=submissions)]) if "scores-upd" in e.type]
    groups = {group.name: group for part in parts for group in part.data.groups}
    assert len(groups) == 200
    assert all(group.submissions == 2 and group.low < 0 < group.high for group in groups.values())
    assert max(len(part.model_dump_json()) for part in parts) < 700_000


def test_ties_are_not_taken_for_a_small_spread():
    truth, _, judgments = generate_assignment(40, 480, seed=1, std=0.8)
    rng, difference = np.random.default_rng(0), judgments.compute_differences(truth)
    # Each outcome is the mean of two verdicts, so 40% are ties and the mean is the model's.
    agrees = rng.logistic(size=len(judgments)) < difference
    tied = replace(judgments, outcome=np.where(agrees, 1, 0.5))
    estimate = fit_judgments(tied, "learned-prior")
    true_reliability = compute_squared_correlation(estimate.scores, truth)
    assert estimate.reliability.mean == pytest.approx(true_reliability, abs=0.1)
