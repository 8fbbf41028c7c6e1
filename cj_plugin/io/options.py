"""The command-line options that `analyse`, `explain` and `convert` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

# `plan` has these too.
TargetOption = Annotated[float | None, Option(help="The reliability to reach. [default: 0.7]")]
ConfidenceOption = Annotated[
    float | None, Option(help="How sure to be of that before stopping. [default: 0.9]")
]
MinComparisonsOption = Annotated[
    int | None, Option(help="The minimum for each submission. [default: 4]")
]
ScorerOption = Annotated[str | None, Option(metavar="NAME", help="The text model to use.")]
LanguageOption = Annotated[str | None, Option(metavar="CODE", help="The texts' language.")]
EncodingOption = Annotated[
    str | None, Option(metavar="NAME", help="The encoding of text files. [default: detected]")
]


@dataclass(frozen=True)
class InputOptions:
    """A file of judgments and the options that modify it. None leaves a setting unchanged."""

    judgments: Annotated[
        Path, Argument(help="A platform's export, a table of judgments, or an event log (.jsonl).")
    ]
    texts: Annotated[
        Path | None,
        Option(help="A table with submission_id and text, or a directory of files named by id."),
    ] = None
    column: Annotated[
        list[str] | None,
        Option(
            metavar="ROLE=HEADER",
            help="Give a column its role: winner and loser; or first and second, with choice, "
            "result, or first_wins and second_wins. Also judge, judge_kind, assignment, criterion, "
            "count, excluded, included, tie, left, side, seconds, milliseconds, minutes, "
            "winner_feedback, loser_feedback, first_feedback, second_feedback and ignore. "
            "Repeat it for each.",
        ),
    ] = None
    assignment: Annotated[
        str | None, Option(metavar="ID", help="Take only this one of the file's assignments.")
    ] = None
    target: TargetOption = None
    confidence: ConfidenceOption = None
    min_comparisons: MinComparisonsOption = None
    prior: Annotated[
        Literal["learned-prior", "fixed-prior"] | None,
        Option(help="The model. [default: learned-prior]"),
    ] = None
    score_basis: Annotated[
        Literal["combined", "judges-only"] | None,
        Option(help="Whether texts count in scores, grades and the stop. [default: combined]"),
    ] = None
    scorer: ScorerOption = None
    language: LanguageOption = None
    marks: Annotated[
        Path | None,
        Option(help="A table with submission_id and mark, for two or more submissions."),
    ] = None
    mark_range: Annotated[
        tuple[float, float] | None,
        Option(metavar="MIN MAX", help="The lowest and the highest mark on the teacher's scale."),
    ] = None
    grade: Annotated[
        list[str] | None,
        Option(metavar="NAME=MARK", help="A grade and its lowest mark. Repeat it for each."),
    ] = None
    exclude_judge: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Leave out this judge's judgments. Repeat it for each."),
    ] = None
    groups: Annotated[
        Path | None, Option(help="A table with submission_id and group, such as a class or year.")
    ] = None
    predictions: Annotated[
        Path | None, Option(help="A table with submission_id and a column for each predictor.")
    ] = None
    machine_judge: Annotated[
        list[str] | None,
        Option(metavar="ID", help="This judge is a model, not a person. Repeat it for each."),
    ] = None
    criterion: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=WEIGHT",
            help="A criterion's weight in the total. Repeat it for each. [default: equal weights]",
        ),
    ] = None
    encoding: EncodingOption = None

    @property
    def paths(self) -> list[Path]:
        """The files and directories that are read."""
        paths = self.judgments, self.texts, self.marks, self.groups, self.predictions
        return [path for path in paths if path is not None]
