"""The CSV table that `train` and `evaluate` print."""

from collections.abc import Collection, Mapping, Sequence
from statistics import fmean

from cj_plugin.io.table_writer import Cell, format_csv
from cj_plugin.scoring.card import EvaluationMetrics

_METRIC_COLUMNS = {
    "squared_correlation": "squared_correlation",
    "like_length": "length_controlled_correlation",
    "qwk": "qwk",
    "kappa": "kappa",
    "accuracy": "accuracy",
}
"""Each CSV header, and the field of `EvaluationMetrics` that its column holds."""


def format_metrics_table(
    metrics_by_scorer: Mapping[str, Sequence[EvaluationMetrics]],
    scorers_without_card: Collection[str] = (),
) -> str:
    """Return CSV with a row for each scorer and assignment, and one for each scorer's mean.

    What the `scorers_without_card` were trained on is unknown.
    """
    rows: list[list[Cell]] = [
        ["scorer", "assignment", "essays", *_METRIC_COLUMNS, "seen_in_training"]
    ]
    for scorer, metrics in metrics_by_scorer.items():
        unseen_label = "unknown" if scorer in scorers_without_card else "no"
        groups = [(entry.assignment, [entry]) for entry in metrics]
        if len(metrics) > 1:
            groups.append(("(mean)", list(metrics)))
        for assignment_id, entries in groups:
            values = [
                _compute_mean([getattr(entry, field) for entry in entries])
                for field in _METRIC_COLUMNS.values()
            ]
            essay_count = sum(entry.essay_count for entry in entries)
            seen = "yes" if any(entry.seen_in_training for entry in entries) else unseen_label
            rows.append([scorer, assignment_id, essay_count, *values, seen])
    return format_csv(rows)


def _compute_mean(values: list[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return round(fmean(defined), 4) if defined else None
