"""A table of text cells, and the normalization of its headers and cells."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cj_plugin.errors import UserError
from cj_plugin.localization.messages import defer_gettext

ID_COLUMNS = ("submission_id", "submission", "essay_id", "id")
NAME_COLUMNS = (
    *("student", "student_id", "student_name", "pupil", "participant", "candidate", "name"),
    *("full_name", "file", "file_name", "leerling", "naam", "naam_leerling", "deelnemer"),
    *("leerlingnummer", "studentnummer", "bestand", "bestandsnaam"),
)
"""Headers under which teachers name a submission."""
TEXT_COLUMNS = ("text", "essay", "tekst", "opstel")
ASSIGNMENT_COLUMNS = (
    *("assignment_id", "assignment", "assessment", "task", "topic"),
    *("opdracht", "taak"),
)

UNCALCULATED_PREFIX = "\0"
"""Precedes the address of a formula cell that has no stored value. No file's text holds it."""
MAX_HEADER_CHARACTERS = 200
_FINAL_PUNCTUATION = ".,:;!?… "
_MAX_DISPLAYED_CHARACTERS = 60
_MAX_DISPLAYED_HEADERS = 30


class Row(NamedTuple):
    """A row's normalized cells, and the 1-based line on which it starts."""

    line: int
    cells: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """The rows under a header, without empty ones. No row is shorter than the header."""

    path: Path
    sheet: str | None
    header: tuple[str, ...]
    rows: list[Row] = field(repr=False)
    notes: tuple[str, ...] = ()
    """Sentences on the file's encoding, and on the rows and sheets that are in no table."""

    @property
    def name(self) -> str:
        """The file, and the sheet if it is one of several, for messages."""
        return f"{self.path} (sheet {self.sheet})" if self.sheet else str(self.path)

    @property
    def keys(self) -> list[str]:
        """The header cells, normalized by `normalize_header`."""
        return [normalize_header(name) for name in self.header]

    def find_column(self, *names: str) -> int | None:
        """Return the index of the first of `names` that is in the header, or None."""
        keys = self.keys
        for name in names:
            if keys.count(key := normalize_header(name)) > 1:
                raise UserError(f"{self.name} has more than one column {name!r}; rename one.")
            if key in keys:
                return keys.index(key)
        return None

    def get_column(self, *names: str) -> list[str]:
        """Return the cells of the first of `names` that is in the header, or raise `UserError`."""
        index = self.find_column(*names)
        if index is None:
            raise UserError(f"{self.name} needs a column named {' or '.join(names)}.")
        return self.get_cells(index)

    def get_cells(self, index: int) -> list[str]:
        """Return the cells of column `index`. Raise `UserError` if a formula has no value."""
        cells = [row.cells[index] for row in self.rows]
        formulas = (cell for cell in dict.fromkeys(cells) if cell.startswith(UNCALCULATED_PREFIX))
        if formula := next(formulas, None):
            raise UserError(
                f"{self.name}: cell {formula.removeprefix(UNCALCULATED_PREFIX)} has a formula "
                "with no stored value. Open the workbook in a spreadsheet program, and save it."
            )
        return cells

    def describe_columns(self, roles: Mapping[int, str], platform: str = "") -> str:
        """Return sentences that give the `roles` by column index, and name the other columns."""
        read = [
            defer_gettext(
                "{header} as {role}", header=quote_header(self.header[index]), role=roles[index]
            )
            for index in sorted(roles)
        ]
        ignored = [
            name or f"column {index + 1}"
            for index, name in enumerate(self.header)
            if index not in roles and (name or any(row.cells[index] for row in self.rows))
        ]
        source = f"{self.name} ({platform})" if platform else self.name
        return defer_gettext(
            "Columns read from {source}: {read}. Ignored: {ignored}.",
            source=source,
            read=read,
            ignored=quote_headers(ignored) or defer_gettext("none"),
        )


def normalize_header(name: str) -> str:
    """Return the column name `name` case-folded, without whitespace or punctuation."""
    if name.isascii() and name.isalnum():  # most cells, all of which are checked for being headers
        return name.lower()
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFC", name).casefold())


def split_header(header: str) -> list[str]:
    """Return the lower-case words and numbers of `header`, also where it is in camel case."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).casefold())


def normalize_text(text: str) -> str:
    """Return `text` in Unicode NFC, stripped, with no-break spaces replaced by spaces."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def fold_text(text: str) -> str:
    """Return `text` normalized and case-folded, with single spaces between its words."""
    return " ".join(normalize_text(text).casefold().split())


def normalize_category(name: str) -> str:
    """Return the key of a criterion's or a group's `name`.

    It ignores what typing the name again can change: case, spacing, width and final punctuation.
    """
    key = fold_text(unicodedata.normalize("NFKC", name))
    return key.rstrip(_FINAL_PUNCTUATION) or key


def build_row(line: int, raw_cells: Iterable[str]) -> Row:
    """Return the row with `raw_cells` normalized, without trailing empty cells."""
    cells = list(map(normalize_text, raw_cells))
    while cells and not cells[-1]:
        cells.pop()
    return Row(line, tuple(cells))


def quote_header(name: str) -> str:
    """Return `name` quoted for a message, and truncated in case it is not a header but an essay."""
    name = " ".join(name.split())
    is_long = len(name) > _MAX_DISPLAYED_CHARACTERS
    return f"'{name[:_MAX_DISPLAYED_CHARACTERS]}{'...' if is_long else ''}'"


def quote_headers(names: Iterable[str]) -> str:
    """Return the first of `names`, quoted and separated by commas."""
    quoted = list(map(quote_header, names))
    omitted_count = len(quoted) - _MAX_DISPLAYED_HEADERS
    overflow = f", and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(quoted[:_MAX_DISPLAYED_HEADERS]) + overflow


def format_column_option(role: str, header: str) -> str:
    """Return the `--column` option for `role` and `header`, quoted if a shell needs that."""
    # Punctuation in a header is ignored, so none that a shell interprets has to be escaped.
    words = re.sub(r"[^-+./()\w]", " ", header[:MAX_HEADER_CHARACTERS]).split()
    argument = f"{role}={' '.join(words)}"
    needs_quotes = re.search(r"[ ()]", argument)
    return f'--column "{argument}"' if needs_quotes else f"--column {argument}"
