"""Both priors, in one form: score = offset + columns · coefficients + group effect + residual."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from uuid import UUID, uuid4

import numpy as np

from cj_plugin.btl.arrays import BoolArray, FloatArray, IntArray
from cj_plugin.btl.groups import Grouping
from cj_plugin.btl.layout import (
    GROUP_CAPACITIES,
    INTERCEPT,
    PREDICTOR_BLOCKS,
    TEXT_COMPONENTS,
    ColumnBlock,
    ParameterLayout,
)
from cj_plugin.btl.predictor_basis import (
    PredictorBasis,
    WeightPrior,
    build_predictor_basis,
    standardize_values,
)

_MAX_OFFSET = 15
"""In logits. Judgments cannot distinguish larger values."""


@dataclass(frozen=True, eq=False)
class Prior:
    """The distribution of the scores before any judgment. Arrays have a row per submission."""

    layout: ParameterLayout
    offset: FloatArray
    """In logits."""
    columns: FloatArray
    """The design matrix, with the blocks of `layout`."""
    predictors: PredictorBasis
    variance_loadings: FloatArray
    """The multiples of `compute_variance_terms` in each residual's variance. What a missing
    prediction or missing features would have explained adds to it."""
    informed: BoolArray
    """Whether a prediction or features distinguish the submission from the others."""
    grouping: Grouping | None = None
    judgment_weight: float = 1.0
    """The power of the likelihood: see `measures.dispersion`."""
    version: UUID = field(default_factory=uuid4, init=False)
    """The sampler's cache key. It is unique to each construction and survives copying and pickling,
    so the caller decides when chains adapt again: by building a new prior."""

    @property
    def learned(self) -> bool:
        """True for `learned-prior`, False for `fixed-prior`."""
        return self.layout.learned

    @property
    def has_predictions(self) -> bool:
        """False for a cold start."""
        return bool(self.informed.any())

    @property
    def text_components(self) -> FloatArray:
        """U, of shape (submission_count, component_count); no columns without features."""
        return self.columns[:, self.layout.get_columns(TEXT_COMPONENTS)]

    @property
    def coefficient_means(self) -> FloatArray:
        """Each coefficient's prior mean, in units of its prior standard deviation."""
        means = np.zeros(self.layout.column_count)
        columns = self.layout.get_columns(self.layout.predictor_block)
        means[columns] = self.predictors.coefficient_means
        return means

    def compute_local_variance(self, draws: FloatArray, variance: FloatArray) -> FloatArray:
        """Return the `variance` of each column of `draws`, less any that its group shares."""
        return self.grouping.compute_local_variance(draws, variance) if self.grouping else variance

    def add_groups(self, labels: IntArray) -> "Prior":
        """Return this prior with an effect for each distinct value of `labels`, if there are two.

        Beyond the largest capacity, the smallest groups share one effect.
        """
        _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        if len(sizes) < 2:
            return self
        size_ranks = np.argsort(np.argsort(-sizes, kind="stable"))
        grouping = Grouping(np.minimum(size_ranks, GROUP_CAPACITIES[-1] - 1)[labels])
        capacity = next(capacity for capacity in GROUP_CAPACITIES if capacity >= len(grouping))
        return replace(
            self, layout=replace(self.layout, group_capacity=capacity), grouping=grouping
        )


def build_fixed_prior(predictions: FloatArray) -> Prior:
    """Return the prior of De Vrindt et al. (2024), equations 4 to 6.

    `predictions` has shape (submission_count,), in logits, with NaN where one is missing.
    """
    has_prediction, offset = ~np.isnan(predictions), np.zeros(len(predictions))
    if has_prediction.any():
        centered = predictions[has_prediction] - predictions[has_prediction].mean()
        offset[has_prediction] = np.clip(centered, -_MAX_OFFSET, _MAX_OFFSET)
    cold_prior = build_cold_prior(len(predictions))
    return replace(
        cold_prior,
        layout=replace(cold_prior.layout, learned=False),
        offset=offset,
        informed=has_prediction & offset.any(),
    )


def build_learned_prior(
    predictions: FloatArray,
    features: FloatArray | None = None,
    weight_priors: list[WeightPrior] | None = None,
) -> Prior:
    """Return the prior θ = τ·(Σₖ βₖ·zₖ + γ·U·a + ε).

    `predictions` has shape (submission_count,) or (submission_count, predictor_count), on any
    scales, with one of `weight_priors` for each predictor. `features` has shape (submission_count,
    feature_count). NaN marks a missing prediction or row.
    """
    submission_count = len(predictions)
    predictions = predictions if predictions.ndim == 2 else predictions[:, None]
    basis = build_predictor_basis(predictions, weight_priors)
    predictor_columns = basis.columns
    block = next(b for b in PREDICTOR_BLOCKS if b.column_count == predictor_columns.shape[1])
    blocks: Mapping[ColumnBlock, FloatArray] = {
        INTERCEPT: np.ones(submission_count),
        block: predictor_columns,
    }
    lacks_features, informed = np.zeros(submission_count, bool), basis.has_value.sum(axis=1) > 0
    if features is not None and features.size:
        has_features = ~np.isnan(features[:, 0])
        components = _compute_components(features, has_features, predictor_columns)
        if components.any():
            blocks = {**blocks, TEXT_COMPONENTS: components}
            lacks_features, informed = ~has_features, informed | has_features
    return Prior(
        layout=ParameterLayout(True, tuple(blocks)),
        offset=np.zeros(submission_count),
        columns=np.column_stack(list(blocks.values())),
        predictors=basis,
        variance_loadings=np.column_stack(
            [np.ones(submission_count), lacks_features, basis.missing_covariances]
        ),
        informed=informed,
    )


def build_cold_prior(submission_count: int, learned: bool = True) -> Prior:
    """Return `learned-prior`, or `fixed-prior` if not `learned`, without any predictions."""
    predictions = np.full(submission_count, np.nan)
    return build_learned_prior(predictions) if learned else build_fixed_prior(predictions)


def _compute_components(
    features: FloatArray, has_features: BoolArray, predictor_columns: FloatArray
) -> FloatArray:
    """Return the leading principal components, without `predictor_columns`, with var(U·a) = 1."""
    component_count = TEXT_COMPONENTS.column_count
    components = np.zeros((len(features), component_count))
    if has_features.sum() < 3:
        return components
    x = features[has_features].astype(float)
    x -= x.mean(axis=0)
    sum_of_squares = np.square(x).sum()
    directions = np.column_stack(list(map(standardize_values, predictor_columns[has_features].T)))
    x -= directions @ (np.linalg.pinv(directions) @ x)
    if np.square(x).sum() <= 1e-9 * sum_of_squares:
        return components
    leading = x @ np.linalg.eigh(x.T @ x)[1][:, : -component_count - 1 : -1]
    # Cap the row norms: an outlying text would dominate one component and avoid shrinkage.
    norms = np.linalg.norm(leading, axis=1, keepdims=True)
    leading /= np.maximum(1, norms / (2 * np.sqrt(np.mean(norms**2))))
    components[has_features, : leading.shape[1]] = leading / np.sqrt(np.sum(leading**2) / len(x))
    return components
