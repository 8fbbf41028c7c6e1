"""Fitting of the off-topic filter to the similarity between parts of ordinary essays."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cj_plugin.scoring.frozen.encoder import Encoder
from cj_plugin.scoring.frozen.padding.off_topic import OffTopicFilter, OffTopicParameters
from cj_plugin.scoring.text.preprocessing import PreprocessedText

FREQUENCY_SMOOTHING = 3e-3
"""A token with this relative frequency has a weight of 0.5."""
SHRINKAGE = 0.03
"""Added to each eigenvalue, as a fraction of their mean, so that whitening does not amplify noise.
"""
FALSE_POSITIVE_RATE = 0.005
"""The fraction of the training essays in which an off-topic run is detected."""
MAX_THRESHOLD = 0.035
"""About the threshold that large samples give. A small sample cannot estimate that quantile."""
_BATCH_SIZE = 64


def fit_off_topic_filter(
    preprocessed_texts: Sequence[PreprocessedText], encoder: Encoder
) -> OffTopicParameters:
    """Fit the filter's parameters, treating `preprocessed_texts` as on topic."""
    texts = [preprocessed.sentences for preprocessed in preprocessed_texts]
    batches = [
        encoder.tokenize(texts[start : start + _BATCH_SIZE])
        for start in range(0, len(texts), _BATCH_SIZE)
    ]
    embeddings = encoder.get_word_embedding_array()
    frequencies = np.zeros(len(embeddings))
    for ids in (ids for tokens in batches for ids in tokens.split_by_text()):
        np.add.at(frequencies, ids, 1 / (max(1, len(ids)) * len(texts)))
    weights = FREQUENCY_SMOOTHING / (FREQUENCY_SMOOTHING + frequencies)
    is_observed = frequencies > 0
    mean_embedding = np.average(
        embeddings[is_observed], 0, (frequencies * weights)[is_observed]
    ).astype(np.float32)
    covariance = np.cov(
        embeddings[is_observed].T, aweights=(frequencies * weights**2)[is_observed], bias=True
    )
    variances, axes = np.linalg.eigh(covariance)
    relative = variances / max(variances.mean(), 1e-12)
    whitening = (axes / np.sqrt(relative + SHRINKAGE)).astype(np.float16)
    norms = np.concatenate(
        [
            np.linalg.norm((block - mean_embedding) @ whitening, axis=1)
            for block in np.array_split(embeddings, 64)
        ]
    )
    scales = (weights / np.maximum(norms / np.median(norms), 0.1)).astype(np.float16)
    parameters = OffTopicParameters(scales, mean_embedding, whitening, np.array([MAX_THRESHOLD]))
    off_topic_filter = OffTopicFilter(parameters, encoder.word_embeddings)
    similarity = np.concatenate(
        [
            off_topic_filter.find_least_similar_runs(
                batch, np.ones(len(batch.sentence_lengths), bool)
            ).similarity
            for batch in batches
        ]
    )
    quantile = np.quantile(similarity, FALSE_POSITIVE_RATE, method="lower")
    return replace(parameters, threshold=np.minimum(parameters.threshold, quantile))
