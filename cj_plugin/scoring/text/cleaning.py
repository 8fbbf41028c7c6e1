"""Text normalization, and removal of repeated content."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import regex

from cj_plugin.limits import TEXT_CHARACTERS

REPEAT_WORDS = 6
"""A run of this many words that came earlier in the text is a repeat."""

MIN_RECURRENCES = 3
"""A sentence that occurs this often is padding."""

UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = regex.compile(rf"[{UNSPACED_SCRIPTS}]|[^\W{UNSPACED_SCRIPTS}]+")
"""In scripts that put no spaces between words, each character counts as one."""

_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}[\"'”’)]?(?=\s\S)|[。！？](?=\S)")
_INVISIBLE = regex.compile(r"[[\p{Cf}\p{Cs}\p{Cc}]--\s]", regex.VERSION1)
_LOREM_WORDS = """
    a ac accumsan ad adipiscing adipisicing aenean aliqua aliquam aliquet aliquip amet anim ante
    arcu at auctor augue aute bibendum blandit cillum commodo condimentum congue consectetuer
    consectetur consequat convallis cras culpa cupidatat curabitur cursus dapibus deserunt diam
    dictum dignissim do dolor dolore donec dui duis ea efficitur egestas eget eiusmod eleifend
    elementum elit enim erat eros esse est et etiam eu euismod ex excepteur exercitation facilisis
    fames faucibus felis fermentum feugiat finibus fringilla fugiat fusce gravida hendrerit iaculis
    id imperdiet in incididunt integer interdum ipsum irure justo labore laboris laborum lacinia
    lacus laoreet lectus leo libero ligula lobortis lorem luctus maecenas magna malesuada massa
    mattis mauris maximus metus mi minim molestie mollis mollit morbi nam nec neque nibh nisi nisl
    non nostrud nulla nullam nunc occaecat odio officia orci ornare pariatur pellentesque pharetra
    phasellus placerat porta porttitor posuere praesent pretium proident proin pulvinar purus quam
    qui quis quisque reprehenderit rhoncus risus rutrum sagittis sapien scelerisque sed sem semper
    sint sit sodales sollicitudin sunt suscipit suspendisse tellus tempor tempus tincidunt tortor
    tristique turpis ullamco ullamcorper ultrices ultricies urna ut varius vehicula vel velit
    venenatis veniam vestibulum vitae vivamus viverra voluptate volutpat vulputate
"""
_LOREM_IPSUM = regex.compile(
    r"\b(\L<words>)(?:\W+\L<words>\b){4,}", regex.IGNORECASE, words=_LOREM_WORDS.split()
)


def normalize_text(text: str) -> str:
    """Return `text` in NFKC, without invisible characters."""
    is_visible = text.replace("\n", "").isprintable()  # far faster than the search
    return unicodedata.normalize("NFKC", text if is_visible else _INVISIBLE.sub("", text))


def clean_text(text: str) -> str:
    """Return `text` in NFKC, without layout, invisible characters, lorem ipsum or repeats."""
    plain = " ".join(normalize_text(text).split())[:TEXT_CHARACTERS]
    if "ipsum" in plain.casefold():
        plain = _LOREM_IPSUM.sub(r"\1", plain)
    return _remove_repeated_runs(_remove_recurring_sentences(plain))


def split_sentences(text: str) -> list[str]:
    """Split `text` into parts that concatenate to it. A space goes with the next sentence."""
    boundaries = [0, *(end.end() for end in _SENTENCE_END.finditer(text)), len(text)]
    return [text[start:end] for start, end in pairwise(boundaries)]


def iterate_ngrams(words: list[str], length: int) -> Iterator[tuple[str, ...]]:
    """Yield each run of `length` consecutive `words`."""
    return zip(*(words[start:] for start in range(length)), strict=False)


def _remove_recurring_sentences(text: str) -> str:
    """Remove recurring sentences, unless they are most of `text`, as in a pasted essay."""
    parts = split_sentences(text)
    occurrences = Counter(part.strip() for part in parts)
    remaining_text = "".join(
        part for part in parts if occurrences[part.strip()] < MIN_RECURRENCES
    ).strip()
    recurring_length = sum(
        len(part) for part, count in occurrences.items() if count >= MIN_RECURRENCES
    )
    return (
        remaining_text
        if len(remaining_text) >= recurring_length and WORD.search(remaining_text)
        else text
    )


def _remove_repeated_runs(text: str) -> str:
    words = [word.casefold() for word in WORD.findall(text)]
    ngrams = iterate_ngrams(words, REPEAT_WORDS)
    first_index: dict[tuple[str, ...], int] = {}
    repeats = [
        start for start, ngram in enumerate(ngrams) if first_index.setdefault(ngram, start) < start
    ]
    if not repeats:
        return text
    repeated = {start + step for start in repeats for step in range(REPEAT_WORDS)}
    # The punctuation after a word is kept or removed with it.
    boundaries = [0, *[word.start() for word in WORD.finditer(text)][1:], len(text)]
    retained = (
        text[boundaries[i] : boundaries[i + 1]] for i in range(len(words)) if i not in repeated
    )
    return "".join(retained).strip()
