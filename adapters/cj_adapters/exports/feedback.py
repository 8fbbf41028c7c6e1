"""Finding the columns of written feedback, and the submission that each of their cells is about.

A comment on the pair as a whole is not read: it would show an author another's feedback.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from cj_adapters.exports import vocabulary
from cj_plugin.io.numbers import parse_number
from cj_plugin.io.tables import Table, split_header

FEEDBACK_ROLES = "winner_feedback", "loser_feedback", "first_feedback", "second_feedback"
_WINNER_ROLE, _LOSER_ROLE, *_SIDE_ROLES = FEEDBACK_ROLES
_NEGATIONS = frozenset({"not", "niet"})


class FeedbackColumn(NamedTuple):
    """A column of feedback on the submission that `role`, one of `FEEDBACK_ROLES`, names."""

    role: str
    label: str = ""
    """A word of the header, such as `Cons`, without which a cell would be misread."""


def find_feedback_columns(
    table: Table, pair_indices: Sequence[int], has_winner: bool, taken_indices: Collection[int]
) -> dict[int, FeedbackColumn]:
    """Return the feedback columns of `table` outside `taken_indices`, by index.

    `pair_indices` are the columns of the winner and the loser if `has_winner`, and otherwise of
    the first and the second submission.
    """
    candidates = {
        index: words
        for index, words in enumerate(map(split_header, table.header))
        if index not in taken_indices
        and vocabulary.FEEDBACK_WORDS.intersection(words)
        and vocabulary.TIME_WORDS.isdisjoint(words)
        and not _is_numeric(table, index)
    }
    pair_roles = [_WINNER_ROLE, _LOSER_ROLE] if has_winner else _SIDE_ROLES
    side_roles = _SIDE_ROLES
    if not has_winner and _is_pair_swapped(table, pair_indices):
        side_roles = side_roles[::-1]
    columns = {}
    for index, words in candidates.items():
        paired_indices = [
            i for i in candidates if _remove_side(candidates[i]) == _remove_side(words)
        ]
        sides = [_get_side(candidates[i]) for i in paired_indices]
        role = _get_outcome_role(words)
        # `a` and `1` have other uses, so a side needs a column for the other side.
        if role is None and (side := _get_side(words)) is not None and 1 - side in sides:
            # Beside a winner and a loser, only `left` and `right` say which one is meant.
            if not has_winner or vocabulary.POSITION_WORDS.intersection(words):
                role = side_roles[side]
        elif role is None and sides == [None, None]:  # each follows its submission's column
            first, second = sorted(pair_indices)
            if first < paired_indices[0] < second < paired_indices[1]:
                role = pair_roles[pair_indices.index((first, second)[paired_indices.index(index)])]
        if role is not None:
            labels = [word for word in words if word in vocabulary.FEEDBACK_LABELS]
            columns[index] = FeedbackColumn(role, labels[-1].capitalize() if labels else "")
    return columns


def _is_numeric(table: Table, index: int) -> bool:
    """Return whether column `index` holds ratings or counts."""
    values = {row.cells[index].casefold() for row in table.rows} - vocabulary.BLANK
    return bool(values) and all(parse_number(value) is not None for value in values)


def _get_outcome_role(words: list[str]) -> str | None:
    """Return the role of a header whose `words` name the winner or the loser, but not both."""
    names_winner = not vocabulary.WINNER_WORDS.isdisjoint(words)
    if names_winner == (not vocabulary.LOSER_WORDS.isdisjoint(words)):
        return None
    return _WINNER_ROLE if names_winner == _NEGATIONS.isdisjoint(words) else _LOSER_ROLE


def _get_side(words: list[str]) -> int | None:
    """Return the side, 0 or 1, that `words` name; None if they name neither or both."""
    sides = {vocabulary.SIDES[word] for word in words if word in vocabulary.SIDES}
    return sides.pop() if len(sides) == 1 else None


def _remove_side(words: list[str]) -> list[str]:
    return [word for word in words if word not in vocabulary.SIDES]


def _is_pair_swapped(table: Table, pair_indices: Sequence[int]) -> bool:
    """Return whether the table calls the submission in the role `first` its second one."""
    side = _get_side(split_header(table.header[pair_indices[0]]))
    return pair_indices[0] > pair_indices[1] if side is None else side == 1
