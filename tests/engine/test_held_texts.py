"""Texts that arrive before the creation, and texts that are sent again."""

from cj_plugin.engine import held_texts
from cj_plugin.engine.prediction_replies import build_replies
from cj_plugin.predictions import Prediction
from cj_plugin.testing import Events
from tests.support.engine_driver import EngineDriver

builder = Events()
CREATED = builder.created(scorer="dutch", language="nl", prompt="Why?")


def add_text(submission_id, text):
    return builder.event("cj.submission-added", submission_id=submission_id, text=text)


def list_requested_texts(driver):
    return [item.text for request in driver.changes.requests for item in request.texts]


def test_early_texts_are_scored_with_the_settings_of_the_creation_and_never_stored():
    driver = EngineDriver().apply_events(
        add_text("a", "SECRET draft"),
        add_text("a", "SECRET essay"),
        add_text("b", "SECRET withdrawn"),
        builder.event("cj.submission-withdrawn", submission_id="b"),
    )
    assert driver.changes.requests == []
    (request,) = driver.apply_events(CREATED).changes.requests
    assert (request.scorer, request.language, request.prompt) == ("dutch", "nl", "Why?")
    assert (list_requested_texts(driver), driver.rejections) == (["SECRET essay"], [])
    assert not any(b"SECRET" in value for value in driver.encode_state().values())


def test_early_text_that_a_restart_lost_is_reported_and_scored_when_resent():
    added = add_text("a", "An essay")
    driver = EngineDriver().apply_events(added).restart_engine().apply_events(CREATED)
    (notice,) = driver.rejections
    assert (notice.applied, notice.reason[:7]) == (True, "1 texts")
    assert driver.take_snapshot().prediction_counts == {"failed": 1}
    assert list_requested_texts(driver.apply_events(added)) == ["An essay"]
    assert driver.take_snapshot().prediction_counts == {"pending": 1}


def test_adapter_that_stores_texts_can_restore_the_held_ones():
    driver = EngineDriver().apply_events(add_text("a", "An essay")).restart_engine()
    driver.engine.restore_held_request(*driver.changes.held_requests)
    driver.apply_events(CREATED)
    assert (list_requested_texts(driver), driver.rejections) == (["An essay"], [])


def test_early_text_past_the_limit_is_rejected_until_a_deletion_frees_memory(monkeypatch):
    monkeypatch.setattr(held_texts, "_MAX_CHARACTERS", 10)
    other = Events("other").event("cj.submission-added", submission_id="a", text="Second")
    driver = EngineDriver().apply_events(add_text("a", "An essay"), other)
    driver.apply_events(builder.event("cj.assignment-deleted"), other)
    assert [(r.subject, r.field) for r in driver.rejections] == [("other", "data.text")]
    assert driver.changes.applied == 3


def test_duplicate_requests_its_text_again_only_if_the_prediction_is_overdue():
    additions = [add_text(submission_id, f"Essay {submission_id}") for submission_id in "abc"]
    driver = EngineDriver().apply_events(CREATED, *additions, *additions)
    assert len(driver.changes.requests) == 3
    prediction = Prediction(submission_id="a", score=1, scorer_version="v")
    (reply,) = build_replies(driver.changes.requests[0], [prediction])
    driver.engine.apply_reply(reply, 0, driver.changes)
    driver.now = 900
    assert list_requested_texts(driver.apply_events(*additions))[3:] == ["Essay b", "Essay c"]
