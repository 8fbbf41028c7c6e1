"""Recognition of a judgment that was both back-filled from an export and sent by the platform.

An export has no judgment ids, so `convert` derives them, and the two copies have different ids.
They are matched one to one, by judge, criterion and outcome.
"""

import re
from collections import defaultdict

from cj_plugin.state.judgment_table import JudgmentTable
from cj_plugin.state.records import DuplicateRecord, JudgmentRecord

_BACKFILLED_ID = re.compile(r"[0-9a-f]{16}-[0-9]+")
"""The form of the ids that `convert` derives: a content hash and an occurrence count."""

_Outcome = tuple[str, str | None, bool, str, str]


class BackfillMatcher:
    """An index of the judgments in a table, built only once it has those of both origins."""

    def __init__(self, table: JudgmentTable) -> None:
        self.matched_ids: set[str] = set()
        self._table = table
        self._origins: set[bool] = set()
        """The values of `_is_backfilled` among the judgments."""
        self._candidate_ids: defaultdict[tuple[bool, _Outcome], list[str]] | None = None

    def add_judgment(self, record: JudgmentRecord) -> None:
        """Index `record`, which the table now holds."""
        is_backfilled = _is_backfilled(record)
        self._origins.add(is_backfilled)
        if self._candidate_ids is not None:
            self._candidate_ids[is_backfilled, _get_outcome(record)].append(record.judgment_id)

    def find_duplicate(self, record: JudgmentRecord) -> DuplicateRecord | None:
        """Return the match of the new `record` with an unmatched judgment of the other origin.

        The caller must store the result.
        """
        is_backfilled = _is_backfilled(record)
        if (not is_backfilled) not in self._origins:
            return None
        if self._candidate_ids is None:
            self._candidate_ids = defaultdict(list)
            for judgment in self._table:
                self.add_judgment(judgment)
        outcome = _get_outcome(record)
        candidate_ids = self._candidate_ids.get((not is_backfilled, outcome), [])
        while candidate_ids:
            other = self._table.get_judgment(candidate_ids.pop())
            assert other is not None
            # A correction may have changed the outcome since the candidate was indexed.
            if other.judgment_id not in self.matched_ids and _get_outcome(other) == outcome:
                backfilled, live = (record, other) if is_backfilled else (other, record)
                return DuplicateRecord(backfilled.judgment_id, live.judgment_id)
        return None


def _is_backfilled(record: JudgmentRecord) -> bool:
    return _BACKFILLED_ID.fullmatch(record.judgment_id) is not None


def _get_outcome(record: JudgmentRecord) -> _Outcome:
    pair = record.winner, record.loser
    first, second = sorted(pair) if record.tie else pair
    return record.judge_id, record.criterion, record.tie, first, second
