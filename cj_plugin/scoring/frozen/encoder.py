"""A frozen transformer that embeds a whole text as one vector."""

import math
import threading
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from cj_plugin.scoring.backend import devices
from cj_plugin.scoring.backend.batching import DynamicBatcher, TokenBudget, map_in_parallel
from cj_plugin.scoring.frozen.backbone import load_backbone
from cj_plugin.scoring.settings import ScoringSettings
from cj_plugin.scoring.text.tokenization import Int64Array

WINDOW_TOKENS = 160
"""The sequence length. The cost of attention is quadratic in it."""
CPU_BATCH_TOKENS = 2048


class Encoder:
    """Averages, over a text's tokens, each chosen layer's output and feed-forward activations.

    Layers above the highest chosen one are never loaded. Threads that call at once share batches.
    """

    def __init__(self, model: str, layers: Sequence[int], settings: ScoringSettings) -> None:
        self._network, self.tokenize, hidden_size, token_limit = load_backbone(model, max(layers))
        self._special_token_count = len(self.tokenize.prefix_ids) + len(self.tokenize.suffix_ids)
        self._window_capacity = min(WINDOW_TOKENS, token_limit) - self._special_token_count
        self._layers = layers
        self.state_width: int = len(layers) * hidden_size
        """The number of leading dimensions that are hidden states. The activations follow."""
        self._device = devices.resolve_device(settings.device)
        on_cpu = self._device.type == "cpu"
        self._budget = TokenBudget(CPU_BATCH_TOKENS if on_cpu else settings.batch_tokens)
        self._batcher = DynamicBatcher(self._embed_merged)
        self._thread_state = threading.local()
        self._network.to(self._device)
        down_projections = [
            name
            for name, layer in self._network.named_modules()
            if isinstance(layer, nn.Linear) and layer.in_features > hidden_size
        ]
        sample = self.split_into_windows(self.tokenize([[devices.CALIBRATION_TEXT]]).ids)[:1]
        devices.apply_precision(self._network, settings, lambda: self._compute_window_sums(sample))
        for name in down_projections:
            self._network.get_submodule(name).register_forward_pre_hook(self._pool_activations)

    @property
    def word_embeddings(self) -> Tensor:
        """The input embedding matrix, of shape (vocabulary_size, hidden_size)."""
        table: Tensor = self._network.get_input_embeddings().weight.detach()
        return table

    def get_word_embedding_array(self) -> NDArray[np.float32]:
        """Return `word_embeddings` in float32, converted on the CPU to save GPU memory."""
        return self.word_embeddings.cpu().float().numpy()

    def split_into_windows(self, ids: Int64Array) -> list[Int64Array]:
        """Split `ids` into windows of nearly equal length, so that none is very short."""
        window_count = max(1, math.ceil(len(ids) / self._window_capacity))
        base_length, remainder = divmod(len(ids), window_count)
        boundaries = (
            index * base_length + min(index, remainder) for index in range(window_count + 1)
        )
        return [ids[start:end] for start, end in pairwise(boundaries)]

    def embed_texts(self, texts: Sequence[Int64Array]) -> NDArray[np.float16]:
        """Return one embedding row for each of `texts`, which are arrays of token ids."""
        return np.asarray(self._batcher(texts))

    def _embed_merged(self, texts: list[Int64Array]) -> Any:
        if self._device.type != "cpu":
            return self._compute_text_means(texts)
        # Each text is its own batch, so its result is bit-identical whatever the other texts are.
        # The longest come first, so that no core is idle while another finishes a long text.
        permutation = np.argsort([-len(ids) for ids in texts])
        rows = map_in_parallel(self._compute_text_means, [[texts[index]] for index in permutation])
        return np.concatenate(rows)[permutation.argsort()]

    @torch.inference_mode()
    def _compute_text_means(self, texts: list[Int64Array]) -> NDArray[np.float16]:
        indexed_windows = [
            (text_index, window)
            for text_index, ids in enumerate(texts)
            for window in self.split_into_windows(ids)
        ]
        text_indices, windows = zip(*indexed_windows, strict=True)
        lengths = [len(ids) + self._special_token_count for ids in windows]
        sums = torch.stack(self._budget.map_batches(self._compute_window_sums, windows, lengths))
        totals = sums.new_zeros(len(texts), sums.shape[1])
        totals.index_add_(0, torch.tensor(text_indices, device=self._device), sums)
        token_counts = sums.new_tensor([[max(1, len(ids))] for ids in texts])
        return (totals / token_counts).half().cpu().numpy()

    def _build_batch(self, windows: list[Int64Array]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the padded ids of `windows`, the attention mask, and the mask of text tokens."""
        start = len(self.tokenize.prefix_ids)
        token_counts = np.array([[len(ids)] for ids in windows])
        positions = np.arange(token_counts.max() + self._special_token_count)
        is_text = (start <= positions) & (positions < start + token_counts)
        mask = positions < token_counts + self._special_token_count
        ids = np.full(mask.shape, self.tokenize.pad_id)
        ids[is_text] = np.concatenate(windows)
        ids[mask & ~is_text] = (self.tokenize.prefix_ids + self.tokenize.suffix_ids) * len(windows)
        batch = torch.from_numpy(np.stack([ids, mask, is_text])).to(self._device)
        return batch[0], batch[1], batch[2]

    @torch.inference_mode()
    def _compute_window_sums(self, windows: list[Int64Array]) -> Sequence[Tensor]:
        ids, mask, is_text = self._build_batch(windows)
        token_counts = is_text.sum(1, keepdim=True).clamp_min(1)
        # Compute means and scale them to sums in float32, because a float16 sum could overflow.
        weights = (is_text / token_counts).to(self.word_embeddings.dtype)[:, None, :]
        activations: list[Tensor] = []
        self._thread_state.pool = lambda values: activations.append((weights @ values)[:, 0])
        states = self._network(ids, attention_mask=mask, output_hidden_states=True).hidden_states
        means = [(weights @ states[layer])[:, 0] for layer in self._layers]
        if len(activations) == max(self._layers):
            means += [activations[layer - 1] for layer in self._layers]
        return (torch.cat(means, 1).float() * token_counts).unbind()

    def _pool_activations(self, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        self._thread_state.pool(inputs[0])
