"""The service's thread: apply the waiting requests, start and publish updates, commit, answer."""

import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from queue import Empty, SimpleQueue
from typing import NamedTuple

import structlog

from cj_adapters.http.outcomes import EventOutcome, apply_message
from cj_adapters.http.problems import ProblemError
from cj_adapters.http.scoring import EmbeddedScorer
from cj_adapters.service import metrics
from cj_adapters.service.engine_maintenance import (
    MAINTENANCE_INTERVAL_SECONDS,
    apply_reply,
    run_maintenance,
)
from cj_adapters.service.precompiler import Precompiler
from cj_adapters.service.restoration import UnreadableRecordError, restore_records
from cj_adapters.service.settings import ServiceSettings, WorkerSettings
from cj_adapters.service.update_scheduler import UpdateScheduler
from cj_adapters.sqlite.reads import OutboxEntry
from cj_adapters.sqlite.store import Store
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.engine import Engine
from cj_plugin.engine.settings import load_engine_settings
from cj_plugin.errors import UserError
from cj_plugin.events.decoding import Message, Origin, TransientRejectedError
from cj_plugin.plugins.dispatcher import HookDispatcher
from cj_plugin.runtime.logs import redact_exception
from cj_plugin.runtime.settings import load_settings

log = structlog.get_logger()

_POLL_SECONDS = 0.05
"""The longest wait for a request, and so the precision of the engine's timers."""
_MAX_GROUP_MESSAGES = 1000
"""A transaction takes no further request once it holds this many messages."""
_MIN_BACKOFF_SECONDS = 0.25
_MAX_BACKOFF_SECONDS = 5


class _Request(NamedTuple):
    messages: Sequence[Message]
    required_assignment_id: str | None
    can_defer_commit: bool
    future: Future[list[EventOutcome]]


@dataclass
class _Partition:
    """The one `EnginePartition`, which holds every assignment."""

    engine: Engine
    changes: ChangeSet = field(default_factory=ChangeSet)
    number: int = 0


