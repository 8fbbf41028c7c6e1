"""HMC chains that persist between updates."""

import itertools
import math
from collections.abc import Hashable, Sequence

import numpy as np

from cj_plugin.btl.arrays import FloatArray, HostArray, IntArray
from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.btl.gaussian_approximation import GaussianApproximation, approximate_posterior
from cj_plugin.btl.hmc import compilation
from cj_plugin.btl.hmc.adaptation import Tuning, is_warmup_complete
from cj_plugin.btl.hmc.initialization import refine_approximation
from cj_plugin.btl.hmc.model_arrays import ModelArrays, build_model_arrays
from cj_plugin.btl.hmc.tiles import TiledComparisons, get_bucket_size, tile_comparisons
from cj_plugin.btl.hmc.types import MAX_ITERATIONS, HMCParameters, HMCSamples
from cj_plugin.btl.layout import ParameterLayout
from cj_plugin.btl.posterior import Posterior, build_posterior
from cj_plugin.btl.priors import Prior

_MIN_ROUNDS, _MAX_ROUNDS = 2, 14
_MAX_RETAINED_ROUNDS = 8
"""The worst of many thousands of scores needs three or four to pass the diagnostics."""
_MAX_WARMUP_ROUNDS = 25
_WARMUP_LEARNING_RATE, _REFINEMENT_LEARNING_RATE = 0.8, 0.4
_MAX_REWEIGHTED_CHANGES = 40
"""With more new or changed judgments, importance weights are unlikely to pass the diagnostics."""
_MAX_CHANGES_WITHOUT_WARMUP = 100
"""Or 2% of the judgments, if that is more."""
_LARGE_SUBMISSION_COUNT = 5000
"""Above this, chains accept less during warmup than after it, so the adapted step is too small."""
_CHAIN_COUNT, _LARGE_CHAIN_COUNT = 16, 8
"""The worst R-hat of thousands of scores needs long chains, so a large assignment has fewer."""
_INFORMATION_PER_JUDGMENT = 0.2
"""A typical p(1 − p), for the first estimate of a score's variance."""

_Target = tuple[ModelArrays[HostArray], ParameterLayout, IntArray]
"""A model's arrays, its layout, and each submission's row in the arrays."""


