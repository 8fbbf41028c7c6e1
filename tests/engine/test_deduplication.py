"""Reused ids, and judgments that are both back-filled and sent live."""

import json

import pytest

from cj_plugin.testing import Events, hooks_with, message, run
from tests.support.engine_driver import ASSIGNMENT_ID, EngineDriver

builder = Events()
CREATED = builder.created("abc")
JUDGMENT = builder.judgment("a", "b", judgment_id="j", seconds=3)
ORIGINALS = [
    JUDGMENT,
    builder.event("cj.pairs-requested", judge_id="t", count=1),
    builder.event("cj.submission-updated", submission_id="a", mark=7),
    builder.event("cj.judge-excluded", judge_id="t"),
]
OTHER_CONTENT = [
    builder.judgment("b", "a", judgment_id="j", seconds=3),
    builder.event("cj.pairs-requested", judge_id="t", count=2),
    builder.event("cj.submission-updated", submission_id="a", mark=7, text=None),
    builder.event("cj.judge-reinstated", judge_id="t"),
    builder.event("cj.assignment-deleted"),
]


@pytest.mark.parametrize("original", ORIGINALS, ids=lambda event: event.type)
@pytest.mark.parametrize("other", OTHER_CONTENT, ids=lambda event: event.type)
def test_id_that_is_reused_for_other_content_is_rejected_after_a_restart(original, other):
    driver = EngineDriver().apply_events(CREATED, original).restart_engine()
    stored = driver.encode_state()
    driver.apply_events(other.model_copy(update={"id": original.id}), original)
    assert [(r.id, r.field, r.applied) for r in driver.rejections] == [(original.id, "id", False)]
    assert (driver.changes.repeated, driver.encode_state()) == (1, stored)


def test_superseded_judgment_keeps_its_content_hash():
    driver = EngineDriver().apply_events(CREATED, JUDGMENT, OTHER_CONTENT[0]).restart_engine()
    driver.apply_events(JUDGMENT, builder.judgment("a", "c").model_copy(update={"id": JUDGMENT.id}))
    assert (driver.changes.repeated, len(driver.rejections)) == (1, 1)


def test_duplicate_may_differ_in_time_field_order_number_format_and_unknown_fields():
    messages = []
    for event in CREATED, *ORIGINALS:
        raw = json.loads(message(event).value.replace(b".0,", b",").replace(b".0}", b"}"))
        data = dict(reversed(raw["data"].items()), attempt=2)
        messages += event, message(raw | {"data": data, "time": "2026-01-01T00:00:00Z"})
    assert run(messages).all("cj.event-rejected") == []


def convert_rows(cj, tmp_path, rows):
    (tmp_path / "export.csv").write_text("judge,winner,loser\n" + "\n".join(rows))
    lines = cj("convert", "export.csv", "--subject", ASSIGNMENT_ID).out.splitlines()
    hooks = hooks_with()
    return [event for line in lines for event in hooks.decode_event(message(line.encode()))]


@pytest.mark.parametrize("is_live_first", [False, True])
def test_judgment_that_is_back_filled_and_sent_live_counts_once(cj, tmp_path, is_live_first):
    backfill = convert_rows(cj, tmp_path, ["t,a,b", "t,a,b", "t,b,c", "t,a,c"])
    live = [
        CREATED,
        builder.judgment("a", "b", "t"),
        builder.judgment("b", "c", "t", judgment_id="corrected"),
        builder.judgment("a", "c", "t", judgment_id="retracted"),
        builder.judgment("a", "c", "t"),
        builder.judgment("a", "b", "another judge"),
    ]
    first, second = (live, backfill) if is_live_first else (backfill, live)
    driver = EngineDriver().apply_events(*first)
    for event in second:
        driver.restart_engine().apply_events(event)
    driver.apply_events(
        builder.judgment("c", "b", "t", judgment_id="corrected"),
        builder.event("cj.judgment-retracted", judgment_id="retracted"),
    )
    snapshot = driver.restart_engine().take_snapshot()
    assert snapshot.comparisons.wins.tolist() == [4, 0, 1]
    assert snapshot.uncounted_judgments == {"duplicate": 3, "retracted": 1}
