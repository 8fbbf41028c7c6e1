"""Judgments as arrays."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cj_plugin.btl.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class Comparisons:
    """Judgments among submissions that are indexed from 0. Arrays have shape (judgment_count,)."""

    submission_count: int
    winner: IntArray
    loser: IntArray
    outcome: FloatArray
    """The winner's share of the win: 1, or 0.5 for a tie."""
    judge: IntArray
    """The index of each judgment's judge."""

    def __len__(self) -> int:
        return len(self.winner)

    def __getitem__(self, rows: slice | BoolArray | IntArray) -> "Comparisons":
        return Comparisons(
            self.submission_count,
            self.winner[rows],
            self.loser[rows],
            self.outcome[rows],
            self.judge[rows],
        )

    def select_submissions(self, mask: BoolArray) -> "Comparisons":
        """Return the judgments among the submissions in `mask`, which are indexed from 0 again."""
        indices, kept = mask.cumsum() - 1, self[mask[self.winner] & mask[self.loser]]
        return Comparisons(
            int(mask.sum()), indices[kept.winner], indices[kept.loser], kept.outcome, kept.judge
        )

    def sum_by_submission(self, winner_values: FloatArray, loser_values: FloatArray) -> FloatArray:
        """Return each submission's sum of `winner_values` and `loser_values` over its judgments."""
        as_winner = np.bincount(self.winner, winner_values, self.submission_count)
        return np.add(
            as_winner, np.bincount(self.loser, loser_values, self.submission_count), dtype=float
        )

    def compute_differences(self, scores: FloatArray) -> FloatArray:
        """Return `scores[winner] - scores[loser]` for each judgment."""
        return scores[self.winner] - scores[self.loser]

    @cached_property
    def counts(self) -> IntArray:
        """The number of judgments of each submission."""
        as_winner = np.bincount(self.winner, minlength=self.submission_count)
        return as_winner + np.bincount(self.loser, minlength=self.submission_count)

    @cached_property
    def wins(self) -> FloatArray:
        """The number of wins of each submission, where a tie counts as half."""
        return self.sum_by_submission(self.outcome, 1 - self.outcome)

    def compute_outcome_changes(self, earlier: "Comparisons") -> FloatArray | None:
        """Return the change since `earlier` in each of its outcomes, for the current winner.

        The result is None unless these judgments start with the pairs and judges of `earlier`.
        """
        if self.submission_count != earlier.submission_count or len(self) < len(earlier):
            return None
        head = self[: len(earlier)]
        is_same = head.winner == earlier.winner
        is_reversed = (head.winner == earlier.loser) & (head.loser == earlier.winner)
        has_same_pair = is_same & (head.loser == earlier.loser) | is_reversed
        if not (has_same_pair & (head.judge == earlier.judge)).all():
            return None
        return head.outcome - np.where(is_same, earlier.outcome, 1 - earlier.outcome)

    def count_changes(self, earlier: "Comparisons") -> float:
        """Return the number of judgments that were appended or got another outcome since `earlier`.

        It is infinite if they differ in any other way.
        """
        changes = self.compute_outcome_changes(earlier)
        return (
            math.inf
            if changes is None
            else len(self) - len(earlier) + int(np.count_nonzero(changes))
        )


@dataclass(frozen=True)
class JudgmentMetadata:
    """One entry for each judgment in the matching `Comparisons`."""

    judge_ids: tuple[str, ...]
    left: IntArray
    """1 if the winner was on the left, 0 if the loser was, −1 if unknown."""
    seconds: FloatArray
    """NaN if unknown."""
