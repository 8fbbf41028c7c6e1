"""The second fit that a stop needs when a class has outliers: the class without them."""

from itertools import compress
from uuid import UUID

import numpy as np

from cj_plugin.btl.arrays import BoolArray, FloatArray
from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.btl.hmc.sampler import Sampler
from cj_plugin.btl.posterior import Posterior
from cj_plugin.btl.priors import Prior
from cj_plugin.engine.update.model import AssignmentModel
from cj_plugin.engine.update.snapshot import Snapshot
from cj_plugin.measures.outliers import find_outliers
from cj_plugin.measures.reliability import build_reliability_draws
from cj_plugin.policies.working_estimate import OutlierCheck

_SEARCH_FRACTION, _ACTIVE_STOP_SEARCH_FRACTION = 0.02, 0.1
"""The outliers are found again when this fraction of the judgments is new, or one is removed."""


class OutlierChecker:
    """Keeps one assignment's outliers and the chains of its second fit between updates.

    The fit is a new one, because outliers also inflate the spread that the prior gives the rest.
    """

    def __init__(self) -> None:
        self._sampler = Sampler()
        self._is_outlier: BoolArray = np.zeros(0, bool)
        self._prior: Prior | None = None
        self._full_prior_version: UUID | None = None
        self._searched_comparisons: Comparisons | None = None

    def check_outliers(
        self,
        snapshot: Snapshot,
        model: AssignmentModel,
        posterior: Posterior,
        agreement_factors: FloatArray,
        min_draws: int,
    ) -> OutlierCheck | None:
        """Return the reliability of `posterior`'s scores without its outliers, if it has any.

        `model` and `agreement_factors` are those of `posterior`, which is a fit of `snapshot`.
        The second fit has at least `min_draws` effective draws.
        """
        fraction = _ACTIVE_STOP_SEARCH_FRACTION if snapshot.is_stop_active else _SEARCH_FRACTION
        self._update_outliers(model, posterior, fraction)
        if self._prior is None:
            return None
        is_kept = ~self._is_outlier
        rest = self._sampler.sample_posterior(
            self._prior,
            snapshot.panel_comparisons.select_submissions(is_kept),
            tuple(compress(model.index.ids, is_kept)),
            min_draws,
        )
        scores = posterior.mean[is_kept] - posterior.mean[is_kept].mean()
        squared_correlations = rest.compute_squared_correlations(scores) * rest.converged
        reliability = build_reliability_draws(squared_correlations, rest.weights, agreement_factors)
        return OutlierCheck(self._is_outlier, reliability)

    def _update_outliers(
        self, model: AssignmentModel, posterior: Posterior, fraction: float
    ) -> None:
        is_same_model = posterior.prior.version == self._full_prior_version
        comparisons, searched = posterior.comparisons, self._searched_comparisons
        if (
            is_same_model
            and searched is not None
            and comparisons.count_changes(searched) <= fraction * len(searched)
        ):
            return
        is_outlier = find_outliers(posterior)
        if not (is_same_model and np.array_equal(is_outlier, self._is_outlier)):
            basis = model.index.settings.score_basis
            self._prior = (
                model.build_learned_prior(basis, ~is_outlier) if is_outlier.any() else None
            )
        self._is_outlier, self._searched_comparisons = is_outlier, comparisons
        self._full_prior_version = posterior.prior.version
