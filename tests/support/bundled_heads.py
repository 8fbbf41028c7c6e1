"""The bundled scorer's added heads: their training data, and predictions on unseen prompts.

    python -m tests.support.bundled_heads

This trains both heads again, in `cj_plugin/scoring/default`.
"""

from dataclasses import replace
from functools import cache
from statistics import fmean

import numpy as np

from cj_plugin.btl.predictor_basis import standardize_values
from cj_plugin.measures.class_topic import find_off_topic_passages
from cj_plugin.scoring.added_heads import add_head
from cj_plugin.scoring.backend.disk_cache import compute_fingerprint
from cj_plugin.scoring.card import BUNDLED_SCORER_DIRECTORY, read_card
from cj_plugin.scoring.datasets.essays import Essay, group_by_assignment, sample_essays
from cj_plugin.scoring.frozen.training import FrozenTrainer
from cj_plugin.scoring.metrics import predict_length_baseline
from cj_plugin.scoring.outputs import mix_head_scores
from cj_plugin.scoring.scorer import Scorer
from cj_plugin.scoring.settings import load_scoring_settings
from cj_plugin.scoring.training import ASSIGNMENT_FOLDS
from cj_plugin.study.simulated_assignment import PredictionArrays
from tests.support.datasets import read_shared_table
from tests.support.scored_essays import ASAP, ESSAY_COUNT, load_essays, load_or_build

HEAD_NAMES = {"asap": "school-essay", "asap2": "source-based-argument", "ellipse": "proficiency"}
"""The head of each corpus, in the bundled scorer's order."""
ESSAYS_PER_PROMPT = {"asap": ESSAY_COUNT, "asap2": 108, "ellipse": 18}
CREDITS = {
    "asap2": "ASAP 2.0 (Crossley and colleagues, CC BY 4.0)",
    "ellipse": "ELLIPSE (Crossley and colleagues, CC BY 4.0)",
}
TRUE_SCORE_STD = 1.5
"""In logits, as in the other benchmarks."""
LARGE_CLASS_SIZE = 135
_LARGE_CLASS_PROMPTS = {
    "asap2": ("Driverless cars", "Exploring Venus", "Facial action coding system"),
    "ellipse": ("Distance learning",),
}
"""Those with most essays, for classes that are larger than `ESSAYS_PER_PROMPT`."""
_ELLIPSE_SCORES = "score cohesion syntax vocabulary phraseology grammar conventions"


@cache
def read_rows(corpus):
    """Return the rows of `asap2` or `ellipse`, by submission id."""
    return {row["submission_id"]: row for row in read_shared_table(f"essays/{corpus}.csv.gz")}


def load_corpus(corpus, limit=None):
    """Return `limit` essays of each prompt, with the raters' overall score."""
    limit = limit or ESSAYS_PER_PROMPT[corpus]
    if corpus == "asap":
        return load_essays(ASAP, limit)
    essays = [
        Essay(
            row["assignment"],
            key,
            row["text"].strip(),
            float(row["score"]),
            row.get("prompt", "").strip(),
            "en",
        )
        for key, row in read_rows(corpus).items()
    ]
    return sample_essays(essays, limit)


def load_training_set(corpus):
    """ELLIPSE's target is the mean of its seven ratings, which is less noisy than any one."""
    essays = load_corpus(corpus)
    if corpus != "ellipse":
        return essays
    rows, columns = read_rows(corpus), _ELLIPSE_SCORES.split()
    return [
        replace(essay, score=fmean(float(rows[essay.submission_id][name]) for name in columns))
        for essay in essays
    ]


@cache
def load_bundled_model():
    return Scorer(BUNDLED_SCORER_DIRECTORY, load_scoring_settings(), use_cache=True).model


def select_class_texts(results):
    """Return the text that the class selects for each of the filters' `results`.

    The scorer also embeds the text that is not selected, which would double a benchmark's cost.
    """
    texts, runs = [result.filtered for result in results], [r.suspect_run for r in results]
    for index in find_off_topic_passages([result.topic for result in results], runs):
        texts[index] = runs[index].remaining_text
    return texts


def predict_filtered(model, texts):
    return model.predict_from_inputs(model.extractor.extract_inputs(texts))


