"""The built wheel and the tutorial plugin in a clean environment, without the scorer extra."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TUTORIAL = ROOT / "docs" / "tutorial-plugin"


@pytest.fixture(scope="module")
def run_installed(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clean")

    def run_command(*command_line, **variables):
        environment = {**os.environ, "PYTHONPATH": "", **variables}
        result = subprocess.run(
            command_line, cwd=directory, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    uv = sys.executable, "-m", "uv"
    for project in (ROOT, TUTORIAL):
        run_command(*uv, "build", "--wheel", "--out-dir", directory, project)
    run_command(*uv, "venv", "--python", sys.executable, "env")
    run_command(*uv, "pip", "install", "--python", "env", *directory.glob("*.whl"))
    executable = directory / "env" / "bin" / "cj-plugin"
    return lambda *arguments, **variables: run_command(executable, *arguments, **variables)


def test_tutorial_plugin_changes_the_recommendation(run_installed):
    def replay_messages(**variables):
        stdout = run_installed("replay", TUTORIAL / "messages.jsonl", "--every", "100", **variables)
        return [json.loads(line) for line in stdout.splitlines()]

    assert "moderation (cj-moderation 1.0.0)" in run_installed("plugins")
    assert {event["type"] for event in replay_messages(CJ_ALLOWED_PLUGINS="")} == {
        "cj.event-rejected"
    }
    recommendation = replay_messages()[0]["data"]["recommendation"]
    assert recommendation["probability"] >= 0.9
    assert (recommendation["stop"], [r["code"] for r in recommendation["reasons"]]) == (
        False,
        ["moderation"],
    )


def test_analyse_reports_a_cold_start_without_the_scorer_extra(run_installed, tmp_path):
    (tmp_path / "judgments.csv").write_text("winner,loser\na,b\n")
    (tmp_path / "texts.csv").write_text("submission_id,text\na,One.\nb,Two.\n")
    options = "--texts", tmp_path / "texts.csv", "--report", tmp_path / "report.html"
    stdout = run_installed("analyse", tmp_path / "judgments.csv", *options)
    assert "This is a cold start: the texts were not used (no scorer is installed" in stdout
    assert "This is a cold start" in (tmp_path / "report.html").read_text()
