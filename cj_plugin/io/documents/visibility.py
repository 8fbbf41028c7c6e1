"""What counts as visible text, and as a scan, in any format."""

from typing import NamedTuple

MIN_FONT_POINTS = 2.5
"""Smaller text shows as a line of dots."""
MIN_SCAN_COVERAGE = 0.25
"""The share of a page that a photo of handwriting covers, with wide margins."""
MIN_WORDS_PER_PAGE = 50
"""A page with a large image and fewer words has only a name, a title or a stamp as text."""
_MIN_WHITE_LEVEL = 0.94
"""From this level in each of red, green and blue, text cannot be read on white paper."""


class DocumentText(NamedTuple):
    """A document's visible text, and whether the work itself is in images."""

    text: str
    is_scan: bool = False


def is_white(*levels: float) -> bool:
    """Return whether the grey or RGB `levels`, from 0 to 1, are indistinguishable from white."""
    return bool(levels) and min(levels) >= _MIN_WHITE_LEVEL
