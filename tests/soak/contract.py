"""A second implementation of the event contract's counting rules. It imports no product code."""

import json
import math
from collections import Counter, defaultdict

_ADMITTED_WHILE_CLOSED = {
    "cj.assignment-closed",
    "cj.assignment-reopened",
    "cj.assignment-deleted",
    "cj.results-requested",
}
_KNOWN_TYPES = _ADMITTED_WHILE_CLOSED | {
    "cj.assignment-created",
    "cj.submission-added",
    "cj.judgment-recorded",
    "cj.judgment-retracted",
    "cj.judge-excluded",
    "cj.pairs-requested",
}


class ExpectedAssignment:
    """One assignment's state, and the history that its outputs must agree with."""

    def __init__(self):
        self.is_closed = self.is_deleted = False
        self.receipts, self.pair_request_ids = Counter(), []
        self.results_request_count = 0
        self.texts = []
        self.count_history = []
        """The counts of people's and machines' judgments after each applied event."""
        self.closing_comparisons = []
        """The comparisons of each submission at each closing."""
        self._content_by_id, self._ids_rejected_while_closed = {}, set()
        self._submission_ids, self._machine_ids = set(), set()
        self._judgments, self._retracted_ids, self._excluded_ids = {}, set(), set()

    def classify_event(self, event):
        """Return the outcome of the valid `event`, and apply it if that is `applied`."""
        event_id, content = (event["source"], event["id"]), (event["type"], event["data"])
        if self.is_deleted:
            return "repeated" if event["type"] == "cj.assignment-deleted" else "rejected"
        if event_id in self._content_by_id:
            return "repeated" if self._content_by_id[event_id] == content else "rejected"
        if event_id in self._ids_rejected_while_closed:
            return "rejected"
        if self.is_closed and event["type"] not in _ADMITTED_WHILE_CLOSED:
            self._ids_rejected_while_closed.add(event_id)
            return "rejected"
        self._content_by_id[event_id] = content
        self._apply_event(event)
        by_people, by_machines = self._list_counted_judgments()
        self.count_history.append((len(by_people), len(by_machines)))
        return "applied"

    def _apply_event(self, event):
        data = event["data"]
        match event["type"].removeprefix("cj."):
            case "assignment-created":
                self._machine_ids = set(data.get("machine_judges", ()))
                self._add_submissions(data["submissions"])
            case "submission-added":
                self._add_submissions([data])
            case "judgment-recorded":
                self._judgments[data["judgment_id"]] = data
                self.receipts[data["judgment_id"]] += 1
            case "judgment-retracted":
                self._retracted_ids.add(data["judgment_id"])
            case "judge-excluded":
                self._excluded_ids.add(data["judge_id"])
            case "pairs-requested":
                self.pair_request_ids.append(event["id"])
            case "results-requested":
                self.results_request_count += 1
            case "assignment-closed":
                self.is_closed = True
                judgments, _ = self._list_counted_judgments()
                self.closing_comparisons.append(
                    Counter(data[role] for data in judgments for role in ("winner", "loser"))
                )
            case "assignment-reopened":
                self.is_closed = False
            case "assignment-deleted":
                self.is_deleted = True

    def _add_submissions(self, submissions):
        self._submission_ids.update(item["submission_id"] for item in submissions)
        self.texts += [item["text"] for item in submissions if "text" in item]

    def _list_counted_judgments(self):
        by_people, by_machines = [], []
        for judgment_id, data in self._judgments.items():
            if (
                judgment_id not in self._retracted_ids
                and data["judge_id"] not in self._excluded_ids
                and data["winner"] in self._submission_ids
                and data["loser"] in self._submission_ids
            ):
                (by_machines if data["judge_id"] in self._machine_ids else by_people).append(data)
        return by_people, by_machines


class ExpectedOutcome:
    """The outcome of `records`: (position, value) pairs, in order within each assignment.

    A value is None if the service cannot process it for a reason outside the contract.
    """

    def __init__(self, records):
        self.assignments = defaultdict(ExpectedAssignment)
        self.outcomes = {position: self._classify_value(value) for position, value in records}
        """`applied`, `repeated`, `ignored` or `rejected`, by position."""
        self.final_subjects = {name for name, item in self.assignments.items() if item.is_closed}
        """The assignments that must get final scores."""

    def _classify_value(self, value):
        try:
            event = json.loads(value or b"")
        except ValueError:
            return "rejected"
        if not event["type"].startswith("cj."):
            return "ignored"
        data = event["data"]
        if (
            event["type"] not in _KNOWN_TYPES
            or data.get("winner", 1) == data.get("loser")
            or math.isnan(data.get("seconds", 0))
        ):
            return "rejected"
        return self.assignments[event["subject"]].classify_event(event)
