"""The second step of an update: from a snapshot to draws, measures and a recommendation."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.btl.hmc.sampler import Sampler
from cj_plugin.btl.posterior import Posterior
from cj_plugin.btl.priors import Prior
from cj_plugin.engine.update.model import ModelCache
from cj_plugin.engine.update.outlier_check import OutlierChecker
from cj_plugin.engine.update.remaining_judgments import Forecaster
from cj_plugin.engine.update.snapshot import Snapshot
from cj_plugin.events.outgoing import Diagnostics, Recommendation
from cj_plugin.measures.connectivity import ComponentCounter
from cj_plugin.measures.forecast import Forecast
from cj_plugin.measures.group_links import find_weak_link
from cj_plugin.measures.judge_effects import (
    NO_DISCOUNT,
    NO_JUDGE_EFFECTS,
    JudgeEffects,
    compute_agreement_factors,
    estimate_judge_effects,
)
from cj_plugin.measures.maximum_likelihood import MAX_ITERATIONS, fit_maximum_likelihood
from cj_plugin.measures.predictors import assess_predictor
from cj_plugin.measures.reliability import ReliabilityDraws, build_reliability_draws
from cj_plugin.measures.text_conflicts import compute_text_conflicts
from cj_plugin.plugins.dispatcher import HookDispatcher
from cj_plugin.policies.stopping import (
    compute_stop_probability,
    get_confirming_draws,
    is_target_met,
)
from cj_plugin.policies.working_estimate import WorkingEstimate

_FINAL_RETRY_DRAWS = 8192
"""Twice what the sampler otherwise keeps. Only converged draws can give final scores."""
_REFRESH_GROWTH, _EXACT_REFRESH_GROWTH = 1.1, 1.01
"""The judge effects change slowly. They are estimated with each run of the chains, and when the
judgments have grown by the first factor, or by the second for a new stop or published scores."""
_SSR_RETRY_ITERATIONS = 40
"""A diverging fit takes all its iterations, so a routine update retries it with only this many, and
only when it refreshes the judge effects."""


@dataclass
class SamplerCache:
    """What one assignment keeps in memory between updates. Losing it costs only time."""

    published: Sampler = field(default_factory=Sampler)
    judges_only: Sampler = field(default_factory=Sampler)
    learned: Sampler = field(default_factory=Sampler)
    """Checks a stop that `fixed-prior` recommends."""
    outliers: OutlierChecker = field(default_factory=OutlierChecker)
    components: ComponentCounter = field(default_factory=ComponentCounter)
    models: ModelCache = field(default_factory=ModelCache)
    forecaster: Forecaster = field(default_factory=Forecaster)
    judge_effects: JudgeEffects = NO_JUDGE_EFFECTS
    judgment_count_at_refresh: int = 0
    """The number of judgments at which `judge_effects` were estimated."""
    last_estimate: WorkingEstimate | None = None
    maximum_likelihood_scores: FloatArray | None = None
    """The starting point of the next fit for the SSR."""
    agreement_factors: FloatArray = field(default_factory=lambda: NO_DISCOUNT)
    criteria: dict[str, "SamplerCache"] = field(default_factory=dict)
    """That of each criterion, by name. The other fields are then the total's."""
    given_judge_effects: JudgeEffects | None = None
    """Replaces the estimated ones, for a total whose criteria have separate panels."""


