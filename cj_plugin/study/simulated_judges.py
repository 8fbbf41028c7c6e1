"""Simulated judges."""

from dataclasses import dataclass

import numpy as np

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.btl.likelihood import compute_win_probability


@dataclass(frozen=True)
class Panel:
    """Judges who choose by the Bradley-Terry-Luce model, each with their own latent scores."""

    latent_scores: FloatArray
    """In logits, with shape (judge_count, submission_count)."""
    rng: np.random.Generator

    @classmethod
    def create(
        cls,
        truth: FloatArray,
        judge_count: int = 20,
        seed: int = 0,
        guessing_fraction: float = 0,
        log_discrimination_std: float = 0,
        interaction_std_ratio: float = 0,
        features: FloatArray | None = None,
    ) -> "Panel":
        """Create `judge_count` judges with latent scores discrimination × (`truth` + interaction).

        A `guessing_fraction` of them has a discrimination of 0. For the others, the standard
        deviation of its logarithm is `log_discrimination_std`.

        The standard deviation of the judge-by-submission interaction is `interaction_std_ratio`
        times that of `truth`. It is a random linear combination of `features`, shape
        (submission_count, feature_count), or independent noise if that is None.
        """
        rng = np.random.default_rng(seed)
        if features is None:
            interactions = rng.standard_normal((judge_count, len(truth)))
        else:
            centered_features = features - features.mean(axis=0)
            interactions = (
                rng.standard_normal((judge_count, features.shape[1])) @ centered_features.T
            )
            interactions /= interactions.std(axis=1, keepdims=True)
        discrimination = np.exp(log_discrimination_std * rng.standard_normal(judge_count))
        discrimination[: round(guessing_fraction * judge_count)] = 0
        latent_scores = discrimination[:, None] * (
            truth + interaction_std_ratio * truth.std() * interactions
        )
        return cls(rng.permutation(latent_scores), rng)

    def __len__(self) -> int:
        return len(self.latent_scores)

    def judge_pair(self, judge: int, first: int, second: int) -> tuple[int, int]:
        """Draw the choice of `judge` between `first` and `second`, and return (winner, loser)."""
        scores = self.latent_scores[judge]
        probability = compute_win_probability(scores[first] - scores[second])
        return (first, second) if self.rng.random() < probability else (second, first)
