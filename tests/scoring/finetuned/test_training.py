import pytest
import torch

from cj_plugin.scoring.backend import devices
from cj_plugin.scoring.finetuned import trainer
from cj_plugin.scoring.outputs import LOGIT_STD
from cj_plugin.scoring.scorer import Scorer
from cj_plugin.scoring.settings import ScoringSettings
from tests.support.synthetic_essays import (
    build_request,
    generate_essay_rows,
    get_metric,
    write_table,
)


@pytest.mark.parametrize("prompt", [False, True])
def test_the_de_vrindt_recipe_learns_and_reloads(
    run_training, run_command, training_table, unseen_table, prompt
):
    recipe = "--recipe", "de-vrindt-robbert"
    directory, _ = run_training(
        training_table, *recipe, prompt=prompt, epochs=3, learning_rate=3e-3
    )
    assert {path.suffix for path in directory.rglob("*.*")} == {".json", ".safetensors"}
    assert get_metric(run_command("evaluate", unseen_table, "--scorer", directory)) > 0.6
    scores = [
        run_command("score", unseen_table, "--scorer", directory, "--prompt", p)
        for p in ("a book", "we")
    ]
    assert (scores[0] != scores[1]) == prompt


def test_the_gunduz_recipe_classifies_bands_on_a_test_set(
    run_training, run_command, unseen_table, tmp_path
):
    wide = write_table(tmp_path / "wide.csv", generate_essay_rows(160, scale=8))
    options = {"model": "gpt2", "epochs": 5, "batch_size": 4, "learning_rate": 5e-3, "dropout": 0}
    directory, rows = run_training(wide, "--recipe", "gunduz-7", **options)
    assert rows[0]["essays"] == "32"
    assert get_metric(rows, "qwk") > 0.6
    assert get_metric(run_command("evaluate", unseen_table, "--scorer", directory)) > 0.5


def test_an_interrupted_run_resumes_to_the_same_weights(run_training, tmp_path, monkeypatch):
    arguments = (
        write_table(tmp_path / "few.csv", generate_essay_rows(24)),
        "--recipe",
        "de-vrindt-bertje",
    )
    uninterrupted, _ = run_training(*arguments, out="whole", epochs=2)
    backward, calls = trainer.EssayTrainer._backpropagate_loss, []

    def interrupt_once(self, *batch):
        calls.append(self.position[0])
        if self.position == (1, 2) and "stopped" not in calls:
            calls[:] = ["stopped"]
            raise KeyboardInterrupt
        return backward(self, *batch)

    monkeypatch.setattr(trainer.EssayTrainer, "_backpropagate_loss", interrupt_once)
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(AssertionError):
        run_training(*arguments, out="resumed", epochs=2)
    resumed, _ = run_training(*arguments, out="resumed", epochs=2)
    assert 0 not in calls
    for name in "head.safetensors", "encoder/model.safetensors":
        assert (resumed / name).read_bytes() == (uninterrupted / name).read_bytes()
    assert not list((tmp_path / "cache").rglob("*.pt"))


def test_running_out_of_memory_during_training_does_not_change_the_weights(
    run_training, tmp_path, monkeypatch
):
    table = write_table(tmp_path / "few.csv", generate_essay_rows(12))
    arguments, fields = (table, "--recipe", "de-vrindt-bertje"), {"epochs": 1, "dropout": 0}
    monkeypatch.setenv("CJ_SCORING__DEVICE", "cpu")
    expected, _ = run_training(*arguments, out="expected", **fields)
    train, backward = trainer.EssayTrainer.train, trainer.EssayTrainer._backpropagate_loss
    failed_batches = []

    def train_on_whole_batches(self, **options):
        self._splits_batches = False
        train(self, **options)

    def fail_after_backward(self, indices, weight):
        loss = backward(self, indices, weight)
        if len(indices) > 1:
            failed_batches.append(indices)
            raise torch.OutOfMemoryError
        return loss

    monkeypatch.setattr(trainer.EssayTrainer, "train", train_on_whole_batches)
    monkeypatch.setattr(trainer.EssayTrainer, "_backpropagate_loss", fail_after_backward)
    actual, _ = run_training(*arguments, out="actual", **fields)
    assert len(failed_batches) == 1
    for name in "head.safetensors", "encoder/model.safetensors":
        assert (actual / name).read_bytes() == (expected / name).read_bytes()


@pytest.mark.parametrize(("recipe", "model"), [("de-vrindt-bertje", "bert"), ("gunduz", "gpt2")])
def test_half_precision_agrees_with_float32(run_training, tmp_path, monkeypatch, recipe, model):
    rows = list(generate_essay_rows(60))
    table = write_table(tmp_path / "few.csv", rows)
    fields = {"epochs": 3, "batch_size": 4, "learning_rate": 5e-3, "dropout": 0}
    directory, _ = run_training(table, "--recipe", recipe, model=model, **fields)
    request = build_request((row["text"] for row in rows), prompt="we")
    scores = {}
    for precision in "float32", "float16":
        monkeypatch.setattr(devices, "select_precision", lambda _, precision=precision: precision)
        predictions = Scorer(directory, ScoringSettings()).predict(request)
        scores[precision] = [prediction.score for prediction in predictions]
    assert scores["float16"] != scores["float32"]
    assert scores["float16"] == pytest.approx(scores["float32"], abs=0.05)


def test_a_weak_model_s_scores_are_centered_so_that_ordinary_essays_are_readable(
    run_training, run_command, tmp_path, monkeypatch
):
    monkeypatch.setenv("CJ_SCORING__PRECISION", "float32")  # the signal is below int8's rounding
    rows = [row | {"score": min(row["score"], 1)} for row in generate_essay_rows(40)]
    table = write_table(tmp_path / "skewed.csv", rows)
    fields = {"epochs": 1, "learning_rate": 1e-3, "validation_share": 0.4, "test_share": 0}
    directory, _ = run_training(table, "--recipe", "gunduz", model="gpt2", **fields)
    scores = [float(row["score"]) for row in run_command("score", table, "--scorer", directory)]
    assert len(scores) == 40
    assert abs(sum(scores) / 40) < LOGIT_STD


def test_training_ends_when_validation_stops_improving(run_training, tmp_path, monkeypatch):
    metrics = iter([0.1, 0.5, 0.4, 0.3, 0.9])
    monkeypatch.setattr(
        trainer.EssayTrainer, "_compute_validation_metric", lambda *_: next(metrics)
    )
    small_table = write_table(tmp_path / "few.csv", generate_essay_rows(12))
    run_training(small_table, "--recipe", "de-vrindt-bertje", patience=2)
    assert list(metrics) == [0.9]


def test_a_partly_written_checkpoint_is_not_resumed(tmp_path):
    for step, state in (2, '{"global_step": 2}'), (10, '{"global_step": 10}'), (11, '{"glo'):
        (tmp_path / f"checkpoint-{step}").mkdir()
        (tmp_path / f"checkpoint-{step}" / "trainer_state.json").write_text(state)
    (tmp_path / "checkpoint-12").mkdir()
    assert trainer._find_last_checkpoint(tmp_path) == tmp_path / "checkpoint-10"
