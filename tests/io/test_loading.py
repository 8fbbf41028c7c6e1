import io
import sys

import pandas as pd
import pytest

from cj_plugin import cli, limits
from cj_plugin.errors import UserError
from cj_plugin.events.decoding import make_event
from cj_plugin.io.event_log import format_event_line
from cj_plugin.io.frames import load_tables
from tests.support.inputs import CASES, HOOKS, list_judgments, list_submissions, load_file

JUDGMENTS = CASES / "tables" / "judgments.csv"


@pytest.fixture
def write_log(tmp_path):
    """Return a function that writes the events of `JUDGMENTS`, followed by (type, data) pairs."""

    def write_events(*extra_events):
        events = load_file(JUDGMENTS).events + [
            make_event(f"cj.{event_type}", "judgments", str(index), "/test", **data)
            for index, (event_type, data) in enumerate(extra_events)
        ]
        (tmp_path / "log.jsonl").write_text("".join(map(format_event_line, events)))
        return tmp_path / "log.jsonl"

    return write_events


def test_options_hold_against_later_events_in_a_log(write_log):
    log = write_log(
        ("judge-reinstated", {"judge_id": "Bob Jones"}),
        ("submission-updated", {"submission_id": "s1", "mark": 1}),
    )
    marks = CASES / "tables" / "marks_percent.csv"
    events = load_file(log, exclude_judge=["Bob Jones"], marks=marks).events
    assert [e.type for e in events if e.type.startswith("cj.judge-")] == ["cj.judge-excluded"]
    assert events[-1].data.mark == 75


@pytest.mark.parametrize("is_log", [False, True])
@pytest.mark.parametrize(
    ("limit", "message"), [("FILE_LINES", "3 lines"), ("SUBMISSIONS", "3 submissions")]
)
def test_file_past_a_limit_is_refused_whole(write_log, monkeypatch, is_log, limit, message):
    path = write_log() if is_log else JUDGMENTS
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(UserError, match=f"more than the limit of {message}"):
        load_file(path)


def test_data_frames_and_mappings_load_like_files():
    texts = {"s1": 'Eén, "twee"\ndrie'}
    marks = [{"id": "s1", "mark": 7.5}, {"id": "s2", "mark": 6}, {"id": "s3", "mark": None}]
    loaded = load_tables(HOOKS, pd.read_csv(JUDGMENTS), texts=texts, marks=marks)
    assert list_judgments(loaded) == list_judgments(load_file(JUDGMENTS))
    submission = list_submissions(loaded)["s1"]
    assert (submission.text, submission.mark) == (texts["s1"], 7.5)
    assert loaded.notes[0].startswith("Columns read from judgments:")


def test_output_escapes_what_the_console_lacks(monkeypatch, tmp_path):
    (tmp_path / "t.csv").write_text("winner,loser,Dvořák\na,b,\n", encoding="utf-8")
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stderr", console)
    monkeypatch.setattr("cj_plugin.runtime.logs.configure_logging", lambda: None)
    monkeypatch.setattr(sys, "argv", ["cj-plugin", "convert", str(tmp_path / "t.csv")])
    with pytest.raises(SystemExit, match="0"):
        cli.main()
    assert "Dvo\\u0159ák".encode("cp1252") in console.buffer.getvalue()
