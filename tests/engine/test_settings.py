"""Commands read the `CJ_ENGINE__` variables. The engine and the plugin test utilities do not."""

import pytest

from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.engine import Engine
from cj_plugin.engine.settings import load_engine_settings
from cj_plugin.errors import UserError
from cj_plugin.testing import Events, hooks_with, message, run

builder = Events()
# One second passes after a judgment of a missing submission.
EVENTS = [
    event.model_copy(update={"time": f"2026-01-01T00:00:0{second}Z"})
    for second, event in enumerate(
        [builder.created("ab"), builder.judgment("a", "missing"), builder.judgment("a", "b")]
    )
]


@pytest.fixture(autouse=True)
def short_pending_timeout(monkeypatch):
    monkeypatch.setenv("CJ_ENGINE__PENDING_TIMEOUT", "0.5")


def test_engine_ignores_the_environment():
    engine, changes = Engine(hooks_with()), ChangeSet()
    engine.apply_event(EVENTS[0], 0, changes)
    assert engine.take_snapshot(builder.assignment_id, 0).timing.pending_deadline == 600


def test_testing_run_ignores_the_environment():
    assert "events-pending" in run(EVENTS).reason_codes


def test_replay_command_reads_the_environment(cj, tmp_path):
    (tmp_path / "events.jsonl").write_bytes(b"\n".join(message(event).value for event in EVENTS))
    estimate = cj("replay", "events.jsonl").get_payloads("reliability-estimated")[-1]
    assert estimate["pending"] == 1
    reason_codes = [reason["code"] for reason in estimate["recommendation"]["reasons"]]
    assert "events-pending" not in reason_codes


def test_misspelt_variable_is_an_error(monkeypatch):
    monkeypatch.setenv("CJ_ENGINE__PENDING_TIMOUT", "5")
    with pytest.raises(UserError, match="CJ_ENGINE__PENDING_TIMOUT is not a setting"):
        load_engine_settings()
