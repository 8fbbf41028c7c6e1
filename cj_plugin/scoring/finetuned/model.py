"""A fine-tuned scorer: a network with its tokenizer and output scaling."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.scoring.backend import devices, pretrained
from cj_plugin.scoring.backend.batching import DynamicBatcher, TokenBudget, map_in_parallel
from cj_plugin.scoring.card import ENCODER_DIRECTORY
from cj_plugin.scoring.finetuned.networks import Batch, Classification, Regression
from cj_plugin.scoring.outputs import ModelOutput
from cj_plugin.scoring.recipes import TunedRecipe
from cj_plugin.scoring.settings import ScoringSettings
from cj_plugin.scoring.text.languages import lemmatize_text
from cj_plugin.scoring.text.preprocessing import PreprocessedText, preprocess_text

FEATURE_COUNT = 256


class TunedModel:
    """Thread-safe: the texts of concurrent calls are batched together."""

    def __init__(
        self,
        recipe: TunedRecipe,
        source: str,
        levels: FloatArray,
        language: str | None,
        settings: ScoringSettings,
    ) -> None:
        self.recipe = recipe
        self.levels = levels
        """The bands of a classifier; for a regression, the scores seen in training."""
        self.predicts_marks = False
        self.logit_scale, self.logit_offset = 1.0, 0.0
        """Give the validation essays a mean of 0 and a standard deviation of `LOGIT_STD`."""
        self.device = devices.resolve_device(settings.device)
        self._language = language
        self._budget = TokenBudget(settings.batch_tokens)
        self._batcher = DynamicBatcher(self._predict_merged)
        self._tokenizer = pretrained.load_tokenizer(source)
        depth = {"num_hidden_layers": recipe.depth} if recipe.depth else {}
        encoder = pretrained.load_encoder(source, **depth)
        self._max_tokens = min(
            recipe.max_tokens, pretrained.get_token_limit(encoder.config, self._tokenizer)
        )
        encoder.get_input_embeddings().requires_grad_(recipe.tune_embeddings)
        self.network = (
            Regression(encoder, recipe.dropout, recipe.prompt)
            if recipe.kind == "regression"
            else Classification(encoder, recipe.dropout, len(levels))
        ).to(self.device)
        # A random projection reduces the dimension and approximately preserves distances.
        width = self.network.head["output"].get_parameter("weight").shape[1]
        directions = np.random.default_rng(0).normal(size=(width, min(width, FEATURE_COUNT)))
        self._projection = np.linalg.qr(directions).Q.astype(np.float32)

    @classmethod
    def load(
        cls,
        recipe: TunedRecipe,
        directory: Path,
        tensors: dict[str, FloatArray],
        language: str | None,
        settings: ScoringSettings,
    ) -> "TunedModel":
        """Restore a model for inference from `tensors` and the encoder saved in `directory`."""
        model = cls(
            recipe, str(directory / ENCODER_DIRECTORY), tensors["levels"], language, settings
        )
        model.predicts_marks = bool(tensors["gives_marks"][0])
        model.logit_scale = float(tensors["to_logits"][0])
        model.logit_offset = float(tensors.get("logit_offset", [0])[0])  # release 0.1.0 has none
        model._projection = tensors["projection"].astype(np.float32)
        head = model.network.head
        head.load_state_dict({key: torch.tensor(tensors[key]) for key in head.state_dict()})
        # The prompt is set afterwards, because preprocessing removes a copy of it from the text.
        text = devices.CALIBRATION_TEXT
        sample = [preprocess_text(text)._replace(prompt=text)]
        devices.apply_precision(model.network.eval(), settings, lambda: model.predict_texts(sample))
        return model

    def export_tensors(self) -> dict[str, FloatArray]:
        """Return all parameters but the encoder's, under the keys of format 1."""
        head = self.network.head.state_dict()
        offset = {"logit_offset": np.array([self.logit_offset])} if self.logit_offset else {}
        return {key: value.cpu().numpy() for key, value in head.items()} | {
            **offset,
            "levels": self.levels,
            "gives_marks": np.array([float(self.predicts_marks)]),
            "to_logits": np.array([self.logit_scale]),
            "projection": np.ascontiguousarray(self._projection),
        }

    def save_encoder(self, directory: Path) -> None:
        """Save the encoder and tokenizer in `directory`, in the Hugging Face format."""
        self.network.encoder.save_pretrained(directory / ENCODER_DIRECTORY)
        self._tokenizer.save_pretrained(directory / ENCODER_DIRECTORY)

    def compute_batch_outputs(self, preprocessed_texts: Sequence[PreprocessedText]) -> Tensor:
        """Return the network's outputs for the batch `preprocessed_texts`, with gradients."""
        outputs: Tensor = self.network(*self._build_inputs(preprocessed_texts))[0]
        return outputs

    def predict_texts(self, preprocessed_texts: Sequence[PreprocessedText]) -> list[ModelOutput]:
        """Return an output for each of `preprocessed_texts`."""
        return list(self._batcher(preprocessed_texts))

    def _predict_merged(self, preprocessed_texts: list[PreprocessedText]) -> list[ModelOutput]:
        self.network.eval()
        if self.device.type == "cpu":
            single_inputs = [
                self._build_inputs([preprocessed]) for preprocessed in preprocessed_texts
            ]
            return [output for (output,) in map_in_parallel(self._predict_batch, single_inputs)]
        texts = [preprocessed.text for preprocessed in preprocessed_texts]
        lengths = [min(self._max_tokens, len(ids)) for ids in self._tokenizer(texts).input_ids]
        return self._budget.map_batches(
            lambda batch: self._predict_batch(self._build_inputs(batch)),
            preprocessed_texts,
            lengths,
        )

    @torch.inference_mode()
    def _predict_batch(self, inputs: tuple[Batch, Batch | None]) -> list[ModelOutput]:
        outputs, vectors = (tensor.float().cpu() for tensor in self.network(*inputs))
        if self.recipe.kind == "regression":
            scores = self.levels[0] + outputs[:, 0].numpy() * np.ptp(self.levels)
            marks = self.levels[abs(scores[:, None] - self.levels).argmin(1)]
        else:
            scores = outputs.softmax(1).numpy() @ self.levels
            marks = self.levels[outputs.argmax(1).numpy()]
        logits = (scores - self.levels.mean()) * self.logit_scale + self.logit_offset
        return [
            ModelOutput(float(logit), features, float(mark) if self.predicts_marks else None)
            for logit, features, mark in zip(
                logits, vectors.numpy() @ self._projection, marks, strict=True
            )
        ]

    def _build_inputs(
        self, preprocessed_texts: Sequence[PreprocessedText]
    ) -> tuple[Batch, Batch | None]:
        prompts = (
            self._tokenize_texts([p.prompt or "." for p in preprocessed_texts])
            if self.recipe.prompt
            else None
        )
        return self._tokenize_texts([p.text for p in preprocessed_texts]), prompts

    def _tokenize_texts(self, texts: list[str]) -> Batch:
        if self.recipe.lemmatise:
            texts = [lemmatize_text(text, self._language or "en") for text in texts]
        tokens: Any = self._tokenizer(
            texts, padding=True, truncation=True, max_length=self._max_tokens, return_tensors="pt"
        )
        return {key: tokens[key].to(self.device) for key in ("input_ids", "attention_mask")}
