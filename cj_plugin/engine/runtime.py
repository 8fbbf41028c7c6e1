"""What the engine keeps in memory for one assignment, beside its state."""

import math
from dataclasses import dataclass, field

from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.schedule import ActivityTimes
from cj_plugin.engine.update.estimation import SamplerCache
from cj_plugin.engine.update.job import CachedEstimate
from cj_plugin.engine.update.submission_index import SubmissionIndex
from cj_plugin.state.assignment import AssignmentState
from cj_plugin.state.records import PairRequestRecord, ProcessedEventRecord


@dataclass(slots=True)
class AssignmentRuntime:
    """An assignment's state, with the timers and caches that a restart may lose."""

    state: AssignmentState
    times: ActivityTimes
    submission_index: SubmissionIndex | None = None
    sampler_cache: SamplerCache = field(default_factory=SamplerCache)
    cached_estimate: CachedEstimate | None = None
    has_running_job: bool = False
    unconverged_count: int = 0
    """The number of consecutive updates whose draws were not good enough for final scores."""
    may_have_lost_requests: bool = False
    """Whether a scoring request has timed out, or was made before a restart."""
    oldest_answer_at: float = -math.inf
    """A lower bound on the `answered_at` of the answered pair requests in `state`."""

    def release_caches(self) -> None:
        """Release the samplers, and the last estimate unless a recheck will need it."""
        publication = self.state.publication
        if publication.recheck and not publication.final and self.cached_estimate:
            self.sampler_cache = SamplerCache(models=self.sampler_cache.models)
        else:
            self.sampler_cache, self.cached_estimate = SamplerCache(), None
        self.submission_index = None

    def expire_requests(self, cutoff: float, changes: ChangeSet) -> None:
        """Reduce each pair request answered before `cutoff` to what identifies its duplicates."""
        if self.oldest_answer_at >= cutoff:
            return
        state, self.oldest_answer_at = self.state, math.inf
        for request in list(state.get_records(PairRequestRecord).values()):
            if request.pairs is None:
                continue
            if request.answered_at >= cutoff:
                self.oldest_answer_at = min(self.oldest_answer_at, request.answered_at)
            else:
                content_hash = state.processed_events[request.event_hash]
                changes.remove_record(state, request)
                changes.put_record(state, ProcessedEventRecord(request.event_hash, content_hash))
