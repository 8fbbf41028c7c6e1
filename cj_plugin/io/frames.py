"""Loading input from data frames and lists of rows, as well as from files."""

import csv
import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cj_plugin.errors import UserError
from cj_plugin.io.files import InMemoryFile
from cj_plugin.io.loading import LoadedInput, load_input
from cj_plugin.io.options import InputOptions
from cj_plugin.plugins.dispatcher import HookDispatcher

_TABLE_FIELDS = ("judgments", "texts", "marks", "groups", "predictions")


def load_tables(hooks: HookDispatcher, judgments: Any, **options: Any) -> LoadedInput:
    """Do what `load_input` does, with `options` named like the fields of `InputOptions`.

    Each of `judgments`, `texts`, `marks`, `groups` and `predictions` is a path, a pandas or Polars
    data frame, or an iterable of mappings from header to cell. All but `judgments` may also be a
    mapping from submission id to value. In messages, the first row is line 2.
    """
    options["judgments"] = judgments
    with TemporaryDirectory() as directory:
        for name in _TABLE_FIELDS:
            source = options.get(name)
            if isinstance(source, str | os.PathLike):
                options[name] = Path(source)
            elif source is not None:
                options[name] = InMemoryFile(name)
                options[name].content = _format_table(name, source, options.get("encoding"))
        if isinstance(options["judgments"], InMemoryFile):
            # Export readers are plugins that need a real path. Essays never reach the disk.
            path = Path(directory, "judgments")
            path.write_bytes(options["judgments"].content)
            options["judgments"] = path

        def hide_directory(text: str) -> str:
            return text.replace(directory + os.sep, "")

        try:
            loaded = load_input(InputOptions(**options), hooks)
        except UserError as error:
            raise UserError(hide_directory(str(error))) from None
    return replace(
        loaded,
        path=Path(hide_directory(str(loaded.path))),
        notes=[hide_directory(note) for note in loaded.notes],
        text_problems={
            heading: [hide_directory(item) for item in items]
            for heading, items in loaded.text_problems.items()
        },
    )


def _format_table(name: str, source: Any, encoding: str | None) -> bytes:
    """Return `source`, the table for the option `name`, as CSV in `encoding`."""
    rows: Iterable[Iterable[object]]
    if hasattr(source, "iter_rows"):  # Polars
        header, rows = list(source.columns), source.iter_rows()
    elif hasattr(source, "itertuples"):  # pandas
        frame = source.reset_index() if any(source.index.names) else source
        header = list(frame.columns)
        rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
    elif isinstance(source, Mapping) and name != "judgments":
        header, rows = ["submission_id", name.removesuffix("s")], source.items()
    else:
        records = list(source) if isinstance(source, Iterable) else [source]
        if not all(isinstance(record, Mapping) for record in records):
            raise UserError(f"{name} must be a path, a data frame, or a list of mappings.")
        header = list(dict.fromkeys(key for record in records for key in record))
        rows = ([record.get(key) for key in header] for record in records)
    output = io.StringIO()
    writer = csv.writer(output, quoting=csv.QUOTE_ALL)
    writer.writerows(map(_format_cell, row) for row in (header, *rows))
    try:
        return output.getvalue().encode(encoding or "utf-8-sig")
    except (LookupError, UnicodeError):
        raise UserError(f"{name} cannot be encoded as {encoding or 'UTF-8'}.") from None


def _format_cell(value: object) -> str:
    """Return `value` as text. A missing value turns a column of integer ids into floats."""
    if value is None or value != value:
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
