import copy
from dataclasses import replace

import numpy as np
import pytest

from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.btl.hmc import compilation
from cj_plugin.btl.hmc.sampler import Sampler
from cj_plugin.btl.priors import build_cold_prior, build_fixed_prior, build_learned_prior
from tests.support.synthetic_data import fit_posterior, generate_assignment


def test_a_stream_of_judgments_and_late_submissions_does_not_recompile():
    judgments = generate_assignment(60, 3000).judgments
    sampler = Sampler()
    sampler.sample_posterior(build_cold_prior(60), judgments[:0], range(60))
    program_count = compilation.get_program_count()
    for submission_count, end in [(60, 1), (60, 50), (61, 400), (64, 3000)]:
        grown = Comparisons(
            submission_count, judgments.winner, judgments.loser, judgments.outcome, judgments.judge
        )[:end]
        assert sampler.sample_posterior(
            build_cold_prior(submission_count), grown, range(submission_count)
        ).converged
    assert compilation.get_program_count() == program_count


def test_draws_are_reweighted_only_while_they_pass_the_diagnostics():
    judgments, prior, sampler = (
        generate_assignment(40, 260).judgments,
        build_cold_prior(40),
        Sampler(),
    )
    stream = [
        sampler.sample_posterior(prior, judgments[:end], range(40)) for end in range(160, 260)
    ]
    assert 1 <= sum(not posterior.is_reweighted for posterior in stream[1:]) <= 6
    assert min(posterior.diagnostics.median_ess for posterior in stream) >= 400


def test_a_changed_judgment_is_not_treated_as_an_appended_one():
    prior, sampler = build_cold_prior(2), Sampler()
    for winner in 0, 1:
        judgments = Comparisons(
            2, np.full(9, winner), np.full(9, 1 - winner), np.ones(9), np.zeros(9, int)
        )
        assert sampler.sample_posterior(prior, judgments, "ab").mean.argmax() == winner


def test_chains_follow_submissions_by_id():
    truth, _, judgments = generate_assignment(40, 600)
    sampler = Sampler()
    sampler.sample_posterior(build_cold_prior(40), judgments, range(40))
    mirrored = Comparisons(
        40, 39 - judgments.winner, 39 - judgments.loser, judgments.outcome, judgments.judge
    )
    moved = sampler.sample_posterior(build_cold_prior(40), mirrored, range(39, -1, -1))
    assert moved.converged
    assert np.corrcoef(moved.mean[::-1], truth)[0, 1] > 0.9


def test_the_step_size_is_not_increased_after_divergences(monkeypatch):
    run_round, step_sizes = compilation.run_compiled_round, []

    def run_with_divergences(positions, model, parameters, layout):
        moved = run_round(positions, model, parameters, layout)
        if parameters.learning_rate:
            return moved
        step_sizes.append(parameters.step_size)
        return moved._replace(divergence_count=100, acceptance_rate=0.99)

    monkeypatch.setattr("cj_plugin.btl.hmc.sampler._LARGE_SUBMISSION_COUNT", 0)
    monkeypatch.setattr(compilation, "run_compiled_round", run_with_divergences)
    assert not fit_posterior(generate_assignment(20, 80).judgments).converged
    assert step_sizes[1] > step_sizes[0]
    assert step_sizes[-1] < step_sizes[0] / 4


def test_divergences_near_the_round_limit_do_not_reduce_the_draws_below_the_minimum(monkeypatch):
    run_round, divergence_counts = compilation.run_compiled_round, iter([0, 0, 0, 100])

    def run_with_divergences(positions, model, parameters, layout):
        samples = run_round(positions, model, parameters, layout)
        count = 0 if parameters.learning_rate else next(divergence_counts, 0)
        return samples._replace(divergence_count=count)

    monkeypatch.setattr("cj_plugin.btl.hmc.sampler._MAX_ROUNDS", 6)
    monkeypatch.setattr(compilation, "run_compiled_round", run_with_divergences)
    converged = property(lambda posterior: not posterior.has_excess_divergences)
    monkeypatch.setattr("cj_plugin.btl.posterior.Posterior.converged", converged)
    posterior = fit_posterior(generate_assignment(20, 80).judgments, min_draw_count=2048)
    assert len(posterior.draws) >= 2048


