"""The hook implementations. Imports are deferred so that `--help` starts quickly."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cj_plugin.hookspecs import hookimpl

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from pathlib import Path


@hookimpl(trylast=True)
def cj_read_export(
    path: Path, columns: Mapping[str, str], ignored_columns: Iterable[str], encoding: str | None
) -> Sequence[object] | None:
    from cj_adapters.exports.reader import read_export

    return read_export(path, columns, ignored_columns, encoding)
