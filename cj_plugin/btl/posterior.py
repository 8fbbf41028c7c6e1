"""Weighted posterior draws of the scores, with their convergence criteria."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cj_plugin.btl.arrays import BoolArray, FloatArray
from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.btl.diagnostics import (
    ConvergenceDiagnostics,
    compute_chain_statistics,
    compute_norms,
    compute_robust_statistics,
)
from cj_plugin.btl.gaussian_approximation import GaussianApproximation, approximate_posterior
from cj_plugin.btl.layout import Hyperparameters
from cj_plugin.btl.priors import Prior
from cj_plugin.btl.transport import Particles, transport_particles

MAX_R_HAT = 1.05
MIN_ESS = 100
MIN_MEDIAN_ESS = 400
MAX_DIVERGENCE_RATE = 1e-3


@dataclass(frozen=True)
class Posterior:
    """Each draw is a vector of true scores in logits, centered on zero."""

    prior: Prior
    comparisons: Comparisons
    draws: FloatArray
    """Shape (draw_count, submission_count), with rows ordered by iteration, then by chain."""
    hyperparameter_draws: FloatArray
    """Shape (draw_count, global_count), with the intercept of the centered scores."""
    weights: FloatArray
    """Importance weights that sum to 1. They are equal until `reweight_draws` updates them."""
    variance: FloatArray
    """Of each score. `reweight_draws` updates it only for the submissions that were judged."""
    unweighted_diagnostics: ConvergenceDiagnostics
    is_reweighted: bool = False
    """Whether the draws come from the sampler's previous posterior, without running the chains."""

    @cached_property
    def norms(self) -> FloatArray:
        """Each draw's Euclidean norm."""
        return compute_norms(self.draws)

    @cached_property
    def local_variance(self) -> FloatArray:
        """`variance` without that of the group's mean, which comparisons within the group lack."""
        return self.prior.compute_local_variance(self.draws, self.variance)

    @cached_property
    def hyperparameters(self) -> Hyperparameters:
        return self.prior.layout.summarize_hyperparameters(self.hyperparameter_draws, self.weights)

    @cached_property
    def mean(self) -> FloatArray:
        """The published scores."""
        return (self.weights.astype(np.float32) @ self.draws).astype(float)

    @cached_property
    def squared_correlations(self) -> FloatArray:
        """Each draw's squared correlation with `mean`."""
        return self.compute_squared_correlations(self.mean)

    def compute_squared_correlations(self, scores: FloatArray) -> FloatArray:
        """Return each draw's squared correlation with centered `scores`; 0 where it is negative."""
        return _compute_squared_correlations(self.draws, self.norms, scores)

    def compute_correlations(self, values: FloatArray, mask: BoolArray) -> FloatArray:
        """Return each draw's correlation with `values`, over the submissions in `mask`."""
        centered = np.where(mask, values - values[mask].mean(), 0)
        direction = centered / max(float(np.linalg.norm(centered)), 1e-12)
        # Each draw sums to 0, so the other submissions give the moments of these.
        others = self.draws[:, ~mask].astype(float)
        squares = (
            self.norms**2 - np.square(others).sum(axis=1) - others.sum(axis=1) ** 2 / mask.sum()
        )
        products = self.draws @ direction.astype(np.float32)
        correlations: FloatArray = products / np.sqrt(np.maximum(squares, 1e-12))
        return correlations.clip(-1, 1)

    @cached_property
    def population_variance(self) -> float:
        """The variance of the true scores across submissions."""
        return float(self.weights @ self.norms**2) / max(self.comparisons.submission_count, 1)

    @cached_property
    def approximation(self) -> GaussianApproximation:
        return approximate_posterior(
            self.prior, self.comparisons, self.mean, self.local_variance, self.hyperparameters
        )

    @cached_property
    def effective_draw_count(self) -> float:
        """The effective sample size of the weights (Kish 1965)."""
        return float(1 / (self.weights @ self.weights))

    @cached_property
    def diagnostics(self) -> ConvergenceDiagnostics:
        """The chains' diagnostics, with each ESS scaled by the efficiency of the weights."""
        unweighted, efficiency = (
            self.unweighted_diagnostics,
            self.effective_draw_count / len(self.draws),
        )
        return unweighted._replace(
            ess=unweighted.ess * efficiency, median_ess=unweighted.median_ess * efficiency
        )

    @property
    def has_excess_divergences(self) -> bool:
        return self.unweighted_diagnostics.divergences > MAX_DIVERGENCE_RATE * len(self.draws)

    @property
    def converged(self) -> bool:
        diagnostics = self.diagnostics
        return (
            diagnostics.r_hat <= MAX_R_HAT
            and diagnostics.ess >= MIN_ESS
            and diagnostics.median_ess >= MIN_MEDIAN_ESS
            and not self.has_excess_divergences
        )

    def reweight_draws(self, comparisons: Comparisons) -> "Posterior":
        """Return the importance-weighted posterior for `comparisons`.

        They may differ from the current ones by appended judgments and by changed outcomes.
        """
        changes = comparisons.compute_outcome_changes(self.comparisons)
        assert changes is not None
        rows = [*changes.nonzero()[0].tolist(), *range(len(changes), len(comparisons))]
        if not rows:
            return self if self.is_reweighted else replace(self, is_reweighted=True)
        particles = Particles(self.draws.T, self.hyperparameter_draws.T, self.weights)
        scores, hyperparameters, weights = transport_particles(
            particles, self.prior, comparisons, rows, changes
        )
        scores.flags.writeable = False
        judged = np.concatenate([comparisons.winner[rows], comparisons.loser[rows]])
        variance = self.variance.copy()
        variance[judged] = (scores[judged] - (scores[judged] @ weights)[:, None]) ** 2 @ weights
        return replace(
            self,
            comparisons=comparisons,
            draws=scores.T,
            hyperparameter_draws=hyperparameters.T,
            weights=weights,
            variance=variance,
            is_reweighted=True,
        )

    def resample_draws(self, draw_count: int) -> FloatArray:
        """Return `draw_count` equally weighted draws, by systematic resampling."""
        rows = np.searchsorted(np.cumsum(self.weights), (np.arange(draw_count) + 0.5) / draw_count)
        return self.draws[rows]