class EmbeddedService:
    """Runs the engine on `store`. `on_commit` gets each durable change set and its events.

    Requests that arrive during a commit share the next one. After any failure the engine is
    discarded and restored from the last commit, and requests get 503 until then.
    """

    def __init__(
        self,
        hooks: HookDispatcher,
        store: Store,
        on_commit: Callable[[ChangeSet, list[OutboxEntry]], object],
    ) -> None:
        service_settings = load_settings(ServiceSettings)
        self._hooks, self._store, self._on_commit = hooks, store, on_commit
        self._engine_settings = load_engine_settings()
        self._hang_timeout = service_settings.hang_timeout
        self._queue: SimpleQueue[_Request | None] = SimpleQueue()
        self._scheduler = UpdateScheduler(service_settings.threads, self._wake_loop)
        self._scorer = EmbeddedScorer(hooks, load_settings(WorkerSettings), self._wake_loop)
        self._precompiler = Precompiler()
        self._results: list[tuple[_Request, list[EventOutcome] | ProblemError]] = []
        """The requests that are applied, and wait for the next commit."""
        self._is_stopping = False
        self._maintained_at = time.monotonic()
        self._last_iteration_at = time.monotonic()
        self._backoff = 0.0
        self._partition = self._restore_partition()
        self.is_ready = True
        self.has_backlog = False
        """Set while a large batch loads, to defer the updates that would soon be stale."""
        metrics.register_collectors(hooks, self._get_oldest_job_age)

    def submit_messages(
        self,
        messages: Sequence[Message],
        required_assignment_id: str | None = None,
        can_defer_commit: bool = False,
    ) -> Future[list[EventOutcome]]:
        """Return a future of the outcomes of `messages`, which is set once they are committed.

        It raises `ProblemError` if they are refused, as they are unless the assignment with
        `required_assignment_id` has been created. With `can_defer_commit`, the commit may wait up
        to `_POLL_SECONDS` for an update's. Any thread may call this.
        """
        future: Future[list[EventOutcome]] = Future()
        future.set_running_or_notify_cancel()
        self._queue.put(_Request(messages, required_assignment_id, can_defer_commit, future))
        return future

    def is_live(self, stall_timeout: float) -> bool:
        """Return False if an update hangs, or the loop has stalled for `stall_timeout` seconds."""
        is_stalled = time.monotonic() - self._last_iteration_at > stall_timeout
        return not is_stalled and self._scheduler.get_oldest_job_age() <= self._hang_timeout

    def stop_loop(self) -> None:
        """Make `run_loop` return after its current iteration."""
        self._is_stopping = True
        self._wake_loop()

    def run_loop(self) -> None:
        """Serve requests until `stop_loop` is called."""
        while not self._is_stopping:
            requests = self._take_requests(_POLL_SECONDS)
            try:
                self._run_iteration(requests)
            except Exception as error:
                unanswered, self._results = [request for request, _ in self._results], []
                self._recover_engine(error, unanswered + requests)

    def _wake_loop(self) -> None:
        self._queue.put(None)

    def _take_requests(self, timeout: float) -> list[_Request]:
        self._last_iteration_at = time.monotonic()
        requests, message_count = [], 0
        with suppress(Empty):
            while message_count < _MAX_GROUP_MESSAGES:
                if request := self._queue.get(timeout=timeout):
                    requests.append(request)
                    message_count += len(request.messages)
                timeout = 0
        return requests

    def _run_iteration(self, requests: list[_Request]) -> None:
        partition, now = self._partition, time.time()
        can_defer = bool(requests) and not self._results
        for request in requests:
            self._results.append((request, self._apply_request(request, now)))
            can_defer &= request.can_defer_commit
        for reply in self._scorer.collect_replies():
            apply_reply(partition, reply, now)
        estimates = self._scheduler.publish_finished_updates({partition.number: partition})
        self._precompiler.request_next_buckets(estimates)
        self._scheduler.start_due_updates([partition], lambda _: self.has_backlog)
        if can_defer and len(self._scheduler) and not partition.changes.events:
            return
        is_maintenance_due = time.monotonic() - self._maintained_at > MAINTENANCE_INTERVAL_SECONDS
        if is_maintenance_due:
            self._maintained_at = time.monotonic()
            run_maintenance([partition], lambda _: Origin(), now)
            if not self.has_backlog:
                self._precompiler.start_compilation()
        has_deletions = self._commit_changes(now)
        if has_deletions or is_maintenance_due:
            self._erase_data(now)
        results, self._results = self._results, []
        for request, result in results:
            if isinstance(result, ProblemError):
                request.future.set_exception(result)
            else:
                request.future.set_result(result)
        self._scorer.scheduler.start_calls()

    def _apply_request(self, request: _Request, now: float) -> list[EventOutcome] | ProblemError:
        engine, changes = self._partition.engine, self._partition.changes
        if request.required_assignment_id is not None:
            state = engine.get_state(request.required_assignment_id)
            if state is None or not state.configuration.created:
                return ProblemError(HTTPStatus.NOT_FOUND, "There is no such assignment.")
        if self._scorer.is_full and self._has_texts(request.messages, now):
            detail = "The texts that wait for the scorer have reached CJ_WORKER__BUFFER_MIB."
            return ProblemError(HTTPStatus.TOO_MANY_REQUESTS, detail)
        try:
            return [apply_message(engine, message, now, changes) for message in request.messages]
        except TransientRejectedError as error:
            return ProblemError(HTTPStatus.SERVICE_UNAVAILABLE, error.reason)
        except Exception:
            detail = "An internal error; the service's log says where."
            request.future.set_exception(ProblemError(HTTPStatus.INTERNAL_SERVER_ERROR, detail))
            raise

    def _has_texts(self, messages: Sequence[Message], now: float) -> bool:
        for message in messages:
            for event in self._partition.engine.decode_message(message, now, ChangeSet()):
                data = getattr(event, "data", None)
                if any(
                    getattr(item, "text", None) for item in getattr(data, "submissions", [data])
                ):
                    return True
        return False

    def _commit_changes(self, now: float) -> bool:
        """Commit the pending changes, and return whether they delete a text or an assignment."""
        changes, self._partition.changes = self._partition.changes, ChangeSet()
        texts = self._scorer.drain_writes(changes)
        if changes.records or changes.events or changes.markers or texts:
            with metrics.COMMIT_SECONDS.time():
                entries = self._store.commit_changes(changes, texts, now)
            self._backoff = 0
            if changes.events or changes.markers:
                self._on_commit(changes, entries)
        metrics.count_changes(changes)
        return bool(changes.markers) or None in texts.values()

    def _erase_data(self, now: float) -> None:
        try:
            self._store.erase_data(now)
        except sqlite3.Error as error:  # the engine still matches the database
            metrics.PURGE_FAILURES.inc()
            log.warning("deleted data is not yet erased", error=str(error))

    def _recover_engine(self, error: Exception, requests: list[_Request]) -> None:
        """Refuse `requests` and later ones for a backoff, and then restore the last commit."""
        self.is_ready = False
        metrics.RECOVERIES.inc()
        log.error("starting again from the last commit", **redact_exception(error, sqlite3.Error))
        cause = (
            f"its database failed ({error})" if isinstance(error, sqlite3.Error) else "a failure"
        )
        detail = f"The service is recovering after {cause}. Send the request again."
        self._backoff = min(max(_MIN_BACKOFF_SECONDS, 2 * self._backoff), _MAX_BACKOFF_SECONDS)
        deadline = time.monotonic() + self._backoff
        while requests or time.monotonic() < deadline:
            for request in requests:
                if not request.future.done():
                    request.future.set_exception(
                        ProblemError(HTTPStatus.SERVICE_UNAVAILABLE, detail)
                    )
            requests = self._take_requests(_POLL_SECONDS) if time.monotonic() < deadline else []
        self._partition = self._restore_partition()
        self.is_ready = True

    def _restore_partition(self) -> _Partition:
        started_at, engine = time.monotonic(), Engine(self._hooks, self._engine_settings)
        try:
            records = self._store.read_state()
            restore_records(engine, records, time.time())
            self._scorer.restore_texts(self._store.read_texts(), engine)
        except (UnreadableRecordError, sqlite3.DatabaseError) as error:
            raise UserError(
                f"{self._store.path} cannot be read ({error!r}). Restore a backup."
            ) from None
        seconds = round(time.monotonic() - started_at, 2)
        log.info("state restored", records=len(records), seconds=seconds)
        return _Partition(engine)

    def _get_oldest_job_age(self) -> float:
        return max(
            self._scheduler.get_oldest_job_age(), self._scorer.scheduler.get_oldest_call_age()
        )
