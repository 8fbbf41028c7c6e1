"""Removal of reference lists, with or without a heading or line breaks."""

from itertools import pairwise

import regex

_HEADING_WORDS = r"""
    (?:list\ of\ |(?:gebruikte|geraadpleegde|mijn|my|primary|secondary)\ )?
    (?:references?(?:\ list)?|bibliography|works?\ (?:cited|consulted)|citations|literature
      |sources?(?:\ (?:used|cited|consulted|list))?|foot\ ?notes|end\ ?notes|further\ reading
      |bron(?:nen)?(?:lijst|vermelding|opgave|overzicht)?|literatuur(?:lijst|opgave)?
      |referenties?(?:lijst)?|bibliogra(?:f|ph)i[ea]|(?:voet|eind)noten
      |literatur(?:verzeichnis)?|quellen(?:verzeichnis|angaben)?|références|referencias)
"""
_FLAGS = regex.VERBOSE | regex.VERSION1
_HEADING = regex.compile(rf"[\W\d]{{0,8}}(?i:{_HEADING_WORDS})[\s*_]*(?:[.:][\s*_]*)?", _FLAGS)
_LABELED_LIST = regex.compile(rf"\W{{0,4}}(?i:{_HEADING_WORDS})[\s*_]*:", _FLAGS)

_PARTICLES = r"(?:(?i:van|von|de|der|den|ten|ter|le|la|di)\ ){0,2}"
_SURNAME = rf"{_PARTICLES}\p{{Lu}}[\p{{L}}'’\-]{{1,30}}(?:\ \p{{Lu}}[\p{{L}}\-]{{1,30}})?"
_YEAR = r"(?:1[5-9]|20)\d\d"
_DATE = rf"\((?:{_YEAR}[a-z]?|n\.\ ?d\.|z\.\ ?[dj]\.)(?:,[^()]{{1,25}})?\)"
_URL = r"(?:https?://|www\.|doi:\ ?10\.)\S"
_AUTHOR_DATE = rf"""
    (?:{_SURNAME},\ \p{{Lu}}\.(?:[\ ,.&\-]|\p{{Lu}}[\p{{L}}'’]*+|and|en|et\ al|van|de[nr]?){{0,60}}
        {_DATE}
      |\p{{Lu}}[\p{{L}}\-]*+(?:\ [\p{{L}}&\-]++){{0,5}}\.\ {_DATE}\.)
"""
_ENTRY = regex.compile(
    rf"""
    (?:\[\d{{1,3}}\]|\d{{1,3}}[.)]?|[\-*•–])?\s*
    (?:{_AUTHOR_DATE}
      |{_URL}\S*$
      |{_SURNAME},\ (?:\p{{Lu}}\.|\p{{Lu}}\p{{Ll}}+(?:\ \p{{Lu}}\p{{Ll}}*)?
        (?:\.|,\ and\ \p{{Lu}}|,\ et\ al))
        .{{0,300}}\b{_YEAR}[,.;].{{0,150}}$
      |{_SURNAME}\ \p{{Lu}}{{1,3}}[.,]\ .{{0,300}}\b{_YEAR}(?:;|\.$))
    |\[\d{{1,3}}\]\ .{{0,300}}(?:\b{_YEAR}\b|{_URL})
    """,
    _FLAGS,
)
"""The start of an entry in APA, Harvard, MLA, Chicago, Vancouver or IEEE style, or a lone URL."""
_INLINE_START = regex.compile(
    rf"""
    (?<=[.!?]["”’)]?)\ (?=
        (?:(?=\p{{Lu}})(?i:{_HEADING_WORDS})(?::|\ (?={_AUTHOR_DATE}|{_SURNAME},\ \p{{Lu}}))
          |(?<!\b\p{{Lu}}\.\ ){_AUTHOR_DATE}))
    """,
    _FLAGS,
)
"""Where a list starts in a text that has lost its line breaks."""
_CITATION_MARKER = regex.compile(rf"\b{_YEAR}\b|{_URL}|\d\s?[\-–]\s?\d|\bpp?\.\ ?\d|\b[nz]\.d\.")

_MAX_WORDS_PER_MARKER = 40
"""A line of a list has a year, a URL or a page range at least once in this many words."""
_MIN_PROSE_WORDS, _MIN_PROSE_WORDS_AFTER_HEADING = 12, 30
"""The length of a paragraph without markers that ends a list. Under a heading, an entry need not
have a marker."""
_MIN_CITING_PROSE_WORDS, _MIN_LOWER_CASE_SHARE = 25, 0.75
"""An entry of this length has more names, numbers and capitalized titles than prose does."""
_MIN_INLINE_MARKERS = 2


def remove_references(lines: list[str]) -> list[str]:
    """Return `lines` without reference lists. Prose that follows a list is kept."""
    retained: list[str] = []
    undecided: list[str] = []
    min_prose_words = 0  # 0 outside a list
    parts = [part for line in lines for part in _split_inline_list(line)]
    for previous_line, line in pairwise(["", *parts]):
        if _HEADING.fullmatch(line) or (_LABELED_LIST.match(line) and _has_markers(line)):
            undecided, min_prose_words = [], _MIN_PROSE_WORDS_AFTER_HEADING
        elif _ENTRY.match(line) and _has_markers(line):
            undecided, min_prose_words = [], max(min_prose_words, _MIN_PROSE_WORDS)
        elif not min_prose_words:
            retained.append(line)
        elif line and _continues_list(line):
            undecided = []
        elif line:
            undecided = [*undecided, line] if previous_line or line[0].islower() else [line]
            if len(" ".join(undecided).split()) >= min_prose_words and _is_paragraph(undecided):
                retained += ["", *undecided]
                undecided, min_prose_words = [], 0
    return retained


def _has_markers(line: str) -> bool:
    """Return whether `line` has citation markers as densely as a list of references."""
    return len(line.split()) <= _MAX_WORDS_PER_MARKER * len(_CITATION_MARKER.findall(line))


def _continues_list(line: str) -> bool:
    """Return whether `line` is a list item, or has markers and is not prose that cites a source."""
    words = line.split()
    lower_case_count = sum(word[0].islower() for word in words)
    is_mostly_lower_case = lower_case_count >= _MIN_LOWER_CASE_SHARE * len(words)
    is_prose = len(words) >= _MIN_CITING_PROSE_WORDS and is_mostly_lower_case
    return not is_prose and (_has_markers(line) or line[0] in "-*•–[" or line[0].isdigit())


def _is_paragraph(lines: list[str]) -> bool:
    """Return whether `lines` are one paragraph or its wrapped lines, and not a list of titles."""
    return (
        len(lines) == 1
        or len(lines[-1].split()) >= _MIN_PROSE_WORDS_AFTER_HEADING
        or any(line[0].islower() for line in lines[1:])
    )


def _split_inline_list(line: str) -> list[str]:
    """Split `line` before a reference list that follows its prose, if it has one."""
    if not _ENTRY.match(line) and (match := _INLINE_START.search(line)):
        tail = line[match.end() :]
        if _has_markers(tail) and len(_CITATION_MARKER.findall(tail)) >= _MIN_INLINE_MARKERS:
            return [line[: match.start()], "References", tail]
    return [line]
