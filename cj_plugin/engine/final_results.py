"""A closed assignment's stored results, which `cj.results-requested` publishes again."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.events.outgoing import (
    PAYLOAD_TYPES,
    CustomEvent,
    JudgesAssessed,
    Payload,
    ReliabilityEstimated,
    ScoresUpdated,
)
from cj_plugin.state.assignment import AssignmentState
from cj_plugin.state.records import FinalEventRecord, FinalScoresRecord


def store_final_results(
    state: AssignmentState, outputs: Sequence[Payload | CustomEvent], changes: ChangeSet
) -> None:
    """Store the estimate, scores and judges among the `outputs` of a final update."""
    for index, output in enumerate(outputs):
        if isinstance(output, ScoresUpdated):
            changes.put_record(state, FinalScoresRecord(output.part, output.model_dump_json()))
        elif isinstance(output, ReliabilityEstimated | JudgesAssessed):
            record = FinalEventRecord(index, output.type, output.model_dump_json())
            changes.put_record(state, record)


def load_final_results(state: AssignmentState) -> list[Payload | CustomEvent]:
    """Return the stored results of `state` in their first order. Format 1 has only the scores."""
    events = [record[1:] for record in sorted(state.get_records(FinalEventRecord).values())]
    scores = sorted(state.get_records(FinalScoresRecord).values())
    events[1:1] = ((ScoresUpdated.type, record.data) for record in scores)
    return [_parse_output(event_type, data) for event_type, data in events]


def _parse_output(event_type: str, data: str) -> Payload | CustomEvent:
    """Return `data` as its model, or as plain JSON if this release's model would change it."""
    fields: dict[str, Any] = json.loads(data)
    with suppress(ValidationError):
        payload = PAYLOAD_TYPES[event_type].model_validate(fields)
        if payload.model_dump_json() == data:
            return payload
    return CustomEvent(type=event_type, data=fields)
