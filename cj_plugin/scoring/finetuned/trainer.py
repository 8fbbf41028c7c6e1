"""transformers' `Trainer`, with the papers' optimizer, losses and validation metrics."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import structlog
import torch
import transformers
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Sampler, TensorDataset

from cj_plugin.console.progress import iterate_batches
from cj_plugin.errors import UserError
from cj_plugin.scoring.datasets.essays import Essay
from cj_plugin.scoring.finetuned.model import TunedModel
from cj_plugin.scoring.metrics import compute_metrics

log = structlog.get_logger()
CHECKPOINT_SECONDS = 600
"""The interval between checkpoints within an epoch. Each epoch also ends with one."""
_METRIC_KEY = "eval_agreement"


class EssayTrainer(transformers.Trainer):
    """Trains `model` in place on `train_set` and `targets`, with checkpoints in `run_directory`.

    Shuffling and dropout are seeded by the step number, so a resumed run reaches the same weights
    as an uninterrupted one.
    """

    def __init__(
        self,
        model: TunedModel,
        train_set: Sequence[Essay],
        targets: Tensor,
        validation_set: Sequence[Essay],
        run_directory: Path,
    ) -> None:
        self.recipe = recipe = model.recipe
        self.essay_count = len(train_set)
        self.steps_per_epoch = math.ceil(len(train_set) / recipe.batch_size)
        self._tuned_model = model
        self._texts = [essay.preprocessed for essay in train_set]
        self._targets = targets.to(model.device)
        self._validation_set = validation_set
        self._run_directory = run_directory
        self._epoch_losses: list[float] = []
        # On a CPU, padding costs more than batching saves. The summed gradient is the same.
        self._splits_batches = model.device.type == "cpu"
        arguments = _SingleDeviceArguments(
            model.device,
            output_dir=str(run_directory),
            num_train_epochs=recipe.epochs,
            per_device_train_batch_size=recipe.batch_size,
            max_grad_norm=1.0,
            seed=recipe.seed,
            eval_strategy="epoch",
            save_strategy="epoch",
            save_total_limit=1,
            load_best_model_at_end=True,
            metric_for_best_model=_METRIC_KEY,
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        super().__init__(
            model.network,
            arguments,
            eval_dataset=TensorDataset(torch.arange(len(validation_set))),
            optimizers=self._build_optimizers(),
            callbacks=[_TimedCheckpoints(self.steps_per_epoch)],
        )
        self.remove_callback(transformers.PrinterCallback)  # standard output is for the CSV
        self.accelerator.device_placement = False  # the network is on the configured device

    @property
    def position(self) -> tuple[int, int]:
        """The zero-based epoch and batch of the next step."""
        return divmod(self.state.global_step, self.steps_per_epoch)

    def run_training(self) -> None:
        """Train from the last complete checkpoint, if any, and load the best epoch's weights."""
        checkpoint = _find_last_checkpoint(self._run_directory)
        if checkpoint:
            log.info("training resumed", checkpoint=checkpoint.name)
        self.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)

    def get_train_dataloader(self) -> DataLoader[tuple[Tensor, ...]]:
        """Return a loader of batches of indices into the training set."""
        indices = TensorDataset(torch.arange(self.essay_count))
        return DataLoader(indices, batch_sampler=_EpochSampler(self))

    def floating_point_ops(self, inputs: Any) -> int:
        """Return 0: `inputs` holds indices, from which no cost can be estimated."""
        return 0

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        """Accumulate the gradient for the essay indices in `inputs`, and return the loss."""
        model.train()
        torch.manual_seed(hash((self.recipe.seed, *self.position)))
        loss = self._backpropagate_batch(inputs[0].tolist())
        if not math.isfinite(loss):
            raise UserError("Training diverged. Try a lower --set learning_rate.")
        self._epoch_losses.append(loss)
        return torch.tensor(loss, device=self.args.device)

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        """Return the validation metric, and stop training if the recipe's patience has run out."""
        metric, state = self._compute_validation_metric(), self.state
        loss = round(fmean(self._epoch_losses), 4)
        self._epoch_losses.clear()
        log.info("epoch done", epoch=self.position[0], loss=loss, validation=metric)
        if self.recipe.patience and state.best_metric is not None and metric <= state.best_metric:
            steps_since_best = state.global_step - (state.best_global_step or 0)
            if steps_since_best >= self.recipe.patience * self.steps_per_epoch:
                # No checkpoint here, because a run resumed from it would not stop.
                self.control.should_training_stop, self.control.should_save = True, False
        return {_METRIC_KEY: metric}

    def _build_optimizers(self) -> tuple[torch.optim.Optimizer, Any]:
        """Return AdamW and its learning rate scheduler."""
        recipe = self.recipe
        optimizer = torch.optim.AdamW(
            self._tuned_model.network.parameters(),
            recipe.learning_rate,
            weight_decay=recipe.weight_decay,
            fused=True,
        )
        step_count = recipe.epochs * self.steps_per_epoch
        name = "polynomial" if recipe.decay else "constant_with_warmup"
        options = {"lr_end": recipe.learning_rate / 100} if recipe.decay else {}
        warmup_steps = round(step_count * recipe.warm_up_share)
        scheduler = transformers.get_scheduler(name, optimizer, warmup_steps, step_count, options)
        return optimizer, scheduler

    def _backpropagate_batch(self, indices: list[int]) -> float:
        """Return the loss. After an out-of-memory error, essays are processed one at a time."""
        if not self._splits_batches:
            with suppress(torch.OutOfMemoryError):
                return self._backpropagate_loss(indices, 1.0)
            self._splits_batches = True
            self._tuned_model.network.zero_grad()  # the failed pass may have left partial gradients
            torch.cuda.empty_cache()
            log.warning("out of GPU memory; gradients are now accumulated over single essays")
        return sum(self._backpropagate_loss([index], 1 / len(indices)) for index in indices)

    def _backpropagate_loss(self, indices: list[int], weight: float) -> float:
        outputs = self._tuned_model.compute_batch_outputs([self._texts[i] for i in indices])
        if self.recipe.kind == "regression":
            loss = weight * functional.mse_loss(outputs[:, 0], self._targets[indices])
        else:
            loss = weight * functional.cross_entropy(outputs, self._targets[indices])
        loss.backward()  # type: ignore[no-untyped-call]
        return loss.item()

    def _compute_validation_metric(self) -> float:
        """Return each paper's metric: QWK for bands, and otherwise the squared correlation."""
        essays = self._validation_set
        outputs = self._tuned_model.predict_texts([essay.preprocessed for essay in essays])
        metrics = compute_metrics(essays, outputs, self.recipe.band_width)
        is_classifier = self.recipe.kind == "classification"
        return fmean((m.qwk if is_classifier else m.squared_correlation) or 0 for m in metrics)


