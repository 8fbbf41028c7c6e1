"""A resend of the history repairs a loss, and a stray duplicate undoes nothing."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cj_plugin.events.decoding import Origin
from cj_plugin.io.event_log import read_messages
from cj_plugin.state.records import ExclusionRecord, SubmissionRecord
from cj_plugin.testing import Events, run
from tests.support.engine_driver import EngineDriver

CASES = Path(__file__).parents[1] / "cases" / "events"
builder = Events()
CREATED = builder.created("ab")
ORIGINAL, CORRECTION = (builder.judgment(*pair, judgment_id="j") for pair in ("ab", "ba"))
CHANGES = [
    *(("cj.assignment-updated", {"title": title}) for title in "xy"),
    ("cj.assignment-updated", {"confidence": 0.8}),
    *(("cj.submission-updated", {"submission_id": "a", "mark": mark}) for mark in (1, 2)),
    ("cj.submission-updated", {"submission_id": "a", "group": "g"}),
    *((f"cj.judge-{action}", {"judge_id": "t"}) for action in ("excluded", "reinstated")),
    *(
        ("cj.judgment-recorded", {"judgment_id": "j", "judge_id": "t", "winner": w, "loser": other})
        for w, other in ("ab", "ba")
    ),
]


def summarize_state(driver):
    state = driver.state
    records = [state.get_records(each) for each in (SubmissionRecord, ExclusionRecord)]
    return state.settings, state.configuration.closed, list(state.judgments), records


def get_winner(driver):
    return driver.state.judgments.get_judgment("j").winner


def set_times(*events):
    return [
        event.model_copy(update={"time": f"2026-01-01T00:00:{second:02}Z"})
        for second, event in enumerate(events)
    ]


def test_lost_original_does_not_overwrite_its_correction():
    outputs = run(read_messages(CASES / "resend_after_gap.jsonl"), every=1)
    ranks = {row.submission_id: row.rank for row in outputs.last("cj.scores-updated").scores}
    assert ranks["y"] < ranks["x"]
    assert (outputs.last().judgments, outputs.all("cj.event-rejected")) == (1, [])


def test_events_rejected_while_closed_are_rejected_again_after_reopening():
    rejections = run(read_messages(CASES / "resend_after_reopen.jsonl")).all("cj.event-rejected")
    assert [(r.line, r.id) for r in rejections] == [(3, "2"), (4, "5"), (6, "2"), (7, "5")]
    assert all("closed" in r.reason and "new id" in r.reason for r in rejections)


@given(
    st.lists(st.tuples(st.sampled_from(CHANGES), st.booleans()), max_size=12),
    st.integers(0, 12),
    st.booleans(),
)
def test_resend_gives_the_state_of_the_whole_history(steps, interrupted_at, has_times):
    history = [CREATED, *(builder.event(event_type, **data) for (event_type, data), _ in steps)]
    history = set_times(*history) if has_times else history
    received = [e for e, (_, is_lost) in zip(history[1:], steps, strict=True) if not is_lost]
    driver = EngineDriver().apply_events(history[0], *received, *history[:interrupted_at])
    for event in history:
        driver.restart_engine().apply_events(event)
    assert summarize_state(driver) == summarize_state(EngineDriver().apply_events(*history))
    assert (driver.changes.applied, driver.rejections) == (len(history), [])


def test_resend_after_a_lost_creation_restores_the_correction():
    driver = EngineDriver().apply_events(CORRECTION)
    driver.engine.report_orphans(0, driver.changes, Origin(), at_once=True)
    assert get_winner(driver.apply_events(CREATED, ORIGINAL, CORRECTION)) == "b"


def test_lost_closing_does_not_undo_its_reopening():
    closed, reopened = (builder.event(f"cj.assignment-{each}") for each in ("closed", "reopened"))
    driver = EngineDriver().apply_events(CREATED, reopened, CREATED, closed, reopened)
    assert not driver.state.configuration.closed


TIMED = set_times(CREATED, ORIGINAL, CORRECTION)


@pytest.mark.parametrize(
    "events",
    [
        [CREATED, CREATED, ORIGINAL, CORRECTION, ORIGINAL],
        [CREATED, ORIGINAL, CORRECTION, CREATED, ORIGINAL],
        [CREATED, ORIGINAL, CREATED, ORIGINAL, CORRECTION, ORIGINAL],
        [CREATED, ORIGINAL, CREATED, CORRECTION, ORIGINAL, CORRECTION],
        [ORIGINAL, CREATED, CORRECTION, ORIGINAL],
        [TIMED[index] for index in (0, 1, 0, 2, 1)],
    ],
)
def test_duplicate_of_an_original_does_not_undo_its_correction(events):
    assert get_winner(EngineDriver().apply_events(*events)) == "b"
