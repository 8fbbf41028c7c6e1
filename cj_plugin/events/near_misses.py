"""Unknown fields whose names resemble a setting's, and so were probably meant as that setting."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple

_MIN_SIMILARITY = 0.8
"""Admits one wrong letter in five, and an inserted, missing or transposed one."""
_MAX_NAME_CHARACTERS = 64
_MAX_CHECKED_NAMES = 100
"""With `_MAX_NAME_CHARACTERS`, this bounds the time for one event."""
_SETTINGS_BY_ABBREVIATION = {
    "target": "target_reliability",
    "reliability": "target_reliability",
    "basis": "score_basis",
    "comparisons": "min_comparisons",
    "expected": "expected_submissions",
    "lang": "language",
    "meta": "metadata",
}


class NearMiss(NamedTuple):
    """The name of an ignored field, and that of the setting which it resembles."""

    given_name: str
    setting_name: str


def find_near_misses(
    given_names: Collection[str], setting_names: Collection[str]
) -> tuple[NearMiss, ...]:
    """Return the unknown `given_names` that resemble one of `setting_names` that is not given."""
    candidates = {_normalize_name(name): name for name in setting_names} | _SETTINGS_BY_ABBREVIATION
    unknown_names = (
        name
        for name in given_names
        if isinstance(name, str) and name not in setting_names and len(name) <= _MAX_NAME_CHARACTERS
    )
    return tuple(
        NearMiss(name, candidates[match])
        for name in islice(unknown_names, _MAX_CHECKED_NAMES)
        for match in get_close_matches(_normalize_name(name), candidates, 1, _MIN_SIMILARITY)
        if candidates[match] not in given_names
    )


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
