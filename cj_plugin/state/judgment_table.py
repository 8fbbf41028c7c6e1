"""An assignment's judgments in one array, so that a million of them are small and quick to copy."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cj_plugin.state.records import JudgmentRecord

ROW_DTYPE = np.dtype(
    [
        ("event_hash", "u8"),
        ("seconds", "f8"),
        ("judge", "i4"),
        ("winner", "i4"),
        ("loser", "i4"),
        ("tie", "?"),
        ("left", "i1"),  # 1 if the winner was on the left, 0 if the loser was, -1 if unknown
        ("retracted", "?"),
        ("duplicate", "?"),  # a back-filled copy of another row
    ],
    align=True,
)
NO_CRITERION = -1


class LabelEncoder:
    """Gives labels consecutive integer codes, in order of first appearance."""

    def __init__(self) -> None:
        self.labels: list[str] = []
        self.codes: dict[str, int] = {}

    def encode_label(self, label: str) -> int:
        """Return the code of `label`, assigning one if it is new."""
        code = self.codes.setdefault(label, len(self.labels))
        if code == len(self.labels):
            self.labels.append(label)
        return code


class JudgmentTable:
    """Judgments by id. A judgment that supersedes another takes its row."""

    def __init__(self) -> None:
        self.ids = LabelEncoder()
        self.judges = LabelEncoder()
        self.submissions = LabelEncoder()
        self.criteria = LabelEncoder()
        self._rows = np.zeros(16, ROW_DTYPE)
        self._criterion_codes = np.zeros(0, np.int32)
        """Outside `_rows`, and only up to the last row with a criterion: most tables have none."""

    def __len__(self) -> int:
        return len(self.ids.labels)

    def __iter__(self) -> Iterator[JudgmentRecord]:
        return map(self.get_row, range(len(self)))

    @property
    def rows(self) -> NDArray[np.void]:
        """A view of the filled rows, which later changes modify."""
        return self._rows[: len(self)]

    def copy_rows(self) -> NDArray[np.void]:
        """Return a copy of `rows`. NumPy copies bytes many times faster than structured rows."""
        return self.rows.view(np.uint8).copy().view(ROW_DTYPE)

    def copy_criterion_codes(self) -> NDArray[np.int32]:
        """Return each row's code in `criteria`, or `NO_CRITERION`."""
        return _pad_codes(self._criterion_codes[: len(self)], len(self))

    def get_judgment(self, judgment_id: str) -> JudgmentRecord | None:
        """Return the judgment with `judgment_id`, or None."""
        row = self.ids.codes.get(judgment_id)
        return None if row is None else self.get_row(row)

    def get_row(self, row: int) -> JudgmentRecord:
        """Return the judgment at index `row`."""
        event_hash, seconds, judge, winner, loser, tie, left, *_ = self._rows[row].item()
        pair = self.submissions.labels[winner], self.submissions.labels[loser]
        code = self._criterion_codes[row] if row < len(self._criterion_codes) else NO_CRITERION
        return JudgmentRecord(
            self.ids.labels[row],
            event_hash,
            self.judges.labels[judge],
            *pair,
            tie,
            None if left < 0 else pair[1 - left],
            None if math.isnan(seconds) else seconds,
            None if code == NO_CRITERION else self.criteria.labels[code],
        )

    def put_judgment(self, record: JudgmentRecord, is_retracted: bool, is_duplicate: bool) -> None:
        """Add `record`, replacing any judgment with the same id."""
        row = self.ids.encode_label(record.judgment_id)
        if row == len(self._rows):
            self._rows = np.concatenate([self._rows, np.zeros_like(self._rows)])
        self._rows[row] = (
            record.event_hash,
            math.nan if record.seconds is None else record.seconds,
            self.judges.encode_label(record.judge_id),
            self.submissions.encode_label(record.winner),
            self.submissions.encode_label(record.loser),
            record.tie,
            -1 if record.left is None else record.left == record.winner,
            is_retracted,
            is_duplicate,
        )
        if record.criterion is not None:
            if row >= len(self._criterion_codes):
                self._criterion_codes = _pad_codes(self._criterion_codes, len(self._rows))
            self._criterion_codes[row] = self.criteria.encode_label(record.criterion)
        elif row < len(self._criterion_codes):
            self._criterion_codes[row] = NO_CRITERION

    def set_flag(self, judgment_id: str, flag: Literal["retracted", "duplicate"]) -> None:
        """Set `flag` on the judgment with `judgment_id`, if it is in the table."""
        if (row := self.ids.codes.get(judgment_id)) is not None:
            self._rows[flag][row] = True


def _pad_codes(codes: NDArray[np.int32], length: int) -> NDArray[np.int32]:
    """Return a copy of `codes` that is extended to `length` with `NO_CRITERION`."""
    return np.concatenate([codes, np.full(length - len(codes), NO_CRITERION, np.int32)])
