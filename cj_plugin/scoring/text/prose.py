"""Extraction of the student's own prose: no markup, title block, copied prompt or references."""

import html
from functools import lru_cache
from itertools import takewhile

import regex

from cj_plugin.limits import TEXT_CHARACTERS
from cj_plugin.scoring.text.cleaning import (
    UNSPACED_SCRIPTS,
    WORD,
    iterate_ngrams,
    normalize_text,
    split_sentences,
)
from cj_plugin.scoring.text.references import remove_references

_BLOCK_TAG = regex.compile(r"</?(?:p|div|br|li|ul|ol|h[1-6]|blockquote)\b[^<>]{0,500}>")
_INLINE_MARKUP = regex.compile(
    r"data:[\w.+-]+/[\w.+-]+;base64,[\w+/=]*+"
    r"|</?(?:a|b|i|u|em|strong|span|font|img|sub|sup|html|body)\b[^<>]*+>"
)
_MAX_WORD_CHARACTERS = 25
"""A longer run of letters is checked for the case changes of encoded data."""
_ENCODED_DATA = regex.compile(r"[A-Za-z0-9+/=_-]{46,}")
_WORDLIKE = regex.compile(
    rf"""
    [\p{{P}}--[_{{}}]]*+
    (?:[@]?(?!.*\p{{Ll}}\p{{Lu}}.*\p{{Ll}}\p{{Lu}})[\p{{L}}\p{{M}}]{{1,45}}+\d{{0,2}}+
        [\p{{P}}--[_{{}}\[(]]*+(?<!\d(?=.))){{1,6}}+
    |.*[{UNSPACED_SCRIPTS}].*
    """,
    regex.VERBOSE | regex.VERSION1,
)
"""A whitespace-delimited token that is a word with its punctuation, or a few joined words."""
_NEUTRAL_TOKEN = regex.compile(r"[.,;:!?'\"“”‘’…*_–—-]+|\W?\d{1,4}\W{0,2}|\W?(?:https?://|www\.).+")
_MIN_WORDLIKE_SHARE = 0.7
"""Of a text's characters. Base64, source code and tables have far less."""
_MAX_DISTINCT_SHARE, _MIN_WORD_LIST_LENGTH = 0.95, 120
"""Prose repeats its function words, unlike a word list or random letters."""

_LABEL = regex.compile(
    r"""(?ix) [\W_]{0,4}
    (?:(?:student|first|last|full)?\ ?name|(?:voor|achter)?naam|author|auteur|class|klas|group|groep
      |date|datum|teacher|instructor|professor|tutor|docente?|leerkracht|lera(?:ar|res)|subject|vak
      |course|cursus|module|opleiding|school|period|title|titel|topic|onderwerp|assignment|leerling
      |student(?:en)?\ ?(?:id|number|nummer)?|word\ count|words|aantal\ woorden|(?:school)?jaar)
    [*_]*\ ?:""",
)
_MAX_HEADING_WORDS, _MAX_TITLE_WORDS = 12, 16
_MAX_TITLE_BLOCK_LINES, _MAX_TITLE_LINES = 15, 2
"""More lines without a full stop are a poem, or prose without punctuation."""
_MAX_BYLINE_WORDS = 6
_SENTENCE_OR_SALUTATION_END = regex.compile(r"[.,;:。、][\"'”’)]?$")

_PROMPT_LABEL = regex.compile(
    r"(?i)\W{0,4}(?:(?:essay |writing )?(?:prompt|question|task|assignment)|instructions?"
    r"|(?:schrijf)?opdracht|opgave|vraag|instructies?)(?: \d+)?[*_]* ?:"
)
_INSTRUCTION = regex.compile(
    r"(?:^|[.!?:][\"”’']? )(?:(?:[^.!?]{0,100}, w|W)rite (?:an?|your) |Schrijf (?:nu )?een )"
    r"(?:[\w-]+ ){0,3}(?:essay|response|story|letter|argument|paragraph|text|report|article"
    r"|betoog|opstel|tekst|verhaal|brief|beschouwing|artikel|verslag)\b"
)
_MAX_PROMPT_WORDS = 200
_NGRAM_WORDS = 4
_MIN_COPIED_SHARE = 0.9
"""Of a sentence's words. A sentence that restates the prompt as an answer has fewer."""
_MIN_VERBATIM_PROMPT_WORDS = 15
"""A shorter prompt, such as a thesis, is often quoted within the student's own sentence."""


def is_prose(text: str) -> bool:
    """Return whether `text` is within the size limit and consists mostly of words in sentences."""
    return len(text) <= TEXT_CHARACTERS and _is_mostly_words(_convert_to_plain_text(text))


def extract_prose(text: str, prompt: str = "") -> str:
    """Return the student's own prose in `text`, given the assignment's `prompt`.

    The result is empty if there is none, or unless `is_prose(text)`.
    """
    if len(text) > TEXT_CHARACTERS or not _is_mostly_words(plain := _convert_to_plain_text(text)):
        return ""
    lines = remove_references([_remove_long_tokens(line) for line in plain.splitlines()])
    lines = _remove_title_block(_remove_unknown_prompt(_remove_title_block(lines)))
    if prompt and (remaining_lines := _remove_prompt(lines, prompt)) != lines:
        lines = _remove_title_block(remaining_lines)
    prose = "\n".join(line for line in lines if not _is_label(line)).strip()
    return prose if WORD.search(prose) else ""


def _convert_to_plain_text(text: str) -> str:
    """Return `text` normalized, and without the markup of a rich-text editor."""
    text = normalize_text(text)
    if "<" not in text and ";base64," not in text:
        return text
    plain = _INLINE_MARKUP.sub("", _BLOCK_TAG.sub("\n\n", text))
    return plain if plain == text else html.unescape(plain)


