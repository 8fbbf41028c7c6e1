import random
import re
import sqlite3
from contextlib import closing

import pytest

from cj_adapters.sqlite import store as store_module
from cj_adapters.sqlite.database import open_reader, prepare_database
from cj_adapters.sqlite.reads import read_outbox
from cj_adapters.sqlite.store import FINAL_RESULTS_SECONDS, Store
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.engine import Engine
from cj_plugin.errors import UserError
from cj_plugin.predictions import ScoringRequest, SubmissionText
from cj_plugin.testing import Events, hooks_with, run

RETENTION = 10**6


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "_VACUUM_BACKOFF_FACTOR", 0)
    prepare_database(tmp_path / "cj.sqlite3")
    return tmp_path / "cj.sqlite3"


def find_markers(path):
    """Return the numbers in angle brackets in all the database's files."""
    content = b"".join(file.read_bytes() for file in path.parent.iterdir())
    return set(map(int, re.findall(rb"<(\d+)>", content)))


def test_erased_texts_leave_no_trace_however_their_pages_were_rearranged(path):
    store, rng, stored = Store(path, RETENTION, False), random.Random(1), set()
    for start in range(0, 3000, 100):
        texts = {}
        for number in range(start, start + 100):
            text = SubmissionText(
                submission_id=str(number), text=f"<{number}>" * rng.randint(1, 90)
            )
            texts["a", str(number)] = ScoringRequest(assignment_id="a", texts=(text,))
        erased = rng.sample(sorted(stored), len(stored) // 4)
        stored = stored - set(erased) | set(range(start, start + 100))
        store.commit_changes(ChangeSet(), texts | {("a", str(n)): None for n in erased}, 0)
        store.erase_data(0)
        assert find_markers(path) == stored


def test_a_deleted_assignment_leaves_no_trace_once_a_reader_has_finished(path):
    store, engine, rng = Store(path, RETENTION, False), Engine(hooks_with()), random.Random(1)
    assignments = [Events(f"<{number}>") for number in range(20)]

    def commit_events(events):
        changes = ChangeSet()
        for event in events:
            engine.apply_event(event, 0, changes)
        store.commit_changes(changes, {}, 0)

    commit_events(events.created(title=events.assignment_id) for events in assignments)
    for _ in range(20):
        commit_events(
            events.event(
                "cj.submission-added",
                submission_id=rng.randrange(200),
                author_ids=[events.assignment_id * rng.randint(1, 60)],
            )
            for events in rng.choices(assignments, k=500)
        )
    with open_reader(path) as reader:
        reader.execute("SELECT * FROM progress").fetchall()
        commit_events(events.event("cj.assignment-deleted") for events in assignments[::2])
        store.erase_data(0)
    store.erase_data(0)
    assert find_markers(path) == set(range(1, 20, 2))


def test_a_deleted_assignments_events_wait_for_the_webhook_and_final_ones_for_an_hour(path):
    events, store = Events("<1>"), Store(path, RETENTION, has_webhook=True)
    inputs = [events.created("ab"), events.judgment("a", "b"), events.event("cj.assignment-closed")]
    outputs, changes = run(inputs, every=1), ChangeSet()
    Engine(hooks_with()).apply_event(events.event("cj.assignment-deleted"), 0, changes)
    changes.events += outputs
    store.commit_changes(changes, {}, 0)

    def list_remaining_ids(now):
        store.erase_data(now)
        return [entry.event_id for entry in read_outbox(path, 0).entries]

    assert list_remaining_ids(1) == [event.id for event in outputs]
    store.webhook_cursor = len(outputs)
    assert list_remaining_ids(1) == [event.id for event in outputs[-3:]]
    assert list_remaining_ids(FINAL_RESULTS_SECONDS) == []
    assert find_markers(path) == set()
    assert read_outbox(path, 0).expired_cursor == 0


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("PRAGMA user_version = 2", "schema version 2, and this release reads up to 1"),
        ("PRAGMA application_id = 0", "another program's database"),
    ],
)
def test_a_later_or_foreign_database_is_refused_unchanged(path, statement, expected):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(statement)
    content = path.read_bytes()
    with pytest.raises(UserError, match=expected):
        prepare_database(path)
    assert path.read_bytes() == content
