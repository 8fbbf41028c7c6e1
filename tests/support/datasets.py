"""Tables and real judgment logs from the public data sets."""

import csv
import gzip

import numpy as np

from cj_plugin.btl.comparisons import Comparisons
from tests.conftest import SHARED


def read_shared_table(relative_path):
    """Return the rows, as dicts, of a CSV file under `SHARED`. A `.gz` file is decompressed."""
    open_file = gzip.open if relative_path.endswith(".gz") else open
    with open_file(SHARED / relative_path, "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_published_results():
    """Return each study's row of published.csv, by the name of its log."""
    return {row["log"]: row for row in read_shared_table("judgments/published.csv")}


def read_real_judgments(log_name, submission_ids=None):
    """Return a log's valid rows as `Comparisons`, and the submission ids that they index.

    If `submission_ids` is given, judgments of other submissions are omitted.
    """
    with (SHARED / "judgments" / f"{log_name}.csv").open(encoding="utf-8") as file:
        rows = [row for row in list(csv.reader(file))[1:] if "N/A" not in row and row[1] != row[2]]
    submission_ids = submission_ids or sorted({cell for row in rows for cell in row[1:]})
    indices = {submission_id: index for index, submission_id in enumerate(submission_ids)}
    rows = [row for row in rows if row[1] in indices and row[2] in indices]
    winner, loser = np.array([[indices[row[1]], indices[row[2]]] for row in rows]).T
    judge = np.unique([row[0] for row in rows], return_inverse=True)[1]
    return Comparisons(len(indices), winner, loser, np.ones(len(rows)), judge), submission_ids
