"""The log posterior in JAX, in coordinates where it is close to a standard normal.

Each coefficient and each score is its approximate conditional mean plus its approximate conditional
standard deviation times a coordinate. That is the non-centered parameterization where judgments are
few and the centered one where they are many. The Jacobian is included, so the posterior is exact
whatever the approximation's quality; only the sampler's speed depends on it.

`positions` has shape (coordinate_count, chain_count). The chains are the last axis of every array,
so that each operation fills whole vector registers.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from cj_plugin.btl.groups import EFFECT_DEGREES_OF_FREEDOM, EFFECT_SCALE
from cj_plugin.btl.hmc.model_arrays import GroupArrays, Matrix, ModelArrays
from cj_plugin.btl.hmc.tiles import TILE_WIDTH, Tiles
from cj_plugin.btl.layout import TAU, ParameterLayout
from cj_plugin.btl.likelihood import compute_pair_log_normalizer, compute_pair_win_probability
from cj_plugin.btl.residuals import compute_residual_log_density, compute_variance_terms

_MAX_SCORE = 80.0
"""In logits. Fully consistent judgments push scores apart, and exp() overflows float32 at 88."""
_UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


class ModelParameters(NamedTuple):
    """The values that positions map to, with the chains on the last axis."""

    scores: Array
    hyperparameters: Array
    log_prior: Array
    """Includes the log Jacobian of the transformation."""


def transform_positions(
    positions: Array, model: ModelArrays[Array], layout: ParameterLayout
) -> ModelParameters:
    """Return the parameters of `model` at `positions`, whose rows follow `layout`."""
    scale_coordinates = {scale: positions[index] for index, scale in enumerate(layout.scales)}
    coefficient_coordinates = positions[layout.coefficient_coordinates]
    score_coordinates = positions[layout.score_coordinates]
    scales = {
        scale.name: scale.compute_value(coordinate, jnp)
        for scale, coordinate in scale_coordinates.items()
    }

    # The approximation is in units of `stretch` logits.
    log_stretch = model.stretch.compute_log_factor(scales[TAU.name], jnp)
    stretch = jnp.exp(log_stretch)

    # Work in units of the prior standard deviation, because a sampled one can be zero.
    prior_std = layout.compute_coefficient_stds(scales) / stretch
    prior_mean = model.coefficient_prior_mean
    unit_std = lax.rsqrt(1 + prior_std**2 * model.coefficient_precision)
    unit_coefficients = unit_std * (
        unit_std * (prior_mean + prior_std * model.coefficient_weighted_mean)
        + coefficient_coordinates
    )
    stretched_coefficients = prior_std * unit_coefficients
    coefficients = stretch * stretched_coefficients
    predictor_coefficients = coefficients[layout.get_columns(layout.predictor_block)]
    hyperparameters = [jnp.stack(list(scales.values())), coefficients]

    predicted = model.offset + _multiply_matrix(model.columns, stretched_coefficients)
    variances = compute_variance_terms(layout.learned, scales, predictor_coefficients, jnp)
    prior_precision = 1 / _multiply_matrix(model.variance_loadings, variances / stretch**2)
    std = lax.rsqrt(prior_precision + model.precision)
    residuals = std * (
        std * (model.precision_weighted_mean - model.precision * predicted) + score_coordinates
    )
    scores = predicted + residuals
    residual_log_density = compute_residual_log_density(
        layout.learned, residuals**2 * prior_precision, jnp
    )

    # The intercept's prior is flat, so constraining the mean changes no difference between scores.
    # The constraint's normalizer is proportional to `stretch`.
    mean_deviation = (model.precision * scores - model.precision_weighted_mean).sum(0)
    score_terms = residual_log_density - 0.5 * jnp.log(1 + model.precision / prior_precision)
    log_prior = score_terms.sum(0) + (
        jnp.log(unit_std) - 0.5 * (unit_coefficients - prior_mean) ** 2
    ).sum(0)
    for scale, coordinate in scale_coordinates.items():
        log_prior -= 0.5 * ((coordinate - scale.prior_mean) / scale.prior_std) ** 2
    log_prior -= 0.5 * mean_deviation**2 / model.precision.sum() + log_stretch
    scores *= stretch
    if model.groups is not None:
        effects, group_log_prior = _transform_groups(
            positions[layout.group_coordinates], model.groups
        )
        scores += effects.at[model.groups.labels].get(**_UNCHECKED)
        log_prior += group_log_prior
        hyperparameters.append(effects)
    scores = jnp.clip(scores, -_MAX_SCORE, _MAX_SCORE)
    return ModelParameters(scores, jnp.concatenate(hyperparameters), log_prior)


def _transform_groups(coordinates: Array, groups: GroupArrays[Array]) -> tuple[Array, Array]:
    """Return the centered group effects at `coordinates`, and their log prior density."""
    effects = groups.effects + _multiply_matrix(groups.factor, coordinates)
    group_count = groups.is_used.sum()
    mean = effects.sum(0) / group_count
    effects = groups.is_used * (effects - mean)
    relative_squares = jnp.sum(effects**2, 0) / (EFFECT_DEGREES_OF_FREEDOM * EFFECT_SCALE**2)
    log_prior = -0.5 * (EFFECT_DEGREES_OF_FREEDOM + group_count - 1) * jnp.log1p(relative_squares)
    # The mean and the padding affect no score, so they get the densities that suit the coordinates.
    log_prior -= 0.5 * group_count * mean**2 / groups.prior_variance
    return effects, log_prior - 0.5 * jnp.sum((1 - groups.is_used) * coordinates**2, 0)


def compute_log_density(
    positions: Array, model: ModelArrays[Array], layout: ParameterLayout
) -> Array:
    """Return the unnormalized log posterior of `model` at `positions`, of shape (chain_count,)."""
    scores, _, log_prior = transform_positions(positions, model, layout)
    pair_term = partial(compute_pair_log_normalizer, xp=jnp)
    # The tiles list each judgment twice, once for each side.
    log_normalizers = _sum_over_opponents(pair_term, scores, model.tiles)
    return log_prior + model.judgment_weight * jnp.sum(
        scores * model.wins - 0.5 * log_normalizers, 0
    )


def compute_gradient(positions: Array, model: ModelArrays[Array], layout: ParameterLayout) -> Array:
    """Return the gradient of `compute_log_density`, with the shape of `positions`.

    The likelihood's part is analytic, because automatic differentiation would scatter.
    """

    def compute_prior_terms(primal: Array) -> tuple[Array, Array]:
        parameters = transform_positions(primal, model, layout)
        return parameters.scores, parameters.log_prior

    (scores, log_prior), pullback = jax.vjp(compute_prior_terms, positions)
    expected_wins = _sum_over_opponents(compute_pair_win_probability, scores, model.tiles)
    score_gradient = model.judgment_weight * (model.wins - expected_wins)
    gradient: Array = pullback((score_gradient, jnp.ones_like(log_prior)))[0]
    return gradient


@jax.custom_vjp
def _multiply_matrix(constant: Matrix[Array], variable: Array) -> Array:
    """Return the matrix product. Its gradient reads the stored transpose, which is much faster."""
    return jnp.matmul(constant.matrix, variable)


_multiply_matrix.defvjp(
    lambda constant, variable: (constant.matrix @ variable, constant.transposed),
    lambda transposed, cotangent: (None, transposed @ cotangent),
)


def _sum_over_opponents(
    pair_term: Callable[[Array, Array], Array], scores: Array, tiles: Tiles[Array]
) -> Array:
    """Return each submission's sum over its judgments of `pair_term(strength, opponent's)`."""
    strengths = jnp.exp(scores)
    block_size = tiles.opponent.shape[2]

    def add_tile(tile_index: Array, sums: Array) -> Array:
        start = tiles.start.at[tile_index].get(**_UNCHECKED)
        block = lax.dynamic_slice_in_dim(strengths, start, block_size, allow_negative_indices=False)
        total = lax.dynamic_slice_in_dim(sums, start, block_size, allow_negative_indices=False)
        opponents = tiles.opponent.at[tile_index].get(**_UNCHECKED)
        pair_counts = tiles.pair_counts.at[tile_index].get(**_UNCHECKED)
        for k in range(TILE_WIDTH):
            total += pair_counts[k, :, None] * pair_term(
                block, strengths.at[opponents[k]].get(**_UNCHECKED)
            )
        return lax.dynamic_update_slice_in_dim(sums, total, start, 0, allow_negative_indices=False)

    sums: Array = lax.fori_loop(0, tiles.used_count, add_tile, jnp.zeros_like(strengths))
    return sums
