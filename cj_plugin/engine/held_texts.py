"""Texts that arrive before the creation, which names their scorer, language and prompt.

They are held in memory, because texts never enter the state.
"""

from collections.abc import Iterable

from cj_plugin import limits
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.event_handlers import build_scoring_request
from cj_plugin.events import incoming
from cj_plugin.events.decoding import RejectedError
from cj_plugin.hashing import hash_text
from cj_plugin.predictions import ScoringRequest, SubmissionText
from cj_plugin.state.assignment import AssignmentState
from cj_plugin.state.records import PredictionRecord, SubmissionRecord

_MAX_CHARACTERS = 4 * limits.EVENT_BYTES
"""For all of an engine's assignments: about 20,000 essays."""


class HeldTexts:
    """The latest text of each submission, for the assignments that are not yet created."""

    def __init__(self) -> None:
        self._texts: dict[str, dict[str, SubmissionText]] = {}
        self._character_count = 0

    def check_capacity(self, event: incoming.Event) -> None:
        """Raise `RejectedError` if `event` has a text, and no more can be held."""
        if isinstance(event, incoming.SubmissionAdded | incoming.SubmissionUpdated):
            length = len(event.data.text or "")
            if length and self._character_count + length > _MAX_CHARACTERS:
                reason = (
                    f"past the limit of {_MAX_CHARACTERS} characters that wait for a "
                    "cj.assignment-created; send that first"
                )
                raise RejectedError(reason, "data.text", event)

    def hold_requests(self, requests: Iterable[ScoringRequest]) -> None:
        """Keep the texts of `requests` until their assignment is created."""
        for request in requests:
            texts = self._texts.setdefault(request.assignment_id, {})
            for item in request.texts:
                old = texts.get(item.submission_id)
                self._character_count += len(item.text) - (len(old.text) if old else 0)
                texts[item.submission_id] = item

    def pop_texts(self, assignment_id: str) -> list[SubmissionText]:
        """Remove and return the texts of an assignment."""
        texts = list(self._texts.pop(assignment_id, {}).values())
        self._character_count -= sum(len(item.text) for item in texts)
        return texts

    def release_texts(
        self, state: AssignmentState, requests: list[ScoringRequest], changes: ChangeSet
    ) -> int:
        """Request predictions for the held texts of `state`, whose creation made `requests`.

        Return the number of texts that a restart has lost. Their predictions are marked as failed.
        """
        submissions = state.get_records(SubmissionRecord)
        requested_ids = {item.submission_id for request in requests for item in request.texts}
        texts = [
            item
            for item in self.pop_texts(state.assignment_id)
            if item.submission_id not in requested_ids
            and submissions[item.submission_id].text_hash == hash_text(item.text)
        ]
        if texts:
            changes.requests.append(build_scoring_request(state, texts))
        requested_ids.update(item.submission_id for item in texts)
        requested_ids.update(state.get_records(PredictionRecord))
        lost_ids = [
            submission_id
            for submission_id, record in submissions.items()
            if record.text_hash and submission_id not in requested_ids
        ]
        for submission_id in lost_ids:
            changes.put_record(state, PredictionRecord(submission_id))
        return len(lost_ids)
