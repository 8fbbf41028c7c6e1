"""The built-in conditions for a stop."""

import math
from collections.abc import Iterator

import numpy as np

from cj_plugin.btl.arrays import BoolArray, IntArray
from cj_plugin.btl.posterior import MIN_MEDIAN_ESS
from cj_plugin.events.incoming import Settings
from cj_plugin.events.outgoing import Reason
from cj_plugin.localization.messages import defer_gettext
from cj_plugin.measures.group_links import WeakLink
from cj_plugin.measures.text_conflicts import COMPARISONS_TO_RESOLVE, STRONG_CONFLICT_Z
from cj_plugin.policies.criterion_reasons import find_unreliable_criteria
from cj_plugin.policies.working_estimate import WorkingEstimate
from cj_plugin.views import Assignment

CONFIRMING_DRAWS = 1500
"""Effective draws for a new stop: the Monte Carlo error of a probability of 0.9 is then 0.008."""
_LARGE_SUBMISSION_COUNT = 1000
"""Above this, further draws take seconds, and are skipped if all so far meet the target."""
_SMALL_VARIANCE, _MIN_RISK_FACTOR = 0.7, 0.5
"""Below this variance, reliability grows so slowly that its estimate has many more opportunities
to pass the target by error. The accepted risk is lowered in proportion, down to this factor."""
_ACTIVE_STOP_RISK_FACTOR = 3
"""Hysteresis: without it, each judgment or round of sampling could reverse the recommendation."""
_ACTIVE_STOP_CONFLICT_MARGIN = 0.5
"""The same hysteresis, for the z-score of a text conflict."""
_MAX_LISTED_IDS, _MAX_LISTED_ID_LENGTH = 5, 60


def compute_required_probability(
    confidence: float, is_stop_active: bool, score_variance: float = 1.0
) -> float:
    """Return the P(reliability ≥ target) that a stop needs: `confidence`, or less once active.

    A new stop needs more if `score_variance`, of the true scores in squared logits, is small.
    """
    if not is_stop_active:
        risk_reduction = 1 - min(max(score_variance / _SMALL_VARIANCE, _MIN_RISK_FACTOR), 1)
        return confidence + risk_reduction * (1 - confidence)
    return max(1 - _ACTIVE_STOP_RISK_FACTOR * (1 - confidence), confidence / 2)


def compute_stop_probability(settings: Settings, estimate: WorkingEstimate) -> float:
    """Return the P(reliability ≥ target) that a new stop needs at `estimate` under `settings`."""
    variance = estimate.posterior.population_variance
    return compute_required_probability(settings.confidence, False, variance)


def get_confirming_draws(settings: Settings, estimate: WorkingEstimate) -> int:
    """Return the effective draws that a new stop at `estimate` needs, in each of its fits."""
    probabilities = [estimate.probability]
    if estimate.learned_prior_probability is not None:
        probabilities.append(estimate.learned_prior_probability)
    if check := estimate.outlier_check:
        target = settings.target_reliability
        probabilities.append(check.reliability.compute_exceedance_probability(target))
    is_large = estimate.submission_count > _LARGE_SUBMISSION_COUNT
    return MIN_MEDIAN_ESS if is_large and math.isclose(min(probabilities), 1) else CONFIRMING_DRAWS


def find_unresolved_conflicts(
    estimate: WorkingEstimate, min_z: float = STRONG_CONFLICT_Z
) -> BoolArray:
    """Return which submissions have a text conflict of `min_z` or more, and few comparisons."""
    has_few = estimate.comparison_counts < COMPARISONS_TO_RESOLVE
    return has_few & (np.abs(estimate.text_conflicts) >= min_z)


def compute_required_comparisons(assignment: Assignment, has_conflict: BoolArray) -> IntArray:
    """Return each submission's minimum of comparisons, which is higher where `has_conflict`."""
    minimum = assignment.settings.min_comparisons
    return np.where(has_conflict, max(minimum, COMPARISONS_TO_RESOLVE), minimum)


def find_reasons_to_continue(assignment: Assignment, estimate: WorkingEstimate) -> Iterator[Reason]:
    """Yield each condition of `assignment` that `estimate` fails: none if the judges can stop."""
    settings = assignment.settings
    if estimate.submission_count < 2:
        yield Reason(
            code="too-few-submissions", message=defer_gettext("There is nothing to compare yet.")
        )
    yield from _check_reliability(settings, estimate)
    if (has_few := estimate.comparison_counts < settings.min_comparisons).any():
        yield Reason(
            code="too-few-comparisons",
            message=defer_gettext(
                "Submissions with fewer than {minimum} comparisons: {submissions}.",
                minimum=settings.min_comparisons,
                submissions=_list_submissions(estimate, has_few),
            ),
        )
    if estimate.component_count > 1:
        yield Reason(
            code="graph-disconnected",
            message=defer_gettext(
                "The submissions fall into {count} groups that no comparison links.",
                count=estimate.component_count,
            ),
        )
    min_z = STRONG_CONFLICT_Z + _ACTIVE_STOP_CONFLICT_MARGIN * estimate.is_stop_active
    if (has_conflict := find_unresolved_conflicts(estimate, min_z)).any():
        yield Reason(
            code="text-conflict",
            message=defer_gettext(
                "Submissions on which the judges and the predictions disagree strongly, with "
                "fewer than {minimum} comparisons: {submissions}.",
                minimum=COMPARISONS_TO_RESOLVE,
                submissions=_list_submissions(estimate, has_conflict),
            ),
        )
    if count := estimate.awaited_submission_count:
        yield Reason(
            code="submissions-awaited",
            message=defer_gettext(
                "Expected submissions that are still to come: {count}.", count=count
            ),
        )
    if estimate.awaits_events:
        yield Reason(
            code="events-pending",
            message=defer_gettext(
                "Events that wait for a submission to be added: {count}.",
                count=estimate.pending_event_count,
            ),
        )
    if settings.score_basis == "combined" and "pending" in estimate.prediction_counts:
        yield Reason(
            code="predictions-awaited",
            message=defer_gettext(
                "Texts that are still being scored: {count}.",
                count=estimate.prediction_counts["pending"],
            ),
        )
    if not estimate.converged:
        yield Reason(
            code="sampler-not-converged",
            message=defer_gettext("The sampler's diagnostics do not pass."),
        )
    yield from find_unreliable_criteria(estimate)


