"""The engine: the assignments of one partition or one event log."""

import math
from collections.abc import Callable, Container
from dataclasses import replace
from functools import partial
from itertools import accumulate, takewhile

from cj_plugin.engine import lifecycle, placement
from cj_plugin.engine.assignment_store import AssignmentStore
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.intake import EventIntake
from cj_plugin.engine.lifecycle import Stage, get_stage
from cj_plugin.engine.prediction_replies import PredictionReply, apply_reply
from cj_plugin.engine.settings import EngineSettings
from cj_plugin.engine.update.criteria import compute_assignment_estimate
from cj_plugin.engine.update.estimation import SamplerCache
from cj_plugin.engine.update.job import Update, UpdateContext, is_stale, record_update, run_update
from cj_plugin.engine.update.snapshot import Snapshot, build_snapshot
from cj_plugin.engine.update.submission_index import SubmissionIndex
from cj_plugin.events import incoming
from cj_plugin.events.decoding import Message, Origin, RejectedError, TransientRejectedError
from cj_plugin.plugins.dispatcher import HookDispatcher
from cj_plugin.policies.working_estimate import WorkingEstimate
from cj_plugin.predictions import ScoringRequest
from cj_plugin.state.assignment import AssignmentState
from cj_plugin.state.records import (
    PlacementRecord,
    ProcessedEventRecord,
    ResultsRequestRecord,
    StateRecord,
)

_MAX_RETRY_DOUBLINGS = 7
"""Draws that never converge are tried again about once an hour, at the default interval."""


