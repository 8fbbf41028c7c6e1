import json
import shutil
from types import SimpleNamespace

import huggingface_hub
import pytest

from cj_plugin.errors import UserError
from cj_plugin.scoring.backend import pretrained


def test_loading_runs_none_of_a_model_s_code(run_command, tiny_models, training_table, tmp_path):
    directory = shutil.copytree(tiny_models["bert"], tmp_path / "model")
    (directory / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (directory / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match="could not be loaded"):
        run_command("train", training_table, "--model", directory, "--out", tmp_path / "out")
    assert not (tmp_path / "ran").exists()


def test_a_cache_without_the_vocabulary_is_not_taken_for_a_complete_one(
    tiny_models, tmp_path, monkeypatch
):
    commit = "0123456789" * 4
    snapshot = tmp_path / "models--school--bert" / "snapshots" / commit
    shutil.copytree(tiny_models["bert"], snapshot)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    names = []
    monkeypatch.setattr(
        pretrained.transformers.AutoTokenizer,
        "from_pretrained",
        lambda pretrained_model_name_or_path, **_: (
            names.append(pretrained_model_name_or_path) or SimpleNamespace(pad_token="[PAD]")
        ),
    )

    pretrained.load_tokenizer(f"school/bert@{commit}")
    (snapshot / "tokenizer.json").unlink()
    pretrained.load_tokenizer(f"school/bert@{commit}")

    assert names == [str(snapshot), "school/bert"]
