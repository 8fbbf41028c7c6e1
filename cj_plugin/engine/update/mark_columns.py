"""The mark and grade columns of `cj.scores-updated`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cj_plugin.btl.arrays import BoolArray, FloatArray
from cj_plugin.engine.update.submission_index import SubmissionIndex
from cj_plugin.measures.marks import MarkScale, calibrate_marks

Columns = dict[str, Sequence[Any]]

BORDERLINE_PROBABILITY = 0.6
"""A grade that is less probable than this is flagged."""


class ScoreDraws(NamedTuple):
    """Published scores in logits, and equally weighted draws of the true ones."""

    scores: FloatArray
    """Shape (submission_count,)."""
    draws: FloatArray
    """Shape (draw_count, submission_count)."""


def build_mark_columns(
    index: SubmissionIndex,
    combined: ScoreDraws,
    judges_only: ScoreDraws | None,
    flags: dict[str, BoolArray],
) -> tuple[Columns, float | None]:
    """Return the mark and grade columns that exist, and the grade accuracy. Adds to `flags`.

    `judges_only` is None where `combined` uses no predictor.
    """
    bands, mark_range = index.settings.grades, index.settings.mark_range
    scale = MarkScale(
        (mark_range.min, mark_range.max) if mark_range else None,
        tuple(band.min_mark for band in bands),
    )
    marks, flags["mark-outlier"] = calibrate_marks(*combined, index.marks, scale)
    is_marked = ~np.isnan(index.marks)
    if marks is None:
        flags["mark-unusable"] = is_marked & (is_marked.sum() > 1)
        return {}, None
    columns: Columns = {
        "mark": marks.marks.tolist(),
        "mark_low": marks.low.tolist(),
        "mark_high": marks.high.tolist(),
    }
    if not bands:
        return columns, None
    grades = marks.grades
    columns["grade"] = [bands[band].name if band >= 0 else None for band in grades.band]
    columns["grade_probability"] = grades.probability.tolist()
    flags["borderline-grade"] = grades.probability < BORDERLINE_PROBABILITY
    if judges_only is not None:
        judges_only_marks = calibrate_marks(*judges_only, index.marks, scale).marks
        is_estimated = ~is_marked | flags["mark-outlier"]
        flags["grade-changed-by-text"] = (
            grades.band != judges_only_marks.grades.band if judges_only_marks else is_estimated
        )
    return columns, float(grades.probability.mean())
