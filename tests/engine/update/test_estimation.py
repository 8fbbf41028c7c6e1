"""The confirmation of a new stop, and the values that are cached between updates."""

from dataclasses import replace

import numpy as np
import pytest

from cj_plugin.engine.update import estimation, outlier_check
from cj_plugin.engine.update.criteria import compute_assignment_estimate
from cj_plugin.engine.update.estimation import SamplerCache, compute_estimate, estimate_reliability
from cj_plugin.measures.judge_effects import NO_JUDGE_EFFECTS
from cj_plugin.measures.reliability import ReliabilityDraws
from cj_plugin.policies import stopping
from cj_plugin.policies.working_estimate import OutlierCheck
from cj_plugin.testing import Events, hooks_with
from tests.support.engine_driver import EngineDriver


@pytest.fixture
def snapshot():
    return EngineDriver().apply_events(*Events().until_reliable()).take_snapshot()


def test_a_large_assignment_skips_the_confirming_draws_only_if_every_fit_is_certain(
    snapshot, monkeypatch
):
    monkeypatch.setattr(stopping, "_LARGE_SUBMISSION_COUNT", 0)
    certain = replace(estimate_reliability(snapshot, SamplerCache()), probability=1.0)
    reliability = ReliabilityDraws(np.array([0.0, 1.0]), np.array([0.05, 0.95]))
    estimates = (
        certain,
        replace(certain, learned_prior_probability=0.95),
        replace(certain, outlier_check=OutlierCheck(np.zeros(10, bool), reliability)),
    )
    settings = snapshot.assignment.settings
    assert [stopping.get_confirming_draws(settings, e) for e in estimates] == [400, 1500, 1500]


def test_a_stop_is_confirmed_again_if_the_updated_estimate_needs_more_draws(snapshot, monkeypatch):
    draw_counts = iter([400, 3000, 3000])
    monkeypatch.setattr(estimation, "get_confirming_draws", lambda *_: next(draw_counts))
    estimate = compute_estimate(snapshot, SamplerCache(), hooks_with())
    assert estimate.recommendation.stop
    assert estimate.posterior.effective_draw_count >= 3000


def test_pooled_judge_effects_are_discarded_with_the_criteria(snapshot):
    cache = SamplerCache(given_judge_effects=NO_JUDGE_EFFECTS._replace(concentration=0.9))
    estimate = compute_assignment_estimate(snapshot, cache, hooks_with())
    expected = compute_assignment_estimate(snapshot, SamplerCache(), hooks_with())
    assert estimate.judge_agreement_factor == expected.judge_agreement_factor


def test_outliers_are_found_again_when_judgments_are_replaced_by_equally_many(
    snapshot, monkeypatch
):
    searches = []

    def find_no_outliers(posterior):
        searches.append(len(posterior.comparisons))
        return np.zeros(10, bool)

    monkeypatch.setattr(outlier_check, "find_outliers", find_no_outliers)
    cache = SamplerCache()
    posterior = estimate_reliability(snapshot, cache).posterior
    for rows in slice(0, 100), slice(0, 101), slice(20, 121):
        cache.outliers.check_outliers(
            snapshot,
            cache.models.get_model(),
            replace(posterior, comparisons=posterior.comparisons[rows]),
            cache.agreement_factors,
            min_draws=0,
        )
    assert searches == [100, 101]


def test_a_withdrawal_does_not_limit_the_iterations_of_the_ssr_fit(monkeypatch):
    monkeypatch.setattr(estimation, "_SSR_RETRY_ITERATIONS", 0)
    events, cache = Events(), SamplerCache()
    driver = EngineDriver().apply_events(*events.until_reliable())
    estimate_reliability(driver.take_snapshot(), cache)
    driver.apply_events(events.event("cj.submission-withdrawn", submission_id="s5"))
    snapshot = driver.take_snapshot()
    routine = replace(snapshot, timing=snapshot.timing._replace(scores_due_at=np.inf))
    assert estimate_reliability(routine, cache).ssr is not None
