"""Training the default recipe."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from cj_plugin.btl.arrays import BoolArray, FloatArray
from cj_plugin.scoring.datasets.essays import Essay, bin_score, sample_essays
from cj_plugin.scoring.frozen.encoder import Encoder
from cj_plugin.scoring.frozen.head import HeadInputs
from cj_plugin.scoring.frozen.head_training import (
    ADDED_HEAD_ENCODER_PENALTY,
    ENCODER_PENALTY,
    center_within_groups,
    fit_head,
)
from cj_plugin.scoring.frozen.model import FeatureExtractor, FrozenModel
from cj_plugin.scoring.frozen.padding.filler_training import add_padding, fit_filler_filter
from cj_plugin.scoring.frozen.padding.filters import PaddingFilters
from cj_plugin.scoring.frozen.padding.off_topic import OffTopicFilter
from cj_plugin.scoring.frozen.padding.off_topic_training import fit_off_topic_filter
from cj_plugin.scoring.text.preprocessing import PreprocessedText, preprocess_text

PADDED_ESSAYS = 20
"""The number of padded examples per assignment."""
ADDED_HEAD_PADDED_ESSAYS = 90
"""Their limit over all assignments for an added head, where they would be much of the cost."""
FILLER_ESSAYS, OFF_TOPIC_ESSAYS = 600, 4000
"""The sample sizes for fitting the two filters, over all assignments."""


class FrozenTrainer:
    """Extracts the essays' inputs once, and then fits a head to any subset of them."""

    def __init__(
        self,
        essays: Sequence[Essay],
        extractor: FeatureExtractor,
        band_width: float | None = None,
        filters: PaddingFilters | None = None,
    ) -> None:
        """With the `filters` of an existing scorer, the head is one to add to that scorer."""
        self._essays, self._extractor, self._band_width = essays, extractor, band_width
        assignment_ids, self.groups = np.unique([e.assignment for e in essays], return_inverse=True)
        self._encoder_penalty = ADDED_HEAD_ENCODER_PENALTY if filters else ENCODER_PENALTY
        self._filters = filters or _fit_filters(essays, len(assignment_ids), extractor.encoder)
        self.inputs = self._extract_inputs([essay.preprocessed for essay in essays])
        index_by_essay = {essay: index for index, essay in enumerate(essays)}
        limit = (
            max(1, ADDED_HEAD_PADDED_ESSAYS // len(assignment_ids)) if filters else PADDED_ESSAYS
        )
        unpadded = sample_essays(essays, min(limit, PADDED_ESSAYS))
        self._unpadded_indices = np.array([index_by_essay[essay] for essay in unpadded])
        self._padded_inputs = self._extract_inputs([_pad_essay(essay) for essay in unpadded])

    def _extract_inputs(self, preprocessed_texts: Sequence[PreprocessedText]) -> HeadInputs:
        results = self._extractor.filter_texts(preprocessed_texts, self._filters)
        return self._extractor.extract_inputs([result.filtered for result in results])

    def fit_model(self, train_mask: BoolArray | None = None) -> FrozenModel:
        """Return a model whose head is fitted to the essays in `train_mask`, or to all."""
        train_mask = np.ones(len(self._essays), bool) if train_mask is None else train_mask
        essays = list(compress(self._essays, train_mask))
        inputs, groups = self.inputs.select_rows(train_mask), self.groups[train_mask]
        scores = np.array([essay.score for essay in essays])
        sample_weights = np.array([essay.reliability for essay in essays])
        targets = center_within_groups(scores, groups)
        for group in np.unique(groups):
            targets[groups == group] /= targets[groups == group].std() or 1
        pair_mask = train_mask[self._unpadded_indices]
        padding = (
            self.inputs.select_rows(self._unpadded_indices[pair_mask]),
            self._padded_inputs.select_rows(pair_mask),
        )
        # Standardized scores of reliability R regress on the true scores with a slope of √R.
        targets = targets / np.sqrt(sample_weights)
        head = fit_head(inputs, groups, targets, sample_weights, padding, self._encoder_penalty)
        is_single_assignment = len(set(groups)) == 1
        mark_scale = (
            self._fit_mark_scale(head.compute_scores(inputs), scores)
            if is_single_assignment
            else np.empty(0)
        )
        return FrozenModel(self._extractor, self._filters, (head,), mark_scale)

    def _fit_mark_scale(self, logits: FloatArray, scores: FloatArray) -> FloatArray:
        """Match the mean and standard deviation of `scores`, which a regression would shrink."""
        bands = np.array([bin_score(score, self._band_width) for score in scores])
        scale = scores / (self._band_width or 1)
        slope = scale.std() / max(float(logits.std()), 1e-6)
        return np.array([slope, bands.mean() - slope * logits.mean(), *np.unique(bands)])


def _pad_essay(essay: Essay) -> PreprocessedText:
    """Return `essay` with padding, or unchanged if that would make it unreadable."""
    padded = preprocess_text(add_padding(essay.text), essay.prompt)
    return padded if padded.text else essay.preprocessed


def _fit_filters(
    essays: Sequence[Essay], assignment_count: int, encoder: Encoder
) -> PaddingFilters:
    filler_sample, off_topic_sample = (
        [essay.preprocessed for essay in sample_essays(essays, max(1, total // assignment_count))]
        for total in (FILLER_ESSAYS, OFF_TOPIC_ESSAYS)
    )
    parameters = fit_off_topic_filter(off_topic_sample, encoder)
    off_topic = OffTopicFilter(parameters, encoder.word_embeddings)
    return PaddingFilters(fit_filler_filter(filler_sample, encoder), off_topic)