def _is_mostly_words(text: str) -> bool:
    words, wordlike_length, other_length = [], 0, 0
    for token in text.split():
        if token.isalpha() and len(token) <= _MAX_WORD_CHARACTERS:
            words.append(token)
        elif _NEUTRAL_TOKEN.fullmatch(token):
            continue
        elif _WORDLIKE.fullmatch(token):
            wordlike_length += len(token)
        else:
            other_length += len(token)
    wordlike_length += sum(map(len, words))
    is_mostly_distinct = len(set(words)) >= _MAX_DISTINCT_SHARE * len(words)
    is_word_list = len(words) >= _MIN_WORD_LIST_LENGTH and is_mostly_distinct
    total_length = wordlike_length + other_length
    return wordlike_length > _MIN_WORDLIKE_SHARE * total_length and not is_word_list


def _remove_long_tokens(line: str) -> str:
    """Return `line` with single spaces, and without encoded data such as a pasted image."""
    tokens = line.split()
    if max(map(len, tokens), default=0) > _MAX_WORD_CHARACTERS:
        tokens = [token for token in tokens if not _ENCODED_DATA.fullmatch(token)]
    return " ".join(tokens)


def _is_label(line: str) -> bool:
    return bool(_LABEL.match(line)) and len(line.split()) <= _MAX_HEADING_WORDS


def _remove_title_block(lines: list[str]) -> list[str]:
    """Remove the title, name, class and date from the start of `lines`, if prose follows them."""
    indices = [index for index, line in enumerate(lines) if line]
    block = list(takewhile(lambda index: _is_heading(lines, index), indices))
    title_count = sum(
        len(lines[index].split()) > _MAX_BYLINE_WORDS and not _is_label(lines[index])
        for index in block
    )
    if len(block) >= min(len(indices), _MAX_TITLE_BLOCK_LINES) or title_count > _MAX_TITLE_LINES:
        return lines
    return lines[indices[len(block)] :]


def _is_heading(lines: list[str], index: int) -> bool:
    line, next_line = lines[index], "".join(lines[index + 1 : index + 2])
    words = line.split()
    if _is_label(line):
        return True
    if _SENTENCE_OR_SALUTATION_END.search(line):
        # A name or a date with a full stop, such as "J. Peeters, 4B."
        is_byline = not any(word[0].islower() for word in words)
        return line.endswith(".") and is_byline and 1 < len(words) <= _MAX_BYLINE_WORDS
    if line[-1] in "?!" and len(split_sentences(line)) > 1:
        return False
    if len(words) <= _MAX_BYLINE_WORDS:
        return True
    # A longer line may be the start of a wrapped paragraph.
    is_continued = next(filter(None, lines[index + 1 :]), "")[:1].islower()
    is_title = line[-1].isalnum() and not next_line
    return len(words) <= (_MAX_TITLE_WORDS if is_title else _MAX_HEADING_WORDS) and not is_continued


def _remove_unknown_prompt(lines: list[str]) -> list[str]:
    """Remove the first paragraph of `lines` if it is labeled or worded as a writing task."""
    paragraph = list(takewhile(bool, lines))
    if len(paragraph) == len(lines):  # no blank line, so each line is a paragraph
        paragraph = lines[:1]
    if len(paragraph) == 1 and _PROMPT_LABEL.fullmatch(paragraph[0]):
        paragraph = [*lines[:2], *takewhile(bool, lines[2:] if "" in lines[2:] else [])]
    text, remaining_lines = " ".join(paragraph), lines[len(paragraph) :]
    is_task = _PROMPT_LABEL.match(text) or _INSTRUCTION.search(text)
    is_short = len(text.split()) <= _MAX_PROMPT_WORDS
    return remaining_lines if is_task and is_short and any(remaining_lines) else lines


def _remove_prompt(lines: list[str], prompt: str) -> list[str]:
    """Remove from `lines` each copy of the whole `prompt`, and of any of its sentences."""
    verbatim_pattern, ngrams = _index_prompt(prompt)
    text = "\n".join(lines)
    if verbatim_pattern:
        text = verbatim_pattern.sub("", text)
    paragraphs = (
        "".join(part for part in split_sentences(paragraph) if not _is_copied(part, ngrams))
        for paragraph in text.split("\n\n")
    )
    return [line.strip() for line in "\n\n".join(paragraphs).splitlines()]


@lru_cache(16)
def _index_prompt(prompt: str) -> tuple[regex.Pattern[str] | None, frozenset[tuple[str, ...]]]:
    """Return a pattern for the whole `prompt` unless it is very short or long, and its n-grams."""
    words = WORD.findall(normalize_text(prompt).lower())
    pattern = None
    if _MIN_VERBATIM_PROMPT_WORDS <= len(words) <= _MAX_PROMPT_WORDS:
        pattern = regex.compile(r"(?i)\b" + r"\W*+".join(words) + r"\b[^\w\s]*")
    return pattern, frozenset(iterate_ngrams(words, _NGRAM_WORDS))


def _is_copied(sentence: str, prompt_ngrams: frozenset[tuple[str, ...]]) -> bool:
    words = WORD.findall(sentence.lower())
    copied_indices = {
        start + offset
        for start, ngram in enumerate(iterate_ngrams(words, _NGRAM_WORDS))
        if ngram in prompt_ngrams
        for offset in range(_NGRAM_WORDS)
    }
    return len(copied_indices) >= _MIN_COPIED_SHARE * len(words) > 0
