"""The commands of docs/groups.md, run as they are written."""

import re
import shlex
import shutil
import subprocess

import pytest

from tests.test_docs import DOCS, extract_commands

TRUE_DIFFERENCE = 1


def parse_group_lines(text):
    """Return the year, mean, lower end and upper end of each group in `text`."""
    pattern = r"- (\d{4}): (\S+) \(90% interval (\S+) to (\S+)\)"
    return [tuple(map(float, match)) for match in re.findall(pattern, text)]


def test_example_gives_the_quoted_means_and_no_stop_without_links(cj, tmp_path):
    shutil.copytree(DOCS / "groups-example", tmp_path, dirs_exist_ok=True)
    summaries = []
    for line in extract_commands("groups.md"):
        if line.startswith("cj-plugin "):
            summaries.append(cj(*shlex.split(line)[1:]).out)
        else:
            subprocess.run(line, shell=True, check=True, cwd=tmp_path)
    anchored, separate, linked = summaries

    quoted = parse_group_lines((DOCS / "groups.md").read_text())
    assert parse_group_lines(anchored + linked) == [pytest.approx(row, abs=0.1) for row in quoted]
    for _, _, low, high in parse_group_lines(linked):
        assert min(abs(low), abs(high)) < TRUE_DIFFERENCE / 2 < max(abs(low), abs(high))
    assert "can stop" not in separate
    assert "more are needed between submissions of different groups" in separate
    assert "Do not compare scores across groups yet" in separate
    assert "Do not compare" not in linked
    assert "<h2>Groups</h2>" in (tmp_path / "anchored.html").read_text()
