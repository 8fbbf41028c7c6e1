"""The AsyncAPI document, the JSON Schemas and the CloudEvents SDK, each against the engine."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from cloudevents.core.bindings import kafka
from cloudevents.core.v1.event import CloudEvent
from jsonschema import Draft7Validator

from cj_plugin.events.decoding import Message
from cj_plugin.events.incoming import EVENT_TYPES
from cj_plugin.events.outgoing import PAYLOAD_TYPES
from cj_plugin.events.schemas import build_documents
from cj_plugin.testing import Events, message, run
from tests.conftest import skip_or_fail

SCHEMA_DIRECTORY = Path(__file__).parents[2] / "docs" / "schemas"
PARSER_DIRECTORY = Path(__file__).parent / "asyncapi"


def load_validator(event_type):
    schema = json.loads((SCHEMA_DIRECTORY / f"{event_type}.json").read_text())
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


@pytest.fixture(scope="module")
def incoming():
    events = Events()
    return [
        *events.until_reliable(grades=[{"name": "pass", "min_mark": 5.5}], confidence=None),
        events.event("cj.assignment-updated", title="Eén", metadata={"room": [1]}),
        events.event("cj.submission-added", submission_id=11, author_ids=["ann"]),
        events.event("cj.submission-withdrawn", submission_id=11),
        events.event("cj.submission-updated", submission_id="s1", mark=9),
        events.event("cj.submission-updated", submission_id="s10", mark=2),
        events.event("cj.judgment-retracted", judgment_id="j-2"),
        events.event("cj.judge-excluded", judge_id="bo"),
        events.event("cj.judge-reinstated", judge_id="bo"),
        events.event("cj.pairs-requested", judge_id="bo", count=2),
        events.event("cj.assignment-closed"),
        events.event("cj.results-requested"),
        events.event("cj.partition-released"),
        events.event("cj.assignment-reopened"),
        Events("other").event("cj.assignment-deleted"),
    ]


@pytest.fixture(scope="module")
def outgoing(incoming):
    outcome = run([message(b"not JSON"), *incoming])
    assert {event.type for event in outcome} == set(PAYLOAD_TYPES)
    return outcome


def test_published_documents_match_the_models():
    published = {path.name: path.read_text() for path in SCHEMA_DIRECTORY.iterdir()}
    assert published == build_documents(), "run: cj-plugin schemas docs/schemas"


def test_official_parser_accepts_the_asyncapi_document():
    if not shutil.which("node") or not (PARSER_DIRECTORY / "node_modules").is_dir():
        skip_or_fail("needs Node.js and: npm ci --prefix tests/events/asyncapi")
    command_line = ["node", PARSER_DIRECTORY / "parse.js", SCHEMA_DIRECTORY / "asyncapi.json"]
    parsed = json.loads(subprocess.check_output(command_line))
    assert parsed == {"problems": [], "types": [*EVENT_TYPES, *PAYLOAD_TYPES]}


def test_every_event_type_validates_against_its_schema(incoming, outgoing):
    assert {event.type for event in incoming} == set(EVENT_TYPES)
    validators = {
        event_type: load_validator(event_type) for event_type in (*EVENT_TYPES, *PAYLOAD_TYPES)
    }
    for event in incoming:
        validators[event.type].validate(json.loads(message(event).value))
    for event in outgoing:
        validators[event.type].validate(json.loads(event.model_dump_json()))


@pytest.mark.parametrize(
    ("change", "is_valid"),
    [
        ({"winner": 7}, True),
        ({"extra": 1}, True),
        ({"winner": ""}, False),
        ({"seconds": -1}, False),
    ],
)
def test_schema_and_engine_agree_on_validity(change, is_valid):
    events = Events()
    raw = json.loads(message(events.judgment("a", "b")).value)
    raw["data"] |= change
    assert load_validator(raw["type"]).is_valid(raw) == is_valid
    assert bool(run([events.created(), message(raw)]).all("cj.event-rejected")) != is_valid


@pytest.mark.parametrize("encode", [kafka.to_structured_event, kafka.to_binary_event])
def test_events_encoded_by_the_sdk_give_the_same_result(incoming, outgoing, encode):
    def encode_message(event):
        raw = event.model_dump(mode="json", exclude_unset=True)
        data = raw.pop("data", None)
        record = encode(CloudEvent({**raw, "datacontenttype": "application/json"}, data))
        return Message(record.value or b"", headers=record.headers)

    outcome = run(map(encode_message, incoming))
    # Without a second partition, there is no copy to release.
    rejected_ids = [rejection.id for rejection in outcome.all("cj.event-rejected")]
    assert rejected_ids == [e.id for e in incoming if e.type == "cj.partition-released"]
    assert outcome.last("cj.scores-updated") == outgoing.last("cj.scores-updated")


def test_invalid_binary_mode_event_is_rejected_with_its_id_and_other_types_are_ignored():
    headers = {"ce_specversion": b"1.0", "ce_id": b"e-1", "ce_source": b"/p", "ce_subject": b"a"}
    invalid = message(b"{", ce_type=b"cj.judgment-recorded", **headers)
    other_type = message(b"\x00avro", ce_type=b"billing.invoice", **headers)
    (event,) = run([invalid, other_type])
    assert (event.type, event.data.id, event.data.subject) == ("cj.event-rejected", "e-1", "a")


def test_sdk_decodes_outgoing_events(outgoing):
    for event in outgoing:
        value = event.model_dump_json().encode()
        decoded = kafka.from_structured_event(kafka.KafkaMessage({}, None, value))
        assert (decoded.get_id(), decoded.get_type()) == (event.id, event.type)
        assert decoded.get_data() == json.loads(value)["data"]