@pytest.mark.filterwarnings("error")
def test_an_empty_assignment_can_get_submissions():
    judgments, sampler = generate_assignment(20, 80).judgments, Sampler()
    sampler.sample_posterior(build_cold_prior(0), replace(judgments[:0], submission_count=0), ())
    assert sampler.sample_posterior(build_cold_prior(20), judgments, range(20)).converged


def test_chains_continue_when_an_assignment_becomes_large_and_small_again(monkeypatch):
    monkeypatch.setattr("cj_plugin.btl.hmc.sampler._LARGE_SUBMISSION_COUNT", 40)
    truth, _, judgments = generate_assignment(41, 600)
    sampler = Sampler()
    for count in 40, 41, 40:
        selected = judgments.select_submissions(np.arange(41) < count)
        posterior = sampler.sample_posterior(build_cold_prior(count), selected, range(count))
        assert posterior.converged
        assert np.corrcoef(posterior.mean, truth[:count])[0, 1] > 0.9


def test_the_trajectory_stays_short_while_the_spread_is_uncertain(monkeypatch):
    run_round, lengths = compilation.run_compiled_round, []

    def record_length(positions, model, parameters, layout):
        lengths.append(parameters.trajectory_length)
        return run_round(positions, model, parameters, layout)

    monkeypatch.setattr(compilation, "run_compiled_round", record_length)
    judgments, prior, sampler = (
        generate_assignment(30, 80).judgments,
        build_cold_prior(30),
        Sampler(),
    )
    for end in range(80):
        sampler.sample_posterior(prior, judgments[:end], range(30))
    assert np.mean(lengths) < 4


def test_the_same_calls_give_the_same_draws():
    judgments = generate_assignment(20, 80).judgments
    assert np.array_equal(fit_posterior(judgments).draws, fit_posterior(judgments).draws)


@pytest.mark.parametrize(
    ("prior", "winner", "loser"),
    [
        (build_cold_prior(2), [0] * 5000, [1] * 5000),
        (build_cold_prior(30), np.triu_indices(30, 1)[0], np.triu_indices(30, 1)[1]),
        (build_cold_prior(6), [0, 1, 3, 4] * 20, [1, 2, 4, 5] * 20),
        (build_learned_prior(np.array([1e12, 0, 1, -1e12])), [3, 2] * 9, [0, 1] * 9),
        (build_fixed_prior(np.array([1e12, 0, 1, -1e12])), [3, 2] * 9, [0, 1] * 9),
    ],
    ids=["unbeaten", "no upsets", "split", "extreme predictions", "extreme logits"],
)
def test_extreme_data_give_finite_draws(prior, winner, loser):
    submission_count = len(prior.offset)
    posterior = fit_posterior(
        Comparisons(
            submission_count,
            np.array(winner),
            np.array(loser),
            np.ones(len(winner)),
            np.zeros(len(winner), int),
        ),
        prior,
    )
    assert np.isfinite(posterior.draws).all()
    assert np.isfinite(posterior.diagnostics).all()
    assert 0 <= posterior.squared_correlations.mean() <= 1


def test_draws_are_reused_for_a_copy_of_the_prior_but_not_for_a_rebuilt_one():
    judgments, prior, sampler = (
        generate_assignment(20, 80).judgments,
        build_cold_prior(20),
        Sampler(),
    )
    sampler.sample_posterior(prior, judgments, range(20))
    assert sampler.sample_posterior(copy.deepcopy(prior), judgments, range(20)).is_reweighted
    assert not sampler.sample_posterior(build_cold_prior(20), judgments, range(20)).is_reweighted
