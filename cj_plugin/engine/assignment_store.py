"""An engine's assignments in memory, from their first event to their erasure."""

from collections.abc import Container

from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.held_texts import HeldTexts
from cj_plugin.engine.runtime import AssignmentRuntime
from cj_plugin.engine.schedule import ActivityTimes, UpdateSchedule
from cj_plugin.hashing import hash_text
from cj_plugin.state.assignment import AssignmentState
from cj_plugin.state.records import get_record_key


class AssignmentStore:
    """The runtimes by assignment id, and the indices that must stay consistent with them."""

    def __init__(self) -> None:
        self.runtimes: dict[str, AssignmentRuntime] = {}
        self.uncreated_ids: set[str] = set()
        self.schedule = UpdateSchedule()
        self.held_texts = HeldTexts()
        self.deletion_markers: set[str] = set()
        self.shared_markers: Container[str] = ()
        """The deletion markers of other engines."""

    def is_deleted(self, assignment_id: str) -> bool:
        """Return whether this engine or another has erased the assignment."""
        marker = hash_text(assignment_id)
        return marker in self.deletion_markers or marker in self.shared_markers

    def add_runtime(self, assignment_id: str, now: float) -> AssignmentRuntime:
        """Add an assignment without records, whose timeouts start at `now`."""
        runtime = AssignmentRuntime(AssignmentState(assignment_id), ActivityTimes(now, now, now))
        self.runtimes[assignment_id] = runtime
        return runtime

    def mark_changed(self, runtime: AssignmentRuntime, now: float) -> None:
        """Record that `runtime` changed at `now`, and make it due if it is created."""
        assignment_id = runtime.state.assignment_id
        runtime.times.changed_at = now
        if runtime.state.configuration.created:
            self.uncreated_ids.discard(assignment_id)
            self.schedule.request_update(assignment_id, now)
        else:
            self.uncreated_ids.add(assignment_id)

    def erase_assignment(self, assignment_id: str, changes: ChangeSet) -> None:
        """Discard an assignment, and store the marker that keeps its id from being used again."""
        marker = hash_text(assignment_id)
        self.deletion_markers.add(marker)
        changes.markers.append(marker)
        self.discard_assignment(assignment_id, changes)

    def discard_assignment(self, assignment_id: str, changes: ChangeSet) -> None:
        """Remove an assignment's records, texts and unsent scoring requests."""
        for requests in changes.requests, changes.held_requests:
            requests[:] = [r for r in requests if r.assignment_id != assignment_id]
        changes.placement_changes.append(assignment_id)
        self.uncreated_ids.discard(assignment_id)
        self.schedule.cancel_update(assignment_id)
        self.held_texts.pop_texts(assignment_id)
        if runtime := self.runtimes.pop(assignment_id, None):
            for record in runtime.state:
                changes.records[assignment_id, get_record_key(record)] = None
