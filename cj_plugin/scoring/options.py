"""The command-line options that `train`, `evaluate` and `augment` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


@dataclass(frozen=True)
class DatasetOptions:
    """The files and options that select scored essays. Field names are released option names."""

    data: Annotated[
        list[Path] | None, Argument(help="Tables with `text` and `score`, or event logs (.jsonl).")
    ] = None
    judgments: Annotated[
        list[Path] | None, Option(help="A platform's export; needs its --texts.")
    ] = None
    texts: Annotated[
        list[Path] | None, Option(help="The table or directory of texts for --judgments.")
    ] = None
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=HEADER", help="Name a column of --judgments, as for `analyse`."),
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The encoding of text files. [default: detected]")
    ] = None
    score_column: Annotated[
        str | None, Option(help="The column to learn, if it is not `score`.")
    ] = None
    prompts: Annotated[
        Path | None, Option(help="A directory with ASSIGNMENT.txt for each assignment.")
    ] = None
    languages: Annotated[
        list[str] | None,
        Option("--language", metavar="[ASSIGNMENT=]TAG", help="The essays' language, such as nl."),
    ] = None
    limit: Annotated[
        int | None, Option(min=2, help="Use at most this many essays of an assignment.")
    ] = None
