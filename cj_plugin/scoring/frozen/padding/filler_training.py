"""Fitting of the filler filter, and generation of padded training examples."""

import random
import tomllib
from collections.abc import Sequence
from importlib.resources import files

import numpy as np
from sklearn.linear_model import LogisticRegression

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.scoring.frozen.encoder import Encoder
from cj_plugin.scoring.frozen.padding.filler import (
    FillerFilter,
    compute_filler_scores,
    compute_length_normalizer,
    compute_max_run_scores,
)
from cj_plugin.scoring.text.preprocessing import PreprocessedText

FALSE_POSITIVE_RATE = 0.04
"""The fraction of the training essays in which filler is detected."""

_EXAMPLES = tomllib.loads((files(__package__) / "sentences.toml").read_text("utf-8"))


def fit_filler_filter(
    preprocessed_texts: Sequence[PreprocessedText], encoder: Encoder
) -> FillerFilter:
    """Fit a filter that separates the bundled filler from the sentences of `preprocessed_texts`."""
    tokenize, embeddings = encoder.tokenize, encoder.get_word_embedding_array()
    mean_embedding = embeddings.mean(0)

    def normalize_rows(rows: FloatArray) -> FloatArray:
        centered = rows - mean_embedding
        unit: FloatArray = centered / np.maximum(
            np.linalg.norm(centered, axis=1, keepdims=True), 1e-6
        )
        return unit

    essays = tokenize([preprocessed.sentences for preprocessed in preprocessed_texts])
    essay_sentences = essays.split_by_sentence()
    examples = [
        [f" {line}" for line in _EXAMPLES[category]] for category in ("filler", "substance")
    ]
    filler, substance = (tokenize([lines]).split_by_sentence() for lines in examples)
    vectors = [
        normalize_rows(embeddings[i]).sum(0) / compute_length_normalizer(len(i))
        for i in filler + substance + essay_sentences
    ]
    class_sizes = len(filler), len(substance), len(essay_sentences)
    regression = LogisticRegression(C=20, max_iter=1000).fit(
        np.array(vectors),
        np.repeat([1, 0, 0], class_sizes),
        sample_weight=np.repeat([1, 1, 2 * len(filler) / len(essay_sentences)], class_sizes),
    )
    blocks = np.array_split(embeddings, 64)
    weights = np.concatenate([normalize_rows(b) @ regression.coef_[0] for b in blocks]).astype(
        np.float16
    )
    max_scores = compute_max_run_scores(compute_filler_scores(weights, essays), essays.text_indices)
    run_scores = max_scores[max_scores > -np.inf].tolist()
    # The threshold is never below the score at which P(filler) is 0.5.
    even_odds = -float(regression.intercept_[0])
    threshold = max(
        even_odds, float(np.quantile(run_scores or [even_odds], 1 - FALSE_POSITIVE_RATE))
    )
    return FillerFilter(weights, float(np.float32(threshold)))


def add_padding(text: str) -> str:
    """Return `text` with padding appended, deterministically for each text."""
    rng = random.Random(text)
    words = text.split()
    category = rng.choice(["own words", "other words", "unrelated", "filler"])
    if category in _EXAMPLES:
        pool, sample_count = _EXAMPLES[category], rng.randint(2, 3 + len(words) // 30)
    else:
        pool = words if category == "own words" else " ".join(_EXAMPLES["substance"][-20:]).split()
        sample_count = round(len(words) * rng.uniform(0.3, 0.8))
    return " ".join([text, *rng.sample(pool, min(sample_count, len(pool)))])
