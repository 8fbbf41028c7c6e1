"""An assignment at one moment, which another thread can read while the state keeps changing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cj_plugin.btl.arrays import BoolArray, FloatArray, IntArray
from cj_plugin.btl.comparisons import Comparisons, JudgmentMetadata
from cj_plugin.engine.update.submission_index import MISSING, WITHDRAWN, SubmissionIndex
from cj_plugin.events.outgoing import PredictionStatus
from cj_plugin.measures.judge_scales import find_dominant_judges
from cj_plugin.measures.weighted_total import MergedJudgments, merge_verdicts
from cj_plugin.state.assignment import AssignmentState
from cj_plugin.state.records import ExclusionRecord, PairRequestRecord, PublicationRecord
from cj_plugin.views import Assignment

JUDGMENT_STATUSES = (
    "counted",
    "retracted",
    "withdrawn",
    "judge-excluded",
    "pending",
    "own-work",
    "duplicate",
    "unknown-criterion",
)
"""Whether a judgment counts, and otherwise the first reason why it does not."""
_UNKNOWN_CRITERION = -1
_MIN_PANEL_COVERAGE = 0.9
"""Judges dominate the total only if the others keep this fraction of its coverage factor. If not,
they dominate only some criteria, which the total would lose with their judgments."""


class Timing(NamedTuple):
    """The times that an update depends on, in seconds since the epoch."""

    now: float
    pending_deadline: float
    """When pending events no longer block a stop."""
    prediction_deadline: float
    scores_due_at: float
    suggestions_since: float
    """Older suggestions have expired."""
    recheck_at: float

    @property
    def are_scores_due(self) -> bool:
        return self.now >= self.scores_due_at


@dataclass(frozen=True)
class Snapshot:
    """Construction copies little; the thread that reads it works out which judgments count.

    With criteria, its judgments are those of the weighted total, until `select_criterion`.
    """

    assignment: Assignment
    submission_index: SubmissionIndex
    timing: Timing
    previous_publication: PublicationRecord
    input_fingerprint: int
    stopping_fingerprint: int
    rows: NDArray[np.void]
    """A copy of `JudgmentTable.rows`."""
    submission_labels: list[str]
    """The id for each submission code in `rows`. The list may grow."""
    judge_ids: tuple[str, ...]
    """The id for each judge code in `rows`."""
    excluded_judges: list[int]
    open_requests: tuple[PairRequestRecord, ...]
    answered_requests: tuple[PairRequestRecord, ...]
    """The unexpired ones, oldest first. Empty unless there are open requests."""
    has_pair_requests: bool
    """Whether a person has an open or unexpired request for pairs."""
    criterion_indices: IntArray | None = None
    """Each row's index into the setting `criteria`, or `_UNKNOWN_CRITERION` if it does not fit the
    setting. None if neither the setting nor a row has a criterion."""
    selected_criterion: int | None = None

    def select_criterion(self, criterion_index: int) -> "Snapshot":
        """Return a snapshot of the judgments on the criterion at `criterion_index` alone."""
        return replace(self, selected_criterion=criterion_index)

    @cached_property
    def judgment_statuses(self) -> IntArray:
        """Each row's index into `JUDGMENT_STATUSES`."""
        lowest_index = np.minimum(*self._pair_indices)
        is_excluded = np.zeros(len(self.judge_ids), bool)
        is_excluded[self.excluded_judges] = True
        reasons = (
            self.rows["retracted"],
            lowest_index == WITHDRAWN,
            is_excluded[self.rows["judge"]],
            lowest_index == MISSING,
            self._find_own_work(),
            self.rows["duplicate"],
            *([] if self.criterion_indices is None else [self.criterion_indices < 0]),
        )
        statuses = np.zeros(len(self.rows), np.intp)
        for status in range(len(reasons), 0, -1):
            statuses[reasons[status - 1]] = status
        return statuses

    @cached_property
    def comparisons(self) -> Comparisons:
        """The human judgments that count."""
        if self._is_total:
            return self._human_total.comparisons
        return self._select_comparisons(self._is_human)

    @cached_property
    def judgment_metadata(self) -> JudgmentMetadata:
        """The sides and durations of `comparisons`."""
        if self._is_total:
            total = self._human_total
            return JudgmentMetadata(self.judge_ids, total.left, total.seconds)
        left, seconds = (self.rows[name][self._is_human] for name in ("left", "seconds"))
        return JudgmentMetadata(self.judge_ids, left, seconds)

    @cached_property
    def dominant_judges(self) -> list[int]:
        judges = find_dominant_judges(self.comparisons)
        if judges and self._is_total:
            coverage = self._merge_rows(self._exclude_judges(judges)).coverage_factor
            if coverage < _MIN_PANEL_COVERAGE * self._human_total.coverage_factor:
                return []
        return judges

    @cached_property
    def panel_comparisons(self) -> Comparisons:
        """`comparisons` without those of the dominant judges."""
        if not self.dominant_judges:
            return self.comparisons
        if self._is_total:
            return self._panel_total.comparisons
        return self.comparisons[~np.isin(self.comparisons.judge, self.dominant_judges)]

    @property
    def coverage_factor(self) -> float:
        """The factor, at most 1, by which unevenly judged criteria lower the reliability."""
        return self._panel_total.coverage_factor if self._is_total else 1.0

    def label_human_judgments(self) -> IntArray:
        """Return each row's index into `comparisons`, or −1. Only a total's rows share indices."""
        labels = np.full(len(self.rows), -1)
        labels[self._is_human] = (
            self._human_total.judgment_indices if self._is_total else range(len(self.comparisons))
        )
        return labels

    @property
    def machine_judgment_count(self) -> int:
        if self.criterion_indices is None:
            return self._status_counts["counted"] - len(self.comparisons)
        return len(self._select_judgments(self._is_selected & ~self._is_human)[0])

    def select_predictor_judgments(self) -> dict[str, tuple[Comparisons, IntArray]]:
        """Return the judgments and sides of each machine judge and dominant judge, by id."""
        masks = {
            self.judge_ids[judge]: self._is_selected & (self.rows["judge"] == judge)
            for judge in self._machine_judges + self.dominant_judges
        }
        return {
            judge_id: self._select_judgments(mask)
            for judge_id, mask in sorted(masks.items())
            if mask.any()
        }

    @property
    def pending_event_count(self) -> int:
        return self._status_counts["pending"] + self.submission_index.unadded_count

    @property
    def uncounted_judgments(self) -> Mapping[str, int]:
        counts = self._status_counts.items()
        return {status: n for status, n in counts if n and status not in ("counted", "pending")}

    @property
    def prediction_counts(self) -> Mapping[PredictionStatus, int]:
        counts = self.submission_index.predictions.status_counts.items()
        return {self.resolve_status(status): count for status, count in counts}

    @property
    def awaits_events(self) -> bool:
        return self.pending_event_count > 0 and self.timing.now < self.timing.pending_deadline

    @property
    def awaits_predictions(self) -> bool:
        return "pending" in self.prediction_counts

    @property
    def is_stop_active(self) -> bool:
        previous = self.previous_publication
        return previous.stop and previous.stopping_fingerprint == self.stopping_fingerprint

    def resolve_status(self, status: PredictionStatus) -> PredictionStatus:
        """Return `status`, or `timed-out` for a pending prediction that is past its deadline."""
        is_late = status == "pending" and self.timing.now >= self.timing.prediction_deadline
        return "timed-out" if is_late else status

    @cached_property
    def _machine_judges(self) -> list[int]:
        machine_ids = set(self.assignment.settings.machine_judges)
        return [self.judge_ids.index(i) for i in machine_ids if i in self.judge_ids]

    @property
    def _is_total(self) -> bool:
        return self.selected_criterion is None and bool(self.assignment.settings.criteria)

    @cached_property
    def _criterion_weights(self) -> FloatArray:
        """Scaled to a maximum of 1, so that their squares are neither 0 nor infinite."""
        weights = np.array([criterion.weight for criterion in self.assignment.settings.criteria])
        scaled: FloatArray = weights / weights.max()
        return scaled

    @cached_property
    def _is_selected(self) -> BoolArray:
        """Whether each row counts, for the selected criterion or for the total."""
        is_selected: BoolArray = self.judgment_statuses == 0
        if self._is_total:
            is_selected &= self._criterion_weights[self.criterion_indices] > 0
        elif self.selected_criterion is not None:
            is_selected &= self.criterion_indices == self.selected_criterion
        return is_selected

    @cached_property
    def _is_human(self) -> BoolArray:
        """Whether each row is selected, and is not a machine's."""
        is_human = self._is_selected.copy()
        for judge in self._machine_judges:
            is_human &= self.rows["judge"] != judge
        return is_human

    @cached_property
    def _human_total(self) -> MergedJudgments:
        return self._merge_rows(self._is_human)

    @cached_property
    def _panel_total(self) -> MergedJudgments:
        if not self.dominant_judges:
            return self._human_total
        return self._merge_rows(self._exclude_judges(self.dominant_judges))

    def _exclude_judges(self, judges: list[int]) -> BoolArray:
        return self._is_human & ~np.isin(self.rows["judge"], judges)

    def _merge_rows(self, mask: BoolArray) -> MergedJudgments:
        assert self.criterion_indices is not None
        return merge_verdicts(
            self._select_comparisons(mask),
            self.criterion_indices[mask],
            self._criterion_weights,
            self.rows["left"][mask],
            self.rows["seconds"][mask],
        )

    def _select_judgments(self, mask: BoolArray) -> tuple[Comparisons, IntArray]:
        """Return the judgments that the rows in `mask` make, and their sides."""
        if self._is_total:
            return self._merge_rows(mask)[:2]
        return self._select_comparisons(mask), self.rows["left"][mask]

    def _select_comparisons(self, mask: BoolArray) -> Comparisons:
        winner, loser = self._pair_indices
        return Comparisons(
            len(self.submission_index.ids),
            winner[mask],
            loser[mask],
            1 - 0.5 * self.rows["tie"][mask],
            self.rows["judge"][mask],
        )

    @cached_property
    def _pair_indices(self) -> tuple[IntArray, IntArray]:
        """Each row's winner and loser, as indices or `MISSING` or `WITHDRAWN`."""
        indices = self.submission_index.look_up_indices(self.submission_labels)
        return indices[self.rows["winner"]], indices[self.rows["loser"]]

    @cached_property
    def _status_counts(self) -> dict[str, int]:
        counts = np.bincount(self.judgment_statuses, minlength=len(JUDGMENT_STATUSES)).tolist()
        return dict(zip(JUDGMENT_STATUSES, counts, strict=True))

    def _find_own_work(self) -> BoolArray:
        """Return whether each row's judge is an author of either submission."""
        indices_by_author = self.submission_index.indices_by_author
        submission_count = len(self.submission_index.ids)
        own_codes = [
            judge * submission_count + index
            for judge, judge_id in enumerate(self.judge_ids if indices_by_author else ())
            for index in indices_by_author.get(judge_id, ())
        ]
        if not own_codes:
            return np.zeros(len(self.rows), bool)
        offsets = self.rows["judge"].astype(np.int64) * submission_count
        winner, loser = self._pair_indices
        return np.isin(offsets + winner, own_codes) | np.isin(offsets + loser, own_codes)