def is_target_met(assignment: Assignment, estimate: WorkingEstimate) -> bool:
    """Return whether `estimate` meets the built-in conditions, whatever other plugins return."""
    return next(find_reasons_to_continue(assignment, estimate), None) is None


def _check_reliability(settings: Settings, estimate: WorkingEstimate) -> Iterator[Reason]:
    """Yield the reasons why the reliability does not meet the target, and their known causes."""
    variance = estimate.posterior.population_variance
    required = compute_required_probability(settings.confidence, estimate.is_stop_active, variance)
    target, is_low = settings.target_reliability, estimate.probability < required
    if is_low:
        yield Reason(
            code="reliability-too-low",
            message=defer_gettext(
                "The probability that reliability has reached {target:g} is {percentage}%; "
                "{required:g}% is needed.",
                target=target,
                percentage=int(100 * estimate.probability),
                required=round(100 * compute_stop_probability(settings, estimate), 1),
            ),
        )
    elif (learned := estimate.learned_prior_probability) is not None and learned < required:
        yield Reason(
            code="prior-not-borne-out",
            message=defer_gettext(
                "The fixed prior claims the target, but without its assumptions the "
                "probability is {percentage}%.",
                percentage=int(100 * learned),
            ),
        )
    elif check := estimate.outlier_check:
        probability = check.reliability.compute_exceedance_probability(target)
        if probability < required:
            yield Reason(
                code="outliers-inflate-reliability",
                message=defer_gettext(
                    "Submissions that lie far from the rest, as blank work does: {submissions}. "
                    "Without them, the probability that reliability has reached {target:g} is "
                    "{percentage}%.",
                    submissions=_list_submissions(estimate, check.is_outlier),
                    target=target,
                    percentage=int(100 * probability),
                ),
            )
    link = estimate.weak_link
    if link and (is_low or (link.blocks_stop and not estimate.is_stop_active)):
        yield Reason(code="groups-weakly-linked", message=_describe_weak_link(estimate, link))
    for judge in (p for p in estimate.predictors if p.kind == "dominant-judge"):
        if judge.reversed:
            advice = defer_gettext(
                "The other judges rank the work in the opposite order. Check or exclude them."
            )
        elif is_low:
            advice = defer_gettext("Only judgments by other judges can confirm their view.")
        else:
            continue
        message = defer_gettext(
            "Judge {judge} made far more judgments than the others. {advice}",
            judge=judge.name,
            advice=advice,
        )
        yield Reason(code="judge-dominates", message=message)


def _describe_weak_link(estimate: WorkingEstimate, link: WeakLink) -> str:
    def describe_group(label: int) -> str:
        members = np.flatnonzero(link.labels == label)
        example = estimate.submission_ids[members[0]][:_MAX_LISTED_ID_LENGTH]
        name = link.names[label][:_MAX_LISTED_ID_LENGTH] or defer_gettext("no group")
        return defer_gettext(
            "{name} ({count} submissions, such as {example})",
            name=name,
            count=len(members),
            example=example,
        )

    labels = np.flatnonzero(link.is_weak).tolist()
    groups = list(map(describe_group, labels[:_MAX_LISTED_IDS]))
    ellipsis = ["…"] if len(labels) > len(groups) else []
    return defer_gettext(
        "Too few comparisons link these groups to the rest: {groups}. "
        "About {count} more are needed between submissions of different groups.",
        groups=groups + ellipsis,
        count=link.required_links,
    )


def _list_submissions(estimate: WorkingEstimate, mask: BoolArray) -> str:
    """Return a count and the first ids of the submissions in `mask`, such as `2 of 30 (a, b)`."""
    indices = np.flatnonzero(mask)
    ids = [estimate.submission_ids[i][:_MAX_LISTED_ID_LENGTH] for i in indices[:_MAX_LISTED_IDS]]
    ellipsis = ["…"] if len(indices) > len(ids) else []
    return defer_gettext(
        "{count} of {total} ({ids})",
        count=len(indices),
        total=estimate.submission_count,
        ids=ids + ellipsis,
    )
