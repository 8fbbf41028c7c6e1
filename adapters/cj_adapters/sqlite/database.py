"""The database file: its schema, its lock, its connections and its backup."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from cj_plugin.errors import UserError

SCHEMA_VERSION = 1
"""Stored as `user_version`. The values in `state` carry the state codec's own version."""
_APPLICATION_ID = int.from_bytes(b"CJPL", "big")
PAGE_BYTES = 4096
_FILE_MODE = 0o600
_READ_TIMEOUT_SECONDS = 5
_WRITE_TIMEOUT_SECONDS = 0.05
"""How long the writer waits for a lock. It bounds the delay that a reader causes a checkpoint."""

_SCHEMA = f"""
BEGIN;
-- `id` keeps the order of arrival, which the report's reliability history follows.
CREATE TABLE state (id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, value BLOB NOT NULL);
CREATE TABLE outbox (
    cursor INTEGER PRIMARY KEY AUTOINCREMENT,
    assignment_hash TEXT NOT NULL,
    published_at REAL NOT NULL,
    expires_at REAL NOT NULL,
    is_final INTEGER NOT NULL,
    is_deleted INTEGER NOT NULL DEFAULT 0,
    event_id TEXT NOT NULL,
    event BLOB NOT NULL
);
CREATE INDEX outbox_by_assignment ON outbox (assignment_hash);
CREATE INDEX outbox_by_expiry ON outbox (expires_at);
CREATE TABLE results (
    assignment_hash TEXT NOT NULL,
    type TEXT NOT NULL,
    part INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (assignment_hash, type, part)
);
-- `secure_delete` misses the copies that rebalancing leaves in a b-tree page. One page of `padding`
-- moves all of `request` to overflow pages, which are never copied, and are zeroed when freed.
CREATE TABLE texts (key BLOB NOT NULL UNIQUE, padding BLOB NOT NULL, request BLOB NOT NULL);
CREATE TABLE progress (
    webhook_cursor INTEGER NOT NULL,
    expired_cursor INTEGER NOT NULL,
    needs_vacuum INTEGER NOT NULL
);
INSERT INTO progress VALUES (0, 0, 0);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""


def lock_database(path: Path) -> BaseFileLock:
    """Return the lock that makes this process the only service on `path`, until it is released.

    The operating system releases it when the process dies.
    """
    if not path.parent.is_dir():
        raise UserError(f"There is no directory {path.parent}. Change CJ_API__DATABASE.")
    lock = FileLock(f"{path.resolve()}.lock", mode=_FILE_MODE, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(
            f"Another cj-plugin serve-http is using {path}. Stop it, or change CJ_API__DATABASE."
        ) from None
    except OSError as error:
        raise UserError(f"{path} cannot be locked: {error.strerror}.") from None
    return lock


def prepare_database(path: Path) -> None:
    """Create the database at `path` if it is new. Raise `UserError` if it cannot be used."""
    try:
        path.touch(_FILE_MODE)  # SQLite gives the write-ahead log the same mode
        with closing(sqlite3.connect(path, _READ_TIMEOUT_SECONDS)) as connection:
            if not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
                connection.executescript(f"PRAGMA page_size = {PAGE_BYTES}; {_SCHEMA}")
            _check_schema(connection, path)
            connection.execute("PRAGMA journal_mode = WAL")
    except (OSError, sqlite3.Error) as error:
        raise UserError(f"{path} cannot be opened: {error}. Check CJ_API__DATABASE.") from None


def open_writer(path: Path) -> sqlite3.Connection:
    """Return a connection to `path` whose commits survive a power failure."""
    connection = sqlite3.connect(path, _WRITE_TIMEOUT_SECONDS, check_same_thread=False)
    connection.executescript(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;"
    )
    return connection


@contextmanager
def open_reader(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a read-only connection to `path`, whose queries all see the same commit."""
    with closing(_connect_read_only(path)) as connection:
        connection.execute("BEGIN")
        yield connection


def write_backup(path: Path, output_path: Path) -> None:
    """Copy the latest commit of the database at `path`, which may be in use, to a new file."""
    try:
        with closing(_connect_read_only(path)) as connection:
            _check_schema(connection, path)
            output_path.touch(_FILE_MODE, exist_ok=False)
            try:
                connection.execute("VACUUM INTO ?", [str(output_path.absolute())])
            except BaseException:
                output_path.unlink()
                raise
    except (OSError, sqlite3.Error) as error:
        raise UserError(f"{path} cannot be copied to {output_path}: {error}.") from None


def _connect_read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", _READ_TIMEOUT_SECONDS, uri=True)


def _check_schema(connection: sqlite3.Connection, path: Path) -> None:
    application_id, version = connection.execute(
        "SELECT * FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application_id != _APPLICATION_ID:
        raise UserError(f"{path} is another program's database. Change CJ_API__DATABASE.")
    if version > SCHEMA_VERSION:
        raise UserError(
            f"{path} has schema version {version}, and this release reads up to {SCHEMA_VERSION}. "
            "Run the version of cj-plugin that wrote it, or a later one."
        )
