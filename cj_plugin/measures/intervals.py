"""Intervals and ranks."""

from typing import NamedTuple

import numpy as np

from cj_plugin.btl.arrays import FloatArray, IntArray

_MIN_RANKED_DRAWS = 400
"""Draws are thinned to about this many, because ranking sorts each one."""


class Interval(NamedTuple):
    """The central 90% credible interval of each submission."""

    low: FloatArray
    high: FloatArray


def compute_interval(draws: FloatArray | IntArray) -> Interval:
    """Return each column's interval from equally weighted `draws`, which has one draw per row."""
    sorted_draws = draws.T.copy()
    sorted_draws.sort(axis=1)
    tail_index = round(0.05 * (len(draws) - 1))
    return Interval(
        sorted_draws[:, tail_index].astype(float), sorted_draws[:, -1 - tail_index].astype(float)
    )


def compute_ranks(scores: FloatArray) -> IntArray:
    """Return the ranks of `scores` along the last axis, with 1 for the highest."""
    ranks = np.empty(scores.shape, np.int32)
    ordinals = np.arange(1, scores.shape[-1] + 1, dtype=np.int32)
    np.put_along_axis(ranks, np.argsort(-scores, axis=-1), ordinals, axis=-1)
    return ranks


def compute_tied_ranks(scores: FloatArray) -> IntArray:
    """Return the rank of each of `scores`, from 1 for the highest, with ties as in 1, 2, 2, 4."""
    return 1 + np.searchsorted(np.sort(-scores), -scores)


def compute_rank_interval(draws: FloatArray, rank: IntArray) -> tuple[IntArray, IntArray]:
    """Return the best and worst rank of each 90% interval, widened to contain the published `rank`.

    `draws` is equally weighted, with shape (draw_count, submission_count).
    """
    low, high = compute_interval(compute_ranks(draws[:: max(1, len(draws) // _MIN_RANKED_DRAWS)]))
    return np.minimum(low, rank).astype(int), np.maximum(high, rank).astype(int)
