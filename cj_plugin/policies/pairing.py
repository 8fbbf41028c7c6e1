"""The built-in answer to a request for pairs."""

from functools import partial

import numpy as np

from cj_plugin.btl.arrays import BoolArray
from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.events.incoming import PairRequest
from cj_plugin.measures.judge_scales import JudgeScale, fit_judge_scale
from cj_plugin.measures.pair_gain import GainModel, SummedGainModel
from cj_plugin.measures.pair_selection import PairSelector
from cj_plugin.measures.text_conflicts import CONFLICT_Z
from cj_plugin.policies.stopping import compute_required_comparisons, find_unresolved_conflicts
from cj_plugin.policies.working_estimate import WorkingEstimate
from cj_plugin.views import Assignment

_RELIABLE_CRITERION_WEIGHT = 0.25
"""The value of a gain on a criterion that could stop, beside 1 for one that the stop waits for."""


def suggest_pairs(
    assignment: Assignment, estimate: WorkingEstimate, request: PairRequest
) -> list[tuple[str, str]]:
    """Return `request.count` pairs of ids; fewer only if the judge has judged all others.

    The judge's outstanding pairs come first, and then new ones, best first.
    """
    history, judge_id = estimate.pair_history, request.judge_id
    assert history is not None
    if estimate.submission_count < 2:
        return []
    build_selector = (
        partial(_build_machine_selector, estimate, judge_id)
        if judge_id in assignment.settings.machine_judges
        else partial(_build_human_selector, assignment, estimate)
    )
    own_work = estimate.indices_by_author.get(judge_id, frozenset())
    pairs = history.select_pairs(judge_id, request.count, own_work, build_selector)
    return [(estimate.submission_ids[a], estimate.submission_ids[b]) for a, b in pairs]


def _build_human_selector(assignment: Assignment, estimate: WorkingEstimate) -> PairSelector:
    """Return a selector that reduces the variance of the published scores."""
    if estimate.criteria:
        return _build_criteria_selector(assignment, estimate)
    has_conflict = _find_conflicts(estimate)
    required_counts = compute_required_comparisons(assignment, has_conflict)
    return PairSelector(
        _build_gain_model(estimate),
        estimate.comparisons,
        required_counts,
        has_conflict,
        estimate.weak_link,
    )


def _build_criteria_selector(assignment: Assignment, total: WorkingEstimate) -> PairSelector:
    """Return a selector for pairs that will be judged on every criterion of `total`."""
    fits = [criterion.estimate for criterion in total.criteria]
    # A gain is a fall in variance, so dividing by the scale's variance gives that in reliability.
    terms = [
        (
            (1 if reasons else _RELIABLE_CRITERION_WEIGHT) / fit.posterior.population_variance,
            _build_gain_model(fit),
        )
        for _, _, fit, reasons in total.criteria
    ]
    conflicts = [_find_conflicts(fit) for fit in fits]
    missing_counts = [
        compute_required_comparisons(assignment, has_conflict) - fit.comparison_counts
        for fit, has_conflict in zip(fits, conflicts, strict=True)
    ]
    sparsest = max(fits, key=lambda fit: (fit.component_count, -fit.judgment_count))
    weak_links = (fit.weak_link for fit in (total, *fits) if fit.weak_link)
    return PairSelector(
        SummedGainModel(total.scores, terms),
        sparsest.comparisons,
        sparsest.comparison_counts + np.max(missing_counts, axis=0),
        np.any(conflicts, axis=0),
        max(weak_links, key=lambda link: link.required_links, default=None),
    )


def _find_conflicts(estimate: WorkingEstimate) -> BoolArray:
    return find_unresolved_conflicts(estimate, CONFLICT_Z)


def _build_gain_model(estimate: WorkingEstimate) -> GainModel:
    posterior, comparisons = estimate.posterior, estimate.comparisons
    return GainModel(
        posterior.mean,
        posterior.approximation.conditional_variance,
        posterior.approximation.loadings,
        _fit_scale(comparisons).scores if posterior.prior.has_predictions else None,
    )


def _build_machine_selector(estimate: WorkingEstimate, judge_id: str) -> PairSelector:
    """Return a selector that reduces the variance of the scale of the machine judge `judge_id`."""
    submission_count = estimate.submission_count
    scale = estimate.judge_scales.get(judge_id) or _fit_scale(estimate.comparisons[:0])
    gain_model = GainModel(scale.scores, scale.variances)
    required_counts, is_urgent = np.ones(submission_count, int), np.zeros(submission_count, bool)
    return PairSelector(gain_model, scale.comparisons, required_counts, is_urgent)


def _fit_scale(comparisons: Comparisons) -> JudgeScale:
    """Return a quick fit of `comparisons` alone, as if by one judge with unknown sides."""
    return fit_judge_scale(comparisons, np.full(len(comparisons), -1), tolerance=1e-4)
