"""When each assignment is due for an update, and when its timeouts expire."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from cj_plugin.engine.settings import EngineSettings
from cj_plugin.engine.update.snapshot import Timing

_SUBMISSIONS_PER_SCORES_INTERVAL = 1000


@dataclass(slots=True)
class ActivityTimes:
    """One assignment's latest activity, in seconds since the epoch. A restart resets them."""

    changed_at: float
    pending_since: float
    """When an event last had to wait for a submission or for the creation."""
    scoring_since: float
    """When a scoring request or reply last passed."""
    scores_published_at: float = -math.inf

    def build_timing(
        self, settings: EngineSettings, submission_count: int, now: float, force_scores: bool
    ) -> Timing:
        """Return the deadlines of an update at `now`. With `force_scores`, scores are due."""
        size_factor = max(1, submission_count / _SUBMISSIONS_PER_SCORES_INTERVAL)
        scores_due_at = min(
            self.scores_published_at + settings.scores_interval * size_factor,
            self.changed_at + settings.quiet_period,
        )
        return Timing(
            now=now,
            pending_deadline=self.pending_since + settings.pending_timeout,
            prediction_deadline=self.scoring_since + settings.prediction_timeout,
            scores_due_at=-math.inf if force_scores else scores_due_at,
            suggestions_since=now - settings.suggestion_lifetime,
            recheck_at=now + settings.recheck_interval,
        )


class UpdateSchedule:
    """The time of each assignment's next update."""

    def __init__(self) -> None:
        self._due_times: dict[str, float] = {}

    def request_update(self, assignment_id: str, latest_time: float) -> None:
        """Make the assignment due at `latest_time`, unless it is due earlier."""
        if latest_time < self._due_times.get(assignment_id, math.inf):
            self._due_times[assignment_id] = latest_time

    def cancel_update(self, assignment_id: str) -> None:
        """Remove the assignment from the schedule, if it is there."""
        self._due_times.pop(assignment_id, None)

    def get_due_assignments(self, now: float, needs_update: Callable[[str], bool]) -> list[str]:
        """Return the ids due at `now`, earliest first. Drop those that fail `needs_update`."""
        due_ids = [key for key, due_time in self._due_times.items() if due_time <= now]
        for assignment_id in due_ids:
            if not needs_update(assignment_id):
                self.cancel_update(assignment_id)
        return sorted(
            filter(self._due_times.__contains__, due_ids), key=self._due_times.__getitem__
        )
