"""The modes of the CloudEvents Kafka binding, and near misses of a setting's name."""

import json
from base64 import b64encode

import pytest

from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.engine import Engine
from cj_plugin.events.decoding import Message
from cj_plugin.testing import hooks_with

HOOKS = hooks_with()
DATA = {"score_basis": "judges-only"}
ATTRIBUTES = {
    "specversion": "1.0",
    "id": "e",
    "source": "/p",
    "subject": "s",
    "type": "cj.assignment-created",
}
CE_HEADERS = {f"ce_{name}": value for name, value in ATTRIBUTES.items()}
EVENT = ATTRIBUTES | {"data": DATA}
ENCODED_DATA = b64encode(json.dumps(DATA).encode()).decode()
STRUCTURED = {"content-type": "application/cloudevents+json; charset=UTF-8"}


def apply_record(value, headers):
    engine, changes = Engine(HOOKS), ChangeSet()
    encoded_headers = {name: text.encode() for name, text in headers.items()}
    engine.apply_message(Message(json.dumps(value).encode(), None, encoded_headers), 0, changes)
    return engine.get_state("s"), [event.data for event in changes.events]


@pytest.mark.parametrize(
    ("value", "headers"),
    [
        (EVENT, {}),
        (EVENT, {"content-type": "application/json"}),
        (EVENT, STRUCTURED),
        (EVENT, STRUCTURED | CE_HEADERS | {"ce_subject": "other", "ce_type": "other"}),
        (EVENT, {"Content-Type": "Application/CloudEvents+JSON"} | CE_HEADERS),
        (EVENT, CE_HEADERS),
        (DATA, CE_HEADERS),
        (DATA, CE_HEADERS | {"content-type": "application/json"}),
        (ATTRIBUTES | {"data_base64": ENCODED_DATA}, STRUCTURED),
        (EVENT | {"data_base64": None}, STRUCTURED),
    ],
)
def test_data_is_read_in_every_mode(value, headers):
    state, rejections = apply_record(value, headers)
    assert (state.settings.score_basis, rejections) == ("judges-only", [])


@pytest.mark.parametrize(
    ("value", "headers", "field"),
    [
        (EVENT | {"data_base64": ENCODED_DATA}, {}, "data_base64"),
        (ATTRIBUTES | {"data_base64": "not Base64"}, {}, "data_base64"),
        (ATTRIBUTES | {"data_base64": 7}, {}, "data_base64"),
        (ATTRIBUTES | {"data_base64": b64encode(b"<xml/>").decode()}, {}, None),
        (ATTRIBUTES | {"dataref": "urn:data:1"}, {}, "dataref"),
        (DATA, STRUCTURED | CE_HEADERS, "type"),
        (EVENT, {"content-type": "application/cloudevents+avro"}, "content-type"),
        ([EVENT], {"content-type": "application/cloudevents-batch+json"}, "content-type"),
    ],
)
def test_event_whose_data_cannot_be_read_is_rejected(value, headers, field):
    state, (rejection,) = apply_record(value, headers)
    assert (state, rejection.field, rejection.applied) == (None, field, False)


@pytest.mark.parametrize("event_type", ["cj.assignment-created", "cj.assignment-updated"])
@pytest.mark.parametrize(
    ("given_name", "setting_name"),
    [
        ("target", "target_reliability"),
        ("targetReliability", "target_reliability"),
        ("target_reliabilty", "target_reliability"),
        ("minimum-comparisons", "min_comparisons"),
        ("Confidence", "confidence"),
        ("machine_judge", "machine_judges"),
    ],
)
def test_near_miss_is_reported_and_its_event_is_applied(event_type, given_name, setting_name):
    value = ATTRIBUTES | {"type": event_type, "data": DATA | {given_name: "SECRET"}}
    state, (notice,) = apply_record(value, {})
    assert (state.settings.score_basis, notice.applied) == ("judges-only", True)
    assert (notice.field, setting_name in notice.reason) == (f"data.{given_name}", True)
    assert "SECRET" not in notice.model_dump_json()


def test_unrelated_fields_and_those_beside_their_setting_are_ignored():
    names = ["course", "judges", "deadline", "teacher", "description", "created_at", "scoreBasis"]
    assert apply_record(ATTRIBUTES | {"data": DATA | dict.fromkeys(names, 1)}, {})[1] == []
