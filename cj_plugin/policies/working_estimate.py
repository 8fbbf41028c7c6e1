"""The engine's full record of an update. Hooks receive only its `view`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cj_plugin.btl.arrays import BoolArray, FloatArray, IntArray
from cj_plugin.btl.comparisons import Comparisons, JudgmentMetadata
from cj_plugin.btl.posterior import Posterior
from cj_plugin.events.outgoing import (
    Diagnostics,
    PredictionStatus,
    Predictor,
    Reason,
    Recommendation,
    Reliability,
)
from cj_plugin.measures.group_links import NamedGrouping, WeakLink
from cj_plugin.measures.judge_scales import JudgeScale
from cj_plugin.measures.predictors import PredictorColumn
from cj_plugin.measures.reliability import ReliabilityDraws
from cj_plugin.policies.pair_history import PairHistory
from cj_plugin.views import Estimate


class OutlierCheck(NamedTuple):
    """The reliability of the class without the submissions that lie far from the rest."""

    is_outlier: BoolArray
    reliability: ReliabilityDraws


class CriterionEstimate(NamedTuple):
    """The fit of the judgments on one criterion."""

    name: str
    weight: float
    """Its share of the total."""
    estimate: "WorkingEstimate"
    reasons: tuple[Reason, ...]
    """The conditions of a stop that the criterion itself fails."""


@dataclass(frozen=True)
class WorkingEstimate:
    """All that the built-in policies and the payloads need. See `Estimate` for shared fields."""

    submission_ids: tuple[str, ...] = field(repr=False)
    submission_indices: Mapping[str, int] = field(repr=False)
    indices_by_author: Mapping[str, frozenset[int]] = field(repr=False)
    posterior: Posterior = field(repr=False)
    """Its comparisons leave out a dominant judge's, whose scale is in its prior instead."""
    comparisons: Comparisons = field(repr=False)
    """The human judgments that count."""
    judgment_metadata: JudgmentMetadata = field(repr=False)
    machine_judgment_count: int
    judge_scales: Mapping[str, JudgeScale] = field(repr=False)
    """The own scales of the machine judges and the dominant judges, by id."""
    predictors: tuple[Predictor, ...]
    prior_predictors: list[PredictorColumn] = field(repr=False)
    """The predictors whose weights `posterior` learns, in its prior's order."""
    groups: NamedGrouping | None = field(repr=False)
    """The groups to publish: the declared ones, or else the comparison graph's clusters."""
    pending_event_count: int
    """The number of events that wait for a submission to be added."""
    awaits_events: bool
    """Whether there are pending events that have not timed out."""
    awaited_submission_count: int
    """How many of the `expected_submissions` were never added."""
    uncounted_judgments: Mapping[str, int]
    """The number of judgments that do not count, by reason."""
    prediction_counts: Mapping[PredictionStatus, int]
    reliability: Reliability
    probability: float
    judge_agreement_factor: float
    """The factor, at most 1, by which differences between judges lower the reliability."""
    is_stop_active: bool
    """Whether a stop is published, and only judgments or marks have arrived since."""
    ssr: float | None
    diagnostics: Diagnostics
    converged: bool
    component_count: int
    """The number of connected components of the comparison graph."""
    text_conflicts: FloatArray = field(repr=False)
    """How far each submission's wins exceed those that its text predicts, as a z-score."""
    weak_link: WeakLink | None = field(repr=False)
    outlier_check: OutlierCheck | None = field(default=None, repr=False)
    """None if there are no outliers, or while another condition blocks the stop."""
    learned_prior_probability: float | None = None
    """Under `fixed-prior`, near a stop: `probability` of the same scores under `learned-prior`."""
    pair_history: PairHistory | None = field(default=None, repr=False)
    """None unless pairs are being requested."""
    recommendation: Recommendation | None = None
    criteria: tuple[CriterionEstimate, ...] = field(default=(), repr=False)
    """If there are any, the other fields describe their weighted total."""

    @property
    def submission_count(self) -> int:
        return len(self.submission_ids)

    @property
    def judgment_count(self) -> int:
        return len(self.comparisons)

    @property
    def scores(self) -> FloatArray:
        return self.posterior.mean

    @property
    def comparison_counts(self) -> IntArray:
        return self.comparisons.counts

    @property
    def view(self) -> Estimate:
        """The hooks' view. Its arrays are shared with later updates, so they become read-only.

        Caching it would make a reference cycle, which keeps the draws until a garbage collection.
        """
        for array in self.scores, self.comparison_counts, self.posterior.draws:
            array.setflags(write=False)
        active_judges = np.flatnonzero(np.bincount(self.comparisons.judge)).tolist()
        return Estimate(
            submission_ids=self.submission_ids,
            submission_indices=self.submission_indices,
            indices_by_author=self.indices_by_author,
            scores=self.scores,
            comparison_counts=self.comparison_counts,
            judgment_count=self.judgment_count,
            judge_ids=frozenset(self.judgment_metadata.judge_ids[i] for i in active_judges),
            reliability=self.reliability,
            probability=self.probability,
            ssr=self.ssr,
            recommendation=self.recommendation,
            _working_estimate=self,
        )


def get_working_estimate(view: Estimate) -> WorkingEstimate:
    """Return the record that `view` was made from."""
    working_estimate: WorkingEstimate = view._working_estimate
    return working_estimate