def build_posterior(
    prior: Prior,
    comparisons: Comparisons,
    draws: FloatArray,
    hyperparameter_draws: FloatArray,
    *,
    chain_count: int,
    divergence_count: int,
) -> Posterior:
    """Return the posterior of centered `draws` from `chain_count` chains, which become read-only.

    `divergence_count` is the number of divergent transitions among them.
    """
    draws.flags.writeable = False
    scores = compute_robust_statistics(draws, chain_count, r_hat_threshold=MAX_R_HAT - 0.01)
    squared_correlations = _compute_squared_correlations(draws, compute_norms(draws), scores.mean)
    reliability = compute_chain_statistics(squared_correlations[:, None], chain_count)
    columns = scores if comparisons.submission_count else reliability
    diagnostics = ConvergenceDiagnostics(
        r_hat=float(max(columns.r_hat.max(), reliability.r_hat[0])),
        ess=float(min(columns.ess.min(), reliability.ess[0])),
        median_ess=float(np.median(columns.ess)),
        divergences=divergence_count,
    )
    weights = np.full(len(draws), 1 / len(draws))
    return Posterior(
        prior, comparisons, draws, hyperparameter_draws, weights, scores.variance, diagnostics
    )


def _compute_squared_correlations(
    draws: FloatArray, norms: FloatArray, scores: FloatArray
) -> FloatArray:
    direction = scores / max(float(np.linalg.norm(scores)), 1e-12)
    correlations = (draws @ direction.astype(np.float32)) / np.maximum(norms, 1e-12)
    squared: FloatArray = np.clip(correlations, 0, 1).astype(float) ** 2
    return squared
