"""Plans an assessment with the forecast's simulation, started from no judgments."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.btl.layout import TAU
from cj_plugin.btl.predictor_basis import DEFAULT_WEIGHT_PRIOR
from cj_plugin.btl.residuals import STUDENT_STD_RATIO
from cj_plugin.events.incoming import Settings
from cj_plugin.events.outgoing import PredictorKind
from cj_plugin.measures.forecast import Forecast, draw_log_ratios, summarize_particles
from cj_plugin.measures.judge_effects import NO_JUDGE_EFFECTS
from cj_plugin.measures.stop_simulation import (
    MAX_ADDITIONAL_COMPARISONS,
    PARTICLE_COUNT,
    PARTICLE_DEVIATES,
    Design,
    Pairing,
    Particles,
    simulate_minimum_waits,
    simulate_reliability_stops,
)
from cj_plugin.planning.assumptions import Assumptions
from cj_plugin.policies.stopping import compute_required_probability

REACHABLE_PROBABILITY = 0.9
"""From this probability, the high end of the 80% range is finite."""
_PANEL_SIZES = *range(2, 13), 15, 20, 30, 50, 100
_LOWER_TARGETS = 0.95, 0.9, 0.85, 0.8, 0.75, 0.7, 0.65, 0.6, 0.55, 0.5
"""The alternatives that are tried for a target that may be unreachable."""


@dataclass(frozen=True)
class Assessment:
    """An assessment that has not started. Its judges share the judgments equally."""

    submission_count: int
    judge_count: int
    settings: Settings
    pairing: Pairing
    predictor_kinds: tuple[PredictorKind, ...] = ()

    @property
    def max_comparisons(self) -> int:
        """The most per submission that a plan allows. No judge judges a pair twice."""
        return min(self.judge_count * (self.submission_count - 1), MAX_ADDITIONAL_COMPARISONS)


@dataclass(frozen=True)
class Plan:
    """The human judgments until the stop, and what to change if it may never come."""

    judgments: Forecast
    reach_probability: float
    sufficient_judge_count: int | None = None
    """For an unreachable target: the fewest judges who reach it, if any number does."""
    reachable_target: float | None = None
    """For an unreachable target: the highest that this panel reaches, if any."""


def build_plan(assessment: Assessment, assumptions: Assumptions) -> Plan:
    """Return the plan of `assessment` under `assumptions`."""

    def is_reachable(alternative: Assessment) -> bool:
        return bool(
            np.isfinite(simulate_judgments(alternative, assumptions)).mean()
            >= REACHABLE_PROBABILITY
        )

    def replace_target(target: float) -> Assessment:
        return replace(
            assessment, settings=settings.model_copy(update={"target_reliability": target})
        )

    settings, judgment_counts = assessment.settings, simulate_judgments(assessment, assumptions)
    plan = Plan(summarize_particles(judgment_counts), float(np.isfinite(judgment_counts).mean()))
    if plan.reach_probability >= REACHABLE_PROBABILITY:
        return plan
    judge_counts = (
        count
        for count in _PANEL_SIZES
        if count > assessment.judge_count and is_reachable(replace(assessment, judge_count=count))
    )
    targets = (
        target
        for target in _LOWER_TARGETS
        if target < settings.target_reliability and is_reachable(replace_target(target))
    )
    return replace(
        plan, sufficient_judge_count=next(judge_counts, None), reachable_target=next(targets, None)
    )


def simulate_judgments(assessment: Assessment, assumptions: Assumptions) -> FloatArray:
    """Return each particle's number of judgments at the stop of `assessment`, or infinity."""
    settings, count = assessment.settings, assessment.submission_count
    design = Design(
        submission_count=count,
        target=settings.target_reliability,
        compute_confidence=partial(compute_required_probability, settings.confidence, False),
        pairing=assessment.pairing,
        # A single judge's reliability refers to their own view, so it is not discounted.
        judge_share=1 / assessment.judge_count if assessment.judge_count > 1 else 0,
        has_features="scorer" in assessment.predictor_kinds,
        judgment_weight=assumptions.judgment_weight,
    )
    odds = assumptions.draw_predictor_odds(assessment.predictor_kinds)
    truth = Particles(assumptions.variances, odds, odds, assumptions.log_ratios)
    belief = _build_prior_particles(bool(assessment.predictor_kinds))
    # A connected comparison graph needs one comparison of each submission, whatever the minimum.
    missing_counts = np.full(count, max(settings.min_comparisons, 1))
    comparisons = np.maximum(
        simulate_reliability_stops(design, truth, belief),
        simulate_minimum_waits(missing_counts, assessment.pairing),
    )
    judgment_counts = np.maximum(comparisons * count / 2, count - 1)
    return np.where(comparisons <= assessment.max_comparisons, judgment_counts, np.inf)


def _build_prior_particles(has_predictor: bool) -> Particles:
    """Return the engine's belief before any judgment: `learned-prior`, without text features."""
    tau = TAU.compute_value(TAU.prior_mean + TAU.prior_std * PARTICLE_DEVIATES[0], np)
    weights = np.zeros(PARTICLE_COUNT)
    if has_predictor:
        weights += DEFAULT_WEIGHT_PRIOR.mean + DEFAULT_WEIGHT_PRIOR.std * PARTICLE_DEVIATES[1]
    odds = (weights / STUDENT_STD_RATIO) ** 2
    variances = (STUDENT_STD_RATIO * tau) ** 2 * (1 + odds)
    return Particles(variances, odds, odds, draw_log_ratios(NO_JUDGE_EFFECTS))
