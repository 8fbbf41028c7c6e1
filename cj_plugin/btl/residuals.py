"""The prior of a score's residual about its prediction, for NumPy and JAX arrays.

`learned` selects `learned-prior` or `fixed-prior`, and `xp` is `numpy` or `jax.numpy`.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from cj_plugin.btl.arrays import ArrayT
from cj_plugin.btl.layout import TAU, TEXT_COMPONENTS

RESIDUAL_DEGREES_OF_FREEDOM = 8.0
"""Of the Student-t residuals of `learned-prior`."""
STUDENT_STD_RATIO = 1.1
"""A normal with this multiple of τ as its std has about the Student-t residual's curvature."""
VARIANCE_MEAN, VARIANCE_VARIANCE = 0.5, 0.1
"""Under `fixed-prior`, each score's variance is normal with these moments, truncated at zero."""
FIXED_PRIOR_STD = 0.73
"""The marginal standard deviation of a score under `fixed-prior`, in logits."""

# `fixed-prior` gives each score its own variance, a funnel that makes HMC diverge. It is integrated
# out instead, by the midpoint rule over the standard deviation.
_QUADRATURE_STDS = (np.arange(8, dtype=np.float32)[:, None, None] + 0.5) / 5.5
_QUADRATURE_LOG_WEIGHTS = -0.5 * (_QUADRATURE_STDS**2 - VARIANCE_MEAN) ** 2 / VARIANCE_VARIANCE


def compute_variance_terms(
    learned: bool, scales: Mapping[str, ArrayT], predictor_coefficients: ArrayT, xp: ModuleType
) -> Any:
    """Return the variances that the columns of `Prior.variance_loadings` multiply.

    They are the residual's own, the text components', and each product of two of the
    `predictor_coefficients`. These and `scales` may have a last axis of chains or draws.
    """
    tau = scales[TAU.name]
    # Adding 0 × τ broadcasts the constant to the shape of the other terms.
    residual = (STUDENT_STD_RATIO * tau) ** 2 if learned else FIXED_PRIOR_STD**2 + 0 * tau
    products = predictor_coefficients[:, None] * predictor_coefficients
    own_terms = xp.stack([residual, TEXT_COMPONENTS.compute_std(scales) ** 2])
    return xp.concatenate([own_terms, products.reshape(-1, *products.shape[2:])])


def compute_residual_log_density(learned: bool, squared_z: ArrayT, xp: ModuleType) -> Any:
    """Return the unnormalized log density of residuals, elementwise.

    `squared_z` is a matrix of squared residuals over the variances from `compute_variance_terms`.
    """
    if learned:
        degrees = RESIDUAL_DEGREES_OF_FREEDOM
        return -0.5 * (degrees + 1) * xp.log(1 + STUDENT_STD_RATIO**2 / degrees * squared_z)
    exponents = 0.5 * (FIXED_PRIOR_STD / _QUADRATURE_STDS) ** 2 * squared_z
    # The widest component has the smallest exponent, so factoring it out prevents underflow.
    relative = xp.exp(_QUADRATURE_LOG_WEIGHTS + exponents[-1] - exponents)
    return xp.log(relative.sum(axis=0)) - exponents[-1]
