"""CloudEvents' HTTP binding: from a request's headers and body to the engine's messages."""

from collections.abc import Mapping
from email.utils import unquote
from http import HTTPStatus
from types import MappingProxyType
from urllib.parse import unquote_to_bytes

from pydantic_core import from_json, to_json

from cj_adapters.http.problems import ProblemError
from cj_plugin.events.decoding import STRUCTURED_MEDIA_TYPE, Message, parse_media_type

BATCH_MEDIA_TYPE = "application/cloudevents-batch+json"
_MAX_BATCH_EVENTS = 100_000
_STRUCTURED_HEADERS = MappingProxyType({"content-type": STRUCTURED_MEDIA_TYPE.encode()})
_CREDENTIAL_HEADERS = ("authorization", "proxy-authorization", "cookie")


def get_media_type(headers: Mapping[str, str]) -> str:
    """Return the `content-type` in `headers`, in lower case and without parameters."""
    return parse_media_type(headers.get("content-type", ""))


def build_message(headers: Mapping[str, str], body: bytes) -> Message:
    """Return the message of a structured or binary-mode request, as a Kafka record would give it.

    Decoding hooks get every one of `headers` except the credentials.
    """
    message_headers = {}
    for name, value in headers.items():
        if name.startswith("ce-"):
            encoded = (unquote(value) if value.startswith('"') else value).encode("latin-1")
            message_headers[f"ce_{name.removeprefix('ce-')}"] = unquote_to_bytes(encoded)
        elif name not in _CREDENTIAL_HEADERS:
            message_headers[name] = value.encode("latin-1")
    return Message(body, None, MappingProxyType(message_headers))


def build_structured_message(event: object) -> Message:
    """Return the message for `event`, a CloudEvent as a JSON value."""
    return Message(to_json(event), None, _STRUCTURED_HEADERS)


def split_batch(body: bytes) -> list[Message]:
    """Return one structured message for each item of the JSON array `body`."""
    try:
        items = from_json(body, cache_strings="keys")
    except ValueError as error:
        raise ProblemError(HTTPStatus.UNPROCESSABLE_ENTITY, f"not valid JSON: {error}") from None
    if not isinstance(items, list):
        raise ProblemError(HTTPStatus.UNPROCESSABLE_ENTITY, "a batch must be a JSON array")
    if len(items) > _MAX_BATCH_EVENTS:
        detail = f"The batch has {len(items)} events, past the limit of {_MAX_BATCH_EVENTS}."
        raise ProblemError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail)
    return list(map(build_structured_message, items))