def compute_estimate(
    snapshot: Snapshot, cache: SamplerCache, hooks: HookDispatcher, confirms_stop: bool = True
) -> WorkingEstimate:
    """Return the estimate of `snapshot` with its recommendation, and update `cache`.

    With `confirms_stop`, a new stop must also hold with more draws and a fully updated model.
    """
    assignment = snapshot.assignment
    estimate, reliability = _build_estimate(snapshot, cache, min_draws=0)
    if is_target_met(assignment, estimate):
        estimate = _add_stop_checks(snapshot, estimate, cache, min_draws=0)
    min_draws = 0
    while confirms_stop and not estimate.is_stop_active and is_target_met(assignment, estimate):
        # The updated model can leave the target less certain, and then needs more draws again.
        required_draws = get_confirming_draws(assignment.settings, estimate)
        if required_draws <= min_draws:
            break
        min_draws = required_draws
        estimate, reliability = _build_estimate(snapshot, cache, min_draws)
        estimate = _add_stop_checks(snapshot, estimate, cache, min_draws)
    reasons = hooks.reasons_to_continue(assignment, estimate.view)
    forecast = (
        cache.forecaster.forecast_judgments(snapshot, estimate, reliability, cache.judge_effects)
        if reasons
        else Forecast(0, 0, 0)
    )
    recommendation = Recommendation(
        stop=not reasons,
        probability=estimate.probability,
        required_probability=compute_stop_probability(assignment.settings, estimate),
        reasons=tuple(reasons),
        judgments_remaining=forecast.median,
        judgments_remaining_low=forecast.low,
        judgments_remaining_high=forecast.high,
    )
    return replace(estimate, recommendation=recommendation)


def estimate_reliability(snapshot: Snapshot, cache: SamplerCache) -> WorkingEstimate:
    """Return the estimate of `snapshot`, without a recommendation's checks and forecast."""
    return _build_estimate(snapshot, cache, min_draws=0, needs_scores=False)[0]


def sample_judges_only_posterior(
    snapshot: Snapshot, estimate: WorkingEstimate, cache: SamplerCache
) -> Posterior:
    """Return the posterior of `snapshot` from human judgments alone. It may be `estimate`'s."""
    model = cache.models.get_model()
    if model.is_judges_only:
        return estimate.posterior
    return _sample_posterior(cache.judges_only, model.judges_only_prior, snapshot)


def _sample_posterior(
    sampler: Sampler, prior: Prior, snapshot: Snapshot, min_draws: int = 0
) -> Posterior:
    """Return the posterior of `prior`. A closed assignment gets a longer run if it needs one."""
    # `fixed-prior` cannot weigh a dominant judge's scale, so it pools their judgments.
    comparisons = snapshot.panel_comparisons if prior.learned else snapshot.comparisons
    ids = snapshot.submission_index.ids
    posterior = sampler.sample_posterior(prior, comparisons, ids, min_draws)
    if snapshot.assignment.closed and not posterior.converged:
        posterior = sampler.sample_posterior(prior, comparisons, ids, _FINAL_RETRY_DRAWS)
    return posterior


def _build_estimate(
    snapshot: Snapshot, cache: SamplerCache, min_draws: int, needs_scores: bool = True
) -> tuple[WorkingEstimate, ReliabilityDraws]:
    are_scores_due = snapshot.timing.are_scores_due
    is_exact = bool(min_draws) or are_scores_due or snapshot.assignment.closed
    model = cache.models.update_model(snapshot, is_exact)
    # Only the total has judges-only scores.
    needs_scores = needs_scores and are_scores_due and snapshot.selected_criterion is None
    with ThreadPoolExecutor(1) as pool:
        # Scores need this second fit. Its sampler keeps the draws, and an error recurs then.
        if needs_scores and not model.is_judges_only:
            pool.submit(_sample_posterior, cache.judges_only, model.judges_only_prior, snapshot)
        posterior = _sample_posterior(cache.published, model.prior, snapshot, min_draws)
        return _measure_posterior(snapshot, cache, posterior, is_exact)


