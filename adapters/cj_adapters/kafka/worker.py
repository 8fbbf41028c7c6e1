"""The scoring worker's poll loop: read ahead, score round-robin, reply, purge."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import Any

import structlog
from kafka import TopicPartition

from cj_adapters.kafka import erasure, scoring_codec, topics
from cj_adapters.kafka.client.consumer_group import GroupMember, Offsets
from cj_adapters.kafka.client.transactions import Record
from cj_adapters.kafka.interruptions import MAX_RUNNING_REQUESTS, CallKey, InterruptionCounts
from cj_adapters.kafka.settings import KafkaSettings
from cj_adapters.service import metrics
from cj_adapters.service.scoring_queue import RoundRobinQueue, ScoringTask
from cj_adapters.service.scoring_scheduler import ScoringScheduler, build_counted_replies
from cj_adapters.service.settings import WorkerSettings
from cj_plugin.engine.prediction_replies import PredictionReply
from cj_plugin.errors import UserError
from cj_plugin.hashing import hash_text
from cj_plugin.plugins.manager import load_plugins
from cj_plugin.plugins.predictors import (
    PROBE_REQUEST,
    PredictionResult,
    check_named_predictors,
    predict_texts,
)
from cj_plugin.predictions import ScoringRequest
from cj_plugin.runtime.settings import load_settings
from cj_plugin.state import codec

log = structlog.get_logger()

_COMMIT_INTERVAL_SECONDS = 0.1


@dataclass(eq=False, slots=True)
class _RequestRecord:
    """A request's record, which stays uncommitted until each of its texts is answered."""

    handler: "PendingRequests"
    offset: int
    reply_partition: int
    byte_count: int
    unanswered_count: int


_Task = ScoringTask[_RequestRecord]


class PendingRequests:
    """The worker's `PartitionHandler`: a partition's unanswered requests and unsent replies."""

    has_restored_state = True
    """Only expiry removes requests that were never committed, so a missing offset is reported."""

    def __init__(
        self, tp: TopicPartition, replies_topic: str, queue: RoundRobinQueue[_RequestRecord]
    ) -> None:
        self.tp = tp
        self.unanswered_records: dict[int, _RequestRecord] = {}
        """By offset, in ascending order."""
        self.byte_count = 0
        self.replies: list[Record] = []
        self.interruptions = InterruptionCounts()
        self._replies_topic = replies_topic
        self._queue = queue

    def handle_records(self, topic: str, records: Sequence[Any]) -> None:
        """Decode `records`, and add scoring tasks for each to the queue."""
        for record in records:
            if record.key == erasure.SEGMENT_ROLL_KEY:
                continue
            try:
                request, reply_partition = scoring_codec.decode_request(record.value)
            except codec.DECODING_ERRORS:
                log.error(
                    "a request cannot be read", partition=self.tp.partition, offset=record.offset
                )
                continue
            source = _RequestRecord(
                self, record.offset, reply_partition, len(record.value), len(request.texts)
            )
            self.unanswered_records[record.offset] = source
            self.byte_count += source.byte_count
            if self.interruptions.is_over_limit(CallKey(record.offset)):
                self._isolate_texts(source, request)
            else:
                self._queue.add_task(ScoringTask(source, request))

    def report_loss(self, topic: str, offset: int, reason: str) -> None:
        """Do nothing: the loss is logged, and the service reports its texts as `timed-out`."""

    def add_replies(self, source: _RequestRecord, replies: list[PredictionReply]) -> None:
        """Buffer `replies`, and release the record `source` once all of its texts are answered."""
        for reply in replies:
            key, value = hash_text(reply.assignment_id).encode(), scoring_codec.encode_reply(reply)
            self.replies.append(
                Record(self._replies_topic, value, key, partition=source.reply_partition)
            )
        source.unanswered_count -= len(replies)
        if not source.unanswered_count:
            self.unanswered_records.pop(source.offset, None)
            self.byte_count -= source.byte_count
            self.interruptions.discard_harmless(source.offset)

    def _isolate_texts(self, source: _RequestRecord, request: ScoringRequest) -> None:
        """Queue each text of `request` to run alone, or fail it if that has killed the worker."""
        for index, item in enumerate(request.texts):
            single_request = request.model_copy(update={"texts": (item,)})
            if not self.interruptions.is_over_limit(CallKey(source.offset, index)):
                self._queue.add_task(ScoringTask(source, single_request, isolated_index=index))
                continue
            log.error(
                "a text kills the worker, and is reported as failed",
                partition=self.tp.partition,
                offset=source.offset,
                text_index=index,
            )
            self.add_replies(source, build_counted_replies(single_request, PredictionResult()))


