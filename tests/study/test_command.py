import csv

import pytest
from typer.testing import CliRunner

from cj_adapters.exports import plugin as exports_plugin
from cj_plugin.cli import build_app
from cj_plugin.errors import UserError
from cj_plugin.testing import hooks_with


def run_simulate(*arguments):
    command = ["simulate", *map(str, arguments)]
    return CliRunner().invoke(build_app(), command, catch_exceptions=False)


def read_curves(output_directory):
    with (output_directory / "curves.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_real_log_produces_curves_and_plots_for_four_conditions(shared, tmp_path):
    log_path = shared / "judgments" / "Coertjens2021.csv"
    stdout = run_simulate(log_path, "--synthetic", 0.6, "--runs", 1, "--out", tmp_path).stdout
    assert "22 submissions and 202 judgments" in stdout
    assert "synthetic predictions" in stdout
    last_rows = {(row["prior"], row["start"]): row for row in read_curves(tmp_path)}
    assert len(last_rows) == 4
    row = last_rows["fixed-prior", "cold"]
    assert float(row["ssr"]) == pytest.approx(0.7925, abs=0.002)
    assert float(row["equation_7"]) < float(row["reliability"]) <= float(row["ssr"])
    for filename in "reliability.png", "scores.png":
        assert (tmp_path / filename).read_bytes().startswith(b"\x89PNG")


def test_known_truth_study_runs_each_pairing(tmp_path):
    result = run_simulate("--submissions", 12, "--most", 4, "--runs", 1, "--out", tmp_path)
    assert "All runs are cold" in result.stdout
    pairings = {row["pairing"] for row in read_curves(tmp_path)}
    assert pairings == {"random", "least-compared", "suggested"}


def test_texts_without_judgments_are_rejected(tmp_path):
    with pytest.raises(UserError, match="needs a file of judgments"):
        run_simulate("--texts", tmp_path)


def test_row_errors_and_unmatched_texts_are_reported_on_stderr(tmp_path, monkeypatch):
    # Without the scorer plugin, the command stops right after loading, and loads no model.
    monkeypatch.setattr("cj_plugin.study.command.load_plugins", lambda: hooks_with(exports_plugin))
    judgments_path, texts_path = tmp_path / "judgments.csv", tmp_path / "texts.csv"
    judgments_path.write_text("judge,winner,loser\nx,a,b\nx,a,\ny,b,a\n")
    texts_path.write_text("submission_id,text\na,One essay.\nb,Another.\nunjudged,A third.\n")
    arguments = ["simulate", str(judgments_path), "--texts", str(texts_path)]
    result = CliRunner().invoke(build_app(), arguments)
    assert "line 3, was skipped" in result.stderr
    assert "unjudged" in result.stderr
    assert "could not be scored" in str(result.exception)
