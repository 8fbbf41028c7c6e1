"""Preprocessing that needs no model. Worker processes import only this module."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from functools import cache, partial
from typing import NamedTuple

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.scoring.text.cleaning import clean_text, split_sentences
from cj_plugin.scoring.text.prose import extract_prose
from cj_plugin.scoring.text.surface_features import compute_surface_features

MAX_WORKERS = 8
"""A worker process takes about a millisecond for an essay."""
_TEXTS_PER_TASK = 16
_pool_lock = threading.Lock()


class PreprocessedText(NamedTuple):
    """A model's input: a cleaned text, its surface features, and the assignment's prompt."""

    sentences: list[str]
    surface_features: FloatArray
    prompt: str

    @property
    def text(self) -> str:
        """The cleaned text."""
        return "".join(self.sentences)


def preprocess_text(text: str, prompt: str = "") -> PreprocessedText:
    """Return the sentences and surface features of the student's prose in `text`, if any."""
    cleaned_text = clean_text(extract_prose(text, prompt))
    return PreprocessedText(
        split_sentences(cleaned_text), compute_surface_features(cleaned_text), prompt
    )


def preprocess_in_workers(texts: Sequence[str], prompt: str) -> Iterator[PreprocessedText]:
    """Preprocess `texts` in worker processes, in order: one process cannot keep a GPU busy."""
    tasks = (
        texts[start : start + _TEXTS_PER_TASK] for start in range(0, len(texts), _TEXTS_PER_TASK)
    )
    with _pool_lock:
        pool = _get_process_pool()
    try:
        for preprocessed_texts in pool.map(partial(_preprocess_batch, prompt=prompt), tasks):
            yield from preprocessed_texts
    except BrokenExecutor:
        _get_process_pool.cache_clear()  # the next call creates a new pool
        raise


@cache
def _get_process_pool() -> Executor:
    # Deferred, because scoring on a CPU needs no pool.
    from cj_plugin.runtime.process_pool import create_process_pool

    pool: Executor = create_process_pool(MAX_WORKERS)
    return pool


def _preprocess_batch(texts: Sequence[str], prompt: str) -> list[PreprocessedText]:
    return [preprocess_text(text, prompt) for text in texts]
