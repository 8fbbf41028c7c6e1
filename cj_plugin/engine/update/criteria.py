"""An assignment's estimate with its criteria: one fit for each, and one for the weighted total."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from cj_plugin.engine.update.estimation import SamplerCache, compute_estimate
from cj_plugin.engine.update.snapshot import Snapshot
from cj_plugin.events.outgoing import Diagnostics, Recommendation
from cj_plugin.measures.judge_effects import JudgeEffects
from cj_plugin.plugins.dispatcher import HookDispatcher
from cj_plugin.plugins.manager import create_manager
from cj_plugin.policies.stopping import compute_stop_probability, is_target_met
from cj_plugin.policies.working_estimate import CriterionEstimate, WorkingEstimate

_ASSIGNMENT_REASON_CODES = (
    "too-few-submissions",
    "submissions-awaited",
    "events-pending",
    "predictions-awaited",
    "sampler-not-converged",
)
"""More judgments on a criterion do not resolve these, and the total reports them."""
_SEPARATE_PANEL_SHARE = 0.9
"""Below 1, so that a judge's few verdicts on another criterion do not join two panels."""
_FORECAST_FIELDS = "judgments_remaining", "judgments_remaining_low", "judgments_remaining_high"


def compute_assignment_estimate(
    snapshot: Snapshot, sampler_cache: SamplerCache, hooks: HookDispatcher
) -> WorkingEstimate:
    """Return the estimate of `snapshot` with its recommendation, and update `sampler_cache`.

    With criteria it is that of the total, which holds theirs. `hooks` see only the total.
    """
    criteria = snapshot.assignment.settings.criteria
    sampler_cache.criteria = {
        criterion.name: sampler_cache.criteria.get(criterion.name) or SamplerCache()
        for criterion in criteria
    }
    if not criteria:
        sampler_cache.given_judge_effects = None
        return compute_estimate(snapshot, sampler_cache, hooks)
    estimate, fits = _estimate_all_scales(snapshot, sampler_cache, confirms_stop=False)
    if not estimate.is_stop_active and is_target_met(snapshot.assignment, estimate):
        estimate, fits = _estimate_all_scales(snapshot, sampler_cache, confirms_stop=True)
    reasons = tuple(hooks.reasons_to_continue(snapshot.assignment, estimate.view))
    # One judgment of a pair serves every criterion, so the slowest fit sets the forecast.
    forecast = {name: _get_largest_forecast(fits, name) for name in _FORECAST_FIELDS}
    recommendation = Recommendation(
        stop=not reasons,
        probability=estimate.probability,
        required_probability=compute_stop_probability(snapshot.assignment.settings, estimate),
        reasons=reasons,
        **forecast,
    )
    return replace(estimate, recommendation=recommendation)


def _estimate_all_scales(
    snapshot: Snapshot, sampler_cache: SamplerCache, confirms_stop: bool
) -> tuple[WorkingEstimate, list[WorkingEstimate]]:
    """Return the total's estimate with its criteria but no recommendation, and each fit."""
    criterion_estimates = tuple(
        _estimate_criterion(snapshot, index, sampler_cache.criteria[criterion.name], confirms_stop)
        for index, criterion in enumerate(snapshot.assignment.settings.criteria)
    )
    sampler_cache.given_judge_effects = _pool_judge_effects(criterion_estimates, sampler_cache)
    total = compute_estimate(snapshot, sampler_cache, _get_core_hooks(), confirms_stop)
    fits = [total, *(criterion.estimate for criterion in criterion_estimates)]
    estimate = replace(
        total,
        criteria=criterion_estimates,
        converged=all(fit.converged for fit in fits),
        diagnostics=Diagnostics(
            r_hat=max(fit.diagnostics.r_hat for fit in fits),
            ess=min(fit.diagnostics.ess for fit in fits),
            divergences=max(fit.diagnostics.divergences for fit in fits),
        ),
        recommendation=None,
    )
    return estimate, fits


def _estimate_criterion(
    snapshot: Snapshot, criterion_index: int, sampler_cache: SamplerCache, confirms_stop: bool
) -> CriterionEstimate:
    criteria = snapshot.assignment.settings.criteria
    estimate = compute_estimate(
        snapshot.select_criterion(criterion_index), sampler_cache, _get_core_hooks(), confirms_stop
    )
    assert estimate.recommendation is not None
    return CriterionEstimate(
        criteria[criterion_index].name,
        criteria[criterion_index].weight / math.fsum(criterion.weight for criterion in criteria),
        estimate,
        tuple(r for r in estimate.recommendation.reasons if r.code not in _ASSIGNMENT_REASON_CODES),
    )


def _pool_judge_effects(
    criteria: tuple[CriterionEstimate, ...], sampler_cache: SamplerCache
) -> JudgeEffects | None:
    """Return the weighted mean of the judge effects of `criteria`, if their panels differ.

    The total's own fit would take the differences between criteria for differences between judges.
    Separate panels have independent errors, so the mean does not understate the total's effects.
    """
    criteria = tuple(criterion for criterion in criteria if criterion.weight)
    judge_count = len(criteria[0].estimate.judgment_metadata.judge_ids)
    counts = np.array(
        [np.bincount(c.estimate.comparisons.judge, minlength=judge_count) for c in criteria]
    )
    judged_count = np.count_nonzero(counts.sum(axis=1))
    # Each criterion's verdicts by the judges who mostly judge that criterion.
    own_counts = np.bincount(counts.argmax(axis=0), counts.max(axis=0), len(criteria))
    if judged_count < 2 or (own_counts < _SEPARATE_PANEL_SHARE * counts.sum(axis=1)).any():
        return None
    effects = [sampler_cache.criteria[criterion.name].judge_effects for criterion in criteria]
    weights = np.array([criterion.weight for criterion in criteria])
    return JudgeEffects(
        weights @ [item.probabilities for item in effects],
        float(weights @ [item.concentration for item in effects]),
    )


def _get_largest_forecast(fits: list[WorkingEstimate], field_name: str) -> int | None:
    """Return the maximum of `field_name` in the recommendations of `fits`; None if any is None."""
    counts = [getattr(fit.recommendation, field_name) for fit in fits]
    return None if None in counts else max(counts)


@cache
def _get_core_hooks() -> HookDispatcher:
    return HookDispatcher(create_manager())
