"""The scoring worker's queue, which schedules assignments round-robin."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from cj_plugin.predictions import ScoringRequest

SourceT = TypeVar("SourceT")

MAX_BATCH_SIZE = 16
"""Texts per scorer call. It bounds how long one assignment can delay the next."""


@dataclass(frozen=True, slots=True)
class ScoringTask(Generic[SourceT]):
    """Texts to score, from the monotonic time `not_before`. `source` is their input record."""

    source: SourceT
    request: ScoringRequest
    failure_count: int = 0
    not_before: float = 0.0
    isolated_index: int | None = None
    """The index in `source` of this task's only text, if no other text may be scored with it."""


def merge_tasks(tasks: list[ScoringTask[SourceT]]) -> ScoringRequest:
    """Return one request with the texts of all `tasks`, which must share their other fields."""
    texts = tuple(item for task in tasks for item in task.request.texts)
    return tasks[0].request.model_copy(update={"texts": texts})


def create_retry_tasks(task: ScoringTask[SourceT], not_before: float) -> list[ScoringTask[SourceT]]:
    """Split a failed `task` into one per text, so that an invalid text cannot fail the others."""
    retry = replace(task, failure_count=task.failure_count + 1, not_before=not_before)
    return [
        replace(retry, request=task.request.model_copy(update={"texts": (item,)}))
        for item in task.request.texts
    ]


class RoundRobinQueue(Generic[SourceT]):
    """Yields a batch of up to `MAX_BATCH_SIZE` texts from each assignment in rotation."""

    def __init__(self) -> None:
        self.text_count = 0
        self._queues: dict[str, deque[ScoringTask[SourceT]]] = {}

    def add_task(self, task: ScoringTask[SourceT]) -> None:
        """Append `task` to its assignment's queue."""
        self._queues.setdefault(task.request.assignment_id, deque()).append(task)
        self.text_count += len(task.request.texts)

    def retain_tasks(self, predicate: Callable[[SourceT], bool]) -> None:
        """Keep only the tasks whose source satisfies `predicate`."""
        tasks = [
            queued
            for queue in self._queues.values()
            for queued in queue
            if predicate(queued.source)
        ]
        self.text_count, self._queues = 0, {}
        for task in tasks:
            self.add_task(task)

    def pop_batch(self, now: float) -> list[ScoringTask[SourceT]]:
        """Remove and return the next batch, which is empty if no task is due at `now`."""
        assignment_id = next(
            (key for key, queue in self._queues.items() if queue[0].not_before <= now), None
        )
        if assignment_id is None:
            return []
        queue = self._queues.pop(assignment_id)
        batch = [queue.popleft()]
        while queue and _can_join_batch(batch, queue[0]):
            batch.append(queue.popleft())
        if queue:
            self._queues[assignment_id] = queue
        self.text_count -= sum(len(task.request.texts) for task in batch)
        return batch


def _can_join_batch(batch: list[ScoringTask[SourceT]], task: ScoringTask[SourceT]) -> bool:
    submission_ids = [
        item.submission_id for queued in (*batch, task) for item in queued.request.texts
    ]
    batch_settings, task_settings = (
        queued.request.model_copy(update={"texts": ()}) for queued in (batch[0], task)
    )
    # Predictions are keyed by submission id, so a batch must not hold two versions of a text.
    has_capacity = len(set(submission_ids)) == len(submission_ids) <= MAX_BATCH_SIZE
    return (
        has_capacity
        and batch_settings == task_settings
        and not (batch[0].failure_count or task.failure_count)
        and batch[0].isolated_index is task.isolated_index is None
    )
