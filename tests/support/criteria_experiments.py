"""Assignments with several criteria: simulated judges on the production engine, and real logs."""

from collections import defaultdict
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np

from cj_plugin.measures.reliability import compute_squared_correlation
from cj_plugin.study.simulated_assignment import SimulatedAssignment, format_submission_id
from tests.support.datasets import read_shared_table
from tests.support.synthetic_data import draw_random_pairs

TRAITS = "cohesion", "vocabulary", "grammar"
TRAIT_WEIGHTS = 0.5, 0.3, 0.2
TRAIT_STD = 1.5
"""In logits, as in the other simulations."""
JUDGE_COUNT = 10
MAX_ROUNDS = 60
CRITERIA = [{"name": "x", "weight": 3}, {"name": "y"}]


def create_reliable_events(events, names=("x", "y"), **settings):
    """Return `events.until_reliable()` with `CRITERIA`, and each judgment on each of `names`."""
    created, *judgments = events.until_reliable(**{"criteria": CRITERIA} | settings)
    rows = [(item.data.winner, item.data.loser, item.data.judge_id) for item in judgments]
    return [created, *(events.judgment(*row, criterion=name) for row in rows for name in names)]


class CriteriaPanel:
    """Judges who choose by the Bradley-Terry-Luce model on each criterion.

    `truth` is in logits, with shape (criterion_count, submission_count). With the probability
    `halo`, a verdict takes the judge's overall impression of the pair for its random part. Each
    judge also sees each submission as better or worse on all criteria, by a normal effect with
    `judge_effect_std` logits.
    """

    def __init__(self, truth, seed=0, halo=0.0, judge_effect_std=0.0):
        self.truth, self.halo = np.asarray(truth), halo
        self.rng = np.random.default_rng([seed, 2])
        self._effects = judge_effect_std * self.rng.normal(size=(JUDGE_COUNT, self.truth.shape[1]))

    def judge_pair(self, judge, first, second):
        """Return (winner, loser) on each criterion."""
        scores = self.truth + self._effects[judge]
        impression, *noise = self.rng.logistic(size=len(scores) + 1)
        noise = np.where(self.rng.random(len(scores)) < self.halo, impression, noise)
        is_won = noise < scores[:, first] - scores[:, second]
        return [(first, second) if won else (second, first) for won in is_won]

    def draw_judgments(self, pair_count):
        """Return (judge, verdicts) for each of `pair_count` random pairs."""
        pairs = zip(*draw_random_pairs(self.truth.shape[1], pair_count, self.rng), strict=True)
        return [
            (index % JUDGE_COUNT, self.judge_pair(index % JUDGE_COUNT, *pair))
            for index, pair in enumerate(pairs)
        ]


class SimulatedCriteriaAssignment(SimulatedAssignment):
    """A `SimulatedAssignment` with the criteria `c0`, `c1` and so on, which have `weights`."""

    def __init__(self, submission_count, weights=(1, 1, 1), predictions=None, **settings):
        self.criterion_names = [f"c{index}" for index in range(len(weights))]
        criteria = [{"name": f"c{index}", "weight": w} for index, w in enumerate(weights)]
        super().__init__(submission_count, predictions, criteria=criteria, **settings)
        self._judgment_ids = count()

    @property
    def fits(self):
        """The latest estimate of each criterion, and then that of the total."""
        return [*(criterion.estimate for criterion in self.estimate.criteria), self.estimate]

    def record_verdicts(self, judge, verdicts):
        """Record a (winner, loser), (first, second, tie) or None for each criterion. No update."""
        for name, verdict in zip(self.criterion_names, verdicts, strict=True):
            if verdict is not None:
                self.send_event(
                    "cj.judgment-recorded",
                    judgment_id=f"verdict-{next(self._judgment_ids)}",
                    judge_id=int(judge),
                    winner=format_submission_id(verdict[0]),
                    loser=format_submission_id(verdict[1]),
                    tie=any(verdict[2:]),
                    criterion=name,
                )


def fit_criteria(submission_count, judgments, weights=(1, 1, 1), **settings):
    """Return the updated assignment that has the (judge, verdicts) `judgments`."""
    assignment = SimulatedCriteriaAssignment(submission_count, weights, **settings)
    for judge, verdicts in judgments:
        assignment.record_verdicts(judge, verdicts)
    assignment.update_estimate()
    return assignment


