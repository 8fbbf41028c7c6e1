"""A simulated assignment that uses every feature, for the benchmarks of the services."""

from collections import deque

import numpy as np

from cj_plugin.study.simulated_judges import Panel
from tests.support.simulated_assignment import SimulatedAssignment

CLASS_SIZES = [*np.geomspace(25, 135, 15).round().astype(int).tolist(), 63, 159, 255, 63, 159]
"""Each of the last five fills its bucket."""
JUDGMENTS_PER_SECOND = 20
JUDGE_COUNT, GROUP_COUNT, MARK_COUNT = 8, 3, 8
MACHINE, MACHINE_COMPARISONS = "machine", 10
CRITERIA = "content", "structure", "style"
SETTINGS = {
    "machine_judges": [MACHINE],
    "mark_range": {"min": 0, "max": 100},
    "grades": [{"name": name, "min_mark": 20 * index} for index, name in enumerate("EDCBA")],
}


class LiveAssignment(SimulatedAssignment):
    """Has texts for the stub scorer, a second predictor, a machine judge, groups, marks and grades.

    Each judge is the author of one submission. A judge takes the oldest of `suggestions`, or else
    a random pair, and judges it on each of `criteria`. Up to `late_count` further submissions can
    be added with `create_late_submission`.
    """

    def __init__(self, assignment_id, submission_count, seed=0, late_count=0, criteria=()):
        super().__init__(assignment_id, submission_count + late_count, seed)
        del self.submission_ids[submission_count:]
        self.criteria = criteria
        self.suggestions = deque()
        self.judgment_count = 0
        """The number of human judgments so far, on all criteria."""
        self._unsent_judgments = deque()
        self._people = Panel.create(self.true_scores, JUDGE_COUNT, seed)
        self._machine = Panel.create(self.true_scores, 1, seed + 1, interaction_std_ratio=0.8)

    @property
    def needs_pair(self):
        """Whether the latest pair has been judged on every criterion."""
        return not self._unsent_judgments

    def create_initial_events(self, comparisons):
        """Return the creation, the machine's judgments, and `comparisons` human ones each."""
        count = len(self.submission_ids)
        events = [
            self.create_event(
                "assignment-created",
                submissions=list(map(self._describe_submission, range(count))),
                criteria=[{"name": name} for name in self.criteria],
                **SETTINGS,
            )
        ]
        for _ in range(MACHINE_COMPARISONS * count // 2):
            events += self._judge_pair(self._machine, 0, MACHINE, self._draw_pair())
        return events + self.create_judgments(comparisons * count // 2 * (len(self.criteria) or 1))

    def create_late_submission(self):
        self.submission_ids.append(f"s{len(self.submission_ids)}")
        data = self._describe_submission(len(self.submission_ids) - 1)
        return self.create_event("submission-added", **data)

    def create_judgment(self):
        if self.needs_pair:
            if self.suggestions:
                judge, pair = self.suggestions.popleft()
            else:
                judge = int(self.rng.integers(JUDGE_COUNT))
                while judge in (pair := self._draw_pair()):
                    pass
            self._unsent_judgments += self._judge_pair(self._people, judge, f"t{judge}", pair)
        self.judgment_count += 1
        return self._unsent_judgments.popleft()

    def record_suggestions(self, data):
        """Queue the pairs in `data`, which is that of a `cj.pairs-suggested`."""
        for pair in data["pairs"]:
            self.suggestions.append((int(data["judge_id"][1:]), [int(id_[1:]) for id_ in pair]))

    def _describe_submission(self, index):
        score = self.true_scores[index]
        return {
            "submission_id": f"s{index}",
            "text": str(score),
            "initial_scores": {"last-term": score + self.rng.normal(0, 2)},
            "author_ids": [f"t{index}"],
            "group": f"group-{index % GROUP_COUNT}",
            "mark": round(55 + 8 * score + self.rng.normal(0, 3)) if index < MARK_COUNT else None,
        }

    def _draw_pair(self):
        count = len(self.submission_ids)
        first, step = self.rng.integers([count, count - 1]).tolist()
        return first, (first + step + 1) % count

    def _judge_pair(self, panel, judge, judge_id, pair):
        return [
            self.create_event(
                "judgment-recorded",
                judgment_id=f"j{self._event_count}",
                judge_id=judge_id,
                winner=f"s{winner}",
                loser=f"s{loser}",
                left=f"s{pair[0]}",
                seconds=round(self.rng.uniform(10, 60), 1),
                criterion=criterion,
            )
            for criterion in self.criteria or [None]
            for winner, loser in [panel.judge_pair(judge, *pair)]
        ]


def count_judgments(estimate):
    """Return the human judgments on all criteria that the data `estimate` counts."""
    return sum(item["judgments"] for item in estimate.get("criteria", [estimate]))


def wait_for_estimates(deployment, assignments):
    """Wait until each of `assignments` has an estimate of all its judgments and predictions."""
    for assignment in assignments:
        estimate = deployment.wait_for_estimate(
            assignment.assignment_id,
            lambda data, expected=assignment.judgment_count: count_judgments(data) == expected,
            timeout=600,
            predictions={"predicted": len(assignment.submission_ids)},
        )
        kinds = {predictor["kind"] for predictor in estimate["predictors"]}
        assert assignment.criteria or kinds >= {"scorer", "provided", "machine-judge"}, estimate