def build_assignment_view(state: AssignmentState) -> Assignment:
    """Return the hooks' view of `state`, with its own copy of the mutable JSON metadata."""
    settings = state.settings
    if isinstance(settings.metadata, dict | list):
        settings = settings.model_copy(deep=True)
    return Assignment(state.assignment_id, settings, state.configuration.closed)


def build_snapshot(state: AssignmentState, index: SubmissionIndex, timing: Timing) -> Snapshot:
    """Return a snapshot of `state`, whose current submissions `index` holds."""
    table, judge_codes = state.judgments, state.judgments.judges.codes
    answered_requests = [
        request
        for request in (
            state.get_records(PairRequestRecord).values() if state.open_requests else ()
        )
        if request.pairs and request.answered_at >= timing.suggestions_since
    ]
    excluded_ids = state.get_records(ExclusionRecord)
    return Snapshot(
        assignment=build_assignment_view(state),
        submission_index=index,
        timing=timing,
        previous_publication=state.publication,
        input_fingerprint=state.input_fingerprint,
        stopping_fingerprint=state.stopping_fingerprint,
        rows=table.copy_rows(),
        submission_labels=table.submissions.labels,
        judge_ids=tuple(table.judges.labels),
        excluded_judges=[judge_codes[i] for i in excluded_ids if i in judge_codes],
        open_requests=tuple(state.open_requests.values()),
        answered_requests=tuple(sorted(answered_requests, key=lambda r: r.answered_at)),
        has_pair_requests=any(
            request.judge_id not in state.settings.machine_judges
            for request in state.get_records(PairRequestRecord).values()
        ),
        criterion_indices=_index_criteria(state),
    )


def _index_criteria(state: AssignmentState) -> IntArray | None:
    """Return the value of `Snapshot.criterion_indices` for `state`."""
    table, criteria = state.judgments, state.settings.criteria
    if not (criteria or table.criteria.labels):
        return None
    indices = {criterion.name: index for index, criterion in enumerate(criteria)}
    by_code = [indices.get(name, _UNKNOWN_CRITERION) for name in table.criteria.labels]
    by_code.append(_UNKNOWN_CRITERION if criteria else 0)  # at the index `NO_CRITERION`
    return np.array(by_code, np.int8)[table.copy_criterion_codes()]
