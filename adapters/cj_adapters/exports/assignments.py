"""The assignments in an export, and the events that describe them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from cj_plugin.errors import Feedback
from cj_plugin.hashing import hash_values
from cj_plugin.io.event_log import SOURCE

RawEvent = dict[str, object]


@dataclass
class Assignment:
    """The submissions and the judgments of one assignment."""

    submissions: dict[str, list[str]] = field(default_factory=dict)
    """The author ids of each submission id."""
    judgments: list[tuple[dict[str, object], int]] = field(default_factory=list)
    """Each judgment's data, and the number of times that it was made."""
    is_machine: dict[str, bool] = field(default_factory=dict)
    """For each judge id whose kind is given."""
    criteria: dict[str, float] = field(default_factory=dict)
    """The weight of each criterion that has a judgment. A single criterion needs no setting."""
    feedback: dict[tuple[str, str, str], str | None] = field(default_factory=dict, repr=False)
    """The criterion of each submission id, judge id and text; None if several repeat the text."""

    @property
    def machine_judges(self) -> list[str]:
        """The sorted ids of the judges that are models."""
        return sorted(judge_id for judge_id, is_machine in self.is_machine.items() if is_machine)

    def add_feedback(
        self, submission_id: str, judge_id: str, text: str, criterion: str | None
    ) -> None:
        """Store that `judge_id` wrote `text` about `submission_id`, in a row for `criterion`."""
        key = submission_id, judge_id, text
        if self.feedback.setdefault(key, criterion) != criterion:
            self.feedback[key] = None

    def build_feedback(self, subject: str) -> Iterator[Feedback]:
        """Yield the feedback, for the assignment id `subject`."""
        for key, criterion in self.feedback.items():
            yield Feedback(subject, *key, criterion if len(self.criteria) > 1 else None)

    def build_events(self, subject: str) -> Iterator[RawEvent]:
        """Yield the events. Ids are content hashes, so a later export of `subject` repeats them."""

        def build_event(event_type: str, event_id: str, data: object) -> RawEvent:
            return {
                "specversion": "1.0",
                "source": SOURCE,
                "subject": subject,
                "id": event_id,
                "type": event_type,
                "data": data,
            }

        id_prefix = f"{hash_values(subject):016x}"
        settings: dict[str, object] = {}
        if self.machine_judges:
            settings["machine_judges"] = self.machine_judges
        hashed_fields = ["judge_id", "winner", "loser", "tie"]
        if len(self.criteria) > 1:
            settings["criteria"] = [{"name": n, "weight": w} for n, w in self.criteria.items()]
            hashed_fields.append("criterion")
        yield build_event("cj.assignment-created", id_prefix, settings)
        for submission_id, author_ids in self.submissions.items():
            data = {
                "submission_id": submission_id,
                **({"author_ids": author_ids} if author_ids else {}),
            }
            yield build_event(
                "cj.submission-added", f"{id_prefix}-{hash_values(submission_id):016x}", data
            )
        occurrence_counts: dict[int, int] = {}
        for judgment, judgment_count in self.judgments:
            if len(self.criteria) == 1:
                judgment.pop("criterion", None)
            content_hash = hash_values(*map(judgment.get, hashed_fields))
            earlier_count = occurrence_counts.get(content_hash, 0)
            occurrence_counts[content_hash] = earlier_count + judgment_count
            for number in range(earlier_count + 1, earlier_count + judgment_count + 1):
                # The engine recognises a back-filled judgment by this form of id.
                judgment_id = f"{content_hash:016x}-{number}"
                yield build_event(
                    "cj.judgment-recorded",
                    f"{id_prefix}-{judgment_id}",
                    {"judgment_id": judgment_id, **judgment},
                )
