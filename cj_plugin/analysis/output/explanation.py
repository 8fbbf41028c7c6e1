"""Printing the explanation of one submission's score."""

from collections.abc import Iterator

from rich.console import Console
from rich.table import Table

from cj_plugin.analysis.explanation import (
    Comparison,
    Explanation,
    build_explanations,
    count_outcomes,
)
from cj_plugin.analysis.flags import get_flag_descriptions, list_score_flags
from cj_plugin.analysis.formatting import format_estimate, format_probability
from cj_plugin.analysis.input_problems import (
    list_input_notes,
    list_input_problems,
)
from cj_plugin.analysis.labels import Labels
from cj_plugin.analysis.marks import round_mark
from cj_plugin.analysis.output.printing import print_listings, print_paragraph, print_section
from cj_plugin.analysis.results import Analysis, AssignmentResult
from cj_plugin.analysis.score_basis import describe_score_basis, format_predictor_label
from cj_plugin.analysis.summary import describe_judgment_status
from cj_plugin.console.escaping import escape_control_characters
from cj_plugin.errors import UserError
from cj_plugin.events.outgoing import Score
from cj_plugin.io.submissions import SubmissionKey
from cj_plugin.localization.messages import format_number, gettext, ngettext


def print_explanation(analysis: Analysis, key: SubmissionKey) -> None:
    """Print the explanation of the score that `analysis` gives the submission `key`."""
    assignment_id, submission_id = key
    if assignment_id in analysis.deleted_ids:
        raise UserError(f"Assignment {assignment_id} was deleted, so it has no result.")
    result = next((r for r in analysis.results if r.state.assignment_id == assignment_id), None)
    if result is None:
        raise UserError(f"There is no assignment {assignment_id!r}.")
    if not (explanations := build_explanations(result, analysis.runner, [submission_id])):
        raise UserError(f"Submission {submission_id!r} was withdrawn, so it has no score.")
    explanation, score = explanations[0], explanations[0].score
    heading = gettext("{submission} in {title}", submission=submission_id, title=result.title)
    print_paragraph(heading, bold=True)
    print_paragraph()
    for paragraph in (
        _describe_score(explanation, result),
        *_describe_mark(score, result),
        *_describe_group(score, result),
        describe_score_basis(result, analysis.runner.scoring_problems),
        *_describe_prediction_effect(explanation, result),
    ):
        print_paragraph(paragraph)
    for flag in list_score_flags(score):
        print_paragraph(f"{get_flag_descriptions(result).get(flag, flag)}.", "- ")
    print_section(gettext("Score on each criterion"), _describe_criteria(score))
    _print_contributions(explanation, result)
    _print_all_comparisons(explanation, result)
    print_section(gettext("How the input was read"), list_input_notes(analysis))
    print_listings(
        gettext("Input that was not used, for any submission"), list_input_problems(analysis)
    )


def _describe_score(explanation: Explanation, result: AssignmentResult) -> str:
    score, tied_count = explanation.score, explanation.tied_count
    tie = ngettext(", shared with {count:,} other", ", shared with {count:,} others", tied_count)
    return gettext(
        "Score {score}, rank {rank} of {total}{tie} (likely {low} to {high}).",
        score=format_estimate(score.score, score.low, score.high),
        rank=score.rank,
        total=len(result.scores),
        tie=tie if tied_count else "",
        low=score.rank_low,
        high=score.rank_high,
    )


def _describe_mark(score: Score, result: AssignmentResult) -> Iterator[str]:
    """Yield the sentences on the teacher's own mark, and on the mark and grade in `score`."""
    if (given_mark := result.given_marks.get(score.submission_id)) is not None:
        if "mark-outlier" in score.flags:
            status = gettext(
                "It is not used, because the other marks and the judgments contradict it."
            )
        elif score.mark is None:
            status = gettext("The marks set no scale for the other submissions.")
        else:
            status = gettext("It stands, whatever the score.")
        yield gettext(
            "The teacher's own mark is {mark:g}. {status}", mark=given_mark, status=status
        )
    if (mark := round_mark(score, result)) is None:
        return
    if not mark.is_given:
        estimate = format_estimate(mark.value, mark.low, mark.high, mark.decimals)
        yield gettext("Mark {mark}.", mark=estimate)
    if score.grade is None or score.grade_probability is None:
        return
    if mark.is_given:
        yield gettext("Grade {grade}.", grade=score.grade)
    else:
        yield gettext(
            "Grade {grade}, right with a probability of {probability}.",
            grade=score.grade,
            probability=format_probability(score.grade_probability),
        )


def _describe_group(score: Score, result: AssignmentResult) -> Iterator[str]:
    for group in (group for group in result.groups if group.name == score.group):
        cluster = gettext("{name} (submissions compared mostly with each other)", name=group.name)
        yield gettext(
            "Its group is {name}, whose mean score is {mean}.",
            name=group.name if group.declared else cluster,
            mean=format_estimate(group.mean, group.low, group.high),
        )


