"""Decoding of messages into contract events.

The names in `__all__` are public: see docs/plugins.md.
"""

from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from cj_plugin import limits
from cj_plugin.errors import list_field_errors
from cj_plugin.events.incoming import EVENT_TYPES, AssignmentCreated, AssignmentUpdated, Event
from cj_plugin.events.near_misses import NearMiss, find_near_misses

__all__ = ["Message", "Origin", "RejectedError", "make_event"]

TRANSIENT_ERRORS = (OSError, MemoryError)
"""Exceptions that say nothing about the input that was being processed."""

_STRUCTURED_PREFIX = "application/cloudevents"
STRUCTURED_MEDIA_TYPE = "application/cloudevents+json"
_REQUIRED_ATTRIBUTES = {"specversion", "id", "source", "type"}


@dataclass(frozen=True, slots=True)
class Origin:
    """A message's position in a topic or a file. The field names appear in `cj.event-rejected`."""

    topic: str | None = None
    partition: int | None = None
    offset: int | None = None
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Message:
    """A Kafka record or a line of an event log, not yet decoded."""

    value: bytes = field(repr=False)
    key: bytes | None = None
    headers: Mapping[str, bytes] = field(default_factory=lambda: MappingProxyType({}), repr=False)
    origin: Origin = Origin()


class RejectedError(Exception):
    """Input that cannot be used. `reason` is published, so it must not quote the input.

    `field` is the dotted path of the invalid field. `event` supplies the `source`, `id` and
    `subject` that identify the input, where they are valid.
    """

    def __init__(self, reason: str, field: str | None = None, event: object = None) -> None:
        super().__init__(f"{field}: {reason}" if field else reason)
        self.reason = reason
        self.field = field
        attributes = event if isinstance(event, Mapping) else getattr(event, "__dict__", {})
        self.identity = {
            name: str(value).encode(errors="replace").decode()
            for name in ("source", "id", "subject")
            if type(value := attributes.get(name)) in (str, int)
            and 0 < len(str(value)) <= limits.ID_CHARACTERS
        }


class TransientRejectedError(RejectedError):
    """A decoder raised one of `TRANSIENT_ERRORS`, so another attempt may succeed."""


def parse_event(raw: object) -> Event | None:
    """Return the event in the JSON object `raw`, or None if its type is outside `cj.`.

    Raises `RejectedError` if it is invalid.
    """
    if isinstance(raw, Event):
        raw = raw.model_dump(exclude_unset=True)
    if not isinstance(raw, Mapping):
        raise RejectedError("an event must be a JSON object")
    event_type = raw.get("type")
    if not isinstance(event_type, str) or not event_type:
        raise RejectedError("an event needs a type, as a string", "type", raw)
    if not event_type.startswith("cj."):
        return None
    if event_type not in EVENT_TYPES:
        raise RejectedError(f"unknown type; use one of {', '.join(EVENT_TYPES)}", "type", raw)
    if raw.get("data_base64") is not None:
        raw = {**raw, "data": _decode_base64_data(raw)}
    if "dataref" in raw and raw.get("data") is None:
        raise RejectedError("references are not followed; send the data itself", "dataref", raw)
    try:
        event = EVENT_TYPES[event_type].model_validate(raw)
    except ValidationError as error:
        location, reason = list_field_errors(error)[0]
        if "metadata" in location:
            # Keys below `data.metadata` are the user's content, which a rejection must not quote.
            location = location[:2]
        raise RejectedError(reason, ".".join(location), raw) from None
    if isinstance(event, AssignmentCreated | AssignmentUpdated):
        given = raw.get("data")
        if isinstance(given, Mapping):
            event._near_misses = find_near_misses(given, type(event.data).model_fields)
    return event


def get_near_misses(event: Event) -> tuple[NearMiss, ...]:
    """Return the ignored fields of `event` whose names resemble a setting's."""
    return event._near_misses if isinstance(event, AssignmentCreated | AssignmentUpdated) else ()


def decode_cloud_event(message: Message) -> Event | None:
    """Return the CloudEvent in `message`, or None if its type is outside `cj.`.

    The `content-type` header selects structured mode. Otherwise `ce_specversion` selects binary
    mode, unless the value is itself a whole event.
    """
    headers = {name.lower(): value for name, value in message.headers.items()}
    media_type = parse_media_type(headers.get("content-type", b"").decode(errors="replace"))
    is_structured = media_type.startswith(_STRUCTURED_PREFIX)
    if is_structured and media_type not in (STRUCTURED_MEDIA_TYPE, _STRUCTURED_PREFIX):
        reason = f"unsupported event format; send each event on its own, as {STRUCTURED_MEDIA_TYPE}"
        raise RejectedError(reason, "content-type")
    if is_structured or "ce_specversion" not in headers:
        return parse_event(_parse_json(message.value, None))
    raw: dict[str, Any] = {
        name.removeprefix("ce_"): value.decode(errors="replace")
        for name, value in headers.items()
        if name.startswith("ce_")
    }
    if message.value and raw.get("type") in EVENT_TYPES:
        data = raw["data"] = _parse_json(message.value, raw)
        if isinstance(data, dict) and data.keys() >= _REQUIRED_ATTRIBUTES:
            return parse_event(data)
    return parse_event(raw)


def parse_media_type(content_type: str) -> str:
    """Return the header value `content_type` in lower case and without parameters."""
    return content_type.partition(";")[0].strip().lower()


def _decode_base64_data(raw: Mapping[str, Any]) -> object:
    if raw.get("data") is not None:
        raise RejectedError("an event has data or data_base64, not both", "data_base64", raw)
    try:
        value = b64decode(raw["data_base64"], validate=True)
    except (ValueError, TypeError):
        raise RejectedError("not valid Base64", "data_base64", raw) from None
    return _parse_json(value, raw) if value else None


def _parse_json(value: bytes, event: object) -> object:
    try:
        return from_json(value, cache_strings="keys")
    except ValueError as error:
        raise RejectedError(f"not valid JSON: {error}", None, event) from None


def make_event(
    event_type: str, subject: str, event_id: str, source: str, /, **data: object
) -> Event:
    """Return a validated event of `event_type` with `data`, or raise `RejectedError`.

    `subject` is the assignment's id. `source` and `event_id` together identify duplicates.
    """
    attributes = {"specversion": "1.0", "id": event_id, "source": source, "subject": subject}
    event = parse_event({**attributes, "type": event_type, "data": data})
    if event is None:
        raise RejectedError("the type must start with cj.", "type", attributes)
    return event
