"""Checks a service's outputs against its inputs, on any transport. It imports no product code."""

import math
from collections import Counter, defaultdict

FATAL_TEXT = "kills the worker"
_ESTIMATE, _SCORES = "cj.reliability-estimated", "cj.scores-updated"


def find_violations(expected, outputs, rejected_positions):
    """Yield a message for each violation of the exactly-once guarantee.

    `outputs` are CloudEvents, in order within each subject, and without the rejections.
    """
    expected_positions = [key for key, value in expected.outcomes.items() if value == "rejected"]
    yield from _compare_counts("rejections", expected_positions, rejected_positions)
    output_ids = [event["id"] for event in outputs]
    yield from _compare_counts("output ids", set(output_ids), output_ids)
    events_by_subject = _group_by_subject(outputs)
    yield from _compare_counts(
        "subjects", expected.assignments.keys() & events_by_subject, events_by_subject.keys()
    )
    for subject, assignment in expected.assignments.items():
        for check in _check_receipts, _check_pairs, _check_revisions, _check_counts, _check_final:
            for message in check(assignment, events_by_subject[subject]):
                yield f"{subject}: {message}"


def compute_score_differences(outputs, replayed):
    """Return each final score's difference from the replay's, in Monte Carlo standard errors."""
    actual_by_subject, differences = _group_by_subject(outputs), []
    for subject, expected_events in _group_by_subject(replayed).items():
        expected, actual = (
            _select_data(events, _SCORES)[-1:]
            for events in (expected_events, actual_by_subject[subject])
        )
        if not (expected and actual and expected[0]["final"] and actual[0]["final"]):
            continue
        relative_mcse = math.sqrt(
            sum(
                1 / _select_data(events, _ESTIMATE)[-1]["diagnostics"]["ess"]
                for events in (expected_events, actual_by_subject[subject])
            )
        )
        scores = {row["submission_id"]: row["score"] for row in actual[0]["scores"]}
        for row in expected[0]["scores"]:
            std = (row["high"] - row["low"]) / 3.29  # the width of a normal 90% interval
            differences.append((scores[row["submission_id"]] - row["score"]) / std / relative_mcse)
    return differences


def _group_by_subject(events):
    events_by_subject = defaultdict(list)
    for event in events:
        events_by_subject[event["subject"]].append(event)
    return events_by_subject


def _select_data(events, event_type):
    return [event["data"] for event in events if event["type"] == event_type]


def _compare_counts(noun, expected, actual):
    expected, actual = Counter(expected), Counter(actual)
    for adjective, difference in ("missing", expected - actual), ("surplus", actual - expected):
        if difference:
            yield f"{difference.total()} {adjective} {noun}, such as {next(iter(difference))}"


def _check_receipts(assignment, events):
    judgment_ids = [data["judgment_id"] for data in _select_data(events, "soak.receipt")]
    return _compare_counts("receipts", assignment.receipts, judgment_ids)


def _check_pairs(assignment, events):
    answered_ids = [data["request_id"] for data in _select_data(events, "cj.pairs-suggested")]
    request_ids = set(assignment.pair_request_ids)
    if not assignment.is_closed:  # a deletion discards the open requests
        request_ids.intersection_update(answered_ids)
    return _compare_counts("pair answers", request_ids, answered_ids)


def _check_revisions(assignment, events):
    """Each estimate has the next revision, unless it repeats the final one on request."""
    revision, repeat_count, final_revisions, first_data = 0, 0, set(), {}
    for event in events:
        event_type, data = event["type"], event["data"]
        if event_type == _ESTIMATE:
            is_repeat = data["revision"] == revision and revision in final_revisions
            repeat_count += is_repeat
            revision += not is_repeat
        if data["revision"] != revision:
            yield f"{event_type} has revision {data['revision']}, not {revision}"
            revision = data["revision"]
        if event_type in (_ESTIMATE, _SCORES):
            if first_data.setdefault((event_type, revision), data) != data:
                yield f"two {event_type} of revision {revision} differ"
            if data.get("final"):
                final_revisions.add(revision)
    if repeat_count > assignment.results_request_count:
        yield f"{repeat_count} repeated results for {assignment.results_request_count} requests"


def _check_counts(assignment, events):
    """The estimates count the judgments of successive prefixes of the input."""
    history_index = 0
    for data in _select_data(events, _ESTIMATE):
        counts = data["judgments"], data["machine_judgments"]
        try:
            history_index = assignment.count_history.index(counts, history_index)
        except ValueError:
            yield f"revision {data['revision']} has counts {counts}, which no later input gives"
            return


def _check_final(assignment, events):
    all_scores = _select_data(events, _SCORES)
    comparisons_by_revision = {
        data["revision"]: Counter({r["submission_id"]: r["comparisons"] for r in data["scores"]})
        for data in all_scores
        if data["final"]
    }
    finals = list(comparisons_by_revision.values())
    closings = assignment.closing_comparisons
    if len(finals) > len(closings) or any(final not in closings for final in finals):
        yield f"{len(finals)} final scores do not match the {len(closings)} closings"
    if not assignment.is_closed:
        return
    if not finals or finals[-1] != closings[-1] or not all_scores[-1]["final"]:
        yield "the last scores are not the final ones"
        return
    estimate = _select_data(events, _ESTIMATE)[-1]
    if (estimate["judgments"], estimate["machine_judgments"]) != assignment.count_history[-1]:
        yield f"the last estimate does not count {assignment.count_history[-1]} judgments"
    statuses = Counter("failed" if text == FATAL_TEXT else "predicted" for text in assignment.texts)
    if Counter(estimate["predictions"] | {"no-text": 0}) != statuses:
        yield f"predictions are {estimate['predictions']}, not {dict(statuses)}"
