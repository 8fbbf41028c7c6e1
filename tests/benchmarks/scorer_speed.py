"""The worker's scoring against plain transformers in float32, on the same checkpoint and texts.

    python -m tests.benchmarks.scorer_speed [ESSAYS_PER_SET]

It runs on CUDA when there is one, and then on more essays.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
import transformers

from cj_adapters.service.scoring_queue import MAX_BATCH_SIZE
from cj_plugin.predictions import ScoringRequest, SubmissionText
from cj_plugin.scoring.backend import devices
from cj_plugin.scoring.card import BUNDLED_SCORER_DIRECTORY
from cj_plugin.scoring.recipes import RECIPES
from cj_plugin.scoring.scorer import Scorer
from cj_plugin.scoring.settings import ScoringSettings
from tests.support.scored_essays import ASAP, load_essays

DEVICE = devices.resolve_device(ScoringSettings().device)
IS_GPU = DEVICE.type == "cuda"
THREAD_COUNT = 32 if IS_GPU else 2
"""As in the deployment overlays."""


def score_like_worker(scorer, texts):
    """Score `texts` in small requests from several threads, as the worker does.

    The score of an unreadable text is masked.
    """
    items = [SubmissionText(submission_id=str(i), text=text) for i, text in enumerate(texts)]
    requests = [
        ScoringRequest(assignment_id="a", texts=tuple(items[start : start + MAX_BATCH_SIZE]))
        for start in range(0, len(items), MAX_BATCH_SIZE)
    ]
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        results = [result for batch in pool.map(scorer.predict, requests) for result in batch]
    return np.ma.masked_invalid([getattr(result, "score", np.nan) for result in results])


@torch.inference_mode()
def run_baseline(network, tokenizer, texts, batch_size):
    """Embed `texts` in windows of the model's full length, padded to the longest in a batch."""
    for start in range(0, len(texts), batch_size):
        tokens = tokenizer(
            texts[start : start + batch_size],
            padding=True,
            truncation=True,
            return_overflowing_tokens=True,
            return_tensors="pt",
        ).to(network.device)
        network(tokens.input_ids, attention_mask=tokens.attention_mask)[0].mean(1).cpu()


def measure_throughput(run, texts):
    run(texts[::8] if IS_GPU else texts[:1])
    start = time.perf_counter()
    result = run(texts)
    return len(texts) / (time.perf_counter() - start), result


def main():
    essays_per_set = int(sys.argv[1]) if len(sys.argv) > 1 else 500 if IS_GPU else 4
    texts = [essay.text for essay in load_essays(ASAP, essays_per_set)]
    settings = ScoringSettings()
    print(f"{len(texts)} essays on {DEVICE}, {torch.get_num_threads()} threads")

    baseline_rate = measure_best_baseline(texts)  # first, before the scorer's threads exist
    fast = Scorer(BUNDLED_SCORER_DIRECTORY, settings)
    rate, scores = measure_throughput(lambda batch: score_like_worker(fast, batch), texts)
    print(f"worker, {devices.select_precision(settings)}: {rate:.2f} essays a second", flush=True)
    exact = Scorer(BUNDLED_SCORER_DIRECTORY, ScoringSettings(precision="float32"))
    exact_rate, exact_scores = measure_throughput(
        lambda batch: score_like_worker(exact, batch), texts
    )
    print(f"worker, float32: {exact_rate:.2f} essays a second")
    centered = [
        s.reshape(len(ASAP), -1) - s.reshape(len(ASAP), -1).mean(1)[:, None]
        for s in (scores, exact_scores)
    ]
    print(f"correlation within sets: {np.ma.corrcoef(*(s.ravel() for s in centered))[0, 1]:.5f}")
    differences = scores - exact_scores
    print(
        f"difference in logits: mean {differences.mean():.3f}, largest {abs(differences).max():.3f}"
    )

    print(f"the worker is {rate / baseline_rate:.2f} times as fast as the best plain run")


def measure_best_baseline(texts):
    name, _, revision = RECIPES["default"].model.partition("@")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
    network = transformers.AutoModel.from_pretrained(name, revision=revision).to(DEVICE).eval()
    rates = []
    for batch_size in (8, 16, 32, 64, 128, 256) if IS_GPU else (1, 2, 8):
        rates.append(
            measure_throughput(
                lambda batch, batch_size=batch_size: run_baseline(
                    network, tokenizer, batch, batch_size
                ),
                texts,
            )[0]
        )
        print(f"plain, batches of {batch_size}: {rates[-1]:.2f} essays a second", flush=True)
    return max(rates)


if __name__ == "__main__":
    main()
