"""The posterior's data as padded arrays, which the compiled sampler takes as arguments."""

from typing import Generic, NamedTuple

import numpy as np

from cj_plugin.btl.arrays import ArrayT, FloatArray, HostArray
from cj_plugin.btl.gaussian_approximation import GaussianApproximation, Stretch
from cj_plugin.btl.hmc.tiles import TiledComparisons, Tiles, get_bucket_size


class Matrix(NamedTuple, Generic[ArrayT]):
    """A matrix with a contiguous copy of its transpose."""

    matrix: ArrayT
    transposed: ArrayT


class GroupArrays(NamedTuple, Generic[ArrayT]):
    """The group effects' part of the model, padded to `ParameterLayout.group_capacity`."""

    labels: ArrayT
    is_used: ArrayT
    """1 for a group and 0 for padding."""
    effects: ArrayT
    factor: Matrix[ArrayT]
    prior_variance: ArrayT


class ModelArrays(NamedTuple, Generic[ArrayT]):
    """Fields of `Prior` and `GaussianApproximation`, with submissions in the tiles' order.

    Vectors are columns, so that they broadcast over the chains.
    """

    tiles: Tiles[ArrayT]
    wins: ArrayT
    judgment_weight: ArrayT
    offset: ArrayT
    columns: Matrix[ArrayT]
    variance_loadings: Matrix[ArrayT]
    precision: ArrayT
    precision_weighted_mean: ArrayT
    coefficient_precision: ArrayT
    """The diagonal only."""
    coefficient_weighted_mean: ArrayT
    coefficient_prior_mean: ArrayT
    """In units of the prior standard deviation."""
    stretch: Stretch[ArrayT]
    groups: GroupArrays[ArrayT] | None


def build_model_arrays(
    tiled: TiledComparisons, approximation: GaussianApproximation
) -> ModelArrays[HostArray]:
    """Return the arrays for the judgments in `tiled`, preconditioned by `approximation`."""
    submission_count, prior = tiled.comparisons.submission_count, approximation.prior

    def pad_rows(values: FloatArray) -> FloatArray:
        rows = values.reshape(submission_count, -1)
        padded = np.zeros((get_bucket_size(submission_count), rows.shape[1]), np.float32)
        padded[tiled.permutation] = rows
        return padded

    def add_transpose(matrix: FloatArray) -> Matrix[HostArray]:
        return Matrix(matrix, np.ascontiguousarray(matrix.T))

    precision = np.diag(approximation.coefficient_precision)
    std, prior_mean = approximation.coefficient_std, prior.coefficient_means
    weighted_mean = approximation.coefficients * (precision + std**-2) - prior_mean / std
    variance_loadings = pad_rows(prior.variance_loadings)
    variance_loadings[:, 0] = 1  # a padding row needs a residual variance too
    groups = None
    if prior.grouping:
        padding = 0, prior.layout.group_capacity - len(prior.grouping)
        groups = GroupArrays(
            labels=pad_rows(prior.grouping.labels.astype(float))[:, 0].astype(np.int32),
            is_used=np.pad(np.ones(len(prior.grouping), np.float32), padding)[:, None],
            effects=np.pad(approximation.group_effects.astype(np.float32), padding)[:, None],
            factor=add_transpose(np.pad(approximation.group_factor.astype(np.float32), padding)),
            prior_variance=np.array(approximation.group_prior_variance, np.float32),
        )
    return ModelArrays(
        tiles=tiled.tiles,
        wins=pad_rows(tiled.comparisons.wins),
        judgment_weight=np.array(prior.judgment_weight, np.float32),
        offset=pad_rows(prior.offset),
        columns=add_transpose(pad_rows(prior.columns)),
        variance_loadings=add_transpose(variance_loadings),
        precision=pad_rows(approximation.precision),
        precision_weighted_mean=pad_rows(approximation.precision_weighted_mean),
        coefficient_precision=precision.astype(np.float32)[:, None],
        coefficient_weighted_mean=weighted_mean.astype(np.float32)[:, None],
        coefficient_prior_mean=prior_mean.astype(np.float32)[:, None],
        stretch=Stretch(*(np.array(value, np.float32) for value in approximation.stretch)),
        groups=groups,
    )
