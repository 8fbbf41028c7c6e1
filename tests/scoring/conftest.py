"""Fixtures: tiny models with random weights, a private cache, and a command runner."""

import csv
import io

import pytest

from tests.support.synthetic_essays import (
    GOOD_WORDS,
    NEUTRAL_WORDS,
    POOR_WORDS,
    generate_essay_rows,
    write_table,
)


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    """Directories with a two-layer BERT and a two-layer GPT-2, with random weights."""
    import tokenizers
    import torch
    import transformers

    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        ".",
        "read",
        "write",
        *GOOD_WORDS,
        *POOR_WORDS,
        *NEUTRAL_WORDS,
    ]
    vocabulary = {word: index for index, word in enumerate(words)}
    dimensions = {"vocab_size": len(words), "hidden_size": 32, "num_hidden_layers": 2}
    dimensions |= {"num_attention_heads": 2, "max_position_embeddings": 64}
    configs = {
        "gpt2": transformers.GPT2Config(**dimensions, bos_token_id=3, eos_token_id=3),
        "bert": transformers.BertConfig(**dimensions, intermediate_size=64, initializer_range=0.1),
    }
    directories = {}
    for name, config in configs.items():
        directories[name] = tmp_path_factory.mktemp(name)
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(directories[name])
        tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
        special_tokens = {"eos_token": "[SEP]"}
        if name == "bert":
            special_tokens = {"pad_token": "[PAD]"}
            post_processor = tokenizers.processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
            tokenizer.post_processor = post_processor
        wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special_tokens)
        wrapped.save_pretrained(directories[name])
    return directories


@pytest.fixture(autouse=True)
def isolated_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CJ_SCORING__CACHE", str(tmp_path / "cache"))


@pytest.fixture
def run_command():
    """A function that runs a command in this process, and returns the rows of its CSV output."""
    import typer
    from typer.testing import CliRunner

    from cj_plugin.scoring.plugin import cj_register_commands

    app = typer.Typer()
    cj_register_commands(app)

    def invoke_command(*arguments):
        result = CliRunner().invoke(
            app, [str(argument) for argument in arguments], catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        invoke_command.stderr = result.stderr
        # Without the application's logging set-up, structlog prints to standard output.
        lines = result.stdout.splitlines(keepends=True)
        return list(csv.DictReader(io.StringIO("".join(s for s in lines if not s[:4].isdigit()))))

    return invoke_command


@pytest.fixture
def training_table(tmp_path):
    return write_table(tmp_path / "one.csv", generate_essay_rows(120))


@pytest.fixture
def unseen_table(tmp_path):
    return write_table(tmp_path / "new.csv", generate_essay_rows(40, 2, "new"))


@pytest.fixture
def run_training(run_command, tiny_models, tmp_path):
    def invoke_train(*arguments, model="bert", out="scorer", **fields):
        fields = fields or {"layers": 1}
        overrides = [part for pair in fields.items() for part in ("--set", "{}={}".format(*pair))]
        rows = run_command(
            "train", *arguments, "--model", tiny_models[model], "--out", tmp_path / out, *overrides
        )
        return tmp_path / out, rows

    return invoke_train
