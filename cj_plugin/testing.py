"""Utilities for testing plugins on the real engine, without a broker or the installed plugins.

This module is public: see docs/plugins.md.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations, count, cycle
from typing import Any

from pydantic_core import to_json

from cj_plugin.engine.synchronous import SynchronousRunner
from cj_plugin.events.decoding import Message, make_event
from cj_plugin.events.incoming import Event
from cj_plugin.events.outgoing import OutgoingEvent
from cj_plugin.plugins.dispatcher import HookDispatcher
from cj_plugin.plugins.manager import create_manager

__all__ = ["Events", "Outcome", "hooks_with", "message", "run"]


class Events:
    """Builds one assignment's events, each with a new id."""

    def __init__(self, assignment_id: str = "assignment") -> None:
        self.assignment_id = assignment_id
        self._id_counter = count(1)

    def event(self, event_type: str, /, **data: object) -> Event:
        """Return an event with `data`, such as `event("cj.judge-excluded", judge_id="t")`."""
        event_id = f"{self.assignment_id}-{next(self._id_counter)}"
        return make_event(event_type, self.assignment_id, event_id, "/test", **data)

    def created(self, submission_ids: Iterable[str] = (), **settings: object) -> Event:
        """Return the creation event, with `settings` and `submission_ids` that have no texts."""
        submissions = [{"submission_id": submission_id} for submission_id in submission_ids]
        return self.event("cj.assignment-created", **{"submissions": submissions, **settings})

    def judgment(self, winner: str, loser: str, judge_id: str = "judge", **fields: object) -> Event:
        """Return a judgment of `winner` over `loser`. `fields` may override its `judgment_id`."""
        data = {"judgment_id": f"j-{next(self._id_counter)}", "judge_id": judge_id, **fields}
        return self.event("cj.judgment-recorded", winner=winner, loser=loser, **data)

    def until_reliable(
        self, judge_ids: Sequence[str] = ("ann", "bo", "cy"), **settings: object
    ) -> list[Event]:
        """Return an assignment that reaches a stop: `s1` (best) to `s10`, 3 judgments per pair."""
        submission_ids = [f"s{number}" for number in range(1, 11)]
        created = self.created(submission_ids, **settings)
        pairs = [pair for pair in combinations(submission_ids, 2) for _ in range(3)]
        pairs_with_judges = zip(pairs, cycle(judge_ids))
        return [created, *(self.judgment(*pair, judge_id) for pair, judge_id in pairs_with_judges)]


class Outcome(list[OutgoingEvent]):
    """The outgoing events of a run, in order."""

    def all(self, event_type: str) -> list[Any]:
        """Return the data of each event of `event_type`: a model for `cj.`, otherwise a mapping."""
        return [event.data for event in self if event.type == event_type]

    def last(self, event_type: str = "cj.reliability-estimated") -> Any:
        """Return the data of the last event of `event_type`, or raise `LookupError`."""
        if not (payloads := self.all(event_type)):
            raise LookupError(f"no {event_type} among {sorted({event.type for event in self})}")
        return payloads[-1]

    @property
    def stop(self) -> bool:
        """Whether the last recommendation is to stop."""
        return bool(self.last().recommendation.stop)

    @property
    def reason_codes(self) -> list[str]:
        """The codes of the last recommendation's reasons to continue."""
        return [reason.code for reason in self.last().recommendation.reasons]


def message(value: object, key: bytes | None = None, **headers: bytes) -> Message:
    """Return a message with `key` and `headers`. A `value` that is not bytes is encoded as JSON."""
    if isinstance(value, Event):
        value = value.model_dump(mode="json", exclude_unset=True)
    return Message(value if isinstance(value, bytes) else to_json(value), key, headers)


def hooks_with(*plugins: object) -> HookDispatcher:
    """Return the hooks of the core and of `plugins` (modules or objects), and of no others."""
    return HookDispatcher(create_manager(*plugins))


def run(inputs: Iterable[Event | Message], *plugins: object, every: int | None = None) -> Outcome:
    """Process `inputs` with `plugins`, updating after `every` judgments and at the end."""
    return Outcome(SynchronousRunner(hooks_with(*plugins), every).run_log(inputs))
