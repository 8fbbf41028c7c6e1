"""A simulated assignment, as the JSON events that a platform sends."""

import numpy as np

from cj_plugin.study.simulated_judges import Panel


class SimulatedAssignment:
    """An assignment whose judges follow the model, on random pairs."""

    def __init__(self, assignment_id, submission_count=12, seed=0, true_scores=None):
        self.assignment_id = assignment_id
        self.rng = np.random.default_rng(seed)
        self.true_scores = (
            self.rng.normal(0, 1.5, submission_count) if true_scores is None else true_scores
        )
        self.submission_ids = [f"s{index}" for index in range(len(self.true_scores))]
        self._panel = Panel.create(self.true_scores, judge_count=8, seed=seed)
        self._event_count = 0

    def create_event(self, event_type, **data):
        self._event_count += 1
        attributes = {
            "specversion": "1.0",
            "id": f"e{self._event_count}",
            "source": f"/{self.assignment_id}",
        }
        return attributes | {
            "type": f"cj.{event_type}",
            "subject": self.assignment_id,
            "data": data,
        }

    def create_opening_event(self, texts=None, **settings):
        submissions = [{"submission_id": submission_id} for submission_id in self.submission_ids]
        for submission, text in zip(submissions, texts or (), strict=False):
            submission["text"] = text
        return self.create_event("assignment-created", submissions=submissions, **settings)

    def create_judgment(self):
        first, step, judge = self.rng.integers(
            [len(self.submission_ids), len(self.submission_ids) - 1, 8]
        ).tolist()
        winner, loser = self._panel.judge_pair(
            judge, first, (first + step + 1) % len(self.submission_ids)
        )
        return self.create_event(
            "judgment-recorded",
            judgment_id=f"j{self._event_count}",
            judge_id=f"t{judge}",
            winner=self.submission_ids[winner],
            loser=self.submission_ids[loser],
        )

    def create_judgments(self, count):
        return [self.create_judgment() for _ in range(count)]
