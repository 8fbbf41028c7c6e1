"""Matching texts to submissions."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from cj_plugin.events import incoming
from cj_plugin.io.submissions import SubmissionKey, SubmissionResolver, set_submission_field
from cj_plugin.io.text_reader import Texts
from cj_plugin.localization.messages import defer_gettext


@dataclass
class TextMatching:
    """Events with texts attached, and the texts and submissions that were not matched."""

    events: list[incoming.Event] = field(default_factory=list, repr=False)
    matched_count: int = 0
    without_text: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    ambiguous: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)

    def list_problems(self) -> dict[str, list[str]]:
        """Return the non-empty problem lists, keyed by heading."""
        problems: dict[str, list[str]] = {
            defer_gettext("Submissions without a text"): self.without_text,
            defer_gettext("Texts that match no submission"): self.unmatched,
            defer_gettext("Ambiguous texts, not used"): self.ambiguous,
            defer_gettext("Unreadable texts, not used"): self.unreadable,
        }
        return {heading: items for heading, items in problems.items() if items}


def attach_texts(events: Iterable[incoming.Event], texts: Texts) -> TextMatching:
    """Attach each of `texts` to the submission in `events` that it names, if that is unique."""
    events = list(events)
    resolver = SubmissionResolver(events)
    # If no entry names a known assignment, the grouping is unrelated (a directory for each class).
    has_assignments = resolver.has_any_assignment(entry.assignment or "" for entry in texts.entries)
    result = TextMatching(unreadable=list(texts.unreadable))
    candidate_texts: dict[SubmissionKey, set[str]] = defaultdict(set)
    for entry in texts.entries:
        label = entry.name + entry.suffix
        keys = resolver.find_submissions(
            entry.name, entry.assignment if has_assignments else None, entry.suffix
        )
        if not keys:
            result.unmatched.append(label)
        elif len(keys) > 1:
            result.ambiguous.append(
                defer_gettext("{name} fits {count} submissions", name=label, count=len(keys))
            )
        else:
            candidate_texts[keys[0]].add(entry.text)
    matched_texts = {}
    for key, candidates in candidate_texts.items():
        if len(candidates) == 1:
            matched_texts[key] = candidates.pop()
        else:
            name = resolver.format_key(key)
            result.ambiguous.append(
                defer_gettext(
                    "{name} has {count} different texts", name=name, count=len(candidates)
                )
            )
    result.without_text = [
        resolver.format_key(key)
        for key, submission in resolver.submissions.items()
        if not (key in matched_texts or submission.text)
    ]
    result.matched_count = len(matched_texts)
    result.events = set_submission_field(events, "text", matched_texts)
    return result
