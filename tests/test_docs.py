"""The demo, and the manual's `sh` examples, each run as it is written."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from cj_plugin import hookspecs
from cj_plugin.events import incoming, outgoing
from cj_plugin.policies import stopping

DOCS = Path(__file__).parents[1] / "docs"


def extract_commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    return re.findall(r"cat .*?\nEND|[^\n]+", "".join(blocks), re.DOTALL)


def test_demo_stops_with_warm_start_and_examples_run_on_its_files(cj, tmp_path):
    outputs = {}
    pages = "analyse.md", "inputs.md", "integration.md"
    for line in dict.fromkeys(line for page in pages for line in extract_commands(page)):
        if not line.startswith("cj-plugin "):
            subprocess.run(line, shell=True, check=True, cwd=tmp_path)
            continue
        command, _, target = line.partition(" > ")
        result = cj(*shlex.split(command)[1:])
        assert result.code == 0, (line, result.err)
        assert "event-rejected" not in result.out
        outputs.setdefault(line.split()[1], result.out)
        if target:
            (tmp_path / target).write_text(result.out)

    demo = outputs["demo"]
    reliabilities = [float(value) for value in re.findall(r"(?m)^ +\d+  (\d\.\d\d) ", demo)]
    assert reliabilities[0] < 0.5 < 0.8 < reliabilities[-1]
    assert "the judges are simulated" in demo
    assert "The judges can stop." in demo
    assert "with the texts of 30 of 30 submissions" in demo
    assert "moved it" in outputs["explain"]
    assert "Text against judges" in (tmp_path / "report.html").read_text()


def test_tutorial_quotes_current_plugin_source():
    (quoted,) = re.findall(r"```python\n(.*?)```", (DOCS / "plugins.md").read_text(), re.DOTALL)
    assert quoted in (DOCS / "tutorial-plugin" / "cj_moderation.py").read_text()


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("plugins.md", [name for name in vars(hookspecs) if name.startswith("cj_")]),
        ("events.md", [*incoming.EVENT_TYPES, *outgoing.PAYLOAD_TYPES]),
        ("events.md", [*incoming.Settings.model_fields, *outgoing.Score.model_fields]),
        ("events.md", re.findall(r'code="(.*?)"', Path(stopping.__file__).read_text())),
    ],
    ids=["hooks", "types", "fields", "reasons"],
)
def test_reference_documents_every_public_name(page, names):
    assert [name for name in names if f"`{name}" not in (DOCS / page).read_text()] == []
