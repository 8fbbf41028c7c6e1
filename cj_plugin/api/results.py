"""What `analyse_judgments` returns. The names in `__all__` are public: see docs/python.md."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import starmap
from types import MappingProxyType

from cj_plugin.analysis import input_problems
from cj_plugin.analysis.formatting import format_items, format_listing
from cj_plugin.analysis.history import compute_reliability_history
from cj_plugin.analysis.results import Analysis, AssignmentResult
from cj_plugin.analysis.summary import build_summary
from cj_plugin.api.rendering import render_template
from cj_plugin.api.table import Table
from cj_plugin.console.escaping import escape_control_characters
from cj_plugin.errors import UserError
from cj_plugin.events.outgoing import (
    CriterionReliability,
    GroupMean,
    JudgeFit,
    Reliability,
    ReliabilityEstimated,
    Score,
)

__all__ = ["AssignmentResults", "Results"]


class AssignmentResults:
    """One assignment's results, with the fields of the outgoing events."""

    def __init__(self, result: AssignmentResult, scoring_problems: list[str]) -> None:
        self.assignment_id = result.state.assignment_id
        self.estimate = result.estimate
        self.reliability = result.estimate.reliability
        self.stop = result.estimate.recommendation.stop
        self.scores = Table(Score, result.scores)
        """In order of rank."""
        self.judges = Table(JudgeFit, result.judges)
        self.groups = Table(GroupMean, result.groups)
        self.criteria = Table(CriterionReliability, result.criteria)
        summary = build_summary(result, scoring_problems)
        self._heading = f"{result.title}: {summary.headline}"
        self._paragraphs = [
            f"{summary.counts_text}.",
            summary.confidence_text,
            *summary.reasons,
            *summary.caveats,
            *summary.group_notes,
            *summary.notes,
            *starmap(format_listing, summary.submissions + summary.judges),
        ]

    def __repr__(self) -> str:
        return _format_section(self._heading, self._paragraphs)

    def _repr_html_(self) -> str:
        return _render_section(self._heading, self._paragraphs) + self.scores._repr_html_()


class Results:
    """The results of each assignment, and what was not used of the input.

    `estimate`, `reliability`, `stop`, `scores`, `judges`, `groups` and `criteria` are those of the
    only assignment, and raise `UserError` if there are several.
    """

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        assignments = (
            AssignmentResults(result, analysis.runner.scoring_problems)
            for result in analysis.results
        )
        self.assignments: Mapping[str, AssignmentResults] = MappingProxyType(
            {assignment.assignment_id: assignment for assignment in assignments}
        )
        self.notes: Sequence[str] = (*analysis.notes, *input_problems.describe_deletions(analysis))
        """Sentences on how the input was read."""
        self.problems: Mapping[str, list[str]] = dict(input_problems.list_input_problems(analysis))
        """The rows and texts that were not used, by reason."""

    @property
    def estimate(self) -> ReliabilityEstimated:
        return self._get_only_assignment().estimate

    @property
    def reliability(self) -> Reliability:
        return self._get_only_assignment().reliability

    @property
    def stop(self) -> bool:
        return self._get_only_assignment().stop

    @property
    def scores(self) -> Table[Score]:
        return self._get_only_assignment().scores

    @property
    def judges(self) -> Table[JudgeFit]:
        return self._get_only_assignment().judges

    @property
    def groups(self) -> Table[GroupMean]:
        return self._get_only_assignment().groups

    @property
    def criteria(self) -> Table[CriterionReliability]:
        return self._get_only_assignment().criteria

    def render_report(self) -> str:
        """Return the HTML page that `cj-plugin analyse --report` writes."""
        from cj_plugin.analysis.report.rendering import render_report

        histories = [compute_reliability_history(result) for result in self._analysis.results]
        return render_report(self._analysis, histories)

    def __repr__(self) -> str:
        sections = [repr(assignment) for assignment in self.assignments.values()]
        if paragraphs := self._describe_input():
            sections.append(_format_section("Input", paragraphs))
        return "\n\n".join(sections)

    def _repr_html_(self) -> str:
        sections = [assignment._repr_html_() for assignment in self.assignments.values()]
        if paragraphs := self._describe_input():
            sections.append(_render_section("Input", paragraphs))
        return "\n".join(sections)

    def _describe_input(self) -> list[str]:
        return [*self.notes, *starmap(format_listing, self.problems.items())]

    def _get_only_assignment(self) -> AssignmentResults:
        if len(self.assignments) != 1:
            raise UserError(
                f"The input has {len(self.assignments)} assignments. Choose one from "
                f"`.assignments`: {format_items(list(self.assignments))}."
            )
        return next(iter(self.assignments.values()))


def _format_section(heading: str, paragraphs: Iterable[str]) -> str:
    return "\n  ".join(map(escape_control_characters, [heading, *paragraphs]))


def _render_section(heading: str, paragraphs: Iterable[str]) -> str:
    return render_template("section.html", heading=heading, paragraphs=paragraphs)
