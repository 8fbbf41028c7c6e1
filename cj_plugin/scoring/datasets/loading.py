"""Reading finished assignments: tables of texts with scores, or judgments with their texts."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import structlog

from cj_plugin.errors import UserError
from cj_plugin.io import event_log
from cj_plugin.io.files import decode_text, read_bytes
from cj_plugin.io.numbers import parse_number
from cj_plugin.io.table_reader import read_table
from cj_plugin.io.tables import ASSIGNMENT_COLUMNS, ID_COLUMNS, TEXT_COLUMNS
from cj_plugin.limits import TEXT_CHARACTERS
from cj_plugin.scoring.datasets.essays import (
    MAX_LOGGED_EXAMPLES,
    ORIGINAL,
    ORIGINS,
    Essay,
    group_by_assignment,
    sample_essays,
)
from cj_plugin.scoring.options import DatasetOptions
from cj_plugin.scoring.text.prose import is_prose

log = structlog.get_logger()
SCORE_COLUMNS = ("score", "mark", "domain1_score")
_MAX_SCORE_MAGNITUDE = 1e6


def read_essays(options: DatasetOptions) -> list[Essay]:
    """Read every essay that has a readable text and a score from the files in `options`."""
    path_by_assignment: dict[str, Path] = {}
    essays: list[Essay] = []
    for path, file_essays in _read_files(options):
        if not file_essays:
            raise UserError(f"{path} holds no essay that has both a text and a score.")
        for assignment_id in group_by_assignment(file_essays):
            if assignment_id in path_by_assignment:
                raise UserError(
                    f"Both {path_by_assignment[assignment_id]} and {path} hold an assignment "
                    f"{assignment_id!r}. Join the files if it is one assignment, "
                    "and otherwise rename one."
                )
            path_by_assignment[assignment_id] = path
        essays += file_essays
    if not essays:
        raise UserError("Give a table of scored essays, an event log, or --judgments and --texts.")
    language_options = (entry.rpartition("=") for entry in options.languages or ())
    languages = {assignment_id: tag for assignment_id, _, tag in language_options}
    if unknown := languages.keys() - path_by_assignment.keys() - {""}:
        raise UserError(f"--language names no assignment: {', '.join(sorted(unknown))}.")
    prompts = {
        assignment_id: _read_prompt(options.prompts, assignment_id, options.encoding)
        for assignment_id in path_by_assignment
    }
    essays = [
        replace(
            essay,
            prompt=prompts[essay.assignment] or essay.prompt,
            language=languages.get(essay.assignment) or essay.language or languages.get(""),
        )
        for essay in essays
    ]
    return sample_essays(essays, options.limit) if options.limit else essays


def _read_files(options: DatasetOptions) -> Iterator[tuple[Path, list[Essay]]]:
    files, judgments, texts = options.data or (), options.judgments or (), options.texts or ()
    if len(judgments) != len(texts):
        raise UserError("Give one --texts for each --judgments, in the same order.")
    for path, texts_path in [
        *((entry, None) for entry in files),
        *zip(judgments, texts, strict=True),
    ]:
        if texts_path or event_log.is_event_log(path):
            # Deferred, because it imports the engine and the sampler.
            from cj_plugin.scoring.datasets.judgment_labels import load_judged_essays

            columns = options.column if texts_path else None
            yield path, load_judged_essays(path, texts_path, columns, options.encoding)
        else:
            yield path, _read_scored_table(path, options.score_column, options.encoding)


def _read_scored_table(path: Path, score_column: str | None, encoding: str | None) -> list[Essay]:
    score_columns = (score_column,) if score_column else SCORE_COLUMNS
    table = read_table(path, TEXT_COLUMNS, score_columns, encoding=encoding)
    roles: dict[int, str] = {}

    def read_column(role: str, names: tuple[str, ...] = ()) -> list[str]:
        if (index := table.find_column(*(names or (role,)))) is None:
            return [""] * len(table.rows)
        roles[index] = role
        return table.get_cells(index)

    assignment_ids = read_column("assignment", (*ASSIGNMENT_COLUMNS, "essay_set"))
    has_assignments = any(assignment_ids)
    columns = zip(
        table.rows,
        assignment_ids,
        read_column("submission", ID_COLUMNS),
        read_column("text", TEXT_COLUMNS),
        read_column("score", score_columns),
        read_column("prompt"),
        read_column("language"),
        read_column("origin"),
        strict=True,
    )
    for note in (table.describe_columns(roles), *table.notes):
        log.info(note)
    essays: dict[tuple[str, str, str], Essay] = {}
    assignment_values: dict[tuple[str, str], str] = {}
    spellings: dict[str, str] = {}
    has_commas = any("," in cell for cell in table.get_column(*score_columns))
    skipped_lines = []
    for row, assignment_id, submission_id, text, cell, prompt, language, origin in columns:
        location = f"{table.name}, line {row.line}"
        if not cell or not is_prose(text):
            skipped_lines.append(row.line)
            continue
        score = parse_number(cell)
        # In a column with decimal commas, a point may be a thousands separator.
        if (
            score is None
            or abs(score) > _MAX_SCORE_MAGNITUDE
            or (has_commas and re.search(r"\.\d{3}$", cell))
        ):
            raise UserError(f"{location}: the score is not a clear number; write it as 12.5.")
        if has_assignments and not assignment_id:
            raise UserError(f"{location} names no assignment, though other rows do.")
        assignment_id = spellings.setdefault(assignment_id.casefold(), assignment_id or path.stem)
        submission_id = submission_id or f"line {row.line}"
        essay = Essay(
            assignment_id,
            submission_id,
            text,
            score,
            origin=origin if origin in ORIGINS else ORIGINAL,
        )
        if essays.setdefault((assignment_id, submission_id, essay.origin), essay) != essay:
            raise UserError(
                f"{location}: {submission_id!r} came before, with another text or score."
            )
        for column, value in ("prompt", prompt), ("language", language.lower()):
            if value and assignment_values.setdefault((assignment_id, column), value) != value:
                raise UserError(
                    f"{location}: assignment {assignment_id!r} already has another {column}."
                )
    if skipped_lines:
        reason = f"no score, no prose, or more than {TEXT_CHARACTERS} characters"
        log.warning(
            "rows not used",
            file=str(path),
            why=reason,
            rows=len(skipped_lines),
            lines=skipped_lines[:MAX_LOGGED_EXAMPLES],
        )
    return [
        replace(
            essay,
            prompt=assignment_values.get((essay.assignment, "prompt"), ""),
            language=assignment_values.get((essay.assignment, "language")),
        )
        for essay in essays.values()
    ]


def _read_prompt(directory: Path | None, assignment_id: str, encoding: str | None) -> str:
    if directory is None:
        return ""
    if not directory.is_dir():
        raise UserError(f"--prompts: {directory} is not a directory.")
    path = next((entry for entry in directory.glob("*.txt") if entry.stem == assignment_id), None)
    return decode_text(str(path), read_bytes(path), encoding).text.strip() if path else ""
