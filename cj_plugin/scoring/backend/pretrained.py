"""Loading of Hugging Face models without running their code."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from cj_plugin.errors import UserError
from cj_plugin.scoring.backend.hub import find_cached_file, split_revision, translate_load_errors

_FileSets = Sequence[Sequence[str]]
_CONFIG_FILES = [["config.json"]]
# Without its vocabulary a tokenizer still loads, and maps every word to the unknown token.
_TOKENIZER_FILES = [
    ["tokenizer.json"],
    ["vocab.txt"],
    ["vocab.json", "merges.txt"],
    ["sentencepiece.bpe.model"],
    ["spiece.model"],
    ["spm.model"],
]

# The warnings are about layers omitted on purpose, and long texts that are split anyway.
transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]


def load_config(model: str) -> Any:
    """Load the configuration of `model`."""
    with _open_model_source(model, _CONFIG_FILES) as source:
        return transformers.AutoConfig.from_pretrained(**source, trust_remote_code=False)


def load_tokenizer(model: str) -> Any:
    """Load the tokenizer of `model`. A special token such as `</s>` in a text stays plain text."""
    with _open_model_source(model, _TOKENIZER_FILES) as source:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            **source, trust_remote_code=False, split_special_tokens=True
        )
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    tokenizer.padding_side = "right"
    return tokenizer


def load_network(model: str, model_class: Any, **config_overrides: object) -> Any:
    """Load `model` as a `model_class`, in float32 and in evaluation mode."""
    with _open_model_source(model, _list_weight_files(model)) as source:
        return model_class.from_pretrained(
            **source,
            trust_remote_code=False,
            weights_only=True,
            dtype=torch.float32,
            **config_overrides,
        ).eval()


def load_encoder(model: str, **config_overrides: object) -> Any:
    """Load `model` without its task head or pooler."""
    if load_config(model).is_encoder_decoder:
        raise UserError(f"{model} is a translation model. Give one like BERT or GPT-2.")
    network = load_network(model, transformers.AutoModel, **config_overrides)
    network.config.use_cache = False
    if hasattr(network, "pooler"):
        network.pooler = None
    return network


def get_token_limit(config: Any, tokenizer: Any) -> int:
    """Return the maximum sequence length under `config` and `tokenizer`, with special tokens."""
    positions = getattr(config, "max_position_embeddings", 512)
    # RoBERTa models reserve two positions for padding, which not every tokenizer records.
    return int(min(tokenizer.model_max_length, positions - 2 * ("roberta" in config.model_type)))


def _find_cache_directory(model: str) -> Path | None:
    """Return the cached snapshot of `model`, if it is pinned to a commit and so cannot change."""
    config_path = find_cached_file(model, "config.json")
    return config_path.parent if config_path else None


def _list_weight_files(model: str) -> _FileSets:
    """Return the alternative sets of files that hold all the weights of `model`."""
    file_sets = [["model.safetensors"], ["pytorch_model.bin"]]
    if directory := _find_cache_directory(model):
        file_sets += (
            list(json.loads(index_path.read_bytes())["weight_map"].values())
            for index_path in directory.glob("*.index.json")
        )
    return file_sets


@contextmanager
def _open_model_source(model: str, file_sets: _FileSets) -> Iterator[dict[str, Any]]:
    """Yield the arguments of `from_pretrained` for `model`.

    They name its cache directory if that has all the files of one of `file_sets`. Given a hub name,
    transformers requests optional files from the hub even when it has everything that it needs.
    """
    name, revision = split_revision(model)
    with translate_load_errors(model):
        directory = _find_cache_directory(model)
        if directory and any(all((directory / f).is_file() for f in files) for files in file_sets):
            name, revision = str(directory), None
        yield {"pretrained_model_name_or_path": name, "revision": revision}