class _SingleDeviceArguments(transformers.TrainingArguments):
    """Trains on `device` alone. By default, `Trainer` would use every visible GPU."""

    def __init__(self, device: torch.device, **arguments: Any) -> None:
        is_cuda = device.type == "cuda"
        self._device = torch.device("cuda", device.index or 0) if is_cuda else device
        super().__init__(use_cpu=not is_cuda, **arguments)

    @property
    def device(self) -> torch.device:
        _ = super().device  # initializes accelerate's state
        return self._device

    @property
    def n_gpu(self) -> int:
        return int(self._device.type == "cuda")


class _EpochSampler(Sampler[list[int]]):
    """Yields the shuffled batches of the current epoch of `trainer`, and reports progress."""

    def __init__(self, trainer: EssayTrainer) -> None:
        self._trainer = trainer

    def __len__(self) -> int:
        return self._trainer.steps_per_epoch

    def __iter__(self) -> Iterator[list[int]]:
        recipe, (epoch, _) = self._trainer.recipe, self._trainer.position
        indices = np.random.default_rng([recipe.seed, epoch]).permutation(self._trainer.essay_count)
        return iterate_batches(indices.tolist(), recipe.batch_size, f"Epoch {epoch + 1}")


class _TimedCheckpoints(transformers.TrainerCallback):
    """Requests a checkpoint every `CHECKPOINT_SECONDS` within an epoch."""

    def __init__(self, steps_per_epoch: int) -> None:
        self._steps_per_epoch = steps_per_epoch
        self._saved_at = time.monotonic()

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # An epoch's last step is saved only after validation, which resuming would otherwise skip.
        is_within_epoch = state.global_step % self._steps_per_epoch != 0
        is_due = time.monotonic() > self._saved_at + CHECKPOINT_SECONDS
        control.should_save = is_within_epoch and is_due

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._saved_at = time.monotonic()


def _find_last_checkpoint(run_directory: Path) -> Path | None:
    """Return the latest checkpoint whose state file, which is written last, is complete."""
    checkpoints = {}
    for path in run_directory.glob("checkpoint-*/trainer_state.json"):
        with suppress(ValueError):
            state = transformers.TrainerState.load_from_json(str(path))
            checkpoints[state.global_step] = path.parent
    return checkpoints[max(checkpoints)] if checkpoints else None
