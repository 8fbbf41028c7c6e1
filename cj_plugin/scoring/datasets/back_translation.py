"""Back-translation with local models, so that no essay leaves the machine."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import regex
import torch
import transformers

from cj_plugin.errors import UserError
from cj_plugin.scoring.backend import devices, pretrained
from cj_plugin.scoring.backend.batching import TokenBudget
from cj_plugin.scoring.backend.disk_cache import (
    compute_fingerprint,
    compute_model_fingerprint,
    get_or_compute,
)
from cj_plugin.scoring.backend.hub import resolve_revision
from cj_plugin.scoring.datasets.translation_route import TranslationRoute
from cj_plugin.scoring.settings import ScoringSettings

_MAX_SEGMENT_TOKENS = 96
"""Translation models are trained on single sentences, and drop clauses from longer inputs."""

_SENTENCE_END = regex.compile(r"(?<=\p{Sentence_Terminal}[\"'”’)]?)\s+|\s*\n\s*")
_LANGUAGE_NAMES = {"de": "German", "en": "English", "fr": "French", "nl": "Dutch", "tr": "Turkish"}


def back_translate_texts(
    texts: Sequence[str], language: str, route: TranslationRoute, settings: ScoringSettings
) -> list[str]:
    """Translate `texts` from `language` into the pivot language of `route`, and back."""
    if language == route.pivot:
        raise UserError(f"The essays are in the pivot language, {language}. Give another --pivot.")
    # Resolve both models first, so that a missing one fails before any translation.
    forward_model, backward_model = map(resolve_revision, route.get_model_names(language))
    pivot_texts = translate_texts(texts, language, route.pivot, forward_model, settings)
    return translate_texts(pivot_texts, route.pivot, language, backward_model, settings)


def translate_texts(
    texts: Sequence[str], source: str, target: str, model: str, settings: ScoringSettings
) -> list[str]:
    """Translate `texts` from language `source` to `target` with `model`, sentence by sentence."""
    tokenizer = pretrained.load_tokenizer(model)
    instruction = ""
    if "t5" in pretrained.load_config(model).model_type:
        names = [_LANGUAGE_NAMES.get(code, code) for code in (source, target)]
        instruction = f"translate {names[0]} to {names[1]}: "
    budget = TokenBudget(settings.batch_tokens // 16)  # decoder memory grows with the output

    @cache
    def get_network() -> Any:
        loaded = pretrained.load_network(model, transformers.AutoModelForSeq2SeqLM)
        return loaded.to(devices.resolve_device(settings.device))

    @torch.inference_mode()
    def translate_batch(batch: list[str]) -> list[bytes]:
        inputs = tokenizer([instruction + s for s in batch], padding=True, return_tensors="pt")
        outputs = get_network().generate(
            **inputs.to(get_network().device),
            max_new_tokens=2 * inputs.input_ids.shape[1] + 8,
            num_beams=1,
            do_sample=False,
        )
        translations = tokenizer.batch_decode(outputs, skip_special_tokens=True)
        # An empty translation falls back to the source sentence.
        return [
            (translated_text.strip() or source_text).encode()
            for translated_text, source_text in zip(translations, batch, strict=True)
        ]

    def translate_chunk(chunk: list[str]) -> list[bytes]:
        return budget.map_batches(
            translate_batch, chunk, [len(tokenizer.tokenize(s)) for s in chunk]
        )

    segments_by_text = [split_into_segments(text, tokenizer) for text in texts]
    distinct = sorted(
        {segment for segments in segments_by_text for segment in segments},
        key=lambda s: (len(s), s),
    )
    producer_id = compute_fingerprint(compute_model_fingerprint(model), instruction)
    results = get_or_compute(settings.cache, "translations", producer_id, distinct, translate_chunk)
    translation = dict(zip(distinct, results, strict=True))
    return [
        " ".join(translation[segment].decode() for segment in segments)
        for segments in segments_by_text
    ]


def split_into_segments(text: str, tokenizer: Any) -> list[str]:
    """Split `text` into sentences, halving any that has too many tokens under `tokenizer`."""

    def split_to_fit(sentence: str) -> list[str]:
        if len(tokenizer.tokenize(sentence)) <= _MAX_SEGMENT_TOKENS:
            return [sentence]
        middle = len(sentence) // 2
        split_index = space if (space := sentence.rfind(" ", middle // 2, middle)) > 0 else middle
        return [
            *split_to_fit(sentence[:split_index].strip()),
            *split_to_fit(sentence[split_index:].strip()),
        ]

    sentences = filter(None, _SENTENCE_END.split(text.strip()))
    return [segment for sentence in sentences for segment in split_to_fit(sentence) if segment]
