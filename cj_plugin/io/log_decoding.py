"""Decoding a whole event log, which is refused if the engine's limits would cut it short."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from cj_plugin import limits
from cj_plugin.errors import FaultyRow, UserError
from cj_plugin.events import incoming
from cj_plugin.events.decoding import RejectedError
from cj_plugin.io import event_log
from cj_plugin.io.files import MEBIBYTE, check_lines
from cj_plugin.io.submissions import get_added_submissions
from cj_plugin.plugins.dispatcher import HookDispatcher
from cj_plugin.plugins.validation import Export


@dataclass
class _AssignmentSize:
    """What counts towards one assignment's limits so far."""

    is_created: bool = False
    submission_ids: set[str] = field(default_factory=set)
    waiting_count: int = 0

    def add_event(self, event: incoming.Event) -> None:
        """Count `event`."""
        self.is_created |= isinstance(event, incoming.AssignmentCreated)
        self.submission_ids.update(item.submission_id for item in get_added_submissions(event))
        self.waiting_count += not self.is_created or (
            isinstance(event, incoming.JudgmentRecorded)
            and not self.submission_ids.issuperset((event.data.winner, event.data.loser))
        )

    def describe_excess(self) -> str | None:
        """Return the limit that is passed, if any."""
        if len(self.submission_ids) > limits.SUBMISSIONS:
            return f"{limits.SUBMISSIONS:,} submissions"
        if self.waiting_count > limits.WAITING_EVENTS:
            return f"{limits.WAITING_EVENTS:,} events before their assignment or submissions"
        return None


def decode_event_log(path: Path, hooks: HookDispatcher) -> Export:
    """Return the events in the log at `path`, and the lines that `hooks` reject."""
    if path.is_file():
        check_lines(path)
    export, sizes = Export([], []), defaultdict[str, _AssignmentSize](_AssignmentSize)
    for message in event_log.read_messages(path):
        line = message.origin.line or 0
        if len(message.value) > limits.EVENT_BYTES:
            limit = limits.EVENT_BYTES // MEBIBYTE
            raise UserError(f"{path}, line {line}, is longer than the limit of {limit} MB.")
        try:
            events = hooks.decode_event(message)
        except RejectedError as error:
            export.row_errors.append(FaultyRow(line, str(error), error.identity.get("subject")))
            continue
        for event in events:
            sizes[event.subject].add_event(event)
            if excess := sizes[event.subject].describe_excess():
                raise UserError(
                    f"{path}, line {line}: assignment {event.subject!r} has more than the limit "
                    f"of {excess}."
                )
        export.events.extend(events)
    if not export.events:
        cause = "".join(
            f" Line {row_error.line}: {row_error.reason}." for row_error in export.row_errors[:1]
        )
        raise UserError(f"{path} holds no cj. events, one on each line.{cause}")
    return export
