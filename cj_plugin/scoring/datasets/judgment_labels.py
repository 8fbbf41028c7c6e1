"""Training labels from an assignment's judgments alone, as the engine counts them."""

from pathlib import Path

import structlog

from cj_plugin.engine.synchronous import SynchronousRunner
from cj_plugin.errors import UserError
from cj_plugin.events import incoming
from cj_plugin.events.decoding import make_event
from cj_plugin.events.outgoing import ReliabilityEstimated, ScoresUpdated
from cj_plugin.hashing import hash_text
from cj_plugin.hookspecs import hookimpl
from cj_plugin.io.loading import load_input
from cj_plugin.io.options import InputOptions
from cj_plugin.io.submissions import get_added_submissions
from cj_plugin.plugins.dispatcher import HookDispatcher
from cj_plugin.plugins.manager import create_manager, load_plugins
from cj_plugin.predictions import Prediction
from cj_plugin.scoring.datasets.essays import MAX_LOGGED_EXAMPLES, Essay
from cj_plugin.scoring.text.prose import is_prose
from cj_plugin.state.records import SubmissionRecord

log = structlog.get_logger()
MIN_RELIABILITY = 0.3


class _NullScorer:
    """Predicts nothing. Without a scorer, the runner would warn that none is installed."""

    @hookimpl
    def cj_predict_scores(self) -> list[Prediction]:
        return []


def load_judged_essays(
    path: Path, texts: Path | None, columns: list[str] | None = None, encoding: str | None = None
) -> list[Essay]:
    """Return the scored essays of each sufficiently judged assignment in `path`.

    `path` is an export or an event log. `texts` is a table or directory of the essays.
    `columns` and `encoding` are the values of `--column` and `--encoding`.
    """
    # No installed plugin takes part, so none mistakes a past assignment for a live one.
    runner = SynchronousRunner(HookDispatcher(create_manager(_NullScorer())), every=None)
    texts_by_hash: dict[str | None, str] = {}
    events = _load_events(InputOptions(path, texts, column=columns, encoding=encoding))
    for event in _drop_erased_work(events):
        if not isinstance(event, incoming.PairsRequested):
            runner.process_input(event, defer_update=True)
        updated = [event.data] if isinstance(event, incoming.SubmissionUpdated) else []
        for submission in (*get_added_submissions(event), *updated):
            if submission.text and is_prose(submission.text):
                texts_by_hash[hash_text(submission.text)] = submission.text
    essays = [
        essay
        for assignment_id in runner.get_assignment_ids()
        for essay in _label_essays(runner, assignment_id, texts_by_hash)
    ]
    if not essays:
        raise UserError(
            f"{path} has no assignment with texts whose judgments alone reach a reliability of "
            f"{MIN_RELIABILITY}. Train on one that has more judgments."
        )
    return essays


def _drop_erased_work(events: list[incoming.Event]) -> list[incoming.Event]:
    """Return `events` without deleted assignments, and with every withdrawal first.

    The engine rejects a withdrawal from a closed assignment, but the student still asked for it.
    """
    deleted_ids = {
        event.subject for event in events if isinstance(event, incoming.AssignmentDeleted)
    }
    for assignment_id in sorted(deleted_ids):
        log.warning("assignment not used: it was deleted", assignment=assignment_id)
    return sorted(
        (event for event in events if event.subject not in deleted_ids),
        key=lambda event: not isinstance(event, incoming.SubmissionWithdrawn),
    )


def _load_events(inputs: InputOptions) -> list[incoming.Event]:
    """Load the events of `inputs`, and log how they were read and what could not be used."""
    path, texts = inputs.judgments, inputs.texts
    loaded = load_input(inputs, load_plugins())
    for note in loaded.notes:
        log.info(note)
    if lines := [error.line for error in loaded.row_errors]:
        examples = lines[:MAX_LOGGED_EXAMPLES]
        log.warning("rows not used", file=str(path), rows=len(lines), lines=examples)
    for problem, names in loaded.text_problems.items():
        log.warning(problem, file=str(texts), count=len(names), first=names[:MAX_LOGGED_EXAMPLES])
    return loaded.events


def _label_essays(
    runner: SynchronousRunner, assignment_id: str, texts_by_hash: dict[str | None, str]
) -> list[Essay]:
    """Return an assignment's essays with judges-only scores, or none if it is unusable."""
    state = runner.get_state(assignment_id)
    if state is None or not state.configuration.created:
        return []
    hashes = {key: record.text_hash for key, record in state.get_records(SubmissionRecord).items()}
    if not texts_by_hash.keys() & hashes.values():
        log.warning("assignment not used: it has no texts", assignment=assignment_id)
        return []
    # Labels must not depend on a scorer's predictions.
    judges_only = {"score_basis": "judges-only", "prior": "learned-prior"}
    for event_type, data in ("cj.assignment-reopened", {}), ("cj.assignment-updated", judges_only):
        event = make_event(event_type, assignment_id, event_type, "/cj-plugin/train", **data)
        runner.process_input(event, defer_update=True)
    payloads = [event.data for event in runner.update_assignment(assignment_id, scores=True)]
    reliability = next(p.reliability.mean for p in payloads if isinstance(p, ReliabilityEstimated))
    if reliability < MIN_RELIABILITY:
        log.warning(
            "assignment not used: too few judgments",
            assignment=assignment_id,
            reliability=reliability,
        )
        return []
    prompt, language = state.settings.prompt or "", state.settings.language
    return [
        Essay(assignment_id, row.submission_id, text, row.score, prompt, language, reliability)
        for payload in payloads
        if isinstance(payload, ScoresUpdated)
        for row in payload.scores
        if row.comparisons and (text := texts_by_hash.get(hashes[row.submission_id]))
    ]