class Sampler:
    """Keeps the chains' positions and tuning. The same seed and calls give the same draws."""

    def __init__(self, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)
        self._tuning = Tuning()
        self._last_posterior: Posterior | None = None
        self._ids: Sequence[Hashable] = ()
        self._global_positions = np.zeros((0, 0), np.float32)
        """The coordinates of the scales, coefficients and group effects."""
        self._score_positions = np.zeros((0, 0), np.float32)
        """The coordinates of the scores, in the order of `_ids`."""

    def sample_posterior(
        self, prior: Prior, comparisons: Comparisons, ids: Sequence[Hashable], min_draws: int = 0
    ) -> Posterior:
        """Return the posterior of `prior` and `comparisons`, with `min_draws` effective draws.

        `ids` identifies the submissions across calls. The previous draws are reweighted if they
        then still pass the diagnostics. Otherwise the chains run until new draws pass, or until
        the round limit, so callers must check `Posterior.converged`.
        """
        previous, change_count = self._last_posterior, math.inf
        if previous and previous.prior.version == prior.version:
            change_count = comparisons.count_changes(previous.comparisons)
        if change_count > max(_MAX_CHANGES_WITHOUT_WARMUP, len(comparisons) // 50):
            previous = None
        if previous and change_count <= _MAX_REWEIGHTED_CHANGES:
            posterior = previous.reweight_draws(comparisons)
            if posterior.converged and posterior.effective_draw_count >= min_draws - 0.5:
                self._last_posterior = posterior
                return posterior
        draws_per_round = _get_chain_count(comparisons) * MAX_ITERATIONS
        min_rounds = max(_MIN_ROUNDS, -(-min_draws // draws_per_round))
        self._last_posterior = self._draw_samples(prior, comparisons, ids, min_rounds, previous)
        return self._last_posterior

    def compile_kernel(self, prior: Prior, comparisons: Comparisons) -> None:
        """Compile the program for the shapes of `prior` and `comparisons`, by one iteration."""
        ids = range(comparisons.submission_count)
        approximation = self._initialize_chains(prior, comparisons, ids)
        self._run_chains(self._build_target(tile_comparisons(comparisons), approximation), 1)

    def _draw_samples(
        self,
        prior: Prior,
        comparisons: Comparisons,
        ids: Sequence[Hashable],
        min_rounds: int,
        previous: Posterior | None,
    ) -> Posterior:
        chain_count = _get_chain_count(comparisons)
        if comparisons.submission_count < 2:
            draw_count = min_rounds * chain_count * MAX_ITERATIONS
            hyperparameters = np.zeros((draw_count, prior.layout.global_count), np.float32)
            hyperparameters[:, prior.layout.scale_coordinates] = [
                scale.initial_value for scale in prior.layout.scales
            ]
            return build_posterior(
                prior,
                comparisons,
                np.zeros((draw_count, comparisons.submission_count), np.float32),
                hyperparameters,
                chain_count=chain_count,
                divergence_count=0,
            )
        tiled = tile_comparisons(comparisons)
        if previous:
            approximation = approximate_posterior(
                prior, comparisons, previous.mean, previous.local_variance, previous.hyperparameters
            )
            target = self._retune_chains(tiled, approximation, iteration_count=3)
        else:
            approximation = self._run_warmup(
                tiled, self._initialize_chains(prior, comparisons, ids)
            )
            target = self._retune_chains(tiled, approximation, iteration_count=4)

        rounds: list[HMCSamples[HostArray]] = []
        may_increase_step = comparisons.submission_count > _LARGE_SUBMISSION_COUNT
        for round_number in itertools.count(1):
            rounds = [*rounds, self._run_chains(target)][-max(min_rounds, _MAX_RETAINED_ROUNDS) :]
            self._tuning.adapt_trajectory_length(rounds[-1].scores, chain_count)
            if may_increase_step:
                self._tuning.increase_step_size(float(rounds[-1].acceptance_rate))
            if round_number < min_rounds:
                continue
            posterior = _concatenate_rounds(prior, comparisons, rounds)
            if posterior.converged and len(rounds) >= min_rounds:
                break
            if posterior.has_excess_divergences:
                self._tuning.decrease_step_size()
                rounds, may_increase_step = [], False
            elif (round_number - min_rounds) % 3 == 1:
                target = self._retune_chains(tiled, posterior.approximation, iteration_count=6)
            # After a late restart, converged draws continue past the limit, up to `min_rounds`.
            if round_number >= _MAX_ROUNDS and not posterior.converged:
                break
        return posterior

    def _initialize_chains(
        self, prior: Prior, comparisons: Comparisons, ids: Sequence[Hashable]
    ) -> GaussianApproximation:
        """Keep the positions of known `ids`, draw the others, and return a first approximation."""
        layout, last = prior.layout, self._last_posterior
        chain_count = _get_chain_count(comparisons)
        mean = prior.offset + prior.columns @ prior.coefficient_means
        variance = 1 / (1 + _INFORMATION_PER_JUDGMENT * comparisons.counts)
        hyperparameters = layout.initial_hyperparameters
        scores = self._rng.standard_normal((chain_count, comparisons.submission_count), np.float32)
        if last is not None and last.comparisons.submission_count == len(self._ids) > 0:
            index_by_id = {submission_id: index for index, submission_id in enumerate(self._ids)}
            old_indices = np.array([index_by_id.get(submission_id, -1) for submission_id in ids])
            is_known, old_indices = old_indices >= 0, old_indices[old_indices >= 0]
            mean[is_known] = last.mean[old_indices]
            variance[is_known] = last.local_variance[old_indices]
            scores[:, is_known] = self._score_positions[
                np.ix_(np.arange(chain_count) % len(self._score_positions), old_indices)
            ]
            if last.prior.learned and last.prior.has_predictions == prior.has_predictions:
                scales = {**hyperparameters.scales, **last.hyperparameters.scales}
                hyperparameters = hyperparameters._replace(scales=scales)
        approximation, hyperparameters = refine_approximation(
            prior, comparisons, mean, variance, hyperparameters
        )
        self._tuning.reset_parameters(approximation)
        positions = self._rng.standard_normal((chain_count, layout.global_count), np.float32)
        positions[:, layout.scale_coordinates] *= np.sqrt(self._tuning.scale_inverse_mass)
        positions[:, layout.scale_coordinates] += [
            s.compute_coordinate(hyperparameters.scales[s.name]) for s in layout.scales
        ]
        self._ids, self._global_positions, self._score_positions = ids, positions, scores
        return approximation

    def _run_warmup(
        self, tiled: TiledComparisons, approximation: GaussianApproximation
    ) -> GaussianApproximation:
        """Alternate short rounds with refits of `approximation`, and return the last refit."""
        prior, previous_log_stds = approximation.prior, None
        chain_count = len(self._score_positions)
        layout, after_burn_in = prior.layout, slice(2 * chain_count, None)
        for _ in range(_MAX_WARMUP_ROUNDS):
            target = self._build_target(tiled, approximation)
            samples = self._run_chains(target, 6, _WARMUP_LEARNING_RATE)
            if self._reinitialize_stuck_chains(samples.scores):
                continue
            draws = samples.scores[after_burn_in]
            estimates = layout.summarize_hyperparameters(
                samples.hyperparameters[after_burn_in], np.full(len(draws), 1 / len(draws))
            )
            variance = prior.compute_local_variance(draws, draws.var(axis=0))
            approximation = approximate_posterior(
                prior, tiled.comparisons, draws.mean(axis=0), variance, estimates
            )
            # The refit absorbs the chains' common displacement, so center their coordinates.
            effect_positions = self._global_positions[:, layout.scale_coordinates.stop :]
            for coordinates in self._score_positions, effect_positions:
                coordinates -= coordinates.mean(axis=0)
                coordinates *= np.sqrt(chain_count / (chain_count - 1))
            log_stds = np.log(draws.std(axis=1))
            if is_warmup_complete(log_stds, previous_log_stds, float(samples.acceptance_rate)):
                break
            previous_log_stds = log_stds
        return approximation

    def _reinitialize_stuck_chains(self, draws: FloatArray) -> bool:
        """Copy other chains' positions to those that never moved; return whether any were copied.

        With thousands of scores, a chain far from the early approximations rejects every proposal.
        """
        chain_count = len(self._score_positions)
        is_stuck = (draws[:chain_count] == draws[-chain_count:]).all(axis=1)
        if is_stuck.all() or not is_stuck.any():
            return False
        sources = np.resize(np.flatnonzero(~is_stuck), is_stuck.sum())
        for coordinates in self._score_positions, self._global_positions:
            coordinates[is_stuck] = coordinates[sources]
        return True

    def _retune_chains(
        self, tiled: TiledComparisons, approximation: GaussianApproximation, iteration_count: int
    ) -> _Target:
        """Return the target for `approximation`, after adapting the step size to it."""
        target = self._build_target(tiled, approximation)
        self._run_chains(target, iteration_count, _REFINEMENT_LEARNING_RATE)
        return target

    def _build_target(
        self, tiled: TiledComparisons, approximation: GaussianApproximation
    ) -> _Target:
        """Return the target in the coordinates of `approximation`, and adapt the mass to it."""
        self._tuning.adapt_score_mass(approximation)
        model = build_model_arrays(tiled, approximation)
        return model, approximation.prior.layout, tiled.permutation

    def _run_chains(
        self, target: _Target, iteration_count: int = MAX_ITERATIONS, learning_rate: float = 0.0
    ) -> HMCSamples[HostArray]:
        """Run one round. Return one draw per row, with scores centered and in the order of ids."""
        (model, layout, permutation), tuning = target, self._tuning
        global_count, score_indices = layout.global_count, layout.global_count + permutation
        coordinate_count = global_count + get_bucket_size(len(permutation))
        chain_count = len(self._score_positions)
        positions = np.empty((chain_count, coordinate_count), np.float32)
        padding = positions[:, global_count + len(permutation) :]
        padding[:] = self._rng.standard_normal(padding.shape, np.float32)
        positions[:, :global_count] = self._global_positions
        positions[:, score_indices] = self._score_positions
        inverse_mass = np.ones(coordinate_count, np.float32)
        inverse_mass[layout.scale_coordinates] = tuning.scale_inverse_mass
        inverse_mass[score_indices] = tuning.score_inverse_mass
        parameters: HMCParameters[HostArray] = HMCParameters(
            seed=np.array(self._rng.integers(2**32, dtype=np.uint32)),
            jitter_phase=np.array(self._rng.random(), np.float32),
            iteration_count=np.array(iteration_count, np.int32),
            step_size=np.array(tuning.step_size, np.float32),
            trajectory_length=np.array(tuning.trajectory_length, np.float32),
            inverse_mass=inverse_mass,
            learning_rate=np.array(learning_rate, np.float32),
        )
        samples = compilation.run_compiled_round(positions, model, parameters, layout)
        self._global_positions = samples.positions[:, :global_count].copy()
        self._score_positions = samples.positions[:, score_indices]
        hyperparameters = samples.hyperparameters[:iteration_count]
        tuning.step_size = float(samples.step_size)
        if learning_rate and len(permutation) > _LARGE_SUBMISSION_COUNT:
            tuning.increase_step_size(float(samples.acceptance_rate))
        tuning.adapt_scale_mass(hyperparameters, layout)
        draw_count = iteration_count * chain_count
        scores = samples.scores[:iteration_count].reshape(draw_count, -1).take(permutation, axis=1)
        means = scores.mean(axis=1)
        scores -= means[:, None]
        hyperparameters = hyperparameters.reshape(draw_count, -1).copy()
        hyperparameters[:, layout.coefficient_coordinates.start] -= means  # the intercept
        return samples._replace(scores=scores, hyperparameters=hyperparameters)


def _get_chain_count(comparisons: Comparisons) -> int:
    is_large = comparisons.submission_count > _LARGE_SUBMISSION_COUNT
    return _LARGE_CHAIN_COUNT if is_large else _CHAIN_COUNT


def _concatenate_rounds(
    prior: Prior, comparisons: Comparisons, rounds: list[HMCSamples[HostArray]]
) -> Posterior:
    return build_posterior(
        prior,
        comparisons,
        np.concatenate([samples.scores for samples in rounds]),
        np.concatenate([samples.hyperparameters for samples in rounds]),
        chain_count=_get_chain_count(comparisons),
        divergence_count=sum(int(samples.divergence_count) for samples in rounds),
    )
