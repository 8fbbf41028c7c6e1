"""Finding the submissions in events by name, and setting their fields."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from cj_plugin import limits
from cj_plugin.errors import UserError
from cj_plugin.events import incoming
from cj_plugin.io.tables import fold_text

_FILE_SUFFIXES = (".txt", ".docx", ".pdf", ".doc", ".odt")


class SubmissionKey(NamedTuple):
    """Identifies a submission among several assignments."""

    assignment_id: str
    submission_id: str


class SubmissionResolver:
    """Resolves ids, file names and students' names to the submissions that `events` add."""

    def __init__(self, events: Iterable[incoming.Event]) -> None:
        self.submissions: dict[SubmissionKey, incoming.Submission] = {}
        for event in events:
            for submission in get_added_submissions(event):
                self.submissions[SubmissionKey(event.subject, submission.submission_id)] = (
                    submission
                )
        self._assignment_names = {
            assignment_id: _normalize_name(assignment_id)
            for assignment_id in {key.assignment_id for key in self.submissions}
        }
        self._keys_by_id: dict[str, list[SubmissionKey]] = defaultdict(list)
        self._keys_by_alias: dict[str, list[SubmissionKey]] = defaultdict(list)
        for key in self.submissions:
            self._keys_by_id[key.submission_id].append(key)
            for alias in _list_aliases(key.submission_id):
                self._keys_by_alias[alias].append(key)

    def has_any_assignment(self, names: Iterable[str]) -> bool:
        """Return whether any of `names` is an assignment's id, ignoring case."""
        known_names = set(self._assignment_names.values())
        return not known_names.isdisjoint(map(_normalize_name, set(names)))

    def find_submissions(
        self, name: str, assignment: str | None = None, suffix: str = ""
    ) -> list[SubmissionKey]:
        """Return the submissions that `name` fits, within `assignment` if it is given.

        An exact id comes first, with and then without the file extension `suffix`. Failing that,
        case and extension are ignored, and either part of `product (participant)` fits.
        """
        assignment_name = _normalize_name(assignment or "")
        for candidates in (
            self._keys_by_id.get(name + suffix, ()),
            self._keys_by_id.get(name, ()),
            self._keys_by_alias.get(_normalize_name(name), ()),
        ):
            keys = [
                key
                for key in candidates
                if not assignment_name
                or assignment_name == self._assignment_names[key.assignment_id]
            ]
            if keys:
                return keys
        return []

    def format_key(self, key: SubmissionKey) -> str:
        """Return the submission's id, followed by its assignment's if there are several."""
        if len(self._assignment_names) == 1:
            return key.submission_id
        return f"{key.submission_id} ({key.assignment_id})"


def get_added_submissions(event: incoming.Event) -> Sequence[incoming.Submission]:
    """Return the submissions that `event` adds."""
    if isinstance(event, incoming.AssignmentCreated):
        return event.data.submissions
    return (event.data,) if isinstance(event, incoming.SubmissionAdded) else ()


def set_submission_field(
    events: Iterable[incoming.Event], field_name: str, values: Mapping[SubmissionKey, Any]
) -> list[incoming.Event]:
    """Return `events` with `field_name` set to `values`, overriding any later update of it.

    `initial_scores` are merged with those in the events, by predictor.
    """

    def override_submission(
        event: incoming.Event, submission: incoming.Submission
    ) -> incoming.Submission:
        value = values.get(SubmissionKey(event.subject, submission.submission_id))
        is_update = isinstance(event, incoming.SubmissionUpdated)
        if value is None or (is_update and field_name not in submission.model_fields_set):
            return submission
        if field_name == "initial_scores":
            value = {**(submission.initial_scores or {}), **value}
            if len(value) > limits.NAMED_SCORES:
                raise UserError(
                    f"Submission {submission.submission_id!r} has {len(value)} predictors; "
                    f"the limit is {limits.NAMED_SCORES}."
                )
        return submission.model_copy(update={field_name: value})

    def override_event(event: incoming.Event) -> incoming.Event:
        if isinstance(event, incoming.SubmissionAdded | incoming.SubmissionUpdated):
            return event.model_copy(update={"data": override_submission(event, event.data)})
        if isinstance(event, incoming.AssignmentCreated) and event.data.submissions:
            submissions = tuple(override_submission(event, item) for item in event.data.submissions)
            data = event.data.model_copy(update={"submissions": submissions})
            return event.model_copy(update={"data": data})
        return event

    return [override_event(event) for event in events]


def _normalize_name(name: str) -> str:
    """Return `name` normalized and case-folded, without a document suffix."""
    name = fold_text(name)
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix) if suffix in _FILE_SUFFIXES else name


def _list_aliases(submission_id: str) -> set[str]:
    """Return the normalized id, and both parts of an id of the form `product (participant)`."""
    product, bracket, participant = submission_id.rpartition(" (")
    parts = (product, participant[:-1]) if bracket and participant.endswith(")") else ()
    return {_normalize_name(name) for name in (submission_id, *parts)}
