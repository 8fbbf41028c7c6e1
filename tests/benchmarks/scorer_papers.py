"""Both papers' recipes, trained on ASAP essays.

    python -m tests.benchmarks.scorer_papers de-vrindt [--full]
    python -m tests.benchmarks.scorer_papers gunduz [--full]

Without --full, the runs are scaled down to minutes on one CPU core.
"""

import sys

import numpy as np

from cj_plugin.scoring.datasets.augmentation import Augmentation
from cj_plugin.scoring.datasets.loading import read_essays
from cj_plugin.scoring.datasets.translation_route import TranslationRoute
from cj_plugin.scoring.evaluation import predict_essays
from cj_plugin.scoring.metrics import compute_metrics, predict_length_baseline
from cj_plugin.scoring.options import DatasetOptions
from cj_plugin.scoring.recipes import get_recipe
from cj_plugin.scoring.settings import load_scoring_settings
from cj_plugin.scoring.training import TrainingConfig, train_scorer
from tests.conftest import SHARED
from tests.support.scored_essays import ASAP

SMALL_TRANSLATORS = "google-t5/t5-small", "google/flan-t5-small"
SMALL_MODEL_OVERRIDES = {"depth": 3, "tune_embeddings": False}


def load_asap_sets(sets, limit):
    files = [ASAP[n - 1] for n in sets]
    prompts = SHARED / "asap" / "prompts"
    return read_essays(DatasetOptions(files, prompts=prompts, languages=["en"], limit=limit))


def run_de_vrindt(full):
    """Train on two assignments and evaluate on a third, as in the paper."""
    train_set, held_out = load_asap_sets([3, 5], 135 if full else 80), load_asap_sets([4], 135)
    size_overrides = {} if full else SMALL_MODEL_OVERRIDES | {"epochs": 3, "learning_rate": 5e-5}
    print("length only:", compute_metrics(held_out, predict_length_baseline(held_out))[0])
    for prompt in False, True:
        overrides = {"model": "FacebookAI/roberta-base", "prompt": prompt, **size_overrides}
        recipe = get_recipe("de-vrindt-robbert", overrides)
        model, _ = train_scorer(
            train_set, TrainingConfig("de-vrindt", recipe, load_scoring_settings())
        )
        print(
            f"prompt={prompt}:",
            compute_metrics(held_out, predict_essays(model, held_out))[0],
            flush=True,
        )


def run_gunduz(full):
    essays = load_asap_sets([4], None if full else 300)
    print("essays at each score:", np.unique([e.score for e in essays], return_counts=True))
    recipe = get_recipe("gunduz-4", {} if full else SMALL_MODEL_OVERRIDES | {"epochs": 1})
    translators = ("google/flan-t5-base",) * 2 if full else SMALL_TRANSLATORS
    route = TranslationRoute("de", *translators)
    for method in None, "duplicate", "back-translation":
        augmentation = Augmentation(method, route) if method else None
        _, card = train_scorer(
            essays, TrainingConfig("gunduz-4", recipe, load_scoring_settings(), augmentation)
        )
        print(f"{method or 'plain'}, {card.augmented_count} added:", card.metrics[0], flush=True)


if __name__ == "__main__":
    {"de-vrindt": run_de_vrindt, "gunduz": run_gunduz}[sys.argv[1]]("--full" in sys.argv)
