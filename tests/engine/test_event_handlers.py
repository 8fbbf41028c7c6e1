"""The contract's rules for duplicates, retractions, pending events, closing and deleting."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cj_plugin import limits
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.engine import Engine
from cj_plugin.engine.prediction_replies import build_replies
from cj_plugin.predictions import Prediction
from cj_plugin.state.records import (
    FinalScoresRecord,
    LastWriteRecord,
    PredictionRecord,
    ProcessedEventRecord,
    ResendRecord,
    SubmissionRecord,
    get_record_key,
)
from cj_plugin.testing import Events, hooks_with, run

HOOKS = hooks_with()
builder = Events()
CREATED = builder.created("abc")


def apply_events(events):
    engine, changes = Engine(HOOKS), ChangeSet()
    for event in events:
        engine.apply_event(event, 0, changes)
    return engine, changes


def count_judgments(*events):
    snapshot = apply_events(events)[0].take_snapshot(builder.assignment_id, 0)
    return (
        len(snapshot.comparisons),
        snapshot.pending_event_count,
        dict(snapshot.uncounted_judgments),
    )


def collect_rejection_reasons(*events):
    return [event.data.reason for event in apply_events(events)[1].events]


def test_duplicate_event_changes_nothing_after_intervening_events():
    first = builder.judgment("a", "b", judgment_id="j")
    second = builder.judgment("b", "a", judgment_id="j")
    excluded = builder.event("cj.judge-excluded", judge_id="judge")
    reinstated = builder.event("cj.judge-reinstated", judge_id="judge")
    engine, changes = apply_events(
        [CREATED, first, second, excluded, reinstated, first, excluded, CREATED]
    )
    assert engine.take_snapshot(builder.assignment_id, 0).comparisons.wins.tolist() == [0, 1, 0]
    assert changes.repeated == 3


def test_same_id_from_another_source_is_a_distinct_event():
    first = builder.judgment("a", "b")
    other = builder.judgment("a", "c").model_copy(update={"id": first.id, "source": "/elsewhere"})
    assert count_judgments(CREATED, first, other) == (2, 0, {})


def test_retraction_is_permanent_even_before_its_judgment():
    retracted = builder.event("cj.judgment-retracted", judgment_id="j")
    recorded, resubmitted = (builder.judgment("a", "b", judgment_id="j") for _ in range(2))
    assert count_judgments(CREATED, retracted, recorded) == (0, 0, {"retracted": 1})
    assert count_judgments(CREATED, recorded, retracted, resubmitted) == (0, 0, {"retracted": 1})


def test_pending_events_count_once_their_submission_is_added():
    early_events = [
        builder.judgment("a", "d"),
        builder.event("cj.submission-updated", submission_id="d", mark=9),
    ]
    added = builder.event("cj.submission-added", submission_id="d", mark=4, initial_score=1)
    assert count_judgments(*early_events, CREATED) == (0, 2, {})
    assert count_judgments(*early_events, CREATED, added) == (1, 0, {})
    engine, _ = apply_events([*early_events, CREATED, added])
    record = engine.get_state(builder.assignment_id).get_records(SubmissionRecord)["d"]
    assert (record.mark, record.initial_score) == (9, 1)


def test_each_uncounted_judgment_has_one_reason():
    assert count_judgments(
        CREATED,
        builder.event("cj.submission-updated", submission_id="a", author_ids=["ann"]),
        builder.judgment("b", "a", "ann"),
        builder.judgment("b", "a", "bo"),
        builder.judgment("c", "a", "cy"),
        builder.judgment("b", "a", "cy"),
        builder.event("cj.judge-excluded", judge_id="cy"),
        builder.event("cj.submission-withdrawn", submission_id="c"),
    ) == (1, 0, {"own-work": 1, "withdrawn": 1, "judge-excluded": 1})


def test_update_changes_only_given_settings_and_null_restores_the_default():
    engine, _ = apply_events(
        [
            builder.created(title="T", confidence=0.95, min_comparisons=6),
            builder.created(target_reliability=0.8),
            builder.event("cj.assignment-updated", confidence=None),
        ]
    )
    settings = engine.get_state(builder.assignment_id).settings
    assert (settings.title, settings.target_reliability) == ("T", 0.8)
    assert (settings.confidence, settings.min_comparisons) == (0.9, 6)


def test_event_rejected_while_closed_does_not_count_when_redelivered():
    late_judgment = builder.judgment("a", "b")
    events = (
        CREATED,
        builder.event("cj.assignment-closed"),
        late_judgment,
        builder.event("cj.assignment-reopened"),
        late_judgment,
    )
    assert count_judgments(*events, builder.judgment("a", "c")) == (1, 0, {})
    while_closed, after_reopening = collect_rejection_reasons(*events)
    assert "is closed; reopen it first" in while_closed
    assert "rejected while the assignment was closed" in after_reopening


def test_closing_publishes_and_stores_final_scores_until_reopening():
    engine, changes = apply_events(
        [CREATED, builder.judgment("a", "b"), builder.event("cj.assignment-closed")]
    )
    engine.publish_update(engine.create_update_job(builder.assignment_id, 0)(), 0, changes)
    (scores,) = (event.data for event in changes.events if event.type == "cj.scores-updated")
    assert (scores.final, scores.target_met) == (True, False)
    assert (
        changes.records[builder.assignment_id, (FinalScoresRecord, 1)].data
        == scores.model_dump_json()
    )
    assert engine.get_due_assignments(1e9) == []
    engine.apply_event(builder.event("cj.assignment-reopened"), 0, changes)
    assert changes.records[builder.assignment_id, (FinalScoresRecord, 1)] is None
    assert engine.get_due_assignments(0) == [builder.assignment_id]


def create_engine_with_reply():
    added = builder.event(
        "cj.submission-added", submission_id="d", text="SECRET", author_ids=["ann"]
    )
    engine, changes = apply_events([CREATED, added])
    prediction = Prediction(submission_id="d", score=1, features=(1, 2), scorer_version="v")
    return engine, changes, build_replies(changes.requests[0], [prediction])[0]


def test_text_appears_only_in_the_scoring_request():
    _, changes, _ = create_engine_with_reply()
    assert changes.requests[0].texts[0].text == "SECRET"
    assert "SECRET" not in repr(changes)


def test_withdrawal_permanently_erases_features_and_authors():
    engine, changes, reply = create_engine_with_reply()
    assert engine.apply_reply(reply, 0, changes)
    engine.apply_event(builder.event("cj.submission-withdrawn", submission_id="d"), 0, changes)
    assert not engine.apply_reply(reply, 0, changes)
    assert changes.records[builder.assignment_id, (PredictionRecord, "d")] is None
    assert "ann" not in repr(changes.records)
    engine.apply_event(builder.event("cj.submission-added", submission_id="d"), 0, changes)
    assert "withdrawn" in changes.events[-1].data.reason


def test_reply_for_a_superseded_text_is_dropped():
    engine, changes, reply = create_engine_with_reply()
    engine.apply_event(
        builder.event("cj.submission-updated", submission_id="d", text="Other"), 0, changes
    )
    assert not engine.apply_reply(reply, 0, changes)


def test_deletion_is_permanent_and_leaves_only_a_marker():
    engine, changes, reply = create_engine_with_reply()
    job = engine.create_update_job(builder.assignment_id, 0)
    engine.apply_event(builder.event("cj.assignment-deleted"), 0, changes)
    assert not engine.publish_update(job(), 0, changes)
    assert not engine.apply_reply(reply, 0, changes)
    assert (set(changes.records.values()), changes.requests) == ({None}, [])

    restarted, later_changes = Engine(HOOKS), ChangeSet()
    restarted.restore_deletion_marker(*changes.markers)
    restarted.apply_event(builder.created("abc"), 0, later_changes)
    assert "deleted" in later_changes.events[0].data.reason
    assert (later_changes.records, len(restarted)) == ({}, 0)


def close_and_delete_assignment():
    engine, changes, deletion = Engine(HOOKS), ChangeSet(), builder.event("cj.assignment-deleted")
    for event in (
        CREATED,
        builder.judgment("a", "b"),
        builder.event("cj.assignment-closed"),
        deletion,
        deletion,
    ):
        engine.apply_event(event, 0, changes)
    return engine, changes


def test_deletion_waits_for_final_scores_across_a_restart():
    _, stored_changes = close_and_delete_assignment()
    engine, changes = Engine(HOOKS), ChangeSet()
    for (assignment_id, _), record in stored_changes.records.items():
        engine.restore_record(assignment_id, record, 0)
    engine.apply_event(builder.event("cj.assignment-reopened"), 0, changes)
    assert "was deleted" in changes.events[0].data.reason

    (assignment_id,) = engine.get_due_assignments(0)
    assert engine.publish_update(engine.create_update_job(assignment_id, 0)(), 0, changes)
    (scores,) = [event.data for event in changes.events if event.type == "cj.scores-updated"]
    assert (scores.final, len(scores.scores)) == (True, 3)
    assert (len(engine), len(changes.markers), set(changes.records.values())) == (0, 1, {None})
    assert changes.records.keys() >= stored_changes.records.keys()


@pytest.mark.parametrize("cause", ["a second deletion", "a failed update"])
def test_deferred_deletion_completes_after_a_second_deletion_or_a_failed_update(cause):
    engine, changes = close_and_delete_assignment()
    assert (len(engine), changes.markers) == (1, [])
    if cause == "a failed update":
        engine.record_failure(builder.assignment_id, 30, changes)
    else:
        engine.apply_event(builder.event("cj.assignment-deleted"), 0, changes)
    assert (len(engine), len(changes.markers), set(changes.records.values())) == (0, 1, {None})


def test_events_of_an_uncreated_assignment_are_reported():
    (rejection,) = run([builder.judgment("a", "b"), builder.judgment("b", "c")])
    assert "2 events wait for a cj.assignment-created" in rejection.data.reason


@pytest.mark.parametrize(
    ("limit", "events"),
    [
        (
            "SUBMISSIONS",
            [builder.created("ab"), builder.event("cj.submission-added", submission_id="c")],
        ),
        ("SUBMISSIONS", [CREATED]),
        ("JUDGMENTS", [CREATED, *(builder.judgment("a", "b") for _ in range(3))]),
        ("WAITING_EVENTS", [CREATED, *(builder.judgment("x", "y") for _ in range(3))]),
        ("WAITING_EVENTS", [builder.judgment("a", "b") for _ in range(3)]),
        (
            "UNCREATED_ASSIGNMENTS",
            [Events(assignment_id).judgment("a", "b") for assignment_id in "xyz"],
        ),
    ],
)
def test_event_past_a_limit_is_rejected_and_changes_nothing(monkeypatch, limit, events):
    monkeypatch.setattr(limits, limit, 2)
    (reason,) = collect_rejection_reasons(*events)
    assert "limit of 2" in reason
    assert apply_events(events)[1].records == apply_events(events[:-1])[1].records


COMMUTATIVE_EVENTS = [
    builder.created("ab", title="T", confidence=0.8),
    builder.event("cj.assignment-updated", confidence=0.95),
    builder.event("cj.submission-added", submission_id="c", text="One", mark=3, author_ids=["t1"]),
    builder.event("cj.submission-updated", submission_id="c", text="Two", mark=None),
    builder.event("cj.submission-added", submission_id="d", text="Three", author_ids=["t2"]),
    builder.event("cj.submission-withdrawn", submission_id="d"),
    builder.event("cj.submission-updated", submission_id="never", mark=1),
    builder.event("cj.judge-excluded", judge_id="t3"),
    builder.event("cj.judgment-retracted", judgment_id="ab1"),
    builder.event("cj.pairs-requested", judge_id="t1", count=2),
    *(
        builder.judgment(
            *pair, f"t{judge}", judgment_id=f"{pair}{judge}", left=pair[0], seconds=judge
        )
        for pair in ("ab", "bc", "cd", "ax")
        for judge in (1, 2, 3)
    ),
]


def summarize_state(engine):
    state, snapshot = (
        engine.get_state(builder.assignment_id),
        engine.take_snapshot(builder.assignment_id, 0),
    )
    derived = (
        state.input_fingerprint,
        state.stopping_fingerprint,
        state.processed_events,
        state.missing_reference_count,
        state.open_requests,
    )
    counts = (
        snapshot.comparisons.wins.tolist(),
        snapshot.pending_event_count,
        snapshot.uncounted_judgments,
    )
    order_types = ProcessedEventRecord | ResendRecord | LastWriteRecord
    records = {get_record_key(r): r for r in state if not isinstance(r, order_types)}
    return records, derived, counts


@given(
    st.lists(st.sampled_from(COMMUTATIVE_EVENTS)).flatmap(
        lambda duplicates: st.permutations(COMMUTATIVE_EVENTS + duplicates)
    )
)
def test_state_is_independent_of_event_order_and_duplicates(events):
    engine, changes = apply_events(events)
    assert summarize_state(engine) == summarize_state(apply_events(COMMUTATIVE_EVENTS)[0])
    assert not changes.events


@given(st.data())
def test_stored_records_restore_the_state_in_any_order(data):
    engine, changes = apply_events(
        [*COMMUTATIVE_EVENTS, builder.judgment("b", "a", judgment_id="ab2")]
    )
    restored = Engine(HOOKS)
    stored_records = [record for record in changes.records.values() if record is not None]
    for record in data.draw(st.permutations(stored_records)):
        restored.restore_record(builder.assignment_id, record, 0)
    assert summarize_state(restored) == summarize_state(engine)
