"""Checks that the soak verifier detects lost, duplicated and wrong outputs."""

import ast
import json
from pathlib import Path

import pytest

from cj_plugin.events.decoding import Message, Origin
from cj_plugin.testing import message, run
from tests.soak import receipts, verifier
from tests.soak.contract import ExpectedOutcome
from tests.soak.traffic import generate_traffic


@pytest.fixture(scope="module")
def clean_run():
    traffic = generate_traffic(8, 2000, seed=1)
    values = [message(event).value for name, event in traffic if name in ("a0", "a1", "a3", "a7")]
    messages = [Message(value, origin=Origin(offset=index)) for index, value in enumerate(values)]
    events = [json.loads(event.model_dump_json()) for event in run(messages, receipts, every=150)]
    return (
        ExpectedOutcome(enumerate(values)),
        [event for event in events if event["type"] != "cj.event-rejected"],
        [event["data"]["offset"] for event in events if event["type"] == "cj.event-rejected"],
    )


def describe_violations(*arguments):
    return " ".join(verifier.find_violations(*arguments))


def test_a_run_without_faults_passes_and_has_every_outcome(clean_run):
    assert describe_violations(*clean_run) == ""
    assert set(clean_run[0].outcomes.values()) == {"applied", "repeated", "ignored", "rejected"}


@pytest.mark.parametrize(
    ("event_type", "copy_count", "changes", "expected_message"),
    [
        ("soak.receipt", 0, {}, "1 missing receipts"),
        ("soak.receipt", 2, {}, "1 surplus receipts"),
        ("cj.pairs-suggested", 0, {}, "1 missing pair answers"),
        ("cj.pairs-suggested", 2, {}, "1 surplus pair answers"),
        ("cj.reliability-estimated", 2, {}, "has revision 1, not 2"),
        ("cj.reliability-estimated", 1, {"machine_judgments": 999}, "no later input gives"),
        ("cj.scores-updated", 1, {"final": True, "scores": []}, "do not match"),
    ],
)
def test_a_lost_duplicated_or_wrong_output_is_detected(
    clean_run, event_type, copy_count, changes, expected_message
):
    expected, outputs, rejected_positions = clean_run
    index = [(event["type"], event["subject"]) for event in outputs].index((event_type, "a0"))
    copies = [outputs[index] | {"data": outputs[index]["data"] | changes}] * copy_count
    corrupted = [*outputs[:index], *copies, *outputs[index + 1 :]]
    assert expected_message in describe_violations(expected, corrupted, rejected_positions)


def test_a_lost_or_duplicated_rejection_is_detected(clean_run):
    expected, outputs, positions = clean_run
    assert "1 missing rejections" in describe_violations(expected, outputs, positions[1:])
    assert "surplus rejections" in describe_violations(expected, outputs, positions * 2)


@pytest.mark.parametrize("name", ["verifier.py", "contract.py"])
def test_the_verifier_imports_only_the_standard_library(name):
    imported = set()
    for node in ast.walk(ast.parse(Path(__file__).with_name(name).read_text())):
        if isinstance(node, ast.Import):
            imported.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            imported.add(node.module)
    assert imported <= {"collections", "json", "math", "tests.soak.contract"}
