"""Measures how quickly `convert` handles oversized files, with its address space capped at 1 GB.

Run `python -m tests.benchmarks.input_limits [NAME...]`.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from tests.support.documents import build_pdf
from tests.support.inputs import CASES

MEMORY_CAP_BYTES = 10**9
HEADER = b"judge,winner,loser\n"


def write_sparse_file(path):
    with path.open("wb") as file:
        file.truncate(600 * 2**20)


def write_with_insertion(path, source, member, marker, content):
    """Copy the archive `source` to `path`, with `content` before `marker` in `member`."""
    with (
        zipfile.ZipFile(source) as old,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            data = old.read(name)
            new.writestr(name, data.replace(marker, content + marker) if name == member else data)


def write_styled_rows(path):
    row = b'<row r="%d"><c r="A%d" s="0"/><c r="B%d" s="0"/><c r="C%d" s="0"/></row>'
    rows = b"".join(row % ((line,) * 4) for line in range(8, 1_000_008))
    source = CASES / "tables" / "merged_judge.xlsx"
    write_with_insertion(path, source, "xl/worksheets/sheet1.xml", b"</sheetData>", rows)


def write_long_docx(path):
    source, paragraphs = CASES / "documents" / "s2.docx", b"<w:p/>" * 5_000_000
    write_with_insertion(path, source, "word/document.xml", b"<w:sectPr", paragraphs)


WRITERS = {
    "rows.csv": lambda path: path.write_bytes(HEADER + b"j,a,b\n" * 5_100_000),
    "bytes.csv": write_sparse_file,
    "columns.csv": lambda path: path.write_bytes(HEADER + b"a," * 20_000_000),
    "counts.csv": lambda path: path.write_text("winner,loser,count\na,b,999999999\n"),
    "submissions.csv": lambda path: path.write_bytes(
        HEADER + b"".join(b"j,a%d,b%d\n" % (index, index) for index in range(100_001))
    ),
    "lines.jsonl": lambda path: path.write_bytes(b"{}\n" * 5_100_000),
    "styled.xlsx": write_styled_rows,
    "texts/s1.docx": write_long_docx,
    "texts/s1.pdf": lambda path: path.write_bytes(build_pdf("0 0 m " * 1_000_000)),
    "texts/s1.txt": lambda path: path.write_bytes(b"word\n" * 1_000_000),
}


def main(names):
    for name in names or WRITERS:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, name)
            path.parent.mkdir(exist_ok=True)
            WRITERS[name](path)
            texts = [CASES / "tables" / "judgments.csv", "--texts", path.parent]
            started_at = time.monotonic()
            with subprocess.Popen(
                [sys.executable, "-m", "cj_plugin", "convert", *(texts if "/" in name else [path])],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES,) * 2),
            ) as process:
                message = process.stderr.read().replace(f"{directory}/", "").strip()
                _, status, usage = os.wait4(process.pid, 0)
            print(
                f"{name}: exit {os.waitstatus_to_exitcode(status)}, "
                f"{time.monotonic() - started_at:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} "
                f"CPU s, {usage.ru_maxrss // 1024} MB: {message[-150:]}",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
