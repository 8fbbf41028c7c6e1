"""Scheduling of updates on threads, so that a slow one blocks no other work."""

import math
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, Protocol

import structlog
from threadpoolctl import threadpool_limits

from cj_adapters.service import metrics
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.engine import Engine
from cj_plugin.engine.update.job import Update
from cj_plugin.errors import UserError
from cj_plugin.policies.working_estimate import WorkingEstimate
from cj_plugin.runtime.logs import redact_exception
from cj_plugin.state.records import SubmissionRecord

log = structlog.get_logger()

_SHORT_UPDATE_SECONDS = 0.1
"""After this long, an update, which may be compiling, stops counting against the thread limit."""
_SPARE_THREAD_COUNT = 6
"""Additional threads, for the updates that have outlasted `_SHORT_UPDATE_SECONDS`."""
_MAX_SMALL_SUBMISSION_COUNT = 500
"""The most submissions in size class 0."""
_JUDGMENTS_PER_SUBMISSION = 40
"""For the size class, this many judgments count as one submission."""
_BACKLOG_DEFER_TIMEOUT_SECONDS = 10
"""After this long, an update starts despite a backlog, provided that no other is running."""
_RETRY_BACKOFF_SECONDS = 30
_MAX_BACKOFF_SECONDS = 5
_MAX_YIELD_SECONDS = 0.5
"""How long a backlog of pair requests waits for other updates, so that they cannot starve it."""
_MAX_PAIRS_PER_UPDATE = 200
"""Selecting them holds the GIL for about as long as a class's update takes."""


class EnginePartition(Protocol):
    """An engine, and the change set that its transport will commit next."""

    number: int
    engine: Engine
    changes: ChangeSet


class _JobKey(NamedTuple):
    partition_number: int
    assignment_id: str


class _Job(NamedTuple):
    partition: EnginePartition
    future: Future[Update]
    started_at: float
    size_class: int


