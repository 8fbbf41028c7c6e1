"""Counts of the scorer calls that never returned, by which a worker finds a text that kills it.

A worker commits the counts as offset metadata before each call, with that call already included,
and commits them without it once it returns. A partition's next owner therefore reads how many
calls with each request were interrupted.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

MAX_RUNNING_REQUESTS = 100
"""Running requests of one partition at which no further call starts, so that the counts fit."""
_MAX_METADATA_BYTES = 4096  # the brokers' default `offset.metadata.max.bytes`
_MAX_INTERRUPTIONS = 2
"""A restart or a rebalance interrupts harmless calls too, so one interruption proves nothing."""


class CallKey(NamedTuple):
    """The offset of a request, and the index of one of its texts if that is scored alone."""

    offset: int
    text_index: int | None = None


class InterruptionCounts:
    """One partition's counts, parsed from the `metadata` of its committed offset."""

    def __init__(self, metadata: str = "") -> None:
        self._counts = Counter(
            {
                CallKey(int(offset), int(text_index) if text_index else None): int(count)
                for offset, text_index, count in re.findall(r"(\d+)(?:/(\d+))?=(\d+)", metadata)
            }
        )

    def is_over_limit(self, key: CallKey) -> bool:
        """Return whether a request must be split, or a single text must not be scored again."""
        return self._counts[key] >= _MAX_INTERRUPTIONS

    def discard_harmless(self, offset: int) -> None:
        """Discard the counts of the answered request at `offset`, unless it has a fatal text.

        It is read again after a crash, for as long as an earlier request is unanswered.
        """
        keys = [key for key in self._counts if key.offset == offset]
        if not any(key.text_index is not None and self.is_over_limit(key) for key in keys):
            for key in keys:
                del self._counts[key]

    def format_metadata(self, committed_offset: int, running_keys: Iterable[CallKey]) -> str:
        """Return the metadata to commit while the calls with `running_keys` have not returned.

        It omits the requests before `committed_offset`, which are never read again.
        """
        counts = self._counts + Counter(set(running_keys))
        # If they do not fit, single texts and the highest counts are the ones to keep.
        keys = sorted(counts, key=lambda key: (key.text_index is None, -counts[key], key))
        metadata = "".join(
            f"{key.offset}{'' if key.text_index is None else f'/{key.text_index}'}={counts[key]},"
            for key in keys
            if key.offset >= committed_offset
        )
        return metadata[:_MAX_METADATA_BYTES].rpartition(",")[0]
