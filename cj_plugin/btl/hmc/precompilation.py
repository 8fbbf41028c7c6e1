"""Compiles samplers before an update needs them."""

from dataclasses import replace

import numpy as np

from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.btl.hmc.sampler import Sampler
from cj_plugin.btl.hmc.tiles import get_bucket_size
from cj_plugin.btl.layout import INTERCEPT, PREDICTOR_BLOCKS, TEXT_COMPONENTS, ParameterLayout
from cj_plugin.btl.priors import build_cold_prior, build_learned_prior

_MIN_OCCUPANCY = 0.9
"""The fraction of a bucket at which a few late submissions could overflow it."""
_MAX_BUCKET_SIZE = 4096
"""Above this, compilation takes less time than the update that waits for it."""


def get_next_bucket(submission_count: int) -> int | None:
    """Return the next bucket's size if `submission_count` nearly fills its own, else None."""
    overflow_count = get_bucket_size(submission_count) + 1
    if submission_count / _MIN_OCCUPANCY >= overflow_count and overflow_count <= _MAX_BUCKET_SIZE:
        return get_bucket_size(overflow_count)
    return None


def precompile_bucket(bucket_size: int) -> None:
    """Compile the samplers for `bucket_size` submissions: three heads, cold, and one head."""
    for block in PREDICTOR_BLOCKS[1], PREDICTOR_BLOCKS[0]:
        precompile_layout(bucket_size, ParameterLayout(True, (INTERCEPT, block, TEXT_COMPONENTS)))


def precompile_layout(bucket_size: int, layout: ParameterLayout) -> None:
    """Compile the samplers of `layout` and of its judges-only scores, for `bucket_size`."""
    indices, rng = np.arange(bucket_size), np.random.default_rng(0)
    ring = Comparisons(
        bucket_size, indices, np.roll(indices, 1), np.ones(bucket_size), np.zeros_like(indices)
    )
    predictions = rng.standard_normal((bucket_size, layout.predictor_block.column_count))
    features = np.eye(bucket_size, 2) if TEXT_COMPONENTS in layout.blocks else None
    for prior in build_learned_prior(predictions, features), build_cold_prior(bucket_size):
        prior = replace(prior, layout=replace(prior.layout, learned=layout.learned))
        Sampler().compile_kernel(prior.add_groups(indices % (layout.group_capacity or 1)), ring)
