"""Reads of committed data. Each has its own connection, so any thread may call them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cj_adapters.sqlite.database import open_reader
from cj_plugin.hashing import hash_text

MAX_CURSOR = 2**63 - 1
_MAX_PAGE_EVENTS = 1000
_MAX_PAGE_BYTES = 4 * 2**20
"""A page ends with the event that takes it past this size."""


class OutboxEntry(NamedTuple):
    """An outgoing CloudEvent, as JSON."""

    cursor: int
    event_id: str
    event: bytes


class OutboxPage(NamedTuple):
    """Consecutive entries of the outbox, and the range of cursors that can be continued from."""

    entries: list[OutboxEntry]
    expired_cursor: int
    """The last event that the retention period removed. It may be 0 if no entry is missing."""
    latest_cursor: int


class StoredAssignment(NamedTuple):
    """An assignment's encoded state, and the type and JSON data of each latest result's parts."""

    records: dict[bytes, bytes]
    results: list[tuple[str, bytes]]


def fits_one_page(entries: Sequence[OutboxEntry]) -> bool:
    """Return whether `entries` are within the limits of a page."""
    byte_count = sum(len(entry.event) for entry in entries)
    return len(entries) <= _MAX_PAGE_EVENTS and byte_count <= _MAX_PAGE_BYTES


def get_key_range(assignment_hash: str) -> tuple[bytes, bytes]:
    """Return the bounds of the state keys of the assignment with `assignment_hash`."""
    prefix = f"{assignment_hash}/".encode()
    return prefix, prefix + b"\xff"


def read_outbox(path: Path, after: int) -> OutboxPage:
    """Return the page of events that follows the cursor `after`."""
    entries, byte_count = [], 0
    with open_reader(path) as connection:
        expired_cursor, latest_cursor = connection.execute(
            """SELECT expired_cursor,
                coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'outbox'), 0)
                FROM progress"""
        ).fetchone()
        for row in connection.execute(
            "SELECT cursor, event_id, event FROM outbox WHERE cursor > ? ORDER BY cursor LIMIT ?",
            [after, _MAX_PAGE_EVENTS],
        ):
            entries.append(OutboxEntry(*row))
            if (byte_count := byte_count + len(entries[-1].event)) > _MAX_PAGE_BYTES:
                break
    return OutboxPage(entries, expired_cursor, latest_cursor)


def read_result(path: Path, assignment_id: str, event_type: str, part: int) -> bytes | None:
    """Return the JSON data of `part` of an assignment's latest `event_type`, or None."""
    with open_reader(path) as connection:
        rows = connection.execute(
            "SELECT data FROM results WHERE assignment_hash = ? AND type = ? AND part = ?",
            [hash_text(assignment_id), event_type, part],
        ).fetchall()
    return rows[0][0] if rows else None


def read_assignment(path: Path, assignment_id: str) -> StoredAssignment:
    """Return the state and the latest results of an assignment, as of one commit."""
    assignment_hash = hash_text(assignment_id)
    with open_reader(path) as connection:
        records = connection.execute(
            "SELECT key, value FROM state WHERE key BETWEEN ? AND ? ORDER BY id",
            get_key_range(assignment_hash),
        )
        results = connection.execute(
            "SELECT type, data FROM results WHERE assignment_hash = ? ORDER BY type, part",
            [assignment_hash],
        )
        return StoredAssignment(dict(records), results.fetchall())