class UpdateScheduler:
    """Runs updates in the order in which they became due, at most one per assignment at a time.

    Size class 0 is a school class, and each order of magnitude above it is another size class,
    limited to half of `thread_count`. Those large updates run at a low priority. While small ones
    are also running, each is followed by a backoff as long as its own duration, up to
    `_MAX_BACKOFF_SECONDS`. A backlog of pair requests is answered over several updates, each of
    which waits while another class's update runs.

    `on_finished` is called on an update's thread when it has finished.
    """

    def __init__(self, thread_count: int, on_finished: Callable[[], None]) -> None:
        # BLAS threads would busy-wait between calls, and queue a small update behind a large one.
        threadpool_limits(1, "blas")
        self._thread_count = thread_count
        self._on_finished = on_finished
        self._pool = ThreadPoolExecutor(thread_count + _SPARE_THREAD_COUNT, "update")
        self._large_pool = ThreadPoolExecutor(
            thread_count + _SPARE_THREAD_COUNT, "large", _lower_priority
        )
        self._jobs: dict[_JobKey, _Job] = {}
        self._due_since: dict[_JobKey, float] = {}
        self._backoff_until: dict[_JobKey, float] = {}
        self._small_updated_at = 0.0
        self._yielding_until: dict[_JobKey, float] = {}
        """For each backlog of pair requests, when it stops waiting for other updates."""

    def __len__(self) -> int:
        return len(self._jobs)

    def get_oldest_job_age(self) -> float:
        """Return the age of the oldest running update in seconds, or 0. This is thread-safe."""
        now = time.monotonic()
        jobs = list(self._jobs.values())
        return max((now - job.started_at for job in jobs if not job.future.done()), default=0)

    def start_due_updates(
        self, partitions: Iterable[EnginePartition], has_backlog: Callable[[int], bool]
    ) -> None:
        """Start the due updates of `partitions`, as far as threads are free.

        Updates are deferred while `has_backlog(partition.number)`, as they would soon be stale.
        """
        monotonic_now, now = time.monotonic(), time.time()
        due = {
            _JobKey(partition.number, assignment_id): partition
            for partition in partitions
            for assignment_id in partition.engine.get_due_assignments(now)
        }
        self._due_since = {key: self._due_since.get(key, monotonic_now) for key in due}
        self._backoff_until = _remove_expired(self._backoff_until, monotonic_now)
        self._yielding_until = _remove_expired(self._yielding_until, monotonic_now)
        metrics.UPDATES_WAITING.set(len(due))
        short_job_count = sum(
            not job.size_class and monotonic_now - job.started_at < _SHORT_UPDATE_SECONDS
            for job in self._jobs.values()
        )
        jobs_by_size_class = Counter(job.size_class for job in self._jobs.values())
        for key in sorted(due, key=self._due_since.__getitem__):
            if (
                short_job_count >= self._thread_count
                or len(self._jobs) >= self._thread_count + _SPARE_THREAD_COUNT
            ):
                break
            should_defer = (
                self._jobs or monotonic_now - self._due_since[key] < _BACKLOG_DEFER_TIMEOUT_SECONDS
            )
            if (
                key in self._jobs
                or key in self._backoff_until
                or (key in self._yielding_until and jobs_by_size_class[0])
                or (should_defer and has_backlog(key.partition_number))
            ):
                continue
            size_class = _compute_size_class(due[key], key.assignment_id)
            if size_class and jobs_by_size_class[size_class] >= max(1, self._thread_count // 2):
                continue
            try:
                pool = self._large_pool if size_class else self._pool
                engine = due[key].engine
                future = pool.submit(
                    engine.create_update_job(
                        key.assignment_id, now, max_pairs=_MAX_PAIRS_PER_UPDATE
                    )
                )
            except Exception as error:
                self._record_failure(key, due[key], error)
                continue
            future.add_done_callback(lambda _: self._on_finished())
            self._jobs[key] = _Job(due[key], future, monotonic_now, size_class)
            del self._due_since[key]
            short_job_count += not size_class
            jobs_by_size_class[size_class] += 1

    def publish_finished_updates(
        self, partitions: Mapping[int, EnginePartition]
    ) -> list[WorkingEstimate]:
        """Publish the finished updates whose partition is still in `partitions`, keyed by number.

        Return their estimates.
        """
        estimates = []
        for key in [key for key, job in self._jobs.items() if job.future.done()]:
            partition, future, started_at, size_class = self._jobs.pop(key)
            if partitions.get(partition.number) is not partition:
                continue
            if (failure := future.exception()) is not None:
                self._record_failure(key, partition, failure)
                continue
            update = future.result()
            try:
                is_published = partition.engine.publish_update(
                    update, time.time(), partition.changes
                )
            except Exception as error:
                self._record_failure(key, partition, error)
                raise  # the engine may be partially updated
            metrics.UPDATES.labels("published" if is_published else "overtaken").inc()
            seconds = time.monotonic() - started_at
            if update.context.has_more_pair_requests:
                self._yielding_until[key] = time.monotonic() + _MAX_YIELD_SECONDS
            if not size_class:
                self._small_updated_at = time.monotonic()
            elif self._small_updated_at > started_at:
                backoff = min(seconds, _MAX_BACKOFF_SECONDS)
                self._backoff_until[key] = time.monotonic() + backoff
            metrics.observe_update_duration(seconds, is_large=size_class > 0)
            metrics.observe_sampler(update.estimate)
            estimates.append(update.estimate)
        return estimates

    def _record_failure(
        self, key: _JobKey, partition: EnginePartition, error: BaseException
    ) -> None:
        log.error("update failed", partition=partition.number, **redact_exception(error, UserError))
        metrics.UPDATES.labels("failed").inc()
        self._backoff_until[key] = time.monotonic() + _RETRY_BACKOFF_SECONDS
        partition.engine.record_failure(
            key.assignment_id, time.time() + _RETRY_BACKOFF_SECONDS, partition.changes
        )


def _remove_expired(deadlines: dict[_JobKey, float], now: float) -> dict[_JobKey, float]:
    return {key: deadline for key, deadline in deadlines.items() if deadline > now}


def _compute_size_class(partition: EnginePartition, assignment_id: str) -> int:
    """Return 0 for a school class, and one more for each order of magnitude above that."""
    state = partition.engine.get_state(assignment_id)
    assert state is not None
    workload = max(
        1,
        len(state.get_records(SubmissionRecord)),
        len(state.judgments) // _JUDGMENTS_PER_SUBMISSION,
    )
    return max(0, math.ceil(math.log10(workload / _MAX_SMALL_SUBMISSION_COUNT)))


def _lower_priority() -> None:
    if sys.platform == "linux":  # elsewhere, this would lower the whole process
        os.nice(10)
