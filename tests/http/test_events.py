import json
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from cloudevents.core.bindings import http as binding
from cloudevents.core.v1.event import CloudEvent

from cj_plugin import limits
from tests.support.http_deployment import BATCH, STRUCTURED
from tests.support.simulated_assignment import SimulatedAssignment


def get_problem(response, status):
    assert response.headers["content-type"] == "application/problem+json", response.text
    assert response.status_code == response.json()["status"] == status, response.text
    return response.json()


@pytest.mark.parametrize("mode", ["structured", "binary", "batch"])
def test_the_cloudevents_sdk_is_understood_in_each_mode(api, mode):
    assignment = SimulatedAssignment(f'{mode} "één"/100%', 4)
    for attributes in [assignment.create_opening_event(), *assignment.create_judgments(3)]:
        data = attributes.pop("data")
        event = CloudEvent(attributes | {"datacontenttype": "application/json"}, data)
        request = (binding.to_binary_event if mode == "binary" else binding.to_structured_event)(
            event
        )
        if mode == "batch":  # the SDK has no batch encoder: a batch is an array of these
            request = binding.HTTPMessage(BATCH, b"[%b]" % request.body)
        response = api.client.post("/events", content=request.body, headers=request.headers)
        assert response.status_code == 202, response.text

    api.wait_for_estimate(assignment.assignment_id, judgments=3)
    output = binding.HTTPMessage(STRUCTURED, json.dumps(api.estimates.poll_events()[-1]).encode())
    assert binding.from_http_event(output).get_source() == "/cj-plugin"


def test_each_event_of_a_batch_gets_its_outcome(api):
    assignment = SimulatedAssignment("outcomes")
    created, judgments = assignment.create_opening_event(), assignment.create_judgments(600)
    invalid = assignment.create_event("judgment-recorded", judgment_id="j")
    batch = [created, invalid, created | {"type": "other"}, 7, *judgments, judgments[0]]

    outcomes = api.client.post("/events", json=batch, headers=BATCH).json()["outcomes"]
    assert [item["outcome"] for item in outcomes] == [
        *["applied", "rejected", "ignored", "rejected"],
        *["applied"] * 600,
        "repeated",
    ]
    assert outcomes[1]["field"] == get_problem(api.post_event(invalid), 422)["field"]
    assert outcomes[1]["field"] == "data.judge_id"
    api.wait_for_estimate("outcomes", judgments=600)


def test_a_misspelt_setting_is_accepted_with_a_notice(api):
    response = api.post_event(SimulatedAssignment("notice").create_opening_event(target=0.9))
    assert (response.status_code, response.json()["outcome"]) == (202, "applied")
    assert "target_reliability" in response.json()["reason"]


def test_concurrent_duplicates_are_applied_once(api):
    event = SimulatedAssignment("concurrent").create_opening_event()
    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(api.post_event, [event] * 16))
    assert sorted(r.json()["outcome"] for r in responses) == ["applied"] + ["repeated"] * 15


@pytest.mark.parametrize("authorization", [None, "Bearer wrong", "Bearer", "Basic {}", "{}"])
def test_every_api_path_needs_the_token(api, authorization):
    headers = {"authorization": authorization.format(api.token)} if authorization else {}
    with httpx2.Client(base_url=api.client.base_url, headers=headers, trust_env=False) as client:
        for response in (client.get("/events"), client.post("/events"), client.get("/unknown")):
            get_problem(response, 401)
            assert response.headers["www-authenticate"] == "Bearer"


def test_oversized_and_deeply_nested_bodies_are_refused(api):
    oversized = b" " * (limits.EVENT_BYTES + 1)
    get_problem(api.client.post("/events", content=oversized), 413)
    get_problem(api.client.post("/events", content=iter([oversized])), 413)
    get_problem(api.client.post("/events", json=[0] * 100_001, headers=BATCH), 413)
    nested = b"[" * 100_000
    for headers in (STRUCTURED, BATCH):
        get_problem(api.client.post("/events", content=nested, headers=headers), 422)
    headers = {"content-type": "application/json"}
    get_problem(api.client.post("/assignments/a/pairs", content=nested, headers=headers), 400)


def test_errors_and_logs_never_quote_a_text(api):
    assignment = SimulatedAssignment("private", 2)
    too_long = "a secret" * limits.TEXT_CHARACTERS
    responses = [
        api.post_event(assignment.create_opening_event([too_long])),
        api.post_event(b'{"text": "a secret'),
        api.client.post("/assignments/private/pairs", json={"count": "a secret"}),
        api.client.put("/assignments/private/submissions/s/document", content=b"%PDF- a secret"),
        api.post_event(assignment.create_opening_event(["a secret always fails", "Good."])),
    ]
    assert [response.status_code for response in responses] == [422, 422, 422, 422, 202]
    api.wait_for_estimate("private", predictions={"failed": 1, "predicted": 1})
    assert "secret" not in "".join([api.service.log, *(response.text for response in responses)])


def test_an_event_that_breaks_the_engine_changes_nothing(api):
    assignment = SimulatedAssignment("broken")
    api.send_events(assignment.create_opening_event(), assignment.create_judgment())
    response = api.post_event(assignment.create_judgment() | {"id": "breaks-the-engine"})
    get_problem(response, 500)

    api.service.wait_until_ready()
    api.send_events(*assignment.create_judgments(3))
    assert api.wait_for_estimate("broken", lambda e: e["judgments"] >= 4)["judgments"] == 4
    assert "secret" not in response.text + api.service.log
