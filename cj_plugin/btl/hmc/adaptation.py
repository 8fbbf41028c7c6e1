"""Tuning of the step size, trajectory length and mass matrix between rounds.

Within a round, the kernel adapts the step size. The Gaussian approximation does most of the
preconditioning, so the mass matrix only corrects it.
"""

from dataclasses import dataclass, field

import numpy as np

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.btl.diagnostics import compute_autocorrelation, compute_norms
from cj_plugin.btl.gaussian_approximation import GaussianApproximation
from cj_plugin.btl.layout import ParameterLayout

_MIN_TRAJECTORY_LENGTH = 2.1
"""Somewhat above π/2, at which draws of a standard normal are independent."""
_MAX_TRAJECTORY_LENGTH = 10 * _MIN_TRAJECTORY_LENGTH
_MAX_NORM_TRAJECTORY_LENGTH = 3.5
"""Above this the norm is ignored: its steps are then limited by the energy, not by the length."""
_TRAJECTORY_GROWTH, _TRAJECTORY_DECAY = 1.3, 1.15
_SCORE_AUTOCORRELATION_RANGE = 0.2, 0.35
_NORM_AUTOCORRELATION_RANGE = 0.4, 0.6
"""Trajectories grow above either range, and shrink below both. The gap prevents oscillation."""
_MONITORED_SCORE_COUNT = 64
_TARGET_REJECTION_RATE = 0.13
_MAX_STEP_GROWTH, _STEP_DECAY = 1.4, 0.7
_VARIANCE_RATIO_TOLERANCE = 0.15
"""Sampling noise in a variance ratio should not change the mass."""
_MAX_SCORE_INVERSE_MASS = 3
_MAX_SCALE_MASS_RATIO = 4
_MIN_WARMUP_ACCEPTANCE_RATE = 0.7
_MAX_WARMUP_DRIFT = 0.7
"""In posterior standard deviations of the log of the scores' standard deviation."""


@dataclass
class Tuning:
    """The adapted parameters of one sampler. `reset_parameters` precedes their first use."""

    step_size: float = 1.0
    trajectory_length: float = _MIN_TRAJECTORY_LENGTH
    scale_inverse_mass: FloatArray = field(default_factory=lambda: np.ones(0))
    """One entry for each of `ParameterLayout.scales`."""
    score_inverse_mass: FloatArray = field(default_factory=lambda: np.ones(0))
    """One entry for each submission."""

    def reset_parameters(self, approximation: GaussianApproximation) -> None:
        """Set the step size and the scales' mass for a warmup that starts at `approximation`."""
        scales = approximation.prior.layout.scales
        score_reliabilities = approximation.precision * approximation.conditional_variance
        effective_score_count = float(np.square(score_reliabilities).sum())
        prior_precision = np.array([scale.prior_std**-2 for scale in scales])
        information = np.array([scale.information_per_score for scale in scales])
        self.scale_inverse_mass = 1 / (prior_precision + information * effective_score_count)
        # At a constant acceptance rate, HMC's step size scales as dimension^(−1/4).
        self.step_size = min(1.0, 3 * len(approximation.precision) ** -0.25)

    def increase_step_size(self, acceptance_rate: float) -> None:
        """Raise the step size if `acceptance_rate` is high; rejections grow as its square."""
        growth = np.sqrt(_TARGET_REJECTION_RATE / (1.001 - acceptance_rate))
        self.step_size *= float(np.clip(growth, 1, _MAX_STEP_GROWTH))

    def decrease_step_size(self) -> None:
        """Lower the step size after divergences."""
        self.step_size *= _STEP_DECAY

    def adapt_trajectory_length(self, draws: FloatArray, chain_count: int) -> None:
        """Adapt to the autocorrelation of `draws`, of shape (draw_count, submission_count).

        Pairs of similar scores leave high-variance directions that the approximation misses. The
        draws are measured by their direction and their log norm: while τ is uncertain, a few large
        draws dominate the plain autocorrelation, and longer trajectories do not lower it.
        """
        stride = max(1, draws.shape[1] // _MONITORED_SCORE_COUNT)
        norms = compute_norms(draws)[:, None] + 1e-12
        directions = np.sqrt(draws.shape[1]) / norms * draws[:, ::stride]
        of_scores = compute_autocorrelation(directions, chain_count)
        of_norms = compute_autocorrelation(np.log(norms), chain_count)
        score_low, score_high = _SCORE_AUTOCORRELATION_RANGE
        norm_low, norm_high = _NORM_AUTOCORRELATION_RANGE
        length = self.trajectory_length
        if length > _MAX_NORM_TRAJECTORY_LENGTH:
            of_norms = 0
        if of_scores > score_high or of_norms > norm_high:
            self.trajectory_length = min(length * _TRAJECTORY_GROWTH, _MAX_TRAJECTORY_LENGTH)
        elif of_scores < score_low and of_norms < norm_low:
            self.trajectory_length = max(length / _TRAJECTORY_DECAY, _MIN_TRAJECTORY_LENGTH)

    def adapt_score_mass(self, approximation: GaussianApproximation) -> None:
        """Compensate for the scores whose variance `approximation` underestimates."""
        ratio = approximation.compute_variance_ratio() - _VARIANCE_RATIO_TOLERANCE
        self.score_inverse_mass = np.clip(ratio, 1, _MAX_SCORE_INVERSE_MASS)

    def adapt_scale_mass(self, draws: FloatArray, layout: ParameterLayout) -> None:
        """Adapt to hyperparameter `draws`, of shape (iteration_count, chain_count, count)."""
        coordinates = np.array(
            [s.compute_coordinate(draws[..., i]) for i, s in enumerate(layout.scales)]
        )
        # The variance between chains is unaffected by a drift that is common to all of them.
        ratio = coordinates.var(axis=2).mean(axis=1) / self.scale_inverse_mass
        ratio = np.clip(ratio, 1 / _MAX_SCALE_MASS_RATIO, _MAX_SCALE_MASS_RATIO)
        # A short round gives a noisy estimate, so it gets a smaller exponent.
        self.scale_inverse_mass *= ratio ** min(0.5, len(draws) / 20)


def is_warmup_complete(
    log_stds: FloatArray, previous_log_stds: FloatArray | None, acceptance_rate: float
) -> bool:
    """Return whether the chains have stopped drifting and `acceptance_rate` is adequate.

    `log_stds` and `previous_log_stds` hold log(std) of each draw of two successive rounds.
    """
    if previous_log_stds is None:
        return False
    drift = abs(log_stds.mean() - previous_log_stds.mean())
    is_stationary = drift < _MAX_WARMUP_DRIFT * log_stds.std()
    return bool(is_stationary and acceptance_rate > _MIN_WARMUP_ACCEPTANCE_RATE)
