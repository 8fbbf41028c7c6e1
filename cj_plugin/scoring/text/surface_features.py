"""Surface features that need no dictionary, and so transfer between languages."""

import numpy as np
import regex

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.scoring.text.cleaning import WORD

_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}+")
_COMMA = regex.compile(r"[,،、]")
_PUNCTUATION = regex.compile(r"\p{P}")
_LONG_WORD_LENGTH = 7
_TYPICAL_VOCABULARY_CHARACTERS = 500
"""The total length of the distinct words of a typical school essay."""


def compute_surface_features(text: str) -> FloatArray:
    """Return the log relative length of `text`, then measures of its vocabulary and sentences."""
    words = WORD.findall(text.casefold())
    distinct_word_lengths = [len(word) for word in set(words)]
    sentences = [
        sentence_words
        for part in _SENTENCE_END.split(text)
        if (sentence_words := WORD.findall(part))
    ]
    lengths = np.log([len(sentence) for sentence in sentences] or [1])
    comma_count = len(_COMMA.findall(text))
    counts = [
        len(words),
        len(distinct_word_lengths),
        sum(distinct_word_lengths),
        sum(length >= _LONG_WORD_LENGTH for length in distinct_word_lengths),
        len(set(zip(text, text[1:], text[2:], strict=False))),
        len(sentences),
        len({sentence[0].casefold() for sentence in sentences}),
        comma_count,
        len(set(_PUNCTUATION.findall(text))),
    ]
    # Each rate is smoothed with pseudo-counts, so that one unusual word cannot make it extreme.
    rates = [
        np.log((sum(map(len, words)) + 20 * 4.3) / (len(words) + 20) / 4.3),
        np.log((sum(distinct_word_lengths) + 20 * 5) / (len(distinct_word_lengths) + 20) / 5),
        np.sqrt((comma_count + 20 * 0.03) / (len(words) + 20)),
        (sum(not sentence[0][0].islower() for sentence in sentences) + 1) / (len(sentences) + 2),
        lengths.mean() - np.log(18),
        lengths.max() - np.log(36),
    ]
    log_length = np.log((sum(distinct_word_lengths) + 1) / _TYPICAL_VOCABULARY_CHARACTERS)
    return np.array([log_length, *np.sqrt(counts), *rates])
