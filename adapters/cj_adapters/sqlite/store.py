"""Writes to the database: one transaction for each change set, and the erasure of deleted data."""

import math
import time
from collections.abc import Mapping
from pathlib import Path

from pydantic_core import to_json

from cj_adapters.sqlite.database import PAGE_BYTES, open_writer
from cj_adapters.sqlite.reads import OutboxEntry, get_key_range
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.events.outgoing import (
    JudgesAssessed,
    OutgoingEvent,
    ReliabilityEstimated,
    ScoresUpdated,
)
from cj_plugin.hashing import hash_text
from cj_plugin.predictions import ScoringRequest
from cj_plugin.state import codec
from cj_plugin.state.records import FinalScoresRecord, SubmissionRecord

TextKey = tuple[str, str]
"""An assignment id and a submission id."""

FINAL_RESULTS_SECONDS = 3600
"""How long after their publication a deleted assignment's final results stay in the feed."""
_MAX_EXPIRED_ROWS = 5000
"""Outbox rows removed in one transaction, so that no request waits long behind it."""
_VACUUM_BACKOFF_FACTOR = 100
"""A vacuum blocks writes, so the next one waits for this multiple of its duration."""

_PUT_STATE = """INSERT INTO state (key, value) VALUES (?, ?)
    ON CONFLICT (key) DO UPDATE SET value = excluded.value"""


