"""Decodes a platform's own messages, and blocks a stop until a moderator signs off."""

import json

from cj_plugin.events.decoding import Message, make_event
from cj_plugin.events.incoming import Event
from cj_plugin.events.outgoing import Reason
from cj_plugin.hookspecs import hookimpl
from cj_plugin.views import Assignment


@hookimpl
def cj_decode_event(message: Message) -> list[Event] | None:
    try:
        payload = json.loads(message.value)
    except ValueError:
        return None  # not this platform's format: try the next decoder

    def build_events(event_type: str, **data: object) -> list[Event]:
        # The id comes from the message, so that a duplicate delivery counts once.
        event_id = str(payload["number"])
        return [make_event(event_type, payload["task"], event_id, "/tutorial", **data)]

    match payload:
        case {"action": "open", "scripts": scripts}:
            submissions = [{"submission_id": script} for script in scripts]
            metadata = {"moderation": "awaited"}
            return build_events("cj.assignment-created", submissions=submissions, metadata=metadata)
        case {"action": "decide", "marker": marker, "order": [better, worse]}:
            judgment = {"judge_id": marker, "winner": better, "loser": worse}
            return build_events("cj.judgment-recorded", judgment_id=payload["number"], **judgment)
        case {"action": "sign-off"}:
            return build_events("cj.assignment-updated", metadata={"moderation": "done"})
    return None


@hookimpl
def cj_reasons_to_continue(assignment: Assignment) -> list[Reason]:
    match assignment.settings.metadata:
        case {"moderation": "awaited"}:
            return [Reason(code="moderation", message="A moderator has not signed off yet.")]
    return []