def compute_true_reliabilities(assignment, truth):
    """Return the squared correlation of each of `assignment.fits` with its part of `truth`."""
    weights = np.array([criterion.weight for criterion in assignment.settings.criteria])
    targets = [*truth, weights @ truth]
    pairs = zip(assignment.fits, targets, strict=True)
    return [compute_squared_correlation(fit.scores, target) for fit, target in pairs]


@cache
def _read_ellipse_traits():
    """Return an array of shape (len(TRAITS), essay_count) for each of ELLIPSE's prompts."""
    scores = defaultdict(list)
    for row in read_shared_table("essays/ellipse.csv.gz"):
        scores[row["assignment"]].append([float(row[trait]) for trait in TRAITS])
    return [np.transpose(rows) for rows in scores.values()]


def draw_ellipse_class(submission_count, seed):
    """Return the `TRAITS` of random essays on one prompt, scaled over all essays to `TRAIT_STD`."""
    prompts, rng = _read_ellipse_traits(), np.random.default_rng(seed)
    scale = TRAIT_STD / np.hstack(prompts).std(axis=1, keepdims=True)
    prompts = [traits for traits in prompts if traits.shape[1] >= submission_count]
    traits = scale * rng.choice(
        prompts[rng.integers(len(prompts))], submission_count, False, axis=1
    )
    return traits - traits.mean(axis=1, keepdims=True)


class CriteriaStop(NamedTuple):
    """The state at the first stop. Lists hold each criterion, and then the total."""

    comparisons: float
    estimated: list[float]
    true: list[float]


def run_until_stop(panel, weights):
    """Return the first `CriteriaStop`, or None. Each round of suggested pairs has an update."""
    submission_count = panel.truth.shape[1]
    assignment = SimulatedCriteriaAssignment(submission_count, weights)
    pair_count = max(round(submission_count / 2 / JUDGE_COUNT), 1)
    requests = [(judge, pair_count) for judge in range(JUDGE_COUNT)]
    for _ in range(MAX_ROUNDS):
        pairs = assignment.request_pairs(requests)
        if assignment.estimate.recommendation.stop:
            return CriteriaStop(
                2 * assignment.estimate.judgment_count / submission_count,
                [fit.reliability.mean for fit in assignment.fits],
                compute_true_reliabilities(assignment, panel.truth),
            )
        for judge, *pair in pairs:
            assignment.record_verdicts(judge, panel.judge_pair(judge, *pair))
    return None


@cache
def read_webis_topics():
    """Return the criteria's names, and each topic's submission count and verdicts by pair."""
    rows = read_shared_table("criteria/webis.csv.gz")
    names = sorted({row["criterion"] for row in rows})
    indices, verdicts = defaultdict(dict), defaultdict(dict)
    for row in rows:
        topic = indices[row["assignment"]]
        pair = [topic.setdefault(row[side], len(topic)) for side in ("left", "right")]
        by_criterion = verdicts[row["assignment"]].setdefault(frozenset(pair), [None] * len(names))
        winner, loser = pair[::-1] if row["choice"] == "right" else pair
        by_criterion[names.index(row["criterion"])] = winner, loser, row["choice"] == "tie"
    return names, {
        topic: (len(indices[topic]), list(verdicts[topic].values())) for topic in indices
    }


def compare_webis_halves(topic, seed):
    """Return the estimated and the observed correlation of two random halves of a topic's pairs.

    Each is a list with every criterion and then the total. The estimate is √(R₁·R₂).
    """
    submission_count, verdicts = read_webis_topics()[1][topic]
    order = np.random.default_rng(seed).permutation(len(verdicts))
    halves = [
        fit_criteria(submission_count, [(0, verdicts[index]) for index in rows]).fits
        for rows in (order[::2], order[1::2])
    ]
    pairs = list(zip(*halves, strict=True))
    return (
        [np.sqrt(first.reliability.mean * second.reliability.mean) for first, second in pairs],
        [np.corrcoef(first.scores, second.scores)[0, 1] for first, second in pairs],
    )
