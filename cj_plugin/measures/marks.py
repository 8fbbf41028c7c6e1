"""Scores on the teacher's scale, grades, and advice on which work to mark."""

from typing import NamedTuple

import numpy as np

from cj_plugin.btl.arrays import BoolArray, FloatArray, IntArray
from cj_plugin.measures.intervals import compute_interval
from cj_plugin.measures.mark_line import LinePosterior, SlopePrior, fit_line
from cj_plugin.measures.mark_outliers import (
    build_outlier_hypotheses,
    find_implausible_marks,
    find_placeholders,
)

_STD_PER_RANGE, _RANGE_LOG_SCALE = 0.16, 0.35
"""A typical class's standard deviation as a fraction of `mark_range`, and how much that varies."""
_STD_PER_MARK, _MARK_LOG_SCALE = 0.23, 0.4
"""The same as a fraction of the class's mean mark, for an unknown range."""
_MAX_OFFSET = 2.0
"""The maximum of standard deviations over which that mean is extrapolated from the marked work."""
_SIGNED_LOG_SCALE = 1.0
"""On a scale with negative marks, their magnitude says little about the class's spread."""
_MARK_DECIMALS = 9
"""Marks are rounded for the fit, so that powers of their ratios are finite."""
_OUTLIER_PROBABILITY = 0.5
"""A mark that is more probably an outlier than this is flagged, and replaced by an estimate."""
_NEGLIGIBLE_OUTLIER_PROBABILITY = 0.2
"""A mark that is less probably an outlier than this is published without uncertainty."""
_MIN_SCALE_PROBABILITY = 0.5
"""The minimum probability of a positive slope through two different valid marks."""
_END_FRACTION = 0.25
"""The share of the ranking that counts as one end."""
_MIN_VARIANCE_RATIO = 0.6
"""Marked scores with less than this fraction of the class's variance are a narrow band."""
_SUGGESTIONS_PER_END = 2
"""With two marks at each end, one wrong mark does not remove that end."""


class MarkScale(NamedTuple):
    """What the settings say about the teacher's scale."""

    mark_range: tuple[float, float] | None = None
    min_marks: tuple[float, ...] = ()
    """Each grade's lower bound, ascending."""


class Grades(NamedTuple):
    """Each submission's band, counted from 0, with −1 below the lowest, and its probability."""

    band: IntArray
    probability: FloatArray


class Marks(NamedTuple):
    """Each submission's mark, its 90% interval, and its grade."""

    marks: FloatArray
    low: FloatArray
    high: FloatArray
    grades: Grades


class Calibration(NamedTuple):
    """The result of `calibrate_marks`."""

    marks: Marks | None
    """None where the teacher's marks set no scale."""
    is_outlier: BoolArray
    """Shape (submission_count,)."""


def calibrate_marks(
    scores: FloatArray, draws: FloatArray, teacher_marks: FloatArray, scale: MarkScale
) -> Calibration:
    """Put `scores` on the scale of `teacher_marks` (NaN where there is none), and grade them.

    Both have shape (submission_count,), and the equally weighted `draws` have shape (draw_count,
    submission_count). A teacher's mark is kept unless it is an outlier, whose submission counts
    as unmarked. There is no scale unless two different valid marks probably rise with the scores.
    """
    min_mark, max_mark = scale.mark_range or (-np.inf, np.inf)
    is_out_of_range = (teacher_marks < min_mark) | (teacher_marks > max_mark)
    marked_indices = np.flatnonzero(~np.isnan(teacher_marks) & ~is_out_of_range)
    marks = teacher_marks[marked_indices].round(_MARK_DECIMALS)
    if len(np.unique(marks)) < 2:
        return Calibration(None, is_out_of_range)
    scores, draws = _standardize_scores(scores, draws)
    marked_scores, marked_draws = scores[marked_indices], draws[:, marked_indices]
    slope_prior, typical_mark = _build_priors(marked_scores, marks, scale)
    hypotheses = build_outlier_hypotheses(marked_scores, marks, typical_mark)
    variances = marked_draws.var(axis=0, dtype=float)
    lines = fit_line(marked_scores, variances, marks, hypotheses, slope_prior)

    outlier_probability = is_out_of_range.astype(float)
    outlier_probability[marked_indices] = (
        _sum_by_hypothesis(lines.probability) @ ~hypotheses.is_inlier
    )
    is_outlier = outlier_probability > _OUTLIER_PROBABILITY
    positive_slope_probability = lines.probability * (lines.slope > 0)
    hypothesis_probability = _sum_by_hypothesis(positive_slope_probability)
    has_scale = np.array([np.ptp(marks[is_inlier]) > 0 for is_inlier in hypotheses.is_inlier])
    if hypothesis_probability @ has_scale < _MIN_SCALE_PROBABILITY:
        return Calibration(None, is_outlier)

    lines = lines._replace(
        probability=positive_slope_probability / positive_slope_probability.sum()
    )
    best_hypothesis = int(np.argmax(hypothesis_probability * has_scale))
    is_inlier = hypotheses.is_inlier[best_hypothesis]
    estimates = _estimate_marks(lines, best_hypothesis, scores)
    mark_draws = _draw_marks(lines, draws, marked_draws[:, is_inlier])
    if scale.mark_range is None and marks[~is_outlier[marked_indices]].min(initial=0) >= 0:
        min_mark = 0
    published = _combine_marks(
        estimates,
        mark_draws,
        teacher_marks,
        outlier_probability,
        MarkScale((min_mark, max_mark), scale.min_marks),
    )
    return Calibration(published, is_outlier)


