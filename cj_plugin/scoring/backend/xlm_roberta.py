"""The default encoder, `xlm-roberta-base`, loaded without transformers.

Importing transformers and rebuilding the tokenizer takes longer than scoring a class. A test
compares the tokens and the hidden states with those of transformers.
"""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from cj_plugin.scoring.backend.hub import fetch_file, translate_load_errors

LAYER_COUNT, HIDDEN_SIZE, TOKEN_LIMIT = 12, 768, 512
START_ID, PAD_ID, END_ID = 0, 1, 2
_HEAD_COUNT = 12
_NORM_EPSILON = 1e-5


class EncoderOutput(NamedTuple):
    """The embeddings, then each layer's output, all of shape (batch_size, length, hidden_size)."""

    hidden_states: list[Tensor]


class _Checkpoint:
    """Builds modules on the memory-mapped tensors in `path`."""

    def __init__(self, path: Path) -> None:
        self._file: Any = safe_open(path, "pt")

    def load_module(self, module: nn.Module, name: str) -> nn.Module:
        """Return `module`, with its weight and bias replaced by those under `name`."""
        for key in "weight", "bias":
            setattr(module, key, nn.Parameter(self.load_tensor(f"{name}.{key}"), False))
        return module

    def load_tensor(self, name: str) -> Tensor:
        tensor: Tensor = self._file.get_tensor(f"roberta.{name}")
        return tensor

    def load_linear(self, name: str) -> nn.Module:
        # Not on the meta device, whose first use imports torch's compiler.
        linear = nn.Linear(1, 1)
        self.load_module(linear, name)
        linear.out_features, linear.in_features = linear.weight.shape
        return linear

    def load_norm(self, name: str) -> nn.Module:
        norm = nn.LayerNorm(HIDDEN_SIZE, _NORM_EPSILON)
        return self.load_module(norm, f"{name}.LayerNorm")

    def load_embedding(self, name: str) -> nn.Embedding:
        weight = self.load_tensor(f"embeddings.{name}_embeddings.weight")
        return nn.Embedding(len(weight), HIDDEN_SIZE, _weight=weight, _freeze=True)


class _Layer(nn.Module):
    def __init__(self, checkpoint: _Checkpoint, name: str) -> None:
        super().__init__()
        self.projections = nn.ModuleList(
            checkpoint.load_linear(f"{name}.attention.self.{role}")
            for role in ("query", "key", "value")
        )
        self.attention_output = checkpoint.load_linear(f"{name}.attention.output.dense")
        self.attention_norm = checkpoint.load_norm(f"{name}.attention.output")
        self.up_projection = checkpoint.load_linear(f"{name}.intermediate.dense")
        self.down_projection = checkpoint.load_linear(f"{name}.output.dense")
        self.output_norm = checkpoint.load_norm(f"{name}.output")

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        query, key, value = (
            projection(states).unflatten(2, (_HEAD_COUNT, -1)).transpose(1, 2)
            for projection in self.projections
        )
        context = functional.scaled_dot_product_attention(query, key, value, mask)
        context = context.transpose(1, 2).flatten(2)
        states = self.attention_norm(self.attention_output(context).add_(states))
        activations = torch.ops.aten.gelu_(self.up_projection(states))
        output: Tensor = self.output_norm(self.down_projection(activations).add_(states))
        return output


class XlmRoberta(nn.Module):
    """The first `layer_count` layers of the checkpoint in `path`, for inference."""

    def __init__(self, path: Path, layer_count: int) -> None:
        super().__init__()
        checkpoint = _Checkpoint(path)
        self.words = checkpoint.load_embedding("word")
        self.positions = checkpoint.load_embedding("position")
        self.token_types = checkpoint.load_embedding("token_type")
        self.norm = checkpoint.load_norm("embeddings")
        self.layers = nn.ModuleList(
            _Layer(checkpoint, f"encoder.layer.{index}") for index in range(layer_count)
        )

    def get_input_embeddings(self) -> nn.Embedding:
        """Return the word embeddings."""
        return self.words

    def forward(
        self, ids: Tensor, attention_mask: Tensor, output_hidden_states: bool = True
    ) -> EncoderOutput:
        """Encode `ids`, which are padded on the right. All hidden states are always returned."""
        positions = self.positions.weight[PAD_ID + 1 :][: ids.shape[1]]
        states = [self.norm(self.words(ids) + self.token_types.weight[0] + positions)]
        mask = attention_mask[:, None, None, :].to(torch.bool)
        for layer in self.layers:
            states.append(layer(states[-1], mask))
        return EncoderOutput(states)


def load_model(model: str, layer_count: int) -> tuple[XlmRoberta, Tokenizer]:
    """Return the first `layer_count` layers of the pinned `model`, and its tokenizer."""
    with translate_load_errors(model):
        tokenizer = Tokenizer.from_file(str(fetch_file(model, "tokenizer.json")))
        network = XlmRoberta(fetch_file(model, "model.safetensors"), layer_count)
    tokenizer.encode_special_tokens = True  # `</s>` in an essay stays plain text
    return network, tokenizer
