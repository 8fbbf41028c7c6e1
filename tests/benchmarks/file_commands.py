"""The commands that need no broker, as a user runs them: a new process each time.

Compiled samplers are cached. Embeddings and translations are not.
Give words as arguments to run only the lines that contain one of them.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cj_plugin.btl.hmc.compilation import get_cache_directory
from cj_plugin.io.table_writer import format_csv
from tests.benchmarks.common import print_table
from tests.conftest import SHARED
from tests.support.deployment import COMMAND
from tests.support.scored_essays import ASAP, load_essays

RUN_COUNT = 3
SINGLE_RUN_THRESHOLD_SECONDS = 12
"""A command that takes longer is timed once."""
CLASS, NATIONAL = "judgments/Coertjens2015_stress.csv", "judgments/Ofqual2015.csv"
COMMAND_LINES = (
    "--help",
    f"analyse {CLASS}",
    f"analyse {CLASS} --report report.html",
    "analyse exports/comproved.xlsx",
    "analyse exports/comproved.xlsx --marks marks.csv --locale nl --report report.html "
    "--scores scores.xlsx --student-pages pages",
    "explain exports/moodle.csv 43",
    "replay class.jsonl",
    f"analyse {NATIONAL}",
    f"analyse {NATIONAL} --report report.html",
    f"convert {NATIONAL}",
    "replay national.jsonl --every 5000",
    "schemas out",
    "demo",
    "score class.csv",
    "score year.csv",
    "analyse demo/judgments.csv --texts demo/essays.csv",
    "simulate --submissions 35 --synthetic 0.6 --runs 1",
    "simulate --submissions 300 --synthetic 0.6 --runs 1 --most 8",
    "train class.csv --out scorer --replace",
    "train year.csv --out scorer --replace",
    "evaluate class.csv",
    "augment class.csv --limit 4 --language en --pivot de --translator google/flan-t5-small",
)


def run_command(line, directory):
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"CJ_SCORING__CACHE": cache}
        command = [COMMAND, *line.split()]
        return subprocess.run(
            command, cwd=directory, env=environment, check=True, capture_output=True
        )


def time_command(line, directory):
    start = time.perf_counter()
    run_command(line, directory)
    return time.perf_counter() - start


def measure_row(line, directory):
    compiled = set(get_cache_directory().glob("traced/*"))
    times = [time_command(line, directory)]
    if compiled != set(get_cache_directory().glob("traced/*")):
        times = [time_command(line, directory)]
    times += (
        time_command(line, directory)
        for _ in range(RUN_COUNT - 1 if times[0] < SINGLE_RUN_THRESHOLD_SECONDS else 0)
    )
    return f"`{line}`", f"{statistics.median(times):.2f}", ", ".join(f"{t:.2f}" for t in times)


def prepare_inputs(directory):
    for part in ("judgments", "exports"):
        (directory / part).symlink_to(SHARED / part)
    marks = [("name", "mark"), ("Person 002", 6.5), ("Person 005", 4.5), ("Person 006", 8)]
    (directory / "marks.csv").write_text(format_csv(marks))
    for name, export in ("class", CLASS), ("national", NATIONAL):
        (directory / f"{name}.jsonl").write_bytes(
            run_command(f"convert {export}", directory).stdout
        )
    for name, essay_count in ("class", 30), ("year", 300):
        rows = [(e.submission_id, e.text, e.score) for e in load_essays([ASAP[6]], essay_count)]
        text = format_csv([("submission_id", "text", "score"), *rows])
        (directory / f"{name}.csv").write_text(text, "utf-8", newline="")
    run_command("demo --files demo", directory)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        prepare_inputs(Path(name))
        selected_lines = (
            line for line in COMMAND_LINES if any(word in line for word in sys.argv[1:] or [""])
        )
        print_table(
            ["`cj-plugin`", "Median (s)", "Runs"],
            (measure_row(line, Path(name)) for line in selected_lines),
        )
