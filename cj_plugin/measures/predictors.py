"""How well each predictor agrees with the human judges, and its part in each score."""

from typing import NamedTuple

import numpy as np

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.btl.posterior import Posterior
from cj_plugin.events.outgoing import Predictor, PredictorKind
from cj_plugin.measures.reliability import build_reliability_draws

_MIN_COVERAGE = 3
"""Any two points are perfectly correlated."""
_REVERSAL_CORRELATION, _REVERSAL_PROBABILITY = -0.2, 0.9
"""A predictor is reversed if its correlation is below the first with the second's probability."""


class PredictorColumn(NamedTuple):
    """One source of predictions."""

    name: str
    kind: PredictorKind
    values: FloatArray
    """On any scale, with shape (submission_count,), and NaN where there is no prediction."""


def assess_predictor(
    column: PredictorColumn, posterior: Posterior, agreement_factors: FloatArray
) -> Predictor:
    """Return the squared correlation of `column` with the true scores, where it has values.

    The true scores are the draws of `posterior`, less the judge effects in `agreement_factors`.
    """
    has_value = ~np.isnan(column.values)
    correlations: FloatArray = np.zeros(len(posterior.draws))
    if has_value.sum() >= _MIN_COVERAGE:
        correlations = posterior.compute_correlations(column.values, has_value)
    draws = build_reliability_draws(correlations**2, posterior.weights, agreement_factors)
    reversal_probability = posterior.weights @ (correlations < _REVERSAL_CORRELATION)
    return Predictor(
        name=column.name,
        kind=column.kind,
        squared_correlation=draws.build_summary(),
        reversed=bool(reversal_probability > _REVERSAL_PROBABILITY),
    )


def compute_predictor_contributions(posterior: Posterior) -> FloatArray:
    """Return each predictor's part in each score of `posterior`, in logits.

    The shape is (submission_count, predictor_count), in the order in which the prior was given
    the predictors. A part is the predictor's weight times its z-score, times the weight that the
    submission's own judgments leave to the prior.
    """
    prior, approximation = posterior.prior, posterior.approximation
    coefficients = approximation.coefficients[
        prior.layout.get_columns(prior.layout.predictor_block)
    ]
    weights = prior.predictors.transformation @ coefficients
    return approximation.shrinkage[:, None] * prior.predictors.z_scores * weights
