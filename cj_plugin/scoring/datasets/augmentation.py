"""Oversampling of underrepresented scores, by the rules of Gunduz et al."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cj_plugin.errors import UserError
from cj_plugin.scoring.datasets.essays import Essay, group_by_assignment
from cj_plugin.scoring.datasets.translation_route import TranslationRoute
from cj_plugin.scoring.settings import ScoringSettings
from cj_plugin.scoring.text.languages import get_primary_language

RARE_SCORE_COUNT = 50
"""A score with fewer essays is rare."""
BALANCED_FRACTION = 0.2


@dataclass(frozen=True)
class Augmentation:
    """`back-translation`, or `duplicate`, the control, which adds the same essays, unchanged."""

    method: str
    route: TranslationRoute = TranslationRoute()  # noqa: RUF009 (it is frozen)


def select_essays(essays: Sequence[Essay], seed: int) -> list[Essay]:
    """Select the `essays` to copy: per assignment, all those at rare scores.

    If no score is rare, select a random fifth at every score, using `seed`.
    """
    selected: list[Essay] = []
    for group in group_by_assignment(essays).values():
        essays_by_score = defaultdict(list)
        for essay in group:
            essays_by_score[essay.score].append(essay)
        rare = [
            essay
            for level in essays_by_score.values()
            if len(level) < RARE_SCORE_COUNT
            for essay in level
        ]
        sample = random.Random(seed).sample
        selected += rare or [
            essay
            for level in essays_by_score.values()
            for essay in sample(level, int(BALANCED_FRACTION * len(level)))
        ]
    return selected


def generate_augmented_essays(
    essays: Sequence[Essay], augmentation: Augmentation | None, seed: int, settings: ScoringSettings
) -> list[Essay]:
    """Return the copies that `augmentation` adds to `essays`, with the original ids and scores."""
    if augmentation is None:
        return []
    sources = [replace(essay, origin=augmentation.method) for essay in select_essays(essays, seed)]
    if augmentation.method == "duplicate":
        return sources
    # Deferred, because it imports transformers.
    from cj_plugin.scoring.datasets.back_translation import back_translate_texts

    texts: dict[Essay, str] = {}
    for language in dict.fromkeys(essay.language for essay in sources):
        if language is None:
            raise UserError("Back-translation needs the essays' language. Give --language.")
        group = [essay for essay in sources if essay.language == language]
        originals = [essay.text for essay in group]
        paraphrases = back_translate_texts(
            originals, get_primary_language(language), augmentation.route, settings
        )
        texts.update(zip(group, paraphrases, strict=True))
    return [replace(essay, text=texts[essay]) for essay in sources]
