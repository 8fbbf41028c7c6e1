"""Prediction of scored essays, and evaluation of saved scorers on them."""

from collections.abc import Sequence
from pathlib import Path

from cj_plugin.console.progress import iterate_batches
from cj_plugin.scoring.backend import devices
from cj_plugin.scoring.card import Card, EvaluationMetrics
from cj_plugin.scoring.datasets.essays import Essay, group_by_assignment, hash_essay
from cj_plugin.scoring.metrics import compute_metrics
from cj_plugin.scoring.outputs import ModelOutput, remove_off_topic_passages
from cj_plugin.scoring.scorer import Model, Scorer
from cj_plugin.scoring.settings import ScoringSettings

_BATCH_SIZE = 256


def predict_essays(model: Model, essays: Sequence[Essay]) -> list[ModelOutput]:
    """Return the output of `model` for each of `essays`, given its assignment's topic."""
    output_by_essay: dict[Essay, ModelOutput] = {}
    for group in group_by_assignment(essays).values():
        batches = iterate_batches([essay.preprocessed for essay in group], _BATCH_SIZE, "Scoring")
        outputs = [output for batch in batches for output in model.predict_texts(batch)]
        devices.check_finite([output.score for output in outputs])
        output_by_essay.update(zip(group, remove_off_topic_passages(outputs), strict=True))
    return [output_by_essay[essay] for essay in essays]


def evaluate_scorer(
    directory: Path, essays: Sequence[Essay], settings: ScoringSettings
) -> dict[str, list[EvaluationMetrics]]:
    """Return the metrics of the scorer in `directory` for each assignment in `essays`.

    The key of its score is empty. If it has several heads, each also has its name as a key.
    """
    scorer = Scorer(directory, settings, use_cache=True)
    outputs = predict_essays(scorer.model, essays)
    cards = scorer.card, *scorer.card.added_heads
    metrics = {"": _compute_flagged_metrics(essays, outputs, cards)}
    for index, card in enumerate(cards if len(cards) > 1 else ()):
        head_outputs = [ModelOutput(o.head_scores[index], o.features) for o in outputs]
        metrics[str(card.head_name)] = _compute_flagged_metrics(essays, head_outputs, [card])
    return metrics


def _compute_flagged_metrics(
    essays: Sequence[Essay], outputs: Sequence[ModelOutput], cards: Sequence[Card]
) -> list[EvaluationMetrics]:
    """Return the metrics of `outputs`, and flag the assignments in the training data of `cards`."""
    hashes = {digest for card in cards for source in card.data for digest in source.text_hashes}
    seen = {
        assignment_id: any(hash_essay(essay) in hashes for essay in group)
        for assignment_id, group in group_by_assignment(essays).items()
    }
    return [
        entry.model_copy(update={"seen_in_training": seen[entry.assignment]})
        for entry in compute_metrics(essays, outputs, cards[0].recipe.band_width)
    ]
