"""The `plan` command's options."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from cj_plugin import limits
from cj_plugin.io.options import (
    ConfidenceOption,
    EncodingOption,
    LanguageOption,
    MinComparisonsOption,
    ScorerOption,
    TargetOption,
)

_MAX_JUDGES = 1_000_000
_EXPORT_OPTIONS = (
    "texts",
    "scorer",
    "language",
    "machine_judge",
    "exclude_judge",
    "assignment",
    "column",
    "encoding",
)


@dataclass(frozen=True, kw_only=True)
class PlanOptions:
    """The assessment to plan, and last term's export. None leaves a setting at its default."""

    export: Annotated[
        Path | None,
        Argument(
            help="Last term's export, for the spread in quality, the judges' agreement and the "
            "time per judgment. Without one, typical values are used."
        ),
    ] = None
    submission_count: Annotated[
        int,
        Option(
            "--submissions",
            "--essays",
            min=2,
            max=limits.SUBMISSIONS,
            metavar="N",
            help="The number of submissions.",
        ),
    ]
    judge_count: Annotated[
        int, Option("--judges", min=1, max=_MAX_JUDGES, metavar="N", help="The number of people.")
    ]
    target: TargetOption = None
    confidence: ConfidenceOption = None
    min_comparisons: MinComparisonsOption = None
    with_texts: Annotated[
        bool, Option("--with-texts", help="The submissions' texts will be scored.")
    ] = False
    with_machine_judge: Annotated[
        bool, Option("--with-machine-judge", help="A model will judge before the people do.")
    ] = False
    pairs: Annotated[
        Literal["balanced", "random", "suggested"],
        Option(
            help="How pairs are chosen: at random with equal counts, as most platforms do; wholly "
            "at random; or by cj-plugin."
        ),
    ] = "balanced"
    seconds: Annotated[
        float | None,
        Option(help="The mean time for one judgment. [default: the export's, or 80]"),
    ] = None
    json: Annotated[bool, Option("--json", help="Print the plan as JSON.")] = False
    texts: Annotated[
        Path | None,
        Option(help="The export's texts, to measure how well the scorer agrees with its judges."),
    ] = None
    scorer: ScorerOption = None
    language: LanguageOption = None
    machine_judge: Annotated[
        list[str] | None,
        Option(metavar="ID", help="This judge in the export is a model. Repeat it for each."),
    ] = None
    exclude_judge: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Leave out this judge of the export. Repeat it for each."),
    ] = None
    assignment: Annotated[
        str | None, Option(metavar="ID", help="Take only this one of the export's assignments.")
    ] = None
    column: Annotated[
        list[str] | None, Option(metavar="ROLE=HEADER", help="Name a column, as for analyse.")
    ] = None
    encoding: EncodingOption = None

    @property
    def export_options(self) -> dict[str, Any]:
        """The options that describe the export, named like the fields of `InputOptions`."""
        return {name: getattr(self, name) for name in _EXPORT_OPTIONS}
