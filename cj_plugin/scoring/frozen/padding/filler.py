"""Detection of filler: runs of sentences without content."""

from dataclasses import dataclass

import numpy as np

from cj_plugin.btl.arrays import BoolArray, FloatArray
from cj_plugin.scoring.text.tokenization import Int64Array, Tokens

RUN_LENGTH = 3
"""The consecutive sentences that count as filler. A single one is ordinary writing."""


@dataclass(frozen=True)
class FillerFilter:
    """Logistic regression on a sentence's word embeddings, precomputed as a weight per token."""

    token_weights: FloatArray
    threshold: float

    def detect_sentences(self, tokens: Tokens) -> BoolArray:
        """Return a mask of the filler sentences in `tokens`. Each text keeps at least one."""
        filler_scores = compute_filler_scores(self.token_weights, tokens)
        is_filler = np.zeros(len(filler_scores), bool)
        max_scores = compute_max_run_scores(filler_scores, tokens.text_indices)
        for text_index in np.flatnonzero(max_scores > self.threshold):
            in_text = tokens.text_indices == text_index
            is_run_start = _compute_run_means(filler_scores[in_text]) > self.threshold
            in_run = np.convolve(is_run_start, np.ones(RUN_LENGTH)) > 0
            in_run[filler_scores[in_text].argmin()] = False
            is_filler[in_text] = in_run
        return is_filler


def compute_length_normalizer(token_counts: int | Int64Array) -> FloatArray:
    """Return the divisor of a sum over the tokens of sentences with `token_counts`."""
    roots: FloatArray = np.sqrt(np.maximum(1, token_counts))
    return roots


def compute_filler_scores(weights: FloatArray, tokens: Tokens) -> FloatArray:
    """Return the filler score of each sentence in `tokens`, from the per-token `weights`."""
    sentence_indices = np.arange(len(tokens.sentence_lengths)).repeat(tokens.sentence_lengths)
    return np.bincount(
        sentence_indices, weights[tokens.ids], len(tokens.sentence_lengths)
    ) / compute_length_normalizer(tokens.sentence_lengths)


def compute_max_run_scores(filler_scores: FloatArray, text_indices: Int64Array) -> FloatArray:
    """Return each text's highest mean of `filler_scores` over a run of sentences.

    `text_indices` gives each sentence's text. A text that is no longer than a run gets −∞.
    """
    sentence_counts = np.bincount(text_indices)
    max_scores = np.full(len(sentence_counts), -np.inf)
    first, last = text_indices[: 1 - RUN_LENGTH], text_indices[RUN_LENGTH - 1 :]
    if (is_valid_run := (first == last) & (sentence_counts[first] > RUN_LENGTH)).any():
        np.maximum.at(
            max_scores, first[is_valid_run], _compute_run_means(filler_scores)[is_valid_run]
        )
    return max_scores


def _compute_run_means(filler_scores: FloatArray) -> FloatArray:
    return np.convolve(filler_scores, np.ones(RUN_LENGTH) / RUN_LENGTH, "valid")