def compute_scorer_digest():
    """Return a cache key that changes when the bundled scorer is trained again."""
    return compute_fingerprint(read_card(BUNDLED_SCORER_DIRECTORY))


def load_held_out_predictions(corpus, limit=None, prompts=None):
    """Return arrays for `limit` essays of each of `prompts`, from heads that never saw the prompt.

    The corpus's own head is trained again for each fold; the others are the bundled ones. `heads`
    has a column for each of `HEAD_NAMES`.
    """
    name = f"{corpus}-{compute_fingerprint(limit, prompts, compute_scorer_digest())}"
    return load_or_build(name, lambda: _predict_held_out(corpus, limit, prompts), directory="heads")


@cache
def _create_trainer(corpus):
    bundled = load_bundled_model()
    filters = None if corpus == "asap" else bundled.filters
    return FrozenTrainer(load_training_set(corpus), bundled.extractor, filters=filters)


def _predict_held_out(corpus, limit, prompts):
    bundled, training_set = load_bundled_model(), load_training_set(corpus)
    head_index = list(HEAD_NAMES).index(corpus)
    trainer = _create_trainer(corpus)
    folds = trainer.groups % ASSIGNMENT_FOLDS
    fold_by_prompt = {e.assignment: fold for e, fold in zip(training_set, folds, strict=True)}
    test_set = [e for e in load_corpus(corpus, limit) if not prompts or e.assignment in prompts]
    essays, outputs = [], []
    for fold in sorted({fold_by_prompt[essay.assignment] for essay in test_set}):
        heads = list(bundled.heads)
        (heads[head_index],) = trainer.fit_model(folds != fold).heads
        fold_essays = [essay for essay in test_set if fold_by_prompt[essay.assignment] == fold]
        model = replace(bundled, heads=tuple(heads))
        for group in group_by_assignment(fold_essays).values():
            results = model.extractor.filter_texts([e.preprocessed for e in group], model.filters)
            essays += group
            outputs += predict_filtered(model, select_class_texts(results))
    return {
        "prompt": np.array([essay.assignment for essay in essays]),
        "submission_id": np.array([essay.submission_id for essay in essays]),
        "truth": np.array([essay.score for essay in essays]),
        "length": np.array([output.score for output in predict_length_baseline(essays)]),
        "heads": np.array([output.head_scores for output in outputs]),
        "features": np.array([output.features for output in outputs], np.float16),
    }


def sample_class(corpus, submission_count, seed, has_heads=True):
    """Return the ids, true scores in logits and held-out predictions of a class of one prompt.

    Successive seeds cycle through the prompts. Without `has_heads`, the only prediction is that of
    the first head.
    """
    arrays = _load_class_pool(corpus, submission_count > ESSAYS_PER_PROMPT[corpus])
    prompts = np.unique(arrays["prompt"])
    rows = np.flatnonzero(arrays["prompt"] == prompts[seed % len(prompts)])
    rows = np.random.default_rng([seed, 3]).choice(rows, submission_count, replace=False)
    heads = arrays["heads"][rows] if has_heads else arrays["heads"][rows, :1]
    predictions = PredictionArrays(
        mix_head_scores(heads),
        arrays["features"][rows].astype(float),
        head_scores=dict(zip(HEAD_NAMES.values(), heads.T, strict=True)) if has_heads else {},
    )
    truth = TRUE_SCORE_STD * standardize_values(arrays["truth"][rows])
    return arrays["submission_id"][rows], truth, predictions


@cache
def _load_class_pool(corpus, is_large):
    if is_large:
        return load_held_out_predictions(corpus, LARGE_CLASS_SIZE, _LARGE_CLASS_PROMPTS[corpus])
    return load_held_out_predictions(corpus)


def main():
    for corpus, credit in CREDITS.items():
        directory, essays = BUNDLED_SCORER_DIRECTORY, load_training_set(corpus)
        card = add_head(essays, directory, HEAD_NAMES[corpus], directory, credit=credit)
        print(corpus, f"{fmean(entry.squared_correlation for entry in card.metrics):.3f}")


if __name__ == "__main__":
    main()