def _measure_posterior(
    snapshot: Snapshot, cache: SamplerCache, posterior: Posterior, is_exact: bool
) -> tuple[WorkingEstimate, ReliabilityDraws]:
    """Return the estimate that `posterior` gives for `snapshot`, and update `cache`."""
    index, comparisons, last = snapshot.submission_index, snapshot.comparisons, cache.last_estimate
    model = cache.models.get_model()
    growth = _EXACT_REFRESH_GROWTH if is_exact else _REFRESH_GROWTH
    has_grown = len(comparisons) > growth * cache.judgment_count_at_refresh
    is_refreshed = has_grown or not posterior.is_reweighted
    if is_refreshed:
        cache.judgment_count_at_refresh = len(comparisons)
        cache.judge_effects = cache.given_judge_effects or estimate_judge_effects(posterior)
    cache.agreement_factors = (
        compute_agreement_factors(cache.judge_effects) * snapshot.coverage_factor
    )
    component_count = cache.components.count_components(comparisons)
    start = cache.maximum_likelihood_scores if last and last.submission_ids == index.ids else None
    was_connected = last is not None and last.component_count == 1
    is_retry = not is_exact and was_connected and cache.maximum_likelihood_scores is None
    fit = None
    if component_count == 1 and (is_refreshed or not is_retry):
        iteration_count = _SSR_RETRY_ITERATIONS if is_retry else MAX_ITERATIONS
        fit = fit_maximum_likelihood(comparisons, start, iteration_count)
    cache.maximum_likelihood_scores = fit.scores if fit else None

    reliability = build_reliability_draws(
        posterior.squared_correlations, posterior.weights, cache.agreement_factors
    )
    diagnostics, settings = posterior.diagnostics, index.settings
    probability = reliability.compute_exceedance_probability(settings.target_reliability)
    weak_links = (
        find_weak_link(posterior, groups, settings.target_reliability) for groups in model.groupings
    )
    cache.last_estimate = WorkingEstimate(
        submission_ids=index.ids,
        submission_indices=index.indices,
        indices_by_author=index.indices_by_author,
        posterior=posterior,
        comparisons=comparisons,
        judgment_metadata=snapshot.judgment_metadata,
        machine_judgment_count=snapshot.machine_judgment_count,
        groups=next(iter(model.groupings), None),
        prior_predictors=model.select_predictors(settings.score_basis)
        if posterior.prior.learned
        else [],
        judge_scales=model.judge_scales,
        predictors=tuple(
            assess_predictor(column, posterior, cache.agreement_factors)
            for column in model.predictors
        ),
        pending_event_count=snapshot.pending_event_count,
        awaits_events=snapshot.awaits_events,
        awaited_submission_count=max((settings.expected_submissions or 0) - index.added_count, 0),
        uncounted_judgments=snapshot.uncounted_judgments,
        prediction_counts=snapshot.prediction_counts,
        reliability=reliability.build_summary(),
        probability=probability,
        judge_agreement_factor=float(cache.agreement_factors.mean()),
        is_stop_active=snapshot.is_stop_active,
        ssr=fit.ssr if fit else None,
        diagnostics=Diagnostics(
            r_hat=diagnostics.r_hat, ess=diagnostics.ess, divergences=diagnostics.divergences
        ),
        converged=posterior.converged,
        component_count=component_count,
        text_conflicts=(
            np.zeros(len(index.ids)) if model.is_judges_only else compute_text_conflicts(posterior)
        ),
        weak_link=max(filter(None, weak_links), key=lambda link: link.blocks_stop, default=None),
    )
    return cache.last_estimate, reliability


def _add_stop_checks(
    snapshot: Snapshot, estimate: WorkingEstimate, cache: SamplerCache, min_draws: int
) -> WorkingEstimate:
    """Return `estimate` with the further fits that a stop needs, of `min_draws` draws."""
    if not estimate.posterior.prior.learned:
        probability = _compute_learned_prior_probability(snapshot, estimate, cache, min_draws)
        estimate = replace(estimate, learned_prior_probability=probability)
    outlier_check = cache.outliers.check_outliers(
        snapshot, cache.models.get_model(), estimate.posterior, cache.agreement_factors, min_draws
    )
    return replace(estimate, outlier_check=outlier_check)


def _compute_learned_prior_probability(
    snapshot: Snapshot, estimate: WorkingEstimate, cache: SamplerCache, min_draws: int
) -> float:
    """Return P(reliability ≥ target) for `estimate`'s scores under `learned-prior`.

    `fixed-prior` assumes the variance of the scores and the weight of the predictions, so it
    claims reliability even when the judges guess.
    """
    prior = cache.models.get_model().learned_prior
    posterior = _sample_posterior(cache.learned, prior, snapshot, min_draws)
    if not posterior.converged:
        return 0
    return build_reliability_draws(
        posterior.compute_squared_correlations(estimate.scores),
        posterior.weights,
        cache.agreement_factors,
    ).compute_exceedance_probability(snapshot.assignment.settings.target_reliability)
