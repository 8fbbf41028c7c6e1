"""The default recipe's accuracy, beside length alone.

    python -m tests.benchmarks.scorer_accuracy unseen|languages|folds|bands [--limit N]

`unseen` leaves out each ASAP prompt, and `languages` each MERLIN language. `folds` trains within a
prompt on the five folds of Taghipour & Ng, and `bands` on the split and bands of Gunduz et al.
--limit takes only that many essays of a set that is left out, or trained within.
"""

import argparse
from collections import defaultdict
from statistics import fmean

import numpy as np

from cj_plugin.io.table_reader import read_table
from cj_plugin.scoring.datasets.essays import split_essays
from cj_plugin.scoring.datasets.loading import read_essays
from cj_plugin.scoring.evaluation import predict_essays
from cj_plugin.scoring.metrics import compute_metrics, predict_length_baseline
from cj_plugin.scoring.options import DatasetOptions
from cj_plugin.scoring.recipes import RECIPES
from tests.conftest import SHARED
from tests.support.scored_essays import (
    ASAP,
    MERLIN,
    create_trainer,
    load_essays,
    train_model_without,
)


def evaluate_held_out(files, limit):
    for file in files:
        essays = load_essays([file], limit)
        model_metrics = compute_metrics(
            essays, predict_essays(train_model_without(essays[0].assignment), essays)
        )[0]
        length_metrics = compute_metrics(essays, predict_length_baseline(essays))[0]
        yield (
            file.stem,
            {
                "essays": len(essays),
                "r2": model_metrics.squared_correlation,
                "length-controlled r2": model_metrics.length_controlled_correlation,
                "length r2": length_metrics.squared_correlation,
                "length's length-controlled r2": length_metrics.length_controlled_correlation,
            },
        )


def evaluate_folds(limit):
    """Each head is fitted to a fold's training part; the development part is not used."""
    table = read_table(SHARED / "asap" / "folds.csv")
    parts = defaultdict(set)
    for fold, part, essay in zip(*map(table.get_column, ("fold", "part", "essay_id")), strict=True):
        parts[fold, part].add(essay)
    for file in ASAP:
        essays = load_essays([file], limit)
        trainer, kappas = create_trainer(essays), []
        for fold in "01234":
            train_mask, test_mask = (
                np.array([essay.submission_id in parts[fold, part] for essay in essays])
                for part in ("train", "test")
            )
            outputs = trainer.fit_model(train_mask).predict_from_inputs(
                trainer.inputs.select_rows(test_mask)
            )
            kappas.append(
                compute_metrics([essays[i] for i in np.flatnonzero(test_mask)], outputs)[0].qwk
            )
        yield file.stem, {"essays": len(essays), "qwk": fmean(kappas)}


def evaluate_bands(limit):
    for name in "1", "2a", "2b", "3", "4", "5", "6", "7", "8":
        column = "domain2_score" if name == "2b" else None
        essays = read_essays(
            DatasetOptions([ASAP[int(name[0]) - 1]], score_column=column, limit=limit)
        )
        recipe = RECIPES[f"gunduz-{name}"]
        train_set, _, test_set = split_essays(
            essays, [recipe.validation_share, recipe.test_share], recipe.seed
        )
        model = create_trainer(train_set, band_width=recipe.band_width).fit_model()
        metrics = compute_metrics(test_set, predict_essays(model, test_set), recipe.band_width)[0]
        yield name, metrics.model_dump(include={"essay_count", "qwk", "kappa", "accuracy"})


def main():
    studies = {
        "unseen": lambda limit: evaluate_held_out(ASAP, limit),
        "languages": lambda limit: evaluate_held_out(MERLIN, limit),
        "folds": evaluate_folds,
        "bands": evaluate_bands,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--limit", type=int)
    options = parser.parse_args()
    rows = []
    for name, row in studies[options.study](options.limit):
        rows.append(row)
        print(name, {key: round(value, 3) for key, value in row.items()}, flush=True)
    print("mean", {key: round(fmean(row[key] for row in rows), 3) for key in rows[0]})


if __name__ == "__main__":
    main()
