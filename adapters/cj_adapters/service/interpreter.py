"""The interpreter's settings for a long-running process with several busy threads."""

import gc
import sys

_SWITCH_INTERVAL_SECONDS = 0.0001
"""A request or a commit changes threads many times, and waits this long for the GIL each time."""
_COLLECTION_THRESHOLD = 50_000
"""Net allocations between collections. At 700, a batch of events triggers many useless ones."""


def tune_interpreter() -> None:
    """Shorten the wait for the GIL, and make garbage collections rarer, for the whole process."""
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    gc.set_threshold(_COLLECTION_THRESHOLD)
