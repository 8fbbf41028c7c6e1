from collections import Counter
from itertools import combinations

import pytest

from cj_plugin.scoring.datasets.augmentation import select_essays
from cj_plugin.scoring.finetuned import training
from tests.support.scored_essays import load_essays
from tests.support.synthetic_essays import generate_essay_rows, write_table


@pytest.mark.parametrize(("set_number", "added_count"), [(1, 92), (3, 39), (5, 24), (6, 44)])
def test_selected_counts_match_table_6_of_the_paper(shared, set_number, added_count):
    assert (
        len(select_essays(load_essays([shared / "asap" / f"set{set_number}.tsv"]), seed=0))
        == added_count
    )


def test_a_balanced_set_gains_a_fifth_at_every_score(shared):
    essays = load_essays([shared / "asap" / "set4.tsv"])
    added_count = Counter(essay.score for essay in select_essays(essays, seed=0))
    assert added_count == {score: n // 5 for score, n in Counter(e.score for e in essays).items()}


def test_augment_takes_its_scores_from_an_export(run_command, tmp_path):
    rows = list(generate_essay_rows(8))
    ids = [row["submission_id"] for row in rows]
    judgments = [{"winner": better, "loser": worse} for worse, better in combinations(ids, 2)]
    export = write_table(tmp_path / "export.csv", judgments)
    texts = write_table(tmp_path / "texts.csv", rows)

    output_rows = run_command(
        "augment", "--judgments", export, "--texts", texts, "--method", "duplicate"
    )
    output_rows.sort(key=lambda row: float(row["score"]))
    assert [row["submission_id"] for row in output_rows] == [name for name in ids for _ in range(2)]


@pytest.mark.parametrize("is_preaugmented", [False, True])
def test_copies_are_added_only_to_the_training_set(
    run_command, tiny_models, tmp_path, monkeypatch, is_preaugmented
):
    table = write_table(tmp_path / "essays.csv", generate_essay_rows(20))
    options = ["--augment", "duplicate"]
    if is_preaugmented:
        table, options = (
            write_table(table, run_command("augment", table, "--method", "duplicate")),
            [],
        )
    recorded, fine_tune_model = {}, training.fine_tune_model

    def record_split(recipe, train_set, validation, *rest):
        recorded.update(
            train_ids=Counter(essay.submission_id for essay in train_set), validation=validation
        )
        return fine_tune_model(recipe, train_set, validation, *rest)

    monkeypatch.setattr(training, "fine_tune_model", record_split)
    options += ["--recipe", "gunduz", "--model", tiny_models["gpt2"], "--set", "epochs=1"]
    rows = run_command("train", table, "--out", tmp_path / "out", *options)
    assert list(recorded["train_ids"].values()) == [2] * 12
    assert (
        not {essay.submission_id for essay in recorded["validation"]} & recorded["train_ids"].keys()
    )
    assert len(recorded["validation"]) == int(rows[0]["essays"]) == 4
