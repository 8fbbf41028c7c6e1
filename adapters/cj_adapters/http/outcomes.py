"""Application of one message to an engine, with the outcome that is reported to its sender."""

from typing import Literal

from pydantic import BaseModel, Field

from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.engine import Engine
from cj_plugin.events.decoding import Message
from cj_plugin.events.outgoing import EventRejected


class EventOutcome(BaseModel):
    """The outcome of one event."""

    outcome: Literal["applied", "repeated", "ignored", "rejected"] = Field(
        description="`repeated` is a duplicate, and `ignored` has a type outside `cj.`."
    )
    reason: str | None = Field(
        default=None, description="Why it was rejected, or a notice about an applied event."
    )
    field: str | None = Field(default=None, description="The dotted path that `reason` concerns.")


def apply_message(engine: Engine, message: Message, now: float, changes: ChangeSet) -> EventOutcome:
    """Apply `message` to `engine` at `now`. It is rejected if any event decoded from it is.

    Raise `TransientRejectedError`, with no change, if decoding could succeed on another attempt.
    """
    event_count, applied, repeated = len(changes.events), changes.applied, changes.repeated
    engine.apply_message(message, now, changes, can_retry=True)
    outputs = (event.data for event in changes.events[event_count:])
    if reports := [data for data in outputs if isinstance(data, EventRejected)]:
        report = min(reports, key=lambda report: report.applied)
        outcome: Literal["applied", "rejected"] = "applied" if report.applied else "rejected"
        return EventOutcome(outcome=outcome, reason=report.reason, field=report.field)
    if changes.applied > applied:
        return EventOutcome(outcome="applied")
    return EventOutcome(outcome="repeated" if changes.repeated > repeated else "ignored")
