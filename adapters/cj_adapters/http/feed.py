"""Waiting for committed events on the event loop: the feed's long polls, and answers with pairs."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from cj_adapters.sqlite.reads import MAX_CURSOR, OutboxEntry, OutboxPage, fits_one_page, read_outbox
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.events.outgoing import PairsSuggested
from cj_plugin.hashing import hash_text


@dataclass
class _NextCommit:
    """What the long polls wait for. Once they have returned, no copy of `entries` remains."""

    finished: asyncio.Event = field(default_factory=asyncio.Event)
    entries: list[OutboxEntry] = field(default_factory=list)
    """Its events, or none if they must be read from the database."""


class Feed:
    """The outgoing events in the database at `path`. Use it only on the event loop."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._next_commit = _NextCommit()
        self._answers: dict[tuple[str, str], asyncio.Future[PairsSuggested | None]] = {}
        self._is_closed = False
        self.latest_cursor = read_outbox(path, MAX_CURSOR).latest_cursor

    def notify_commit(self, changes: ChangeSet, entries: list[OutboxEntry]) -> None:
        """Wake the requests that wait for `changes`, which are committed with `entries`."""
        commit, self._next_commit = self._next_commit, _NextCommit()
        if entries:
            self.latest_cursor = entries[-1].cursor
        if fits_one_page(entries) and not changes.markers:  # a deletion may remove some of them
            commit.entries = entries
        commit.finished.set()
        for event in changes.events if self._answers else ():
            if isinstance(event.data, PairsSuggested):
                self._set_answer(
                    (hash_text(event.subject or ""), event.data.request_id), event.data
                )
        for key in [key for key in self._answers if key[0] in changes.markers]:
            self._set_answer(key, None)

    def end_long_polls(self) -> None:
        """Make every `read_page` return without waiting, so that the server can stop."""
        self._is_closed = True
        self._next_commit.finished.set()

    async def read_page(self, after: int, timeout: float) -> OutboxPage:
        """Return the events that follow the cursor `after`, waiting `timeout` seconds for any.

        A caller that is up to date gets them from the commit, without a read of the database.
        """
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout
        while True:
            commit = self._next_commit
            can_wait = loop.time() < deadline and not self._is_closed
            if after != self.latest_cursor or not can_wait:
                page = await asyncio.to_thread(read_outbox, self._path, after)
                if page.latest_cursor != after or not can_wait:
                    return page
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await commit.finished.wait()
            if commit.entries and commit.entries[0].cursor == after + 1:
                return OutboxPage(commit.entries, 0, commit.entries[-1].cursor)

    @contextmanager
    def expect_pairs(
        self, assignment_id: str, request_id: str
    ) -> Iterator[asyncio.Future[PairsSuggested | None]]:
        """Yield the future answer to `request_id`, which is None if the assignment is deleted."""
        key = hash_text(assignment_id), request_id
        self._answers[key] = asyncio.get_running_loop().create_future()
        try:
            yield self._answers[key]
        finally:
            del self._answers[key]

    def _set_answer(self, key: tuple[str, str], answer: PairsSuggested | None) -> None:
        if (future := self._answers.get(key)) and not future.done():
            future.set_result(answer)