class Store:
    """The database's only writer. Call its methods from one thread.

    Events stay in the outbox for `retention` seconds, and with `has_webhook`, at least until
    `webhook_cursor` has passed them.
    """

    def __init__(self, path: Path, retention: float, has_webhook: bool) -> None:
        self.path = path
        self._retention = retention
        self._has_webhook = has_webhook
        self._connection = open_writer(path)
        (self._stored_webhook_cursor,) = self._connection.execute(
            "SELECT webhook_cursor FROM progress"
        ).fetchone()
        self.webhook_cursor: int = self._stored_webhook_cursor
        """The last event delivered. Any thread may advance it; `erase_data` stores it."""
        self._needs_checkpoint = True  # the last process may have died before its checkpoint
        self._next_vacuum_at = 0.0

    def close(self) -> None:
        """Store `webhook_cursor`, and close the connection."""
        with self._connection:
            self._store_webhook_cursor()
        self._connection.close()

    def read_state(self) -> dict[bytes, bytes]:
        """Return every stored key and value of the state codec, in order of arrival."""
        return dict(self._connection.execute("SELECT key, value FROM state ORDER BY id"))

    def read_texts(self) -> list[ScoringRequest]:
        """Return one request for each unscored text."""
        rows = self._connection.execute("SELECT request FROM texts ORDER BY rowid")
        return [ScoringRequest.model_validate_json(request) for (request,) in rows]

    def commit_changes(
        self, changes: ChangeSet, texts: Mapping[TextKey, ScoringRequest | None], now: float
    ) -> list[OutboxEntry]:
        """Store `changes` and `texts`, where None erases, durably and atomically at time `now`.

        Return the outbox's new entries.
        """
        with self._connection:
            self._write_records(changes)
            entries = self._write_events(changes.events, now)
            self._write_texts(texts)
            for assignment_hash in changes.markers:
                self._delete_assignment(assignment_hash)
        return entries

    def erase_data(self, now: float) -> None:
        """Remove the events that have expired at `now`, and every trace of deleted data.

        What a reader or the vacuum's backoff prevents is left for a later call.
        """
        connection = self._connection
        with connection:
            self._store_webhook_cursor()
            self._remove_expired_events(now)
        (needs_vacuum,) = connection.execute("SELECT needs_vacuum FROM progress").fetchone()
        try:
            if needs_vacuum and time.monotonic() >= self._next_vacuum_at:
                self._run_vacuum()
        finally:
            if self._needs_checkpoint:
                # The write-ahead log holds earlier versions of the pages that were zeroed.
                is_blocked, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
                self._needs_checkpoint = bool(is_blocked)

    def _write_records(self, changes: ChangeSet) -> None:
        rows, erased_keys, deleted_hashes = [], [], set(changes.markers)
        for (assignment_id, key), record in changes.records.items():
            if record is not None:
                value = codec.encode_record(assignment_id, record)
                rows.append((codec.encode_key(assignment_id, key), value))
                if isinstance(record, SubmissionRecord) and record.withdrawn:
                    self._request_vacuum()
            elif hash_text(assignment_id) not in deleted_hashes:
                erased_keys.append([codec.encode_key(assignment_id, key)])
                if key == (FinalScoresRecord, 1):
                    self._clear_final_flag(hash_text(assignment_id))
        self._connection.executemany(_PUT_STATE, rows)
        if erased_keys:  # each statement releases the GIL several times, and waits for it again
            self._connection.executemany("DELETE FROM state WHERE key = ?", erased_keys)

    def _clear_final_flag(self, assignment_hash: str) -> None:
        """Mark a reopened assignment's scores, or they would pass for those of its next close."""
        self._connection.execute(
            """UPDATE results
                SET data = CAST(json_set(CAST(data AS TEXT), '$.final', json('false')) AS BLOB)
                WHERE assignment_hash = ? AND type = ?""",
            [assignment_hash, ScoresUpdated.type],
        )

    def _write_events(self, events: list[OutgoingEvent], now: float) -> list[OutboxEntry]:
        final_revisions = {
            (event.subject, event.data.revision)
            for event in events
            if isinstance(event.data, ScoresUpdated) and event.data.final
        }
        entries = []
        for event in events:
            assignment_hash, data, is_final = hash_text(event.subject or ""), event.data, False
            if isinstance(data, ReliabilityEstimated | ScoresUpdated | JudgesAssessed):
                self._write_result(assignment_hash, data)
                is_final = (event.subject, data.revision) in final_revisions
            value = event.model_dump_json().encode()
            cursor = self._connection.execute(
                """INSERT INTO outbox
                    (assignment_hash, published_at, expires_at, is_final, event_id, event)
                    VALUES (?, ?, ?, ?, ?, ?)""",
                [assignment_hash, now, now + self._retention, is_final, event.id, value],
            ).lastrowid
            assert cursor is not None
            entries.append(OutboxEntry(cursor, event.id, value))
        return entries

    def _write_result(
        self, assignment_hash: str, data: ReliabilityEstimated | ScoresUpdated | JudgesAssessed
    ) -> None:
        part = 1 if isinstance(data, ReliabilityEstimated) else data.part
        if part == 1 and not isinstance(data, ReliabilityEstimated):  # it may now have fewer parts
            self._connection.execute(
                "DELETE FROM results WHERE assignment_hash = ? AND type = ?",
                [assignment_hash, data.type],
            )
        self._connection.execute(
            "INSERT INTO results VALUES (?, ?, ?, ?) ON CONFLICT (assignment_hash, type, part) "
            "DO UPDATE SET data = excluded.data",
            [assignment_hash, data.type, part, data.model_dump_json().encode()],
        )

    def _write_texts(self, texts: Mapping[TextKey, ScoringRequest | None]) -> None:
        for (assignment_id, submission_id), request in texts.items():
            key = codec.encode_key(assignment_id, (SubmissionRecord, submission_id))
            if self._connection.execute("DELETE FROM texts WHERE key = ?", [key]).rowcount:
                self._needs_checkpoint = True
            if request is not None:
                self._connection.execute(
                    "INSERT INTO texts VALUES (?, zeroblob(?), ?)",
                    [key, PAGE_BYTES, to_json(request)],
                )

    def _delete_assignment(self, assignment_hash: str) -> None:
        execute = self._connection.execute
        execute("DELETE FROM state WHERE key BETWEEN ? AND ?", get_key_range(assignment_hash))
        execute(_PUT_STATE, codec.encode_deletion_marker(assignment_hash))
        execute("DELETE FROM results WHERE assignment_hash = ?", [assignment_hash])
        execute(
            """UPDATE outbox SET is_deleted = 1,
                expires_at = iif(is_final, min(expires_at, published_at + ?), 0)
                WHERE assignment_hash = ?""",
            [FINAL_RESULTS_SECONDS, assignment_hash],
        )
        self._request_vacuum()

    def _store_webhook_cursor(self) -> None:
        if (cursor := self.webhook_cursor) != self._stored_webhook_cursor:
            self._connection.execute("UPDATE progress SET webhook_cursor = ?", [cursor])
            self._stored_webhook_cursor = cursor

    def _remove_expired_events(self, now: float) -> None:
        rows = self._connection.execute(
            """DELETE FROM outbox WHERE cursor IN (
                SELECT cursor FROM outbox INDEXED BY outbox_by_expiry
                WHERE expires_at <= ? AND cursor <= ? LIMIT ?
            ) RETURNING cursor, is_deleted""",
            [now, self.webhook_cursor if self._has_webhook else math.inf, _MAX_EXPIRED_ROWS],
        ).fetchall()
        if expired_cursors := [cursor for cursor, is_deleted in rows if not is_deleted]:
            self._connection.execute(
                "UPDATE progress SET expired_cursor = max(expired_cursor, ?)",
                [max(expired_cursors)],
            )
        if len(expired_cursors) < len(rows):
            self._request_vacuum()

    def _request_vacuum(self) -> None:
        self._connection.execute("UPDATE progress SET needs_vacuum = 1")
        self._needs_checkpoint = True

    def _run_vacuum(self) -> None:
        """Rewrite the file, to remove the copies of deleted rows that `secure_delete` misses."""
        started_at = time.monotonic()
        self._needs_checkpoint = True
        try:
            self._connection.execute("VACUUM")
        finally:
            duration = time.monotonic() - started_at
            self._next_vacuum_at = time.monotonic() + _VACUUM_BACKOFF_FACTOR * duration
        with self._connection:
            self._connection.execute("UPDATE progress SET needs_vacuum = 0")
