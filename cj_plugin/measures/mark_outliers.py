"""Hypotheses about which of a teacher's marks are outliers, with their prior probabilities."""

from typing import NamedTuple

import numpy as np

from cj_plugin.btl.arrays import BoolArray, FloatArray

_OUTLIER_ODDS = 0.02
"""The prior odds that a mark of ordinary magnitude is unrelated to the work's quality."""
_IMPLAUSIBLE_RATIO, _IMPLAUSIBLE_EXPONENT = 3.0, 6
"""The odds rise steeply above this multiple of a typical mark. A lost decimal point gives 10."""
_PLACEHOLDER_ODDS = 0.5
"""The prior odds that a single 0 means "not marked". They rise with the share of zeros."""
_MAX_CANDIDATE_COUNT = 12
"""The most single marks, and the most sets of marks, that are tried as outliers."""


class OutlierHypotheses(NamedTuple):
    """Sets of marks that may be the valid ones."""

    is_inlier: BoolArray
    """Shape (hypothesis_count, mark_count). Every row has at least one inlier."""
    log_prior: FloatArray
    """Shape (hypothesis_count,), not normalized."""


def find_placeholders(marks: FloatArray) -> BoolArray:
    """Return which `marks` may mean "not marked".

    That is 0, or a repeated negative value, where all other marks are positive.
    """
    is_placeholder: BoolArray = marks <= 0
    values, counts = np.unique(marks[is_placeholder], return_counts=True)
    if len(values) == 1 and (values[0] == 0 or counts[0] > 1) and not is_placeholder.all():
        return is_placeholder
    return np.zeros(len(marks), bool)


def find_implausible_marks(marks: FloatArray, typical_mark: float) -> BoolArray:
    """Return which `marks` have a greater order of magnitude than `typical_mark`."""
    return np.abs(marks) > _IMPLAUSIBLE_RATIO * typical_mark


def build_outlier_hypotheses(
    scores: FloatArray, marks: FloatArray, typical_mark: float
) -> OutlierHypotheses:
    """Return the hypotheses worth evaluating for `marks`, whose submissions have `scores`.

    Both have shape (mark_count,). A mark far above `typical_mark` is a probable outlier, whatever
    its score. Placeholders are excluded together, so they are found even where they are a majority.
    """
    is_placeholder = find_placeholders(marks)
    is_plausible = ~find_implausible_marks(marks, typical_mark)
    subsets = np.array([np.ones(len(marks), bool), is_plausible])
    subsets = _remove_duplicates(np.concatenate([subsets, subsets & ~is_placeholder]))
    masks = []
    for subset in subsets[subsets.any(axis=1)]:
        inlier_sets = _list_inlier_sets(scores[subset], marks[subset])
        masks.append(np.zeros((len(inlier_sets), len(marks)), bool))
        masks[-1][:, subset] = inlier_sets
    is_inlier = _remove_duplicates(np.concatenate(masks))

    ratios = np.abs(marks) / (_IMPLAUSIBLE_RATIO * typical_mark)
    log_odds = np.log(_OUTLIER_ODDS) + np.log1p(ratios**_IMPLAUSIBLE_EXPONENT)
    log_prior = ~is_inlier @ log_odds
    if is_placeholder.any():
        joint_log_odds = np.log(_PLACEHOLDER_ODDS) + is_placeholder.sum() * is_placeholder.mean()
        has_no_placeholder = ~is_inlier[:, is_placeholder].any(axis=1)
        log_prior[has_no_placeholder] += joint_log_odds - log_odds[is_placeholder].sum()
    return OutlierHypotheses(is_inlier, log_prior)


def _list_inlier_sets(scores: FloatArray, marks: FloatArray) -> BoolArray:
    """Return masks that exclude no mark, one mark, or the marks with the largest residuals.

    Residuals are from a line through the medians. No mask excludes more than half of `marks`.
    """
    mark_count = len(marks)
    mark_deviation, score_deviation = (np.median(np.abs(v - np.median(v))) for v in (marks, scores))
    slope = mark_deviation / score_deviation if score_deviation else 0.0
    residuals = marks - slope * scores
    residuals = np.abs(residuals - np.median(residuals))
    order = np.argsort(-residuals, kind="stable")
    ranks = np.argsort(order)
    # Excluding the first k marks is tried where the sorted residuals drop most after the kth.
    drops = -np.diff(residuals[order])[1 : mark_count // 2]
    excluded_counts = 2 + np.argsort(-drops, kind="stable")[:_MAX_CANDIDATE_COUNT]
    single_ranks = np.arange(min(mark_count, _MAX_CANDIDATE_COUNT) if mark_count > 1 else 0)
    return np.vstack(
        [
            np.ones(mark_count, bool),
            ranks != single_ranks[:, None],
            ranks >= excluded_counts[:, None],
        ]
    )


def _remove_duplicates(masks: BoolArray) -> BoolArray:
    """Return the distinct rows of `masks`. `np.unique` is slow on rows of many thousand marks."""
    return np.array(list({mask.tobytes(): mask for mask in masks}.values()))
