"""Several predictors on one request: no failure costs another plugin's or text's result."""

import pytest
from structlog.testing import capture_logs

from cj_plugin.engine.synchronous import SynchronousRunner
from cj_plugin.errors import FaultyRow, UserError
from cj_plugin.hookspecs import hookimpl
from cj_plugin.plugins.predictors import MAX_INITIAL_FAILURES, check_scorer_name, predict_texts
from cj_plugin.predictions import NamedScore, Prediction, PredictorUnavailableError
from cj_plugin.scoring import plugin as bundled_scorer
from cj_plugin.state.records import PredictionRecord
from cj_plugin.testing import Events, hooks_with
from tests.plugins.test_dispatcher import ESSAY, FAILURES, create_plugin
from tests.support.length_predictors import LengthScorer, NamedLength, build_request

NAME = "NamedLength/n@1"


class OtherNamedLength(NamedLength):
    pass


def list_scored_ids(result):
    return sorted(prediction.submission_id for prediction in result.predictions)


def test_two_plugins_with_the_same_name_stay_separate_predictors():
    result = predict_texts(hooks_with(NamedLength(), OtherNamedLength()), build_request(["abc"]))
    assert result.named_scores == {"text-0": {NAME: 3, "OtherNamedLength/n@1": 3}}
    assert (result.predictions, result.scorer_error) == (None, None)


@pytest.mark.parametrize("error_type", [ValueError, UserError, SystemExit])
def test_text_that_raises_costs_only_its_own_result_of_that_plugin(error_type):
    hooks = hooks_with(LengthScorer("x", error_type), NamedLength("y", error_type))
    result = predict_texts(hooks, build_request(["x", "y", "z"]))
    assert list_scored_ids(result) == ["text-1", "text-2"]
    assert set(result.named_scores) == {"text-0", "text-2"}


def test_many_adjacent_texts_that_raise_cost_no_other_prediction():
    texts = ["x"] * 3 * MAX_INITIAL_FAILURES + ["valid"] * 40
    assert len(predict_texts(hooks_with(LengthScorer("x")), build_request(texts)).predictions) == 40


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
@pytest.mark.parametrize("hook", ["cj_predict_scores", "cj_predict_named_scores"])
def test_failing_plugin_costs_no_other_plugin(hook, failure):
    hooks = hooks_with(LengthScorer(), NamedLength(), create_plugin(hook, failure))
    with capture_logs() as logs:
        result = predict_texts(hooks, build_request([ESSAY, "b"]))
    assert result.named_scores == {"text-0": {NAME: len(ESSAY)}, "text-1": {NAME: 1}}
    assert len(result.predictions or ()) == (0 if hook == "cj_predict_scores" else 2)
    assert ESSAY not in f"{logs} {result.scorer_error}"


@pytest.mark.parametrize(
    ("error_type", "expected_call_count"),
    [(PredictorUnavailableError, 1), (ValueError, 1 + MAX_INITIAL_FAILURES)],
)
def test_broken_scorer_is_not_called_for_every_text(error_type, expected_call_count):
    scorer = LengthScorer("x", error_type)
    result = predict_texts(hooks_with(scorer), build_request(["x"] * 500))
    assert (result.predictions, scorer.call_count) == (None, expected_call_count)


def test_named_predictor_is_not_called_for_texts_that_will_be_retried():
    scorer, named = LengthScorer("x"), NamedLength()
    result = predict_texts(hooks_with(scorer, named), build_request(["x", "y"]), can_retry=True)
    assert result.scorer_error
    assert (scorer.call_count, named.call_count) == (1, 0)


def test_resent_text_keeps_earlier_results_and_replaces_an_old_version():
    scorer, first, second = LengthScorer(), NamedLength(), OtherNamedLength()
    runner, events = SynchronousRunner(hooks_with(scorer, first, second)), Events("class")
    runner.process_input(events.created())

    def send_text(text):
        runner.process_input(events.event("cj.submission-added", submission_id="a", text=text))
        runner.update_assignment("class")
        record = runner.get_state("class").get_records(PredictionRecord)["a"]
        return record.score, dict(record.named_scores)

    first.trigger = "abc"
    assert send_text("abc") == (3, {"OtherNamedLength/n@1": 3})
    scorer.trigger, first.trigger, second.trigger = "abc", "\0", "abc"
    assert send_text("abc") == (3, {NAME: 3, "OtherNamedLength/n@1": 3})
    first.version = "2"
    assert send_text("abc") == (3, {"NamedLength/n@2": 3, "OtherNamedLength/n@1": 3})
    assert send_text("abcd") == (None, {"NamedLength/n@2": 4})
    assert runner.scoring_problems == []


def build_named_score(**fields):
    return NamedScore(
        **{"submission_id": "text-0", "name": "n", "version": "1", "score": 1} | fields
    )


@pytest.mark.parametrize(
    ("method", "get_result", "expected"),
    [
        (
            "predict_scores",
            lambda: [Prediction(submission_id="text-0", score=ESSAY, scorer_version="1")],
            "Prediction.score: Input should be a valid number",
        ),
        (
            "predict_scores",
            lambda: [{"submission_id": "text-0", "score": 1, ESSAY: 1}],
            "Prediction.scorer_version: Field required",
        ),
        ("predict_scores", lambda: ESSAY, "a list or None, not str"),
        (
            "predict_named_scores",
            lambda: [build_named_score(submission_id=ESSAY)],
            "NamedScore.submission_id: not in the request",
        ),
        (
            "predict_named_scores",
            lambda: [build_named_score(score=float("nan"))],
            "NamedScore.score: Input should be a finite number",
        ),
        (
            "predict_named_scores",
            lambda: [build_named_score(version=f"{ESSAY}@")],
            "NamedScore.version",
        ),
        (
            "predict_named_scores",
            lambda: [build_named_score(name=ESSAY, version=version) for version in "12"],
            "NamedScore.name: repeated",
        ),
        ("read_export", lambda: [FaultyRow(ESSAY, "reason")], "FaultyRow.line"),
    ],
)
def test_invalid_result_is_reported_by_field_without_its_value(
    method, get_result, expected, tmp_path
):
    hooks = hooks_with(create_plugin(f"cj_{method}", get_result))
    argument = tmp_path if method == "read_export" else build_request(["a"])
    with capture_logs() as logs, pytest.raises(UserError, match=expected) as error_info:
        getattr(hooks, method)(argument)
    assert expected in logs[0]["reason"]
    assert ESSAY not in f"{logs} {error_info.value}"


def test_invalid_custom_event_is_reported_without_its_keys():
    event = {"type": "x.note", "data": {ESSAY: object()}}
    hooks = hooks_with(create_plugin("cj_assignment_created", lambda: [event]))
    with capture_logs() as logs:
        assert hooks.assignment_created(None) == []
    assert logs[0]["reason"].startswith("CustomEvent.data: ")
    assert ESSAY not in str(logs)


class ListedScorer:
    @hookimpl
    def cj_list_scorers(self):
        return ["Rubric"]


def test_scorer_name_must_be_listed_or_accepted_by_a_plugin():
    scorer = LengthScorer()
    hooks = hooks_with(bundled_scorer, ListedScorer(), scorer)
    for name in None, "default", "rubric":
        check_scorer_name(hooks, name)
    assert scorer.call_count == 0
    check_scorer_name(hooks, "length")
    with pytest.raises(UserError, match=r"no scorer named 'defualt'.*Rubric, default"):
        check_scorer_name(hooks, "defualt")
