import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cj_plugin import limits
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.engine import Engine
from cj_plugin.events.decoding import Message, Origin
from cj_plugin.events.incoming import EVENT_TYPES, Judgment, Settings, Submission
from cj_plugin.testing import hooks_with

JUDGMENT = {"judgment_id": "j", "judge_id": "t", "winner": "a", "loser": "b"}
HOOKS = hooks_with()


def encode_event(event_type="cj.judgment-recorded", data=JUDGMENT, **attributes):
    envelope = {"specversion": "1.0", "id": "e", "source": "/p", "subject": "s", "type": event_type}
    return json.dumps({**envelope, "data": data, **attributes}).encode()


def apply_message(value):
    changes = ChangeSet()
    Engine(HOOKS).apply_message(Message(value, origin=Origin("cj.events", 2, 17)), 0, changes)
    return changes


def test_integer_ids_are_accepted_and_unknown_fields_are_ignored():
    value = encode_event(
        data={**JUDGMENT, "winner": 7, "mood": 1, "tie": None}, subject=12, extra=1
    )
    (event,) = HOOKS.decode_event(Message(value))
    assert (event.subject, event.data.winner, event.data.tie) == ("12", "7", False)


def test_types_outside_cj_are_counted_and_not_rejected():
    changes = apply_message(encode_event("com.example.login", None))
    assert (changes.ignored, changes.events) == (1, [])


def encode_submission(**fields):
    return encode_event("cj.submission-added", {"submission_id": "a", "text": "SECRET", **fields})


@pytest.mark.parametrize(
    ("value", "field", "reason"),
    [
        (b'{"text": "SECRET', None, "not valid JSON"),
        (b"\xff\xfeSECRET", None, "not valid JSON"),
        (b"", None, "not valid JSON"),
        (b'["SECRET"]', None, "JSON object"),
        (b"[" * 100_000, None, "recursion limit"),
        (b" " * (limits.EVENT_BYTES + 1), None, "limit"),
        (encode_event("cj.judgement-recorded"), "type", "unknown type"),
        (encode_event(specversion="0.3"), "specversion", "1.0"),
        (encode_event(subject=""), "subject", "at least 1"),
        (encode_event(data={**JUDGMENT, "loser": "a"}), "data", "same submission"),
        (encode_event(data={**JUDGMENT, "left": "c"}), "data", "neither"),
        (encode_event(data={**JUDGMENT, "winner": True}), "data.winner", "string"),
        (encode_event(data={**JUDGMENT, "winner": 1.5}), "data.winner", "string"),
        (encode_event(data={**JUDGMENT, "tie": "no"}), "data.tie", "boolean"),
        (encode_event(data={**JUDGMENT, "seconds": -1}), "data.seconds", "greater"),
        (encode_submission(initial_score=float("nan")), "data.initial_score", "finite"),
        (encode_submission(mark="SECRET"), "data.mark", "number"),
        (encode_submission(text="SECRET" * 20_000), "data.text", "100000"),
        (encode_submission(submission_id="x" * 257), "data.submission_id", "256"),
        (
            encode_event("cj.assignment-created", {"confidence": 90}),
            "data.confidence",
            "less than 1",
        ),
        (encode_event("cj.assignment-created", {"prior": "SECRET"}), "data.prior", "learned-prior"),
        (
            encode_event("cj.assignment-updated", {"metadata": "x" * 70_000}),
            "data.metadata",
            "limit",
        ),
        (
            encode_event("cj.assignment-updated", {"metadata": json.loads("[" * 40 + "]" * 40)}),
            "data.metadata",
            "nested",
        ),
        (
            encode_event("cj.assignment-updated", {"grades": [{"name": "A", "min_mark": 1}] * 2}),
            "data.grades",
            "its own",
        ),
        (
            encode_event("cj.pairs-requested", {"judge_id": "t", "count": 0}),
            "data.count",
            "greater",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_event_is_rejected_with_origin_and_reason_but_no_text(value, field, reason):
    changes = apply_message(value)
    (event,) = changes.events
    assert event.type == "cj.event-rejected"
    assert (event.data.topic, event.data.partition, event.data.offset) == ("cj.events", 2, 17)
    assert event.data.field == field
    assert reason in event.data.reason
    assert "SECRET" not in event.model_dump_json()
    assert not changes.records


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)
FIELDS = sorted({*Settings.model_fields, *Submission.model_fields, *Judgment.model_fields})
WELL_FORMED_MESSAGES = st.builds(
    lambda event_type, data, attributes: encode_event(
        event_type, {"submission_id": 1, **JUDGMENT, **data}, **attributes
    ),
    st.sampled_from(sorted(EVENT_TYPES)),
    st.dictionaries(st.sampled_from([*FIELDS, "submissions", "count"]), JSON_VALUES, max_size=2),
    st.dictionaries(
        st.sampled_from(["id", "source", "subject", "type", "time"]), JSON_VALUES, max_size=1
    ),
)
CORRUPTED_MESSAGES = st.builds(
    lambda value, offset, noise: value[:offset] + noise + value[offset + 1 :],
    WELL_FORMED_MESSAGES,
    st.integers(0, 200),
    st.binary(max_size=3),
)


@settings(max_examples=800)
@given(WELL_FORMED_MESSAGES | CORRUPTED_MESSAGES | st.binary())
def test_any_message_is_applied_ignored_or_rejected(value):
    changes = apply_message(value)
    rejection_count = sum(not event.data.applied for event in changes.events)
    assert changes.applied + changes.ignored + rejection_count == 1
    for event in changes.events:
        assert json.loads(event.model_dump_json())["data"]["reason"]