class ScoringWorker:
    """The `Service` that `cj-plugin worker` runs."""

    name = "worker"
    topic_roles = topics.WORKER_ROLES

    def __init__(self, settings: KafkaSettings) -> None:
        self.input_topics = (settings.topics.requests,)
        self._settings = settings
        self._worker_settings = load_settings(WorkerSettings)
        self._hooks = load_plugins()
        self._scheduler: ScoringScheduler[_RequestRecord] = ScoringScheduler(
            partial(predict_texts, self._hooks), self._worker_settings
        )
        self._handlers: set[PendingRequests] = set()
        self._model_load_started_at = math.inf
        self._committed_at = 0.0
        self._answered_offsets: Offsets = {}
        metrics.register_collectors(self._hooks, self._scheduler.get_oldest_call_age)

    def prepare_loop(self, request_partition_count: int) -> None:
        """Load the model and start the purge thread, before the worker joins the group.

        Raise a `UserError` if there is no predictor, since every text would then fail.
        """
        self._model_load_started_at = time.monotonic()
        has_named_predictor = check_named_predictors(self._hooks)
        scorer_names = self._hooks.get_plugin_names("cj_predict_scores")
        has_other_scorer = any(name != "scorer" for name in scorer_names)
        # The probe loads the bundled model, so it runs even if there is a named predictor.
        has_scorer = has_other_scorer or self._hooks.predict_scores(PROBE_REQUEST) is not None
        if not (has_scorer or has_named_predictor):
            raise UserError(
                "The worker has no scorer. Install cj-plugin with its `scorer` extra, or a "
                "plugin that implements cj_predict_scores."
            )
        self._model_load_started_at = math.inf
        erasure.start_request_purging(
            self._settings, self._worker_settings.purge_interval, lambda: self._answered_offsets
        )

    def is_hung(self) -> bool:
        """Return whether a scorer call or the model's loading has exceeded the hang timeout."""
        load_age = time.monotonic() - self._model_load_started_at
        call_age = self._scheduler.get_oldest_call_age()
        return max(load_age, call_age) > self._worker_settings.hang_timeout

    def load_partition(self, number: int, cancelled: Event) -> PendingRequests:
        """Return an empty handler for partition `number`: offsets are the worker's only state."""
        names = self._settings.topics
        tp = TopicPartition(names.requests, number)
        return PendingRequests(tp, names.replies, self._scheduler.queue)

    def run_iteration(self, member: GroupMember[PendingRequests]) -> None:
        """Poll `member` once, finish and start scorer calls, and commit if that is due."""
        self._scheduler.wait_for_call(0.05)
        member.poll_records(0 if self._scheduler else 0.1)
        handlers = set(member.handlers.values())
        if self._handlers - handlers:
            self._scheduler.retain_tasks(lambda source: source.handler in handlers)
        for handler in handlers - self._handlers:  # its first records come with the next poll
            handler.interruptions = InterruptionCounts(member.committed_metadata[handler.tp])
        self._handlers = handlers
        for task, replies in self._scheduler.collect_replies(lambda s: s.handler in handlers):
            task.source.handler.add_replies(task.source, replies)
        buffered_bytes = sum(handler.byte_count for handler in handlers)
        member.set_paused(buffered_bytes > self._worker_settings.buffer_mib * 2**20)
        if member.can_commit:
            # A call may kill the process, so it is committed before it starts.
            self._scheduler.start_calls(partial(self.commit_changes, member), _has_capacity)
            if time.monotonic() - self._committed_at > _COMMIT_INTERVAL_SECONDS:
                self.commit_changes(member)

    def commit_changes(
        self, member: GroupMember[PendingRequests], starting_tasks: Sequence[_Task] = ()
    ) -> None:
        """Commit the replies, and the offsets up to each partition's first unanswered request.

        The running tasks and `starting_tasks` count as interrupted until a later commit.
        """
        handlers = member.handlers.values()
        running_keys: dict[PendingRequests, list[CallKey]] = defaultdict(list)
        for task in (*self._scheduler.get_running_tasks(), *starting_tasks):
            source = task.source
            running_keys[source.handler].append(CallKey(source.offset, task.isolated_index))
        member.commit_records(
            {handler.tp.partition: handler.replies for handler in handlers},
            {
                handler.tp: next(iter(handler.unanswered_records))
                for handler in handlers
                if handler.unanswered_records
            },
            {
                handler.tp: handler.interruptions.format_metadata(
                    member.committed_offsets[handler.tp], running_keys[handler]
                )
                for handler in handlers
            },
        )
        for handler in handlers:
            handler.replies = []
        self._committed_at = time.monotonic()
        self._answered_offsets = dict(member.committed_offsets)


def _has_capacity(running_tasks: list[_Task]) -> bool:
    task_counts = Counter(task.source.handler for task in running_tasks)
    return max(task_counts.values(), default=0) < MAX_RUNNING_REQUESTS
