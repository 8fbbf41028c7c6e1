"""Each stage of an assignment: how it is reached, and which events it admits."""

import pytest

from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.engine import Engine
from cj_plugin.engine.lifecycle import Stage, get_stage
from cj_plugin.testing import Events, hooks_with

builder = Events()
ASSIGNMENT_ID = builder.assignment_id
CREATED, CLOSED, REOPENED, DELETED = (
    f"cj.assignment-{action}" for action in ("created", "closed", "reopened", "deleted")
)
EXCLUDED = "cj.judge-excluded"
ERASED = None

EVENT_TYPES_BY_STAGE = {
    Stage.UNCREATED: [EXCLUDED],
    Stage.OPEN: [CREATED],
    Stage.CLOSED: [CREATED, CLOSED],
    Stage.FINAL: [CREATED, CLOSED],
    Stage.DELETING: [CREATED, CLOSED, DELETED],
}


def apply_event(engine, event_type):
    changes = ChangeSet()
    engine.apply_event(builder.event(event_type, judge_id="judge"), 0, changes)
    return changes


def publish_update(engine):
    assert engine.publish_update(engine.create_update_job(ASSIGNMENT_ID, 0)(), 0, ChangeSet())


def get_current_stage(engine):
    state = engine.get_state(ASSIGNMENT_ID)
    return ERASED if state is None else get_stage(state)


def create_engine(stage):
    engine = Engine(hooks_with())
    for event_type in EVENT_TYPES_BY_STAGE[stage]:
        apply_event(engine, event_type)
    if stage is Stage.FINAL:
        publish_update(engine)
    assert get_current_stage(engine) is stage
    return engine


@pytest.mark.parametrize(
    ("stage", "event_type", "expected_stage"),
    [
        (Stage.UNCREATED, EXCLUDED, Stage.UNCREATED),
        (Stage.UNCREATED, CLOSED, Stage.UNCREATED),
        (Stage.UNCREATED, REOPENED, Stage.UNCREATED),
        (Stage.UNCREATED, CREATED, Stage.OPEN),
        (Stage.UNCREATED, DELETED, ERASED),
        (Stage.OPEN, EXCLUDED, Stage.OPEN),
        (Stage.OPEN, CREATED, Stage.OPEN),
        (Stage.OPEN, REOPENED, Stage.OPEN),
        (Stage.OPEN, CLOSED, Stage.CLOSED),
        (Stage.OPEN, DELETED, ERASED),
        (Stage.CLOSED, CLOSED, Stage.CLOSED),
        (Stage.CLOSED, REOPENED, Stage.OPEN),
        (Stage.CLOSED, DELETED, Stage.DELETING),
        (Stage.FINAL, CLOSED, Stage.FINAL),
        (Stage.FINAL, REOPENED, Stage.OPEN),
        (Stage.FINAL, DELETED, ERASED),
        (Stage.DELETING, DELETED, ERASED),
    ],
)
def test_admitted_event_leads_to_the_expected_stage(stage, event_type, expected_stage):
    engine = create_engine(stage)
    changes = apply_event(engine, event_type)
    assert (changes.applied, changes.events) == (1, [])
    assert get_current_stage(engine) is expected_stage


@pytest.mark.parametrize(
    ("stage", "event_types", "expected_reason"),
    [
        (Stage.CLOSED, [CREATED, EXCLUDED], "is closed"),
        (Stage.FINAL, [CREATED, EXCLUDED], "is closed"),
        (Stage.DELETING, [CREATED, EXCLUDED, CLOSED, REOPENED], "was deleted"),
    ],
)
def test_rejected_event_leaves_the_stage_unchanged(stage, event_types, expected_reason):
    engine = create_engine(stage)
    for event_type in event_types:
        (rejection,) = apply_event(engine, event_type).events
        assert expected_reason in rejection.data.reason
        assert get_current_stage(engine) is stage


@pytest.mark.parametrize(
    ("stage", "expected_stage"),
    [(Stage.OPEN, Stage.OPEN), (Stage.CLOSED, Stage.FINAL), (Stage.DELETING, ERASED)],
)
def test_published_update_leads_to_the_expected_stage(stage, expected_stage):
    engine = create_engine(stage)
    publish_update(engine)
    assert get_current_stage(engine) is expected_stage


def test_closing_before_creation_takes_effect_at_creation():
    engine = create_engine(Stage.UNCREATED)
    apply_event(engine, CLOSED)
    apply_event(engine, CREATED)
    assert get_current_stage(engine) is Stage.CLOSED
