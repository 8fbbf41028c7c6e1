"""The two study designs: a real log in shuffled orders, and simulated judges on a known truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.policies.working_estimate import WorkingEstimate
from cj_plugin.study.curves import StepMetrics, compute_step_metrics
from cj_plugin.study.runs import Pairing, replay_shuffled_log, simulate_judging
from cj_plugin.study.simulated_assignment import (
    PredictionArrays,
    SimulatedAssignment,
    fit_judgments,
)
from cj_plugin.study.simulated_judges import Panel

_DEFAULT_UPDATE_INTERVAL = 0.5
"""In comparisons per submission."""
_MAX_LOG_UPDATES = 40
"""Bounds the run time for a log with many comparisons per submission."""


class Condition(NamedTuple):
    """A prior, a cold or warm start and, for simulated judges, a pairing strategy."""

    prior: str
    is_warm: bool
    pairing: Pairing | None = None

    def __str__(self) -> str:
        model = f"{self.prior}, {'warm' if self.is_warm else 'cold'}"
        return f"{model}, {self.pairing} pairs" if self.pairing else model

    def create_assignment(
        self, submission_count: int, predictions: PredictionArrays | None, **settings: object
    ) -> SimulatedAssignment:
        """Create an assignment with this prior and `settings`. If cold, ignore `predictions`."""
        return SimulatedAssignment(
            submission_count, predictions if self.is_warm else None, prior=self.prior, **settings
        )


def list_conditions(include_warm: bool, simulated_judges: bool) -> list[Condition]:
    """Return the conditions to compare. The first is the baseline: the paper's cold start.

    `include_warm` adds the warm starts, and `simulated_judges` crosses all with each pairing.
    """
    pairings = get_args(Pairing) if simulated_judges else (None,)
    return [
        Condition(prior, is_warm, pairing)
        for pairing in pairings
        for prior in ("fixed-prior", "learned-prior")
        for is_warm in ((False, True) if include_warm else (False,))
    ]


@dataclass(frozen=True)
class LogStudy:
    """As in De Vrindt et al. (2024), `truth` is a cold `fixed-prior` fit of the whole log."""

    judgments: Comparisons
    truth: FloatArray
    reference_reliability: float
    """The reliability of `truth`: the log's SSR, or its posterior reliability if that is lower, as
    it is when adaptive pairing inflates SSR."""
    update_interval: float
    """In comparisons per submission."""

    @classmethod
    def from_judgments(
        cls, judgments: Comparisons, min_update_interval: float = _DEFAULT_UPDATE_INTERVAL
    ) -> "LogStudy":
        """Fit the reference scores to all `judgments`, and choose the update interval."""
        reference = fit_judgments(judgments, "fixed-prior")
        comparisons = 2 * reference.judgment_count / reference.submission_count
        update_interval = max(min_update_interval, comparisons / _MAX_LOG_UPDATES)
        posterior_reliability = fit_judgments(judgments, "learned-prior").reliability.mean
        reliability = min(posterior_reliability, reference.ssr or 1)
        return cls(judgments, reference.scores, max(reliability, 0), update_interval)

    def run_condition(
        self, assignment: SimulatedAssignment, _condition: Condition, seed: int
    ) -> Iterator[tuple[WorkingEstimate, StepMetrics]]:
        """Replay the log into `assignment`, shuffled by `seed`, and yield each update."""
        updates = replay_shuffled_log(assignment, self.judgments, seed, self.update_interval)
        for estimate, held_out in updates:
            step = compute_step_metrics(estimate, self.truth, self.reference_reliability, held_out)
            yield estimate, step


@dataclass(frozen=True)
class KnownTruthStudy:
    """A panel of identical simulated judges, who choose according to `truth`."""

    truth: FloatArray
    max_comparisons: float
    """Per submission."""

    def run_condition(
        self, assignment: SimulatedAssignment, condition: Condition, seed: int
    ) -> Iterator[tuple[WorkingEstimate, StepMetrics]]:
        """Judge `assignment` with the pairing of `condition` and `seed`, and yield each update."""
        panel = Panel.create(self.truth, seed=seed)
        pairing = condition.pairing or "random"
        for estimate in simulate_judging(
            assignment, panel, pairing, self.max_comparisons, _DEFAULT_UPDATE_INTERVAL
        ):
            yield estimate, compute_step_metrics(estimate, self.truth)


Study = LogStudy | KnownTruthStudy


def draw_true_scores(submission_count: int, seed: int, std: float = 1.5) -> FloatArray:
    """Draw `submission_count` normal scores, rescaled to mean 0 and exactly `std` logits."""
    draws = np.random.default_rng([seed, 2]).standard_normal(submission_count)
    scores: FloatArray = std * (draws - draws.mean()) / draws.std()
    return scores
