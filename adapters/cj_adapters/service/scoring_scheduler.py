"""Scheduling of scorer calls on threads: batches, retries, and texts that must run alone."""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Generic, TypeVar

import structlog

from cj_adapters.service import metrics
from cj_adapters.service.scoring_queue import (
    RoundRobinQueue,
    ScoringTask,
    create_retry_tasks,
    merge_tasks,
)
from cj_adapters.service.settings import WorkerSettings
from cj_plugin.engine.prediction_replies import PredictionReply, build_replies
from cj_plugin.errors import UserError
from cj_plugin.plugins.predictors import PredictionResult
from cj_plugin.predictions import ScoringRequest
from cj_plugin.runtime.logs import redact_exception

log = structlog.get_logger()

SourceT = TypeVar("SourceT")


@dataclass(frozen=True, eq=False, slots=True)
class _ScorerCall(Generic[SourceT]):
    tasks: list[ScoringTask[SourceT]]
    future: Future[PredictionResult]
    started_at: float


class ScoringScheduler(Generic[SourceT]):
    """Runs `predict(request, can_retry)` for the tasks in `queue`. Call it from one thread.

    `on_finished` is called on a pool thread whenever a call ends.
    """

    def __init__(
        self,
        predict: Callable[[ScoringRequest, bool], PredictionResult],
        settings: WorkerSettings,
        on_finished: Callable[[], None] = lambda: None,
    ) -> None:
        self.queue: RoundRobinQueue[SourceT] = RoundRobinQueue()
        self._predict = predict
        self._settings = settings
        self._on_finished = on_finished
        self._pool = ThreadPoolExecutor(settings.threads, "score")
        self._calls: list[_ScorerCall[SourceT]] = []
        self._next_batch: list[ScoringTask[SourceT]] = []

    def __len__(self) -> int:
        return len(self._calls)

    def get_running_tasks(self) -> list[ScoringTask[SourceT]]:
        """Return the tasks of the calls that `collect_replies` has not yet returned."""
        return [task for call in self._calls for task in call.tasks]

    def get_oldest_call_age(self) -> float:
        """Return the age of the oldest running call in seconds, or 0. This is thread-safe."""
        now, calls = time.monotonic(), list(self._calls)
        return max((now - call.started_at for call in calls if not call.future.done()), default=0)

    def wait_for_call(self, timeout: float) -> None:
        """Block until any call has ended, or for `timeout` seconds."""
        wait([call.future for call in self._calls], timeout, FIRST_COMPLETED)

    def retain_tasks(self, predicate: Callable[[SourceT], bool]) -> None:
        """Keep only the waiting tasks whose source satisfies `predicate`."""
        self.queue.retain_tasks(predicate)
        self._next_batch = [task for task in self._next_batch if predicate(task.source)]

    def start_calls(
        self,
        before_start: Callable[[list[ScoringTask[SourceT]]], None] = lambda _: None,
        has_capacity: Callable[[list[ScoringTask[SourceT]]], bool] = lambda _: True,
    ) -> None:
        """Start a call on each free thread, while `has_capacity(tasks that would be running)`.

        `before_start` gets the new tasks first. An isolated task runs with no other call.
        """
        running_tasks = self.get_running_tasks()
        batches: list[list[ScoringTask[SourceT]]] = []
        while len(self) + len(batches) < self._settings.threads and has_capacity(running_tasks):
            batch = self._next_batch = self._next_batch or self.queue.pop_batch(time.monotonic())
            is_blocked = running_tasks and any(
                task.isolated_index is not None for task in (*running_tasks, *batch)
            )
            if not batch or is_blocked:
                break
            batches.append(batch)
            running_tasks += batch
            self._next_batch = []
        metrics.SCORING_QUEUE.set(self.queue.text_count)
        if batches:
            before_start([task for batch in batches for task in batch])
        for batch in batches:
            future = self._pool.submit(self._predict, merge_tasks(batch), self._can_retry(batch[0]))
            self._calls.append(_ScorerCall(batch, future, time.monotonic()))
            future.add_done_callback(lambda _: self._on_finished())

    def collect_replies(
        self, is_current: Callable[[SourceT], bool] = lambda _: True
    ) -> list[tuple[ScoringTask[SourceT], list[PredictionReply]]]:
        """Return each finished task with its replies, and queue the retries of failed ones.

        A task is discarded unless `is_current(task.source)`.
        """
        answered = []
        for call in [call for call in self._calls if call.future.done()]:
            self._calls.remove(call)
            metrics.SCORING_SECONDS.observe(time.monotonic() - call.started_at)
            result = PredictionResult() if call.future.exception() else call.future.result()
            if error := call.future.exception() or result.scorer_error:
                attempt = call.tasks[0].failure_count + 1
                log.warning("scoring failed", attempt=attempt, **redact_exception(error, UserError))
            for task in (task for task in call.tasks if is_current(task.source)):
                if error and self._can_retry(task):
                    self._queue_retries(task)
                else:
                    answered.append((task, build_counted_replies(task.request, result)))
        return answered

    def _can_retry(self, task: ScoringTask[SourceT]) -> bool:
        return task.failure_count + 1 < self._settings.attempts

    def _queue_retries(self, task: ScoringTask[SourceT]) -> None:
        metrics.TEXTS.labels("retried").inc(len(task.request.texts))
        delay = self._settings.retry_delay * 2**task.failure_count
        for retry in create_retry_tasks(task, time.monotonic() + delay):
            self.queue.add_task(retry)


def build_counted_replies(
    request: ScoringRequest, result: PredictionResult
) -> list[PredictionReply]:
    """Return the reply to each text of `request`, and add them to `cj_texts_total`."""
    replies = build_replies(request, result.predictions, result.named_scores)
    for reply in replies:
        metrics.TEXTS.labels("failed" if reply.prediction.score is None else "predicted").inc()
    return replies
