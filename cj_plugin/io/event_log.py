"""Reading and writing event logs, which hold one message on each line."""

import sys
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

from cj_plugin import limits
from cj_plugin.errors import UserError
from cj_plugin.events.decoding import Message, Origin
from cj_plugin.events.incoming import Event
from cj_plugin.events.outgoing import OutgoingEvent

_SUFFIXES = (".jsonl", ".ndjson", ".json")
SOURCE = "/cj-plugin/export"
"""The `source` of the events that are made from tables and options."""


def is_event_log(path: Path) -> bool:
    """Return whether the extension of `path` is an event log's."""
    return path.suffix.lower() in _SUFFIXES


def read_messages(path: Path) -> Iterator[Message]:
    """Yield a message for each non-blank line of `path`. The path `-` is standard input."""
    try:
        source = nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb")
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    with source as file:
        # An oversized line is truncated just above the limit, so that decoding rejects it.
        chunks = iter(lambda: file.readline(limits.EVENT_BYTES + 16), b"")
        for line_number, line in enumerate(chunks, 1):
            if not line.endswith(b"\n"):
                next((chunk for chunk in chunks if chunk.endswith(b"\n")), None)
            if line_number == 1 and line.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
                raise UserError(f"{path} is UTF-16 text; save it as UTF-8.")
            if line.strip():
                value = line.removeprefix(BOM_UTF8).rstrip(b"\r\n")
                yield Message(value, origin=Origin(file=str(path), line=line_number))


def format_event_line(event: Event | OutgoingEvent) -> str:
    """Return `event` as a JSON line.

    An incoming event keeps only the fields that were set, because a null erases a stored value.
    """
    return event.model_dump_json(exclude_unset=isinstance(event, Event)) + "\n"


def print_events(events: Iterable[Event | OutgoingEvent], is_streaming: bool = False) -> None:
    """Write `events` to standard output as JSON Lines in UTF-8. `is_streaming` flushes each one."""
    for event in events:
        sys.stdout.buffer.write(format_event_line(event).encode())
        if is_streaming:
            sys.stdout.buffer.flush()
    sys.stdout.buffer.flush()
