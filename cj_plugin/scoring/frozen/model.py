"""The default recipe: a frozen encoder, and heads that train in seconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.scoring.backend import devices
from cj_plugin.scoring.backend.disk_cache import (
    compute_fingerprint,
    compute_model_fingerprint,
    get_or_compute,
)
from cj_plugin.scoring.frozen.encoder import WINDOW_TOKENS, Encoder
from cj_plugin.scoring.frozen.head import Head, HeadInputs
from cj_plugin.scoring.frozen.padding.filters import FilteredText, FilterResult, PaddingFilters
from cj_plugin.scoring.outputs import ModelOutput, PassageOutput, mix_head_scores
from cj_plugin.scoring.recipes import FrozenRecipe
from cj_plugin.scoring.settings import ScoringSettings
from cj_plugin.scoring.text.preprocessing import PreprocessedText

_FILTER_BATCH_SIZE = 256


class FeatureExtractor:
    """Computes a head's inputs. With `use_cache`, embeddings are cached on disk."""

    def __init__(self, recipe: FrozenRecipe, settings: ScoringSettings, use_cache: bool) -> None:
        self.encoder = Encoder(recipe.model, recipe.layers, settings)
        self._cache_directory = settings.cache if use_cache else None
        precision = devices.select_precision(settings)
        self.cache_id = compute_fingerprint(
            compute_model_fingerprint(recipe.model), recipe.layers, WINDOW_TOKENS, precision
        )

    def filter_texts(
        self, preprocessed_texts: Sequence[PreprocessedText], filters: PaddingFilters
    ) -> list[FilterResult]:
        """Tokenize `preprocessed_texts` and apply `filters`, in batches that bound the memory."""
        results = []
        for start in range(0, len(preprocessed_texts), _FILTER_BATCH_SIZE):
            batch = preprocessed_texts[start : start + _FILTER_BATCH_SIZE]
            tokens = self.encoder.tokenize([preprocessed.sentences for preprocessed in batch])
            results += filters.filter_texts(batch, tokens)
        return results

    def extract_inputs(self, texts: Sequence[FilteredText]) -> HeadInputs:
        """Return a row for each of `texts`."""
        states, activations = np.hsplit(self._get_embeddings(texts), [self.encoder.state_width])
        surface = np.array([text.surface_features for text in texts])
        # Some architectures do not expose their feed-forward activations.
        return HeadInputs(surface, states, activations if activations.size else states)

    def _get_embeddings(self, filtered_texts: Sequence[FilteredText]) -> FloatArray:
        tokens = [filtered.token_ids for filtered in filtered_texts]
        if not self._cache_directory:
            return self.encoder.embed_texts(tokens)
        texts = [filtered.text for filtered in filtered_texts]
        tokens_by_text = dict(zip(texts, tokens, strict=True))

        def embed_batch(batch: list[str]) -> list[bytes]:
            embeddings = self.encoder.embed_texts([tokens_by_text[text] for text in batch])
            devices.check_finite(embeddings)
            return [embedding.tobytes() for embedding in embeddings]

        stored = get_or_compute(
            self._cache_directory, "embeddings", self.cache_id, texts, embed_batch
        )
        return np.stack([np.frombuffer(value, np.float16) for value in stored])


@dataclass(frozen=True)
class FrozenModel:
    """A feature extractor, padding filters and one or more heads. Thread-safe."""

    extractor: FeatureExtractor
    filters: PaddingFilters
    heads: tuple[Head, ...]
    """The score is their mix. The first one also gives the features and the mark."""
    mark_scale: FloatArray
    """The slope and offset from logits to marks, then the valid marks. Empty if it has none."""

    @classmethod
    def load(
        cls,
        extractor: FeatureExtractor,
        tensors: dict[str, FloatArray],
        added_tensors: Sequence[dict[str, FloatArray]] = (),
    ) -> "FrozenModel":
        """Restore a model from `export_tensors`, and each added head's `export_score_tensors`."""
        filters = PaddingFilters.load(tensors, extractor.encoder.word_embeddings)
        heads = Head.load(tensors), *map(Head.load_without_features, added_tensors)
        return cls(extractor, filters, heads, tensors["marks"])

    def export_tensors(self) -> dict[str, FloatArray]:
        """Return the parameters of the filters and the first head, under the keys of format 1."""
        tensors = (
            self.heads[0].export_tensors()
            | self.filters.export_tensors()
            | {"marks": self.mark_scale}
        )
        return {key: np.ascontiguousarray(value) for key, value in tensors.items()}

    def save_encoder(self, directory: Path) -> None:
        """Save nothing, because the card names the pretrained encoder."""

    def predict_texts(self, preprocessed_texts: Sequence[PreprocessedText]) -> list[ModelOutput]:
        """Return an output for each of `preprocessed_texts`."""
        results = self.extractor.filter_texts(preprocessed_texts, self.filters)
        texts = [result.filtered for result in results]
        texts += [result.suspect_run.remaining_text for result in results if result.suspect_run]
        outputs = self.predict_from_inputs(self.extractor.extract_inputs(texts))
        outputs_without_run = iter(outputs[len(results) :])
        return [
            output._replace(
                topic=topic,
                suspect_passage=run
                and PassageOutput(run.topic, run.min_class_similarity, next(outputs_without_run)),
            )
            for output, (_, topic, run) in zip(outputs, results, strict=False)
        ]

    def predict_from_inputs(self, inputs: HeadInputs) -> list[ModelOutput]:
        """Return an output for each row of `inputs`."""
        head_scores = np.column_stack([head.compute_scores(inputs) for head in self.heads])
        rows = zip(
            mix_head_scores(head_scores).tolist(),
            self.heads[0].compute_features(inputs),
            head_scores.tolist(),
            strict=True,
        )
        return [
            ModelOutput(score, features, self._convert_to_mark(scores[0]), tuple(scores))
            for score, features, scores in rows
        ]

    def _convert_to_mark(self, score: float) -> float | None:
        if not self.mark_scale.size:
            return None
        slope, offset, *levels = self.mark_scale.tolist()
        return float(min(levels, key=lambda level: abs(level - (slope * score + offset))))
