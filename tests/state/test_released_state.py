"""State from release 0.1.0: an active stop, an uncreated assignment and a pending deletion."""

from pathlib import Path

import pytest

from cj_adapters.kafka.state_topic import restore_engine
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.engine import Engine
from cj_plugin.events.decoding import Origin, RejectedError, make_event
from cj_plugin.state.fingerprints import compute_fingerprints
from cj_plugin.state.records import PlacementRecord, PredictionRecord, SubmissionRecord
from cj_plugin.testing import Outcome, hooks_with

# Never edit a sample: clusters hold records like these. A new format gets a new file.
SAMPLE_PATH = Path(__file__).with_name("lifecycle-v1.tsv")


def restore_sample():
    engine = Engine(hooks_with())
    restore_engine(
        engine, dict(line.split(b"\t") for line in SAMPLE_PATH.read_bytes().splitlines()), 0, ""
    )
    return engine, ChangeSet()


def test_fingerprints_equal_those_of_the_release():
    engine, _ = restore_sample()
    states = map(engine.get_state, engine.get_assignment_ids())
    assert {
        state.assignment_id: (state.input_fingerprint, state.stopping_fingerprint)
        for state in states
    } == {
        "stopped": (17644970404164049962, 12508816611294338330),
        "uncreated": (17560980705449756903, 17137987283786787802),
        "deleting": (1305833568987522767, 14433317526395870654),
    }


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (
            SubmissionRecord("é", True, mark=7.0, group="g", initial_scores=(("x", 1.0),)),
            (492390279340347663, 2279129603547604635),
        ),
        (
            PredictionRecord("é", named_scores=(("x", 1.0),), is_unreadable=True),
            (13178540707240164824,) * 2,
        ),
        (PlacementRecord(other_partitions=(1,)), (7625843348262920649,) * 2),
    ],
)
def test_fingerprints_of_the_fields_of_format_2_are_stable(record, expected):
    assert compute_fingerprints(record) == expected


def test_an_active_stop_is_not_withdrawn_after_a_restore():
    engine, changes = restore_sample()
    assert "stopped" not in engine.get_due_assignments(0)
    data = {"judgment_id": "next", "judge_id": "ann", "winner": "s1", "loser": "s2"}
    engine.apply_event(
        make_event("cj.judgment-recorded", "stopped", "next", "/test", **data), 0, changes
    )
    assert engine.publish_update(engine.create_update_job("stopped", 0)(), 0, changes)
    outcome = Outcome(changes.events)
    assert (outcome.stop, outcome.last().revision) == (True, 2)
    assert outcome.all("cj.stopping-recommended") == []


def test_an_event_that_the_release_applied_is_a_duplicate():
    engine, changes = restore_sample()
    fingerprint = engine.get_state("stopped").input_fingerprint
    for title in "first", "second":  # format 1 has no content hash to compare with
        event = make_event("cj.assignment-created", "stopped", "stopped-1", "/test", title=title)
        engine.apply_event(event, 0, changes)
    assert (changes.repeated, changes.events) == (2, [])
    assert engine.get_state("stopped").input_fingerprint == fingerprint


@pytest.mark.parametrize(
    ("event_type", "data"),
    [
        ("cj.assignment-deleted", {}),
        ("cj.submission-withdrawn", {"submission_id": "s1"}),
        ("cj.submission-added", {"submission_id": "new"}),
        ("cj.judgment-retracted", {"judgment_id": "new"}),
        ("cj.judgment-recorded", {"judgment_id": "new", "judge_id": "t", "winner": 1, "loser": 2}),
    ],
)
def test_a_reused_id_is_rejected_if_the_state_lacks_the_effect_of_its_event(event_type, data):
    engine, changes = restore_sample()
    engine.apply_event(make_event(event_type, "stopped", "stopped-1", "/test", **data), 0, changes)
    (rejection,) = changes.events
    assert (rejection.data.field, changes.records) == ("id", {})


def test_an_orphaned_assignment_is_not_reported_again():
    engine, changes = restore_sample()
    assert engine.report_orphans(0, changes, Origin(), at_once=True) == 1
    assert changes.events == []


def test_fields_that_were_set_early_still_override_the_addition():
    engine, changes = restore_sample()
    data = {"submission_id": "a", "text": "Late", "initial_score": 2, "author_ids": [], "mark": 1}
    before = engine.get_state("uncreated").get_records(SubmissionRecord)["a"]
    engine.apply_event(
        make_event("cj.submission-added", "uncreated", "a", "/test", **data), 0, changes
    )
    after = engine.get_state("uncreated").get_records(SubmissionRecord)["a"]
    assert after == before._replace(added=True, early_fields=())


def test_a_pending_deletion_completes_after_the_final_scores():
    engine, changes = restore_sample()
    assert engine.publish_update(engine.create_update_job("deleting", 0)(), 0, changes)
    assert Outcome(changes.events).last("cj.scores-updated").final
    assert engine.get_state("deleting") is None


def test_a_rejection_has_the_released_origin_fields():
    engine, changes = restore_sample()
    origin = {"topic": "t", "partition": 1, "offset": 2, "file": "f", "line": 3}
    engine.reject_input(RejectedError("reason"), Origin(**origin), 0, changes)
    assert origin.items() <= changes.events[0].data.model_dump().items()
