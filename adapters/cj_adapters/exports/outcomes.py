"""Reading who won from a row, in each layout."""

from typing import NamedTuple

from cj_adapters.exports import vocabulary
from cj_adapters.exports.columns import ColumnMap
from cj_plugin.errors import UserError
from cj_plugin.io.numbers import parse_number
from cj_plugin.io.tables import Row, Table, format_column_option, normalize_header, quote_header
from cj_plugin.localization.messages import defer_gettext


class InvalidRowError(Exception):
    """A row is not a valid judgment. The message is the reason."""


class Outcome(NamedTuple):
    """The result of `judgment_count` equal judgments."""

    winner_index: int
    """The winner's index in the row's pair."""
    is_tie: bool = False
    judgment_count: int = 1


_FIRST_WINS, _TIE = Outcome(0), Outcome(0, is_tie=True)
_OUTCOMES_BY_SHARE = {1.0: _FIRST_WINS, 0.5: _TIE, 0.0: Outcome(1)}
_UNDECIDED = vocabulary.BLANK | vocabulary.TIES


class OutcomeReader:
    """Reads the outcomes in the rows of `table`."""

    def __init__(self, table: Table, columns: ColumnMap) -> None:
        self._table = table
        self._columns = columns
        self._choice_index = columns.indices.get("choice", columns.indices.get("result"))
        self._labels: dict[str, Outcome] = {}
        """The outcome for each value of the choice column, unless that holds ids."""
        if self._choice_index is not None:
            self._labels = self._detect_labels(self._choice_index)

    def parse_outcomes(self, row: Row, pair: list[str]) -> list[Outcome]:
        """Return the outcomes in `row`, whose submissions are `pair`."""
        indices = self._columns.indices
        count = self._parse_count(row, "count") if "count" in indices else None
        if "first_wins" not in indices:
            outcome = self._parse_outcome(row, pair)
            return [outcome if count is None else outcome._replace(judgment_count=count)]
        # With two columns of wins, a count is their total, and a tie column holds a count too.
        outcomes = [
            Outcome(index, role == "tie", self._parse_count(row, role))
            for index, role in ((0, "first_wins"), (1, "second_wins"), (0, "tie"))
        ]
        total = sum(outcome.judgment_count for outcome in outcomes)
        if count not in (None, total):
            raise InvalidRowError(
                defer_gettext(
                    "{header} is not the sum of the wins and ties",
                    header=self._quote_role_header("count"),
                )
            )
        return outcomes

    def parse_flag(self, row: Row, role: str) -> bool | None:
        """Return the yes or no in the column of `role` in `row`, or None if it is blank."""
        value = self._get_value(row, role)
        if value in vocabulary.YES or (role == "tie" and value in vocabulary.TIES):
            return True
        if value not in vocabulary.NO and value not in vocabulary.BLANK:
            raise InvalidRowError(
                defer_gettext(
                    "column {header} holds neither yes nor no", header=self._quote_role_header(role)
                )
            )
        return False if value in vocabulary.NO else None

    def _get_value(self, row: Row, role: str) -> str:
        index = self._columns.indices.get(role)
        return "" if index is None else row.cells[index].casefold()

    def _quote_role_header(self, role: str) -> str:
        return quote_header(self._table.header[self._columns.indices[role]])

    def _parse_count(self, row: Row, role: str) -> int:
        value = self._get_value(row, role)
        count = parse_number(value, is_integer=True) if value or role == "count" else 0
        if count is None or count < 0 or count % 1:
            raise InvalidRowError(
                defer_gettext(
                    "column {header} holds no whole number", header=self._quote_role_header(role)
                )
            )
        return int(count)

    def _parse_outcome(self, row: Row, pair: list[str]) -> Outcome:
        indices = self._columns.indices
        if "tie" in indices and self.parse_flag(row, "tie"):
            return _TIE
        if "side" in indices and self._get_value(row, "side") in vocabulary.TIES:
            return _TIE
        if self._choice_index is None:
            return _FIRST_WINS
        choice = row.cells[self._choice_index]
        label = self._labels.get(choice.casefold()) or self._labels.get(_normalize_label(choice))
        if label is not None:
            return label
        if choice in pair:
            return Outcome(pair.index(choice))
        if choice.casefold() in vocabulary.TIES:
            return _TIE
        if choice.casefold() not in vocabulary.BLANK:
            header = quote_header(self._table.header[self._choice_index])
            raise InvalidRowError(
                defer_gettext("the choice in column {header} is neither of the pair", header=header)
            )
        if "winner" in indices:
            return _FIRST_WINS
        raise InvalidRowError(defer_gettext("undecided"))

    def _detect_labels(self, index: int) -> dict[str, Outcome]:
        """Return the outcome of each label in column `index`, or {} if the column holds ids."""
        table, pair_indices = self._table, self._columns.pair_indices
        rows = [row for row in table.rows if row.cells[index].casefold() not in _UNDECIDED]
        values = {row.cells[index].casefold() for row in rows}
        id_count = sum(row.cells[index] in [row.cells[i] for i in pair_indices] for row in rows)
        results = {label: _OUTCOMES_BY_SHARE[share] for label, share in vocabulary.RESULTS.items()}
        sides = vocabulary.SIDES | {table.keys[i]: side for side, i in enumerate(pair_indices)}
        # A half can only be a score, and under this header 1 is by convention the first's win.
        has_result_codes = (
            "result" in self._columns.indices
            or table.keys[index] in vocabulary.ROLES["result"]
            or any(vocabulary.RESULTS.get(value) == 0.5 for value in values)
        )
        result_count = sum(row.cells[index].casefold() in results for row in rows)
        side_count = sum(_normalize_label(row.cells[index]) in sides for row in rows)
        if has_result_codes and values <= results.keys():
            return results
        if max(side_count, result_count) <= id_count:
            return {}
        header = table.header[index]
        if values & {"0", "0.0", "-1"} and values & {"2", "2.0", "-1"}:
            raise UserError(
                f"{table.name}: the codes in column {quote_header(header)} could mean either side "
                "or a tie. Write the chosen submission's id, or left, right or tie."
            )
        if has_result_codes and result_count > side_count:
            return results
        if values & {"0", "0.0"}:
            first, second = (table.header[i] for i in pair_indices)
            swapped = (
                f"{format_column_option('first', second)} {format_column_option('second', first)}"
            )
            raise UserError(
                f"{table.name}: in column {quote_header(header)}, a choice of 0 or 1 could mean "
                f"either side. If 1 means that {quote_header(first)} won, use "
                f"{format_column_option('result', header)}, and no option for choice. If it means "
                f"that {quote_header(second)} won, also use {swapped}."
            )
        return {label: Outcome(side) for label, side in sides.items()}


def _normalize_label(choice: str) -> str:
    """Return `choice` without case or punctuation, unless that is a number's sign or point."""
    return (
        choice.removesuffix(".0")
        if choice[-1:].isdigit() and not choice[0].isalpha()
        else normalize_header(choice)
    )
