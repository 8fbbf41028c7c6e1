import csv
import json
import sys
from itertools import combinations
from typing import NamedTuple

import pytest
import structlog

from cj_plugin import cli


class CommandResult(NamedTuple):
    """The exit code and the captured output of one command."""

    code: int
    out: str
    err: str

    def get_events(self, event_type):
        events = map(json.loads, self.out.splitlines())
        return [event for event in events if event["type"] == f"cj.{event_type}"]

    def get_payloads(self, event_type):
        return [event["data"] for event in self.get_events(event_type)]

    @property
    def scores(self):
        parts = self.get_payloads("scores-updated")
        return {score["submission_id"]: score for part in parts for score in part["scores"]}


@pytest.fixture
def cj(monkeypatch, capsys, tmp_path):
    """Return a function that runs `cj-plugin` in `tmp_path`, in-process to share compiled code."""

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["cj-plugin", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        return CommandResult(exit_info.value.code, *capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    yield run_command
    structlog.reset_defaults()


@pytest.fixture
def write_judgments(tmp_path):
    """Return a function that writes a CSV with each pair judged 3 times; the earlier id wins."""

    def write_table(submission_ids="abcdefghij", file_name="class.csv", extra_rows=()):
        rows = [
            (judge, *pair) for judge in ("x", "y", "z") for pair in combinations(submission_ids, 2)
        ]
        with (tmp_path / file_name).open("w", newline="") as file:
            csv.writer(file).writerows([("judge", "winner", "loser"), *rows, *extra_rows])
        return file_name

    return write_table
