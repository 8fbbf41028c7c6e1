"""Scored essays, and their grouping, sampling and splitting."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import structlog

from cj_plugin.errors import UserError
from cj_plugin.scoring.backend.disk_cache import compute_fingerprint
from cj_plugin.scoring.text.preprocessing import PreprocessedText, preprocess_text

log = structlog.get_logger()
MAX_LOGGED_EXAMPLES = 20
ORIGINAL = "original"
ORIGINS = (ORIGINAL, "back-translation", "duplicate")


@dataclass(frozen=True)
class Essay:
    """A text and its score, which is comparable only within the same assignment."""

    assignment: str
    submission_id: str
    text: str = field(repr=False)
    score: float
    prompt: str = field(default="", repr=False)
    language: str | None = None
    reliability: float = 1
    """The reliability of the assignment's scores, if they come from judgments."""
    origin: str = ORIGINAL

    @cached_property
    def preprocessed(self) -> PreprocessedText:
        """The essay as a model's input."""
        return preprocess_text(self.text, self.prompt)


def group_by_assignment(essays: Iterable[Essay]) -> dict[str, list[Essay]]:
    """Group `essays` by assignment, in order of first appearance."""
    groups = defaultdict(list)
    for essay in essays:
        groups[essay.assignment].append(essay)
    return dict(groups)


def filter_originals(essays: Iterable[Essay]) -> list[Essay]:
    """Return the `essays` that are not augmented copies."""
    return [essay for essay in essays if essay.origin == ORIGINAL]


def filter_readable(essays: Sequence[Essay]) -> list[Essay]:
    """Return the `essays` that preprocessing does not leave empty, and log the others.

    A scorer never predicts an empty text. Raise `UserError` if every original is empty.
    """
    readable = [essay for essay in essays if essay.preprocessed.text]
    if not filter_originals(readable):
        raise UserError("No essay has prose besides its prompt, title block and references.")
    for assignment_id, group in group_by_assignment(essays).items():
        if empty_ids := [essay.submission_id for essay in group if not essay.preprocessed.text]:
            log.warning(
                "essays not used: no prose of the student's own",
                assignment=assignment_id,
                count=len(empty_ids),
                first=empty_ids[:MAX_LOGGED_EXAMPLES],
            )
    return readable


def hash_essay(essay: Essay) -> str:
    """Return a short hash of the text of `essay`, as stored in a card."""
    return compute_fingerprint(essay.text)[:12]


def sample_essays(essays: Iterable[Essay], limit: int) -> list[Essay]:
    """Return at most `limit` essays per assignment, by hash, so that samples are nested."""
    groups = group_by_assignment(essays).values()
    return [e for group in groups for e in sorted(group, key=hash_essay)[:limit]]


def bin_score(score: float, band_width: float | None) -> float:
    """Return `score / band_width` rounded half up, or `score` if `band_width` is None."""
    return score if band_width is None else math.floor(score / band_width + 0.5)


def split_essays(
    essays: Sequence[Essay], fractions: Sequence[float], seed: int
) -> list[list[Essay]]:
    """Split each assignment's `essays` at random, using `seed`.

    The first part is the remainder, and it is followed by one part for each of `fractions`.
    """
    parts: list[list[Essay]] = [[] for _ in range(len(fractions) + 1)]
    for group in group_by_assignment(essays).values():
        permutation = np.random.default_rng(seed).permutation(len(group))
        sizes = [math.ceil(round(fraction * len(group), 6)) for fraction in fractions]
        boundaries = np.cumsum([len(group) - sum(sizes), *sizes[:-1]])
        for part, indices in zip(parts, np.split(permutation, boundaries), strict=False):
            part.extend(group[index] for index in sorted(indices))
    return parts
