"""Metrics of the agreement between predictions and scores."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.measures.reliability import compute_squared_correlation
from cj_plugin.scoring.card import EvaluationMetrics
from cj_plugin.scoring.datasets.essays import Essay, bin_score, group_by_assignment
from cj_plugin.scoring.outputs import ModelOutput
from cj_plugin.scoring.text.cleaning import WORD

LENGTH_BIN_COUNT = 10
_MIN_ESSAYS_PER_BIN = 3
_MAX_MARK_RANGE = 100


def compute_correlation_metric(predicted: ArrayLike, actual: ArrayLike) -> float | None:
    """Return the squared correlation of `predicted` and `actual`; None if `actual` is constant."""
    return compute_squared_correlation(predicted, actual) if np.ptp(actual) else None


def compute_length_controlled_correlation(
    predicted: FloatArray, actual: FloatArray, lengths: FloatArray
) -> float | None:
    """Return the squared correlation after centering within each decile of `lengths`.

    All arguments have shape (essay_count,). With too few essays, the result is None.
    """
    if len(lengths) < _MIN_ESSAYS_PER_BIN * LENGTH_BIN_COUNT:
        return None
    pairs = np.column_stack([predicted, actual]).astype(float)
    for bin_indices in np.array_split(np.argsort(lengths, kind="stable"), LENGTH_BIN_COUNT):
        pairs[bin_indices] -= pairs[bin_indices].mean(0)
    return compute_correlation_metric(pairs[:, 0], pairs[:, 1])


def compute_agreement(predicted: FloatArray, actual: FloatArray) -> dict[str, float]:
    """Return the QWK, kappa and accuracy of the marks `predicted` against `actual`.

    The result is empty unless `actual` is on a short scale of whole or half points.
    """
    step = 1 if (actual % 1 == 0).all() else 0.5
    if (actual % step).any() or not 0 < np.ptp(np.r_[predicted, actual]) <= _MAX_MARK_RANGE:
        return {}
    # Deferred, because the import takes a second and most scorers predict no marks.
    from sklearn.metrics import accuracy_score, cohen_kappa_score

    all_levels = np.round(np.stack([predicted, actual]) / step).astype(int)
    predicted_levels, actual_levels = all_levels
    # Without `labels`, scikit-learn treats the levels that occur as adjacent.
    levels = np.arange(all_levels.min(), all_levels.max() + 1)
    return {
        "qwk": cohen_kappa_score(
            predicted_levels, actual_levels, labels=levels, weights="quadratic"
        ),
        "kappa": cohen_kappa_score(predicted_levels, actual_levels, labels=levels),
        "accuracy": accuracy_score(actual_levels, predicted_levels),
    }


def predict_length_baseline(essays: Sequence[Essay]) -> list[ModelOutput]:
    """Return the logarithm of the word count as the prediction for each of `essays`."""
    return [ModelOutput(float(np.log1p(len(WORD.findall(e.text)))), np.empty(0)) for e in essays]


def compute_metrics(
    essays: Sequence[Essay], outputs: Sequence[ModelOutput], band_width: float | None = None
) -> list[EvaluationMetrics]:
    """Return each assignment's metrics, given one of `outputs` for each of `essays`.

    Marks are compared with the scores after binning by `band_width`.
    """
    output_by_essay = dict(zip(essays, outputs, strict=True))
    metrics = []
    for assignment_id, group in group_by_assignment(essays).items():
        predicted = np.array([output_by_essay[essay].score for essay in group])
        actual = np.array([essay.score for essay in group])
        lengths = np.array([output.score for output in predict_length_baseline(group)])
        marks = [output_by_essay[essay].mark for essay in group]
        bands = np.array([bin_score(essay.score, band_width) for essay in group])
        values = {
            "squared_correlation": compute_correlation_metric(predicted, actual),
            "length_controlled_correlation": compute_length_controlled_correlation(
                predicted, actual, lengths
            ),
        }
        if None not in marks and np.ptp(bands) > 0:
            values |= compute_agreement(np.array(marks), bands)
        rounded = {
            key: value if value is None else round(value, 4) for key, value in values.items()
        }
        metrics.append(
            EvaluationMetrics(assignment=assignment_id, essay_count=len(group), **rounded)
        )
    return metrics
