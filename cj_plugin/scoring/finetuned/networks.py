"""The two papers' networks. Each returns its outputs and the pooled vectors behind them.

The keys of `head` are stored in `head.safetensors`, and must not change.
"""

from typing import Any

import torch
from torch import Tensor, nn

Batch = dict[str, Tensor]
"""Padded texts, as a tokenizer gives them."""


class Regression(nn.Module):
    """De Vrindt et al.: a sigmoid output, on the essay alone or on essay and prompt.

    With the prompt, both go through the one encoder, and each then attends to the other.
    """

    def __init__(self, encoder: Any, dropout: float, with_prompt: bool) -> None:
        super().__init__()
        width, head_count = encoder.config.hidden_size, encoder.config.num_attention_heads
        self.encoder = encoder
        self.head = nn.ModuleDict({"output": nn.Linear(width * (1 + with_prompt), 1)})
        for name in ("essay_to_prompt", "prompt_to_essay") if with_prompt else ():
            self.head[name] = nn.MultiheadAttention(width, head_count, dropout, batch_first=True)
        self.dropout = nn.Dropout(dropout)
        for layer in encoder.modules():
            if isinstance(layer, nn.Dropout):
                layer.p = dropout

    def forward(self, essays: Batch, prompts: Batch | None) -> tuple[Tensor, Tensor]:
        """Return scores from 0 to 1, of shape (batch_size, 1), and the pooled vectors."""
        states = self.encoder(**essays).last_hidden_state
        if prompts is None:
            vectors = states[:, 0]
        else:
            # A batch has few distinct prompts, so each is encoded once.
            ids, mask = prompts["input_ids"], prompts["attention_mask"]
            distinct, prompt_indices = torch.stack([ids, mask], 1).unique(
                dim=0, return_inverse=True
            )  # type: ignore[no-untyped-call]
            encoded = self.encoder(distinct[:, 0], attention_mask=distinct[:, 1])
            prompt_states = encoded.last_hidden_state[prompt_indices]
            vectors = torch.cat(
                [
                    self._apply_cross_attention("essay_to_prompt", states, prompt_states, mask),
                    self._apply_cross_attention(
                        "prompt_to_essay", prompt_states, states, essays["attention_mask"]
                    ),
                ],
                1,
            )
        # In float32, because float16 has only about 1,000 values between 0.5 and 1.
        return self.head["output"](self.dropout(vectors)).float().sigmoid(), vectors

    def _apply_cross_attention(
        self, name: str, query_states: Tensor, key_states: Tensor, key_mask: Tensor
    ) -> Tensor:
        first_token = query_states[:, :1]
        attended: Tensor = self.head[name](
            first_token, key_states, key_states, key_padding_mask=key_mask == 0
        )[0]
        return (first_token + attended)[:, 0]


class Classification(nn.Module):
    """Gunduz et al.: dropout and a linear layer over the score bands.

    The paper pools the first token, which in GPT-2 attends to no other. This pools the last.
    """

    def __init__(self, encoder: Any, dropout: float, class_count: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = nn.ModuleDict({"output": nn.Linear(encoder.config.hidden_size, class_count)})
        self.dropout = nn.Dropout(dropout)
        # Some GPT-2 activations are in the hundreds, so random weights would saturate the softmax.
        nn.init.zeros_(self.head["output"].get_parameter("weight"))

    def forward(self, essays: Batch, _: Batch | None) -> tuple[Tensor, Tensor]:
        """Return logits of shape (batch_size, class_count), and the pooled vectors."""
        states = self.encoder(**essays).last_hidden_state
        vectors = states[torch.arange(len(states)), essays["attention_mask"].sum(1) - 1]
        return self.head["output"](self.dropout(vectors)), vectors
