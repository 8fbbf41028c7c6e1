import random
import shutil

import pytest
import safetensors.numpy

from cj_plugin.errors import UserError
from cj_plugin.scoring.backend import devices
from cj_plugin.scoring.card import read_card
from tests.support.synthetic_essays import generate_essay_rows, get_metric, write_table


def test_assignments_on_different_scales_train_one_scorer(
    run_training, run_command, training_table, unseen_table, tmp_path
):
    other = write_table(tmp_path / "other.csv", generate_essay_rows(60, 1, "other", scale=250))
    directory, _ = run_training(training_table, other, "--language", "en")
    assert sorted(path.name for path in directory.iterdir()) == ["card.json", "head.safetensors"]
    card = read_card(directory)
    assert [(summary.assignment, summary.essay_count) for summary in card.data] == [
        ("first", 120),
        ("other", 60),
    ]
    assert "teacher" not in (directory / "card.json").read_text()
    rows = run_command("evaluate", unseen_table, training_table, "--scorer", directory)
    rows_by_key = {(row["scorer"], row["assignment"]): row for row in rows}
    assert float(rows_by_key[str(directory), "new"]["squared_correlation"]) > 0.6
    assert float(rows_by_key["length only", "new"]["squared_correlation"]) < 0.1
    assert [rows_by_key[str(directory), name]["seen_in_training"] for name in ("new", "first")] == [
        "no",
        "yes",
    ]


def test_card_metrics_are_out_of_sample(run_training, tmp_path):
    rows = list(generate_essay_rows(80))
    for row in rows:
        row["score"] = random.Random(row["text"]).randrange(4)
    _, output_rows = run_training(
        write_table(tmp_path / "noise.csv", rows), "--augment", "duplicate"
    )
    assert get_metric(output_rows) < 0.1


def test_evaluate_leaves_out_each_assignment_in_turn(run_command, tiny_models, tmp_path):
    reverse = write_table(tmp_path / "reverse.csv", generate_essay_rows(40, 1, "reverse", scale=-1))
    forward = write_table(tmp_path / "forward.csv", generate_essay_rows(40))
    options = "--recipe", "default", "--model", tiny_models["gpt2"], "--set", "layers=1,2"
    rows = run_command("evaluate", forward, reverse, *options)
    assert [float(row["squared_correlation"]) for row in rows[:2]] == [0, 0]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"score": 1}, (), "too few different scores"),
        ({"score": "good"}, (), "line 2: the score is not a clear number"),
        ({"submission_id": "same"}, (), "line 3: 'same' came before"),
        ({"text": ""}, (), "holds no essay"),
        ({"prompt": ""}, ("--recipe", "de-vrindt-bertje"), "has no prompt"),
        ({}, ("--recipe", "other"), "no recipe 'other'"),
        ({}, ("--set", "epochs=3"), "The recipe default has: model"),
        ({}, ("--limit", 5), "needs 10 scored essays"),
        ({}, ("--language", "second=nl"), "names no assignment: second"),
        ({}, (), "has 2 layers, not 7"),
    ],
)
def test_bad_input_is_refused_with_its_cause(
    run_command, tiny_models, tmp_path, change, options, message
):
    table = write_table(tmp_path / "bad.csv", (row | change for row in generate_essay_rows(20)))
    with pytest.raises(UserError, match=message):
        run_command(
            "train", table, "--model", tiny_models["bert"], "--out", tmp_path / "out", *options
        )
    assert not (tmp_path / "out").exists()


FINE_TUNING = {"epochs": 1, "batch_size": 4}


@pytest.mark.parametrize(
    ("recipe", "model", "fields"),
    [
        ("default", "gpt2", {}),
        ("de-vrindt-bertje", "bert", FINE_TUNING),
        ("gunduz", "gpt2", FINE_TUNING),
    ],
)
def test_essays_without_prose_of_their_own_are_left_out(
    run_training, run_command, tmp_path, recipe, model, fields
):
    rows = [row | {"origin": "original"} for row in generate_essay_rows(24)]
    for row in rows[:3]:
        row["text"] = row["prompt"]
    copies = [row | {"origin": "back-translation", "text": "Name: Jan"} for row in rows[3:]]
    table = write_table(tmp_path / "copied.csv", rows + copies)

    directory, _ = run_training(table, "--recipe", recipe, model=model, **fields)

    card = read_card(directory)
    assert (card.data[0].essay_count, card.augmented_count) == (21, 0)
    output_rows = run_command("evaluate", table, "--scorer", directory)
    assert [row["essays"] for row in output_rows] == ["21", "21"]
    with pytest.raises(UserError, match="No essay has prose"):
        run_command("evaluate", write_table(tmp_path / "none.csv", rows[:3]), "--scorer", directory)


def test_an_overflow_in_half_precision_is_refused_and_not_cached(
    run_command, tiny_models, training_table, tmp_path, monkeypatch
):
    directory = shutil.copytree(tiny_models["bert"], tmp_path / "model")
    tensors = safetensors.numpy.load_file(directory / "model.safetensors")
    tensors["encoder.layer.0.intermediate.dense.bias"] += 1e5
    safetensors.numpy.save_file(tensors, directory / "model.safetensors")
    monkeypatch.setattr(devices, "select_precision", lambda _: "float16")
    options = "--model", directory, "--set", "layers=1", "--out", tmp_path / "out"
    for _ in range(2):
        with pytest.raises(UserError, match="CJ_SCORING__PRECISION=float32"):
            run_command("train", training_table, *options)
