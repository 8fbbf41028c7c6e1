"""Mutates the table and document cases, and reports any exception other than `UserError`.

Run `python -m tests.benchmarks.fuzz_readers [SECONDS] [SEED]`.
"""

import io
import random
import sys
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from pathlib import Path

from cj_adapters.exports.vocabulary import ROLES
from cj_plugin.errors import UserError
from cj_plugin.io.documents.extraction import extract_text
from cj_plugin.plugins.dispatcher import HookError
from tests.support.documents import FULL_PAGE_IMAGE, build_pdf, show_text
from tests.support.inputs import CASES, load_file

CELLS = [
    *(header for headers in ROLES.values() for header in headers[:2]),
    *("id", "name", "mark", "group", "text", "0", "1", "2", "-1", "0.5", "1,5", "1e99", "1e999"),
    *("99999999999", "75%", "7/10", "²", "٣", "tie"),
    *("", "", " ", '"', "\n", ";", "\t", "\0", "\ufeff", "N/A", "TRUE", "1 min", "s1", "x" * 300),
]
SUBMISSION_TABLES = {
    "marks": b"Nr;Leerling;Punt\n1;s1;7,5\n2;s2;6\n3;s3;absent\n",
    "groups": b"submission_id,group\ns1,4A\ns2,4B\n",
    "predictions": b"submission_id,model,length\ns1,0.5,\ns2,-1,200\n",
    "texts": b'submission_id,text\ns1,"One, two"\ns2,Three\n',
}


def mutate_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(data) + 1)
        other = rng.randrange(len(data) + 1)
        replacements = rng.randbytes(1), b"", rng.choice(CELLS).encode(), data[other : other + 30]
        data[start : start + rng.choice((0, 1, 1, 8))] = rng.choice(replacements)
    return bytes(data)


def mutate_cells(rng, data):
    rows = [line.split(",") for line in data.decode("latin-1").replace(";", ",").splitlines()[:12]]
    for _ in range(rng.randint(1, 3)):
        if rng.random() < 0.4:
            values = rng.sample(CELLS, 2)
            rows = [[*rows[0], rng.choice(CELLS)], *([*r, rng.choice(values)] for r in rows[1:])]
        else:
            row = rng.choice([rows[0], *rows])
            row[rng.randrange(len(row))] = rng.choice(CELLS)
    return "\n".join(map(",".join, rows[: rng.choice((1, 2, 12, 12, 12))])).encode()


def mutate_archive(rng, data):
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(output, "w") as target:
        names = source.namelist()
        main_parts = [name for name in names if "sheet1" in name or "document.xml" in name]
        mutated_name = rng.choice(names + main_parts * len(names))
        for name in names:
            content = source.read(name)
            target.writestr(name, mutate_bytes(rng, content) if name == mutated_name else content)
    return output.getvalue()


def run_trial(rng, seeds, path):
    """Read one mutant of one of `seeds`, which are pairs of an input type and a file's content."""
    input_type, data = rng.choice(seeds)
    mutations = [mutate_bytes]
    if data.startswith(b"PK"):
        mutations += [mutate_archive] * 2
    elif input_type != ".pdf":
        mutations += [mutate_cells] * 2
    data = rng.choice(mutations)(rng, data)
    path.write_bytes(data)
    if input_type.startswith("."):
        extract_text(data, input_type)
    elif input_type == "judgments":
        headers = data.decode("latin-1").partition("\n")[0].split(",")
        roles = rng.sample([*ROLES, "ignore"], rng.choice((0, 0, 1, 2)))
        columns = [f"{role}={rng.choice([*headers, ''])}" for role in roles]
        load_file(path, column=columns)
    else:
        load_file(CASES / "tables" / "judgments.csv", **{input_type: path})


def main(seconds=600, seed=0):
    pdf = build_pdf(
        f"{show_text('Seen')} {show_text('Unseen', '1 g')} /Form Do 0 0 9 9 re f",
        f"{FULL_PAGE_IMAGE} {show_text('Recognised', '3 Tr')}",
        form_content=show_text("In a form"),
    )
    seeds = [
        *(
            ("marks" if path.name.startswith("marks") else "judgments", path.read_bytes())
            for path in sorted((CASES / "tables").iterdir())
        ),
        *((".docx", path.read_bytes()) for path in sorted((CASES / "documents").iterdir())),
        *list(SUBMISSION_TABLES.items()) * 3,
        *[(".pdf", pdf)] * 4,
        (".txt", "Eén twee".encode("cp1252")),
    ]
    rng, outcomes, failures = random.Random(seed), Counter(), Counter()
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as directory:
        while time.monotonic() < deadline:
            try:
                run_trial(rng, seeds, Path(directory, "input"))
                outcomes["read"] += 1
            except Exception as error:
                # The dispatcher turns a reader's crash into a `HookError`.
                if isinstance(error, UserError) and not isinstance(error, HookError):
                    outcomes["refused"] += 1
                    continue
                frame = traceback.extract_tb(error.__traceback__)[-1]
                failures[frame.filename, frame.lineno, str(error)[:200]] += 1
                if failures.total() < 20:
                    print(traceback.format_exc(), flush=True)
    print(f"{dict(outcomes)} in {time.process_time():.0f} CPU seconds; failures: {dict(failures)}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
