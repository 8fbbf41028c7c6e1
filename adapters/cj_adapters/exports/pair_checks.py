"""Refusing a table whose two columns of submissions cannot identify them."""

from collections import defaultdict

from cj_adapters.exports import vocabulary
from cj_adapters.exports.columns import ColumnMap
from cj_plugin import limits
from cj_plugin.errors import UserError
from cj_plugin.io.tables import Table, quote_header


def check_submission_limit(table: Table, columns: ColumnMap) -> None:
    """Raise `UserError` if an assignment in `table` has too many submissions."""
    pair_indices = columns.pair_indices
    if len(pair_indices) * len(table.rows) <= limits.SUBMISSIONS:
        return
    names_by_assignment: dict[object, set[object]] = defaultdict(set)
    for _, cells in table.rows:
        names = names_by_assignment[tuple(cells[i] for i in columns.assignment_indices)]
        for index in pair_indices:
            if cells[index].casefold() not in vocabulary.MISSING:
                names.add((cells[index], cells[columns.author_indices.get(index, index)]))
        if len(names) > limits.SUBMISSIONS:
            raise UserError(
                f"{table.name} has more than the limit of {limits.SUBMISSIONS:,} "
                "submissions in one assignment."
            )


def check_id_formats(table: Table, columns: ColumnMap) -> None:
    """Raise `UserError` if ids are 7.0 in one column and 7 in the other, as after a pandas NaN."""
    first, second = (set(table.get_cells(index)) - {""} for index in columns.pair_indices)
    for float_ids, other_ids in (first, second), (second, first):
        integer_ids = {name.removesuffix(".0") for name in float_ids}
        if integer_ids & other_ids and not integer_ids & float_ids and not float_ids & other_ids:
            name = min(integer_ids & other_ids)
            raise UserError(
                f"{table.name} writes ids as {name} in one column and as {name}.0 in "
                "the other. Save both columns as text, spelled alike."
            )


def check_shared_names(table: Table, columns: ColumnMap) -> None:
    """Raise `UserError` if a row shows that two uploads share a name: it is on both sides."""
    first, second = columns.pair_indices
    for row in table.rows if columns.export_format.has_ambiguous_names else ():
        name = row.cells[first]
        if name == row.cells[second] and name.casefold() not in vocabulary.BLANK:
            raise UserError(
                f"{table.name}, line {row.line}: the name {quote_header(name)} is "
                "ambiguous. It is on both sides, so several uploads have it, and their "
                "judgments are indistinguishable. Rename the uploads, and export again."
            )
