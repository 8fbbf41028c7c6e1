"""The texts that wait for a prediction, and the child process that scores them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import structlog

from cj_adapters.http.child_process import ChildProcess
from cj_adapters.service.scoring_queue import ScoringTask
from cj_adapters.service.scoring_scheduler import ScoringScheduler
from cj_adapters.service.settings import WorkerSettings
from cj_adapters.sqlite.store import TextKey
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.engine import Engine
from cj_plugin.engine.prediction_replies import PredictionReply
from cj_plugin.hashing import hash_text
from cj_plugin.plugins.dispatcher import HookDispatcher
from cj_plugin.plugins.manager import load_plugins
from cj_plugin.plugins.predictors import PredictionResult, predict_texts
from cj_plugin.predictions import ScoringRequest
from cj_plugin.state.records import SubmissionRecord

log = structlog.get_logger()


@dataclass(frozen=True, eq=False, slots=True)
class _UnscoredText:
    key: TextKey
    text_hash: str
    character_count: int


class EmbeddedScorer:
    """Keeps the scoring queue and the database's unscored texts in step.

    Failed hook calls are counted in `hooks`. `on_finished` is called, on another thread, whenever
    `collect_replies` has work.
    """

    def __init__(
        self, hooks: HookDispatcher, settings: WorkerSettings, on_finished: Callable[[], None]
    ) -> None:
        self._hooks = hooks
        self._max_characters = settings.buffer_mib * 2**20
        self._process = ChildProcess(settings.hang_timeout)
        self.scheduler: ScoringScheduler[_UnscoredText] = ScoringScheduler(
            self._predict_texts, settings.model_copy(update={"threads": 1}), on_finished
        )
        self._texts: dict[TextKey, _UnscoredText] = {}
        self._character_count = 0
        self._writes: dict[TextKey, ScoringRequest | None] = {}

    @property
    def is_full(self) -> bool:
        return self._character_count >= self._max_characters

    def restore_texts(self, requests: Iterable[ScoringRequest], engine: Engine) -> None:
        """Replace the queue with the stored `requests`, given the restored `engine`."""
        self._texts, self._character_count = {}, 0
        self.scheduler.retain_tasks(self._is_current)
        for request in requests:
            state = engine.get_state(request.assignment_id)
            is_held = state is not None and not state.configuration.created
            if is_held:
                engine.restore_held_request(request)
            self._add_requests([request], is_held)
        self._writes = {}

    def collect_replies(self) -> Iterator[PredictionReply]:
        """Yield the replies of the finished calls, and schedule the erasure of their texts."""
        for task, replies in self.scheduler.collect_replies(self._is_current):
            self._remove_text(task.source.key)
            yield from replies

    def drain_writes(self, changes: ChangeSet) -> dict[TextKey, ScoringRequest | None]:
        """Queue the texts of `changes`, and drop those that it replaces, withdraws or deletes.

        Return the texts to commit with `changes`. None erases one.
        """
        self._add_requests(changes.held_requests, is_held=True)
        has_dropped_texts = self._add_requests(changes.requests, is_held=False)
        for (assignment_id, (record_type, record_id)), record in changes.records.items():
            if record_type is SubmissionRecord:
                text = self._texts.get((assignment_id, str(record_id)))
                if text and text.text_hash != getattr(record, "text_hash", None):
                    self._remove_text(text.key)
                    has_dropped_texts = True
        if has_dropped_texts:
            self.scheduler.retain_tasks(self._is_current)
        writes, self._writes = self._writes, {}
        return writes

    def _is_current(self, text: _UnscoredText) -> bool:
        return self._texts.get(text.key) is text

    def _add_requests(self, requests: Iterable[ScoringRequest], is_held: bool) -> bool:
        """Add each text of `requests`, and return whether any replaced an earlier one.

        With `is_held` they are stored but not queued: the engine requests them at the creation.
        """
        has_replaced = False
        for request in requests:
            for item in request.texts:
                key = request.assignment_id, item.submission_id
                if key in self._texts:
                    self._remove_text(key)
                    has_replaced = True
                text = self._texts[key] = _UnscoredText(key, hash_text(item.text), len(item.text))
                self._character_count += text.character_count
                self._writes[key] = single_request = request.model_copy(update={"texts": (item,)})
                if not is_held:
                    self.scheduler.queue.add_task(ScoringTask(text, single_request))
        return has_replaced

    def _remove_text(self, key: TextKey) -> None:
        self._character_count -= self._texts.pop(key).character_count
        self._writes[key] = None

    def _predict_texts(self, request: ScoringRequest, can_retry: bool) -> PredictionResult:
        result, failure_counts = self._process.call_function(_call_predictors, request, can_retry)
        self._hooks.failure_counts.update(failure_counts)
        if result.predictions is None and not (result.scorer_error or result.named_scores):
            log.warning("texts are not used: install cj-plugin with its `scorer` extra")
        return result


def _call_predictors(
    request: ScoringRequest, can_retry: bool
) -> tuple[PredictionResult, Counter[tuple[str, str]]]:
    """In the child process, return the result for `request`, and the hook failures it caused."""
    hooks = load_plugins()
    hooks.failure_counts.clear()
    return predict_texts(hooks, request, can_retry), hooks.failure_counts
