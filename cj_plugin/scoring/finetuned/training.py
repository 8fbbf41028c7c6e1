"""Fine-tuning for both papers' recipes: the targets, the run, and the output scale."""

import gc
import math
import shutil
from collections.abc import Sequence
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.errors import UserError
from cj_plugin.scoring.backend.disk_cache import (
    compute_fingerprint,
    compute_model_fingerprint,
    create_private_directory,
)
from cj_plugin.scoring.datasets.essays import Essay, bin_score, group_by_assignment
from cj_plugin.scoring.finetuned.model import TunedModel
from cj_plugin.scoring.finetuned.trainer import EssayTrainer
from cj_plugin.scoring.outputs import LOGIT_STD, ModelOutput
from cj_plugin.scoring.recipes import TunedRecipe
from cj_plugin.scoring.settings import ScoringSettings

MAX_CLASSES = 64


def fine_tune_model(
    recipe: TunedRecipe,
    train_set: Sequence[Essay],
    validation_set: Sequence[Essay],
    language: str | None,
    settings: ScoringSettings,
) -> tuple[TunedModel, list[ModelOutput]]:
    """Train on `train_set`, and return the best epoch's model and its `validation_set` outputs.

    An interrupted run with the same arguments is resumed from its last checkpoint.
    """
    levels, targets = _build_targets(recipe, train_set)
    gc.collect()  # an earlier run's network and optimizer are in reference cycles
    torch.manual_seed(recipe.seed)
    model = TunedModel(recipe, recipe.model, levels, language, settings)
    model.predicts_marks = (
        recipe.kind == "classification" or len(group_by_assignment(train_set)) == 1
    )
    data = [(e.assignment, e.text, e.prompt, e.score) for e in (*train_set, *validation_set)]
    run_id = compute_fingerprint(
        dict(recipe), compute_model_fingerprint(recipe.model), language, data
    )
    run_directory = create_private_directory(settings.cache / "checkpoints-v1") / run_id
    EssayTrainer(model, train_set, targets, validation_set, run_directory).run_training()
    outputs = model.predict_texts([essay.preprocessed for essay in validation_set])
    shutil.rmtree(run_directory)

    scores = dict(zip(validation_set, (output.score for output in outputs), strict=True))
    groups = group_by_assignment(validation_set).values()
    variance = fmean(np.var([scores[essay] for essay in group]) for group in groups)
    model.logit_scale = LOGIT_STD / math.sqrt(variance) if variance > 0 else 1.0
    # A scorer reports a text as unreadable if its score is far from 0.
    model.logit_offset = -model.logit_scale * fmean(scores.values())
    return model, outputs


def _build_targets(recipe: TunedRecipe, essays: Sequence[Essay]) -> tuple[FloatArray, Tensor]:
    """Return the distinct scores, and class indices or scores min-max scaled per assignment."""
    scores = np.array([bin_score(essay.score, recipe.band_width) for essay in essays], float)
    assignment_ids = np.array([essay.assignment for essay in essays])
    levels, classes = np.unique(scores, return_inverse=True)
    if recipe.kind == "classification":
        if len(set(assignment_ids)) > 1:
            raise UserError("This recipe learns one assignment's score bands. Give it only one.")
        if len(levels) > MAX_CLASSES:
            raise UserError(
                f"{len(levels)} different scores are more than the limit of {MAX_CLASSES} classes. "
                "Put them in bands with --set band_width=N."
            )
        return levels, torch.tensor(classes)
    for assignment_id in set(assignment_ids):
        mask = assignment_ids == assignment_id
        scores[mask] = (scores[mask] - scores[mask].min()) / np.ptp(scores[mask])
    return levels, torch.tensor(scores, dtype=torch.float32)
