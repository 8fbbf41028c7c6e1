"""Soak test input for any transport: concurrent assignments through their whole lifecycle."""

import random
from datetime import UTC, datetime, timedelta
from itertools import count

from tests.support.simulated_assignment import SimulatedAssignment

_SENTENCE = "we should read more because books show how other people live and think"
_START_TIME = datetime(2026, 1, 1, tzinfo=UTC)


class _AssignmentTraffic:
    """One assignment's events, in `events`. `index` selects its features and how it ends."""

    def __init__(self, index, seed, rng):
        self.events = []
        self._index, self._rng = index, rng
        self._assignment = SimulatedAssignment(f"a{index}", rng.randint(20, 60), seed + index)
        self._judgments = []
        self._seconds = count()

    def generate_events(self, judgment_count):
        rng, index, assignment = self._rng, self._index, self._assignment
        lengths = (max(3, round(20 + 4 * score)) for score in assignment.true_scores)
        texts = [" ".join(rng.choices(_SENTENCE.split(), k=length)) + "." for length in lengths]
        creation = assignment.create_opening_event(
            texts if index % 3 == 0 else None, machine_judges=["t6"] if index % 2 == 0 else []
        )
        late_submission = creation["data"]["submissions"].pop()
        for _ in range(rng.randrange(5)):
            self._add_judgment()
        self._append_event(creation)
        self._add_activity(judgment_count // 4)
        self._add_event("submission-added", **late_submission)
        self._add_activity(judgment_count // 4)
        self._add_event("judge-excluded", judge_id="t7")
        if index % 4 == 1:
            self._close_assignment()
            self._add_event("assignment-reopened")
        self._add_activity(judgment_count // 2)
        if index % 8 != 7:
            self._close_assignment()
        if index % 4 == 3:
            self.events.append(self._add_event("assignment-deleted"))
            self._add_judgment()
        return self.events

    def _append_event(self, event):
        event["time"] = (_START_TIME + timedelta(seconds=next(self._seconds))).isoformat()
        self.events.append(event)
        return event

    def _add_event(self, event_type, **data):
        return self._append_event(self._assignment.create_event(event_type, **data))

    def _add_judgment(self):
        self._judgments.append(self._append_event(self._assignment.create_judgment()))

    def _close_assignment(self):
        duplicate = self._rng.choice(self._judgments)
        self._add_event("assignment-closed")
        self._add_judgment()
        self.events += [self._judgments[-1], duplicate]
        self._add_event("results-requested")

    def _add_activity(self, judgment_count):
        actions, weights = zip(
            (lambda _: None, 86),
            (lambda _: self.events.append(self._rng.choice(self.events)), 5),
            (self._add_retraction, 2),
            (self._add_pair_request, 2),
            (self._add_correction, 1),
            (self._reuse_event_id, 1),
            (self._add_invalid_event, 1),
            (lambda event: self.events.append(event | {"type": "platform.login"}), 1),
            (lambda _: self._add_event("results-requested"), 0.2),
            strict=True,
        )
        for action in self._rng.choices(actions, weights, k=judgment_count):
            self._add_judgment()
            action(self._rng.choice(self._judgments))

    def _add_retraction(self, earlier):
        self._add_event("judgment-retracted", judgment_id=earlier["data"]["judgment_id"])

    def _add_pair_request(self, earlier):
        self._add_event("pairs-requested", judge_id=earlier["data"]["judge_id"], count=2)

    def _add_correction(self, earlier):
        self._add_event("judgment-recorded", **_swap_winner(earlier["data"]))

    def _reuse_event_id(self, earlier):
        correction = {"data": _swap_winner(earlier["data"])}
        deletion = {"type": "cj.assignment-deleted", "data": {}}
        self.events.append(earlier | self._rng.choice([correction, deletion]))

    def _add_invalid_event(self, earlier):
        data, create_event = earlier["data"], self._assignment.create_event
        invalid_events = [
            b'{"specversion": "1.0", "id": ',
            b"\xff\xfe\x00",
            create_event("judgment-made", **data),
            create_event("judgment-recorded", **data | {"loser": data["winner"]}),
            create_event("judgment-recorded", **data | {"seconds": float("nan")}),
        ]
        self.events.append(self._rng.choice(invalid_events))


def _swap_winner(data):
    return data | {"winner": data["loser"], "loser": data["winner"]}


def generate_traffic(assignment_count, judgment_count, seed):
    """Return (assignment id, event) pairs in send order. An event is a dict, or malformed bytes.

    Every fourth assignment ends deleted, and half of those are never closed. The others end closed.
    """
    rng, timed_events = random.Random(seed), []
    for index in range(assignment_count):
        traffic = _AssignmentTraffic(index, seed, rng)
        events = traffic.generate_events(judgment_count // assignment_count)
        # Short overlapping lifetimes, so that closings and deletions meet faults too.
        start = rng.uniform(0, 0.6)
        send_times = sorted(rng.uniform(start, start + 0.4) for _ in events)
        timed_events += zip(send_times, [f"a{index}"] * len(events), events, strict=True)
    return [(name, event) for _, name, event in sorted(timed_events, key=lambda item: item[0])]