class Engine:
    """Applies events and publishes updates, with no I/O, no clock and no environment variables.

    Methods take the time as `now`, in seconds since the epoch, and add their effects to `changes`.
    Call them from one thread. Only the job from `create_update_job` may run on another, one at a
    time for each assignment. If `changes` cannot be stored, discard the engine and restore it.
    """

    def __init__(self, hooks: HookDispatcher, settings: EngineSettings | None = None) -> None:
        self._hooks = hooks
        self._settings = settings or EngineSettings()
        self._store = AssignmentStore()
        self._runtimes, self._schedule = self._store.runtimes, self._store.schedule
        self._intake = EventIntake(self._store, hooks, self._settings)
        self._requires_placement = False

    def __len__(self) -> int:
        return len(self._runtimes)

    def get_state(self, assignment_id: str) -> AssignmentState | None:
        """Return an assignment's state, for reading only, or None if there is none."""
        runtime = self._runtimes.get(assignment_id)
        return runtime.state if runtime else None

    def get_assignment_ids(self) -> list[str]:
        """Return the ids of all assignments that have state, in order of arrival."""
        return list(self._runtimes)

    def get_deletion_markers(self) -> set[str]:
        """Return the hashes of the ids of the assignments that were deleted here, for reading."""
        return self._store.deletion_markers

    def restore_record(self, assignment_id: str, record: StateRecord, now: float) -> None:
        """Restore the latest stored `record` for a key, in any order. Timeouts restart at `now`."""
        runtime = self._runtimes.get(assignment_id) or self._store.add_runtime(assignment_id, now)
        runtime.state.put_record(record)
        runtime.may_have_lost_requests = True
        self._store.mark_changed(runtime, now)

    def restore_deletion_marker(self, marker: str) -> None:
        """Restore `marker`, the hash of a deleted assignment's id."""
        self._store.deletion_markers.add(marker)

    def restore_held_request(self, request: ScoringRequest) -> None:
        """Restore `request`, one of the `held_requests` of a still uncreated assignment."""
        self._store.held_texts.hold_requests([request])

    def apply_message(
        self, message: Message, now: float, changes: ChangeSet, can_retry: bool = False
    ) -> None:
        """Decode `message` and apply its events. See `decode_message` for `can_retry`."""
        for event in self.decode_message(message, now, changes, can_retry):
            self.apply_event(event, now, changes, message.origin)

    def decode_message(
        self, message: Message, now: float, changes: ChangeSet, can_retry: bool = False
    ) -> list[incoming.Event]:
        """Return the events in `message`. One that has none is rejected or counted as ignored.

        With `can_retry`, a `TransientRejectedError` is raised instead of being published.
        """
        try:
            events = self._hooks.decode_event(message)
        except RejectedError as error:
            if can_retry and isinstance(error, TransientRejectedError):
                raise
            self.reject_input(error, message.origin, now, changes)
            return []
        changes.ignored += not events
        return events

    def apply_event(
        self, event: incoming.Event, now: float, changes: ChangeSet, origin: Origin | None = None
    ) -> None:
        """Apply `event`, count it as a duplicate, or reject it with its `origin`."""
        self._intake.apply_event(event, origin or Origin(), now, changes)

    def apply_reply(self, reply: PredictionReply, now: float, changes: ChangeSet) -> bool:
        """Apply the scorer's `reply`. Return False if it was stale or redundant."""
        runtime = self._runtimes.get(reply.assignment_id)
        if runtime is None or not apply_reply(runtime.state, reply, changes):
            return False
        runtime.times.scoring_since = now
        self._store.mark_changed(runtime, now)
        return True

    def reject_input(
        self, error: RejectedError, origin: Origin, now: float, changes: ChangeSet
    ) -> None:
        """Report the input at `origin` as unusable because of `error`."""
        self._intake.report_error(error, origin, now, changes)

    def report_orphans(
        self, now: float, changes: ChangeSet, origin: Origin, at_once: bool = False
    ) -> int:
        """Report, once each, assignments whose creation is overdue, and return their number.

        With `at_once`, every uncreated assignment is overdue. Their events stay pending. The
        number includes the copies that `set_placement` has reported.
        """
        cutoff = math.inf if at_once else now - self._settings.pending_timeout
        runtimes = map(self._runtimes.__getitem__, sorted(self._store.uncreated_ids))
        orphans = [runtime.state for runtime in runtimes if runtime.times.pending_since <= cutoff]
        for state in orphans:
            if lifecycle.ORPHAN_REPORTED not in state.processed_events:
                reason = (
                    f"{len(state.processed_events)} events wait for a cj.assignment-created that "
                    "has not arrived; it must be in the same partition or file as they are"
                )
                error = RejectedError(reason, "subject", {"subject": state.assignment_id})
                self.reject_input(error, origin, now, changes)
                changes.put_record(state, ProcessedEventRecord(lifecycle.ORPHAN_REPORTED))
        copy_ids = {
            assignment_id
            for assignment_id, runtime in self._runtimes.items()
            if placement.get_home_partition(runtime.state) is not None
        }
        return len(copy_ids.union(state.assignment_id for state in orphans))

    def get_due_assignments(self, now: float) -> list[str]:
        """Return the ids of the assignments that need an update, the longest overdue first."""
        return self._schedule.get_due_assignments(now, self._needs_update)

    def take_snapshot(self, assignment_id: str, now: float, scores: bool = False) -> Snapshot:
        """Return a snapshot of an assignment. With `scores`, its update publishes the scores."""
        runtime = self._runtimes[assignment_id]
        index = runtime.submission_index
        if index is None or index.version != runtime.state.index_version:
            index = runtime.submission_index = SubmissionIndex(runtime.state)
        timing = runtime.times.build_timing(self._settings, len(index), now, scores)
        return build_snapshot(runtime.state, index, timing)

    def create_update_job(
        self, assignment_id: str, now: float, scores: bool = False, max_pairs: float = math.inf
    ) -> Callable[[], Update]:
        """Return the job for a snapshot taken at `now`. Pass its result to `publish_update`.

        It answers the first open pair request, and further ones up to `max_pairs` pairs in all.
        """
        runtime = self._runtimes[assignment_id]
        results_requests = tuple(runtime.state.get_records(ResultsRequestRecord).values())
        snapshot = self.take_snapshot(assignment_id, now, scores or bool(results_requests))
        requests = snapshot.open_requests
        totals = accumulate(request.requested_count for request in requests)
        request_count = max(1, len(list(takewhile(lambda total: total <= max_pairs, totals))))
        context = UpdateContext(
            cached_estimate=runtime.cached_estimate,
            results_requests=results_requests,
            has_more_pair_requests=request_count < len(requests),
            split_reason=placement.find_split_reason(runtime.state),
            min_revision=self._settings.min_revision,
        )
        if context.has_more_pair_requests:
            snapshot = replace(snapshot, open_requests=requests[:request_count])
        runtime.has_running_job = True
        runtime.cached_estimate = None  # it is valid only with the samplers that the job changes
        self._schedule.cancel_update(assignment_id)
        return partial(run_update, snapshot, runtime.sampler_cache, self._hooks, context)

    def inspect_assignment(
        self, assignment_id: str, now: float
    ) -> tuple[Snapshot, SamplerCache, WorkingEstimate]:
        """Estimate an assignment without publishing. It must have no job running."""
        snapshot = self.take_snapshot(assignment_id, now)
        cache = self._runtimes[assignment_id].sampler_cache
        return snapshot, cache, compute_assignment_estimate(snapshot, cache, self._hooks)

    def publish_update(self, update: Update, now: float, changes: ChangeSet) -> bool:
        """Publish `update`. Return False if it is stale, in which case another one is due."""
        assignment_id, publication = update.assignment_id, update.publication
        runtime = self._runtimes.get(assignment_id)
        if runtime is None:
            return False
        runtime.cached_estimate, runtime.has_running_job = update.context.cached_estimate, False
        if is_stale(runtime.state, update):
            self._schedule.request_update(assignment_id, now)
            return False
        record_update(runtime.state, update, now, changes)
        is_last = publication.final or update.is_unconverged
        if is_last and get_stage(runtime.state) is Stage.DELETING:
            self._store.erase_assignment(assignment_id, changes)
            return True
        for request in update.answered_requests:
            runtime.oldest_answer_at = min(runtime.oldest_answer_at, request.answered_at)
        runtime.expire_requests(now - self._settings.suggestion_lifetime, changes)
        if update.has_scores:
            runtime.times.scores_published_at = now
        if publication.input_fingerprint != publication.scores_fingerprint:
            quiet_at = runtime.times.changed_at + self._settings.quiet_period
            self._schedule.request_update(assignment_id, quiet_at)
        next_update_at = now if update.context.has_more_pair_requests else update.next_update_at
        if update.is_unconverged and runtime.unconverged_count:
            doublings = min(runtime.unconverged_count, _MAX_RETRY_DOUBLINGS)
            next_update_at = now + self._settings.recheck_interval * 2**doublings
        runtime.unconverged_count = runtime.unconverged_count + 1 if update.is_unconverged else 0
        self._schedule.request_update(assignment_id, next_update_at)
        return True

    def record_failure(self, assignment_id: str, retry_at: float, changes: ChangeSet) -> None:
        """Retry a job that raised at `retry_at`, or complete a deletion that waited for it."""
        if runtime := self._runtimes.get(assignment_id):
            runtime.has_running_job = False
            if get_stage(runtime.state) is Stage.DELETING:
                self._store.erase_assignment(assignment_id, changes)
            else:
                self._schedule.request_update(assignment_id, retry_at)

    def expire_requests(self, now: float, changes: ChangeSet) -> None:
        """Erase the answered pair requests whose suggestions have expired at `now`."""
        for runtime in self._runtimes.values():
            runtime.expire_requests(now - self._settings.suggestion_lifetime, changes)

    def release_idle_samplers(self, now: float) -> int:
        """Release the samplers of idle and final assignments, and return the number still held."""
        for runtime in self._runtimes.values():
            is_idle = now - runtime.times.changed_at > self._settings.idle_timeout
            is_final = runtime.state.publication.final
            can_release = (is_idle or is_final) and not runtime.has_running_job
            if runtime.submission_index is not None and can_release:
                runtime.release_caches()
        return sum(runtime.submission_index is not None for runtime in self._runtimes.values())

    def require_placement(self, shared_markers: Container[str]) -> None:
        """Make this engine one of several, each of which has a partition.

        An assignment's first update then waits for `set_placement` to confirm its placement.
        `shared_markers` holds the deletion markers of all the partitions, and may grow.
        """
        self._requires_placement = True
        self._store.shared_markers = shared_markers

    def set_placement(
        self,
        assignment_id: str,
        record: PlacementRecord,
        origin: Origin,
        now: float,
        changes: ChangeSet,
        revision_floor: int = 0,
    ) -> None:
        """Store an assignment's placement `record`. Report a new copy, with its `origin`.

        If the assignment has never published, its revisions continue from `revision_floor`.
        """
        runtime = self._runtimes[assignment_id]
        state, old_home = runtime.state, placement.get_home_partition(runtime.state)
        if record == state.placement:
            return
        if record.home_partition is not None and old_home is None:
            reason = placement.describe_copy(state, record.home_partition)
            error = RejectedError(reason, "subject", {"subject": assignment_id})
            self.reject_input(error, origin, now, changes)
            changes.put_record(state, ProcessedEventRecord(lifecycle.ORPHAN_REPORTED))
        changes.put_record(state, record)
        if revision_floor and not state.publication.revision and self._can_publish(state):
            changes.put_record(state, state.publication._replace(revision=revision_floor))
        self._store.mark_changed(runtime, now)
        if placement.is_suppressed(state) and get_stage(state) is Stage.DELETING:
            self._store.erase_assignment(assignment_id, changes)  # a copy has no final scores

    def erase_assignment(self, assignment_id: str, changes: ChangeSet) -> None:
        """Erase an assignment at once, because another partition has deleted it."""
        self._store.erase_assignment(assignment_id, changes)

    def _can_publish(self, state: AssignmentState) -> bool:
        if state.publication.revision or not self._requires_placement:
            return True
        record = state.placement
        is_confirmed = record is not None and record.is_confirmed and record.is_announced_as_created
        return is_confirmed and not placement.is_suppressed(state)

    def _needs_update(self, assignment_id: str) -> bool:
        """Return whether an update could publish anything new."""
        state = self._runtimes[assignment_id].state
        last = state.publication
        is_current = last.input_fingerprint == last.scores_fingerprint == state.input_fingerprint
        has_requests = bool(state.open_requests or state.get_records(ResultsRequestRecord))
        has_changes = not is_current or last.recheck or has_requests
        return has_changes and not last.final and self._can_publish(state)
