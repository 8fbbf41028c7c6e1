"""Training of a further head for an existing scorer."""

import re
from collections.abc import Sequence
from pathlib import Path

from cj_plugin.errors import UserError
from cj_plugin.predictions import MAX_HEADS
from cj_plugin.scoring.card import HEAD_NAME_PATTERN, Card, read_card
from cj_plugin.scoring.datasets.augmentation import Augmentation
from cj_plugin.scoring.datasets.essays import Essay
from cj_plugin.scoring.frozen.model import FrozenModel
from cj_plugin.scoring.recipes import FrozenRecipe
from cj_plugin.scoring.scorer import Scorer, save_extended_scorer
from cj_plugin.scoring.settings import load_scoring_settings
from cj_plugin.scoring.training import TrainingConfig, train_scorer

BASE_HEAD_NAME = "base"
"""The name that the head of a scorer of format 1 gets."""


def check_head_name(head_name: str) -> None:
    """Raise `UserError` unless `head_name` is valid."""
    if not re.fullmatch(HEAD_NAME_PATTERN, head_name):
        raise UserError(
            f"--head takes up to 40 lower-case letters, digits and hyphens, not {head_name!r}."
        )


def name_head(card: Card, head_name: str) -> Card:
    """Return `card` in format 2, with `head_name` as the name of its first head."""
    return card.model_copy(update={"format_version": 2, "head_name": head_name})


def _read_base_card(base_directory: Path, head_name: str) -> Card:
    """Return the card in `base_directory`, without any added head that `head_name` will replace."""
    card = read_card(base_directory)
    if not isinstance(card.recipe, FrozenRecipe):
        raise UserError(f"--add-to: {base_directory} is fine-tuned, so it cannot have more heads.")
    card = name_head(card, card.head_name or BASE_HEAD_NAME)
    if head_name == card.head_name:
        raise UserError(f"--head: {head_name!r} is the scorer's first head. Give another name.")
    retained = tuple(head for head in card.added_heads if head.head_name != head_name)
    if 1 + len(retained) >= MAX_HEADS:
        raise UserError(f"--add-to: {base_directory} already has the limit of {MAX_HEADS} heads.")
    return card.model_copy(update={"added_heads": retained})


def add_head(
    essays: Sequence[Essay],
    base_directory: Path,
    head_name: str,
    output_directory: Path,
    augmentation: Augmentation | None = None,
    credit: str | None = None,
) -> Card:
    """Save the scorer in `base_directory` to `output_directory`, with a head fitted to `essays`.

    Return the card of the new head, `head_name`. The scorer takes the languages of `essays`.
    """
    base_card, settings = _read_base_card(base_directory, head_name), load_scoring_settings()
    base = Scorer(base_directory, settings, use_cache=True).model
    assert isinstance(base, FrozenModel)
    config = TrainingConfig(base_card.recipe_name, base_card.recipe, settings, augmentation)
    model, head_card = train_scorer(essays, config, credit, base)
    assert isinstance(model, FrozenModel)
    head_card = name_head(head_card, head_name)
    # A configured scorer gets every assignment in its languages, so the base's would be too many.
    card = base_card.model_copy(
        update={
            "added_heads": (*base_card.added_heads, head_card),
            "languages": head_card.languages,
        }
    )
    save_extended_scorer(base_directory, model.heads[0], card, output_directory)
    return head_card