def suggest_submissions_to_mark(scores: FloatArray, usable_marks: FloatArray) -> list[int]:
    """Return the indices of unmarked submissions at both ends of the ranking, best first.

    Both arguments have shape (submission_count,), and `usable_marks` is NaN where a mark is missing
    or an outlier. The list is empty if the marked work already spans the class.
    """
    is_marked = ~np.isnan(usable_marks)
    if is_marked.all():
        return []
    low_end, high_end = np.quantile(scores, [_END_FRACTION, 1 - _END_FRACTION])
    marked_scores = scores[is_marked]
    if (
        len(np.unique(usable_marks[is_marked])) > 1
        and marked_scores.min() <= low_end
        and marked_scores.max() >= high_end
        and marked_scores.var() >= _MIN_VARIANCE_RATIO * scores.var()
    ):
        return []
    order = np.argsort(-scores, kind="stable")
    top = order[~is_marked[order] & (scores[order] >= high_end)][:_SUGGESTIONS_PER_END]
    bottom = order[~is_marked[order] & (scores[order] <= low_end)][-_SUGGESTIONS_PER_END:]
    return list(dict.fromkeys([*top.tolist(), *bottom.tolist()]))


def _standardize_scores(scores: FloatArray, draws: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Center `scores` and each of `draws`, and divide both by the class's standard deviation."""
    standardized = (draws - draws.mean(axis=1, keepdims=True)).astype(np.float32, copy=False)
    variance = np.einsum("dn,dn->", standardized, standardized, dtype=float) / draws.size
    std = max(float(np.sqrt(variance)), 1e-6)  # 0 if all submissions have identical records
    standardized /= std
    return (scores - scores.mean()) / std, standardized


def _build_priors(
    scores: FloatArray, marks: FloatArray, scale: MarkScale
) -> tuple[SlopePrior, float]:
    """Return the slope's prior, and the magnitude of a typical mark.

    `marks` are within `scale`'s range, if it has one, and `scores` are their standardized scores.
    """
    if scale.mark_range is not None:
        min_mark, max_mark = scale.mark_range
        return SlopePrior(_STD_PER_RANGE * (max_mark - min_mark), _RANGE_LOG_SCALE), np.inf
    is_informative = ~find_placeholders(marks)
    if marks[is_informative].min() < 0:
        return SlopePrior(float(np.median(np.abs(marks[marks != 0]))), _SIGNED_LOG_SCALE), np.inf
    top_boundary = max(scale.min_marks, default=0)
    typical_mark = float(np.median(marks[is_informative]))
    if top_boundary > 0:
        # Of two marks, only the grades can tell which one has the wrong order of magnitude.
        lower_median = float(np.quantile(marks[is_informative], 0.5, method="lower"))
        typical_mark = max(lower_median, top_boundary)
    is_informative &= ~find_implausible_marks(marks, typical_mark)
    # Marks of weak work understate the class's mean mark, by this factor on the prior's line.
    median_score = np.clip(np.median(scores[is_informative]), -_MAX_OFFSET, _MAX_OFFSET)
    class_mean = float(np.median(marks[is_informative]) / (1 + _STD_PER_MARK * median_score))
    return SlopePrior(_STD_PER_MARK * class_mean, _MARK_LOG_SCALE), typical_mark


def _sum_by_hypothesis(probability: FloatArray) -> FloatArray:
    """Return the marginal of `probability`, which has the shape of `LinePosterior`'s grid."""
    marginal: FloatArray = probability.sum(axis=(0, 2, 3))
    return marginal


def _estimate_marks(lines: LinePosterior, hypothesis: int, scores: FloatArray) -> FloatArray:
    """Return the marks of `scores` on the mean line, given the outlier `hypothesis`."""
    log_slope, anchor_mark, anchor_score = (
        float(np.average(values[:, hypothesis], weights=lines.probability[:, hypothesis]))
        for values in (np.log(np.abs(lines.slope)), lines.anchor_mark, lines.anchor_score)
    )
    estimates: FloatArray = anchor_mark + np.exp(log_slope) * (scores - anchor_score)
    return estimates


def _draw_marks(lines: LinePosterior, draws: FloatArray, anchor_draws: FloatArray) -> FloatArray:
    """Map each of `draws` to marks by its own draw from `lines`.

    The anchor moves with `anchor_draws`, the columns of the inliers, so that an error which they
    share (with each other, or with the rest of their group) is kept.
    """
    rng = np.random.default_rng(0)
    probability = lines.probability
    cells = np.unravel_index(
        rng.choice(probability.size, len(draws), p=probability.ravel()), probability.shape
    )
    _, slope, anchor_mark, anchor_score, anchor_variance = (values[cells] for values in lines)
    shared_error = anchor_draws.mean(axis=1) - anchor_draws.mean()
    independent_variance = anchor_draws.var(axis=0).mean() / anchor_draws.shape[1]
    remaining_std = np.sqrt(np.maximum(anchor_variance - independent_variance, 0))
    anchor_score = anchor_score + shared_error + remaining_std * rng.standard_normal(len(draws))
    mark_draws: FloatArray = slope[:, None].astype(np.float32) * draws
    mark_draws += (anchor_mark - slope * anchor_score)[:, None]
    return mark_draws


def _combine_marks(
    estimates: FloatArray,
    mark_draws: FloatArray,
    teacher_marks: FloatArray,
    outlier_probability: FloatArray,
    scale: MarkScale,
) -> Marks:
    """Return the marks to publish: `teacher_marks` that are not outliers, else `estimates`."""
    assert scale.mark_range is not None
    is_marked = ~np.isnan(teacher_marks)
    is_kept = is_marked & (outlier_probability <= _OUTLIER_PROBABILITY)
    is_certain = is_marked & (outlier_probability < _NEGLIGIBLE_OUTLIER_PROBABILITY)
    marks = np.where(is_kept, teacher_marks, np.clip(estimates, *scale.mark_range))
    low, high = np.where(
        is_certain, marks, np.clip(compute_interval(mark_draws), *scale.mark_range)
    )

    edges = _build_band_edges(scale.min_marks, *scale.mark_range)
    upper_edge = np.searchsorted(edges, marks, side="right")
    low_edges, high_edges = edges[upper_edge - 1], edges[upper_edge]
    estimated_probability = ((mark_draws >= low_edges) & (mark_draws < high_edges)).mean(axis=0)
    is_given_in_band = (teacher_marks >= low_edges) & (teacher_marks < high_edges)
    teacher_weight = np.where(is_certain, 1, is_marked * np.clip(1 - outlier_probability, 0, 1))
    probability = teacher_weight * is_given_in_band + (1 - teacher_weight) * estimated_probability
    grades = Grades(upper_edge - 2, probability)
    return Marks(marks, np.minimum(low, marks), np.maximum(high, marks), grades)


def _build_band_edges(min_marks: tuple[float, ...], min_mark: float, max_mark: float) -> FloatArray:
    """Return `min_marks` between infinities, for draws that are not clipped to the mark range.

    A band that starts at or below `min_mark` has no lower bound, nor has a lowest band from 0.
    """
    edges = np.array([-np.inf, *min_marks, np.inf])
    if edges[1] <= 0:
        edges[1] = -np.inf
    edges[edges <= min_mark] = -np.inf
    edges[edges > max_mark] = np.inf
    return edges
