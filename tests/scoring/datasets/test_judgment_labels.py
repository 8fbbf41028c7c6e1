import json
import random

from cj_plugin.scoring.datasets.loading import read_essays
from cj_plugin.scoring.metrics import (
    compute_correlation_metric,
)
from cj_plugin.scoring.options import DatasetOptions
from tests.support.synthetic_essays import generate_essay_rows, write_table


def test_judgments_become_scores_with_a_reliability(tmp_path):
    rows = list(generate_essay_rows(20))
    rng = random.Random(0)
    pairs = [rng.sample(rows, 2) for _ in range(200)]
    pairs = [sorted(pair, key=lambda row: row["score"] + rng.gauss(0, 0.7)) for pair in pairs]
    judgments = [
        {"judge": f"j{i % 5}", "winner": better["submission_id"], "loser": worse["submission_id"]}
        for i, (worse, better) in enumerate(pairs)
    ]
    submissions = [
        {"submission_id": row["submission_id"], "text": row["text"], "initial_score": -row["score"]}
        for row in rows
    ]
    events = [
        ("assignment-created", {"language": "nl", "prompt": "Why?", "submissions": submissions}),
        *(
            ("judgment-recorded", {"judgment_id": i, "judge_id": 1} | j)
            for i, j in enumerate(judgments)
        ),
        ("submission-withdrawn", {"submission_id": "first-0"}),
        ("assignment-closed", {}),
        ("submission-withdrawn", {"submission_id": "first-1"}),
    ]
    envelope = {"specversion": "1.0", "source": "/p", "subject": "logged"}
    lines = (envelope | {"id": i, "type": f"cj.{t}", "data": d} for i, (t, d) in enumerate(events))
    lines = list(lines)
    deletion = lines[-1] | {"id": "last", "type": "cj.assignment-deleted", "data": {}}
    lines += [line | {"subject": "deleted"} for line in (*lines, deletion)]
    log = tmp_path / "events.jsonl"
    log.write_text("\n".join(["not json", *map(json.dumps, lines)]))
    export = write_table(tmp_path / "export.csv", judgments)
    essays = read_essays(
        DatasetOptions([log], [export], [write_table(tmp_path / "texts.csv", rows)])
    )

    assert {essay.assignment for essay in essays} == {"logged", "export"}
    truth = {row["submission_id"]: row["score"] for row in rows}
    for name, expected_count in ("logged", 18), ("export", 20):
        assignment_essays = [essay for essay in essays if essay.assignment == name]
        assert len(assignment_essays) == expected_count
        assert (
            compute_correlation_metric(
                [e.score for e in assignment_essays],
                [truth[e.submission_id] for e in assignment_essays],
            )
            > 0.7
        )
        assert 0.6 < assignment_essays[0].reliability < 0.97
    assert (essays[0].language, essays[0].prompt) == ("nl", "Why?")
