"""Printing paragraphs, sections and listings to the terminal."""

import shutil
import sys
import textwrap
from collections.abc import Iterable
from typing import Any

import typer

from cj_plugin.analysis.formatting import format_listing
from cj_plugin.console.escaping import escape_control_characters


def print_paragraph(text: str = "", indent: str = "", err: bool = False, **style: Any) -> None:
    """Print `text` after the prefix `indent`, escaped, and wrapped if the stream is a terminal.

    `err` selects standard error, and `style` is passed to `typer.secho`.
    """
    text = indent + escape_control_characters(text)
    if (sys.stderr if err else sys.stdout).isatty():
        width = min(shutil.get_terminal_size().columns, 100)
        text = textwrap.fill(
            text, width, subsequent_indent=" " * len(indent), break_on_hyphens=False
        )
    typer.secho(text, err=err, **style)


def print_section(title: str, lines: Iterable[str], err: bool = False) -> None:
    """Print `lines` as a list under `title`, or nothing if there are none. `err` selects stderr."""
    for index, line in enumerate(lines):
        if not index:
            print_paragraph(err=err)
            print_paragraph(title, bold=True, err=err)
        print_paragraph(line, "- ", err=err)


def print_listings(
    title: str, listings: Iterable[tuple[str, list[str]]], err: bool = False
) -> None:
    """Print `listings` under `title`, or nothing if there are none. `err` selects stderr."""
    print_section(title, (format_listing(*listing) for listing in listings), err)
