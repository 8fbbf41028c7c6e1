import os
from concurrent.futures import ThreadPoolExecutor

from tests.broker import download_jars

SLOW_MAVEN = """#!/bin/sh
for argument; do directory=${argument#-DoutputDirectory=}; done
mkdir "$directory" && sleep 0.2 && touch "$directory/kafka.jar" && echo run >> "$0.log"
"""


def test_concurrent_callers_share_one_download(tmp_path, monkeypatch):
    (tmp_path / "mvn").write_text(SLOW_MAVEN)
    (tmp_path / "mvn").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    directory = tmp_path / "cache" / "kafka"

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(download_jars, [directory] * 3))

    assert [path.name for path in directory.iterdir()] == ["kafka.jar"]
    assert (tmp_path / "mvn.log").read_text() == "run\n"
