"""Group effects: a shift that all scores of one class, school or year share.

The effects are normal about their mean, and their variance has an inverse gamma prior, which is
integrated out. With few groups that leaves a wide Student-t prior; many groups set the variance.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from cj_plugin.btl.arrays import FloatArray, IntArray
from cj_plugin.btl.comparisons import Comparisons

EFFECT_DEGREES_OF_FREEDOM = 4.0
EFFECT_SCALE = 1.3
"""In logits: two groups then differ by under 4 logits, about 2.5 class standard deviations, with
90% prior probability."""


@dataclass(frozen=True, eq=False)
class Grouping:
    """A partition of the submissions into non-empty groups."""

    labels: IntArray
    """Each submission's group, from 0."""

    @cached_property
    def sizes(self) -> IntArray:
        return np.bincount(self.labels)

    def __len__(self) -> int:
        return len(self.sizes)

    def compute_means(self, values: FloatArray) -> FloatArray:
        """Return each group's mean of `values`, whose last axis is the submissions."""
        cells = self.labels, np.arange(len(self.labels))
        averaging = csr_array(((1 / self.sizes[self.labels]).astype(values.dtype), cells))
        means: FloatArray = (averaging @ values.T).T
        return means

    @cached_property
    def first_members(self) -> IntArray:
        """For each submission, the index of the first member of its group."""
        indices: IntArray = np.unique(self.labels, return_index=True)[1][self.labels]
        return indices

    def pool_values(self, values: FloatArray) -> FloatArray:
        """Return the vector `values` with each entry replaced by its group's mean."""
        return (np.bincount(self.labels, values) / self.sizes)[self.labels]

    def compute_local_variance(self, draws: FloatArray, variance: FloatArray) -> FloatArray:
        """Return each score's `variance` without the part that its whole group shares.

        `draws` has shape (draw_count, submission_count).
        """
        deviations = draws - self.compute_means(draws)[:, self.labels]
        sizes = self.sizes[self.labels]
        # The group's mean absorbs 1/size of each member's independent variance.
        local = deviations.var(axis=0) * sizes / np.maximum(sizes - 1, 1)
        return np.where(sizes > 1, local, variance)

    def compute_effect_covariance_factor(
        self, comparisons: Comparisons, information: FloatArray, sum_of_squares: float
    ) -> tuple[FloatArray, float]:
        """Return F, where F·Fᵀ approximates the effects' covariance, and their prior variance.

        `information` is the Fisher information of each of `comparisons`, and `sum_of_squares` is
        the current estimate of the effects' sum of squares.
        """
        count = len(self)
        codes = self.labels[comparisons.winner] * count + self.labels[comparisons.loser]
        links = np.bincount(codes, information, count**2).reshape(count, count)
        links += links.T
        prior_variance = (EFFECT_DEGREES_OF_FREEDOM * EFFECT_SCALE**2 + sum_of_squares) / (
            EFFECT_DEGREES_OF_FREEDOM + count - 1
        )
        precision = np.diag(links.sum(axis=1) + 1 / prior_variance) - links
        return np.linalg.inv(np.linalg.cholesky(precision)).T, prior_variance