def _describe_criteria(score: Score) -> Iterator[str]:
    for name, item in (score.criteria or {}).items():
        estimate = format_estimate(item.score, item.low, item.high)
        yield gettext("{name}: {score}, rank {rank}", name=name, score=estimate, rank=item.rank)


def _describe_prediction_effect(
    explanation: Explanation, result: AssignmentResult
) -> Iterator[str]:
    """Yield how the predictions changed the score, or nothing if the scores use none."""
    if not (used := [predictor for predictor in result.outside_predictors if predictor.is_used]):
        return
    score, shift = explanation.score, explanation.predictor_shift
    is_covered = any(score.submission_id in predictor.predictions for predictor in used)
    if all(predictor.kind == "scorer" for predictor in used):
        causes = gettext("It has no usable text; others'"), gettext("The texts")
    else:
        causes = gettext("It has no usable prediction; others'"), gettext("The predictions")
    yield gettext(
        "From {basis} alone its score is {score:z.2f}, rank {rank}. {cause} moved it {direction} "
        "by {shift:.2f}. With few comparisons a judges-only score stays close to 0, so the two "
        "ranks are the fairer comparison.",
        basis=gettext("the human judgments")
        if result.estimate.machine_judgments
        else gettext("the judgments"),
        score=score.judges_only_score,
        rank=explanation.judges_only_rank,
        cause=causes[is_covered],
        direction=gettext("up") if shift > 0 else gettext("down"),
        shift=abs(shift),
    )


def _print_contributions(explanation: Explanation, result: AssignmentResult) -> None:
    lines = []
    for predictor in result.predictors:
        part = explanation.contributions.get((predictor.published.name, predictor.kind))
        if part is None or not predictor.is_used:
            continue
        label = format_predictor_label(predictor, Labels(result))
        phrases = [f"{label}: {format_number(part, '+z.2f')}"]
        if explanation.score.submission_id not in predictor.predictions:
            phrases.append(
                gettext(
                    "it has no prediction for this submission, so any other predictors stand in"
                )
            )
        if predictor.kind == "dominant-judge":
            phrases.append(gettext("this is part of the judges-only score too"))
        lines.append("; ".join(phrases))
    print_section(gettext("Each predictor's part in the score"), lines)
    if lines:
        print_paragraph(
            gettext(
                "The parts are approximate, and do not add up to the whole move: predictions also "
                "change the opponents' scores and the spread of the scale."
            )
        )


def _print_all_comparisons(explanation: Explanation, result: AssignmentResult) -> None:
    count = len(explanation.human_comparisons)
    heading = (
        ngettext("{count:,} human comparison counted", "{count:,} human comparisons counted", count)
        if result.estimate.machine_judgments
        else ngettext("{count:,} comparison counted", "{count:,} comparisons counted", count)
    )
    _print_outcomes(heading, explanation.human_comparisons)
    if by_machines := explanation.machine_comparisons:
        is_used = any(p.is_used for p in result.predictors if p.kind == "machine-judge")
        heading = ngettext(
            "{count:,} machine comparison {role}",
            "{count:,} machine comparisons {role}",
            len(by_machines),
            role=gettext("used only as a prediction") if is_used else gettext("not used"),
        )
        _print_outcomes(heading, by_machines)
    if uncounted := explanation.uncounted_comparisons:
        heading = ngettext(
            "{count:,} comparison not counted", "{count:,} comparisons not counted", len(uncounted)
        )
        _print_comparisons(heading, uncounted)


def _print_outcomes(heading: str, comparisons: list[Comparison]) -> None:
    totals = gettext("won {won}, lost {lost}, tied {tied}", **count_outcomes(comparisons))
    _print_comparisons(f"{heading}: {totals}", comparisons)


def _print_comparisons(heading: str, comparisons: list[Comparison]) -> None:
    """Print `comparisons` under `heading`, in descending order of the opponent's score."""
    print_paragraph()
    print_paragraph(heading, bold=True)
    if not comparisons:
        return
    comparisons = sorted(comparisons, key=lambda c: -c.opponent.score if c.opponent else 0)
    outcomes = {"won": gettext("won"), "lost": gettext("lost"), "tied": gettext("tied")}
    score_heading = gettext("Its score")
    columns = {
        gettext("Outcome"): [outcomes[c.outcome] for c in comparisons],
        gettext("Against"): [c.opponent_id for c in comparisons],
        score_heading: [
            format_number(c.opponent.score, "z.2f") if c.opponent else "" for c in comparisons
        ],
        gettext("Judge"): [f"{c.judge_id}{' (machine)' * c.is_machine}" for c in comparisons],
    }
    if any(c.criterion for c in comparisons):
        columns[gettext("Criterion")] = [c.criterion or "" for c in comparisons]
    if comparisons[0].judgment_status != "counted":
        statuses = [describe_judgment_status(c.judgment_status) for c in comparisons]
        columns[gettext("Why not")] = statuses
    table = Table(box=None, pad_edge=False, header_style="dim")
    for name in columns:
        table.add_column(
            name, overflow="fold", justify="right" if name == score_heading else "left"
        )
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*map(escape_control_characters, cells))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # so that redirected output wraps no id
    console.print(table)
