"""Training and cross-validation of a scorer, for every recipe."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cj_plugin.console.progress import iterate_batches
from cj_plugin.errors import UserError
from cj_plugin.scoring.backend.hub import resolve_revision
from cj_plugin.scoring.card import AssignmentSummary, Card, EvaluationMetrics
from cj_plugin.scoring.datasets.augmentation import Augmentation, generate_augmented_essays
from cj_plugin.scoring.datasets.essays import (
    ORIGINAL,
    Essay,
    bin_score,
    filter_originals,
    filter_readable,
    group_by_assignment,
    hash_essay,
    split_essays,
)
from cj_plugin.scoring.evaluation import predict_essays
from cj_plugin.scoring.frozen.model import FeatureExtractor, FrozenModel
from cj_plugin.scoring.frozen.training import FrozenTrainer
from cj_plugin.scoring.metrics import compute_metrics, predict_length_baseline
from cj_plugin.scoring.outputs import ModelOutput
from cj_plugin.scoring.recipes import FrozenRecipe, TunedRecipe
from cj_plugin.scoring.scorer import Model
from cj_plugin.scoring.settings import ScoringSettings

MIN_ESSAYS = 10
CARD_HASH_COUNT = 8
ESSAY_FOLDS = 5
ASSIGNMENT_FOLDS = 12


@dataclass(frozen=True)
class TrainingConfig:
    """A recipe with its name, the settings to run it with, and any augmentation."""

    name: str
    recipe: FrozenRecipe | TunedRecipe
    settings: ScoringSettings
    augmentation: Augmentation | None = None


def train_scorer(
    essays: Sequence[Essay],
    config: TrainingConfig,
    credit: str | None = None,
    base: FrozenModel | None = None,
) -> tuple[Model, Card]:
    """Train on `essays` as `config` says. Return the model, and a card with held-out metrics.

    `credit` names the data's source on the card. With `base`, the model has one head to add to it.
    """
    recipe = _pin_model(config.recipe)
    essays = filter_readable(essays)
    copies, essays = [e for e in essays if e.origin != ORIGINAL], filter_originals(essays)
    train_set, validation_set, test_set = split_essays(
        essays, [recipe.validation_share, recipe.test_share], recipe.seed
    )
    _validate_training_set(essays, train_set, recipe)
    # A copy of a held-out essay would leak its score into training.
    train_keys = {(essay.assignment, essay.submission_id) for essay in train_set}
    augmented = [essay for essay in copies if (essay.assignment, essay.submission_id) in train_keys]
    generated = generate_augmented_essays(
        train_set, config.augmentation, recipe.seed, config.settings
    )
    augmented += [essay for essay in generated if essay.preprocessed.text]
    languages = tuple(dict.fromkeys(essay.language for essay in essays if essay.language))

    model: Model
    if isinstance(recipe, TunedRecipe):
        # Deferred, because it imports transformers.
        from cj_plugin.scoring.finetuned.training import fine_tune_model

        language = next(iter(languages), None)
        model, outputs = fine_tune_model(
            recipe, train_set + augmented, validation_set, language, config.settings
        )
        evaluation_set = validation_set
        method = "on the validation set, which also selected the epoch"
    else:
        extractor = (
            base.extractor if base else FeatureExtractor(recipe, config.settings, use_cache=True)
        )
        filters = base.filters if base else None
        trainer = FrozenTrainer(train_set + augmented, extractor, recipe.band_width, filters)
        model, evaluation_set = trainer.fit_model(), train_set
        outputs, method = ([], "") if test_set else _cross_validate(trainer, train_set, augmented)
    if test_set:
        evaluation_set = test_set
        method = f"on {recipe.test_share:.0%} of the essays, held out at random"
        outputs = predict_essays(model, test_set)
    return model, Card(
        recipe_name=config.name,
        recipe=recipe,
        languages=languages,
        data=tuple(map(_summarize_assignment, group_by_assignment(essays).values())),
        credit=credit,
        augmentation=config.augmentation.method if config.augmentation else None,
        augmented_count=len(augmented),
        method=method,
        metrics=tuple(compute_metrics(evaluation_set, outputs, recipe.band_width)),
        length_only=tuple(compute_metrics(evaluation_set, predict_length_baseline(evaluation_set))),
    )


def evaluate_leave_one_out(
    essays: Sequence[Essay], config: TrainingConfig
) -> Iterator[EvaluationMetrics]:
    """Yield the metrics of each assignment in `essays`, from a model trained on the others."""
    groups = group_by_assignment(essays)
    if len(groups) < 2:
        raise UserError("Leaving one assignment out takes two or more. For one, use `train`.")
    recipe = _pin_model(config.recipe)
    extractor = (
        FeatureExtractor(recipe, config.settings, use_cache=True)
        if isinstance(recipe, FrozenRecipe)
        else None
    )
    for assignment_id, group in groups.items():
        other_essays = [essay for essay in essays if essay.assignment != assignment_id]
        # The default recipe skips the card, whose cross-validation is most of its cost.
        model = (
            FrozenTrainer(other_essays, extractor).fit_model()
            if extractor
            else train_scorer(other_essays, config)[0]
        )
        yield from compute_metrics(group, _remove_marks(predict_essays(model, group)))
        del model  # otherwise its memory is held while the next one trains


def _pin_model(recipe: FrozenRecipe | TunedRecipe) -> FrozenRecipe | TunedRecipe:
    return recipe.model_copy(update={"model": resolve_revision(recipe.model)})


def _summarize_assignment(group: Sequence[Essay]) -> AssignmentSummary:
    """Return what a card records of `group`, the essays of one assignment."""
    return AssignmentSummary(
        assignment=group[0].assignment,
        essay_count=len(group),
        language=group[0].language,
        text_hashes=tuple(sorted({hash_essay(essay) for essay in group})[:CARD_HASH_COUNT]),
    )


def _validate_training_set(
    essays: Sequence[Essay], train_set: list[Essay], recipe: FrozenRecipe | TunedRecipe
) -> None:
    if len(essays) < MIN_ESSAYS:
        raise UserError(f"Training needs {MIN_ESSAYS} scored essays or more, not {len(essays)}.")
    train_groups = group_by_assignment(train_set)
    for assignment_id, group in group_by_assignment(essays).items():
        train_group = train_groups.get(assignment_id, [])
        if len({bin_score(essay.score, recipe.band_width) for essay in train_group}) < 2:
            raise UserError(
                f"Assignment {assignment_id!r} has too few different scores to train on."
            )
        if isinstance(recipe, TunedRecipe) and recipe.prompt and not group[0].prompt:
            raise UserError(
                f"Assignment {assignment_id!r} has no prompt, which this recipe reads. "
                "Give a prompt column or --prompts, or else --set prompt=false."
            )


def _cross_validate(
    trainer: FrozenTrainer, train_set: list[Essay], augmented: list[Essay]
) -> tuple[list[ModelOutput], str]:
    """Return out-of-fold outputs for `train_set`, and a description of the method.

    Each of `augmented` is in the same fold as its original.
    """
    assignment_count = len(group_by_assignment(train_set))
    if assignment_count > 1:
        folds = trainer.groups % ASSIGNMENT_FOLDS
        method = "each assignment, by a head that was trained without it"
    else:
        essay_folds = np.random.default_rng(0).permutation(len(train_set)) % ESSAY_FOLDS
        fold_by_submission = dict(
            zip((essay.submission_id for essay in train_set), essay_folds, strict=True)
        )
        folds = np.array(
            [fold_by_submission[essay.submission_id] for essay in train_set + augmented]
        )
        method = f"{ESSAY_FOLDS}-fold cross-validation within the assignment"
    outputs: dict[int, ModelOutput] = {}
    for (fold,) in iterate_batches(np.unique(folds).tolist(), 1, "Cross-validating"):
        indices = np.flatnonzero(folds[: len(train_set)] == fold)
        fold_outputs = trainer.fit_model(folds != fold).predict_from_inputs(
            trainer.inputs.select_rows(indices)
        )
        outputs.update(zip(indices.tolist(), fold_outputs, strict=True))
    ordered = [outputs[index] for index in range(len(train_set))]
    return (ordered if assignment_count == 1 else _remove_marks(ordered)), method


def _remove_marks(outputs: list[ModelOutput]) -> list[ModelOutput]:
    """Drop the marks, whose scale is valid only for the assignment that was trained on."""
    return [output._replace(mark=None) for output in outputs]
